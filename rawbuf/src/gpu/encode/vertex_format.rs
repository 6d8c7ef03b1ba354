//! How a vertex attribute is stored.

use core::str::FromStr;

use crate::convert::encoding::Encoding;
use crate::convert::values::Value;
use crate::error::{Cause, Error};
use crate::gpu::layout::rules::ScalarType;

/// The kind of number that a shader sees.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg(any(feature = "wgsl", feature = "spirv"))]
pub(crate) enum Number {
    Float,
    Signed,
    Unsigned,
}

/// Passes the formats that every version of wgpu has to `$callback`, with their encoding and their number of
/// components, and then `$more`.
macro_rules! with_vertex_formats {
    ($callback:ident $($more:tt)*) => {
        $callback! {
            Uint8: U8 1, Uint8x2: U8 2, Uint8x4: U8 4,
            Sint8: I8 1, Sint8x2: I8 2, Sint8x4: I8 4,
            Unorm8: Unorm8 1, Unorm8x2: Unorm8 2, Unorm8x4: Unorm8 4,
            Snorm8: Snorm8 1, Snorm8x2: Snorm8 2, Snorm8x4: Snorm8 4,
            Uint16: U16 1, Uint16x2: U16 2, Uint16x4: U16 4,
            Sint16: I16 1, Sint16x2: I16 2, Sint16x4: I16 4,
            Unorm16: Unorm16 1, Unorm16x2: Unorm16 2, Unorm16x4: Unorm16 4,
            Snorm16: Snorm16 1, Snorm16x2: Snorm16 2, Snorm16x4: Snorm16 4,
            Float16: F16 1, Float16x2: F16 2, Float16x4: F16 4,
            Uint32: U32 1, Uint32x2: U32 2, Uint32x3: U32 3, Uint32x4: U32 4,
            Sint32: I32 1, Sint32x2: I32 2, Sint32x3: I32 3, Sint32x4: I32 4,
            Float32: F32 1, Float32x2: F32 2, Float32x3: F32 3, Float32x4: F32 4,
            Float64: F64 1, Float64x2: F64 2, Float64x3: F64 3, Float64x4: F64 4,
            Unorm10_10_10_2: Unorm1010102 4, Unorm8x4Bgra: Bgra8 4,
            $($more)*
        }
    };
}

#[cfg(any(feature = "wgpu", feature = "wgpu-30"))]
pub(super) use with_vertex_formats;

macro_rules! formats {
    ($($name:ident: $encoding:ident $len:literal,)*) => {
        /// How an attribute is stored. The names are WebGPU's: a shader sees a `norm` format as floats
        /// from 0 or -1 to 1.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        #[allow(missing_docs)]
        pub enum VertexFormat {
            $($name,)*
        }

        impl VertexFormat {
            /// Every format.
            pub const ALL: &[Self] = &[$(Self::$name),*];
        }

        const FORMATS: &[(&str, Value)] = &[$((stringify!($name), Value { encoding: Encoding::$encoding, len: $len }),)*];
    };
}

with_vertex_formats!(formats Snorm10_10_10_2: Snorm1010102 4,);

impl VertexFormat {
    /// The bytes that it takes.
    pub const fn size(self) -> usize {
        self.value().size()
    }

    /// The number of components that a shader gets from it.
    pub const fn components(self) -> usize {
        self.value().len
    }

    pub(crate) const fn name(self) -> &'static str {
        FORMATS[self as usize].0
    }

    pub(crate) const fn value(self) -> Value {
        FORMATS[self as usize].1
    }

    pub(crate) const fn is_double(self) -> bool {
        matches!(self.value().encoding, Encoding::F64)
    }

    /// A location holds 16 bytes.
    pub(crate) const fn locations(self) -> u32 {
        self.size().div_ceil(16) as u32
    }

    /// What its offset must be a multiple of: WebGPU asks for up to 4, and Vulkan for a component's size.
    pub(crate) const fn align(self) -> usize {
        match self.size() {
            _ if self.is_double() => 8,
            size @ ..4 => size,
            _ => 4,
        }
    }

    #[cfg(any(feature = "wgsl", feature = "spirv"))]
    pub(crate) const fn number(self) -> Number {
        match self.value().encoding {
            Encoding::U8 | Encoding::U16 | Encoding::U32 => Number::Unsigned,
            Encoding::I8 | Encoding::I16 | Encoding::I32 => Number::Signed,
            _ => Number::Float,
        }
    }

    /// Its `VkFormat`.
    #[cfg(any(feature = "wgsl", feature = "spirv"))]
    pub(crate) fn vulkan(self) -> u32 {
        // Vulkan lists the kinds of each width and number of components in a row, from one component on.
        let Value { encoding, len } = self.value();
        let kind = |kinds: &[Encoding]| {
            kinds.iter().position(|kind| *kind == encoding).unwrap_or(0) as u32
        };
        match (encoding, encoding.size()) {
            (Encoding::Bgra8, _) => 44,
            (Encoding::Unorm1010102, _) => 64,
            (Encoding::Snorm1010102, _) => 65,
            (Encoding::F64, _) => 109 + 3 * len as u32,
            (_, 4) => 95 + 3 * len as u32 + kind(&[Encoding::U32, Encoding::I32, Encoding::F32]),
            (Encoding::Unorm16 | Encoding::Snorm16, _) => {
                63 + 7 * len as u32 + kind(&[Encoding::Unorm16, Encoding::Snorm16])
            }
            (_, 2) => 67 + 7 * len as u32 + kind(&[Encoding::U16, Encoding::I16, Encoding::F16]),
            (Encoding::Unorm8 | Encoding::Snorm8, _) => {
                [9, 16, 23, 37][len - 1] + kind(&[Encoding::Unorm8, Encoding::Snorm8])
            }
            _ => [13, 20, 27, 41][len - 1] + kind(&[Encoding::U8, Encoding::I8]),
        }
    }

    /// The format that gives a shader these numbers as they are.
    pub(crate) const fn plain(scalar: ScalarType, len: usize) -> Option<Self> {
        let (Some(encoding), mut index) = (encoding_of(scalar), 0) else { return None };
        while index < FORMATS.len() {
            if FORMATS[index].1.encoding as u8 == encoding as u8 && FORMATS[index].1.len == len {
                return Some(Self::ALL[index]);
            }
            index += 1;
        }
        None
    }
}

pub(crate) const fn encoding_of(scalar: ScalarType) -> Option<Encoding> {
    Some(match scalar {
        ScalarType::U8 => Encoding::U8,
        ScalarType::I8 => Encoding::I8,
        ScalarType::U16 => Encoding::U16,
        ScalarType::I16 => Encoding::I16,
        ScalarType::U32 => Encoding::U32,
        ScalarType::I32 => Encoding::I32,
        ScalarType::F16 => Encoding::F16,
        ScalarType::F32 => Encoding::F32,
        ScalarType::F64 => Encoding::F64,
        ScalarType::Bool | ScalarType::U64 | ScalarType::I64 => return None,
    })
}

/// Takes a variant's name, or WebGPU's spelling of it, such as `unorm8x4-bgra`.
impl FromStr for VertexFormat {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        fn letters(name: &str) -> impl Iterator<Item = u8> {
            name.bytes().filter(|byte| !b"-_".contains(byte)).map(|byte| byte.to_ascii_lowercase())
        }
        let found = Self::ALL.iter().find(|format| letters(format.name()).eq(letters(text)));
        found.copied().ok_or(Error::new(Cause::Unsupported(
            "no vertex format has that name; they are WebGPU's, such as snorm16x4 or float16x2",
        )))
    }
}
