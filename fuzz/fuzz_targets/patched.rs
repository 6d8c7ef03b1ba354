//! Fuzzes the patched stubs between guard pages, since a sanitizer cannot see inside assembly.
//!
//! The program patches a copy of itself and becomes that copy. `RAWBUF_FUZZ_CPU` sets the level.
#![cfg_attr(fuzzing, no_main)]

use std::env;
use std::process::Command;

use rawbuf_patcher::{Cpu, Patcher};

fn become_patched() {
    let cpu =
        env::var("RAWBUF_FUZZ_CPU").map_or(Ok(Cpu::Native), |name| name.parse()).expect("a level");
    let original = env::current_exe().expect("this program");
    let copy = original.with_extension(cpu.name());
    Patcher::new().cpu(cpu).patch_to(original, &copy).expect("a patched copy");
    let mut command = Command::new(copy);
    command.args(env::args_os().skip(1));
    #[cfg(unix)]
    panic!("{}", std::os::unix::process::CommandExt::exec(&mut command));
    #[cfg(not(unix))]
    std::process::exit(command.status().expect("the copy runs").code().unwrap_or(1));
}

#[cfg(fuzzing)]
libfuzzer_sys::fuzz_target!(
    init: if rawbuf::patched_level().is_none() { become_patched() },
    |input: &[u8]| rawbuf_fuzz::buffers::check_guarded(input)
);

#[cfg(not(fuzzing))]
fn main() -> std::io::Result<()> {
    if rawbuf::patched_level().is_none() {
        become_patched();
    }
    rawbuf_fuzz::replay(rawbuf_fuzz::buffers::check_guarded)
}
