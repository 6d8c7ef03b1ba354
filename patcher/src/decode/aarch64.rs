//! AArch64, through yaxpeax-arm, which does not read SVE.

use yaxpeax_arch::{Decoder, U8Reader};
use yaxpeax_arm::armv8::a64::{self, InstDecoder, Opcode, Operand, SizeCode};

use super::aarch64_registers::{FRAME_POINTER, LINK_REGISTER, SP_OR_ZERO, registers};
use super::instruction::{
    Assignment, BranchTarget, Cleanup, Flow, Instruction, MemoryOperand, Register, starts_with_any,
};
use super::{aarch64_arithmetic, aarch64_lanes};
use crate::model::cpu::Cpu;

/// `tpidr_el0` and `tpidrro_el0`.
const THREAD_POINTERS: [u16; 2] = [0x5e82, 0x5e83];

/// Windows keeps the address of the thread's environment block in `x18`.
const PLATFORM_REGISTER: u16 = 18;

/// The offset, in that block, of the pointer to thread-local storage.
const TLS_POINTER: i32 = 0x58;

pub(crate) fn raw(code: &[u8], offset: u64) -> Option<a64::Instruction> {
    let word = code.get(offset as usize..)?.get(..4)?;
    InstDecoder::default()
        .decode(&mut U8Reader::new(word))
        .ok()
        .filter(|raw| raw.opcode != Opcode::Invalid)
}

/// Returns the instruction as text, with absolute addresses where the decoder prints distances.
pub(crate) fn text(raw: Option<a64::Instruction>, at: u64) -> String {
    let Some(raw) = raw else { return "(bad)".into() };
    let text = raw.to_string();
    match (text.split_once('$'), target(&raw, at)) {
        (Some((start, _)), Some(target)) => format!("{start}{target:#x}"),
        _ => text,
    }
}

fn target(raw: &a64::Instruction, at: u64) -> Option<u64> {
    let from = if raw.opcode == Opcode::ADRP { at & !0xfff } else { at };
    raw.operands.iter().find_map(|operand| match operand {
        Operand::PCOffset(distance) => Some(from.wrapping_add_signed(*distance)),
        _ => None,
    })
}

pub(crate) fn detailed(raw: Option<a64::Instruction>, at: u64) -> Instruction {
    let Some(raw) = raw else {
        return Instruction { len: 4, flow: Flow::Undecodable, ..Default::default() };
    };
    let (operands, name) = (raw.operands, format!("{:?}", raw.opcode));
    let flow = match raw.opcode {
        Opcode::B | Opcode::BR | Opcode::BRAA | Opcode::BRAAZ | Opcode::BRAB | Opcode::BRABZ => {
            Flow::Jump
        }
        Opcode::Bcc(_) | Opcode::CBZ | Opcode::CBNZ | Opcode::TBZ | Opcode::TBNZ => Flow::Branch,
        Opcode::BL
        | Opcode::BLR
        | Opcode::BLRAA
        | Opcode::BLRAAZ
        | Opcode::BLRAB
        | Opcode::BLRABZ => Flow::Call,
        Opcode::RET if operands[0] != Operand::Register(SizeCode::X, LINK_REGISTER) => Flow::Jump,
        Opcode::RET | Opcode::RETAA | Opcode::RETAB => Flow::Return,
        Opcode::BRK if operands[0] == Operand::Imm16(0) => Flow::Padding,
        Opcode::BRK | Opcode::UDF | Opcode::HLT => Flow::Trap,
        _ => Flow::Next,
    };
    let destination = matches!(flow, Flow::Jump | Flow::Branch | Flow::Call).then(|| {
        match (target(&raw, at), operands[0]) {
            (None, Operand::Register(_, number)) => BranchTarget::Register(number as Register),
            (target, _) => BranchTarget::Direct(target.unwrap_or(0)),
        }
    });

    let mut instruction = Instruction { len: 4, flow, destination, ..Default::default() };
    let len = access_len(&raw, &name);
    let based = |base: u16, offset: i64, index: Option<_>| {
        let is_in_frame = index.is_none() && [FRAME_POINTER, SP_OR_ZERO].contains(&base);
        Some(MemoryOperand {
            base: Some(base as Register),
            offset: offset as u64,
            index,
            len,
            is_in_frame,
        })
    };
    for operand in operands {
        let (memory, moved_base) = match operand {
            Operand::RegPreIndex(base, offset, writes_back) => {
                (based(base, offset.into(), None), writes_back.then_some(base))
            }
            Operand::RegPostIndex(base, _) | Operand::RegPostIndexReg(base, _) => {
                (based(base, 0, None), Some(base))
            }
            Operand::RegRegOffset(base, index, .., shift) => {
                (based(base, 0, Some((index as Register, 1 << shift))), None)
            }
            Operand::PCOffset(_) if flow == Flow::Next && raw.opcode != Opcode::ADRP => (
                target(&raw, at).map(|offset| MemoryOperand {
                    base: None,
                    offset,
                    index: None,
                    len,
                    is_in_frame: false,
                }),
                None,
            ),
            _ => continue,
        };
        instruction.memory = memory;
        instruction.written |= moved_base.map_or(0, |base| 1 << base);
    }
    let data = operands.map(registers);
    // A store only reads its data, except that an exclusive one writes a status. The comparisons
    // that are named here write only flags.
    if name.starts_with("ST") && !starts_with_any(&name, &["STX", "STLX"]) {
        instruction.saved = data[0] | data[1];
    } else if instruction.memory.is_some() {
        instruction.written |= data[0] | data[1];
    } else if flow == Flow::Next && !starts_with_any(&name, &["CCM", "FCMP", "FCCMP"]) {
        instruction.written |= data[0];
    }
    let is_atomic =
        starts_with_any(&name, &["CAS", "SWP", "LDADD", "LDCLR", "LDEOR", "LDSET", "LDSM", "LDUM"]);
    instruction.writes_memory = name.starts_with("ST") || is_atomic;
    let keeps_a_part = matches!(
        operands[0],
        Operand::SIMDRegisterElementsLane(..) | Operand::SIMDRegisterGroupLane(..)
    );
    if instruction.writes_memory || instruction.memory.is_none() {
        instruction.read = data[1] | data[2] | data[3];
    }
    if instruction.writes_memory
        || keeps_a_part
        || instruction.written & data[0] == 0
        || starts_with_any(&name, ACCUMULATING)
    {
        instruction.read |= data[0];
    }
    instruction.arithmetic = aarch64_arithmetic::of(&raw);
    instruction.bit_pattern = aarch64_arithmetic::bit_pattern(&raw);
    instruction.bounds_check = aarch64_arithmetic::bounds_check(&raw);
    instruction.sets = sets(&raw, at, &mut instruction.memory);
    instruction.is_thread_local = matches!(operands[1], Operand::SystemReg(register) if THREAD_POINTERS.contains(&register))
        || matches!(operands[1], Operand::RegPreIndex(PLATFORM_REGISTER, TLS_POINTER, false));
    instruction.simd = aarch64_lanes::of(&raw, &name, &instruction);
    if instruction.simd != super::instruction::Simd::None {
        instruction.lanes = aarch64_lanes::lanes(&raw, &name);
    }
    instruction.is_system_call = name == "SVC";
    instruction.fence = match raw.opcode {
        Opcode::STNP => Cleanup::Required,
        // The domain is at least the inner shareable one, and stores are among what is ordered.
        Opcode::DMB(option) | Opcode::DSB(option) if option & 0b1010 == 0b1010 => {
            Cleanup::Performed
        }
        _ => Cleanup::Unchanged,
    };
    instruction.level = (!starts_with_any(&name, OPTIONAL)).then_some(Cpu::Armv8A);
    instruction
}

/// Returns how many bytes a load or store moves.
fn access_len(raw: &a64::Instruction, name: &str) -> u16 {
    let one = match raw.operands[0] {
        Operand::Register(..) if name.ends_with('B') => 1,
        Operand::Register(..) if name.ends_with('H') => 2,
        Operand::Register(SizeCode::X, _) if !name.ends_with("SW") => 8,
        Operand::SIMDRegister(size, _) | Operand::SIMDRegisterGroupLane(_, size, ..) => {
            aarch64_lanes::bytes(size).into()
        }
        Operand::SIMDRegisterGroup(size, _, _, count) => {
            (aarch64_lanes::bytes(size) * count).into()
        }
        _ => 4,
    };
    if matches!(raw.operands[1], Operand::Register(..) | Operand::SIMDRegister(..)) {
        2 * one
    } else {
        one
    }
}

/// The prefixes of the mnemonics whose destination is also an input.
const ACCUMULATING: &[&str] = &[
    "MOVK", "BFM", "BSL", "BIT", "BIF", "FMLA", "FMLS", "MLA", "MLS", "SMLA", "UMLA", "SSRA",
    "USRA", "SADALP", "UADALP", "SLI", "SRI", "TBX", "XTN2", "SHRN2", "FCVTN2", "SDOT", "UDOT",
];

/// The prefixes of the mnemonics that Armv8.0 lacks or leaves optional.
const OPTIONAL: &[&str] = &[
    "CRC32", "AES", "SHA1", "SHA2", "SHA5", "SM3", "SM4", "RAX1", "BCAX", "EOR3", "XAR", "CAS",
    "SWP", "LDADD", "LDCLR", "LDEOR", "LDSET", "LDSM", "LDUM", "LDAPR", "LDAPUR", "STLUR", "LDLAR",
    "STLLR", "SDOT", "UDOT", "SQRDML", "FCMLA", "FCADD", "FJCVTZS", "FMLAL", "FMLSL", "FRINT32",
    "FRINT64", "BFCVT", "RMIF", "SETF", "LDRA", "BLRA", "BRA", "RETA", "LDG", "STG", "STZG",
    "ST2G", "STZ2G",
];

/// Returns the integer register that the instruction sets, and to what. An `add` of a constant is
/// treated like x86's `lea`, and so sets `memory`.
fn sets(
    raw: &a64::Instruction,
    at: u64,
    memory: &mut Option<MemoryOperand>,
) -> Option<(Register, Assignment)> {
    use Operand::{ImmShift, Immediate, RegShift, Register as Plain, RegisterOrSP};
    let (Plain(size, to) | RegisterOrSP(size, to)) = raw.operands[0] else { return None };
    let value = match (raw.opcode, raw.operands[1], raw.operands[2]) {
        (Opcode::MOVZ, ImmShift(value, shift), _) => Assignment::Number(u64::from(value) << shift),
        (Opcode::ORR, Plain(_, SP_OR_ZERO), Operand::Imm64(value)) => Assignment::Number(value),
        (Opcode::ORR, Plain(_, SP_OR_ZERO), RegShift(_, 0, _, SP_OR_ZERO)) => Assignment::Number(0),
        (Opcode::ORR, Plain(_, SP_OR_ZERO), RegShift(_, 0, _, from)) => {
            Assignment::Copy(from as Register)
        }
        (Opcode::ADR, ..) => Assignment::Address,
        (Opcode::ADRP, ..) => Assignment::Page(target(raw, at)?),
        (Opcode::LDR | Opcode::LDUR, ..) if size == SizeCode::X => Assignment::Loaded,
        (Opcode::ADD, RegisterOrSP(_, base), Immediate(offset)) => {
            *memory = Some(MemoryOperand {
                base: Some(base as Register),
                offset: offset.into(),
                index: None,
                len: 0,
                is_in_frame: false,
            });
            Assignment::Address
        }
        (Opcode::ADD, Plain(_, left) | RegisterOrSP(_, left), RegShift(.., right)) => {
            Assignment::Sum(left as Register, right as Register)
        }
        _ => return None,
    };
    (to != SP_OR_ZERO).then_some((to as Register, value))
}
