//! lavapipe through ash, under the validation layers. Nothing is destroyed before the process ends.

use std::ffi::c_void;
use std::sync::Mutex;

use ash::vk;

pub struct Vulkan {
    pub device: ash::Device,
    pub queue: vk::Queue,
    pub limits: vk::PhysicalDeviceLimits,
    pool: vk::CommandPool,
    complaints: &'static Mutex<Vec<String>>,
}

/// A buffer that stays mapped.
#[derive(Clone, Copy)]
pub struct Mapped {
    pub buffer: vk::Buffer,
    pub memory: vk::DeviceMemory,
    pub start: *mut u8,
    pub len: usize,
}

/// A compute pipeline with two buffers.
pub struct Pipeline {
    pub pipeline: vk::Pipeline,
    pub layout: vk::PipelineLayout,
    set_layout: vk::DescriptorSetLayout,
    types: [vk::DescriptorType; 2],
}

unsafe extern "system" fn complain(
    _: vk::DebugUtilsMessageSeverityFlagsEXT,
    _: vk::DebugUtilsMessageTypeFlagsEXT,
    data: *const vk::DebugUtilsMessengerCallbackDataEXT<'_>,
    complaints: *mut c_void,
) -> vk::Bool32 {
    // SAFETY: the layer passes valid data, and the pointer that `open` gave it, which is never freed.
    let (message, complaints) =
        unsafe { ((*data).message_as_c_str(), &*complaints.cast::<Mutex<Vec<String>>>()) };
    complaints.lock().unwrap().push(format!("{message:?}"));
    vk::FALSE
}

impl Vulkan {
    pub fn open() -> Self {
        let complaints: &Mutex<_> = Box::leak(Box::default());
        let layers = [c"VK_LAYER_KHRONOS_validation".as_ptr()];
        let extensions = [ash::ext::debug_utils::NAME, ash::ext::validation_features::NAME]
            .map(|name| name.as_ptr());
        let hazards = [vk::ValidationFeatureEnableEXT::SYNCHRONIZATION_VALIDATION];
        let mut features =
            vk::ValidationFeaturesEXT::default().enabled_validation_features(&hazards);
        let wanted = vk::InstanceCreateInfo::default()
            .enabled_layer_names(&layers)
            .enabled_extension_names(&extensions)
            .push_next(&mut features);
        let messenger = vk::DebugUtilsMessengerCreateInfoEXT::default()
            .message_severity(vk::DebugUtilsMessageSeverityFlagsEXT::ERROR)
            .message_type(vk::DebugUtilsMessageTypeFlagsEXT::VALIDATION)
            .pfn_user_callback(Some(complain))
            .user_data(std::ptr::from_ref(complaints).cast_mut().cast());
        // SAFETY: each call gets handles that are live, since nothing is destroyed or unloaded.
        unsafe {
            let entry = Box::leak(Box::new(ash::Entry::load().unwrap()));
            let instance = entry.create_instance(&wanted, None).expect("the validation layers");
            ash::ext::debug_utils::Instance::new(entry, &instance)
                .create_debug_utils_messenger(&messenger, None)
                .unwrap();
            let properties = |gpu: &_| instance.get_physical_device_properties(*gpu);
            let mut gpus = instance.enumerate_physical_devices().unwrap().into_iter();
            let gpu = gpus
                .find(|gpu| properties(gpu).device_type == vk::PhysicalDeviceType::CPU)
                .expect("lavapipe");
            let queues = [vk::DeviceQueueCreateInfo::default().queue_priorities(&[1.0])];
            let wanted = vk::DeviceCreateInfo::default().queue_create_infos(&queues);
            let device = instance.create_device(gpu, &wanted, None).unwrap();
            let pool = device.create_command_pool(&Default::default(), None).unwrap();
            Self {
                queue: device.get_device_queue(0, 0),
                limits: properties(&gpu).limits,
                device,
                pool,
                complaints,
            }
        }
    }

    #[track_caller]
    pub fn assert_valid(&self) {
        assert_eq!(*self.complaints.lock().unwrap(), [""; 0]);
    }

    /// Its bytes start as rubbish, as a driver's may.
    pub fn buffer(&self, len: usize) -> Mapped {
        use vk::BufferUsageFlags as Usage;
        let usage = Usage::UNIFORM_BUFFER
            | Usage::STORAGE_BUFFER
            | Usage::TRANSFER_SRC
            | Usage::TRANSFER_DST;
        let (device, wanted) =
            (&self.device, vk::BufferCreateInfo::default().size(len as u64).usage(usage));
        // SAFETY: the device is live, and lavapipe's first memory type is visible to the host.
        unsafe {
            let buffer = device.create_buffer(&wanted, None).unwrap();
            let size = device.get_buffer_memory_requirements(buffer).size;
            let memory = device
                .allocate_memory(&vk::MemoryAllocateInfo::default().allocation_size(size), None)
                .unwrap();
            device.bind_buffer_memory(buffer, memory, 0).unwrap();
            let start = device
                .map_memory(memory, 0, vk::WHOLE_SIZE, Default::default())
                .unwrap()
                .cast::<u8>();
            start.write_bytes(0xee, len);
            Mapped { buffer, memory, start, len }
        }
    }

    pub fn pipeline(&self, code: &[u32], types: [vk::DescriptorType; 2]) -> Pipeline {
        let bindings = [0, 1].map(|index| {
            vk::DescriptorSetLayoutBinding::default()
                .binding(index as u32)
                .descriptor_type(types[index])
                .descriptor_count(1)
                .stage_flags(vk::ShaderStageFlags::COMPUTE)
        });
        let device = &self.device;
        // SAFETY: the device is live, and the layout is the shader's.
        unsafe {
            let wanted = vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings);
            let sets = [device.create_descriptor_set_layout(&wanted, None).unwrap()];
            let wanted = vk::PipelineLayoutCreateInfo::default().set_layouts(&sets);
            let layout = device.create_pipeline_layout(&wanted, None).unwrap();
            let module = device
                .create_shader_module(&vk::ShaderModuleCreateInfo::default().code(code), None)
                .unwrap();
            let stage = vk::PipelineShaderStageCreateInfo::default()
                .stage(vk::ShaderStageFlags::COMPUTE)
                .module(module)
                .name(c"main");
            let wanted = vk::ComputePipelineCreateInfo::default().stage(stage).layout(layout);
            let pipeline = device
                .create_compute_pipelines(vk::PipelineCache::null(), &[wanted], None)
                .unwrap()[0];
            Pipeline { pipeline, layout, set_layout: sets[0], types }
        }
    }

    /// A set that binds a range of each of two buffers.
    pub fn set(
        &self,
        pipeline: &Pipeline,
        ranges: [(Mapped, std::ops::Range<usize>); 2],
    ) -> vk::DescriptorSet {
        let ranges = ranges.map(|(Mapped { buffer, .. }, range)| {
            [vk::DescriptorBufferInfo {
                buffer,
                offset: range.start as u64,
                range: range.len() as u64,
            }]
        });
        let sizes = pipeline.types.map(|ty| vk::DescriptorPoolSize { ty, descriptor_count: 1 });
        let (device, layouts) = (&self.device, [pipeline.set_layout]);
        // SAFETY: the device, the layout and the buffers are live.
        unsafe {
            let wanted = vk::DescriptorPoolCreateInfo::default().max_sets(1).pool_sizes(&sizes);
            let pool = device.create_descriptor_pool(&wanted, None).unwrap();
            let wanted = vk::DescriptorSetAllocateInfo::default()
                .descriptor_pool(pool)
                .set_layouts(&layouts);
            let set = device.allocate_descriptor_sets(&wanted).unwrap()[0];
            let writes = [0, 1].map(|index| {
                vk::WriteDescriptorSet::default()
                    .dst_set(set)
                    .dst_binding(index as u32)
                    .descriptor_type(pipeline.types[index])
                    .buffer_info(&ranges[index])
            });
            device.update_descriptor_sets(&writes, &[]);
            set
        }
    }

    /// Submits what `record` records, and returns its fence.
    pub fn submit(&self, record: impl FnOnce(vk::CommandBuffer)) -> vk::Fence {
        let wanted = vk::CommandBufferAllocateInfo::default()
            .command_pool(self.pool)
            .command_buffer_count(1);
        // SAFETY: the handles are live, and only this thread uses the pool and the queue.
        unsafe {
            let commands = self.device.allocate_command_buffers(&wanted).unwrap();
            self.device.begin_command_buffer(commands[0], &Default::default()).unwrap();
            record(commands[0]);
            self.barrier(commands[0]);
            self.device.end_command_buffer(commands[0]).unwrap();
            let fence = self.device.create_fence(&Default::default(), None).unwrap();
            self.device
                .queue_submit(
                    self.queue,
                    &[vk::SubmitInfo::default().command_buffers(&commands)],
                    fence,
                )
                .unwrap();
            fence
        }
    }

    /// Orders all that was recorded before all that follows, on the host too.
    pub fn barrier(&self, commands: vk::CommandBuffer) {
        let access = vk::AccessFlags::MEMORY_READ | vk::AccessFlags::MEMORY_WRITE;
        let barrier =
            [vk::MemoryBarrier::default().src_access_mask(access).dst_access_mask(access)];
        let before = vk::PipelineStageFlags::ALL_COMMANDS;
        let after = before | vk::PipelineStageFlags::HOST;
        // SAFETY: the command buffer is recording.
        unsafe {
            self.device.cmd_pipeline_barrier(
                commands,
                before,
                after,
                Default::default(),
                &barrier,
                &[],
                &[],
            )
        }
    }

    pub fn wait(&self, fence: vk::Fence) {
        // SAFETY: the fence is live, and has been submitted.
        unsafe { self.device.wait_for_fences(&[fence], true, u64::MAX).unwrap() }
    }
}
