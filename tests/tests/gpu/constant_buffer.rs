//! Parameters, and the ranges that a flush hands over.

use rawbuf::ErrorKind;
use rawbuf::gpu::{ConstantBuffer, Layout, Matrix, RuleKind, Std140, Std430, Vector};
use rawbuf_tests::assert_mentions;

use super::allocates_nothing;
use super::layouts::material;

fn flushed(buffer: &mut ConstantBuffer<Std140>, align: usize) -> Vec<(usize, usize)> {
    let mut ranges = Vec::new();
    buffer.flush(align, |offset, bytes| ranges.push((offset, offset + bytes.len()))).unwrap();
    ranges
}

#[test]
fn only_changes_are_flushed_merged_and_aligned() {
    let mut buffer = ConstantBuffer::new(material()).unwrap();
    assert_eq!(flushed(&mut buffer, 256), [(0, 1632)]);
    let ranges = [99, 3, 1, 2, 50]
        .map(|index| buffer.parameter::<f32>(&format!("lights[{index}].range")).unwrap());
    for (value, align, expected) in [
        (0.0, 4, &[][..]),
        (1.0, 4, &[(32, 80), (816, 832), (1600, 1616)]),
        (1.0, 4, &[]),
        (f32::NAN, 256, &[(0, 256), (768, 1024), (1536, 1632)]),
        (f32::NAN, 4, &[]),
    ] {
        allocates_nothing(|| ranges.iter().for_each(|range| buffer.set(*range, &value).unwrap()));
        assert_eq!(buffer.is_dirty(), !expected.is_empty());
        assert_eq!(flushed(&mut buffer, align), expected);
    }
}

#[test]
fn a_mirror_that_gets_every_flush_stays_equal() {
    let layout = Layout::builder(RuleKind::Std140, "Bones")
        .member_of::<[Matrix<f32, 3, 3>; 40]>("bones")
        .member_of::<[f32; 90]>("weights")
        .build()
        .unwrap();
    let mut buffer = ConstantBuffer::<Std140>::new(layout).unwrap();
    let mut mirror = vec![0xee; buffer.as_bytes().len()];
    let mut random = fastrand::Rng::with_seed(5);
    for _ in 0..300 {
        for _ in 0..random.usize(..8) {
            let value = f32::from(random.u8(..3));
            match random.u8(..20) {
                0 => buffer.set(buffer.parameter("weights").unwrap(), &[value; 90]),
                1..10 => buffer.set(
                    buffer.parameter(&format!("weights[{}]", random.usize(..90))).unwrap(),
                    &value,
                ),
                _ => buffer.set(
                    buffer.parameter(&format!("bones[{}]", random.usize(..40))).unwrap(),
                    &Matrix::from([[value; 3]; 3]),
                ),
            }
            .unwrap();
        }
        let (align, mut next) = (1 << random.u8(..9), 0);
        allocates_nothing(|| {
            let upload = |offset: usize, bytes: &[u8]| {
                assert!(offset.is_multiple_of(align) && offset >= next);
                mirror[offset..][..bytes.len()].copy_from_slice(bytes);
                next = offset + bytes.len() + 1;
            };
            buffer.flush(align, upload).unwrap();
        });
        assert_eq!(mirror, buffer.as_bytes());
    }
}

#[test]
fn parameters_are_type_checked_and_tied_to_their_layout() {
    let mut buffer = ConstantBuffer::<Std140>::new(material()).unwrap();
    assert_mentions(
        &buffer.parameter::<Vector<f32, 4>>("lights[1].color").unwrap_err().to_string(),
        &["lights[1].color", "vec4<f32>", "vec3<f32>"],
    );
    assert_mentions(
        &buffer.parameter::<f32>("roughnes").unwrap_err().to_string(),
        &["nearest is `roughness`"],
    );

    let lit = ConstantBuffer::new(material()).unwrap().parameter::<bool>("lit").unwrap();
    buffer.set(lit, &true).unwrap();
    assert_eq!(buffer.get(lit), Ok(true));
    let mut other = ConstantBuffer::new(material().array(2).unwrap()).unwrap();
    assert_eq!(other.set(lit, &true).unwrap_err().kind(), ErrorKind::InvalidArgument);
    assert!(ConstantBuffer::<Std430>::new(Layout::of::<Std430, [f32]>().unwrap()).is_err());
}
