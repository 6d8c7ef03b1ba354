//! The same frame, as a careful programmer writes it with bytemuck, half and plain loops.

use std::ops::Range;

use bytemuck::{Pod, Zeroable, cast_slice_mut};
use half::f16;

use crate::visible::Visible;
use crate::world::{Mesh, World};

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Camera {
    view_projection: [f32; 16],
    position: [f32; 4],
    sun: [f32; 4],
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Object {
    transform: [f32; 16],
    previous: [f32; 16],
    normal: [[f32; 4]; 3],
    color: [f32; 3],
    is_lit: u32,
    glow: [f32; 4],
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Ground {
    position: [f32; 3],
    normal: [i16; 4],
    uv: [f16; 2],
    color: [u8; 4],
}

/// Hands out a frame's mapped memory.
pub struct Staging<'m> {
    pub memory: &'m mut [u8],
    pub used: usize,
}

impl Staging<'_> {
    fn take<T: Pod>(&mut self, count: usize) -> (&mut [T], Range<usize>) {
        let start = self.used.next_multiple_of(512);
        self.used = start + count * size_of::<T>();
        (cast_slice_mut(&mut self.memory[start..self.used]), start..self.used)
    }

    fn push<T: Pod>(&mut self, items: &[T]) -> Range<usize> {
        let (place, range) = self.take(items.len());
        place.copy_from_slice(items);
        range
    }
}

#[derive(Default)]
pub struct Frame {
    objects: Vec<Object>,
    /// The ranges of the GPU's objects to copy to, from what was staged side by side.
    pub copies: Vec<Range<usize>>,
    visible: Visible,
}

fn cull([x, y, z, radius]: [&[f32]; 4], planes: &[[f32; 4]; 6], seen: &mut [u8]) {
    for ((((seen, x), y), z), radius) in seen.iter_mut().zip(x).zip(y).zip(z).zip(radius) {
        let mut is_inside = true;
        for [a, b, c, d] in planes {
            is_inside &= a * x + b * y + c * z + d >= -radius;
        }
        *seen = is_inside.into();
    }
}

fn pad(vector: glam::Vec3) -> [f32; 4] {
    vector.extend(0.0).into()
}

impl Frame {
    pub fn set_objects(&mut self, world: &World) {
        self.objects.resize(world.len(), Object::zeroed());
        for index in &world.changed {
            let object = world.object(*index);
            self.objects[*index as usize] = Object {
                transform: object.transform.to_cols_array(),
                previous: object.previous.to_cols_array(),
                normal: [0, 1, 2].map(|column| pad(object.normal.col(column))),
                color: object.color.into(),
                is_lit: object.is_lit,
                glow: object.glow.into(),
            };
        }
    }

    pub fn push_all_objects(&mut self, to: &mut Staging<'_>) -> Range<usize> {
        self.copies.clear();
        self.copies.push(0..size_of_val(&self.objects[..]));
        to.push(&self.objects)
    }

    /// Sends only what has changed, with one copy for each run of neighbours.
    pub fn push_changed_objects(&mut self, world: &World, to: &mut Staging<'_>) -> Range<usize> {
        self.copies.clear();
        let (mut rest, range) = to.take::<Object>(world.changed.len());
        for run in world.changed.chunk_by(|before, after| before + 1 == *after) {
            let (first, end) = (run[0] as usize, run[0] as usize + run.len());
            let place = rest.split_off_mut(..run.len()).expect("there is room for every run");
            place.copy_from_slice(&self.objects[first..end]);
            self.copies.push(first * size_of::<Object>()..end * size_of::<Object>());
        }
        range
    }

    pub fn push_view(&mut self, world: &World, to: &mut Staging<'_>) -> [Range<usize>; 2] {
        let camera = world.camera();
        let (position, sun) = (pad(camera.position), pad(camera.sun));
        let camera =
            Camera { view_projection: camera.view_projection.to_cols_array(), position, sun };
        [to.push(&[camera]), to.push(self.visible.list(world, cull))]
    }
}

/// Rounds to the nearest, ties to even, by adding a number whose last bit is 1. On baseline x86-64,
/// `round` and `round_ties_even` are calls, and many times slower.
fn round(value: f32) -> u32 {
    (value + 12_582_912.0).to_bits()
}

pub fn push_mesh(mesh: &Mesh, to: &mut Staging<'_>) -> Range<usize> {
    let (vertices, range) = to.take(mesh.positions.len());
    let attributes = mesh.positions.iter().zip(&mesh.normals).zip(&mesh.uvs).zip(&mesh.colors);
    for (vertex, (((position, [x, y, z]), uv), color)) in vertices.iter_mut().zip(attributes) {
        *vertex = Ground {
            position: *position,
            normal: [*x, *y, *z, 1.0].map(|part| round(part.clamp(-1.0, 1.0) * 32767.0) as i16),
            uv: uv.map(f16::from_f32),
            color: color.map(|part| round(part.clamp(0.0, 1.0) * 255.0) as u8),
        };
    }
    range
}

/// The image's rows are a multiple of 256 bytes long, and so need no padding.
pub fn push_image(image: &[[u8; 3]], to: &mut Staging<'_>) -> Range<usize> {
    let (texels, range) = to.take(image.len());
    for (texel, [red, green, blue]) in texels.iter_mut().zip(image) {
        *texel = [*red, *green, *blue, 255];
    }
    range
}
