//! Gives an object's undefined symbols bodies.

use std::collections::HashMap;
use std::mem::offset_of;

use object::elf::{self, Rela64};
use object::{LittleEndian, SymbolIndex, U32};

use super::growth::Growth;
use super::{Elf, LE};
use crate::error::Refusal;
use crate::format::{Relocation, SymbolEdits};
use crate::splice::Splices;

/// Kernels align their loops on the assumption that they start a cache line.
const BODY_ALIGN: u64 = 64;

/// The offset of a relocation's type. Its symbol's index follows.
fn type_of(relocation: &Relocation) -> usize {
    relocation.entry + offset_of!(Rela64<LittleEndian>, r_info)
}

impl Elf<'_> {
    pub(crate) fn edit_symbols(
        &self,
        edits: &SymbolEdits<'_>,
        splices: &mut Splices,
    ) -> Result<(), Refusal> {
        for relocation in &edits.dropped {
            // The symbol stays, to tell what was called.
            splices.overwrite(type_of(relocation), elf::R_X86_64_NONE.0.to_le_bytes());
        }
        if edits.renames.is_empty() {
            return Ok(());
        }
        let mut growth = Growth::at(self, self.bytes.len());
        let mut homes = HashMap::new();
        for body in &edits.bodies {
            let flags = elf::SHF_ALLOC | elf::SHF_EXECINSTR;
            let section = growth.add_section(
                &format!(".text.{}", body.name),
                elf::SHT_PROGBITS,
                flags,
                BODY_ALIGN,
                body.code.to_vec(),
            )?;
            homes.insert(body.symbol, (section, body.len));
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
            if let Some(&(section, size)) = homes.get(index) {
                symbol = growth.function(*index, name, section, 0, size)?;
            }
            growth.set_symbol(*index, &symbol, splices)?;
        }
        growth.finish(splices);
        Ok(())
    }
}
