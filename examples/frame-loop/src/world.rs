//! The game's side: stars in columns, which orbit faster near the centre.

use std::f32::consts::TAU;

use rawbuf::columns::Columns;
use rawbuf::gpu::{self, Std430};
use rawbuf::jobs::Schedule;

use crate::Result;
use crate::protocol::{Instance, STRIDE};

const CHUNK: usize = 4096;

/// An angle, a speed and a radius. Angles are fractions of 2^32, so they add without rounding.
pub type Star = (u32, u32, f32);

pub fn star(index: usize) -> Star {
    let random = |salt: u64| {
        let mixed = (index as u64 * 4 + salt).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        ((mixed ^ mixed >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9) >> 40) as f32 / (1 << 24) as f32
    };
    let radius = 0.95 * random(0);
    let (arm, scatter) = ((index % 3) as f32 / 3.0, (random(1) - random(2)) * random(3) * 0.2);
    let turns = 1.0 + arm + 0.7 * radius + scatter;
    ((turns.fract() * u32::MAX as f32) as u32, (4e6 / (0.3 + radius)) as u32, radius)
}

pub fn instance(angle: u32, radius: f32) -> Instance {
    let (sin, cos) = (angle as f32 / u32::MAX as f32 * TAU).sin_cos();
    Instance {
        position: [radius * cos, radius * sin].into(),
        size: 0.002,
        shade: (radius * 4.0) as u32,
    }
}

pub struct World {
    stars: Columns<Star>,
}

impl World {
    pub fn new(count: usize) -> Result<Self> {
        let mut stars = Columns::new();
        (0..count).try_for_each(|index| stars.push(star(index)).map(drop))?;
        Ok(Self { stars })
    }

    /// Moves every star, and writes its constants to `list`.
    pub fn step(&mut self, list: &mut [u8]) -> Result {
        let count = self.stars.len();
        let (angles, speeds, radii) = self.stars.slices_mut();
        let mut schedule = Schedule::new();
        let (angles, speeds) = (schedule.share("angles", angles), schedule.share("speeds", speeds));
        let (radii, list) = (schedule.share("radii", radii), schedule.share("list", list));
        let [update, present] = ["update", "present"].map(|name| schedule.group(name));
        schedule.order(update, present)?;

        let access = (angles.write(..), speeds.read(..));
        schedule.job("orbit").in_group(update).run_chunks(
            count,
            CHUNK,
            access,
            |_, (angles, speeds)| {
                angles
                    .iter_mut()
                    .zip(speeds)
                    .for_each(|(angle, speed)| *angle = angle.wrapping_add(*speed));
            },
        )?;
        let access = (angles.read(..), radii.read(..), list.write(..));
        schedule.job("stage").in_group(present).run_chunks(
            count,
            CHUNK,
            access,
            |_, (angles, radii, list)| {
                for (index, (angle, radius)) in angles.iter().zip(radii).enumerate() {
                    gpu::write::<Std430, _>(list, index * STRIDE, &instance(*angle, *radius))
                        .expect("a chunk has room for its objects");
                }
            },
        )?;
        Ok(schedule.finish()?)
    }
}
