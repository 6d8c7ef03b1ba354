//! Encoding shader structs, beside bytemuck, crevice and encase.

use std::hint::black_box;

use bytemuck::{Pod, Zeroable};
use crevice::std140::AsStd140;
use crevice::std430::AsStd430;
use glam::{Vec3, Vec4};
use rawbuf::SafeRawBuffer;
use rawbuf::gpu::{self, ConstantBuffer, GpuData, Layout, RuleKind, Std140, Std430};

use crate::measure::compare;
use crate::uniform::{STRIDE, Uniform, copy_each};
use crate::{Result, table};

const UNIFORMS: usize = 10_000;
const PARTICLES: usize = 100_000;

#[derive(GpuData, encase::ShaderType)]
struct Particle {
    position: Vec3,
    life: f32,
    velocity: Vec3,
    color: Vec4,
}

#[derive(AsStd430)]
struct CreviceParticle {
    position: mint::Vector3<f32>,
    life: f32,
    velocity: mint::Vector3<f32>,
    color: mint::Vector4<f32>,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct PaddedParticle {
    position: [f32; 3],
    life: f32,
    velocity: [f32; 3],
    padding: f32,
    color: [f32; 4],
}

impl Particle {
    #[inline(always)]
    fn padded(&self) -> PaddedParticle {
        let Self { position, life, velocity, color } = *self;
        PaddedParticle {
            position: position.into(),
            life,
            velocity: velocity.into(),
            padding: 0.0,
            color: color.into(),
        }
    }
}

const CONTENDERS: [&str; 5] = ["rawbuf", "bytemuck", "bytemuck, kept padded", "crevice", "encase"];

/// A row for contenders that must all write the same bytes.
fn race(
    name: &str,
    len: usize,
    items: usize,
    contenders: [&dyn Fn(&mut SafeRawBuffer); 5],
) -> Result<Vec<String>> {
    let [mut expected, mut buffer] = [SafeRawBuffer::zeroed(len)?, SafeRawBuffer::zeroed(len)?];
    contenders[0](&mut expected);
    for (contender, name) in contenders.iter().zip(CONTENDERS) {
        buffer.fill(.., 0)?;
        contender(&mut buffer);
        assert!(buffer == expected, "{name} writes other bytes");
    }
    let timings =
        compare(contenders.len(), items, |index| black_box(contenders[index])(&mut buffer));
    let peers = timings[1..].iter().map(|peer| format!("{:.2}x", 1.0 / peer.speed));
    Ok([name.into(), format!("{:.2} ns", timings[0].nanoseconds)]
        .into_iter()
        .chain(peers)
        .collect())
}

fn uniforms(number: &mut impl FnMut() -> f32) -> Result<Vec<String>> {
    let items: Vec<Uniform> = (0..UNIFORMS).map(|_| Uniform::new(number)).collect();
    let padded: Vec<_> = items.iter().map(Uniform::padded).collect();
    let minted: Vec<_> = items.iter().map(Uniform::for_crevice).collect();
    race(
        "10,000 uniforms of 208 B",
        UNIFORMS * STRIDE,
        UNIFORMS,
        [
            &|buffer| {
                for (index, item) in items.iter().enumerate() {
                    gpu::write::<Std140, _>(buffer, index * STRIDE, item).expect("in range");
                }
            },
            &|buffer| copy_each(buffer.as_bytes_mut(), STRIDE, &items, Uniform::padded),
            &|buffer| copy_each(buffer.as_bytes_mut(), STRIDE, &padded, |item| *item),
            &|buffer| copy_each(buffer.as_bytes_mut(), STRIDE, &minted, AsStd140::as_std140),
            &|buffer| {
                let mut dynamic = encase::DynamicUniformBuffer::new_with_alignment(
                    buffer.as_bytes_mut(),
                    STRIDE as u64,
                );
                items.iter().for_each(|item| _ = dynamic.write(item).expect("in range"));
            },
        ],
    )
}

fn storage(number: &mut impl FnMut() -> f32) -> Result<Vec<String>> {
    const SIZE: usize = size_of::<PaddedParticle>();
    let make = |_| Particle {
        position: [(); 3].map(|()| number()).into(),
        life: number(),
        velocity: [(); 3].map(|()| number()).into(),
        color: [(); 4].map(|()| number()).into(),
    };
    let items: Vec<Particle> = (0..PARTICLES).map(make).collect();
    let padded: Vec<_> = items.iter().map(Particle::padded).collect();
    let for_crevice = |&Particle { position, life, velocity, color }: &Particle| CreviceParticle {
        position: position.into(),
        life,
        velocity: velocity.into(),
        color: color.into(),
    };
    let minted: Vec<_> = items.iter().map(for_crevice).collect();
    race(
        "100,000 storage items of 48 B",
        PARTICLES * SIZE,
        PARTICLES,
        [
            &|buffer| _ = gpu::write::<Std430, _>(buffer, 0, &items).expect("in range"),
            &|buffer| copy_each(buffer.as_bytes_mut(), SIZE, &items, Particle::padded),
            &|buffer| buffer.as_bytes_mut().copy_from_slice(bytemuck::cast_slice(&padded)),
            &|buffer| copy_each(buffer.as_bytes_mut(), SIZE, &minted, AsStd430::as_std430),
            &|buffer| {
                encase::StorageBuffer::new(buffer.as_bytes_mut()).write(&items).expect("in range")
            },
        ],
    )
}

fn parameters() -> Result {
    const CHANGES: usize = 64;
    let mut rows = Vec::new();
    for len in [256, 4096, 262_144] {
        let layout = Layout::builder(RuleKind::Std140, "Colors")
            .member("colors", Layout::of::<Std140, Vec4>()?.array(len)?)
            .build()?;
        let mut constants = ConstantBuffer::<Std140>::new(layout)?;
        let mut plain = constants.as_bytes().to_vec();
        let mut indexes: Vec<usize> = (0..len).collect();
        fastrand::Rng::with_seed(5).shuffle(&mut indexes);
        indexes.truncate(CHANGES);
        let handles =
            indexes.iter().map(|index| constants.parameter::<Vec4>(&format!("colors[{index}]")));
        let handles = handles.collect::<std::result::Result<Vec<_>, _>>()?;
        let offsets: Vec<usize> = handles.iter().map(|handle| handle.offset()).collect();

        let mut value = Vec4::ZERO;
        let timings = compare(3, CHANGES, |index| {
            // Always a new value, so that every set is a change.
            value = Vec4::splat((value.x + 1.0) % 1e6);
            if index == 0 {
                store_all(&mut plain, &offsets, value);
            } else {
                set_all(&mut constants, &handles, value);
            }
            if index == 2 {
                constants
                    .flush(4, |offset, bytes| _ = black_box((offset, bytes)))
                    .expect("a power of two");
            }
        });
        store_all(&mut plain, &offsets, Vec4::ONE);
        set_all(&mut constants, &handles, Vec4::ONE);
        assert!(plain == constants.as_bytes(), "the stores differ");
        let times = timings.iter().map(|timing| format!("{:.2}", timing.nanoseconds));
        rows.push(
            [format!("{} KiB", len / 64)]
                .into_iter()
                .chain(times)
                .chain([format!("{:.2}x", 1.0 / timings[1].speed)])
                .collect(),
        );
    }
    table::print(
        "64 scattered vec4 parameters, ns each",
        &["Buffer", "plain store", "set", "set and flush", "cost of a set"],
        &rows,
    );
    Ok(())
}

#[inline(never)]
fn store_all(bytes: &mut [u8], offsets: &[usize], value: Vec4) {
    offsets.iter().for_each(|offset| {
        bytes[*offset..][..16].copy_from_slice(bytemuck::bytes_of(&value.to_array()))
    });
}

#[inline(never)]
fn set_all(
    constants: &mut ConstantBuffer<Std140>,
    handles: &[gpu::Parameter<Std140, Vec4>],
    value: Vec4,
) {
    handles.iter().for_each(|handle| constants.set(*handle, &value).expect("its own parameter"));
}

pub fn report() -> Result {
    let mut random = fastrand::Rng::with_seed(4);
    let mut number = || random.f32();
    let rows = [uniforms(&mut number)?, storage(&mut number)?];
    table::print(
        "Encoding: rawbuf's time for an item, and its speed against each crate",
        &[&["Work"][..], &CONTENDERS].concat(),
        &rows,
    );
    parameters()
}
