//! AArch64, through yaxpeax-arm, which does not read SVE.

use yaxpeax_arch::{Decoder, U8Reader};
use yaxpeax_arm::armv8::a64::{self, InstDecoder, Opcode, Operand, SIMDSizeCode, SizeCode};

use super::{
    Assignment, BranchTarget, Cleanup, Flow, Instruction, MemoryOperand, Register, Simd, VECTORS,
    starts_with_any,
};
use crate::model::cpu::Cpu;

/// Register 31 is the stack pointer as a base, and the zero register in most other places.
pub(crate) const SP_OR_ZERO: u16 = 31;
const FRAME_POINTER: u16 = 29;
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

/// The registers that an operand names as data.
fn registers(operand: Operand) -> u64 {
    let run = |first: u16, count: u8| {
        (0..u16::from(count))
            .fold(0, |mask, step| mask | 1 << (VECTORS as u16 + (first + step) % 32))
    };
    match operand {
        Operand::Register(_, SP_OR_ZERO) => 0,
        Operand::Register(_, number) | Operand::RegisterOrSP(_, number) => 1 << number,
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
    let based = |base: u16, offset: i64, is_indexed| {
        Some(MemoryOperand { base: Some(base as Register), offset: offset as u64, is_indexed })
    };
    for operand in operands {
        let (memory, moved_base) = match operand {
            Operand::RegPreIndex(base, offset, writes_back) => {
                (based(base, offset.into(), false), writes_back.then_some(base))
            }
            Operand::RegPostIndex(base, _) | Operand::RegPostIndexReg(base, _) => {
                (based(base, 0, false), Some(base))
            }
            Operand::RegRegOffset(base, ..) => (based(base, 0, true), None),
            Operand::PCOffset(_) if flow == Flow::Next && raw.opcode != Opcode::ADRP => (
                target(&raw, at).map(|offset| MemoryOperand {
                    base: None,
                    offset,
                    is_indexed: false,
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
    if name.starts_with("ST") && !starts_with_any(&name, "STX STLX") {
        instruction.saved = data[0] | data[1];
    } else if instruction.memory.is_some() {
        instruction.written |= data[0] | data[1];
    } else if flow == Flow::Next && !starts_with_any(&name, "CCM FCMP FCCMP") {
        instruction.written |= data[0];
    }
    instruction.sets = sets(&raw, at, &mut instruction.memory);
    instruction.is_thread_local = matches!(operands[1], Operand::SystemReg(register) if THREAD_POINTERS.contains(&register))
        || matches!(operands[1], Operand::RegPreIndex(PLATFORM_REGISTER, TLS_POINTER, false));
    instruction.simd = simd(&raw, &name, &instruction);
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

/// The prefixes of the mnemonics that Armv8.0 lacks or leaves optional.
const OPTIONAL: &str = "CRC32 AES SHA1 SHA2 SHA5 SM3 SM4 RAX1 BCAX EOR3 XAR CAS SWP LDADD LDCLR LDEOR LDSET LDSM LDUM \
    LDAPR LDAPUR STLUR LDLAR STLLR SDOT UDOT SQRDML FCMLA FCADD FJCVTZS FMLAL FMLSL FRINT32 FRINT64 BFCVT RMIF SETF \
    LDRA BLRA BRA RETA LDG STG STZG ST2G STZ2G";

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
                is_indexed: false,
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

fn simd(raw: &a64::Instruction, name: &str, instruction: &Instruction) -> Simd {
    let [first, second, third, _] = raw.operands;
    // An access counts as data unless it goes to the stack or to a constant beside the code.
    let is_data = instruction.memory.is_some_and(|memory| {
        memory.base.is_some_and(|base| ![FRAME_POINTER, SP_OR_ZERO].contains(&base.into()))
    });
    if raw.operands.into_iter().all(|operand| registers(operand) >> VECTORS == 0) {
        return Simd::None;
    }
    match first {
        Operand::SIMDRegister(SIMDSizeCode::Q, _) | Operand::SIMDRegisterGroup(..) if is_data => {
            Simd::Transfer
        }
        Operand::SIMDRegisterElements(size, ..) => {
            let moves_lanes =
                starts_with_any(name, "DUP MOVI MVNI FMOV INS EXT UZP ZIP TRN TBL TBX REV XTN");
            // With both inputs the same, these only copy a register or make a constant.
            let has_equal_inputs = second == third && starts_with_any(name, "ORR EOR AND SUB CMEQ");
            // Compilers count a scalar's bits with `cnt` on a 64-bit vector.
            let counts_scalar_bits = raw.opcode == Opcode::CNT && size == SIMDSizeCode::D;
            if moves_lanes || has_equal_inputs || counts_scalar_bits {
                Simd::Other
            } else if starts_with_any(name, "ORR ORN EOR AND BIC NOT BSL BIT BIF SSHLL USHLL") {
                Simd::Logic
            } else {
                Simd::Arithmetic
            }
        }
        _ => Simd::Other,
    }
}
