//! The frames of a ring that the GPU may still be reading.

/// So many frames are listed without an allocation.
const INLINE: usize = 16;

#[derive(Clone, Copy, Debug, Default)]
struct Frame {
    fence: u64,
    bytes: usize,
}

/// Frames in the order of their fences.
#[derive(Debug, Default)]
pub(super) struct InFlight {
    oldest: [Frame; INLINE],
    len: usize,
    #[cfg(feature = "alloc")]
    newer: alloc::collections::VecDeque<Frame>,
}

impl InFlight {
    pub(super) fn push(&mut self, fence: u64, bytes: usize) {
        if bytes == 0 {
            return;
        }
        if self.len < INLINE {
            self.oldest[self.len] = Frame { fence, bytes };
            self.len += 1;
            return;
        }
        #[cfg(feature = "alloc")]
        self.newer.push_back(Frame { fence, bytes });
        #[cfg(not(feature = "alloc"))]
        self.merge_and_push(Frame { fence, bytes });
    }

    /// With nowhere to list another frame, the two neighbours that hold the least become one. The older
    /// is then released with the newer.
    #[cfg(not(feature = "alloc"))]
    fn merge_and_push(&mut self, frame: Frame) {
        let held = |older: &usize| self.oldest[*older].bytes + self.oldest[older + 1].bytes;
        let older = (0..INLINE - 1).min_by_key(held).unwrap_or(0);
        self.oldest[older + 1].bytes = held(&older);
        self.oldest.copy_within(older + 1.., older);
        self.oldest[INLINE - 1] = frame;
    }

    /// Forgets every frame whose fence is at most `completed`, and returns their bytes.
    pub(super) fn release(&mut self, completed: u64) -> usize {
        let mut bytes = 0;
        while self.len > 0 && self.oldest[0].fence <= completed {
            bytes += self.oldest[0].bytes;
            self.oldest.copy_within(1..self.len, 0);
            self.len -= 1;
            #[cfg(feature = "alloc")]
            if let Some(next) = self.newer.pop_front() {
                self.push(next.fence, next.bytes);
            }
        }
        bytes
    }
}
