//! Puts a copy of the running build script where the link will start it.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs, io};

use super::cargo::{self, Linker, warn};
use super::link_line::{MARKER, Style};
use super::settings::{FOLDER, Settings, folder_of_programs};
use super::{hook, response_file};
use crate::patch::Patcher;

const USE_THE_WRAPPER: &str = "build with `cargo rawbuf`";

/// Installs the link hook. Returns the folder of its settings, or `None` if the linker cannot be
/// hooked.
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
    let mut settings =
        Settings { patcher, linker: None, is_wrapper: false, is_optimized: cargo::vectorizes() };

    if path.parent().and_then(folder_of_programs).is_some() {
        // `cargo rawbuf` is the linker already, and this tells it where the settings are.
        println!("cargo:rustc-link-arg={}{}", style.search(), folder.display());
    } else if path.file_stem().is_some_and(|stem| stem == "link" || stem == "rust-lld") {
        // rustc locates `link.exe` and `rust-lld` by itself, so the hook cannot take their place.
        warn(format_args!(
            "after_link cannot hook the linker {}, so nothing is patched; {USE_THE_WRAPPER}",
            driver.program
        ));
        return Ok(None);
    } else {
        // Only the hook passes this library's folder to the linker, so a link that bypasses the
        // hook fails with the library's name in the error.
        fs::write(folder.join(style.marker_file()), empty_archive(target.contains("-apple-")))?;
        println!("cargo:rustc-link-arg={}", style.marker_argument());
        settings.linker = stand_in(&driver, &target, &folder.join("bin"))?;
    }
    settings.save(&folder)?;
    Ok(Some(folder))
}

/// Returns an archive without members. Apple's linker requires a symbol index even then.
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

/// Copies this program into `programs` under a name that the link will run. Returns the real
/// linker's path if the hook could not find it by searching for its own name.
fn stand_in(
    driver: &Linker,
    target: &str,
    programs: &Path,
) -> Result<Option<PathBuf>, Box<dyn Error>> {
    let shim = programs.join(hook::executable_name("collect2"));
    fs::copy(env::current_exe()?, &shim)?;
    let take_place =
        |stand_in: &Path| fs::rename(&shim, stand_in).and_then(|()| keep_library_path(stand_in));
    let search_here = format!("-B{}/", programs.display());
    if let Some(gcc) =
        driver.bundled_with(&cargo::variable("RUSTC"), &cargo::variable("HOST"), target)
    {
        // With a stand-in on `PATH`, rustc would leave out the MinGW that comes with it. That gcc has no
        // `collect2` of its own, and runs `ld` unless it finds one.
        println!("cargo:rustc-link-arg={search_here}");
        return Ok(Some(gcc.with_file_name(hook::executable_name("ld"))));
    }
    let linker = linker_run_by(&driver.program, &driver.arguments, &search_here);
    if linker.as_ref() == Some(&shim) {
        // gcc looks for `collect2` in the `-B` folder. This needs no change to `PATH`, which would
        // reach `cargo run` too.
        take_place(&shim)?;
        println!("cargo:rustc-link-arg={search_here}");
    } else if Path::new(&driver.program).components().count() == 1 {
        // The driver is named without a folder, so the hook takes its name and goes first on `PATH`.
        take_place(&programs.join(hook::executable_name(&driver.program)))?;
        let old_path = env::var_os("PATH").unwrap_or_default();
        let path =
            env::join_paths([programs.into()].into_iter().chain(env::split_paths(&old_path)))?;
        println!("cargo:rustc-env=PATH={}", path.to_str().ok_or("PATH is not UTF-8")?);
        cargo::also_rerun_if("env-changed", "PATH".as_ref());
    } else if driver.is_watched(target) {
        // The driver may be any script, such as cargo-zigbuild's, so the hook becomes rustc's linker.
        let name = Path::new(&driver.program).file_name().ok_or("the linker has no name")?;
        let stand_in = programs.join(hook::executable_name(name));
        take_place(&stand_in)?;
        name_to_rustc(&stand_in)?;
        return Ok(Some(driver.program.clone().into()));
    } else if let Some(linker) = linker
        && !driver.arguments.iter().any(|argument| argument.starts_with("--ld-path"))
    {
        // The driver is clang, named by its path. The hook takes the linker's name, from which
        // clang tells the linker's dialect.
        let stand_in = programs.join(linker.file_name().ok_or("the linker has no name")?);
        take_place(&stand_in)?;
        println!("cargo:rustc-link-arg=--ld-path={}", stand_in.display());
        return Ok(Some(linker));
    } else {
        // This is only a warning, because `cargo check` links nothing.
        warn(format_args!(
            "after_link cannot hook the linker {}, so linking will fail; name it in RUSTFLAGS or without a folder, or {USE_THE_WRAPPER}",
            driver.program
        ));
    }
    Ok(None)
}

/// Lets the copy at `stand_in` find the shared libraries that the script has, such as `std` under
/// `-Cprefer-dynamic`. Cargo names their folders to the script, but not to the linker. So the copy moves to
/// a folder nearby, and a shell script that names them takes its place.
#[cfg(unix)]
fn keep_library_path(stand_in: &Path) -> io::Result<()> {
    use std::os::unix::fs::PermissionsExt;

    let name =
        if cfg!(target_os = "macos") { "DYLD_FALLBACK_LIBRARY_PATH" } else { "LD_LIBRARY_PATH" };
    let (Some(folders), Some(programs)) = (env::var_os(name), stand_in.parent()) else {
        return Ok(());
    };
    let copy = programs.with_file_name("libexec").join(stand_in.file_name().unwrap_or_default());
    fs::create_dir(programs.with_file_name("libexec"))?;
    fs::rename(stand_in, &copy)?;
    let quoted = |text: &std::ffi::OsStr| {
        let parts: Vec<_> = text.as_encoded_bytes().split(|byte| *byte == b'\'').collect();
        [b"'", &parts.join(&br"'\''"[..])[..], b"'"].concat()
    };
    let script = [
        format!("#!/bin/sh\n{name}=${{{name}:+${name}:}}").as_bytes(),
        &quoted(&folders),
        format!("\nexport {name}\nexec ").as_bytes(),
        &quoted(copy.as_os_str()),
        b" \"$@\"\n",
    ]
    .concat();
    fs::write(stand_in, script)?;
    fs::set_permissions(stand_in, fs::Permissions::from_mode(0o755))
}

/// On Windows, the toolchain's libraries lie on the `PATH` that rustc gives to the linker.
#[cfg(not(unix))]
fn keep_library_path(_stand_in: &Path) -> io::Result<()> {
    Ok(())
}

/// Makes rustc link this package with `linker`. A script cannot give rustc that option, but it can give a
/// `cfg`, and rustc takes an argument `@file` for the lines of that file.
fn name_to_rustc(linker: &Path) -> Result<(), Box<dyn Error>> {
    let file = linker.with_file_name("rustc-arguments");
    fs::write(
        &file,
        format!("rawbuf_link_hook\n-Clinker={}\n", linker.to_str().ok_or("OUT_DIR is not UTF-8")?),
    )?;
    println!("cargo:rustc-cfg=@{}", file.display());
    Ok(())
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
