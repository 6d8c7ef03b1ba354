//! Named encoders for the few instructions that sequences use.

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Gpr(u8);

pub(super) const RAX: Gpr = Gpr(0);
pub(super) const RCX: Gpr = Gpr(1);
pub(super) const RDX: Gpr = Gpr(2);
pub(super) const RBX: Gpr = Gpr(3);
pub(super) const RSI: Gpr = Gpr(6);
pub(super) const RDI: Gpr = Gpr(7);
pub(super) const R8: Gpr = Gpr(8);
pub(super) const R9: Gpr = Gpr(9);
pub(super) const R10: Gpr = Gpr(10);
pub(super) const R11: Gpr = Gpr(11);

/// An `xmm`, `ymm` or `zmm` register; the instruction's [`Form`] says which.
#[derive(Clone, Copy)]
pub(super) struct Vector(pub u8);

/// One of `k1` to `k7`.
#[derive(Clone, Copy)]
pub(super) struct Mask(pub u8);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Form {
    Sse,
    Vex128,
    Vex256,
    Evex256,
    Evex512,
}

/// `[base + (index << shift) + displacement]`. The base is never `rsp`, `rbp`, `r12` or `r13`.
#[derive(Clone, Copy)]
pub(super) struct MemoryOperand {
    pub base: Gpr,
    pub index: Option<Gpr>,
    pub shift: u8,
    pub displacement: i32,
}

#[derive(Clone, Copy)]
enum Operand {
    Register(u8),
    Memory(MemoryOperand),
}

#[derive(Clone, Copy)]
pub(super) enum Alu {
    Add = 0,
    Or = 1,
    And = 4,
    Sub = 5,
    Xor = 6,
    Cmp = 7,
}

/// An operation on each byte of two vectors, by its opcode.
#[derive(Clone, Copy)]
pub(super) enum Lanes {
    Equal = 0x74,
    Minimum = 0xda,
    And = 0xdb,
    Or = 0xeb,
    Xor = 0xef,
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

/// An opcode as VEX and EVEX give it.
#[derive(Clone, Copy)]
struct Opcode {
    /// None, `66`, `f3` or `f2`, as 0 to 3.
    prefix: u8,
    /// `0f`, `0f 38` or `0f 3a`, as 1 to 3.
    map: u8,
    byte: u8,
}

const VMOVDQU8_LOAD: Opcode = Opcode { prefix: 3, map: 1, byte: 0x6f };
const VMOVDQU8_STORE: Opcode = Opcode { prefix: 3, map: 1, byte: 0x7f };
const KMOV_FROM_GPR: Opcode = Opcode { prefix: 3, map: 1, byte: 0x92 };
const KSHIFTR: Opcode = Opcode { prefix: 1, map: 3, byte: 0x31 };
const BZHI: Opcode = Opcode { prefix: 0, map: 2, byte: 0xf5 };
/// With this in EVEX's mask field, the bytes that a load leaves out become zero.
const ZEROING: u8 = 0x80;

impl Gpr {
    pub(super) fn plus(self, displacement: i32) -> MemoryOperand {
        MemoryOperand { base: self, index: None, shift: 0, displacement }
    }

    pub(super) fn indexed(self, index: Gpr, displacement: i32) -> MemoryOperand {
        MemoryOperand { base: self, index: Some(index), shift: 0, displacement }
    }
}

impl Operand {
    /// Returns the X and B prefix bits, which extend the operand's register numbers.
    fn extension(self) -> u8 {
        match self {
            Self::Register(number) => number >> 3,
            Self::Memory(memory) => {
                memory.index.map_or(0, |index| index.0 >> 3 << 1) | memory.base.0 >> 3
            }
        }
    }

    /// Appends the ModRM byte, and any SIB byte and displacement. A one-byte displacement counts in
    /// steps of `unit`, which is 1 except under EVEX.
    fn push_modrm(self, code: &mut Vec<u8>, register: u8, unit: i32) {
        let register = (register & 7) << 3;
        let memory = match self {
            Self::Register(number) => return code.push(0xc0 | register | number & 7),
            Self::Memory(memory) => memory,
        };
        let (mode, len, displacement) =
            match (memory.displacement / unit, memory.displacement % unit) {
                (0, 0) => (0x00, 0, 0),
                (steps @ -128..=127, 0) => (0x40, 1, steps),
                _ => (0x80, 4, memory.displacement),
            };
        match memory.index {
            Some(index) => code.extend([
                mode | register | 4,
                memory.shift << 6 | (index.0 & 7) << 3 | memory.base.0 & 7,
            ]),
            None => code.push(mode | register | memory.base.0 & 7),
        }
        code.extend(&displacement.to_le_bytes()[..len]);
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
    operand.push_modrm(code, register, 1);
}

/// A VEX instruction on 64-bit integers or masks. `first` is the extra source, 0 where there is none.
fn vex_64(code: &mut Vec<u8>, opcode: Opcode, register: u8, first: u8, operand: Operand) {
    let inverted = !(register >> 3 << 2 | operand.extension()) << 5;
    code.extend([
        0xc4,
        inverted | opcode.map,
        0x80 | (!first & 15) << 3 | opcode.prefix,
        opcode.byte,
    ]);
    operand.push_modrm(code, register, 1);
}

/// An EVEX instruction with no extra source. `operand` is memory or an integer register, and `mask`
/// is 0 for none.
fn evex(code: &mut Vec<u8>, form: Form, opcode: Opcode, register: u8, mask: u8, operand: Operand) {
    let (length, width) = if form == Form::Evex512 { (2, 64) } else { (1, 32) };
    let extension = (register >> 3 & 1) << 3 | operand.extension() << 1 | register >> 4;
    code.extend([
        0x62,
        !extension << 4 | opcode.map,
        0x7c | opcode.prefix,
        length << 5 | 0x08 | mask,
        opcode.byte,
    ]);
    operand.push_modrm(code, register, width);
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
    if matches!(form, Form::Evex256 | Form::Evex512) {
        let opcode = Opcode { prefix: integer.into(), map, byte: opcode[opcode.len() - 1] };
        return evex(code, form, opcode, register, 0, operand);
    }
    let inverted = !(register >> 3 << 2 | operand.extension()) << 5;
    let tail = (!first & 15) << 3 | u8::from(form == Form::Vex256) << 2 | u8::from(integer);
    if map == 1 && operand.extension() == 0 {
        code.extend([0xc5, inverted & 0x80 | tail]);
    } else {
        code.extend([0xc4, inverted | map, tail]);
    }
    code.extend(opcode.last());
    operand.push_modrm(code, register, 1);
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

    fn mov_all_ones(&mut self, to: Gpr) {
        legacy(self.code(), 8, &[0xc7], 0, Operand::Register(to.0));
        self.code().extend(u32::MAX.to_le_bytes());
    }

    fn cmov(&mut self, condition: Condition, to: Gpr, from: Gpr) {
        legacy(self.code(), 8, &[ESCAPE, 0x40 | condition as u8], to.0, Operand::Register(from.0));
    }

    fn not(&mut self, register: Gpr) {
        legacy(self.code(), 4, &[0xf7], 2, Operand::Register(register.0));
    }

    /// Keeps the low `count` bits of `from`.
    fn bzhi(&mut self, to: Gpr, from: Gpr, count: Gpr) {
        vex_64(self.code(), BZHI, to.0, count.0, Operand::Register(from.0));
    }

    fn cmp_byte(&mut self, left: MemoryOperand, right: u8) {
        legacy(self.code(), 4, &[0x80], Alu::Cmp as u8, Operand::Memory(left));
        self.code().push(right);
    }

    /// Stores 1 if the condition holds, and else 0.
    fn set_byte(&mut self, condition: Condition, to: MemoryOperand) {
        legacy(self.code(), 4, &[ESCAPE, 0x90 | condition as u8], 0, Operand::Memory(to));
    }

    /// Stores `al` in `rcx` bytes from `rdi` on, and advances `rdi` past them.
    fn rep_stosb(&mut self) {
        self.code().extend([0xf3, 0xaa]);
    }

    fn cpuid(&mut self) {
        self.code().extend([ESCAPE, 0xa2]);
    }

    fn xgetbv(&mut self) {
        self.code().extend([ESCAPE, 0x01, 0xd0]);
    }

    fn movzx_byte(&mut self, to: Gpr, from: Gpr) {
        legacy(self.code(), 1, &[ESCAPE, 0xb6], to.0, Operand::Register(from.0));
    }

    fn lea(&mut self, width: usize, to: Gpr, address: MemoryOperand) {
        legacy(self.code(), width, &[0x8d], to.0, Operand::Memory(address));
    }

    /// `lea to, [rsp - 128]`.
    fn lea_below_stack(&mut self, to: Gpr) {
        self.code().extend([
            0x48 | to.0 >> 3 << 2,
            0x8d,
            0x44 | (to.0 & 7) << 3,
            0x24,
            -128_i8 as u8,
        ]);
    }

    /// `lea to, [rip + distance]`, whose last four bytes are the distance.
    fn lea_relative(&mut self, to: Gpr, distance: i32) {
        self.code().extend([0x48 | to.0 >> 3 << 2, 0x8d, (to.0 & 7) << 3 | 5]);
        self.code().extend(distance.to_le_bytes());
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

    /// Shifts 32 bits by the low five bits of `rcx`.
    fn shr_by_rcx(&mut self, register: Gpr) {
        legacy(self.code(), 4, &[0xd3], 5, Operand::Register(register.0));
    }

    fn bts(&mut self, bits: Gpr, index: Gpr) {
        legacy(self.code(), 4, &[ESCAPE, 0xab], index.0, Operand::Register(bits.0));
    }

    /// The result is not defined if no bit is set.
    fn bsf(&mut self, to: Gpr, from: Gpr) {
        legacy(self.code(), 4, &[ESCAPE, 0xbc], to.0, Operand::Register(from.0));
    }

    fn tzcnt(&mut self, to: Gpr, from: Gpr) {
        self.code().push(0xf3);
        self.bsf(to, from);
    }

    fn prefetcht0(&mut self, address: MemoryOperand) {
        legacy(self.code(), 4, &[ESCAPE, 0x18], 1, Operand::Memory(address));
    }

    fn imul_immediate(&mut self, to: Gpr, from: Gpr, factor: u32) {
        legacy(self.code(), 4, &[0x69], to.0, Operand::Register(from.0));
        self.code().extend(factor.to_le_bytes());
    }

    /// Loads 1, 2, 4 or 8 bytes, zero-extended.
    fn load(&mut self, width: usize, to: Gpr, from: MemoryOperand) {
        let opcode: &[u8] = match width {
            1 => &[ESCAPE, 0xb6],
            2 => &[ESCAPE, 0xb7],
            _ => &[0x8b],
        };
        legacy(self.code(), width.max(4), opcode, to.0, Operand::Memory(from));
    }

    fn store(&mut self, width: usize, to: MemoryOperand, from: Gpr) {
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

    fn movups_load(&mut self, form: Form, to: Vector, from: MemoryOperand) {
        vector(self.code(), form, false, &[0x10], to.0, 0, Operand::Memory(from));
    }

    fn movups_store(&mut self, form: Form, to: MemoryOperand, from: Vector) {
        vector(self.code(), form, false, &[0x11], from.0, 0, Operand::Memory(to));
    }

    fn movaps_store(&mut self, form: Form, to: MemoryOperand, from: Vector) {
        vector(self.code(), form, false, &[0x29], from.0, 0, Operand::Memory(to));
    }

    fn movntps(&mut self, form: Form, to: MemoryOperand, from: Vector) {
        vector(self.code(), form, false, &[0x2b], from.0, 0, Operand::Memory(to));
    }

    fn movd(&mut self, form: Form, to: Vector, from: Gpr) {
        vector(self.code(), form, true, &[0x6e], to.0, 0, Operand::Register(from.0));
    }

    fn movd_load(&mut self, form: Form, to: Vector, from: MemoryOperand) {
        vector(self.code(), form, true, &[0x6e], to.0, 0, Operand::Memory(from));
    }

    fn movd_store(&mut self, form: Form, to: MemoryOperand, from: Vector) {
        vector(self.code(), form, true, &[0x7e], from.0, 0, Operand::Memory(to));
    }

    fn movq_to_vector(&mut self, to: Vector, from: Gpr) {
        self.code().push(OPERAND_SIZE);
        legacy(self.code(), 8, &[ESCAPE, 0x6e], to.0, Operand::Register(from.0));
    }

    fn movq_from_vector(&mut self, to: Gpr, from: Vector) {
        self.code().push(OPERAND_SIZE);
        legacy(self.code(), 8, &[ESCAPE, 0x7e], from.0, Operand::Register(to.0));
    }

    fn kmovq(&mut self, to: Mask, from: Gpr) {
        vex_64(self.code(), KMOV_FROM_GPR, to.0, 0, Operand::Register(from.0));
    }

    fn kshiftrq(&mut self, to: Mask, from: Mask, bits: u8) {
        vex_64(self.code(), KSHIFTR, to.0, 0, Operand::Register(from.0));
        self.code().push(bits);
    }

    /// Loads the bytes that `mask` selects out of 32, and zeroes the others.
    fn masked_load(&mut self, to: Vector, mask: Mask, from: MemoryOperand) {
        evex(
            self.code(),
            Form::Evex256,
            VMOVDQU8_LOAD,
            to.0,
            ZEROING | mask.0,
            Operand::Memory(from),
        );
    }

    fn masked_store(&mut self, to: MemoryOperand, mask: Mask, from: Vector) {
        evex(self.code(), Form::Evex256, VMOVDQU8_STORE, from.0, mask.0, Operand::Memory(to));
    }

    /// Only EVEX has this form of `vpbroadcastb`.
    fn vpbroadcastb_gpr(&mut self, form: Form, to: Vector, from: Gpr) {
        vector(self.code(), form, true, &[ESCAPE_38, 0x7a], to.0, 0, Operand::Register(from.0));
    }

    fn pshufd(&mut self, to: Vector, from: Vector, order: u8) {
        vector(self.code(), Form::Sse, true, &[0x70], to.0, 0, Operand::Register(from.0));
        self.code().push(order);
    }

    fn lanes(&mut self, operation: Lanes, form: Form, left: Vector, right: Vector) {
        vector(
            self.code(),
            form,
            true,
            &[operation as u8],
            left.0,
            left.0,
            Operand::Register(right.0),
        );
    }

    /// Only VEX has a separate destination, and takes an operand that is not aligned.
    fn lanes_with_memory(
        &mut self,
        operation: Lanes,
        form: Form,
        to: Vector,
        left: Vector,
        right: MemoryOperand,
    ) {
        vector(self.code(), form, true, &[operation as u8], to.0, left.0, Operand::Memory(right));
    }

    fn pmovmskb(&mut self, form: Form, to: Gpr, from: Vector) {
        vector(self.code(), form, true, &[0xd7], to.0, 0, Operand::Register(from.0));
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

/// Returns a jump's length. A near jump has a 32-bit distance, and a short jump an 8-bit one.
pub(super) fn jump_len(condition: Option<Condition>, near: bool) -> usize {
    if near { 5 + usize::from(condition.is_some()) } else { 2 }
}
