//! Compiles the donor with the flags that it needs, which the rest of the program does not get.

use std::env;

use rawbuf_patcher::{Build, Cpu};

fn main() {
    println!("cargo:rerun-if-changed=donor.c");
    let compile = |flag: &str| {
        cc::Build::new()
            .file("donor.c")
            .opt_level_str("s")
            .flag(flag)
            .compile_intermediates()
            .remove(0)
    };
    let is_listed = |variable: &str, value: &str| {
        env::var(variable).is_ok_and(|list| list.split(',').any(|item| item == value))
    };

    let mut build = Build::new();
    if is_listed("CARGO_CFG_TARGET_ARCH", "x86_64") {
        // Older CPUs keep the table.
        build.with_for(Cpu::X86_64V2, compile("-msse4.2"));
    } else if is_listed("CARGO_CFG_TARGET_ARCH", "aarch64")
        && is_listed("CARGO_CFG_TARGET_FEATURE", "crc")
    {
        // AArch64 has no level for this instruction, so the target itself must promise it.
        build.with(compile("-march=armv8-a+crc"));
    }
    build.after_link();
}
