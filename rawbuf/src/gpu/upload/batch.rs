//! Many objects in one call, each at an offset that can be bound.

use core::ops::Range;

use crate::bounds;
use crate::gpu::encode::values::Written;
use crate::gpu::layout::alignment::{Alignment, round_up};

/// Where the items of a batch lie.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Batch {
    pub(super) page: usize,
    pub(super) start: usize,
    pub(super) len: usize,
    pub(super) count: usize,
    pub(super) stride: usize,
    pub(super) binding_size: usize,
}

impl Batch {
    /// Plans `count` bindings of `size` bytes. Its length ends with the last binding.
    #[inline(always)]
    pub(super) fn plan(count: usize, size: usize, alignment: Alignment) -> Self {
        let binding_size = round_up(size.max(1), alignment.binding);
        let stride = round_up(binding_size, alignment.offset).max(binding_size);
        let len = bounds::span(count, binding_size, stride).unwrap_or(usize::MAX);
        Self { page: 0, start: 0, len, count, stride, binding_size }
    }

    /// Returns the batch moved to `start` in `page`. Its length now includes the gap after the last
    /// binding, but stops at `capacity`.
    #[inline(always)]
    pub(super) fn placed(self, page: usize, start: usize, capacity: usize) -> Self {
        Self {
            page,
            start,
            len: self.count.saturating_mul(self.stride).min(capacity - start),
            ..self
        }
    }

    /// Returns the batch of the first `count` items, or the whole batch if it has no more than
    /// that.
    #[inline(always)]
    pub(super) fn truncated(self, count: usize) -> Self {
        if count < self.count { Self { count, len: count * self.stride, ..self } } else { self }
    }

    /// The offset of an item, which is also its dynamic offset.
    ///
    /// # Panics
    /// If there is no such item.
    #[inline]
    #[track_caller]
    pub fn offset(self, index: usize) -> usize {
        assert!(index < self.count, "there is no item {index} in a batch of {}", self.count);
        self.start + index * self.stride
    }

    /// The number of items.
    pub fn count(self) -> usize {
        self.count
    }

    /// The distance between two items.
    pub fn stride(self) -> usize {
        self.stride
    }

    /// How many bytes to bind for one item.
    pub fn binding_size(self) -> usize {
        self.binding_size
    }

    /// All its bytes, with the zeroed gaps.
    pub fn range(self) -> Range<usize> {
        self.start..self.start + self.len
    }

    /// Its page in [`UploadPages`](crate::gpu::UploadPages), and 0 anywhere else.
    pub fn page(self) -> usize {
        self.page
    }

    /// Returns what to bind, for the batch of an array's elements.
    #[inline(always)]
    pub(super) fn as_array(self, alignment: Alignment) -> Written {
        let Self { page, start: offset, len: size, count, .. } = self;
        Written { page, offset, size, count, binding_size: round_up(size, alignment.binding) }
    }
}
