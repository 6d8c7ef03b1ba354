//! Run-time layouts: the 300 blocks, paths and limits.

use rawbuf::gpu::{Layout, LayoutError, LayoutErrorKind, LayoutKind, RuleKind, ScalarType, Vector};
use rawbuf_tests::assert_mentions;
use rawbuf_tests::blocks::{blocks, build};

fn leaves(layout: &Layout, start: usize) -> Vec<usize> {
    match layout.kind() {
        LayoutKind::Matrix { columns, stride, .. } => {
            (0..*columns).map(|column| start + column * stride).collect()
        }
        LayoutKind::Array { element, len, stride, .. } => {
            (0..len.unwrap()).flat_map(|index| leaves(element, start + index * stride)).collect()
        }
        LayoutKind::Struct { members, .. } => members
            .iter()
            .flat_map(|member| leaves(&member.layout, start + member.offset))
            .collect(),
        _ => vec![start],
    }
}

#[test]
fn all_300_blocks_under_every_rule() {
    assert_eq!(blocks().len(), 300);
    for block in blocks() {
        for (rule, offsets) in block.offsets {
            assert_eq!(
                build(rule, &block.ty).ok().map(|layout| leaves(&layout, 0)),
                offsets,
                "{rule:?} {}",
                block.ty
            );
        }
    }
}

pub fn material() -> Layout {
    let light = Layout::builder(RuleKind::Std140, "Light")
        .member_of::<Vector<f32, 3>>("color")
        .member_of::<f32>("range")
        .build()
        .unwrap();
    Layout::builder(RuleKind::Std140, "Material")
        .member_of::<f32>("roughness")
        .member("lights", light.array(100).unwrap())
        .member_of::<bool>("lit")
        .build()
        .unwrap()
}

#[test]
fn paths() {
    let layout = material();
    assert_eq!(
        layout.find("lights[2].range").map(|(offset, member)| (offset, member.to_string())),
        Ok((60, "f32".into()))
    );
    assert_eq!((layout.size(), layout.padding()), (1632, 24));
    for (path, kind, message) in [
        (
            "lights[2].colour",
            LayoutErrorKind::NotFound,
            "`lights[2]` has no member `colour`; the nearest is `color`",
        ),
        ("Roughnes", LayoutErrorKind::NotFound, "the nearest is `roughness`"),
        ("lights[100]", LayoutErrorKind::NotFound, "`[Light; 100]`, which has no element 100"),
        ("lights[99999999999999999999999]", LayoutErrorKind::NotFound, "no element"),
        ("lights.color", LayoutErrorKind::NotFound, "no member `color`"),
        ("lit[0]", LayoutErrorKind::NotFound, "no elements"),
        ("lights[-1]", LayoutErrorKind::Syntax, "goes wrong at \"[-1]\""),
        ("lights[1]color", LayoutErrorKind::Syntax, "goes wrong"),
        ("lit.", LayoutErrorKind::Syntax, "goes wrong"),
        (&"x".repeat(5000), LayoutErrorKind::Limit, "4096"),
    ] {
        let error = layout.find(path).unwrap_err();
        assert_eq!(error.kind(), kind, "{error}");
        assert_mentions(&error.to_string(), &[message]);
    }
}

#[test]
fn the_builder_refuses_by_member() {
    let start = || Layout::builder(RuleKind::WgslUniform, "Block").member_of::<f32>("a");
    for (builder, message) in [
        (start().member_of::<[f32; 4]>("weights"), "`Block.weights` under WgslUniform"),
        (start().member_of::<f32>("a"), "another member has that name"),
        (start().member("b", material()), "another rule"),
        (start().member_of::<f32>("b; }"), "not an identifier"),
        (Layout::builder(RuleKind::Hlsl, "Empty"), "cannot be empty"),
    ] {
        assert_mentions(&builder.build().unwrap_err().to_string(), &[message]);
    }
}

#[test]
fn limits_are_met_quickly() {
    let scalar = Layout::scalar(RuleKind::Std430, ScalarType::F32).unwrap();
    let grow = |step: &dyn Fn(Layout) -> Result<Layout, LayoutError>| {
        (0..99).try_fold(scalar.clone(), |layout, _| step(layout)).unwrap_err().to_string()
    };
    assert_mentions(&grow(&|layout| layout.array(1)), &["32 levels"]);
    assert_mentions(&grow(&|layout| layout.array(usize::MAX)), &["1 GiB"]);
    let doubled = |layout: Layout| {
        Layout::builder(RuleKind::Std430, "S")
            .member("a", layout.clone())
            .member("b", layout)
            .build()
    };
    assert_mentions(&grow(&doubled), &["65536 members"]);
}
