//! WebAssembly without an operating system, as a browser runs it.

use rawbuf_tests::{Scratch, cross_folder, succeed};

#[test]
#[ignore = "needs Node.js and Rust's library for WebAssembly"]
fn frames_need_no_clock() {
    let scratch = Scratch::default();
    scratch.package(
        "browser",
        "[lib]\npath = 'lib.rs'\ncrate-type = ['cdylib']\n[dependencies]
        rawbuf = { path = '$REPOSITORY/rawbuf', default-features = false, features = ['std'] }",
    );
    scratch.write("lib.rs", LIBRARY);
    succeed(scratch.cross_cargo().args(["build", "--target", "wasm32-unknown-unknown"]));
    scratch.write(
        "run.cjs",
        "const compiled = new WebAssembly.Module(require('fs').readFileSync(process.argv[2]));
        console.log(new WebAssembly.Instance(compiled).exports.frames_drawn());",
    );
    let module = cross_folder().join("wasm32-unknown-unknown/debug/browser.wasm");
    assert_eq!(succeed(scratch.command("node").arg("run.cjs").arg(module)), "3\n");
}

const LIBRARY: &str = r#"
    #[unsafe(no_mangle)]
    extern "C" fn frames_drawn() -> u32 {
        let (mut producer, mut consumer) = rawbuf::frames::queue(2, 64).unwrap();
        for _ in 0..3 {
            producer.begin().unwrap().publish();
            drop(consumer.receive().unwrap());
        }
        consumer.stats().frames as u32
    }"#;
