//! Terminated strings, read within a bound and written into a field of fixed size.

use core::ffi::{CStr, c_char};
use core::slice;

use bytemuck::Pod;

use crate::bounds;
use crate::error::{AccessKind, Cause, Error};

/// Returns the units up to and including the terminator. They are read one at a time, since the
/// memory after the terminator need not exist.
unsafe fn terminated<'a, U: Pod + PartialEq>(
    start: *const U,
    bound: usize,
) -> Result<&'a [U], Error> {
    if start.is_null() {
        return Err(Error::new(Cause::NullString));
    }
    bounds::check_aligned(start.cast(), 0, align_of::<U>())?;
    // SAFETY: the caller vouches for every unit up to the terminator or the bound.
    let end = (0..bound).find(|index| unsafe { start.add(*index).read() } == U::zeroed());
    let end = end.ok_or_else(|| Error::new(Cause::Unterminated { bound }))?;
    // SAFETY: those are the units just read, which the caller says stay unchanged for `'a`.
    Ok(unsafe { slice::from_raw_parts(start, end + 1) })
}

/// Borrows a C string whose terminator lies within `bound` bytes. Null, or no terminator, is an error.
///
/// # Safety
/// Unless `start` is null, the bytes up to the terminator or the bound, whichever comes first, are
/// readable, and stay unchanged for `'a`.
pub unsafe fn c_str<'a>(start: *const c_char, bound: usize) -> Result<&'a CStr, Error> {
    // SAFETY: the same contract; the bytes found end at their first NUL.
    unsafe {
        terminated(start.cast::<u8>(), bound)
            .map(|bytes| CStr::from_bytes_with_nul_unchecked(bytes))
    }
}

/// As [`c_str`], and checks that it is UTF-8.
///
/// # Safety
/// As for [`c_str`].
pub unsafe fn utf8<'a>(start: *const c_char, bound: usize) -> Result<&'a str, Error> {
    // SAFETY: the same contract.
    checked_utf8(unsafe { c_str(start, bound) }?.to_bytes())
}

/// Decodes a UTF-16 string whose terminator lies within `bound` units. A lone surrogate is an error.
///
/// # Safety
/// As for [`c_str`], in 16-bit units.
#[cfg(feature = "alloc")]
pub unsafe fn utf16(start: *const u16, bound: usize) -> Result<alloc::string::String, Error> {
    // SAFETY: the same contract.
    let units = unsafe { terminated(start, bound) }?;
    let mut text = alloc::string::String::new();
    for character in char::decode_utf16(units[..units.len() - 1].iter().copied()) {
        text.push(character.map_err(|_| {
            Error::new(Cause::InvalidText { encoding: "UTF-16", at: text.encode_utf16().count() })
        })?);
    }
    Ok(text)
}

mod sealed {
    pub trait Sealed: bytemuck::Pod {}
    impl Sealed for u8 {}
    impl Sealed for i8 {}
}

/// `u8` or `i8`, and so `c_char` on every target. Sealed.
pub trait Char: sealed::Sealed {}

impl Char for u8 {}

impl Char for i8 {}

pub(super) fn checked_utf8(bytes: &[u8]) -> Result<&str, Error> {
    str::from_utf8(bytes).map_err(|error| {
        Error::new(Cause::InvalidText { encoding: "UTF-8", at: error.valid_up_to() })
    })
}

/// Borrows the UTF-8 in a `char[N]` field: up to its first NUL, or all of it if it is full.
pub fn fixed_str<C: Char>(field: &[C]) -> Result<&str, Error> {
    let bytes = bytemuck::cast_slice(field);
    checked_utf8(CStr::from_bytes_until_nul(bytes).map_or(bytes, CStr::to_bytes))
}

/// Writes `units`, and fills the field with zeros, of which there must be at least `zeros`.
fn write_padded<U: Pod>(
    field: &mut [U],
    text: &str,
    units: impl Iterator<Item = U> + Clone,
    zeros: usize,
) -> Result<(), Error> {
    if let Some(at) = text.find('\0') {
        return Err(Error::new(Cause::InteriorNul { at }));
    }
    bounds::check_index(AccessKind::Write, 0, units.clone().count() + zeros, field.len())?;
    for (place, unit) in field.iter_mut().zip(units.chain(core::iter::repeat(U::zeroed()))) {
        *place = unit;
    }
    Ok(())
}

/// Writes `text` into a `char[N]` field, and zeroes the rest. Text that does not fit with its
/// terminator is an error and is never cut short; so is text with a NUL in it.
pub fn write_c_str<C: Char>(field: &mut [C], text: &str) -> Result<(), Error> {
    write_padded(bytemuck::cast_slice_mut(field), text, text.bytes(), 1)
}

/// As [`write_c_str`], for a format in which the text may fill the field, and then has no terminator.
pub fn write_fixed_str<C: Char>(field: &mut [C], text: &str) -> Result<(), Error> {
    write_padded(bytemuck::cast_slice_mut(field), text, text.bytes(), 0)
}

/// As [`write_c_str`], in UTF-16.
pub fn write_utf16(field: &mut [u16], text: &str) -> Result<(), Error> {
    write_padded(field, text, text.encode_utf16(), 1)
}
