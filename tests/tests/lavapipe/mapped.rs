//! Batches in memory that stays mapped, through ash.

use ash::vk;
use rawbuf::WriteOnlyBuffer;
use rawbuf::gpu::{Alignment, GpuData, Std140, UploadRing, Vector};

use crate::vulkan::Vulkan;

const OBJECTS: usize = 600;
/// Two frames and a half, so that the ring wraps.
const RING_LEN: usize = OBJECTS * 256 * 5 / 2 + 100;
const SHADER: &str = "
    layout(std140, binding = 0) uniform Object { uint index; vec3 tint; float weights[11]; };
    layout(std430, binding = 1) buffer Results { vec2 results[]; };
    void main() { results[index] = vec2(tint.z, weights[10]); }";

#[derive(GpuData)]
struct Object {
    index: u32,
    tint: Vector<f32, 3>,
    weights: [f32; 11],
}

#[test]
#[ignore = "needs lavapipe, the validation layers and glslangValidator"]
fn a_shader_reads_batches_from_memory_that_stays_mapped() {
    let vulkan = Vulkan::open();
    let (device, atom) = (&vulkan.device, vulkan.limits.non_coherent_atom_size as usize);
    let (constants, results) = (vulkan.buffer(RING_LEN), vulkan.buffer(8 * OBJECTS));
    let alignment =
        Alignment::from(vulkan.limits.min_uniform_buffer_offset_alignment as usize).with_atom(atom);
    // SAFETY: the memory stays mapped. The ring alone writes it, and the queue is idle when it does.
    let memory = unsafe { WriteOnlyBuffer::from_raw_parts(constants.start, RING_LEN) }.unwrap();
    let mut ring = UploadRing::with_alignment(memory, alignment).unwrap();
    let types = [vk::DescriptorType::UNIFORM_BUFFER_DYNAMIC, vk::DescriptorType::STORAGE_BUFFER];
    let pipeline = vulkan.pipeline(&crate::compile(SHADER), types);
    let bound = rawbuf::gpu::binding_size_of::<Std140, Object>();
    let set = vulkan.set(&pipeline, [(constants, 0..bound), (results, 0..results.len)]);

    let mut starts = Vec::new();
    for fence in 1..=6 {
        let value = |index: usize| (10_000 * fence as usize + index) as f32;
        let object = |index| Object {
            index: index as u32,
            tint: [0.0, 0.0, value(index)].into(),
            weights: [-value(index); 11],
        };
        let batch = ring.push_each::<Std140, _>((0..OBJECTS).map(object)).unwrap();
        // So that the frame does not end at an atom by itself.
        ring.push_slice(&[0_u8; 3]).unwrap();
        for range in ring.finish_frame(fence).unwrap() {
            assert!(range.start % atom == 0 && range.end % atom == 0 && range.end <= RING_LEN);
            let range = vk::MappedMemoryRange::default()
                .memory(constants.memory)
                .offset(range.start as u64)
                .size(range.len() as u64);
            // SAFETY: the range lies in the mapped memory.
            unsafe { device.flush_mapped_memory_ranges(&[range]) }.unwrap();
        }

        // SAFETY: the handles are live, and each offset leads to a whole object.
        vulkan.wait(vulkan.submit(|commands| unsafe {
            let point = vk::PipelineBindPoint::COMPUTE;
            device.cmd_bind_pipeline(commands, point, pipeline.pipeline);
            for index in 0..batch.count() {
                let offsets = [batch.offset(index) as u32];
                device.cmd_bind_descriptor_sets(
                    commands,
                    point,
                    pipeline.layout,
                    0,
                    &[set],
                    &offsets,
                );
                device.cmd_dispatch(commands, 1, 1, 1);
                vulkan.barrier(commands);
            }
        }));

        // SAFETY: the buffer has that many bytes, and the queue is idle.
        let read = unsafe { results.start.cast::<[[f32; 2]; OBJECTS]>().read() };
        assert!(
            read.into_iter().eq((0..OBJECTS).map(|index| [value(index), -value(index)])),
            "frame {fence}"
        );
        starts.push(batch.offset(0));
        ring.release(fence - 1);
    }
    assert!(!starts.is_sorted(), "the ring never wrapped");
    vulkan.assert_valid();
}
