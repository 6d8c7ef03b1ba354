//! How each shading language spells types, members and names.

use alloc::format;
use alloc::string::String;

use super::error::forbidden;
use super::{LayoutError, LayoutKind};
use crate::gpu::{RuleKind, ScalarType};

pub(super) const INDENT: &str = "    ";

/// Words that a Rust field or type may well be called, and that a shader may not use as a name.
const RESERVED_IN_C_LIKE: &str = "active asm attribute bool break buffer case cast centroid class coherent common const continue \
    default discard do double else enum extern external false filter fixed flat float for goto half highp if in inline inout \
    input int interface invariant layout long lowp mediump namespace noperspective out output partition patch precise precision \
    public readonly resource restrict return sample sampler shared short sizeof smooth static struct subroutine switch template \
    this true typedef uint uniform union unsigned using varying void volatile while writeonly";
const RESERVED_IN_HLSL: &str = "auto cbuffer char compile delete dword explicit export friend groupshared line linear matrix new \
    operator pass point private protected register signed snorm string tbuffer technique texture triangle unorm vector virtual";
const RESERVED_IN_WGSL: &str = "active alias as async attribute auto await break case cast catch class coherent common compile \
    concept const continue continuing debugger default delete diagnostic discard do else enable enum explicit export extends \
    extern external false filter final finally fn for friend from get goto if impl import inline layout let loop macro match \
    meta mod module move mut mutable namespace new nil null of operator override package partition pass patch precise precision \
    priv protected pub public readonly ref register require requires resource restrict return self set shared smooth snorm \
    static std struct super switch target template this throw trait true try type typedef union unless unorm unsafe use using \
    var varying virtual volatile wgsl where while with writeonly yield NULL Self abstract alignas alignof asm asm_fragment become co_await \
    co_return co_yield column_major compile_fragment const_assert const_cast consteval constexpr constinit crate decltype demote \
    demote_to_helper dynamic_cast fallthrough fxgroup groupshared highp implements instanceof interface lowp mediump noexcept \
    noinline nointerpolation non_coherent noncoherent noperspective nullptr packoffset pixelfragment premerge regardless \
    reinterpret_cast sizeof static_assert static_cast subroutine thread_local typeid typename typeof unsized";
/// Names that the language predeclares. A member may have one, but a type or a variable would hide
/// the language's own.
const PREDECLARED: &str =
    "array atomic bool f16 f32 f64 i32 main ptr read sampler storage u32 uniform";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Language {
    Glsl,
    Hlsl,
    Wgsl,
}

/// Returns whether `name` looks like a vector or matrix type, such as `mat3` or `float4x4`.
fn is_numeric_type(name: &str) -> bool {
    let stems = "vec ivec uvec bvec dvec mat dmat float int uint bool half double";
    let stem = name.trim_end_matches(['2', '3', '4', 'x']);
    name.ends_with(['2', '3', '4']) && stems.split(' ').any(|known| known == stem)
}

impl Language {
    pub(super) fn of(rule: RuleKind) -> Result<Self, LayoutError> {
        match rule {
            RuleKind::Std140 | RuleKind::Std430 | RuleKind::Scalar => Ok(Self::Glsl),
            RuleKind::Hlsl => Ok(Self::Hlsl),
            RuleKind::Wgsl | RuleKind::WgslUniform => Ok(Self::Wgsl),
            RuleKind::Metal => {
                Err(forbidden("declarations are printed in GLSL, HLSL and WGSL, not for Metal"))
            }
        }
    }

    pub(super) fn global_identifier(self, name: &str) -> String {
        let is_predeclared =
            PREDECLARED.split(' ').any(|word| word == name) || is_numeric_type(name);
        if is_predeclared { format!("{name}_") } else { self.identifier(name) }
    }

    pub(super) fn identifier(self, name: &str) -> String {
        let reserved: &[&str] = match self {
            Self::Glsl => &[RESERVED_IN_C_LIKE],
            Self::Hlsl => &[RESERVED_IN_C_LIKE, RESERVED_IN_HLSL],
            Self::Wgsl => &[RESERVED_IN_WGSL],
        };
        let is_type = self != Self::Wgsl && is_numeric_type(name);
        if name.starts_with("__") || name.starts_with("gl_") {
            format!("x{name}")
        } else if is_type
            || reserved.iter().flat_map(|words| words.split(' ')).any(|word| word == name)
        {
            format!("{name}_")
        } else {
            name.into()
        }
    }

    /// The name of a scalar, vector or matrix type.
    pub(super) fn numeric(
        self,
        scalar: ScalarType,
        kind: &LayoutKind,
    ) -> Result<String, LayoutError> {
        let (glsl, glsl_prefix, hlsl, wgsl) = match scalar {
            ScalarType::Bool => ("bool", "b", "bool", "u32"),
            ScalarType::F16 => ("float16_t", "f16", "half", "f16"),
            ScalarType::F32 => ("float", "", "float", "f32"),
            ScalarType::F64 => ("double", "d", "double", "f64"),
            ScalarType::I32 => ("int", "i", "int", "i32"),
            ScalarType::U32 => ("uint", "u", "uint", "u32"),
            other => return Err(forbidden(format!("{other} cannot be declared"))),
        };
        Ok(match (self, kind) {
            (Self::Glsl, LayoutKind::Vector { len, .. }) => format!("{glsl_prefix}vec{len}"),
            (Self::Glsl, LayoutKind::Matrix { columns, rows, .. }) => {
                format!("{glsl_prefix}mat{columns}x{rows}")
            }
            (Self::Glsl, _) => glsl.into(),
            (Self::Hlsl, LayoutKind::Vector { len, .. }) => format!("{hlsl}{len}"),
            (Self::Hlsl, LayoutKind::Matrix { columns, rows, row_major, .. }) => {
                format!(
                    "{}_major {hlsl}{rows}x{columns}",
                    if *row_major { "row" } else { "column" }
                )
            }
            (Self::Hlsl, _) => hlsl.into(),
            (Self::Wgsl, LayoutKind::Vector { len, .. }) => format!("vec{len}<{wgsl}>"),
            (
                Self::Wgsl,
                LayoutKind::Matrix { columns: count, rows: len, row_major: false, .. }
                | LayoutKind::Matrix { columns: len, rows: count, .. },
            ) => {
                format!("mat{count}x{len}<{wgsl}>")
            }
            (Self::Wgsl, _) => wgsl.into(),
        })
    }

    /// One line of a struct. `lens` are array lengths, outermost first.
    pub(super) fn member(self, name: &str, base: &str, lens: &[Option<usize>]) -> String {
        if self == Self::Wgsl {
            let wrap = |inner: String, len: &Option<usize>| {
                len.map_or(format!("array<{inner}>"), |len| format!("array<{inner}, {len}>"))
            };
            return format!("{INDENT}{name}: {},\n", lens.iter().rev().fold(base.into(), wrap));
        }
        let brackets: String =
            lens.iter().map(|len| len.map_or("[]".into(), |len| format!("[{len}]"))).collect();
        format!("{INDENT}{base} {name}{brackets};\n")
    }

    /// The directives that the declaration needs.
    pub(super) fn preamble(self, rule: RuleKind, scalars: &[ScalarType]) -> String {
        let has_f16 = scalars.contains(&ScalarType::F16);
        let directives = [
            (rule == RuleKind::Scalar, "#extension GL_EXT_scalar_block_layout : require\n"),
            (
                self == Self::Glsl && has_f16,
                "#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require\n",
            ),
            (
                self == Self::Hlsl && has_f16,
                "// `half` has 16 bits only with -enable-16bit-types.\n",
            ),
            (self == Self::Wgsl && has_f16, "enable f16;\n"),
            (self == Self::Wgsl && scalars.contains(&ScalarType::F64), "enable wgpu_f64;\n"),
        ];
        let text: String = directives
            .iter()
            .filter(|directive| directive.0)
            .map(|directive| directive.1)
            .collect();
        if text.is_empty() { text } else { text + "\n" }
    }
}
