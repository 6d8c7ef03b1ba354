//! The allocator that grows.

use std::cell::{Cell, RefCell};
use std::error::Error;

use rawbuf::ErrorKind;
use rawbuf::gpu::{self, Std140, UploadPages};
use rawbuf_tests::assert_mentions;

use super::allocates_nothing;

#[test]
fn pages_grow_with_the_frame_and_then_allocate_nothing() {
    let asked = RefCell::new(Vec::new());
    let create = |len| {
        asked.borrow_mut().push(len);
        Ok::<_, rawbuf::Error>((vec![0xee_u8; len], ()))
    };
    let mut pages = UploadPages::new(1000, 256, create).unwrap();
    let mut frame = |fence: u64, pushes: u32, batch: u32| {
        pages.release(fence.saturating_sub(2));
        let first = pages.push::<Std140, _>(&0_u32).unwrap();
        let oversized = pages.push_each::<Std140, _>(0..batch).unwrap();
        for value in 1..pushes {
            let written = pages.push::<Std140, _>(&value).unwrap();
            assert_eq!(
                (written.page() == first.page(), written.offset()),
                (value < 4, value as usize % 4 * 256)
            );
            assert_eq!(
                gpu::read::<Std140, u32>(pages.page(written.page()).unwrap().0, written.offset()),
                Ok(value)
            );
        }
        let memory = pages.page(oversized.page()).unwrap().0;
        assert_eq!(gpu::read::<Std140, u32>(memory, oversized.offset(4)), Ok(4));
        let flushed: usize =
            pages.finish_frame(fence).unwrap().map(|(_, _, range)| range.len()).sum();
        assert_eq!(flushed, (pushes + batch) as usize * 256);
    };
    (1..=2).for_each(|fence| frame(fence, 6, 9));
    assert_eq!(*asked.borrow(), [1024, 3072, 1024, 1024, 3072, 1024]);
    allocates_nothing(|| {
        (3..50).for_each(|fence| frame(fence, 2 + fence as u32 % 7, 5 + fence as u32 % 8))
    });
}

#[test]
fn idle_pages_are_given_back_and_busy_ones_are_not() {
    let mut made = 0_u32;
    let create = Box::new(move |len| {
        made += 1;
        Ok((vec![0_u8; len], made))
    });
    // The default type of the callback can be named, as a renderer's field needs.
    let mut pages: UploadPages<Vec<u8>, u32> = UploadPages::new(256, 256, create as _).unwrap();
    let mut returned = Vec::new();
    for fence in 1..=20 {
        let spike = if fence == 1 { 3 } else { 1 };
        (0..spike).for_each(|_| _ = pages.push::<Std140, _>(&1_u32).unwrap());
        pages.finish_frame(fence).unwrap().count();
        pages.release(fence - 1);
        pages.trim(10, |number, _, handle| returned.push((fence, number, handle)));
    }
    assert_eq!(returned, [(12, 0, 1), (12, 1, 2)]);
    assert!(pages.page(0).is_none());
    assert_eq!(pages.finish_frame(19).err().unwrap().kind(), ErrorKind::InvalidArgument);

    let mut rest = Vec::new();
    pages.release(u64::MAX);
    pages.trim(0, |_, _, handle| rest.push(handle));
    rest.sort();
    assert_eq!(rest, [3, 4]);
}

#[test]
fn the_callbacks_error_comes_through_and_a_short_page_is_kept() {
    let mut lengths = [Ok(256), Err("out of device memory"), Ok(100), Ok(256)].into_iter();
    let create = |_| Ok::<_, Box<dyn Error>>((vec![0_u8; lengths.next().unwrap()?], ()));
    let mut pages = UploadPages::new(256, 256, create).unwrap();
    assert_mentions(&pages.reserve(usize::MAX, 4).unwrap_err().to_string(), &["cannot allocate"]);
    let mut push = || {
        pages
            .push::<Std140, _>(&1_u32)
            .map(|written| written.page())
            .map_err(|error| error.to_string())
    };
    assert_eq!((push(), push()), (Ok(0), Err("out of device memory".into())));
    assert_mentions(&push().unwrap_err(), &["256 bytes was asked for", "has 100"]);
    assert_eq!(push(), Ok(2));
    let mut returned = Vec::new();
    pages.trim(0, |_, memory, ()| returned.push(memory.len()));
    assert_eq!(returned, [100]);
}

#[test]
fn a_scene_that_grows_or_varies_holds_at_most_three_times_its_frames_in_flight() {
    let mut random = fastrand::Rng::with_seed(3);
    let scenes: [&mut dyn FnMut(usize) -> Vec<usize>; 4] = [
        &mut |frame| vec![7 * frame],
        &mut |frame| vec![frame, 3 * frame + 40, frame / 2],
        &mut |frame| [vec![17; frame / 4], vec![5 * frame]].concat(),
        &mut |_| vec![random.usize(..3000), random.usize(..100)],
    ];
    for scene in scenes {
        for in_flight in [1, 3] {
            let (held, created) = (Cell::new(0), Cell::new(0));
            let create = |len| {
                held.update(|held| held + len);
                created.update(|count| count + 1);
                Ok::<_, rawbuf::Error>((vec![0_u8; len], ()))
            };
            let mut pages = UploadPages::new(256, 16, create).unwrap();
            let mut largest = 512;
            for frame in 1..=600 {
                let counts = scene(frame);
                counts.iter().for_each(|count| drop(pages.reserve(*count, 16).unwrap()));
                largest = largest.max(16 * counts.iter().sum::<usize>());
                assert!(
                    held.get() <= 3 * in_flight * largest,
                    "{held:?} for {largest} in frame {frame}"
                );
                pages.finish_frame(frame as u64).unwrap().for_each(drop);
                pages.release((frame + 1).saturating_sub(in_flight) as u64);
                pages.trim(120, |_, memory, ()| held.update(|held| held - memory.len()));
            }
            assert!(created.get() < 200 * in_flight, "{created:?}");
        }
    }
}

#[test]
fn the_pages_of_a_loading_screen_go_when_the_frames_have_shrunk() {
    let held = Cell::new(0);
    let create = |len| {
        held.update(|held| held + len);
        Ok::<_, rawbuf::Error>((vec![0_u8; len], ()))
    };
    let mut pages = UploadPages::new(256, 16, create).unwrap();
    for fence in 1..=130_u64 {
        drop(pages.reserve(if fence <= 3 { 10_000 } else { 100 }, 16).unwrap());
        pages.finish_frame(fence).unwrap().for_each(drop);
        pages.release(fence.saturating_sub(2));
        pages.trim(120, |_, memory, ()| held.update(|held| held - memory.len()));
    }
    assert_eq!(held.get(), 3 * 1792);
}
