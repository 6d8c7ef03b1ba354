//! The types that engines already have: wrappers, flags, other math libraries and `Pod` structs.

use rawbuf::gpu::{self, *};
use rawbuf_tests::assert_mentions;

use super::floats;

fn block(members: &str) -> Layout {
    let source =
        format!("struct Data {{ {members} }} @group(0) @binding(0) var<storage> data: Data;");
    Shader::from_wgsl(&source).unwrap().blocks()[0].layout.clone()
}

fn words(bytes: &[u8]) -> Vec<u32> {
    bytemuck::pod_collect_to_vec(bytes)
}

#[derive(GpuData, Debug, PartialEq)]
struct Between<T>(u32, T, u32);

#[test]
fn a_wrapper_is_a_struct_unless_it_is_transparent() {
    #[derive(GpuData)]
    struct Plain(u32);
    #[derive(GpuData, Debug, PartialEq)]
    #[gpu(transparent)]
    struct Id(u32);
    bitflags::bitflags! {
        #[derive(GpuData, Debug, PartialEq)]
        #[gpu(transparent)]
        struct Flags: u32 { const LIT = 1; const WET = 4; }
    }
    assert_eq!(
        words(&gpu::to_bytes::<Std140, _>(&Between(1, Plain(2), 3))),
        [1, 0, 0, 0, 2, 0, 0, 0, 3, 0, 0, 0]
    );
    assert_eq!(words(&gpu::to_bytes::<Std140, _>(&Between(1, Id(2), 3))), [1, 2, 3, 0]);
    let flagged = Between(1, Flags::WET | Flags::from_bits_retain(8), 3);
    let bytes = gpu::to_bytes::<Std140, _>(&flagged);
    assert_eq!(words(&bytes), [1, 12, 3, 0]);
    assert_eq!(gpu::read::<Std140, _>(&bytes, 0), Ok(flagged));

    let shader = block("a: u32, b: u32, c: u32");
    shader.check::<Wgsl, Between<Id>>().unwrap();
    assert_mentions(
        &shader.check::<Std140, Between<Plain>>().unwrap_err().to_string(),
        &["#[gpu(transparent)]"],
    );
}

#[test]
fn another_librarys_type_takes_one_attribute() {
    #[derive(Clone, Debug, PartialEq)]
    struct Point(f32, f32, f32);
    impl From<Point> for [f32; 3] {
        fn from(Point(x, y, z): Point) -> Self {
            [x, y, z]
        }
    }
    impl From<[f32; 3]> for Point {
        fn from([x, y, z]: [f32; 3]) -> Self {
            Self(x, y, z)
        }
    }
    #[derive(GpuData, Debug, PartialEq)]
    struct Path {
        #[gpu(as = Vector<f32, 3>)]
        start: Point,
        speed: f32,
        #[gpu(as = Vec<Vector<f32, 3>>)]
        rest: Vec<Point>,
    }
    let path =
        Path { start: Point(1.0, 2.0, 3.0), speed: 4.0, rest: vec![Point(5.0, 6.0, 7.0); 2] };
    let bytes = gpu::to_bytes::<Wgsl, _>(&path);
    assert_eq!(floats(&bytes), [1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 0.0, 5.0, 6.0, 7.0, 0.0]);
    assert_eq!(gpu::read::<Wgsl, _>(&bytes, 0), Ok(path));

    #[derive(GpuData)]
    struct Clock {
        #[gpu(as = f32, with = std::time::Duration::as_secs_f32)]
        time: std::time::Duration,
    }
    assert_eq!(
        floats(&gpu::to_bytes::<Wgsl, _>(&Clock { time: std::time::Duration::from_millis(1500) })),
        [1.5]
    );
}

#[test]
fn small_and_wide_integers_lie_where_their_rule_puts_them() {
    #[derive(GpuData, Debug, PartialEq)]
    struct Mixed(u8, i16, Vector<u8, 3>, u64, i8);
    fn offsets<R: Rule>() -> [usize; 5] {
        let layout = Layout::of::<R, Mixed>().unwrap();
        ["_0", "_1", "_2", "_3", "_4"].map(|name| layout.find(name).unwrap().0)
    }
    assert_eq!([offsets::<Std430>(), offsets::<Scalar>()], [[0, 2, 4, 8, 16]; 2]);
    assert_eq!(offsets::<Metal>(), [0, 2, 4, 8, 16]);
    let mixed = Mixed(1, -2, [3, 4, 5].into(), 1 << 40, -7);
    assert_eq!(gpu::read::<Std430, _>(&gpu::to_bytes::<Std430, _>(&mixed), 0), Ok(mixed));
    for refused in [Layout::of::<Wgsl, Mixed>(), Layout::of::<Hlsl, Mixed>()] {
        assert_eq!(refused.unwrap_err().kind(), LayoutErrorKind::Forbidden);
    }
}

#[test]
fn a_length_member_counts_the_last_array() {
    #[derive(GpuData)]
    struct Lights {
        count: ArrayLength,
        ranges: Vec<u32>,
    }
    assert_eq!(
        words(&gpu::to_bytes::<Wgsl, _>(&Lights { count: ArrayLength, ranges: vec![7, 8] })),
        [2, 7, 8]
    );
    block("count: u32, ranges: array<u32>").check::<Wgsl, Lights>().unwrap();
}

#[test]
fn a_structured_buffer_pads_a_nested_struct_as_c_does() {
    #[derive(GpuData)]
    struct Inner(f64, f32);
    #[derive(GpuData)]
    struct Outer(Inner, f32, Vector<f32, 3>);
    let layout = Layout::of::<Structured, Outer>().unwrap();
    assert_eq!(
        (layout.find("_1").unwrap().0, layout.find("_2").unwrap().0, layout.size()),
        (16, 20, 32)
    );
}

#[test]
fn a_pod_struct_is_checked_as_it_lies_in_memory() {
    #[derive(GpuData, Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
    #[repr(C)]
    struct Tight {
        position: Vector<f32, 3>,
        color: Vector<f32, 3>,
    }
    #[derive(GpuData, Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
    #[repr(C)]
    struct Padded {
        position: Vector<f32, 3>,
        #[gpu(skip)]
        gap: u32,
        color: Vector<f32, 3>,
        #[gpu(skip)]
        tail: u32,
    }
    let shader = block("position: vec3f, color: vec3f");
    shader.check::<Wgsl, Tight>().unwrap();
    assert_mentions(
        &shader.check_pod::<Wgsl, Tight>().unwrap_err().to_string(),
        &["`Tight.color` is at offset 12", "reads it at 16"],
    );
    shader.check_pod::<Wgsl, Padded>().unwrap();
    assert!(block("normal: mat3x3f").check_pod::<Wgsl, Matrix<f32, 3, 3>>().is_err());
}

#[test]
fn rows_of_vectors_match_a_matrix_of_the_same_bytes() {
    #[derive(GpuData)]
    struct Data<T>(T);
    block("m: mat3x4f").check::<Wgsl, Data<[Vector<f32, 4>; 3]>>().unwrap();
    block("m: array<vec4f, 3>").check::<Wgsl, Data<Matrix<f32, 3, 4>>>().unwrap();
    assert!(block("m: mat4x3f").check::<Wgsl, Data<[Vector<f32, 4>; 3]>>().is_err());
}
