struct Instance { position: vec2f, size: f32, shade: u32 }
struct Corner { @builtin(position) position: vec4f, @location(0) @interpolate(flat) color: vec4f }

@group(0) @binding(0) var<storage> instances: array<Instance>;
@group(0) @binding(1) var<uniform> palette: array<vec4f, 4>;

// Each star is one small triangle.
@vertex fn place(@builtin(vertex_index) index: u32) -> Corner {
    let star = instances[index / 3];
    let corners = array(vec2f(-1, -1), vec2f(2, -1), vec2f(-1, 2));
    return Corner(vec4f(star.position + star.size * corners[index % 3], 0, 1), palette[star.shade]);
}

@fragment fn shade(corner: Corner) -> @location(0) vec4f {
    return corner.color;
}
