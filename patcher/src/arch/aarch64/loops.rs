//! Blocks that loop over 64 bytes. Stores in a loop are aligned; unaligned moves cover both ends.

use super::assemble::When;
use super::encode::{self, Condition, LoadOrStore, PairMode};
use super::moves::{DST, DST_END, Emitter, LEN, PAIR, SCRATCH, SRC, head, tail};
use crate::arch::Direction;

/// The bytes that one iteration of a loop moves.
const PASS: i32 = 2 * PAIR;

impl Emitter {
    /// Sets the source's cursor to the offset that the destination's cursor has.
    fn set_source_cursor(&mut self) {
        let [to, from, _] = SCRATCH;
        // These count as loads, so that a fill, which has no source, leaves them out.
        self.emit(LoadOrStore::Load, encode::sub(from, SRC, DST, 0));
        self.emit(LoadOrStore::Load, encode::add(from, from, to));
    }

    /// Emits one iteration: two register pairs, at `step` and `2 * step` from each cursor.
    /// Pre-indexing advances the cursors, except that a non-temporal store needs a separate `add`.
    fn pass(&mut self, step: i32, streams: bool) {
        let [to, from, _] = SCRATCH;
        let moving = [PairMode::Plain, PairMode::PreIndex];
        let stores = if streams { [PairMode::NonTemporal; 2] } else { moving };
        let accesses = [(LoadOrStore::Load, from, moving), (LoadOrStore::Store, to, stores)];
        for (access, cursor, modes) in accesses {
            for (slot, mode) in modes.into_iter().enumerate() {
                let offset = (slot as i32 + 1) * step;
                self.emit(access, encode::pair(access, mode, self.registers(slot), cursor, offset));
            }
        }
        if streams {
            self.asm.push(encode::add_immediate(to, to, 2 * step));
        }
    }

    /// Serves lengths over 80 bytes. A rising loop is correct unless the destination starts inside
    /// the source, and a falling loop unless the source starts inside the destination. The ends are
    /// loaded before the loop can overwrite them, and stored after it.
    pub(super) fn aligned_loop(&mut self, direction: Direction) {
        let [cursor, _, stop] = SCRATCH;
        // A rising cursor stays 32 bytes below the next store, since `pass` adds `step` to it.
        let (ends, start, end, step, more): (Vec<_>, _, _, _, _) = match direction {
            Direction::Rising => (
                tail(PAIR, 2).chain(head(16, 1)).collect(),
                (DST, 16 - PAIR),
                (DST_END, -PASS - PAIR),
                PAIR,
                Condition::Lower,
            ),
            Direction::Falling => (
                head(PAIR, 2).chain(tail(16, 1)).collect(),
                (DST_END, -1),
                (DST, PASS),
                -PAIR,
                Condition::Higher,
            ),
        };
        // The ends wait in the slots from 2 on, since the loop uses slots 0 and 1.
        self.access(LoadOrStore::Load, 2, &ends);
        self.asm.push(encode::add_immediate(cursor, start.0, start.1));
        self.asm.push(encode::round_down(cursor, cursor, 16));
        self.asm.push(encode::add_immediate(stop, end.0, end.1));
        self.set_source_cursor();

        let again = self.asm.label();
        self.asm.bind(again);
        self.pass(step, false);
        self.asm.push(encode::cmp(cursor, stop));
        self.asm.branch(When::If(more), again);
        self.access(LoadOrStore::Store, 2, &ends);
        self.exit();
    }

    /// Streams whole, aligned lines in rising order, with no fence.
    pub(super) fn line_loop(&mut self) {
        let [cursor, _, stop] = SCRATCH;
        let [again, empty] = [(); 2].map(|()| self.asm.label());
        self.asm.branch(When::Zero(LEN), empty);
        self.asm.push(encode::add_immediate(cursor, DST, -PAIR));
        self.asm.push(encode::add(stop, cursor, LEN));
        self.set_source_cursor();

        self.asm.bind(again);
        self.pass(PAIR, true);
        self.asm.push(encode::cmp(cursor, stop));
        self.asm.branch(When::If(Condition::Lower), again);
        self.asm.bind(empty);
        self.exit();
    }

    /// Serves ranges of at least two cache lines that do not overlap. Whole lines are streamed, and
    /// an end that is not aligned gets ordinary stores.
    pub(super) fn streaming_loop(&mut self) {
        let [cursor, _, stop] = SCRATCH;
        let [aligned_start, again, aligned_end] = [(); 3].map(|()| self.asm.label());
        self.asm.push(encode::test_alignment(DST, PASS as u32));
        self.asm.branch(When::If(Condition::Equal), aligned_start);
        self.transfer(head(PAIR, 2));
        self.asm.bind(aligned_start);
        self.asm.push(encode::add_immediate(cursor, DST, PASS - 1));
        self.asm.push(encode::round_down(cursor, cursor, PASS as u32));
        self.asm.push(encode::add_immediate(cursor, cursor, -PAIR));
        self.asm.push(encode::add_immediate(stop, DST_END, -PASS - PAIR));
        self.set_source_cursor();

        self.asm.bind(again);
        self.pass(PAIR, true);
        self.asm.push(encode::cmp(cursor, stop));
        self.asm.branch(When::If(Condition::LowerOrSame), again);

        self.asm.push(encode::test_alignment(DST_END, PASS as u32));
        self.asm.branch(When::If(Condition::Equal), aligned_end);
        self.transfer(tail(PAIR, 2));
        self.asm.bind(aligned_end);
        self.exit();
    }
}
