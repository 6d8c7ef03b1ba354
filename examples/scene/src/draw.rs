//! Draws the scene with wgpu, on any adapter and with no window.

use rawbuf::gpu::wgpu_31::{ArrayBuffer, Belt, vertex_buffer};
use rawbuf::gpu::{self, TexelFormat, TextureLayout};
use wgpu::{BufferUsages, TextureFormat, TextureUsages};

use crate::shaders::Ground;
use crate::shaders::scene::groups::{self, Group0};
use crate::shaders::scene::{consts::SKY, entry_points};
use crate::world::{GRID, IMAGE_SIDE, World};
use crate::{Result, with_rawbuf};

const SIZE: [u32; 2] = [800, 450];
const SAMPLES: u32 = 4;
const COLOR: TextureFormat = TextureFormat::Rgba8Unorm;
const DEPTH: TextureFormat = TextureFormat::Depth32Float;

fn texture(
    device: &wgpu::Device,
    [width, height]: [u32; 2],
    format: TextureFormat,
    sample_count: u32,
    usage: TextureUsages,
) -> wgpu::Texture {
    device.create_texture(&wgpu::TextureDescriptor {
        label: None,
        size: wgpu::Extent3d { width, height, depth_or_array_layers: 1 },
        mip_level_count: 1,
        sample_count,
        dimension: wgpu::TextureDimension::D2,
        format,
        usage,
        view_formats: &[],
        texture_binding_view_dimension: None,
    })
}

fn pipeline(
    device: &wgpu::Device,
    [vertex, fragment]: [&str; 2],
    buffers: &[Option<wgpu::VertexBufferLayout<'_>>],
) -> wgpu::RenderPipeline {
    let module = &device.create_shader_module(wgpu::include_wgsl!("scene.wgsl"));
    device.create_render_pipeline(&wgpu::RenderPipelineDescriptor {
        label: None,
        layout: Some(&groups::pipeline_layout(device)),
        vertex: wgpu::VertexState {
            module,
            entry_point: Some(vertex),
            compilation_options: Default::default(),
            buffers,
        },
        fragment: Some(wgpu::FragmentState {
            module,
            entry_point: Some(fragment),
            compilation_options: Default::default(),
            targets: &[Some(COLOR.into())],
        }),
        primitive: Default::default(),
        depth_stencil: Some(wgpu::DepthStencilState {
            format: DEPTH,
            depth_write_enabled: Some(true),
            depth_compare: Some(wgpu::CompareFunction::Less),
            stencil: Default::default(),
            bias: Default::default(),
        }),
        multisample: wgpu::MultisampleState { count: SAMPLES, ..Default::default() },
        multiview_mask: None,
        cache: None,
    })
}

/// Two triangles for each cell of the ground.
fn ground_indices() -> Vec<u32> {
    let [columns, rows] = GRID.map(|count| count as u32);
    let corners = (0..columns * (rows - 1)).filter(|corner| corner % columns != columns - 1);
    corners
        .flat_map(|at| [at, at + 1, at + columns, at + 1, at + columns + 1, at + columns])
        .collect()
}

/// Returns the RGBA pixels of the second frame, in which only the changed objects were sent.
pub fn draw(mut world: World) -> Result<Vec<u8>> {
    let instance = wgpu::Instance::new(wgpu::InstanceDescriptor::new_without_display_handle());
    let adapter = pollster::block_on(instance.request_adapter(&Default::default()))?;
    let (device, queue) = &pollster::block_on(adapter.request_device(&Default::default()))?;
    let (mut frame, mut objects) =
        (with_rawbuf::Frame::default(), ArrayBuffer::new(device, BufferUsages::STORAGE));
    let mut encoder = device.create_command_encoder(&Default::default());
    frame.set_objects(&world)?;
    let _ = objects.update(&mut frame.objects, &mut encoder)?;
    queue.submit([encoder.finish()]);
    world.step();

    let usage =
        BufferUsages::UNIFORM | BufferUsages::STORAGE | BufferUsages::VERTEX | BufferUsages::INDEX;
    let mut belt = Belt::new(device, usage | BufferUsages::COPY_SRC);
    let mut encoder = device.create_command_encoder(&Default::default());
    frame.set_objects(&world)?;
    let [camera, visible] = frame.push_view(&world, &mut belt)?;
    let vertices = with_rawbuf::push_mesh(&world.ground, &mut belt)?;
    let indices = belt.push_indices(&ground_indices(), 0)?;
    let texels = with_rawbuf::push_image(&world.image, &mut belt)?;
    let _ = objects.update(&mut frame.objects, &mut encoder)?;
    let _ = belt.finish_frame(&mut encoder);

    let fields = texture(
        device,
        [IMAGE_SIDE as u32; 2],
        COLOR,
        1,
        TextureUsages::TEXTURE_BINDING | TextureUsages::COPY_DST,
    );
    for region in with_rawbuf::image_layout()?.regions(texels.offset()) {
        let source = wgpu::TexelCopyBufferInfo { buffer: belt.buffer(), layout: region.into() };
        encoder.copy_buffer_to_texture(source, fields.as_image_copy(), region.into());
    }
    let group = Group0 {
        camera: belt.binding(camera),
        objects: objects.buffer().as_entire_buffer_binding(),
        visible: belt.binding(visible),
        fields: &fields.create_view(&Default::default()),
        linear: &device.create_sampler(&wgpu::SamplerDescriptor {
            mag_filter: wgpu::FilterMode::Linear,
            ..Default::default()
        }),
    };

    let target =
        texture(device, SIZE, COLOR, 1, TextureUsages::RENDER_ATTACHMENT | TextureUsages::COPY_SRC);
    let [color, depth] = [COLOR, DEPTH].map(|format| {
        texture(device, SIZE, format, SAMPLES, TextureUsages::RENDER_ATTACHMENT)
            .create_view(&Default::default())
    });
    let [r, g, b] = SKY.map(f64::from);
    let mut pass = encoder.begin_render_pass(&wgpu::RenderPassDescriptor {
        color_attachments: &[Some(wgpu::RenderPassColorAttachment {
            view: &color,
            depth_slice: None,
            resolve_target: Some(&target.create_view(&Default::default())),
            ops: wgpu::Operations {
                load: wgpu::LoadOp::Clear(wgpu::Color { r, g, b, a: 1.0 }),
                ..Default::default()
            },
        })],
        depth_stencil_attachment: Some(wgpu::RenderPassDepthStencilAttachment {
            view: &depth,
            depth_ops: Some(wgpu::Operations {
                load: wgpu::LoadOp::Clear(1.0),
                ..Default::default()
            }),
            stencil_ops: None,
        }),
        ..Default::default()
    });
    pass.set_bind_group(Group0::INDEX, &group.create(device), &[]);
    pass.set_pipeline(&pipeline(
        device,
        [entry_points::place_box::NAME, entry_points::shade_box::NAME],
        &[],
    ));
    pass.draw(0..36, 0..visible.count() as u32);
    let ground = [Some(vertex_buffer::<Ground>(wgpu::VertexStepMode::Vertex))];
    pass.set_pipeline(&pipeline(
        device,
        [entry_points::place_ground::NAME, entry_points::shade_ground::NAME],
        &ground,
    ));
    pass.set_vertex_buffer(0, belt.slice(vertices));
    pass.set_index_buffer(belt.slice(indices), wgpu::IndexFormat::Uint16);
    pass.draw_indexed(0..indices.count() as u32, 0, 0..1);
    drop(pass);
    queue.submit([encoder.finish()]);
    read_back(device, queue, &target)
}

fn read_back(
    device: &wgpu::Device,
    queue: &wgpu::Queue,
    target: &wgpu::Texture,
) -> Result<Vec<u8>> {
    let layout = TextureLayout::new(TexelFormat::Rgba8, [target.width(), target.height(), 1])?;
    let usage = BufferUsages::MAP_READ | BufferUsages::COPY_DST;
    let buffer = &device.create_buffer(&wgpu::BufferDescriptor {
        label: None,
        size: layout.byte_len() as u64,
        usage,
        mapped_at_creation: false,
    });
    let mut encoder = device.create_command_encoder(&Default::default());
    for region in layout.regions(0) {
        let destination = wgpu::TexelCopyBufferInfo { buffer, layout: region.into() };
        encoder.copy_texture_to_buffer(target.as_image_copy(), destination, region.into());
    }
    queue.submit([encoder.finish()]);
    buffer.map_async(wgpu::MapMode::Read, .., drop);
    device.poll(wgpu::PollType::wait_indefinitely())?;
    let mut pixels = vec![0_u8; (4 * target.width() * target.height()) as usize];
    gpu::unpack_texture(
        &buffer.get_mapped_range(..)?[..],
        0,
        &layout,
        &mut pixels,
        TexelFormat::Rgba8,
    )?;
    Ok(pixels)
}

pub fn save(pixels: &[u8], path: &str) -> Result {
    let mut encoder = png::Encoder::new(std::fs::File::create(path)?, SIZE[0], SIZE[1]);
    encoder.set_color(png::ColorType::Rgba);
    let mut writer = encoder.write_header()?;
    writer.write_image_data(pixels)?;
    Ok(writer.finish()?)
}

#[test]
#[ignore = "needs a Vulkan driver, such as lavapipe"]
fn the_picture_is_the_one_in_the_readme() {
    let shown =
        std::fs::read(concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/scene.png")).unwrap();
    let drawn = draw(World::new(crate::USUAL.moving)).unwrap();
    let mut expected = vec![0; drawn.len()];
    png::Decoder::new(std::io::Cursor::new(shown))
        .read_info()
        .unwrap()
        .next_frame(&mut expected)
        .unwrap();
    // Drivers round a little differently. A frame that missed the movers' update differs in more than one byte of 200.
    let wrong = drawn
        .iter()
        .zip(&expected)
        .filter(|(drawn, expected)| drawn.abs_diff(**expected) > 16)
        .count();
    assert!(wrong < drawn.len() / 1000, "{wrong} of {} bytes differ", drawn.len());
}
