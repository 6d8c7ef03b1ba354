//! What reads untrusted text and bytes in `rawbuf::gpu`.

use rawbuf::gpu::{
    ConstantBuffer, Generator, GpuData, Layout, LayoutKind, Matrix, Shader, Std140, Vector,
};

#[derive(GpuData)]
struct Light {
    color: Vector<f32, 3>,
    cone: [[f32; 2]; 2],
}

#[derive(GpuData)]
struct Material {
    view: Matrix<f32, 4, 4>,
    lights: [Light; 3],
    gain: f32,
}

/// A path that is found lies inside the layout, and only such a path gives a parameter.
pub fn check_path(input: &[u8]) {
    let path = String::from_utf8_lossy(input);
    let layout = Layout::of::<Std140, Material>().expect("a valid type");
    let found = layout.find(&path).map(|(offset, member)| {
        assert!(offset + member.size() <= layout.size());
        (offset, member.to_string())
    });
    let mut buffer = ConstantBuffer::<Std140>::new(layout).expect("a small buffer");
    match (buffer.parameter::<f32>(&path), found) {
        (Ok(parameter), found) => {
            assert_eq!(found, Ok((parameter.offset(), "f32".into())));
            buffer.set(parameter, &1.0).expect("its own parameter");
        }
        (Err(_), found) => assert!(!found.is_ok_and(|(_, name)| name == "f32")),
    }
}

fn assert_members_fit(layout: &Layout) {
    assert!(layout.padding() <= layout.size());
    match layout.kind() {
        LayoutKind::Array { element, stride, .. } => {
            assert!(element.size() <= *stride);
            assert_members_fit(element);
        }
        LayoutKind::Struct { members, .. } => {
            for member in members {
                assert!(member.offset + member.layout.size() <= layout.size());
                assert_members_fit(&member.layout);
            }
        }
        _ => {}
    }
}

/// Every block's members fit, and the generator gives code or a refusal.
fn check_shader(shader: Shader) {
    for block in shader.blocks().iter().take(8) {
        assert_members_fit(&block.layout);
        block.layout.check::<Std140, Material>().ok();
    }
    let mut generator = Generator::new();
    generator.shader(shader).rust().ok();
    generator.c().ok();
    generator.cpp().ok();
    generator.csharp().ok();
    generator.wgpu(true).rust().ok();
}

/// Any module is refused or read.
pub fn check_spirv(input: &[u8]) {
    Shader::from_spirv(input).map(check_shader).ok();
}

/// Any text is refused or read, within the fuzzer's limits on time and memory. A line that starts with
/// `$` is repeated, with `$` as its number and `?` as the one before, so that short inputs reach the limits.
pub fn check_wgsl(input: &[u8]) {
    const REPEATS: usize = 48;
    let expand = |line: &str| match line.strip_prefix('$') {
        Some(pattern) => (1..REPEATS)
            .map(|number| {
                pattern.replace('$', &number.to_string()).replace('?', &(number - 1).to_string())
            })
            .collect(),
        None => line.to_owned(),
    };
    let source: String = String::from_utf8_lossy(input).split_inclusive('\n').map(expand).collect();
    Shader::from_wgsl(&source).map(check_shader).ok();
}
