//! What to record so that the GPU's buffer gets an array's staged changes.

use alloc::sync::Arc;
use alloc::vec::Vec;
use core::fmt;
use core::ops::Range;

use super::costs::{HEADER_WORDS, Way};
use crate::error::{AccessKind, Error};
use crate::gpu::encode::values::WORD;
use crate::{Readable, Writable, bounds};

/// One copy from the staging buffer to the array's. All three numbers are multiples of 4, if the
/// uploader's alignment is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BufferCopy {
    /// The offset in the ring or the page.
    pub source: usize,
    /// The offset in the array's buffer.
    pub destination: usize,
    /// The number of bytes.
    pub len: usize,
}

/// The changes that [`GpuArray::stage`](crate::gpu::GpuArray::stage) has staged. To record it:
///
/// 1. If the array's buffer is shorter than [`buffer_len`](Self::buffer_len), create a longer one, and
///    copy the old one into it.
/// 2. Record each of [`copies`](Self::copies).
/// 3. If there are [`scatter_groups`](Self::scatter_groups), dispatch the scatter shader with them.
///    Bind [`staged`](Self::staged) at binding 0 and the array's buffer at binding 1, both as storage.
///
/// Updates are recorded in the order in which they were staged. One that will not be recorded goes to
/// [`take_back`](crate::gpu::GpuArray::take_back).
#[derive(Clone)]
#[must_use = "the array counts these changes as sent, so record the update or take it back"]
pub struct ArrayUpdate {
    pub(super) way: Way,
    pub(super) buffer_len: usize,
    pub(super) page: usize,
    pub(super) staged: Range<usize>,
    /// The bytes of a unit.
    pub(super) unit: usize,
    /// The units that were staged, unless that is all or none. The array uses the list again afterwards.
    pub(super) units: Option<Arc<Vec<u32>>>,
    pub(super) groups: [u32; 3],
}

/// Returns the bytes of each run of neighbouring units.
pub(super) fn runs(units: &[u32], unit: usize) -> impl Iterator<Item = Range<usize>> + Clone {
    units
        .chunk_by(|before, after| before + 1 == *after)
        .map(move |run| run[0] as usize * unit..(run[0] as usize + run.len()) * unit)
}

impl ArrayUpdate {
    /// The scatter shader in WGSL, for any array. Its entry point is `main`, and its bindings are in group 0.
    pub const SCATTER_WGSL: &str = include_str!("scatter.wgsl");
    /// The scatter shader in GLSL 4.30, for Vulkan and OpenGL.
    pub const SCATTER_GLSL: &str = include_str!("scatter.glsl");
    /// The scatter shader in HLSL. It reads a raw view at `t0`, and writes one at `u1`.
    pub const SCATTER_HLSL: &str = include_str!("scatter.hlsl");

    /// The threads in one of that shader's workgroups.
    pub(in crate::gpu) const GROUP: usize = 64;

    /// The bytes that the GPU's buffer needs, and the range of it to bind. That is whole words, with
    /// room for one item even if there is none.
    pub fn buffer_len(&self) -> usize {
        self.buffer_len
    }

    /// Whether it sends everything, so that a new buffer needs nothing from the old one.
    pub fn is_whole(&self) -> bool {
        self.way == Way::Everything
    }

    /// Its page in [`UploadPages`](crate::gpu::UploadPages), and 0 anywhere else.
    pub fn page(&self) -> usize {
        self.page
    }

    /// The bytes that it takes in the ring or the page. There are none if nothing has changed.
    pub fn staged(&self) -> Range<usize> {
        self.staged.clone()
    }

    /// The copies to record, in rising order. They are apart from each other.
    pub fn copies(&self) -> impl Iterator<Item = BufferCopy> {
        let whole = self.is_whole().then_some(0..self.buffer_len);
        let units = if self.way == Way::Ranges { self.units() } else { &[] };
        let mut end = self.staged.start;
        whole.into_iter().chain(runs(units, self.unit)).map(move |range| {
            end += range.len();
            BufferCopy { source: end - range.len(), destination: range.start, len: range.len() }
        })
    }

    /// The workgroups with which to dispatch the scatter shader, if this update needs it.
    pub fn scatter_groups(&self) -> Option<[u32; 3]> {
        (self.way == Way::Scatter).then_some(self.groups)
    }

    /// Does on the CPU what the GPU would, for tests and software renderers. `staged` is all of the ring
    /// or the page, and `copy` stands for the array's buffer.
    ///
    /// # Errors
    /// If either is too short, or `staged` does not hold this update. `copy` is then unchanged.
    pub fn apply(
        &self,
        staged: &(impl Readable + ?Sized),
        copy: &mut (impl Writable + ?Sized),
    ) -> Result<(), Error> {
        let (staged, mut copy) = (staged.as_bytes(), copy.as_write_only());
        bounds::check_range(AccessKind::Read, self.staged(), staged.len())?;
        bounds::check(AccessKind::Write, 0, self.buffer_len, 1, copy.len())?;
        if self.way == Way::Scatter {
            let (indices, items) =
                staged[self.staged()][WORD * HEADER_WORDS..].split_at(WORD * self.units().len());
            let indices = indices.as_chunks().0.iter().map(|index| u32::from_ne_bytes(*index));
            let last = indices.clone().max().unwrap_or(0) as usize;
            bounds::check_index(AccessKind::Write, last, 1, self.buffer_len / self.unit)?;
            for (index, item) in indices.zip(items.chunks_exact(self.unit)) {
                copy.write_slice(index as usize * self.unit, item)?;
            }
        }
        self.copies().try_for_each(|BufferCopy { source, destination, len }| {
            copy.write_slice(destination, &staged[source..][..len])
        })
    }

    pub(super) fn units(&self) -> &[u32] {
        self.units.as_deref().map_or(&[], Vec::as_slice)
    }
}

impl fmt::Debug for ArrayUpdate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ArrayUpdate")
            .field("way", &self.way)
            .field("buffer_len", &self.buffer_len)
            .field("page", &self.page)
            .field("staged", &self.staged)
            .finish_non_exhaustive()
    }
}
