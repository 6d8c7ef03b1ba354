//! Follows every address of the image that a function may have in a register, and lists their uses.
//!
//! `flow` keeps what holds on all paths, to find where control goes. This keeps what holds on any path.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::ops::Range;

use super::flow::{Known, Step, Walk};
use super::reach::{Address, Reach, Region, Use};
use super::spread::{Spread, UNBOUNDED, gcd, is_negative_once_scaled};
use super::values::{Pointer, Registers, Value, anywhere_near};
use crate::decode::image::Image;
use crate::decode::instruction::{
    Arithmetic, Assignment, BoundsCheck, Flow, Instruction, MemoryOperand, Register, Simd,
};
use crate::format::tables::{Role, Target};
use crate::model::cpu::Arch;

const PAGE: u64 = 4096;

/// The most pointers of a table that are followed one by one. A longer table counts as a whole.
const MOST_ENTRIES: usize = 24;

/// How a function stands to the one that the gate is about.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Standing {
    /// What it returns goes to code that is not checked.
    Outermost,
    Callee,
}

struct Tracker<'i, 'a> {
    image: &'i Image<'a>,
    function: &'i Range<u64>,
    standing: Standing,
    /// The instruction that is being followed.
    at: u64,
    /// Which of its terms is being added: an instruction may add an index and then a constant.
    term: u8,
    seen: HashSet<(u64, Use<'a>)>,
    uses: Vec<(u64, Use<'a>)>,
}

/// Returns what each instruction does with the image's data, in the order of their addresses.
pub(super) fn uses<'a>(
    image: &Image<'a>,
    function: &Range<u64>,
    entry: u64,
    walk: &Walk<'a>,
    standing: Standing,
) -> Vec<(u64, Use<'a>)> {
    let mut tracker = Tracker {
        image,
        function,
        standing,
        at: entry,
        term: 0,
        seen: HashSet::new(),
        uses: Vec::new(),
    };
    let mut predecessors: BTreeMap<u64, usize> = BTreeMap::from([(entry, 1)]);
    walk.steps
        .keys()
        .flat_map(|at| walk.successors(*at))
        .for_each(|next| *predecessors.entry(next).or_default() += 1);
    let has_switch = walk.steps.values().any(|step| step.is_switch);
    let starts = walk.cases.iter().filter(|_| !has_switch).chain([&entry]);
    let mut states: BTreeMap<u64, Registers> =
        starts.map(|at| (*at, Registers::default())).collect();
    let mut pending: BTreeSet<u64> = states.keys().copied().collect();
    while let Some(at) = pending.pop_first() {
        let (step, mut state) = (&walk.steps[&at], states[&at].clone());
        (tracker.at, tracker.term) = (at, 0);
        tracker.apply(step, &mut state);
        let compared =
            walk.steps.range(..at).next_back().filter(|_| predecessors.get(&at) == Some(&1));
        for next in walk.successors(at) {
            let mut state = state.clone();
            if let Some((_, before)) = compared {
                narrow(&mut state, before, step, step.successors[0] != Some(next));
            }
            let state = match states.get(&next) {
                Some(known) if predecessors[&next] > 1 || walk.cases.contains(&next) => {
                    known.or(&state)
                }
                _ => state,
            };
            if states.get(&next) != Some(&state) {
                states.insert(next, state);
                pending.insert(next);
            }
        }
    }
    tracker.uses.sort_by_key(|(at, _)| *at);
    tracker.uses
}

/// Limits an index on the side of a branch where it has passed its bounds check.
fn narrow(state: &mut Registers, compare: &Step<'_>, branch: &Step<'_>, is_taken: bool) {
    if let Some(BoundsCheck::Compare(register, limit)) = compare.instruction.bounds_check
        && let Some(BoundsCheck::Branch { is_within_if_taken, slack }) =
            branch.instruction.bounds_check
        && is_within_if_taken == is_taken
        && limit < 1 << 31
        && state.get(register).pointers.is_empty()
    {
        state.known.insert(register, Value::number(Spread::up_to(limit.saturating_sub(slack))));
    }
}

impl<'a> Tracker<'_, 'a> {
    fn record(&mut self, found: impl IntoIterator<Item = Use<'a>>) {
        for found in found {
            if self.seen.insert((self.at, found.clone())) {
                self.uses.push((self.at, found));
            }
        }
    }

    /// Returns a pointer to `target`. Only constants are followed; to have any other's address is a use.
    fn named(&mut self, target: Target<'a>) -> Value {
        match target {
            // Such a slot is not loaded: its address goes to `__tls_get_addr`.
            Target::Address(slot)
                if matches!(self.image.pointer(slot), Some(Target::ThreadLocal(_))) =>
            {
                self.record(self.image.pointer(slot).map(Use::Holds))
            }
            Target::Address(root) if self.image.writable_at(root).is_none() => {
                return Value::pointer(Address::of(root));
            }
            _ => self.record([Use::Holds(target)]),
        }
        Value::UNKNOWN
    }

    /// Returns a number in the code, which in a program at a fixed address may be a pointer too.
    fn literal(&mut self, number: i64) -> Value {
        let sections = self.image.sections.first().zip(self.image.sections.last());
        let is_near = sections.is_some_and(|(first, last)| {
            (first.range.start / 2..last.range.end + (1 << 24)).contains(&(number as u64))
        });
        let pointers = if self.image.is_fixed && is_near {
            self.named(Target::Address(number as u64)).pointers
        } else {
            Vec::new()
        };
        Value { pointers, number: Spread::exactly(number) }
    }

    /// Returns the address that an object's relocation puts into the instruction.
    fn relocated(&mut self, instruction: &Instruction) -> Option<Value> {
        let (Known::At(target) | Known::SlotOf(target)) = self.image.fixup(self.at, instruction)?
        else {
            return None;
        };
        // The symbol says which section is meant, wherever its addend leads.
        Some(match (target, self.image.section_of_fixup(self.at, instruction)) {
            (Target::Address(address), Some(section)) if !section.range.contains(&address) => {
                let nearest = address.clamp(section.range.start, section.range.end - 1);
                if self.named(Target::Address(nearest)).pointers.is_empty() {
                    Value::UNKNOWN
                } else {
                    Value::pointer(anywhere_near(nearest))
                }
            }
            _ => self.named(target),
        })
    }

    fn moved(&mut self, pointer: &Pointer, by: Spread) -> Value {
        let (mut address, mut trail) = match *pointer {
            Pointer::To(address, ref trail)
                if by != Spread::exactly(0) && address != anywhere_near(address.root) =>
            {
                (address, trail.clone())
            }
            Pointer::Page(page) if by.constant().is_some() => {
                return self.named(Target::Address(page.wrapping_add_signed(by.origin)));
            }
            _ => return Value { pointers: vec![pointer.clone()], number: Spread::ANY },
        };
        // The large code model, and Microsoft's compiler, reach all data from one base.
        let section = self.image.section_up_to(address.root);
        let is_base =
            section.is_none_or(|section| section.role == Role::Code || section.is_offset_table());
        let sum = address.root.wrapping_add_signed(by.origin);
        if is_base
            && trail.is_empty()
            && address.offset.constant() == Some(0)
            && self.image.section_up_to(sum).map(|other| other.range.start)
                != section.map(|own| own.range.start)
            && self.image.section(sum).is_some()
        {
            let rebased = self.named(Target::Address(sum));
            return self.sum(&rebased, &Value::number(Spread { origin: 0, ..by }));
        }
        // gcc reaches an object as an anchor plus a constant.
        if let (Some(0), Some(1..)) = (address.offset.constant(), by.constant())
            && !address.is_loose
            && !address.is_symbol
            && trail.is_empty()
            && self.image.starts_an_object(sum)
            && self.image.arch == Arch::AArch64
            && self.image.section(sum).map(|other| other.range.start)
                == section.map(|own| own.range.start)
        {
            let trail = vec![((self.at, self.term), address.root.wrapping_sub(sum) as i64)];
            return Value {
                pointers: vec![Pointer::To(Address::of(sum), trail)],
                number: Spread::ANY,
            };
        }
        address.offset = address.offset.plus(by);
        address.is_indexed |= by.above == UNBOUNDED || by.below == UNBOUNDED;
        match trail.iter().position(|(by, _)| *by == (self.at, self.term)) {
            // It has come round a loop, which may go on in that direction.
            Some(index) => {
                let (offset, origin) = (&mut address.offset, trail[index].1);
                let distance = offset.origin.wrapping_sub(origin);
                let unbounded_if = |is_open: bool| if is_open { UNBOUNDED } else { 0 };
                *offset = Spread {
                    origin,
                    below: unbounded_if(offset.below > 0 || distance < 0 || by.origin < 0),
                    above: unbounded_if(offset.above > 0 || distance > 0 || by.origin > 0),
                    step: gcd(gcd(offset.step, distance.unsigned_abs()), by.origin.unsigned_abs()),
                };
                trail.truncate(index + 1);
            }
            None => {
                trail.push(((self.at, self.term), address.offset.origin.wrapping_sub(by.origin)))
            }
        }
        Value { pointers: vec![Pointer::To(address, trail)], number: Spread::ANY }
    }

    fn sum(&mut self, left: &Value, right: &Value) -> Value {
        let mut sum = Value::number(left.number.plus(right.number).as_index());
        for (own, other) in [(left, right), (right, left)] {
            for pointer in &own.pointers {
                match *pointer {
                    Pointer::Entry(table) if other.pointers.iter().any(|other| matches!(other, Pointer::To(other, _) if other.start() == table)) => {
                        for target in self.image.relative_targets(table) {
                            self.named(target).pointers.into_iter().for_each(|pointer| sum.add_pointer(pointer));
                        }
                    }
                    _ => self.moved(pointer, other.number).pointers.into_iter().for_each(|moved| sum.add_pointer(moved)),
                }
            }
        }
        sum
    }

    /// Returns `left + right * factor`. The difference of two indices counts as positive, like any other.
    fn linear(&mut self, left: &Value, right: Value, factor: i64) -> Value {
        if factor < 0
            && left.pointers.is_empty()
            && left.number.above > 0
            && right.number.constant().is_none()
        {
            return Value::number(
                Spread {
                    step: gcd(left.number.step, right.number.times(factor).step),
                    origin: 0,
                    above: UNBOUNDED,
                    below: left.number.below,
                }
                .or(left.number),
            )
            .disguising(&right);
        }
        // What is subtracted from a pointer, or scaled and added to it, is a distance.
        let right = if factor != 1 && !left.pointers.is_empty() {
            Value::number(right.number)
        } else {
            right
        };
        self.sum(left, &right.times(factor))
    }

    /// Returns the sum of a register and a multiple of another, where either may be missing.
    fn combined(
        &mut self,
        left: Option<Register>,
        right: Option<(Register, i64)>,
        state: &Registers,
    ) -> Value {
        self.term = 0;
        let combined = match right {
            None => state.or_zero(left),
            Some((right, factor)) if left == Some(right) => {
                state.get(right).times(factor.wrapping_add(1))
            }
            Some((right, factor)) => self.linear(&state.or_zero(left), state.get(right), factor),
        };
        self.term = 1;
        combined
    }

    fn compute(&mut self, to: Register, arithmetic: Arithmetic, state: &Registers) -> Value {
        match arithmetic {
            Arithmetic::Linear { left, right: None, constant: 0, .. } => state.or_zero(left),
            Arithmetic::Linear { left, right, factor, constant } => {
                let (variable, constant) = (
                    self.combined(left, right.map(|right| (right, factor)), state),
                    self.literal(constant),
                );
                self.sum(&variable, &constant)
            }
            Arithmetic::MultiplyAdd { addend, factors, sign } => {
                let (index, factor) = match factors.map(|factor| state.get(factor).number) {
                    [index, factor] | [factor, index] if factor.constant().is_some() => {
                        (index, factor.origin)
                    }
                    [left, right] => (Spread::ANY.or(left).or(right), 1),
                };
                let sum = self.linear(
                    &state.or_zero(addend),
                    Value::number(index),
                    factor.wrapping_mul(sign),
                );
                if !sum.pointers.is_empty() {
                    return sum;
                }
                factors.into_iter().fold(sum, |sum, factor| sum.disguising(&state.get(factor)))
            }
            // A mask with high bits aligns a pointer.
            Arithmetic::Mask(from, mask) if mask >> 24 != 0 => {
                Value { number: state.get(from).number.masked(mask), ..state.get(from) }
            }
            Arithmetic::Mask(from, mask) => Value::number(state.get(from).number.masked(mask)),
            Arithmetic::Field { from, mask, factor } => {
                Value::number(state.get(from).number.masked(mask).times(factor))
            }
            Arithmetic::Select([first, second]) => state.get(first).or(&state.get(second)),
            Arithmetic::Insert { bits, shift } => match state.get(to).number.constant() {
                Some(old) => self.literal(old & !(0xffff << shift) | i64::from(bits) << shift),
                None => Value::UNKNOWN,
            },
        }
    }

    /// Returns the addresses that a memory operand may name.
    fn place(
        &mut self,
        memory: MemoryOperand,
        relocated: Option<Value>,
        state: &Registers,
    ) -> Value {
        let has_page = relocated.is_some() && self.image.arch == Arch::AArch64;
        let variable = self.combined(memory.base.filter(|_| !has_page), memory.index, state);
        let is_absolute = memory.base.is_none() && memory.index.is_none();
        let mut constant = match relocated {
            Some(relocated) => Value { number: Spread::exactly(0), ..relocated },
            None if is_absolute => self.named(Target::Address(memory.offset)),
            None => self.literal(memory.offset as i64),
        };
        for pointer in &mut constant.pointers {
            if let Pointer::To(address, _) = pointer {
                address.is_loose |= variable.number.constant().is_none();
            }
        }
        self.sum(&variable, &constant)
    }

    /// Records an access, and returns what it loads.
    fn access(&mut self, place: &Value, instruction: &Instruction, len: u64) -> Value {
        let (image, mut loaded) = (self.image, Value::UNKNOWN);
        for pointer in &place.pointers {
            let address = match *pointer {
                Pointer::To(address, _) => address,
                Pointer::Page(page) => Address::of(page),
                Pointer::Entry(_) => continue,
                Pointer::Doubtful(ref region) => {
                    self.record([Use::Reads(region.clone())]);
                    continue;
                }
            };
            let (start, is_exact) = (address.start(), address.offset.constant().is_some());
            let is_unlinked_base =
                !image.fixups.is_empty() && image.function(address.root).is_some();
            if !is_exact && (self.function.contains(&start) || is_unlinked_base)
                || instruction.destination.is_some() && image.writable_at(start).is_none()
            {
                // This is a jump table or a call, and `flow` has followed it.
            } else if instruction.writes_memory && address.is_loose && image.is_fixed {
                self.record([Use::Strays(start)]);
            } else if is_exact
                && matches!(instruction.sets, Some((_, Assignment::Loaded)))
                && let Some(target) = image.pointer(start)
            {
                let named = self.named(target);
                loaded = loaded.or(&if self.is_offset_table(&Address::of(start)) {
                    named.of_symbols()
                } else {
                    named
                });
            } else {
                loaded = loaded.or(&self.load(address, len));
                if len == 4 && !is_exact {
                    loaded.add_pointer(Pointer::Entry(start));
                }
            }
        }
        loaded
    }

    /// Returns the pointers that a load from constants may give.
    fn load(&mut self, address: Address, len: u64) -> Value {
        let mut loaded = Value::UNKNOWN;
        match self.image.access(address, len) {
            Err(found) => self.record([found]),
            Ok(None) => {}
            Ok(Some(Reach { likely, possible })) => {
                let targets: Vec<_> =
                    self.image.pointers_in(&likely).take(MOST_ENTRIES + 1).collect();
                if targets.len() > MOST_ENTRIES {
                    self.record([Use::Reads(likely.clone())]);
                } else {
                    loaded = targets
                        .into_iter()
                        .fold(loaded, |loaded, target| loaded.or(&self.named(target)));
                }
                if possible != likely {
                    loaded.add_pointer(Pointer::Doubtful(possible));
                }
            }
        }
        loaded
    }

    fn escape(&mut self, value: &Value, may_be_a_part: bool) {
        for pointer in &value.pointers {
            match *pointer {
                // What gcc keeps in a register may be an anchor, from which it reaches other objects.
                Pointer::To(address, _)
                    if may_be_a_part
                        && self.image.arch == Arch::AArch64
                        && self.image.function(address.root).is_none() =>
                {
                    self.record(self.image.escape(Address {
                        offset: address.offset.plus(Spread::ANY),
                        is_loose: true,
                        is_indexed: true,
                        ..address
                    }));
                }
                Pointer::To(address, _) => self.record(self.image.escape(address)),
                Pointer::Page(page) if may_be_a_part => {
                    for section in
                        self.image.sections.iter().filter(|section| section.role != Role::Code)
                    {
                        let shared = section.range.start.max(page)
                            ..section.range.end.min(page.saturating_add(PAGE));
                        if !shared.is_empty() {
                            self.record([
                                Use::Holds(Target::Address(shared.start)),
                                Use::Reads(Region::whole(shared)),
                            ]);
                        }
                    }
                }
                Pointer::Doubtful(ref region) => self.record([Use::Reads(region.clone())]),
                Pointer::Page(_) | Pointer::Entry(_) => {}
            }
        }
    }

    /// Follows a store. What goes into the frame stays in sight, but its address may be taken too.
    fn store(&mut self, value: &Value, memory: Option<MemoryOperand>, state: &mut Registers) {
        let Some(memory) = memory.filter(|memory| memory.is_in_frame) else {
            return self.escape(value, false);
        };
        state.spill(memory, value);
        let sure = value.pointers.iter().filter(
            |pointer| matches!(pointer, Pointer::To(address, _) if !self.is_offset_table(address)),
        );
        self.escape(&Value { pointers: sure.cloned().collect(), number: Spread::ANY }, false);
    }

    fn is_offset_table(&self, address: &Address) -> bool {
        self.image.section_up_to(address.root).is_some_and(|section| section.is_offset_table())
    }

    /// Records what a call, a jump out of the function or a return hands over.
    fn leave(&mut self, step: &Step<'a>, state: &Registers) {
        let image = self.image;
        let is_fragment = |address: u64| image.is_fragment(address);
        let (registers, shares_registers) = match (step.exit, step.instruction.flow) {
            (Some(exit), _) => (
                image.abi.passed
                    & exit.target.map_or(u64::MAX, |callee| image.registers_read_by(callee)),
                matches!(exit.target, Some(Target::Address(to)) if is_fragment(to)),
            ),
            (None, Flow::Return) if self.standing == Standing::Callee => {
                (image.abi.returned, is_fragment(self.function.start))
            }
            _ => return,
        };
        let slots = state.slots.values().filter(|_| step.exit.is_some() || shares_registers);
        for value in state.among(if shares_registers { u64::MAX } else { registers }).chain(slots) {
            // No convention passes the base of the offset table, so it is left over from other work.
            let is_passed = |pointer: &&Pointer| !matches!(pointer, Pointer::To(address, _) if self.is_offset_table(address));
            let pointers = value
                .pointers
                .iter()
                .filter(|pointer| shares_registers || is_passed(pointer))
                .cloned()
                .collect();
            self.escape(&Value { pointers, number: Spread::ANY }, shares_registers);
        }
    }

    /// Returns the result of an instruction that is not modelled: what it reads, with something added.
    fn passed_on(&mut self, instruction: &Instruction, loaded: Value, state: &Registers) -> Value {
        let read = if instruction.flow == Flow::Call { 0 } else { instruction.read };
        let inputs = state.among(read).fold(loaded, Value::or);
        let constants = state.among(read).filter_map(|value| value.number.constant());
        let number = if inputs.number.may_be_negative() {
            inputs.number
        } else if constants.chain(instruction.bit_pattern).any(is_negative_once_scaled) {
            Spread::SIGNED
        } else {
            Spread::ANY
        };
        let is_copy = instruction.read == 0 || instruction.simd != Simd::None;
        let pointers =
            if is_copy { inputs.pointers } else { self.sum(&inputs, &Value::UNKNOWN).pointers };
        Value { pointers, number }
    }

    fn apply(&mut self, step: &Step<'a>, state: &mut Registers) {
        let instruction = &step.instruction;
        let is_slot = matches!(self.image.fixup(self.at, instruction), Some(Known::SlotOf(_)));
        let is_operand =
            instruction.destination.is_none() || instruction.memory.is_some() && !is_slot;
        let relocated = if is_operand { self.relocated(instruction) } else { None };
        let has_place = is_operand && !is_slot && !instruction.is_thread_local;
        let place = instruction
            .memory
            .filter(|_| has_place)
            .map(|memory| (self.place(memory, relocated.clone(), state), memory));
        let loaded = match &place {
            Some((place, memory))
                if memory.len > 0
                    && !matches!(instruction.sets, Some((_, Assignment::Address))) =>
            {
                let loaded = self.access(place, instruction, memory.len.into());
                if memory.is_in_frame { loaded.or(&state.reload(*memory)) } else { loaded }
            }
            _ if is_slot => relocated.clone().map_or(Value::UNKNOWN, Value::of_symbols),
            _ => relocated.clone().unwrap_or(Value::UNKNOWN),
        };
        if instruction.writes_memory && instruction.flow != Flow::Call {
            let constant = instruction
                .immediate
                .map(|number| relocated.clone().unwrap_or_else(|| self.literal(number as i64)));
            let stored =
                state.among(instruction.read).chain(&constant).fold(Value::UNKNOWN, Value::or);
            self.store(&stored, instruction.memory, state);
        }
        self.leave(step, state);

        let mut multiples = std::mem::take(&mut state.multiples);
        let changed = if instruction.flow == Flow::Call { u64::MAX } else { instruction.written };
        let plain =
            instruction.arithmetic.filter(|_| relocated.is_none() && instruction.memory.is_none());
        let product =
            multiples.apply(self.at, (plain, changed), |register| state.get(register).number);
        state.multiples = multiples;

        let mut results = Vec::new();
        if let Some((to, arithmetic)) = instruction.arithmetic {
            let value = match (&relocated, arithmetic) {
                (Some(relocated), Arithmetic::Linear { .. }) if instruction.memory.is_none() => {
                    self.sum(
                        &state.get(to),
                        &Value { number: Spread::exactly(0), ..relocated.clone() },
                    )
                }
                (Some(relocated), _) => relocated.clone(),
                _ => self.compute(to, arithmetic, state),
            };
            results.push((to, Value { number: product.unwrap_or(value.number), ..value }));
        }
        results.extend(instruction.sets.and_then(|(to, assignment)| {
            let value = match (assignment, relocated) {
                (Assignment::Number(_), Some(relocated)) if is_slot => {
                    self.escape(&relocated, false);
                    Value::UNKNOWN
                }
                (Assignment::Number(_), Some(relocated)) => {
                    Value { number: Spread::exactly(0), ..relocated }
                }
                (Assignment::Number(number), None) => self.literal(number as i64),
                // The instruction that completes the address has a relocation of its own.
                (Assignment::Page(_), Some(_)) => Value::UNKNOWN,
                (Assignment::Page(page), None) => {
                    Value { pointers: vec![Pointer::Page(page)], number: Spread::ANY }
                }
                (Assignment::Address, _) => place.map_or(loaded.clone(), |place| place.0),
                (Assignment::Loaded, _) => loaded.clone(),
                (Assignment::Copy(_) | Assignment::Sum(..), _) => return None,
            };
            Some((to, value))
        }));
        // A callee in the same unit may leave any register alone, and gcc relies on that.
        let written = if instruction.flow == Flow::Call {
            1 << self.image.abi.result
        } else {
            instruction.written
        };
        if instruction.flow == Flow::Call {
            state
                .known
                .iter_mut()
                .filter(|(register, _)| self.image.abi.preserved >> **register & 1 == 0)
                .for_each(|(_, value)| value.number = value.number.or(Spread::ANY));
        }
        if results.iter().fold(written, |rest, (to, _)| rest & !(1 << to)) != 0 {
            let value = self.passed_on(instruction, loaded, state);
            for register in (0..64).filter(|register| written >> register & 1 == 1) {
                state.known.insert(register, value.clone());
            }
        }
        state.known.extend(results);
        state.move_bases(written);
        state.known.retain(|_, value| *value != Value::UNKNOWN);
    }
}
