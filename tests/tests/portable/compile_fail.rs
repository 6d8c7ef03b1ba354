//! What must not compile. Each case names its error, so that it cannot fail for a typo.

use std::collections::{HashMap, HashSet};

use rawbuf_tests::{Scratch, assert_mentions, output, target_folder, text};
use serde_json::Value;

/// Builds each case as the body of a `main`, all in one run of cargo. One that expects nothing must compile.
pub fn check_errors(name: &str, prelude: &str, cases: &[(&str, &[&str])]) {
    let scratch = Scratch::default();
    scratch.package(
        name,
        "[dependencies]\nrawbuf = { path = '$REPOSITORY/rawbuf', features = ['export', 'jobs', 'kernels'] }
        bytemuck = { version = '1', features = ['derive'] }\n[profile.dev]\ndebug = false",
    );
    for (index, (body, _)) in cases.iter().enumerate() {
        scratch.write(
            &format!("src/bin/{name}{index}.rs"),
            format!("#![allow(unused)] {prelude} fn main() {{ {body} }}"),
        );
    }
    let mut cargo = scratch.cargo(&target_folder().join("tmp/errors"));
    let result = output(cargo.args(["build", "--bins", "--keep-going", "--message-format=json"]));
    let (mut built, mut messages) = (HashSet::new(), HashMap::<String, String>::new());
    for line in text(&result.stdout).lines() {
        let event: Value = serde_json::from_str(line).unwrap();
        let target = event["target"]["name"].as_str().unwrap_or_default().to_owned();
        if event["reason"] == "compiler-artifact" {
            built.insert(target);
        } else if let Some(message) = event["message"]["rendered"].as_str() {
            *messages.entry(target).or_default() += message;
        }
    }
    assert!(built.contains("rawbuf"), "{}", text(&result.stderr));
    for (index, (body, expected)) in cases.iter().enumerate() {
        let case = format!("{name}{index}");
        let messages = messages.remove(&case).unwrap_or_default();
        assert_eq!(built.contains(&case), expected.is_empty(), "{body}\n{messages}");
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
            (
                "let v = { let b = ReadOnlyBuffer::from(new()); b.view::<u8>(0, 1).unwrap() }; v[0];",
                &["E0597"],
            ),
            ("let b = ReadOnlyBuffer::from(new()); let copy = b; b.len();", &["E0382"]),
            (
                "let b = { let mut a = [0_u8]; ReadOnlyBuffer::from(SafeRawBuffer::pin(&mut a)) }; b.len();",
                &["E0597"],
            ),
            ("Cursor::new(ReadOnlyBuffer::from(new())).view::<u8>(1);", &["E0599"]),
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

#[test]
fn borrows_and_threads_in_jobs() {
    let prelude = "use rawbuf::jobs::*; use std::rc::Rc; fn send(_: impl Send) {}";
    let with_schedule = |rest: &str| {
        format!(
            "let mut v = vec![0_u8; 8]; let mut kept = None::<&mut [u8]>; let mut s = Schedule::new(); let r = s.share(\"v\", &mut v); {rest}"
        )
    };
    let cases: [(String, &[&str]); 11] = [
        ("let n = Rc::new(1); s.job(\"a\").run_here(r.write(..), move |x| x[0] = *n); s.finish(); v[0];", &[][..]),
        ("v[0] = 1; s.finish();", &["E0499"]),
        ("drop(v); s.finish();", &["E0505"]),
        ("{ let n = 1; s.job(\"a\").run((), |()| drop(&n)); } s.finish();", &["E0597"]),
        ("s.job(\"a\").run(r.write(..), |x| kept = Some(x)); s.finish();", &["E0521"]),
        ("s.job(\"a\").run(r.read(..), |x| x[0] = 1);", &["E0594"]),
        ("let n = Rc::new(1); s.job(\"a\").run((), move |()| drop(n));", &["E0277", "sent between threads"]),
        ("let n = std::cell::Cell::new(1); s.job(\"a\").run_chunks(8, 1, (), move |_, ()| n.set(2));", &["E0277", "shared between threads"]),
        // It may hold a job that has to stay on its thread.
        ("send(s);", &["E0277", "sent between threads"]),
        ("fn longer<'a>(s: Schedule<'a>) -> Schedule<'static> { s }", &["lifetime may not live long enough"]),
        // Through this, a schedule could be given a borrow that is shorter than its own.
        ("fn shorter<'s, 'a: 's>(j: Job<'s, 'a>) -> Job<'s, 's> { j }", &["lifetime may not live long enough", "invariant"]),
    ]
    .map(|(rest, expected)| (with_schedule(rest), expected));
    check_errors(
        "jobs",
        prelude,
        &cases.each_ref().map(|(body, expected)| (body.as_str(), *expected)),
    );
}

#[test]
fn borrows_and_threads_in_frames_and_commands() {
    let prelude = "use rawbuf::{commands, frames}; fn send(_: impl Send) {}
        #[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)] #[repr(C)] struct Draw(u32);
        impl commands::Command for Draw { const KIND: u16 = 0; }
        fn lists() -> (frames::Producer, frames::Consumer) { frames::queue(2, 0).unwrap() }
        fn ring() -> (commands::Producer, commands::Consumer) { commands::ring(64).unwrap() }";
    check_errors(
        "handover",
        prelude,
        &[
            ("send(lists()); send(ring());", &[]),
            (
                "let (mut p, _) = lists(); let a = p.begin(); let b = p.begin(); drop(a);",
                &["E0499"],
            ),
            (
                "let (mut p, _) = lists(); let mut d = p.begin().unwrap(); let l = d.list_mut(); d.publish(); l.len();",
                &["E0505"],
            ),
            (
                "let (mut p, _) = lists(); let mut d = p.begin().unwrap(); let l = d.reserve(1, 1); d.push(&1_u8); drop(l);",
                &["E0499"],
            ),
            (
                "let (_, mut c) = lists(); let f = c.receive().unwrap(); let l = f.list(); drop(f); l.len();",
                &["E0505"],
            ),
            ("let (_, mut c) = lists(); let f = c.receive(); c.receive(); drop(f);", &["E0499"]),
            (
                "fn longer<'a>(f: frames::Frame<'a>) -> frames::Frame<'static> { f }",
                &["lifetime may not live long enough"],
            ),
            (
                "let (mut p, _) = lists(); let d = p.begin().unwrap(); std::thread::spawn(move || d.publish());",
                &["E0597"],
            ),
            (
                "let (mut p, _) = ring(); let a = p.begin(&Draw(1), 0); p.send(&Draw(2)); drop(a);",
                &["E0499"],
            ),
            (
                "let (mut p, _) = ring(); let mut d = p.begin(&Draw(1), 4).unwrap(); let b = d.payload_mut(); d.publish(); b.len();",
                &["E0505"],
            ),
            (
                "let (_, mut c) = ring(); let r = c.receive().unwrap(); let d = r.get::<Draw>(); drop(r); d.unwrap();",
                &["E0505"],
            ),
            (
                "fn longer<'a>(r: commands::Record<'a>) -> commands::Record<'static> { r }",
                &["lifetime may not live long enough"],
            ),
            // Each end belongs to one thread at a time.
            ("let (p, _) = ring(); p.clone();", &["E0599"]),
            (
                "let (mut p, _) = ring(); std::thread::scope(|t| for _ in 0..2 { t.spawn(|| p.send(&Draw(1))); });",
                &["E0499"],
            ),
        ],
    );
}

#[test]
fn an_encoder_stays_in_its_call() {
    let prelude = "use rawbuf::gpu::*; fn send(_: impl Send) {}";
    check_errors(
        "encoder",
        prelude,
        &[
            ("fn once(e: Encoder<'_>) { 1_u32.encode::<Std140>(e) }", &[]),
            (
                "fn twice(e: Encoder<'_>) { 1_u32.encode::<Std140>(e); 2_u32.encode::<Std140>(e) }",
                &["E0382"],
            ),
            (
                "fn longer(e: Encoder<'_>) -> Encoder<'static> { e }",
                &["lifetime may not live long enough"],
            ),
            ("fn away(e: Encoder<'_>) { send(e) }", &["E0277", "sent between threads"]),
            (
                "struct A; impl GpuData for A { const SHAPE: Shape = u32::SHAPE; fn encode<R: Rule>(&self, e: Encoder<'static>) {} }",
                &["E0308"],
            ),
        ],
    );
}
