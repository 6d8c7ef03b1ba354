//! x86-64, through iced-x86.

use iced_x86::{
    Code, DecoderOptions, FlowControl, Formatter, InstructionInfoFactory, IntelFormatter, Mnemonic,
    OpAccess, OpKind,
};

use super::instruction::{
    Assignment, BranchTarget, Cleanup, Flow, Instruction, MemoryOperand, Register, Simd,
};
pub(super) use super::x86_registers::{RBP, RSP, number};
use super::{x86_arithmetic, x86_features, x86_lanes};

pub(crate) struct Decoder<'a> {
    decoder: iced_x86::Decoder<'a>,
    address: u64,
    factory: Option<InstructionInfoFactory>,
    formatter: Option<IntelFormatter>,
}

impl<'a> Decoder<'a> {
    pub(crate) fn new(code: &'a [u8], address: u64) -> Self {
        // Intel and AMD decode a few encodings differently, such as a branch with an operand-size
        // prefix. AMD's reading is the harmful one, so it is the one to check.
        Self {
            decoder: iced_x86::Decoder::new(64, code, DecoderOptions::AMD),
            address,
            factory: None,
            formatter: None,
        }
    }

    pub(crate) fn raw(&mut self, at: u64) -> iced_x86::Instruction {
        if self.decoder.set_position(at.wrapping_sub(self.address) as usize).is_err() {
            return iced_x86::Instruction::default();
        }
        self.decoder.set_ip(at);
        self.decoder.decode()
    }

    pub(crate) fn text(&mut self, at: u64) -> String {
        let (raw, mut text) = (self.raw(at), String::new());
        let formatter = self.formatter.get_or_insert_with(|| {
            let mut formatter = IntelFormatter::new();
            let options = formatter.options_mut();
            options.set_hex_prefix("0x");
            options.set_hex_suffix("");
            options.set_uppercase_hex(false);
            options.set_branch_leading_zeros(false);
            options.set_show_branch_size(false);
            options.set_space_after_operand_separator(true);
            formatter
        });
        formatter.format(&raw, &mut text);
        text
    }

    pub(crate) fn detailed(&mut self, at: u64) -> Instruction {
        let raw = self.raw(at);
        let mut instruction = outline(&raw);
        let mnemonic = raw.mnemonic();
        let info = self.factory.get_or_insert_with(InstructionInfoFactory::new).info(&raw);
        let is_write = |access| {
            !matches!(
                access,
                OpAccess::Read | OpAccess::CondRead | OpAccess::None | OpAccess::NoMemAccess
            )
        };
        let stores = info.used_memory().iter().any(|memory| is_write(memory.access()));
        let is_operand = |register| {
            (0..raw.op_count()).any(|index| {
                raw.op_kind(index) == OpKind::Register
                    && number(raw.op_register(index)) == number(register)
            })
        };
        // `vzeroupper` keeps the lower halves, which are all that any convention preserves.
        if mnemonic != Mnemonic::Vzeroupper {
            for used in info.used_registers() {
                let bit = number(used.register()).map_or(0, |number| 1 << number);
                let is_read = !matches!(
                    used.access(),
                    OpAccess::Write | OpAccess::None | OpAccess::NoMemAccess
                );
                // A string instruction has its addresses in registers that no operand names.
                if is_read && (is_operand(used.register()) || instruction.memory.is_none()) {
                    instruction.read |= bit;
                }
                if is_write(used.access()) {
                    instruction.written |= bit;
                } else if stores && is_operand(used.register()) {
                    instruction.saved |= bit;
                }
            }
        }
        let segment = raw.segment_prefix();
        instruction.is_thread_local = mnemonic != Mnemonic::Nop
            && matches!(segment, iced_x86::Register::FS | iced_x86::Register::GS)
            || matches!(mnemonic, Mnemonic::Rdfsbase | Mnemonic::Rdgsbase);
        instruction.writes_memory = stores || raw.is_string_instruction();
        instruction.arithmetic = x86_arithmetic::of(&raw);
        instruction.bit_pattern = x86_arithmetic::bit_pattern(&raw);
        instruction.bounds_check = x86_arithmetic::bounds_check(&raw);
        instruction.simd = x86_lanes::of(&raw, stores);
        if instruction.simd != Simd::None {
            instruction.lanes = x86_lanes::lanes(&raw);
        }
        instruction.is_system_call = mnemonic == Mnemonic::Syscall;
        instruction.fence = if matches!(mnemonic, Mnemonic::Sfence | Mnemonic::Mfence) {
            Cleanup::Performed
        } else if stores && x86_lanes::is_non_temporal(mnemonic) {
            Cleanup::Required
        } else {
            Cleanup::Unchanged
        };
        let first = raw.op0_register();
        let clears_upper_halves = matches!(mnemonic, Mnemonic::Vzeroupper | Mnemonic::Vzeroall);
        instruction.upper_halves = if clears_upper_halves {
            Cleanup::Performed
        } else if (first.is_ymm() || first.is_zmm())
            && first.number() < 16
            && is_write(info.op0_access())
        {
            Cleanup::Required
        } else {
            Cleanup::Unchanged
        };
        instruction.level = x86_features::level(&raw);
        instruction
    }
}

/// Returns candidates for the addresses that relative calls, jumps and loads in `code` name. It
/// scans bytes without decoding, so many candidates are false.
pub(crate) fn possible_targets(code: &[u8], address: u64) -> impl Iterator<Item = u64> {
    let [call, jump, short_jump, rip_relative] = [0xe8, 0xe9, 0xeb, 0x05];
    (1..code.len()).filter_map(move |at| {
        let (byte, field) = (code[at - 1], &code[at..]);
        let is_conditional = byte & 0xf0 == 0x80 && at >= 2 && code[at - 2] == 0x0f;
        let has_long_field =
            byte == call || byte == jump || byte & 0xc7 == rip_relative || is_conditional;
        let (len, distance) = if has_long_field {
            (4, i32::from_le_bytes(*field.first_chunk()?))
        } else if byte == short_jump {
            (1, (field[0] as i8).into())
        } else {
            return None;
        };
        Some((address + at as u64 + len).wrapping_add_signed(distance.into()))
    })
}

pub(crate) fn outline(raw: &iced_x86::Instruction) -> Instruction {
    if raw.is_invalid() {
        return Instruction { len: 1, flow: Flow::Undecodable, ..Default::default() };
    }
    let flow = match raw.flow_control() {
        FlowControl::UnconditionalBranch | FlowControl::IndirectBranch => Flow::Jump,
        FlowControl::ConditionalBranch => Flow::Branch,
        FlowControl::Call | FlowControl::IndirectCall if raw.op_count() > 0 => Flow::Call,
        FlowControl::Return => Flow::Return,
        FlowControl::Exception => Flow::Trap,
        FlowControl::Interrupt if raw.code() == Code::Int3 => Flow::Padding,
        _ => Flow::Next,
    };
    let has_memory =
        raw.mnemonic() != Mnemonic::Nop && raw.op_kinds().any(|kind| kind == OpKind::Memory);
    let memory = has_memory.then(|| {
        let (base, offset) = (number(raw.memory_base()), raw.memory_displacement64());
        let index =
            number(raw.memory_index()).map(|index| (index, raw.memory_index_scale().into()));
        // A frame's slots lie below `rbp`.
        let is_in_frame =
            index.is_none() && (base == Some(RSP) || base == Some(RBP) && (offset as i64) < 0);
        MemoryOperand { base, offset, index, len: raw.memory_size().size() as u16, is_in_frame }
    });
    let destination = matches!(flow, Flow::Jump | Flow::Branch | Flow::Call).then(|| {
        if has_memory {
            return BranchTarget::Memory;
        }
        match number(raw.op0_register()) {
            Some(register) if raw.op0_kind() == OpKind::Register => {
                BranchTarget::Register(register)
            }
            _ => BranchTarget::Direct(raw.near_branch_target()),
        }
    });
    let may_hold_address = matches!(raw.mnemonic(), Mnemonic::Mov | Mnemonic::Add | Mnemonic::Push);
    let immediate = may_hold_address.then(|| raw.try_immediate(raw.op_count() - 1).ok()).flatten();
    Instruction {
        len: raw.len(),
        flow,
        destination,
        memory,
        immediate,
        sets: sets(raw),
        ..Default::default()
    }
}

fn sets(raw: &iced_x86::Instruction) -> Option<(Register, Assignment)> {
    let (first, second) = (raw.op0_register(), raw.op1_register());
    if raw.op0_kind() != OpKind::Register || !(first.is_gpr64() || first.is_gpr32()) {
        return None;
    }
    let to = number(first)?;
    let value = match (raw.mnemonic(), raw.op1_kind()) {
        (Mnemonic::Lea, _) => Assignment::Address,
        (Mnemonic::Mov, OpKind::Memory) if first.is_gpr64() => Assignment::Loaded,
        (Mnemonic::Mov, OpKind::Register) => Assignment::Copy(number(second)?),
        (Mnemonic::Mov, _) => Assignment::Number(raw.try_immediate(1).ok()?),
        (Mnemonic::Xor, OpKind::Register) if first == second => Assignment::Number(0),
        (Mnemonic::Add, OpKind::Register) => Assignment::Sum(to, number(second)?),
        _ => return None,
    };
    Some((to, value))
}
