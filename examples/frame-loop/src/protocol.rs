//! What the two threads agree on.

use bytemuck::{Pod, Zeroable};
use rawbuf::commands::Command;
use rawbuf::gpu::{GpuData, Vector};

/// One object's constants.
#[derive(GpuData)]
pub struct Instance {
    pub position: Vector<f32, 2>,
    pub size: f32,
    pub shade: u32,
}

/// The size of an [`Instance`] under std430.
pub const STRIDE: usize = 16;

pub type Palette = [[f32; 4]; 4];

/// A grey one to start with, and the one that is streamed in.
pub const PALETTES: [Palette; 2] = [
    [[0.5, 0.5, 0.5, 1.0]; 4],
    [[1.0, 0.8, 0.2, 1.0], [1.0, 0.4, 0.2, 1.0], [0.6, 0.4, 1.0, 1.0], [0.2, 0.6, 1.0, 1.0]],
];

pub fn palette_of(frame: u32, frame_count: u32) -> u32 {
    (frame >= frame_count / 2).into()
}

macro_rules! commands {
    ($($(#[$doc:meta])* $name:ident = $kind:literal;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Pod, Zeroable)]
        #[repr(C)]
        pub struct $name {
            pub palette: u32,
        }

        impl Command for $name {
            const KIND: u16 = $kind;
        }
    )*};
}

commands! {
    Create = 1;
    /// Its payload is a [`Palette`].
    Upload = 2;
    /// Draws the next frame.
    Draw = 3;
    Destroy = 4;
}
