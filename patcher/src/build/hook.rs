//! The build script's second life: started in the linker's place, it links and then patches.
//!
//! It takes over before `main`, because the user's `main` expects cargo's variables and may call
//! `after_link` late or not at all.

use std::error::Error;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{self, Command};
use std::sync::atomic::{AtomicBool, Ordering};
use std::{env, fs, io};

use super::{cargo, response_file};
use crate::cpu::Cpu;
use crate::patch::Patcher;

/// In `OUT_DIR`. It holds the settings, the marker library and, under `bin`, the hook.
pub(super) const FOLDER: &str = "rawbuf-link-hook";
/// An empty library that marks rustc's link among other calls of the same program.
pub(super) const MARKER: &str = "rawbuf_after_link_hook_did_not_run";
const SETTINGS: &str = "settings";

pub(super) struct Settings {
    pub level: Cpu,
    pub libc: bool,
    /// The real linker, where it cannot be found by the hook's own name.
    pub linker: Option<PathBuf>,
}

impl Settings {
    pub(super) fn save(&self, folder: &Path) -> io::Result<()> {
        let linker = self.linker.as_deref().unwrap_or(Path::new(""));
        fs::write(
            folder.join(SETTINGS),
            format!("{}\n{}\n{}", self.level, self.libc, linker.display()),
        )
    }

    fn load(folder: &Path) -> Result<Self, Box<dyn Error>> {
        let text = fs::read_to_string(folder.join(SETTINGS))?;
        let [level, libc, linker] = text.splitn(3, '\n').collect::<Vec<_>>()[..] else {
            return Err("the settings are cut short".into());
        };
        Ok(Self {
            level: level.parse()?,
            libc: libc.parse()?,
            linker: (!linker.is_empty()).then(|| linker.into()),
        })
    }
}

static RAN_BEFORE_MAIN: AtomicBool = AtomicBool::new(false);

// SAFETY: these sections hold pointers to C functions that the runtime calls before `main`, and this
// is one. It ignores the arguments, and uses nothing of `std` that `main` has to set up.
#[allow(unsafe_code)]
#[used]
#[cfg_attr(all(unix, not(target_vendor = "apple")), unsafe(link_section = ".init_array"))]
#[cfg_attr(target_vendor = "apple", unsafe(link_section = "__DATA,__mod_init_func,mod_init_funcs"))]
#[cfg_attr(windows, unsafe(link_section = ".CRT$XCU"))]
static BEFORE_MAIN: extern "C" fn() = take_over_if_hook;

pub(super) fn can_take_over() -> bool {
    RAN_BEFORE_MAIN.load(Ordering::Relaxed)
}

extern "C" fn take_over_if_hook() {
    RAN_BEFORE_MAIN.store(true, Ordering::Relaxed);
    if let Ok(program) = env::current_exe()
        && let Some(folder) = program.parent().and_then(folder_of_programs)
    {
        process::exit(link_and_patch(&program, folder).unwrap_or_else(|cause| cargo::fail(cause)));
    }
}

/// The hook's folder, if `programs` is its `bin`.
fn folder_of_programs(programs: &Path) -> Option<&Path> {
    programs.parent().filter(|folder| folder.ends_with(FOLDER))
}

fn link_and_patch(program: &Path, folder: &Path) -> Result<i32, Box<dyn Error>> {
    let settings = Settings::load(folder)
        .map_err(|cause| format!("the link hook cannot read its settings: {cause}"))?;
    let arguments = arguments();
    let expanded = response_file::expand(&arguments);
    let is_rustc_link = expanded.iter().any(|argument| *argument == *format!("-l{MARKER}"));

    let linker = settings.linker.map_or_else(|| find_namesake(program), Ok)?;
    let mut command = Command::new(&linker);
    // A wrapper such as ccache looks its own name up again, and must not come back here.
    command.args(arguments).env("PATH", env::join_paths(folders_without_hooks("PATH"))?);
    if is_rustc_link {
        command.arg("-L").arg(folder);
    }
    let status =
        command.status().map_err(|cause| format!("cannot run {}: {cause}", linker.display()))?;
    if !status.success() || !is_rustc_link {
        return Ok(status.code().unwrap_or(1));
    }
    let output =
        expanded.windows(2).rfind(|pair| pair[0] == "-o").ok_or("the link names no output")?;
    Patcher::new()
        .cpu(settings.level)
        .libc(settings.libc)
        .allow_no_stubs(true)
        .patch(&output[1])?;
    Ok(0)
}

fn arguments() -> Vec<OsString> {
    let mut arguments: Vec<OsString> = env::args_os().collect();
    // With musl, `std` learns the arguments only in `main`.
    if arguments.is_empty()
        && let Ok(line) = fs::read("/proc/self/cmdline")
    {
        let words = line.strip_suffix(&[0]).unwrap_or(&line).split(|byte| *byte == 0);
        arguments = words.map(|word| response_file::os_string(word.to_vec())).collect();
    }
    arguments.into_iter().skip(1).collect()
}

fn folders_without_hooks(variable: &str) -> Vec<PathBuf> {
    let list = env::var_os(variable).unwrap_or_default();
    env::split_paths(&list).filter(|folder| folder_of_programs(folder).is_none()).collect()
}

/// The program that the hook stands in for.
fn find_namesake(program: &Path) -> Result<PathBuf, String> {
    let name = program.file_name().unwrap_or_default();
    let variable =
        if program.file_stem() == Some("collect2".as_ref()) { "COMPILER_PATH" } else { "PATH" };
    let mut candidates =
        folders_without_hooks(variable).into_iter().map(|folder| folder.join(name));
    candidates
        .find(|candidate| candidate.is_file())
        .ok_or_else(|| format!("{} is not on {variable}", name.display()))
}
