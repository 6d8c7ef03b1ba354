//! Where a buffer's bytes live, and who frees them.

mod constructors;
#[cfg(feature = "alloc")]
mod heap;

use core::marker::PhantomData;
use core::ptr::NonNull;

use bytemuck::Pod;

pub(crate) use constructors::constructors;
#[cfg(feature = "alloc")]
pub(crate) use heap::DEFAULT_ALIGN;

/// `len` initialized bytes at `start`, which only the holder of this value may reach for `'a`.
///
/// It keeps a pointer and never a reference or a `Box`, so that moving it invalidates no pointer.
/// Only `Owner` has a destructor, so a borrow ends at the buffer's last use.
pub(crate) struct Storage<'a> {
    start: NonNull<u8>,
    len: usize,
    _owner: Owner,
    borrow: PhantomData<&'a mut [u8]>,
}

enum Owner {
    Borrowed,
    #[cfg(feature = "alloc")]
    Heap(#[allow(dead_code)] heap::Allocation),
}

// SAFETY: this is a `&mut [u8]` or a `Box<[u8]>`: the bytes are reachable through it alone, and
// the global allocator frees from any thread.
unsafe impl Send for Storage<'_> {}
// SAFETY: through `&Storage` the buffers only read the bytes, and never reach the owner.
unsafe impl Sync for Storage<'_> {}

impl<'a> Storage<'a> {
    #[inline]
    pub(crate) fn pin<T: Pod>(items: &'a mut [T]) -> Self {
        let len = size_of_val(items);
        Self {
            start: NonNull::from(items).cast(),
            len,
            _owner: Owner::Borrowed,
            borrow: PhantomData,
        }
    }

    #[cfg(feature = "alloc")]
    pub(crate) fn zeroed(len: usize, align: usize) -> Result<Self, crate::Error> {
        let allocation = heap::Allocation::zeroed(len, align)?;
        Ok(Self {
            start: allocation.start(),
            len,
            _owner: Owner::Heap(allocation),
            borrow: PhantomData,
        })
    }

    #[inline(always)]
    pub(crate) fn start(&self) -> *mut u8 {
        self.start.as_ptr()
    }

    #[inline(always)]
    pub(crate) fn len(&self) -> usize {
        self.len
    }
}
