//! The link hook. A copy of a build script or of `cargo rawbuf` is started in the linker's place,
//! runs the real linker, and then patches its output.
//!
//! The hook takes over before `main`, because a script's `main` expects cargo's variables and may
//! call `after_link` late or not at all.

use std::error::Error;
use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{self, Command, ExitStatus};
use std::sync::atomic::{AtomicBool, Ordering};
use std::{env, fs};

use super::link_line::LinkLine;
use super::settings::{FOLDER, Settings, folder_of_programs};
use super::{cargo, dylibs, response_file};
use crate::file::input::Input;
use crate::file::temporary::Temporary;
use crate::model::kernel::KernelRecord;
use crate::patch::Patcher;
use crate::patch::kernels::kernel_records;

static RAN_BEFORE_MAIN: AtomicBool = AtomicBool::new(false);

// SAFETY: these sections hold pointers to C functions that the runtime calls before `main`, and this
// is one. It ignores the arguments, and uses nothing of `std` that `main` has to set up.
#[allow(unsafe_code)]
#[used]
#[cfg_attr(all(unix, not(target_vendor = "apple")), unsafe(link_section = ".init_array"))]
#[cfg_attr(target_vendor = "apple", unsafe(link_section = "__DATA,__mod_init_func,mod_init_funcs"))]
#[cfg_attr(windows, unsafe(link_section = ".CRT$XCU"))]
static BEFORE_MAIN: extern "C" fn() = take_over_if_hook;

/// Returns whether this host ran the constructor before `main`, as a copy of this program will
/// need.
pub(super) fn can_take_over() -> bool {
    RAN_BEFORE_MAIN.load(Ordering::Relaxed)
}

extern "C" fn take_over_if_hook() {
    RAN_BEFORE_MAIN.store(true, Ordering::Relaxed);
    if let Ok(program) = env::current_exe()
        && let Some(folder) = program.parent().and_then(folder_of_programs)
    {
        process::exit(link_and_patch(&program, folder).unwrap_or_else(|cause| {
            tell_through_rustc(&*cause);
            cargo::fail(cause)
        }));
    }
}

pub(super) fn executable_name(name: impl AsRef<OsStr>) -> PathBuf {
    let name = Path::new(&name);
    if name.extension() == Some("exe".as_ref()) {
        name.into()
    } else {
        name.with_added_extension(env::consts::EXE_EXTENSION)
    }
}

/// Runs the real linker, patches the output if this link is one to patch, and returns the exit
/// status.
fn link_and_patch(program: &Path, folder: &Path) -> Result<i32, Box<dyn Error>> {
    let Settings { mut patcher, linker, is_wrapper, is_optimized } = Settings::load(folder)?;
    let arguments = arguments();
    let line = LinkLine::new(&arguments);
    // A build script marks its link with an empty library. Only the hook says where that lies, so
    // a link that bypasses the hook fails.
    let marked = if is_wrapper { None } else { line.marked_style() };

    // Windows would look for a bare name in this program's own folder too.
    let linker = linker
        .filter(|path| path.components().count() > 1)
        .map_or_else(|| find_namesake(program), Ok)?;
    let link = |arguments: &[OsString]| {
        let mut command = Command::new(&linker);
        // A wrapper such as ccache looks its own name up again, and must not come back here.
        command.env("PATH", env::join_paths(folders_without_hooks("PATH"))?);
        // The marker has done its work, and zig would not take an archive for it. It may also stand in a
        // response file, so the linker is still told where it lies.
        let marker = marked.map(|style| OsString::from(style.marker_argument()));
        command.args(arguments.iter().filter(|argument| Some(*argument) != marker.as_ref()));
        if let Some(style) = marked {
            command.arg(OsString::from_iter([style.search().as_ref(), folder.as_os_str()]));
        }
        command.status().map_err(|cause| {
            Box::<dyn Error>::from(format!("cannot run {}: {cause}", linker.display()))
        })
    };
    let status = link(&arguments)?;
    if !status.success() {
        return Ok(status.code().unwrap_or(1));
    }
    // A marked link is patched, and under `cargo rawbuf` every link whose output is shipped.
    let output = match line.output() {
        Some(output) if marked.is_some() || is_wrapper && !line.is_for_the_build(&output) => output,
        None if marked.is_some() => return Err("the link names no output".into()),
        _ => return Ok(0),
    };
    // The package's build script may have settings too. They fill in what the command leaves open.
    if is_wrapper && let Some(folder) = line.folder_named(FOLDER) {
        let script = Settings::load(&folder)?.patcher;
        patcher.cpu = patcher.cpu.or(script.cpu);
        patcher.exact |= script.exact;
        patcher.libc |= script.libc;
        if patcher.donors.is_empty() {
            patcher.donors = script.donors;
        }
    }
    // `cargo rawbuf` has patched each library as it was linked.
    if !is_wrapper {
        dylibs::patch(&line, folder)?;
    }
    patch_and_check(&line, &output, patcher, is_optimized, link)?;
    Ok(0)
}

/// Patches a link's output, and checks its gates and its kernels' promises. `link` runs the real linker.
fn patch_and_check(
    line: &LinkLine,
    output: &Path,
    mut patcher: Patcher,
    is_optimized: bool,
    link: impl Fn(&[OsString]) -> Result<ExitStatus, Box<dyn Error>>,
) -> Result<(), Box<dyn Error>> {
    let promising = if is_optimized { first_promising_kernel(output)? } else { None };
    #[cfg(not(feature = "gates"))]
    if let Some(KernelRecord { name, source, .. }) = promising {
        return Err(format!(
            "the kernel {name} ({source}) makes promises, and this build script cannot check them; \
             give rawbuf-patcher the feature `gates` in [build-dependencies]"
        )
        .into());
    }
    // Checks need symbols to name what they find, and the libc edit of a static program needs them too. If
    // the linker strips them, the program is linked once more, with them.
    let needs_symbols = patcher.libc && line.is_static();
    #[cfg(feature = "gates")]
    let has_checks = promising.is_some() || super::gates::are_named(line);
    #[cfg(feature = "gates")]
    let needs_symbols = needs_symbols || has_checks;
    let spare = needs_symbols
        .then(|| Temporary::folder_in(output.parent().unwrap_or(Path::new("."))))
        .transpose()?;
    if let Some(spare) = &spare {
        let copy = spare.path().join(output.file_name().unwrap_or_default());
        if let Some(arguments) = line.unstripped(output, &copy) {
            if !link(&arguments)?.success() {
                return Err("cannot link a copy with symbols".into());
            }
            patcher.unstripped = Some(copy);
        }
    }
    patcher.allow_no_stubs(true).patch(output)?;
    #[cfg(feature = "gates")]
    if has_checks {
        let copy = patcher.unstripped.take();
        if let Some(copy) = &copy {
            patcher.patch(copy)?;
        }
        super::gates::check(
            line,
            output,
            copy.as_deref().unwrap_or(output),
            patcher.cpu,
            promising.is_some(),
        )?;
    }
    Ok(())
}

fn first_promising_kernel(output: &Path) -> Result<Option<KernelRecord>, crate::Error> {
    let records = Input::open(output).and_then(|input| kernel_records(&input.bytes));
    let records = records.map_err(|refusal| refusal.in_file(output))?;
    Ok(records.into_iter().find(|record| !record.promises.is_empty()))
}

/// Also writes an error where rustc's own go. rustc shows a linker's output only as a note, after the
/// whole command and under the heading that linking failed, where it is easily missed.
fn tell_through_rustc(cause: &dyn Error) -> Option<()> {
    // The hook is started by rustc, or by a driver that rustc has started.
    let parent_of = |process: &str| {
        let status = fs::read_to_string(format!("/proc/{process}/status")).ok()?;
        Some(status.lines().find_map(|line| line.strip_prefix("PPid:"))?.trim().to_owned())
    };
    let is_rustc = |process: &String| {
        fs::read(format!("/proc/{process}/comm")).is_ok_and(|name| name == b"rustc\n")
    };
    let rustc = std::iter::successors(parent_of("self"), |process| parent_of(process))
        .take(3)
        .find(is_rustc)?;
    let mut errors = fs::File::options().append(true).open(format!("/proc/{rustc}/fd/2")).ok()?;
    errors.write_all(format!("error: rawbuf: {cause}\n\n").as_bytes()).ok()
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

/// Returns the folders in the search path `variable`, except those that hold a link hook.
fn folders_without_hooks(variable: &str) -> Vec<PathBuf> {
    let list = env::var_os(variable).unwrap_or_default();
    env::split_paths(&list).filter(|folder| folder_of_programs(folder).is_none()).collect()
}

/// Finds the real program that the hook stands in for, by searching for the hook's own file name.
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
