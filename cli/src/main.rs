//! The `rawbuf` program: arguments and presentation. The work is the libraries'.

mod arguments;
mod generate;
mod html;
mod json;
mod layout;
mod levels;
mod progress;
mod shaders;
mod text;
mod words;

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::{CommandFactory, Parser};
use rawbuf_patcher::{Error, Inspector, Patcher, Report, Verifier};

use arguments::{Arguments, Command};

#[derive(Clone, Copy)]
enum Action<'a> {
    Patch { dry_run: bool, output: Option<&'a Path> },
    Restore { output: Option<&'a Path> },
    Verify,
    Inspect { copies: bool },
}

fn main() -> ExitCode {
    let succeeded = match Arguments::parse().command {
        Command::Patch(arguments) => patch(&arguments),
        Command::Restore(arguments) => restore(&arguments),
        Command::Verify(arguments) => verify(&arguments),
        Command::Inspect(arguments) => inspect(&arguments),
        Command::Layout { shader, imports, json } => shaders::layout(&shader, &imports, json),
        Command::Generate(arguments) => generate::generate(&arguments),
        Command::Header => print(rawbuf_patcher::HEADER),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "rawbuf", &mut script);
            print(&String::from_utf8_lossy(&script))
        }
        Command::Man => print(&arguments::manual()),
    };
    if succeeded { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn require_one_input(output: Option<&Path>, files: &[PathBuf]) {
    if output.is_some() && files.len() > 1 {
        let message = format!("--output takes one input, and {} were given", files.len());
        Arguments::command().error(clap::error::ErrorKind::ArgumentConflict, message).exit();
    }
}

fn restore(arguments: &arguments::Restore) -> bool {
    let (files, output) = (&arguments.files, arguments.output.as_deref());
    require_one_input(output, files);
    each_file(Action::Restore { output }, files, arguments.json, |file| match output {
        Some(output) => Patcher::new().restore_to(file, output),
        None => Patcher::new().restore(file),
    })
}

fn patch(arguments: &arguments::Patch) -> bool {
    let arguments::Patch { inputs, output, options, allow_appended_data, dry_run } = arguments;
    require_one_input(output.as_deref(), &inputs.files);
    let mut patcher = options.patcher().unwrap_or_else(|error| error.exit());
    patcher.dry_run(*dry_run).allow_no_stubs(inputs.allow_no_stubs);
    patcher.allow_appended_data(*allow_appended_data);
    let action = Action::Patch { dry_run: *dry_run, output: output.as_deref() };
    each_file(action, &inputs.files, inputs.json, |file| match output {
        Some(output) => patcher.patch_to(file, output),
        None => patcher.patch(file),
    })
}

fn verify(arguments: &arguments::Verify) -> bool {
    let arguments::Verify {
        inputs,
        cpu,
        vectorized,
        no_calls,
        no_globals,
        no_alloc,
        no_panic,
        whole_file,
        allow,
    } = arguments;
    let mut verifier = Verifier::new();
    verifier.allow_no_stubs(inputs.allow_no_stubs).whole_file(*whole_file);
    if let Some(cpu) = cpu {
        verifier.cpu(*cpu);
    }
    vectorized.iter().for_each(|function| _ = verifier.vectorized(function));
    no_calls.iter().for_each(|function| _ = verifier.no_calls(function));
    no_globals.iter().for_each(|function| _ = verifier.no_globals(function));
    no_alloc.iter().for_each(|function| _ = verifier.no_alloc(function));
    no_panic.iter().for_each(|function| _ = verifier.no_panic(function));
    allow.iter().for_each(|pattern| _ = verifier.allow(pattern));
    each_file(Action::Verify, &inputs.files, inputs.json, |file| verifier.verify(file))
}

fn inspect(arguments: &arguments::Inspect) -> bool {
    let arguments::Inspect { file, cpu, asm, copies, html, json } = arguments;
    let mut inspector = Inspector::new();
    if let Some(cpu) = cpu {
        inspector.cpu(*cpu);
    }
    inspector.assembly(*asm).copies(*copies);
    let action = Action::Inspect { copies: *copies };
    each_file(action, std::slice::from_ref(file), *json, |file| inspector.inspect(file))
        && html
            .as_ref()
            .is_none_or(|page| write_page(&mut inspector, file, page).map_err(complain).is_ok())
}

fn write_page(inspector: &mut Inspector, file: &Path, page: &Path) -> Result<(), Error> {
    let with_copies = progress::while_running("the page".into(), || {
        inspector.assembly(true).copies(true).inspect(file)
    });
    // The calls to libc cannot be listed without section headers. The page then shows the stubs,
    // and the reason.
    let (report, copies_error) = match with_copies {
        Ok(report) => (report, None),
        Err(copies_error) => (inspector.copies(false).inspect(file)?, Some(copies_error)),
    };
    rawbuf_patcher::write_text(page, &html::page(file, &report, copies_error.as_ref()), &[file])
}

/// Runs `run` on every file, even after one fails, and prints the reports. Returns whether all
/// succeeded.
fn each_file(
    action: Action<'_>,
    files: &[PathBuf],
    as_json: bool,
    run: impl Fn(&Path) -> Result<Report, Error>,
) -> bool {
    let mut succeeded = true;
    let mut outcomes = Vec::new();
    for (index, file) in files.iter().enumerate() {
        let outcome =
            progress::while_running(format!("file {} of {}", index + 1, files.len()), || run(file));
        succeeded &= outcome.as_ref().is_ok_and(|report| report.failures.is_empty());
        match &outcome {
            Err(error) => complain(error),
            Ok(report) if !as_json => {
                succeeded &= print_with(|out| text::write(out, action, file, report))
            }
            Ok(_) => {}
        }
        if as_json {
            outcomes.push((&**file, outcome));
        }
    }
    if as_json {
        succeeded &= print_with(|out| json::write(out, action, succeeded, &outcomes));
    }
    succeeded
}

fn print(text: &str) -> bool {
    print_with(|out| out.write_all(text.as_bytes()))
}

/// Prints what `write` writes, and returns whether that succeeded. A broken pipe counts as success, so that
/// piping into `head` does not fail the command.
fn print_with(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> bool {
    let mut stdout = io::BufWriter::with_capacity(64 << 10, anstream::stdout().lock());
    match write(&mut stdout).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            complain(format_args!("cannot print: {error}"));
            false
        }
        _ => true,
    }
}

fn complain(message: impl std::fmt::Display) {
    writeln!(io::stderr(), "rawbuf: {message}").ok();
}
