//! x86-64, through iced-x86.

use std::sync::LazyLock;

use iced_x86::{
    Code, DecoderOptions, FlowControl, Formatter, InstructionInfoFactory, IntelFormatter, Mnemonic,
    OpAccess, OpKind,
};

use super::{
    Assignment, BranchTarget, Cleanup, Flow, Instruction, MASKS, MemoryOperand, Register, Simd,
    VECTORS, starts_with_any, x86_features,
};

pub(crate) const RAX: Register = 0;
pub(crate) const RCX: Register = 1;
pub(crate) const RDX: Register = 2;
pub(crate) const RBX: Register = 3;
const RSP: Register = 4;
pub(crate) const RBP: Register = 5;
pub(crate) const RSI: Register = 6;
pub(crate) const RDI: Register = 7;
pub(crate) const R11: Register = 11;

pub(crate) struct Decoder<'a> {
    decoder: iced_x86::Decoder<'a>,
    address: u64,
    factory: Option<InstructionInfoFactory>,
    formatter: Option<IntelFormatter>,
}

pub(crate) fn number(register: iced_x86::Register) -> Option<Register> {
    let number = register.full_register().number() as Register;
    if register.is_gpr() {
        Some(number)
    } else if register.is_k() {
        Some(MASKS + number)
    } else {
        register.is_vector_register().then(|| VECTORS + number)
    }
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
        instruction.simd = simd(&raw, &instruction);
        instruction.fence = if matches!(mnemonic, Mnemonic::Sfence | Mnemonic::Mfence) {
            Cleanup::Performed
        } else if stores && FAMILIES[mnemonic as usize] == Family::NonTemporal {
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
        instruction.level = x86_features::level(raw.cpuid_features());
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
    let memory = has_memory.then(|| MemoryOperand {
        base: number(raw.memory_base()),
        offset: raw.memory_displacement64(),
        is_indexed: raw.memory_index() != iced_x86::Register::None,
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

#[derive(Clone, Copy, PartialEq, Eq)]
enum Family {
    Other,
    Move,
    NonTemporal,
    Logic,
    Arithmetic,
    /// A subtraction or comparison. Given the same register twice, it only makes a constant.
    Difference,
}

/// The family of each mnemonic. There are hundreds and Intel names them regularly, so they are
/// classified by prefix.
static FAMILIES: LazyLock<Vec<Family>> = LazyLock::new(|| {
    let family = |mnemonic| {
        let name = format!("{mnemonic:?}").to_lowercase();
        let name = name.strip_prefix('v').unwrap_or(&name);
        let starts = |prefixes: &str| starts_with_any(name, prefixes);
        let is_packed_float = ["ps", "pd", "ph"].iter().any(|suffix| name.ends_with(suffix));
        if starts("movnt maskmovdqu") {
            Family::NonTemporal
        } else if starts("movup movap movdq lddqu") {
            Family::Move
        } else if starts("pand por pxor pternlog") || is_packed_float && starts("and or xor") {
            Family::Logic
        } else if starts("psub pcmpeq pcmpgt") {
            Family::Difference
        } else if starts("pslldq psrldq") {
            Family::Other
        } else if starts(
            "padd pmul pmadd pmin pmax pavg pabs psad psll psrl psra phadd phsub psign pdp prol pror popcntb popcntw popcntd popcntq plzcnt",
        ) || starts("cvtdq2 cvtps2 cvtpd2 cvttps2 cvttpd2")
            || is_packed_float
                && starts(
                    "add sub mul div sqrt rsqrt rcp min max fm fnm hadd hsub dp round rndscale cmp",
                )
        {
            Family::Arithmetic
        } else {
            Family::Other
        }
    };
    Mnemonic::values().map(family).collect()
});

fn simd(raw: &iced_x86::Instruction, outline: &Instruction) -> Simd {
    let register =
        |index: u32| (raw.op_kind(index) == OpKind::Register).then(|| raw.op_register(index));
    if !(0..raw.op_count()).filter_map(register).any(|register| register.is_vector_register()) {
        return if raw.mnemonic() == Mnemonic::Vzeroupper { Simd::Other } else { Simd::None };
    }
    let count = raw.op_count();
    let makes_constant =
        count >= 2 && register(count - 1).is_some() && register(count - 1) == register(count - 2);
    // A frame's slots lie below `rbp`.
    let is_data = |memory: MemoryOperand| {
        memory.is_indexed
            || memory
                .base
                .is_some_and(|base| base != RSP && (base != RBP || (memory.offset as i64) >= 0))
    };
    let family = FAMILIES[raw.mnemonic() as usize];
    match family {
        Family::Move | Family::NonTemporal if outline.memory.is_some_and(is_data) => Simd::Transfer,
        Family::Logic if outline.memory.is_some_and(is_data) => Simd::Arithmetic,
        Family::Logic if !makes_constant && (count < 4 || register(1) != register(2)) => {
            Simd::Logic
        }
        _ => {
            // Compilers use these instructions to convert a single `u64` to a float, so, like
            // bitwise logic, they do not prove vectorization by themselves.
            let may_convert_scalar = matches!(
                raw.mnemonic(),
                Mnemonic::Subpd | Mnemonic::Vsubpd | Mnemonic::Haddpd | Mnemonic::Vhaddpd
            ) && raw.op0_register().is_xmm()
                && !outline.memory.is_some_and(is_data);
            if may_convert_scalar {
                return Simd::Logic;
            }
            match family {
                Family::Difference if !makes_constant => Simd::Arithmetic,
                Family::Arithmetic => Simd::Arithmetic,
                _ => Simd::Other,
            }
        }
    }
}
