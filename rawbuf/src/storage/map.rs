//! Anonymous and file maps.

use core::ops::{Bound, RangeBounds};
use core::ptr::NonNull;
use std::fs::File;
use std::io;

use memmap2::{MmapOptions, MmapRaw};

use super::bytes::{Owner, Storage};
use crate::bounds;
use crate::error::{AccessKind, Cause, Error};

/// The length of a guard region: a multiple of every system's page size.
const GUARD: usize = 64 << 10;

/// The kind of an anonymous map. A resized buffer keeps its kind.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Pages {
    /// Ordinary pages, which take no memory until they are touched.
    #[default]
    Normal,
    /// A hint to use huge pages. Where there are none, this is `Normal`.
    Huge,
    /// Locked in RAM, and never swapped out. Unix only, within `RLIMIT_MEMLOCK`.
    Locked,
    /// The last byte adjoins a page that faults, so any overrun kills the process, even one in
    /// assembly. The start is therefore only as aligned as the length. Unix only.
    GuardedEnd,
    /// The first byte adjoins a page that faults, so any underrun kills the process. Unix only.
    GuardedStart,
}

impl Storage<'_> {
    pub(crate) fn anonymous(len: usize, pages: Pages) -> Result<Self, Error> {
        if len > isize::MAX as usize - 3 * GUARD {
            return Err(Error::new(Cause::AllocationFailed { len, align: 1 }));
        }
        let inner = len.next_multiple_of(GUARD);
        let (total, offset) = match pages {
            Pages::GuardedStart => (inner + 2 * GUARD, GUARD),
            Pages::GuardedEnd => (inner + 2 * GUARD, GUARD + inner - len),
            _ => (len, 0),
        };
        let map = MmapRaw::from(
            MmapOptions::new()
                .len(total)
                .map_anon()
                .map_err(|error| Error::os("map", len, error))?,
        );
        match pages {
            Pages::Normal => {}
            Pages::Huge => advise_huge_pages(&map),
            Pages::Locked => lock(&map).map_err(|error| Error::os("lock", len, error))?,
            Pages::GuardedStart | Pages::GuardedEnd => {
                for guard in [0, GUARD + inner] {
                    // SAFETY: these are whole pages of the new map, outside the buffer's bytes.
                    unsafe { forbid(map.as_mut_ptr().add(guard)) }
                        .map_err(|error| Error::os("guard", len, error))?;
                }
            }
        }
        // SAFETY: `offset + len <= total`, the length of the map.
        let start = unsafe { start_of(&map).add(offset) };
        Ok(Self::new(start, len, Owner::Anonymous(map, pages)))
    }

    /// # Safety
    /// While the map lives, the file has those bytes, and changes only as the holder allows for.
    pub(crate) unsafe fn file(
        file: &File,
        range: impl RangeBounds<usize>,
        writable: bool,
    ) -> Result<Self, Error> {
        let metadata = file.metadata().map_err(|error| Error::os("map", 0, error))?;
        let range = (range.start_bound().cloned(), range.end_bound().cloned());
        let file_len = match range.1 {
            // Bytes past a file's end would map, and then fault.
            _ if metadata.is_file() => usize::try_from(metadata.len()).unwrap_or(usize::MAX),
            Bound::Unbounded => {
                return Err(Error::new(Cause::Unsupported(
                    "cannot map all of what is not a file, since it has no length; give the range's end",
                )));
            }
            _ => isize::MAX as usize,
        };
        let range = bounds::check_range(AccessKind::Map, range, file_len)?;
        let mut options = MmapOptions::new();
        options.offset(range.start as u64).len(range.len());
        let map = if writable { options.map_raw(file) } else { options.map_raw_read_only(file) };
        let action = if writable { "map, for reading and writing," } else { "map" };
        let map = map.map_err(|error| Error::os(action, range.len(), error))?;
        Ok(Self::new(start_of(&map), map.len(), Owner::File(map)))
    }

    pub(crate) fn flush(&self) -> Result<(), Error> {
        let map = match &self.owner {
            _ if self.len == 0 => return Ok(()),
            Owner::File(map) => map,
            // SAFETY: `part` took the pointer from a shared borrow, which lasts as long as this storage.
            Owner::PartOfFile(map) => unsafe { map.as_ref() },
            _ => return Ok(()),
        };
        let offset = self.start.addr().get() - map.as_ptr().addr();
        map.flush_range(offset, self.len).map_err(|error| Error::os("flush", self.len, error))
    }
}

fn start_of(map: &MmapRaw) -> NonNull<u8> {
    NonNull::new(map.as_mut_ptr()).expect("a map is never at address 0")
}

fn advise_huge_pages(_map: &MmapRaw) {
    // The error is ignored: a kernel without transparent huge pages refuses, and this is only a
    // hint.
    #[cfg(target_os = "linux")]
    _map.advise(memmap2::Advice::HugePage).ok();
}

fn lock(_map: &MmapRaw) -> io::Result<()> {
    #[cfg(unix)]
    return if _map.len() == 0 { Ok(()) } else { _map.lock() };
    #[cfg(not(unix))]
    return Err(io::ErrorKind::Unsupported.into());
}

/// Makes `GUARD` bytes fault. They must be whole pages that nothing uses.
#[cfg(unix)]
unsafe fn forbid(start: *mut u8) -> io::Result<()> {
    // SAFETY: the caller gives mapped pages that nothing uses.
    match unsafe { libc::mprotect(start.cast(), GUARD, libc::PROT_NONE) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

#[cfg(not(unix))]
unsafe fn forbid(_start: *mut u8) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}
