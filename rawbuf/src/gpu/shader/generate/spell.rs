//! How each shading language spells types, members and names.

use alloc::format;
use alloc::string::String;

use crate::gpu::layout::error::{LayoutError, forbidden};
use crate::gpu::layout::rules::ScalarType::{I8, I16, I64, U8, U16, U64};
use crate::gpu::layout::rules::{RuleKind, ScalarType};
use crate::gpu::layout::tree::LayoutKind;
use crate::languages::unique::is_listed;

pub(super) const INDENT: &str = "    ";

/// Words that a Rust field or type may well be called, and that a shader may not use as a name.
const RESERVED_IN_C_LIKE: &str = "active asm attribute bool break buffer case cast centroid class coherent common const continue \
    default discard do double else enum extern external false filter fixed flat float for goto half highp if in inline inout \
    input int interface invariant layout long lowp mediump namespace noperspective out output partition patch precise precision \
    public readonly resource restrict return sample sampler shared short sizeof smooth static struct subroutine switch template \
    this true typedef uint uniform union unsigned using varying void volatile while writeonly VULKAN atomic_uint \
    column_major devicecoherent noinline nonprivate queuefamilycoherent row_major shadercallcoherent subgroupcoherent superp \
    workgroupcoherent";
const RESERVED_IN_HLSL: &str = "auto cbuffer char compile delete dword explicit export friend groupshared line linear matrix new \
    operator pass point private protected register signed snorm string tbuffer technique texture triangle unorm vector virtual \
    catch const_cast dynamic_cast globallycoherent lineadj mutable nointerpolation packoffset reinterpret_cast static_cast throw \
    triangleadj try typename";
/// The starts of the names of HLSL's resource types.
const HLSL_RESOURCES: &str = "AppendStructuredBuffer ByteAddressBuffer ConstantBuffer ConsumeStructuredBuffer InputPatch \
    LineStream OutputPatch PointStream RWBuffer RWByteAddressBuffer RWStructuredBuffer RWTexture SamplerComparisonState \
    SamplerState StructuredBuffer SubpassInput Texture1D Texture2D Texture3D TextureBuffer TextureCube TriangleStream";
/// The built-in functions that a struct or its variable could well hide.
const FUNCTIONS: &str = "abs all any barrier ceil clamp cos cross degrees determinant distance dot equal exp floor fract inverse \
    length lerp log max min mix mod mul normalize pow radians reflect refract round saturate select sign sin smoothstep sqrt \
    step tan texelFetch texture textureGather textureGrad textureLoad textureLod textureOffset textureProj textureSample \
    textureSize textureStore imageLoad imageSize imageStore transpose trunc";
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

/// Returns whether `name` looks like a number's type, such as `mat3`, `float4x4` or `uint16_t`.
fn is_numeric_type(name: &str) -> bool {
    let stems = "vec ivec uvec bvec dvec hvec fvec mat dmat float int uint bool half double";
    let letters = name
        .trim_end_matches("_t")
        .trim_end_matches(|letter: char| letter.is_ascii_digit() || letter == 'x');
    // GLSL's sized vectors and matrices start like `f16`.
    let stem = letters.rsplit(|letter: char| letter.is_ascii_digit()).next().unwrap_or(letters);
    let has_size = name.ends_with(['2', '3', '4']) && name.len() <= letters.len() + 3
        || name.ends_with("_t") && letters.len() + 2 < name.len();
    has_size && is_listed(stems, stem) && letters.len() <= stem.len() + 3
}

/// Returns whether `name` looks like one of GLSL's samplers, images or textures, such as `usampler2D`.
fn is_opaque_type(name: &str) -> bool {
    let mut shapes =
        [name, name.strip_prefix(['i', 'u']).unwrap_or_default()].into_iter().flat_map(|name| {
            ["sampler", "image", "texture", "subpass"]
                .into_iter()
                .filter_map(move |stem| name.strip_prefix(stem))
        });
    shapes.any(|shape| {
        ["1D", "2D", "3D", "Cube", "Buffer", "Shadow", "Input"]
            .iter()
            .any(|start| shape.starts_with(start))
    })
}

impl Language {
    pub(super) fn of(rule: RuleKind) -> Result<Self, LayoutError> {
        match rule {
            RuleKind::Std140 | RuleKind::Std430 | RuleKind::Scalar => Ok(Self::Glsl),
            RuleKind::Hlsl | RuleKind::Structured => Ok(Self::Hlsl),
            RuleKind::Wgsl | RuleKind::WgslUniform => Ok(Self::Wgsl),
            RuleKind::Metal => {
                Err(forbidden("declarations are printed in GLSL, HLSL and WGSL, not for Metal"))
            }
        }
    }

    pub(super) fn global_identifier(self, name: &str) -> String {
        let is_predeclared =
            is_listed(PREDECLARED, name) || is_listed(FUNCTIONS, name) || is_numeric_type(name);
        if is_predeclared { format!("{name}_") } else { self.identifier(name) }
    }

    pub(super) fn identifier(self, name: &str) -> String {
        let reserved: &[&str] = match self {
            Self::Glsl => &[RESERVED_IN_C_LIKE],
            Self::Hlsl => &[RESERVED_IN_C_LIKE, RESERVED_IN_HLSL],
            Self::Wgsl => &[RESERVED_IN_WGSL],
        };
        let is_resource =
            name == "Buffer" || HLSL_RESOURCES.split(' ').any(|start| name.starts_with(start));
        let is_type = self != Self::Wgsl && (is_numeric_type(name) || is_opaque_type(name))
            || self == Self::Hlsl && is_resource;
        if name.starts_with("__") || name.starts_with("gl_") {
            format!("x{name}")
        } else if is_type || reserved.iter().any(|words| is_listed(words, name)) {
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
            ScalarType::I16 => ("int16_t", "i16", "int16_t", "i16"),
            ScalarType::U16 => ("uint16_t", "u16", "uint16_t", "u16"),
            ScalarType::I64 => ("int64_t", "i64", "int64_t", "i64"),
            ScalarType::U64 => ("uint64_t", "u64", "uint64_t", "u64"),
            ScalarType::I8 if self == Self::Glsl => ("int8_t", "i8", "", ""),
            ScalarType::U8 if self == Self::Glsl => ("uint8_t", "u8", "", ""),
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
        let has = |kinds: [ScalarType; 2]| scalars.iter().any(|scalar| kinds.contains(scalar));
        let [has_8, has_16, has_64] = [[I8, U8], [I16, U16], [I64, U64]].map(has);
        let directives = [
            (
                self == Self::Glsl && has_8,
                "#extension GL_EXT_shader_explicit_arithmetic_types_int8 : require\n",
            ),
            (
                self == Self::Glsl && has_16,
                "#extension GL_EXT_shader_explicit_arithmetic_types_int16 : require\n",
            ),
            (
                self == Self::Glsl && has_64,
                "#extension GL_EXT_shader_explicit_arithmetic_types_int64 : require\n",
            ),
            (self == Self::Hlsl && has_16, "// 16-bit integers need -enable-16bit-types.\n"),
            (self == Self::Wgsl && has_16, "enable wgpu_int16;\n"),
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
