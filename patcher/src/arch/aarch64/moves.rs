//! Blocks without a loop. Each serves copy and fill alike, and overlapping moves too if it can load
//! all before it stores any. All data goes through vector registers.
//!
//! Blocks keep the registers of the destination, the source or byte, and the length.

use super::assemble::{AFTER_RECORD, Assembler, Label, When};
use super::encode::{
    self, Condition, DMB_ISHST, Gpr, LoadOrStore, Offset, PairMode, RET, Vector, X0, X1, X2, X3,
    X4, X5, X6, X7,
};
use super::source::Source;
use crate::model::record::{Class, Operation, Shape};

pub(super) const DST: Gpr = X0;
/// The source, or a fill's byte.
pub(super) const SRC: Gpr = X1;
pub(super) const LEN: Gpr = X2;
const SRC_END: Gpr = X4;
pub(super) const DST_END: Gpr = X5;
/// Scratch registers. In a loop they hold the destination's cursor, the source's cursor and the
/// address to stop at; elsewhere they hold indexes.
pub(super) const SCRATCH: [Gpr; 3] = [X3, X6, X7];

/// The bytes in a pair of vector registers.
pub(super) const PAIR: i32 = 32;
/// A site may change `v0` to `v7`, and a body `v16` to `v31` too.
const SITE_PAIRS: usize = 4;
pub(super) const BODY_PAIRS: usize = 12;

/// One load and its store: `width` bytes at the same offset in the source and the destination. With
/// `from_end`, the offset counts from the end of the range.
#[derive(Clone, Copy)]
pub(super) struct Move {
    width: i32,
    from_end: bool,
    offset: Offset,
}

impl Move {
    fn at(width: i32, offset: Offset) -> Self {
        Self { width, from_end: false, offset }
    }
}

/// Returns `count` moves that cover the start of the range.
pub(super) fn head(width: i32, count: i32) -> impl Iterator<Item = Move> {
    (0..count).map(move |index| Move::at(width, Offset::Bytes(index * width)))
}

/// Returns `count` moves that cover the end of the range.
pub(super) fn tail(width: i32, count: i32) -> impl Iterator<Item = Move> {
    (-count..0).map(move |index| Move {
        width,
        from_end: true,
        offset: Offset::Bytes(index * width),
    })
}

pub(super) struct Emitter {
    pub asm: Assembler,
    pub shape: Shape,
    source: Source,
}

impl Emitter {
    pub(super) fn new(shape: Shape) -> Self {
        Self { asm: Assembler::new(), shape, source: Source::of(shape.operation) }
    }

    pub(super) fn branch_on_length(&mut self, condition: Condition, bound: usize, target: Label) {
        self.asm.push(encode::cmp_immediate(LEN, bound as u32));
        self.asm.branch(When::If(condition), target);
    }

    /// The two registers of data slot number `slot`.
    pub(super) fn registers(&self, slot: usize) -> [Vector; 2] {
        let first = 2 * slot as u32 + if slot < SITE_PAIRS { 0 } else { 8 };
        self.source.registers([Vector(first), Vector(first + 1)])
    }

    /// Sets up a fill's pattern and the ends of a run-time length, for any block that follows.
    pub(super) fn prepare(&mut self) {
        self.source.prepare(&mut self.asm, SRC);
        self.emit(LoadOrStore::Load, encode::add(SRC_END, SRC, LEN));
        self.asm.push(encode::add(DST_END, DST, LEN));
    }

    /// Emits an instruction that belongs to the loads or to the stores. A fill loads nothing, so it
    /// drops the instructions that belong to the loads.
    pub(super) fn emit(&mut self, access: LoadOrStore, instruction: u32) {
        match access {
            LoadOrStore::Load => self.source.read(&mut self.asm, instruction),
            LoadOrStore::Store => self.asm.push(instruction),
        }
    }

    /// Loads or stores each of `moves`, in the slots from `first` on.
    pub(super) fn access(&mut self, access: LoadOrStore, first: usize, moves: &[Move]) {
        let bases = match access {
            LoadOrStore::Load => [SRC, SRC_END],
            LoadOrStore::Store => [DST, DST_END],
        };
        for (slot, one) in (first..).zip(moves) {
            let (data, base) = (self.registers(slot), bases[usize::from(one.from_end)]);
            self.emit(
                access,
                match (one.width, one.offset) {
                    (PAIR, Offset::Bytes(bytes)) => {
                        encode::pair(access, PairMode::Plain, data, base, bytes)
                    }
                    (width, offset) => encode::single(access, width as u32, data[0], base, offset),
                },
            );
        }
    }

    /// Emits `moves` in groups, each loaded in full before it is stored. A group holds twelve moves
    /// for `memmove`, whose ranges may overlap, and four otherwise.
    pub(super) fn transfer(&mut self, moves: impl IntoIterator<Item = Move>) {
        let moves: Vec<_> = moves.into_iter().collect();
        let at_once = if self.shape.operation == Operation::Move { BODY_PAIRS } else { SITE_PAIRS };
        for group in moves.chunks(at_once) {
            self.access(LoadOrStore::Load, 0, group);
            self.access(LoadOrStore::Store, 0, group);
        }
    }

    /// Emits the exit for finished work: a site clears the length and continues after its record,
    /// and a body returns.
    pub(super) fn exit(&mut self) {
        if self.shape.class == Class::Site {
            self.asm.push(encode::movz(LEN, 0));
            self.asm.branch(When::Always, AFTER_RECORD);
        } else {
            if self.shape.operation.streams() {
                self.asm.push(DMB_ISHST);
            }
            self.asm.push(RET);
        }
    }

    /// Lengths 1 to 3: the first, middle and last byte. An exit must follow.
    pub(super) fn one_to_three(&mut self) {
        let [middle, ..] = SCRATCH;
        self.asm.push(encode::lsr(middle, LEN, 1));
        self.transfer(head(1, 1).chain([Move::at(1, Offset::Register(middle))]).chain(tail(1, 1)));
    }

    /// Serves lengths 4 to 15 with four 4-byte moves and no branch. Below 8 the two inner moves
    /// repeat the outer ones; from 8 on each lies four bytes further in.
    pub(super) fn four_to_fifteen(&mut self) {
        let [words, third, _] = SCRATCH;
        self.asm.push(encode::lsr(words, LEN, 3));
        self.asm.push(encode::add_immediate(third, LEN, -4));
        self.asm.push(encode::sub(third, third, words, 2));
        let inner = [Offset::Scaled(words), Offset::Register(third)].map(|at| Move::at(4, at));
        self.transfer(head(4, 1).chain(inner).chain(tail(4, 1)));
        self.exit();
    }

    /// Lengths from `half` to twice that: `half` bytes from each end.
    pub(super) fn both_ends(&mut self, half: i32) {
        let width = half.min(PAIR);
        self.transfer(head(width, half / width).chain(tail(width, half / width)));
        self.exit();
    }

    /// Exactly `size` bytes, the last move overlapping the one before. Returns the number and width
    /// of the moves.
    pub(super) fn exactly(&mut self, size: usize) -> (usize, i32) {
        let size = size as i32;
        let width = PAIR.min(1 << size.ilog2());
        let mut moves: Vec<_> = head(width, size / width).collect();
        self.source.prepare(&mut self.asm, SRC);
        if size % width != 0 {
            let last = if size % width <= 16 { width.min(16) } else { width };
            // Only a single register near the start takes an offset that is no multiple of 16.
            if size % 16 == 0 || last < PAIR && size < 256 {
                moves.push(Move::at(last, Offset::Bytes(size - last)));
            } else {
                self.emit(LoadOrStore::Load, encode::add_immediate(SRC_END, SRC, size));
                self.asm.push(encode::add_immediate(DST_END, DST, size));
                moves.extend(tail(last, 1));
            }
        }
        self.transfer(moves.iter().copied());
        self.exit();
        (moves.len(), width)
    }
}
