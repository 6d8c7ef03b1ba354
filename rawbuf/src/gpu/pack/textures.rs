//! Images into padded rows, and back.

use bytemuck::{NoUninit, Pod};

use super::packing::Packing;
use super::texel_format::TexelFormat;
use super::texels::TexelConversion;
use super::texture_layout::TextureLayout;
use crate::error::{AccessKind, Cause, Error};
use crate::gpu::encode::values::Written;
use crate::sink::Sink;
use crate::{Readable, Writable, bounds};

/// How an image lies on the CPU's side, and what else happens to it on the way. A [`TexelFormat`] converts into
/// one whose rows have no padding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[must_use]
pub struct Pixels {
    format: TexelFormat,
    pitch: Option<usize>,
    is_flipped: bool,
    premultiplies: bool,
}

impl From<TexelFormat> for Pixels {
    fn from(format: TexelFormat) -> Self {
        Self { format, pitch: None, is_flipped: false, premultiplies: false }
    }
}

impl Pixels {
    /// Sets the bytes from one row to the next, for a texture of one mip. The last row needs no padding.
    pub fn pitch(self, pitch: usize) -> Self {
        Self { pitch: Some(pitch), ..self }
    }

    /// Says that each image has its bottom row first.
    pub fn flipped(self) -> Self {
        Self { is_flipped: true, ..self }
    }

    /// Has the copy multiply colours by their alpha, as they are stored and so with no change of gamma.
    pub fn premultiply(self) -> Self {
        Self { premultiplies: true, ..self }
    }
}

/// Blocks that lie side by side both in the image and in the texture.
struct Run {
    in_image: usize,
    in_texture: usize,
    blocks: usize,
}

impl Pixels {
    /// Checks that an image of `len` bytes has the texture's pixels.
    fn check(self, layout: &TextureLayout, len: usize) -> Result<(), Error> {
        if self.is_flipped && layout.format.block().height > 1 {
            return Err(Error::new(Cause::Unsupported("compressed blocks cannot be flipped")));
        }
        let (own, other) = (self.format.block().bytes, layout.format.block().bytes);
        let mut sizes = layout.regions(0).map(|region| {
            (region.rows as usize * region.size[2] as usize, layout.row_len(&region) / other * own)
        });
        let Some(pitch) = self.pitch else {
            let needed = sizes.fold(0_usize, |sum, (rows, row_len)| {
                sum.saturating_add(rows.saturating_mul(row_len))
            });
            let unequal = Cause::Unequal {
                count: len,
                what: "bytes of pixels",
                other: needed,
                other_what: "that the texture takes in their format",
            };
            return if len == needed { Ok(()) } else { Err(Error::new(unequal)) };
        };
        if layout.mips.len() > 1 {
            return Err(Error::new(Cause::Unsupported(
                "one pitch cannot serve several mips; copy each by itself",
            )));
        }
        let (rows, row_len) = sizes.next().expect("a texture has an image");
        if pitch < row_len {
            return Err(Error::new(Cause::StrideTooSmall { stride: pitch, size: row_len }));
        }
        bounds::check_strided(AccessKind::View, 0, rows * (1 + sizes.count()), row_len, pitch, len)
            .map(drop)
    }

    /// Visits the runs in the texture's order.
    #[inline]
    fn each_run(self, layout: &TextureLayout, mut visit: impl FnMut(Run)) {
        let (own, other, mut start) =
            (self.format.block().bytes, layout.format.block().bytes, 0_usize);
        for region in layout.regions(0) {
            let (rows, row_pitch, blocks) =
                (region.rows as usize, region.row_pitch as usize, layout.row_len(&region) / other);
            let pitch = self.pitch.unwrap_or(blocks * own);
            for slice in 0..region.size[2] as usize {
                let in_texture = region.offset + slice * rows * row_pitch;
                if (pitch, row_pitch) == (blocks * own, blocks * other) && !self.is_flipped {
                    visit(Run { in_image: start, in_texture, blocks: rows * blocks });
                } else {
                    for row in 0..rows {
                        let own_row = if self.is_flipped { rows - 1 - row } else { row };
                        visit(Run {
                            in_image: start + own_row * pitch,
                            in_texture: in_texture + row * row_pitch,
                            blocks,
                        });
                    }
                }
                // After the last row there may be no padding, however long the pitch.
                start = start.saturating_add(rows.saturating_mul(pitch));
            }
        }
    }
}

pub(in crate::gpu) fn of_texture<'a>(
    layout: &'a TextureLayout,
    image: &'a [u8],
    pixels: Pixels,
) -> Result<Packing<impl Fn(&mut Sink<'_>) + 'a>, Error> {
    let conversion = TexelConversion::new(pixels.format, layout.format, pixels.premultiplies)?;
    pixels.check(layout, image.len())?;
    let packing = Packing::new(1, layout.byte_len(), move |sink| {
        let (mut written, mut scratch) = (0, None);
        pixels.each_run(layout, |Run { in_image, in_texture, blocks }| {
            sink.zeros(in_texture - written);
            sink.items((blocks, conversion.to), usize::MAX, |range, to| {
                conversion.run(
                    &image[in_image + range.start * conversion.from..],
                    to,
                    &mut scratch,
                );
            });
            written = in_texture + blocks * conversion.to;
        });
        sink.zeros(layout.byte_len() - written);
    });
    Ok(Packing { align: layout.offset_align, ..packing? })
}

/// Writes an image as a texture that an API can copy from, in the texture's format and with zeros as padding.
/// `image` has every layer and mip, in the layout's order.
///
/// ```
/// use rawbuf::gpu::{self, TexelFormat, TextureLayout};
///
/// let layout = TextureLayout::new(TexelFormat::Bgra8, [1, 2, 1])?;
/// let mut buffer = vec![0; layout.byte_len()];
/// gpu::pack_texture(&mut buffer, 0, &layout, &[1_u8, 2, 3, 4, 5, 6], TexelFormat::Rgb8)?;
/// assert_eq!(buffer[256..260], [6, 5, 4, 255]);
/// # Ok::<(), rawbuf::Error>(())
/// ```
///
/// A missing colour is 0, and a missing alpha 1. Grey goes to every colour, or to red where the target has as
/// many channels. Numbers are rounded as by [`pack`](crate::gpu::pack).
///
/// # Errors
/// If a colour would be lost, the image has another length, or the offset is not aligned as the layout's images are.
pub fn pack_texture<T: NoUninit>(
    buffer: &mut (impl Writable + ?Sized),
    offset: usize,
    layout: &TextureLayout,
    image: &[T],
    pixels: impl Into<Pixels>,
) -> Result<Written, Error> {
    of_texture(layout, bytemuck::cast_slice(image), pixels.into())?.write(buffer, offset)
}

/// The reverse of [`pack_texture`], for a texture that was read back. Padding in `image` stays as it is.
pub fn unpack_texture<T: Pod>(
    buffer: &(impl Readable + ?Sized),
    offset: usize,
    layout: &TextureLayout,
    image: &mut [T],
    pixels: impl Into<Pixels>,
) -> Result<(), Error> {
    unpack_bytes(buffer.as_bytes(), offset, layout, bytemuck::cast_slice_mut(image), pixels.into())
}

fn unpack_bytes(
    bytes: &[u8],
    offset: usize,
    layout: &TextureLayout,
    image: &mut [u8],
    pixels: Pixels,
) -> Result<(), Error> {
    let conversion = TexelConversion::new(layout.format, pixels.format, pixels.premultiplies)?;
    pixels.check(layout, image.len())?;
    // The APIs let a buffer end before the padding of its last row.
    let padding =
        layout.regions(0).last().map_or(0, |last| last.row_pitch as usize - layout.row_len(&last));
    let range =
        bounds::check(AccessKind::Read, offset, layout.byte_len() - padding, 1, bytes.len())?;
    let (texture, mut scratch) = (&bytes[range], None);
    pixels.each_run(layout, |Run { in_image, in_texture, blocks }| {
        conversion.run(
            &texture[in_texture..],
            &mut image[in_image..][..blocks * conversion.to],
            &mut scratch,
        );
    });
    Ok(())
}
