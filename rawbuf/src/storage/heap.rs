//! Heap memory with any alignment.

use alloc::alloc::{Layout, alloc_zeroed, dealloc};
use core::num::NonZero;
use core::ptr::NonNull;

use crate::error::{Cause, Error};

/// A cache line, so that vector moves at aligned offsets never straddle two.
pub(crate) const DEFAULT_ALIGN: usize = 64;
/// The system allocator hands out untouched zero pages only up to this alignment.
const CALLOC_ALIGN: usize = 16;
/// From this size on, aligning by hand saves writing every page.
const LAZY_ZEROS_FROM: usize = 128 << 10;

/// A block of the global allocator. The buffer starts at its first multiple of `align`.
pub(super) struct Allocation {
    base: NonNull<u8>,
    layout: Layout,
    align: usize,
}

impl Allocation {
    pub(super) fn zeroed(len: usize, align: usize) -> Result<Self, Error> {
        let Some(dangling) = NonZero::new(align).filter(|align| align.is_power_of_two()) else {
            return Err(Error::new(Cause::InvalidAlignment { align }));
        };
        let failed = || Error::new(Cause::AllocationFailed { len, align });
        let layout = if len >= LAZY_ZEROS_FROM && align > CALLOC_ALIGN {
            Layout::from_size_align(len.saturating_add(align - CALLOC_ALIGN), CALLOC_ALIGN)
        } else {
            Layout::from_size_align(len, align)
        };
        let layout = layout.map_err(|_| failed())?;
        let base = match len {
            0 => NonNull::without_provenance(dangling),
            // SAFETY: the layout's size is at least `len`, which is not zero.
            _ => NonNull::new(unsafe { alloc_zeroed(layout) }).ok_or_else(failed)?,
        };
        Ok(Self { base, layout, align })
    }

    pub(super) fn start(&self) -> NonNull<u8> {
        let slack = self.base.addr().get().wrapping_neg() & (self.align - 1);
        // SAFETY: `base` is aligned for `layout`, so `slack` is at most `align - layout.align()`,
        // which is what `zeroed` added to the size.
        unsafe { self.base.add(slack) }
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        if self.layout.size() != 0 {
            // SAFETY: the global allocator gave `base` for this very layout.
            unsafe { dealloc(self.base.as_ptr(), self.layout) }
        }
    }
}
