//! Stages per-object constant buffers, checks the bytes, and times that beside `core::ptr`.

mod timing;

use std::array::from_fn;
use std::error::Error;
use std::hint::black_box;

use bytemuck::Pod;
use rawbuf::SafeRawBuffer;
use rawbuf::gpu::{self, GpuData, Matrix, Std140, Vector};

/// GPU APIs bind a constant buffer at a multiple of this.
const BINDING_ALIGN: usize = 256;
/// So many bytes of slots leave room for the objects too in a first-level cache.
const IN_CACHE_BYTES: usize = 12 << 10;
const MANY: usize = 10_000;

/// An object's constants: 144 bytes under std140, and 16 for each material parameter.
#[derive(GpuData, PartialEq)]
struct Object<const PARAMETERS: usize> {
    world: Matrix<f32, 4, 4>,
    previous_world: Matrix<f32, 4, 4>,
    tint: Vector<f32, 3>,
    lit: bool,
    parameters: [f32; PARAMETERS],
}

impl<const PARAMETERS: usize> Object<PARAMETERS> {
    fn numbered(number: usize) -> Self {
        let value = |step: usize| (number * 100 + step) as f32;
        let matrix =
            |first: usize| from_fn(|column| from_fn(|row| value(first + 4 * column + row))).into();
        Self {
            world: matrix(0),
            previous_world: matrix(16),
            tint: from_fn(|index| value(32 + index)).into(),
            lit: number % 2 == 1,
            parameters: from_fn(|index| value(35 + index)),
        }
    }
}

fn stride<T>() -> usize {
    size_of::<T>().next_multiple_of(BINDING_ALIGN)
}

/// Each frame, the encoded blocks are staged. `write_from` checks the range, and its copy is a site
/// that build.rs has patched.
#[inline(never)]
fn stage<T: Pod>(buffer: &mut SafeRawBuffer, objects: &[T]) -> Result<(), rawbuf::Error> {
    for (index, object) in objects.iter().enumerate() {
        buffer.write_from(index * stride::<T>(), object)?;
    }
    Ok(())
}

#[inline(never)]
fn stage_with_core_ptr<T: Pod>(buffer: &mut [u8], objects: &[T]) {
    assert!(objects.len() * stride::<T>() <= buffer.len());
    for (index, object) in objects.iter().enumerate() {
        // SAFETY: every object's slot lies in `buffer`, as asserted, and `object` lies outside it.
        unsafe {
            let slot = buffer.as_mut_ptr().add(index * stride::<T>());
            std::ptr::copy_nonoverlapping(std::ptr::from_ref(object).cast(), slot, size_of::<T>());
        }
    }
}

/// Stages `count` objects, checks them, and describes the speed.
fn run<const PARAMETERS: usize, const SIZE: usize>(count: usize) -> Result<String, Box<dyn Error>> {
    const { assert!(SIZE == gpu::size_of::<Std140, Object<PARAMETERS>>()) };
    // An object is encoded when it changes, not each frame.
    let mut objects = vec![[0_u8; SIZE]; count];
    for (number, block) in objects.iter_mut().enumerate() {
        gpu::write::<Std140, _>(block, 0, &Object::<PARAMETERS>::numbered(number))?;
    }
    let stride = stride::<[u8; SIZE]>();
    let mut buffer = SafeRawBuffer::zeroed_aligned(count * stride, BINDING_ALIGN)?;
    stage(&mut buffer, &objects)?;
    for (number, (slot, block)) in buffer.as_bytes().chunks(stride).zip(&objects).enumerate() {
        let has_right_bytes = slot.starts_with(block) && slot[SIZE..].iter().all(|byte| *byte == 0);
        if !has_right_bytes
            || gpu::read::<Std140, Object<PARAMETERS>>(slot, 0)? != Object::numbered(number)
        {
            return Err(format!("object {number} of {SIZE} bytes was staged wrongly").into());
        }
    }
    let [plain, ours] = timing::nanoseconds_each(
        &mut buffer,
        count,
        [&|buffer| stage_with_core_ptr(buffer.as_bytes_mut(), black_box(&objects)), &|buffer| {
            stage(buffer, black_box(&objects)).expect("it fitted before")
        }],
    );
    Ok(format!("{plain:9.1} {ours:7.1} {:6.2}x", plain / ours))
}

fn row<const PARAMETERS: usize, const SIZE: usize>() -> Result<(), Box<dyn Error>> {
    let in_cache = run::<PARAMETERS, SIZE>(IN_CACHE_BYTES / stride::<[u8; SIZE]>())?;
    println!("{SIZE:5}   {in_cache}   {}", run::<PARAMETERS, SIZE>(MANY)?);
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
    println!("\nNanoseconds per object, and rawbuf's speed:\n");
    println!("        {:25}   {MANY} objects", "in cache");
    println!("bytes   core::ptr  rawbuf   speed   core::ptr  rawbuf   speed");
    row::<1, 160>()?;
    row::<3, 192>()?;
    row::<5, 224>()?;
    row::<7, 256>()?;
    row::<11, 320>()?;
    row::<15, 384>()?;
    row::<23, 512>()?;
    println!("\nEvery staged byte was checked.");
    Ok(())
}
