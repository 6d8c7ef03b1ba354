//! Prints a header for C and C++, whose structs are padded to the shaders' offsets.

use std::collections::HashMap;
use std::format;
use std::string::{String, ToString};
use std::vec::Vec;

use super::names::snake_case;
use super::spell::is_listed;
use super::unique::{Names, unique_in};
use super::unit::{Buffer, Unit, parts, within_limit};
use super::vertices::VertexStruct;
use crate::gpu::layout::error::LayoutError;
use crate::gpu::layout::rules::{RuleKind, ScalarType};
use crate::gpu::layout::tree::{Layout, LayoutKind, fingerprint_of};

/// The keywords of both languages, and the macros that compilers and the two included headers define.
const RESERVED: &str = "NULL alignas alignof and and_eq asm auto bitand bitor bool break case catch char class co_await \
    co_return co_yield compl concept const const_cast consteval constexpr constinit continue decltype default delete do double \
    dynamic_cast else enum errno explicit export extern false float for friend goto i386 if inline int linux long mutable \
    namespace new noexcept not not_eq nullptr offsetof operator or or_eq private protected public register reinterpret_cast \
    requires restrict return short signed sizeof static static_assert static_cast std struct switch template this thread_local \
    throw true try typedef typeid typename typeof typeof_unqual union unix unsigned using virtual void volatile while xor xor_eq";

const PREAMBLE: &str = "#include <stddef.h>
#include <stdint.h>

#ifndef RAWBUF_LAYOUT_ASSERT_
#ifdef __cplusplus
#define RAWBUF_LAYOUT_ASSERT_(condition) static_assert(condition, #condition)
#else
#define RAWBUF_LAYOUT_ASSERT_(condition) _Static_assert(condition, #condition)
#endif
#endif
";

/// Stands for a struct's name in its text, until it has one.
const SELF: &str = "$";

#[derive(Default)]
struct Printer {
    code: String,
    names: Names,
    /// The name that each item got, by its own name and its text.
    items: HashMap<(String, String), String>,
    /// The name of each layout, at each size.
    structs: HashMap<(Layout, usize), String>,
}

/// The members of a struct so far.
#[derive(Default)]
struct Body {
    members: String,
    assertions: String,
    names: Names,
    end: usize,
}

pub(super) fn print(units: &[Unit]) -> Result<String, LayoutError> {
    let mut printer = Printer::default();
    for unit in units {
        for layout in unit.buffers.iter().map(|buffer| &buffer.layout).chain(&unit.structs) {
            printer.declarator(layout)?;
        }
        unit.vertices.iter().for_each(|vertex| printer.vertex(vertex));
    }
    // Types come first, so that they keep their names.
    for unit in units {
        for (name, value) in &unit.lengths {
            printer.constant(name, *value);
        }
        for buffer in &unit.buffers {
            printer.buffer(&unit.name, buffer)?;
        }
    }
    within_limit(&printer.code)?;
    // Two headers that differ get different guards.
    let guard = format!("RAWBUF_SHADERS_{:016X}_", fingerprint_of(&printer.code));
    let title = "/* Written by `rawbuf generate`, from shaders. Do not edit it. */";
    Ok(format!("{title}\n#ifndef {guard}\n#define {guard}\n\n{PREAMBLE}{}\n#endif\n", printer.code))
}

/// Returns a name that is new in `taken`, and that neither language nor a standard header has.
fn declare(taken: &mut Names, name: &str) -> String {
    let is_compilers = name.starts_with("__")
        || name.strip_prefix('_').is_some_and(|rest| rest.starts_with(char::is_uppercase));
    let starts = |prefixes: &str| prefixes.split(' ').any(|prefix| name.starts_with(prefix));
    let is_standard = name.ends_with("_t")
        && starts("int uint size_t ptrdiff_t max_align_t nullptr_t wchar_t char")
        || ["_MAX", "_MIN", "_WIDTH"].iter().any(|end| name.ends_with(end))
            && starts("INT UINT SIZE_ PTRDIFF_ SIG_ATOMIC_ WCHAR_ WINT_");
    let name = if is_compilers {
        format!("x{name}")
    } else if is_standard || is_listed(RESERVED, name) {
        format!("{name}_")
    } else {
        name.into()
    };
    unique_in(taken, name)
}

fn scalar_type(scalar: ScalarType) -> String {
    let bits = 8 * scalar.size(RuleKind::Std430);
    match scalar {
        ScalarType::F32 => "float".into(),
        ScalarType::F64 => "double".into(),
        ScalarType::I8 | ScalarType::I16 | ScalarType::I32 | ScalarType::I64 => {
            format!("int{bits}_t")
        }
        _ => format!("uint{bits}_t"),
    }
}

/// Returns the alignment that C gives a type: the size of its largest component.
fn c_align(layout: &Layout) -> usize {
    match layout.kind() {
        LayoutKind::Scalar(scalar)
        | LayoutKind::Vector { scalar, .. }
        | LayoutKind::Matrix { scalar, .. } => scalar.size(RuleKind::Std430),
        LayoutKind::Array { element, .. } => c_align(element),
        LayoutKind::Struct { members, .. } => {
            members.iter().map(|member| c_align(&member.layout)).max().unwrap_or(1)
        }
    }
}

/// Returns the element, the count and the stride of an array or a matrix. An array of run-time length
/// counts with one element.
fn repetition(layout: &Layout) -> Result<Option<(Layout, usize, usize)>, LayoutError> {
    Ok(match *layout.kind() {
        LayoutKind::Array { ref element, len, stride } => {
            Some((element.clone(), len.unwrap_or(1), stride))
        }
        LayoutKind::Matrix { scalar, columns: count, rows: len, row_major: false, stride }
        | LayoutKind::Matrix { scalar, columns: len, rows: count, stride, .. } => {
            Some((Layout::vector(layout.rule()?, scalar, len)?, count, stride))
        }
        _ => None,
    })
}

/// Returns the bytes that a type takes in C, where an array's last element is padded like the others.
fn c_size(layout: &Layout) -> Result<usize, LayoutError> {
    Ok(match (repetition(layout)?, layout.kind()) {
        (Some((_, count, stride)), _) => count * stride,
        (None, LayoutKind::Struct { .. }) => match layout.runtime_stride() {
            Some(stride) => (layout.size() + stride).next_multiple_of(c_align(layout)),
            None => layout.rule()?.stride(layout.extent()),
        },
        _ => layout.size(),
    })
}

impl Printer {
    /// Prints `text`, with a name for [`SELF`], unless that item is already there. Returns the name.
    fn item(&mut self, name: &str, text: String) -> String {
        let key = (name.to_string(), text);
        if let Some(known) = self.items.get(&key) {
            return known.clone();
        }
        let name = declare(&mut self.names, name);
        self.code += &key.1.replace(SELF, &name);
        self.items.insert(key, name.clone());
        name
    }

    /// An enumerator, unlike a macro, leaves a member of the same name alone. It is an `int`.
    fn constant(&mut self, name: &str, value: u32) {
        let text = if i32::try_from(value).is_ok() {
            format!("enum {{ {SELF} = {value} }};\n")
        } else {
            format!("#define {SELF} {value}u\n")
        };
        self.item(name, text);
    }

    fn buffer(
        &mut self,
        shader: &str,
        Buffer { name, binding, layout }: &Buffer,
    ) -> Result<(), LayoutError> {
        let prefix = snake_case(&format!("{shader}_{name}")).to_uppercase();
        let (base, lens) = self.declarator(layout)?;
        self.code +=
            &format!("\n/* `{name}` holds: {}{lens} */\n", base.trim_start_matches("struct "));
        if let Some((group, binding)) = binding {
            self.constant(&format!("{prefix}_GROUP"), *group);
            self.constant(&format!("{prefix}_BINDING"), *binding);
        }
        Ok(())
    }

    /// Returns what goes before and after a name to declare it as a `layout`.
    fn declarator(&mut self, layout: &Layout) -> Result<(String, String), LayoutError> {
        if let Some((element, count, stride)) = repetition(layout)? {
            let (base, lens) = self.element(&element, stride)?;
            return Ok((base, format!("[{count}]{lens}")));
        }
        Ok(match *layout.kind() {
            LayoutKind::Scalar(scalar) => (scalar_type(scalar), String::new()),
            LayoutKind::Vector { scalar, len } => (scalar_type(scalar), format!("[{len}]")),
            _ => (self.structure(layout, c_size(layout)?)?, String::new()),
        })
    }

    /// As [`declarator`](Self::declarator), with a scalar or a vector widened to `stride`.
    fn element(&mut self, layout: &Layout, stride: usize) -> Result<(String, String), LayoutError> {
        match *layout.kind() {
            LayoutKind::Scalar(scalar) | LayoutKind::Vector { scalar, .. }
                if layout.size() < stride =>
            {
                Ok((scalar_type(scalar), format!("[{}]", stride / scalar.size(RuleKind::Std430))))
            }
            _ => self.declarator(layout),
        }
    }

    fn structure(&mut self, layout: &Layout, size: usize) -> Result<String, LayoutError> {
        if let Some(known) = self.structs.get(&(layout.clone(), size)) {
            return Ok(known.clone());
        }
        within_limit(&self.code)?;
        let ((name, members), mut body) = (parts(layout), Body::default());
        // The shader's names come first, so that no added one takes theirs.
        let names: Vec<String> =
            members.iter().map(|member| declare(&mut body.names, &member.name)).collect();
        for (index, (member, name)) in members.iter().zip(names).enumerate() {
            let limit = members.get(index + 1).map_or(size, |next| next.offset);
            self.member(&mut body, name, &member.layout, member.offset, limit)?;
        }
        body.pad_to(size);
        let mut text = format!("typedef struct {SELF} {{\n{}}} {SELF};\n", body.members);
        // C would round the size up, over a member that follows the struct.
        if !size.is_multiple_of(c_align(layout)) {
            text = format!("#pragma pack(push, 1)\n{text}#pragma pack(pop)\n");
        }
        let name = self.item(
            name,
            format!(
                "\n{text}{}RAWBUF_LAYOUT_ASSERT_(sizeof({SELF}) == {size});\n",
                body.assertions
            ),
        );
        // With `struct`, the type is still found if a member has its name.
        self.structs.insert((layout.clone(), size), format!("struct {name}"));
        Ok(format!("struct {name}"))
    }

    /// Adds a member that must end by `limit`. Where the next one lies in the padding of an array's
    /// last element, that element becomes a member of its own.
    fn member(
        &mut self,
        body: &mut Body,
        name: String,
        layout: &Layout,
        offset: usize,
        limit: usize,
    ) -> Result<(), LayoutError> {
        let size = c_size(layout)?;
        if offset + size <= limit {
            let note = if layout.runtime_stride().is_some() {
                " /* The first of any number. */"
            } else {
                ""
            };
            body.add(&name, self.declarator(layout)?, offset..offset + size, note);
            return Ok(());
        }
        let Some((element, count, stride)) = repetition(layout)? else {
            body.add(
                &name,
                (self.structure(layout, layout.size())?, String::new()),
                offset..offset + layout.size(),
                "",
            );
            return Ok(());
        };
        let last = offset + (count - 1) * stride;
        if count > 1 {
            let (base, lens) = self.element(&element, stride)?;
            body.add(&name, (base, format!("[{}]{lens}", count - 1)), offset..last, "");
        }
        let name = declare(&mut body.names, &format!("{name}_last"));
        self.member(body, name, &element, last, limit)
    }

    fn vertex(&mut self, VertexStruct { name, fields, size }: &VertexStruct) {
        let mut body = Body::default();
        let names =
            Vec::from_iter(fields.iter().map(|field| declare(&mut body.names, &field.name)));
        for (field, member) in fields.iter().zip(&names) {
            let (scalar, len) = field.stored();
            let lens = [field.columns, len]
                .into_iter()
                .filter(|len| *len > 1)
                .map(|len| format!("[{len}]"))
                .collect();
            let note = format!(" /* location {}, {:?} */", field.location, field.format);
            body.add(member, (scalar_type(scalar), lens), field.offset..field.end(), &note);
        }
        body.pad_to(*size);
        let Body { members, assertions, .. } = body;
        let text = format!(
            "\ntypedef struct {SELF} {{\n{members}}} {SELF};\n{assertions}RAWBUF_LAYOUT_ASSERT_(sizeof({SELF}) == {size});\n"
        );
        let name = self.item(name, text);
        for (field, member) in fields.iter().zip(names) {
            self.constant(
                &snake_case(&format!("{name}_{member}_location")).to_uppercase(),
                field.location,
            );
        }
    }
}

impl Body {
    fn pad_to(&mut self, offset: usize) {
        if self.end < offset {
            let name = declare(&mut self.names, &format!("_pad{}", self.end));
            self.members += &format!("    uint8_t {name}[{}];\n", offset - self.end);
        }
    }

    fn add(
        &mut self,
        name: &str,
        (base, lens): (String, String),
        bytes: core::ops::Range<usize>,
        note: &str,
    ) {
        self.pad_to(bytes.start);
        self.members += &format!("    {base} {name}{lens};{note}\n");
        self.assertions +=
            &format!("RAWBUF_LAYOUT_ASSERT_(offsetof({SELF}, {name}) == {});\n", bytes.start);
        self.end = bytes.end;
    }
}
