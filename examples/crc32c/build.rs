//! Compiles the donor with the flags that it needs, which the rest of the program does not get.

fn main() {
    let is_arm = std::env::var("CARGO_CFG_TARGET_ARCH").is_ok_and(|arch| arch == "aarch64");
    let objects = cc::Build::new()
        .file("donor.c")
        .opt_level_str("s")
        .flag(if is_arm { "-march=armv8-a+crc" } else { "-msse4.2" })
        .compile_intermediates();
    println!("cargo:rerun-if-changed=donor.c");
    rawbuf_patcher::Build::new().with(&objects[0]).after_link();
}
