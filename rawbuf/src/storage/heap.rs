//! Heap memory with any alignment.

use alloc::alloc::{Layout, alloc_zeroed, dealloc};
use alloc::vec::Vec;
use core::mem::ManuallyDrop;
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
        let dangling = crate::align::validate(align)?;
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

    /// Takes over the block of `items`, spare capacity included.
    pub(super) fn of_vec<T: Copy>(items: Vec<T>) -> Self {
        let mut items = ManuallyDrop::new(items);
        let layout =
            Layout::array::<T>(items.capacity()).expect("a Vec was allocated with this layout");
        let base = NonNull::new(items.as_mut_ptr().cast()).expect("a Vec's pointer is never null");
        Self { base, layout, align: align_of::<T>() }
    }

    /// The capacity of a `Vec<T>` that could free this block, if there is one. `T` has a size.
    pub(super) fn capacity_of_vec<T>(&self) -> Option<usize> {
        let is_its_layout = self.layout.align() == align_of::<T>()
            && self.layout.size().is_multiple_of(size_of::<T>());
        (is_its_layout && self.slack() == 0).then(|| self.layout.size() / size_of::<T>())
    }

    fn slack(&self) -> usize {
        self.base.addr().get().wrapping_neg() & (self.align - 1)
    }

    pub(super) fn start(&self) -> NonNull<u8> {
        // SAFETY: `base` is aligned for `layout`, so the slack is at most `align - layout.align()`,
        // which is what `zeroed` added to the size, and 0 for a `Vec`.
        unsafe { self.base.add(self.slack()) }
    }

    /// The bytes from `start` on. Those past the buffer's length may be uninitialized.
    pub(super) fn capacity(&self) -> usize {
        self.layout.size() - self.slack()
    }

    /// A zeroed block for `len` bytes with the same alignment. Growth at least doubles, where there
    /// is the memory, so that growing in small steps takes linear time.
    pub(super) fn successor(&self, len: usize) -> Result<Self, Error> {
        let doubled = self.capacity() * 2;
        if len > self.capacity()
            && len < doubled
            && let Ok(roomy) = Self::zeroed(doubled, self.align)
        {
            return Ok(roomy);
        }
        Self::zeroed(len, self.align)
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

/// An empty `Vec` with room for `count` items, or an error where `Vec` itself would abort.
pub(crate) fn vec_with_capacity<T>(count: usize) -> Result<Vec<T>, Error> {
    let mut items = Vec::new();
    reserve_for(&mut items, count).map(|()| items)
}

/// Makes room for `count` items in all, and no more.
pub(crate) fn reserve_for<T>(items: &mut Vec<T>, count: usize) -> Result<(), Error> {
    let len = crate::bounds::check_size(count, size_of::<T>())?;
    items
        .try_reserve_exact(count.saturating_sub(items.len()))
        .map_err(|_| Error::new(Cause::AllocationFailed { len, align: align_of::<T>() }))
}

#[cfg(target_has_atomic = "ptr")]
pub(crate) fn zeroed_vec<T: bytemuck::Pod>(len: usize) -> Result<Vec<T>, Error> {
    let mut items = vec_with_capacity(len)?;
    items.resize(len, T::zeroed());
    Ok(items)
}
