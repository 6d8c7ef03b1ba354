//! Ranges that each API accepts as they are.

use half::f16;
use rawbuf::ErrorKind;
use rawbuf::gpu::{
    self, Alignment, ConstantBuffer, GpuData, Hlsl, Std140, UploadRing, Vector, Wgsl,
};

use super::layouts::material;

type Light = [Vector<f32, 4>; 17];

#[test]
fn an_empty_array_gets_one_zeroed_element() {
    let mut ring = UploadRing::new(vec![0xee; 1024], 256).unwrap();
    ring.push_slice(&[1_u8; 768]).unwrap();
    ring.finish_frame(1).unwrap().count();
    let lights = Vec::<Light>::new();
    assert_eq!(ring.push::<Wgsl, _>(&lights).unwrap_err().kind(), ErrorKind::Full);
    assert_eq!(ring.push_storage::<Wgsl, _>(&lights).unwrap_err().kind(), ErrorKind::Full);
    ring.release(1);
    let written = ring.push_storage::<Wgsl, _>(&lights).unwrap();
    assert_eq!((written.range(), written.count()), (0..272, 0));
    let reserved = ring.reserve_array::<Wgsl, Light>(0).unwrap().batch();
    assert_eq!((reserved.range(), reserved.count()), (512..784, 0));
    assert_eq!(*ring.get_ref(), [0; 1024]);
}

#[test]
fn a_storage_range_is_whole_words_and_at_least_the_least_binding() {
    let halves = vec![f16::ONE; 3];
    let mut bytes = [0xee; 10];
    let written = gpu::write_storage::<Wgsl, _>(&mut bytes, 0, &halves).unwrap();
    assert_eq!((written.range(), written.count(), &bytes[6..]), (0..8, 3, &[0, 0, 0xee, 0xee][..]));
    assert_eq!(gpu::write::<Wgsl, _>(&mut bytes, 0, &halves).unwrap().range(), 0..6);
    assert!(gpu::write_storage::<Wgsl, _>(&mut bytes[..7], 0, &halves).is_err());

    #[derive(GpuData)]
    struct Weights(Vector<f32, 4>, Vec<f32>);
    let size =
        |count| gpu::storage_size_of_val::<Wgsl, _>(&Weights(Vector::default(), vec![0.0; count]));
    assert_eq!([0, 1, 4, 5].map(size), [32, 32, 32, 36]);
}

#[test]
fn direct3d_binds_whole_blocks_of_256_within_the_buffer() {
    let constants = [Vector::from([1.0_f32; 4]); 5];
    let mut ring = UploadRing::with_alignment(vec![0xee; 700], Alignment::DIRECT3D).unwrap();
    let written = ring.push::<Hlsl, _>(&constants).unwrap();
    assert_eq!((written.range(), written.binding_size()), (0..80, 256));
    assert_eq!(ring.push_each::<Hlsl, _>([constants]).unwrap().binding_size(), 256);
    assert_eq!(ring.get_ref()[336..512], [0; 176]);
    // The 80 bytes would fit, and their binding would not.
    assert_eq!(ring.push::<Hlsl, _>(&constants).unwrap_err().kind(), ErrorKind::OutOfBounds);
    assert!(
        gpu::write_each::<Hlsl, _>(&mut [0; 255], 0, Alignment::DIRECT3D, [constants]).is_err()
    );
    assert_eq!(
        UploadRing::new([0; 80], 256).unwrap().push::<Hlsl, _>(&constants).unwrap().binding_size(),
        80
    );
}

#[test]
fn frames_are_whole_atoms_within_the_buffer() {
    let mut ring =
        UploadRing::with_alignment(vec![0xee; 250], Alignment::from(16).with_atom(64)).unwrap();
    let mut frames = Vec::new();
    for fence in 1..=4 {
        (0..fence.min(3) * 2 - 1).for_each(|_| _ = ring.push::<Std140, _>(&1.0_f32).unwrap());
        frames.push(
            ring.finish_frame(fence)
                .unwrap()
                .map(|range| (range.start, range.end))
                .collect::<Vec<_>>(),
        );
        ring.release(if fence == 3 { 3 } else { fence - 1 });
    }
    assert_eq!(frames, [vec![(0, 64)], vec![(64, 128)], vec![(128, 192), (0, 64)], vec![(0, 128)]]);
    assert_eq!(ring.get_ref()[192..], [0xee; 58]);
    let error = UploadRing::with_alignment([0; 64], Alignment::from(16).with_atom(0)).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidAlignment);
}

#[test]
fn slices_and_constant_buffers_can_be_pushed() {
    let mut material = ConstantBuffer::<Std140>::new(material()).unwrap();
    material.set_numbers("lights[99].range", &[2.0]).unwrap();
    let mut ring = UploadRing::new(vec![0xee; 4096], 256).unwrap();
    let indices = ring.push_slice(&[1_u16; 3]).unwrap();
    assert_eq!((indices.range(), indices.count(), &ring.get_ref()[6..8]), (0..8, 3, &[0, 0][..]));
    let nothing = ring.push_slice::<u8>(&[]).unwrap();
    assert_eq!((nothing.range(), nothing.count()), (256..260, 0));
    let pushed = ring.push_slice(material.as_bytes()).unwrap();
    assert_eq!(ring.get_ref()[pushed.range()], *material.as_bytes());
}

#[test]
fn a_filtered_batch_that_can_never_fit_is_not_told_to_wait() {
    use rawbuf::gpu::{Std140, UploadRing};

    // One item fits the empty ring, although its stride does not.
    let mut ring = UploadRing::new(rawbuf::SafeRawBuffer::zeroed(160).unwrap(), 256).unwrap();
    ring.push::<Std140, _>(&1.0_f32).unwrap();
    ring.finish_frame(1).unwrap().for_each(drop);
    let items = [1.0_f32, 2.0].into_iter().filter(|item| *item > 0.0);
    let error = ring.push_each::<Std140, _>(items).unwrap_err();
    assert_eq!(error.kind(), rawbuf::ErrorKind::OutOfBounds, "{error}");
}
