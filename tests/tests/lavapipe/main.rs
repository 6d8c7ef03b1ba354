//! Shaders read staged members back, on a real Vulkan driver.

#![allow(clippy::duplicate_mod)]

mod arrays;
mod formats;
mod generated;
mod interfaces;
mod mapped;
mod pages;
mod scene;
mod vulkan;

#[path = "."]
mod on_wgpu_31 {
    use ::wgpu;
    use rawbuf::gpu::wgpu_31 as uploads;
    mod belts;
}

#[path = "."]
mod on_wgpu_30 {
    use ::wgpu_30 as wgpu;
    use rawbuf::gpu::wgpu_30 as uploads;
    mod belts;
}

use rawbuf::SafeRawBuffer;
use rawbuf::gpu::{self, *};
use rawbuf_tests::Scratch;
use wgpu::BufferUsages as Usage;

#[derive(GpuData)]
struct Light {
    color: Vector<f32, 3>,
    range: f32,
}

/// `Weight` is `f32` wherever the rule allows an array of that.
#[derive(GpuData)]
struct Object<Weight> {
    gain: f32,
    tint: Vector<f32, 3>,
    turn: Matrix<f32, 2, 2>,
    normal: Matrix<f32, 3, 3>,
    lit: bool,
    #[gpu(align = 16)]
    lights: [Light; 2],
    weights: [Weight; 3],
    last: f32,
}

const READS: [&str; 9] = [
    "gain",
    "tint.z",
    "turn[1][0]",
    "normal[2][1]",
    "lit",
    "lights[1].color.y",
    "lights[1].range",
    "weights[2]",
    "last",
];
const SLOT: u64 = 256;
const OBJECTS_IN_A_FRAME: u64 = 3;

fn object<Weight>(seed: f32, weight: fn(f32) -> Weight) -> (Object<Weight>, [f32; 9]) {
    let at = |step: usize| seed + step as f32;
    let object = Object {
        gain: at(0),
        tint: [1, 2, 3].map(at).into(),
        turn: [[4, 5], [6, 7]].map(|column| column.map(at)).into(),
        normal: [[8, 9, 10], [11, 12, 13], [14, 15, 16]].map(|column| column.map(at)).into(),
        lit: true,
        lights: [17, 21].map(|first| Light {
            color: [first, first + 1, first + 2].map(at).into(),
            range: at(first + 3),
        }),
        weights: [25, 26, 27].map(at).map(weight),
        last: at(28),
    };
    (object, [at(0), at(3), at(6), at(15), 1.0, at(22), at(24), at(27), at(28)])
}

/// The SPIR-V of a GLSL compute shader.
fn compile(source: &str) -> Vec<u32> {
    let scratch = Scratch::default();
    scratch.write("a.comp", format!("#version 450\n{source}"));
    scratch.run("glslangValidator -V a.comp -o a.spv");
    scratch.read("a.spv").as_chunks().0.iter().copied().map(u32::from_le_bytes).collect()
}

/// Returns what Vulkan's validation layers have found on this thread since the first call. wgpu only logs it.
fn logged_complaints() -> Vec<String> {
    thread_local!(static LOGGED: std::cell::RefCell<Vec<String>> = Default::default());
    struct Recorder;

    impl log::Log for Recorder {
        fn enabled(&self, _: &log::Metadata<'_>) -> bool {
            true
        }

        fn log(&self, record: &log::Record<'_>) {
            let message =
                Some(record.args().to_string()).filter(|text| text.contains("VALIDATION"));
            LOGGED.with_borrow_mut(|logged| logged.extend(message));
        }

        fn flush(&self) {}
    }

    _ = log::set_logger(&Recorder);
    log::set_max_level(log::LevelFilter::Error);
    LOGGED.take()
}

struct Gpu {
    device: wgpu::Device,
    queue: wgpu::Queue,
}

impl Gpu {
    fn open() -> Self {
        let instance = wgpu::Instance::new(wgpu::InstanceDescriptor::new_without_display_handle());
        let options =
            wgpu::RequestAdapterOptions { force_fallback_adapter: true, ..Default::default() };
        let adapter = pollster::block_on(instance.request_adapter(&options)).expect("lavapipe");
        let wanted = wgpu::DeviceDescriptor {
            required_features: wgpu::Features::PASSTHROUGH_SHADERS
                | wgpu::Features::SHADER_F16
                | wgpu::Features::SHADER_F64
                | wgpu::Features::TEXTURE_FORMAT_16BIT_NORM
                | wgpu::Features::TEXTURE_COMPRESSION_BC,
            ..Default::default()
        };
        let (device, queue) = pollster::block_on(adapter.request_device(&wanted)).unwrap();
        Self { device, queue }
    }

    fn buffer(&self, size: u64, usage: Usage, mapped_at_creation: bool) -> wgpu::Buffer {
        self.device.create_buffer(&wgpu::BufferDescriptor {
            label: None,
            size,
            usage,
            mapped_at_creation,
        })
    }

    fn finish_and_read(
        &self,
        mut commands: wgpu::CommandEncoder,
        buffer: &wgpu::Buffer,
    ) -> Vec<u8> {
        let readable = self.buffer(buffer.size(), Usage::MAP_READ | Usage::COPY_DST, false);
        commands.copy_buffer_to_buffer(buffer, 0, &readable, 0, buffer.size());
        self.queue.submit([commands.finish()]);
        readable.map_async(wgpu::MapMode::Read, .., Result::unwrap);
        self.device.poll(wgpu::PollType::wait_indefinitely()).unwrap();
        readable.get_mapped_range(..).unwrap().to_vec()
    }

    /// A shader that copies `READS` to binding 1, built on the printed declaration.
    fn shader(&self, rule: RuleKind, declaration: &str) -> wgpu::ShaderModule {
        let copies = |cast: &str| -> String {
            let is_vector =
                |read: &str| rule == RuleKind::WgslUniform && read.starts_with("weights");
            let line = |(index, read): (usize, &&str)| {
                format!(
                    "results[{index}] = {cast}(object.{read}{});\n",
                    if is_vector(read) { ".x" } else { "" }
                )
            };
            READS.iter().enumerate().map(line).collect()
        };
        if matches!(rule, RuleKind::Wgsl | RuleKind::WgslUniform) {
            let source = format!(
                "{declaration}@group(0) @binding(1) var<storage, read_write> results: array<f32>;
                @compute @workgroup_size(1) fn main() {{ {} }}",
                copies("f32")
            );
            return self.wgsl(&source);
        }
        let results = "layout(std430, binding = 1) buffer Results { float results[]; };";
        self.spirv(compile(&format!(
            "{declaration}{results}\nvoid main() {{ {} }}",
            copies("float")
        )))
    }

    fn wgsl(&self, source: &str) -> wgpu::ShaderModule {
        self.device.create_shader_module(wgpu::ShaderModuleDescriptor {
            label: None,
            source: wgpu::ShaderSource::Wgsl(source.into()),
        })
    }

    fn pipeline(
        &self,
        layout: &wgpu::BindGroupLayout,
        module: &wgpu::ShaderModule,
    ) -> wgpu::ComputePipeline {
        self.device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label: None,
            layout: Some(&self.device.create_pipeline_layout(&wgpu::PipelineLayoutDescriptor {
                bind_group_layouts: &[Some(layout)],
                ..Default::default()
            })),
            module,
            entry_point: Some("main"),
            compilation_options: Default::default(),
            cache: None,
        })
    }

    fn spirv(&self, words: Vec<u32>) -> wgpu::ShaderModule {
        let entry =
            wgpu::PassthroughShaderEntryPoint { name: "main".into(), workgroup_size: (1, 1, 1) };
        let module = wgpu::ShaderModuleDescriptorPassthrough {
            spirv: Some(words.into()),
            entry_points: vec![entry].into(),
            ..Default::default()
        };
        // SAFETY: a compiler made the module, from a shader of these tests that keeps within its bindings.
        unsafe { self.device.create_shader_module_passthrough(module) }
    }
}

fn read_back_through_a_ring<R: Rule, Weight: GpuData>(weight: fn(f32) -> Weight) {
    let gpu = Gpu::open();
    let declaration = Layout::of::<R, Object<Weight>>().unwrap().declaration(0).unwrap();
    let input = if declaration.contains("uniform") {
        wgpu::BufferBindingType::Uniform
    } else {
        wgpu::BufferBindingType::Storage { read_only: true }
    };
    let entries = [(0, input), (1, wgpu::BufferBindingType::Storage { read_only: false })].map(
        |(binding, ty)| wgpu::BindGroupLayoutEntry {
            binding,
            visibility: wgpu::ShaderStages::COMPUTE,
            ty: wgpu::BindingType::Buffer { ty, has_dynamic_offset: true, min_binding_size: None },
            count: None,
        },
    );
    let layout = gpu.device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor {
        label: None,
        entries: &entries,
    });
    let pipeline = gpu.pipeline(&layout, &gpu.shader(R::KIND, &declaration));

    let capacity = 7 * SLOT;
    let constants = gpu.buffer(capacity, Usage::UNIFORM | Usage::STORAGE | Usage::COPY_DST, false);
    let results = gpu.buffer(OBJECTS_IN_A_FRAME * SLOT, Usage::STORAGE | Usage::COPY_SRC, false);
    let bound =
        [(0, &constants, gpu::binding_size_of::<R, Object<Weight>>() as u64), (1, &results, SLOT)]
            .map(|(binding, buffer, size)| wgpu::BindGroupEntry {
                binding,
                resource: wgpu::BindingResource::Buffer(wgpu::BufferBinding {
                    buffer,
                    offset: 0,
                    size: size.try_into().ok(),
                }),
            });
    let group = gpu.device.create_bind_group(&wgpu::BindGroupDescriptor {
        label: None,
        layout: &layout,
        entries: &bound,
    });

    let mut ring =
        UploadRing::new(SafeRawBuffer::zeroed(capacity as usize).unwrap(), SLOT as usize).unwrap();
    let mut split_frames = 0;
    for fence in 1..=8 {
        let mut commands = gpu.device.create_command_encoder(&Default::default());
        let mut pass = commands.begin_compute_pass(&Default::default());
        pass.set_pipeline(&pipeline);
        let mut expected = Vec::new();
        for index in 0..OBJECTS_IN_A_FRAME {
            let (object, members) = object((1000 * fence + 100 * index) as f32, weight);
            pass.set_bind_group(
                0,
                &group,
                &[ring.push::<R, _>(&object).unwrap().offset() as u32, (index * SLOT) as u32],
            );
            pass.dispatch_workgroups(1, 1, 1);
            expected.push(members);
        }
        drop(pass);
        for (index, range) in ring.finish_frame(fence).unwrap().enumerate() {
            gpu.queue.write_buffer(
                &constants,
                range.start as u64,
                &ring.get_ref().as_bytes()[range],
            );
            split_frames += index;
        }
        let mut actual = vec![[0.0_f32; 9]; expected.len()];
        SafeRawBuffer::from_vec(gpu.finish_and_read(commands, &results))
            .gather(0, SLOT as usize, &mut actual)
            .unwrap();
        assert_eq!(actual, expected, "{:?}, frame {fence}", R::KIND);
        ring.release(fence - 1);
    }
    assert!(split_frames >= 2);
}

#[test]
#[ignore = "needs lavapipe and glslangValidator"]
fn a_shader_sees_every_member_under_each_rule() {
    read_back_through_a_ring::<Std140, f32>(|weight| weight);
    read_back_through_a_ring::<Std430, f32>(|weight| weight);
    read_back_through_a_ring::<Scalar, f32>(|weight| weight);
    read_back_through_a_ring::<Wgsl, f32>(|weight| weight);
    read_back_through_a_ring::<WgslUniform, Vector<f32, 4>>(|weight| {
        [weight, 0.0, 0.0, 0.0].into()
    });
}

#[test]
#[ignore = "needs lavapipe"]
fn mapped_ranges_queue_views_and_the_belt_are_destinations() {
    let gpu = Gpu::open();
    let objects = [1.0, 50.0, 99.0].map(|seed| object(seed, |weight| weight).0);
    let size = wgpu::BufferSize::new(gpu::size_of::<Wgsl, Object<f32>>() as u64).unwrap();
    let buffer = gpu.buffer(3 * SLOT, Usage::COPY_SRC | Usage::COPY_DST, true);

    let mut ring =
        UploadRing::new(buffer.get_mapped_range_mut(..).unwrap(), SLOT as usize).unwrap();
    ring.push::<Wgsl, _>(&objects[0]).unwrap();
    drop(ring);
    buffer.unmap();

    gpu::write::<Wgsl, _>(
        &mut gpu.queue.write_buffer_with(&buffer, SLOT, size).unwrap(),
        0,
        &objects[1],
    )
    .unwrap();

    let mut belt = wgpu::util::StagingBelt::new(gpu.device.clone(), 1024);
    let mut commands = gpu.device.create_command_encoder(&Default::default());
    gpu::write::<Wgsl, _>(
        &mut belt.write_buffer(&mut commands, &buffer, 2 * SLOT, size).slice(..),
        0,
        &objects[2],
    )
    .unwrap();
    belt.finish();

    for (slot, object) in gpu.finish_and_read(commands, &buffer).chunks(SLOT as usize).zip(&objects)
    {
        assert_eq!(slot[..size.get() as usize], gpu::to_bytes::<Wgsl, _>(object));
    }
}
