//! Shaders read every vertex and texture format back, as it went through a belt.

use rawbuf::gpu::wgpu_31::Belt;
use rawbuf::gpu::{
    self, TexelFormat, TextureLayout, TextureRegion, VertexAttribute, VertexFormat, VertexLayout,
};
use wgpu::{BufferUsages as Usage, TextureFormat, TextureUsages};

use crate::Gpu;

fn of_region<'a>(
    texture: &'a wgpu::Texture,
    region: &TextureRegion,
) -> wgpu::TexelCopyTextureInfo<'a> {
    wgpu::TexelCopyTextureInfo {
        mip_level: region.mip,
        origin: wgpu::Origin3d { x: 0, y: 0, z: region.layer },
        ..texture.as_image_copy()
    }
}

impl Gpu {
    fn texture(
        &self,
        format: TextureFormat,
        [width, height, layers]: [u32; 3],
        mips: u32,
        usage: TextureUsages,
    ) -> wgpu::Texture {
        self.device.create_texture(&wgpu::TextureDescriptor {
            label: None,
            size: wgpu::Extent3d { width, height, depth_or_array_layers: layers },
            mip_level_count: mips,
            sample_count: 1,
            dimension: wgpu::TextureDimension::D2,
            format,
            usage: usage | TextureUsages::COPY_SRC | TextureUsages::COPY_DST,
            view_formats: &[],
            texture_binding_view_dimension: None,
        })
    }

    fn read_texture(
        &self,
        mut commands: wgpu::CommandEncoder,
        texture: &wgpu::Texture,
        layout: &TextureLayout,
    ) -> Vec<u8> {
        let buffer =
            &self.buffer(layout.byte_len() as u64, Usage::COPY_DST | Usage::COPY_SRC, false);
        for region in layout.regions(0) {
            commands.copy_texture_to_buffer(
                of_region(texture, &region),
                wgpu::TexelCopyBufferInfo { buffer, layout: region.into() },
                region.into(),
            );
        }
        self.finish_and_read(commands, buffer)
    }

    /// Draws `count` points in a row, of which each gets the colour that `value` computes from `input` or `image`.
    fn draw_points(
        &self,
        mut commands: wgpu::CommandEncoder,
        count: u32,
        (input, value): (&str, &str),
        source: Source<'_>,
    ) -> Vec<[f32; 4]> {
        let module = &self.wgsl(&format!(
            "@group(0) @binding(0) var image: texture_2d_array<f32>;
            struct Point {{ @builtin(position) place: vec4f, @location(0) @interpolate(flat) value: vec4f }}
            @vertex fn place(@builtin(vertex_index) index: u32, {input}) -> Point {{
                return Point(vec4f((f32(index) + 0.5) / {count} * 2 - 1, 0, 0, 1), {value});
            }}
            @fragment fn shade(point: Point) -> @location(0) vec4f {{ return point.value; }}"
        ));
        let (attributes, array_stride) = match source {
            Source::Vertices(layout, _) => (
                Vec::from_iter(layout.attributes.iter().map(|attribute| (*attribute).into())),
                layout.stride as u64,
            ),
            Source::Image(_) => (Vec::new(), 0),
        };
        let buffers = [(array_stride != 0).then_some(wgpu::VertexBufferLayout {
            array_stride,
            step_mode: Default::default(),
            attributes: &attributes,
        })];
        let pipeline = self.device.create_render_pipeline(&wgpu::RenderPipelineDescriptor {
            label: None,
            layout: None,
            vertex: wgpu::VertexState {
                module,
                entry_point: None,
                compilation_options: Default::default(),
                buffers: &buffers,
            },
            fragment: Some(wgpu::FragmentState {
                module,
                entry_point: None,
                compilation_options: Default::default(),
                targets: &[Some(TextureFormat::Rgba32Float.into())],
            }),
            primitive: wgpu::PrimitiveState {
                topology: wgpu::PrimitiveTopology::PointList,
                ..Default::default()
            },
            depth_stencil: None,
            multisample: Default::default(),
            multiview_mask: None,
            cache: None,
        });
        let target = self.texture(
            TextureFormat::Rgba32Float,
            [count, 1, 1],
            1,
            TextureUsages::RENDER_ATTACHMENT,
        );
        let view = &target.create_view(&Default::default());
        let attachment = wgpu::RenderPassColorAttachment {
            view,
            depth_slice: None,
            resolve_target: None,
            ops: Default::default(),
        };
        let mut pass = commands.begin_render_pass(&wgpu::RenderPassDescriptor {
            color_attachments: &[Some(attachment)],
            ..Default::default()
        });
        pass.set_pipeline(&pipeline);
        match source {
            Source::Vertices(_, slice) => pass.set_vertex_buffer(0, slice),
            Source::Image(texture) => {
                let entries = &[wgpu::BindGroupEntry {
                    binding: 0,
                    resource: wgpu::BindingResource::TextureView(
                        &texture.create_view(&Default::default()),
                    ),
                }];
                let group = wgpu::BindGroupDescriptor {
                    label: None,
                    layout: &pipeline.get_bind_group_layout(0),
                    entries,
                };
                pass.set_bind_group(0, &self.device.create_bind_group(&group), &[]);
            }
        }
        pass.draw(0..count, 0..1);
        drop(pass);
        let (layout, mut values) = (
            TextureLayout::new(TexelFormat::Rgba32Float, [count, 1, 1]).unwrap(),
            vec![[0.0; 4]; count as usize],
        );
        gpu::unpack_texture(
            &self.read_texture(commands, &target, &layout),
            0,
            &layout,
            &mut values,
            TexelFormat::Rgba32Float,
        )
        .unwrap();
        values
    }
}

#[derive(Clone, Copy)]
enum Source<'a> {
    Vertices(VertexLayout<'a>, wgpu::BufferSlice<'a>),
    Image(&'a wgpu::Texture),
}

/// Half a step of the format that this names, for the component at `index`.
fn precision(name: &str, index: usize) -> f32 {
    let steps = match name {
        _ if name.contains("_2") => [511.0, 511.0, 511.0, 1.0][index],
        _ if name.contains('8') => 127.0,
        _ if name.contains("16") && name.contains("Float") => 2048.0,
        _ if name.contains("16") => 32767.0,
        _ => return 0.0,
    };
    0.501 / steps
}

#[test]
#[ignore = "needs lavapipe"]
fn a_shader_reads_each_vertex_format_within_its_precision() {
    let (gpu, mut random) = (Gpu::open(), fastrand::Rng::with_seed(27));
    let mut belt = Belt::new(&gpu.device, Usage::VERTEX);
    // lavapipe has no attributes of doubles.
    for (format, name) in VertexFormat::ALL
        .iter()
        .map(|format| (*format, format!("{format:?}")))
        .filter(|(_, name)| !name.contains("64"))
    {
        let (least, len) = (if name.starts_with('U') { 0.0 } else { -1.0 }, format.components());
        let (kind, scale) = [("Uint", ("u", 100.0)), ("Sint", ("i", 100.0))]
            .into_iter()
            .find(|kind| name.starts_with(kind.0))
            .map_or(("f", 1.0), |kind| kind.1);
        let mut floats =
            Vec::from_iter((0..64 * 4).map(|_| (least + (1.0 - least) * random.f32()) * scale));
        floats.iter_mut().filter(|_| scale > 1.0).for_each(|float| *float = float.round());
        // A stride is a multiple of 4, so a short format is read from every second or fourth value.
        let (attribute, stride) =
            ([VertexAttribute::new("value", 0, format, 0)], format.size().next_multiple_of(4));
        let (written, mut commands) = (
            belt.push_packed(format, &floats[..64 * len * stride / format.size()]).unwrap(),
            gpu.device.create_command_encoder(&Default::default()),
        );
        _ = belt.finish_frame(&mut commands);
        let source = Source::Vertices(
            VertexLayout::new(&attribute, stride),
            belt.buffer().slice(written.offset() as u64..),
        );
        let seen = gpu.draw_points(
            commands,
            64,
            (&format!("@location(0) input: vec4{kind}"), "vec4f(input)"),
            source,
        );
        for (seen, given) in seen.iter().zip(floats.chunks(len * stride / format.size())) {
            assert!(
                (0..len).all(|at| (seen[at] - given[at]).abs() <= precision(&name, at)),
                "{name}: {given:?} was read as {seen:?}"
            );
        }
    }
}

#[test]
#[ignore = "needs lavapipe"]
fn a_shader_reads_each_texture_format_and_the_padding_comes_off_again() {
    use TextureFormat::*;
    let (gpu, mut random) = (Gpu::open(), fastrand::Rng::with_seed(27));
    let mut belt = Belt::new(&gpu.device, Usage::COPY_SRC);
    let formats = [
        R8Unorm,
        Rg8Unorm,
        Rgba8Unorm,
        Bgra8Unorm,
        R16Unorm,
        Rg16Unorm,
        Rgba16Unorm,
        R16Float,
        Rg16Float,
        Rgba16Float,
        R32Float,
        Rg32Float,
        Rgba32Float,
        Bc1RgbaUnorm,
    ];
    for format in formats {
        let layout = TextureLayout::new(format.try_into().unwrap(), [20, 12, 1])
            .unwrap()
            .with_layers(2)
            .unwrap()
            .with_mips(0..5)
            .unwrap();
        let (len, texels) = (usize::from(format.components()).min(3), 240 + 60 + 15 + 2 + 1);
        let (pixels, numbers) = match format {
            Bc1RgbaUnorm => (format.try_into().unwrap(), 2 * 2 * 25),
            _ => (
                [TexelFormat::R32Float, TexelFormat::Rg32Float, TexelFormat::Rgb32Float][len - 1],
                2 * texels * len,
            ),
        };
        let image = Vec::from_iter((0..numbers).map(|_| random.f32()));
        belt.push_slice(&[0_u8; 5]).unwrap();
        let (written, mut commands) = (
            belt.push_texture(&layout, &image, pixels).unwrap(),
            gpu.device.create_command_encoder(&Default::default()),
        );
        _ = belt.finish_frame(&mut commands);
        let texture = gpu.texture(format, [20, 12, 2], 5, TextureUsages::TEXTURE_BINDING);
        for region in layout.regions(written.offset()) {
            commands.copy_buffer_to_texture(
                wgpu::TexelCopyBufferInfo { buffer: belt.buffer(), layout: region.into() },
                of_region(&texture, &region),
                region.into(),
            );
        }
        let (mut back, error) = (vec![0.0_f32; numbers], precision(&format!("{format:?}"), 0));
        gpu::unpack_texture(
            &gpu.read_texture(commands, &texture, &layout),
            0,
            &layout,
            &mut back,
            pixels,
        )
        .unwrap();
        assert!(
            image.iter().zip(&back).all(|(given, back)| (given - back).abs() <= error),
            "{format:?}"
        );
        if format != Bc1RgbaUnorm {
            let second_mip_of_second_layer =
                ("", "textureLoad(image, vec2u(index % 10, index / 10), 1, 1)");
            let seen = gpu.draw_points(
                gpu.device.create_command_encoder(&Default::default()),
                60,
                second_mip_of_second_layer,
                Source::Image(&texture),
            );
            for (seen, given) in seen.iter().zip(image[(texels + 240) * len..].chunks(len)) {
                assert!(
                    (0..len).all(|at| (seen[at] - given[at]).abs() <= error) && seen[3] == 1.0,
                    "{format:?}: {given:?} was read as {seen:?}"
                );
            }
        }
    }
    assert!(TexelFormat::try_from(Depth24PlusStencil8).is_err());
}
