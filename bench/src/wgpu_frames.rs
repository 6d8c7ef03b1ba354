//! Frames on wgpu. The time is the CPU's, up to the end of `submit`; the device's work is left out.

use std::time::Duration;

use bytemuck::{Pod, Zeroable};
use glam::{Mat3, Mat4, Vec3, Vec4};
use rawbuf::gpu::wgpu_31::{ArrayBuffer, Belt};
use rawbuf::gpu::{GpuData, Wgsl};
use wgpu::BufferUsages as Usage;

use crate::arrays::{Changes, OBJECTS, filled};
use crate::measure::{compare_parts, time};
use crate::uniform::{PaddedUniform, Uniform};
use crate::{Result, table};

const USAGE: Usage = Usage::STORAGE.union(Usage::COPY_DST).union(Usage::COPY_SRC);

struct Gpu {
    device: wgpu::Device,
    queue: wgpu::Queue,
}

impl Gpu {
    fn buffer(&self, size: usize, usage: Usage) -> wgpu::Buffer {
        let (size, mapped_at_creation) = (size as u64, false);
        self.device.create_buffer(&wgpu::BufferDescriptor {
            label: None,
            size,
            usage,
            mapped_at_creation,
        })
    }

    fn frame(&self, record: impl FnOnce(&mut wgpu::CommandEncoder)) -> Duration {
        let taken = time(|| {
            let mut encoder = self.device.create_command_encoder(&Default::default());
            record(&mut encoder);
            self.queue.submit([encoder.finish()]);
        });
        self.device.poll(wgpu::PollType::wait_indefinitely()).expect("the device works");
        taken
    }

    fn read(&self, buffer: &wgpu::Buffer, len: usize) -> Result<Vec<u8>> {
        let readable = self.buffer(len, Usage::MAP_READ | Usage::COPY_DST);
        self.frame(|encoder| {
            encoder.copy_buffer_to_buffer(buffer, 0, &readable, 0, len as u64);
            encoder.map_buffer_on_submit(&readable, wgpu::MapMode::Read, .., drop);
        });
        Ok(readable.get_mapped_range(..)?.to_vec())
    }
}

/// Returns the array's speed against a `Vec` of padded structs whose changed ranges are merged.
fn changes(gpu: &Gpu, count: usize) -> Result<f64> {
    const SIZE: usize = size_of::<PaddedUniform>();
    let first = Uniform::new(&mut || 1.0);
    let mut padded = vec![first.padded(); OBJECTS];
    let plain = gpu.buffer(OBJECTS * SIZE, USAGE);
    gpu.queue.write_buffer(&plain, 0, bytemuck::cast_slice(&padded));
    let (mut array, _) = filled(OBJECTS, &first)?;
    let mut buffer = ArrayBuffer::new(&gpu.device, USAGE);
    let mut changes = [(); 2].map(|()| Changes::new(OBJECTS, count));
    let timings = compare_parts(2, 1, |index| {
        let (indices, value) = changes[index].next_frame();
        gpu.frame(|encoder| {
            if index == 0 {
                indices.iter().for_each(|at| padded[*at as usize] = value.padded());
                for run in indices.chunk_by(|before, after| before + 1 == *after) {
                    let bytes = bytemuck::cast_slice(&padded[run[0] as usize..][..run.len()]);
                    gpu.queue.write_buffer(&plain, u64::from(run[0]) * SIZE as u64, bytes);
                }
            } else {
                indices.iter().for_each(|at| array.set_at(*at, &value).expect("a valid index"));
                buffer.update(&mut array, encoder).expect("within the limits");
            }
        })
    });
    assert!(gpu.read(&plain, OBJECTS * SIZE)? == gpu.read(buffer.buffer(), OBJECTS * SIZE)?);
    Ok(timings[1].speed)
}

#[derive(GpuData)]
struct Object {
    model: Mat4,
    normal: Mat3,
    tint: Vec3,
    id: u32,
    emission: Vec4,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct PaddedObject {
    model: [f32; 16],
    normal: [[f32; 4]; 3],
    tint: [f32; 3],
    id: u32,
    emission: [f32; 4],
}

/// Returns the belt's speed against structs that are padded by hand on their way into a `StagingBelt`.
fn whole_frame(gpu: &Gpu, count: u32) -> Result<f64> {
    const SIZE: usize = size_of::<PaddedObject>();
    let object = |id| {
        let at = Vec3::splat(id as f32);
        let (model, normal) = (Mat4::from_translation(at), Mat3::from_diagonal(at));
        Object { model, normal, tint: at, id, emission: at.extend(1.0) }
    };
    let pad = |object: &Object| PaddedObject {
        model: object.model.to_cols_array(),
        normal: object.normal.to_cols_array_2d().map(|[x, y, z]| [x, y, z, 0.0]),
        tint: object.tint.into(),
        id: object.id,
        emission: object.emission.into(),
    };
    let objects: Vec<_> = (0..count).map(object).collect();
    let len = objects.len() * SIZE;
    let (plain, size) = (gpu.buffer(len, USAGE), wgpu::BufferSize::try_from(len as u64)?);
    let mut theirs = wgpu::util::StagingBelt::new(gpu.device.clone(), len as u64);
    let mut belt = Belt::new(&gpu.device, USAGE);
    let timings = compare_parts(2, 1, |index| {
        gpu.frame(|encoder| {
            if index == 0 {
                let mut view = theirs.write_buffer(encoder, &plain, 0, size);
                let (slots, _) = view.slice(..).into_chunks::<SIZE>();
                slots.write_iter(objects.iter().map(|object| bytemuck::cast(pad(object))));
                drop(view);
                theirs.finish_and_recall_on_submit(encoder);
            } else {
                belt.push_storage::<Wgsl, _>(&objects).expect("within the limits");
                _ = belt.finish_frame(encoder);
            }
        })
    });
    assert!(gpu.read(&plain, len)? == gpu.read(belt.buffer(), len)?);
    Ok(timings[1].speed)
}

/// Prints what a copy and a scatter pass cost in staged bytes, by which an `ArrayBuffer` chooses.
fn command_costs(gpu: &Gpu) -> Result {
    const COMMANDS: u64 = 200;
    let bytes = vec![1_u8; 4 << 20];
    let mut belt = Belt::new(&gpu.device, USAGE);
    let [from, to] = [(); 2].map(|()| gpu.buffer(1 << 20, USAGE));
    let source = wgpu::ShaderSource::Wgsl(rawbuf::gpu::ArrayUpdate::SCATTER_WGSL.into());
    let pipeline = gpu.device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
        label: None,
        layout: None,
        module: &gpu
            .device
            .create_shader_module(wgpu::ShaderModuleDescriptor { label: None, source }),
        entry_point: None,
        compilation_options: Default::default(),
        cache: None,
    });
    let entries = [(0, &from), (1, &to)].map(|(binding, buffer)| wgpu::BindGroupEntry {
        binding,
        resource: buffer.as_entire_binding(),
    });
    let layout = &pipeline.get_bind_group_layout(0);
    let group = gpu.device.create_bind_group(&wgpu::BindGroupDescriptor {
        label: None,
        layout,
        entries: &entries,
    });
    let timings = compare_parts(3, 1, |index| {
        gpu.frame(|encoder| match index {
            0 => {
                belt.push_slice(&bytes).expect("within the limits");
                _ = belt.finish_frame(encoder);
            }
            1 => (0..COMMANDS)
                .for_each(|at| encoder.copy_buffer_to_buffer(&from, 0, &to, at * 512, 208)),
            _ => (0..COMMANDS).for_each(|_| {
                encoder.copy_buffer_to_buffer(&to, 0, &from, 0, 208);
                let mut pass = encoder.begin_compute_pass(&Default::default());
                pass.set_pipeline(&pipeline);
                pass.set_bind_group(0, &group, &[]);
                pass.dispatch_workgroups(1, 1, 1);
            }),
        })
    });
    let [copy, pass] =
        [1, 2].map(|index| bytes.len() as f64 / timings[index].speed / COMMANDS as f64);
    println!("\nA copy costs as much as staging {copy:.0} bytes, and a scatter pass as {pass:.0}.");
    Ok(())
}

pub fn report() -> Result {
    let instance = wgpu::Instance::new(wgpu::InstanceDescriptor::new_without_display_handle());
    let adapter = pollster::block_on(instance.request_adapter(&Default::default()))?;
    let (device, queue) = pollster::block_on(adapter.request_device(&Default::default()))?;
    let gpu = &Gpu { device, queue };
    let rows = [
        ("1% of 100,000 objects change", "merged ranges by `write_buffer`", changes(gpu, 1000)?),
        ("5% of them change", "the same", changes(gpu, 5000)?),
        (
            "all of 20,000 objects of 144 B",
            "padding by hand into a `StagingBelt`",
            whole_frame(gpu, 20_000)?,
        ),
        ("all of 100,000", "the same", whole_frame(gpu, 100_000)?),
    ];
    let rows =
        rows.map(|(work, peer, speed)| vec![work.into(), peer.into(), format!("{speed:.2}x")]);
    table::print(&format!("On {}", adapter.get_info().name), &["Work", "Against", "Speed"], &rows);
    command_costs(gpu)
}
