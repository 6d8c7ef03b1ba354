//! What ties an image to the rest of the program, which each format says in its own way.

use object::read::macho::{MachHeader, MachOFile64, Section as _, Segment};
use object::{
    Endianness, File, Object, ObjectSection, ObjectSymbol, ObjectSymbolTable, Relocation,
    RelocationFlags, RelocationKind, RelocationTarget, SymbolFlags, SymbolIndex, SymbolKind, elf,
    macho,
};

use super::image::{Fixup, Image, Layout, Symbol, Target, Use, role};
use crate::cpu::Arch;
use crate::error::Refusal;

/// Adds fixups, pointers and exported names. Gives the starts of functions that unwind data lists.
pub(super) fn add<'a>(layout: &Layout<'a>, image: &mut Image<'a>) -> Result<Vec<u64>, Refusal> {
    match &layout.file {
        _ if layout.is_object => add_relocations(layout, image).map(|()| Vec::new()),
        File::MachO64(file) => add_macho(layout, file, image),
        File::Pe64(_) => Ok(add_pe(layout.bytes, image).unwrap_or_default()),
        _ => Ok(add_elf(layout, image)),
    }
}

fn is_ifunc(symbol: &object::Symbol<'_, '_>) -> bool {
    matches!(symbol.flags(), SymbolFlags::Elf { st_info, .. } if st_info.st_type() == elf::STT_GNU_IFUNC)
}

fn target_of<'a>(layout: &Layout<'a>, symbol: &object::Symbol<'a, '_>, addend: i64) -> Target<'a> {
    match layout.address(symbol) {
        _ if symbol.kind() == SymbolKind::Tls => Target::ThreadLocal(layout.name(symbol)),
        Some(address) if !is_ifunc(symbol) => Target::Address(address.wrapping_add_signed(addend)),
        _ => Target::Import(layout.name(symbol)),
    }
}

/// The addend, with the part that COFF and Mach-O keep in the field.
pub(super) fn addend(relocation: &Relocation, field: &[u8]) -> i64 {
    let stored = match (relocation.has_implicit_addend(), relocation.size()) {
        (true, 32) => field.first_chunk().map(|bytes| i32::from_le_bytes(*bytes).into()),
        (true, 64) => field.first_chunk().map(|bytes| i64::from_le_bytes(*bytes)),
        _ => None,
    };
    relocation.addend().wrapping_add(stored.unwrap_or(0))
}

fn uses_slot(arch: Arch, relocation: &Relocation) -> bool {
    match (arch, relocation.flags()) {
        (Arch::X86_64, RelocationFlags::Elf { r_type }) => {
            [elf::R_X86_64_GOTPCREL, elf::R_X86_64_GOTPCRELX, elf::R_X86_64_REX_GOTPCRELX]
                .contains(&r_type)
        }
        (Arch::AArch64, RelocationFlags::Elf { r_type }) => [
            elf::R_AARCH64_ADR_GOT_PAGE,
            elf::R_AARCH64_LD64_GOT_LO12_NC,
            elf::R_AARCH64_LD64_GOTPAGE_LO15,
        ]
        .contains(&r_type),
        (Arch::X86_64, RelocationFlags::MachO { r_type, .. }) => {
            [macho::X86_64_RELOC_GOT, macho::X86_64_RELOC_GOT_LOAD].contains(&r_type)
        }
        (Arch::AArch64, RelocationFlags::MachO { r_type, .. }) => {
            [macho::ARM64_RELOC_GOT_LOAD_PAGE21, macho::ARM64_RELOC_GOT_LOAD_PAGEOFF12]
                .contains(&r_type)
        }
        _ => false,
    }
}

fn add_relocations<'a>(layout: &Layout<'a>, image: &mut Image<'a>) -> Result<(), Refusal> {
    let mut budget = layout.bytes.len();
    for section in layout.file.sections() {
        let Some(role) = role(&section) else { continue };
        for (offset, relocation) in section.relocations() {
            budget = budget
                .checked_sub(1)
                .ok_or_else(|| Refusal::malformed("its relocation tables overlap"))?;
            // One against a Mach-O section has the right address in its field already.
            let RelocationTarget::Symbol(index) = relocation.target() else { continue };
            let (symbol, at) =
                (layout.file.symbol_by_index(index)?, layout.start(&section).wrapping_add(offset));
            let mut through_slot = uses_slot(image.arch, &relocation);
            // On AArch64 a field in code is a whole instruction, and what it adds stays inside the symbol.
            let field = if image.arch == Arch::AArch64 && role == Use::Code {
                &[]
            } else {
                image.bytes_at(at)
            };
            let mut target = target_of(layout, &symbol, addend(&relocation, field));
            if let Target::Import(name) = target
                && let Some(imported) = name.strip_prefix("__imp_")
            {
                (target, through_slot) = (Target::Import(imported), true);
            }
            if role == Use::Code {
                let is_from_end =
                    image.arch == Arch::X86_64 && relocation.kind() != RelocationKind::Absolute;
                image.fixups.insert(at, Fixup { target, through_slot, is_from_end });
            } else if relocation.kind() == RelocationKind::Absolute && relocation.size() == 64 {
                image.pointers.insert(at, target);
            }
        }
    }
    Ok(())
}

fn add_elf<'a>(layout: &Layout<'a>, image: &mut Image<'a>) -> Vec<u64> {
    let (file, table) = (&layout.file, layout.file.dynamic_symbol_table());
    let resolvers: Vec<_> = file.symbols().chain(file.dynamic_symbols()).filter(is_ifunc).collect();
    // A static program's relocations name no symbol table, which `dynamic_relocations` asks for.
    let tables = image.sections.iter().filter(|section| section.name.starts_with(".rela"));
    for entry in tables.flat_map(|section| section.bytes.as_chunks::<24>().0) {
        let [at, info, addend] =
            [0, 1, 2].map(|index| u64::from_le_bytes(entry.as_chunks().0[index]));
        let target = match (info >> 32, elf::RelocationType(info as u32)) {
            (0, elf::R_X86_64_RELATIVE | elf::R_AARCH64_RELATIVE) => Target::Address(addend),
            (0, elf::R_X86_64_IRELATIVE | elf::R_AARCH64_IRELATIVE) => {
                let names = resolvers
                    .iter()
                    .filter(|symbol| symbol.address() == addend)
                    .map(|symbol| layout.name(symbol));
                Target::Import(
                    names
                        .min_by_key(|name| name.len())
                        .unwrap_or("a function that is chosen at start-up"),
                )
            }
            (0, _) => Target::ThreadLocal("thread-local data"),
            (index, _) => match table
                .as_ref()
                .and_then(|table| table.symbol_by_index(SymbolIndex(index as usize)).ok())
            {
                Some(symbol) => target_of(layout, &symbol, addend as i64),
                None => continue,
            },
        };
        image.pointers.insert(at, target);
    }
    // In the form that every linker writes: three words, then a start and an entry for each function.
    let index = image.sections.iter().find(|section| section.name == ".eh_frame_hdr");
    let Some((index, [[1, _, 3, 0x3b], _, _, table @ ..])) =
        index.map(|index| (index, index.bytes.as_chunks::<4>().0))
    else {
        return Vec::new();
    };
    table
        .iter()
        .step_by(2)
        .map(|start| index.range.start.wrapping_add_signed(i32::from_le_bytes(*start).into()))
        .collect()
}

fn add_pe<'a>(bytes: &'a [u8], image: &mut Image<'a>) -> Option<Vec<u64>> {
    let file = object::read::pe::PeFile64::parse(bytes).ok()?;
    let (base, le) = (file.relative_address_base(), object::LittleEndian);
    let text = |name: &'a [u8]| str::from_utf8(name).unwrap_or_default();
    if let Ok(Some(table)) = file.import_table() {
        let mut budget = bytes.len();
        for descriptor in table.descriptors().ok()?.map_while(Result::ok) {
            let slots = descriptor.first_thunk.get(le);
            let names = Some(descriptor.original_first_thunk.get(le))
                .filter(|names| *names != 0)
                .unwrap_or(slots);
            let (mut thunks, mut slot) =
                (table.thunks(names).ok()?, base.wrapping_add(slots.into()));
            while let Ok(Some(thunk)) = thunks.next::<object::pe::ImageNtHeaders64>() {
                let name = match table.import::<object::pe::ImageNtHeaders64>(thunk) {
                    Ok(object::read::pe::Import::Name(_, name)) => text(name),
                    _ => "an import without a name",
                };
                image.pointers.insert(slot, Target::Import(name));
                (slot, budget) = (slot.wrapping_add(8), budget.checked_sub(1)?);
            }
        }
    }
    if let Ok(Some(table)) = file.export_table() {
        for (name, index) in table.name_iter() {
            if let (Ok(name), Ok(address)) =
                (table.name_from_pointer(name), table.address_by_index(index))
            {
                image.symbols.push(Symbol {
                    name: text(name),
                    address: base.wrapping_add(address.into()),
                    size: 0,
                    is_global: true,
                });
            }
        }
    }
    let entry_len = if image.arch == Arch::X86_64 { 12 } else { 8 };
    let unwind = image
        .sections
        .iter()
        .find(|section| section.name == ".pdata" && file.symbols().next().is_none())?;
    let continues_another = |entry: &&[u8]| {
        const CHAINED: u8 = 4 << 3;
        let info = entry
            .get(8..)
            .and_then(|field| field.first_chunk())
            .map(|field| base.wrapping_add(u32::from_le_bytes(*field).into()));
        info.and_then(|info| image.bytes_at(info).first()).is_some_and(|flags| flags & CHAINED != 0)
    };
    let starts = unwind
        .bytes
        .chunks(entry_len)
        .filter(|entry| !continues_another(entry))
        .filter_map(|entry| entry.first_chunk());
    Some(starts.map(|start| base.wrapping_add(u32::from_le_bytes(*start).into())).collect())
}

fn add_macho<'a>(
    layout: &Layout<'a>,
    file: &MachOFile64<'a>,
    image: &mut Image<'a>,
) -> Result<Vec<u64>, Refusal> {
    let (endian, mut starts, mut indirect, mut slots) =
        (file.endian(), Vec::new(), &[][..], Vec::<&macho::Section64<_>>::new());
    let mut text = 0;
    for command in file.macho_header().load_commands(endian, layout.bytes, 0)? {
        let command = command?;
        if let Some((segment, table)) = command.segment_64()? {
            if segment.name() == b"__TEXT" {
                text = segment.vmaddr(endian);
            }
            let kinds = [macho::S_LAZY_SYMBOL_POINTERS, macho::S_NON_LAZY_SYMBOL_POINTERS];
            slots.extend(
                segment
                    .sections(endian, table)?
                    .iter()
                    .filter(|section| kinds.contains(&section.section_type(endian))),
            );
        } else if let Some(groups) = command.dysymtab()? {
            indirect = layout
                .bytes
                .get(groups.indirectsymoff.get(endian) as usize..)
                .unwrap_or_default()
                .as_chunks::<4>()
                .0;
        } else if command.cmd() == macho::LC_FUNCTION_STARTS {
            let table = command.data::<macho::LinkeditDataCommand<Endianness>>()?;
            starts.extend(table.function_starts(endian, layout.bytes, text)?.map_while(Result::ok));
        }
    }
    for section in slots.into_iter().take(16) {
        let entries = indirect
            .iter()
            .skip(section.reserved1.get(endian) as usize)
            .take(section.size(endian) as usize / 8);
        for (position, index) in entries.enumerate() {
            if let Ok(symbol) =
                layout.file.symbol_by_index(SymbolIndex(u32::from_le_bytes(*index) as usize))
            {
                image.pointers.insert(
                    section.addr(endian).wrapping_add(8 * position as u64),
                    target_of(layout, &symbol, 0),
                );
            }
        }
    }
    Ok(starts)
}
