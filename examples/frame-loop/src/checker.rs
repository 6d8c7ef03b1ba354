//! A renderer that works out every frame for itself, and compares.

use rawbuf::frames::Frame;

use crate::protocol::{self, PALETTES, STRIDE};
use crate::renderer::Backend;
use crate::world::{self, Star};
use crate::{OBJECTS, Result};

pub struct Checker {
    stars: Vec<Star>,
    frame_count: u32,
}

impl Checker {
    pub fn new(frame_count: u32) -> Self {
        Self { stars: (0..OBJECTS).map(world::star).collect(), frame_count }
    }
}

impl Backend for Checker {
    type Palette = Vec<u8>;

    fn create(&mut self) -> Vec<u8> {
        Vec::new()
    }

    fn upload(&mut self, palette: &mut Vec<u8>, bytes: &[u8]) {
        *palette = bytes.to_vec();
    }

    fn draw(&mut self, palette: &Vec<u8>, frame: &Frame<'_>) -> Result {
        let (number, list) = (frame.number() as u32, frame.list());
        if palette
            != bytemuck::bytes_of(
                &PALETTES[protocol::palette_of(number, self.frame_count) as usize],
            )
        {
            return Err(format!("frame {number} has the wrong palette").into());
        }
        for (index, &(angle, speed, radius)) in self.stars.iter().enumerate() {
            let expected =
                world::instance(angle.wrapping_add(speed.wrapping_mul(number + 1)), radius);
            let [x, y]: [f32; 2] = expected.position.into();
            if list.read::<[u32; 4]>(index * STRIDE)?
                != [x.to_bits(), y.to_bits(), expected.size.to_bits(), expected.shade]
            {
                return Err(format!("frame {number} has the wrong bytes for object {index}").into());
            }
        }
        Ok(())
    }
}
