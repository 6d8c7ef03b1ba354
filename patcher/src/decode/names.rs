//! Functions as their authors name them.

/// A Rust or C++ symbol as its author wrote it, without a hash. Any other comes back as it is.
/// It needs the feature `inspect`.
pub fn demangle(symbol: &str) -> String {
    if let Ok(rust) = rustc_demangle::try_demangle(symbol) {
        return format!("{rust:#}");
    }
    // Without the prefix, a C function named `f` would read as the type `float`.
    let cpp =
        symbol.starts_with("_Z").then(|| cpp_demangle::Symbol::new(symbol).ok()?.demangle().ok());
    cpp.flatten().unwrap_or_else(|| symbol.to_owned())
}

/// Whether a symbol is the rarely run part that a compiler has split off a function.
pub(crate) fn is_cold_part(symbol: &str) -> bool {
    symbol.trim_end_matches(|last: char| last.is_ascii_digit() || last == '.').ends_with(".cold")
}

/// The path of a demangled name: no result type, generic arguments, parameters or compiler's suffix.
/// `<Type as Trait>::method` becomes `Type::method`.
fn path_of(name: &str) -> String {
    let name = name.replace("(anonymous namespace)::", "").replace("->", "");
    let name = match name.strip_prefix('<') {
        Some(rest) => rest.replacen(" as ", "<", 1),
        None => name,
    };
    let (mut path, mut depth) = (String::new(), 0_u32);
    for character in name.chars() {
        match character {
            '<' => depth += 1,
            '>' => depth = depth.saturating_sub(1),
            '(' | '.' | '[' if depth == 0 => break,
            ' ' if depth == 0 => path.clear(),
            _ => {
                if depth == 0 {
                    path.push(character);
                }
            }
        }
    }
    path.trim_end_matches("::").replace("::::", "::")
}

/// MSVC's `?name@inner@outer@@...` as `outer::inner::name`.
fn microsoft_path(symbol: &str) -> Option<String> {
    let (path, _) = symbol.strip_prefix('?')?.split_once("@@")?;
    Some(path.rsplit('@').collect::<Vec<_>>().join("::"))
}

/// Whether `text` fits a pattern in which `*` stands for any text.
pub(crate) fn fits(pattern: &str, text: &str) -> bool {
    let Some((first, rest)) = pattern.split_once('*') else { return pattern == text };
    let (middle, last) = rest.rsplit_once('*').unwrap_or(("", rest));
    let between = text.strip_prefix(first).and_then(|text| text.strip_suffix(last));
    middle.split('*').fold(between, |text, part| Some(text?.split_once(part)?.1)).is_some()
}

/// The ways to name one symbol.
pub(crate) struct Names<'a> {
    symbol: &'a str,
    pub full: String,
    pub path: String,
}

impl<'a> Names<'a> {
    pub(crate) fn of(symbol: &'a str) -> Self {
        let full = demangle(symbol);
        Self { symbol, path: microsoft_path(symbol).unwrap_or_else(|| path_of(&full)), full }
    }

    /// Whether `asked` is a whole name or, unless it starts with `::`, the end of one from any `::` on.
    pub(crate) fn answers_to(&self, asked: &str) -> bool {
        let is_end =
            |name: &&str| name.strip_suffix(asked).is_some_and(|start| start.ends_with("::"));
        let names = [self.symbol, &self.full, &self.path];
        names.contains(&asked.strip_prefix("::").unwrap_or(asked)) || names.iter().any(is_end)
    }

    /// Whether `pattern` is this name, or a crate or namespace that holds it. A `*` stands for any text.
    pub(crate) fn matches(&self, pattern: &str) -> bool {
        // A method is also in the crate of the trait that it implements.
        let of_trait = self.full.split_once(" as ").filter(|_| self.full.starts_with('<'));
        let names = [self.symbol, &self.full, &self.path, of_trait.map_or("", |parts| parts.1)];
        let inside = format!("{}::*", pattern.trim_end_matches("::"));
        self.answers_to(pattern)
            || names.iter().any(|name| fits(pattern, name) || fits(&inside, name))
    }

    /// Returns the crate or the outermost namespace, or else the first word, as `ZSTD` is of `ZSTD_compress`.
    pub(crate) fn group(&self) -> String {
        match self.path.split_once("::") {
            // An intrinsic that was not inlined should not excuse all of `core`.
            Some(("core", rest)) if rest.starts_with("core_arch::") => "core::core_arch".into(),
            Some((outermost, _)) => outermost.trim_start_matches(['&', '*']).into(),
            None => {
                let start = self.path.len() - self.path.trim_start_matches('_').len();
                let end = self.path[start..].find('_').map(|len| start + len);
                end.map_or(self.path.clone(), |end| format!("{}_*", &self.path[..end]))
            }
        }
    }

    /// Returns how similar the last segments of the two paths are, from 0 to 1.
    pub(crate) fn likeness(&self, asked: &str) -> f64 {
        let last = |path: &str| {
            path.rsplit("::").next().unwrap_or_default().chars().take(200).collect::<String>()
        };
        strsim::jaro_winkler(&last(&self.path), &last(&path_of(asked)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_drops_all_but_the_names() {
        for (name, path) in [
            ("game::step::<f32, fn() -> u8>", "game::step"),
            ("<game::World<T> as core::ops::Drop>::drop", "game::World::drop"),
            ("<game::World>::step", "game::World::step"),
            (
                "float ns::(anonymous namespace)::dot<float, 4>(float const*) [clone .isra.0]",
                "ns::dot",
            ),
            ("scale.constprop.0", "scale"),
        ] {
            assert_eq!(path_of(name), path);
        }
        let names = Names::of("_ZN6memchr4arch4avx24find17h0123456789abcdefE");
        assert!(
            ["memchr", "memchr::arch::", "*avx2*", "m*::a*::f*d", "avx2::find"]
                .iter()
                .all(|pattern| names.matches(pattern))
        );
        assert!(
            !["mem", "arch", "*sse*", "memchr::arch::avx"]
                .iter()
                .any(|pattern| names.matches(pattern))
        );
        assert_eq!([names.group(), Names::of("__memcpy_avx").group()], ["memchr", "__memcpy_*"]);
        assert_eq!(Names::of("?dot@math@ns@@YAMPEBM@Z").path, "ns::math::dot");
    }
}
