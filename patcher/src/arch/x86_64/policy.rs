//! Which block serves which length at one level, and why. docs/performance.md has the measurements.

use super::assemble::{AFTER_RECORD, Label};
use super::encode::{Alu, Condition, Encoder, R8, RAX, RCX};
use super::moves::Emitter;
use crate::arch::{Direction, TOO_LONG_TO_UNROLL};
use crate::model::capabilities::Encoding;
use crate::model::record::{Class, Convention, Operation};

/// The longest short length. Real lengths are mostly short and hard to predict, so short lengths
/// get few branches and wide size classes.
pub(super) const SHORT: usize = 64;
/// Sixteen vector moves: past that, a loop is as fast and much smaller.
const UNROLLED_MOVES: usize = 16;
/// A copy this long would flush any last-level cache, so its stores may as well bypass it.
const STREAM_FROM: usize = 32 << 20;
/// From this length on, `rep stosb` makes up for its start-up time on Intel's CPUs.
const STRING_FILL_FROM: usize = 4096;
/// A load waits for an earlier store whose address has the same low 12 bits. A rising loop meets its
/// own recent stores when the destination lies up to this far past the source, modulo 4096.
const ALIASING_WINDOW: u32 = 512;
/// Up to this length, 4K aliasing costs less than the unpredictable branch that avoids it.
const ALIASING_FROM: usize = 1024;

fn instruction_set(out: &Emitter) -> &'static str {
    // Only a fill gains from SSSE3.
    if out.capabilities.encoding == Encoding::Sse && !out.shape.operation.fills() {
        "SSE2"
    } else {
        out.capabilities.instructions
    }
}

/// Whether the stub may use masked moves. A masked store does not forward its bytes to a load, so
/// masks serve only fills and copies, whose bytes are not read back at once. A move never uses
/// them, since it also stands in for libc's `memcpy`.
pub(super) fn suits_masks(out: &Emitter) -> bool {
    out.shape.has_guard && matches!(out.shape.operation, Operation::Copy | Operation::Fill)
}

/// Emits a body of a fixed size, and returns its description. A thunk has already tested the
/// length.
pub(super) fn fixed_body(out: &mut Emitter, size: usize) -> String {
    if size <= UNROLLED_MOVES * out.widest() {
        unrolled(out, size)
    } else if out.shape.class == Class::Body {
        out.asm.jump(AFTER_RECORD);
        "on to the kernel".into()
    } else {
        out.asm.mov_immediate(out.len, size as u32);
        loop_away_from_aliasing(out, None);
        format!("{} loop", instruction_set(out))
    }
}

/// Emits a site of a fixed size and returns its description, or emits nothing and returns the
/// reason to decline.
pub(super) fn fixed_site(out: &mut Emitter, size: usize) -> Result<String, &'static str> {
    if size > 512 {
        return Err(TOO_LONG_TO_UNROLL);
    }
    if out.must_keep_upper_halves() {
        if size > 256 {
            return Err("a Win64 site has only 16-byte moves");
        }
        // This takes twice the moves of AVX2, but a call to the C runtime costs more than glibc's.
        return Ok(unrolled(out, size));
    }
    if size <= 128 || out.widest() > 16 {
        return Ok(unrolled(out, size));
    }
    // Ten moves take about as long as a call to libc. Unrolled, they would not fit the room.
    if size <= 160 && !out.shape.operation.fills() {
        out.two_passes(size, 5);
        return Ok("SSE2, two passes of 5 x 16 bytes".into());
    }
    // libc picks 32-byte moves at run time, which makes up for the cost of calling it.
    Err("at this size 16-byte moves do not beat libc")
}

fn unrolled(out: &mut Emitter, size: usize) -> String {
    match out.exactly(size) {
        (count, width @ 16..) => {
            format!("{} unrolled, {count} x {width} bytes", instruction_set(out))
        }
        (count, width) => format!("scalar, {count} x {width} bytes"),
    }
}

/// Serves lengths up to 16. `split_off` emits code that sees every length from 4 on first, and may
/// take the longer ones. Each branch splits off a smaller share of real calls than it keeps, so
/// mispredictions are few.
fn up_to_sixteen(out: &mut Emitter, split_off: impl FnOnce(&mut Emitter)) {
    let [empty, under_four] = [(); 2].map(|()| out.asm.label());
    out.asm.start_branch();
    out.asm.test(4, out.len, out.len);
    out.asm.jump_if(Condition::Equal, empty);
    out.branch_on_length(4, Condition::Below, 4, under_four);
    split_off(out);
    out.four_to_sixteen();
    start_class(out, under_four);
    out.one_to_three();
    out.asm.bind(empty);
    out.exit(1);
}

/// Binds the label of a size class, and aligns it in a body: a short class takes a cycle more if it
/// straddles two cache lines. A site's alignment is not known.
fn start_class(out: &mut Emitter, label: Label) {
    if out.shape.class != Class::Site {
        out.asm.align(32);
    }
    out.asm.bind(label);
}

/// Lengths up to [`SHORT`], without masks. Longer ones go to `longer`.
pub(super) fn short(out: &mut Emitter, longer: Label) -> String {
    let other = out.asm.label();
    if out.shape.class == Class::Site {
        out.branch_on_length(8, Condition::Above, SHORT, longer);
        up_to_sixteen(out, |out| {
            out.branch_on_length(4, Condition::BelowOrEqual, 16, other);
            out.asm.lea(4, out.cursor, out.len.plus(-17));
            out.seventeen_to_sixty_four();
            out.asm.bind(other);
        });
    } else {
        // From 32 bytes on libc is at its quickest, so a called kernel takes this class first.
        out.asm.lea(8, out.cursor, out.len.plus(-17));
        out.asm.start_branch();
        out.asm.alu_immediate(Alu::Cmp, 8, out.cursor, SHORT as i32 - 17);
        out.asm.jump_if(Condition::Above, other);
        out.seventeen_to_sixty_four();
        start_class(out, other);
        out.branch_on_length(8, Condition::Above, SHORT, longer);
        up_to_sixteen(out, |_| {});
    }
    format!("{} few-branch moves up to {SHORT} bytes", instruction_set(out))
}

/// Emits the loop for a batch's cache lines. Streaming is limited by memory, so moves wider than
/// AVX2's gain nothing.
pub(super) fn lines(out: &mut Emitter) -> String {
    out.line_loop();
    format!("{} streamed lines", instruction_set(out))
}

/// Emits a kernel's code for lengths over [`SHORT`], and returns its description. It may ask the
/// guard about the CPU if `uses_guard`.
pub(super) fn long(out: &mut Emitter, uses_guard: bool) -> String {
    let [over_128, over_256, over_512] = [(); 3].map(|()| out.asm.label());
    let name = instruction_set(out);
    let streams = out.shape.operation.streams();
    // Without AVX, a loop has half the width of the one that libc picks at run time.
    let leaves_long = out.widest() == 16 && !streams && out.shape.class == Class::Body;
    let mut unrolled_to = SHORT;
    if streams || out.can_hold(128) {
        let longer = if leaves_long { AFTER_RECORD } else { over_128 };
        out.branch_on_length(8, Condition::Above, 128, longer);
        out.both_ends(64);
        unrolled_to = 128;
    } else if leaves_long {
        out.asm.jump(AFTER_RECORD);
    }
    if leaves_long {
        return format!("{name} kernel up to {unrolled_to} bytes, then libc");
    }
    out.asm.bind(over_128);
    if streams {
        out.streaming_loop();
        return format!("{name} streaming kernel, fenced");
    }
    if out.can_hold(256) {
        out.branch_on_length(8, Condition::Above, 256, over_256);
        out.both_ends(128);
    }
    out.asm.bind(over_256);
    // A loop of 64-byte moves needs more than 320 bytes.
    if out.widest() == 64 {
        out.branch_on_length(8, Condition::Above, 512, over_512);
        out.both_ends(256);
    }
    out.asm.bind(over_512);
    if out.shape.operation.fills() {
        long_fill(out, uses_guard)
    } else {
        long_move(out)
    }
    format!("{name} kernel, streaming from {} MiB", STREAM_FROM >> 20)
}

fn long_fill(out: &mut Emitter, uses_guard: bool) {
    let [looped, long, huge, string] = [(); 4].map(|()| out.asm.label());
    out.branch_on_length(8, Condition::AboveOrEqual, STRING_FILL_FROM, long);
    out.asm.bind(looped);
    out.aligned_loop(Direction::Rising);
    out.asm.bind(long);
    out.branch_on_length(8, Condition::AboveOrEqual, STREAM_FROM, huge);
    // The hint is set only on CPUs with AVX.
    let has_hint = uses_guard && out.widest() > 16;
    match (out.shape.convention, out.shape.class) {
        (Convention::Standard, _) if has_hint => {
            out.asm.branch_on_string_hint(string);
            out.asm.jump(looped);
            out.asm.bind(string);
            string_fill(out);
        }
        // `rep stosb` needs `rdi`, which a Win64 caller keeps, so the C runtime does the work.
        (Convention::Win64, Class::Body) if has_hint => {
            out.asm.branch_on_string_hint(AFTER_RECORD);
            out.asm.jump(looped);
        }
        _ => out.asm.jump(looped),
    }
    out.asm.bind(huge);
    out.streaming_loop();
}

/// Fills with `rep stosb`, in a System V body, whose destination is in `rdi` already.
fn string_fill(out: &mut Emitter) {
    out.asm.mov(8, R8, out.dst);
    out.asm.movzx_byte(RAX, out.src);
    out.asm.mov(8, RCX, out.len);
    out.asm.rep_stosb();
    out.asm.mov(8, RAX, R8);
    out.asm.return_to_caller();
}

/// Emits the loops of a long copy or move. If a move's ranges overlap, the overlap decides the
/// direction. Otherwise the length and 4K aliasing choose the loop.
fn long_move(out: &mut Emitter) {
    let [rising, falling, huge] = [(); 3].map(|()| out.asm.label());
    if out.shape.operation == Operation::Move {
        for (later, earlier, direction) in [(out.src, out.dst, rising), (out.dst, out.src, falling)]
        {
            out.asm.mov(8, out.cursor, later);
            out.asm.alu(Alu::Sub, 8, out.cursor, earlier);
            out.asm.start_branch();
            out.asm.alu(Alu::Cmp, 8, out.cursor, out.len);
            out.asm.jump_if(Condition::Below, direction);
        }
    }
    out.branch_on_length(8, Condition::BelowOrEqual, ALIASING_FROM, rising);
    out.branch_on_length(8, Condition::AboveOrEqual, STREAM_FROM, huge);
    loop_away_from_aliasing(out, Some([rising, falling]));
    out.asm.bind(huge);
    out.streaming_loop();
}

/// Copies ranges that do not overlap, in the direction that avoids 4K aliasing. The labels in
/// `entries` are bound to the rising and the falling loop, for callers that jump straight in.
fn loop_away_from_aliasing(out: &mut Emitter, entries: Option<[Label; 2]>) {
    let [rising, falling] = entries.unwrap_or_else(|| [(); 2].map(|()| out.asm.label()));
    out.asm.lea(4, out.cursor, out.dst.plus(-1));
    out.asm.alu(Alu::Sub, 4, out.cursor, out.src);
    out.asm.start_branch();
    out.asm.test_immediate(out.cursor, 4096 - ALIASING_WINDOW);
    out.asm.jump_if(Condition::Equal, falling);
    out.asm.bind(rising);
    out.aligned_loop(Direction::Rising);
    out.asm.bind(falling);
    out.aligned_loop(Direction::Falling);
}
