//! Which block serves which length, and why. No Arm core has timed these, so the choices follow
//! instruction counts, which docs/performance.md has.

use super::assemble::{AFTER_RECORD, Label, When};
use super::encode::{self, Condition};
use super::moves::{BODY_PAIRS, DST, Emitter, LEN, PAIR, SCRATCH, SRC};
use crate::arch::{Choice, Direction, TOO_LONG_TO_UNROLL};
use crate::model::cpu::Cpu;
use crate::model::record::{Class, Operation, level_code};

/// The longest short length: two register pairs, which cover nine tenths of real calls.
const SHORT: usize = 64;
/// The largest unrolled size: sixteen pairs. Past that, a loop's overhead is small beside its
/// moves.
const UNROLLED: usize = 512;

pub(super) fn emit(out: &mut Emitter, level: Cpu) -> Choice {
    if out.shape.operation == Operation::Level {
        out.asm.push(encode::movz(LEN, level_code(level) as u16));
        out.asm.branch(When::Always, AFTER_RECORD);
        return Choice { description: "answers the level".into(), declines: false };
    }
    if out.shape.operation.scans() {
        super::scans::emit(&mut out.asm, out.shape.operation);
        return Choice { description: "NEON scan".into(), declines: false };
    }
    if out.shape.operation == Operation::StreamLines {
        out.line_loop();
        return Choice { description: "NEON streamed lines".into(), declines: false };
    }
    let unrolled_to = match out.shape.operation {
        Operation::Move => BODY_PAIRS * PAIR as usize,
        _ => UNROLLED,
    };
    let description = match (out.shape.class, out.shape.size.map(usize::from)) {
        (Class::Body, Some(size)) if size <= unrolled_to => {
            out.branch_on_length(Condition::NotEqual, size, AFTER_RECORD);
            format!("thunk, {}", unrolled(out, size))
        }
        (_, Some(size)) if size <= unrolled_to => unrolled(out, size),
        (Class::Site, Some(_)) => {
            out.asm.branch(When::Always, AFTER_RECORD);
            let description = TOO_LONG_TO_UNROLL.into();
            return Choice { description, declines: true };
        }
        (Class::Body, Some(_)) => {
            out.asm.branch(When::Always, AFTER_RECORD);
            "thunk, on to the kernel".into()
        }
        (Class::Defined, Some(size)) => {
            out.asm.push(encode::movz(LEN, size as u16));
            out.prepare();
            out.aligned_loop(Direction::Rising);
            "NEON loop".into()
        }
        (Class::Site, None) => {
            short(out, AFTER_RECORD);
            format!("NEON few-branch moves up to {SHORT} bytes")
        }
        (_, None) => kernel(out),
    };
    Choice { description, declines: false }
}

fn unrolled(out: &mut Emitter, size: usize) -> String {
    let (count, width) = out.exactly(size);
    format!("NEON unrolled, {count} x {width} bytes")
}

/// Serves lengths up to [`SHORT`]. Longer ones branch to `longer`, after `Emitter::prepare`.
fn short(out: &mut Emitter, longer: Label) {
    let [over_32, under_16, under_4, empty] = [(); 4].map(|()| out.asm.label());
    out.prepare();
    out.branch_on_length(Condition::Higher, 32, over_32);
    out.branch_on_length(Condition::Lower, 16, under_16);
    out.both_ends(16);
    out.asm.bind(under_16);
    out.branch_on_length(Condition::Lower, 4, under_4);
    out.four_to_fifteen();
    out.asm.bind(under_4);
    out.asm.branch(When::Zero(LEN), empty);
    out.one_to_three();
    out.asm.bind(empty);
    out.exit();
    out.asm.bind(over_32);
    out.branch_on_length(Condition::Higher, SHORT, longer);
    out.both_ends(32);
}

/// Serves every length. Arm's cores stream long runs of whole lines by themselves, so only a
/// streaming stub uses non-temporal stores.
fn kernel(out: &mut Emitter) -> String {
    let [over_short, long, falling] = [(); 3].map(|()| out.asm.label());
    short(out, over_short);
    out.asm.bind(over_short);
    out.branch_on_length(Condition::Higher, 128, long);
    out.both_ends(64);
    out.asm.bind(long);
    match out.shape.operation {
        Operation::StreamCopy | Operation::StreamFill => {
            out.streaming_loop();
            return "NEON streaming kernel, fenced".into();
        }
        Operation::Move => {
            out.asm.push(encode::sub(SCRATCH[0], DST, SRC, 0));
            out.asm.push(encode::cmp(SCRATCH[0], LEN));
            out.asm.branch(When::If(Condition::Lower), falling);
            out.aligned_loop(Direction::Rising);
            out.asm.bind(falling);
            out.aligned_loop(Direction::Falling);
        }
        _ => out.aligned_loop(Direction::Rising),
    }
    "NEON kernel".into()
}
