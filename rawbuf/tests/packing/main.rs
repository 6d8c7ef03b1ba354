//! Converting copies at every level of this CPU, against an oracle and between guard pages.

mod models;
mod oracle;

use models::guarded;
use rawbuf::gpu::{self, VertexFormat};
use rawbuf::{ErrorKind, Pages, SafeRawBuffer, Writable, kernel};

fn at_each_level(check: impl Fn()) {
    kernel::levels().for_each(|level| kernel::at_level(level, &check));
}

/// Ties of every format, their neighbours, and the ends of every range.
fn hard_floats() -> Vec<f32> {
    let mut floats = vec![
        0.0,
        f32::NAN,
        f32::from_bits(0x7f80_0001),
        f32::INFINITY,
        f32::MAX,
        1e-45,
        1.0,
        65504.0,
        65520.0,
    ];
    floats.extend((-26..34).flat_map(|power| {
        [1.0, 1.5, 1.0 + 0.5_f32.powi(11), 1.0 + 3.0 * 0.5_f32.powi(11)]
            .map(|factor| factor * 2_f32.powi(power))
    }));
    for scale in [1.0, 3.0, 127.0, 255.0, 511.0, 1023.0, 32767.0, 65535.0_f32] {
        floats.extend(
            [0.5, 1.5, 2.5, scale - 0.5, scale + 0.5]
                .into_iter()
                .flat_map(|tie| [tie, tie / scale]),
        );
    }
    let mut floats = Vec::from_iter(
        floats
            .iter()
            .flat_map(|float| [*float, float.next_up(), float.next_down()])
            .flat_map(|float| [float, -float]),
    );
    fastrand::Rng::with_seed(27).shuffle(&mut floats);
    floats
}

fn bits(floats: &[f32]) -> &[u32] {
    bytemuck::cast_slice(floats)
}

#[test]
fn every_format_has_the_oracles_bytes_at_every_short_length_and_alignment() {
    let floats = hard_floats();
    let pages =
        if cfg!(unix) { [Pages::GuardedStart, Pages::GuardedEnd] } else { [Pages::Normal; 2] };
    at_each_level(|| {
        for &format in VertexFormat::ALL {
            let (expected, len) =
                (oracle::pack(format, &floats[..floats.len() / 12 * 12]), format.components());
            for count in (0..=72 / len).chain([expected.len() / format.size()]) {
                let (source, expected) = (
                    guarded(bytemuck::cast_slice(&floats[..count * len])),
                    &expected[..count * format.size()],
                );
                let read = oracle::unpack(format, expected);
                for pages in pages {
                    let skew = if len == 1 { 32 } else { 2 };
                    let mut buffer =
                        SafeRawBuffer::map_anonymous(expected.len() + skew, pages).unwrap();
                    let mut back = guarded(source.as_bytes());
                    for offset in 0..=skew {
                        buffer.fill(.., 0).unwrap();
                        gpu::pack(
                            &mut buffer,
                            offset,
                            format,
                            bytemuck::cast_slice(source.as_bytes()),
                        )
                        .unwrap();
                        let (before, rest) = buffer.as_bytes().split_at(offset);
                        let (written, after) = rest.split_at(expected.len());
                        assert!(
                            written == expected
                                && before == &[0; 32][..offset]
                                && after == &[0; 32][offset..skew],
                            "{format:?} {count} {offset}"
                        );
                        gpu::unpack(
                            &buffer,
                            offset,
                            format,
                            bytemuck::cast_slice_mut(back.as_bytes_mut()),
                        )
                        .unwrap();
                        assert_eq!(
                            bytemuck::cast_slice::<u8, u32>(back.as_bytes()),
                            bits(&read),
                            "{format:?} {count} {offset}"
                        );
                    }
                }
            }
        }
    });
}

#[test]
fn every_short_number_is_read_as_the_oracle_does_and_written_back() {
    let all = Vec::from_iter((0..=u16::MAX).flat_map(u16::to_le_bytes));
    at_each_level(|| {
        use VertexFormat::*;
        for format in
            [Float16, Unorm16, Snorm16, Unorm8x2, Snorm8x2, Unorm10_10_10_2, Snorm10_10_10_2]
        {
            let mut floats = vec![0.0; all.len() / format.size() * format.components()];
            gpu::unpack(&all, 0, format, &mut floats).unwrap();
            assert!(bits(&floats) == bits(&oracle::unpack(format, &all)), "{format:?}");
            // This is long enough to be streamed.
            let mut buffer = SafeRawBuffer::zeroed(all.len() + 3).unwrap();
            gpu::pack(&mut buffer.as_write_only(), 3, format, &floats).unwrap();
            assert!(buffer.as_bytes()[3..] == oracle::pack(format, &floats), "{format:?}");
        }
    });
}

#[test]
#[cfg(not(debug_assertions))]
#[ignore = "slow"]
fn before_release_every_float_has_the_oracles_bytes() {
    use VertexFormat::*;
    for format in [Float16, Unorm8, Snorm8, Unorm16, Snorm16] {
        let (number, size) = (oracle::components(format)[0].0, format.size());
        let (mut floats, mut expected, mut written) =
            (vec![0.0; 1 << 16], vec![0; size << 16], vec![0; size << 16]);
        for high in 0..1_u32 << 16 {
            for ((float, bytes), low) in
                floats.iter_mut().zip(expected.chunks_exact_mut(size)).zip(0..)
            {
                *float = f32::from_bits(high << 16 | low);
                let bits = number.encode(*float);
                (bytes[size - 1], bytes[0]) = ((bits >> 8) as u8, bits as u8);
            }
            for level in kernel::levels() {
                kernel::at_level(level, || gpu::pack(&mut written, 0, format, &floats)).unwrap();
                assert!(written == expected, "{format:?} at {level}, from {high:#x} << 16");
            }
        }
    }
}

#[test]
fn every_pair_of_texel_formats_premultiplies_as_its_model_does() {
    // After the two formats, a choice of 0 gives one texel, which is premultiplied.
    let accepted = (0..23 * 23).filter(|pair| {
        let mut formats = [pair / 23, pair % 23].into_iter();
        models::texture(&mut |_| formats.next().unwrap_or(0))
    });
    assert!((200..23 * 23).contains(&accepted.count()));
}

#[test]
fn meshes_and_textures_of_any_shape_match_their_models() {
    at_each_level(|| {
        let mut random = fastrand::Rng::with_seed(1);
        let meshes = (0..150).filter(|_| models::mesh(&mut |count| random.usize(..count))).count();
        let textures =
            (0..250).filter(|_| models::texture(&mut |count| random.usize(..count))).count();
        assert!(
            (100..150).contains(&meshes) && (100..250).contains(&textures),
            "{meshes} and {textures} were accepted"
        );
    });
}

#[test]
fn bytes_are_premultiplied_to_the_nearest() {
    let image = Vec::from_iter(
        (0..=255_u8)
            .flat_map(|alpha| (0..=255).map(move |level| [level, !level, level / 2, alpha])),
    );
    let scaled = |level: u8, alpha: u8| (f64::from(level) * f64::from(alpha) / 255.0).round() as u8;
    let expected = Vec::from_iter(image.iter().flat_map(|&[red, green, blue, alpha]| {
        [scaled(red, alpha), scaled(green, alpha), scaled(blue, alpha), alpha]
    }));
    let layout = gpu::TextureLayout::new(gpu::TexelFormat::Rgba8, [256, 256, 1]).unwrap();
    at_each_level(|| {
        let mut buffer = vec![0; layout.byte_len()];
        gpu::pack_texture(
            &mut buffer,
            0,
            &layout,
            &image,
            gpu::Pixels::from(gpu::TexelFormat::Rgba8).premultiply(),
        )
        .unwrap();
        assert!(buffer == expected);
    });
}

#[test]
fn directions_come_back_within_their_formats_precision() {
    let mut random = fastrand::Rng::with_seed(2);
    let mut normals = Vec::from_iter((0..3000).map(|_| [(); 3].map(|()| random.f32() * 6.0 - 3.0)));
    normals.extend(
        (0..27).map(|index| [index % 3, index / 3 % 3, index / 9].map(|step| step as f32 - 1.0)),
    );
    normals.push([f32::NAN, 1.0, 0.0]);
    for (format, error) in [
        (VertexFormat::Snorm16x2, 1e-4),
        (VertexFormat::Unorm16x2, 1e-4),
        (VertexFormat::Snorm8x2, 0.02),
        (VertexFormat::Float32x2, 1e-6),
    ] {
        let results = kernel::levels().map(|level| {
            let (mut bytes, mut back) =
                (vec![0; normals.len() * format.size()], vec![[0.0_f32; 3]; normals.len()]);
            kernel::at_level(level, || {
                gpu::pack_normals(&mut bytes, 0, format, &normals)
                    .and_then(|_| gpu::unpack_normals(&bytes, 0, format, &mut back))
            })
            .unwrap();
            (bytes, back)
        });
        let results = Vec::from_iter(results);
        assert!(results.iter().all(|result| *result == results[0]));
        for (normal, back) in normals.iter().zip(&results[0].1) {
            let len = normal.iter().map(|part| part * part).sum::<f32>().sqrt();
            let unit = if len > 0.0 { normal.map(|part| part / len) } else { [0.0, 0.0, 1.0] };
            assert!(
                (0..3).all(|axis| (unit[axis] - back[axis]).abs() <= error),
                "{format:?}: {normal:?} gave {back:?}"
            );
        }
    }
}

#[test]
fn indices_are_shortened_or_refused() {
    at_each_level(|| {
        for len in 0..70 {
            let mut indices = Vec::from_iter(
                (0..len).map(|at| [100_000, u32::MAX, 165_534, 100_000 + at][at as usize % 4]),
            );
            let expected =
                Vec::from_iter((0..len).flat_map(|at| {
                    [0, u16::MAX, 65_534, at as u16][at as usize % 4].to_ne_bytes()
                }));
            let mut buffer = guarded(&vec![7; expected.len()]);
            gpu::pack_indices(&mut buffer, 0, &indices, 100_000).unwrap();
            for misfit in [99_999, 165_535] {
                indices.push(misfit);
                let error = gpu::pack_indices(&mut buffer, 0, &indices, 100_000).unwrap_err();
                assert_eq!(
                    error.to_string(),
                    format!(
                        "`indices` has {misfit} at index {len}, where only 100000 to 165534 fit"
                    )
                );
                indices.pop();
            }
            assert!(buffer == expected);
        }
        assert!(gpu::pack_indices(&mut [0; 2], 0, &[3], u32::MAX - 5).is_err());
    });
}

#[test]
fn big_endian_numbers_have_their_high_byte_first() {
    macro_rules! check {
        ($($type:ty)*) => {$(
            for len in 0..70 {
                let numbers = Vec::from_iter((0..len).map(|at| (at * 0x0123_4567_89ab_u64) as $type));
                let mut buffer = guarded(&vec![0; 1 + size_of_val(&numbers[..])]);
                gpu::pack_big_endian(&mut buffer, 1, &numbers).unwrap();
                assert_eq!(buffer.as_bytes()[1..], Vec::from_iter(numbers.iter().flat_map(|number| number.to_be_bytes())));
                let mut back = vec![<$type>::default(); numbers.len()];
                gpu::unpack_big_endian(&buffer, 1, &mut back).unwrap();
                assert_eq!(back, numbers);
            }
        )*};
    }
    at_each_level(|| {
        check!(u8 i16 u32 f32 u64 f64);
    });
}

#[test]
fn a_slice_that_does_not_fit_changes_nothing() {
    let mut buffer = [9; 8];
    let error = gpu::pack(&mut buffer, 0, VertexFormat::Unorm8x4, &[0.0; 6]).unwrap_err();
    assert_eq!(
        (error.kind(), error.to_string()),
        (
            ErrorKind::SizeMismatch,
            "6 floats are not a whole number of Unorm8x4, which has 4".into()
        )
    );
    let error = gpu::pack(&mut buffer, 2, VertexFormat::Float16, &[0.0; 4]).unwrap_err();
    assert_eq!(error.to_string(), "cannot write 8 bytes at offset 2: the buffer holds 8");
    let mut floats = [5.0; 3];
    assert_eq!(
        gpu::unpack(&buffer, usize::MAX, VertexFormat::Float16, &mut floats).unwrap_err().kind(),
        ErrorKind::OutOfBounds
    );
    assert_eq!((buffer, floats), ([9; 8], [5.0; 3]));
}
