//! The kernels that only read: `memcmp`, `strlen` and `memchr`.
//!
//! The plain routines stop at the first difference or match, and programs rely on that: they pass a
//! length that reaches past their memory. Under memory tagging, every aligned 16 bytes may belong to
//! another object. So a load touches only such granules as the plain routine would read.

use super::assemble::{Assembler, Label, When};
use super::encode::{
    self, Condition, Gpr, LoadOrStore, Offset, RET, Vector, X0, X1, X2, X3, X4, X5, X6, X7,
};
use crate::model::record::Operation;

/// The bytes of a vector, and of a granule.
const WIDTH: u32 = 16;
const DATA: Vector = Vector(0);
const OTHER: Vector = Vector(1);
/// Four bits for each byte of a vector.
const MASK: Gpr = X5;

pub(super) fn emit(asm: &mut Assembler, operation: Operation) {
    match operation {
        Operation::Compare => compare(asm),
        _ => search(asm, operation == Operation::Find),
    }
}

fn branch(asm: &mut Assembler, left: Gpr, condition: Condition, right: Gpr, target: Label) {
    asm.push(encode::cmp(left, right));
    asm.branch(When::If(condition), target);
}

fn answer(asm: &mut Assembler, instruction: u32) {
    asm.push(instruction);
    asm.push(RET);
}

fn take_mask(asm: &mut Assembler) {
    asm.push(encode::narrow_to_nibbles(DATA, DATA));
    asm.push(encode::fmov(MASK, DATA));
}

/// Advances `cursor` to the first byte that has its bits in the mask.
fn advance_to_first(asm: &mut Assembler, cursor: Gpr) {
    asm.push(encode::rbit(MASK, MASK));
    asm.push(encode::clz(MASK, MASK));
    asm.push(encode::lsr(MASK, MASK, 2));
    asm.push(encode::add(cursor, cursor, MASK));
}

/// `memcmp`, which answers the difference of the first two bytes that differ, as musl's does.
fn compare(asm: &mut Assembler) {
    // `index` counts the bytes that are known to be equal.
    let (index, start) = (X3, X4);
    let [bytes, vector, found, differ, equal] = [(); 5].map(|()| asm.label());
    let load_bytes = |asm: &mut Assembler, at: Gpr| {
        asm.push(encode::ldrb(X6, X0, at));
        asm.push(encode::ldrb(X7, X1, at));
    };
    asm.push(encode::movz(index, 0));
    asm.branch(When::Zero(X2), equal);
    asm.push(encode::low_bits(X6, X0, WIDTH));
    asm.push(encode::low_bits(X7, X1, WIDTH));
    asm.push(encode::add(X6, X6, X7));
    asm.branch(When::Zero(X6), vector);

    // A vector would reach back before an operand that is not aligned, so the first bytes go singly.
    let head = X4;
    asm.push(encode::movz(head, WIDTH as u16));
    asm.push(encode::cmp(X2, head));
    asm.push(encode::csel(head, head, X2, Condition::Higher));
    asm.bind(bytes);
    load_bytes(asm, index);
    branch(asm, X6, Condition::NotEqual, X7, differ);
    asm.push(encode::add_immediate(index, index, 1));
    branch(asm, index, Condition::Lower, head, bytes);
    branch(asm, index, Condition::HigherOrSame, X2, equal);

    // Each vector ends where the nearer of the two granules does, and starts among equal bytes.
    asm.bind(vector);
    for (scratch, pointer) in [(X6, X0), (X7, X1)] {
        asm.push(encode::add(scratch, pointer, index));
        asm.push(encode::low_bits(scratch, scratch, WIDTH));
    }
    asm.push(encode::cmp(X6, X7));
    asm.push(encode::csel(X6, X6, X7, Condition::Higher));
    asm.push(encode::sub(start, index, X6, 0));
    for (data, pointer) in [(DATA, X0), (OTHER, X1)] {
        asm.push(encode::single(LoadOrStore::Load, WIDTH, data, pointer, Offset::Register(start)));
    }
    asm.push(encode::cmeq_bytes(DATA, DATA, OTHER));
    asm.push(encode::not_bytes(DATA, DATA));
    take_mask(asm);
    asm.push(encode::cmp_immediate(MASK, 0));
    asm.branch(When::If(Condition::NotEqual), found);
    asm.push(encode::add_immediate(index, start, WIDTH as i32));
    branch(asm, index, Condition::Lower, X2, vector);
    asm.bind(equal);
    answer(asm, encode::movz(X0, 0));

    asm.bind(found);
    advance_to_first(asm, start);
    branch(asm, start, Condition::HigherOrSame, X2, equal);
    load_bytes(asm, start);
    asm.bind(differ);
    answer(asm, encode::sub(X0, X6, X7, 0));
}

/// `memchr` if `has_limit`, and else `strlen`. Every load is aligned, and so stays in its granule.
fn search(asm: &mut Assembler, has_limit: bool) {
    let cursor = X3;
    let [next, found, none] = [(); 3].map(|()| asm.label());
    let load_mask = |asm: &mut Assembler| {
        asm.push(encode::single(LoadOrStore::Load, WIDTH, DATA, cursor, Offset::Bytes(0)));
        asm.push(encode::cmeq_bytes(DATA, DATA, OTHER));
        take_mask(asm);
    };
    // The distance is tested, and not the address, since the end may lie past the address space.
    let leave_at_limit = |asm: &mut Assembler| {
        if has_limit {
            asm.push(encode::sub(X4, cursor, X0, 0));
            branch(asm, X4, Condition::HigherOrSame, X2, none);
        }
    };
    if has_limit {
        asm.branch(When::Zero(X2), none);
    } else {
        asm.push(encode::movz(X4, 0));
    }
    asm.push(encode::dup_byte(OTHER, if has_limit { X1 } else { X4 }));
    asm.push(encode::round_down(cursor, X0, WIDTH));
    load_mask(asm);
    // The bits of the bytes before the start are dropped.
    asm.push(encode::add(X6, X0, X0));
    asm.push(encode::add(X6, X6, X6));
    asm.push(encode::lsrv(MASK, MASK, X6));
    asm.branch(When::Zero(MASK), next);
    asm.push(encode::add_immediate(cursor, X0, 0));

    asm.bind(found);
    advance_to_first(asm, cursor);
    leave_at_limit(asm);
    answer(
        asm,
        if has_limit {
            encode::add_immediate(X0, cursor, 0)
        } else {
            encode::sub(X0, cursor, X0, 0)
        },
    );

    asm.bind(next);
    asm.push(encode::add_immediate(cursor, cursor, WIDTH as i32));
    leave_at_limit(asm);
    load_mask(asm);
    asm.branch(When::Zero(MASK), next);
    asm.branch(When::Always, found);
    if has_limit {
        asm.bind(none);
        answer(asm, encode::movz(X0, 0));
    }
}
