//! The integers that can be accessed atomically.

use core::sync::atomic::{self, Ordering};

mod private {
    use super::Ordering;

    /// Each function needs an aligned place that is valid for atomic reads, and all but `load` for atomic writes.
    pub trait Sealed: Copy {
        unsafe fn load(place: *mut Self, order: Ordering) -> Self;
        unsafe fn store(place: *mut Self, value: Self, order: Ordering);
        unsafe fn swap(place: *mut Self, value: Self, order: Ordering) -> Self;
        unsafe fn fetch_add(place: *mut Self, value: Self, order: Ordering) -> Self;
        unsafe fn compare_exchange(
            place: *mut Self,
            values: [Self; 2],
            orders: [Ordering; 2],
        ) -> Result<Self, Self>;
    }
}

/// An integer that this target can access atomically. Sealed.
pub trait AtomicInteger: private::Sealed {}

macro_rules! atomic_integers {
    ($($width:literal: $($integer:ty = $atomic:ident),*;)*) => {$($(
        #[cfg(target_has_atomic = $width)]
        impl AtomicInteger for $integer {}

        #[cfg(target_has_atomic = $width)]
        impl private::Sealed for $integer {
            #[inline]
            unsafe fn load(place: *mut Self, order: Ordering) -> Self {
                // SAFETY: the place is aligned and readable, and an atomic integer has the layout of a plain one.
                unsafe { &*place.cast::<atomic::$atomic>() }.load(order)
            }
            #[inline]
            unsafe fn store(place: *mut Self, value: Self, order: Ordering) {
                // SAFETY: the trait's contract is that of `from_ptr`.
                unsafe { atomic::$atomic::from_ptr(place) }.store(value, order)
            }
            #[inline]
            unsafe fn swap(place: *mut Self, value: Self, order: Ordering) -> Self {
                // SAFETY: as in `store`.
                unsafe { atomic::$atomic::from_ptr(place) }.swap(value, order)
            }
            #[inline]
            unsafe fn fetch_add(place: *mut Self, value: Self, order: Ordering) -> Self {
                // SAFETY: as in `store`.
                unsafe { atomic::$atomic::from_ptr(place) }.fetch_add(value, order)
            }
            #[inline]
            unsafe fn compare_exchange(
                place: *mut Self,
                [current, new]: [Self; 2],
                [success, failure]: [Ordering; 2],
            ) -> Result<Self, Self> {
                // SAFETY: as in `store`.
                unsafe { atomic::$atomic::from_ptr(place) }.compare_exchange(current, new, success, failure)
            }
        }
    )*)*};
}

atomic_integers! {
    "8": u8 = AtomicU8, i8 = AtomicI8;
    "16": u16 = AtomicU16, i16 = AtomicI16;
    "32": u32 = AtomicU32, i32 = AtomicI32;
    "64": u64 = AtomicU64, i64 = AtomicI64;
    "ptr": usize = AtomicUsize, isize = AtomicIsize;
}
