//! Frames that outgrow their first page, drawn through wgpu. Each object is one pixel.

use rawbuf::SafeRawBuffer;
use rawbuf::gpu::{self, Batch, GpuData, UploadPages, Vector, Wgsl, WgslUniform};
use wgpu::BufferUsages as Usage;

use crate::Gpu;

const SIDE: u32 = 64;
const SHADER: &str = "
    struct Object { value: u32, place: vec2f, light_count: u32 }
    @group(0) @binding(0) var<uniform> object: Object;
    @group(0) @binding(1) var<storage> lights: array<array<vec4u, 17>>;
    @vertex fn place() -> @builtin(position) vec4f { return vec4f(object.place, 0, 1); }
    @fragment fn shade() -> @location(0) vec2u {
        var sum = 0u;
        for (var index = 0u; index < arrayLength(&lights); index++) { sum += lights[index][16].w; }
        return vec2u(object.value, 1000 * object.light_count + sum);
    }";

#[derive(GpuData)]
struct Object {
    value: u32,
    place: Vector<f32, 2>,
    light_count: u32,
}

fn pipeline(gpu: &Gpu) -> wgpu::RenderPipeline {
    let types = [
        (wgpu::BufferBindingType::Uniform, 0),
        (wgpu::BufferBindingType::Storage { read_only: true }, 1),
    ];
    let entries = types.map(|(ty, binding)| wgpu::BindGroupLayoutEntry {
        binding,
        visibility: wgpu::ShaderStages::VERTEX_FRAGMENT,
        ty: wgpu::BindingType::Buffer {
            ty,
            has_dynamic_offset: binding == 0,
            min_binding_size: None,
        },
        count: None,
    });
    let group = gpu.device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor {
        label: None,
        entries: &entries,
    });
    let module = &gpu.device.create_shader_module(wgpu::ShaderModuleDescriptor {
        label: None,
        source: wgpu::ShaderSource::Wgsl(SHADER.into()),
    });
    gpu.device.create_render_pipeline(&wgpu::RenderPipelineDescriptor {
        label: None,
        layout: Some(&gpu.device.create_pipeline_layout(&wgpu::PipelineLayoutDescriptor {
            bind_group_layouts: &[Some(&group)],
            ..Default::default()
        })),
        vertex: wgpu::VertexState {
            module,
            entry_point: None,
            compilation_options: Default::default(),
            buffers: &[],
        },
        fragment: Some(wgpu::FragmentState {
            module,
            entry_point: None,
            compilation_options: Default::default(),
            targets: &[Some(wgpu::TextureFormat::Rg32Uint.into())],
        }),
        primitive: wgpu::PrimitiveState {
            topology: wgpu::PrimitiveTopology::PointList,
            ..Default::default()
        },
        depth_stencil: None,
        multisample: Default::default(),
        multiview_mask: None,
        cache: None,
    })
}

/// Draws every object of the batches, and gives the picture.
fn draw(
    gpu: &Gpu,
    pipeline: &wgpu::RenderPipeline,
    batches: &[(&wgpu::Buffer, Batch)],
    lights: wgpu::BufferBinding<'_>,
) -> Vec<[u32; 2]> {
    let size = wgpu::Extent3d { width: SIDE, height: SIDE, depth_or_array_layers: 1 };
    let target = gpu.device.create_texture(&wgpu::TextureDescriptor {
        label: None,
        size,
        mip_level_count: 1,
        sample_count: 1,
        dimension: wgpu::TextureDimension::D2,
        format: wgpu::TextureFormat::Rg32Uint,
        usage: wgpu::TextureUsages::RENDER_ATTACHMENT | wgpu::TextureUsages::COPY_SRC,
        view_formats: &[],
        texture_binding_view_dimension: None,
    });
    let mut commands = gpu.device.create_command_encoder(&Default::default());
    let mut pass = commands.begin_render_pass(&wgpu::RenderPassDescriptor {
        color_attachments: &[Some(wgpu::RenderPassColorAttachment {
            view: &target.create_view(&Default::default()),
            depth_slice: None,
            resolve_target: None,
            ops: Default::default(),
        })],
        ..Default::default()
    });
    pass.set_pipeline(pipeline);
    for &(buffer, batch) in batches {
        let object = wgpu::BufferBinding {
            buffer,
            offset: 0,
            size: (batch.binding_size() as u64).try_into().ok(),
        };
        let entries = [(object, 0), (lights.clone(), 1)].map(|(range, binding)| {
            wgpu::BindGroupEntry { binding, resource: wgpu::BindingResource::Buffer(range) }
        });
        let group = gpu.device.create_bind_group(&wgpu::BindGroupDescriptor {
            label: None,
            layout: &pipeline.get_bind_group_layout(0),
            entries: &entries,
        });
        for index in 0..batch.count() {
            pass.set_bind_group(0, &group, &[batch.offset(index) as u32]);
            pass.draw(0..1, 0..1);
        }
    }
    drop(pass);
    let pixels = gpu.buffer((8 * SIDE * SIDE).into(), Usage::COPY_DST | Usage::COPY_SRC, false);
    let layout =
        wgpu::TexelCopyBufferLayout { bytes_per_row: Some(8 * SIDE), ..Default::default() };
    commands.copy_texture_to_buffer(
        target.as_image_copy(),
        wgpu::TexelCopyBufferInfo { buffer: &pixels, layout },
        size,
    );
    gpu.finish_and_read(commands, &pixels).chunks(8).map(bytemuck::pod_read_unaligned).collect()
}

#[test]
#[ignore = "needs lavapipe"]
fn batches_are_drawn_from_pages_and_from_wgpus_own_memory() {
    let gpu = Gpu::open();
    let pipeline = pipeline(&gpu);
    let usage = Usage::UNIFORM | Usage::STORAGE | Usage::COPY_DST;
    let create = |len| {
        SafeRawBuffer::zeroed(len).map(|memory| (memory, gpu.buffer(len as u64, usage, false)))
    };
    let mut pages = UploadPages::new(16 << 10, 256, create).unwrap();
    let direct = gpu.buffer(200 * 256, usage, false);

    let frames =
        [(&[10][..], 2), (&[50, 50, 300], 3), (&[60, 200, 1], 0), (&[5], 0), (&[64, 64], 1)];
    for (fence, (counts, light_count)) in (1..).zip(frames) {
        let lights = pages
            .push_storage::<Wgsl, _>(&vec![[Vector::from([7_u32; 4]); 17]; light_count])
            .unwrap();
        let mut drawn = 0;
        let mut objects = |count| {
            let center = |index: u32| (2 * index + 1) as f32 / SIDE as f32 - 1.0;
            drawn += count;
            (drawn - count..drawn).map(move |pixel| Object {
                value: 10_000 * fence + pixel,
                place: [center(pixel % SIDE), -center(pixel / SIDE)].into(),
                light_count: lights.count() as u32,
            })
        };
        let paged: Vec<_> = counts
            .iter()
            .map(|count| pages.push_each::<WgslUniform, _>(objects(*count)).unwrap())
            .collect();
        let mut view =
            gpu.queue.write_buffer_with(&direct, 0, direct.size().try_into().unwrap()).unwrap();
        let streamed = gpu::write_each::<WgslUniform, _>(&mut view, 0, 256, objects(200)).unwrap();
        drop(view);
        for (memory, buffer, range) in pages.finish_frame(fence.into()).unwrap() {
            gpu.queue.write_buffer(buffer, range.start as u64, &memory.as_bytes()[range]);
        }

        let buffer = |number| pages.page(number).unwrap().1;
        let mut batches: Vec<_> =
            paged.iter().map(|batch| (buffer(batch.page()), *batch)).collect();
        batches.push((&direct, streamed));
        let size = (lights.range().len() as u64).try_into().ok();
        let bound = wgpu::BufferBinding {
            buffer: buffer(lights.page()),
            offset: lights.offset() as u64,
            size,
        };
        let picture = draw(&gpu, &pipeline, &batches, bound);
        let lit = 1007 * light_count as u32;
        let expected = (0..SIDE * SIDE)
            .map(|pixel| if pixel < drawn { [10_000 * fence + pixel, lit] } else { [0; 2] });
        assert!(picture.into_iter().eq(expected), "frame {fence}");
        pages.release((fence - 1).into());
    }
    assert!(pages.page(4).is_some());
}
