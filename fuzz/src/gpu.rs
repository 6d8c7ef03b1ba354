//! What reads untrusted text and bytes in `rawbuf::gpu`.

use rawbuf::gpu::{ConstantBuffer, GpuData, Layout, LayoutKind, Matrix, Shader, Std140, Vector};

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

/// Any module is refused, or gives layouts whose members fit.
pub fn check_spirv(input: &[u8]) {
    let Ok(shader) = Shader::from_spirv(input) else { return };
    for block in shader.blocks().iter().take(8) {
        assert_members_fit(&block.layout);
        block.layout.check::<Std140, Material>().ok();
    }
}
