//! The symbolic machine: its values, and one step.

use super::ranges::Ranges;
use super::task::Task;
use crate::decode::instruction::{Register, VECTORS};
use crate::decode::x86_registers::{R11, RAX, RCX, RDI};
use crate::verify::program::{Condition, EQUAL, GREATER, LESS, Op, Outcomes, Sum, TEMPORARY};

pub(super) const ANY: Outcomes = LESS | EQUAL | GREATER;

/// The most undecidable branches that one run may follow both ways.
const MOST_GUESSES: u8 = 4;

const MOST_GUARD_TESTS: u8 = 6;

/// The limit on steps in one run. `skip_passes` skips most passes of a loop, so a correct run is
/// never much longer than the room.
const MOST_STEPS: u32 = 20_000;

/// The limit on steps for all runs of one room. The largest kernel takes under a tenth of it.
pub(crate) const BUDGET: u64 = 400_000_000;

/// What a register is known to hold.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Value {
    Unknown,
    /// `dst` times the destination, plus `src` times the source, plus `offset`.
    Number {
        dst: i8,
        src: i8,
        offset: u64,
    },
    /// The low `len` bytes are those of the source from `offset` on.
    Source {
        offset: u64,
        len: u8,
    },
    /// The low `len` bytes are each the fill's byte.
    Pattern {
        len: u8,
    },
    /// The fill's byte, zero-extended.
    Byte,
    /// The guard's address.
    Guard,
}

pub(super) fn constant(offset: u64) -> Value {
    Value::Number { dst: 0, src: 0, offset }
}

/// How the destination overlaps the source.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Overlap {
    Apart,
    Same,
    /// The destination starts inside the source.
    Later,
    /// The source starts inside the destination.
    Earlier,
}

/// The reason why a run stops early: a fault, or a question on which `Task::explore` must split it.
pub(super) enum Stop {
    Fault(String),
    NeedsAlignment(u64),
    NeedsOverlap,
    NeedsGuess,
    /// The code compares the guard with this value.
    NeedsGuard(u8),
}

pub(super) fn fault<T>(problem: impl Into<String>) -> Result<T, Stop> {
    Err(Stop::Fault(problem.into()))
}

/// The state of one run.
#[derive(Clone, PartialEq)]
pub(crate) struct Machine {
    pub(super) len: u64,
    pub(super) next: usize,
    pub(super) steps: u32,
    pub(super) registers: [Value; TEMPORARY as usize + 1],
    /// The possible outcomes of the last comparison, and whether only its zero flag is valid.
    pub(super) flags: (Outcomes, bool),
    /// Whether they compare the guard, or the length itself, with a constant in the code, or the
    /// pointers' distance with the length. Every outcome that those can have is among the cases.
    pub(super) are_flags_plain: bool,
    pub(super) written: Ranges,
    /// Whether a load has followed a store that could have changed its bytes under
    /// `Overlap::Later`. `breaks_earlier` says the same for `Overlap::Earlier`.
    pub(super) breaks_later: bool,
    pub(super) breaks_earlier: bool,
    pub(super) is_unfenced: bool,
    /// Whether any store has started elsewhere than at the end of the bytes written before it.
    pub(super) is_out_of_order: bool,
    pub(super) has_dirty_upper_halves: bool,
    /// What is known of the destination's address: its remainder, and the modulus.
    pub(super) alignment: (u64, u64),
    pub(super) overlap: Option<Overlap>,
    pub(super) guess: Option<bool>,
    pub(super) guesses: u8,
    /// The least and the greatest value that the guard can hold. Another thread may set a guard
    /// that is 0, but a guard that is set never changes.
    pub(super) guard: (u8, u8),
    pub(super) guard_tests: u8,
    /// The current loop pass: the index of the branch last taken backwards, and the bytes written
    /// since.
    pub(super) pass: (usize, Ranges),
}

impl Machine {
    pub(super) fn circumstances(&self) -> String {
        let mut text = format!(", at length {}", self.len);
        if let (remainder, modulus @ 2..) = self.alignment {
            text += &format!(" with the destination at {remainder} modulo {modulus}");
        }
        text
    }

    pub(super) fn get(&self, register: Register) -> Value {
        self.registers[usize::from(register)]
    }

    /// Returns the offset of a load in the source, or of a store in the destination. Fails unless
    /// the whole access lies within that buffer.
    #[inline(always)]
    fn locate(&self, at: &Sum, width: u8, stores: bool) -> Result<u64, Stop> {
        let (verb, noun) = if stores { ("writes", "destination") } else { ("reads", "source") };
        match self.sum(at, 8) {
            Value::Number { dst, src, offset }
                if (dst, src) == (stores.into(), (!stores).into()) =>
            {
                if offset.checked_add(width.into()).is_some_and(|end| end <= self.len) {
                    return Ok(offset);
                }
                fault(format!(
                    "{verb} {width} bytes at offset {}, outside the {noun}",
                    offset as i64
                ))
            }
            _ => fault(format!("{verb} at an address that is not in the {noun}")),
        }
    }

    /// Returns how many bytes `mask` enables. Fails unless the mask is known and enables only
    /// leading bytes.
    fn masked_width(&self, mask: Register, width: u8) -> Result<u8, Stop> {
        let Value::Number { dst: 0, src: 0, offset: bits } = self.get(mask) else {
            return fault("has a mask that is not known");
        };
        let bits = bits & u64::MAX >> (64 - width);
        if bits.trailing_ones() != bits.count_ones() {
            return fault("has a mask with gaps");
        }
        Ok(bits.count_ones() as u8)
    }

    #[inline(always)]
    fn load(&mut self, width: u8, at: &Sum) -> Result<Value, Stop> {
        let offset = self.locate(at, width, false)?;
        if let (Some(first), Some(last)) = (self.written.0.first(), self.written.0.last()) {
            self.breaks_later |= offset + u64::from(width) - 1 > first.start;
            self.breaks_earlier |= offset < last.end - 1;
        }
        Ok(Value::Source { offset, len: width })
    }

    /// Records a store. Fails unless it writes the fill's byte, or the source's bytes from the same
    /// offset, so every byte in `written` is known to be right.
    #[inline(always)]
    fn store(&mut self, from: Register, width: u8, at: &Sum, is_aligned: bool) -> Result<(), Stop> {
        let offset = self.locate(at, width, true)?;
        if is_aligned && self.remainder(offset, width.into())? != 0 {
            return fault("needs an alignment that the address lacks");
        }
        match self.get(from) {
            Value::Source { offset: origin, len } if origin == offset && len >= width => {}
            Value::Pattern { len } if len >= width => {}
            Value::Byte if width == 1 => {}
            _ => return fault(format!("writes the wrong bytes at offset {offset}")),
        }
        self.is_out_of_order |= offset != self.written.0.last().map_or(0, |last| last.end);
        self.written.add(offset..offset + u64::from(width));
        self.pass.1.add(offset..offset + u64::from(width));
        Ok(())
    }

    /// Records `rep stosb`, which must fill the whole destination. Both conventions clear the
    /// direction flag, and no sequence may set it.
    fn store_string(&mut self) -> Result<(), Stop> {
        let is_whole = self.get(RDI) == (Value::Number { dst: 1, src: 0, offset: 0 })
            && self.get(RCX) == constant(self.len);
        if !is_whole || !matches!(self.get(RAX), Value::Byte | Value::Pattern { .. }) {
            return fault("does not fill the destination with its byte");
        }
        self.written.add(0..self.len);
        for changed in [RCX, RDI] {
            self.registers[usize::from(changed)] = Value::Unknown;
        }
        Ok(())
    }

    /// Runs one op. Returns `Some` when the run ends, with whether the room did the work. An op
    /// that asks for a split changes no state, so that each case can run it again.
    #[inline(always)]
    pub(super) fn step(&mut self, task: &Task<'_>) -> Result<Option<bool>, Stop> {
        let Some(left) = task.budget.get().checked_sub(1) else {
            return fault("takes too long to check");
        };
        task.budget.set(left);
        if self.steps > MOST_STEPS {
            return fault("is in a loop that is not seen to end");
        }
        let result = match task.program.ops[self.next] {
            Op::Compute { to, width, ref value } => Some((to, self.sum(value, width))),
            Op::And { to, width, from, mask } => Some((to, self.and(from, mask, width)?)),
            Op::ShiftRight { to, width, from, bits } => match self.sum(&Sum::of(from), width) {
                Value::Number { dst: 0, src: 0, offset } => Some((to, constant(offset >> bits))),
                _ => Some((to, Value::Unknown)),
            },
            Op::Move { to, from, width } => Some((
                to,
                match self.get(from) {
                    Value::Pattern { .. } if width == 1 => Value::Byte,
                    Value::Pattern { len } => Value::Pattern { len: len.min(width) },
                    Value::Guard if width == 8 => Value::Guard,
                    _ => {
                        if to < VECTORS && width >= 4 {
                            self.sum(&Sum::of(from), width)
                        } else {
                            Value::Unknown
                        }
                    }
                },
            )),
            Op::Multiply { to, from, factor } => {
                self.flags = (ANY, false);
                let spreads = self.get(from) == Value::Byte && factor == 0x0101_0101;
                Some((to, if spreads { Value::Pattern { len: 4 } } else { Value::Unknown }))
            }
            Op::Repeat { to, from, unit, width } => match self.get(from) {
                Value::Pattern { len } if len >= unit => Some((to, Value::Pattern { len: width })),
                _ => Some((to, Value::Unknown)),
            },
            Op::Shuffle { bytes, order } => match self.get(bytes) {
                Value::Pattern { .. } if self.get(order) == constant(0) => {
                    Some((bytes, Value::Pattern { len: 16 }))
                }
                _ => Some((bytes, Value::Unknown)),
            },
            Op::LowBits { to, from, count } => match (self.get(from), self.get(count)) {
                (
                    Value::Number { dst: 0, src: 0, offset: bits },
                    Value::Number { dst: 0, src: 0, offset: count },
                ) => Some((to, constant(bits & !u64::MAX.unbounded_shl((count as u8).into())))),
                _ => Some((to, Value::Unknown)),
            },
            Op::MoveIf { to, from, taken_on } => match self.flags.0 {
                possible if possible & !taken_on == 0 => Some((to, self.get(from))),
                possible if possible & taken_on == 0 => None,
                _ => Some((to, Value::Unknown)),
            },
            Op::Load { to, width, ref at } => Some((to, self.load(width, at)?)),
            Op::MaskedLoad { to, mask, width, ref at } => match self.masked_width(mask, width)? {
                0 => Some((to, Value::Unknown)),
                width => Some((to, self.load(width, at)?)),
            },
            Op::CompareGuard(_) if self.guard_tests == MOST_GUARD_TESTS => {
                return fault("tests the guard too often to check");
            }
            Op::CompareGuard(value) => return Err(Stop::NeedsGuard(value)),
            Op::Scan { .. } => return fault("is not an instruction that a sequence may use"),
            Op::Detect => return self.restart(task).map(Some),
            Op::Branch(condition, target) => {
                return self.branch(task, condition, target).map(|()| None);
            }
            Op::Return => return self.finish(task, true).map(Some),
            Op::Leave => return self.finish(task, false).map(Some),
            ref op => self.change_state(op).map(|()| None)?,
        };
        if let Some((to, value)) = result {
            self.registers[usize::from(to)] = value;
        }
        self.next += 1;
        self.steps += 1;
        Ok(None)
    }

    /// Runs an op that has no destination register.
    #[inline(always)]
    fn change_state(&mut self, op: &Op) -> Result<(), Stop> {
        match *op {
            Op::Compare { width, ref left, ref right } => {
                let is_immediate = matches!(right.terms, [(_, 0), (_, 0)]);
                let (left, right) = (self.sum(left, width), self.sum(right, width));
                self.flags = (self.compare(left, right)?, false);
                self.are_flags_plain = match [left, right] {
                    [
                        Value::Number { dst: 1, src: -1, offset: 0 }
                        | Value::Number { dst: -1, src: 1, offset: 0 },
                        right,
                    ] => right == constant(self.len),
                    [left, _] => left == constant(self.len) && is_immediate,
                };
            }
            Op::Test(register) => {
                self.flags = (self.compare(self.get(register), constant(0))?, true);
                self.are_flags_plain = self.get(register) == constant(self.len);
            }
            Op::ForgetFlags => self.flags = (ANY, false),
            Op::Store { from, width, ref at, is_aligned, streams } => {
                self.store(from, width, at, is_aligned)?;
                self.is_unfenced |= streams;
            }
            Op::MaskedStore { from, mask, width, ref at } => {
                match self.masked_width(mask, width)? {
                    0 => {}
                    width => self.store(from, width, at, false)?,
                }
            }
            Op::CompareHint if self.get(R11) != Value::Guard => {
                return fault("reads what is not the guard's hint");
            }
            Op::CompareHint => self.flags = (ANY, false),
            Op::StoreString => self.store_string()?,
            Op::Fence => self.is_unfenced = false,
            Op::DirtyUpperHalves => self.has_dirty_upper_halves = true,
            Op::CleanUpperHalves => {
                self.has_dirty_upper_halves = false;
                for value in &mut self.registers[usize::from(VECTORS)..][..16] {
                    if let Value::Source { len, .. } | Value::Pattern { len } = value {
                        *len = (*len).min(16);
                    }
                }
            }
            _ => unreachable!("`step` runs the others"),
        }
        Ok(())
    }

    #[inline(always)]
    fn branch(&mut self, task: &Task<'_>, condition: Condition, target: usize) -> Result<(), Stop> {
        let (possible, taken_on) = match condition {
            Condition::Always => (ANY, ANY),
            Condition::Flags(taken_on)
                if self.flags.1 && ![EQUAL, LESS | GREATER].contains(&taken_on) =>
            {
                (ANY, taken_on)
            }
            Condition::Flags(taken_on) => (self.flags.0, taken_on),
            Condition::Register(register, taken_on) => {
                (self.compare(self.get(register), constant(0))?, taken_on)
            }
        };
        let guess = self.guess.take();
        let is_taken = if possible & !taken_on == 0 {
            true
        } else if possible & taken_on == 0 {
            false
        } else {
            match guess {
                Some(guess) => guess,
                None if self.guesses < MOST_GUESSES => return Err(Stop::NeedsGuess),
                None => return fault("depends on what is not known"),
            }
        };
        let is_plain = match condition {
            Condition::Always => true,
            Condition::Flags(_) => self.are_flags_plain,
            Condition::Register(register, _) => self.get(register) == constant(self.len),
        };
        let (ways, is_indirect) = &mut task.ways.borrow_mut()[self.next];
        *ways |= 1 << u8::from(is_taken);
        *is_indirect |= !is_plain;
        if is_taken && target <= self.next {
            if self.pass.0 == self.next && matches!(condition, Condition::Flags(_)) {
                self.skip_passes(&task.program.ops[target..self.next]);
            }
            self.pass.0 = self.next;
            self.pass.1.0.clear();
        } else {
            self.pass.0 = usize::MAX;
        }
        self.next = if is_taken { target } else { self.next + 1 };
        self.steps += 1;
        Ok(())
    }
}
