//! WGSL, through naga.

use std::char::REPLACEMENT_CHARACTER;
use std::collections::HashMap;
use std::string::{String, ToString};
use std::vec::Vec;
use std::{format, thread};

use encoding_rs::UTF_8;
use naga::valid::{Capabilities, ValidationFlags, Validator};
use naga::{AddressSpace, ArraySize, Handle, Module, ScalarKind, SourceLocation, Type, TypeInner};

use super::{Block, Space, syntax};
use crate::gpu::layout::MAX_DEPTH;
use crate::gpu::{Layout, LayoutError, LayoutErrorKind, LayoutKind, Member, ScalarType};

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
        _ => Ok(text.into()),
    }
}

fn located(location: Option<SourceLocation>, message: String) -> LayoutError {
    match location {
        Some(at) => syntax(format!("{}:{}: {message}", at.line_number, at.line_position)),
        None => syntax(message),
    }
}

pub(super) fn blocks(source: &str) -> Result<Vec<Block>, LayoutError> {
    // naga counts only line feeds.
    let source = &source.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
    super::wgsl_limits::check(source)?;
    let worker = thread::Builder::new().stack_size(PARSER_STACK);
    thread::scope(|scope| match worker.spawn_scoped(scope, || parse(source)) {
        Ok(worker) => worker.join().unwrap_or_else(|_| Err(syntax("the WGSL parser failed on it"))),
        Err(error) if error.kind() == std::io::ErrorKind::Unsupported => parse(source),
        Err(error) => Err(LayoutError::new(
            LayoutErrorKind::Limit,
            format!("cannot start the parser: {error}"),
        )),
    })
}

fn parse(source: &str) -> Result<Vec<Block>, LayoutError> {
    let module = naga::front::wgsl::parse_str(source)
        .map_err(|error| located(error.location(source), error.message().into()))?;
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

    let mut types = Types { module: &module, known: HashMap::new() };
    let mut blocks = Vec::new();
    for (handle, variable) in module.global_variables.iter() {
        let space = match variable.space {
            AddressSpace::Uniform => Space::Uniform,
            AddressSpace::Storage { .. } => Space::Storage,
            AddressSpace::Immediate => Space::PushConstant,
            _ => continue,
        };
        let name = variable.name.clone().unwrap_or_default();
        let layout = types.layout(variable.ty, 0).map_err(|error| {
            let at = module.global_variables.get_span(handle).location(source);
            error.prefixed(format_args!("{}:{}: `{name}`: ", at.line_number, at.line_position))
        })?;
        let binding = variable.binding.as_ref().map(|binding| (binding.group, binding.binding));
        blocks.push(Block { name, space, binding, layout });
    }
    Ok(blocks)
}

struct Types<'a> {
    module: &'a Module,
    known: HashMap<Handle<Type>, Layout>,
}

impl Types<'_> {
    fn layout(&mut self, handle: Handle<Type>, depth: usize) -> Result<Layout, LayoutError> {
        if let Some(known) = self.known.get(&handle) {
            return Ok(known.clone());
        }
        LayoutError::within("levels of nesting", depth, MAX_DEPTH)?;
        let Type { name, inner } = &self.module.types[handle];
        let kind = match *inner {
            TypeInner::Scalar(scalar) | TypeInner::Atomic(scalar) => {
                LayoutKind::Scalar(scalar_type(scalar)?)
            }
            TypeInner::Vector { size, scalar } => {
                LayoutKind::Vector { scalar: scalar_type(scalar)?, len: size as usize }
            }
            TypeInner::Matrix { columns, rows, scalar } => {
                let (columns, rows) = (columns as usize, rows as usize);
                let stride = rows.next_power_of_two() * usize::from(scalar.width);
                LayoutKind::Matrix {
                    scalar: scalar_type(scalar)?,
                    columns,
                    rows,
                    row_major: false,
                    stride,
                }
            }
            TypeInner::Array { base, size, stride } => {
                let len = match size {
                    ArraySize::Constant(len) => Some(len.get() as usize),
                    _ => None,
                };
                LayoutKind::Array {
                    element: self.layout(base, depth + 1)?,
                    len,
                    stride: stride as usize,
                }
            }
            TypeInner::Struct { ref members, .. } => {
                let mut converted = Vec::new();
                for member in members {
                    let (name, offset) =
                        (member.name.clone().unwrap_or_default(), member.offset as usize);
                    converted.push(Member {
                        name,
                        offset,
                        layout: self.layout(member.ty, depth + 1)?,
                    });
                }
                LayoutKind::Struct { name: name.clone().unwrap_or_default(), members: converted }
            }
            TypeInner::BindingArray { base, .. } => return self.layout(base, depth + 1),
            _ => return Err(syntax("it holds a type that has no layout")),
        };
        let layout = Layout::explicit(kind, Some(inner.size(self.module.to_ctx()) as usize))?;
        self.known.insert(handle, layout.clone());
        Ok(layout)
    }
}

fn scalar_type(scalar: naga::Scalar) -> Result<ScalarType, LayoutError> {
    let class = match scalar.kind {
        ScalarKind::Float => super::Number::Float,
        ScalarKind::Sint => super::Number::Signed,
        ScalarKind::Uint => super::Number::Unsigned,
        _ => return Err(syntax("it holds a `bool`, which has no layout")),
    };
    class.of_bits(8 * u32::from(scalar.width))
}
