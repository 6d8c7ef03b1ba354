//! A buffer of every storage kind.

use arbitrary::Arbitrary;
use rawbuf::{Pages, SafeRawBuffer};

#[derive(Arbitrary, Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Heap { align_shift: u8 },
    Pinned,
    VecWithSpare,
    Boxed,
    Foreign,
    Anonymous,
    Huge,
    Locked,
    GuardedStart,
    GuardedEnd,
    File { offset: u8 },
}

impl Kind {
    pub fn is_resizable(self) -> bool {
        !matches!(self, Self::Pinned | Self::Foreign | Self::File { .. })
    }

    /// Runs `use_buffer` on a buffer of this kind that starts out with `contents`.
    pub fn with_buffer(self, contents: &[u8], use_buffer: impl FnOnce(SafeRawBuffer<'_>)) {
        let len = contents.len();
        let mut pinned = contents.to_vec();
        let buffer = match self {
            Self::Heap { align_shift } => {
                SafeRawBuffer::zeroed_aligned(len, 1 << (align_shift % 13))
            }
            Self::Pinned => Ok(SafeRawBuffer::pin(&mut pinned)),
            Self::VecWithSpare => {
                pinned.reserve_exact(100);
                Ok(SafeRawBuffer::from_vec(pinned))
            }
            Self::Boxed => Ok(SafeRawBuffer::from_box(pinned.into_boxed_slice())),
            // SAFETY: the box is given up here, and rebuilt once, from the same address and length.
            Self::Foreign => unsafe {
                let release = |start, len| {
                    drop(Box::from_raw(std::ptr::slice_from_raw_parts_mut(start, len)))
                };
                SafeRawBuffer::from_foreign(
                    Box::into_raw(pinned.into_boxed_slice()).cast(),
                    len,
                    release,
                )
            },
            Self::Anonymous => SafeRawBuffer::map_anonymous(len, Pages::Normal),
            Self::Huge => SafeRawBuffer::map_anonymous(len, Pages::Huge),
            Self::Locked => SafeRawBuffer::map_anonymous(len, Pages::Locked),
            Self::GuardedStart => SafeRawBuffer::map_anonymous(len, Pages::GuardedStart),
            Self::GuardedEnd => SafeRawBuffer::map_anonymous(len, Pages::GuardedEnd),
            Self::File { offset } => {
                let file = tempfile::tempfile().expect("a file");
                file.set_len(u64::from(offset) + len as u64).expect("room in the file");
                // SAFETY: the file has no name, so nothing else reaches it.
                unsafe { SafeRawBuffer::map_file(&file, usize::from(offset)..) }
            }
        };
        let mut buffer = buffer.expect("a small buffer");
        buffer.as_bytes_mut().copy_from_slice(contents);
        use_buffer(buffer);
    }
}
