//! WGSL, through naga.
#![allow(clippy::duplicate_mod)]

mod limits;
#[cfg(any(feature = "wesl", feature = "naga-oil"))]
mod modules;
#[cfg(feature = "naga-oil")]
mod oil;
mod source;
mod tokens;
#[cfg(feature = "wesl")]
mod wesl;

#[path = "."]
mod naga_31 {
    use ::naga;
    #[path = "module.rs"]
    pub(super) mod module;
}

#[cfg(feature = "naga-30")]
#[path = "."]
mod naga_30 {
    use ::naga_30 as naga;
    #[path = "module.rs"]
    pub(super) mod module;
}

use std::char::REPLACEMENT_CHARACTER;
use std::path::Path;
use std::string::{String, ToString};
use std::vec::Vec;
use std::{format, thread};

use encoding_rs::UTF_8;
use naga::SourceLocation;
use naga::front::wgsl::parse_str;
use naga::valid::{Capabilities, ValidationFlags, Validator};

use super::{Contents, ShaderLoader, syntax, wrappers};
use crate::gpu::{LayoutError, LayoutErrorKind};
use source::{Facts, probe_name};

/// Reads a module that is already composed. Without its source, no constants are known, and nothing
/// is compared with the specification.
#[cfg(feature = "naga-31")]
impl TryFrom<&naga::Module> for super::Shader {
    type Error = LayoutError;

    fn try_from(module: &naga::Module) -> Result<Self, LayoutError> {
        Self::new(naga_31::module::read(module, None, None))
    }
}

/// Reads a module that is already composed, as by naga_oil 0.23.
#[cfg(feature = "naga-30")]
impl TryFrom<&::naga_30::Module> for super::Shader {
    type Error = LayoutError;

    fn try_from(module: &::naga_30::Module) -> Result<Self, LayoutError> {
        Self::new(naga_30::module::read(module, None, None))
    }
}

/// Enough for an unoptimized naga at the limits. Only the pages that it touches take memory.
const PARSER_STACK: usize = 256 << 20;

/// UTF-8, or UTF-16 with a byte-order mark, as Windows tools save it.
pub(super) fn decode(bytes: &[u8]) -> Result<String, LayoutError> {
    let (text, encoding, is_malformed) = UTF_8.decode(bytes);
    // Half a unit at the end of UTF-16, such as a line feed that `echo` appended, is ignored.
    let has_half_unit = encoding != UTF_8 && bytes.len() % 2 == 1;
    let text = if has_half_unit { text.trim_end_matches(REPLACEMENT_CHARACTER) } else { &text };
    match text.split_once(REPLACEMENT_CHARACTER) {
        Some((valid, _)) if is_malformed => {
            let wanted = if encoding == UTF_8 { "UTF-8; save it as that" } else { "UTF-16" };
            Err(syntax(format!("{}: it is not valid {wanted}", valid.matches('\n').count() + 1)))
        }
        _ => Ok(normalize(text)),
    }
}

fn located(location: Option<SourceLocation>, message: String) -> LayoutError {
    match location {
        Some(at) => syntax(format!("{}:{}: {message}", at.line_number, at.line_position)),
        None => syntax(message),
    }
}

/// Drops a byte-order mark, and ends lines with line feeds, which are all that naga counts.
pub(super) fn normalize(source: &str) -> String {
    source.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n")
}

pub(super) fn on_large_stack(
    parse: impl Fn() -> Result<Contents, LayoutError> + Sync,
) -> Result<Contents, LayoutError> {
    let worker = thread::Builder::new().stack_size(PARSER_STACK);
    thread::scope(|scope| match worker.spawn_scoped(scope, &parse) {
        Ok(worker) => worker.join().unwrap_or_else(|_| Err(syntax("the WGSL parser failed on it"))),
        Err(error) if error.kind() == std::io::ErrorKind::Unsupported => parse(),
        Err(error) => Err(LayoutError::new(
            LayoutErrorKind::Limit,
            format!("cannot start the parser: {error}"),
        )),
    })
}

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
pub(super) fn compose(
    loader: &ShaderLoader,
    path: &Path,
    source: &str,
) -> Result<Contents, LayoutError> {
    limits::check(source)?;
    match Dialect::of(source) {
        #[cfg(feature = "naga-oil")]
        Some(Dialect::NagaOil) => oil::compose(loader, path, source).map_err(modules::with_advice),
        #[cfg(feature = "wesl")]
        Some(Dialect::Wesl) => wesl::compose(loader, path, source).map_err(modules::with_advice),
        #[allow(unreachable_patterns)]
        Some(dialect) => Err(dialect.refusal()),
        None => parse(source, true),
    }
}

pub(super) fn read(source: &str) -> Result<Contents, LayoutError> {
    limits::check(source)?;
    parse(source, true).map_err(|error| Dialect::of(source).map_or(error, Dialect::refusal))
}

/// Reads plain WGSL that is within the limits. A composer's output is not `is_users`: its lines mean
/// nothing, and it is not validated, since definitions that no layout needs may be missing.
fn parse(source: &str, is_users: bool) -> Result<Contents, LayoutError> {
    let (source, mut warnings) = without_unknown_extensions(source);
    let (source, facts) = (&*source, Facts::of(&source));
    let expressions = facts.expressions().into_iter().enumerate();
    let probes: String = expressions
        .map(|(index, text)| format!("\nconst {} = u32({text});", probe_name(index)))
        .collect();
    let probed =
        if probes.is_empty() { None } else { parse_str(&format!("{source}{probes}")).ok() };
    let module = match probed {
        Some(module) => module,
        None => parse_str(source).map_err(|error| {
            located(error.location(source).filter(|_| is_users), error.message().into())
        })?,
    };
    // naga would refuse what an unknown extension allows, and the `bool`s in Slang's buffers.
    let is_from_slang = module
        .types
        .iter()
        .filter_map(|(_, ty)| ty.name.as_deref())
        .any(wrappers::is_numbered_by_slang);
    if is_users && warnings.is_empty() && !is_from_slang {
        Validator::new(ValidationFlags::all(), Capabilities::all()).validate(&module).map_err(
            |error| {
                let causes = core::iter::successors(
                    Some(error.as_inner() as &dyn core::error::Error),
                    |cause| cause.source(),
                );
                located(
                    error.location(source),
                    causes.map(ToString::to_string).collect::<Vec<_>>().join(": "),
                )
            },
        )?;
    }
    let mut contents = naga_31::module::read(&module, Some(&facts), is_users.then_some(source));
    contents.warnings.append(&mut warnings);
    Ok(contents)
}

/// Takes the extensions that naga does not know out of `enable` and `requires` directives, and returns
/// a warning for each.
fn without_unknown_extensions(source: &str) -> (String, Vec<String>) {
    /// WGSL and naga together have about twenty.
    const MOST_NAMES: usize = 64;
    let (tokens, mut edits, mut warnings) = (tokens::split(source), Vec::new(), Vec::new());
    let is_directive =
        |statement: &&[&str]| matches!(statement, ["enable" | "requires" | "diagnostic", .., ";"]);
    for directive in
        tokens.split_inclusive(|token| *token == ";").take_while(is_directive).take(MOST_NAMES)
    {
        let [kind @ ("enable" | "requires"), names @ .., _] = directive else { continue };
        let names = names.iter().filter(|name| **name != ",").take(MOST_NAMES);
        let (known, unknown): (Vec<&str>, Vec<&str>) =
            names.partition(|name| parse_str(&format!("{kind} {name};")).is_ok());
        if !unknown.is_empty() {
            let rest = if known.is_empty() {
                String::new()
            } else {
                format!("{kind} {};", known.join(", "))
            };
            edits.push((tokens::text(source, directive), rest));
            warnings.extend(unknown.iter().map(|name| format!("naga, which wgpu uses, does not know `{kind} {name}`, so the shader's code is not checked")));
        }
    }
    (tokens::replaced(source, &edits), warnings)
}
