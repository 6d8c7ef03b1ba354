//! What the frames and the command ring share. With `--cfg rawbuf_loom`, it is loom's.

mod link;

pub(crate) use link::{Link, Side};
pub(crate) use primitives::*;

/// Keeps what one thread writes off the cache lines of another. CPUs fetch lines in pairs.
#[repr(align(128))]
#[derive(Default)]
pub(crate) struct Alone<T>(pub T);

#[cfg(not(rawbuf_loom))]
mod primitives {
    pub(crate) use std::sync::atomic::{AtomicU8, AtomicUsize};
    pub(crate) use std::sync::{Arc, Condvar, Mutex};

    /// Tells whether the sleep was cut short.
    pub(crate) fn sleep(
        bell: &Condvar,
        bed: std::sync::MutexGuard<'_, ()>,
        nap: core::time::Duration,
    ) -> bool {
        bell.wait_timeout(bed, nap).is_ok_and(|(_, wait)| !wait.timed_out())
    }

    /// Tells loom which parts of some memory are accessed. Without loom it does nothing.
    pub(crate) struct Accesses;

    impl Accesses {
        pub(crate) fn new(_len: usize) -> Self {
            Self
        }

        #[inline(always)]
        pub(crate) fn read(&self, _parts: core::ops::Range<usize>) {}

        #[inline(always)]
        pub(crate) fn write(&self, _parts: core::ops::Range<usize>) {}
    }
}

#[cfg(rawbuf_loom)]
mod primitives {
    pub(crate) use loom::sync::atomic::{AtomicU8, AtomicUsize};
    pub(crate) use loom::sync::{Arc, Condvar, Mutex};

    /// loom has no timeouts, so under it every hand-over rings the bell.
    pub(crate) fn sleep(
        bell: &Condvar,
        bed: loom::sync::MutexGuard<'_, ()>,
        _: core::time::Duration,
    ) -> bool {
        bell.wait(bed).is_ok()
    }

    pub(crate) struct Accesses(alloc::vec::Vec<loom::cell::UnsafeCell<()>>);

    impl Accesses {
        pub(crate) fn new(len: usize) -> Self {
            Self((0..len).map(|_| loom::cell::UnsafeCell::new(())).collect())
        }

        pub(crate) fn read(&self, parts: core::ops::Range<usize>) {
            self.0[parts].iter().for_each(|part| part.with(|_| ()));
        }

        pub(crate) fn write(&self, parts: core::ops::Range<usize>) {
            self.0[parts].iter().for_each(|part| part.with_mut(|_| ()));
        }
    }
}
