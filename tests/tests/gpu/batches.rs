//! Batches and reservations, against single pushes into an ordinary buffer.

use std::array::from_fn;
use std::panic::{AssertUnwindSafe, catch_unwind};

use rawbuf::gpu::{
    self, Batch, Encoder, GpuData, Hlsl, Rule, Scalar, Shape, Std140, Std430, UploadRing, Vector,
};
use rawbuf::{ErrorKind, SafeRawBuffer, WriteOnlyBuffer};
use rawbuf_tests::assert_mentions;

use super::allocates_nothing;

const STALE: u8 = 0xee;

#[derive(GpuData, Clone)]
pub struct Object<const N: usize> {
    number: u32,
    tint: Vector<f32, 3>,
    weights: [f32; N],
}

pub fn objects<const N: usize>(count: usize) -> Vec<Object<N>> {
    let object = |number: usize| Object {
        number: number as u32 + 1,
        tint: [1.0, 2.0, number as f32].into(),
        weights: from_fn(|index| (number + index) as f32),
    };
    (0..count).map(object).collect()
}

/// `len` stale bytes that start `shift` bytes into a cache line, after `write` has had them.
fn written(len: usize, shift: usize, write: impl FnOnce(WriteOnlyBuffer<'_>)) -> Vec<u8> {
    let mut memory = SafeRawBuffer::zeroed_aligned(64 + len + 128, 64).unwrap();
    let bytes = memory.as_bytes_mut();
    bytes.fill(STALE);
    let (before, rest) = bytes.split_at_mut(64 + shift);
    let (inside, after) = rest.split_at_mut(len);
    write(WriteOnlyBuffer::pin(inside));
    assert!(before.iter().chain(&*after).all(|byte| *byte == STALE));
    inside.to_vec()
}

fn same_as_single_pushes<R: Rule, const N: usize>(count: usize, align: usize) {
    let (items, size) = (objects::<N>(count), gpu::size_of::<R, Object<N>>());
    // The buffer ends before the last gap does.
    let len = count.saturating_sub(1) * size.next_multiple_of(align) + size.next_multiple_of(16);
    let mut single = UploadRing::new(vec![STALE; len], align).unwrap();
    let offsets: Vec<_> =
        items.iter().map(|item| single.push::<R, _>(item).unwrap().offset()).collect();
    let check = |batch: Batch| {
        assert!((0..batch.count()).map(|index| batch.offset(index)).eq(offsets.iter().copied()))
    };

    let mut ordinary = UploadRing::new(vec![STALE; len], align).unwrap();
    check(ordinary.push_each::<R, _>(&items).unwrap());
    assert!(ordinary.get_ref() == single.get_ref());
    for shift in [0, 1, 8, 56] {
        let pushed = written(len, shift, |memory| {
            let mut ring = UploadRing::new(memory, align).unwrap();
            allocates_nothing(|| check(ring.push_each::<R, _>(&items).unwrap()));
            assert_eq!(ring.available(), single.available());
        });
        let ringless = written(len, shift, |mut memory| {
            check(gpu::write_each::<R, _>(&mut memory, 0, align, items.iter().cloned()).unwrap());
        });
        assert!(
            pushed == *single.get_ref() && ringless == pushed,
            "{count} x {size} B, {align}, {shift}"
        );
    }
}

#[test]
fn a_batch_has_the_bytes_and_offsets_of_single_pushes() {
    for count in [0, 1, 2, 127, 128, 129, 130, 131, 2500] {
        same_as_single_pushes::<Std140, 11>(count, 256);
        same_as_single_pushes::<Scalar, 1>(count, 16);
        same_as_single_pushes::<Hlsl, 3>(count, 64);
    }
    // Around the sizes of both scratch buffers.
    for align in [16, 1024, 2048, 16384, 32768] {
        same_as_single_pushes::<Scalar, 252>(40, align);
        same_as_single_pushes::<Scalar, 253>(40, align);
        same_as_single_pushes::<Scalar, 4092>(3, align);
        same_as_single_pushes::<Scalar, 9000>(3, align);
    }
}

#[test]
fn encoded_blocks_get_their_slots_and_zeroed_gaps() {
    let blocks: Vec<[u8; 201]> =
        (0..300).map(|block| from_fn(|index| (block + index) as u8 | 1)).collect();
    let expected: Vec<u8> =
        blocks.iter().flat_map(|block| [&block[..], &[0; 55]].concat()).collect();
    let pushed = written(expected.len(), 8, |memory| {
        let batch = UploadRing::new(memory, 256).unwrap().push_each_encoded(&blocks).unwrap();
        assert_eq!(
            (batch.offset(299), batch.binding_size(), batch.stride()),
            (299 * 256, 208, 256)
        );
    });
    let mut plain = vec![STALE; expected.len()];
    gpu::write_each_encoded(&mut plain, 0, 256, &blocks).unwrap();
    assert!(pushed == expected && plain == expected);
}

#[test]
fn long_arrays_stream_the_bytes_that_ordinary_memory_gets() {
    fn check<R: Rule>(value: &(impl GpuData + ?Sized)) {
        let expected = gpu::to_bytes::<R, _>(value);
        assert!(expected.len() >= 32 << 10);
        for shift in [0, 8, 61] {
            let streamed = written(expected.len(), shift, |mut memory| {
                _ = gpu::write::<R, _>(&mut memory, 0, value).unwrap()
            });
            assert!(streamed == expected, "{shift}");
        }
    }
    #[derive(GpuData)]
    struct Lights(u32, Vec<Object<1>>);
    check::<Std430>(&Lights(7, objects(1500)));
    check::<Scalar>(&vec![Vector::from([1.0_f32, 2.0, 3.0]); 3001]);
    check::<Std140>(&vec![1.5_f32; 2049]);
    // The last element has no gap after it, and the next member lies there.
    #[derive(GpuData)]
    struct Packed([f32; 2100], f32);
    check::<Hlsl>(&Packed(from_fn(|index| index as f32), -1.0));

    let (items, bytes) =
        (objects::<2>(1000), Vec::from_iter((0..40_001).map(|index| (index % 251) as u8)));
    let expected = [&gpu::to_bytes::<Std430, _>(&items), &bytes[..], &[0; 15]].concat();
    let pushed = written(expected.len(), 8, |memory| {
        let mut ring = UploadRing::new(memory, 16).unwrap();
        assert_eq!(ring.push_iter::<Std430, _>(&items).unwrap().count(), 1000);
        assert_eq!(ring.push_slice(&bytes).unwrap().range().len(), 40_004);
    });
    assert!(pushed == expected);
}

/// Announces one length, and has another.
struct Lying<I>(I, usize);

impl<I: Iterator> Iterator for Lying<I> {
    type Item = I::Item;

    fn next(&mut self) -> Option<I::Item> {
        self.0.next()
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.1, Some(self.1))
    }
}

#[test]
fn an_iterator_that_lies_or_panics_leaves_the_ring_sound() {
    for announced in [10, 200] {
        for (real, count) in [(0, 0), (7, 7), (usize::MAX, announced)] {
            let bytes = written(60_000, 8, |memory| {
                let mut ring = UploadRing::new(memory, 256).unwrap();
                let batch = ring
                    .push_each::<Std140, _>(Lying((0..real).map(|_| 1_u32), announced))
                    .unwrap();
                assert_eq!((batch.count(), batch.range()), (count, 0..count * 256));
                assert_eq!(ring.available(), 60_000 - count * 256);
            });
            assert!(bytes[count * 256..].iter().all(|byte| *byte == STALE));
        }
        written(60_000, 8, |memory| {
            let mut ring = UploadRing::new(memory, 256).unwrap();
            let items = (0..announced as u32).inspect(|index| assert!(*index < 9, "on purpose"));
            assert!(catch_unwind(AssertUnwindSafe(|| ring.push_each::<Std140, _>(items))).is_err());
            assert_eq!(ring.push::<Std140, _>(&1_u32).unwrap().offset(), 0);
        });
    }
}

#[test]
fn a_type_that_writes_nothing_streams_no_stack_bytes() {
    struct Silent;
    impl GpuData for Silent {
        const SHAPE: Shape = Vector::<f32, 4>::SHAPE;
        fn encode<R: Rule>(&self, _: Encoder<'_>) {}
    }
    let bytes = written(64_000, 8, |mut memory| {
        gpu::write_each::<Std140, _>(&mut memory, 0, 16, (0..4000).map(|_| Silent)).unwrap();
    });
    assert!(bytes.iter().all(|byte| [0, STALE].contains(byte)));
}

#[test]
#[should_panic = "encodes more than"]
fn a_type_that_understates_its_length_panics_as_in_ordinary_memory() {
    struct Understated(Vec<f32>);
    impl GpuData for Understated {
        const SHAPE: Shape = <[f32]>::SHAPE;
        fn encode<R: Rule>(&self, out: Encoder<'_>) {
            self.0.encode::<R>(out);
        }
        fn runtime_len(&self) -> usize {
            self.0.len() / 2
        }
    }
    written(80_000, 0, |mut memory| {
        _ = gpu::write::<Std430, _>(&mut memory, 0, &Understated(vec![1.0; 20_000]))
    });
}

#[test]
fn a_refused_batch_changes_no_byte() {
    let bytes = written(1024, 0, |mut memory| {
        let mut refusal = |offset, align, count| {
            gpu::write_each::<Std140, _>(
                &mut memory,
                offset,
                align,
                (0..count).map(|_: usize| 1_u32),
            )
            .unwrap_err()
        };
        assert_mentions(&refusal(0, 256, 5).to_string(), &["5 items", "256 apart", "1024"]);
        assert_mentions(&refusal(16, 256, 1).to_string(), &["offset 16", "multiple of 256"]);
        assert_eq!(refusal(0, 48, 1).kind(), ErrorKind::InvalidAlignment);
        assert_eq!(refusal(2048, 256, 0).kind(), ErrorKind::OutOfBounds);
        assert_eq!(refusal(0, 256, usize::MAX).kind(), ErrorKind::OutOfBounds);
        let mut ring = UploadRing::new(memory, 256).unwrap();
        assert!(ring.push_each::<Std140, _>([1_u32; 5]).is_err());
        assert!(ring.reserve(usize::MAX, 4).is_err() && ring.reserve(1, usize::MAX).is_err());
        assert_eq!(ring.available(), 1024);
    });
    assert_eq!(bytes, [STALE; 1024]);
}

#[test]
fn threads_fill_the_parts_of_a_reservation() {
    let items = objects::<3>(2500);
    let mut single = UploadRing::new(vec![STALE; 1 << 20], 256).unwrap();
    let expected =
        (single.push_each::<Std430, _>(&items).unwrap(), single.push::<Std430, _>(&items).unwrap());
    let bytes = written(1 << 20, 8, |memory| {
        let mut ring = UploadRing::new(memory, 256).unwrap();
        for is_array in [false, true] {
            let slots = match is_array {
                false => ring.reserve(items.len(), gpu::size_of::<Std430, Object<3>>()),
                true => ring.reserve_array::<Std430, Object<3>>(items.len()),
            };
            let slots = slots.unwrap();
            assert_eq!(
                slots.batch().range(),
                if is_array { expected.1.range() } else { expected.0.range() }
            );
            std::thread::scope(|scope| {
                for (part, items) in slots.chunks(1100).zip(items.chunks(1100)) {
                    scope.spawn(move || part.write_each::<Std430, _>(items).unwrap());
                }
            });
        }
    });
    assert!(bytes == *single.get_ref());
}

#[test]
fn slots_that_are_not_written_are_zeroed() {
    let mut ring = UploadRing::new(vec![STALE; 96], 16).unwrap();
    let mut parts = ring.reserve(6, 4).unwrap().chunks(2);
    let [short, refused, raw] = from_fn(|_| parts.next().unwrap());
    assert_eq!((raw.batch().offset(1), parts.len()), (80, 0));
    drop(parts);
    short.write_each_encoded(&[u32::MAX]).unwrap();
    assert_mentions(
        &refused.write_each_encoded(&[[1_u8; 17]]).unwrap_err().to_string(),
        &["17", "16"],
    );
    raw.into_buffer().fill(..16, 7).unwrap();
    assert_eq!(*ring.get_ref(), [&[0xff; 4][..], &[0; 60], &[7; 16], &[STALE; 16]].concat());

    let mut ring = UploadRing::new(vec![STALE; 32], 16).unwrap();
    let too_many = ring.reserve(2, 4).unwrap().write_each::<Std140, _>([1_u32; 3]).unwrap_err();
    assert_mentions(&too_many.to_string(), &["3 elements", "there are 2"]);
    assert_eq!(*ring.get_ref(), [0; 32]);
}
