//! What the fuzz targets check. Each check takes arbitrary bytes, and panics on a fault.

pub mod arrays;
pub mod buffers;
pub mod cursor;
pub mod gpu;
mod input;
pub mod packing;
pub mod patch;
pub mod ring;
mod storage;
pub mod strided;
pub mod uploads;

/// Makes a check a fuzz target. Outside `cargo fuzz` it makes a program that replays input files.
#[macro_export]
macro_rules! target {
    ($check:path) => {
        #[cfg(fuzzing)]
        libfuzzer_sys::fuzz_target!(|input: &[u8]| $check(input));

        #[cfg(not(fuzzing))]
        fn main() -> std::io::Result<()> {
            $crate::replay($check)
        }
    };
}

/// Runs `check` on each file named on the command line.
pub fn replay(check: fn(&[u8])) -> std::io::Result<()> {
    std::env::args_os().skip(1).try_for_each(|path| std::fs::read(path).map(|input| check(&input)))
}
