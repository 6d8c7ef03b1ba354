//! The array that lives on the GPU. `fuzz/src/arrays.rs` has its model.

use std::panic::{AssertUnwindSafe, catch_unwind};

use rawbuf::gpu::*;
use rawbuf::{ErrorKind, Pages, SafeRawBuffer, Writable};

use super::allocates_nothing;

type Item = [u32; 52];

fn ring() -> UploadRing<Vec<u8>> {
    UploadRing::new(vec![0xee; 8 << 20], 256).unwrap()
}

/// Stages and applies, and ends the frame.
fn send<R: Rule, T: GpuData>(
    array: &mut GpuArray<R, T>,
    ring: &mut UploadRing<Vec<u8>>,
    copy: &mut Vec<u8>,
) -> ArrayUpdate {
    let update = array.stage(ring).unwrap();
    copy.resize(update.buffer_len(), 0xee);
    update.apply(ring.get_ref(), copy).unwrap();
    assert!(copy.starts_with(array.as_bytes()));
    ring.finish_frame(0).unwrap().for_each(drop);
    ring.release(0);
    update
}

#[test]
fn the_way_follows_the_changes_and_growth_sends_only_the_new_items() {
    let (mut ring, mut copy) = (ring(), Vec::new());
    for has_compute in [true, false] {
        let array = GpuArray::<Wgsl, Item>::new();
        let mut array = if has_compute { array } else { array.without_scatter() };
        array.resize(10_000).unwrap();
        assert!(send(&mut array, &mut ring, &mut copy).is_whole());
        assert!(send(&mut array, &mut ring, &mut copy).staged().is_empty());
        let mut change = |indices: Vec<u32>| {
            array.set_many(&indices, indices.iter().map(|index| [*index; 52])).unwrap();
            let update = send(&mut array, &mut ring, &mut copy);
            (update.copies().count(), update.scatter_groups(), update.staged().len())
        };
        assert_eq!(change(vec![64, 5, 63, 9999]), (3, None, 4 * 208));
        let scattered = if has_compute {
            (0, Some([82, 1, 1]), 16 + 100 * 212)
        } else {
            (100, None, 100 * 208)
        };
        assert_eq!(change((0..10_000).step_by(100).collect()), scattered);
        assert_eq!(
            change((0..10_000).filter(|index| index % 10 != 0).collect()),
            (1, None, 10_000 * 208)
        );

        (0..3000).for_each(|value| _ = array.insert(&[value; 52]).unwrap());
        let update = send(&mut array, &mut ring, &mut copy);
        assert!(update.copies().eq([BufferCopy {
            source: 0,
            destination: 10_000 * 208,
            len: 3000 * 208
        }]));
    }
}

#[test]
fn every_rule_gives_the_bytes_of_its_array_and_an_empty_one_can_be_bound() {
    #[derive(GpuData, Clone, Debug, PartialEq)]
    struct Light {
        color: Vector<f32, 3>,
        #[gpu(align = 16)]
        is_on: bool,
    }

    fn check<R: Rule>() {
        let (mut array, mut ring, mut copy) = (GpuArray::<R, Light>::new(), ring(), Vec::new());
        _ = send(&mut array, &mut ring, &mut copy);
        assert!(
            copy.len() >= rawbuf::gpu::size_of::<R, Light>() && copy.iter().all(|byte| *byte == 0)
        );
        let lights =
            [1.0, 2.0, 3.0].map(|red| Light { color: [red, 0.5, 0.25].into(), is_on: true });
        let slots = lights.each_ref().map(|light| array.insert(light).unwrap());
        _ = send(&mut array, &mut ring, &mut copy);
        assert!(copy.starts_with(&to_bytes::<R, _>(&lights)));
        assert_eq!(array.get(slots[2]).unwrap(), lights[2]);
    }
    check::<Std140>();
    check::<Std430>();
    check::<Scalar>();
    check::<Wgsl>();
    check::<WgslUniform>();
    check::<Hlsl>();
    check::<Structured>();
    check::<Metal>();
}

#[test]
fn refusals_say_why_and_change_nothing() {
    let mut array = GpuArray::<Wgsl, u32>::new();
    let [first, second] = [1, 2].map(|value| array.insert(&value).unwrap());
    array.remove(first).unwrap();
    let errors = [
        array.set(first, &9),
        array.set_range(0, [9, 9]),
        array.set_many(&[1, 2], [9, 9]),
        array.set_many(&[1], [9, 9]),
        array.resize(usize::MAX),
        array.write_in_place(0, &mut [0; 7]).map(drop),
        array.write_in_place(64, &mut [0; 8]).map(drop),
        array.parts(1).next().unwrap().set(second, &9),
    ];
    assert_eq!(errors[0].as_ref().unwrap_err().kind(), ErrorKind::Removed);
    assert_eq!(
        errors.map(|result| result.unwrap_err().to_string()),
        [
            "the item at index 0 has been removed",
            "the item at index 0 has been removed",
            "cannot write 1 element at index 2: there are 2",
            "there are 2 values for 1 indices",
            &format!("cannot have {} items in an array: there may be 0 to 4294967295", usize::MAX),
            "cannot write 8 bytes at offset 0: the buffer holds 7",
            "cannot have 65 copies of an array: there may be 1 to 64",
            "cannot set the item at index 1: this part has 0..1",
        ]
    );
    assert_eq!(array.as_bytes(), bytemuck::bytes_of(&[0, 2]));
    let third = array.insert(&3).unwrap();
    assert!(third.index() == first.index() && !array.contains(first));
}

#[test]
fn a_panic_while_encoding_keeps_the_old_item() {
    struct Fuse(u32);

    impl GpuData for Fuse {
        const SHAPE: Shape = u32::SHAPE;

        fn encode<R: Rule>(&self, out: Encoder<'_>) {
            assert!(self.0 != 13);
            self.0.encode::<R>(out);
        }
    }

    let (mut array, mut ring, mut copy) = (GpuArray::<Wgsl, [Fuse; 2]>::new(), ring(), Vec::new());
    let slots = [1, 2, 3].map(|value| array.insert(&[Fuse(value), Fuse(value)]).unwrap());
    _ = send(&mut array, &mut ring, &mut copy);
    let bad = || [Fuse(9), Fuse(13)];
    assert!(
        catch_unwind(AssertUnwindSafe(|| array.set_range(0, [[Fuse(7), Fuse(7)], bad()]))).is_err()
    );
    assert!(catch_unwind(AssertUnwindSafe(|| array.insert(&bad()))).is_err());
    array.remove(slots[2]).unwrap();
    assert!(catch_unwind(AssertUnwindSafe(|| array.insert(&bad()))).is_err());
    _ = send(&mut array, &mut ring, &mut copy);
    assert_eq!(copy, bytemuck::bytes_of(&[7, 7, 2, 2, 0, 0]));
    assert_eq!(array.insert(&[Fuse(0), Fuse(0)]).unwrap().index(), 2);
}

#[test]
fn a_steady_frame_allocates_nothing_with_updates_in_flight() {
    let (mut array, mut ring, mut random) =
        (GpuArray::<Wgsl, Item>::new(), ring(), fastrand::Rng::with_seed(1));
    let mut slots: Vec<_> = (0..5000).map(|value| array.insert(&[value; 52]).unwrap()).collect();
    let mut copies = [(); 3].map(|()| vec![0; array.buffer_len()]);
    let mut updates = [const { None }; 3];
    let mut frame = |fence: usize| {
        for _ in 0..random.usize(200..300) {
            array.set(slots[random.usize(..5000)], &[1; 52]).unwrap();
        }
        array.parts(700).for_each(|mut part| part.set_at(part.range().start, &[2; 52]).unwrap());
        array.remove(slots[fence]).unwrap();
        slots[fence] = array.insert(&[3; 52]).unwrap();
        updates[fence % 3] = Some(array.stage(&mut ring).unwrap());
        array.write_in_place(fence % 3, &mut copies[fence % 3]).unwrap().for_each(drop);
        ring.finish_frame(fence as u64).unwrap().for_each(drop);
        ring.release((fence as u64).saturating_sub(3));
    };
    (0..12).for_each(&mut frame);
    allocates_nothing(|| (12..100).for_each(frame));
}

#[test]
fn streamed_ranges_keep_between_guard_pages() {
    let mut random = fastrand::Rng::with_seed(2);
    for (len, pages) in
        (3000..3016).flat_map(|len| [(len, Pages::GuardedStart), (len, Pages::GuardedEnd)])
    {
        let mut array = GpuArray::<Wgsl, [u32; 33]>::new();
        array.resize(len).unwrap();
        let mut memory = SafeRawBuffer::map_anonymous(array.buffer_len(), pages).unwrap();
        for _ in 0..3 {
            for index in (0..350).map(|_| random.usize(..len)).chain([0, len - 1]) {
                array.set_at(index as u32, &[index as u32 + 1; 33]).unwrap();
            }
            array.write_in_place(0, &mut memory.as_write_only()).unwrap().for_each(drop);
            assert!(memory == *array.as_bytes());
        }
    }
}

#[test]
fn a_ring_that_cannot_hold_the_cheapest_way_gets_a_shorter_one() {
    let (mut array, mut copy) = (GpuArray::<Wgsl, Item>::new().without_scatter(), Vec::new());
    array.resize(1000).unwrap();
    _ = send(&mut array, &mut ring(), &mut copy);
    (0..1000).step_by(2).for_each(|index| array.set_at(index, &[7; 52]).unwrap());
    let ring = |len| UploadRing::new(vec![0; len], 16).unwrap();
    assert_eq!(array.stage(&mut ring(103_999)).unwrap_err().kind(), ErrorKind::OutOfBounds);
    assert_eq!(send(&mut array, &mut ring(104_000), &mut copy).copies().count(), 500);
}
