// A tiled floor, lit by colored lamps.

const LAMP_COUNT = 3;

struct Lamp { reach: f32, color: vec3f, position: vec2f }
struct Scene { ambient: f32, turn: mat2x2f, lamps: array<Lamp, LAMP_COUNT> }
struct Corner { @location(0) position: vec2f }
struct Fragment { @builtin(position) clip: vec4f, @location(0) position: vec2f }

@group(0) @binding(2) var<uniform> scene: Scene;
@group(1) @binding(0) var tiles: texture_2d<f32>;
@group(1) @binding(1) var nearest: sampler;

@vertex
fn place(corner: Corner) -> Fragment {
    return Fragment(vec4f(corner.position, 0.0, 1.0), scene.turn * corner.position);
}

@fragment
fn shade(fragment: Fragment) -> @location(0) vec4f {
    var light = vec3f(scene.ambient);
    for (var index = 0; index < LAMP_COUNT; index++) {
        let lamp = scene.lamps[index];
        light += lamp.color * saturate(2.0 - 2.0 * distance(fragment.position, lamp.position) / lamp.reach);
    }
    return vec4f(light, 1.0) * textureSample(tiles, nearest, fragment.position * 2.0 + 0.25);
}
