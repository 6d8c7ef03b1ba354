//! What must not compile. Each case names its error, so that it cannot fail for a typo.

use rawbuf_tests::{Scratch, assert_mentions, output, packages_folder, text};

/// Builds each case as the body of a `main`. One that expects nothing must compile.
pub fn check_errors(name: &str, prelude: &str, cases: &[(&str, &[&str])]) {
    let scratch = Scratch::default();
    scratch.package(name, "[dependencies]\nrawbuf.path = '$REPOSITORY/rawbuf'\nbytemuck = { version = '1', features = ['derive'] }");
    for (index, (body, _)) in cases.iter().enumerate() {
        scratch.write(
            &format!("src/bin/{name}{index}.rs"),
            format!("#![allow(unused)] {prelude} fn main() {{ {body} }}"),
        );
    }
    for (index, (body, expected)) in cases.iter().enumerate() {
        let result = output(scratch.cargo(&packages_folder()).args([
            "build",
            "--bin",
            &format!("{name}{index}"),
        ]));
        let messages = text(&result.stderr);
        assert_eq!(result.status.success(), expected.is_empty(), "{body}\n{messages}");
        assert_mentions(&messages, expected);
    }
}

#[test]
fn unsound_uses_of_buffers() {
    let prelude = "use rawbuf::*;
        #[derive(Clone, Copy, bytemuck::AnyBitPattern)] #[repr(C)] struct Padded(u8, u32);
        fn new() -> SafeRawBuffer<'static> { SafeRawBuffer::zeroed(8).unwrap() }";
    check_errors(
        "unsound",
        prelude,
        &[
            ("new().read::<Padded>(0); new().view::<Padded>(0, 1); new().write(0, true);", &[]),
            ("new().write(0, Padded(1, 2));", &["E0277", "NoUninit"]),
            (
                "unsafe { new().as_raw_mut().write_slice(0, &[Padded(1, 2)]) };",
                &["E0277", "NoUninit"],
            ),
            ("new().view_mut::<Padded>(0, 1);", &["E0277", "Pod"]),
            ("new().read::<&u8>(0);", &["E0277"]),
            ("new().view::<bool>(0, 1);", &["E0277"]),
            ("SafeRawBuffer::pin(&mut [true]);", &["E0277", "Pod"]),
            ("ReadOnlyBuffer::pin(&[std::cell::Cell::new(1_u8)]);", &["E0277"]),
            ("new().as_raw().read::<u8>(9);", &["E0133"]),
            ("let b = { let mut a = [0_u8]; SafeRawBuffer::pin(&mut a) }; b.len();", &["E0597"]),
            (
                "let mut b = new(); let v = b.view::<u8>(0, 8).unwrap(); b.resize(99); v[0];",
                &["E0502"],
            ),
            ("let mut b = new(); let p = b.slice_mut(..).unwrap(); drop(b); p.len();", &["E0505"]),
            (
                "let mut d = DataBuffer::<u8>::new(); let f = d.field::<u8>(0).unwrap(); d.push(1); f.len();",
                &["E0502"],
            ),
            (
                "trait Mine: Buffer {} impl Readable for dyn Mine { fn as_bytes(&self) -> &[u8] { &[] } }",
                &["E0277", "seals::Readable"],
            ),
            (
                "trait Mine: Readable {} impl Writable for dyn Mine { fn as_write_only(&mut self) -> WriteOnlyBuffer<'_> { todo!() } }",
                &["E0277", "seals::Writable"],
            ),
            ("stub! { room = 32; extern \"C\" fn f(p: *const u8) -> u8 { *p } }", &["E0133"]),
            (
                "stub! { room = 32; extern \"C\" fn unsafe f(p: *const u8) -> u8 { *p } }",
                &["no rules"],
            ),
            (
                "stub!(@ 32, [unsafe] fn f(p: *const u8) -> u8 { *p }); f(0 as _);",
                &["call to unsafe function"],
            ),
            ("__stub_around!(s, n, 32, x, () { } #[cfg(any())] fn x());", &["no rules"]),
            (
                "macro_rules! concat { ($($t:tt)*) => { compile_error!(\"captured\") } } stub! { room = 32; extern \"C\" fn f() {} }",
                &[],
            ),
            ("ReadOnlyBuffer::pin(b\"a\").write(0, 1_u8);", &["E0599"]),
            ("ReadOnlyBuffer::pin(b\"a\").as_mut_ptr();", &["E0599"]),
            ("WriteOnlyBuffer::pin(&mut [0_u8]).read::<u8>(0);", &["E0599"]),
            ("new().copy_from(0, &WriteOnlyBuffer::pin(&mut [0_u8]), ..);", &["E0277", "Readable"]),
            ("fn f(s: &SharedBuffer) { s.as_bytes(); }", &["E0599"]),
            (
                "fn f(s: &SharedBuffer) { std::thread::scope(|t| { t.spawn(|| s.len()); }); }",
                &["E0277", "shared between threads"],
            ),
            (
                "let r = std::rc::Rc::new(1); unsafe { SafeRawBuffer::from_foreign(0 as _, 0, move |_, _| drop(r)) };",
                &["E0277", "sent between threads"],
            ),
        ],
    );
}

#[test]
fn misuses_of_batches() {
    let prelude = "use rawbuf::gpu::*; fn new() -> UploadRing<[u8; 64]> { UploadRing::new([0; 64], 16).unwrap() }";
    check_errors(
        "batches",
        prelude,
        &[
            (
                "new().push_each::<Std430, _>([vec![1_u32]]);",
                &["run-time-length array", "push each by itself"],
            ),
            (
                "let mut r = new(); let s = r.reserve(1, 4).unwrap(); r.finish_frame(1); drop(s);",
                &["E0499"],
            ),
            ("let b = new().reserve(1, 4).unwrap().into_buffer(); b.len();", &["E0716"]),
        ],
    );
}
