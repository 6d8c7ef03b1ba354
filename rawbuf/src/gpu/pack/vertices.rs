//! Separate arrays into interleaved vertices, and back.

use super::packing::Packing;
use super::vertex_array::{Array, VertexArray, VertexArrayMut};
use crate::convert::encoding::Encoding;
use crate::convert::strided::Places;
use crate::convert::values::{BLOCK, Conversion, Scratch, Value};
use crate::error::{AccessKind, Cause, Error};
use crate::gpu::encode::traits::GpuData;
use crate::gpu::encode::values::Written;
use crate::gpu::encode::vertex::{VertexAttribute, VertexLayout};
use crate::gpu::encode::vertex_format::VertexFormat;
use crate::sink::{self, Sink};
use crate::{Readable, Writable, bounds};

/// Vulkan's devices have up to 64 attributes, and most have 32 or fewer.
const MOST_ATTRIBUTES: usize = 64;

/// An attribute, with the places and the kind of its values in an array.
#[derive(Clone, Copy)]
struct Pair<'a> {
    attribute: &'a VertexAttribute,
    places: Places,
    value: Value,
    fourth: f32,
}

/// Checks the layout and the arrays against each other. Returns the number of vertices.
fn check<'a>(
    layout: VertexLayout<'_>,
    arrays: impl Iterator<Item = &'a Array> + Clone,
) -> Result<usize, Error> {
    let VertexLayout { attributes, stride } = layout;
    for (what, count, most) in [
        ("attributes", attributes.len(), MOST_ATTRIBUTES),
        ("bytes in a vertex", stride, sink::CHUNK),
    ] {
        if !(1..=most).contains(&count) {
            return Err(Error::new(Cause::CountOutOfRange { what, count, least: 1, most }));
        }
    }
    for (index, &VertexAttribute { format, offset, .. }) in attributes.iter().enumerate() {
        let end = offset.saturating_add(format.size());
        let overlaps = |other: &VertexAttribute| {
            other.offset < end && offset < other.offset + other.format.size()
        };
        if end > stride || attributes[..index].iter().any(overlaps) {
            return Err(Error::new(Cause::FieldOverlap { offset, size: format.size(), stride }));
        }
    }
    let columns = arrays.flat_map(|array| array.columns().map(move |_| array));
    let given = columns.clone().count();
    if given != attributes.len() {
        return Err(Error::new(Cause::Unequal {
            count: given,
            what: "arrays",
            other: attributes.len(),
            other_what: "attributes",
        }));
    }
    let mut vertices = None;
    for (array, attribute) in columns.zip(attributes) {
        array.value_for(attribute)?;
        match (array.count, vertices) {
            (Some(count), Some(earlier)) if count != earlier => {
                return Err(Error::new(Cause::UnequalArrays {
                    name: attribute.name,
                    count,
                    earlier,
                }));
            }
            (count, _) => vertices = vertices.or(count),
        }
    }
    vertices.ok_or(Error::new(Cause::Unsupported(
        "every array is a constant, so the number of vertices is unknown",
    )))
}

/// Pairs arrays that [`check`] has accepted with their attributes.
fn pairs<'a>(
    layout: VertexLayout<'a>,
    arrays: impl Iterator<Item = &'a Array>,
) -> impl Iterator<Item = Pair<'a>> {
    let columns = arrays.flat_map(|array| array.columns().map(move |places| (array, places)));
    columns.zip(layout.attributes).map(|((array, places), attribute)| {
        let value = array.value_for(attribute).expect("they were checked");
        Pair { attribute, places, value, fourth: array.fourth }
    })
}

/// Fails at the first of `count` values that has an integer which `target` cannot hold.
///
/// # Safety
/// That many places hold an initialized `source`.
unsafe fn check_integers(
    name: &'static str,
    (places, count): (Places, usize),
    source: Value,
    target: Value,
) -> Result<(), Error> {
    let (Some(given), Some(held)) = (source.encoding.integers(), target.encoding.integers()) else {
        return Ok(());
    };
    if held.contains(given.start()) && held.contains(given.end()) {
        return Ok(());
    }
    let (is_signed, len) = (*given.start() < 0, source.len.min(target.len));
    let wide = Value { encoding: if is_signed { Encoding::I32 } else { Encoding::U32 }, len };
    let (conversion, mut scratch, mut words) =
        (Conversion::new(source, wide, 0.0), Scratch::NEW, [0_u32; 4 * BLOCK]);
    for first in (0..count).step_by(BLOCK) {
        let words = &mut words[..BLOCK.min(count - first) * len];
        let (step, to) =
            (words.len() / len, Places::of_mut(bytemuck::cast_slice_mut(words), wide.size()));
        // SAFETY: the caller vouches for the source, and the words hold that many values.
        unsafe { conversion.run(places.from(first, 0), to, step, &mut scratch) };
        let numbers = words
            .iter()
            .map(|word| if is_signed { i64::from(*word as i32) } else { i64::from(*word) });
        if let Some((at, value)) = numbers.enumerate().find(|(_, number)| !held.contains(number)) {
            return Err(Error::new(Cause::OutOfRange {
                name,
                index: first + at / len,
                value,
                least: *held.start(),
                most: *held.end() as u32,
            }));
        }
    }
    Ok(())
}

pub(in crate::gpu) fn of_vertices<'a>(
    layout: VertexLayout<'a>,
    arrays: &'a [VertexArray<'a>],
) -> Result<Packing<impl Fn(&mut Sink<'_>) + 'a>, Error> {
    let arrays = arrays.iter().map(|array| &array.0);
    let (count, stride) = (check(layout, arrays.clone())?, layout.stride);
    bounds::check_size(count, stride)?;
    for Pair { attribute, places, value, .. } in pairs(layout, arrays.clone()) {
        // Places with no stride hold one value, however many they are.
        let distinct = if places.stride == 0 { count.min(1) } else { count };
        // SAFETY: each array has `count` values, or is a constant.
        unsafe {
            check_integers(attribute.name, (places, distinct), value, attribute.format.value())?
        };
    }
    let has_gaps =
        layout.attributes.iter().map(|attribute| attribute.format.size()).sum::<usize>() < stride;
    Packing::new(count, stride, move |sink| {
        let (mut steps, mut scratch) = ([None; MOST_ATTRIBUTES], Scratch::NEW);
        for (step, Pair { attribute, places, value, fourth }) in
            steps.iter_mut().zip(pairs(layout, arrays.clone()))
        {
            *step = Some((
                Conversion::new(value, attribute.format.value(), fourth),
                places,
                attribute.offset,
            ));
        }
        sink.items((count, stride), BLOCK, |vertices, bytes| {
            if has_gaps {
                bytes.fill(0);
            }
            let to = Places::of_mut(bytes, stride);
            for (conversion, from, offset) in steps.iter().map_while(Option::as_ref) {
                // SAFETY: the array has these vertices' values, and is borrowed. `bytes` holds the vertices, and
                // `check` has shown that the attribute lies within one.
                unsafe {
                    conversion.run(
                        from.from(vertices.start, 0),
                        to.from(0, *offset),
                        vertices.len(),
                        &mut scratch,
                    )
                };
            }
        });
    })
}

/// Writes interleaved vertices from one array for each attribute, in their order, and converts each to its
/// format as [`pack`](crate::gpu::pack) does. Bytes between attributes are zero.
///
/// ```
/// use rawbuf::gpu::{self, Vertex};
///
/// #[derive(Vertex)]
/// #[repr(C)]
/// struct Point {
///     position: [f32; 3],
///     #[vertex(format = Unorm8x4)]
///     color: [u8; 4],
/// }
///
/// let (positions, colors) = ([[0.0_f32; 3]; 2], [[1.0_f32, 0.0, 0.5]; 2]);
/// let mut buffer = [0; 32];
/// gpu::pack_vertices(&mut buffer, 0, Point::LAYOUT, &[(&positions).into(), (&colors).into()])?;
/// assert_eq!(buffer[12..16], [255, 0, 128, 255]);
/// # Ok::<(), rawbuf::Error>(())
/// ```
///
/// # Errors
/// If the arrays differ in length, one cannot fill its format, an integer does not fit, or the vertices do not.
/// A layout has up to 64 attributes that do not overlap, in up to 4,096 bytes.
pub fn pack_vertices(
    buffer: &mut (impl Writable + ?Sized),
    offset: usize,
    layout: VertexLayout<'_>,
    arrays: &[VertexArray<'_>],
) -> Result<Written, Error> {
    of_vertices(layout, arrays)?.write(buffer, offset)
}

/// The reverse of [`pack_vertices`]. It reads as many vertices as the arrays hold. To read only some attributes,
/// give a layout of those.
pub fn unpack_vertices(
    buffer: &(impl Readable + ?Sized),
    offset: usize,
    layout: VertexLayout<'_>,
    arrays: &mut [VertexArrayMut<'_>],
) -> Result<(), Error> {
    unpack_bytes(buffer.as_bytes(), offset, layout, arrays)
}

fn unpack_bytes(
    bytes: &[u8],
    offset: usize,
    layout: VertexLayout<'_>,
    arrays: &mut [VertexArrayMut<'_>],
) -> Result<(), Error> {
    let arrays = arrays.iter().map(|array| &array.0);
    let count = check(layout, arrays.clone())?;
    // A file may end with the last attribute of its last vertex.
    let size = layout
        .attributes
        .iter()
        .fold(0, |end, attribute| end.max(attribute.offset + attribute.format.size()));
    let range =
        bounds::check_strided(AccessKind::Read, offset, count, size, layout.stride, bytes.len())?;
    let (vertices, mut scratch) = (Places::of(&bytes[range], layout.stride), Scratch::NEW);
    for Pair { attribute, value, .. } in pairs(layout, arrays.clone()) {
        // SAFETY: the range holds this attribute of `count` vertices.
        unsafe {
            check_integers(
                attribute.name,
                (vertices.from(0, attribute.offset), count),
                attribute.format.value(),
                value,
            )?
        };
    }
    for first in (0..count).step_by(BLOCK) {
        for Pair { attribute, places, value, .. } in pairs(layout, arrays.clone()) {
            let (conversion, from) = (
                Conversion::new(attribute.format.value(), value, 0.0),
                vertices.from(first, attribute.offset),
            );
            // SAFETY: as above. The array has `count` places, which are borrowed mutably and take any numbers.
            unsafe {
                conversion.run(from, places.from(first, 0), BLOCK.min(count - first), &mut scratch)
            };
        }
    }
    Ok(())
}

/// Writes directions in a format of two components, such as `Snorm16x2`, as points on an octahedron. A format
/// without a sign gets them from 0 to 1, and any other from -1 to 1. A shader gets a direction back with:
///
/// ```wgsl
/// fn direction(point: vec2f) -> vec3f {
///     let z = 1 - abs(point.x) - abs(point.y);
///     return normalize(vec3f(point - sign(point) * max(-z, 0), z));
/// }
/// ```
///
/// The vectors may have any length that an `f32` holds. One that has no direction is written as +z.
pub fn pack_normals<T: GpuData>(
    buffer: &mut (impl Writable + ?Sized),
    offset: usize,
    format: VertexFormat,
    normals: &[T],
) -> Result<Written, Error> {
    let attribute = [VertexAttribute::new("normals", 0, format, 0)];
    pack_vertices(
        buffer,
        offset,
        VertexLayout::new(&attribute, format.size()),
        &[VertexArray::from(normals).octahedral()],
    )
}

/// The reverse of [`pack_normals`]. The vectors get a length of 1.
pub fn unpack_normals<T: GpuData>(
    buffer: &(impl Readable + ?Sized),
    offset: usize,
    format: VertexFormat,
    normals: &mut [T],
) -> Result<(), Error> {
    let attribute = [VertexAttribute::new("normals", 0, format, 0)];
    unpack_vertices(
        buffer,
        offset,
        VertexLayout::new(&attribute, format.size()),
        &mut [VertexArrayMut::from(normals).octahedral()],
    )
}
