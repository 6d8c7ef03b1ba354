//! What ELF numbers differently for each architecture.

use object::elf::{self, RelocationType};

use crate::model::cpu::Arch;
use crate::model::linkage::Field;

pub(super) struct Machine {
    pub arch: Arch,
    /// The largest page size that operating systems use on this architecture.
    pub page: u64,
    /// Relocations whose field ends an instruction, and holds the distance from there to the symbol.
    pub relative: &'static [RelocationType],
    /// Relocations whose field ends an instruction, and holds the distance from there to the
    /// symbol's slot in the global offset table (GOT).
    pub relative_to_slot: &'static [RelocationType],
    /// Every relocation that refers to a GOT slot, each with the length of its field.
    pub through_slot: &'static [(RelocationType, usize)],
    /// Relocations that store an address, or its distance from the GOT, each with the length of its field.
    pub absolute: &'static [(RelocationType, usize)],
    /// The relocation that stores a 32-bit distance from its own field.
    pub distance: RelocationType,
    /// Relocations through which a donor's code may refer to its constants.
    pub constants: &'static [(RelocationType, Field)],
    /// Dynamic relocations that store a symbol's address.
    pub pointers: [RelocationType; 2],
    /// The `JUMP_SLOT` relocation, which fills a slot that only the PLT uses.
    pub plt_slot: RelocationType,
    /// The `RELATIVE` relocation, which stores the load address plus its addend.
    pub rebased: RelocationType,
    /// The `IRELATIVE` relocation, which stores what an IFUNC resolver returns.
    pub resolved: RelocationType,
}

/// The `NONE` relocation, which is 0 on every architecture.
pub(super) const NO_RELOCATION: RelocationType = RelocationType(0);

const IN_PAGE: Field = Field::InPage { is_added: false };

const X86_64_SLOTS: [RelocationType; 3] =
    [elf::R_X86_64_GOTPCREL, elf::R_X86_64_GOTPCRELX, elf::R_X86_64_REX_GOTPCRELX];

const X86_64: Machine = Machine {
    arch: Arch::X86_64,
    page: 4 << 10,
    relative: &[elf::R_X86_64_PLT32, elf::R_X86_64_PC32],
    relative_to_slot: &X86_64_SLOTS,
    through_slot: &[
        (X86_64_SLOTS[0], 4),
        (X86_64_SLOTS[1], 4),
        (X86_64_SLOTS[2], 4),
        (elf::R_X86_64_GOT64, 8),
    ],
    absolute: &[
        (elf::R_X86_64_64, 8),
        (elf::R_X86_64_GOTOFF64, 8),
        (elf::R_X86_64_PLTOFF64, 8),
        (elf::R_X86_64_32, 4),
        (elf::R_X86_64_32S, 4),
        (elf::R_X86_64_16, 2),
        (elf::R_X86_64_8, 1),
    ],
    distance: elf::R_X86_64_PC32,
    constants: &[(elf::R_X86_64_PC32, Field::Distance), (elf::R_X86_64_PLT32, Field::Distance)],
    pointers: [elf::R_X86_64_GLOB_DAT, elf::R_X86_64_64],
    plt_slot: elf::R_X86_64_JUMP_SLOT,
    rebased: elf::R_X86_64_RELATIVE,
    resolved: elf::R_X86_64_IRELATIVE,
};

const AARCH64: Machine = Machine {
    arch: Arch::AArch64,
    page: 64 << 10,
    relative: &[],
    relative_to_slot: &[],
    through_slot: &[
        (elf::R_AARCH64_ADR_GOT_PAGE, 4),
        (elf::R_AARCH64_LD64_GOT_LO12_NC, 4),
        (elf::R_AARCH64_LD64_GOTPAGE_LO15, 4),
        (elf::R_AARCH64_GOT_LD_PREL19, 4),
    ],
    absolute: &[(elf::R_AARCH64_ABS64, 8), (elf::R_AARCH64_ABS32, 4), (elf::R_AARCH64_ABS16, 2)],
    distance: elf::R_AARCH64_PREL32,
    constants: &[
        (elf::R_AARCH64_CALL26, Field::Branch),
        (elf::R_AARCH64_JUMP26, Field::Branch),
        (elf::R_AARCH64_ADR_PREL_PG_HI21, Field::Page { is_added: false }),
        (elf::R_AARCH64_ADD_ABS_LO12_NC, IN_PAGE),
        (elf::R_AARCH64_LDST8_ABS_LO12_NC, IN_PAGE),
        (elf::R_AARCH64_LDST16_ABS_LO12_NC, IN_PAGE),
        (elf::R_AARCH64_LDST32_ABS_LO12_NC, IN_PAGE),
        (elf::R_AARCH64_LDST64_ABS_LO12_NC, IN_PAGE),
        (elf::R_AARCH64_LDST128_ABS_LO12_NC, IN_PAGE),
    ],
    pointers: [elf::R_AARCH64_GLOB_DAT, elf::R_AARCH64_ABS64],
    plt_slot: elf::R_AARCH64_JUMP_SLOT,
    rebased: elf::R_AARCH64_RELATIVE,
    resolved: elf::R_AARCH64_IRELATIVE,
};

/// The machine, or its name if it is not supported.
pub(super) fn of(number: elf::Machine) -> Result<&'static Machine, String> {
    Err(match number {
        elf::EM_X86_64 => return Ok(&X86_64),
        elf::EM_AARCH64 => return Ok(&AARCH64),
        elf::EM_RISCV => "RISC-V".into(),
        elf::EM_PPC64 => "PowerPC".into(),
        elf::EM_LOONGARCH => "LoongArch".into(),
        other => format!("machine {}", other.0),
    })
}
