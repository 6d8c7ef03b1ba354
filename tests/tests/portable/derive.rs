//! `#[derive(GpuData)]` on the blocks of data/layouts.jsonl, and what it must refuse.

use rawbuf_tests::blocks::{Block, blocks, number};
use rawbuf_tests::{Scratch, packages_folder, succeed};
use serde_json::Value;

use super::compile_fail::check_errors;

const HARNESS: &str = "
use half::f16;
use rawbuf::gpu::{self, *};

/// `leaves` are each scalar's, vector's and column's bytes, with a bool's as one byte.
fn check<R: Rule, T: GpuRead + PartialEq + std::fmt::Debug>(value: &T, leaves: &[&[u8]], offsets: &[usize]) {
    let mut expected = vec![0; gpu::size_of::<R, T>()];
    assert_eq!(leaves.len(), offsets.len());
    for (leaf, offset) in leaves.iter().zip(offsets) {
        let is_wide_bool = leaf[0] == 1 && R::KIND != RuleKind::Metal;
        let bytes = if is_wide_bool { [1, 0, 0, 0].repeat(leaf.len()) } else { leaf.to_vec() };
        expected[*offset..][..bytes.len()].copy_from_slice(&bytes);
    }
    let mut dirty = vec![0xee; expected.len() + 2];
    gpu::write::<R, T>(&mut dirty, 1, value).unwrap();
    assert_eq!(dirty, [&[0xee], &expected[..], &[0xee]].concat(), \"{:?} {value:?}\", R::KIND);
    assert_eq!(gpu::read::<R, T>(&dirty, 1).as_ref(), Ok(value));
    print!(\".\");
}
";

#[derive(Default)]
struct Generator {
    structs: String,
    count: usize,
    leaves: Vec<Vec<u8>>,
}

impl Generator {
    fn type_of(&mut self, ty: &Value) -> String {
        if let Some(members) = ty["struct"].as_array() {
            let fields: Vec<_> = members.iter().map(|member| self.type_of(member)).collect();
            self.count += 1;
            self.structs += &format!(
                "#[derive(GpuData, Debug, PartialEq)] struct S{}({});\n",
                self.count,
                fields.join(", ")
            );
            return format!("S{}", self.count);
        }
        match [&ty["scalar"], &ty["vector"], &ty["matrix"]].map(Value::as_str) {
            [Some(scalar), ..] => scalar.into(),
            [_, Some(scalar), _] => format!("Vector<{scalar}, {}>", ty["len"]),
            [.., Some(scalar)] => format!("Matrix<{scalar}, {}, {}>", ty["columns"], ty["rows"]),
            _ => format!("[{}; {}]", self.type_of(&ty["array"]), ty["len"]),
        }
    }

    /// Components whose bytes are all alike, and never 0 or 1 unless they are bools.
    fn leaf(&mut self, scalar: &str, len: usize) -> String {
        let (mut bytes, mut literals) = (Vec::new(), Vec::new());
        for component in 0..len {
            let byte = 2 + ((self.leaves.len() * 4 + component) % 100) as u8;
            let size = scalar[1..].parse().map_or(1, |bits: usize| bits / 8);
            bytes.extend(vec![if size == 1 { 1 } else { byte }; size]);
            literals.push(if size == 1 {
                "true".into()
            } else {
                format!("{scalar}::from_ne_bytes([{byte}; {size}])")
            });
        }
        self.leaves.push(bytes);
        literals.join(", ")
    }

    /// `last` is the number of the struct that `type_of` named last before this type.
    fn value_of(&mut self, ty: &Value, last: &mut usize) -> String {
        if let Some(members) = ty["struct"].as_array() {
            let fields: Vec<_> = members.iter().map(|member| self.value_of(member, last)).collect();
            *last += 1;
            return format!("S{last}({})", fields.join(", "));
        }
        let repeat = |count: &Value, make: &mut dyn FnMut() -> String| {
            (0..number(count)).map(|_| make()).collect::<Vec<_>>().join(", ")
        };
        match [&ty["scalar"], &ty["vector"], &ty["matrix"]].map(Value::as_str) {
            [Some(scalar), ..] => self.leaf(scalar, 1),
            [_, Some(scalar), _] => format!("[{}].into()", self.leaf(scalar, number(&ty["len"]))),
            [.., Some(scalar)] => format!(
                "[{}].into()",
                repeat(&ty["columns"], &mut || format!(
                    "[{}]",
                    self.leaf(scalar, number(&ty["rows"]))
                ))
            ),
            _ => {
                let before = *last;
                let mut element = || {
                    *last = before;
                    self.value_of(&ty["array"], last)
                };
                format!("[{}]", repeat(&ty["len"], &mut element))
            }
        }
    }
}

fn derive_and_check(name: &str, blocks: impl Iterator<Item = Block>) {
    let mut generator = Generator::default();
    let (mut main, mut checks) = (String::new(), 0);
    for block in blocks {
        let mut last = generator.count;
        generator.type_of(&block.ty);
        let value = generator.value_of(&block.ty, &mut last);
        let leaves: String =
            generator.leaves.drain(..).map(|leaf| format!("&{leaf:?}, ")).collect();
        main += &format!("(|| {{ let (value, leaves): (_, &[&[u8]]) = ({value}, &[{leaves}]);\n");
        for (rule, offsets) in
            block.offsets.iter().filter_map(|(rule, offsets)| Some((rule, offsets.as_ref()?)))
        {
            main += &format!("check::<{rule:?}, _>(&value, leaves, &{offsets:?});\n");
            checks += 1;
        }
        main += "})();\n";
    }
    let scratch = Scratch::default();
    scratch.package(name, "[dependencies]\nrawbuf = { path = '$REPOSITORY/rawbuf', features = ['half'] }\nhalf = { version = '2', default-features = false }");
    scratch.write("src/main.rs", format!("{HARNESS}{}fn main() {{ {main} }}", generator.structs));
    assert_eq!(
        succeed(scratch.cargo(&packages_folder()).args([
            "run",
            "--config",
            &format!("profile.dev.package.{name}.debug=false")
        ]))
        .len(),
        checks
    );
}

#[test]
fn a_few_of_the_blocks() {
    derive_and_check("few_blocks", blocks().into_iter().skip(5).step_by(60));
}

#[test]
#[ignore = "is slow"]
fn a_tenth_of_the_blocks() {
    derive_and_check("some_blocks", blocks().into_iter().step_by(10));
}

#[test]
#[ignore = "takes two minutes to compile"]
fn before_release_all_300_blocks() {
    derive_and_check("all_blocks", blocks().into_iter());
}

#[test]
fn what_a_rule_forbids_names_the_field_and_the_remedy() {
    let prelude = "use rawbuf::gpu::{self, *};
        #[derive(GpuData, Default)] struct Small { x: f32 }
        macro_rules! under { ($rule:ty, $($fields:tt)*) => {
            #[derive(GpuData, Default)] struct Block { $($fields)* }
            gpu::to_bytes::<$rule, _>(&Block::default());
        } }";
    check_errors(
        "forbidden",
        prelude,
        &[
            (
                "under!(WgslUniform, a: f32, #[gpu(align = 16)] b: Small, #[gpu(align = 16)] c: f32);",
                &[],
            ),
            (
                "under!(WgslUniform, weights: [f32; 4]);",
                &["WgslUniform forbids `Block.weights`", "use Vector<T, 4>"],
            ),
            (
                "under!(WgslUniform, a: f32, inner: Small);",
                &["`Block.inner`", "#[gpu(align = 16)]"],
            ),
            (
                "under!(WgslUniform, inner: Small, after: f32);",
                &["`Block.after`", "#[gpu(align = 16)]"],
            ),
            ("under!(Wgsl, small: u8);", &["`Block.small`", "u32"]),
            (
                "#[derive(Vertex, Clone, Copy)] #[vertex(pod)] #[repr(C)] struct V(u8, f32);",
                &["has padding"],
            ),
            ("#[derive(Vertex, Clone, Copy)] #[vertex(pod)] struct V(u32, f32);", &["repr(C)"]),
            (
                "trait R { type O; } impl<T> R for fn() -> T { type O = T; }
                #[derive(Vertex, Clone, Copy)] #[vertex(pod)] #[repr(C)] struct V(u32, #[vertex(skip)] <fn() -> ! as R>::O);",
                &["E0277", "`!`"],
            ),
            (
                "mod fake { pub use rawbuf::gpu; pub mod bytemuck { pub use {rawbuf::bytemuck::Zeroable, Send as Pod}; } }
                #[derive(Vertex, Clone, Copy)] #[vertex(pod, crate = fake)] #[repr(C)] struct V(#[vertex(skip)] &'static u32);",
                &["E0277", "Pod"],
            ),
            (
                "#[derive(Vertex, Clone, Copy)] #[vertex(pod)] #[repr(C)] struct V(u32, #[vertex(skip)] char);",
                &["Pod"],
            ),
            ("#[derive(Vertex)] struct V(f32, #[vertex(location = 0)] f32);", &["same location"]),
            (
                "fn narrow(v: &f64) -> f32 { *v as f32 } #[derive(GpuData)] #[gpu(transparent)] struct W(#[gpu(as = f32, with = narrow)] f64);
                #[derive(Vertex)] struct V(W);",
                &["as it lies in memory"],
            ),
            ("#[derive(Vertex)] #[repr(C, packed(4))] struct V(f64, f32);", &["multiple of 8"]),
            ("#[derive(Vertex)] struct V([f64; 3], #[vertex(location = 1)] f64);", &["same location"]),
            ("#[derive(Vertex)] struct V([u8; 3], u8);", &["no vertex format"]),
            ("#[derive(GpuData)] #[gpu(transparent)] struct Two(f32, f32);", &["one field"]),
            ("under!(Hlsl, items: Vec<f32>);", &["`Block.items`", "storage buffer"]),
            ("under!(Metal, depth: [f64; 2]);", &["`Block.depth`", "use f32"]),
            ("under!(Std430, items: Vec<f32>, late: f32);", &["`Block.late`", "last field"]),
            (
                "under!(Std430, a: f32, #[gpu(offset = 8)] b: Vector<f32, 3>);",
                &["`Block.b`", "not aligned"],
            ),
            ("under!(Hlsl, #[gpu(offset = 8)] b: Vector<f32, 3>);", &["`Block.b`", "straddle"]),
            (
                "under!(Std430, a: f64, #[gpu(offset = 4)] b: f32);",
                &["`Block.b`", "before the end"],
            ),
            ("under!(Std430, wide: Vector<f32, 5>);", &["`Block.wide`", "2 to 4"]),
            ("under!(Std430, label: String);", &["`String` has no shader layout", "#[gpu(skip)]"]),
            ("under!(Std430, #[gpu(ofset = 4)] a: f32);", &["the options here are"]),
            ("#[derive(GpuData)] enum E { A(f32) }", &["cannot have fields"]),
            ("#[derive(GpuData)] enum E { A = -1 }", &["`E::A`", "#[repr(i32)]"]),
            (
                "const X: usize = gpu::offset_of::<Std140, Small>(\"y\");",
                &["`Small` has no field `y`"],
            ),
        ],
    );
}
