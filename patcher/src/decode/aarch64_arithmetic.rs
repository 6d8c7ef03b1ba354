//! The AArch64 instructions that compute addresses and indices.

use yaxpeax_arm::armv8::a64::{Instruction, Opcode, Operand, ShiftStyle, SizeCode};

use super::aarch64_registers::SP_OR_ZERO;
use super::instruction::{Arithmetic, BoundsCheck, Register};

/// Returns the register, or `None` for the zero register and for any other operand.
fn register(operand: Operand) -> Option<Register> {
    match operand {
        Operand::Register(_, SP_OR_ZERO) => None,
        Operand::Register(_, number) | Operand::RegisterOrSP(_, number) => Some(number as Register),
        _ => None,
    }
}

/// Returns `left + operand * sign`.
fn sum(left: Option<Register>, operand: Operand, sign: i64) -> Option<Arithmetic> {
    let (right, factor, constant) = match operand {
        Operand::Immediate(value) => (None, 0, value.into()),
        Operand::ImmShift(value, shift) => (None, 0, i64::from(value) << shift),
        Operand::RegShift(ShiftStyle::LSR | ShiftStyle::ASR | ShiftStyle::ROR, ..) => return None,
        Operand::RegShift(_, shift, size, right) => {
            (register(Operand::Register(size, right)), 1_i64 << shift, 0)
        }
        _ => return None,
    };
    Some(Arithmetic::Linear {
        left,
        right,
        factor: sign.wrapping_mul(factor),
        constant: sign * constant,
    })
}

pub(super) fn of(raw: &Instruction) -> Option<(Register, Arithmetic)> {
    for operand in raw.operands {
        if let Operand::RegPreIndex(base, offset, true) | Operand::RegPostIndex(base, offset) =
            operand
        {
            return Some((base as Register, Arithmetic::plus(base as Register, offset.into())));
        }
    }
    let [to, first, second, third] = raw.operands.map(register);
    let width = if matches!(raw.operands[0], Operand::Register(SizeCode::W, _)) { 32 } else { 64 };
    let product =
        |sign| Some(Arithmetic::MultiplyAdd { addend: third, factors: [first?, second?], sign });
    let arithmetic = match (raw.opcode, raw.operands[1], raw.operands[2], raw.operands[3]) {
        (Opcode::ADD | Opcode::ADDS, _, right, _) => sum(first, right, 1)?,
        (Opcode::SUB | Opcode::SUBS, _, right, _) => sum(first, right, -1)?,
        (Opcode::ORR, _, right @ Operand::RegShift(..), _) if first.is_none() => {
            sum(None, right, 1)?
        }
        (Opcode::ORN, _, Operand::RegShift(_, 0, _, from), _) if first.is_none() => {
            Arithmetic::Linear {
                left: None,
                right: Some(from as Register),
                factor: -1,
                constant: -1,
            }
        }
        (Opcode::MOVN, Operand::ImmShift(value, shift), ..) => Arithmetic::Linear {
            left: None,
            right: None,
            factor: 0,
            constant: !(i64::from(value) << shift),
        },
        (Opcode::MOVK, Operand::ImmShift(bits, shift), ..) => Arithmetic::Insert { bits, shift },
        (Opcode::AND, _, Operand::Immediate(mask), _) => Arithmetic::Mask(first?, mask.into()),
        (Opcode::AND, _, Operand::Imm64(mask), _) => Arithmetic::Mask(first?, mask),
        (Opcode::UBFM, _, Operand::Immediate(0), Operand::Immediate(top)) => {
            Arithmetic::Mask(first?, u64::MAX >> (63 - top.min(63)))
        }
        (Opcode::SBFM, _, Operand::Immediate(0), _) => Arithmetic::plus(first?, 0),
        // A field that is rotated to the top is shifted left.
        (Opcode::UBFM | Opcode::SBFM, _, Operand::Immediate(rotation), Operand::Immediate(top))
            if top < rotation && rotation < width =>
        {
            let (from, factor) = (first?, 1 << (width - rotation));
            match raw.opcode {
                Opcode::UBFM if top < 16 => {
                    Arithmetic::Field { from, mask: (2 << top) - 1, factor }
                }
                _ => Arithmetic::times(from, factor),
            }
        }
        (Opcode::MADD | Opcode::SMADDL | Opcode::UMADDL, ..) => product(1)?,
        (Opcode::MSUB | Opcode::SMSUBL | Opcode::UMSUBL, ..) => product(-1)?,
        (Opcode::CSEL, ..) => Arithmetic::Select([first?, second?]),
        _ => return None,
    };
    Some((to?, arithmetic))
}

pub(super) fn bit_pattern(raw: &Instruction) -> Option<i64> {
    match (raw.opcode, raw.operands[2]) {
        (Opcode::ORR | Opcode::EOR, Operand::Immediate(bits)) => Some((bits as i32).into()),
        (Opcode::ORR | Opcode::EOR, Operand::Imm64(bits)) => Some(bits as i64),
        _ => None,
    }
}

pub(super) fn bounds_check(raw: &Instruction) -> Option<BoundsCheck> {
    const CARRY_SET: u8 = 2;
    const CARRY_CLEAR: u8 = 3;
    const HIGHER: u8 = 8;
    const LOWER_OR_SAME: u8 = 9;
    let (is_within_if_taken, slack) = match (raw.opcode, raw.operands[2]) {
        (Opcode::SUBS, Operand::Immediate(limit)) if register(raw.operands[0]).is_none() => {
            return Some(BoundsCheck::Compare(register(raw.operands[1])?, limit.into()));
        }
        (Opcode::Bcc(HIGHER), _) => (false, 0),
        (Opcode::Bcc(CARRY_SET), _) => (false, 1),
        (Opcode::Bcc(LOWER_OR_SAME), _) => (true, 0),
        (Opcode::Bcc(CARRY_CLEAR), _) => (true, 1),
        _ => return None,
    };
    Some(BoundsCheck::Branch { is_within_if_taken, slack })
}
