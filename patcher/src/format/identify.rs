//! Tells what a file is from its first bytes.

pub(crate) enum Container {
    Elf,
    Archive,
    Bitcode,
    /// Machine code that the patcher does not handle, described.
    Foreign(&'static str),
    /// No machine code, described.
    Other(&'static str),
}

pub(crate) fn identify(bytes: &[u8]) -> Container {
    match bytes {
        [] => Container::Other("empty"),
        [0x7f, b'E', b'L', b'F', ..] => Container::Elf,
        _ if bytes.starts_with(b"!<arch>\n") || bytes.starts_with(b"!<thin>\n") => {
            Container::Archive
        }
        [b'B', b'C', 0xc0, 0xde, ..] | [0xde, 0xc0, 0x17, 0x0b, ..] => Container::Bitcode,
        [0, b'a', b's', b'm', ..] => Container::Foreign("a WebAssembly (wasm) module"),
        [b'M', b'Z', ..] => Container::Foreign("a Windows PE image"),
        [0x64, 0x86 | 0xaa, ..] | [0x4c, 0x01, ..] | [0, 0, 0xff, 0xff, ..] => {
            Container::Foreign("a Windows COFF object")
        }
        [0xce | 0xcf, 0xfa, 0xed, 0xfe, ..] | [0xfe, 0xed, 0xfa, 0xce | 0xcf, ..] => {
            Container::Foreign("a Mach-O file")
        }
        [0xca, 0xfe, 0xba, 0xbe | 0xbf, ..] => {
            Container::Foreign("a universal Mach-O file or a Java class")
        }
        [b'#', b'!', ..] => Container::Other("a script"),
        _ if bytes
            .iter()
            .take(512)
            .all(|byte| !byte.is_ascii_control() || byte.is_ascii_whitespace()) =>
        {
            Container::Other("text, such as source code or a linker script")
        }
        _ => Container::Other("data of an unknown format"),
    }
}
