//! The slices and strings that a cursor lends, which live as long as the bytes.

use core::ffi::CStr;

use bytemuck::AnyBitPattern;

use super::typed::Cursor;
use crate::error::{Cause, Error};
use crate::{Buffer, ReadOnlyBuffer, Readable};

/// A buffer whose bytes outlive it. No other crate can name this trait.
pub trait Lends<'a>: Buffer {
    fn lend(&self) -> &'a [u8];
}

impl<'a, B: Readable + ?Sized> Lends<'a> for &'a B {
    #[inline(always)]
    fn lend(&self) -> &'a [u8] {
        B::as_bytes(self)
    }
}

impl<'a> Lends<'a> for ReadOnlyBuffer<'a> {
    #[inline(always)]
    fn lend(&self) -> &'a [u8] {
        self.as_bytes()
    }
}

/// Over a shared reference, or a borrowed [`ReadOnlyBuffer`], a cursor lends without a copy.
///
/// ```
/// fn name_and_body(chunk: &[u8]) -> Result<(&str, &[u8]), rawbuf::Error> {
///     let mut cursor = rawbuf::Cursor::new(chunk);
///     let (name, len) = (cursor.view_str(4)?, u16::from_be(cursor.read_value()?));
///     Ok((name, cursor.view(len.into())?))
/// }
/// assert_eq!(name_and_body(b"tEXt\0\x02hi")?, ("tEXt", &b"hi"[..]));
/// # Ok::<(), rawbuf::Error>(())
/// ```
impl<'a, B: Lends<'a>> Cursor<B> {
    /// Borrows the next `count` elements. Unless there are none, their address must be aligned for `T`.
    #[inline]
    pub fn view<T: AnyBitPattern>(&mut self, count: usize) -> Result<&'a [T], Error> {
        let items = ReadOnlyBuffer::pin(self.buffer.lend()).view(self.position, count)?;
        self.advance(size_of_val(items), Ok(items))
    }

    /// Borrows the next `len` bytes as UTF-8.
    #[inline]
    pub fn view_str(&mut self, len: usize) -> Result<&'a str, Error> {
        let bytes = ReadOnlyBuffer::pin(self.buffer.lend()).view(self.position, len)?;
        let invalid = |error: core::str::Utf8Error| {
            Error::new(Cause::InvalidValue {
                offset: self.position + error.valid_up_to(),
                type_name: "str",
            })
        };
        let text = str::from_utf8(bytes).map_err(invalid);
        self.advance(len, text)
    }

    /// Borrows the bytes up to the next NUL, and moves past that.
    #[inline]
    pub fn view_c_str(&mut self) -> Result<&'a CStr, Error> {
        let rest = &self.buffer.lend()[self.position..];
        let text = CStr::from_bytes_until_nul(rest)
            .map_err(|_| Error::new(Cause::Unterminated { bound: rest.len() }))?;
        self.advance(text.count_bytes() + 1, Ok(text))
    }
}
