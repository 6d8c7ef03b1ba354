//! The `Debug` output that many types share.

use core::fmt::{self, Formatter, Write};

const ROW: usize = 16;

/// `{:?}` is one line with the first 32 bytes, and `{:#?}` a dump of the first 256. A precision, as
/// in `{:#.4096?}`, sets that limit.
pub(crate) fn hex(f: &mut Formatter<'_>, name: &str, bytes: &[u8]) -> fmt::Result {
    let limit = f.precision().unwrap_or(if f.alternate() { 256 } else { 32 });
    let (shown, hidden) = bytes.split_at(limit.min(bytes.len()));
    write!(f, "{name}({} bytes)", bytes.len())?;
    if !f.alternate() {
        shown.iter().try_for_each(|byte| write!(f, " {byte:02x}"))?;
        return if hidden.is_empty() { Ok(()) } else { f.write_str(" ...") };
    }
    for (index, row) in shown.chunks(ROW).enumerate() {
        write!(f, "\n{:08x} ", index * ROW)?;
        row.iter().try_for_each(|byte| write!(f, " {byte:02x}"))?;
        write!(f, "{:1$}  ", "", 3 * (ROW - row.len()))?;
        for byte in row {
            f.write_char(if matches!(byte, b' '..=b'~') { char::from(*byte) } else { '.' })?;
        }
    }
    if hidden.is_empty() { Ok(()) } else { write!(f, "\n... {} more", hidden.len()) }
}

/// Implements `Debug` as the type's name alone.
#[cfg(feature = "std")]
macro_rules! opaque_debug {
    ($($name:ident $(<$($lifetime:lifetime),*>)?),*) => {$(
        impl core::fmt::Debug for $name $(<$($lifetime),*>)? {
            fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
                f.debug_struct(stringify!($name)).finish_non_exhaustive()
            }
        }
    )*};
}

#[cfg(feature = "std")]
pub(crate) use opaque_debug;
