//! Iterators that do not know their length. `fuzz/src/uploads.rs` has them in rings that wrap.

use rawbuf::gpu::{self, UploadPages, UploadRing, Wgsl};
use rawbuf::{ErrorKind, Pages, SafeRawBuffer, Writable};

use super::allocates_nothing;

/// `count` items, of which it says that there may be any number.
fn items(count: usize) -> impl Iterator<Item = [u32; 3]> {
    std::iter::successors(Some(1), |value| Some(value + 1))
        .take_while(move |value| *value as usize <= count)
        .map(|value| [value; 3])
}

#[test]
fn they_write_what_a_list_does_and_fit_exactly_where_it_does() {
    for (count, len) in [0_usize, 1, 5, 3000]
        .into_iter()
        .flat_map(|count| [(count, 12 * count), (count, 32 * count)])
    {
        for len in len.saturating_sub(20)..len + 20 {
            let list: Vec<_> = items(count).collect();
            let [mut expected, mut actual] =
                [(); 2].map(|()| SafeRawBuffer::map_anonymous(len, Pages::GuardedEnd).unwrap());
            let array = gpu::write_storage::<Wgsl, _>(&mut expected, 0, &list).ok();
            assert_eq!(
                gpu::write_iter::<Wgsl, _>(&mut actual.as_write_only(), 0, items(count)).ok(),
                array
            );
            assert!(array.is_none() || actual == expected);
            let batch = gpu::write_each::<Wgsl, _>(&mut expected, 0, 32, &list).ok();
            assert_eq!(
                gpu::write_each::<Wgsl, _>(&mut actual.as_write_only(), 0, 32, items(count)).ok(),
                batch
            );
            assert!(
                batch.is_none()
                    || actual.as_bytes()[batch.unwrap().range()]
                        == expected.as_bytes()[batch.unwrap().range()]
            );
        }
    }
}

#[test]
fn endless_ones_are_refused() {
    let mut ring = UploadRing::new([0; 1024], 16).unwrap();
    assert_eq!(
        ring.push_iter::<Wgsl, _>(items(usize::MAX)).unwrap_err().kind(),
        ErrorKind::OutOfBounds
    );
    assert_eq!(
        ring.push_each::<Wgsl, _>(std::iter::repeat(1_u32)).unwrap_err().kind(),
        ErrorKind::OutOfBounds
    );
    assert!(ring.reserve(4, 12).unwrap().write_each::<Wgsl, _>(items(usize::MAX)).is_err());
    assert_eq!(ring.get_ref()[..64], [0; 64]);
    assert!(gpu::write_iter::<Wgsl, _>(&mut [0; 64], 0, items(usize::MAX)).is_err());
}

#[test]
fn the_visible_few_need_no_room_for_all_and_no_allocation() {
    let objects: Vec<_> = items(100_000).collect();
    let visible = || objects.iter().filter(|object| object[0] % 1000 == 0);
    let mut ring = UploadRing::new(vec![0; 4096], 16).unwrap();
    let create = |len| {
        assert_eq!(len, 4096);
        Ok::<_, rawbuf::Error>((vec![0; len], ()))
    };
    let mut pages = UploadPages::new(4096, 16, create).unwrap();
    let mut frame = || {
        assert_eq!(ring.push_iter::<Wgsl, _>(visible()).unwrap().range(), 0..1200);
        assert_eq!(ring.push_each_encoded(visible()).unwrap().count(), 100);
        assert_eq!(pages.push_iter::<Wgsl, _>(visible()).unwrap().range(), 0..1200);
        assert_eq!(pages.push_each_encoded(visible()).unwrap().count(), 100);
        assert_eq!(pages.finish_frame(0).unwrap().next().unwrap().0, ring.get_ref());
        ring.finish_frame(0).unwrap().for_each(drop);
        ring.release(0);
        pages.release(0);
    };
    frame();
    allocates_nothing(frame);
}

#[test]
fn a_few_items_do_not_make_the_ring_skip_its_end() {
    let mut ring = UploadRing::new(vec![0; 16_000], 16).unwrap();
    ring.push_slice(&[0_u8; 9600]).unwrap();
    ring.finish_frame(1).unwrap().for_each(drop);
    ring.push::<Wgsl, _>(&1_u32).unwrap();
    ring.release(1);
    assert_eq!(ring.push_iter::<Wgsl, _>(items(1)).unwrap().offset(), 9616);
    assert_eq!(
        ring.push_iter::<Wgsl, _>(items(usize::MAX)).unwrap_err().kind(),
        ErrorKind::OutOfBounds
    );
    assert_eq!(ring.push_iter::<Wgsl, _>(items(700)).unwrap().range(), 0..8400);
}
