//! Slices of floats, indices and other numbers.

use bytemuck::Pod;

use super::packing::Packing;
use crate::convert::{floats, integers};
use crate::error::{AccessKind, Cause, Error};
use crate::gpu::encode::math::Component;
use crate::gpu::encode::values::Written;
use crate::gpu::encode::vertex_format::VertexFormat;
use crate::sink::Sink;
use crate::{Readable, Writable, bounds};

/// Returns how many values of `format` so many floats are.
#[inline]
fn count_values(count: usize, format: VertexFormat) -> Result<usize, Error> {
    match format.components() {
        len if count.is_multiple_of(len) => Ok(count / len),
        len => Err(Error::new(Cause::PartialValue { count, len, format: format.name() })),
    }
}

#[inline]
pub(in crate::gpu) fn of_floats(
    format: VertexFormat,
    floats: &[f32],
) -> Result<Packing<impl Fn(&mut Sink<'_>)>, Error> {
    let (count, len) = (count_values(floats.len(), format)?, format.components());
    Packing::new(count, format.size(), move |sink| {
        sink.items((count, format.size()), usize::MAX, |values, to| {
            floats::encode(
                format.value().encoding,
                bytemuck::cast_slice(&floats[values.start * len..values.end * len]),
                to,
            );
        });
    })
}

/// Writes floats in a format. They are the components of one value after another.
///
/// ```
/// use rawbuf::gpu::{self, VertexFormat};
///
/// let mut buffer = [0; 4];
/// gpu::pack(&mut buffer, 0, VertexFormat::Unorm8x4, &[0.0, 0.5, 1.0, 7.0])?;
/// assert_eq!(buffer, [0, 128, 255, 255]);
/// # Ok::<(), rawbuf::Error>(())
/// ```
///
/// To an integer, a NaN gives 0. Any other float is clamped, multiplied in `f32` if the format is normalized,
/// and rounded to the nearest, ties to even. A half is rounded as by the `half` crate. Every CPU writes the
/// same bytes.
#[inline]
pub fn pack(
    buffer: &mut (impl Writable + ?Sized),
    offset: usize,
    format: VertexFormat,
    floats: &[f32],
) -> Result<Written, Error> {
    of_floats(format, floats)?.write(buffer, offset)
}

/// Fills `floats` with what a shader would read from values in a format.
#[inline]
pub fn unpack(
    buffer: &(impl Readable + ?Sized),
    offset: usize,
    format: VertexFormat,
    floats: &mut [f32],
) -> Result<(), Error> {
    let (bytes, count) = (buffer.as_bytes(), count_values(floats.len(), format)?);
    let range = bounds::check(AccessKind::Read, offset, count, format.size(), bytes.len())?;
    floats::decode(format.value().encoding, &bytes[range], bytemuck::cast_slice_mut(floats));
    Ok(())
}

pub(in crate::gpu) fn of_indices(
    indices: &[u32],
    base: u32,
) -> Result<Packing<impl Fn(&mut Sink<'_>)>, Error> {
    if !integers::are_short_indices(indices, base)
        && let Some(index) =
            indices.iter().position(|index| !integers::is_short_index(*index, base))
    {
        let (value, most) = (indices[index].into(), base.saturating_add(integers::LARGEST_INDEX));
        return Err(Error::new(Cause::OutOfRange {
            name: "indices",
            index,
            value,
            least: base.into(),
            most,
        }));
    }
    Packing::new(indices.len(), 2, move |sink| {
        sink.items((indices.len(), 2), usize::MAX, |range, to| {
            integers::shorten_indices(&indices[range], base, to)
        });
    })
}

/// Writes each index less `base`, in 16 bits. Draw them with `base` as the base vertex.
///
/// `u32::MAX` becomes `u16::MAX`, since both restart a strip.
///
/// # Errors
/// If an index is below `base`, or more than 65,534 above it. Metal and WebGL2 would take 65,535 for a restart.
pub fn pack_indices(
    buffer: &mut (impl Writable + ?Sized),
    offset: usize,
    indices: &[u32],
    base: u32,
) -> Result<Written, Error> {
    of_indices(indices, base)?.write(buffer, offset)
}

/// Writes numbers with their most significant byte first, as many file formats have them.
pub fn pack_big_endian<T: Component + Pod>(
    buffer: &mut (impl Writable + ?Sized),
    offset: usize,
    numbers: &[T],
) -> Result<Written, Error> {
    let run @ (count, size) = (numbers.len(), size_of::<T>());
    let packing = Packing::new(count, size, |sink| {
        sink.items(run, usize::MAX, |range, to| {
            integers::swap_big_endian(size, bytemuck::cast_slice(&numbers[range]), to)
        });
    });
    packing?.write(buffer, offset)
}

/// Fills `numbers` from bytes that have the most significant first.
pub fn unpack_big_endian<T: Component + Pod>(
    buffer: &(impl Readable + ?Sized),
    offset: usize,
    numbers: &mut [T],
) -> Result<(), Error> {
    let bytes = buffer.as_bytes();
    let range =
        bounds::check(AccessKind::Read, offset, numbers.len(), size_of::<T>(), bytes.len())?;
    integers::swap_big_endian(size_of::<T>(), &bytes[range], bytemuck::cast_slice_mut(numbers));
    Ok(())
}
