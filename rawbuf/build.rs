//! Finds out whether a sanitizer checks memory accesses. Stable Rust cannot ask that with `cfg`.

fn main() {
    let sanitizers = std::env::var("CARGO_CFG_SANITIZE").unwrap_or_default();
    let checks_accesses =
        |name: &str| name.ends_with("address") || ["memory", "thread", "dataflow"].contains(&name);
    if sanitizers.split(',').any(checks_accesses) {
        println!("cargo::rustc-cfg=rawbuf_sanitized");
    }
    println!("cargo::rerun-if-changed=build.rs");
}
