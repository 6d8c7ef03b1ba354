//! The `cargo rawbuf` program: cargo, with a linker that patches what it links.

mod levels;

use std::error::Error;
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::{Command, ExitCode, Stdio};
use std::{env, path};

use clap::{Arg, CommandFactory, Parser, ValueEnum};
use serde_json::Value;

/// Runs cargo, and patches everything that it links.
#[derive(Parser)]
#[command(
    name = "cargo-rawbuf",
    bin_name = "cargo rawbuf",
    version,
    override_usage = "cargo rawbuf <COMMAND> [OPTIONS] [CARGO'S ARGUMENTS]...",
    after_help = "All other arguments go to cargo, whose exit status is passed on.\n\n\
                  Example:\n  cargo rawbuf run --release -- --fullscreen"
)]
struct Arguments {
    /// What cargo is to do
    command: Verb,
    #[command(flatten)]
    options: levels::PatchOptions,
}

#[derive(Clone, Copy, ValueEnum)]
enum Verb {
    Build,
    Run,
    Test,
    Bench,
}

/// Removes each `option value` and `option=value` before `--`, and gives the values.
fn take(arguments: &mut Vec<OsString>, option: &str) -> Vec<OsString> {
    let (mut values, mut at) = (Vec::new(), 0);
    while let Some(argument) = arguments.get(at).filter(|argument| *argument != "--") {
        let joined =
            argument.to_str().and_then(|text| text.strip_prefix(option)?.strip_prefix('='));
        if let Some(value) = joined {
            values.push(value.into());
            arguments.remove(at);
        } else if argument == option && arguments.get(at + 1).is_some_and(|value| value != "--") {
            values.extend(arguments.drain(at..at + 2).skip(1));
        } else {
            at += 1;
        }
    }
    values
}

fn repeated(option: &str, values: &[OsString]) -> Vec<OsString> {
    values.iter().flat_map(|value| [option.into(), value.clone()]).collect()
}

/// Splits the command line into our options and cargo's.
fn parse() -> (Arguments, Vec<OsString>) {
    let mut command = Arguments::command();
    command.build();
    let mut given = env::args_os().skip(1).skip_while(|argument| argument == "rawbuf").peekable();
    let (mut own, mut rest) = (vec![OsString::new()], Vec::new());
    while let Some(argument) = given.next_if(|argument| argument != "--") {
        let text = argument.to_string_lossy().into_owned();
        let name = text.split('=').next().unwrap_or_default();
        let is_named = |flag: &&Arg| {
            flag.get_long().is_some_and(|long| name == format!("--{long}"))
                || flag.get_short().is_some_and(|short| name == format!("-{short}"))
        };
        let Some(flag) = command.get_arguments().find(is_named) else {
            rest.push(argument);
            continue;
        };
        own.push(argument);
        let count =
            flag.get_num_args().filter(|_| name == text).map_or(0, |count| count.min_values());
        own.extend((0..count).map_while(|_| given.next_if(|value| value != "--")));
    }
    own.extend(rest.drain(..rest.len().min(1)));
    rest.extend(given);
    (Arguments::parse_from(own), rest)
}

fn cargo(verb: &str, settings: &[OsString]) -> Command {
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
    cargo.arg(verb).args(settings);
    cargo
}

/// Returns cargo's target folder, or `None` if cargo cannot read the workspace, in which case cargo
/// has printed why.
fn target_folder(settings: &[OsString], rest: &[OsString]) -> Option<PathBuf> {
    let given = |option| take(&mut rest.to_vec(), option);
    if let Some(folder) = given("--target-dir").pop() {
        return path::absolute(folder).ok();
    }
    let mut metadata = cargo("metadata", settings);
    metadata
        .args(["--no-deps", "--format-version=1"])
        .args(repeated("--manifest-path", &given("--manifest-path")));
    let metadata: Value =
        serde_json::from_slice(&metadata.stderr(Stdio::inherit()).output().ok()?.stdout).ok()?;
    Some(metadata["target_directory"].as_str()?.into())
}

fn run() -> Result<ExitCode, Box<dyn Error>> {
    /// What cargo exits with for its own errors.
    const CARGO_FAILED: u8 = 101;

    let (own, mut rest) = parse();
    let patcher = own.options.patcher().unwrap_or_else(|error| error.exit());

    // The user's settings go first, so that ours override them.
    let settings = repeated("--config", &take(&mut rest, "--config"));
    let Some(folder) = target_folder(&settings, &rest) else { return Ok(CARGO_FAILED.into()) };
    let mut check = cargo("check", &settings);
    check.args(repeated("--target", &take(&mut rest.clone(), "--target")));
    let linkers = patcher.wrap_linkers(check, &folder.join("rawbuf"))?;

    let verb = own.command.to_possible_value().expect("no verb is hidden");
    let mut cargo = cargo(verb.get_name(), &settings);
    // The patcher watches this variable, so that a script which calls `after_link` runs again without it.
    cargo.env("RAWBUF_WRAPS_THE_LINKER", "1");
    for linker in &linkers {
        // A JSON string is a TOML string too.
        let [target, wrapper] =
            [&linker.target, &*linker.wrapper.to_string_lossy()].map(Value::from);
        cargo.arg("--config").arg(format!("target.{target}.linker={wrapper}"));
        match &linker.rustflags {
            Some(_) if linkers.len() > 1 => {
                return Err(
                    "a target's linker needs rustflags of its own, so build one --target at a time"
                        .into(),
                );
            }
            Some(flags) => _ = cargo.env("CARGO_ENCODED_RUSTFLAGS", flags),
            None => {}
        }
    }
    become_cargo(cargo.args(rest)).map_err(|cause| format!("cannot run cargo: {cause}").into())
}

/// Replaces this process with cargo, so that signals reach cargo and the caller sees how it ended.
#[cfg(unix)]
fn become_cargo(cargo: &mut Command) -> std::io::Result<ExitCode> {
    Err(std::os::unix::process::CommandExt::exec(cargo))
}

#[cfg(not(unix))]
fn become_cargo(cargo: &mut Command) -> std::io::Result<ExitCode> {
    std::process::exit(cargo.status()?.code().unwrap_or(1))
}

fn main() -> ExitCode {
    run().unwrap_or_else(|error| {
        eprintln!("cargo rawbuf: {error}");
        ExitCode::FAILURE
    })
}
