//! What a GPU API asks of the ranges that are bound and flushed.

use crate::{Error, align};

/// WebGL2 binds uniforms in whole registers, and Direct3D 11.0 sizes its buffers in them.
pub(crate) const REGISTER: usize = 16;

/// The alignments of an API, each a power of two. A number converts to the offsets' alignment.
///
/// ```
/// use rawbuf::SafeRawBuffer;
/// use rawbuf::gpu::{Alignment, Std140, UploadRing};
///
/// // Vulkan's `minUniformBufferOffsetAlignment` and `nonCoherentAtomSize`.
/// let vulkan = Alignment::from(16).with_atom(64);
/// let mut ring = UploadRing::with_alignment(SafeRawBuffer::zeroed(1024)?, vulkan)?;
/// ring.push::<Std140, _>(&1.0_f32)?;
/// assert_eq!(ring.finish_frame(1)?.next(), Some(0..64));
/// # Ok::<(), rawbuf::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Alignment {
    pub(crate) offset: usize,
    /// The alignment of a binding's size. Once validated it is at most `offset`, so a binding
    /// covers only its own, zeroed bytes.
    pub(crate) binding: usize,
    pub(crate) atom: usize,
}

impl Alignment {
    /// Direct3D 11.1 and 12 bind constants at a multiple of 256 bytes, and in whole multiples of 256.
    pub const DIRECT3D: Self = Self { offset: 256, binding: 256, atom: 1 };

    /// Makes each frame start and end at a multiple of `atom`, which is Vulkan's
    /// `nonCoherentAtomSize`. Its ranges can then be flushed as they are, and two frames never share
    /// an atom. The buffer must start at an atom of its memory; a partial atom at its end is not used.
    pub const fn with_atom(self, atom: usize) -> Self {
        Self { atom, ..self }
    }

    #[inline]
    pub(crate) fn validated(self) -> Result<Self, Error> {
        align::validate(self.atom)?;
        Ok(Self { offset: align::validate(self.offset)?.get().max(self.binding), ..self })
    }
}

impl From<usize> for Alignment {
    #[inline]
    fn from(offset: usize) -> Self {
        Self { offset, binding: REGISTER, atom: 1 }
    }
}

/// Rounds up to a power of two. A result that would overflow is more than any buffer holds.
#[inline(always)]
pub(crate) fn round_up(size: usize, align: usize) -> usize {
    size.saturating_add(align - 1) & !(align - 1)
}
