//! Records and slices, copied to and from memory that others may change meanwhile.
//!
//! Rust has no atomic `memcpy`, and a plain one that races is undefined: the compiler may read a byte twice, and
//! assume that it got one answer. A loop of relaxed atomic bytes is defined, but slow. So the shared side of each
//! move here is in `asm!`, and the argument is this:
//!
//! 1. The compiler must treat an `asm!` block as opaque. The block is sound if some Rust code could do all that it does.
//! 2. On x86-64 and AArch64, a load or store of any width to ordinary memory accesses each of its bytes once,
//!    atomically and coherently, in no set order. Relaxed atomic accesses to those bytes could do the same, and
//!    could also move a few bytes twice, as a long copy does at its start.
//! 3. None of these instructions is non-temporal, so atomics and fences order them as they order relaxed accesses.
//! 4. The other side of a move is private memory. Once a byte is there it is fixed, so a check of it still holds later.
//!
//! Other targets, Miri and the sanitizers use the loop of atomic bytes itself.

use core::mem::MaybeUninit;
use core::sync::atomic::{AtomicU8, Ordering};

use bytemuck::{CheckedBitPattern, NoUninit, Pod};

use super::buffer::SharedBuffer;
use crate::error::{AccessKind, Cause, Error};

impl SharedBuffer<'_> {
    /// Reads a record at any byte offset. It is copied first and then validated, so it cannot change in between.
    #[inline]
    pub fn read<T: CheckedBitPattern>(&self, offset: usize) -> Result<T, Error> {
        const { assert!(size_of::<T>() == size_of::<T::Bits>()) };
        let (shared, mut bits) = (
            self.place::<u8>(AccessKind::Read, offset, size_of::<T>())?,
            MaybeUninit::<T::Bits>::uninit(),
        );
        // SAFETY: the range was checked. The copy initializes every byte of `bits`, and any are a `T::Bits`.
        let bits = unsafe {
            copy::<LOAD>(shared, bits.as_mut_ptr().cast(), size_of::<T>());
            bits.assume_init()
        };
        if !T::is_valid_bit_pattern(&bits) {
            return Err(Error::new(Cause::InvalidValue {
                offset,
                type_name: core::any::type_name::<T>(),
            }));
        }
        // SAFETY: `CheckedBitPattern` promises that bits which it accepts are a `T`.
        Ok(unsafe { core::mem::transmute_copy(&bits) })
    }

    /// Writes a record at any byte offset.
    #[inline]
    pub fn write<T: NoUninit>(&self, offset: usize, value: T) -> Result<(), Error> {
        self.write_slice(offset, &[value])
    }

    /// Copies the bytes at `offset` into every element of `items`.
    #[inline]
    pub fn read_slice<T: Pod>(&self, offset: usize, items: &mut [T]) -> Result<(), Error> {
        let len = size_of_val(items);
        // SAFETY: the range is checked, `items` is exclusive, and any bytes are a `T`.
        unsafe {
            copy::<LOAD>(self.place(AccessKind::Read, offset, len)?, items.as_mut_ptr().cast(), len)
        };
        Ok(())
    }

    /// Copies every element of `items` to `offset`.
    #[inline]
    pub fn write_slice<T: NoUninit>(&self, offset: usize, items: &[T]) -> Result<(), Error> {
        let len = size_of_val(items);
        // SAFETY: the range is checked and writable. `items` is initialized, and is only read.
        unsafe {
            copy::<STORE>(
                self.place(AccessKind::Write, offset, len)?,
                items.as_ptr().cast_mut().cast(),
                len,
            )
        };
        Ok(())
    }
}

const LOAD: bool = true;
const STORE: bool = false;

/// What one access moves.
trait Piece: Copy {
    /// `shared` is readable for this size, at any alignment.
    unsafe fn load(shared: *mut u8) -> Self;
    /// `shared` is writable for this size, at any alignment.
    unsafe fn store(self, shared: *mut u8);
}

impl Piece for u8 {
    #[inline(always)]
    unsafe fn load(shared: *mut u8) -> Self {
        // SAFETY: the byte is readable, and a relaxed load of one byte is allowed also on read-only memory.
        unsafe { &*shared.cast::<AtomicU8>() }.load(Ordering::Relaxed)
    }

    #[inline(always)]
    unsafe fn store(self, shared: *mut u8) {
        // SAFETY: the byte is writable.
        unsafe { AtomicU8::from_ptr(shared) }.store(self, Ordering::Relaxed)
    }
}

/// The two ends of a copy, and the bytes that are left. All of them are valid for the copy's direction.
struct Run<const IS_LOAD: bool> {
    shared: *mut u8,
    own: *mut u8,
    len: usize,
}

impl<const IS_LOAD: bool> Run<IS_LOAD> {
    /// Moves `COUNT` pieces at a time, for as long as that many are left.
    #[inline(always)]
    fn by<P: Piece, const COUNT: usize>(&mut self) {
        while self.len >= COUNT * size_of::<P>() {
            for index in 0..COUNT {
                // SAFETY: this piece lies within the bytes that are left.
                unsafe {
                    let (shared, own) =
                        (self.shared.add(index * size_of::<P>()), self.own.cast::<P>().add(index));
                    if IS_LOAD {
                        own.write_unaligned(P::load(shared))
                    } else {
                        own.read_unaligned().store(shared)
                    }
                }
            }
            let step = COUNT * size_of::<P>();
            (self.shared, self.own, self.len) =
                (self.shared.wrapping_add(step), self.own.wrapping_add(step), self.len - step);
        }
    }
}

/// # Safety
/// Both pointers have `len` bytes, which are initialized at the source and writable at the destination. Nothing else
/// changes those at `own`.
#[inline(always)]
unsafe fn copy<const IS_LOAD: bool>(shared: *mut u8, own: *mut u8, len: usize) {
    let run = Run::<IS_LOAD> { shared, own, len };
    #[cfg(all(
        any(
            all(target_arch = "x86_64", target_feature = "sse2"),
            all(target_arch = "aarch64", target_feature = "neon", target_endian = "little")
        ),
        target_pointer_width = "64",
        not(any(miri, rawbuf_sanitized, target_os = "none"))
    ))]
    let run = wide::copy(run);
    { run }.by::<u8, 1>();
}

#[cfg(all(
    any(
        all(target_arch = "x86_64", target_feature = "sse2"),
        all(target_arch = "aarch64", target_feature = "neon", target_endian = "little")
    ),
    target_pointer_width = "64",
    not(any(miri, rawbuf_sanitized, target_os = "none"))
))]
mod wide {
    #[cfg(target_arch = "aarch64")]
    use core::arch::aarch64::uint8x16_t as Vector;
    use core::arch::asm;
    #[cfg(target_arch = "x86_64")]
    use core::arch::x86_64::__m128i as Vector;

    use super::{Piece, Run};

    /// From this length on, a call and an aligned destination pay.
    const LONG: usize = 512;
    const LINE: usize = 64;

    macro_rules! pieces {
        ($($type:ty, $class:ident, $load:literal, $store:literal;)*) => {$(
            impl Piece for $type {
                #[inline]
                unsafe fn load(shared: *mut u8) -> Self {
                    let value;
                    // SAFETY: the bytes are readable. The head of this file says why a race on them is defined.
                    unsafe { asm!($load, out($class) value, in(reg) shared, options(nostack, preserves_flags)) };
                    value
                }

                #[inline]
                unsafe fn store(self, shared: *mut u8) {
                    // SAFETY: the bytes are writable, and the same argument holds.
                    unsafe { asm!($store, in($class) self, in(reg) shared, options(nostack, preserves_flags)) };
                }
            }
        )*};
    }

    #[cfg(target_arch = "x86_64")]
    pieces! {
        u32, reg, "mov {0:e}, [{1}]", "mov [{1}], {0:e}";
        u64, reg, "mov {0}, [{1}]", "mov [{1}], {0}";
        Vector, xmm_reg, "movups {0}, [{1}]", "movups [{1}], {0}";
    }

    #[cfg(target_arch = "aarch64")]
    pieces! {
        u32, reg, "ldr {0:w}, [{1}]", "str {0:w}, [{1}]";
        u64, reg, "ldr {0}, [{1}]", "str {0}, [{1}]";
        Vector, vreg, "ldr {0:q}, [{1}]", "str {0:q}, [{1}]";
    }

    /// Moves all but the last three bytes or fewer.
    #[inline(always)]
    pub(super) fn copy<const IS_LOAD: bool>(mut run: Run<IS_LOAD>) -> Run<IS_LOAD> {
        if run.len >= LONG {
            run = lines(run);
        }
        short(&mut run);
        run
    }

    #[inline(always)]
    fn short<const IS_LOAD: bool>(run: &mut Run<IS_LOAD>) {
        run.by::<Vector, 4>();
        run.by::<Vector, 1>();
        run.by::<u64, 1>();
        run.by::<u32, 1>();
    }

    /// Moves up to the start of one of the destination's lines, and then whole lines.
    #[inline(never)]
    fn lines<const IS_LOAD: bool>(run: Run<IS_LOAD>) -> Run<IS_LOAD> {
        // The first line's worth is moved whole, so some bytes are moved again by what follows.
        Run::<IS_LOAD> { len: LINE, ..run }.by::<Vector, 4>();
        let step = (if IS_LOAD { run.own } else { run.shared }).addr().wrapping_neg() % LINE;
        let rest = Run {
            shared: run.shared.wrapping_add(step),
            own: run.own.wrapping_add(step),
            len: run.len - step,
        };
        #[cfg(target_arch = "x86_64")]
        if crate::cpu::Features::AVX.are_present() {
            // SAFETY: the CPU has AVX.
            return unsafe { with_avx(rest) };
        }
        rest
    }

    /// Moves 128 bytes at a time. The loop is assembly too, since single instructions would each need an address
    /// computed for them.
    #[cfg(target_arch = "x86_64")]
    #[target_feature(enable = "avx")]
    fn with_avx<const IS_LOAD: bool>(run: Run<IS_LOAD>) -> Run<IS_LOAD> {
        const { assert!(LONG - LINE >= 128) };
        let len = run.len & !127;
        let (from, to) = if IS_LOAD { (run.shared, run.own) } else { (run.own, run.shared) };
        // SAFETY: `len` is a multiple of 128, is not 0, and lies within the bytes that are left. The head of this
        // file says why a race on them is defined.
        unsafe {
            asm!(
                "2:",
                "vmovups ymm0, [rsi]",
                "vmovups ymm1, [rsi + 32]",
                "vmovups ymm2, [rsi + 64]",
                "vmovups ymm3, [rsi + 96]",
                "sub rsi, -128",
                "vmovups [rdi], ymm0",
                "vmovups [rdi + 32], ymm1",
                "vmovups [rdi + 64], ymm2",
                "vmovups [rdi + 96], ymm3",
                "sub rdi, -128",
                "cmp rdi, rdx",
                "jne 2b",
                "vzeroupper",
                in("rsi") from,
                in("rdi") to,
                in("rdx") to.add(len),
                clobber_abi("sysv64"),
                options(nostack),
            )
        };
        Run {
            shared: run.shared.wrapping_add(len),
            own: run.own.wrapping_add(len),
            len: run.len - len,
        }
    }
}
