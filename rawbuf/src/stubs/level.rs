//! The CPU level that a program was patched for, and the one that it uses.

use super::operations::{level_code, level_code_in_use};
use crate::cpu::Cpu;

/// The level that the calling code was patched for, which every CPU that runs it must have.
///
/// `None` if it was not patched, or has no stubs: the feature `stubs` is off, or the target has
/// none. The question itself runs on any CPU, so a program can ask before its first copy:
///
/// ```
/// if let Some(level) = rawbuf::patched_level() {
///     assert!(level.is_supported(), "this program needs an {level} CPU");
/// }
/// ```
#[inline]
pub fn patched_level() -> Option<Cpu> {
    from_code(level_code())
}

/// The level whose code runs on this CPU: [`patched_level`], or a higher one that the CPU and the
/// operating system have. `None` if the program was not patched, or has no stubs.
///
/// ```
/// match rawbuf::level_in_use() {
///     Some(level) => println!("copies use {level}"),
///     None => println!("copies are plain ones"),
/// }
/// ```
#[inline]
pub fn level_in_use() -> Option<Cpu> {
    from_code(level_code_in_use())
}

#[inline]
fn from_code(code: usize) -> Option<Cpu> {
    match code {
        0 => None,
        1 => Some(Cpu::X86_64),
        2 => Some(Cpu::X86_64V2),
        3 => Some(Cpu::X86_64V3),
        4 => Some(Cpu::X86_64V4),
        8 => Some(Cpu::Armv8A),
        _ => Some(Cpu::Unknown),
    }
}
