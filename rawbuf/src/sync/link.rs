//! How two threads wait for each other, and learn that the other has gone.

use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::time::Duration;
use std::sync::PoisonError;

use super::{AtomicU8, Condvar, Mutex, sleep};
use crate::error::{Cause, Error};

const CLOSED: u8 = 1;
const PANICKED: u8 = 2;

#[derive(Clone, Copy)]
#[repr(u8)]
pub(crate) enum Side {
    // Each is the flag that says that it sleeps.
    Producer = 4,
    Consumer = 8,
}

/// To be sure of seeing a sleeper, every hand-over would need a full fence, which costs more than
/// the rest of it. So a sleeper may be missed in the instant that it lies down, and makes its first
/// nap a short one. Only promptness depends on being woken.
pub(crate) struct Link {
    flags: AtomicU8,
    bed: Mutex<()>,
    bell: Condvar,
}

impl Link {
    pub(crate) fn new() -> Self {
        Self { flags: AtomicU8::new(0), bed: Mutex::new(()), bell: Condvar::new() }
    }

    /// An error once a side has gone. All that it did before is then visible.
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
        self.ring(0);
    }

    #[inline]
    pub(crate) fn wake(&self, side: Side) {
        if cfg!(rawbuf_loom) || self.flags.load(Relaxed) & side as u8 != 0 {
            self.ring(side as u8);
        }
    }

    #[cold]
    fn ring(&self, woken: u8) {
        // A sleeper holds the lock from its last look until it sleeps.
        let bed = self.bed.lock();
        self.flags.fetch_and(!woken, Relaxed);
        drop(bed);
        self.bell.notify_all();
    }

    /// Waits until `is_ready`, or until the other side has gone.
    #[cold]
    pub(crate) fn wait(&self, side: Side, is_ready: impl Fn() -> bool) {
        /// Looking too often takes the line from the thread that is to change it.
        const SPINS: [u32; 6] = [8, 16, 32, 64, 128, 256];
        const FIRST_NAP: Duration = Duration::from_micros(50);
        const LONGEST_NAP: Duration = Duration::from_secs(1);

        let is_over = || is_ready() || self.flags.load(Relaxed) & CLOSED != 0;
        for spins in SPINS.into_iter().filter(|_| !cfg!(rawbuf_loom)) {
            (0..spins).for_each(|_| core::hint::spin_loop());
            if is_over() {
                return;
            }
        }
        let mut nap = FIRST_NAP;
        loop {
            let bed = self.bed.lock().unwrap_or_else(PoisonError::into_inner);
            self.flags.fetch_or(side as u8, Relaxed);
            if is_over() {
                self.flags.fetch_and(!(side as u8), Relaxed);
                return;
            }
            nap = if sleep(&self.bell, bed, nap) { FIRST_NAP } else { LONGEST_NAP.min(8 * nap) };
        }
    }
}
