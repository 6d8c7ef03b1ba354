//! Conversions with SSE2, and with AVX2 and F16C.
//!
//! The loops use no closure, which would be a function without the level's features wherever it is not inlined.

use core::arch::asm;
use core::arch::x86_64::*;

use super::vectors::{Table, Vectors, scale};
use crate::cpu::prefetch::{self, LINE};
use crate::cpu::{dispatch, record::record};

/// Fetches up to two lines that a loop at `from` will soon read. A hardware prefetcher alone stops at each page.
#[inline(always)]
fn fetch_ahead(from: *const u8, len: usize) {
    prefetch::for_reading(from.wrapping_add(AHEAD));
    if len > LINE {
        prefetch::for_reading(from.wrapping_add(AHEAD + LINE));
    }
}

const AHEAD: usize = 2048;

#[derive(Clone, Copy)]
pub(super) struct Sse2;

#[derive(Clone, Copy)]
pub(super) struct Avx2(());

impl Avx2 {
    #[inline(always)]
    pub(super) fn in_use() -> Option<Self> {
        let level = match dispatch::level() {
            dispatch::UNKNOWN => dispatch::detect(),
            known => known,
        };
        if level >= 3 { Some(Self(())) } else { None }
    }

    /// Tells `verify --whole-file` that the function around this runs only after a test of the CPU.
    #[inline(always)]
    pub(super) fn mark(self) {
        // SAFETY: the record does nothing.
        unsafe { asm!(record!("3"), options(nomem, nostack, preserves_flags)) };
    }
}

/// Writes `normalize` for one width of register.
macro_rules! normalize {
    ($width:literal, $load:ident, $store:ident, $splat:ident, $splat_8:ident, $splat_16:ident, $splat_32:ident, $xor:ident, $unless:ident,
     $equal_8:ident, $equal_16:ident, $max:ident, $min:ident, $mul:ident, $sub:ident, $round:ident, $to_i16:ident, $to_i8:ident, $to_u8:ident) => {
        #[inline(always)]
        fn normalize<const SIZE: usize, const SIGNED: bool>(self, from: &[u8], to: &mut [u8]) -> usize {
            let items = $width / SIZE;
            let count = (from.len() / 4).min(to.len() / SIZE) / items * items;
            let (from, to, mut done) = (from.as_ptr(), to.as_mut_ptr(), 0);
            // SAFETY: `self` shows that the CPU has the instructions. A turn reads and writes `items` items
            // from `done` on, which end by `count`, and both slices hold that many.
            unsafe {
                let (least, most) = ($splat(if SIGNED { -1.0 } else { 0.0 }), $splat(1.0));
                let scale = $splat(const { scale(SIZE, SIGNED) });
                macro_rules! rounded {
                    ($vector:literal) => {{
                        let floats = $load(from.wrapping_add(4 * done + $vector * $width).cast());
                        // A minimum or a maximum with a NaN is its second operand. A NaN rounds to the least
                        // integer, which saturates to 0 in a byte without a sign, as all below 0 do.
                        let floats = match (SIGNED, SIZE) {
                            (true, _) => $max(least, floats),
                            (false, 1) => floats,
                            (false, _) => $max(floats, least),
                        };
                        $round($mul($min(most, floats), scale))
                    }};
                }
                while done < count {
                    fetch_ahead(from.wrapping_add(4 * done), 4 * items);
                    let packed = if SIZE == 1 {
                        let (low, high) = ($to_i16(rounded!(0), rounded!(1)), $to_i16(rounded!(2), rounded!(3)));
                        if SIGNED { $to_i8(low, high) } else { $to_u8(low, high) }
                    } else if SIGNED {
                        $to_i16(rounded!(0), rounded!(1))
                    } else {
                        // SSE2 packs only with a sign.
                        let bias = $splat_32(0x8000);
                        $xor($to_i16($sub(rounded!(0), bias), $sub(rounded!(1), bias)), $splat_16(i16::MIN))
                    };
                    // With a sign, only a NaN has given the least integer.
                    let packed = match (SIGNED, SIZE) {
                        (true, 1) => $unless($equal_8(packed, $splat_8(i8::MIN)), packed),
                        (true, _) => $unless($equal_16(packed, $splat_16(i16::MIN)), packed),
                        (false, _) => packed,
                    };
                    $store(to.wrapping_add(SIZE * done).cast(), self.in_order::<SIZE>(packed));
                    done += items;
                }
            }
            count
        }
    };
}

impl Sse2 {
    #[inline(always)]
    fn in_order<const SIZE: usize>(self, packed: __m128i) -> __m128i {
        packed
    }
}

impl Vectors for Sse2 {
    normalize!(
        16,
        _mm_loadu_ps,
        _mm_storeu_si128,
        _mm_set1_ps,
        _mm_set1_epi8,
        _mm_set1_epi16,
        _mm_set1_epi32,
        _mm_xor_si128,
        _mm_andnot_si128,
        _mm_cmpeq_epi8,
        _mm_cmpeq_epi16,
        _mm_max_ps,
        _mm_min_ps,
        _mm_mul_ps,
        _mm_sub_epi32,
        _mm_cvtps_epi32,
        _mm_packs_epi32,
        _mm_packs_epi16,
        _mm_packus_epi16
    );
}

impl Avx2 {
    /// Packing works within each half of a register, and so mixes them.
    #[inline(always)]
    fn in_order<const SIZE: usize>(self, packed: __m256i) -> __m256i {
        // SAFETY: `self` shows that the CPU has AVX2.
        unsafe {
            if SIZE == 1 {
                _mm256_permutevar8x32_epi32(packed, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7))
            } else {
                _mm256_permute4x64_epi64::<0b11_01_10_00>(packed)
            }
        }
    }
}

impl Vectors for Avx2 {
    normalize!(
        32,
        _mm256_loadu_ps,
        _mm256_storeu_si256,
        _mm256_set1_ps,
        _mm256_set1_epi8,
        _mm256_set1_epi16,
        _mm256_set1_epi32,
        _mm256_xor_si256,
        _mm256_andnot_si256,
        _mm256_cmpeq_epi8,
        _mm256_cmpeq_epi16,
        _mm256_max_ps,
        _mm256_min_ps,
        _mm256_mul_ps,
        _mm256_sub_epi32,
        _mm256_cvtps_epi32,
        _mm256_packs_epi32,
        _mm256_packs_epi16,
        _mm256_packus_epi16
    );

    #[inline(always)]
    fn narrow_floats(self, from: &[u8], to: &mut [u8]) -> usize {
        let count = (from.len() / 4).min(to.len() / 2) / 16 * 16;
        let (from, to, mut done) = (from.as_ptr(), to.as_mut_ptr(), 0);
        while done < count {
            let (from, to) = (from.wrapping_add(4 * done), to.wrapping_add(2 * done));
            fetch_ahead(from, LINE);
            // SAFETY: `self` shows that the CPU has F16C, and both slices hold 16 items from `done` on.
            unsafe {
                let (low, high) =
                    (_mm256_loadu_ps(from.cast()), _mm256_loadu_ps(from.wrapping_add(32).cast()));
                _mm_storeu_si128(to.cast(), _mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(low));
                _mm_storeu_si128(
                    to.wrapping_add(16).cast(),
                    _mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(high),
                );
            }
            done += 16;
        }
        count
    }

    #[inline(always)]
    fn widen_halves(self, from: &[u8], to: &mut [u8]) -> usize {
        let count = (from.len() / 2).min(to.len() / 4) / 8 * 8;
        let (from, to, mut done) = (from.as_ptr(), to.as_mut_ptr(), 0);
        while done < count {
            // SAFETY: `self` shows that the CPU has F16C, and both slices hold eight items from `done` on.
            unsafe {
                let halves = _mm_loadu_si128(from.wrapping_add(2 * done).cast());
                _mm256_storeu_ps(to.wrapping_add(4 * done).cast(), _mm256_cvtph_ps(halves));
            }
            done += 8;
        }
        count
    }

    #[inline(always)]
    fn shuffle(self, table: &Table, from: &[u8], to: &mut [u8]) -> usize {
        let (read, written) = (table.items * table.from, table.items * table.to);
        let (mut unread, mut unwritten) = (from.len(), to.len());
        let (mut from, mut to, mut done) = (from.as_ptr(), to.as_mut_ptr(), 0);
        // SAFETY: `self` shows that the CPU has AVX2. The loops' conditions give each step 16 bytes in both slices.
        // A pair of steps shares a store only where their bytes adjoin. Its load starts `16 - read` bytes early,
        // which are among those of the four steps before, since a step reads at least 4.
        unsafe {
            let (picks, constants) = (
                _mm_loadu_si128(table.picks.as_ptr().cast()),
                _mm_loadu_si128(table.constants.as_ptr().cast()),
            );
            macro_rules! advance {
                ($steps:literal) => {
                    (from, to) =
                        (from.wrapping_add($steps * read), to.wrapping_add($steps * written));
                    (unread, unwritten, done) =
                        (unread - $steps * read, unwritten - $steps * written, done + $steps);
                };
            }
            macro_rules! single_steps {
                ($end:expr) => {
                    while done < $end && unwritten >= 16 && unread >= 16 {
                        _mm_storeu_si128(
                            to.cast(),
                            _mm_or_si128(
                                _mm_shuffle_epi8(_mm_loadu_si128(from.cast()), picks),
                                constants,
                            ),
                        );
                        advance!(1);
                    }
                };
            }
            single_steps!(4);
            // The second step's bytes start at the middle of the load, so none has to change its half.
            let both_picks =
                _mm256_set_m128i(picks, _mm_add_epi8(picks, _mm_set1_epi8(16 - read as i8)));
            let both_constants = _mm256_set_m128i(constants, constants);
            macro_rules! pair {
                ($index:literal) => {
                    let bytes = _mm256_loadu_si256(
                        from.wrapping_add((2 * $index + 1) * read).wrapping_sub(16).cast(),
                    );
                    let items =
                        _mm256_or_si256(_mm256_shuffle_epi8(bytes, both_picks), both_constants);
                    _mm256_storeu_si256(to.wrapping_add(32 * $index).cast(), items);
                };
            }
            while written == 16 && read >= 4 && unwritten >= 128 && unread >= 7 * read + 16 {
                fetch_ahead(from, 2 * LINE);
                pair!(0);
                pair!(1);
                pair!(2);
                pair!(3);
                advance!(8);
            }
            single_steps!(usize::MAX);
        }
        done * table.items
    }
}
