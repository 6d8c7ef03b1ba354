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

/// Returns the path through which `link` finds an open file.
#[cfg(target_os = "linux")]
pub(super) fn path_of(file: &File) -> String {
    format!("/proc/self/fd/{}", file.as_raw_fd())
}

/// Gives an open file the name `path`, which must be new.
#[cfg(target_os = "linux")]
pub(super) fn link(file: &File, path: &std::path::Path) -> io::Result<()> {
    use libc::{AT_FDCWD, AT_SYMLINK_FOLLOW};
    let (from, to) =
        (CString::new(path_of(file))?, CString::new(path.as_os_str().as_encoded_bytes())?);
    // SAFETY: both paths end in a zero, and outlive the call.
    checked(unsafe {
        libc::linkat(AT_FDCWD, from.as_ptr(), AT_FDCWD, to.as_ptr(), AT_SYMLINK_FOLLOW)
    })
    .map(drop)
}
