//! The blocks of data/layouts.jsonl.

use rawbuf::gpu::RuleKind;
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
