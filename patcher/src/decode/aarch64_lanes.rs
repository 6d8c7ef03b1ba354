//! What each AArch64 instruction does with the lanes of its vectors.

use yaxpeax_arm::armv8::a64::{self, Operand, SIMDSizeCode};

use super::aarch64_registers::registers;
use super::instruction::{Instruction, Lanes, Simd, VECTORS, float, starts_with_any};

pub(super) fn bytes(size: SIMDSizeCode) -> u8 {
    match size {
        SIMDSizeCode::B => 1,
        SIMDSizeCode::H => 2,
        SIMDSizeCode::S => 4,
        SIMDSizeCode::D => 8,
        SIMDSizeCode::Q => 16,
    }
}

/// Returns how many low bytes of its register an operand uses.
fn used_bytes(operand: Operand) -> u8 {
    match operand {
        Operand::SIMDRegister(size, _)
        | Operand::SIMDRegisterElements(size, ..)
        | Operand::SIMDRegisterGroup(size, ..) => bytes(size),
        Operand::SIMDRegisterElementsLane(_, _, lane, index)
        | Operand::SIMDRegisterGroupLane(_, lane, _, index) => {
            bytes(lane).saturating_mul(index + 1)
        }
        _ => 0,
    }
}

pub(super) fn of(raw: &a64::Instruction, name: &str, instruction: &Instruction) -> Simd {
    let [first, second, third, _] = raw.operands;
    if raw.operands.into_iter().all(|operand| registers(operand) >> VECTORS == 0) {
        return Simd::None;
    }
    let inputs =
        raw.operands.into_iter().filter(|operand| registers(*operand) & instruction.read != 0);
    let reads = Simd::Reads(
        inputs
            .skip(usize::from(instruction.written & instruction.read & registers(first) != 0))
            .map(used_bytes)
            .max()
            .unwrap_or(0),
    );
    let Operand::SIMDRegisterElements(_, _, lane) = first else { return reads };
    let starts = |prefixes: &[&str]| starts_with_any(name, prefixes);
    if starts(&[
        "DUP", "MOVI", "MVNI", "FMOV", "EXT", "UZP", "ZIP", "TRN", "TBL", "TBX", "REV", "XTN",
    ]) || second == third && starts(&["EOR", "SUB", "CMEQ"])
    {
        reads
    } else if second == third && starts(&["ORR", "AND"]) || starts(&["CNT"]) {
        // `cnt` also counts one number's bits. In a vectorized loop, packed additions follow it.
        Simd::Moves
    } else if starts(&[
        "ORR", "ORN", "EOR", "AND", "BIC", "NOT", "BSL", "BIT", "BIF", "SSHLL", "USHLL",
    ]) {
        Simd::Logic(8)
    } else if starts(&["FNEG", "FABS", "FCVT", "SCVTF", "UCVTF"]) {
        Simd::Logic(bytes(lane))
    } else if starts(&["F"]) {
        Simd::Float
    } else {
        Simd::Integer(bytes(lane))
    }
}

/// Describes an instruction that uses a vector register.
pub(super) fn lanes(raw: &a64::Instruction, name: &str) -> Lanes {
    const WORK: [(&[&str], u8); 8] = [
        (&["FADD", "FSUB", "FABD"], float::ADD),
        (&["FMUL", "FNMUL"], float::MULTIPLY),
        (&["FMADD", "FMSUB", "FNM", "FMLA", "FMLS"], float::ADD | float::MULTIPLY),
        (&["FDIV"], float::DIVIDE),
        (&["FSQRT"], float::ROOT),
        (&["FRINT"], float::ROUND),
        (&["FCVT", "SCVTF", "UCVTF"], float::CONVERT),
        (&["FMIN", "FMAX", "FCM"], float::COMPARE),
    ];
    Lanes {
        width: raw.operands.into_iter().map(used_bytes).max().unwrap_or(0),
        float: WORK.iter().find(|work| starts_with_any(name, work.0)).map_or(0, |work| work.1),
        repacks: starts_with_any(name, &["REV16", "REV32", "TBL"]),
        ..Lanes::default()
    }
}
