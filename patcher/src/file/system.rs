//! The calls on files that `std` lacks.
//!
//! `rustix` has them too, but every user's build script would have to compile it.

#![allow(unsafe_code)]

use std::ffi::{CStr, CString};
use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;

/// macOS has further arguments, for resource forks and links.
macro_rules! call {
    ($function:ident($($argument:expr),*), $($on_macos:expr),*) => {{
        #[cfg(target_os = "linux")]
        let result = libc::$function($($argument),*);
        #[cfg(target_os = "macos")]
        let result = libc::$function($($argument,)* $($on_macos),*);
        result
    }};
}

fn checked(result: impl TryInto<usize>) -> io::Result<usize> {
    result.try_into().map_err(|_| io::Error::last_os_error())
}

/// Calls `fill` with no buffer, for the length, and then with a buffer of that length.
fn filled(fill: impl Fn(*mut u8, usize) -> isize) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; checked(fill(std::ptr::null_mut(), 0))?];
    let len = checked(fill(bytes.as_mut_ptr(), bytes.len()))?;
    bytes.truncate(len);
    Ok(bytes)
}

/// Returns no names on a file system without extended attributes.
pub(super) fn attribute_names(file: &File) -> io::Result<Vec<CString>> {
    // SAFETY: the descriptor is open, and `filled` gives `len` writable bytes.
    let list = filled(|to, len| unsafe { call!(flistxattr(file.as_raw_fd(), to.cast(), len), 0) });
    let list = match list {
        Err(error) if matches!(error.raw_os_error(), Some(libc::ENOTSUP | libc::ENOSYS)) => vec![],
        list => list?,
    };
    let names = list.split(|byte| *byte == 0).filter(|name| !name.is_empty());
    names.map(|name| Ok(CString::new(name)?)).collect()
}

pub(super) fn attribute(file: &File, name: &CStr) -> io::Result<Vec<u8>> {
    // SAFETY: the descriptor is open, the name ends in a zero, and `filled` gives `len` writable bytes.
    filled(|to, len| unsafe {
        call!(fgetxattr(file.as_raw_fd(), name.as_ptr(), to.cast(), len), 0, 0)
    })
}

pub(super) fn set_attribute(file: &File, name: &CStr, value: &[u8]) -> io::Result<()> {
    let (descriptor, start) = (file.as_raw_fd(), value.as_ptr().cast());
    // SAFETY: the descriptor is open, the name ends in a zero, and the value is a slice.
    checked(unsafe { call!(fsetxattr(descriptor, name.as_ptr(), start, value.len(), 0), 0) })
        .map(drop)
}

#[cfg(target_os = "linux")]
pub(super) fn remove_attribute(file: &File, name: &CStr) -> io::Result<()> {
    // SAFETY: the descriptor is open, and the name ends in a zero.
    checked(unsafe { libc::fremovexattr(file.as_raw_fd(), name.as_ptr()) }).map(drop)
}

/// Starts to write a file's changed pages to the disk, and does not wait. A later sync reports errors.
#[cfg(target_os = "linux")]
pub(super) fn start_writeback(file: &File) {
    // SAFETY: the descriptor is open, and the call takes no pointer.
    unsafe { libc::sync_file_range(file.as_raw_fd(), 0, 0, libc::SYNC_FILE_RANGE_WRITE) };
}

/// Returns the path through which `linkat` finds an open file.
#[cfg(target_os = "linux")]
pub(super) fn path_of(file: &File) -> String {
    format!("/proc/self/fd/{}", file.as_raw_fd())
}

/// Closes a file that has no name, and puts it in the place of `path`, by way of the new name `hidden`.
///
/// Linux has no single call for this, and a process that is killed between the two leaves `hidden`
/// behind. So a child makes them, which no signal to this process or to its group reaches.
#[cfg(target_os = "linux")]
pub(super) fn link_and_rename(
    file: File,
    hidden: &std::path::Path,
    path: &std::path::Path,
) -> io::Result<()> {
    use std::os::unix::fs::{MetadataExt, OpenOptionsExt};

    // A program cannot start while any process has its file open for writing.
    let handle = File::options().read(true).custom_flags(libc::O_PATH).open(path_of(&file))?;
    drop(file);
    let identity = |metadata: std::fs::Metadata| (metadata.dev(), metadata.ino());
    let own = identity(handle.metadata()?);
    let as_c = |path: &std::path::Path| CString::new(path.as_os_str().as_encoded_bytes());
    let names = [as_c(path_of(&handle).as_ref())?, as_c(hidden)?, as_c(path)?];
    let descriptor = handle.as_raw_fd() as libc::c_uint;

    // SAFETY: the child makes only system calls, which are safe after a fork in any program, and leaves by
    // `_exit`. The set is initialized before it is read. The descriptors that it closes are its own copies.
    let child = unsafe {
        let child = libc::fork();
        if child == 0 {
            let mut all = std::mem::MaybeUninit::uninit();
            libc::sigfillset(all.as_mut_ptr());
            libc::sigprocmask(libc::SIG_SETMASK, all.as_ptr(), std::ptr::null_mut());
            libc::setsid();
            // Other threads may be writing programs too. Older kernels lack this call, which does no harm.
            for (first, last) in
                [(0, descriptor.saturating_sub(1)), (descriptor + 1, libc::c_uint::MAX)]
            {
                libc::syscall(libc::SYS_close_range, first, last, 0);
            }
            libc::_exit(replace(&names).err().and_then(|error| error.raw_os_error()).unwrap_or(0));
        }
        child
    };
    if child < 0 {
        return replace(&names);
    }
    let mut status = 0;
    let waited = loop {
        // SAFETY: the status is a valid place to write to.
        match checked(unsafe { libc::waitpid(child, &mut status, 0) }) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            waited => break waited,
        }
    };
    if waited.is_ok() && libc::WIFEXITED(status) {
        let code = libc::WEXITSTATUS(status);
        return if code == 0 { Ok(()) } else { Err(io::Error::from_raw_os_error(code)) };
    }
    // The child was killed, or the program collects all its children itself. The file tells what happened.
    if std::fs::metadata(path).is_ok_and(|now| identity(now) == own) {
        return Ok(());
    }
    replace(&names)
}

/// Links the first path as the second, and renames that to the third. It allocates nothing.
#[cfg(target_os = "linux")]
fn replace([open, hidden, path]: &[CString; 3]) -> io::Result<()> {
    use libc::{AT_FDCWD, AT_SYMLINK_FOLLOW};
    // SAFETY: the paths end in a zero, and outlive the calls.
    unsafe {
        checked(libc::linkat(
            AT_FDCWD,
            open.as_ptr(),
            AT_FDCWD,
            hidden.as_ptr(),
            AT_SYMLINK_FOLLOW,
        ))?;
        let renamed = checked(libc::rename(hidden.as_ptr(), path.as_ptr()));
        renamed.map(drop).inspect_err(|_| _ = libc::unlink(hidden.as_ptr()))
    }
}
