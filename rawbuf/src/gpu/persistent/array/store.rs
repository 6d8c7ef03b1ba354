//! Encodes an item in its place, so that a panic does not leave it half written.

use super::mirror::fetch;
use crate::gpu::encode::encoder::Encoder;
use crate::gpu::encode::traits::{GpuData, Measured};
use crate::gpu::encode::values::stride_of;
use crate::gpu::layout::rules::Rule;

/// Runs `work`, and then `undo` if that panics.
#[inline(always)]
pub(super) fn unless_panic<S: ?Sized>(
    state: &mut S,
    work: impl FnOnce(&mut S),
    undo: impl FnMut(&mut S),
) {
    struct Guard<'a, S: ?Sized, F: FnMut(&mut S)>(&'a mut S, F);

    impl<S: ?Sized, F: FnMut(&mut S)> Drop for Guard<'_, S, F> {
        #[inline(always)]
        fn drop(&mut self) {
            self.1(self.0);
        }
    }

    let guard = Guard(state, undo);
    work(guard.0);
    core::mem::forget(guard);
}

/// Encodes `value` into `place`, which is a stride long. Where encoding cannot panic, the compiler
/// removes the copy of the old item.
#[inline(always)]
pub(super) fn store<R: Rule, T: GpuData>(value: &T, place: &mut [u8]) {
    // Some cores fetch a line for a store only when its turn comes, and so wait for one after another.
    fetch(place.as_ptr(), place.len());
    if const { stride_of::<R, T>() <= 256 } {
        store_keeping::<R, T>(value, place, &mut [0; 256]);
    } else if const { stride_of::<R, T>() <= 1024 } {
        store_keeping::<R, T>(value, place, &mut [0; 1024]);
    } else if const { stride_of::<R, T>() <= 16 << 10 } {
        store_keeping::<R, T>(value, place, &mut [0; 16 << 10]);
    } else {
        store_keeping::<R, T>(value, place, &mut alloc::vec![0; stride_of::<R, T>()]);
    }
}

#[inline(always)]
fn store_keeping<R: Rule, T: GpuData>(value: &T, place: &mut [u8], old: &mut [u8]) {
    Encoder::cached(old).put_short(place);
    let size = const { Measured::<R, T>::PART.0.size };
    let encode = |place: &mut [u8]| value.encode::<R>(Encoder::cached(place).part(0, size));
    unless_panic(place, encode, |place| place.copy_from_slice(&old[..place.len()]));
}
