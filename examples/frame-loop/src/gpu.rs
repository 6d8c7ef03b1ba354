//! A renderer that draws with wgpu, into a texture.

use rawbuf::frames::Frame;
use wgpu::{BufferUsages as Usage, TextureUsages};

use crate::protocol::{Palette, STRIDE};
use crate::renderer::Backend;
use crate::{OBJECTS, Result};

const SIDE: u32 = 768;
const FORMAT: wgpu::TextureFormat = wgpu::TextureFormat::Rgba8Unorm;

pub struct Gpu {
    device: wgpu::Device,
    queue: wgpu::Queue,
    pipeline: wgpu::RenderPipeline,
    instances: wgpu::Buffer,
    target: wgpu::Texture,
}

fn buffer(device: &wgpu::Device, size: usize, usage: Usage) -> wgpu::Buffer {
    let usage = usage | Usage::COPY_DST;
    device.create_buffer(&wgpu::BufferDescriptor {
        label: None,
        size: size as u64,
        usage,
        mapped_at_creation: false,
    })
}

impl Gpu {
    pub fn open() -> Result<Self> {
        let instance = wgpu::Instance::new(wgpu::InstanceDescriptor::new_without_display_handle());
        let adapter = pollster::block_on(instance.request_adapter(&Default::default()))?;
        let (device, queue) = pollster::block_on(adapter.request_device(&Default::default()))?;
        let module = &device.create_shader_module(wgpu::include_wgsl!("stars.wgsl"));
        let pipeline = device.create_render_pipeline(&wgpu::RenderPipelineDescriptor {
            label: None,
            layout: None,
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
                targets: &[Some(FORMAT.into())],
            }),
            primitive: Default::default(),
            depth_stencil: None,
            multisample: Default::default(),
            multiview_mask: None,
            cache: None,
        });
        let target = device.create_texture(&wgpu::TextureDescriptor {
            label: None,
            size: wgpu::Extent3d { width: SIDE, height: SIDE, depth_or_array_layers: 1 },
            mip_level_count: 1,
            sample_count: 1,
            dimension: wgpu::TextureDimension::D2,
            format: FORMAT,
            usage: TextureUsages::RENDER_ATTACHMENT | TextureUsages::COPY_SRC,
            view_formats: &[],
            texture_binding_view_dimension: None,
        });
        Ok(Self {
            instances: buffer(&device, OBJECTS * STRIDE, Usage::STORAGE),
            device,
            queue,
            pipeline,
            target,
        })
    }

    /// The last frame, as RGBA.
    pub fn pixels(&self) -> Result<Vec<u8>> {
        let readable = buffer(&self.device, (4 * SIDE * SIDE) as usize, Usage::MAP_READ);
        let layout =
            wgpu::TexelCopyBufferLayout { bytes_per_row: Some(4 * SIDE), ..Default::default() };
        let mut encoder = self.device.create_command_encoder(&Default::default());
        encoder.copy_texture_to_buffer(
            self.target.as_image_copy(),
            wgpu::TexelCopyBufferInfo { buffer: &readable, layout },
            self.target.size(),
        );
        self.queue.submit([encoder.finish()]);
        readable.map_async(wgpu::MapMode::Read, .., drop);
        self.device.poll(wgpu::PollType::wait_indefinitely())?;
        Ok(readable.get_mapped_range(..)?.to_vec())
    }
}

impl Backend for Gpu {
    type Palette = (wgpu::Buffer, wgpu::BindGroup);

    fn create(&mut self) -> Self::Palette {
        let colors = buffer(&self.device, size_of::<Palette>(), Usage::UNIFORM);
        let entries = [(0, &self.instances), (1, &colors)].map(|(binding, buffer)| {
            wgpu::BindGroupEntry { binding, resource: buffer.as_entire_binding() }
        });
        let layout = &self.pipeline.get_bind_group_layout(0);
        let group = self.device.create_bind_group(&wgpu::BindGroupDescriptor {
            label: None,
            layout,
            entries: &entries,
        });
        (colors, group)
    }

    fn upload(&mut self, palette: &mut Self::Palette, bytes: &[u8]) {
        self.queue.write_buffer(&palette.0, 0, bytes);
    }

    fn draw(&mut self, palette: &Self::Palette, frame: &Frame<'_>) -> Result {
        self.queue.write_buffer(&self.instances, 0, frame.list().as_bytes());
        let view = &self.target.create_view(&Default::default());
        let ops = wgpu::Operations {
            load: wgpu::LoadOp::Clear(wgpu::Color::BLACK),
            store: wgpu::StoreOp::Store,
        };
        let attachment =
            wgpu::RenderPassColorAttachment { view, depth_slice: None, resolve_target: None, ops };
        let mut encoder = self.device.create_command_encoder(&Default::default());
        let mut pass = encoder.begin_render_pass(&wgpu::RenderPassDescriptor {
            color_attachments: &[Some(attachment)],
            ..Default::default()
        });
        pass.set_pipeline(&self.pipeline);
        pass.set_bind_group(0, &palette.1, &[]);
        pass.draw(0..3 * OBJECTS as u32, 0..1);
        drop(pass);
        self.queue.submit([encoder.finish()]);
        Ok(())
    }
}

pub fn write_png(path: &str, pixels: &[u8]) -> Result {
    let mut encoder = png::Encoder::new(std::fs::File::create(path)?, SIDE, SIDE);
    encoder.set_color(png::ColorType::Rgba);
    let mut writer = encoder.write_header()?;
    writer.write_image_data(pixels)?;
    Ok(writer.finish()?)
}

#[test]
#[ignore = "needs a Vulkan driver, such as lavapipe"]
fn stars_are_where_they_should_be_in_the_streamed_palette() {
    use crate::{protocol::PALETTES, world};

    let mut gpu = Gpu::open().unwrap();
    crate::run(2, 4, &mut gpu).unwrap();
    let path = std::env::temp_dir().join(format!("frame-loop-{}.png", std::process::id()));
    write_png(path.to_str().unwrap(), &gpu.pixels().unwrap()).unwrap();
    let mut pixels = vec![0; (4 * SIDE * SIDE) as usize];
    png::Decoder::new(std::io::Cursor::new(std::fs::read(&path).unwrap()))
        .read_info()
        .unwrap()
        .next_frame(&mut pixels)
        .unwrap();
    std::fs::remove_file(path).unwrap();
    let pixels: &[[u8; 4]] = pixels.as_chunks().0;

    let matches = (0..OBJECTS).map(world::star).filter(|&(angle, speed, radius)| {
        let star = world::instance(angle.wrapping_add(4 * speed), radius);
        let [x, y]: [f32; 2] = star.position.into();
        let [column, row] = [x, -y].map(|axis| ((axis + 1.0) / 2.0 * SIDE as f32) as usize);
        pixels[row * SIDE as usize + column]
            == PALETTES[1][star.shade as usize].map(|part| (part * 255.0).round() as u8)
    });
    assert!(matches.count() > OBJECTS * 9 / 10);
    assert!(pixels.iter().filter(|pixel| **pixel == [0, 0, 0, 255]).count() > pixels.len() / 2);
}
