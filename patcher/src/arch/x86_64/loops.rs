//! Blocks that loop. Stores in a loop are aligned; unaligned moves cover both ends.
//!
//! `rcx` walks the destination, `r8` is where it stops, and `r9` is the source minus the destination.

use super::encode::{Alu, Condition, Encoder, R8, R9, RCX, RDI, RDX, RSI};
use super::moves::{Emitter, Place, head, tail};

const UNROLL: usize = 4;
const CACHE_LINE: usize = 64;
/// Hardware prefetchers stop at the end of a page. Eight lines ahead bridges that.
const READ_AHEAD: i32 = 512;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Direction {
    Rising,
    Falling,
}

impl Emitter {
    fn relate_source(&mut self) {
        if !self.fills() {
            self.asm.mov(8, R9, RSI);
            self.asm.alu(Alu::Sub, 8, R9, RDI);
        }
    }

    /// More than eight vectors. Rising is right unless the destination starts inside the source,
    /// and falling unless the source starts inside the destination: the ends are loaded before the
    /// loop can overwrite them, and stored after it.
    pub(super) fn aligned_loop(&mut self, direction: Direction) {
        let width = self.widest();
        let (vector, step) = (width as i32, (UNROLL * width) as i32);
        let ends: Vec<Place> = match direction {
            Direction::Rising => tail(width, UNROLL).chain(head(width, 1)).collect(),
            Direction::Falling => head(width, UNROLL).chain(tail(width, 1)).collect(),
        };
        self.prepare(width);
        for (slot, place) in ends.iter().enumerate() {
            self.load(width, UNROLL + slot, place.from(RSI));
        }
        self.relate_source();
        let (start, stop, advance, more) = match direction {
            Direction::Rising => {
                (RDI.plus(vector), RDI.indexed(RDX, -step), Alu::Sub, Condition::Below)
            }
            Direction::Falling => {
                (RDI.indexed(RDX, -step - 1), RDI.plus(0), Alu::Add, Condition::Above)
            }
        };
        self.asm.lea(8, RCX, start);
        self.asm.alu_immediate(Alu::And, 8, RCX, -vector);
        self.asm.lea(8, R8, stop);

        let again = self.asm.label();
        self.asm.align(32);
        self.asm.bind(again);
        let mut slots: Vec<usize> = (0..UNROLL).collect();
        if direction == Direction::Falling {
            slots.reverse();
        }
        for &slot in &slots {
            self.load(width, slot, RCX.indexed(R9, slot as i32 * vector));
        }
        for &slot in &slots {
            self.asm.movaps_store(
                self.form(width),
                RCX.plus(slot as i32 * vector),
                self.vector_in(slot),
            );
        }
        // Negated, because -128 fits a byte and 128 does not.
        self.asm.alu_immediate(advance, 8, RCX, -step);
        self.asm.alu(Alu::Cmp, 8, RCX, R8);
        self.asm.jump_if(more, again);

        for (slot, place) in ends.iter().enumerate() {
            self.store(width, place.from(RDI), UNROLL + slot);
        }
        self.exit(width);
    }

    /// A site's copy of `size` bytes: `moves` vectors at the end, then as many at the start.
    pub(super) fn two_passes(&mut self, size: usize, moves: usize) {
        let width = self.widest();
        let again = self.asm.label();
        self.asm.lea(4, RCX, RDX.plus(-((moves * width) as i32)));
        self.asm.bind(again);
        self.transfer(width, head(width, moves).map(|place| Place::past(RCX, place.displacement)));
        self.asm.alu_immediate(Alu::Sub, 4, RCX, (size - moves * width) as i32);
        self.asm.jump_if(Condition::AboveOrEqual, again);
        self.exit(width);
    }

    /// At least two cache lines, not overlapping. Whole lines are streamed. A partly streamed line
    /// costs a trip to memory, so an end that is not aligned gets ordinary stores.
    pub(super) fn streaming_loop(&mut self) {
        let width = self.widest();
        let (per_line, line) = (CACHE_LINE / width, CACHE_LINE as i32);
        let [aligned_start, again, aligned_end] = [(); 3].map(|()| self.asm.label());
        self.prepare(width);
        self.asm.test_immediate(RDI, CACHE_LINE as u32 - 1);
        self.asm.jump_if(Condition::Equal, aligned_start);
        self.transfer(width, head(width, per_line));
        self.asm.bind(aligned_start);
        self.relate_source();
        self.asm.lea(8, RCX, RDI.plus(line - 1));
        self.asm.alu_immediate(Alu::And, 8, RCX, -line);
        self.asm.lea(8, R8, RDI.indexed(RDX, -line));

        self.asm.align(16);
        self.asm.bind(again);
        if !self.fills() {
            self.asm.prefetcht0(RCX.indexed(R9, READ_AHEAD));
        }
        for slot in 0..per_line {
            self.load(width, slot, RCX.indexed(R9, (slot * width) as i32));
        }
        for slot in 0..per_line {
            self.asm.movntps(
                self.form(width),
                RCX.plus((slot * width) as i32),
                self.vector_in(slot),
            );
        }
        self.asm.alu_immediate(Alu::Add, 8, RCX, line);
        self.asm.alu(Alu::Cmp, 8, RCX, R8);
        self.asm.jump_if(Condition::BelowOrEqual, again);

        self.asm.test_immediate(R8, CACHE_LINE as u32 - 1);
        self.asm.jump_if(Condition::Equal, aligned_end);
        self.transfer(width, tail(width, per_line));
        self.asm.bind(aligned_end);
        if !self.shape.operation.streams() {
            self.asm.sfence();
        }
        self.exit(width);
    }
}
