//! Meshes, bones and textures as an engine has them: math types, uploaders, and refusals.

use glam::{Affine3A, Mat3A, Mat4, Quat, Vec2, Vec3, Vec3A};
use rawbuf::gpu::{self, *};
use rawbuf::{ErrorKind, Writable};
use rawbuf_tests::assert_mentions;

#[derive(Vertex, Clone, Copy, Debug, PartialEq)]
#[vertex(pod)]
#[repr(C)]
struct Point {
    position: [f32; 3],
    #[vertex(format = Snorm16x4)]
    normal: [i16; 4],
    #[vertex(format = Float16x2)]
    uv: [u16; 2],
    #[vertex(format = Unorm8x4)]
    color: [u8; 4],
}

#[test]
fn math_types_become_vertices_and_come_back() {
    let (positions, normals, uvs) = (
        vec![Vec3A::new(1.0, 2.0, 3.0); 200],
        vec![Vec3::NEG_Y; 200],
        vec![mint::Vector2 { x: 1.0_f32, y: -2.0 }; 200],
    );
    let arrays = [
        (&positions).into(),
        VertexArray::from(&normals).fourth(0.0),
        (&uvs).into(),
        VertexArray::constant(&[10_u8, 20, 30]),
    ];
    let mut ring = UploadRing::new(vec![0; 8192], 256).unwrap();
    ring.push_indices(&[5, 6, 7], 5).unwrap();
    let written = ring.push_vertices(Point::LAYOUT, &arrays).unwrap();
    assert_eq!(
        (written.range(), written.count(), &ring.get_ref()[..8]),
        (256..256 + 200 * 28, 200, bytemuck::cast_slice(&[0_u16, 1, 2, 0]))
    );
    let point = Point {
        position: [1.0, 2.0, 3.0],
        normal: [0, -32767, 0, 0],
        uv: [0x3c00, 0xc000],
        color: [10, 20, 30, 255],
    };
    assert_eq!(&ring.get_ref()[written.range()], bytemuck::cast_slice::<_, u8>(&[point; 200]));

    let (mut normals_back, mut uvs_back) = (vec![Vec3A::ZERO; 200], [Vec2::ZERO; 200]);
    let some = VertexLayout::new(&Point::ATTRIBUTES[1..3], Point::STRIDE);
    gpu::unpack_vertices(
        ring.get_ref(),
        256,
        some,
        &mut [(&mut normals_back).into(), (&mut uvs_back).into()],
    )
    .unwrap();
    assert_eq!((normals_back[199], uvs_back[199]), (Vec3A::NEG_Y, Vec2::new(1.0, -2.0)));
}

/// The library reads and writes these types' numbers where they lie.
#[test]
fn other_crates_types_lie_in_memory_as_they_are_encoded() {
    fn check<T: GpuRead + PartialEq + std::fmt::Debug>(format: VertexFormat, columns: usize) {
        let attributes = Vec::from_iter(
            (0..columns).map(|at| VertexAttribute::new("", 0, format, at * format.size())),
        );
        let layout = VertexLayout::new(&attributes, columns * format.size());
        let mut bytes = vec![0; layout.stride];
        gpu::pack(
            &mut bytes,
            0,
            format,
            &Vec::from_iter((1..=columns * format.components()).map(|number| number as f32)),
        )
        .unwrap();
        let (value, mut written) =
            ([gpu::read::<Scalar, T>(&bytes, 0).unwrap()], vec![0; layout.stride]);
        let mut read = [gpu::read::<Scalar, T>(&written, 0).unwrap()];
        gpu::pack_vertices(&mut written, 0, layout, &[(&value).into()]).unwrap();
        gpu::unpack_vertices(&bytes, 0, layout, &mut [(&mut read).into()]).unwrap();
        assert_eq!((written, read), (bytes, value));
    }
    macro_rules! check {
        ($($format:ident $columns:literal: $($type:ty),*;)*) => { $($(check::<$type>(VertexFormat::$format, $columns);)*)* };
    }
    use glam::*;
    check! {
        Float32x2 1: Vec2, mint::Vector2<f32>, mint::Point2<f32>, nalgebra::Point2<f32>;
        Float32x3 1: Vec3, Vec3A, mint::Vector3<f32>, mint::Point3<f32>, nalgebra::Vector3<f32>;
        Float32x4 1: Vec4, Quat, mint::Vector4<f32>, mint::Quaternion<f32>, nalgebra::Quaternion<f32>, nalgebra::UnitQuaternion<f32>;
        Float64x2 1: DVec2; Float64x3 1: DVec3; Float64x4 1: DVec4, DQuat;
        Sint32x2 1: IVec2; Sint32x3 1: IVec3; Sint32x4 1: IVec4; Uint32x2 1: UVec2; Uint32x3 1: UVec3; Uint32x4 1: UVec4;
        Float32x2 2: Mat2; Float32x2 3: Affine2, mint::ColumnMatrix2x3<f32>, mint::RowMatrix3x2<f32>;
        Float32x3 3: Mat3, Mat3A; Float32x3 4: Affine3A, nalgebra::Matrix3x4<f32>; Float32x4 4: Mat4, mint::ColumnMatrix4<f32>;
        Float64x2 2: DMat2; Float64x3 3: DMat3; Float64x4 4: DMat4;
    }
}

#[test]
fn an_array_that_cannot_fill_its_format_is_refused() {
    use VertexFormat::*;
    let refusal = |formats: &[VertexFormat], arrays: &[VertexArray<'_>]| {
        let attributes = Vec::from_iter(
            formats
                .iter()
                .enumerate()
                .map(|(at, format)| VertexAttribute::new("joints", 0, *format, 8 * at)),
        );
        let mut buffer = [7; 64];
        let error = gpu::pack_vertices(&mut buffer, 0, VertexLayout::new(&attributes, 16), arrays)
            .unwrap_err();
        assert_eq!(buffer, [7; 64]);
        error.to_string()
    };
    let (floats, shorts) =
        (VertexArray::from(&[[0.0_f32; 2]; 2]), VertexArray::from(&[[1_u16, 2], [300, 4], [5, 6]]));
    assert_mentions(
        &refusal(&[Snorm16x4], &[floats]),
        &["`joints`, which is Snorm16x4", "2 components"],
    );
    assert_mentions(&refusal(&[Uint16x2], &[floats]), &["they are floats"]);
    assert_mentions(&refusal(&[Float32x2], &[shorts]), &["`normalized`"]);
    assert_mentions(&refusal(&[Snorm16x2], &[floats.octahedral()]), &["direction has three"]);
    assert_eq!(
        refusal(&[Uint8x2], &[shorts]),
        "`joints` has 300 at index 1, where only 0 to 255 fit"
    );
    assert_mentions(
        &refusal(&[Float32x2, Uint16x2], &[floats, shorts]),
        &["has 3 values", "has 2"],
    );
    assert_eq!(refusal(&[Float32x2], &[floats, floats]), "there are 2 arrays for 1 attributes");
    assert_mentions(&refusal(&[Float64x2, Float32x2], &[floats, floats]), &["overlaps"]);
    assert_mentions(&refusal(&[Float32], &[VertexArray::constant(&1.0_f32)]), &["constant"]);
}

#[test]
fn a_palette_goes_out_as_rows_whichever_way_it_takes() {
    #[derive(GpuData)]
    struct Skin<Bone> {
        bones: [Bone; 3],
    }
    let palette = [0.5, 1.0, 2.0].map(|turn| {
        Affine3A::from_rotation_translation(Quat::from_rotation_z(turn), Vec3::new(turn, 8.0, 9.0))
    });
    let whole = palette.map(Mat4::from);
    let expected = Vec::from_iter(whole.iter().flat_map(|bone| {
        bytemuck::cast::<_, [u8; 48]>([0, 1, 2].map(|row| bone.row(row).to_array()))
    }));
    let mut buffer = vec![0; 144];
    gpu::pack_bones(&mut buffer.as_write_only(), 0, &palette).unwrap();
    let mut ring = UploadRing::new(vec![0; 256], 16).unwrap();
    let pushed = ring.push_bones(&whole).unwrap();
    assert!(buffer == expected && ring.get_ref()[pushed.range()] == expected);
    assert_eq!(
        gpu::to_bytes::<Wgsl, _>(&Skin::<Matrix<f32, 3, 4>> { bones: palette.map(gpu::bone) }),
        expected
    );
    assert_eq!(
        gpu::to_bytes::<Hlsl, _>(&Skin::<RowMatrix<f32, 4, 3>> { bones: whole.map(gpu::bone) }),
        expected
    );
    assert_eq!(
        gpu::to_bytes::<Std140, _>(&Skin::<mint::ColumnMatrix4x3<f32>> {
            bones: whole.map(gpu::bone)
        }),
        expected
    );
}

#[test]
fn blocks_and_odd_texels_get_each_apis_numbers() {
    let bc1 = TexelFormat::Blocks { width: 4, height: 4, bytes: 8 };
    let layout = TextureLayout::new(bc1, [20, 12, 1])
        .unwrap()
        .with_mips(0..5)
        .unwrap()
        .with_layers(2)
        .unwrap();
    let numbers = Vec::from_iter(
        layout
            .regions(1024)
            .map(|it| (it.offset, it.row_pitch, it.rows, it.row_length, it.size, it.padded_size)),
    );
    assert_eq!(numbers[1], (2048, 256, 2, 128, [10, 6, 1], [12, 8, 1]));
    assert_eq!(
        (numbers[4], numbers[5].0, layout.byte_len()),
        ((3584, 256, 1, 128, [1, 1, 1], [4, 4, 1]), 4096, 5888)
    );
    let blocks = Vec::from_iter(0..2 * (15 + 6 + 2 + 1 + 1_u64));
    let (mut buffer, mut back) = (vec![0; layout.byte_len()], vec![0_u64; blocks.len()]);
    gpu::pack_texture(&mut buffer, 0, &layout, &blocks, bc1).unwrap();
    gpu::unpack_texture(&buffer, 0, &layout, &mut back, bc1).unwrap();
    assert_eq!((&back, buffer[256]), (&blocks, 5));
    for (offset, blocks, pixels, cause) in [
        (0, &blocks[1..], Pixels::from(bc1), "392 bytes of pixels for 400"),
        (256, &blocks, bc1.into(), "multiple of 512"),
        (0, &blocks, Pixels::from(bc1).flipped(), "cannot be flipped"),
        (0, &blocks, TexelFormat::Rgba8.into(), "Rgba8 to blocks"),
        (0, &blocks, Pixels::from(bc1).pitch(40), "several mips"),
    ] {
        assert_mentions(
            &gpu::pack_texture(&mut buffer, offset, &layout, blocks, pixels)
                .unwrap_err()
                .to_string(),
            &[cause],
        );
    }

    let odd = TextureLayout::new(TexelFormat::Rgb32Float, [5, 2, 1]).unwrap();
    let mut ring = UploadRing::new(vec![0xff; 8192], 16).unwrap();
    ring.push_packed(VertexFormat::Float16, &[1.0]).unwrap();
    let written = ring.push_texture(&odd, &[255_u8; 10], TexelFormat::Grey8).unwrap();
    let region = odd.regions(written.offset()).next().unwrap();
    assert_eq!((written.range(), region.row_pitch, region.row_length), (1536..3072, 768, 64));
    assert!(
        ring.get_ref()[2..1536] == [0; 1534] && ring.get_ref()[1536..1540] == 1_f32.to_ne_bytes()
    );

    let exact = TextureLayout::new(TexelFormat::Rgba8, [64, 4, 1]).unwrap();
    UploadRing::new(vec![0; 1024], 256)
        .unwrap()
        .push_texture(&exact, &[0_u8; 256], TexelFormat::Grey8)
        .unwrap();

    assert_eq!(
        odd.clone().with_mips(0..4).unwrap_err().to_string(),
        "cannot have 4 mips: there may be 1 to 3"
    );
    assert!(odd.with_alignment(0, 4).is_err() && TextureLayout::new(bc1, [0, 1, 1]).is_err());
    assert_eq!(
        TextureLayout::new(TexelFormat::Rgba32Float, [1 << 20; 3]).unwrap_err().kind(),
        ErrorKind::OutOfBounds
    );
}

#[test]
fn a_derive_describes_memory_and_not_the_encoding() {
    #[derive(GpuData)]
    #[gpu(transparent)]
    #[repr(C)]
    struct Id {
        #[gpu(skip)]
        _generation: u32,
        index: u32,
    }
    #[derive(Vertex)]
    #[repr(C)]
    struct Instance {
        flat: glam::Affine2,
        turn: Mat3A,
        ends: [[f64; 3]; 2],
        id: Id,
    }
    let places = Vec::from_iter(Instance::ATTRIBUTES.iter().map(|it| (it.location, it.offset)));
    let turn = std::mem::size_of::<glam::Affine2>();
    assert_eq!(places[..6], [(0, 0), (1, 8), (2, 16), (3, turn), (4, turn + 16), (5, turn + 32)]);
    assert_eq!(places[6..], [(6, turn + 48), (8, turn + 72), (10, turn + 100)]);
}
