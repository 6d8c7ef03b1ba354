//! The list of visible objects, which both frames make in the same way.

use crate::world::World;

/// Sets each sphere's byte to 1 if it is inside all the planes, and else to 0.
type Cull = fn(spheres: [&[f32]; 4], planes: &[[f32; 4]; 6], seen: &mut [u8]);

#[derive(Default)]
pub struct Visible {
    seen: Vec<u8>,
    indices: Vec<u32>,
}

impl Visible {
    pub fn list(&mut self, world: &World, cull: Cull) -> &[u32] {
        self.seen.resize(world.len(), 0);
        self.indices.resize(world.len(), 0);
        cull(world.spheres.each_ref().map(Vec::as_slice), &world.planes(), &mut self.seen);
        // A branch here would be mispredicted, so every index is stored and only some are kept.
        let mut count = 0;
        for (index, seen) in self.seen.iter().enumerate() {
            self.indices[count] = index as u32;
            count += usize::from(*seen);
        }
        &self.indices[..count]
    }
}
