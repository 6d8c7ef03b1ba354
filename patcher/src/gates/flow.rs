//! Follows one function, and keeps track of the constants and addresses in its registers.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use crate::decode::decoder::Decoder;
use crate::decode::image::{Image, PlacedSection};
use crate::decode::instruction::{
    Arithmetic, Assignment, BranchTarget, Flow, Instruction, MemoryOperand, Register,
};
use crate::decode::x86_registers::RSP;
use crate::format::tables::{Role, Target};
use crate::model::cpu::Arch;
use crate::model::report::Via;

/// What a register is known to hold.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Known<'a> {
    Unknown,
    Number(u64),
    At(Target<'a>),
    /// The address of a slot that will hold the target's address.
    SlotOf(Target<'a>),
    /// The address of a 4 KiB page, to which a later instruction adds an offset.
    Page(u64),
    /// An address with a variable added, as a `switch` computes where to jump.
    Computed,
}

/// The integer registers of which anything is known. They are few, so a list is enough.
#[derive(Clone, Default)]
struct KnownRegisters<'a>(Vec<(Register, Known<'a>)>);

impl<'a> KnownRegisters<'a> {
    fn get(&self, register: Register) -> Known<'a> {
        self.0.iter().find(|entry| entry.0 == register).map_or(Known::Unknown, |entry| entry.1)
    }

    /// Keeps only what `other` knows too. Returns whether anything was dropped.
    fn meet(&mut self, other: &Self) -> bool {
        let before = self.0.len();
        self.0.retain(|entry| other.0.contains(entry));
        self.0.len() < before
    }
}

/// A call, or a jump out of the function.
#[derive(Clone, Copy)]
pub(crate) struct Exit<'a> {
    pub target: Option<Target<'a>>,
    pub via: Via,
    /// The third argument, where it is a constant.
    pub length: Option<u64>,
}

pub(crate) struct Step<'a> {
    pub instruction: Instruction,
    pub exit: Option<Exit<'a>>,
    /// The place that the instruction's memory operand names.
    pub place: Option<Target<'a>>,
    /// Where control may go, in the function.
    pub successors: [Option<u64>; 2],
    pub is_switch: bool,
}

pub(crate) struct Walk<'a> {
    pub steps: BTreeMap<u64, Step<'a>>,
    /// The code that no direct jump reaches: a `switch`'s cases.
    pub cases: Vec<u64>,
}

impl Walk<'_> {
    /// Where control may go after the instruction at `at`.
    pub(super) fn successors(&self, at: u64) -> impl Iterator<Item = u64> {
        let step = &self.steps[&at];
        let cases = if step.is_switch { &self.cases[..] } else { &[] };
        step.successors.into_iter().flatten().chain(cases.iter().copied())
    }

    /// Ends control at each instruction that `ends` accepts, and drops what then cannot be reached from `entry`.
    pub(super) fn cut(&mut self, entry: u64, ends: impl Fn(u64, &Step<'_>) -> bool) {
        for (at, step) in &mut self.steps {
            if ends(*at, step) {
                step.successors[0] = None;
            }
        }
        let (mut reached, mut pending) = (BTreeSet::new(), vec![entry]);
        while let Some(at) = pending.pop() {
            if self.steps.contains_key(&at) && reached.insert(at) {
                pending.extend(self.successors(at));
            }
        }
        self.steps.retain(|at, _| reached.contains(at));
        self.cases.retain(|at| reached.contains(at));
    }

    /// Marks the jumps through a pointer that look like something else: a computed jump in a function
    /// without cases, and a return to an address that the function has put there itself.
    fn add_disguised_exits(&mut self, arch: Arch) {
        let is_exit = |(at, step): &(&u64, &Step<'_>)| match step.instruction.flow {
            Flow::Return => arch == Arch::X86_64 && self.sets_return_address(**at),
            _ => step.is_switch && self.cases.is_empty(),
        };
        let exits: Vec<u64> = self.steps.iter().filter(is_exit).map(|(at, _)| *at).collect();
        for at in exits {
            let exit = Exit { target: None, via: Via::Register, length: None };
            self.steps.entry(at).and_modify(|step| step.exit = Some(exit));
        }
    }

    /// Whether the instructions that run into x86's `ret` at `at` store to the top of the stack.
    fn sets_return_address(&self, mut at: u64) -> bool {
        for (&before, Step { instruction, successors, .. }) in self.steps.range(..at).rev() {
            if successors[0] != Some(at) || instruction.flow == Flow::Call {
                break;
            }
            // That is a `push`, if it stores too.
            if instruction.written >> RSP & 1 == 1 {
                return instruction.writes_memory;
            }
            let is_at_top = instruction.memory.is_some_and(|memory| {
                memory.base == Some(RSP) && !memory.is_indexed() && memory.offset < 8
            });
            // A locked OR of 0 there is a fence.
            if is_at_top && instruction.writes_memory && instruction.bit_pattern != Some(0) {
                return true;
            }
            at = before;
        }
        false
    }
}

/// Adds two known values, as code of the large model does to reach anything.
fn sum<'a>(left: Known<'a>, right: Known<'a>) -> Option<Known<'a>> {
    const OFFSET_TABLE: Known<'_> = Known::At(Target::Import("_GLOBAL_OFFSET_TABLE_"));
    Some(match [left, right] {
        // In an object, relocations give whole addresses, so the table's own counts as 0.
        [Known::At(_), OFFSET_TABLE] | [OFFSET_TABLE, Known::At(_)] => Known::Number(0),
        [other @ (Known::At(_) | Known::SlotOf(_)), Known::Number(0)]
        | [Known::Number(0), other @ (Known::At(_) | Known::SlotOf(_))] => other,
        [Known::At(Target::Address(base)), Known::Number(offset)]
        | [Known::Number(offset), Known::At(Target::Address(base))] => {
            Known::At(Target::Address(base.wrapping_add(offset)))
        }
        _ => return None,
    })
}

fn target_of(known: Known<'_>) -> Option<Target<'_>> {
    if let Known::At(target) = known { Some(target) } else { None }
}

impl<'a> Image<'a> {
    pub(crate) fn decoder(&self, function: &Range<u64>) -> Decoder<'a> {
        Decoder::new(self.arch, self.bytes_at(function.start), function.start)
    }

    /// Each instruction of `function` in turn, whether control reaches it or not.
    pub(crate) fn sweep(&self, function: Range<u64>) -> impl Iterator<Item = (u64, Instruction)> {
        let (mut decoder, mut next) = (self.decoder(&function), function.start);
        std::iter::from_fn(move || {
            let at = Some(next).filter(|at| *at < function.end)?;
            let instruction = decoder.outline(at);
            next += instruction.len as u64;
            Some((at, instruction))
        })
    }

    /// Returns the registers that a short function which calls no other may read, and else all. A caller's
    /// other registers are left over from its own work.
    pub(super) fn registers_read_by(&self, callee: Target<'a>) -> u64 {
        const LONGEST: u64 = 256;
        let Target::Address(start) = callee else { return u64::MAX };
        let Some(function) =
            self.function(start).filter(|function| function.end - function.start <= LONGEST)
        else {
            return u64::MAX;
        };
        let read_by = |step: &Step<'a>| match step.instruction.memory {
            _ if step.exit.is_some() || step.instruction.flow == Flow::Undecodable => u64::MAX,
            Some(MemoryOperand { base, index, .. }) => base
                .into_iter()
                .chain(index.map(|index| index.0))
                .fold(step.instruction.read, |all, register| all | 1 << register),
            None => step.instruction.read,
        };
        // It may hand back what it was given.
        self.walk(function, start, true)
            .steps
            .values()
            .fold(self.abi.returned, |all, step| all | read_by(step))
    }

    /// Returns what an object's relocation puts into the instruction at `at`, if one applies to it.
    pub(super) fn fixup(&self, at: u64, instruction: &Instruction) -> Option<Known<'a>> {
        if self.fixups.is_empty() {
            return None;
        }
        let end = at + instruction.len as u64;
        let (field, fixup) = (at..end).find_map(|field| Some((field, self.fixups.get(&field)?)))?;
        let target = match fixup.target {
            Target::Address(address) if fixup.is_from_end => {
                Target::Address(address.wrapping_add(end - field))
            }
            target => target,
        };
        Some(if fixup.through_slot { Known::SlotOf(target) } else { Known::At(target) })
    }

    /// Returns the section of the symbol that the instruction's relocation names.
    pub(super) fn section_of_fixup(
        &self,
        at: u64,
        instruction: &Instruction,
    ) -> Option<&PlacedSection<'a>> {
        let fixup = (at..at + instruction.len as u64).find_map(|field| self.fixups.get(&field))?;
        self.section_up_to(fixup.symbol?)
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

    fn number(&self, number: u64) -> Known<'a> {
        let is_address = self.is_fixed && self.section(number).is_some();
        if is_address { Known::At(Target::Address(number)) } else { Known::Number(number) }
    }

    /// What the instruction names by itself, with no help from registers: a jump's target, an
    /// address, or the contents of a slot.
    pub(crate) fn named_by(&self, at: u64, instruction: &Instruction) -> Option<Target<'a>> {
        let place = self.fixup(at, instruction).or(match (
            instruction.destination,
            instruction.memory,
            instruction.sets,
        ) {
            (Some(BranchTarget::Direct(address)), ..)
            | (_, Some(MemoryOperand { base: None, offset: address, .. }), _) => Some(address),
            (.., Some((_, Assignment::Number(address)))) if self.is_fixed => Some(address),
            _ => None,
        }
        .map(|address| Known::At(Target::Address(address))))?;
        match instruction.destination {
            Some(BranchTarget::Direct(_)) => target_of(place),
            _ => target_of(self.load(place)).or(target_of(place)),
        }
    }

    /// Returns the address that an instruction assigning `value` puts into its register, if the
    /// address depends on no other register.
    pub(crate) fn address_taken(
        &self,
        at: u64,
        instruction: &Instruction,
        value: Assignment,
    ) -> Option<Target<'a>> {
        let named = match (value, instruction.memory) {
            (Assignment::Number(address), _) if self.is_fixed => address,
            (_, Some(MemoryOperand { base: None, offset, index: None, .. })) => offset,
            _ => return None,
        };
        let place = self.fixup(at, instruction).unwrap_or(Known::At(Target::Address(named)));
        target_of(if let Assignment::Loaded = value { self.load(place) } else { place })
    }

    /// Returns the function that the linker's stub at `target` jumps to, or `target` itself if it
    /// is no such stub.
    pub(crate) fn behind_stub(&self, target: Target<'a>) -> Target<'a> {
        const LONGEST_STUB: usize = 6;
        let Target::Address(start) = target else { return target };
        let is_in_stubs = match self.section(start).map(|section| section.role) {
            Some(role @ (Role::Code | Role::Stubs)) => role == Role::Stubs,
            _ => return target,
        };
        let (mut decoder, mut at, mut state) =
            (self.decoder(&(start..start)), start, KnownRegisters::default());
        // Windows linkers put their stubs among ordinary code. Such a stub is one instruction on
        // x86-64, and three on AArch64.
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

    /// Applies one instruction to `state`, and returns where control goes next.
    fn step(
        &self,
        function: &Range<u64>,
        at: u64,
        instruction: Instruction,
        state: &mut KnownRegisters<'a>,
    ) -> Step<'a> {
        let fixup = self.fixup(at, &instruction);
        let register = |number: Register| state.get(number);
        let address = |address: u64| Known::At(Target::Address(address));
        // A table that starts with the function's own entry is one of functions.
        let is_case = |label: u64| (function.start + 1..function.end).contains(&label);
        let with_index = instruction.memory.and_then(|memory| match (memory.base, memory.index) {
            (Some(base), Some((index, 1))) => sum(register(base), register(index)),
            _ => None,
        });
        let place = instruction.memory.map_or(Known::Unknown, |memory| {
            fixup.unwrap_or(match with_index.or(memory.base.map(register)) {
                None if instruction.is_thread_local => Known::Unknown,
                None => address(memory.offset),
                Some(Known::At(Target::Address(base)) | Known::Page(base)) => {
                    address(base.wrapping_add(memory.offset))
                }
                Some(Known::Number(base)) if !self.is_fixed && !memory.is_indexed() => {
                    Known::Number(base.wrapping_add(memory.offset))
                }
                Some(other @ (Known::At(_) | Known::SlotOf(_))) => other,
                // An array's address may be the displacement.
                Some(_) if self.is_fixed => address(memory.offset),
                Some(_) => Known::Unknown,
            })
        });
        let is_exact = with_index.is_some()
            || instruction.memory.is_some_and(|memory| {
                !memory.is_indexed()
                    && memory
                        .base
                        .is_none_or(|base| fixup.is_some() || register(base) != Known::Unknown)
            });
        let loaded = self.load(place);
        let computed =
            instruction.arithmetic.and_then(|(to, arithmetic)| match (arithmetic, register(to)) {
                (
                    Arithmetic::Linear {
                        left: Some(left),
                        right: Some(right),
                        factor: 1,
                        constant: 0,
                    },
                    _,
                ) => Some((to, sum(register(left), register(right))?)),
                (
                    Arithmetic::Insert { bits, shift },
                    Known::Number(old) | Known::At(Target::Address(old)),
                ) if fixup.is_none() => {
                    Some((to, self.number(old & !(0xffff << shift) | u64::from(bits) << shift)))
                }
                (Arithmetic::Insert { .. }, _) => Some((to, fixup?)),
                _ => None,
            });
        let value = instruction.sets.map(|(_, value)| match value {
            Assignment::Address if is_exact => place,
            Assignment::Loaded if is_exact => loaded,
            Assignment::Address | Assignment::Loaded
                if instruction.memory.is_some_and(|memory| memory.is_indexed()) =>
            {
                if target_of(loaded)
                    .is_some_and(|first| matches!(first, Target::Address(label) if is_case(label)))
                {
                    Known::Computed
                } else {
                    Known::Unknown
                }
            }
            Assignment::Address | Assignment::Loaded => Known::Unknown,
            Assignment::Number(number) => fixup.unwrap_or(self.number(number)),
            Assignment::Page(page) => fixup.unwrap_or(Known::Page(page)),
            Assignment::Copy(from) => register(from),
            Assignment::Sum(left, right)
                if [left, right].iter().any(|term| matches!(register(*term), Known::At(_))) =>
            {
                Known::Computed
            }
            Assignment::Sum(..) => Known::Unknown,
        });

        let (goes_to, via) = match instruction.destination {
            Some(BranchTarget::Direct(target)) => (fixup.unwrap_or(address(target)), Via::Direct),
            Some(BranchTarget::Register(number)) => (register(number), Via::Register),
            Some(BranchTarget::Memory) | None if is_exact => (loaded, Via::Got),
            Some(BranchTarget::Memory) | None => match target_of(loaded) {
                Some(Target::Address(label)) if is_case(label) => (Known::Computed, Via::Register),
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
        let set = instruction.sets.map(|set| set.0);
        state.0.retain(|entry| changed >> entry.0 & 1 == 0 && Some(entry.0) != set);
        state.0.extend(computed.or(set.zip(value)).filter(|entry| entry.1 != Known::Unknown));
        let goes_on =
            matches!(instruction.flow, Flow::Next | Flow::Branch | Flow::Call | Flow::Undecodable);
        let next =
            Some(at + instruction.len as u64).filter(|next| goes_on && function.contains(next));
        Step { instruction, exit, place: target_of(place), successors: [next, label], is_switch }
    }

    /// Follows `function` from `entry` as far as control is seen to reach. With `everything`, it
    /// follows the rest of the function too.
    pub(super) fn walk(&self, function: Range<u64>, entry: u64, everything: bool) -> Walk<'a> {
        let mut steps = BTreeMap::new();
        let cases = self.visit(function, entry, everything, |at, step| _ = steps.insert(at, step));
        let mut walk = Walk { steps, cases };
        walk.add_disguised_exits(self.arch);
        walk
    }

    /// Calls `visitor` for each instruction, and again whenever less becomes known there, so only
    /// the last call for an address holds on all paths. With `everything`, it also visits code that
    /// control is not seen to reach. Returns the addresses of a `switch`'s cases.
    pub(crate) fn visit(
        &self,
        function: Range<u64>,
        entry: u64,
        everything: bool,
        mut visitor: impl FnMut(u64, Step<'a>),
    ) -> Vec<u64> {
        let [is_start, is_label, is_visited] = [1, 2, 4];
        let mut marks = vec![0_u8; (function.end - function.start) as usize];
        let index = |at: u64| (at - function.start) as usize;
        for (at, instruction) in self.sweep(function.clone()) {
            marks[index(at)] |= is_start;
            if let Some(BranchTarget::Direct(target)) = instruction.destination
                && function.contains(&target)
            {
                marks[index(target)] |= is_label;
            }
        }
        let (mut decoder, mut cases) = (self.decoder(&function), Vec::new());
        let (mut states, mut pending) =
            (BTreeMap::from([(entry, KnownRegisters::default())]), BTreeSet::from([entry]));
        let (mut at_switches, mut unreached, mut code_end) =
            (None::<KnownRegisters<'a>>, function.clone(), function.end);
        loop {
            let Some(mut at) = pending.pop_first() else {
                let case = unreached.find(|at| {
                    marks[index(*at)] & (is_start | is_visited) == is_start && *at < code_end
                });
                let Some(case) = case else { return cases };
                if !everything && at_switches.is_none() {
                    return cases;
                }
                // Padding is not a case: starting there would carry the state at the `switch` into
                // the code that follows.
                let Instruction { written, saved, memory, flow, .. } = decoder.detailed(case);
                if written | saved != 0
                    || memory.is_some()
                    || !matches!(flow, Flow::Next | Flow::Padding | Flow::Undecodable)
                {
                    cases.push(case);
                    marks[index(case)] |= is_label;
                    states.insert(case, at_switches.clone().unwrap_or_default());
                    pending.insert(case);
                }
                continue;
            };
            let mut state = states[&at].clone();
            loop {
                let step = self.step(&function, at, decoder.detailed(at), &mut state);
                let [next, label] = step.successors;
                if step.is_switch {
                    at_switches.get_or_insert_with(|| state.clone()).meet(&state);
                }
                // A jump table may follow the code.
                if let (Some(MemoryOperand { index: Some(_), .. }), Some(Target::Address(table))) =
                    (step.instruction.memory, step.place)
                    && (at..code_end).contains(&table)
                {
                    code_end = table;
                }
                marks[index(at)] |= is_visited;
                visitor(at, step);
                let joins = next.filter(|next| marks[index(*next)] & is_label != 0);
                for target in [joins, label].into_iter().flatten() {
                    marks[index(target)] |= is_label;
                    let has_changed = match states.get_mut(&target) {
                        Some(known) => known.meet(&state),
                        None => states.insert(target, state.clone()).is_none(),
                    };
                    pending.extend(has_changed.then_some(target));
                }
                if joins.is_some() {
                    break;
                }
                let Some(next) = next else { break };
                at = next;
            }
        }
    }
}
