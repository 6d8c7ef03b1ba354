//! The inputs of a module's vertex entry points.

use std::collections::HashMap;
use std::format;
use std::vec::Vec;

use super::module::{MAX_TYPE_USES, Module, string};
use super::numbers::{OP_TYPE_ARRAY, OP_TYPE_FLOAT, OP_TYPE_INT, OP_TYPE_MATRIX, OP_TYPE_VECTOR};
use crate::gpu::encode::vertex::Number;
use crate::gpu::layout::error::LayoutError;
use crate::gpu::layout::tree::MAX_DEPTH;
use crate::gpu::shader::read::contents::{Input, VertexStage};

const VERTEX: u32 = 0;

const INPUT: u32 = 1;

const LOCATION: u32 = 30;

/// No device has more than 64.
const MAX_LOCATIONS: u32 = 256;

impl Module<'_> {
    pub(super) fn vertex_stages(&self) -> Result<Vec<VertexStage>, LayoutError> {
        let inputs = self.variables.iter().filter(|variable| variable[2] == INPUT);
        let types: HashMap<u32, u32> = inputs.map(|&[target, id, _]| (id, target)).collect();
        let (mut stages, mut uses) = (Vec::new(), 0);
        for operands in &self.entry_points {
            let [VERTEX, _, rest @ ..] = operands else { continue };
            uses += rest.len();
            LayoutError::within("vertex inputs", uses, MAX_TYPE_USES)?;
            // The name ends with the first word whose last byte is 0, and the variables follow.
            let variables = rest.iter().skip_while(|word| **word >> 24 != 0).skip(1);
            let mut inputs: Vec<Input> =
                variables.filter_map(|id| self.input(*id, *types.get(id)?)).collect();
            inputs.sort_by_key(|input| input.location);
            stages.push(VertexStage { name: string(rest), inputs });
        }
        Ok(stages)
    }

    /// Returns `None` for a built-in input, which has no location.
    fn input(&self, variable: u32, mut id: u32) -> Option<Input> {
        let location = self.decoration((variable, None), LOCATION)?;
        // A name from HLSL or Slang has the parameter's before it, as in `input.color`.
        let name =
            self.name((variable, None)).and_then(|name| name.rsplit('.').next().map(Into::into));
        let name = name.unwrap_or(format!("_{location}"));
        let (mut len, mut count) = (1, 1_u32);
        for _ in 0..MAX_DEPTH {
            let (number, bits) = match *self.types.get(&id)? {
                (OP_TYPE_ARRAY, &[element, length]) => {
                    (id, count) =
                        (element, count.saturating_mul(self.array_len(length).ok()? as u32));
                    continue;
                }
                (OP_TYPE_MATRIX, &[column, columns]) => {
                    (id, count) = (column, count.saturating_mul(columns));
                    continue;
                }
                (OP_TYPE_VECTOR, &[component, components @ 2..=4]) => {
                    (id, len) = (component, components as usize);
                    continue;
                }
                (OP_TYPE_FLOAT, &[bits, ..]) => (Number::Float, bits),
                (OP_TYPE_INT, &[bits, 0]) => (Number::Unsigned, bits),
                (OP_TYPE_INT, &[bits, _]) => (Number::Signed, bits),
                _ => return None,
            };
            let (is_double, count) =
                (bits == 64 && number == Number::Float, count.clamp(1, MAX_LOCATIONS));
            return Some(Input { name, owner: None, location, number, is_double, len, count });
        }
        None
    }
}
