//! The game. It knows nothing of the GPU, and both frames read it.

use fastrand::Rng;
use glam::{Mat3, Mat4, Vec3, Vec4, vec3};

use crate::shaders::{Camera, Object};

const OBJECTS: usize = 100_000;
/// The ground's vertices along x and z.
pub const GRID: [usize; 2] = [250, 200];
pub const IMAGE_SIDE: usize = 512;
const EXTENT: f32 = 1000.0;
const FAR: f32 = 600.0;

#[derive(Clone, Copy)]
struct Body {
    position: Vec3,
    velocity: Vec3,
    facing: Vec3,
    size: Vec3,
    color: Vec3,
}

pub struct World {
    /// A removed body leaves its place empty.
    bodies: Vec<Option<Body>>,
    movers: Vec<u32>,
    /// The bodies' bounding spheres, as columns of x, y, z and radius.
    pub spheres: [Vec<f32>; 4],
    /// The places that the last step moved, filled or emptied, in rising order.
    pub changed: Vec<u32>,
    pub ground: Mesh,
    /// RGB pixels.
    pub image: Vec<[u8; 3]>,
    random: Rng,
}

/// Separate arrays of floats, as a glTF file has them.
#[derive(Default)]
pub struct Mesh {
    pub positions: Vec<[f32; 3]>,
    pub normals: Vec<[f32; 3]>,
    pub uvs: Vec<[f32; 2]>,
    pub colors: Vec<[f32; 4]>,
}

impl World {
    /// `share` of the objects move, and they lie scattered among the others.
    pub fn new(share: f32) -> Self {
        let mut world = Self {
            bodies: Vec::new(),
            movers: Vec::new(),
            spheres: Default::default(),
            changed: Vec::new(),
            ground: ground(),
            image: Vec::from_iter((0..IMAGE_SIDE * IMAGE_SIDE).map(field_color)),
            random: Rng::with_seed(1),
        };
        for index in 0..OBJECTS as u32 {
            let moves = world.random.f32() < share;
            world.movers.extend(moves.then_some(index));
            world.spawn(index, moves);
        }
        world
    }

    pub fn len(&self) -> usize {
        self.bodies.len()
    }

    /// Moves the movers, removes a few other bodies, and adds a few.
    pub fn step(&mut self) {
        self.changed.clear();
        for at in 0..self.movers.len() {
            let index = self.movers[at];
            let moved = |body: Body| Body { position: body.position + body.velocity, ..body };
            self.put(index, self.bodies[index as usize].map(moved));
        }
        for _ in 0..10 {
            let index = self.random.u32(..self.len() as u32);
            self.put(index, None);
            self.spawn(self.len() as u32, false);
        }
        self.changed.sort_unstable();
        self.changed.dedup();
    }

    /// What the shader gets for a place. An empty one is zeros.
    #[inline]
    pub fn object(&self, index: u32) -> Object {
        let Some(body) = &self.bodies[index as usize] else { return Object::default() };
        let normal = Mat3::from_cols(body.facing, Vec3::Y, body.facing.cross(Vec3::Y));
        let Mat3 { x_axis, y_axis, z_axis } = normal;
        let [x, y, z] = [x_axis * body.size.x, y_axis * body.size.y, z_axis * body.size.z];
        let at = |position: Vec3| {
            Mat4::from_cols(x.extend(0.0), y.extend(0.0), z.extend(0.0), position.extend(1.0))
        };
        let moves = body.velocity != Vec3::ZERO;
        Object {
            transform: at(body.position),
            previous: at(body.position - body.velocity),
            normal,
            color: body.color,
            is_lit: u32::from(!moves),
            glow: if moves { Vec4::new(0.3, 0.1, 0.0, 0.0) } else { Vec4::ZERO },
        }
    }

    pub fn camera(&self) -> Camera {
        let position = vec3(-170.0, 75.0, -210.0);
        let view =
            glam::camera::rh::view::look_at_mat4(position, vec3(-40.0, 15.0, -60.0), Vec3::Y);
        let projection = glam::camera::rh::proj::directx::perspective(0.8, 16.0 / 9.0, 1.0, FAR);
        Camera { view_projection: projection * view, position, sun: vec3(-0.8, 0.6, 0.0) }
    }

    /// The planes of the camera's frustum, which face inwards.
    pub fn planes(&self) -> [[f32; 4]; 6] {
        let [x, y, z, w] = [0, 1, 2, 3].map(|row| self.camera().view_projection.row(row));
        [w + x, w - x, w + y, w - y, z, w - z]
            .map(|plane| (plane / plane.truncate().length()).into())
    }

    fn spawn(&mut self, index: u32, moves: bool) {
        let [x, z, turn, tall, tint] = [(); 5].map(|()| self.random.f32());
        let [x, z] = [x, z].map(|share| (share - 0.5) * EXTENT);
        let facing = Mat3::from_rotation_y(turn * std::f32::consts::TAU).x_axis;
        let (above, speed, size, color) = match moves {
            true => (8.0 + 10.0 * tall, 1.0, Vec3::splat(0.3), vec3(0.7, 0.3 + 0.3 * tint, 0.1)),
            false => (
                0.0,
                0.0,
                vec3(0.5, 0.8 + 2.0 * tall * tall, 0.5),
                vec3(0.1, 0.3, 0.2) + 0.25 * tint,
            ),
        };
        let position = vec3(x, height(x, z) + above, z);
        self.put(index, Some(Body { position, velocity: facing * speed, facing, size, color }));
    }

    fn put(&mut self, index: u32, body: Option<Body>) {
        let (at, len) = (index as usize, self.len().max(index as usize + 1));
        let nowhere = Vec4::new(0.0, 0.0, 0.0, f32::NEG_INFINITY);
        let sphere = body.map_or(nowhere, |body| {
            body.position.extend(body.size.length() + body.velocity.length())
        });
        for (column, value) in self.spheres.iter_mut().zip(sphere.to_array()) {
            column.resize(len, 0.0);
            column[at] = value;
        }
        self.bodies.resize(len, None);
        self.bodies[at] = body;
        self.changed.push(index);
    }
}

fn height(x: f32, z: f32) -> f32 {
    18.0 * (x / 70.0).sin() * (z / 55.0).cos() + 5.0 * (x / 23.0 + z / 31.0).sin()
}

fn ground() -> Mesh {
    let mut mesh = Mesh::default();
    for index in 0..GRID[0] * GRID[1] {
        let uv = [
            (index % GRID[0]) as f32 / (GRID[0] - 1) as f32,
            (index / GRID[0]) as f32 / (GRID[1] - 1) as f32,
        ];
        let [x, z] = uv.map(|share| (share - 0.5) * EXTENT);
        let y = height(x, z);
        mesh.positions.push([x, y, z]);
        mesh.normals
            .push(vec3(y - height(x + 1.0, z), 1.0, y - height(x, z + 1.0)).normalize().into());
        mesh.uvs.push(uv);
        mesh.colors.push([0.8 + y / 120.0, 0.9 + y / 250.0, 0.8 + y / 120.0, 1.0]);
    }
    mesh
}

/// The image is a patchwork of fields.
fn field_color(pixel: usize) -> [u8; 3] {
    let mut field =
        Rng::with_seed((pixel / IMAGE_SIDE / 16 * IMAGE_SIDE + pixel % IMAGE_SIDE / 16) as u64);
    [field.u8(150..240), field.u8(200..230), field.u8(120..150)]
}
