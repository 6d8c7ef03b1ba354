//! Moves short values between places that lie a stride apart.
//!
//! The loops use bare assignments, since a development build checks each call of a pointer's methods.

/// Places of which each starts `stride` bytes after the last.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Places {
    pub start: *mut u8,
    pub stride: usize,
}

impl Places {
    /// Places that may only be read.
    #[inline(always)]
    pub(crate) fn of(bytes: &[u8], stride: usize) -> Self {
        Self { start: bytes.as_ptr().cast_mut(), stride }
    }

    #[inline(always)]
    pub(crate) fn of_mut(bytes: &mut [u8], stride: usize) -> Self {
        Self { start: bytes.as_mut_ptr(), stride }
    }

    /// The places from the one at `index` on, each moved by `offset` bytes.
    #[inline(always)]
    pub(crate) fn from(self, index: usize, offset: usize) -> Self {
        Self { start: self.start.wrapping_add(index * self.stride + offset), ..self }
    }
}

/// Runs `$step` on each pair of places, as pointers. Four in a turn keep the loop's own work out of the way, and
/// so does a constant for the stride of `$from`.
macro_rules! each_pair {
    ($from:ident, $from_stride:expr, $to:ident, $count:expr, $step:expr) => {{
        let (mut sources, mut targets, mut left) = ($from.start, $to.start, $count);
        let (from_stride, to_stride) = ($from_stride, $to.stride);
        macro_rules! step {
            ($index:literal) => {
                let ($from, $to) = (
                    sources.wrapping_add($index * from_stride),
                    targets.wrapping_add($index * to_stride),
                );
                $step;
            };
        }
        while left >= 4 {
            step!(0);
            step!(1);
            step!(2);
            step!(3);
            (sources, targets, left) = (
                sources.wrapping_add(4 * from_stride),
                targets.wrapping_add(4 * to_stride),
                left - 4,
            );
        }
        while left > 0 {
            step!(0);
            (sources, targets, left) =
                (sources.wrapping_add(from_stride), targets.wrapping_add(to_stride), left - 1);
        }
    }};
}

/// Copies `count` values of `size` bytes.
///
/// # Safety
/// That many places hold `size` initialized bytes in `from`, and writable ones in `to`, apart from them.
pub(super) unsafe fn copy(from: Places, to: Places, count: usize, size: usize) {
    // A size that is no register's is moved in two parts, where the compiler would go through the stack.
    macro_rules! sized {
        ($($head:literal + $tail:literal),*) => {{
            macro_rules! parts {
                ($first:literal, $rest:literal, $source:ident, $target:ident) => {{
                    *($target as *mut [u8; $first]) = *($source as *const [u8; $first]);
                    if $rest != 0 {
                        *($target.wrapping_add($first) as *mut [u8; $rest]) = *($source.wrapping_add($first) as *const [u8; $rest]);
                    }
                }};
            }
            $(if size == $head + $tail && from.stride == size {
                each_pair!(from, $head + $tail, to, count, parts!($head, $tail, from, to))
            } else if size == $head + $tail {
                each_pair!(from, from.stride, to, count, parts!($head, $tail, from, to))
            } else)* {
                each_pair!(from, from.stride, to, count, to.copy_from_nonoverlapping(from, size))
            }
        }};
    }
    // SAFETY: the caller vouches for each place, and an array of bytes needs no alignment.
    unsafe { sized!(4 + 0, 8 + 0, 8 + 4, 16 + 0, 4 + 2, 2 + 0, 1 + 0) }
}

/// Copies `count` values of three components, each of `size` bytes, and gives each the first `size` bytes of
/// `fourth` as its last.
///
/// # Safety
/// That many places hold three initialized components in `from`, and four writable ones in `to`, apart from them.
pub(super) unsafe fn widen(from: Places, to: Places, count: usize, size: usize, fourth: [u8; 8]) {
    // Where values adjoin, one load takes a value and the start of the next, which is then replaced.
    let overread = if from.stride == 3 * size && size <= 4 { count.saturating_sub(1) } else { 0 };
    macro_rules! masked {
        ($word:ty) => {{
            const LEN: usize = size_of::<$word>();
            let (mut kept, mut added) = ([0; LEN], [0; LEN]);
            kept[..LEN / 4 * 3].fill(0xff);
            added[LEN / 4 * 3..].copy_from_slice(&fourth[..LEN / 4]);
            let (kept, added) = (<$word>::from_ne_bytes(kept), <$word>::from_ne_bytes(added));
            each_pair!(
                from,
                LEN / 4 * 3,
                to,
                overread,
                *(to as *mut [u8; LEN]) =
                    (<$word>::from_ne_bytes(*(from as *const [u8; LEN])) & kept | added)
                        .to_ne_bytes()
            )
        }};
    }
    // SAFETY: the caller vouches for each place. A wide load is never that of the last, and ends within the
    // next place. `fourth` holds a component, and its places all lie at its start.
    unsafe {
        match size {
            1 => masked!(u32),
            2 => masked!(u64),
            _ => masked!(u128),
        }
        copy(from.from(overread, 0), to.from(overread, 0), count - overread, 3 * size);
        copy(Places::of(&fourth, 0), to.from(overread, 3 * size), count - overread, size);
    }
}
