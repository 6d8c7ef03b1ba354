//! The upload ring.

use std::collections::VecDeque;

use rawbuf::gpu::{Std140, Std430, UploadRing, Vector, WgslUniform};
use rawbuf::{ErrorKind, SafeRawBuffer, WriteOnlyBuffer};

use super::{allocates_nothing, floats};

#[test]
fn offsets_are_aligned_and_a_reused_chunk_is_clean() {
    for align in [16, 32, 256] {
        let mut memory = SafeRawBuffer::zeroed(1024).unwrap();
        memory.fill(.., 0xee).unwrap();
        let mut ring =
            UploadRing::new(WriteOnlyBuffer::pin(&mut memory.as_bytes_mut()[8..]), align).unwrap();
        allocates_nothing(|| {
            assert_eq!(ring.push::<WgslUniform, _>(&1.0_f32).unwrap().range(), 0..4);
            assert_eq!(ring.push_encoded(&[2.0_f32; 3]).unwrap().offset(), align);
            assert_eq!(ring.push_iter::<Std140, _>([3.0_f32]).unwrap().offset(), 2 * align);
            assert!(ring.finish_frame(1).unwrap().eq(std::iter::once(0..3 * align)));
        });
        let mut expected = vec![0.0; 3 * align / 4];
        (expected[0], expected[align / 2]) = (1.0, 3.0);
        expected[align / 4..][..3].fill(2.0);
        assert_eq!(floats(&memory.as_bytes()[8..][..3 * align]), expected);
    }
}

#[test]
fn nothing_in_flight_is_ever_overwritten() {
    let mut random = fastrand::Rng::with_seed(6);
    for (capacity, align, lag) in [(1000, 16, 2), (2048, 256, 3), (777, 64, 1), (9000, 16, 40)] {
        let mut ring = UploadRing::new(vec![0xee; capacity], align).unwrap();
        let mut gpu_copy = ring.get_ref().clone();
        let mut live = VecDeque::new();
        let (mut wraps, mut refusals, mut last) = (0, 0, 0);
        for fence in 1..600_u64 {
            for _ in 0..random.usize(..5) {
                let items = vec![random.f32() + 1.0; random.usize(1..60)];
                let before = ring.get_ref().clone();
                match ring.push::<Std430, _>(&items) {
                    Ok(written) => {
                        assert!(written.offset() % align == 0 && written.count() == items.len());
                        (wraps, last) =
                            (wraps + usize::from(written.offset() < last), written.offset());
                        live.push_back((fence, written.range(), items));
                    }
                    Err(error) => {
                        assert!([ErrorKind::Full, ErrorKind::OutOfBounds].contains(&error.kind()));
                        assert_eq!(ring.get_ref(), &before);
                        refusals += 1;
                    }
                }
            }
            for range in ring.finish_frame(fence).unwrap() {
                gpu_copy[range.clone()].copy_from_slice(&ring.get_ref()[range]);
            }
            assert_eq!(&gpu_copy, ring.get_ref());
            assert!(
                live.iter().all(|(_, range, items)| floats(&gpu_copy[range.clone()]) == *items)
            );
            let completed = fence.saturating_sub(lag);
            ring.release(completed);
            live.retain(|(fence, ..)| *fence > completed);
        }
        assert!(wraps > 3 && refusals > 0, "{wraps} {refusals}");
        ring.release(u64::MAX);
        assert_eq!(ring.push::<Std430, _>(&vec![0_u32; capacity / 16 * 4]).unwrap().offset(), 0);
    }
}

#[test]
fn refusals_say_why() {
    let mut ring = UploadRing::new([0; 64], 32).unwrap();
    assert_eq!(
        ring.push_encoded(&[0_u8; 65]).unwrap_err().to_string(),
        "cannot push 80 bytes: the whole ring holds 64"
    );
    assert!(ring.push_iter::<Std140, _>((0..usize::MAX).map(|_| 0_u32)).is_err());
    ring.push_encoded(&0_u8).unwrap();
    ring.finish_frame(5).unwrap().for_each(drop);
    assert!(ring.push_encoded(&[0_u8; 33]).unwrap_err().to_string().contains("32 of 64 are free"));
    assert_eq!(
        ring.finish_frame(4).err().map(|error| error.kind()),
        Some(ErrorKind::InvalidArgument)
    );
    assert!(UploadRing::new([0; 64], 24).is_err());
}

#[test]
fn an_iterator_that_lies_stays_in_its_space() {
    struct Liar(std::ops::Range<u32>);
    impl Iterator for Liar {
        type Item = Vector<u32, 3>;
        fn next(&mut self) -> Option<Self::Item> {
            self.0.next().map(|value| [value; 3].into())
        }
        fn size_hint(&self) -> (usize, Option<usize>) {
            (2, Some(2))
        }
    }
    impl ExactSizeIterator for Liar {}
    let mut ring = UploadRing::new([0; 48], 16).unwrap();
    assert_eq!(ring.push_iter::<Std430, _>(Liar(0..1)).unwrap().range(), 0..16);
    assert_eq!(ring.push_iter::<Std430, _>(Liar(0..99)).unwrap().range(), 16..48);
}

#[test]
fn it_is_full_only_if_waiting_helps() {
    let mut ring = UploadRing::new(vec![0; 100 * 256], 256).unwrap();
    ring.push_slice(&[0_u8; 50 * 256]).unwrap();
    ring.finish_frame(1).unwrap().for_each(drop);
    ring.push::<Std140, _>(&1.0_f32).unwrap();
    assert_eq!(ring.push_slice(&[0_u8; 50 * 256]).unwrap_err().kind(), ErrorKind::Full);
    let error = ring.push_slice(&[0_u8; 55 * 256]).unwrap_err();
    assert!(
        error.kind() == ErrorKind::OutOfBounds && error.to_string().contains("waiting cannot help")
    );
    ring.release(1);
    assert_eq!(ring.push_slice(&[0_u8; 50 * 256]).unwrap().offset(), 0);
}

#[test]
fn any_number_of_frames_may_be_in_flight() {
    let mut ring = UploadRing::new(vec![0; 100 * 16], 16).unwrap();
    for fence in 1..1000_u64 {
        ring.release(fence.saturating_sub(100));
        ring.push::<Std140, _>(&1_u32).unwrap();
        ring.finish_frame(fence).unwrap().for_each(drop);
    }
    assert_eq!(ring.available(), 0);
}

#[test]
fn an_empty_array_is_one_element_of_zeros() {
    let mut ring = UploadRing::new([0xee; 48], 16).unwrap();
    let none: [Vector<f32, 3>; 0] = [];
    let arrays = [
        ring.push_iter::<Std430, _>(none).unwrap(),
        ring.push_iter::<Std430, _>((0..9).filter_map(|index| none.get(index))).unwrap(),
        ring.push::<Std430, _>(&none[..]).unwrap(),
    ];
    assert_eq!(
        arrays.map(|array| (array.range(), array.count())),
        [(0..16, 0), (16..32, 0), (32..48, 0)]
    );
    assert_eq!(ring.into_inner(), [0; 48]);
}
