//! The kernels that only read: `memcmp`, `strlen` and `memchr`.
//!
//! The plain routines stop at the first difference or match, and programs rely on that: they pass a
//! length that reaches past their memory. So a load may pass the answer, but never the end of the page
//! that holds the next byte which the plain routine would read.

use super::assemble::{Assembler, Label, When};
use super::encode::{
    self, Condition, Gpr, LoadOrStore, Offset, RET, Vector, X0, X1, X2, X3, X4, X5, X6, X7,
};
use crate::model::record::Operation;

/// The smallest page size.
const PAGE: u32 = 4096;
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
    // `index` counts the bytes that are known to be equal, and `last` is the last index before
    // either side's page ends.
    let (index, last) = (X3, X4);
    let [page, vector, same_vector, bytes, same_byte, equal] = [(); 6].map(|()| asm.label());
    asm.push(encode::movz(index, 0));
    asm.branch(When::Zero(X2), equal);
    asm.bind(page);
    for (scratch, pointer) in [(X6, X0), (X7, X1)] {
        asm.push(encode::add(scratch, pointer, index));
        asm.push(encode::low_bits(scratch, scratch, PAGE));
    }
    asm.push(encode::cmp(X6, X7));
    asm.push(encode::csel(X6, X6, X7, Condition::Higher));
    asm.push(encode::add_immediate(last, index, PAGE as i32 - 1));
    asm.push(encode::sub(last, last, X6, 0));

    asm.bind(vector);
    asm.push(encode::add_immediate(X6, index, WIDTH as i32 - 1));
    branch(asm, X6, Condition::Higher, last, bytes);
    for (data, pointer) in [(DATA, X0), (OTHER, X1)] {
        asm.push(encode::single(LoadOrStore::Load, WIDTH, data, pointer, Offset::Register(index)));
    }
    asm.push(encode::cmeq_bytes(DATA, DATA, OTHER));
    asm.push(encode::not_bytes(DATA, DATA));
    take_mask(asm);
    asm.branch(When::Zero(MASK), same_vector);
    advance_to_first(asm, index);
    branch(asm, index, Condition::HigherOrSame, X2, equal);

    asm.bind(bytes);
    branch(asm, index, Condition::Higher, last, page);
    asm.push(encode::ldrb(X6, X0, index));
    asm.push(encode::ldrb(X7, X1, index));
    branch(asm, X6, Condition::Equal, X7, same_byte);
    answer(asm, encode::sub(X0, X6, X7, 0));

    for (label, step, again) in [(same_vector, WIDTH as i32, vector), (same_byte, 1, bytes)] {
        asm.bind(label);
        asm.push(encode::add_immediate(index, index, step));
        branch(asm, index, Condition::Lower, X2, again);
        asm.bind(equal);
        answer(asm, encode::movz(X0, 0));
    }
}

/// `memchr` if `has_limit`, and else `strlen`. Every load is aligned, and so stays in its page.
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
