//! Tells plain WGSL from its extensions, and hands each to its reader.

use std::format;
use std::path::Path;

use super::parse::parse;
use super::tokens::unknown_directive;
use super::{limits, tokens};
use crate::gpu::layout::error::LayoutError;
use crate::gpu::shader::read::contents::{Contents, syntax};
use crate::gpu::shader::read::files::Settings;

/// An extension of WGSL that has imports and conditions.
#[derive(Clone, Copy)]
enum Dialect {
    NagaOil,
    Wesl,
}

impl Dialect {
    fn of(source: &str) -> Option<Self> {
        let tokens = tokens::split(source);
        let is_wesl = |pair: &[&str]| matches!(pair, ["import", _] | ["@", "if"] | [":", ":"]);
        if tokens.contains(&"#") {
            Some(Self::NagaOil)
        } else {
            tokens.windows(2).any(is_wesl).then_some(Self::Wesl)
        }
    }

    fn refusal(self) -> LayoutError {
        let (form, feature) = match self {
            Self::NagaOil => ("naga_oil's `#`", "naga-oil"),
            Self::Wesl => ("WESL's", "wesl"),
        };
        syntax(format!(
            "it has imports or conditions, in {form} form; load it from a file, with rawbuf's feature `{feature}`, or pass the composed shader"
        ))
    }
}

/// Reads the file at `path`, with whatever it imports.
#[cfg_attr(not(any(feature = "wesl", feature = "naga-oil")), expect(unused_variables))]
pub(crate) fn compose(
    settings: &Settings,
    path: &Path,
    source: &str,
) -> Result<Contents, LayoutError> {
    limits::check(source)?;
    match Dialect::of(source) {
        #[cfg(feature = "naga-oil")]
        Some(Dialect::NagaOil) => super::oil::compose(settings, path, source),
        #[cfg(feature = "wesl")]
        Some(Dialect::Wesl) => {
            let composed =
                super::wesl::compose(settings, path, source).map_err(super::imports::with_advice);
            // Both dialects name an item by its full path, with no import.
            #[cfg(feature = "naga-oil")]
            if composed.is_err()
                && !tokens::split(source)
                    .windows(2)
                    .any(|pair| matches!(pair, ["import", _] | ["@", "if"]))
            {
                return super::oil::compose(settings, path, source).or(composed);
            }
            composed
        }
        #[allow(unreachable_patterns)]
        Some(dialect) => {
            Err(unknown_directive(source, &|name| settings.definitions.contains_key(name))
                .unwrap_or(dialect.refusal()))
        }
        None => parse(source, true, settings.has_naga_offsets),
    }
}

pub(crate) fn read(source: &str) -> Result<Contents, LayoutError> {
    limits::check(source)?;
    parse(source, true, None).map_err(|error| {
        unknown_directive(source, &|_| false)
            .or(Dialect::of(source).map(Dialect::refusal))
            .unwrap_or(error)
    })
}
