//! The derive's features, and other crates' types.

use std::fmt::Debug;
use std::marker::PhantomData;

use rawbuf::gpu::{self, *};
use rawbuf::{ErrorKind, Pages, SafeRawBuffer};

use super::floats;

/// Encodes over old contents, and checks that the value reads back.
#[track_caller]
fn encoded<R: Rule, T: GpuRead + PartialEq + Debug>(value: &T) -> Vec<u8> {
    let mut bytes = vec![0xee; gpu::size_of_val::<R, T>(value)];
    assert_eq!(gpu::write::<R, T>(&mut bytes, 0, value).unwrap().range(), 0..bytes.len());
    assert_eq!(bytes, gpu::to_bytes::<R, T>(value));
    assert_eq!(gpu::read::<R, T>(&bytes, 0).as_ref(), Ok(value));
    bytes
}

#[test]
fn arrays_and_matrices_have_their_strides() {
    assert_eq!(
        floats(&encoded::<Std140, _>(&vec![1.0_f32, 2.0])),
        [1., 0., 0., 0., 2., 0., 0., 0.]
    );
    let square = Matrix::from([[1.0_f32, 2.0, 3.0], [4.0, 5.0, 6.0], [7.0, 8.0, 9.0]]);
    assert_eq!(
        floats(&encoded::<Std430, _>(&square)),
        [1., 2., 3., 0., 4., 5., 6., 0., 7., 8., 9., 0.]
    );

    let flat = Matrix::from([[1.0_f32, 2.0], [3.0, 4.0], [5.0, 6.0]]);
    assert_eq!(floats(&encoded::<WgslUniform, _>(&flat)), [1., 2., 3., 4., 5., 6.]);
    assert_eq!(
        floats(&encoded::<Std140, _>(&flat)),
        [1., 2., 0., 0., 3., 4., 0., 0., 5., 6., 0., 0.]
    );
    assert_eq!(encoded::<Hlsl, _>(&flat), encoded::<Std140, _>(&flat));
    assert_eq!(
        floats(&encoded::<Std140, _>(&RowMatrix::from(flat))),
        [1., 3., 5., 0., 2., 4., 6., 0.]
    );
}

#[test]
fn a_cbuffer_packs_into_the_tails_of_structs_and_arrays() {
    #[derive(GpuData)]
    struct Inner(Vector<f32, 4>, f32);
    #[derive(GpuData)]
    struct AfterStruct(Inner, f32);
    #[derive(GpuData)]
    struct AfterMatrices([RowMatrix<f32, 3, 2>; 2], f32);
    assert_eq!(gpu::offset_of::<Hlsl, AfterStruct>("_1"), 20);
    assert_eq!(gpu::offset_of::<Hlsl, AfterMatrices>("_1"), 60);
    assert_eq!(
        (gpu::size_of::<Hlsl, AfterStruct>(), gpu::size_of::<Scalar, AfterStruct>()),
        (32, 24)
    );
}

#[test]
fn a_small_uniform_has_a_binding_size() {
    #[derive(GpuData)]
    struct Time(f32);
    const SIZES: [usize; 2] =
        [gpu::size_of::<WgslUniform, Time>(), gpu::binding_size_of::<WgslUniform, Time>()];
    assert_eq!(SIZES, [4, 16]);
    assert_eq!(
        gpu::write::<WgslUniform, _>(&mut [0; 16], 0, &Time(1.0)).unwrap().binding_size(),
        16
    );
}

#[test]
fn generics_enums_skips_and_placements() {
    #[derive(GpuData, Debug, PartialEq)]
    #[repr(i8)]
    enum Mode {
        Back = -1,
        Front = 7,
    }
    #[derive(GpuData, Debug, PartialEq)]
    #[gpu(align = 16)]
    struct Padded<T, const N: usize, Tag>([T; N], #[gpu(skip)] PhantomData<Tag>);
    #[derive(GpuData, Debug, PartialEq)]
    struct Block {
        #[gpu(skip)]
        label: String,
        #[gpu(size = 8)]
        r#type: Mode,
        #[gpu(offset = 3 * 4)]
        out: Mode,
        items: [Padded<u32, 1, String>; 2],
    }
    let block = Block {
        label: String::new(),
        r#type: Mode::Back,
        out: Mode::Front,
        items: [5, 6].map(|item| Padded([item], PhantomData)),
    };
    let mut bytes = encoded::<Scalar, _>(&block);
    assert_eq!(bytes, [-1, 0, 0, 7, 5, 0, 0, 0, 6, 0, 0, 0].map(i32::to_ne_bytes).concat());
    assert_eq!(gpu::offset_of::<Std430, Block>("type"), 0);

    bytes[12] = 8;
    let error = gpu::read::<Scalar, Block>(&bytes, 0).unwrap_err();
    assert_eq!((error.kind(), error.offset()), (ErrorKind::InvalidValue, Some(12)));
}

#[test]
fn a_run_time_array_has_no_phantom_element_and_no_stale_tail() {
    #[derive(GpuData, Debug, PartialEq)]
    struct Owned {
        tint: Vector<f32, 4>,
        items: Vec<f32>,
    }
    #[derive(GpuData)]
    struct Borrowed<'a> {
        tint: Vector<f32, 4>,
        items: &'a [f32],
        #[gpu(skip)]
        _no_default: &'a std::fs::Metadata,
    }
    let metadata = std::fs::metadata(".").unwrap();
    let mut buffer = [0xee; 64];
    for count in [5, 1, 0] {
        let (tint, items) = ([1.0; 4].into(), vec![count as f32; count]);
        let written = gpu::write::<Wgsl, _>(
            &mut buffer,
            8,
            &Borrowed { tint, items: &items, _no_default: &metadata },
        )
        .unwrap();
        assert_eq!((written.range(), written.count()), (8..24 + 4 * count, count));
        assert_eq!(buffer[written.range()], encoded::<Wgsl, _>(&Owned { tint, items }));
    }
}

#[test]
fn a_value_that_does_not_fit_changes_nothing() {
    let mut buffer = [7; 40];
    for offset in [9, usize::MAX] {
        let error = gpu::write::<Std140, [f32]>(&mut buffer, offset, &[1.0, 2.0]).unwrap_err();
        assert_eq!((error.kind(), error.requested()), (ErrorKind::OutOfBounds, Some(32)));
    }
    assert_eq!(buffer, [7; 40]);
    assert!(gpu::read::<Std140, [f32; 3]>(&buffer, 0).is_err());
}

#[test]
fn glam_mint_and_half() {
    use glam::{Affine3A, BVec2, Mat3, Mat3A, Quat, Vec3, Vec3A};
    #[derive(GpuData, Debug, PartialEq)]
    struct Mixed(Vec3A, f32, Quat, Mat3A, mint::RowMatrix2x3<f32>, mint::Point2<f32>);
    let columns = Mat3::from_cols_array(&[1., 2., 3., 4., 5., 6., 7., 8., 9.]);
    let mixed = Mixed(
        Vec3A::new(1., 2., 3.),
        4.,
        Quat::IDENTITY,
        columns.into(),
        [[1., 2., 3.], [4., 5., 6.]].into(),
        [8., 9.].into(),
    );
    assert_eq!(
        floats(&encoded::<Scalar, _>(&mixed)),
        [
            1., 2., 3., 4., 0., 0., 0., 1., 1., 2., 3., 4., 5., 6., 7., 8., 9., 1., 2., 3., 4., 5.,
            6., 8., 9.
        ]
    );
    assert_eq!(
        floats(&encoded::<Scalar, _>(&Affine3A::from_translation(Vec3::splat(5.0))))[9..],
        [5.0; 3]
    );
    assert_eq!(encoded::<Metal, _>(&BVec2::new(false, true)), [0, 1]);
    assert_eq!(
        encoded::<Metal, _>(&Vector::from([half::f16::ONE; 3])),
        [0x3c00_u16, 0x3c00, 0x3c00, 0].map(u16::to_ne_bytes).concat()
    );
    assert_eq!(
        Layout::of::<Std140, mint::ColumnMatrix2x3<f32>>().unwrap().to_string(),
        "mat3x2<f32>"
    );
}

#[test]
fn a_lying_implementation_panics_and_stays_in_its_bytes() {
    struct TooBig;
    impl GpuData for TooBig {
        const SHAPE: Shape = f32::SHAPE;
        fn encode<R: Rule>(&self, out: Encoder<'_>) {
            [1.0_f64; 100].encode::<R>(out);
        }
    }
    struct TooMany(usize);
    impl GpuData for TooMany {
        const SHAPE: Shape = <[f32]>::SHAPE;
        fn encode<R: Rule>(&self, out: Encoder<'_>) {
            vec![1.0_f32; 9999].encode::<R>(out);
        }
        fn runtime_len(&self) -> usize {
            self.0
        }
    }
    let guarded = || SafeRawBuffer::map_anonymous(4, Pages::GuardedEnd).unwrap();
    assert!(
        std::panic::catch_unwind(|| gpu::write::<Std430, _>(&mut guarded(), 0, &[TooBig])).is_err()
    );
    assert!(
        std::panic::catch_unwind(|| gpu::write::<Std430, _>(&mut guarded(), 0, &TooMany(1)))
            .is_err()
    );
    assert!(gpu::write::<Std430, _>(&mut guarded(), 0, &TooMany(usize::MAX / 4 + 2)).is_err());
}

#[test]
fn a_layout_assertion_names_what_differs() {
    #[derive(GpuData)]
    struct Light {
        power: f32,
        color: Vector<f32, 3>,
    }
    #[derive(GpuData)]
    struct Counted {
        len: gpu::ArrayLength,
        last: f32,
    }
    let refusal = |assertion: fn()| {
        let panic = std::panic::catch_unwind(assertion).unwrap_err();
        let text = panic.downcast_ref::<String>().map(String::as_str);
        text.or(panic.downcast_ref::<&str>().copied()).unwrap().to_owned()
    };

    const { gpu::assert_layout::<Std430, Light>(32, &[0, 16]) };
    let cases: [(fn(), &str); 5] = [
        (|| gpu::assert_layout::<Std430, Light>(32, &[0, 4]), "`Light.color` is not at"),
        (|| gpu::assert_layout::<Std430, Light>(28, &[0, 16]), "another size"),
        (|| gpu::assert_layout::<Std430, Light>(32, &[0]), "another number of fields"),
        (|| gpu::assert_layout::<Std430, Counted>(8, &[0, 4]), "forbids `Counted`"),
        (|| gpu::assert_layout::<Std430, f32>(8, &[]), "another size"),
    ];
    for (assertion, reason) in cases {
        assert!(refusal(assertion).contains(reason), "{reason}");
    }
}
