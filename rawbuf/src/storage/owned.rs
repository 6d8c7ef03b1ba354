//! Storage that frees its bytes, and resizing it.

use alloc::boxed::Box;
use alloc::vec::Vec;

use bytemuck::{NoUninit, Pod};

use super::bytes::{Owner, Storage};
use super::heap::{Allocation, DEFAULT_ALIGN, vec_with_capacity};
use crate::error::{Cause, Error};
use crate::mem;

type Callback = Box<dyn FnOnce(*mut u8, usize) + Send>;

/// Gives foreign memory back when dropped.
pub(super) struct Release {
    callback: Option<Callback>,
    start: *mut u8,
    len: usize,
}

impl Drop for Release {
    fn drop(&mut self) {
        if let Some(callback) = self.callback.take() {
            callback(self.start, self.len);
        }
    }
}

impl Storage<'_> {
    fn on_heap(allocation: Allocation, len: usize) -> Self {
        Self::new(allocation.start(), len, Owner::Heap(allocation))
    }

    pub(crate) fn zeroed(len: usize, align: usize) -> Result<Self, Error> {
        Ok(Self::on_heap(Allocation::zeroed(len, align)?, len))
    }

    pub(crate) fn from_vec<T: NoUninit>(items: Vec<T>) -> Self {
        let len = size_of_val(items.as_slice());
        Self::on_heap(Allocation::of_vec(items), len)
    }

    /// # Safety
    /// As for [`from_raw_parts`](Self::from_raw_parts), until the callback runs.
    pub(crate) unsafe fn foreign(
        start: *mut u8,
        len: usize,
        callback: Callback,
    ) -> Result<Self, Error> {
        // SAFETY: the same contract.
        let storage = unsafe { Self::from_raw_parts(start, len) }?;
        Ok(Self {
            owner: Owner::Foreign(Release { callback: Some(callback), start, len }),
            ..storage
        })
    }

    /// Moves the bytes, which must be readable, into a `Vec`.
    pub(crate) fn take_vec<T: Pod>(&mut self) -> Result<Vec<T>, Error> {
        let (len, size) = (self.len, size_of::<T>());
        if size == 0 || !len.is_multiple_of(size) {
            return Err(Error::new(Cause::PartialElement { len, size }));
        }
        let (count, empty) = (len / size, Self::zeroed(0, DEFAULT_ALIGN)?);
        if let Owner::Heap(allocation) = &self.owner
            && let Some(capacity) = allocation.capacity_of_vec::<T>()
        {
            let taken = core::mem::ManuallyDrop::new(core::mem::replace(self, empty));
            // SAFETY: the global allocator gave this block the layout of such a `Vec`, and nothing else frees it now. Its
            // first `len` bytes are initialized, and any are a `T`.
            return Ok(unsafe {
                Vec::from_raw_parts(taken.start.as_ptr().cast(), count, capacity)
            });
        }
        let mut items = vec_with_capacity::<T>(count)?;
        // SAFETY: the new `Vec` has room for `len` bytes, and copying them initializes `count` elements.
        unsafe {
            mem::copy_nonoverlapping(self.start.as_ptr(), items.as_mut_ptr().cast(), len);
            items.set_len(count);
        }
        *self = empty;
        Ok(items)
    }

    /// Keeps the first `len` bytes, and adds zeros. The bytes must be readable and writable.
    pub(crate) fn resize(&mut self, len: usize) -> Result<(), Error> {
        if len == self.len {
            return Ok(());
        }
        let fixed = |reason| Err(Error::new(Cause::NotResizable { len, reason }));
        let successor = match &self.owner {
            Owner::Heap(allocation) if len <= allocation.capacity() => {
                // A block that would be mostly unused is given back, if a smaller one can be had.
                let wasteful = len < self.len && len < allocation.capacity() / 4;
                if let Some(Ok(smaller)) = wasteful.then(|| allocation.successor(len)) {
                    Self::on_heap(smaller, len)
                } else {
                    // SAFETY: the old and the new length are both within the allocation's capacity.
                    unsafe {
                        mem::fill(
                            self.start.as_ptr().add(self.len),
                            0,
                            len.saturating_sub(self.len),
                        )
                    };
                    self.len = len;
                    return Ok(());
                }
            }
            Owner::Heap(allocation) => Self::on_heap(allocation.successor(len)?, len),
            #[cfg(feature = "mmap")]
            Owner::Anonymous(_, pages) => Self::anonymous(len, *pages)?,
            #[cfg(feature = "mmap")]
            Owner::File(_) => {
                return fixed("it maps a file; set the file's length and map it again");
            }
            Owner::Borrowed => return fixed("it borrows its memory"),
            #[cfg(feature = "mmap")]
            Owner::PartOfFile(_) => return fixed("it borrows its memory"),
            Owner::Foreign(_) => return fixed("its memory is foreign"),
        };
        // SAFETY: the successor is new memory, and each holds at least this many bytes.
        unsafe {
            mem::copy_nonoverlapping(
                self.start.as_ptr(),
                successor.start.as_ptr(),
                len.min(self.len),
            )
        };
        *self = successor;
        Ok(())
    }
}
