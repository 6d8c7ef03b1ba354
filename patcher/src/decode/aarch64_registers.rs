//! AArch64's registers, as numbers.

use yaxpeax_arm::armv8::a64::Operand;

use super::instruction::VECTORS;

/// Register 31 is the stack pointer as a base, and the zero register in most other places.
pub(crate) const SP_OR_ZERO: u16 = 31;

pub(super) const FRAME_POINTER: u16 = 29;

pub(crate) const LINK_REGISTER: u16 = 30;

/// The registers that an operand names as data.
pub(super) fn registers(operand: Operand) -> u64 {
    let run = |first: u16, count: u8| {
        (0..u16::from(count))
            .fold(0, |mask, step| mask | 1 << (VECTORS as u16 + (first + step) % 32))
    };
    match operand {
        Operand::Register(_, SP_OR_ZERO) | Operand::RegShift(.., SP_OR_ZERO) => 0,
        Operand::Register(_, number)
        | Operand::RegisterOrSP(_, number)
        | Operand::RegShift(.., number) => 1 << number,
        Operand::RegisterPair(_, number) => 3 << number & u64::from(u32::MAX),
        Operand::SIMDRegister(_, number)
        | Operand::SIMDRegisterElements(_, number, _)
        | Operand::SIMDRegisterElementsLane(_, number, ..)
        | Operand::SIMDRegisterElementsMultipleLane(_, number, ..) => run(number, 1),
        Operand::SIMDRegisterGroup(_, number, _, count)
        | Operand::SIMDRegisterGroupLane(number, _, count, _) => run(number, count),
        _ => 0,
    }
}
