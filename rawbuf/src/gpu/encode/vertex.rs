//! Vertex and instance data: a struct's attributes, from its layout in memory.

use crate::gpu::layout::rules::{RuleKind, ScalarType};
use crate::gpu::layout::shape::{Form, Shape, refuse};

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
/// [`push_slice`](crate::gpu::UploadRing::push_slice).
pub trait Vertex: Sized {
    /// One attribute for each field, or for each column of a matrix.
    const ATTRIBUTES: &'static [VertexAttribute];

    /// The distance from one vertex to the next.
    const STRIDE: usize = size_of::<Self>();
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

/// The kind of number that a shader sees.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Number {
    Float,
    Signed,
    Unsigned,
}

/// Passes every format to `$callback`, with the type and count of what it stores, and what a shader
/// sees. A plain format comes before any other that stores the same.
macro_rules! with_vertex_formats {
    ($callback:ident) => {
        $callback! {
            Uint8: U8 1 Unsigned, Uint8x2: U8 2 Unsigned, Uint8x4: U8 4 Unsigned,
            Sint8: I8 1 Signed, Sint8x2: I8 2 Signed, Sint8x4: I8 4 Signed,
            Unorm8: U8 1 Float, Unorm8x2: U8 2 Float, Unorm8x4: U8 4 Float,
            Snorm8: I8 1 Float, Snorm8x2: I8 2 Float, Snorm8x4: I8 4 Float,
            Uint16: U16 1 Unsigned, Uint16x2: U16 2 Unsigned, Uint16x4: U16 4 Unsigned,
            Sint16: I16 1 Signed, Sint16x2: I16 2 Signed, Sint16x4: I16 4 Signed,
            Unorm16: U16 1 Float, Unorm16x2: U16 2 Float, Unorm16x4: U16 4 Float,
            Snorm16: I16 1 Float, Snorm16x2: I16 2 Float, Snorm16x4: I16 4 Float,
            Float16: F16 1 Float, Float16x2: F16 2 Float, Float16x4: F16 4 Float,
            Uint32: U32 1 Unsigned, Uint32x2: U32 2 Unsigned, Uint32x3: U32 3 Unsigned, Uint32x4: U32 4 Unsigned,
            Sint32: I32 1 Signed, Sint32x2: I32 2 Signed, Sint32x3: I32 3 Signed, Sint32x4: I32 4 Signed,
            Float32: F32 1 Float, Float32x2: F32 2 Float, Float32x3: F32 3 Float, Float32x4: F32 4 Float,
            Float64: F64 1 Float, Float64x2: F64 2 Float, Float64x3: F64 3 Float, Float64x4: F64 4 Float,
            Unorm10_10_10_2: U32 1 Float, Unorm8x4Bgra: U8 4 Float,
        }
    };
}

#[cfg(any(feature = "wgpu", feature = "wgpu-30"))]
pub(super) use with_vertex_formats;

macro_rules! formats {
    ($($name:ident: $stored:ident $len:literal $seen:ident,)*) => {
        /// How an attribute is stored. The names are WebGPU's: a shader sees a `norm` format as floats
        /// from 0 or -1 to 1.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        #[allow(missing_docs)]
        pub enum VertexFormat {
            $($name,)*
        }

        const FORMATS: &[(VertexFormat, ScalarType, usize, Number)] =
            &[$((VertexFormat::$name, ScalarType::$stored, $len, Number::$seen),)*];
    };
}

with_vertex_formats!(formats);

impl VertexFormat {
    /// The bytes that it takes.
    pub const fn size(self) -> usize {
        let (_, stored, len, _) = FORMATS[self as usize];
        stored.size(RuleKind::Scalar) * len
    }

    #[cfg(any(feature = "wgsl", feature = "spirv"))]
    pub(crate) const fn number(self) -> Number {
        FORMATS[self as usize].3
    }

    const fn plain(scalar: ScalarType, len: usize) -> Option<Self> {
        let mut index = 0;
        while index < FORMATS.len() {
            if FORMATS[index].1 as u8 == scalar as u8 && FORMATS[index].2 == len {
                return Some(FORMATS[index].0);
            }
            index += 1;
        }
        None
    }
}

/// Where a field's format comes from.
#[derive(Clone, Copy)]
#[doc(hidden)]
pub enum FormatSource {
    Given(VertexFormat),
    Shape(Shape),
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

impl VertexField {
    /// Returns the format, and how many attributes have it.
    const fn columns(&self) -> (VertexFormat, usize) {
        let (format, count) = match self.format {
            FormatSource::Given(format) => (Some(format), 1),
            FormatSource::Shape(Shape(form)) => match form {
                Form::Matrix { scalar, columns, rows, row_major: false }
                | Form::Matrix { scalar, columns: rows, rows: columns, row_major: true } => {
                    (VertexFormat::plain(scalar, rows), columns)
                }
                Form::Array(Shape(column @ (Form::Vector(..) | Form::Array(..))), Some(count)) => {
                    (vector_format(*column), count)
                }
                _ => (vector_format(form), 1),
            },
        };
        let Some(format) = format else {
            refuse(&[
                "no vertex format stores `",
                self.name,
                "`; change its type, or name one with #[vertex(format = ...)]",
            ])
        };
        let is_given = matches!(self.format, FormatSource::Given(_));
        // A SIMD vector of three components is longer than its format.
        if self.size < count * format.size() || is_given && self.size != format.size() {
            refuse(&[
                "`",
                self.name,
                "` has another size than its vertex format; name the right one with #[vertex(format = ...)]",
            ]);
        }
        (format, count)
    }
}

const fn vector_format(form: Form) -> Option<VertexFormat> {
    match form {
        Form::Scalar(scalar) => VertexFormat::plain(scalar, 1),
        Form::Vector(scalar, len) | Form::Array(&Shape(Form::Scalar(scalar)), Some(len)) => {
            VertexFormat::plain(scalar, len)
        }
        _ => None,
    }
}

#[doc(hidden)]
pub const fn count_attributes(mut fields: &[VertexField]) -> usize {
    let mut count = 0;
    while let [field, rest @ ..] = fields {
        (count, fields) = (count + field.columns().1, rest);
    }
    count
}

/// Returns the `N` attributes of `fields`. A field without a location follows the one before it.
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
        let (format, count) = field.columns();
        if let Some(own) = field.location {
            location = own;
        }
        let mut column = 0;
        while column < count {
            let offset = field.offset + column * (field.size / count);
            if !offset.is_multiple_of(if format.size() < 4 { format.size() } else { 4 }) {
                refuse(&[
                    "`",
                    field.name,
                    "` is not aligned for its vertex format; put it before the smaller fields",
                ]);
            }
            let mut earlier = 0;
            while earlier < len {
                if all[earlier].location == location {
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
            (len, location, column) = (len + 1, location + 1, column + 1);
        }
        fields = rest;
    }
    all
}
