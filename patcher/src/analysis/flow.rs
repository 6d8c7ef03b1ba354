//! Follows one function, and keeps track of the constants and addresses in its registers.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::image::{Image, Target, Use};
use crate::decode::{Decoder, Destination, Flow, Instruction, Memory, VECTORS, Value};
use crate::report::Via;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Known<'a> {
    Unknown,
    Number(u64),
    At(Target<'a>),
    /// The address of a slot that will hold this.
    SlotOf(Target<'a>),
    /// Half of an address.
    Page(u64),
    /// An address with a variable added, as a `switch` computes where to jump.
    Computed,
}

type State<'a> = [Known<'a>; VECTORS as usize];

/// A call, or a jump out of the function.
#[derive(Clone, Copy)]
pub(super) struct Exit<'a> {
    pub target: Option<Target<'a>>,
    pub via: Via,
    /// The third argument, where it is a constant.
    pub length: Option<u64>,
}

pub(super) struct Step<'a> {
    pub instruction: Instruction,
    pub exit: Option<Exit<'a>>,
    /// What it accesses or takes the address of, and what a pointer that it loads leads to.
    pub touches: [Option<Target<'a>>; 2],
    /// Where control may go, in the function.
    pub successors: [Option<u64>; 2],
    pub is_switch: bool,
}

pub(super) struct Walk<'a> {
    pub steps: BTreeMap<u64, Step<'a>>,
    /// The code that no direct jump reaches: a `switch`'s cases.
    pub cases: Vec<u64>,
}

fn target_of(known: Known<'_>) -> Option<Target<'_>> {
    if let Known::At(target) = known { Some(target) } else { None }
}

impl<'a> Image<'a> {
    pub(super) fn decoder(&self, function: &Range<u64>) -> Decoder<'a> {
        Decoder::new(self.arch, self.bytes_at(function.start), function.start)
    }

    /// Each instruction of `function` in turn, whether control reaches it or not.
    pub(super) fn sweep(&self, function: Range<u64>) -> impl Iterator<Item = (u64, Instruction)> {
        let (mut decoder, mut next) = (self.decoder(&function), function.start);
        std::iter::from_fn(move || {
            let at = Some(next).filter(|at| *at < function.end)?;
            let instruction = decoder.outline(at);
            next += instruction.len as u64;
            Some((at, instruction))
        })
    }

    /// What a relocation of an object puts into the instruction.
    fn fixup(&self, at: u64, instruction: &Instruction) -> Option<Known<'a>> {
        let end = at + instruction.len as u64;
        let (field, fixup) = (at..end)
            .filter(|_| !self.fixups.is_empty())
            .find_map(|field| Some((field, self.fixups.get(&field)?)))?;
        let target = match fixup.target {
            Target::Address(address) if fixup.is_from_end => {
                Target::Address(address.wrapping_add(end - field))
            }
            target => target,
        };
        Some(if fixup.through_slot { Known::SlotOf(target) } else { Known::At(target) })
    }

    fn load(&self, place: Known<'a>) -> Known<'a> {
        match place {
            Known::SlotOf(target) => Known::At(target),
            Known::At(Target::Address(address)) => {
                self.pointer(address).map_or(Known::Unknown, Known::At)
            }
            _ => Known::Unknown,
        }
    }

    /// What the instruction names by itself, with no help from registers: a jump's target, an
    /// address, or the contents of a slot.
    pub(super) fn named_by(&self, at: u64, instruction: &Instruction) -> Option<Target<'a>> {
        let place = self.fixup(at, instruction).or(match (
            instruction.destination,
            instruction.memory,
            instruction.sets,
        ) {
            (Some(Destination::Direct(address)), ..)
            | (_, Some(Memory { base: None, offset: address, .. }), _) => Some(address),
            (.., Some((_, Value::Number(address)))) if self.is_fixed => Some(address),
            _ => None,
        }
        .map(|address| Known::At(Target::Address(address))))?;
        match instruction.destination {
            Some(Destination::Direct(_)) => target_of(place),
            _ => target_of(self.load(place)).or(target_of(place)),
        }
    }

    /// Sees through a linker's stub, to the function that its slot will hold.
    pub(super) fn behind_stub(&self, target: Target<'a>) -> Target<'a> {
        const LONGEST_STUB: usize = 6;
        let Target::Address(start) = target else { return target };
        let is_in_stubs = match self.section(start).map(|section| section.role) {
            Some(role @ (Use::Code | Use::Stubs)) => role == Use::Stubs,
            _ => return target,
        };
        let (mut decoder, mut at, mut state) =
            (self.decoder(&(start..start)), start, [Known::Unknown; _]);
        // Windows linkers put theirs among the code: on x86-64 one instruction, on AArch64 three.
        for _ in
            0..if is_in_stubs { LONGEST_STUB } else { 1 + self.arch.instruction_alignment() / 2 }
        {
            let step = self.step(&(start..start), at, decoder.outline(at), &mut state);
            match (step.instruction.flow, step.exit) {
                (Flow::Next, _)
                    if is_in_stubs || step.instruction.sets.is_some_and(|set| set.0 == 16) =>
                {
                    at += step.instruction.len as u64
                }
                (Flow::Jump, Some(Exit { target: Some(behind), .. })) if is_in_stubs => {
                    return behind;
                }
                (Flow::Jump, Some(Exit { target: Some(behind @ Target::Import(_)), .. }))
                    if self.symbols_at(start).next().is_none() =>
                {
                    return behind;
                }
                _ => break,
            }
        }
        target
    }

    fn step(
        &self,
        function: &Range<u64>,
        at: u64,
        instruction: Instruction,
        state: &mut State<'a>,
    ) -> Step<'a> {
        let fixup = self.fixup(at, &instruction);
        let register =
            |number: u8| state.get(usize::from(number)).copied().unwrap_or(Known::Unknown);
        let address = |address: u64| Known::At(Target::Address(address));
        let place = instruction.memory.map_or(Known::Unknown, |memory| {
            fixup.unwrap_or(match memory.base.map(register) {
                None if instruction.is_thread_local => Known::Unknown,
                None => address(memory.offset),
                Some(Known::At(Target::Address(base)) | Known::Page(base)) => {
                    address(base.wrapping_add(memory.offset))
                }
                Some(Known::Number(base)) if !self.is_fixed && !memory.is_indexed => {
                    Known::Number(base.wrapping_add(memory.offset))
                }
                Some(other @ (Known::At(_) | Known::SlotOf(_))) => other,
                // An array's address may be the displacement.
                Some(_) if self.is_fixed => address(memory.offset),
                Some(_) => Known::Unknown,
            })
        });
        let is_exact = instruction.memory.is_some_and(|memory| {
            !memory.is_indexed
                && memory
                    .base
                    .is_none_or(|base| fixup.is_some() || register(base) != Known::Unknown)
        });
        let loaded = self.load(place);
        let value = instruction.sets.map(|(_, value)| match value {
            Value::Address if is_exact => place,
            Value::Loaded if is_exact => loaded,
            Value::Address | Value::Loaded
                if instruction.memory.is_some_and(|memory| memory.is_indexed) =>
            {
                if target_of(loaded).is_some_and(
                    |first| matches!(first, Target::Address(label) if function.contains(&label)),
                ) {
                    Known::Computed
                } else {
                    Known::Unknown
                }
            }
            Value::Address | Value::Loaded => Known::Unknown,
            Value::Number(number) if self.is_fixed && self.section(number).is_some() => {
                address(number)
            }
            Value::Number(number) => fixup.unwrap_or(Known::Number(number)),
            Value::Page(page) => fixup.unwrap_or(Known::Page(page)),
            Value::Copy(from) => register(from),
            Value::Sum(left, right)
                if [left, right].iter().any(|term| matches!(register(*term), Known::At(_))) =>
            {
                Known::Computed
            }
            Value::Sum(..) => Known::Unknown,
        });
        let constant = match instruction.sets {
            Some((_, Value::Number(_))) => value.and_then(target_of),
            _ => None,
        };
        let named = match fixup {
            Some(Known::At(target) | Known::SlotOf(target))
                if instruction.destination.is_none() =>
            {
                Some(target)
            }
            _ => None,
        };
        let touches = [target_of(place).or(constant).or(named), target_of(loaded)];

        let (goes_to, via) = match instruction.destination {
            Some(Destination::Direct(target)) => (fixup.unwrap_or(address(target)), Via::Direct),
            Some(Destination::Register(number)) => (register(number), Via::Register),
            _ if is_exact => (loaded, Via::Got),
            _ => match target_of(loaded) {
                Some(Target::Address(label)) if function.contains(&label) => {
                    (Known::Computed, Via::Register)
                }
                _ => (Known::Unknown, Via::Register),
            },
        };
        let is_jump = matches!(instruction.flow, Flow::Jump | Flow::Branch);
        let is_switch = is_jump && goes_to == Known::Computed;
        let label = match goes_to {
            Known::At(Target::Address(label)) if is_jump && function.contains(&label) => {
                Some(label)
            }
            _ => None,
        };
        let length = if let Known::Number(length) = register(self.abi.arguments[2]) {
            Some(length)
        } else {
            None
        };
        let leaves = instruction.destination.is_some() && label.is_none() && !is_switch;
        let exit = leaves.then_some(Exit { target: target_of(goes_to), via, length });

        let changed =
            if instruction.flow == Flow::Call { !self.abi.preserved } else { instruction.written };
        for (number, known) in state.iter_mut().enumerate() {
            if changed >> number & 1 == 1 {
                *known = Known::Unknown;
            }
        }
        if let (Some((to, _)), Some(value)) = (instruction.sets, value) {
            state[usize::from(to)] = value;
        }
        let goes_on =
            matches!(instruction.flow, Flow::Next | Flow::Branch | Flow::Call | Flow::Undecodable);
        let next =
            Some(at + instruction.len as u64).filter(|next| goes_on && function.contains(next));
        Step { instruction, exit, touches, successors: [next, label], is_switch }
    }

    /// Follows `function` from `entry`. With `everything`, also the code that control is not seen to reach.
    pub(super) fn walk(&self, function: Range<u64>, entry: u64, everything: bool) -> Walk<'a> {
        let (mut starts, mut labels) = (Vec::new(), BTreeSet::new());
        for (at, instruction) in self.sweep(function.clone()) {
            starts.push(at);
            if let (Flow::Jump | Flow::Branch, Some(Destination::Direct(target))) =
                (instruction.flow, instruction.destination)
            {
                labels.insert(target);
            }
        }
        let mut decoder = self.decoder(&function);
        let mut walk = Walk { steps: BTreeMap::new(), cases: Vec::new() };
        let unknown: State<'a> = [Known::Unknown; _];
        let (mut states, mut pending) =
            (BTreeMap::from([(entry, unknown)]), BTreeSet::from([entry]));
        let (mut at_switches, mut unreached) = (None, starts.into_iter());
        let mut code_end = function.end;
        loop {
            let Some(mut at) = pending.pop_first() else {
                let seed = at_switches.or(everything.then_some(unknown));
                let Some((seed, case)) = seed.and_then(|seed| {
                    Some((
                        seed,
                        unreached.find(|at| !walk.steps.contains_key(at) && *at < code_end)?,
                    ))
                }) else {
                    return walk;
                };
                // Padding would carry the seed into the code that follows it.
                let padding = decoder.detailed(case);
                let does_nothing = padding.written == 0
                    && padding.memory.is_none()
                    && matches!(padding.flow, Flow::Next | Flow::Padding | Flow::Undecodable);
                if !does_nothing || padding.saved != 0 {
                    walk.cases.push(case);
                    states.insert(case, seed);
                    pending.insert(case);
                }
                continue;
            };
            let mut state = states[&at];
            loop {
                let step = self.step(&function, at, decoder.detailed(at), &mut state);
                let [next, label] = step.successors;
                if step.is_switch {
                    meet(at_switches.get_or_insert(state), &state);
                }
                // A jump table may follow the code.
                if let (Some(Memory { is_indexed: true, .. }), Some(Target::Address(table))) =
                    (step.instruction.memory, step.touches[0])
                    && (at..code_end).contains(&table)
                {
                    code_end = table;
                }
                walk.steps.insert(at, step);
                let joins = next.filter(|next| labels.contains(next) || states.contains_key(next));
                for target in [joins, label].into_iter().flatten() {
                    let is_new = !states.contains_key(&target);
                    if meet(states.entry(target).or_insert(state), &state) || is_new {
                        pending.insert(target);
                    }
                }
                let Some(next) = next.filter(|_| joins.is_none()) else { break };
                at = next;
            }
        }
    }
}

/// Keeps what both know, and tells whether that is less than before.
fn meet<'a>(state: &mut State<'a>, other: &State<'a>) -> bool {
    let mut changed = false;
    for (known, other) in state.iter_mut().zip(other) {
        if *known != *other && *known != Known::Unknown {
            (*known, changed) = (Known::Unknown, true);
        }
    }
    changed
}
