//! Encodes arrays with rawbuf and with encase, in whatever profile it is built with. For each array it
//! prints a name, rawbuf's nanoseconds for an item, and its speed against encase.

use glam::{Mat3, Mat4, Vec3, Vec4};
use rawbuf::gpu::{self, GpuData, Matrix, UploadRing, Vector, Wgsl};

#[allow(dead_code)]
mod measure;

const COUNT: usize = 5_000;

#[derive(GpuData, encase::ShaderType)]
struct Object {
    model: Mat4,
    normal: Mat3,
    tint: Vec3,
    id: u32,
}

#[derive(GpuData)]
struct OwnObject {
    model: Matrix<f32, 4, 4>,
    normal: Matrix<f32, 3, 3>,
    tint: Vector<f32, 3>,
    id: u32,
}

#[derive(GpuData, encase::ShaderType)]
struct Transforms {
    model: Mat4,
    previous: Mat4,
    color: Vec4,
}

#[derive(GpuData, encase::ShaderType)]
struct Particle {
    position: Vec3,
    life: f32,
    velocity: Vec3,
    weights: [f32; 8],
}

fn race<Peer>(name: &str, peer: &Vec<Peer>, mut write: impl FnMut(&mut [u8]))
where
    Vec<Peer>: encase::ShaderType + encase::internal::WriteInto,
{
    let len = encase::ShaderType::size(peer).get() as usize;
    let mut outputs = [vec![0_u8; len], vec![0_u8; len]];
    let timings = measure::compare(2, COUNT, |index| match index {
        0 => encase::StorageBuffer::new(&mut outputs[0][..]).write(peer).expect("it fits"),
        _ => write(&mut outputs[1]),
    });
    assert!(outputs[0] == outputs[1], "the bytes of {name} differ");
    println!("{name}\t{:.0} ns, {:.2}x", timings[1].nanoseconds, timings[1].speed);
}

fn array<T: GpuData>(items: &[T]) -> impl FnMut(&mut [u8]) {
    move |bytes| _ = gpu::write::<Wgsl, _>(bytes, 0, items).expect("it fits")
}

fn main() {
    let numbers = || (0..COUNT).map(|index| Vec3::splat(index as f32));
    let object = |at: Vec3| Object {
        model: Mat4::from_translation(at),
        normal: Mat3::from_diagonal(at),
        tint: at,
        id: at.x as u32,
    };
    let objects: Vec<_> = numbers().map(object).collect();
    race("objects of 128 B, glam's types", &objects, array(&objects));

    let own = objects.iter().map(|object| OwnObject {
        model: object.model.to_cols_array_2d().into(),
        normal: object.normal.to_cols_array_2d().into(),
        tint: object.tint.to_array().into(),
        id: object.id,
    });
    race("the same, rawbuf's types", &objects, array(&own.collect::<Vec<_>>()));
    race("the same, streamed into a ring", &objects, |bytes| {
        let mut ring = UploadRing::new(rawbuf::WriteOnlyBuffer::pin(bytes), 16).expect("a ring");
        ring.push_iter::<Wgsl, _>(&objects).expect("it fits");
    });

    let transforms = objects.iter().map(|&Object { model, tint, .. }| Transforms {
        model,
        previous: model,
        color: tint.extend(1.0),
    });
    let transforms: Vec<_> = transforms.collect();
    race("matrices with no padding, 144 B", &transforms, array(&transforms));

    let palette: Vec<_> = objects.iter().map(|object| object.model).collect();
    race("bare matrices, 64 B", &palette, array(&palette));

    let particle = |at: Vec3| Particle { position: at, life: 1.0, velocity: at, weights: [at.x; 8] };
    let particles: Vec<_> = numbers().map(particle).collect();
    race("particles with an array, 64 B", &particles, array(&particles));
}
