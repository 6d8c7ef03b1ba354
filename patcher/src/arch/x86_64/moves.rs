//! Blocks without a loop. Each serves copy and fill alike, and overlapping moves too if it can load
//! all before it stores any.
//!
//! Blocks keep the registers of the destination, the source or byte, and the length.

use super::assemble::{AFTER_RECORD, Assembler, Label};
use super::encode::{
    Alu, Condition, Encoder, Form, Gpr, Mask, MemoryOperand, R8, R9, R10, R11, RAX, RCX, RDI, RDX,
    RSI, Vector,
};
use super::guard::GUARD;
use crate::model::capabilities::{Capabilities, Encoding};
use crate::model::cpu::Cpu;
use crate::model::record::{Class, Convention, Operation, Shape};

/// The first vector register that only EVEX can encode. It and those above it need no `vzeroupper`,
/// and are caller-saved in every calling convention.
const FIRST_HIGH_VECTOR: u8 = 16;

/// An offset into both source and destination.
#[derive(Clone, Copy)]
pub(super) struct Place {
    index: Option<Gpr>,
    shift: u8,
    pub displacement: i32,
}

impl Place {
    pub(super) fn at(displacement: i32) -> Self {
        Self { index: None, shift: 0, displacement }
    }

    pub(super) fn past(index: Gpr, displacement: i32) -> Self {
        Self { index: Some(index), shift: 0, displacement }
    }

    fn twice(index: Gpr) -> Self {
        Self { index: Some(index), shift: 1, displacement: 0 }
    }

    pub(super) fn from(self, base: Gpr) -> MemoryOperand {
        MemoryOperand {
            base,
            index: self.index,
            shift: self.shift,
            displacement: self.displacement,
        }
    }
}

/// Returns the places of `count` moves that cover the start of the range.
pub(super) fn head(width: usize, count: usize) -> impl Iterator<Item = Place> {
    (0..count).map(move |index| Place::at((index * width) as i32))
}

/// Where the stored bytes come from. Blocks go through this trait, so one block serves both copy
/// and fill.
pub(super) trait Source {
    /// The number of the register, among those for data, that holds the bytes of `slot`.
    fn register_of(&self, slot: usize) -> usize;

    /// The widest move without a vector register.
    fn widest_scalar(&self) -> usize;

    /// Runs before moves of `width` bytes.
    fn prepare(&self, _out: &mut Emitter, _width: usize) {}

    /// Runs before a loop, which finds the source at its cursor plus `delta`.
    fn start_loop(&self, _out: &mut Emitter) {}

    fn prefetch(&self, _out: &mut Emitter, _from: MemoryOperand) {}

    fn load(&self, _out: &mut Emitter, _width: usize, _slot: usize, _from: MemoryOperand) {}

    fn masked_load(&self, _out: &mut Emitter, _slot: usize, _mask: Mask, _from: MemoryOperand) {}

    /// Stores fewer than 16 bytes of `slot`.
    fn store_narrow(&self, out: &mut Emitter, width: usize, to: MemoryOperand, slot: usize);
}

pub(super) struct Emitter {
    pub asm: Assembler,
    pub shape: Shape,
    pub source: &'static dyn Source,
    /// The capabilities of the level whose code is being emitted.
    pub capabilities: Capabilities,
    pub dst: Gpr,
    /// The source, or a fill's byte.
    pub src: Gpr,
    pub len: Gpr,
    /// Holds an index or, in a loop, the current address in the destination.
    pub cursor: Gpr,
    /// Where a loop ends.
    pub stop: Gpr,
    /// In a loop, the source minus the destination.
    pub delta: Gpr,
    /// Registers for moves of under 16 bytes, outside loops. The first also holds a fill's pattern.
    pub data: &'static [Gpr],
    /// How many vector registers are scratch.
    vectors: usize,
}

impl Emitter {
    pub(super) fn new(
        asm: Assembler,
        shape: Shape,
        source: &'static dyn Source,
        level: Cpu,
    ) -> Self {
        let ([dst, src, len, cursor, stop, delta], data, vectors) = match shape.convention {
            Convention::Standard => ([RDI, RSI, RDX, RCX, R8, R9], &[RAX, R9, R10, R11][..], 16),
            Convention::Win64 => ([RCX, RDX, R8, RAX, R9, R10], &[R9, R10, R11][..], 6),
        };
        Self {
            asm,
            shape,
            source,
            capabilities: level.capabilities(),
            dst,
            src,
            len,
            cursor,
            stop,
            delta,
            data,
            vectors,
        }
    }

    /// Returns the places of `count` moves that cover the end of the range.
    pub(super) fn tail(&self, width: usize, count: usize) -> impl Iterator<Item = Place> + use<> {
        let len = self.len;
        (1..=count).rev().map(move |index| Place::past(len, -((index * width) as i32)))
    }

    /// Whether there are enough registers to load `bytes` bytes before any is stored.
    pub(super) fn can_hold(&self, bytes: usize) -> bool {
        self.source.register_of(bytes.div_ceil(self.widest()) - 1) < self.vector_count()
    }

    /// A path in EVEX keeps to the high registers, and makes no move under 32 bytes.
    fn uses_high_vectors(&self) -> bool {
        self.capabilities.encoding == Encoding::Evex
    }

    fn vector_count(&self) -> usize {
        if self.uses_high_vectors() { 16 } else { self.vectors }
    }

    /// Whether `vzeroupper` is forbidden, and with it any move wider than 16 bytes. It would change
    /// registers that a Win64 caller keeps across a site.
    pub(super) fn must_keep_upper_halves(&self) -> bool {
        self.shape.convention == Convention::Win64 && self.shape.class == Class::Site
    }

    /// The width of the widest move.
    pub(super) fn widest(&self) -> usize {
        if self.must_keep_upper_halves() { 16 } else { self.capabilities.vector_width }
    }

    /// Chooses the encoding for a move of `width` bytes. With AVX even 16-byte moves use VEX, which
    /// spares the caller an AVX-to-SSE transition.
    pub(super) fn form(&self, width: usize) -> Form {
        match (width, self.capabilities.encoding) {
            (64, _) => Form::Evex512,
            (_, Encoding::Evex) => Form::Evex256,
            (32, _) => Form::Vex256,
            (_, Encoding::Vex) => Form::Vex128,
            (_, Encoding::Sse | Encoding::Neon) => Form::Sse,
        }
    }

    /// Goes to `target` if the length, compared with `bound`, meets `condition`. `width` is 4 once
    /// the length is known to be small.
    pub(super) fn branch_on_length(
        &mut self,
        width: usize,
        condition: Condition,
        bound: usize,
        target: Label,
    ) {
        self.asm.start_branch();
        self.asm.alu_immediate(Alu::Cmp, width, self.len, bound as i32);
        self.asm.jump_if(condition, target);
    }

    /// Makes the source ready for moves of `width` bytes.
    pub(super) fn prepare(&mut self, width: usize) {
        self.source.prepare(self, width);
    }

    /// Gets the bytes for the place `from` into the data register number `slot`.
    pub(super) fn load(&mut self, width: usize, slot: usize, from: MemoryOperand) {
        self.source.load(self, width, slot, from);
    }

    /// The vector register that holds the bytes of `slot`.
    pub(super) fn vector_in(&self, slot: usize) -> Vector {
        let first = if self.uses_high_vectors() { FIRST_HIGH_VECTOR } else { 0 };
        Vector(first + self.source.register_of(slot) as u8)
    }

    pub(super) fn store(&mut self, width: usize, to: MemoryOperand, slot: usize) {
        if width >= 16 {
            self.asm.movups_store(self.form(width), to, self.vector_in(slot));
        } else {
            self.source.store_narrow(self, width, to, slot);
        }
    }

    /// Moves `width` bytes at each place. `memmove` loads every place before it stores any, since
    /// its ranges may overlap. A copy loads up to eight at a time.
    pub(super) fn transfer(&mut self, width: usize, places: impl IntoIterator<Item = Place>) {
        let places: Vec<_> = places.into_iter().collect();
        let at_once = match self.shape.operation {
            Operation::Move => places.len(),
            _ => self.vector_count().min(8),
        };
        for group in places.chunks(at_once) {
            for (slot, place) in group.iter().enumerate() {
                self.load(width, slot, place.from(self.src));
            }
            for (slot, place) in group.iter().enumerate() {
                self.store(width, place.from(self.dst), slot);
            }
        }
    }

    /// Emits the exit for finished work: a site clears the length and continues after its record,
    /// and a body returns the destination. `width` is the widest move that was made.
    pub(super) fn exit(&mut self, width: usize) {
        if width == 32 && !self.uses_high_vectors() {
            self.asm.vzeroupper();
        }
        if self.shape.class == Class::Site {
            self.asm.alu(Alu::Xor, 4, self.len, self.len);
            self.asm.jump(AFTER_RECORD);
        } else {
            if self.shape.operation.streams() {
                self.asm.sfence();
            }
            self.asm.mov(8, RAX, self.dst);
            self.asm.return_to_caller();
        }
    }

    /// Lengths 1 to 3: the first, middle and last byte. An exit must follow.
    pub(super) fn one_to_three(&mut self) {
        self.asm.mov(4, self.cursor, self.len);
        self.asm.shr(self.cursor, 1);
        self.transfer(1, [Place::at(0), Place::past(self.cursor, 0), Place::past(self.len, -1)]);
    }

    /// Lengths 4 to 16, in four moves and no branch, a step of `(3 n - 10) / 8` apart.
    pub(super) fn four_to_sixteen(&mut self) {
        self.asm.lea(
            4,
            self.cursor,
            MemoryOperand { displacement: -10, ..Place::twice(self.len).from(self.len) },
        );
        self.asm.shr(self.cursor, 3);
        self.three_steps_and_the_end(4);
    }

    /// Serves lengths 17 to 64 with four moves, a step of 0, 8 or 16 apart, and no branch. On entry
    /// the cursor must hold the length minus 17.
    pub(super) fn seventeen_to_sixty_four(&mut self) {
        self.asm.alu_immediate(Alu::And, 4, self.cursor, 48);
        self.asm.shr(self.cursor, 1);
        self.three_steps_and_the_end(16);
    }

    /// Moves `width` bytes at 0, one and two steps, and at the end. The cursor holds the step.
    fn three_steps_and_the_end(&mut self, width: usize) {
        let end = Place::past(self.len, -(width as i32));
        self.prepare(width);
        self.transfer(
            width,
            [Place::at(0), Place::past(self.cursor, 0), Place::twice(self.cursor), end],
        );
        self.exit(width);
    }

    /// Lengths 0 to 64 in two masked moves. One 64-byte move is no faster, and would lower the clock
    /// of some CPUs.
    ///
    /// An empty range often has a null pointer, and even an empty mask is very slow on a page that
    /// is not mapped. So a length of 0 skips the moves. With `redirects_empty` it has no branch:
    /// the loads point at the guard and the stores below the stack instead. Both are mapped, and
    /// the empty masks leave them untouched.
    pub(super) fn masked(&mut self, redirects_empty: bool) {
        let halves = [0, 1].map(|half| (half, Mask(1 + half as u8), 32 * half as i32));
        let [(_, low, _), (_, high, _)] = halves;
        let (mut from, mut to, empty) = (self.src, self.dst, self.asm.label());
        self.asm.mov_all_ones(self.cursor);
        self.asm.bzhi(self.cursor, self.cursor, self.len);
        if !redirects_empty {
            self.asm.jump_if(Condition::Equal, empty);
        }
        self.asm.kmovq(low, self.cursor);
        self.asm.kshiftrq(high, low, 32);
        if redirects_empty {
            (from, to) = (GUARD, self.cursor);
            self.asm.lea_below_stack(to);
            self.asm.cmov(Condition::NotEqual, from, self.src);
            self.asm.cmov(Condition::NotEqual, to, self.dst);
        }
        self.prepare(32);
        for (slot, mask, offset) in halves {
            self.source.masked_load(self, slot, mask, from.plus(offset));
        }
        for (slot, mask, offset) in halves {
            self.asm.masked_store(to.plus(offset), mask, self.vector_in(slot));
        }
        self.asm.bind(empty);
        self.exit(32);
    }

    /// Lengths from `half` to twice that: `half` bytes from each end.
    pub(super) fn both_ends(&mut self, half: usize) {
        let width = self.widest();
        self.prepare(width);
        self.transfer(width, head(width, half / width).chain(self.tail(width, half / width)));
        self.exit(width);
    }

    /// Exactly `size` bytes, the last move overlapping the one before. Up to sixteen moves may
    /// serve overlapping ranges. Returns the number and width of the moves.
    pub(super) fn exactly(&mut self, size: usize) -> (usize, usize) {
        let widest = if size < 16 { self.source.widest_scalar() } else { self.widest() };
        let width = widest.min(1 << size.ilog2());
        let places: Vec<_> = (0..size)
            .step_by(width)
            .map(|offset| Place::at(offset.min(size - width) as i32))
            .collect();
        self.prepare(width);
        self.transfer(width, places.iter().copied());
        self.exit(width);
        (places.len(), width)
    }
}
