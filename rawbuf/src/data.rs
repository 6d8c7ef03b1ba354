//! A buffer indexed by element.

use alloc::vec::Vec;
use core::marker::PhantomData;
use core::ops::{Deref, DerefMut};
use core::{fmt, slice};

use bytemuck::{AnyBitPattern, Pod};

use crate::error::{AccessKind, Cause, Error};
use crate::safe::implement;
use crate::storage::DEFAULT_ALIGN;
use crate::{RawBuffer, SafeRawBuffer, Strided, StridedMut, WriteOnlyBuffer, bounds};

/// A resizable array of plain elements, which can be seen as bytes, as another element type, or one
/// field at a time. It derefs to `[T]`. Growing reports a failed allocation as an error.
///
/// ```
/// use core::mem::offset_of;
/// use rawbuf::DataBuffer;
///
/// #[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
/// #[repr(C)]
/// struct Vertex { position: [f32; 3], uv: [f32; 2] }
///
/// let mut vertices = DataBuffer::<Vertex>::zeroed(3)?;
/// vertices.field_mut::<[f32; 2]>(offset_of!(Vertex, uv))?.update(|[u, v]| [u, 1.0 - v]);
/// assert_eq!(vertices[2].uv, [0.0, 1.0]);
/// assert_eq!(vertices.cast::<f32>()?.len(), 15);
/// # Ok::<(), rawbuf::Error>(())
/// ```
pub struct DataBuffer<T> {
    /// On the heap, aligned for `T`, and exactly `len` elements long.
    bytes: SafeRawBuffer<'static>,
    len: usize,
    element: PhantomData<T>,
}

impl<T: Pod> DataBuffer<T> {
    const ALIGN: usize =
        if align_of::<T>() > DEFAULT_ALIGN { align_of::<T>() } else { DEFAULT_ALIGN };

    /// An empty buffer, which has allocated nothing.
    pub fn new() -> Self {
        Self::zeroed(0).expect("no bytes need no memory")
    }

    /// Allocates `len` zeroed elements, aligned to at least 64.
    pub fn zeroed(len: usize) -> Result<Self, Error> {
        let bytes = SafeRawBuffer::zeroed_aligned(Self::size_of(len)?, Self::ALIGN)?;
        Ok(Self { bytes, len, element: PhantomData })
    }

    /// Allocates a copy of `items`.
    pub fn from_slice(items: &[T]) -> Result<Self, Error> {
        let mut buffer = Self::new();
        buffer.extend_from_slice(items)?;
        Ok(buffer)
    }

    /// Takes the memory of a `Vec`, without a copy. It is aligned for `T`.
    pub fn from_vec(items: Vec<T>) -> Self {
        Self { len: items.len(), bytes: SafeRawBuffer::from_vec(items), element: PhantomData }
    }

    fn size_of(len: usize) -> Result<usize, Error> {
        bounds::check_size(len, size_of::<T>())
    }

    #[inline(always)]
    fn raw_mut(&mut self) -> &mut RawBuffer<'static> {
        self.bytes.as_raw_mut()
    }

    /// Changes the number of elements, keeping the contents. New elements are zeroed.
    pub fn resize(&mut self, len: usize) -> Result<(), Error> {
        self.bytes.resize(Self::size_of(len)?)?;
        self.len = len;
        Ok(())
    }

    /// Appends an element, in amortized constant time.
    pub fn push(&mut self, value: T) -> Result<(), Error> {
        self.extend_from_slice(&[value])
    }

    /// Appends copies of `items`.
    pub fn extend_from_slice(&mut self, items: &[T]) -> Result<(), Error> {
        let index = self.len;
        // The new length can overflow only if the elements have size 0.
        bounds::check_index(AccessKind::Write, index, items.len(), usize::MAX)?;
        self.resize(index + items.len())?;
        self.write_slice(index, items)
    }

    /// Returns the byte offset of the element at `index`, or an error unless `count` elements exist
    /// from there on.
    #[inline(always)]
    fn offset_of(&self, access: AccessKind, index: usize, count: usize) -> Result<usize, Error> {
        bounds::check_index(access, index, count, self.len).map(|()| index * size_of::<T>())
    }

    /// The element at `index`.
    #[inline]
    pub fn read(&self, index: usize) -> Result<T, Error> {
        // SAFETY: the index is checked, and the bytes hold `len` elements.
        Ok(unsafe { self.bytes.as_raw().read(self.offset_of(AccessKind::Read, index, 1)?) })
    }

    /// Sets the element at `index`.
    #[inline]
    pub fn write(&mut self, index: usize, value: T) -> Result<(), Error> {
        let offset = self.offset_of(AccessKind::Write, index, 1)?;
        // SAFETY: as in `read`.
        unsafe { self.raw_mut().write(offset, value) };
        Ok(())
    }

    /// Copies the elements from `index` on into every element of `items`.
    #[inline]
    pub fn read_slice(&self, index: usize, items: &mut [T]) -> Result<(), Error> {
        // SAFETY: as in `read`.
        unsafe {
            self.bytes
                .as_raw()
                .read_slice(self.offset_of(AccessKind::Read, index, items.len())?, items)
        };
        Ok(())
    }

    /// Sets the elements from `index` on to `items`.
    #[inline]
    pub fn write_slice(&mut self, index: usize, items: &[T]) -> Result<(), Error> {
        let offset = self.offset_of(AccessKind::Write, index, items.len())?;
        // SAFETY: as in `read`.
        unsafe { self.raw_mut().write_slice(offset, items) };
        Ok(())
    }

    /// All the bytes.
    pub fn as_bytes(&self) -> &[u8] {
        self.bytes.as_bytes()
    }

    /// All the bytes, as a buffer with byte offsets.
    pub fn as_buffer_mut(&mut self) -> SafeRawBuffer<'_> {
        SafeRawBuffer::pin(self)
    }

    /// Gives up the element type, and keeps the memory.
    pub fn into_buffer(self) -> SafeRawBuffer<'static> {
        self.bytes
    }

    fn count_as<U>(&self) -> Result<usize, Error> {
        let (len, size) = (self.bytes.len(), size_of::<U>());
        let whole = len.is_multiple_of(size).then(|| len.checked_div(size).unwrap_or(0));
        whole.ok_or_else(|| Error::new(Cause::PartialElement { len, size }))
    }

    /// The same bytes as elements of another type, if they are a whole number of them and aligned.
    pub fn cast<U: AnyBitPattern>(&self) -> Result<&[U], Error> {
        self.bytes.view(0, self.count_as::<U>()?)
    }

    /// As [`cast`](Self::cast), to change.
    pub fn cast_mut<U: Pod>(&mut self) -> Result<&mut [U], Error> {
        self.bytes.view_mut(0, self.count_as::<U>()?)
    }

    /// Where the first element's field starts. A field lies within its element.
    fn start_of_field<F>(&self, offset: usize) -> Result<usize, Error> {
        bounds::check(AccessKind::View, offset, 1, size_of::<F>(), size_of::<T>())?;
        Ok(if self.len == 0 { 0 } else { offset })
    }

    /// The field at byte `offset` of every element; see [`core::mem::offset_of`].
    pub fn field<F: Pod>(&self, offset: usize) -> Result<Strided<'_, F>, Error> {
        self.bytes.strided(self.start_of_field::<F>(offset)?, size_of::<T>(), self.len)
    }

    /// As [`field`](Self::field), to change.
    pub fn field_mut<F: Pod>(&mut self, offset: usize) -> Result<StridedMut<'_, F>, Error> {
        self.bytes.strided_mut(self.start_of_field::<F>(offset)?, size_of::<T>(), self.len)
    }
}

implement!([T: Pod] DataBuffer<T>, |b| len: b.as_bytes().len(), read: b.as_bytes(); write: WriteOnlyBuffer::pin(b), only: false);

impl<T: Pod> Deref for DataBuffer<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        // SAFETY: the bytes are aligned for `T` and hold `len` elements.
        unsafe { self.bytes.as_raw().view(0, self.len) }
    }
}

impl<T: Pod> DerefMut for DataBuffer<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: as in `deref`.
        unsafe { self.bytes.as_raw_mut().view_mut(0, self.len) }
    }
}

impl<T: Pod> Default for DataBuffer<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T: Pod> From<Vec<T>> for DataBuffer<T> {
    fn from(items: Vec<T>) -> Self {
        Self::from_vec(items)
    }
}

impl<T: Pod> AsRef<[T]> for DataBuffer<T> {
    fn as_ref(&self) -> &[T] {
        self
    }
}

impl<T: Pod + PartialEq> PartialEq for DataBuffer<T> {
    fn eq(&self, other: &Self) -> bool {
        **self == **other
    }
}

impl<T: Pod + Eq> Eq for DataBuffer<T> {}

impl<'a, T: Pod> IntoIterator for &'a DataBuffer<T> {
    type Item = &'a T;
    type IntoIter = slice::Iter<'a, T>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl<'a, T: Pod> IntoIterator for &'a mut DataBuffer<T> {
    type Item = &'a mut T;
    type IntoIter = slice::IterMut<'a, T>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter_mut()
    }
}

impl<T: Pod + fmt::Debug> fmt::Debug for DataBuffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.iter()).finish()
    }
}
