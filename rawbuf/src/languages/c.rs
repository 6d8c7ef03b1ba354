//! Structs in C and C++, which assert their own offsets.

use alloc::collections::BTreeSet;
use alloc::format;
use alloc::string::String;

use super::model::{Field, Kind, Number, Struct, Type, comment_lines};
use crate::languages::unique::{Names, is_listed, unique_in};

/// The keywords of both languages, and the macros that compilers and the included headers define.
const RESERVED: &str = "NULL alignas alignof and and_eq asm auto bitand bitor bool break case catch char class co_await \
    co_return co_yield compl concept const const_cast consteval constexpr constinit continue decltype default delete do double \
    dynamic_cast else enum errno explicit export extern false float for friend goto i386 if inline int linux long mutable \
    namespace new noexcept not not_eq nullptr offsetof operator or or_eq private protected public register reinterpret_cast \
    requires restrict return short signed sizeof static static_assert static_cast std struct switch template this thread_local \
    throw true try typedef typeid typename typeof typeof_unqual union unix unsigned using virtual void volatile while xor xor_eq";

/// The plain words that `windows.h` defines as macros.
const WINDOWS_MACROS: &str = "cdecl environ far hyper interface near pascal small ABSOLUTE ALTERNATE BLACKNESS CALLBACK CDECL CONST DELETE \
    DIFFERENCE DUPLICATE ERROR FALSE FAR HALFTONE IGNORE IN INFINITE INTERFACE NEAR OPAQUE OPTIONAL OUT PASCAL PASSTHROUGH PLANES PURE \
    RELATIVE STRICT SYNCHRONIZE TECHNOLOGY THIS TRANSPARENT TRUE UNALIGNED VOID WHITENESS WINDING";

/// The families of numbered macros that it defines for dialogs, such as `rad1` and `scr2`.
const WINDOWS_FAMILIES: &str = "chx cmb ctl edt frm grp ico lst psh rad rct scr stc";

pub(crate) const PREAMBLE: &str = "#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifndef RAWBUF_CONSTANT_
#ifdef __cplusplus
#define RAWBUF_CONSTANT_(name, value) constexpr int name = value
#define RAWBUF_ASSERT_(condition) static_assert(condition, #condition)
#define RAWBUF_ALIGNED_(bytes) alignas(bytes)
#else
#define RAWBUF_CONSTANT_(name, value) enum { name = value }
#define RAWBUF_ASSERT_(condition) _Static_assert(condition, #condition)
#define RAWBUF_ALIGNED_(bytes) _Alignas(bytes)
#endif
#endif
";

/// Returns a name that is new in `taken`, and that neither language nor a usual header has.
pub(crate) fn declare(taken: &mut Names, name: &str) -> String {
    let is_compilers = name.starts_with("__")
        || name.strip_prefix('_').is_some_and(|rest| rest.starts_with(char::is_uppercase));
    let starts = |prefixes: &str| prefixes.split(' ').any(|prefix| name.starts_with(prefix));
    let is_standard = name.ends_with("_t")
        && starts("int uint size_t ptrdiff_t max_align_t nullptr_t wchar_t char")
        || ["_MAX", "_MIN", "_WIDTH"].iter().any(|end| name.ends_with(end))
            && starts("INT UINT SIZE_ PTRDIFF_ SIG_ATOMIC_ WCHAR_ WINT_");
    let family = name.trim_end_matches(|letter: char| letter.is_ascii_digit());
    let is_windows =
        is_listed(WINDOWS_MACROS, name) || family != name && is_listed(WINDOWS_FAMILIES, family);
    let name = if is_compilers {
        format!("x{name}")
    } else if is_standard || is_windows || is_listed(RESERVED, name) {
        format!("{name}_")
    } else {
        name.into()
    };
    unique_in(taken, name)
}

/// A half is its bits.
pub(crate) fn number(Number(kind, size): Number) -> String {
    match (kind, size) {
        (Kind::Bool, _) => "bool".into(),
        (Kind::Character, _) => "char".into(),
        (Kind::Float, 4) => "float".into(),
        (Kind::Float, 8) => "double".into(),
        (Kind::Signed, _) => format!("int{}_t", 8 * size),
        _ => format!("uint{}_t", 8 * size),
    }
}

pub(crate) fn comment(docs: &str, indent: &str) -> String {
    // A `??/` would be a backslash, and that would join two lines.
    let line = |line: String| {
        format!(
            "{indent}/** {} */\n",
            line.replace("*/", "* /").replace("/*", "/ *").replace("??", "? ?")
        )
    };
    comment_lines(docs).filter(|line| !line.is_empty()).map(line).collect()
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Dialect {
    /// C that is also C++.
    C,
    /// It needs the templates of `shaders.hpp`.
    Cpp { has_glm: bool },
}

pub(crate) struct Printer<'n> {
    dialect: Dialect,
    /// How each named type is spelled.
    names: &'n dyn Fn(u64) -> String,
    /// The code so far. Types that a declaration needs are added to it.
    pub code: String,
    helpers: BTreeSet<String>,
}

impl<'n> Printer<'n> {
    pub(crate) fn new(dialect: Dialect, names: &'n dyn Fn(u64) -> String) -> Self {
        Self { dialect, names, code: String::new(), helpers: BTreeSet::new() }
    }

    /// Returns the declaration of `name` as a `ty`.
    pub(crate) fn declaration(&mut self, ty: &Type, name: &str) -> String {
        match (ty, self.dialect) {
            (_, Dialect::Cpp { has_glm }) => format!("{} {name}", self.in_cpp(ty, has_glm)),
            (Type::Number(own), _) => format!("{} {name}", number(*own)),
            (Type::Vector(own, len), _) => format!("{} {name}[{len}]", number(*own)),
            (Type::Array(element, len), _) => {
                // A pointer to an array needs brackets, and its `const` belongs to the elements.
                let (qualifier, name) =
                    name.strip_prefix("const ").map_or(("", name), |rest| ("const ", rest));
                let name = if name.starts_with('*') { format!("({name})") } else { name.into() };
                self.declaration(element, &format!("{qualifier}{name}[{len}]"))
            }
            (Type::Named { id, .. }, _) => format!("{} {name}", (self.names)(*id)),
            (Type::Pointer { target, is_mutable }, _) => {
                let name = format!("{}*{name}", if *is_mutable { "" } else { "const " });
                target
                    .as_ref()
                    .map_or(format!("void {name}"), |target| self.declaration(target, &name))
            }
            (Type::Padded(inner, size), _) => {
                // An initializer skips unnamed bit-fields, so a list of values cannot land in the padding.
                let (helper, bits) = (format!("rawbuf_{}", title(ty)), 8 * inner.align());
                let padding = format!(" uint{bits}_t : {bits};")
                    .repeat((size - inner.size()) / inner.align());
                let value = self.declaration(inner, "value");
                self.helper(
                    &helper,
                    format!("typedef struct {helper} {{ {value};{padding} }} {helper};"),
                );
                format!("{helper} {name}")
            }
            (Type::Matrix { vector, count, .. }, _) => {
                let helper = format!("rawbuf_{}", title(ty));
                let vectors = self.declaration(vector, &format!("{helper}[{count}]"));
                self.helper(&helper, format!("typedef {vectors};"));
                format!("{helper} {name}")
            }
        }
    }

    fn helper(&mut self, name: &str, definition: String) {
        if self.helpers.insert(name.into()) {
            self.code += &format!(
                "\n#ifndef RAWBUF_HAS_{name}\n#define RAWBUF_HAS_{name}\n{definition}\n#endif\n"
            );
        }
    }

    fn in_cpp(&self, ty: &Type, has_glm: bool) -> String {
        let element = |element: &Type| self.in_cpp(element.unpadded(), has_glm);
        match ty {
            Type::Vector(own, len) if has_glm => {
                format!("::glm::vec<{len}, {}, ::glm::packed_highp>", number(*own))
            }
            Type::Vector(own, len) => format!("::std::array<{}, {len}>", number(*own)),
            Type::Array(inner, len) if matches!(**inner, Type::Padded(..)) => {
                format!("::rawbuf::Padded<{}, {len}, {}>", element(inner), inner.size())
            }
            Type::Array(inner, len) => format!("::std::array<{}, {len}>", element(inner)),
            Type::Matrix { vector, count, is_row_major } => match **vector {
                Type::Vector(own, rows) if has_glm && !is_row_major => {
                    format!("::glm::mat<{count}, {rows}, {}, ::glm::packed_highp>", number(own))
                }
                _ => format!(
                    "::rawbuf::{}Major<{}, {count}, {}>",
                    if *is_row_major { "Row" } else { "Column" },
                    element(vector),
                    vector.size()
                ),
            },
            Type::Named { id, .. } => (self.names)(*id),
            Type::Number(own) => number(*own),
            Type::Padded(..) | Type::Pointer { .. } => {
                unreachable!("a shader has no pointer, and only an element is padded")
            }
        }
    }

    /// Returns the definition of `struct name`, with its assertions.
    pub(crate) fn structure(
        &mut self,
        name: &str,
        Struct { docs, size, align, fields }: &Struct,
    ) -> String {
        let natural = fields.iter().map(|field| field.ty.align()).max().unwrap_or(1);
        let mut taken = Names::from_iter(fields.iter().map(|field| (field.name.clone(), 1)));
        let mut padding = |from: usize, to: usize| match to - from {
            0 => String::new(),
            len => format!("    uint8_t {}[{len}];\n", declare(&mut taken, &format!("_pad{from}"))),
        };
        let (mut members, mut assertions, mut end) = (String::new(), String::new(), 0);
        let is_explicit = !is_natural(*size, *align, fields);
        for Field { name: member, docs, offset, ty } in fields {
            if is_explicit {
                members += &padding(end, *offset);
            }
            let aligned = if *align > natural && end == 0 {
                format!("RAWBUF_ALIGNED_({align}) ")
            } else {
                String::new()
            };
            members += &format!(
                "{}    {aligned}{};\n",
                comment(docs, "    "),
                self.declaration(ty, member)
            );
            assertions +=
                &format!("RAWBUF_ASSERT_(offsetof(struct {name}, {member}) == {offset});\n");
            end = offset + ty.size();
        }
        if is_explicit {
            members += &padding(end, *size);
        }
        let mut text = format!("{}struct {name} {{\n{members}}};\n", comment(docs, ""));
        if *align < natural {
            text = format!("#pragma pack(push, {align})\n{text}#pragma pack(pop)\n");
        }
        format!("{text}{assertions}RAWBUF_ASSERT_(sizeof(struct {name}) == {size});\n")
    }
}

/// Whether a compiler puts every field at its offset by itself.
fn is_natural(size: usize, align: usize, fields: &[Field]) -> bool {
    let place = |end: usize, field: &Field| {
        (end.next_multiple_of(field.ty.align().min(align)) == field.offset)
            .then(|| field.offset + field.ty.size())
    };
    fields.iter().try_fold(0, place).is_some_and(|end| end.next_multiple_of(align) == size)
}

/// Describes a number, a vector or a matrix as part of a name, such as `3_columns_of_floatx3_in_16`.
fn title(ty: &Type) -> String {
    match ty {
        Type::Number(own) => number(*own).trim_end_matches("_t").into(),
        Type::Vector(own, len) => format!("{}x{len}", title(&Type::Number(*own))),
        Type::Padded(inner, size) => format!("{}_in_{size}", title(inner)),
        Type::Matrix { vector, count, is_row_major } => format!(
            "{count}_{}_of_{}",
            if *is_row_major { "rows" } else { "columns" },
            title(vector)
        ),
        _ => unreachable!("only numbers are padded"),
    }
}
