//! Puts a copy of the running build script where the link will start it.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use super::cargo::{self, warn};
use super::hook::{self, FOLDER, MARKER, Settings};
use super::response_file;
use crate::cpu::Cpu;

pub(super) fn install(level: Cpu, libc: bool) -> Result<(), Box<dyn Error>> {
    if !hook::can_take_over() {
        return Err("this host runs no code before `main`".into());
    }
    let folder = Path::new(&cargo::variable("OUT_DIR")).join(FOLDER);
    let programs = folder.join("bin");
    if folder.exists() {
        fs::remove_dir_all(&folder)?;
    }
    fs::create_dir_all(&programs)?;
    let named = |name: &str| programs.join(name).with_added_extension(env::consts::EXE_EXTENSION);
    let shim = named("collect2");
    fs::copy(env::current_exe()?, &shim)?;

    // Only the hook says where this library is, so a link that misses the hook fails by its name.
    fs::write(folder.join(format!("lib{MARKER}.a")), object::archive::MAGIC)?;
    println!("cargo:rustc-link-arg=-l{MARKER}");

    let (driver, user_arguments) = cargo::linker();
    let search_here = format!("-B{}/", programs.display());
    let mut settings = Settings { level, libc, linker: None };
    match linker_run_by(&driver, &user_arguments, &search_here) {
        // gcc. This way needs no change to `PATH`, which would reach `cargo run` too.
        Some(linker) if linker == shim => println!("cargo:rustc-link-arg={search_here}"),
        _ if Path::new(&driver).components().count() == 1 => {
            fs::rename(&shim, named(driver.trim_end_matches(".exe")))?;
            let old_path = env::var_os("PATH").unwrap_or_default();
            let path = env::join_paths([programs].into_iter().chain(env::split_paths(&old_path)))?;
            println!("cargo:rustc-env=PATH={}", path.to_str().ok_or("PATH is not UTF-8")?);
            println!("cargo:rerun-if-env-changed=PATH");
        }
        // clang by its path. The linker keeps its name, from which clang tells its dialect.
        Some(linker)
            if !user_arguments.iter().any(|argument| argument.starts_with("--ld-path")) =>
        {
            let stand_in = programs.join(linker.file_name().ok_or("the linker has no name")?);
            fs::rename(&shim, &stand_in)?;
            println!("cargo:rustc-link-arg=--ld-path={}", stand_in.display());
            settings.linker = Some(linker);
        }
        // Not an error yet, because `cargo check` links nothing.
        _ => warn(format_args!(
            "after_link cannot hook the linker {driver}, so linking will fail; name it without a folder and put it on PATH"
        )),
    }
    Ok(settings.save(&folder)?)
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
