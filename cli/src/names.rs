//! Symbols as their authors wrote them.

pub fn demangle(symbol: &str) -> String {
    if let Ok(rust) = rustc_demangle::try_demangle(symbol) {
        return format!("{rust:#}");
    }
    // Without the prefix, a C function named `f` would read as the type `float`.
    let cpp =
        symbol.starts_with("_Z").then(|| cpp_demangle::Symbol::new(symbol).ok()?.demangle().ok());
    cpp.flatten().unwrap_or_else(|| symbol.to_owned())
}

/// Demangles every word of a place such as `util.o: _Z5stagev at .text 0x40`.
pub fn demangle_words(place: &str) -> String {
    place.split(' ').map(demangle).collect::<Vec<_>>().join(" ")
}
