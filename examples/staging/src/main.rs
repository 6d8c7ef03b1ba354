//! Stages per-object constant buffers, checks the bytes, and times that beside `core::ptr`.

mod timing;

use std::error::Error;
use std::hint::black_box;

use bytemuck::{Pod, Zeroable};
use rawbuf::SafeRawBuffer;

/// GPU APIs bind a constant buffer at a multiple of this.
const BINDING_ALIGN: usize = 256;
/// So many bytes of slots leave room for the objects too in a first-level cache.
const IN_CACHE_BYTES: usize = 12 << 10;
const MANY: usize = 10_000;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Transform {
    world: [[f32; 4]; 4],
    previous_world: [[f32; 4]; 4],
}

/// An object's constants: 128 bytes of matrices, and 16 for each material parameter.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, packed)]
struct Object<const PARAMETERS: usize> {
    transform: Transform,
    parameters: [[f32; 4]; PARAMETERS],
}

fn stride<T>() -> usize {
    size_of::<T>().next_multiple_of(BINDING_ALIGN)
}

/// The job itself. `write_from` checks the range, and its copy is a site that build.rs has patched.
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
fn run<T: Pod>(count: usize) -> Result<String, Box<dyn Error>> {
    let mut objects = vec![T::zeroed(); count];
    for (index, byte) in bytemuck::cast_slice_mut::<T, u8>(&mut objects).iter_mut().enumerate() {
        *byte = (index % 251) as u8 + 1;
    }
    let mut buffer = SafeRawBuffer::zeroed_aligned(count * stride::<T>(), BINDING_ALIGN)?;
    stage(&mut buffer, &objects)?;
    for (index, (slot, object)) in buffer.as_bytes().chunks(stride::<T>()).zip(&objects).enumerate()
    {
        let (staged, gap) = slot.split_at(size_of::<T>());
        if staged != bytemuck::bytes_of(object) || gap.iter().any(|byte| *byte != 0) {
            return Err(
                format!("object {index} of {} bytes was staged wrongly", size_of::<T>()).into()
            );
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

fn row<T: Pod>() -> Result<(), Box<dyn Error>> {
    let in_cache = run::<T>(IN_CACHE_BYTES / stride::<T>())?;
    println!("{:5}   {in_cache}   {}", size_of::<T>(), run::<T>(MANY)?);
    Ok(())
}

fn main() -> Result<(), Box<dyn Error>> {
    match rawbuf::patched_level() {
        Some(level) if level.is_supported() => println!("Patched for {level}."),
        Some(level) => return Err(format!("patched for {level}, which this CPU cannot run").into()),
        None => println!("Not patched: the copies are plain ones."),
    }
    if cfg!(debug_assertions) {
        println!("This is a debug build: add --release for timings that mean something.");
    }
    println!("\nNanoseconds per object, and rawbuf's speed:\n");
    println!("        {:25}   {MANY} objects", "in cache");
    println!("bytes   core::ptr  rawbuf   speed   core::ptr  rawbuf   speed");
    row::<Object<2>>()?;
    row::<Object<4>>()?;
    row::<Object<6>>()?;
    row::<Object<8>>()?;
    row::<Object<12>>()?;
    row::<Object<16>>()?;
    row::<Object<24>>()?;
    println!("\nEvery staged byte was checked.");
    Ok(())
}
