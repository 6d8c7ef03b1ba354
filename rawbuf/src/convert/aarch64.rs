//! Conversions with NEON.

use core::arch::aarch64::*;
use core::arch::asm;

use super::vectors::{Table, Vectors, scale};

#[derive(Clone, Copy)]
pub(super) struct Neon;

impl Vectors for Neon {
    #[inline(always)]
    fn normalize<const SIZE: usize, const SIGNED: bool>(self, from: &[u8], to: &mut [u8]) -> usize {
        let count = (from.len() / 4).min(to.len() / SIZE) / 8 * 8;
        for done in (0..count).step_by(8) {
            // SAFETY: the target has NEON, and both slices hold eight items from `done` on.
            unsafe {
                // A NaN passes the minimum and the maximum, and converts to 0.
                let [low, high] = [0, 16].map(|at| {
                    let floats = vreinterpretq_f32_u8(vld1q_u8(from.as_ptr().add(4 * done + at)));
                    let least = vdupq_n_f32(if SIGNED { -1.0 } else { 0.0 });
                    let clamped = vminq_f32(vmaxq_f32(floats, least), vdupq_n_f32(1.0));
                    vmovn_s32(vcvtnq_s32_f32(vmulq_n_f32(clamped, scale(SIZE, SIGNED))))
                });
                let (packed, to) = (vcombine_s16(low, high), to.as_mut_ptr().add(SIZE * done));
                if SIZE == 1 {
                    vst1_s8(to.cast(), vmovn_s16(packed));
                } else {
                    vst1q_u8(to, vreinterpretq_u8_s16(packed));
                }
            }
        }
        count
    }

    #[inline(always)]
    fn narrow_floats(self, from: &[u8], to: &mut [u8]) -> usize {
        let count = (from.len() / 4).min(to.len() / 2) / 4 * 4;
        for done in (0..count).step_by(4) {
            // SAFETY: the target has NEON, and both slices hold four items from `done` on. The instruction
            // touches no memory.
            unsafe {
                let (floats, halves): (_, uint8x8_t);
                floats = vld1q_u8(from.as_ptr().add(4 * done));
                asm!("fcvtn {:v}.4h, {:v}.4s", lateout(vreg) halves, in(vreg) floats, options(pure, nomem, nostack));
                vst1_u8(to.as_mut_ptr().add(2 * done), halves);
            }
        }
        count
    }

    #[inline(always)]
    fn widen_halves(self, from: &[u8], to: &mut [u8]) -> usize {
        let count = (from.len() / 2).min(to.len() / 4) / 4 * 4;
        for done in (0..count).step_by(4) {
            // SAFETY: the target has NEON, and both slices hold four items from `done` on. The instruction
            // touches no memory.
            unsafe {
                let (halves, floats): (_, uint8x16_t);
                halves = vld1_u8(from.as_ptr().add(2 * done));
                asm!("fcvtl {:v}.4s, {:v}.4h", lateout(vreg) floats, in(vreg) halves, options(pure, nomem, nostack));
                vst1q_u8(to.as_mut_ptr().add(4 * done), floats);
            }
        }
        count
    }

    #[inline(always)]
    fn shuffle(self, table: &Table, from: &[u8], to: &mut [u8]) -> usize {
        let (read, written) = (table.items * table.from, table.items * table.to);
        let steps = |len: usize, step: usize| len.checked_sub(16).map_or(0, |rest| rest / step + 1);
        let count = steps(from.len(), read).min(steps(to.len(), written));
        // SAFETY: the target has NEON, and each of the `count` steps has 16 bytes in both slices.
        unsafe {
            let (picks, constants) =
                (vld1q_u8(table.picks.as_ptr()), vld1q_u8(table.constants.as_ptr()));
            for step in 0..count {
                let bytes = vqtbl1q_u8(vld1q_u8(from.as_ptr().add(step * read)), picks);
                vst1q_u8(to.as_mut_ptr().add(step * written), vorrq_u8(bytes, constants));
            }
        }
        count * table.items
    }
}
