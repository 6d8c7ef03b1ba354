//! The two sources of a sequence's bytes: memory for a copy, and a repeated byte for a fill.

use super::encode::{Alu, Encoder, Form, Lanes, Mask, MemoryOperand, Vector};
use super::moves::{Emitter, Source};
use crate::model::record::Operation;

pub(super) fn of(operation: Operation) -> &'static dyn Source {
    if operation.fills() { &Pattern } else { &Loads }
}

struct Loads;

impl Source for Loads {
    fn register_of(&self, slot: usize) -> usize {
        slot
    }

    fn widest_scalar(&self) -> usize {
        8
    }

    fn start_loop(&self, out: &mut Emitter) {
        out.asm.mov(8, out.delta, out.src);
        out.asm.alu(Alu::Sub, 8, out.delta, out.dst);
    }

    fn prefetch(&self, out: &mut Emitter, from: MemoryOperand) {
        out.asm.prefetcht0(from);
    }

    fn load(&self, out: &mut Emitter, width: usize, slot: usize, from: MemoryOperand) {
        match width {
            16.. => out.asm.movups_load(out.form(width), out.vector_in(slot), from),
            // Win64 has only three scratch registers for data, so a fourth word goes to a vector.
            4 if slot == out.data.len() => out.asm.movd_load(out.form(4), Vector(0), from),
            _ => out.asm.load(width, out.data[slot], from),
        }
    }

    fn masked_load(&self, out: &mut Emitter, slot: usize, mask: Mask, from: MemoryOperand) {
        out.asm.masked_load(out.vector_in(slot), mask, from);
    }

    fn store_narrow(&self, out: &mut Emitter, width: usize, to: MemoryOperand, slot: usize) {
        if width == 4 && slot == out.data.len() {
            out.asm.movd_store(out.form(4), to, Vector(0));
        } else {
            out.asm.store(width, to, out.data[slot]);
        }
    }
}

/// The fill's byte, repeated across the first data register. Nothing is loaded.
struct Pattern;

impl Source for Pattern {
    fn register_of(&self, _slot: usize) -> usize {
        0
    }

    fn widest_scalar(&self) -> usize {
        4
    }

    fn prepare(&self, out: &mut Emitter, width: usize) {
        const PATTERN: Vector = Vector(0);
        if width == 1 {
            return;
        }
        if width < 16 || !out.capabilities.has_byte_shuffle {
            out.asm.movzx_byte(out.data[0], out.src);
            out.asm.imul_immediate(out.data[0], out.data[0], 0x0101_0101);
        }
        if width < 16 {
            return;
        }
        match out.form(width) {
            Form::Sse if out.capabilities.has_byte_shuffle => {
                out.asm.movd(Form::Sse, PATTERN, out.src);
                out.asm.lanes(Lanes::Xor, Form::Sse, Vector(1), Vector(1));
                out.asm.pshufb(PATTERN, Vector(1));
            }
            Form::Sse => {
                out.asm.movd(Form::Sse, PATTERN, out.data[0]);
                out.asm.pshufd(PATTERN, PATTERN, 0);
            }
            form @ (Form::Vex128 | Form::Vex256) => {
                out.asm.movd(Form::Vex128, PATTERN, out.src);
                out.asm.vpbroadcastb(form, PATTERN, PATTERN);
            }
            form @ (Form::Evex256 | Form::Evex512) => {
                out.asm.vpbroadcastb_gpr(form, out.vector_in(0), out.src);
            }
        }
    }

    fn store_narrow(&self, out: &mut Emitter, width: usize, to: MemoryOperand, _slot: usize) {
        out.asm.store(width, to, if width == 1 { out.src } else { out.data[0] });
    }
}
