//! Values that lie a fixed distance apart, such as one field of interleaved vertices.

use core::fmt;
use core::marker::PhantomData;

use bytemuck::Pod;

use crate::error::{AccessKind, Error};
use crate::{RawBuffer, ReadOnlyBuffer, bounds};

/// Places that were checked once against a buffer that cannot change its length meanwhile.
#[derive(Clone, Copy)]
struct Places {
    offset: usize,
    stride: usize,
    count: usize,
}

impl Places {
    #[inline]
    fn checked<T>(self, access: AccessKind, capacity: usize) -> Result<Self, Error> {
        bounds::check_strided(
            access,
            self.offset,
            self.count,
            size_of::<T>(),
            self.stride,
            capacity,
        )
        .map(|_| self)
    }

    /// Returns the offset of the place at `index`, or an error unless `count` places exist from
    /// there on. The offset lies within the buffer even if `count` is 0.
    #[inline]
    fn offset_of(self, access: AccessKind, index: usize, count: usize) -> Result<usize, Error> {
        bounds::check_index(access, index, count, self.count)?;
        Ok(if count == 0 { self.offset } else { self.offset + index * self.stride })
    }
}

/// Values that lie `stride` bytes apart in a buffer, read by value and without alignment.
///
/// It comes from a buffer's `strided`, or from `DataBuffer::field`.
///
/// ```
/// let vertices = rawbuf::ReadOnlyBuffer::pin(&[[0.0_f32, 1.0, 2.0], [3.0, 4.0, 5.0]]);
/// let heights = vertices.strided::<f32>(4, 12, 2)?;
/// assert_eq!(heights.iter().sum::<f32>(), 5.0);
/// # Ok::<(), rawbuf::Error>(())
/// ```
#[derive(Clone, Copy)]
pub struct Strided<'a, T> {
    buffer: ReadOnlyBuffer<'a>,
    places: Places,
    element: PhantomData<T>,
}

impl<'a, T: Pod> Strided<'a, T> {
    #[inline]
    pub(crate) fn new(
        buffer: ReadOnlyBuffer<'a>,
        offset: usize,
        stride: usize,
        count: usize,
    ) -> Result<Self, Error> {
        let places =
            Places { offset, stride, count }.checked::<T>(AccessKind::Read, buffer.len())?;
        Ok(Self { buffer, places, element: PhantomData })
    }

    /// The number of values.
    pub fn len(&self) -> usize {
        self.places.count
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub(crate) fn start_and_stride(&self) -> (*const T, usize) {
        (self.buffer.as_ptr().wrapping_add(self.places.offset).cast(), self.places.stride)
    }

    /// The value at `index`.
    #[inline]
    pub fn read(&self, index: usize) -> Result<T, Error> {
        // SAFETY: this is one of the checked places.
        Ok(unsafe { self.buffer.as_raw().read(self.places.offset_of(AccessKind::Read, index, 1)?) })
    }

    /// Copies the values from `index` on into every element of `items`.
    #[inline]
    pub fn read_slice(&self, index: usize, items: &mut [T]) -> Result<(), Error> {
        let offset = self.places.offset_of(AccessKind::Read, index, items.len())?;
        // SAFETY: these are among the checked places.
        unsafe { self.buffer.as_raw().gather(offset, self.places.stride, items) };
        Ok(())
    }

    /// The values in order.
    #[inline]
    pub fn iter(
        &self,
    ) -> impl DoubleEndedIterator<Item = T> + ExactSizeIterator + Clone + use<'a, T> {
        let Self { buffer, places: Places { offset, stride, count }, .. } = *self;
        // SAFETY: these are the checked places.
        (0..count).map(move |index| unsafe { buffer.as_raw().read(offset + index * stride) })
    }
}

/// A [`Strided`] that can write. It changes no byte between its values.
pub struct StridedMut<'a, T> {
    buffer: RawBuffer<'a>,
    places: Places,
    element: PhantomData<T>,
}

impl<'a, T: Pod> StridedMut<'a, T> {
    #[inline]
    pub(crate) fn new(
        buffer: &'a mut RawBuffer<'_>,
        offset: usize,
        stride: usize,
        count: usize,
    ) -> Result<Self, Error> {
        let places =
            Places { offset, stride, count }.checked::<T>(AccessKind::Write, buffer.len())?;
        // SAFETY: the whole buffer lies within itself.
        Ok(Self { buffer: unsafe { buffer.slice_mut(..) }, places, element: PhantomData })
    }

    /// The same values, for reading.
    #[inline]
    pub fn as_strided(&self) -> Strided<'_, T> {
        Strided {
            buffer: ReadOnlyBuffer::pin(self.buffer.as_bytes()),
            places: self.places,
            element: PhantomData,
        }
    }

    /// The number of values.
    pub fn len(&self) -> usize {
        self.places.count
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Sets the value at `index`.
    #[inline]
    pub fn write(&mut self, index: usize, value: T) -> Result<(), Error> {
        self.write_slice(index, &[value])
    }

    /// Sets the values from `index` on to `items`.
    #[inline]
    pub fn write_slice(&mut self, index: usize, items: &[T]) -> Result<(), Error> {
        let offset = self.places.offset_of(AccessKind::Write, index, items.len())?;
        // SAFETY: these are among the checked places.
        unsafe { self.buffer.scatter(offset, self.places.stride, items) };
        Ok(())
    }

    /// Replaces each value, in order, with what `change` makes of it.
    #[inline]
    pub fn update(&mut self, mut change: impl FnMut(T) -> T) {
        let Places { offset, stride, count } = self.places;
        for offset in (0..count).map(|index| offset + index * stride) {
            // SAFETY: this is one of the checked places.
            let new = change(unsafe { self.buffer.read(offset) });
            // SAFETY: the same place.
            unsafe { self.buffer.write(offset, new) };
        }
    }
}

impl<T: Pod + fmt::Debug> fmt::Debug for Strided<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.iter()).finish()
    }
}

impl<T: Pod + fmt::Debug> fmt::Debug for StridedMut<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_strided().fmt(f)
    }
}
