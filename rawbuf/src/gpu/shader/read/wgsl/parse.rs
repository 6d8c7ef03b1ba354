//! From the bytes of plain WGSL to its contents.

use std::string::{String, ToString};
use std::vec::Vec;
use std::{format, thread};

use encoding_rs::UTF_8;
use naga::SourceLocation;
use naga::front::wgsl::parse_str;
use naga::valid::{Capabilities, ValidationFlags, Validator};

use super::naga_31::from_naga;
use super::source::{Facts, Source};
use super::tokens;
use crate::gpu::layout::error::{LayoutError, LayoutErrorKind};
use crate::gpu::shader::read::contents::{Contents, syntax};

/// Enough for an unoptimized naga at the limits. Only the pages that it touches take memory.
const PARSER_STACK: usize = 256 << 20;

/// UTF-8, or UTF-16 with a byte-order mark, as Windows tools save it.
pub(crate) fn decode(bytes: &[u8]) -> String {
    normalize(&UTF_8.decode(bytes).0)
}

fn located(location: Option<SourceLocation>, message: String) -> LayoutError {
    syntax(message).at(location.map(|at| (at.line_number, at.line_position)))
}

/// Drops a byte-order mark, and ends lines with line feeds, which are all that naga counts.
pub(crate) fn normalize(source: &str) -> String {
    source.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n")
}

pub(crate) fn on_large_stack(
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

/// Reads plain WGSL that is within the limits. A composer's output is not `is_users`: its lines mean
/// nothing, and it is not validated, since definitions that no layout needs may be missing.
pub(super) fn parse(
    source: &str,
    is_users: bool,
    has_naga_offsets: Option<bool>,
) -> Result<Contents, LayoutError> {
    let (source, mut warnings) = without_unknown_extensions(source);
    let (source, facts) = (&*source, Facts::of(&source));
    // A probe fails for a value that no concrete type holds.
    let [integers, values] = facts.probes();
    let mut attempts = Vec::from([integers.clone() + &values, integers]);
    attempts.dedup();
    let probed = attempts
        .iter()
        .filter(|probes| !probes.is_empty())
        .find_map(|probes| parse_str(&format!("{source}{probes}")).ok());
    let module = match probed {
        Some(module) => module,
        None => parse_str(source).map_err(|error| {
            located(error.location(source).filter(|_| is_users), error.message().into())
        })?,
    };
    // naga would refuse what an unknown extension allows, and the `bool`s in Slang's buffers.
    if is_users && warnings.is_empty() && !from_naga::is_from_slang(&module, &facts) {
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
    let source = Source { facts: &facts, located: is_users.then_some(source), has_naga_offsets };
    let mut contents = from_naga::read(&module, Some(source));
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
