//! Gives an object's undefined symbols bodies.

use std::collections::HashMap;
use std::mem::offset_of;

use object::elf::{self, Rela64};
use object::pod::bytes_of;
use object::read::elf::SectionHeader;
use object::{I64, LittleEndian, SymbolIndex, U32, U64};

use super::file::{Elf, LE};
use super::growth::Growth;
use super::machine::NO_RELOCATION;
use super::unwind;
use crate::format::splice::Splices;
use crate::format::unit::{BODY_ALIGN, GUARD_LEN, SymbolEdits};
use crate::model::error::Refusal;
use crate::model::linkage::{LeafFrame, Relocation};

/// The guard's symbol is weak, so all the patched objects of one link share it. The dot keeps its
/// name apart from every C identifier.
const GUARD_SYMBOL: &str = "rawbuf.guard";

/// The offset of a relocation's type. Its symbol's index follows.
fn type_of(relocation: &Relocation) -> usize {
    relocation.entry + offset_of!(Rela64<LittleEndian>, r_info)
}

impl Elf<'_> {
    pub(crate) fn edit_symbols(
        &self,
        edits: &SymbolEdits<'_>,
        frame: LeafFrame,
        splices: &mut Splices,
    ) -> Result<(), Refusal> {
        for relocation in &edits.dropped {
            // The symbol stays, to tell what was called.
            splices.overwrite(type_of(relocation), NO_RELOCATION.0.to_le_bytes());
        }
        if edits.renames.is_empty() {
            return Ok(());
        }
        let mut growth = Growth::at(self, self.bytes.len());
        let (mut definitions, mut ends) = (HashMap::new(), Vec::new());
        let needs_guard = edits.bodies.iter().any(|body| !body.guard_fields.is_empty());
        let guard = if needs_guard { Some(self.guard_symbol(&mut growth)?) } else { None };
        for body in &edits.bodies {
            let flags = elf::SHF_ALLOC | elf::SHF_EXECINSTR;
            let section = growth.add_section(
                &format!(".text.{}", body.name),
                elf::SHT_PROGBITS,
                flags,
                BODY_ALIGN as u64,
                body.code.to_vec(),
            )?;
            if let Some(guard) = guard {
                let entries: Vec<_> = body
                    .guard_fields
                    .iter()
                    .map(|field| self.distance(*field as u64, guard, -4))
                    .collect();
                growth.add_relocations(&format!(".rela.text.{}", body.name), section, &entries)?;
            }
            definitions.insert(body.symbol, (section, body.len));
            let end = growth.intern(&body.end.now, &body.end.alternatives)?;
            ends.push((growth.add_function(end, section, body.code.len() as u64, 0)?, body.code));
            for entry in &body.entries {
                let name = growth.intern(&entry.name.now, &entry.name.alternatives)?;
                let symbol = growth.add_function(
                    name,
                    section,
                    entry.range.start as u64,
                    entry.range.len(),
                )?;
                for caller in entry.callers {
                    splices.overwrite(
                        type_of(caller) + size_of::<u32>(),
                        (symbol as u32).to_le_bytes(),
                    );
                }
            }
        }
        for (index, name) in &edits.renames {
            let name = growth.intern(&name.now, &name.alternatives)?;
            let mut symbol = *self.symbols.symbol(SymbolIndex(*index))?;
            symbol.st_name = U32::new(LE, name);
            if let Some(&(section, size)) = definitions.get(index) {
                symbol = growth.function(*index, name, section, 0, size)?;
            }
            growth.set_symbol(*index, &symbol, splices)?;
        }
        self.describe_frames(&ends, frame, &mut growth)?;
        growth.finish(splices);
        Ok(())
    }

    /// The index of the guard's symbol, which an earlier patch may have added.
    fn guard_symbol(&self, growth: &mut Growth<'_, '_>) -> Result<usize, Refusal> {
        let is_guard = |symbol| self.symbols.symbol_name(LE, symbol) == Ok(GUARD_SYMBOL.as_bytes());
        if let Some(index) = self.symbols.iter().position(is_guard) {
            return Ok(index);
        }
        let section = growth.add_guard(&format!(".bss.{GUARD_SYMBOL}"), 0, 0)?;
        let name = growth.append_string(self.symbols.string_section().0, GUARD_SYMBOL)?;
        growth.add_symbol(elf::STT_OBJECT, name, section, 0, GUARD_LEN)
    }

    /// A relocation that stores the distance from its field to a symbol.
    fn distance(&self, field: u64, symbol: usize, addend: i64) -> Rela64<LittleEndian> {
        Rela64 {
            r_offset: U64::new(LE, field),
            r_info: U64::new(LE, (symbol as u64) << 32 | u64::from(self.machine.distance.0)),
            r_addend: I64::new(LE, addend),
        }
    }

    /// Adds an unwind entry for each added section, unless the object has no `.rela.eh_frame`.
    /// `ends` holds the index of each section's end symbol, and the section's code.
    fn describe_frames(
        &self,
        ends: &[(usize, &[u8])],
        frame: LeafFrame,
        growth: &mut Growth<'_, '_>,
    ) -> Result<(), Refusal> {
        if ends.is_empty() {
            return Ok(());
        }
        let Some((table, header)) = self.sections.section_by_name(LE, b".rela.eh_frame") else {
            return Ok(());
        };
        let section = header.sh_info(LE) as usize;
        let start = growth.append(section, &[])?;
        let mut frames = unwind::cie(frame);
        for &(symbol, code) in ends {
            let field = (start + frames.len()) as u64 + unwind::START_FIELD;
            let relocation = self.distance(field, symbol, -(code.len() as i64));
            growth.append(table.0, bytes_of(&relocation))?;
            unwind::push_fde(&mut frames, frame, 0, code);
        }
        growth.append(section, &frames).map(drop)
    }
}
