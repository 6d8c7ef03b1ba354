//! The frame, with rawbuf. The shader's types are generated, and any uploader will do.

use rawbuf::Error;
use rawbuf::gpu::{
    GpuArray, TexelFormat, TextureLayout, UploadMemory, Uploader, Vertex, Wgsl, Written,
};

use crate::shaders::{Ground, Object, scene};
use crate::visible::Visible;
use crate::world::{IMAGE_SIDE, Mesh, World};

#[derive(Default)]
pub struct Frame {
    pub objects: GpuArray<Wgsl, Object>,
    visible: Visible,
}

/// The link fails if this loop has not been vectorized at every level.
#[rawbuf::kernel(vectorized, no_panic)]
fn cull([x, y, z, radius]: [&[f32]; 4], planes: &[[f32; 4]; 6], seen: &mut [u8]) {
    for ((((seen, x), y), z), radius) in seen.iter_mut().zip(x).zip(y).zip(z).zip(radius) {
        let mut is_inside = true;
        for [a, b, c, d] in planes {
            is_inside &= a * x + b * y + c * z + d >= -radius;
        }
        *seen = is_inside.into();
    }
}

impl Frame {
    /// The array notes what is set, and later sends only that.
    pub fn set_objects(&mut self, world: &World) -> Result<(), Error> {
        self.objects.resize(world.len())?;
        self.objects
            .set_many(&world.changed, world.changed.iter().map(|index| world.object(*index)))
    }

    /// Pushes the camera, and the indices of what it sees.
    pub fn push_view<M: UploadMemory>(
        &mut self,
        world: &World,
        to: &mut Uploader<M>,
    ) -> Result<[Written; 2], M::Error> {
        let indices = self.visible.list(world, cull);
        Ok([scene::camera::BUFFER.push(to, &world.camera())?, to.push_slice(indices)?])
    }
}

pub fn push_mesh<M: UploadMemory>(mesh: &Mesh, to: &mut Uploader<M>) -> Result<Written, M::Error> {
    let Mesh { positions, normals, uvs, colors } = mesh;
    to.push_vertices(Ground::LAYOUT, &[positions.into(), normals.into(), uvs.into(), colors.into()])
}

pub fn image_layout() -> Result<TextureLayout, Error> {
    TextureLayout::new(TexelFormat::Rgba8, [IMAGE_SIDE as u32, IMAGE_SIDE as u32, 1])
}

pub fn push_image<M: UploadMemory>(
    image: &[[u8; 3]],
    to: &mut Uploader<M>,
) -> Result<Written, M::Error> {
    to.push_texture(&image_layout()?, image, TexelFormat::Rgb8)
}
