//! A CPU copy of a constant buffer whose layout is known only at run time.

use alloc::format;
use alloc::vec::Vec;
use core::fmt;
use core::marker::PhantomData;

use super::changed_ranges::ChangedRanges;
use crate::error::{AccessKind, Cause, Error};
use crate::gpu::encode::encoder::Encoder;
use crate::gpu::encode::traits::{GpuData, GpuRead, Measured};
use crate::gpu::layout::error::{LayoutError, LayoutErrorKind};
use crate::gpu::layout::rules::Rule;
use crate::gpu::layout::tree::{Layout, LayoutKind};
use crate::storage::zeroed_vec;
use crate::{align, bounds};

/// A value up to this size is encoded on the stack, which the optimizer turns into registers.
const SMALL: usize = 128;

/// A material's parameters: found by path once, then set through a handle, and uploaded as the
/// ranges that changed. `R` is the rule of the shader language.
///
/// ```
/// use rawbuf::gpu::{ConstantBuffer, Layout, RuleKind, Std140, Vector};
///
/// let light = Layout::builder(RuleKind::Std140, "Light").member_of::<Vector<f32, 3>>("color").build()?;
/// let layout = Layout::builder(RuleKind::Std140, "Material").member("lights", light.array(4)?).build()?;
/// let mut material = ConstantBuffer::<Std140>::new(layout)?;
/// let color = material.parameter::<Vector<f32, 3>>("lights[2].color")?;
/// material.flush(4, |_offset, _bytes| { /* the first upload is everything */ })?;
///
/// material.set(color, &[1.0, 0.5, 0.0].into())?;
/// material.flush(4, |offset, bytes| assert_eq!((offset, bytes.len()), (32, 16)))?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct ConstantBuffer<R> {
    pub(super) layout: Layout,
    fingerprint: u64,
    pub(super) bytes: Vec<u8>,
    changes: ChangedRanges,
    /// Where a value too large for the stack is encoded, to be compared.
    scratch: Vec<u8>,
    rule: PhantomData<fn() -> R>,
}

/// A type-checked place in a [`ConstantBuffer`]. It serves every buffer of an equal layout.
pub struct Parameter<R, T> {
    offset: u32,
    fingerprint: u64,
    types: PhantomData<fn(R, T)>,
}

impl<R, T> Parameter<R, T> {
    /// Its offset in the buffer.
    pub fn offset(self) -> usize {
        self.offset as usize
    }
}

/// As a [`Parameter`], for an array of `T` whose length only the layout knows.
pub struct ArrayParameter<R, T> {
    first: Parameter<R, T>,
    count: usize,
}

impl<R, T> ArrayParameter<R, T> {
    /// The number of elements.
    pub fn count(self) -> usize {
        self.count
    }
}

impl<R: Rule> ConstantBuffer<R> {
    /// A zeroed buffer, all of it dirty. Its length is the layout's size, rounded up to 16.
    ///
    /// # Errors
    /// If the layout has a run-time-length array, or the memory cannot be allocated.
    pub fn new(layout: Layout) -> Result<Self, LayoutError> {
        if layout.runtime_stride().is_some() {
            let message = format!(
                "`{layout}` has a run-time-length array, and a constant buffer has a fixed size"
            );
            return Err(LayoutError::new(LayoutErrorKind::Forbidden, message));
        }
        let len = layout.binding_size();
        let allocate = || {
            Ok(Self {
                fingerprint: layout.fingerprint(),
                bytes: zeroed_vec(len)?,
                changes: ChangedRanges::new(len)?,
                scratch: zeroed_vec(len)?,
                layout,
                rule: PhantomData,
            })
        };
        let mut buffer =
            allocate().map_err(|error: Error| LayoutError::new(LayoutErrorKind::Limit, error))?;
        buffer.mark_all_dirty();
        Ok(buffer)
    }

    /// The layout.
    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    /// The current bytes. [`push_slice`](crate::gpu::UploadRing::push_slice) puts them into a frame.
    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Finds a member by a path such as `lights[2].color`, and checks that it is a `T`. That may be a
    /// whole array or struct. An unknown name gets the nearest as a suggestion.
    pub fn parameter<T: GpuData>(&self, path: &str) -> Result<Parameter<R, T>, LayoutError> {
        let found = self.layout.locate(path)?;
        found.layout.check_at(path, found.offset, &Layout::of::<R, T>()?)?;
        let (size, room) =
            (Measured::<R, T>::EXTENT.size, found.limit.min(self.bytes.len()) - found.offset);
        if size > room {
            let message = format!(
                "`{path}` takes {size} bytes under {:?}, and the layout leaves it {room}",
                R::KIND
            );
            return Err(LayoutError::new(LayoutErrorKind::Mismatch, message));
        }
        Ok(Parameter {
            offset: found.offset as u32,
            fingerprint: self.fingerprint,
            types: PhantomData,
        })
    }

    /// Finds an array of `T`, whatever its length, for [`set_slice`](Self::set_slice).
    pub fn array<T: GpuData>(&self, path: &str) -> Result<ArrayParameter<R, T>, LayoutError> {
        let (offset, found) = self.layout.find(path)?;
        let &LayoutKind::Array { len: Some(len), .. } = found.kind() else {
            let message = format!("`{path}` is `{found}`, which is not an array");
            return Err(LayoutError::new(LayoutErrorKind::Mismatch, message));
        };
        found.check_at(path, offset, &Layout::of::<R, T>()?.array(len)?)?;
        // The last element has the least room.
        self.parameter::<T>(&format!("{path}[{}]", len.saturating_sub(1)))?;
        Ok(ArrayParameter { first: self.parameter(&format!("{path}[0]"))?, count: len })
    }

    #[inline(always)]
    fn offset_of<T>(&self, parameter: Parameter<R, T>) -> Result<usize, Error> {
        if parameter.fingerprint != self.fingerprint {
            return Err(Error::new(Cause::ForeignParameter { offset: parameter.offset() }));
        }
        Ok(parameter.offset())
    }

    /// Sets a parameter. If its bytes do not change, it is not marked dirty.
    ///
    /// # Errors
    /// If the handle comes from a buffer of another layout.
    #[inline(always)]
    pub fn set<T: GpuData>(&mut self, parameter: Parameter<R, T>, value: &T) -> Result<(), Error> {
        self.set_at(self.offset_of(parameter)?, value)
    }

    /// Sets the elements of an array from `first` on, such as the bones that a model has. Elements
    /// whose bytes do not change are not marked dirty.
    ///
    /// # Errors
    /// If they pass the array's end, or the handle comes from a buffer of another layout.
    pub fn set_slice<T: GpuData>(
        &mut self,
        array: ArrayParameter<R, T>,
        first: usize,
        items: &[T],
    ) -> Result<(), Error> {
        let (offset, count, len) = (self.offset_of(array.first)?, items.len(), array.count);
        if first > len || count > len - first {
            return Err(Error::new(Cause::IndexOutOfBounds {
                access: AccessKind::Write,
                index: first,
                count,
                len,
            }));
        }
        for (index, item) in (first..).zip(items) {
            self.set_at(offset + index * crate::gpu::encode::values::stride_of::<R, T>(), item)?;
        }
        Ok(())
    }

    #[inline(always)]
    fn set_at<T: GpuData>(&mut self, offset: usize, value: &T) -> Result<(), Error> {
        let size = Measured::<R, T>::EXTENT.size;
        let range = bounds::check(AccessKind::Write, offset, size, 1, self.bytes.len())?;
        let mut small = [0; SMALL];
        let new = if size <= SMALL { &mut small[..size] } else { &mut self.scratch[..size] };
        value.encode::<R>(Encoder::over(new, 0, size)?);
        let old = &mut self.bytes[range.clone()];
        if old != new {
            old.copy_from_slice(new);
            self.changes.mark(range);
        }
        Ok(())
    }

    /// As [`set_at`](Self::set_at), for bytes that lie within the buffer.
    pub(super) fn store(&mut self, offset: usize, new: &[u8]) {
        let old = &mut self.bytes[offset..][..new.len()];
        if old != new {
            old.copy_from_slice(new);
            self.changes.mark(offset..offset + new.len());
        }
    }

    /// Reads a parameter back.
    pub fn get<T: GpuRead>(&self, parameter: Parameter<R, T>) -> Result<T, Error> {
        crate::gpu::encode::values::read::<R, T>(&self.bytes, self.offset_of(parameter)?)
    }

    /// Whether a flush would hand anything over.
    pub fn is_dirty(&self) -> bool {
        !self.changes.is_empty()
    }

    /// Makes the next flush hand over everything, as for a new GPU buffer.
    pub fn mark_all_dirty(&mut self) {
        self.changes.mark(0..self.bytes.len());
    }

    /// Calls `upload(offset, bytes)` for each changed range, in rising order, and is then clean.
    ///
    /// Ranges are widened to multiples of `align`, or of 16 if that is more, and stop at the buffer's
    /// end. Those that touch are merged. The cost follows the changes, not the buffer's size.
    pub fn flush(
        &mut self,
        align: usize,
        mut upload: impl FnMut(usize, &[u8]),
    ) -> Result<(), Error> {
        self.changes
            .drain(align::validate(align)?.get(), |range| upload(range.start, &self.bytes[range]));
        Ok(())
    }
}

impl<R> fmt::Debug for ConstantBuffer<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        crate::debug::hex(f, "ConstantBuffer", &self.bytes)
    }
}

impl<R, T> Clone for Parameter<R, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<R, T> Copy for Parameter<R, T> {}

impl<R, T> fmt::Debug for Parameter<R, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Parameter<{}>(offset {})", core::any::type_name::<T>(), self.offset)
    }
}

impl<R, T> Clone for ArrayParameter<R, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<R, T> Copy for ArrayParameter<R, T> {}

impl<R, T> fmt::Debug for ArrayParameter<R, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} x {:?}", self.count, self.first)
    }
}
