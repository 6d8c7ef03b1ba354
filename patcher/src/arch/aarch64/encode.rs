//! Named encoders for the few instructions that sequences use. Integer ones are 64 bits wide.

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Gpr(pub u32);

pub(super) const X0: Gpr = Gpr(0);
pub(super) const X1: Gpr = Gpr(1);
pub(super) const X2: Gpr = Gpr(2);
pub(super) const X3: Gpr = Gpr(3);
pub(super) const X4: Gpr = Gpr(4);
pub(super) const X5: Gpr = Gpr(5);
pub(super) const X6: Gpr = Gpr(6);
pub(super) const X7: Gpr = Gpr(7);
pub(super) const X16: Gpr = Gpr(16);
pub(super) const X17: Gpr = Gpr(17);
pub(super) const ZERO: Gpr = Gpr(31);

#[derive(Clone, Copy)]
pub(super) struct Vector(pub u32);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum LoadOrStore {
    Store = 0,
    Load = 1,
}

/// What is added to a base register.
#[derive(Clone, Copy)]
pub(super) enum Offset {
    Bytes(i32),
    Register(Gpr),
    /// The register times the width of the access.
    Scaled(Gpr),
}

#[derive(Clone, Copy)]
pub(super) enum PairMode {
    NonTemporal = 0,
    Plain = 2,
    /// The base register moves to the address.
    PreIndex = 3,
}

/// Unsigned conditions.
#[derive(Clone, Copy)]
pub(super) enum Condition {
    Equal = 0,
    NotEqual = 1,
    HigherOrSame = 2,
    Lower = 3,
    Higher = 8,
    LowerOrSame = 9,
}

pub(super) const NOP: u32 = 0xd503_201f;
pub(super) const BRK: u32 = 0xd420_0000;
pub(super) const BTI_C: u32 = 0xd503_245f;
/// `bti jc`, `paciasp` and `pacibsp`, at which an indirect call may land too.
pub(super) const OTHER_LANDING_PADS: [u32; 3] = [0xd503_24df, 0xd503_233f, 0xd503_237f];
pub(super) const RET: u32 = 0xd65f_03c0;
pub(super) const DMB_ISHST: u32 = 0xd503_3abf;

pub(super) fn bytes_of(instructions: impl IntoIterator<Item = u32>) -> Vec<u8> {
    instructions.into_iter().flat_map(u32::to_le_bytes).collect()
}

/// A signed `value` as a field of `bits` bits.
fn field(value: i32, bits: u32) -> u32 {
    assert!(matches!(value >> (bits - 1), 0 | -1), "{value} does not fit {bits} bits");
    value as u32 & ((1 << bits) - 1)
}

fn with_immediate(opcode: u32, to: Gpr, from: Gpr, value: u32) -> u32 {
    assert!(value < 1 << 12, "{value} does not fit an immediate");
    opcode | value << 10 | from.0 << 5 | to.0
}

fn with_register(opcode: u32, to: Gpr, left: Gpr, right: Gpr) -> u32 {
    opcode | right.0 << 16 | left.0 << 5 | to.0
}

pub(super) fn add_immediate(to: Gpr, from: Gpr, value: i32) -> u32 {
    let opcode = if value < 0 { 0xd100_0000 } else { 0x9100_0000 };
    with_immediate(opcode, to, from, value.unsigned_abs())
}

pub(super) fn cmp_immediate(left: Gpr, right: u32) -> u32 {
    with_immediate(0xf100_0000, ZERO, left, right)
}

pub(super) fn add(to: Gpr, left: Gpr, right: Gpr) -> u32 {
    with_register(0x8b00_0000, to, left, right)
}

/// `left - (right << shift)`.
pub(super) fn sub(to: Gpr, left: Gpr, right: Gpr, shift: u32) -> u32 {
    with_register(0xcb00_0000 | shift << 10, to, left, right)
}

pub(super) fn cmp(left: Gpr, right: Gpr) -> u32 {
    with_register(0xeb00_0000, ZERO, left, right)
}

/// `and` with a mask that rounds down to `boundary`, a power of two.
pub(super) fn round_down(to: Gpr, from: Gpr, boundary: u32) -> u32 {
    let bits = boundary.ilog2();
    0x9240_0000 | (64 - bits) << 16 | (63 - bits) << 10 | from.0 << 5 | to.0
}

/// `tst` of the bits below `boundary`, a power of two.
pub(super) fn test_alignment(register: Gpr, boundary: u32) -> u32 {
    0xf240_0000 | (boundary.ilog2() - 1) << 10 | register.0 << 5 | ZERO.0
}

/// `and` that keeps the bits below `boundary`, a power of two.
pub(super) fn low_bits(to: Gpr, from: Gpr, boundary: u32) -> u32 {
    0x9240_0000 | (boundary.ilog2() - 1) << 10 | from.0 << 5 | to.0
}

pub(super) fn csel(to: Gpr, then: Gpr, otherwise: Gpr, condition: Condition) -> u32 {
    with_register(0x9a80_0000 | (condition as u32) << 12, to, then, otherwise)
}

pub(super) fn rbit(to: Gpr, from: Gpr) -> u32 {
    0xdac0_0000 | from.0 << 5 | to.0
}

pub(super) fn clz(to: Gpr, from: Gpr) -> u32 {
    0xdac0_1000 | from.0 << 5 | to.0
}

/// Shifts by the low six bits of `count`.
pub(super) fn lsrv(to: Gpr, from: Gpr, count: Gpr) -> u32 {
    with_register(0x9ac0_2400, to, from, count)
}

pub(super) fn ldrb(to: Gpr, base: Gpr, index: Gpr) -> u32 {
    with_register(0x3860_6800, to, base, index)
}

/// Sets each of sixteen bytes to all ones where the two vectors have the same.
pub(super) fn cmeq_bytes(to: Vector, left: Vector, right: Vector) -> u32 {
    0x6e20_8c00 | right.0 << 16 | left.0 << 5 | to.0
}

pub(super) fn not_bytes(to: Vector, from: Vector) -> u32 {
    0x6e20_5800 | from.0 << 5 | to.0
}

/// `shrn` by four bits, which leaves four bits of each of sixteen bytes.
pub(super) fn narrow_to_nibbles(to: Vector, from: Vector) -> u32 {
    0x0f0c_8400 | from.0 << 5 | to.0
}

pub(super) fn fmov(to: Gpr, from: Vector) -> u32 {
    0x9e66_0000 | from.0 << 5 | to.0
}

pub(super) fn lsr(to: Gpr, from: Gpr, bits: u32) -> u32 {
    0xd340_fc00 | bits << 16 | from.0 << 5 | to.0
}

pub(super) fn movz(to: Gpr, value: u16) -> u32 {
    0xd280_0000 | u32::from(value) << 5 | to.0
}

/// Repeats the low byte of `from` sixteen times.
pub(super) fn dup_byte(to: Vector, from: Gpr) -> u32 {
    0x4e01_0c00 | from.0 << 5 | to.0
}

/// Loads or stores 1, 2, 4, 8 or 16 bytes of a vector register.
pub(super) fn single(
    access: LoadOrStore,
    width: u32,
    data: Vector,
    base: Gpr,
    offset: Offset,
) -> u32 {
    let size = width.ilog2();
    let addressing = match offset {
        Offset::Bytes(bytes @ 0..) if (bytes as u32).is_multiple_of(width) => {
            1 << 24 | field(bytes >> size, 12) << 10
        }
        Offset::Bytes(bytes) => field(bytes, 9) << 12,
        Offset::Register(index) => 0x0020_6800 | index.0 << 16,
        Offset::Scaled(index) => 0x0020_7800 | index.0 << 16,
    };
    let kind = (size & 3) << 30 | size >> 2 << 23 | (access as u32) << 22;
    0x3c00_0000 | kind | addressing | base.0 << 5 | data.0
}

/// Loads or stores two whole vector registers. `offset` is a multiple of 16.
pub(super) fn pair(
    access: LoadOrStore,
    mode: PairMode,
    data: [Vector; 2],
    base: Gpr,
    offset: i32,
) -> u32 {
    let kind = (mode as u32) << 23 | (access as u32) << 22;
    0xac00_0000 | kind | field(offset / 16, 7) << 15 | data[1].0 << 10 | base.0 << 5 | data[0].0
}

/// `ldr` of eight bytes, at a multiple of eight below 32 KiB.
pub(super) fn ldr(to: Gpr, base: Gpr, offset: u32) -> u32 {
    with_immediate(0xf940_0000, to, base, offset / 8)
}

pub(super) fn adr(to: Gpr, distance: i32) -> u32 {
    0x1000_0000 | (distance as u32 & 3) << 29 | field(distance >> 2, 19) << 5 | to.0
}

pub(super) fn adrp(to: Gpr, pages: i32) -> u32 {
    1 << 31 | adr(to, pages)
}

pub(super) fn b(distance: i32) -> u32 {
    0x1400_0000 | field(distance / 4, 26)
}

pub(super) fn b_if(condition: Condition, distance: i32) -> u32 {
    0x5400_0000 | field(distance / 4, 19) << 5 | condition as u32
}

pub(super) fn cbz(register: Gpr, distance: i32) -> u32 {
    0xb400_0000 | field(distance / 4, 19) << 5 | register.0
}

pub(super) fn br(target: Gpr) -> u32 {
    0xd61f_0000 | target.0 << 5
}
