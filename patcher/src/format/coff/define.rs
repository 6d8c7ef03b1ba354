//! Gives an object's undefined symbols bodies, in one added section, with another for their guard.
//!
//! The symbols become local. To be shared, each would have to follow its section's symbol in the
//! table, and every index would shift. A body is a leaf, for which Windows wants no unwind data.

use std::mem::offset_of;

use object::coff::CoffHeader;
use object::pe::{
    self, AnonObjectHeaderBigobj, ImageFileHeader, ImageRelocation, ImageSectionHeader,
    ImageSymbol, ImageSymbolEx,
};
use object::pod::bytes_of_slice;
use object::{U16, U32};

use super::file::{Coff, Header, LE};
use crate::format::binary::{Joined, join, offset_in};
use crate::format::splice::{Piece, Splices};
use crate::format::unit::{GUARD_LEN, NewBody};
use crate::model::error::Refusal;

/// Linkers merge a section into `.text` if its name starts with `.text$`.
const SECTION_NAME: [u8; 8] = *b".text$rb";

const GUARD_NAME: [u8; 8] = *b".bss\0\0\0\0";

const GUARD_SYMBOL: [u8; 8] = *b"rb_guard";

const MOST_SECTIONS: usize = 0xfeff;

const FUNCTION_TYPE: u16 = 0x20;

impl Coff<'_> {
    pub(crate) fn define(
        &self,
        bodies: &[NewBody<'_>],
        splices: &mut Splices,
    ) -> Result<(), Refusal> {
        let Joined { code, starts, guard_fields } = join(bodies);
        let number = self.sections.len() + 1;
        let count = number + usize::from(!guard_fields.is_empty());
        let (symbols, symbol_len, number_len, count_field, symbols_field) = match self.header {
            Header::Object(_) if count > MOST_SECTIONS => {
                return Err(Refusal::unsupported(
                    "it has no section number to spare; compile it as a bigobj",
                ));
            }
            Header::Object(header) => (
                header.pointer_to_symbol_table() as usize,
                size_of::<ImageSymbol>(),
                2,
                offset_of!(ImageFileHeader, number_of_sections),
                offset_of!(ImageFileHeader, pointer_to_symbol_table),
            ),
            Header::BigObject(header) => (
                header.pointer_to_symbol_table() as usize,
                size_of::<ImageSymbolEx>(),
                4,
                offset_of!(AnonObjectHeaderBigobj, number_of_sections),
                offset_of!(AnonObjectHeaderBigobj, pointer_to_symbol_table),
            ),
            Header::Image { .. } => unreachable!("an image has no undefined symbols"),
        };
        let mut sections = self.sections.iter().as_slice().to_vec();
        let table = match self.sections.iter().next() {
            Some(first) => offset_in(self.bytes, first),
            None => return Err(Refusal::malformed("it has no sections")),
        };
        let table_end = table + size_of_val(&sections[..]);
        if symbols < table_end {
            return Err(Refusal::malformed("its symbols lie in its header"));
        }

        // In both kinds of header, the number of symbols follows the pointer to them.
        let symbol_count_field = symbols_field + size_of::<u32>();
        let symbol_count = u32::from_le_bytes(
            *self.bytes[symbol_count_field..].first_chunk().expect("the header was read"),
        );
        let relocations: Vec<_> = guard_fields
            .iter()
            .map(|field| ImageRelocation {
                virtual_address: U32::new(LE, *field as u32),
                symbol_table_index: U32::new(LE, symbol_count),
                typ: U16::new(LE, pe::IMAGE_REL_AMD64_REL32),
            })
            .collect();
        let relocation_count = u16::try_from(relocations.len())
            .map_err(|_| Refusal::unsupported("it has over 65,535 stub symbols"))?;

        // The table gains its entries, and the code and its relocations go in before the symbols.
        let contents = [&code[..], bytes_of_slice(&relocations)].concat();
        let moved = |offset: usize| {
            let headers = (count - self.sections.len()) * size_of::<ImageSectionHeader>();
            let shift = headers + if offset >= symbols { contents.len() } else { 0 };
            u32::try_from(offset + shift)
                .map_err(|_| Refusal::unsupported("it would outgrow 4 GiB"))
        };
        for section in &mut sections {
            let ImageSectionHeader {
                pointer_to_raw_data,
                pointer_to_relocations,
                pointer_to_linenumbers,
                ..
            } = section;
            for pointer in [pointer_to_raw_data, pointer_to_relocations, pointer_to_linenumbers] {
                if pointer.get(LE) != 0 {
                    pointer.set(LE, moved(pointer.get(LE) as usize)?);
                }
            }
        }
        let text = pe::IMAGE_SCN_CNT_CODE | pe::IMAGE_SCN_MEM_EXECUTE | pe::IMAGE_SCN_MEM_READ;
        let code_at = moved(symbols)? - contents.len() as u32;
        let mut added = vec![ImageSectionHeader {
            pointer_to_raw_data: U32::new(LE, code_at),
            ..section(SECTION_NAME, code.len(), text)
        }];
        let number_bytes = |number: usize| (number as u32).to_le_bytes()[..number_len].to_vec();
        // Encodes a local symbol, without its name and its count of auxiliary entries.
        let local = |value: usize, section: usize, kind: u16| {
            [
                &(value as u32).to_le_bytes()[..],
                &number_bytes(section),
                &kind.to_le_bytes(),
                &[pe::IMAGE_SYM_CLASS_STATIC.0],
            ]
            .concat()
        };
        if relocation_count > 0 {
            added[0].pointer_to_relocations.set(LE, code_at + code.len() as u32);
            added[0].number_of_relocations.set(LE, relocation_count);
            let zeros = pe::IMAGE_SCN_CNT_UNINITIALIZED_DATA
                | pe::IMAGE_SCN_MEM_READ
                | pe::IMAGE_SCN_MEM_WRITE;
            added.push(section(GUARD_NAME, GUARD_LEN, zeros));
            let symbol = [&GUARD_SYMBOL[..], &local(0, count, 0), &[0]].concat();
            splices.insert(symbols + symbol_count as usize * symbol_len, Piece::New(symbol.into()));
            splices.overwrite(symbol_count_field, (symbol_count + 1).to_le_bytes());
        }
        splices.overwrite(count_field, number_bytes(count));
        splices.overwrite(symbols_field, moved(symbols)?.to_le_bytes());
        splices.overwrite(table, bytes_of_slice(&sections));
        splices.insert(table_end, Piece::New(bytes_of_slice(&added).into()));
        for (body, start) in bodies.iter().zip(starts) {
            let value = symbols + body.symbol * symbol_len + offset_of!(ImageSymbol, value);
            splices.overwrite(value, local(start, number, FUNCTION_TYPE));
        }
        splices.insert(symbols, Piece::New(contents.into()));
        Ok(())
    }
}

/// The header of a section that starts a cache line, and has no bytes in the file yet.
fn section(name: [u8; 8], len: usize, flags: pe::SectionFlags) -> ImageSectionHeader {
    ImageSectionHeader {
        name,
        virtual_size: U32::new(LE, 0),
        virtual_address: U32::new(LE, 0),
        size_of_raw_data: U32::new(LE, len as u32),
        pointer_to_raw_data: U32::new(LE, 0),
        pointer_to_relocations: U32::new(LE, 0),
        pointer_to_linenumbers: U32::new(LE, 0),
        number_of_relocations: U16::new(LE, 0),
        number_of_linenumbers: U16::new(LE, 0),
        characteristics: U32::new(LE, flags.with_align(pe::IMAGE_SCN_ALIGN_64BYTES)),
    }
}
