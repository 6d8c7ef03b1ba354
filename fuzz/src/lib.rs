//! What the fuzz targets check. Each check takes arbitrary bytes, and panics on a fault.

pub mod patch;

/// Makes a check a fuzz target. Outside `cargo fuzz` it makes a program that replays input files.
#[macro_export]
macro_rules! target {
    ($check:path) => {
        #[cfg(fuzzing)]
        libfuzzer_sys::fuzz_target!(|input: &[u8]| $check(input));

        #[cfg(not(fuzzing))]
        fn main() -> std::io::Result<()> {
            std::env::args_os()
                .skip(1)
                .try_for_each(|path| std::fs::read(path).map(|input| $check(&input)))
        }
    };
}
