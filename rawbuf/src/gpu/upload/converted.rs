//! The pushes that convert.

use bytemuck::NoUninit;

use super::memory::UploadMemory;
use super::uploader::Uploader;
use crate::gpu::encode::traits::GpuData;
use crate::gpu::encode::values::{WORD, Written};
use crate::gpu::encode::vertex::VertexLayout;
use crate::gpu::encode::vertex_format::VertexFormat;
use crate::gpu::layout::alignment::round_up;
use crate::gpu::pack::packing::Packing;
use crate::gpu::pack::texture_layout::TextureLayout;
use crate::gpu::pack::textures::{Pixels, of_texture};
use crate::gpu::pack::vertex_array::VertexArray;
use crate::gpu::pack::{bones, slices, vertices};
use crate::sink::{self, Sink};

/// As with [`push_slice`](Self::push_slice), zeros make each range a multiple of 4, with room for at least one item.
impl<M: UploadMemory> Uploader<M> {
    /// Writes floats in a format, as [`pack`](crate::gpu::pack) does.
    pub fn push_packed(
        &mut self,
        format: VertexFormat,
        floats: &[f32],
    ) -> Result<Written, M::Error> {
        self.push_packing(slices::of_floats(format, floats)?)
    }

    /// Writes indices in 16 bits, as [`pack_indices`](crate::gpu::pack_indices) does.
    pub fn push_indices(&mut self, indices: &[u32], base: u32) -> Result<Written, M::Error> {
        self.push_packing(slices::of_indices(indices, base)?)
    }

    /// Writes vertices from separate arrays, as [`pack_vertices`](crate::gpu::pack_vertices) does.
    pub fn push_vertices(
        &mut self,
        layout: VertexLayout<'_>,
        arrays: &[VertexArray<'_>],
    ) -> Result<Written, M::Error> {
        self.push_packing(vertices::of_vertices(layout, arrays)?)
    }

    /// Writes transforms in 48 bytes each, as [`pack_bones`](crate::gpu::pack_bones) does.
    pub fn push_bones<T: GpuData>(&mut self, palette: &[T]) -> Result<Written, M::Error> {
        self.push_packing(bones::of_bones(palette)?)
    }

    /// Writes an image as [`pack_texture`](crate::gpu::pack_texture) does, at an offset that is aligned as the
    /// layout's images are. Give that offset to [`TextureLayout::regions`].
    pub fn push_texture<T: NoUninit>(
        &mut self,
        layout: &TextureLayout,
        image: &[T],
        pixels: impl Into<Pixels>,
    ) -> Result<Written, M::Error> {
        self.push_packing(of_texture(layout, bytemuck::cast_slice(image), pixels.into())?)
    }

    fn push_packing(
        &mut self,
        packing: Packing<impl Fn(&mut Sink<'_>)>,
    ) -> Result<Written, M::Error> {
        let Packing { count, size, len, align, fill } = packing;
        let (size, alignment) = (round_up(len.max(size), WORD), self.0.alignment());
        // The room for a lead is asked for only where one is needed.
        let is_aligned = align == 1 || self.0.place(size)?.1.is_multiple_of(align);
        let (ring, start) = self.0.place(if is_aligned { size } else { size + align - 1 })?;
        let lead = start.next_multiple_of(align) - start;
        sink::write(&mut ring.buffer, start, lead + size, &|sink| {
            sink.zeros(lead);
            fill(sink);
            sink.zeros(size - len);
        })?;
        let all = ring.commit(start, lead + size, count)?;
        Ok(Written {
            offset: start + lead,
            size,
            binding_size: round_up(size, alignment.binding),
            ..all
        })
    }
}
