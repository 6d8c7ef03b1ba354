//! The x86-64 instructions that compute addresses and indices.

use iced_x86::{ConditionCode, Instruction, Mnemonic, OpKind};

use super::instruction::{Arithmetic, BoundsCheck, Register};
use super::x86_registers::{RAX, number};

/// A number that no register has. It stands for an operand in memory.
const NOTHING_KNOWN: Register = 31;

fn register(raw: &Instruction, operand: u32) -> Option<Register> {
    let is_integer = operand < raw.op_count()
        && raw.op_kind(operand) == OpKind::Register
        && raw.op_register(operand).is_gpr();
    number(raw.op_register(operand)).filter(|_| is_integer)
}

fn immediate(raw: &Instruction) -> Option<i64> {
    let bits = raw.try_immediate(raw.op_count().checked_sub(1)?).ok()?;
    Some(if raw.op0_register().is_gpr32() { (bits as i32).into() } else { bits as i64 })
}

pub(super) fn of(raw: &Instruction) -> Option<(Register, Arithmetic)> {
    if raw.mnemonic() == Mnemonic::Cdqe {
        return Some((RAX, Arithmetic::plus(RAX, 0)));
    }
    let to = register(raw, 0).filter(|_| raw.op0_register().size() >= 4)?;
    let sum = |right, factor| Arithmetic::Linear {
        left: Some(to),
        right: Some(right),
        factor,
        constant: 0,
    };
    let arithmetic = match (raw.mnemonic(), register(raw, 1), immediate(raw)) {
        (Mnemonic::Mov | Mnemonic::Movsxd, Some(from), _) => Arithmetic::plus(from, 0),
        (Mnemonic::Movzx, Some(from), _) => {
            Arithmetic::Mask(from, (1 << (8 * raw.op1_register().size())) - 1)
        }
        (Mnemonic::Add, Some(right), _) if right == to => Arithmetic::times(to, 2),
        (Mnemonic::Add, Some(right), _) => sum(right, 1),
        (Mnemonic::Sub, Some(right), _) => sum(right, -1),
        (Mnemonic::Sub, ..) if raw.op1_kind() == OpKind::Memory => sum(NOTHING_KNOWN, -1),
        (Mnemonic::Add, _, Some(constant)) => Arithmetic::plus(to, constant),
        (Mnemonic::Sub, _, Some(constant)) => Arithmetic::plus(to, constant.wrapping_neg()),
        (Mnemonic::Inc, ..) => Arithmetic::plus(to, 1),
        (Mnemonic::Dec, ..) => Arithmetic::plus(to, -1),
        (Mnemonic::Neg, ..) => Arithmetic::times(to, -1),
        (Mnemonic::Not, ..) | (Mnemonic::Xor, _, Some(-1)) => {
            Arithmetic::Linear { left: None, right: Some(to), factor: -1, constant: -1 }
        }
        (Mnemonic::Shl, _, Some(count)) => Arithmetic::times(to, 1 << (count & 63)),
        (Mnemonic::Imul, Some(from), Some(factor)) => Arithmetic::times(from, factor),
        (Mnemonic::And, _, Some(mask)) => Arithmetic::Mask(to, mask as u64),
        (_, Some(from), _) if raw.condition_code() != ConditionCode::None => {
            Arithmetic::Select([to, from])
        }
        _ => return None,
    };
    Some((to, arithmetic))
}

pub(super) fn bit_pattern(raw: &Instruction) -> Option<i64> {
    immediate(raw).filter(|_| matches!(raw.mnemonic(), Mnemonic::Or | Mnemonic::Xor))
}

pub(super) fn bounds_check(raw: &Instruction) -> Option<BoundsCheck> {
    let (is_within_if_taken, slack) = match raw.mnemonic() {
        Mnemonic::Cmp => {
            return Some(BoundsCheck::Compare(register(raw, 0)?, immediate(raw)? as u64));
        }
        Mnemonic::Ja => (false, 0),
        Mnemonic::Jae => (false, 1),
        Mnemonic::Jbe => (true, 0),
        Mnemonic::Jb => (true, 1),
        _ => return None,
    };
    Some(BoundsCheck::Branch { is_within_if_taken, slack })
}
