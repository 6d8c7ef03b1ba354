//! Stages whole frames of per-object constants, checks the bytes, and times that beside a loop over
//! structs that were padded by hand.

mod timing;

use std::array::from_fn;
use std::error::Error;
use std::hint::black_box;

use bytemuck::{Pod, Zeroable};
use rawbuf::gpu::{Batch, GpuData, Matrix, Std140, UploadRing, Vector};
use rawbuf::{SafeRawBuffer, Writable};

/// GPU APIs bind a constant buffer at a multiple of this.
const BINDING_ALIGN: usize = 256;

/// An object's constants: 208 bytes under std140.
#[derive(GpuData)]
struct Object {
    world: Matrix<f32, 4, 4>,
    previous_world: Matrix<f32, 4, 4>,
    normal: Matrix<f32, 3, 3>,
    tint: Vector<f32, 3>,
    lit: bool,
    emission: Vector<f32, 4>,
}

/// The same, as it is written without rawbuf.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct PaddedObject {
    world: [[f32; 4]; 4],
    previous_world: [[f32; 4]; 4],
    normal: [[f32; 4]; 3],
    tint: [f32; 3],
    lit: u32,
    emission: [f32; 4],
}

/// A frame is one call. The memory is write-only, as a mapped GPU buffer is, so a long batch streams.
#[inline(never)]
fn stage(memory: &mut SafeRawBuffer, objects: &[Object]) -> Result<Batch, rawbuf::Error> {
    // A renderer keeps its ring, and ends each frame with `finish_frame`.
    let mut ring = UploadRing::new(memory.as_write_only(), BINDING_ALIGN)?;
    ring.push_each::<Std140, _>(objects)
}

#[inline(never)]
fn stage_by_hand(memory: &mut SafeRawBuffer, objects: &[PaddedObject]) {
    for (slot, object) in memory.as_bytes_mut().chunks_exact_mut(BINDING_ALIGN).zip(objects) {
        slot[..size_of::<PaddedObject>()].copy_from_slice(bytemuck::bytes_of(object));
    }
}

fn numbered(number: usize) -> (Object, PaddedObject) {
    let column = |step: usize| from_fn::<_, 4, _>(|row| (number + 4 * step + row) as f32);
    let [world, previous_world] = [0, 4].map(|first| from_fn(|index| column(first + index)));
    let normal = [8, 9, 10].map(column).map(|[x, y, z, _]| [x, y, z]);
    let (tint, lit, emission) = ([1.0, 0.5, 0.25], number % 2 == 1, column(11));
    let object = Object {
        world: world.into(),
        previous_world: previous_world.into(),
        normal: normal.into(),
        tint: tint.into(),
        lit,
        emission: emission.into(),
    };
    let normal = normal.map(|[x, y, z]| [x, y, z, 0.0]);
    (object, PaddedObject { world, previous_world, normal, tint, lit: lit.into(), emission })
}

/// Stages `count` objects both ways, checks them, and prints the speed.
fn frame(count: usize) -> Result<(), Box<dyn Error>> {
    let (objects, padded): (Vec<_>, Vec<_>) = (0..count).map(numbered).unzip();
    let mut memory = SafeRawBuffer::zeroed_aligned(count * BINDING_ALIGN, BINDING_ALIGN)?;
    stage_by_hand(&mut memory, &padded);
    let expected = memory.as_bytes().to_vec();
    memory.fill(.., 0xff)?;
    let batch = stage(&mut memory, &objects)?;
    if memory != expected || batch.offset(count - 1) != (count - 1) * BINDING_ALIGN {
        return Err(format!("{count} objects were staged wrongly").into());
    }
    let [by_hand, ours] = timing::nanoseconds_each(
        &mut memory,
        count,
        |memory| timing::evict(memory.as_bytes()),
        [&|memory| stage_by_hand(memory, black_box(&padded)), &|memory| {
            stage(memory, black_box(&objects)).expect("it fitted before");
        }],
    );
    println!("{count:7}   {by_hand:14.1}   {ours:9.1}   {:4.2}x", by_hand / ours);
    Ok(())
}

fn main() -> Result<(), Box<dyn Error>> {
    match rawbuf::patched_level().zip(rawbuf::level_in_use()) {
        Some((needed, in_use)) => {
            println!("This program needs {needed}, and uses {in_use} on this CPU.")
        }
        None => println!("Not patched: the copies are plain ones."),
    }
    if cfg!(debug_assertions) {
        println!("This is a debug build: add --release for timings that mean something.");
    }
    println!("\nNanoseconds for an object of 208 bytes, into memory that is not in the cache:\n");
    println!("objects   padded by hand   push_each   speed");
    for count in [1_000, 10_000, 100_000] {
        frame(count)?;
    }
    println!("\nEvery staged byte was checked.");
    Ok(())
}
