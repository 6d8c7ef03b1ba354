//! What a module's functions do with its variables.

use std::collections::{HashMap, HashSet};
use std::string::String;

use super::module::Module;
use super::numbers::{OP_FUNCTION, OP_TYPE_POINTER, OP_TYPE_STRUCT, OP_VARIABLE};
use crate::gpu::layout::tree::is_named_like_padding;
use crate::gpu::shader::read::uses::Uses;

const OP_FUNCTION_PARAMETER: u32 = 55;
const OP_FUNCTION_CALL: u32 = 57;
const OP_LOAD: u32 = 61;
const OP_STORE: u32 = 62;
const OP_ACCESS_CHAIN: u32 = 65;
const OP_IN_BOUNDS_ACCESS_CHAIN: u32 = 66;
const OP_PTR_ACCESS_CHAIN: u32 = 67;
const OP_COMPOSITE_CONSTRUCT: u32 = 80;
const OP_COMPOSITE_EXTRACT: u32 = 81;
const OP_COPY_OBJECT: u32 = 83;
const OP_SAMPLED_IMAGE: u32 = 86;
const OP_SELECT: u32 = 169;
const OP_PHI: u32 = 245;
const OP_COPY_LOGICAL: u32 = 400;
/// The instructions that sample with a depth to compare, sparse ones too.
const COMPARISONS: [u32; 8] = [89, 90, 93, 94, 97, 307, 308, 315];

/// Returns the operands that may be a variable. A literal could have any variable's number.
fn pointers(opcode: u32, operands: &[u32]) -> &[u32] {
    let range = match opcode {
        // `OpStore`, `OpCopyMemory` and its sized form, `OpAtomicStore`, `OpReturnValue`, `OpAtomicFlagClear`.
        62..=64 => 0..2,
        228 | 254 | 319 => 0..1,
        // `OpImageTexelPointer`, `OpLoad`, the access chains, `OpArrayLength`, `OpCopyObject` and the other atomics.
        60 | 61 | 65..=68 | 70 | 83 | 227 | 229..=242 | 318 | 5614 | 5615 | 6035 => 2..3,
        // The untyped access chains and `OpUntypedArrayLengthKHR`.
        4419 | 4420 | 4423..=4425 => 3..4,
        OP_FUNCTION_CALL | OP_SELECT | OP_PHI => 2..operands.len(),
        _ => 0..0,
    };
    operands.get(range).unwrap_or_default()
}

#[derive(Default)]
pub(super) struct Code {
    pub uses: Uses,
    /// The images that may be sampled, and the variables that are used to compare depths.
    pub sampled: HashSet<u32>,
    pub compared: HashSet<u32>,
    /// The names of members that look like padding, and are read.
    pub read_padding: HashSet<String>,
}

impl Module<'_> {
    pub(super) fn code(&self) -> Code {
        let variables =
            HashSet::<u32>::from_iter(self.variables.iter().map(|variable| variable[1]));
        let (mut code, mut function) = (Code::default(), 0);
        // The variables that a value comes from: for a sampled image, the image's and the sampler's.
        let mut origins: HashMap<u32, [u32; 2]> = HashMap::new();
        for &(opcode, operands) in &self.instructions {
            let used = pointers(opcode, operands).iter().filter(|id| variables.contains(id));
            code.uses.variables.entry(function).or_default().extend(used);
            let origin = |id: &u32| origins.get(id).copied().unwrap_or([*id; 2]);
            match (opcode, operands) {
                (OP_FUNCTION, [_, id, ..]) => function = *id,
                (OP_FUNCTION_CALL, [_, _, callee, arguments @ ..]) => {
                    code.uses.callees.entry(function).or_default().push(*callee);
                    code.sampled.extend(arguments.iter().flat_map(origin));
                }
                (
                    OP_LOAD | OP_ACCESS_CHAIN | OP_IN_BOUNDS_ACCESS_CHAIN | OP_COPY_OBJECT,
                    [_, id, from, ..],
                ) => _ = origins.insert(*id, origin(from)),
                (OP_SAMPLED_IMAGE, [_, id, image, sampler]) => {
                    code.sampled.insert(origin(image)[0]);
                    origins.insert(*id, [origin(image)[0], origin(sampler)[0]]);
                }
                (_, [_, _, image, ..]) if COMPARISONS.contains(&opcode) => {
                    code.compared.extend(origin(image))
                }
                _ => {}
            }
        }
        Code { read_padding: self.read_padding(), ..code }
    }

    /// A compiler copies a struct member by member, so a value that only goes into another struct is not read.
    fn read_padding(&self) -> HashSet<String> {
        let mut types = HashMap::<u32, u32>::from_iter(
            self.variables.iter().map(|&[target, id, _]| (id, target)),
        );
        let (mut pointers, mut values) = (HashMap::new(), HashMap::new());
        for &(opcode, operands) in &self.instructions {
            match (opcode, operands) {
                (
                    OP_ACCESS_CHAIN | OP_IN_BOUNDS_ACCESS_CHAIN | OP_PTR_ACCESS_CHAIN,
                    [_, id, base, indices @ ..],
                ) => {
                    let indices = indices.iter().skip(usize::from(opcode == OP_PTR_ACCESS_CHAIN));
                    let indices =
                        indices.map(|index| self.constants.value(*index).unwrap_or(0) as u32);
                    let name = types
                        .get(base)
                        .and_then(|ty| self.padding_along(*ty, indices))
                        .or(pointers.get(base).copied());
                    pointers.extend(name.map(|name| (*id, name)));
                }
                (OP_COMPOSITE_EXTRACT, [_, id, whole, indices @ ..]) => {
                    values.extend(
                        types
                            .get(whole)
                            .and_then(|ty| self.padding_along(*ty, indices.iter().copied()))
                            .map(|name| (*id, name)),
                    );
                }
                (OP_LOAD, [_, id, pointer, ..]) => {
                    values.extend(pointers.get(pointer).map(|name| (*id, *name)))
                }
                (OP_STORE, [pointer, value, ..]) if pointers.contains_key(pointer) => {
                    _ = values.remove(value)
                }
                (OP_COMPOSITE_CONSTRUCT, [ty, _, parts @ ..])
                    if self.types.get(ty).is_some_and(|ty| ty.0 == OP_TYPE_STRUCT) =>
                {
                    let copied = (0..).zip(parts).filter(|(index, _)| {
                        self.padding_along(*ty, [*index].into_iter()).is_some()
                    });
                    copied.for_each(|(_, part)| _ = values.remove(part));
                }
                _ => {}
            }
            let has_type = matches!(
                opcode,
                OP_FUNCTION_PARAMETER | OP_FUNCTION_CALL | OP_VARIABLE | OP_LOAD | OP_ACCESS_CHAIN..=OP_PTR_ACCESS_CHAIN
                    | OP_COMPOSITE_CONSTRUCT..=OP_COPY_OBJECT | OP_SELECT | OP_PHI | OP_COPY_LOGICAL
            );
            if let (true, [ty, id, ..]) = (has_type, operands) {
                types.insert(
                    *id,
                    if let Some((OP_TYPE_POINTER, [_, target])) = self.types.get(ty) {
                        *target
                    } else {
                        *ty
                    },
                );
            }
        }
        values.into_values().map(String::from).collect()
    }

    /// Returns the name of a member that looks like padding, if these indices into a type lead through one.
    fn padding_along(&self, mut id: u32, indices: impl Iterator<Item = u32>) -> Option<&str> {
        for index in indices {
            let (opcode, parts) = self.types.get(&id)?;
            if *opcode != OP_TYPE_STRUCT {
                id = *parts.first()?;
            } else if let Some(name) =
                self.names.get(&(id, Some(index))).filter(|name| is_named_like_padding(name))
            {
                return Some(name);
            } else {
                id = *parts.get(index as usize)?;
            }
        }
        None
    }
}
