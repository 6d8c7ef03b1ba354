//! One function at every CPU's full width.
//!
//! A program that ships to any x86-64 CPU is compiled for SSE2. [`#[kernel]`](macro@crate::kernel) also
//! compiles a function for AVX2 and for AVX-512, and calls the best that the CPU and the system have.
//!
//! ```
//! #[rawbuf::kernel(vectorized)]
//! fn fall(heights: &mut [f32], speeds: &[f32], time: f32) {
//!     for (height, speed) in heights.iter_mut().zip(speeds) {
//!         *height = (*height - speed * time).max(0.0);
//!     }
//! }
//!
//! for level in rawbuf::kernel::levels() {
//!     let mut heights = [10.0; 100];
//!     rawbuf::kernel::at_level(level, || fall(&mut heights, &[4.0; 100], 0.5));
//!     assert_eq!(heights, [8.0; 100]);
//! }
//! ```
//!
//! That needs no build step. `vectorized` is a promise, which `rawbuf-patcher` or `rawbuf verify` checks in
//! the linked program. On other architectures, and under Miri, a kernel is the plain function.

use crate::Cpu;
use crate::cpu::dispatch;

#[doc(inline)]
pub use crate::__kernel_level as level;

/// The levels that kernels can run at on this machine, from the baseline up. They run at the last.
pub fn levels() -> impl Iterator<Item = Cpu> + Clone {
    dispatch::levels()
}

/// Runs `work` with every kernel at `level`, to test or to time that variant.
///
/// The level holds for all threads, so that a job's workers run at it too. With `std`, threads that call
/// this take turns; so `work` must not wait for another thread that does.
///
/// # Panics
/// If `level` is not one of [`levels`].
pub fn at_level<T>(level: Cpu, work: impl FnOnce() -> T) -> T {
    let (mut work, mut result) = (Some(work), None);
    in_turn(&mut || dispatch::at_level(level, &mut || result = work.take().map(|work| work())));
    result.expect("the work has run")
}

/// Tests run side by side, and one must not change the level under another.
#[cfg(feature = "std")]
fn in_turn(work: &mut dyn FnMut()) {
    use core::cell::RefCell;
    use std::sync::{Mutex, PoisonError};

    static TURN: Mutex<()> = Mutex::new(());
    std::thread_local!(static NESTING: RefCell<()> = const { RefCell::new(()) });

    NESTING.with(|nesting| {
        // Only the outermost call on a thread can borrow the cell.
        let outermost = nesting.try_borrow_mut().ok();
        let _turn = outermost.as_ref().map(|_| TURN.lock().unwrap_or_else(PoisonError::into_inner));
        work();
    });
}

#[cfg(not(feature = "std"))]
fn in_turn(work: &mut dyn FnMut()) {
    work();
}

/// In a kernel's body, the [`Cpu`] that this variant is compiled for and runs on. It is a constant.
///
/// ```
/// use rawbuf::Cpu;
///
/// #[rawbuf::kernel]
/// fn gather_bits(value: u64) -> u64 {
///     #[cfg(target_arch = "x86_64")]
///     if let Cpu::X86_64V3 | Cpu::X86_64V4 = rawbuf::kernel::level!() {
///         // SAFETY: both levels have BMI2.
///         return unsafe { core::arch::x86_64::_pext_u64(value, 0xff00ff) };
///     }
///     value & 0xff | value >> 8 & 0xff00
/// }
///
/// assert_eq!(gather_bits(0x12_34_56), 0x12_56);
/// ```
#[doc(hidden)]
#[macro_export]
macro_rules! __kernel_level {
    () => {
        __RAWBUF_KERNEL_LEVEL
    };
}

#[cfg(all(target_arch = "x86_64", target_feature = "sse2", not(any(miri, target_env = "sgx"))))]
#[doc(hidden)]
#[macro_export]
macro_rules! __with_or_without_levels {
    ($with:tt $without:tt) => {
        $with
    };
}

#[cfg(not(all(
    target_arch = "x86_64",
    target_feature = "sse2",
    not(any(miri, target_env = "sgx"))
)))]
#[doc(hidden)]
#[macro_export]
macro_rules! __with_or_without_levels {
    ($with:tt $without:tt) => {
        $without
    };
}

/// What the attribute's output uses. Not part of the API.
#[doc(hidden)]
pub mod __private {
    pub use crate::cpu::dispatch::*;

    /// Returns an empty slice, of which the compiler does not know that.
    #[inline(always)]
    pub fn no_items() -> &'static mut [u32] {
        core::hint::black_box(&mut [])
    }
}
