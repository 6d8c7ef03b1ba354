//! Batches in memory that stays mapped, through ash.

use ash::vk;
use rawbuf::WriteOnlyBuffer;
use rawbuf::gpu::{Alignment, GpuData, Std140, UploadRing, Vector};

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

/// A buffer, its memory, and where that is mapped.
fn mapped_buffer(device: &ash::Device, len: usize) -> (vk::Buffer, vk::DeviceMemory, *mut u8) {
    let usage = vk::BufferUsageFlags::UNIFORM_BUFFER | vk::BufferUsageFlags::STORAGE_BUFFER;
    // SAFETY: the device is live, and lavapipe's first memory type is visible to the host.
    unsafe {
        let buffer = device
            .create_buffer(&vk::BufferCreateInfo::default().size(len as u64).usage(usage), None)
            .unwrap();
        let size = device.get_buffer_memory_requirements(buffer).size;
        let memory = device
            .allocate_memory(&vk::MemoryAllocateInfo::default().allocation_size(size), None)
            .unwrap();
        device.bind_buffer_memory(buffer, memory, 0).unwrap();
        (
            buffer,
            memory,
            device.map_memory(memory, 0, vk::WHOLE_SIZE, Default::default()).unwrap().cast(),
        )
    }
}

/// The shader's pipeline, and a set that binds `ranges`, the first at a dynamic offset.
fn pipeline(
    device: &ash::Device,
    ranges: [vk::DescriptorBufferInfo; 2],
) -> (vk::Pipeline, vk::PipelineLayout, vk::DescriptorSet) {
    let types = [vk::DescriptorType::UNIFORM_BUFFER_DYNAMIC, vk::DescriptorType::STORAGE_BUFFER];
    let bindings = [0, 1].map(|index| {
        vk::DescriptorSetLayoutBinding::default()
            .binding(index as u32)
            .descriptor_type(types[index])
            .descriptor_count(1)
            .stage_flags(vk::ShaderStageFlags::COMPUTE)
    });
    let sizes = types.map(|ty| vk::DescriptorPoolSize { ty, descriptor_count: 1 });
    let code = crate::compile(SHADER);
    // SAFETY: the device and the buffers are live, and the layout is the shader's.
    unsafe {
        let sets = [device
            .create_descriptor_set_layout(
                &vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings),
                None,
            )
            .unwrap()];
        let layout = device
            .create_pipeline_layout(
                &vk::PipelineLayoutCreateInfo::default().set_layouts(&sets),
                None,
            )
            .unwrap();
        let module = device
            .create_shader_module(&vk::ShaderModuleCreateInfo::default().code(&code), None)
            .unwrap();
        let stage = vk::PipelineShaderStageCreateInfo::default()
            .stage(vk::ShaderStageFlags::COMPUTE)
            .module(module)
            .name(c"main");
        let wanted = vk::ComputePipelineCreateInfo::default().stage(stage).layout(layout);
        let pipeline =
            device.create_compute_pipelines(vk::PipelineCache::null(), &[wanted], None).unwrap()[0];
        let pool = device
            .create_descriptor_pool(
                &vk::DescriptorPoolCreateInfo::default().max_sets(1).pool_sizes(&sizes),
                None,
            )
            .unwrap();
        let set = device
            .allocate_descriptor_sets(
                &vk::DescriptorSetAllocateInfo::default().descriptor_pool(pool).set_layouts(&sets),
            )
            .unwrap()[0];
        let writes = [0, 1].map(|index| {
            vk::WriteDescriptorSet::default()
                .dst_set(set)
                .dst_binding(index as u32)
                .descriptor_type(types[index])
                .buffer_info(&ranges[index..][..1])
        });
        device.update_descriptor_sets(&writes, &[]);
        (pipeline, layout, set)
    }
}

#[test]
#[ignore = "needs lavapipe and glslangValidator"]
fn a_shader_reads_batches_from_memory_that_stays_mapped() {
    // SAFETY: each call gets handles that are live, since nothing is destroyed or unloaded before
    // the process ends. The ring alone writes its memory, and the queue is idle when it does.
    unsafe {
        let entry = Box::leak(Box::new(ash::Entry::load().unwrap()));
        let instance = entry.create_instance(&Default::default(), None).unwrap();
        let is_lavapipe = |gpu: &_| {
            instance.get_physical_device_properties(*gpu).device_type == vk::PhysicalDeviceType::CPU
        };
        let gpu = instance
            .enumerate_physical_devices()
            .unwrap()
            .into_iter()
            .find(is_lavapipe)
            .expect("lavapipe");
        let queues = [vk::DeviceQueueCreateInfo::default().queue_priorities(&[1.0])];
        let device = instance
            .create_device(gpu, &vk::DeviceCreateInfo::default().queue_create_infos(&queues), None)
            .unwrap();
        let queue = device.get_device_queue(0, 0);
        let limits = instance.get_physical_device_properties(gpu).limits;
        let atom = limits.non_coherent_atom_size as usize;

        let (constants, memory, start) = mapped_buffer(&device, RING_LEN);
        let (results, _, results_start) = mapped_buffer(&device, 8 * OBJECTS);
        let alignment =
            Alignment::from(limits.min_uniform_buffer_offset_alignment as usize).with_atom(atom);
        let mut ring = UploadRing::with_alignment(
            WriteOnlyBuffer::from_raw_parts(start, RING_LEN).unwrap(),
            alignment,
        )
        .unwrap();
        let ranges =
            [(constants, rawbuf::gpu::binding_size_of::<Std140, Object>()), (results, 8 * OBJECTS)];
        let (pipeline, layout, set) = pipeline(
            &device,
            ranges.map(|(buffer, len)| vk::DescriptorBufferInfo {
                buffer,
                offset: 0,
                range: len as u64,
            }),
        );
        let pool = device.create_command_pool(&Default::default(), None).unwrap();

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
                    .memory(memory)
                    .offset(range.start as u64)
                    .size(range.len() as u64);
                device.flush_mapped_memory_ranges(&[range]).unwrap();
            }

            let commands = device
                .allocate_command_buffers(
                    &vk::CommandBufferAllocateInfo::default()
                        .command_pool(pool)
                        .command_buffer_count(1),
                )
                .unwrap();
            device.begin_command_buffer(commands[0], &Default::default()).unwrap();
            device.cmd_bind_pipeline(commands[0], vk::PipelineBindPoint::COMPUTE, pipeline);
            for index in 0..batch.count() {
                device.cmd_bind_descriptor_sets(
                    commands[0],
                    vk::PipelineBindPoint::COMPUTE,
                    layout,
                    0,
                    &[set],
                    &[batch.offset(index) as u32],
                );
                device.cmd_dispatch(commands[0], 1, 1, 1);
            }
            device.end_command_buffer(commands[0]).unwrap();
            device
                .queue_submit(
                    queue,
                    &[vk::SubmitInfo::default().command_buffers(&commands)],
                    vk::Fence::null(),
                )
                .unwrap();
            device.queue_wait_idle(queue).unwrap();

            let read = results_start.cast::<[[f32; 2]; OBJECTS]>().read();
            assert!(
                read.into_iter().eq((0..OBJECTS).map(|index| [value(index), -value(index)])),
                "frame {fence}"
            );
            starts.push(batch.offset(0));
            ring.release(fence - 1);
        }
        assert!(!starts.is_sorted(), "the ring never wrapped");
    }
}
