//! Vertex and instance data: a struct's attributes, from its layout in memory.

use super::memory::Numbers;
use super::vertex_format::VertexFormat;
use crate::gpu::layout::shape::refuse;

/// A struct that a vertex buffer holds, for each vertex or each instance. Derive it:
///
/// ```
/// use rawbuf::gpu::{Vertex, VertexFormat};
///
/// #[derive(Vertex, Clone, Copy)]
/// #[vertex(pod)]
/// #[repr(C)]
/// struct Point {
///     position: [f32; 3],
///     #[vertex(location = 4, format = Unorm8x4)]
///     color: [u8; 4],
/// }
///
/// let color = Point::ATTRIBUTES[1];
/// assert_eq!((color.location, color.format, color.offset), (4, VertexFormat::Unorm8x4, 12));
/// assert_eq!(Point::STRIDE, 16);
/// ```
///
/// The offsets are those in memory, so upload the vertices as they are, as with
/// [`push_slice`](crate::gpu::UploadRing::push_slice), or make them from separate arrays with
/// [`pack_vertices`](crate::gpu::pack_vertices).
pub trait Vertex: Sized {
    /// One attribute for each field, or for each column of a matrix.
    const ATTRIBUTES: &'static [VertexAttribute];

    /// The distance from one vertex to the next.
    const STRIDE: usize = size_of::<Self>();

    /// Both together.
    const LAYOUT: VertexLayout<'static> = VertexLayout::new(Self::ATTRIBUTES, Self::STRIDE);
}

/// What one vertex buffer holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct VertexLayout<'a> {
    /// The attributes of each vertex.
    pub attributes: &'a [VertexAttribute],
    /// The distance from one vertex to the next.
    pub stride: usize,
}

impl<'a> VertexLayout<'a> {
    /// A layout that no struct describes.
    pub const fn new(attributes: &'a [VertexAttribute], stride: usize) -> Self {
        Self { attributes, stride }
    }
}

/// One input of a vertex shader. With the feature `wgpu` or `wgpu-30`, it converts into wgpu's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct VertexAttribute {
    /// The field's name.
    pub name: &'static str,
    /// The shader's location.
    pub location: u32,
    /// How it is stored.
    pub format: VertexFormat,
    /// Its offset in the vertex.
    pub offset: usize,
}

impl VertexAttribute {
    /// An attribute of a vertex that no struct describes.
    pub const fn new(
        name: &'static str,
        location: u32,
        format: VertexFormat,
        offset: usize,
    ) -> Self {
        Self { name, location, format, offset }
    }
}

/// Where a field's format comes from.
#[derive(Clone, Copy)]
#[doc(hidden)]
pub enum FormatSource {
    Given(VertexFormat),
    Memory(Option<Numbers>),
}

/// A field, as the derive lists it.
#[derive(Clone, Copy)]
#[doc(hidden)]
pub struct VertexField {
    pub name: &'static str,
    pub location: Option<u32>,
    pub format: FormatSource,
    pub offset: usize,
    pub size: usize,
}

/// A field's attributes: their format and number, the offset of the first in the field, and their distance.
struct Columns {
    format: VertexFormat,
    count: usize,
    offset: usize,
    stride: usize,
}

impl VertexField {
    const fn columns(&self) -> Columns {
        match self.format {
            FormatSource::Given(format) if format.size() == self.size => {
                Columns { format, count: 1, offset: 0, stride: 0 }
            }
            FormatSource::Given(_) => refuse(&[
                "`",
                self.name,
                "` has another size than its vertex format; name the right one with #[vertex(format = ...)]",
            ]),
            FormatSource::Memory(numbers) => {
                if let Some(numbers @ Numbers { columns: count, offset, column_stride: stride, .. }) =
                    numbers
                    && let Some(format) = VertexFormat::plain(numbers.scalar, numbers.len())
                {
                    return Columns { format, count, offset, stride };
                }
                refuse(&[
                    "no vertex format stores `",
                    self.name,
                    "` as it lies in memory; change its type, or name one with #[vertex(format = ...)]",
                ])
            }
        }
    }
}

#[doc(hidden)]
pub const fn count_attributes(mut fields: &[VertexField]) -> usize {
    let mut count = 0;
    while let [field, rest @ ..] = fields {
        (count, fields) = (count + field.columns().count, rest);
    }
    count
}

/// Returns the `N` attributes of `fields`. A field without a location follows the one before it, of which
/// three or four doubles take two.
#[doc(hidden)]
pub const fn attributes<const N: usize>(
    mut fields: &[VertexField],
    stride: usize,
) -> [VertexAttribute; N] {
    if !stride.is_multiple_of(4) {
        refuse(&[
            "a vertex's size must be a multiple of 4, for WebGPU and Metal; add a field with #[vertex(skip)]",
        ]);
    }
    let mut all = [VertexAttribute::new("", 0, VertexFormat::Uint8, 0); N];
    let (mut len, mut location) = (0, 0);
    while let [field, rest @ ..] = fields {
        let Columns { format, count, offset: first, stride: distance } = field.columns();
        if !stride.is_multiple_of(format.align()) {
            refuse(&[
                "`",
                field.name,
                "` has 64-bit numbers, so the vertex's size must be a multiple of 8; add a field with #[vertex(skip)]",
            ]);
        }
        if let Some(own) = field.location {
            location = own;
        }
        let mut column = 0;
        while column < count {
            let offset = field.offset + first + column * distance;
            if !offset.is_multiple_of(format.align()) {
                refuse(&[
                    "`",
                    field.name,
                    "` is not aligned for its vertex format; put it before the smaller fields",
                ]);
            }
            let mut earlier = 0;
            while earlier < len {
                let other = all[earlier];
                if other.location < location + format.locations()
                    && location < other.location + other.format.locations()
                {
                    refuse(&[
                        "`",
                        field.name,
                        "` has the same location as `",
                        all[earlier].name,
                        "`",
                    ]);
                }
                earlier += 1;
            }
            all[len] = VertexAttribute::new(field.name, location, format, offset);
            (len, location, column) = (len + 1, location + format.locations(), column + 1);
        }
        fields = rest;
    }
    all
}
