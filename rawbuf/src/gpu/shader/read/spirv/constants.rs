//! Integer constants. A specialization constant counts with its default value.

use std::collections::{BTreeSet, HashMap};
use std::vec::Vec;

use super::numbers::{OP_TYPE_BOOL, OP_TYPE_INT};
const OP_CONSTANT_TRUE: u32 = 41;
const OP_CONSTANT_FALSE: u32 = 42;
const OP_CONSTANT: u32 = 43;
const OP_CONSTANT_COMPOSITE: u32 = 44;
const OP_CONSTANT_NULL: u32 = 46;
const OP_SPEC_CONSTANT_TRUE: u32 = 48;
const OP_SPEC_CONSTANT_FALSE: u32 = 49;
const OP_SPEC_CONSTANT: u32 = 50;
const OP_SPEC_CONSTANT_COMPOSITE: u32 = 51;
const OP_SPEC_CONSTANT_OP: u32 = 52;
const OP_COMPOSITE_EXTRACT: u32 = 81;
const OP_U_CONVERT: u32 = 113;
const OP_S_CONVERT: u32 = 114;
const OP_S_NEGATE: u32 = 126;
const OP_I_ADD: u32 = 128;
const OP_I_SUB: u32 = 130;
const OP_I_MUL: u32 = 132;
const OP_U_DIV: u32 = 134;
const OP_S_DIV: u32 = 135;
const OP_U_MOD: u32 = 137;
const OP_S_REM: u32 = 138;
const OP_S_MOD: u32 = 139;
const OP_LOGICAL_EQUAL: u32 = 164;
const OP_LOGICAL_NOT_EQUAL: u32 = 165;
const OP_LOGICAL_OR: u32 = 166;
const OP_LOGICAL_AND: u32 = 167;
const OP_LOGICAL_NOT: u32 = 168;
const OP_SELECT: u32 = 169;
const OP_I_EQUAL: u32 = 170;
const OP_I_NOT_EQUAL: u32 = 171;
const OP_U_GREATER_THAN: u32 = 172;
const OP_S_GREATER_THAN: u32 = 173;
const OP_U_GREATER_THAN_EQUAL: u32 = 174;
const OP_S_GREATER_THAN_EQUAL: u32 = 175;
const OP_U_LESS_THAN: u32 = 176;
const OP_S_LESS_THAN: u32 = 177;
const OP_U_LESS_THAN_EQUAL: u32 = 178;
const OP_S_LESS_THAN_EQUAL: u32 = 179;
const OP_SHIFT_RIGHT_LOGICAL: u32 = 194;
const OP_SHIFT_RIGHT_ARITHMETIC: u32 = 195;
const OP_SHIFT_LEFT_LOGICAL: u32 = 196;
const OP_BITWISE_OR: u32 = 197;
const OP_BITWISE_XOR: u32 = 198;
const OP_BITWISE_AND: u32 = 199;
const OP_NOT: u32 = 200;

/// An integer's bits, read both ways. The operation says which way counts, not the type.
#[derive(Clone, Copy)]
struct Integer {
    unsigned: i128,
    signed: i128,
}

#[derive(Default)]
pub(super) struct Constants<'a> {
    integers: HashMap<u32, Integer>,
    /// The id, the type and the words of each scalar that is not computed from others.
    pub(super) literals: Vec<(u32, u32, &'a [u32])>,
    pub(super) composites: HashMap<u32, &'a [u32]>,
    /// The ids that a computed constant is made from.
    operands: HashMap<u32, &'a [u32]>,
}

impl<'a> Constants<'a> {
    pub(super) fn is_defined_by(opcode: u32) -> bool {
        (OP_CONSTANT_TRUE..=OP_SPEC_CONSTANT_OP).contains(&opcode)
    }

    pub(super) fn value(&self, id: u32) -> Option<i128> {
        self.integers.get(&id).map(|integer| integer.unsigned)
    }

    pub(super) fn signed(&self, id: u32) -> Option<i128> {
        self.integers.get(&id).map(|integer| integer.signed)
    }

    /// Takes in one instruction. A module defines each constant before its uses.
    pub(super) fn define(
        &mut self,
        opcode: u32,
        (type_id, result_type): (u32, Option<(u32, &[u32])>),
        id: u32,
        rest: &'a [u32],
    ) {
        if matches!(opcode, OP_CONSTANT_TRUE..=OP_CONSTANT | OP_SPEC_CONSTANT_TRUE..=OP_SPEC_CONSTANT)
        {
            self.literals.push((id, type_id, rest));
        }
        let value = match (opcode, rest) {
            (OP_CONSTANT_TRUE | OP_SPEC_CONSTANT_TRUE, _) => Some(1),
            (OP_CONSTANT_FALSE | OP_SPEC_CONSTANT_FALSE | OP_CONSTANT_NULL, _) => Some(0),
            (OP_CONSTANT | OP_SPEC_CONSTANT, [low]) => Some((*low).into()),
            (OP_CONSTANT | OP_SPEC_CONSTANT, [low, high]) => {
                Some(i128::from(*high) << 32 | i128::from(*low))
            }
            (OP_CONSTANT_COMPOSITE | OP_SPEC_CONSTANT_COMPOSITE, _) => {
                self.composites.insert(id, rest);
                None
            }
            (OP_SPEC_CONSTANT_OP, [OP_COMPOSITE_EXTRACT, whole, indexes @ ..]) => {
                let part = |whole: u32, index: &u32| {
                    self.composites.get(&whole)?.get(*index as usize).copied()
                };
                indexes.iter().try_fold(*whole, part).and_then(|part| self.value(part))
            }
            (OP_SPEC_CONSTANT_OP, [operation, operands @ ..]) => {
                self.operands.insert(id, operands);
                let operands: Option<Vec<_>> =
                    operands.iter().map(|id| self.integers.get(id).copied()).collect();
                operands.and_then(|operands| compute(*operation, &operands))
            }
            _ => None,
        };
        let bits = match result_type {
            Some((OP_TYPE_INT, [bits @ 1..=64, ..])) => *bits,
            Some((OP_TYPE_BOOL, _)) => 1,
            _ => return,
        };
        if let Some(value) = value {
            let signed = value << (128 - bits) >> (128 - bits);
            self.integers.insert(id, Integer { unsigned: signed & ((1 << bits) - 1), signed });
        }
    }

    /// Returns `ids`, and every constant that they are computed from.
    pub(super) fn used_by(&self, ids: impl Iterator<Item = u32>) -> BTreeSet<u32> {
        let (mut pending, mut used): (Vec<u32>, _) = (ids.collect(), BTreeSet::new());
        while let Some(id) = pending.pop() {
            if used.insert(id) {
                pending.extend(self.operands.get(&id).copied().unwrap_or_default());
            }
        }
        used
    }
}

fn compute(operation: u32, operands: &[Integer]) -> Option<i128> {
    let (left, right) = match (operation, operands) {
        (OP_U_CONVERT, [value]) => return Some(value.unsigned),
        (OP_S_CONVERT, [value]) => return Some(value.signed),
        (OP_S_NEGATE, [value]) => return Some(-value.signed),
        (OP_NOT | OP_LOGICAL_NOT, [value]) => return Some(!value.signed),
        (OP_SELECT, [condition, yes, no]) => {
            return Some(if condition.unsigned == 0 { no } else { yes }.unsigned);
        }
        (
            OP_S_DIV
            | OP_S_REM
            | OP_S_MOD
            | OP_SHIFT_RIGHT_ARITHMETIC
            | OP_S_GREATER_THAN
            | OP_S_GREATER_THAN_EQUAL
            | OP_S_LESS_THAN
            | OP_S_LESS_THAN_EQUAL,
            [left, right],
        ) => (left.signed, right.signed),
        (_, [left, right]) => (left.unsigned, right.unsigned),
        _ => return None,
    };
    Some(match operation {
        OP_I_ADD => left + right,
        OP_I_SUB => left - right,
        OP_I_MUL => left.wrapping_mul(right),
        OP_U_DIV | OP_S_DIV => left.checked_div(right)?,
        OP_U_MOD | OP_S_REM => left.checked_rem(right)?,
        OP_S_MOD => (left.checked_rem(right)? + right) % right,
        OP_SHIFT_RIGHT_LOGICAL | OP_SHIFT_RIGHT_ARITHMETIC => {
            left.checked_shr(right.try_into().ok()?)?
        }
        OP_SHIFT_LEFT_LOGICAL => left.checked_shl(right.try_into().ok()?)?,
        OP_BITWISE_OR | OP_LOGICAL_OR => left | right,
        OP_BITWISE_AND | OP_LOGICAL_AND => left & right,
        OP_BITWISE_XOR => left ^ right,
        OP_I_EQUAL | OP_LOGICAL_EQUAL => (left == right).into(),
        OP_I_NOT_EQUAL | OP_LOGICAL_NOT_EQUAL => (left != right).into(),
        OP_U_GREATER_THAN | OP_S_GREATER_THAN => (left > right).into(),
        OP_U_GREATER_THAN_EQUAL | OP_S_GREATER_THAN_EQUAL => (left >= right).into(),
        OP_U_LESS_THAN | OP_S_LESS_THAN => (left < right).into(),
        OP_U_LESS_THAN_EQUAL | OP_S_LESS_THAN_EQUAL => (left <= right).into(),
        _ => return None,
    })
}
