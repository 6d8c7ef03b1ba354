//! Long writes into write-only memory: whole cache lines in rising order, and one fence.
//!
//! A line that is streamed in parts costs a trip to memory, and so does a fence. So items are
//! encoded into a scratch buffer that stays in the cache, and its whole lines are sent on.

use crate::cpu::Features;
use crate::cpu::prefetch::LINE;
use crate::{WriteOnlyBuffer, stubs};

/// Below this many bytes, the fence costs more than streaming saves.
pub(crate) const STREAM_FROM: usize = 32 << 10;

/// The largest stride that streams. The scratch buffer is on the stack, and holds at least one item.
const LARGEST_STRIDE: usize = 16 << 10;

/// How many bytes are encoded at a time. It is small, so that encoding overlaps the stores of the
/// previous chunk.
const CHUNK: usize = 1024;

/// A callback that gets a buffer and a count. It encodes up to that many items at the start of the
/// buffer, a stride apart, and returns how many it encoded.
pub(crate) type Fill<'f> = &'f mut dyn FnMut(&mut [u8], usize) -> usize;

/// Whether to stream `len` bytes of write-only memory, whose items are `stride` apart.
#[inline(always)]
pub(crate) fn pays(len: usize, stride: usize) -> bool {
    // A debug build streams on any CPU, so that tests take this path.
    len >= STREAM_FROM
        && (1..=LARGEST_STRIDE).contains(&stride)
        && (cfg!(debug_assertions) || !Features::SLOW_STREAMING.are_present())
}

/// Writes a buffer from its start. It fences when dropped, so also after a panic.
pub(crate) struct LineWriter<'a> {
    memory: WriteOnlyBuffer<'a>,
    written: usize,
}

impl<'a> LineWriter<'a> {
    /// The caller drops it before anything else may use the memory.
    pub(crate) fn new(memory: WriteOnlyBuffer<'a>) -> Self {
        Self { memory, written: 0 }
    }

    /// Writes with ordinary stores.
    pub(crate) fn store(&mut self, bytes: &[u8]) {
        self.memory.write_slice(self.written, bytes).expect("the bytes fit the buffer");
        self.written += bytes.len();
    }

    /// Writes `bytes` up to the last line that they complete, and gives the rest back.
    #[inline(always)]
    pub(crate) fn stream<'b>(&mut self, bytes: &'b [u8]) -> &'b [u8] {
        assert!(bytes.len() <= self.memory.len() - self.written);
        let to_next_line = (self.memory.as_mut_ptr().addr() + self.written).wrapping_neg() % LINE;
        let (head, rest) = bytes.split_at(to_next_line.min(bytes.len()));
        if !head.is_empty() {
            self.store(head);
        }
        let (lines, tail) = rest.split_at(rest.len() - rest.len() % LINE);
        if !lines.is_empty() {
            // SAFETY: the lines fit, as asserted, and a write-only buffer is apart from any slice.
            // `head` has reached the start of a line. The buffer stays borrowed until `drop` has
            // fenced, which is within the call that writes it, so the user's code that runs
            // meanwhile may not use the bytes. This type writes no byte twice.
            unsafe {
                let dst = self.memory.as_mut_ptr().add(self.written);
                stubs::stream_lines(lines.as_ptr(), dst, lines.len());
            }
            self.written += lines.len();
        }
        tail
    }
}

impl Drop for LineWriter<'_> {
    fn drop(&mut self) {
        stubs::fence();
    }
}

/// Copies `bytes` to the start of `memory`, which holds them.
pub(crate) fn bytes(memory: WriteOnlyBuffer<'_>, bytes: &[u8]) {
    let mut writer = LineWriter::new(memory);
    let tail = writer.stream(bytes);
    writer.store(tail);
}

/// Copies the rising `ranges` of `bytes`, each widened to whole lines, to the same places in `memory`,
/// which is as long.
#[cfg(all(feature = "alloc", target_has_atomic = "ptr"))]
pub(crate) fn ranges(
    mut memory: WriteOnlyBuffer<'_>,
    bytes: &[u8],
    ranges: impl Iterator<Item = core::ops::Range<usize>>,
) {
    let skew = memory.as_mut_ptr().addr() % LINE;
    let mut writer = LineWriter::new(memory);
    for range in ranges {
        let start = range.start.saturating_sub((skew + range.start) % LINE);
        let end = ((skew + range.end).next_multiple_of(LINE) - skew).min(bytes.len());
        // The range before may have reached into this one, and no byte is written twice.
        writer.written = writer.written.max(start);
        let tail = writer.stream(&bytes[writer.written..end.max(writer.written)]);
        if !tail.is_empty() {
            writer.store(tail);
        }
    }
}

/// Writes the items that `fill` encodes, and gives their number. The bytes of a stride that `fill`
/// never writes are zero. The last stride is cut off where `memory` ends.
// Inlined, so that only programs which stream get the large stack frame. On Windows it needs
// `__chkstk`, which a program without the C runtime lacks.
#[inline]
pub(crate) fn items(memory: WriteOnlyBuffer<'_>, stride: usize, fill: Fill<'_>) -> usize {
    if stride <= CHUNK {
        through_scratch::<{ LINE + CHUNK }>(memory, stride, fill)
    } else {
        through_scratch::<{ LINE + LARGEST_STRIDE }>(memory, stride, fill)
    }
}

#[repr(align(64))]
struct Scratch<const LEN: usize>([u8; LEN]);

/// Does the work of [`items`] with a scratch buffer of `LEN` bytes. Items are encoded from its
/// second line on. The end of its first line holds the bytes carried over from the previous chunk,
/// which did not complete a line of the destination.
#[inline(never)]
fn through_scratch<const LEN: usize>(
    memory: WriteOnlyBuffer<'_>,
    stride: usize,
    fill: Fill<'_>,
) -> usize {
    let scratch = &mut Scratch([0; LEN]).0;
    let mut writer = LineWriter::new(memory);
    let at_once = (CHUNK / stride).max(1);
    let (mut count, mut carried) = (0, 0);
    loop {
        let filled = fill(&mut scratch[LINE..], at_once);
        count += filled;
        let len = (filled * stride).min(writer.memory.len() - writer.written - carried);
        let tail = writer.stream(&scratch[LINE - carried..LINE + len]);
        if filled < at_once {
            writer.store(tail);
            return count;
        }
        carried = tail.len();
        if carried != 0 {
            scratch.copy_within(len..len + LINE, 0);
        }
    }
}
