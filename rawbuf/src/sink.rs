//! A destination that conversions fill from its start, as plain slices.
//!
//! Ordinary memory is lent as it is. Write-only memory gets its bytes through the stack.

use core::ops::Range;

use crate::cpu::prefetch::LINE;
use crate::error::{AccessKind, Error};
use crate::stream::{self, LineWriter};
use crate::{Writable, WriteOnlyBuffer, bounds};

/// The most bytes that are made at a time for write-only memory, and so the size of the largest item.
pub(crate) const CHUNK: usize = 4096;

pub(crate) struct Sink<'a> {
    /// The destination itself, or the bytes that wait to be sent to it.
    bytes: &'a mut [u8],
    filled: usize,
    memory: Memory<'a>,
}

enum Memory<'a> {
    Lent,
    /// The part that is not written yet.
    Stored(WriteOnlyBuffer<'a>),
    Streamed(LineWriter<'a>),
}

/// Lets `fill` write the `len` bytes at `offset`. If they do not fit, it is not called.
#[inline]
pub(crate) fn write(
    buffer: &mut (impl Writable + ?Sized),
    offset: usize,
    len: usize,
    fill: &dyn Fn(&mut Sink<'_>),
) -> Result<(), Error> {
    let is_write_only = buffer.__is_write_only();
    let mut memory = buffer.as_write_only();
    bounds::check(AccessKind::Write, offset, len, 1, memory.len())?;
    memory.take_front(offset);
    let mut memory = memory.take_front(len);
    if is_write_only {
        through_the_stack(memory, fill);
    } else {
        // SAFETY: every writable type that is not write-only is `Readable`, so its bytes are initialized and may
        // have references. They are borrowed from `buffer` alone, and a buffer's pointer is never null.
        let bytes = unsafe { core::slice::from_raw_parts_mut(memory.as_mut_ptr(), len) };
        fill(&mut Sink { bytes, filled: 0, memory: Memory::Lent });
    }
    Ok(())
}

#[inline(never)]
fn through_the_stack(memory: WriteOnlyBuffer<'_>, fill: &dyn Fn(&mut Sink<'_>)) {
    #[repr(align(64))]
    struct Scratch([u8; LINE + CHUNK]);

    let mut scratch = Scratch([0; LINE + CHUNK]);
    let memory = if stream::pays(memory.len(), 1) {
        Memory::Streamed(LineWriter::new(memory))
    } else {
        Memory::Stored(memory)
    };
    let mut sink = Sink { bytes: &mut scratch.0, filled: 0, memory };
    fill(&mut sink);
    sink.send();
    if let Memory::Streamed(writer) = &mut sink.memory {
        writer.store(&sink.bytes[..sink.filled]);
    }
}

impl Sink<'_> {
    /// Has `fill` make `count` items of `size` bytes, at most `most` at a time. It gets their indices, and must
    /// write all of their bytes.
    #[inline]
    pub(crate) fn items(
        &mut self,
        (count, size): (usize, usize),
        most: usize,
        mut fill: impl FnMut(Range<usize>, &mut [u8]),
    ) {
        // Short pieces let the making of one overlap the stores of the last.
        let most = match self.memory {
            Memory::Lent => most,
            _ if most == usize::MAX => (CHUNK / 4 / size).max(1),
            _ => most.min(CHUNK / size),
        };
        let mut done = 0;
        while done < count {
            let step = most.min(count - done);
            if self.filled + step * size > self.bytes.len().min(CHUNK / 4 + LINE) {
                self.send();
            }
            fill(done..done + step, &mut self.bytes[self.filled..][..step * size]);
            (self.filled, done) = (self.filled + step * size, done + step);
        }
    }

    #[inline]
    pub(crate) fn zeros(&mut self, len: usize) {
        self.items((len, 1), usize::MAX, |_, bytes| bytes.fill(0));
    }

    /// Sends what waits, apart from less than a line.
    #[inline]
    fn send(&mut self) {
        let waiting = &self.bytes[..self.filled];
        let left = match &mut self.memory {
            Memory::Lent => return,
            Memory::Stored(memory) => {
                memory
                    .take_front(waiting.len())
                    .write_slice(0, waiting)
                    .expect("the bytes were counted");
                0
            }
            Memory::Streamed(writer) => writer.stream(waiting).len(),
        };
        if left != 0 {
            self.bytes.copy_within(self.filled - left..self.filled, 0);
        }
        self.filled = left;
    }
}
