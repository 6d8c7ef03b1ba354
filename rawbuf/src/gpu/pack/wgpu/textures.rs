//! wgpu's texture formats, and the layouts of its copies.

use super::wgpu::{Extent3d, TexelCopyBufferLayout, TextureFormat};
use crate::error::{Cause, Error};
use crate::gpu::pack::texel_format::TexelFormat;
use crate::gpu::pack::texture_layout::TextureRegion;

/// A format that nothing converts to becomes [`TexelFormat::Blocks`]. One that is copied an aspect or a plane at a
/// time is an error.
impl TryFrom<TextureFormat> for TexelFormat {
    type Error = Error;

    fn try_from(format: TextureFormat) -> Result<Self, Error> {
        Ok(match format.remove_srgb_suffix() {
            TextureFormat::R8Unorm => Self::R8,
            TextureFormat::Rg8Unorm => Self::Rg8,
            TextureFormat::Rgba8Unorm => Self::Rgba8,
            TextureFormat::Bgra8Unorm => Self::Bgra8,
            TextureFormat::R16Unorm | TextureFormat::Depth16Unorm => Self::R16,
            TextureFormat::Rg16Unorm => Self::Rg16,
            TextureFormat::Rgba16Unorm => Self::Rgba16,
            TextureFormat::R16Float => Self::R16Float,
            TextureFormat::Rg16Float => Self::Rg16Float,
            TextureFormat::Rgba16Float => Self::Rgba16Float,
            TextureFormat::R32Float | TextureFormat::Depth32Float => Self::R32Float,
            TextureFormat::Rg32Float => Self::Rg32Float,
            TextureFormat::Rgba32Float => Self::Rgba32Float,
            _ => {
                let reason = "this texture format is not copied whole; give the format of one aspect or plane";
                let bytes =
                    format.block_copy_size(None).ok_or(Error::new(Cause::Unsupported(reason)))?;
                let (width, height) = format.block_dimensions();
                Self::Blocks { width: width as u8, height: height as u8, bytes: bytes as u8 }
            }
        })
    }
}

impl From<TextureRegion> for TexelCopyBufferLayout {
    fn from(region: TextureRegion) -> Self {
        Self {
            offset: region.offset as u64,
            bytes_per_row: Some(region.row_pitch),
            rows_per_image: Some(region.rows),
        }
    }
}

impl From<TextureRegion> for Extent3d {
    fn from(region: TextureRegion) -> Self {
        let [width, height, depth_or_array_layers] = region.padded_size;
        Self { width, height, depth_or_array_layers }
    }
}
