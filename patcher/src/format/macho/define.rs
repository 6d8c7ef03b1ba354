//! Gives an object's undefined symbols bodies, in one added section, with another for their guard.
//!
//! The symbols become local. The format groups its symbols, locals first, so those in between
//! move up, and relocations follow them. No code moves.

use object::macho::{
    self, DysymtabCommand, LinkeditDataCommand, Nlist64, SegmentCommand64, SymtabCommand,
};
use object::pod::{Pod, bytes_of, bytes_of_slice};
use object::read::macho::{LoadCommandData, Section as _, Segment};
use object::{LittleEndian, U32, U64};

use super::file::{Header, LE, MachO, Section};
use crate::format::binary::{Joined, join, offset_in};
use crate::format::splice::{Piece, Splices};
use crate::format::unit::{BODY_ALIGN, Budget, GUARD_LEN, NewBody};
use crate::model::error::Refusal;

const SECTION_NAME: &[u8; 16] = b"__rawbuf\0\0\0\0\0\0\0\0";

const SEGMENT_NAME: &[u8; 16] = b"__TEXT\0\0\0\0\0\0\0\0\0\0";

const GUARD_NAME: &[u8; 16] = b"__rawbuf_guard\0\0";

const DATA_NAME: &[u8; 16] = b"__DATA\0\0\0\0\0\0\0\0\0\0";

const LC_TARGET_TRIPLE: u32 = 0x39;

/// The two insertions that move file offsets: new section headers after the old headers, and new
/// contents after the old contents.
struct Insertions {
    headers_len: u64,
    contents_at: u64,
    contents_len: u64,
}

impl Insertions {
    /// Corrects the offset of a table that follows the contents. An offset of 0 means that there is
    /// no table, and stays 0.
    fn shift(&self, field: &mut U32<LittleEndian>) -> Result<(), Refusal> {
        match u64::from(field.get(LE)) {
            0 => Ok(()),
            offset if offset < self.contents_at => {
                Err(Refusal::malformed("a table lies among the sections"))
            }
            offset => self.set(field, offset + self.contents_len),
        }
    }

    /// Stores `offset` in `field`, moved by the length of the new section headers.
    fn set(&self, field: &mut U32<LittleEndian>, offset: u64) -> Result<(), Refusal> {
        let offset = u32::try_from(offset + self.headers_len);
        field.set(LE, offset.map_err(|_| Refusal::unsupported("it would outgrow 4 GiB"))?);
        Ok(())
    }
}

impl MachO<'_> {
    /// Overwrites the start of `command` with a changed copy.
    fn edit<T: Pod>(
        &self,
        command: &LoadCommandData<'_, LittleEndian>,
        splices: &mut Splices,
        change: impl FnOnce(&mut T) -> Result<(), Refusal>,
    ) -> Result<(), Refusal> {
        let mut copy = *command.data::<T>()?;
        change(&mut copy)?;
        splices.overwrite(offset_in(self.bytes, command.raw_data()), bytes_of(&copy));
        Ok(())
    }

    pub(crate) fn define(
        &self,
        bodies: &[NewBody<'_>],
        splices: &mut Splices,
    ) -> Result<(), Refusal> {
        let Joined { code, starts, guard_fields } = join(bodies);
        if self.sections.len() + usize::from(!guard_fields.is_empty()) >= u8::MAX.into() {
            return Err(Refusal::unsupported(
                "it has no section to spare, of the 255 that the format allows",
            ));
        }
        let number = self.sections.len() as u8 + 1;
        let (address, insertions) = self.add_sections(code, &guard_fields, splices)?;
        let locals =
            self.symbols.iter().take_while(|symbol| !symbol.n_type.contains(macho::N_EXT)).count();

        for command in &self.commands {
            match command.cmd() {
                macho::LC_SYMTAB => {
                    self.edit(command, splices, |table: &mut SymtabCommand<_>| {
                        insertions.shift(&mut table.symoff).and(insertions.shift(&mut table.stroff))
                    })?
                }
                macho::LC_DYSYMTAB => {
                    self.edit(command, splices, |groups: &mut DysymtabCommand<_>| {
                        regroup(groups, locals, bodies.len())
                    })?
                }
                macho::LC_DATA_IN_CODE | macho::LC_LINKER_OPTIMIZATION_HINT => {
                    self.edit(command, splices, |data: &mut LinkeditDataCommand<_>| {
                        insertions.shift(&mut data.dataoff)
                    })?
                }
                macho::LC_SEGMENT_64
                | macho::LC_BUILD_VERSION
                | macho::LC_VERSION_MIN_MACOSX
                | macho::LC_VERSION_MIN_IPHONEOS
                | macho::LC_VERSION_MIN_TVOS
                | macho::LC_VERSION_MIN_WATCHOS
                | macho::LC_LINKER_OPTION
                | macho::LC_SOURCE_VERSION
                | macho::LC_UUID => {}
                other if other.0 == LC_TARGET_TRIPLE => {}
                other => {
                    let cause = format!(
                        "its load command {:#x} is unknown here, and may hold an offset",
                        other.0
                    );
                    return Err(Refusal::unsupported(cause));
                }
            }
        }

        let mut symbols: Vec<_> = self.symbols.iter().copied().enumerate().collect();
        for (body, start) in bodies.iter().zip(starts) {
            let symbol = &mut symbols[body.symbol].1;
            *symbol = Nlist64 {
                n_strx: symbol.n_strx,
                n_type: macho::SymbolFlags(0).with_type(macho::N_SECT),
                n_sect: number,
                n_desc: Default::default(),
                n_value: U64::new(LE, address + start as u64),
            };
        }
        symbols.sort_by_key(|(_, symbol)| symbol.n_type.contains(macho::N_EXT));
        let (old_indexes, symbols): (Vec<_>, Vec<_>) = symbols.into_iter().unzip();
        splices.overwrite(
            offset_in(self.bytes, self.symbols.iter().as_slice()),
            bytes_of_slice(&symbols),
        );
        self.renumber_relocations(&old_indexes, splices)
    }

    /// Adds a section for `code` and, if it has `guard_fields`, one for the guard. Returns the
    /// code's address, and the insertions for correcting other offsets.
    fn add_sections(
        &self,
        mut code: Vec<u8>,
        guard_fields: &[usize],
        splices: &mut Splices,
    ) -> Result<(u64, Insertions), Refusal> {
        let mut segments =
            self.commands.iter().filter_map(|command| command.segment_64().ok().flatten());
        let (Some((old, table)), None) = (segments.next(), segments.next()) else {
            return Err(Refusal::malformed("an object has exactly one segment"));
        };
        let mut sections = old.sections(LE, table)?.to_vec();
        let start = offset_in(self.bytes, old);
        let table_end = start + size_of_val(old) + size_of_val(&sections[..]);
        let contents_at = old.fileoff(LE).saturating_add(old.filesize(LE));
        let end = old.vmaddr(LE).saturating_add(old.vmsize(LE));
        if !(table_end as u64..=self.bytes.len() as u64).contains(&contents_at) || end >> 48 != 0 {
            return Err(Refusal::malformed("its segment lies outside the file or memory"));
        }

        // Zero-filled sections have addresses and no contents, so the two may differ.
        let address = end.next_multiple_of(BODY_ALIGN as u64);
        let filled = old.filesize(LE).next_multiple_of(BODY_ALIGN as u64);
        let padding = (filled - old.filesize(LE)) as usize;
        // The guard follows the code. A relocation against its section needs no symbol: the field
        // holds the distance to the guard, as the two are laid out in this object.
        let mut relocations = Vec::new();
        for &field in guard_fields {
            let distance = (code.len() - field - 4) as u32;
            code[field..field + 4].copy_from_slice(&distance.to_le_bytes());
            let info = macho::RelocationInfo {
                r_address: field as u32,
                r_symbolnum: sections.len() as u32 + 2,
                r_pcrel: true,
                r_length: 2,
                r_extern: false,
                r_type: macho::X86_64_RELOC_SIGNED,
            };
            relocations.push(info.relocation(LE));
        }
        let (count, guard_len) = if relocations.is_empty() { (1, 0) } else { (2, GUARD_LEN) };
        let (headers_len, loaded_len) =
            (count * size_of::<Section>() as u32, (code.len() + guard_len) as u64);
        let mut contents =
            [&vec![0; padding], &code, &vec![0; guard_len], bytes_of_slice(&relocations)].concat();
        // What follows keeps its alignment.
        contents.resize(contents.len().next_multiple_of(8), 0);
        let insertions = Insertions {
            headers_len: headers_len.into(),
            contents_at,
            contents_len: contents.len() as u64,
        };

        for section in &mut sections {
            let offset = section.offset(LE);
            if offset != 0 {
                insertions.set(&mut section.offset, offset.into())?;
            }
            insertions.shift(&mut section.reloff)?;
        }
        let mut text = Section {
            sectname: *SECTION_NAME,
            segname: *SEGMENT_NAME,
            addr: U64::new(LE, address),
            size: U64::new(LE, code.len() as u64),
            offset: U32::default(),
            align: U32::new(LE, BODY_ALIGN.ilog2()),
            reloff: U32::default(),
            nreloc: U32::default(),
            flags: U32::new(LE, macho::S_ATTR_PURE_INSTRUCTIONS | macho::S_ATTR_SOME_INSTRUCTIONS),
            reserved1: U32::default(),
            reserved2: U32::default(),
            reserved3: U32::default(),
        };
        let code_at = contents_at + padding as u64;
        insertions.set(&mut text.offset, code_at)?;
        let mut added = vec![text];
        if guard_len > 0 {
            insertions.set(&mut added[0].reloff, code_at + loaded_len)?;
            added[0].nreloc.set(LE, relocations.len() as u32);
            added.push(Section {
                sectname: *GUARD_NAME,
                segname: *DATA_NAME,
                addr: U64::new(LE, address + code.len() as u64),
                size: U64::new(LE, guard_len as u64),
                flags: U32::default(),
                ..text
            });
            insertions.set(&mut added[1].offset, code_at + code.len() as u64)?;
        }

        let grown = |len: U32<LittleEndian>| U32::new(LE, len.get(LE).wrapping_add(headers_len));
        let header = Header { sizeofcmds: grown(self.header.sizeofcmds), ..*self.header };
        let segment = SegmentCommand64 {
            cmdsize: grown(old.cmdsize),
            vmsize: U64::new(LE, address + loaded_len - old.vmaddr(LE)),
            fileoff: U64::new(LE, old.fileoff(LE) + u64::from(headers_len)),
            filesize: U64::new(LE, filled + loaded_len),
            nsects: U32::new(LE, sections.len() as u32 + count),
            ..*old
        };
        splices.overwrite(0, bytes_of(&header));
        splices.overwrite(start, [bytes_of(&segment), bytes_of_slice(&sections)].concat());
        splices.insert(table_end, Piece::New(bytes_of_slice(&added).into()));
        splices.insert(contents_at as usize, Piece::New(contents.into()));
        Ok((address, insertions))
    }

    /// `old_indexes` has, for each symbol in the new order, the index that it had.
    fn renumber_relocations(
        &self,
        old_indexes: &[usize],
        splices: &mut Splices,
    ) -> Result<(), Refusal> {
        let mut new_indexes = vec![0; old_indexes.len()];
        for (new, old) in old_indexes.iter().enumerate() {
            new_indexes[*old] = new as u32;
        }
        let mut budget = Budget::of(self.bytes);
        for section in self.sections.iter().filter(|section| section.nreloc(LE) > 0) {
            let old = budget.spend(section.relocations(LE, self.bytes)?)?;
            let mut entries = old.to_vec();
            for entry in entries.iter_mut().filter(|entry| entry.info(LE).r_extern) {
                let mut info = entry.info(LE);
                info.r_symbolnum = *new_indexes
                    .get(info.r_symbolnum as usize)
                    .ok_or_else(|| Refusal::malformed("a relocation names no symbol"))?;
                *entry = info.relocation(LE);
            }
            splices.overwrite(offset_in(self.bytes, old), bytes_of_slice(&entries));
        }
        Ok(())
    }
}

/// Moves `defined` symbols from the undefined group to the local group, which held `locals`
/// symbols.
fn regroup(
    groups: &mut DysymtabCommand<LittleEndian>,
    locals: usize,
    defined: usize,
) -> Result<(), Refusal> {
    let tables = [
        groups.ntoc,
        groups.nmodtab,
        groups.nextrefsyms,
        groups.nindirectsyms,
        groups.nextrel,
        groups.nlocrel,
    ];
    if tables.iter().any(|count| count.get(LE) != 0) {
        return Err(Refusal::unsupported(
            "it has dynamic symbol tables, which no 64-bit compiler puts in an object",
        ));
    }
    let (locals, defined) = (locals as u32, defined as u32);
    let undefined = groups.nundefsym.get(LE);
    if undefined < defined || groups.nlocalsym.get(LE) != locals {
        return Err(Refusal::malformed("its symbols are not in their groups"));
    }
    groups.nundefsym.set(LE, undefined - defined);
    groups.nlocalsym.set(LE, locals + defined);
    groups.iextdefsym.set(LE, locals + defined);
    groups.iundefsym.set(LE, (locals + defined).wrapping_add(groups.nextdefsym.get(LE)));
    Ok(())
}
