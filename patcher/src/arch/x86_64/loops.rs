//! Blocks that loop. Stores in a loop are aligned; unaligned moves cover both ends.

use super::encode::{Alu, Condition, Encoder};
use super::moves::{Emitter, Place, head};
use crate::arch::Direction;

const CACHE_LINE: usize = 64;
/// How far ahead a streaming copy prefetches. Hardware prefetchers stop at the end of a page, and
/// eight lines bridge that gap.
const READ_AHEAD: i32 = 512;

impl Emitter {
    /// Serves lengths over one iteration plus one vector. A rising loop is correct unless the
    /// destination starts inside the source, and a falling loop unless the source starts inside the
    /// destination. The ends are loaded before the loop can overwrite them, and stored after it.
    pub(super) fn aligned_loop(&mut self, direction: Direction) {
        let width = self.widest();
        // A pass, and the ends of one more pass and a vector, must fit the registers.
        let unroll = if self.can_hold(9 * width) { 4 } else { 2 };
        let (vector, step) = (width as i32, (unroll * width) as i32);
        let ends: Vec<Place> = match direction {
            Direction::Rising => self.tail(width, unroll).chain(head(width, 1)).collect(),
            Direction::Falling => head(width, unroll).chain(self.tail(width, 1)).collect(),
        };
        self.prepare(width);
        for (slot, place) in ends.iter().enumerate() {
            self.load(width, unroll + slot, place.from(self.src));
        }
        self.source.start_loop(self);
        let (start, stop, advance, more) = match direction {
            Direction::Rising => (
                self.dst.plus(vector),
                self.dst.indexed(self.len, -step),
                Alu::Sub,
                Condition::Below,
            ),
            Direction::Falling => (
                self.dst.indexed(self.len, -step - 1),
                self.dst.plus(0),
                Alu::Add,
                Condition::Above,
            ),
        };
        self.asm.lea(8, self.cursor, start);
        self.asm.alu_immediate(Alu::And, 8, self.cursor, -vector);
        self.asm.lea(8, self.stop, stop);

        let again = self.asm.label();
        self.asm.align(32);
        self.asm.bind(again);
        let mut slots: Vec<usize> = (0..unroll).collect();
        if direction == Direction::Falling {
            slots.reverse();
        }
        for &slot in &slots {
            self.load(width, slot, self.cursor.indexed(self.delta, slot as i32 * vector));
        }
        for &slot in &slots {
            self.asm.movaps_store(
                self.form(width),
                self.cursor.plus(slot as i32 * vector),
                self.vector_in(slot),
            );
        }
        // Negated, because -128 fits a byte and 128 does not.
        self.asm.alu_immediate(advance, 8, self.cursor, -step);
        self.asm.start_branch();
        self.asm.alu(Alu::Cmp, 8, self.cursor, self.stop);
        self.asm.jump_if(more, again);

        for (slot, place) in ends.iter().enumerate() {
            self.store(width, place.from(self.dst), unroll + slot);
        }
        self.exit(width);
    }

    /// A site's copy of `size` bytes: `moves` vectors at the end, then as many at the start.
    pub(super) fn two_passes(&mut self, size: usize, moves: usize) {
        let width = self.widest();
        let again = self.asm.label();
        self.asm.lea(4, self.cursor, self.len.plus(-((moves * width) as i32)));
        self.asm.bind(again);
        let cursor = self.cursor;
        self.transfer(
            width,
            head(width, moves).map(|place| Place::past(cursor, place.displacement)),
        );
        self.asm.alu_immediate(Alu::Sub, 4, self.cursor, (size - moves * width) as i32);
        self.asm.jump_if(Condition::AboveOrEqual, again);
        self.exit(width);
    }

    /// Streams the line at the cursor, and moves the cursor past it.
    fn stream_line(&mut self) {
        let width = self.widest();
        let offsets = (0..CACHE_LINE as i32).step_by(width).enumerate();
        for (slot, offset) in offsets.clone() {
            self.load(width, slot, self.cursor.indexed(self.delta, offset));
        }
        for (slot, offset) in offsets {
            self.asm.movntps(self.form(width), self.cursor.plus(offset), self.vector_in(slot));
        }
        self.asm.alu_immediate(Alu::Add, 8, self.cursor, CACHE_LINE as i32);
    }

    /// Streams whole, aligned lines in rising order, with no fence.
    pub(super) fn line_loop(&mut self) {
        let width = self.widest();
        let [again, empty] = [(); 2].map(|()| self.asm.label());
        self.branch_on_length(8, Condition::Below, CACHE_LINE, empty);
        self.source.start_loop(self);
        self.asm.mov(8, self.cursor, self.dst);
        self.asm.lea(8, self.stop, self.dst.indexed(self.len, 0));

        self.asm.align(32);
        self.asm.bind(again);
        self.stream_line();
        self.asm.start_branch();
        self.asm.alu(Alu::Cmp, 8, self.cursor, self.stop);
        self.asm.jump_if(Condition::Below, again);
        self.asm.bind(empty);
        self.exit(width);
    }

    /// Serves ranges of at least two cache lines that do not overlap. Whole lines are streamed. A
    /// partly streamed line costs a trip to memory, so an end that is not aligned gets ordinary
    /// stores.
    pub(super) fn streaming_loop(&mut self) {
        let width = self.widest();
        let (per_line, line) = (CACHE_LINE / width, CACHE_LINE as i32);
        let [aligned_start, again, aligned_end] = [(); 3].map(|()| self.asm.label());
        self.prepare(width);
        self.asm.start_branch();
        self.asm.test_immediate(self.dst, CACHE_LINE as u32 - 1);
        self.asm.jump_if(Condition::Equal, aligned_start);
        self.transfer(width, head(width, per_line));
        self.asm.bind(aligned_start);
        self.source.start_loop(self);
        self.asm.lea(8, self.cursor, self.dst.plus(line - 1));
        self.asm.alu_immediate(Alu::And, 8, self.cursor, -line);
        self.asm.lea(8, self.stop, self.dst.indexed(self.len, -line));

        self.asm.align(16);
        self.asm.bind(again);
        self.source.prefetch(self, self.cursor.indexed(self.delta, READ_AHEAD));
        self.stream_line();
        self.asm.start_branch();
        self.asm.alu(Alu::Cmp, 8, self.cursor, self.stop);
        self.asm.jump_if(Condition::BelowOrEqual, again);

        self.asm.start_branch();
        self.asm.test_immediate(self.stop, CACHE_LINE as u32 - 1);
        self.asm.jump_if(Condition::Equal, aligned_end);
        self.transfer(width, self.tail(width, per_line));
        self.asm.bind(aligned_end);
        if !self.shape.operation.streams() {
            self.asm.sfence();
        }
        self.exit(width);
    }
}
