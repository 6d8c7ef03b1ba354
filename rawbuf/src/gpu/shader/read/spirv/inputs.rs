//! The inputs of a module's vertex entry points.

use std::collections::HashMap;
use std::format;
use std::string::String;
use std::vec::Vec;

use super::module::{MAX_TYPE_USES, Module, Target, string};
use super::numbers::{
    OP_TYPE_ARRAY, OP_TYPE_FLOAT, OP_TYPE_INT, OP_TYPE_MATRIX, OP_TYPE_STRUCT, OP_TYPE_VECTOR,
};
use crate::gpu::encode::vertex_format::Number;
use crate::gpu::layout::error::LayoutError;
use crate::gpu::layout::tree::MAX_DEPTH;
use crate::gpu::shader::read::contents::{Input, VertexStage, syntax};

const VERTEX: u32 = 0;

const INPUT: u32 = 1;

const BUILT_IN: u32 = 11;
const LOCATION: u32 = 30;
const COMPONENT: u32 = 31;

/// No device has more than 64.
const MAX_LOCATIONS: usize = 256;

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
            let mut inputs = Vec::new();
            for (id, target) in variables.filter_map(|id| Some((*id, *types.get(id)?))) {
                self.add_inputs((id, None), target, &mut None, 0, &mut inputs)?;
            }
            uses += inputs.len();
            inputs.sort_by_key(|input| (input.location, input.skipped));
            stages.push(VertexStage { name: string(rest), inputs });
        }
        Ok(stages)
    }

    /// Adds the inputs that a variable or a member holds. Without a location of its own, it lies at `next`.
    fn add_inputs(
        &self,
        holder: Target,
        mut id: u32,
        next: &mut Option<u32>,
        depth: usize,
        inputs: &mut Vec<Input>,
    ) -> Result<(), LayoutError> {
        if self.decoration(holder, BUILT_IN).is_some() {
            return Ok(());
        }
        *next = self.decoration(holder, LOCATION).or(*next);
        // A name from HLSL or Slang has the parameter's before it, as in `input.color`.
        let name = self.name(holder).and_then(|name| name.rsplit('.').next().map(String::from));
        let name = name.unwrap_or(format!("_{}", next.unwrap_or(0)));
        let unreadable = |why: &str| syntax(format!("the vertex input `{name}` {why}"));
        let (mut len, mut count) = (1, 1_u32);
        for depth in depth..MAX_DEPTH {
            LayoutError::within(
                "vertex locations",
                (count as usize).saturating_add(inputs.len()),
                MAX_LOCATIONS,
            )?;
            let (number, bits) = match self.types.get(&id).copied() {
                Some((OP_TYPE_ARRAY, &[element, length])) => {
                    (id, count) = (element, count.saturating_mul(self.array_len(length)? as u32));
                    continue;
                }
                Some((OP_TYPE_MATRIX, &[column, columns])) => {
                    (id, count) = (column, count.saturating_mul(columns));
                    continue;
                }
                Some((OP_TYPE_VECTOR, &[component, components @ 2..=4])) => {
                    (id, len) = (component, components as usize);
                    continue;
                }
                Some((OP_TYPE_STRUCT, members)) => {
                    for _ in 0..count {
                        let before = inputs.len();
                        for (index, member) in (0..).zip(members) {
                            self.add_inputs((id, Some(index)), *member, next, depth + 1, inputs)?;
                        }
                        // Only built-in members add nothing, and SPIR-V nests none of those.
                        if inputs.len() == before && depth > 0 {
                            return Err(unreadable("holds an empty struct"));
                        }
                    }
                    return Ok(());
                }
                Some((OP_TYPE_FLOAT, &[bits, ..])) => (Number::Float, bits),
                Some((OP_TYPE_INT, &[bits, 0])) => (Number::Unsigned, bits),
                Some((OP_TYPE_INT, &[bits, _])) => (Number::Signed, bits),
                _ => break,
            };
            let location = next.ok_or_else(|| unreadable("has no location"))?;
            // A location has four components of 32 bits.
            let skipped = self.decoration(holder, COMPONENT).unwrap_or(0) as usize
                / if bits == 64 { 2 } else { 1 };
            if count == 0 || skipped.saturating_add(len) > 4 {
                return Err(unreadable("is empty, or passes the end of its location"));
            }
            let input = Input {
                name,
                owner: None,
                location,
                number,
                is_wide: bits == 64,
                len,
                skipped,
                count,
            };
            *next = Some(location.saturating_add(count * input.step()));
            inputs.push(input);
            return Ok(());
        }
        Err(unreadable("has a type that no attribute can fill"))
    }
}
