//! Atomics and locks. With `--cfg rawbuf_loom`, they come from loom.

pub(crate) use chosen::*;

/// Gives a value cache lines of its own, to prevent false sharing. The alignment is two lines,
/// because CPUs fetch lines in pairs.
#[repr(align(128))]
#[derive(Default)]
pub(crate) struct CachePadded<T>(pub T);

#[cfg(not(rawbuf_loom))]
mod chosen {
    pub(crate) use std::sync::atomic::{AtomicU8, AtomicUsize};
    pub(crate) use std::sync::{Arc, Condvar, Mutex};

    /// Waits on `condvar` for at most `timeout`. Returns `true` if the thread woke before the
    /// timeout.
    pub(crate) fn sleep(
        condvar: &Condvar,
        guard: std::sync::MutexGuard<'_, ()>,
        timeout: core::time::Duration,
    ) -> bool {
        condvar.wait_timeout(guard, timeout).is_ok_and(|(_, wait)| !wait.timed_out())
    }

    /// Tells loom which parts of some memory are accessed. Without loom it does nothing.
    pub(crate) struct AccessTracker;

    impl AccessTracker {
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
mod chosen {
    pub(crate) use loom::sync::atomic::{AtomicU8, AtomicUsize};
    pub(crate) use loom::sync::{Arc, Condvar, Mutex};

    /// Waits on `condvar`. loom has no timeouts, so under loom every hand-over notifies the peer.
    pub(crate) fn sleep(
        condvar: &Condvar,
        guard: loom::sync::MutexGuard<'_, ()>,
        _: core::time::Duration,
    ) -> bool {
        condvar.wait(guard).is_ok()
    }

    pub(crate) struct AccessTracker(alloc::vec::Vec<loom::cell::UnsafeCell<()>>);

    impl AccessTracker {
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
