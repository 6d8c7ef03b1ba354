//! One pass over two fields of objects of 96 bytes, and their conversion to instance data.

use std::hint::black_box;

use rawbuf::columns::Columns;
use soa_rs::{Soa, Soars};

use crate::measure::compare;

#[derive(Clone, Copy, Soars)]
struct Object {
    position: [f32; 4],
    speed: [f32; 4],
    model: [f32; 16],
}

trait Update {
    fn update(&mut self);
    fn position(&self) -> [f32; 4];
}

#[inline(always)]
fn advance(position: &mut [f32; 4], speed: &[f32; 4]) {
    *position = std::array::from_fn(|axis| position[axis] + speed[axis]);
}

impl Update for Object {
    fn update(&mut self) {
        advance(&mut self.position, &self.speed);
    }

    fn position(&self) -> [f32; 4] {
        self.position
    }
}

#[inline(never)]
fn pass(positions: &mut [[f32; 4]], speeds: &[[f32; 4]]) {
    positions.iter_mut().zip(speeds).for_each(|(position, speed)| advance(position, speed));
}

pub fn report() -> crate::Result {
    let (mut passes, mut conversions) = (Vec::new(), Vec::new());
    for count in [50, 100_000] {
        let mut structs: Vec<_> = (0..count)
            .map(|index| Object { position: [0.0; 4], speed: [index as f32; 4], model: [1.0; 16] })
            .collect();
        let mut table = Columns::<([f32; 4], [f32; 4], [f32; 16])>::new();
        structs.iter().try_for_each(|object| {
            table.push((object.position, object.speed, object.model)).map(drop)
        })?;
        let mut soa: Soa<Object> = structs.iter().copied().collect();
        let mut boxed: Vec<Box<dyn Update>> =
            structs.iter().map(|object| Box::new(*object) as _).collect();
        let mut run = |contender| match contender {
            0 => {
                let (positions, speeds, _) = black_box(&mut table).slices_mut();
                pass(positions, speeds);
                positions[count - 1]
            }
            1 => {
                let slices = black_box(&mut soa).slices_mut();
                pass(slices.position, slices.speed);
                slices.position[count - 1]
            }
            2 => {
                (
                    black_box(&mut structs).iter_mut().for_each(Object::update),
                    structs[count - 1].position,
                )
                    .1
            }
            _ => {
                (
                    black_box(&mut boxed).iter_mut().for_each(|object| object.update()),
                    boxed[count - 1].position(),
                )
                    .1
            }
        };
        assert_eq!([0, 1, 2, 3].map(&mut run), [[count as f32 - 1.0; 4]; 4]);
        passes.push((
            format!("{count} objects"),
            compare(4, count, |contender| _ = black_box(run(contender))),
        ));

        let mut outputs = [vec![0_u8; 80 * count], vec![0_u8; 80 * count]];
        let timings = compare(2, count, |contender| {
            let (output, (positions, _, models)) =
                (black_box(&mut outputs[contender]), table.slices());
            if contender == 0 {
                return table
                    .write_interleaved(output, 0, 80, [Some(64), None, Some(0)])
                    .expect("room");
            }
            for ((row, position), model) in
                output.as_chunks_mut::<80>().0.iter_mut().zip(positions).zip(models)
            {
                row[..64].copy_from_slice(bytemuck::bytes_of(model));
                row[64..].copy_from_slice(bytemuck::bytes_of(position));
            }
        });
        assert!(outputs[0] == outputs[1]);
        conversions.push((format!("{count} objects"), timings));
    }
    super::print(
        "A pass over two columns",
        &["Column pass", "rawbuf", "soa-rs", "array of structs", "boxed trait objects"],
        &passes,
    );
    super::print(
        "Two columns as instances of 80 bytes",
        &["Interleaving", "rawbuf", "a loop for that layout"],
        &conversions,
    );
    Ok(())
}
