//! The meaning of the AArch64 instructions that a sequence may use.

use yaxpeax_arm::armv8::a64::SizeCode::{W, X};
use yaxpeax_arm::armv8::a64::{Instruction, Opcode, Operand, SIMDSizeCode, ShiftStyle};

use super::program::{Condition, EQUAL, GREATER, LESS, Op, Outcomes, Sum, TEMPORARY};
use crate::decode::aarch64::{detailed, raw};
use crate::decode::aarch64_registers::{LINK_REGISTER, SP_OR_ZERO};
use crate::decode::instruction::{Cleanup, Register, VECTORS};

/// The fixed bits of each encoding that a sequence may use, as a mask and a value. They are checked
/// here because the decoder ignores some bits that a CPU does not.
const FORMS: [(u32, u32); 16] = [
    (0xffff_ffff, 0xd503_201f), // nop
    (0xffff_ffff, 0xd65f_03c0), // ret
    (0xffff_f0ff, 0xd503_30bf), // dmb
    (0xfc00_0000, 0x1400_0000), // b
    (0xff00_0010, 0x5400_0000), // b.cond
    (0xff00_0000, 0xb400_0000), // cbz
    (0xff80_0000, 0xd280_0000), // movz
    (0x9f80_0000, 0x9100_0000), // add or subtract an immediate
    (0x9fe0_0000, 0x8b00_0000), // add or subtract a register
    (0x9f80_0000, 0x9200_0000), // logic with an immediate
    (0xffc0_0000, 0xd340_0000), // ubfm
    (0xffe0_fc00, 0x4e00_0c00), // dup
    (0xfe00_0000, 0xac00_0000), // a pair of q registers
    (0x3f00_0000, 0x3d00_0000), // one register, at a scaled offset
    (0x3f20_0c00, 0x3c00_0000), // at an unscaled offset
    (0x3f20_ec00, 0x3c20_6800), // at a register's offset
];

fn is_well_formed(word: u32) -> bool {
    let is_wider_than_q = word & 0x3e80_0000 == 0x3c80_0000 && word >> 30 != 0;
    !is_wider_than_q && FORMS.iter().any(|(mask, value)| word & mask == *value)
}

/// Returns the general register `number`, or `None` for the stack pointer or zero register.
pub(super) fn general(number: u16) -> Option<Register> {
    (number != SP_OR_ZERO).then_some(number as Register)
}

fn destination(operand: Operand) -> Option<Register> {
    match operand {
        Operand::Register(X, SP_OR_ZERO) => Some(TEMPORARY),
        Operand::Register(X, number) | Operand::RegisterOrSP(X, number) => general(number),
        _ => None,
    }
}

fn value(operand: Operand) -> Option<Sum> {
    Some(match operand {
        Operand::Register(X, number) | Operand::RegisterOrSP(X, number) => {
            Sum::of(general(number)?)
        }
        Operand::RegShift(ShiftStyle::LSL, shift @ ..8, X, number) => {
            Sum { terms: [(general(number)?, 1 << shift), (0, 0)], constant: 0 }
        }
        Operand::Immediate(value) => Sum::constant(value.into()),
        Operand::ImmShift(value, shift) => Sum::constant(u64::from(value) << shift),
        _ => return None,
    })
}

/// The outcomes on which the condition `code` holds.
pub(super) fn taken_on(code: u8) -> Option<Outcomes> {
    let [eq, ne, hs, lo, hi, ls] = [0, 1, 2, 3, 8, 9];
    let table = [
        (eq, EQUAL),
        (ne, LESS | GREATER),
        (hs, EQUAL | GREATER),
        (lo, LESS),
        (hi, GREATER),
        (ls, LESS | EQUAL),
    ];
    Some(table.into_iter().find(|row| row.0 == code)?.1)
}

/// Returns the ops of the instruction at `offset`, or `None` if a sequence may not use it.
pub(super) fn lift(code: &[u8], offset: usize) -> Option<Vec<Op>> {
    use Operand::{Imm64, Immediate, PCOffset, Register as Plain};
    let word = u32::from_le_bytes(*code.get(offset..)?.first_chunk()?);
    let raw = raw(code, offset as u64)?;
    if !is_well_formed(word) {
        return None;
    }
    let [first, second, third, fourth] = raw.operands;
    let branch = |condition, distance: i64| {
        Op::Branch(condition, offset.wrapping_add_signed(distance as isize))
    };
    let op = match (raw.opcode, first, second, third) {
        (Opcode::HINT, Operand::ControlReg(0), Immediate(0), _) => return Some(Vec::new()),
        (Opcode::RET, Plain(X, LINK_REGISTER), ..) => Op::Return,
        (Opcode::DMB(_), ..) if detailed(Some(raw), 0).fence == Cleanup::Performed => Op::Fence,
        (Opcode::B, PCOffset(distance), ..) => branch(Condition::Always, distance),
        (Opcode::Bcc(code), PCOffset(distance), ..) => {
            branch(Condition::Flags(taken_on(code)?), distance)
        }
        (Opcode::CBZ, Plain(X, number), PCOffset(distance), _) => {
            branch(Condition::Register(general(number)?, EQUAL), distance)
        }
        (Opcode::MOVZ, ..) => {
            Op::Compute { to: destination(first)?, width: 8, value: value(second)? }
        }
        (Opcode::ADD | Opcode::SUB, ..) => {
            let factor = if raw.opcode == Opcode::ADD { 1 } else { -1 };
            Op::Compute {
                to: destination(first)?,
                width: 8,
                value: value(second)?.plus(factor, value(third)?),
            }
        }
        (Opcode::SUBS, Plain(X, SP_OR_ZERO), ..) => {
            Op::Compare { width: 8, left: value(second)?, right: value(third)? }
        }
        // A mask of all ones is reserved.
        (Opcode::AND | Opcode::ANDS, _, Plain(X, from), Imm64(mask)) if mask != u64::MAX => {
            let to = destination(first)?;
            let and = Op::And { to, width: 8, from: general(from)?, mask };
            return Some(
                [and]
                    .into_iter()
                    .chain((raw.opcode == Opcode::ANDS).then_some(Op::Test(to)))
                    .collect(),
            );
        }
        (Opcode::UBFM, _, Plain(X, from), Immediate(bits @ ..64)) if fourth == Immediate(63) => {
            Op::ShiftRight {
                to: destination(first)?,
                width: 8,
                from: general(from)?,
                bits: bits as u8,
            }
        }
        (
            Opcode::DUP,
            Operand::SIMDRegisterElements(SIMDSizeCode::Q, to, SIMDSizeCode::B),
            Plain(W, from),
            _,
        ) => Op::Repeat { to: VECTORS + to as Register, from: general(from)?, unit: 1, width: 16 },
        _ => return access(&raw),
    };
    Some(vec![op])
}

/// Lifts a load or store of vector registers. Returns `None` for any other instruction.
fn access(raw: &Instruction) -> Option<Vec<Op>> {
    let (loads, count) = match raw.opcode {
        Opcode::LDR | Opcode::LDUR => (true, 1),
        Opcode::STR | Opcode::STUR => (false, 1),
        Opcode::LDP => (true, 2),
        Opcode::STP | Opcode::STNP => (false, 2),
        _ => return None,
    };
    // Loading a pair into one register is unpredictable.
    if loads && count == 2 && raw.operands[0] == raw.operands[1] {
        return None;
    }
    let (mut at, written_back) = match raw.operands[count] {
        Operand::RegPreIndex(base, offset, writes_back) => {
            let at = Sum { constant: offset as u64, ..Sum::of(general(base)?) };
            (at, writes_back.then_some(Op::Compute { to: base as Register, width: 8, value: at }))
        }
        Operand::RegRegOffset(base, index, X, ShiftStyle::LSL, shift) => {
            (Sum::of(general(base)?).plus(1 << shift, Sum::of(general(index)?)), None)
        }
        _ => return None,
    };
    let mut ops = Vec::new();
    for operand in &raw.operands[..count] {
        let &Operand::SIMDRegister(size, number) = operand else { return None };
        let sizes =
            [SIMDSizeCode::B, SIMDSizeCode::H, SIMDSizeCode::S, SIMDSizeCode::D, SIMDSizeCode::Q];
        let (register, width) =
            (VECTORS + number as Register, 1 << sizes.iter().position(|known| *known == size)?);
        ops.push(match loads {
            true => Op::Load { to: register, width, at },
            false => Op::Store {
                from: register,
                width,
                at,
                is_aligned: false,
                streams: raw.opcode == Opcode::STNP,
            },
        });
        at.constant = at.constant.wrapping_add(width.into());
    }
    ops.extend(written_back);
    Some(ops)
}
