//! `@file` arguments, as the GNU tools read them, and as rustc writes them for Microsoft's.

use std::ffi::OsString;
use std::fs;

/// The limit on nested response files. No real build reaches it, and it stops a file that names
/// itself.
const MAX_DEPTH: usize = 16;

/// Replaces each `@file` with the arguments in that file. If the file cannot be read, the argument
/// stays as it is.
pub(super) fn expand(arguments: &[OsString]) -> Vec<OsString> {
    let mut expanded = Vec::new();
    expand_into(&mut expanded, arguments.to_vec(), 0);
    expanded
}

fn expand_into(expanded: &mut Vec<OsString>, arguments: Vec<OsString>, depth: usize) {
    for argument in arguments {
        let path =
            if depth < MAX_DEPTH { argument.as_encoded_bytes().strip_prefix(b"@") } else { None };
        match path.and_then(|path| fs::read(os_string(path.to_vec())).ok()) {
            Some(text) => expand_into(
                expanded,
                words_of(&text).into_iter().map(os_string).collect(),
                depth + 1,
            ),
            None => expanded.push(argument),
        }
    }
}

/// Splits a response file into arguments. A file for Microsoft's linker is UTF-16, with one quoted
/// argument on each line, and its backslashes escape only quotes.
fn words_of(file: &[u8]) -> Vec<Vec<u8>> {
    let Some(utf16) = file.strip_prefix(&[0xff, 0xfe]) else { return split(file) };
    let units: Vec<u16> =
        utf16.as_chunks().0.iter().map(|unit| u16::from_le_bytes(*unit)).collect();
    let unquoted = |line: &str| {
        line.strip_prefix('"')
            .and_then(|line| line.strip_suffix('"'))
            .unwrap_or(line)
            .replace("\\\"", "\"")
    };
    String::from_utf16_lossy(&units).lines().map(|line| unquoted(line).into_bytes()).collect()
}

/// Splits at white space, except inside quotes or after a backslash.
pub(super) fn split(text: &[u8]) -> Vec<Vec<u8>> {
    let mut words = Vec::new();
    let mut word: Option<Vec<u8>> = None;
    let mut quote = None;
    let mut bytes = text.iter().copied();
    while let Some(byte) = bytes.next() {
        if byte == b'\\' {
            word.get_or_insert_default().extend(bytes.next());
        } else if quote == Some(byte) {
            quote = None;
        } else if quote.is_none() && matches!(byte, b'"' | b'\'') {
            quote = Some(byte);
            word.get_or_insert_default();
        } else if quote.is_none() && byte.is_ascii_whitespace() {
            words.extend(word.take());
        } else {
            word.get_or_insert_default().push(byte);
        }
    }
    words.extend(word);
    words
}

pub(super) fn os_string(bytes: Vec<u8>) -> OsString {
    #[cfg(unix)]
    return std::os::unix::ffi::OsStringExt::from_vec(bytes);
    #[cfg(not(unix))]
    return String::from_utf8_lossy(&bytes).into_owned().into();
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quotes_and_backslashes_keep_a_word_whole() {
        let words = split(b"-o\r\nmy\\ app \"it's \\\"x\\\"\" '' a'b c'd");
        assert_eq!(words, [&b"-o"[..], b"my app", b"it's \"x\"", b"", b"ab cd"]);
    }

    #[test]
    fn a_file_for_microsoft_keeps_its_backslashes() {
        let text = "\u{feff}\"/OUT:C:\\my app\\a.exe\"\n\"x\\\"y\"\n";
        let file: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
        assert_eq!(words_of(&file), [&b"/OUT:C:\\my app\\a.exe"[..], b"x\"y"]);
    }

    #[test]
    fn a_file_that_names_itself_ends() {
        let folder = tempfile::tempdir().unwrap();
        let argument = format!("@{}", folder.path().join("args").display());
        fs::write(&argument[1..], format!("x {argument}")).unwrap();
        assert_eq!(expand(&[argument.into()]).len(), MAX_DEPTH + 1);
    }
}
