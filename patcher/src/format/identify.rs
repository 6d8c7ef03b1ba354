//! Tells what a file is from its first bytes.

use object::pe::ANON_OBJECT_HEADER_BIGOBJ_CLASS_ID;

#[derive(Clone, Copy)]
pub(crate) enum Format {
    Elf,
    /// An object, or a PE image.
    Coff,
    MachO,
}

pub(crate) enum Container {
    Binary(Format),
    Archive,
    Universal,
    /// A compiler's intermediate code. This and the variants below hold a description for messages.
    Bitcode(&'static str),
    /// Machine code that the patcher does not handle.
    Foreign(&'static str),
    /// A file that holds no machine code.
    Other(&'static str),
}

pub(crate) fn identify(bytes: &[u8]) -> Container {
    if bytes.starts_with(b"!<arch>\n") || bytes.starts_with(b"!<thin>\n") {
        return Container::Archive;
    }
    match bytes {
        [] => Container::Other("empty"),
        [0x7f, b'E', b'L', b'F', ..] => Container::Binary(Format::Elf),
        [b'B', b'C', 0xc0, 0xde, ..] | [0xde, 0xc0, 0x17, 0x0b, ..] => {
            Container::Bitcode("LLVM bitcode")
        }
        [0, b'a', b's', b'm', ..] => Container::Foreign("a WebAssembly (wasm) module"),
        [0, 0, 0xff, 0xff, 0, 0, ..] => Container::Other("a member of an import library"),
        [0, 0, 0xff, 0xff, ..]
            if bytes.get(12..28) != Some(&ANON_OBJECT_HEADER_BIGOBJ_CLASS_ID.0) =>
        {
            Container::Bitcode("intermediate code from MSVC's /GL")
        }
        [b'M', b'Z', ..] | [0x64, 0x86 | 0xaa, ..] | [0, 0, 0xff, 0xff, ..] => {
            Container::Binary(Format::Coff)
        }
        [0x4c | 0xc4, 0x01, ..] => Container::Foreign("a 32-bit COFF object"),
        [0x41 | 0x4e, 0xa6, ..] => Container::Foreign("a COFF object for ARM64EC"),
        [0xcf, 0xfa, 0xed, 0xfe, ..] => Container::Binary(Format::MachO),
        [0xce, 0xfa, 0xed, 0xfe, ..] => Container::Foreign("a 32-bit Mach-O file"),
        [0xfe, 0xed, 0xfa, 0xce | 0xcf, ..] => Container::Foreign("a big-endian Mach-O file"),
        // A Java class has the same magic. Its version, 45 or more, lies where the slice count is.
        [0xca, 0xfe, 0xba, 0xbe | 0xbf, 0, 0, 0, ..45, ..] => Container::Universal,
        [0xca, 0xfe, 0xba, 0xbe | 0xbf, ..] => {
            Container::Other("a Java class, or a universal file that counts over 44 slices")
        }
        [b'#', b'!', ..] => Container::Other("a script"),
        _ => Container::Other(describe_unknown(bytes)),
    }
}

/// Describes a file that has no known magic number.
fn describe_unknown(bytes: &[u8]) -> &'static str {
    let is_text =
        bytes.iter().take(512).all(|byte| !byte.is_ascii_control() || byte.is_ascii_whitespace());
    if is_text {
        "text, such as source code or a linker script"
    } else {
        "data of an unknown format"
    }
}
