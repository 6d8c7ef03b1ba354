//! Identifiers from the names in shaders, which in SPIR-V may be any text.

use std::format;
use std::string::String;

/// Returns `name` with only letters, digits and `_`, and no digit first. WGSL's letters are Rust's and
/// C's too. Any other that is not ASCII is written as its number.
pub(super) fn identifier(name: &str, is_wgsl: bool) -> String {
    let mut text = String::new();
    for letter in name.chars() {
        if letter.is_ascii_alphanumeric() || is_wgsl && letter.is_alphabetic() {
            text.push(letter);
        } else if letter.is_ascii() {
            text.push('_');
        } else {
            text += &format!("u{:04x}", u32::from(letter));
        }
    }
    if text.chars().all(|letter| letter == '_') {
        text.insert_str(0, "unnamed");
    } else if text.starts_with(char::is_numeric) {
        text.insert(0, '_');
    }
    text
}

pub(super) fn snake_case(name: &str) -> String {
    let (mut text, mut follows_small) = (String::new(), false);
    for letter in name.chars() {
        if letter.is_uppercase() && follows_small {
            text.push('_');
        }
        if letter != '_' || !text.ends_with('_') {
            text.extend(letter.to_lowercase());
        }
        follows_small = letter.is_lowercase() || letter.is_numeric();
    }
    text
}

pub(super) fn camel_case(name: &str) -> String {
    let words = name.split('_').flat_map(|word| {
        word.chars().take(1).flat_map(char::to_uppercase).chain(word.chars().skip(1))
    });
    identifier(&words.collect::<String>(), true)
}
