//! Puts a copy of the running build script where the link will start it.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use super::cargo::{self, Linker, warn};
use super::link_line::{MARKER, Style};
use super::settings::{FOLDER, Settings, folder_of_programs};
use super::{hook, response_file};
use crate::patch::Patcher;

const USE_THE_WRAPPER: &str = "build with `cargo rawbuf`";

/// Gives the folder of the settings, if any link will read them.
pub(super) fn install(patcher: Patcher) -> Result<Option<PathBuf>, Box<dyn Error>> {
    if !hook::can_take_over() {
        return Err("this host runs no code before `main`".into());
    }
    let folder = Path::new(&cargo::variable("OUT_DIR")).join(FOLDER);
    if folder.exists() {
        fs::remove_dir_all(&folder)?;
    }
    fs::create_dir_all(folder.join("bin"))?;
    let (target, driver) = (cargo::variable("TARGET"), Linker::of_script());
    let (style, path) = (Style::of_target(&target), Path::new(&driver.program));
    let mut settings = Settings { patcher, linker: None, is_wrapper: false };

    if path.parent().and_then(folder_of_programs).is_some() {
        // `cargo rawbuf` is the linker already, and this tells it where the settings are.
        println!("cargo:rustc-link-arg={}{}", style.search(), folder.display());
    } else if path.file_stem().is_some_and(|stem| stem == "link" || stem == "rust-lld") {
        // rustc finds these two by itself.
        warn(format_args!(
            "after_link cannot hook the linker {}, so nothing is patched; {USE_THE_WRAPPER}",
            driver.program
        ));
        return Ok(None);
    } else {
        // Only the hook says where this library is, so a link that misses the hook fails by its name.
        fs::write(folder.join(style.marker_file()), empty_archive(target.contains("-apple-")))?;
        println!("cargo:rustc-link-arg={}", style.marker_argument());
        settings.linker = stand_in(&driver, &folder.join("bin"))?;
    }
    settings.save(&folder)?;
    Ok(Some(folder))
}

/// Apple's linker wants a symbol index even in this.
fn empty_archive(is_for_apple: bool) -> Vec<u8> {
    let index = format!(
        "{:16}{:<12}{:<6}{:<6}{:<8}{:<10}`\n__.SYMDEF SORTED{}",
        "#1/20",
        0,
        0,
        0,
        644,
        28,
        "\0".repeat(12)
    );
    [&object::archive::MAGIC[..], if is_for_apple { index.as_bytes() } else { &[] }].concat()
}

/// Gives the real linker, where the hook cannot find it by its own name.
fn stand_in(driver: &Linker, programs: &Path) -> Result<Option<PathBuf>, Box<dyn Error>> {
    let shim = programs.join(hook::executable_name("collect2"));
    fs::copy(env::current_exe()?, &shim)?;
    let search_here = format!("-B{}/", programs.display());
    match linker_run_by(&driver.program, &driver.arguments, &search_here) {
        // gcc. This way needs no change to `PATH`, which would reach `cargo run` too.
        Some(linker) if linker == shim => println!("cargo:rustc-link-arg={search_here}"),
        _ if Path::new(&driver.program).components().count() == 1 => {
            fs::rename(&shim, programs.join(hook::executable_name(&driver.program)))?;
            let old_path = env::var_os("PATH").unwrap_or_default();
            let path =
                env::join_paths([programs.into()].into_iter().chain(env::split_paths(&old_path)))?;
            println!("cargo:rustc-env=PATH={}", path.to_str().ok_or("PATH is not UTF-8")?);
            println!("cargo:rerun-if-env-changed=PATH");
        }
        // clang by its path. The linker keeps its name, from which clang tells its dialect.
        Some(linker)
            if !driver.arguments.iter().any(|argument| argument.starts_with("--ld-path")) =>
        {
            let stand_in = programs.join(linker.file_name().ok_or("the linker has no name")?);
            fs::rename(&shim, &stand_in)?;
            println!("cargo:rustc-link-arg=--ld-path={}", stand_in.display());
            return Ok(Some(linker));
        }
        // Not an error yet, because `cargo check` links nothing.
        _ => warn(format_args!(
            "after_link cannot hook the linker {}, so linking will fail; name it without a folder and put it on PATH, or {USE_THE_WRAPPER}",
            driver.program
        )),
    }
    Ok(None)
}

/// Asks a compiler driver which program it would link with.
fn linker_run_by(driver: &str, user_arguments: &[String], search_here: &str) -> Option<PathBuf> {
    let mut command = Command::new(driver);
    command
        .args(["-###", search_here, &format!("-l{MARKER}")])
        .args(user_arguments)
        .stdin(Stdio::null());
    let listing = String::from_utf8(command.output().ok()?.stderr).ok()?;
    let link = listing.lines().rfind(|line| line.starts_with(' ') && line.contains(MARKER))?;
    let program = response_file::split(link.as_bytes()).into_iter().next()?;
    Some(String::from_utf8(program).ok()?.into())
}
