//! Hot reload, and parameters without types.

use rawbuf::ErrorKind;
use rawbuf::gpu::{
    ConstantBuffer, Hlsl, Layout, LayoutErrorKind, Matrix, RowMatrix, RuleKind, Shader, Std140,
    Vector, Wgsl,
};
use rawbuf_tests::assert_mentions;

use super::allocates_nothing;

fn material(source: &str) -> ConstantBuffer<Wgsl> {
    let shader = Shader::from_wgsl(&format!(
        "enable f16; {source} @group(0) @binding(0) var<storage> m: M;"
    ))
    .unwrap();
    ConstantBuffer::new(shader.block("m").unwrap().layout.clone()).unwrap()
}

#[test]
fn values_follow_their_names_and_the_rest_is_reported() {
    let mut old = material(
        "struct L { color: vec3f, range: f32, cone: f32 }
        struct M { gloss: f32, _pad0: f32, tint: vec3f, mode: u32, lights: array<L, 4>, ids: array<i32, 2> }",
    );
    let paths: Vec<_> = old.parameters().collect();
    for (index, (path, layout)) in paths.iter().enumerate() {
        old.set_numbers(path, &vec![index as f64 + 1.0; layout.size() / 4]).unwrap();
    }
    let mut new = material(
        "struct Lamp { range: f32, fresh: f32, color: vec3f }
        struct M { ids: array<i32, 3>, lights: array<Lamp, 2>, mode: f32, tint: vec3f }",
    );
    new.set_numbers("lights[1].fresh", &[0.5]).unwrap();
    new.flush(4, |_, _| {}).unwrap();
    let dropped: Vec<_> = new.carry_over(&old).iter().map(ToString::to_string).collect();
    assert_eq!(
        dropped,
        [
            "`gloss` was `f32`, and is gone",
            "`mode` was `u32`, and is now `f32`",
            "`lights[].cone` was `f32`, and is gone",
            "`lights[2..4]` was `L`, and is gone",
        ]
    );
    let now: Vec<_> = new
        .parameters()
        .map(|(path, _)| format!("{path}={}", new.numbers(&path).unwrap()[0]))
        .collect();
    assert_eq!(
        now.join(" "),
        "ids[0]=16 ids[1]=17 ids[2]=0 lights[0].range=5 lights[0].fresh=0 lights[0].color=4 \
        lights[1].range=8 lights[1].fresh=0.5 lights[1].color=7 mode=0 tint=2"
    );
    assert!(new.is_dirty());
    assert!(new.set(old.parameter::<f32>("gloss").unwrap(), &1.0).is_err());
}

#[test]
fn a_matrix_keeps_its_value_across_rules_and_orders() {
    let columns = Layout::builder(RuleKind::Std140, "M")
        .member_of::<Matrix<f32, 3, 2>>("turn")
        .member_of::<bool>("lit");
    let mut old = ConstantBuffer::<Std140>::new(columns.build().unwrap()).unwrap();
    old.set(
        old.parameter("turn").unwrap(),
        &Matrix::from([[1.0_f32, 2.0], [3.0, 4.0], [5.0, 6.0]]),
    )
    .unwrap();
    old.set(old.parameter("lit").unwrap(), &true).unwrap();
    let rows = Layout::builder(RuleKind::Hlsl, "M")
        .member_of::<u32>("lit")
        .member_of::<RowMatrix<f32, 3, 2>>("turn");
    let mut new = ConstantBuffer::<Hlsl>::new(rows.build().unwrap()).unwrap();
    assert_eq!(new.carry_over(&old), []);
    assert_eq!(new.numbers("turn").unwrap(), [1.0, 2.0, 3.0, 4.0, 5.0, 6.0]);
    assert_eq!(super::floats(&new.as_bytes()[16..]), [1.0, 3.0, 5.0, 0.0, 2.0, 4.0, 6.0, 0.0]);
    assert_eq!(new.numbers("lit").unwrap(), [1.0]);
    assert!(old.set_numbers("lit", &[2.0]).is_err());

    let byte = Layout::builder(RuleKind::Metal, "M").member_of::<bool>("lit").build().unwrap();
    let mut metal = ConstantBuffer::<rawbuf::gpu::Metal>::new(byte).unwrap();
    assert_eq!((metal.carry_over(&old).len(), metal.as_bytes()[0]), (1, 1));
    old.set_numbers("lit", &[0.0]).unwrap();
    assert_eq!((old.carry_over(&metal), old.numbers("lit").unwrap()), (vec![], vec![1.0]));
}

#[test]
fn members_without_names_are_not_guessed_at() {
    let mut old = material("struct M { _0: f32, _1: f32 }");
    old.set_numbers("_1", &[2.0]).unwrap();
    // The two may have changed places, although the layouts are equal.
    let mut new = material("struct M { _0: f32, _1: f32 }");
    assert_eq!((new.carry_over(&old).len(), new.numbers("_1").unwrap()), (2, vec![0.0]));
    assert_eq!(material("struct M { _0: f32, _1: f32, _2: f32 }").carry_over(&old).len(), 2);
}

#[test]
fn numbers_that_a_type_cannot_hold_are_refused_whole() {
    let mut buffer = material("struct M { a: vec2u, b: i32, c: f16, d: f32, e: array<f32, 2> }");
    buffer.flush(4, |_, _| {}).unwrap();
    for (path, numbers, words) in [
        ("a", &[1.0, -1.0][..], &["-1", "`a`", "vec2<u32>"][..]),
        ("a", &[1.0], &["2 numbers, not 1"]),
        ("b", &[0.5], &["0.5", "i32"]),
        ("b", &[f64::NAN], &["NaN"]),
        ("b", &[2147483648.0], &["i32"]),
        ("c", &[1e5], &["f16"]),
        ("d", &[1e39], &["f32"]),
        ("e", &[1.0, 2.0], &["[f32; 2]", "name a scalar"]),
        ("dd", &[1.0], &["the nearest is `d`"]),
    ] {
        assert_mentions(&buffer.set_numbers(path, numbers).unwrap_err().to_string(), words);
    }
    assert!(!buffer.is_dirty());
    for (path, number) in [("b", -2147483648.0), ("c", -0.25), ("d", f64::INFINITY)] {
        buffer.set_numbers(path, &[number]).unwrap();
        assert_eq!(buffer.numbers(path).unwrap(), [number]);
    }
}

#[test]
fn part_of_an_array_is_set_in_one_call() {
    let mut buffer = material("struct M { count: u32, bones: array<mat4x4f, 64> }");
    buffer.flush(4, |_, _| {}).unwrap();
    let bones = buffer.array::<Matrix<f32, 4, 4>>("bones").unwrap();
    let pose = [1.0, 0.0, 3.0].map(|value| Matrix::from([[value; 4]; 4]));
    assert_eq!(buffer.set_slice(bones, 62, &pose).unwrap_err().kind(), ErrorKind::OutOfBounds);
    assert!(buffer.set_slice(bones, usize::MAX, &pose).is_err() && !buffer.is_dirty());
    allocates_nothing(|| buffer.set_slice(bones, 61, &pose).unwrap());
    let mut ranges = Vec::new();
    buffer.flush(4, |offset, bytes| ranges.push((offset, bytes.len()))).unwrap();
    assert_eq!(ranges, [(16 + 61 * 64, 64), (16 + 63 * 64, 64)]);
    assert_eq!(buffer.numbers("bones[63]").unwrap(), [3.0; 16]);

    assert_eq!(
        buffer.array::<Vector<f32, 4>>("bones").unwrap_err().kind(),
        LayoutErrorKind::Mismatch
    );
    assert_mentions(&buffer.array::<u32>("count").unwrap_err().to_string(), &["not an array"]);
}
