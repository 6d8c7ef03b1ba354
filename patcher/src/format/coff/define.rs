//! Gives an object's undefined symbols bodies, in one added section.
//!
//! The symbols become local. To be shared, each would have to follow its section's symbol in the
//! table, and every index would shift. A body is a leaf, for which Windows wants no unwind data.

use std::mem::offset_of;

use object::coff::CoffHeader;
use object::pe::{
    self, AnonObjectHeaderBigobj, ImageFileHeader, ImageSectionHeader, ImageSymbol, ImageSymbolEx,
};
use object::pod::{bytes_of, bytes_of_slice};
use object::{U16, U32};

use super::{Coff, Header, LE};
use crate::error::Refusal;
use crate::format::NewBody;
use crate::format::binary::{join, offset_in};
use crate::splice::{Piece, Splices};

/// Linkers put it into `.text`.
const SECTION_NAME: [u8; 8] = *b".text$rb";
const MOST_SECTIONS: usize = 0xfeff;
const FUNCTION_TYPE: u16 = 0x20;

impl Coff<'_> {
    pub(crate) fn define(
        &self,
        bodies: &[NewBody<'_>],
        splices: &mut Splices,
    ) -> Result<(), Refusal> {
        let number = self.sections.len() + 1;
        let (symbols, symbol_len, number_len, count_field, symbols_field) = match self.header {
            Header::Object(_) if number > MOST_SECTIONS => {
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

        // The table gains an entry, and the code goes in before the symbols.
        let (code, starts) = join(bodies);
        let moved = |offset: usize| {
            let shift =
                size_of::<ImageSectionHeader>() + if offset >= symbols { code.len() } else { 0 };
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
        let flags = pe::IMAGE_SCN_CNT_CODE | pe::IMAGE_SCN_MEM_EXECUTE | pe::IMAGE_SCN_MEM_READ;
        let added = ImageSectionHeader {
            name: SECTION_NAME,
            virtual_size: U32::new(LE, 0),
            virtual_address: U32::new(LE, 0),
            size_of_raw_data: U32::new(LE, code.len() as u32),
            pointer_to_raw_data: U32::new(LE, moved(symbols)? - code.len() as u32),
            pointer_to_relocations: U32::new(LE, 0),
            pointer_to_linenumbers: U32::new(LE, 0),
            number_of_relocations: U16::new(LE, 0),
            number_of_linenumbers: U16::new(LE, 0),
            characteristics: U32::new(LE, flags.with_align(pe::IMAGE_SCN_ALIGN_64BYTES)),
        };
        let number = &(number as u32).to_le_bytes()[..number_len];
        splices.overwrite(count_field, number);
        splices.overwrite(symbols_field, moved(symbols)?.to_le_bytes());
        splices.overwrite(table, bytes_of_slice(&sections));
        splices.insert(table_end, Piece::New(bytes_of(&added).into()));
        for (body, start) in bodies.iter().zip(starts) {
            let fields = [
                &(start as u32).to_le_bytes()[..],
                number,
                &FUNCTION_TYPE.to_le_bytes(),
                &[pe::IMAGE_SYM_CLASS_STATIC.0],
            ];
            splices.overwrite(
                symbols + body.symbol * symbol_len + offset_of!(ImageSymbol, value),
                fields.concat(),
            );
        }
        splices.insert(symbols, Piece::New(code.into()));
        Ok(())
    }
}
