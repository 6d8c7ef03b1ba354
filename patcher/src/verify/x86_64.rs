//! The meaning of the x86-64 instructions that a sequence may use.

use iced_x86::{Code, ConditionCode, EncodingKind, Instruction, Mnemonic, OpKind, Register as Raw};

use super::detection::is_string_hint;
use super::program::{Condition, EQUAL, GREATER, LESS, Op, Outcomes, Sum, TEMPORARY};
use crate::decode::instruction::Register;
use crate::decode::x86_registers::number;

#[derive(Clone, Copy)]
pub(super) enum Operand {
    /// A register, and its width in bytes.
    Register(Register, u8),
    Memory(Sum),
    Immediate(u64),
}

pub(super) fn operand(raw: &Instruction, index: u32) -> Option<Operand> {
    Some(match (raw.op_kind(index), raw.op_register(index)) {
        (OpKind::Register, Raw::AH | Raw::BH | Raw::CH | Raw::DH) => return None,
        (OpKind::Register, register) => Operand::Register(number(register)?, register.size() as u8),
        (OpKind::Memory, _) if matches!(raw.segment_prefix(), Raw::FS | Raw::GS) => return None,
        (OpKind::Memory, _) => {
            let term = |register: Raw, factor| match register {
                Raw::None => Some((0, 0)),
                register if register.is_gpr64() => Some((number(register)?, factor)),
                _ => None,
            };
            let terms = [
                term(raw.memory_base(), 1)?,
                term(raw.memory_index(), raw.memory_index_scale().into())?,
            ];
            Operand::Memory(Sum { terms, constant: raw.memory_displacement64() })
        }
        _ => Operand::Immediate(raw.try_immediate(index).ok()?),
    })
}

/// The outcomes on which the instruction's condition holds.
pub(super) fn taken_on(raw: &Instruction) -> Option<Outcomes> {
    Some(match raw.condition_code() {
        ConditionCode::b => LESS,
        ConditionCode::be => LESS | EQUAL,
        ConditionCode::e => EQUAL,
        ConditionCode::ne => LESS | GREATER,
        ConditionCode::ae => EQUAL | GREATER,
        ConditionCode::a => GREATER,
        _ => return None,
    })
}

fn branch(raw: &Instruction) -> Option<Op> {
    let condition = if raw.is_jmp_short_or_near() {
        Condition::Always
    } else if raw.is_jcc_short_or_near() {
        Condition::Flags(taken_on(raw)?)
    } else {
        return None;
    };
    Some(Op::Branch(condition, raw.near_branch_target() as usize))
}

/// Lifts a masked move. Only `vmovdqu8` is accepted, because its mask has one bit for each byte.
fn masked(raw: &Instruction, operands: &[Operand]) -> Option<Op> {
    let mask = number(raw.op_mask())?;
    match (raw.mnemonic(), operands) {
        (Mnemonic::Vmovdqu8, &[Operand::Register(to, width), Operand::Memory(at)]) => {
            Some(Op::MaskedLoad { to, mask, width, at })
        }
        (Mnemonic::Vmovdqu8, &[Operand::Memory(at), Operand::Register(from, width)]) => {
            Some(Op::MaskedStore { from, mask, width, at })
        }
        _ => None,
    }
}

/// Lifts the instructions that compute a mask, and the conditional move that changes the address
/// when a mask is empty.
fn mask_arithmetic(raw: &Instruction, operands: &[Operand]) -> Option<Vec<Op>> {
    use Operand::{Immediate, Register};
    Some(match (raw.code(), operands) {
        (
            Code::VEX_Bzhi_r64_rm64_r64,
            &[Register(to, _), Register(from, _), Register(count, _)],
        ) => vec![Op::LowBits { to, from, count }, Op::Test(to)],
        (Code::VEX_Kmovq_kr_r64, &[Register(to, _), Register(from, _)]) => {
            vec![Op::Move { to, from, width: 8 }]
        }
        (
            Code::VEX_Kshiftrq_kr_kr_imm8,
            &[Register(to, _), Register(from, _), Immediate(bits @ 0..64)],
        ) => vec![Op::ShiftRight { to, width: 8, from, bits: bits as u8 }],
        (Code::Cmove_r64_rm64 | Code::Cmovne_r64_rm64, &[Register(to, _), Register(from, _)]) => {
            vec![Op::MoveIf { to, from, taken_on: taken_on(raw)? }]
        }
        _ => return None,
    })
}

/// Returns the ops of an instruction, or `None` if a sequence may not use it.
pub(super) fn lift(raw: &Instruction) -> Option<Vec<Op>> {
    if raw.has_lock_prefix()
        || !matches!(raw.encoding(), EncodingKind::Legacy | EncodingKind::VEX | EncodingKind::EVEX)
    {
        return None;
    }
    if raw.op0_kind() == OpKind::NearBranch64 {
        return Some(vec![branch(raw)?]);
    }
    match raw.code() {
        Code::Retnq => return Some(vec![Op::Return]),
        Code::Cmp_rm8_imm8 if is_string_hint(raw) => return Some(vec![Op::CompareHint]),
        Code::Stosb_m8_AL if raw.has_rep_prefix() && raw.op0_kind() == OpKind::MemoryESRDI => {
            return Some(vec![Op::StoreString]);
        }
        _ => {}
    }
    match raw.mnemonic() {
        // A prefetch is a hint: it reads nothing, and cannot fault.
        Mnemonic::Nop | Mnemonic::Endbr64 | Mnemonic::Prefetcht0 | Mnemonic::Prefetchnta => {
            return Some(Vec::new());
        }
        Mnemonic::Sfence | Mnemonic::Mfence => return Some(vec![Op::Fence]),
        Mnemonic::Vzeroupper => return Some(vec![Op::CleanUpperHalves]),
        _ => {}
    }
    let operands: Vec<_> =
        (0..raw.op_count()).map(|index| operand(raw, index)).collect::<Option<_>>()?;
    let mut ops = if raw.has_op_mask() {
        vec![masked(raw, &operands)?]
    } else {
        data(raw, &operands)
            .map(|op| vec![op])
            .or_else(|| mask_arithmetic(raw, &operands))
            .or_else(|| arithmetic(raw, &operands))?
    };
    let written = raw.op0_register();
    if raw.op0_kind() == OpKind::Register
        && (written.is_ymm() || written.is_zmm())
        && written.number() < 16
    {
        ops.push(Op::DirtyUpperHalves);
    }
    Some(ops)
}

/// Lifts the instructions that load, store or broadcast the bytes being copied or filled.
fn data(raw: &Instruction, operands: &[Operand]) -> Option<Op> {
    use Mnemonic::*;
    use Operand::{Immediate, Memory, Register};
    let width = raw.memory_size().size() as u8;
    let is_aligned = matches!(raw.mnemonic(), Movaps | Vmovaps | Movdqa | Vmovdqa);
    let streams = matches!(raw.mnemonic(), Movntps | Vmovntps | Movntdq | Vmovntdq);
    let is_unaligned =
        matches!(raw.mnemonic(), Mov | Movd | Vmovd | Movups | Vmovups | Movdqu | Vmovdqu);
    Some(match (raw.mnemonic(), operands) {
        (mnemonic, &[Register(to, _), Memory(at)]) if is_unaligned || mnemonic == Movzx => {
            Op::Load { to, width, at }
        }
        (_, &[Memory(at), Register(from, _)]) if is_unaligned || is_aligned || streams => {
            Op::Store { from, width, at, is_aligned: is_aligned || streams, streams }
        }
        (Mov | Movzx, &[Register(to, 4 | 8), Register(from, width)]) => {
            Op::Move { to, from, width }
        }
        (Movd | Vmovd, &[Register(to, 16), Register(from, 4)]) => Op::Move { to, from, width: 4 },
        (Imul, &[Register(to, 4), Register(from, 4), Immediate(factor)]) => {
            Op::Multiply { to, from, factor }
        }
        (Pshufd, &[Register(to, 16), Register(from, 16), Immediate(0)]) => {
            Op::Repeat { to, from, unit: 4, width: 16 }
        }
        (Vpbroadcastb, &[Register(to, width), Register(from, 4 | 16)]) => {
            Op::Repeat { to, from, unit: 1, width }
        }
        (Pshufb, &[Register(bytes, 16), Register(order, 16)]) => Op::Shuffle { bytes, order },
        (Pxor, &[Register(to, 16), Register(other, 16)]) if to == other => {
            Op::Compute { to, width: 8, value: Sum::constant(0) }
        }
        _ => return None,
    })
}

/// Lifts the instructions that compute addresses and test lengths.
fn arithmetic(raw: &Instruction, operands: &[Operand]) -> Option<Vec<Op>> {
    let &[Operand::Register(to, width @ (4 | 8)), second] = operands else { return None };
    let (left, compute) = (Sum::of(to), |value| Op::Compute { to, width, value });
    let right = match second {
        Operand::Memory(address) => {
            return (raw.mnemonic() == Mnemonic::Lea).then(|| vec![compute(address)]);
        }
        Operand::Register(register, _) => Sum::of(register),
        Operand::Immediate(value) => Sum::constant(value),
    };
    let test = |mask| vec![Op::And { to: TEMPORARY, width, from: to, mask }, Op::Test(TEMPORARY)];
    Some(match (raw.mnemonic(), second) {
        (Mnemonic::Mov, Operand::Immediate(_)) => vec![compute(right)],
        (Mnemonic::Add, _) => vec![compute(left.plus(1, right)), Op::ForgetFlags],
        (Mnemonic::Sub, _) => {
            vec![Op::Compare { width, left, right }, compute(left.plus(-1, right))]
        }
        (Mnemonic::Cmp, _) => vec![Op::Compare { width, left, right }],
        (Mnemonic::Xor, Operand::Register(other, _)) if other == to => {
            vec![compute(Sum::constant(0)), Op::ForgetFlags]
        }
        (Mnemonic::And, Operand::Immediate(mask)) => {
            vec![Op::And { to, width, from: to, mask }, Op::ForgetFlags]
        }
        (Mnemonic::Test, Operand::Immediate(mask)) => test(mask),
        (Mnemonic::Test, Operand::Register(other, _)) if other == to => test(u64::MAX),
        (Mnemonic::Shr, Operand::Immediate(bits @ 1..32)) => {
            vec![Op::ShiftRight { to, width, from: to, bits: bits as u8 }, Op::ForgetFlags]
        }
        _ => return None,
    })
}
