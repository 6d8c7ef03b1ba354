//! The cursor, and its typed reads and writes.

use bytemuck::{CheckedBitPattern, NoUninit, Pod};

use crate::error::{AccessKind, Error};
use crate::{Buffer, ReadOnlyBuffer, Readable, Writable, align, bounds};

/// A position in a [`Buffer`], for reading and writing any plain type or slice in order. With the
/// feature `std` it is also `Read`, `BufRead`, `Write` and `Seek`.
///
/// The position stays within the buffer, which never grows. An operation that fails moves nothing.
///
/// Values are in the machine's byte order. For a file that must travel between byte orders, convert
/// at the call, which costs nothing where the two agree:
///
/// ```
/// use rawbuf::Cursor;
///
/// let mut file = Cursor::new([0_u8; 32]);
/// file.write_value(*b"MESH")?;
/// file.write_value(2_u16.to_le())?;
/// file.pad_to(8)?;
/// file.write_slice(&[[0.0_f32, 0.5, 1.0]; 2])?;
///
/// file.set_position(4)?;
/// let count = u16::from_le(file.read_value()?);
/// file.align_to(8)?;
/// assert_eq!(file.read_vec::<[f32; 3]>(count.into())?, [[0.0, 0.5, 1.0]; 2]);
/// # Ok::<(), rawbuf::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Cursor<B> {
    pub(super) buffer: B,
    pub(super) position: usize,
}

impl<B: Buffer> Cursor<B> {
    /// Starts at offset 0 of a buffer, which may be owned or borrowed.
    #[inline]
    pub fn new(buffer: B) -> Self {
        Self { buffer, position: 0 }
    }

    /// The buffer.
    pub fn get_ref(&self) -> &B {
        &self.buffer
    }

    /// Gives the buffer back.
    pub fn into_inner(self) -> B {
        self.buffer
    }

    /// The offset of the next access.
    #[inline]
    pub fn position(&self) -> usize {
        self.position
    }

    /// The bytes from the position to the end.
    #[inline]
    pub fn remaining(&self) -> usize {
        self.buffer.byte_len() - self.position
    }

    /// Moves to an offset, up to and at the end.
    #[inline]
    pub fn set_position(&mut self, position: usize) -> Result<(), Error> {
        self.position =
            bounds::check(AccessKind::Skip, 0, position, 1, self.buffer.byte_len())?.end;
        Ok(())
    }

    /// Moves forward by `len` bytes.
    #[inline]
    pub fn skip(&mut self, len: usize) -> Result<(), Error> {
        self.position =
            bounds::check(AccessKind::Skip, self.position, len, 1, self.buffer.byte_len())?.end;
        Ok(())
    }

    /// Moves forward to an offset, not an address, that is a multiple of `align`.
    #[inline]
    pub fn align_to(&mut self, align: usize) -> Result<(), Error> {
        self.skip(align::padding(self.position, align)?)
    }

    /// Moves past the `len` bytes of an access, if it succeeded.
    #[inline(always)]
    pub(super) fn advance<T>(&mut self, len: usize, access: Result<T, Error>) -> Result<T, Error> {
        access.inspect(|_| self.position += len)
    }
}

impl<B: Readable> Cursor<B> {
    #[inline(always)]
    fn source(&self) -> ReadOnlyBuffer<'_> {
        ReadOnlyBuffer::pin(self.buffer.as_bytes())
    }

    /// Reads the next value.
    #[inline]
    pub fn read_value<T: CheckedBitPattern>(&mut self) -> Result<T, Error> {
        let value = self.source().read(self.position);
        self.advance(size_of::<T>(), value)
    }

    /// Reads the next bytes into every element of `items`.
    #[inline]
    pub fn read_slice<T: Pod>(&mut self, items: &mut [T]) -> Result<(), Error> {
        let read = self.source().read_slice(self.position, items);
        self.advance(size_of_val(items), read)
    }

    /// Reads the next `count` elements. The count is checked before anything is allocated, so it
    /// may come from the file.
    #[cfg(feature = "alloc")]
    pub fn read_vec<T: Pod>(&mut self, count: usize) -> Result<alloc::vec::Vec<T>, Error> {
        let bytes = self.buffer.as_bytes();
        let range =
            bounds::check(AccessKind::Read, self.position, count, size_of::<T>(), bytes.len())?;
        let mut items = crate::storage::vec_with_capacity::<T>(count)?;
        // SAFETY: the range lies in `bytes`, and the new `Vec` has room for as many bytes. Copying
        // them initializes `count` elements, since any bytes are a `T`.
        unsafe {
            crate::mem::copy(
                bytes.as_ptr().add(range.start),
                items.as_mut_ptr().cast(),
                range.len(),
            );
            items.set_len(count);
        }
        self.advance(range.len(), Ok(items))
    }
}

impl<B: Writable> Cursor<B> {
    /// Writes the next value.
    #[inline]
    pub fn write_value<T: NoUninit>(&mut self, value: T) -> Result<(), Error> {
        let written = self.buffer.as_write_only().write(self.position, value);
        self.advance(size_of::<T>(), written)
    }

    /// Writes every element of `items`.
    #[inline]
    pub fn write_slice<T: NoUninit>(&mut self, items: &[T]) -> Result<(), Error> {
        let written = self.buffer.as_write_only().write_slice(self.position, items);
        self.advance(size_of_val(items), written)
    }

    /// As [`align_to`](Self::align_to), and zeroes the bytes that it passes.
    #[inline]
    pub fn pad_to(&mut self, align: usize) -> Result<(), Error> {
        let len = align::padding(self.position, align)?;
        let written = self.buffer.as_write_only().fill_value(self.position, len, 0_u8);
        self.advance(len, written)
    }
}
