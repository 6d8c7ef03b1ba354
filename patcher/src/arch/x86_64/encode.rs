//! Named encoders for the few instructions that sequences use.

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Gpr(u8);

pub(super) const RAX: Gpr = Gpr(0);
pub(super) const RCX: Gpr = Gpr(1);
pub(super) const RDX: Gpr = Gpr(2);
pub(super) const RSI: Gpr = Gpr(6);
pub(super) const RDI: Gpr = Gpr(7);
pub(super) const R8: Gpr = Gpr(8);
pub(super) const R9: Gpr = Gpr(9);
pub(super) const R10: Gpr = Gpr(10);
pub(super) const R11: Gpr = Gpr(11);

/// An `xmm` or `ymm` register; the instruction's [`Form`] says which.
#[derive(Clone, Copy)]
pub(super) struct Vector(pub u8);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Form {
    Sse,
    Vex128,
    Vex256,
}

/// `[base + (index << shift) + displacement]`. The base is never `rsp`, `rbp`, `r12` or `r13`.
#[derive(Clone, Copy)]
pub(super) struct Memory {
    pub base: Gpr,
    pub index: Option<Gpr>,
    pub shift: u8,
    pub displacement: i32,
}

#[derive(Clone, Copy)]
enum Operand {
    Register(u8),
    Memory(Memory),
}

#[derive(Clone, Copy)]
pub(super) enum Alu {
    Add = 0,
    And = 4,
    Sub = 5,
    Xor = 6,
    Cmp = 7,
}

/// Unsigned conditions.
#[derive(Clone, Copy)]
pub(super) enum Condition {
    Below = 2,
    AboveOrEqual = 3,
    Equal = 4,
    NotEqual = 5,
    BelowOrEqual = 6,
    Above = 7,
}

/// `nop dword [rax + rax + imm32]`, up to its immediate.
pub(super) const PAYLOAD_NOP: [u8; 4] = [0x0f, 0x1f, 0x84, 0x00];
pub(super) const LONGEST_NOP: usize = 10;
pub(super) const INT3: u8 = 0xcc;

const OPERAND_SIZE: u8 = 0x66;
const ESCAPE: u8 = 0x0f;
const ESCAPE_38: u8 = 0x38;

impl Gpr {
    pub(super) fn plus(self, displacement: i32) -> Memory {
        Memory { base: self, index: None, shift: 0, displacement }
    }

    pub(super) fn indexed(self, index: Gpr, displacement: i32) -> Memory {
        Memory { base: self, index: Some(index), shift: 0, displacement }
    }
}

impl Operand {
    /// The X and B bits that extend its register numbers.
    fn extension(self) -> u8 {
        match self {
            Self::Register(number) => number >> 3,
            Self::Memory(memory) => {
                memory.index.map_or(0, |index| index.0 >> 3 << 1) | memory.base.0 >> 3
            }
        }
    }

    fn push_modrm(self, code: &mut Vec<u8>, register: u8) {
        let register = (register & 7) << 3;
        let memory = match self {
            Self::Register(number) => return code.push(0xc0 | register | number & 7),
            Self::Memory(memory) => memory,
        };
        let (mode, len) = match memory.displacement {
            0 => (0x00, 0),
            -128..=127 => (0x40, 1),
            _ => (0x80, 4),
        };
        match memory.index {
            Some(index) => code.extend([
                mode | register | 4,
                memory.shift << 6 | (index.0 & 7) << 3 | memory.base.0 & 7,
            ]),
            None => code.push(mode | register | memory.base.0 & 7),
        }
        code.extend(&memory.displacement.to_le_bytes()[..len]);
    }
}

/// An instruction without VEX, on operands of `width` bytes.
fn legacy(code: &mut Vec<u8>, width: usize, opcode: &[u8], register: u8, operand: Operand) {
    if width == 2 {
        code.push(OPERAND_SIZE);
    }
    let rex = u8::from(width == 8) << 3 | register >> 3 << 2 | operand.extension();
    // Without a prefix, byte registers 4 to 7 are ah, ch, dh and bh.
    if rex != 0 || width == 1 && (register >= 4 || matches!(operand, Operand::Register(4..))) {
        code.push(0x40 | rex);
    }
    code.extend(opcode);
    operand.push_modrm(code, register);
}

/// A vector instruction. `integer` is the `66` prefix; `opcode` follows the `0f` escape; `first` is
/// VEX's extra source, 0 where there is none.
fn vector(
    code: &mut Vec<u8>,
    form: Form,
    integer: bool,
    opcode: &[u8],
    register: u8,
    first: u8,
    operand: Operand,
) {
    if form == Form::Sse {
        return legacy(
            code,
            if integer { 2 } else { 4 },
            &[&[ESCAPE], opcode].concat(),
            register,
            operand,
        );
    }
    let map = if opcode[0] == ESCAPE_38 { 2 } else { 1 };
    let inverted = !(register >> 3 << 2 | operand.extension()) << 5;
    let tail = (!first & 15) << 3 | u8::from(form == Form::Vex256) << 2 | u8::from(integer);
    if map == 1 && operand.extension() == 0 {
        code.extend([0xc5, inverted & 0x80 | tail]);
    } else {
        code.extend([0xc4, inverted | map, tail]);
    }
    code.extend(opcode.last());
    operand.push_modrm(code, register);
}

/// Appends instructions. `width` is the operand size in bytes.
pub(super) trait Encoder {
    fn code(&mut self) -> &mut Vec<u8>;

    fn mov(&mut self, width: usize, to: Gpr, from: Gpr) {
        legacy(self.code(), width, &[0x89], from.0, Operand::Register(to.0));
    }

    fn mov_immediate(&mut self, to: Gpr, value: u32) {
        if to.0 >= 8 {
            self.code().push(0x41);
        }
        self.code().push(0xb8 | to.0 & 7);
        self.code().extend(value.to_le_bytes());
    }

    fn movzx_byte(&mut self, to: Gpr, from: Gpr) {
        legacy(self.code(), 1, &[ESCAPE, 0xb6], to.0, Operand::Register(from.0));
    }

    fn lea(&mut self, width: usize, to: Gpr, address: Memory) {
        legacy(self.code(), width, &[0x8d], to.0, Operand::Memory(address));
    }

    /// `lea rax, [rip + ...]`, for the address `offset` bytes from the start of this code.
    fn lea_rax_from_start(&mut self, offset: i32) {
        self.code().extend([0x48, 0x8d, 0x05]);
        let end = self.code().len() as i32 + 4;
        self.code().extend((offset - end).to_le_bytes());
    }

    fn alu(&mut self, operation: Alu, width: usize, left: Gpr, right: Gpr) {
        legacy(
            self.code(),
            width,
            &[(operation as u8) << 3 | 1],
            right.0,
            Operand::Register(left.0),
        );
    }

    fn alu_immediate(&mut self, operation: Alu, width: usize, left: Gpr, right: i32) {
        let (opcode, len) = if i8::try_from(right).is_ok() { (0x83, 1) } else { (0x81, 4) };
        legacy(self.code(), width, &[opcode], operation as u8, Operand::Register(left.0));
        self.code().extend(&right.to_le_bytes()[..len]);
    }

    fn test(&mut self, width: usize, left: Gpr, right: Gpr) {
        legacy(self.code(), width, &[0x85], right.0, Operand::Register(left.0));
    }

    fn test_immediate(&mut self, left: Gpr, mask: u32) {
        legacy(self.code(), 4, &[0xf7], 0, Operand::Register(left.0));
        self.code().extend(mask.to_le_bytes());
    }

    fn shr(&mut self, register: Gpr, bits: u8) {
        let opcode = if bits == 1 { 0xd1 } else { 0xc1 };
        legacy(self.code(), 4, &[opcode], 5, Operand::Register(register.0));
        self.code().extend((bits != 1).then_some(bits));
    }

    fn prefetcht0(&mut self, address: Memory) {
        legacy(self.code(), 4, &[ESCAPE, 0x18], 1, Operand::Memory(address));
    }

    fn imul_immediate(&mut self, to: Gpr, from: Gpr, factor: u32) {
        legacy(self.code(), 4, &[0x69], to.0, Operand::Register(from.0));
        self.code().extend(factor.to_le_bytes());
    }

    /// Loads 1, 2, 4 or 8 bytes, zero-extended.
    fn load(&mut self, width: usize, to: Gpr, from: Memory) {
        let opcode: &[u8] = match width {
            1 => &[ESCAPE, 0xb6],
            2 => &[ESCAPE, 0xb7],
            _ => &[0x8b],
        };
        legacy(self.code(), width.max(4), opcode, to.0, Operand::Memory(from));
    }

    fn store(&mut self, width: usize, to: Memory, from: Gpr) {
        legacy(
            self.code(),
            width,
            &[if width == 1 { 0x88 } else { 0x89 }],
            from.0,
            Operand::Memory(to),
        );
    }

    /// `movsb`, `movsw`, `movsd` or `movsq`, once.
    fn movs(&mut self, width: usize) {
        self.code().extend(match width {
            1 => &[0xa4][..],
            2 => &[OPERAND_SIZE, 0xa5],
            4 => &[0xa5],
            _ => &[0x48, 0xa5],
        });
    }

    fn movups_load(&mut self, form: Form, to: Vector, from: Memory) {
        vector(self.code(), form, false, &[0x10], to.0, 0, Operand::Memory(from));
    }

    fn movups_store(&mut self, form: Form, to: Memory, from: Vector) {
        vector(self.code(), form, false, &[0x11], from.0, 0, Operand::Memory(to));
    }

    fn movaps_store(&mut self, form: Form, to: Memory, from: Vector) {
        vector(self.code(), form, false, &[0x29], from.0, 0, Operand::Memory(to));
    }

    fn movntps(&mut self, form: Form, to: Memory, from: Vector) {
        vector(self.code(), form, false, &[0x2b], from.0, 0, Operand::Memory(to));
    }

    fn movd(&mut self, form: Form, to: Vector, from: Gpr) {
        vector(self.code(), form, true, &[0x6e], to.0, 0, Operand::Register(from.0));
    }

    fn movd_load(&mut self, form: Form, to: Vector, from: Memory) {
        vector(self.code(), form, true, &[0x6e], to.0, 0, Operand::Memory(from));
    }

    fn movd_store(&mut self, form: Form, to: Memory, from: Vector) {
        vector(self.code(), form, true, &[0x7e], from.0, 0, Operand::Memory(to));
    }

    fn pshufd(&mut self, to: Vector, from: Vector, order: u8) {
        vector(self.code(), Form::Sse, true, &[0x70], to.0, 0, Operand::Register(from.0));
        self.code().push(order);
    }

    fn pxor(&mut self, left: Vector, right: Vector) {
        vector(self.code(), Form::Sse, true, &[0xef], left.0, 0, Operand::Register(right.0));
    }

    fn pshufb(&mut self, bytes: Vector, order: Vector) {
        vector(
            self.code(),
            Form::Sse,
            true,
            &[ESCAPE_38, 0x00],
            bytes.0,
            0,
            Operand::Register(order.0),
        );
    }

    fn vpbroadcastb(&mut self, form: Form, to: Vector, from: Vector) {
        vector(self.code(), form, true, &[ESCAPE_38, 0x78], to.0, 0, Operand::Register(from.0));
    }

    fn vzeroupper(&mut self) {
        self.code().extend([0xc5, 0xf8, 0x77]);
    }

    fn sfence(&mut self) {
        self.code().extend([ESCAPE, 0xae, 0xf8]);
    }

    fn endbr64(&mut self) {
        self.code().extend([0xf3, ESCAPE, 0x1e, 0xfa]);
    }

    fn ret(&mut self) {
        self.code().push(0xc3);
    }

    /// A jump of [`jump_len`] bytes. `distance` counts from its end.
    fn jump_by(&mut self, condition: Option<Condition>, near: bool, distance: i32) {
        match (condition, near) {
            (None, false) => self.code().push(0xeb),
            (None, true) => self.code().push(0xe9),
            (Some(condition), false) => self.code().push(0x70 | condition as u8),
            (Some(condition), true) => self.code().extend([ESCAPE, 0x80 | condition as u8]),
        }
        self.code().extend(&distance.to_le_bytes()[..if near { 4 } else { 1 }]);
    }

    fn payload_nop(&mut self, payload: u32) {
        self.code().extend(PAYLOAD_NOP);
        self.code().extend(payload.to_le_bytes());
    }

    /// `len` bytes of as few NOPs as possible.
    fn nops(&mut self, mut len: usize) {
        while len > 0 {
            let one = len.min(LONGEST_NOP);
            let form: &[u8] = match one {
                1 | 2 => &[0x90],
                3 => &[ESCAPE, 0x1f, 0x00],
                4 => &[ESCAPE, 0x1f, 0x40, 0],
                5 | 6 => &[ESCAPE, 0x1f, 0x44, 0, 0],
                7 => &[ESCAPE, 0x1f, 0x80, 0, 0, 0, 0],
                _ => &[ESCAPE, 0x1f, 0x84, 0, 0, 0, 0, 0],
            };
            self.code().extend(std::iter::repeat_n(OPERAND_SIZE, one - form.len()));
            self.code().extend(form);
            len -= one;
        }
    }
}

impl Encoder for Vec<u8> {
    fn code(&mut self) -> &mut Vec<u8> {
        self
    }
}

pub(super) fn jump_len(condition: Option<Condition>, near: bool) -> usize {
    if near { 5 + usize::from(condition.is_some()) } else { 2 }
}
