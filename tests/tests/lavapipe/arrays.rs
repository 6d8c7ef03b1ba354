//! A `GpuArray` on Vulkan, with three frames in flight, read back after each.

use std::collections::VecDeque;

use ash::vk;
use bytemuck::Pod;
use rawbuf::gpu::{ArrayUpdate, GpuArray, GpuData, UploadRing};
use rawbuf::{ErrorKind, WriteOnlyBuffer};
use rawbuf_tests::Scratch;

use crate::scene::Scene;
use crate::vulkan::{Mapped, Pipeline, Vulkan};

const IN_FLIGHT: usize = 3;

fn scatter_pipeline(vulkan: &Vulkan, language: &str) -> Pipeline {
    let scratch = Scratch::default();
    scratch.write("glsl.comp", ArrayUpdate::SCATTER_GLSL);
    scratch.write("hlsl.comp", ArrayUpdate::SCATTER_HLSL);
    // Without `-V` it checks the shader as OpenGL would.
    scratch.run("glslangValidator glsl.comp");
    scratch.run("glslangValidator -V glsl.comp -o glsl.spv");
    scratch.run("glslangValidator -V -D -e main hlsl.comp -o hlsl.spv");
    let code: Vec<u32> = scratch
        .read(&format!("{language}.spv"))
        .chunks(4)
        .map(bytemuck::pod_read_unaligned)
        .collect();
    vulkan.pipeline(&code, [vk::DescriptorType::STORAGE_BUFFER; 2])
}

fn write_only(mapped: Mapped) -> WriteOnlyBuffer<'static> {
    // SAFETY: the memory stays mapped, and fences keep the device off the bytes that are written.
    unsafe { WriteOnlyBuffer::from_raw_parts(mapped.start, mapped.len) }.unwrap()
}

/// Submits frames, and checks each when it has run.
struct Frames<'a> {
    vulkan: &'a Vulkan,
    readbacks: [Mapped; IN_FLIGHT],
    pending: VecDeque<(vk::Fence, Vec<u8>)>,
    completed: usize,
}

impl<'a> Frames<'a> {
    fn new(vulkan: &'a Vulkan, most: usize) -> Self {
        let readbacks = [(); IN_FLIGHT].map(|()| vulkan.buffer(most));
        Self { vulkan, readbacks, pending: VecDeque::new(), completed: 0 }
    }

    fn number(&self) -> usize {
        self.completed + self.pending.len()
    }

    fn copy(&self, commands: vk::CommandBuffer, from: Mapped, to: Mapped, regions: &[[usize; 3]]) {
        let region = |numbers: &[usize; 3]| {
            let [src_offset, dst_offset, size] = numbers.map(|number| number as u64);
            vk::BufferCopy { src_offset, dst_offset, size }
        };
        let regions: Vec<_> = regions.iter().filter(|[.., size]| *size != 0).map(region).collect();
        if !regions.is_empty() {
            // SAFETY: the buffers are live, and the layers check the regions.
            unsafe {
                self.vulkan.device.cmd_copy_buffer(commands, from.buffer, to.buffer, &regions)
            };
            self.vulkan.barrier(commands);
        }
    }

    fn submit(
        &mut self,
        array: Mapped,
        expected: Vec<u8>,
        record: impl FnOnce(&Self, vk::CommandBuffer),
    ) {
        let readback = self.readbacks[self.number() % IN_FLIGHT];
        assert!(expected.len() <= readback.len);
        let fence = self.vulkan.submit(|commands| {
            record(self, commands);
            self.copy(commands, array, readback, &[[0, 0, expected.len()]]);
        });
        self.pending.push_back((fence, expected));
    }

    fn wait_until(&mut self, most_pending: usize) {
        while self.pending.len() > most_pending {
            let (fence, expected) = self.pending.pop_front().unwrap();
            self.vulkan.wait(fence);
            let start = self.readbacks[self.completed % IN_FLIGHT].start;
            // SAFETY: the buffer has that many bytes, and its frame has run.
            let actual = unsafe { std::slice::from_raw_parts(start, expected.len()) };
            assert!(actual == expected, "frame {}", self.completed);
            self.completed += 1;
        }
        self.vulkan.assert_valid();
    }
}

/// Runs `count` frames through a ring, as the manual says. Returns how many were sent as ranges, were
/// scattered, and were sent whole, and the most rows in a dispatch.
fn stage<T: GpuData + Pod>(
    language: &str,
    array: GpuArray<rawbuf::gpu::Scalar, T>,
    (count, most): (usize, usize),
    mut change: impl FnMut(&mut Scene<T>),
) -> ([usize; 3], u32) {
    let vulkan = &Vulkan::open();
    let (scatter, staging) = (scatter_pipeline(vulkan, language), vulkan.buffer(most));
    let align = vulkan.limits.min_storage_buffer_offset_alignment as usize;
    let mut ring = UploadRing::new(write_only(staging), align).unwrap();
    let (mut scene, mut frames, mut buffer) =
        (Scene::new(array), Frames::new(vulkan, most), vulkan.buffer(4));
    let (mut ways, mut rows) = ([0; 3], 0);
    for frame in 0..count {
        change(&mut scene);
        frames.wait_until(IN_FLIGHT - 1);
        let update = loop {
            ring.release(frames.completed as u64);
            match scene.array.stage(&mut ring) {
                Err(error) if error.kind() == ErrorKind::Full => {
                    frames.wait_until(frames.pending.len() - 1)
                }
                staged => break staged.unwrap(),
            }
        };
        ring.finish_frame(frames.number() as u64 + 1).unwrap().for_each(drop);
        if frame % 17 == 16 {
            scene.array.take_back(update);
            frames.submit(buffer, vec![], |_, _| {});
            continue;
        }

        let old = buffer;
        if old.len < update.buffer_len() {
            buffer = vulkan.buffer(update.buffer_len() * 9 / 8 / 4 * 4);
        }
        frames.submit(buffer, scene.expected(update.buffer_len()), |frames, commands| {
            if old.buffer != buffer.buffer && !update.is_whole() {
                frames.copy(commands, old, buffer, &[[0, 0, old.len]]);
            }
            let regions = update.copies().map(|copy| [copy.source, copy.destination, copy.len]);
            frames.copy(commands, staging, buffer, &Vec::from_iter(regions));
            if let Some([x, y, z]) = update.scatter_groups() {
                let set = vulkan
                    .set(&scatter, [(staging, update.staged()), (buffer, 0..update.buffer_len())]);
                let (device, point) = (&vulkan.device, vk::PipelineBindPoint::COMPUTE);
                // SAFETY: the handles are live, and the shader keeps within its bindings.
                unsafe {
                    device.cmd_bind_pipeline(commands, point, scatter.pipeline);
                    device.cmd_bind_descriptor_sets(
                        commands,
                        point,
                        scatter.layout,
                        0,
                        &[set],
                        &[],
                    );
                    device.cmd_dispatch(commands, x, y, z);
                }
                vulkan.barrier(commands);
                rows = rows.max(y);
            }
        });
        ways[if update.is_whole() { 2 } else { usize::from(update.scatter_groups().is_some()) }] +=
            1;
    }
    frames.wait_until(0);
    (ways, rows)
}

#[test]
#[ignore = "needs lavapipe, the validation layers and glslangValidator"]
fn staged_arrays_read_back_equal_in_each_way() {
    let frames = (300, 2 << 20);
    for language in ["glsl", "hlsl"] {
        let (ways, _) =
            stage::<[u32; 13]>(language, GpuArray::new(), frames, |scene| scene.step(1500));
        assert!(ways.iter().all(|count| *count > 10), "{ways:?}");
    }
    // Items of three bytes go out four at a time.
    let (ways, _) = stage::<[u8; 3]>("glsl", GpuArray::new(), frames, |scene| scene.step(3000));
    assert!(ways[0] > 10 && ways[2] > 10, "{ways:?}");
    let (ways, _) =
        stage::<[u32; 13]>("glsl", GpuArray::new().without_scatter(), frames, |scene| {
            scene.step(1500)
        });
    assert!(ways[0] > 10 && ways[1] == 0 && ways[2] > 10, "{ways:?}");
}

#[test]
#[ignore = "needs lavapipe, the validation layers and glslangValidator"]
fn a_scatter_may_have_more_groups_than_one_dimension() {
    for language in ["glsl", "hlsl"] {
        let (_, rows) = stage::<[u32; 511]>(language, GpuArray::new(), (2, 64 << 20), |scene| {
            if scene.array.is_empty() { scene.insert(25_000) } else { scene.change(11_000) }
        });
        assert_eq!(rows, 2);
    }
}

#[test]
#[ignore = "needs lavapipe and the validation layers"]
fn mapped_copies_catch_up_with_what_they_missed() {
    let vulkan = &Vulkan::open();
    let mut scene = Scene::<[u32; 13]>::new(GpuArray::new());
    let mut frames = Frames::new(vulkan, 2 << 20);
    let mut copies = [(); IN_FLIGHT].map(|()| vulkan.buffer(4));
    let (mut written, mut whole) = (0, 0);
    for frame in 0..300 {
        scene.step(1500);
        frames.wait_until(IN_FLIGHT - 1);
        let (copy, len) = (&mut copies[frame % IN_FLIGHT], scene.array.buffer_len());
        if copy.len < len {
            *copy = vulkan.buffer(len * 3 / 2);
        }
        let mut memory = write_only(*copy);
        let ranges = scene.array.write_in_place(frame % IN_FLIGHT, &mut memory).unwrap();
        (written, whole) = (written + ranges.map(|range| range.len()).sum::<usize>(), whole + len);
        frames.submit(*copy, scene.expected(len), |_, _| {});
    }
    frames.wait_until(0);
    assert!(written < whole / 3, "{written} of {whole}");
}
