//! The record in each variant, as docs/site-record.md specifies it.

use proc_macro2::Ident;
use syn::ext::IdentExt;

const IDENTITY: u32 = u32::from_le_bytes([b'r', b'k', 0xf5, 1]);
/// The most bytes of a name, and of a file's path.
const LONGEST: usize = 200;

/// Returns the text of a kernel's records: its name, a zero byte, and its file and line.
pub fn text(name: &Ident) -> Vec<u8> {
    let span = name.span().unwrap();
    let (name, file) = (name.unraw().to_string(), span.file());
    let name = &name[..name.floor_char_boundary(LONGEST)];
    let file = &file[file.ceil_char_boundary(file.len().saturating_sub(LONGEST))..];
    format!("{name}\0{file}:{}", span.line()).into_bytes()
}

/// Returns the assembly for a record, and for a jump over it. Each word is the displacement of a
/// `nop dword ptr [rax + ...]`, given as bytes because an assembler would shorten a small one.
/// The operand `role` completes the description.
pub fn assembly(promises: u8, text: &[u8]) -> String {
    let description =
        format!("({:#x} + {{role}})", u32::from(promises) << 8 | (text.len() as u32) << 16);
    let text = text
        .chunks(4)
        .map(|bytes| bytes.iter().rfold(0, |word, byte| word << 8 | u32::from(*byte)));
    let nops: String =
        [IDENTITY.to_string(), description.clone(), format!("0xffffffff - {description}")]
            .into_iter()
            .chain(text.map(|word| word.to_string()))
            .map(|word| format!(".byte 0x0f, 0x1f, 0x80\n.long {word}\n"))
            .collect();
    format!("jmp 2f\n{nops}2:")
}
