//! How pixels and texels are stored.

use crate::convert::encoding::Encoding;

macro_rules! formats {
    ($($name:ident: $channels:literal $encoding:ident,)*) => {
        /// How an image's pixels, or a texture's texels, are stored. Channels of 8 and 16 bits are fractions from
        /// 0 to 1, in the machine's byte order. No conversion changes gamma, so sRGB needs no format of its own.
        ///
        /// With the feature `wgpu` or `wgpu-30`, it comes from wgpu's `TextureFormat` by `try_into`.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        #[allow(missing_docs)]
        pub enum TexelFormat {
            $($name,)*
            /// Any other format, which is copied as it is: blocks of `width` by `height` texels in `bytes` bytes.
            /// BC1 is 4 by 4 in 8 bytes, and BC7 in 16.
            Blocks { width: u8, height: u8, bytes: u8 },
        }

        impl TexelFormat {
            pub(super) fn name(self) -> &'static str {
                match self {
                    $(Self::$name => stringify!($name),)*
                    Self::Blocks { .. } => "blocks",
                }
            }

            /// A letter for each channel, where `y` is grey, and how they are stored.
            pub(super) fn channels(self) -> Option<(&'static [u8], Encoding)> {
                match self {
                    $(Self::$name => Some(($channels, Encoding::$encoding)),)*
                    Self::Blocks { .. } => None,
                }
            }
        }
    };
}

formats! {
    Grey8: b"y" Unorm8, GreyAlpha8: b"ya" Unorm8,
    R8: b"r" Unorm8, Rg8: b"rg" Unorm8, Rgb8: b"rgb" Unorm8, Rgba8: b"rgba" Unorm8, Bgr8: b"bgr" Unorm8, Bgra8: b"bgra" Unorm8,
    Grey16: b"y" Unorm16, GreyAlpha16: b"ya" Unorm16,
    R16: b"r" Unorm16, Rg16: b"rg" Unorm16, Rgb16: b"rgb" Unorm16, Rgba16: b"rgba" Unorm16,
    R16Float: b"r" F16, Rg16Float: b"rg" F16, Rgb16Float: b"rgb" F16, Rgba16Float: b"rgba" F16,
    Grey32Float: b"y" F32,
    R32Float: b"r" F32, Rg32Float: b"rg" F32, Rgb32Float: b"rgb" F32, Rgba32Float: b"rgba" F32,
}

/// The unit in which a format is copied: one texel, or one compressed block.
#[derive(Clone, Copy)]
pub(super) struct Block {
    pub width: u32,
    pub height: u32,
    pub bytes: usize,
}

impl TexelFormat {
    pub(super) fn block(self) -> Block {
        if let Self::Blocks { width, height, bytes } = self {
            return Block { width: width.into(), height: height.into(), bytes: bytes.into() };
        }
        Block {
            width: 1,
            height: 1,
            bytes: self.channels().map_or(0, |(letters, encoding)| letters.len() * encoding.size()),
        }
    }
}
