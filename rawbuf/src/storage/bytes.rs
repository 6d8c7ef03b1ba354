//! A range of bytes, with its owner.

use core::marker::PhantomData;
use core::panic::RefUnwindSafe;
use core::ptr::NonNull;

#[cfg(feature = "mmap")]
use super::map::Pages;
#[cfg(feature = "alloc")]
use super::{heap, owned};
use crate::bounds;
use crate::error::{Cause, Error};

/// `len` bytes at `start`, which stay valid for `'a` while this value lives. The type that holds it
/// decides whether they may be read or written; for the ordinary buffers they are initialized, and
/// nothing else reaches them.
///
/// It keeps a pointer and never a reference or a `Box`, so that moving it invalidates no pointer.
/// Only `Owner` has a destructor, so a borrow ends at the buffer's last use.
pub(crate) struct Storage<'a> {
    pub(super) start: NonNull<u8>,
    pub(super) len: usize,
    #[cfg_attr(not(feature = "alloc"), allow(dead_code))]
    pub(super) owner: Owner,
    pub(super) borrow: PhantomData<&'a mut [u8]>,
}

pub(super) enum Owner {
    Borrowed,
    #[cfg(feature = "alloc")]
    Heap(heap::Allocation),
    #[cfg(feature = "alloc")]
    Foreign(#[allow(dead_code)] owned::Release),
    #[cfg(feature = "mmap")]
    Anonymous(#[allow(dead_code)] memmap2::MmapRaw, Pages),
    #[cfg(feature = "mmap")]
    File(memmap2::MmapRaw),
    /// The map that a part is borrowed from, which outlives the part and does not move meanwhile.
    #[cfg(feature = "mmap")]
    PartOfFile(NonNull<memmap2::MmapRaw>),
}

// SAFETY: the bytes are plain data, as in a `&mut [u8]` or a `&[u8]`. The global allocator frees from
// any thread, a map is `Send`, and a release callback is required to be.
unsafe impl Send for Storage<'_> {}

// SAFETY: through `&Storage` the bytes are only read, except by `SharedBuffer`, which is not `Sync`.
// Of the owners only a map, which is `Sync`, is reached that way; a release callback never is.
unsafe impl Sync for Storage<'_> {}

impl RefUnwindSafe for Storage<'_> {}

impl<'a> Storage<'a> {
    #[inline(always)]
    pub(super) fn new(start: NonNull<u8>, len: usize, owner: Owner) -> Self {
        Self { start, len, owner, borrow: PhantomData }
    }

    /// # Safety
    /// The bytes stay valid for `'a`, for every use that the holder makes of them.
    #[inline(always)]
    pub(crate) unsafe fn borrowed(start: NonNull<u8>, len: usize) -> Self {
        Self::new(start, len, Owner::Borrowed)
    }

    /// Returns the `len` bytes at `start` as a part of this storage.
    ///
    /// # Safety
    /// They lie within this storage, and no use of the part conflicts with another use of them.
    #[inline(always)]
    pub(crate) unsafe fn part(&self, start: NonNull<u8>, len: usize) -> Storage<'_> {
        let owner = match &self.owner {
            #[cfg(feature = "mmap")]
            Owner::File(map) => Owner::PartOfFile(map.into()),
            #[cfg(feature = "mmap")]
            Owner::PartOfFile(map) => Owner::PartOfFile(*map),
            _ => Owner::Borrowed,
        };
        Storage::new(start, len, owner)
    }

    /// # Safety
    /// As for [`borrowed`](Self::borrowed), unless the pointer is null.
    #[inline]
    pub(crate) unsafe fn from_raw_parts(start: *mut u8, len: usize) -> Result<Self, Error> {
        let start = match NonNull::new(start) {
            Some(start) => start,
            None if len == 0 => NonNull::dangling(),
            None => return Err(Error::new(Cause::NullArray { count: len })),
        };
        Ok(Self::new(start, bounds::check_size(len, 1)?, Owner::Borrowed))
    }

    #[inline(always)]
    pub(crate) fn start(&self) -> NonNull<u8> {
        self.start
    }

    #[inline(always)]
    pub(crate) fn len(&self) -> usize {
        self.len
    }
}
