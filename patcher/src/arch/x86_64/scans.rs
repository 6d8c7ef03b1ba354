//! The kernels that only read: `memcmp`, `strlen` and `memchr`, under System V.
//!
//! The plain routines stop at the first difference or match, and programs rely on that: they pass a
//! length that reaches past their memory. So a load may pass the answer, but never the end of the page
//! that holds the next byte which the plain routine would read.

use super::assemble::{Assembler, Label};
use super::encode::{
    Alu, Condition, Encoder, Form, Gpr, Lanes, MemoryOperand, R8, R9, RAX, RCX, RDI, RDX, RSI,
    Vector,
};
use super::moves::Emitter;
use crate::model::record::Operation;

const PAGE: i32 = 4096;
/// The vectors in one pass of a long loop.
const UNROLL: i32 = 4;
const NEEDLE: Vector = Vector(4);
const SPARE: Vector = Vector(5);

/// Emits the kernel for the emitter's level, and returns its description.
pub(super) fn emit(out: &mut Emitter) -> String {
    let (width, operation) = (out.capabilities.vector_width, out.shape.operation);
    let form = if width == 32 { Form::Vex256 } else { Form::Sse };
    let mut scan = Scan { asm: &mut out.asm, form, width: width as i32 };
    match operation {
        Operation::Compare => scan.compare(),
        _ => scan.search(operation == Operation::Find),
    }
    format!("{} scan", if width == 32 { "AVX2" } else { "SSE2" })
}

struct Scan<'a> {
    asm: &'a mut Assembler,
    form: Form,
    width: i32,
}

impl Scan<'_> {
    fn branch(&mut self, left: Gpr, condition: Condition, right: Gpr, target: Label) {
        self.asm.start_branch();
        self.asm.alu(Alu::Cmp, 8, left, right);
        self.asm.jump_if(condition, target);
    }

    fn branch_on_constant(&mut self, left: Gpr, condition: Condition, right: i32, target: Label) {
        self.asm.start_branch();
        self.asm.alu_immediate(Alu::Cmp, 8, left, right);
        self.asm.jump_if(condition, target);
    }

    /// Branches on whether the mask in `rax` is zero (`Equal`) or not.
    fn branch_on_mask(&mut self, condition: Condition, target: Label) {
        self.asm.start_branch();
        self.asm.test(4, RAX, RAX);
        self.asm.jump_if(condition, target);
    }

    fn exit(&mut self) {
        if self.form != Form::Sse {
            self.asm.vzeroupper();
        }
        self.asm.return_to_caller();
    }

    /// Gives the index of the lowest set bit of `rax`, which must have one.
    fn first_bit(&mut self, to: Gpr) {
        if self.form == Form::Sse { self.asm.bsf(to, RAX) } else { self.asm.tzcnt(to, RAX) }
    }

    /// Combines `left` with the bytes at `right`, into `to`.
    fn combine(&mut self, operation: Lanes, to: Vector, left: Vector, right: MemoryOperand) {
        if self.form != Form::Sse {
            return self.asm.lanes_with_memory(operation, self.form, to, left, right);
        }
        let (loaded, other) = if to.0 == left.0 { (SPARE, SPARE) } else { (to, left) };
        self.asm.movups_load(self.form, loaded, right);
        self.asm.lanes(operation, self.form, to, other);
    }

    /// Leaves in `rax` a bit for each lane in which any of `count` vectors differs, from `index` on.
    fn differences(&mut self, index: Option<Gpr>, count: i32) {
        for slot in 0..count {
            let at = |base: Gpr| MemoryOperand { index, ..base.plus(slot * self.width) };
            let (left, right, vector) = (at(RDI), at(RSI), Vector(slot as u8));
            self.asm.movups_load(self.form, vector, left);
            self.combine(Lanes::Equal, vector, vector, right);
        }
        // Each vector takes in those before it, so the first with a clear lane has the first difference.
        for slot in 1..count as u8 {
            self.asm.lanes(Lanes::And, self.form, Vector(slot), Vector(slot - 1));
        }
        self.clear_lanes(RAX, Vector(count as u8 - 1));
    }

    fn clear_lanes(&mut self, to: Gpr, vector: Vector) {
        self.asm.pmovmskb(self.form, to, vector);
        self.asm.alu_immediate(Alu::Xor, 4, to, (u32::MAX >> (32 - self.width)) as i32);
    }

    /// After a wide step that found a difference, moves `rcx` to the first vector that has one, and
    /// its mask to `rax`. Branches here would be mispredicted.
    fn first_differing_vector(&mut self) {
        self.asm.lea(8, R8, RCX.plus((UNROLL - 1) * self.width));
        for slot in (0..UNROLL - 1).rev() {
            self.clear_lanes(R9, Vector(slot as u8));
            self.asm.lea(8, RDX, RCX.plus(slot * self.width));
            self.asm.test(4, R9, R9);
            self.asm.cmov(Condition::NotEqual, RAX, R9);
            self.asm.cmov(Condition::NotEqual, R8, RDX);
        }
        self.asm.mov(8, RCX, R8);
    }

    /// Leaves in `rax` a bit for each lane in which any of `count` vectors at `base` has the needle.
    fn matches(&mut self, base: Gpr, count: i32) {
        for slot in 0..count {
            self.combine(Lanes::Equal, Vector(slot as u8), NEEDLE, base.plus(slot * self.width));
        }
        if count == UNROLL {
            for (left, right) in [(0, 1), (2, 3), (0, 2)] {
                self.asm.lanes(Lanes::Or, self.form, Vector(left), Vector(right));
            }
        }
        self.asm.pmovmskb(self.form, RAX, Vector(0));
    }

    /// As [`matches`](Self::matches) for a needle of zero, with half the instructions.
    fn zeros(&mut self, base: Gpr) {
        for pair in 0..UNROLL / 2 {
            let (vector, at) = (Vector(pair as u8), 2 * pair * self.width);
            self.asm.movups_load(self.form, vector, base.plus(at));
            self.combine(Lanes::Minimum, vector, vector, base.plus(at + self.width));
        }
        self.asm.lanes(Lanes::Minimum, self.form, Vector(0), Vector(1));
        self.asm.lanes(Lanes::Equal, self.form, Vector(0), NEEDLE);
        self.asm.pmovmskb(self.form, RAX, Vector(0));
    }

    /// `memcmp`, which answers the difference of the first two bytes that differ, as musl's does.
    /// `rcx` counts the bytes that are known to be equal.
    fn compare(&mut self) {
        let [
            at_most_one,
            equal,
            longer,
            found,
            from_start,
            page,
            long,
            wide,
            located,
            narrow,
            next_page,
            bytes,
            done,
        ] = [(); 13].map(|()| self.asm.label());
        let width = self.width;
        self.branch_on_constant(RDX, Condition::Below, 2, at_most_one);
        // A load crosses into the next page if its first and last addresses differ in that bit.
        for (scratch, pointer) in [(RAX, RDI), (RCX, RSI)] {
            self.asm.lea(4, scratch, pointer.plus(width - 1));
            self.asm.alu(Alu::Xor, 4, scratch, pointer);
        }
        self.asm.alu(Alu::Or, 4, RAX, RCX);
        self.asm.start_branch();
        self.asm.test_immediate(RAX, PAGE as u32);
        self.asm.jump_if(Condition::NotEqual, from_start);
        self.differences(None, 1);
        self.branch_on_constant(RDX, Condition::Above, width, longer);
        // The last byte counts as a difference. If it is none, its two values give 0.
        self.asm.lea(4, RCX, RDX.plus(-1));
        self.asm.bts(RAX, RCX);
        self.first_bit(RCX);
        self.subtract_bytes();
        self.exit();

        // Rust's search for a `char` compares one byte that it has just stored. A vector load would
        // have to wait until that store reaches the cache.
        self.asm.bind(at_most_one);
        self.branch_on_constant(RDX, Condition::Equal, 0, equal);
        self.asm.alu(Alu::Xor, 4, RCX, RCX);
        self.subtract_bytes();
        self.asm.return_to_caller();

        self.asm.bind(from_start);
        self.asm.alu(Alu::Xor, 4, RCX, RCX);
        self.asm.jump(page);
        self.asm.bind(longer);
        self.asm.alu(Alu::Xor, 4, RCX, RCX);
        self.branch_on_mask(Condition::NotEqual, found);
        self.asm.mov_immediate(RCX, width as u32);

        // `r8` becomes the index at which either side's page ends, or the length if that is less.
        self.asm.bind(page);
        for (scratch, pointer) in [(RAX, RDI), (R9, RSI)] {
            self.asm.lea(4, scratch, pointer.indexed(RCX, 0));
            self.asm.alu_immediate(Alu::And, 4, scratch, PAGE - 1);
        }
        self.asm.alu(Alu::Cmp, 8, RAX, R9);
        self.asm.cmov(Condition::Below, RAX, R9);
        self.asm.lea(8, R8, RCX.plus(PAGE));
        self.asm.alu(Alu::Sub, 8, R8, RAX);
        self.asm.alu(Alu::Cmp, 8, R8, RDX);
        self.asm.cmov(Condition::Above, R8, RDX);
        self.branch_on_constant(R8, Condition::Below, width, bytes);
        self.branch_on_constant(R8, Condition::AboveOrEqual, UNROLL * width, long);

        self.asm.lea(8, R9, R8.plus(-width));
        self.compare_until_r8(1, narrow, found);
        self.asm.bind(next_page);
        self.branch(RCX, Condition::Below, RDX, page);
        self.asm.bind(equal);
        self.asm.alu(Alu::Xor, 4, RAX, RAX);
        self.asm.bind(done);
        self.exit();

        self.asm.bind(located);
        self.first_differing_vector();
        self.asm.bind(found);
        self.first_bit(RAX);
        self.asm.alu(Alu::Add, 8, RCX, RAX);
        self.subtract_bytes();
        self.exit();

        // The first operand's loads become aligned, unless that would step back before its start.
        self.asm.bind(long);
        self.asm.lea(4, RAX, RDI.indexed(RCX, 0));
        self.asm.alu_immediate(Alu::And, 4, RAX, width - 1);
        self.asm.mov(8, R9, RCX);
        self.asm.alu(Alu::Sub, 8, R9, RAX);
        self.asm.alu(Alu::Cmp, 8, RCX, RAX);
        self.asm.cmov(Condition::AboveOrEqual, RCX, R9);
        self.asm.lea(8, R9, R8.plus(-UNROLL * width));
        self.asm.align(32);
        self.compare_until_r8(UNROLL, wide, located);
        self.asm.jump(next_page);

        // A page ends within the first vector.
        self.asm.bind(bytes);
        self.subtract_bytes();
        self.branch_on_mask(Condition::NotEqual, done);
        self.asm.alu_immediate(Alu::Add, 8, RCX, 1);
        self.branch(RCX, Condition::Below, R8, bytes);
        self.asm.jump(next_page);
    }

    /// Compares `count` vectors at a time. The last step starts at `r9`, so it may overlap bytes that
    /// are known to be equal.
    fn compare_until_r8(&mut self, count: i32, again: Label, differs: Label) {
        self.asm.bind(again);
        self.asm.alu(Alu::Cmp, 8, RCX, R9);
        self.asm.cmov(Condition::Above, RCX, R9);
        self.differences(Some(RCX), count);
        self.branch_on_mask(Condition::NotEqual, differs);
        self.asm.alu_immediate(Alu::Add, 8, RCX, count * self.width);
        self.branch(RCX, Condition::Below, R8, again);
    }

    fn subtract_bytes(&mut self) {
        self.asm.load(1, RAX, RDI.indexed(RCX, 0));
        self.asm.load(1, R9, RSI.indexed(RCX, 0));
        self.asm.alu(Alu::Sub, 4, RAX, R9);
    }

    /// `memchr` if `has_limit`, and else `strlen`. After the first vector, `rcx` is an aligned
    /// cursor, so no load crosses a page. For `memchr`, `r8` is the end and `r9` is null.
    fn search(&mut self, has_limit: bool) {
        let [none, near_page_end, after_first, rest, narrow, wide, found] =
            [(); 7].map(|()| self.asm.label());
        let width = self.width;
        if has_limit {
            self.branch_on_constant(RDX, Condition::Equal, 0, none);
            self.broadcast_needle();
            self.asm.alu(Alu::Xor, 4, R9, R9);
        } else {
            let form = if self.form == Form::Sse { Form::Sse } else { Form::Vex128 };
            self.asm.lanes(Lanes::Xor, form, NEEDLE, NEEDLE);
        }
        self.asm.mov(4, RAX, RDI);
        self.asm.alu_immediate(Alu::And, 4, RAX, PAGE - 1);
        self.branch_on_constant(RAX, Condition::Above, PAGE - width, near_page_end);
        self.matches(RDI, 1);
        if has_limit {
            self.branch_on_constant(RDX, Condition::Above, width, after_first);
            // `bsf` needs a bit to find, and `tzcnt` answers 32 without one.
            if self.form == Form::Sse {
                self.asm.alu_immediate(Alu::Or, 4, RAX, 1 << width);
            }
            self.first_bit(RCX);
            self.asm.lea(8, RAX, RDI.indexed(RCX, 0));
            self.asm.alu(Alu::Cmp, 8, RCX, RDX);
            self.asm.cmov(Condition::AboveOrEqual, RAX, R9);
        } else {
            self.branch_on_mask(Condition::Equal, rest);
            self.first_bit(RAX);
        }
        self.exit();

        // The aligned vector around the start is read, and the bits before the start are dropped.
        self.asm.bind(near_page_end);
        self.asm.mov(8, RCX, RDI);
        self.asm.alu_immediate(Alu::And, 8, RCX, -width);
        self.matches(RCX, 1);
        self.asm.mov(4, RCX, RDI);
        self.asm.alu_immediate(Alu::And, 4, RCX, width - 1);
        self.asm.shr_by_rcx(RAX);
        self.asm.bind(after_first);
        if has_limit {
            // The length may reach past the end of the address space.
            self.asm.lea(8, R8, RDI.indexed(RDX, 0));
            self.asm.mov_all_ones(RCX);
            self.asm.alu(Alu::Cmp, 8, R8, RDI);
            self.asm.cmov(Condition::Below, R8, RCX);
        }
        self.asm.mov(8, RCX, RDI);
        self.branch_on_mask(Condition::NotEqual, found);
        self.asm.bind(rest);
        self.asm.lea(8, RCX, RDI.plus(width));
        self.asm.alu_immediate(Alu::And, 8, RCX, -width);

        self.asm.bind(narrow);
        for _ in 0..UNROLL {
            if has_limit {
                self.branch(RCX, Condition::AboveOrEqual, R8, none);
            }
            self.matches(RCX, 1);
            self.branch_on_mask(Condition::NotEqual, found);
            self.asm.alu_immediate(Alu::Add, 8, RCX, width);
        }
        // The cursor may already be at the end, and in a page that must not be read.
        if has_limit {
            self.branch(RCX, Condition::AboveOrEqual, R8, none);
        }
        self.asm.alu_immediate(Alu::And, 8, RCX, -UNROLL * width);
        // This loop only shows that a match exists. The narrow steps find it.
        self.asm.align(32);
        self.asm.bind(wide);
        if has_limit {
            self.matches(RCX, UNROLL)
        } else {
            self.zeros(RCX)
        }
        self.branch_on_mask(Condition::NotEqual, narrow);
        self.asm.alu_immediate(Alu::Sub, 8, RCX, -UNROLL * width);
        if has_limit {
            self.branch(RCX, Condition::Below, R8, wide);
            self.asm.bind(none);
            self.asm.alu(Alu::Xor, 4, RAX, RAX);
            self.exit();
        } else {
            self.asm.jump(wide);
        }

        self.asm.bind(found);
        self.first_bit(RAX);
        self.asm.alu(Alu::Add, 8, RAX, RCX);
        if has_limit {
            self.asm.alu(Alu::Cmp, 8, RAX, R8);
            self.asm.cmov(Condition::AboveOrEqual, RAX, R9);
        } else {
            self.asm.alu(Alu::Sub, 8, RAX, RDI);
        }
        self.exit();
    }

    fn broadcast_needle(&mut self) {
        if self.form == Form::Sse {
            self.asm.movzx_byte(RAX, RSI);
            self.asm.imul_immediate(RAX, RAX, 0x0101_0101);
            self.asm.movd(Form::Sse, NEEDLE, RAX);
            self.asm.pshufd(NEEDLE, NEEDLE, 0);
        } else {
            self.asm.movd(Form::Vex128, NEEDLE, RSI);
            self.asm.vpbroadcastb(self.form, NEEDLE, NEEDLE);
        }
    }
}
