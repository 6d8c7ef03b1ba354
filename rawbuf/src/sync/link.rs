//! How two threads wait for each other, and learn that the other has gone.

use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::time::Duration;
use std::sync::PoisonError;

use super::primitives::{AtomicU8, Condvar, Mutex, sleep};
use crate::error::{Cause, Error};

const CLOSED: u8 = 1;
const PANICKED: u8 = 2;

#[derive(Clone, Copy)]
#[repr(u8)]
pub(crate) enum Side {
    // Each value is the bit of `Link::flags` that is set while that side sleeps.
    Producer = 4,
    Consumer = 8,
}

/// Lets each of two threads sleep until the other makes progress or is dropped.
///
/// `wake` can miss a thread that is just going to sleep. Ruling that out would take a full fence in
/// every hand-over, which costs more than the rest of the hand-over. Instead every sleep has a
/// timeout, and the first is short, so a missed wake-up only delays the sleeper.
pub(crate) struct Link {
    flags: AtomicU8,
    mutex: Mutex<()>,
    condvar: Condvar,
}

impl Link {
    pub(crate) fn new() -> Self {
        Self { flags: AtomicU8::new(0), mutex: Mutex::new(()), condvar: Condvar::new() }
    }

    /// Returns an error once either side has closed the link. All that the side did before closing
    /// is then visible to the caller.
    #[inline]
    pub(crate) fn check_open(&self) -> Result<(), Error> {
        match self.flags.load(Acquire) {
            flags if flags & CLOSED == 0 => Ok(()),
            flags => Err(Error::new(Cause::Closed { panicked: flags & PANICKED != 0 })),
        }
    }

    pub(crate) fn close(&self) {
        self.flags
            .fetch_or(if std::thread::panicking() { CLOSED | PANICKED } else { CLOSED }, Release);
        self.notify(0);
    }

    /// Wakes `side` if it is seen to be asleep.
    #[inline]
    pub(crate) fn wake(&self, side: Side) {
        if cfg!(rawbuf_loom) || self.flags.load(Relaxed) & side as u8 != 0 {
            self.notify(side as u8);
        }
    }

    /// Clears the flags in `woken`, and wakes every sleeper.
    #[cold]
    fn notify(&self, woken: u8) {
        // A waiter holds the mutex from its last check until it sleeps, so the notification cannot
        // fall between the two.
        let guard = self.mutex.lock();
        self.flags.fetch_and(!woken, Relaxed);
        drop(guard);
        self.condvar.notify_all();
    }

    /// Spins and then sleeps, until `is_ready` returns `true` or the link is closed.
    #[cold]
    pub(crate) fn wait(&self, side: Side, is_ready: impl Fn() -> bool) {
        /// The spins before each check. They double, because every check takes the cache line away
        /// from the thread that is about to write it.
        const SPINS: [u32; 6] = [8, 16, 32, 64, 128, 256];
        const FIRST_TIMEOUT: Duration = Duration::from_micros(50);
        const LONGEST_TIMEOUT: Duration = Duration::from_secs(1);

        let is_over = || is_ready() || self.flags.load(Relaxed) & CLOSED != 0;
        if !cfg!(rawbuf_loom) {
            for spins in SPINS {
                (0..spins).for_each(|_| core::hint::spin_loop());
                if is_over() {
                    return;
                }
            }
        }
        let mut timeout = FIRST_TIMEOUT;
        loop {
            let guard = self.mutex.lock().unwrap_or_else(PoisonError::into_inner);
            self.flags.fetch_or(side as u8, Relaxed);
            if is_over() {
                self.flags.fetch_and(!(side as u8), Relaxed);
                return;
            }
            timeout = if sleep(&self.condvar, guard, timeout) {
                FIRST_TIMEOUT
            } else {
                LONGEST_TIMEOUT.min(8 * timeout)
            };
        }
    }
}
