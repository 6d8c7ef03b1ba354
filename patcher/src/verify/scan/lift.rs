//! The instructions that only a scan may use. All others mean what they do in any sequence.

use iced_x86::{Code, EncodingKind, Instruction, Mnemonic, Register as Raw};
use yaxpeax_arm::armv8::a64::Opcode;

use crate::decode::aarch64::raw;
use crate::decode::instruction::{Register, VECTORS};
use crate::decode::x86_registers::RCX;
use crate::verify::aarch64::general;
use crate::verify::program::{OPERAND, Op, ScanOp, Sum, TEMPORARY};
use crate::verify::x86_64::{Operand, operand};
use crate::verify::{aarch64, x86_64};

fn step(kind: ScanOp, to: Register, from: [Register; 2], width: u8) -> Op {
    Op::Scan { kind, to, from, width }
}

fn load_byte(to: Register, at: Sum) -> Vec<Op> {
    vec![Op::Load { to, width: 1, at }, Op::Move { to, from: to, width: 1 }]
}

pub(in crate::verify) fn lift_x86_64(raw: &Instruction) -> Option<Vec<Op>> {
    let operands: Option<Vec<_>> = (0..raw.op_count()).map(|index| operand(raw, index)).collect();
    let is_plain = !raw.has_lock_prefix()
        && matches!(raw.encoding(), EncodingKind::Legacy | EncodingKind::VEX);
    let own = operands
        .filter(|_| is_plain)
        .and_then(|operands| on_integers(raw, &operands).or_else(|| on_vectors(raw, &operands)));
    own.or_else(|| x86_64::lift(raw))
}

fn on_integers(raw: &Instruction, operands: &[Operand]) -> Option<Vec<Op>> {
    use Operand::{Immediate, Memory, Register};
    let &[Register(to, width @ (4 | 8)), second] = operands else { return None };
    let with_flags = |kind, from| vec![step(kind, to, from, width), Op::ForgetFlags];
    let bitwise = if raw.mnemonic() == Mnemonic::Or { ScanOp::Or } else { ScanOp::Xor };
    Some(match (raw.mnemonic(), second) {
        (Mnemonic::Movzx, Memory(at)) if raw.memory_size().size() == 1 => load_byte(to, at),
        (Mnemonic::Or | Mnemonic::Xor, Register(from, _)) if from != to => {
            with_flags(bitwise, [to, from])
        }
        (Mnemonic::Or | Mnemonic::Xor, Immediate(value)) => {
            let constant = Op::Compute { to: OPERAND, width: 8, value: Sum::constant(value) };
            [vec![constant], with_flags(bitwise, [to, OPERAND])].concat()
        }
        (Mnemonic::Bts, Register(index, _)) => with_flags(ScanOp::SetBit, [to, index]),
        (Mnemonic::Bsf, Register(from, _)) => with_flags(ScanOp::FirstBit, [from; 2]),
        (Mnemonic::Tzcnt, Register(from, _)) => with_flags(ScanOp::TrailingZeros, [from; 2]),
        (Mnemonic::Shr, Register(RCX, 1)) => with_flags(ScanOp::ShiftRight, [to, RCX]),
        (
            Mnemonic::Cmovb | Mnemonic::Cmova | Mnemonic::Cmovae | Mnemonic::Cmovne,
            Register(from, 8),
        ) => {
            vec![Op::MoveIf { to, from, taken_on: x86_64::taken_on(raw)? }]
        }
        (Mnemonic::Pmovmskb | Mnemonic::Vpmovmskb, Register(from, width @ (16 | 32))) => {
            vec![step(ScanOp::SignBits, to, [from; 2], width)]
        }
        _ => return None,
    })
}

fn on_vectors(raw: &Instruction, operands: &[Operand]) -> Option<Vec<Op>> {
    use Mnemonic::*;
    use Operand::{Memory, Register};
    let kind = match raw.mnemonic() {
        Pcmpeqb | Vpcmpeqb => ScanOp::EqualBytes,
        Pminub | Vpminub => ScanOp::LeastBytes,
        Pand | Vpand => ScanOp::And,
        Por | Vpor => ScanOp::Or,
        Pxor | Vpxor => ScanOp::Xor,
        _ => return None,
    };
    // Without VEX, an operand in memory must be aligned, so none is accepted.
    let (mut ops, to, from, width) = match *operands {
        [Register(to, 16), Register(right, 16)] => (Vec::new(), to, [to, right], 16),
        [Register(to, width), Register(left, _), Register(right, _)] => {
            (Vec::new(), to, [left, right], width)
        }
        [Register(to, width), Register(left, _), Memory(at)] => {
            (vec![Op::Load { to: OPERAND, width, at }], to, [left, OPERAND], width)
        }
        _ => return None,
    };
    ops.push(if kind == ScanOp::Xor && from[0] == from[1] {
        // With VEX, the upper half becomes zero too.
        step(ScanOp::Zero, to, from, if raw.code() == Code::Pxor_xmm_xmmm128 { 16 } else { 32 })
    } else {
        step(kind, to, from, width)
    });
    ops.extend(Raw::is_ymm(raw.op0_register()).then_some(Op::DirtyUpperHalves));
    Some(ops)
}

pub(in crate::verify) fn lift_aarch64(code: &[u8], offset: usize) -> Option<Vec<Op>> {
    let word = u32::from_le_bytes(*code.get(offset..)?.first_chunk()?);
    let fields = [0, 5, 16].map(|lowest| (word >> lowest & 31) as u16);
    let [to, left, right] = fields.map(general);
    let [vector_to, vector_left, vector_right] = fields.map(|number| VECTORS + number as Register);
    // The decoder names the instruction, and the fixed bits say that it has the one form accepted.
    let (of_one, of_two) = (word & 0xffff_fc00, word & 0xffe0_fc00);
    Some(match raw(code, offset as u64)?.opcode {
        Opcode::RBIT if of_one == 0xdac0_0000 => {
            vec![step(ScanOp::ReverseBits, to?, [left?; 2], 8)]
        }
        Opcode::CLZ if of_one == 0xdac0_1000 => {
            vec![step(ScanOp::LeadingZeros, to?, [left?; 2], 8)]
        }
        Opcode::LSRV if of_two == 0x9ac0_2400 => {
            vec![step(ScanOp::ShiftRight, to?, [left?, right?], 8)]
        }
        Opcode::LDRB if of_two == 0x3860_6800 => {
            load_byte(to?, Sum::of(left?).plus(1, Sum::of(right?)))
        }
        Opcode::CMEQ if of_two == 0x6e20_8c00 => {
            vec![step(ScanOp::EqualBytes, vector_to, [vector_left, vector_right], 16)]
        }
        Opcode::NOT if of_one == 0x6e20_5800 => {
            vec![step(ScanOp::Not, vector_to, [vector_left; 2], 16)]
        }
        Opcode::SHRN if of_one == 0x0f0c_8400 => {
            vec![step(ScanOp::Nibbles, vector_to, [vector_left; 2], 16)]
        }
        Opcode::FMOV if of_one == 0x9e66_0000 => {
            vec![Op::Move { to: to?, from: vector_left, width: 8 }]
        }
        Opcode::CSEL if word & 0xffe0_0c00 == 0x9a80_0000 => vec![
            Op::Move { to: TEMPORARY, from: right?, width: 8 },
            Op::MoveIf {
                to: TEMPORARY,
                from: left?,
                taken_on: aarch64::taken_on((word >> 12 & 15) as u8)?,
            },
            Op::Move { to: to?, from: TEMPORARY, width: 8 },
        ],
        _ => return aarch64::lift(code, offset),
    })
}
