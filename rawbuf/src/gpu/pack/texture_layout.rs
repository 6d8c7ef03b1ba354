//! Where a texture's rows, mips and layers lie in a buffer.

use core::ops::Range;

use super::texel_format::{Block, TexelFormat};
use crate::error::{Cause, Error};

/// Far above any device's limits, and low enough that no size overflows before it is checked.
const LONGEST_SIDE: u32 = 1 << 20;
const MOST_LAYERS: u32 = 1 << 16;
const LARGEST_ALIGNMENT: usize = 1 << 16;

/// A texture in a buffer, ready to be copied: layer after layer, each with its mips from the largest down.
///
/// ```
/// use rawbuf::gpu::{TexelFormat, TextureLayout};
///
/// let cube = TextureLayout::new(TexelFormat::Rgba8, [100, 100, 1])?.with_layers(6)?.with_mips(0..3)?;
/// let second = cube.regions(0).nth(1).expect("there are 18");
/// assert_eq!((second.mip, second.size, second.offset, second.row_pitch), (1, [50, 50, 1], 51_200, 256));
/// # Ok::<(), rawbuf::Error>(())
/// ```
///
/// Rows start at multiples of 256 bytes, and images at multiples of 512, which every API accepts. Both are also
/// multiples of a texel's size.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TextureLayout {
    pub(super) format: TexelFormat,
    size: [u32; 3],
    layers: u32,
    pub(super) mips: Range<u32>,
    row_align: usize,
    pub(super) offset_align: usize,
    len: usize,
}

/// One mip of one layer, with the numbers that each API's copy takes. With the feature `wgpu` or `wgpu-30`, it
/// converts into wgpu's `TexelCopyBufferLayout` and `Extent3d`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct TextureRegion {
    /// The level of detail.
    pub mip: u32,
    /// The array's layer, or the cube's face.
    pub layer: u32,
    /// Where it starts in the buffer.
    pub offset: usize,
    /// The bytes from one row of blocks to the next: `bytes_per_row`, or Direct3D's `RowPitch`.
    pub row_pitch: u32,
    /// The rows of blocks in one slice: `rows_per_image`.
    pub rows: u32,
    /// The pitch in texels: Vulkan's `bufferRowLength`. Its `bufferImageHeight` is 0.
    pub row_length: u32,
    /// Its width, height and depth: Vulkan's `imageExtent`.
    pub size: [u32; 3],
    /// That size in whole blocks, as wgpu's copies and Direct3D's footprints have it.
    pub padded_size: [u32; 3],
}

fn within(what: &'static str, count: u32, most: u32) -> Result<(), Error> {
    if (1..=most).contains(&count) {
        return Ok(());
    }
    Err(Error::new(Cause::CountOutOfRange {
        what,
        count: count as usize,
        least: 1,
        most: most as usize,
    }))
}

impl TextureLayout {
    /// One layer with one mip, of this width, height and depth.
    pub fn new(format: TexelFormat, size: [u32; 3]) -> Result<Self, Error> {
        let Block { width, height, bytes } = format.block();
        within("texels or bytes in a block", width.min(height).min(bytes as u32), u8::MAX.into())?;
        size.iter().try_for_each(|side| within("texels on a side", *side, LONGEST_SIDE))?;
        Self { format, size, layers: 1, mips: 0..1, row_align: 1, offset_align: 1, len: 0 }
            .with_alignment(256, 512)
    }

    /// Sets the number of layers. A cube has six.
    pub fn with_layers(self, layers: u32) -> Result<Self, Error> {
        within("layers", layers, MOST_LAYERS)?;
        Self { layers, ..self }.measured()
    }

    /// Chooses the mips, where 0 has the full size. For a file that keeps each mip's layers together, as KTX2
    /// does, take one mip at a time.
    pub fn with_mips(self, mips: Range<u32>) -> Result<Self, Error> {
        let most = 1 + self.size.iter().fold(1, |longest, side| *side.max(&longest)).ilog2();
        within("mips", mips.end, most)?;
        within("mips", mips.len() as u32, most)?;
        Self { mips, ..self }.measured()
    }

    /// Sets the powers of two that rows and images start at. Vulkan, Metal and wgpu's `write_texture` take 1 for both.
    pub fn with_alignment(self, row: usize, image: usize) -> Result<Self, Error> {
        let bytes = self.format.block().bytes;
        let also_of_a_block = |align: usize| {
            if !align.is_power_of_two() {
                return Err(Error::new(Cause::InvalidAlignment { align }));
            }
            within(
                "bytes of alignment",
                align.try_into().unwrap_or(u32::MAX),
                LARGEST_ALIGNMENT as u32,
            )?;
            Ok(align.max(1 << bytes.trailing_zeros()) * (bytes >> bytes.trailing_zeros()))
        };
        // A queue of Vulkan's that only transfers copies from multiples of 4.
        let (row_align, offset_align) =
            (also_of_a_block(row)?, also_of_a_block(image).and(also_of_a_block(image.max(4)))?);
        Self { row_align, offset_align, ..self }.measured()
    }

    /// The bytes that it takes.
    pub fn byte_len(&self) -> usize {
        self.len
    }

    /// Each mip of each layer, in the buffer's order, for a texture that was written at `offset`.
    pub fn regions(&self, mut offset: usize) -> impl Iterator<Item = TextureRegion> {
        let all = (0..self.layers).flat_map(|layer| self.mips.clone().map(move |mip| (layer, mip)));
        all.map(move |(layer, mip)| {
            let region = TextureRegion { layer, offset, ..self.region(mip) };
            offset = offset
                .saturating_add((region.byte_len() as usize).next_multiple_of(self.offset_align));
            region
        })
    }

    fn region(&self, mip: u32) -> TextureRegion {
        let block = self.format.block();
        let size @ [width, height, depth] = self.size.map(|side| (side >> mip).max(1));
        let (columns, rows) = (width.div_ceil(block.width), height.div_ceil(block.height));
        let row_pitch = (columns * block.bytes as u32).next_multiple_of(self.row_align as u32);
        let (row_length, padded_size) = (
            row_pitch / block.bytes as u32 * block.width,
            [columns * block.width, rows * block.height, depth],
        );
        TextureRegion { mip, layer: 0, offset: 0, row_pitch, rows, row_length, size, padded_size }
    }

    /// The bytes of a row without its padding.
    pub(super) fn row_len(&self, region: &TextureRegion) -> usize {
        let block = self.format.block();
        (region.padded_size[0] / block.width) as usize * block.bytes
    }

    fn measured(self) -> Result<Self, Error> {
        let padded = |mip| self.region(mip).byte_len().next_multiple_of(self.offset_align as u128);
        let (layer, last) = (self.mips.clone().map(padded).sum::<u128>(), self.mips.end - 1);
        let len = u128::from(self.layers) * layer;
        if len > isize::MAX as u128 {
            return Err(Error::new(Cause::TooLarge {
                count: self.layers as usize,
                size: layer.try_into().unwrap_or(usize::MAX),
            }));
        }
        Ok(Self { len: (len - padded(last) + self.region(last).byte_len()) as usize, ..self })
    }
}

impl TextureRegion {
    fn byte_len(&self) -> u128 {
        u128::from(self.row_pitch) * u128::from(self.rows) * u128::from(self.size[2])
    }
}
