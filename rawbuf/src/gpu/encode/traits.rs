//! `GpuData` and `GpuRead`, and the layout of their types as constants.

use core::marker::PhantomData;

use super::decoder::Decoder;
use super::encoder::Encoder;
use super::memory::Memory;
use crate::Error;
use crate::gpu::layout::rules::{Extent, Rule};
use crate::gpu::layout::shape::{Shape, Slot, equal, refuse};

/// The layout of `T` under `R`.
pub(crate) struct Measured<R, T: ?Sized>(PhantomData<R>, PhantomData<T>);

impl<R: Rule, T: GpuData + ?Sized> Measured<R, T> {
    /// The extent of `T`, or a compile error if the rule forbids `T`. Only this constant fails, so
    /// that the compiler reports a fault once. Every entry point uses it for the outermost type.
    pub(crate) const EXTENT: Extent = T::SHAPE.extent(R::KIND);

    /// The extent and stride of `T` as a part of another type. If the rule forbids `T`, these are
    /// placeholders, and `EXTENT` reports the error.
    pub(crate) const PART: (Extent, usize) = match T::SHAPE.measure(R::KIND) {
        Ok(measured) => measured,
        Err(_) => (Slot::NOWHERE.extent, 1),
    };

    pub(super) const fn offset_of(field: &str) -> usize {
        let _refuses = Self::EXTENT;
        let (name, fields) = T::SHAPE.fields();
        let mut index = 0;
        while index < fields.len() {
            if equal(fields[index].0.as_bytes(), field.as_bytes()) {
                return match T::SHAPE.place_fields(R::KIND, index + 1, &mut []) {
                    Ok((_, slot)) => slot.offset,
                    Err(_) => 0,
                };
            }
            index += 1;
        }
        refuse(&["`", name, "` has no field `", field, "`"])
    }
}

/// A type that shaders can read, under any [`Rule`]. Derive it, or convert to a type that has it:
///
/// ```
/// use rawbuf::gpu::{self, Encoder, GpuData, Rule, Shape, Vector};
///
/// struct Color([u8; 4]);
///
/// impl GpuData for Color {
///     const SHAPE: Shape = Vector::<f32, 4>::SHAPE;
///
///     fn encode<R: Rule>(&self, out: Encoder<'_>) {
///         Vector::from(self.0.map(|level| f32::from(level) / 255.0)).encode::<R>(out);
///     }
/// }
///
/// assert_eq!(gpu::to_bytes::<gpu::Wgsl, _>(&Color([255; 4])).len(), 16);
/// ```
///
/// A wrong implementation can write wrong bytes or panic, and nothing worse.
#[diagnostic::on_unimplemented(
    message = "`{Self}` has no shader layout",
    note = "use a float, an integer of up to 64 bits, bool, `Vector`, `Matrix`, an array, or a type that derives `GpuData`",
    note = "mark a field that the shader does not see with #[gpu(skip)]; mint and half need rawbuf's features of those names",
    note = "glam 0.34 needs rawbuf's feature `glam`, glam 0.33 `glam-0-33`, and nalgebra 0.35 `nalgebra`; no other version of them has a layout",
    note = "for another library's type, write #[gpu(as = Vector<f32, 3>)] or the like on the field; for a newtype or bitflags, derive with #[gpu(transparent)]"
)]
pub trait GpuData {
    /// The type's structure.
    const SHAPE: Shape;

    /// Where its numbers lie in memory. Not part of the API.
    #[doc(hidden)]
    const __MEMORY: Memory<Self> = Memory::UNKNOWN;

    /// Writes every byte of the value under `R`, its padding included.
    fn encode<R: Rule>(&self, out: Encoder<'_>);

    /// The length of the run-time-length array that the type is, or ends in.
    #[inline(always)]
    fn runtime_len(&self) -> usize {
        0
    }

    /// Fetches what may be the next items of a batch. Not part of the API.
    #[doc(hidden)]
    #[inline(always)]
    fn __prefetch(&self) {}

    /// The memory of the items, if it holds their components in order and nothing else. An array that
    /// is as long under a rule is then one copy. Not part of the API.
    #[doc(hidden)]
    #[inline(always)]
    fn __components(_items: &[Self]) -> Option<&[u8]>
    where
        Self: Sized,
    {
        None
    }
}

/// A [`GpuData`] that can be read back. The derive adds this where every field has it, and every
/// skipped field has a `Default`.
pub trait GpuRead: GpuData + Sized {
    /// Reads the value under `R`.
    fn decode<R: Rule>(input: Decoder<'_>) -> Result<Self, Error>;
}

impl Encoder<'_> {
    /// Encodes the outermost value, and zeroes what its rule adds after it.
    #[inline(always)]
    pub(crate) fn block<R: Rule, T: GpuData + ?Sized>(mut self, value: &T) {
        let extent = Measured::<R, T>::EXTENT;
        let len = if extent.is_sized() { extent.size } else { self.len() };
        self.padded(0, len, self.len(), |out| value.encode::<R>(out));
    }
}
