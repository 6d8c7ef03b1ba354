// Boxes on a landscape.

struct Camera { view_projection: mat4x4f, position: vec3f, sun: vec3f }
struct Object { transform: mat4x4f, previous: mat4x4f, normal: mat3x3f, color: vec3f, is_lit: u32, glow: vec4f }
struct Ground { @location(0) position: vec3f, @location(1) normal: vec3f, @location(2) uv: vec2f, @location(3) color: vec4f }
struct Fragment { @builtin(position) clip: vec4f, @location(0) color: vec3f, @location(1) uv: vec2f, @location(2) haze: f32 }

@group(0) @binding(0) var<uniform> camera: Camera;
@group(0) @binding(1) var<storage> objects: array<Object>;
@group(0) @binding(2) var<storage> visible: array<u32>;
@group(0) @binding(3) var fields: texture_2d<f32>;
@group(0) @binding(4) var linear: sampler;

const SKY = vec3f(0.72, 0.82, 0.92);

fn light(normal: vec3f) -> f32 {
    return 0.45 + 0.65 * saturate(dot(normalize(normal), camera.sun));
}

fn project(position: vec4f, color: vec3f, uv: vec2f) -> Fragment {
    let haze = smoothstep(150.0, 600.0, distance(position.xyz, camera.position));
    return Fragment(camera.view_projection * position, color, uv, haze);
}

@vertex
fn place_box(@builtin(vertex_index) vertex: u32, @builtin(instance_index) instance: u32) -> Fragment {
    // Each face is two triangles across one axis, on one of its two sides.
    let axis = vertex / 12;
    var normal = vec3f();
    normal[axis] = f32(vertex / 6 % 2) * 2.0 - 1.0;
    var corner = normal;
    corner[(axis + 1) % 3] = array(-1.0, 1.0, 1.0, -1.0, 1.0, -1.0)[vertex % 6];
    corner[(axis + 2) % 3] = array(-1.0, -1.0, 1.0, -1.0, 1.0, 1.0)[vertex % 6];

    // The back of a box that moves is still where it was, which draws it out.
    let object = objects[visible[instance]];
    let position = select(object.transform * vec4f(corner, 1.0), object.previous * vec4f(corner, 1.0), corner.x < 0.0);
    let color = object.color * select(1.0, light(object.normal * normal), object.is_lit != 0);
    return project(position, color + object.glow.rgb, vec2f());
}

@vertex
fn place_ground(ground: Ground) -> Fragment {
    return project(vec4f(ground.position, 1.0), ground.color.rgb * light(ground.normal), ground.uv);
}

@fragment
fn shade_box(fragment: Fragment) -> @location(0) vec4f {
    return vec4f(mix(fragment.color, SKY, fragment.haze), 1.0);
}

@fragment
fn shade_ground(fragment: Fragment) -> @location(0) vec4f {
    return vec4f(mix(fragment.color * textureSample(fields, linear, fragment.uv).rgb, SKY, fragment.haze), 1.0);
}
