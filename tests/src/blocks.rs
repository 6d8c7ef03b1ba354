//! The blocks of data/layouts.jsonl.

use rawbuf::gpu::{Layout, LayoutError, RuleKind, ScalarType};
use serde_json::Value;

/// A block's type, and the offsets that real compilers gave it.
pub struct Block {
    /// The type, as JSON.
    pub ty: Value,
    /// For each rule, the offsets of the scalars, vectors and columns; `None` if it is forbidden.
    pub offsets: Vec<(RuleKind, Option<Vec<usize>>)>,
}

/// All 300.
pub fn blocks() -> Vec<Block> {
    let parse = |line: &str| {
        let mut json: Value = serde_json::from_str(line).expect("JSON");
        let of = |rule: &str| {
            json["offsets"][rule].as_array().map(|offsets| offsets.iter().map(number).collect())
        };
        let offsets = vec![
            (RuleKind::Std140, of("std140")),
            (RuleKind::Std430, of("std430")),
            (RuleKind::Scalar, of("scalar")),
            (RuleKind::Wgsl, of("wgsl")),
            (RuleKind::WgslUniform, of("wgsl").filter(|_| json["wgsl_uniform_ok"] == true)),
            (RuleKind::Hlsl, of("hlsl")),
            (RuleKind::Metal, of("metal")),
        ];
        Block { ty: json["block"].take(), offsets }
    };
    include_str!("../data/layouts.jsonl").lines().map(parse).collect()
}

/// A JSON number.
pub fn number(value: &Value) -> usize {
    value.as_u64().expect("a number") as usize
}

/// Lays a block's type out. Its members are `m0`, `m1` and so on.
pub fn build(rule: RuleKind, ty: &Value) -> Result<Layout, LayoutError> {
    build_named(rule, ty, &mut |index| index)
}

/// As [`build`], where `label` gives the number in each name, from a member's index.
pub fn build_named(
    rule: RuleKind,
    ty: &Value,
    label: &mut dyn FnMut(usize) -> usize,
) -> Result<Layout, LayoutError> {
    use ScalarType::*;
    let scalar = |key: &str| {
        [Bool, F16, F32, F64, I32, U32].into_iter().find(|scalar| ty[key] == scalar.to_string())
    };
    if let Some(members) = ty["struct"].as_array() {
        let mut builder = Layout::builder(rule, &format!("Block{}", label(0)));
        for (index, member) in members.iter().enumerate() {
            builder =
                builder.member(&format!("m{}", label(index)), build_named(rule, member, label)?);
        }
        return builder.build();
    }
    match ["scalar", "vector", "matrix"].map(scalar) {
        [Some(scalar), ..] => Layout::scalar(rule, scalar),
        [_, Some(scalar), _] => Layout::vector(rule, scalar, number(&ty["len"])),
        [.., Some(scalar)] => {
            Layout::matrix(rule, scalar, number(&ty["columns"]), number(&ty["rows"]))
        }
        _ => build_named(rule, &ty["array"], label)?.array(number(&ty["len"])),
    }
}
