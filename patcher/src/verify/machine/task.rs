//! Starts a run, and splits it wherever it asks for something that is not known.

use std::cell::{Cell, RefCell};

use super::ranges::Ranges;
use super::state::{ANY, Machine, Overlap, Stop, Value, constant};
use crate::decode::abi::Abi;
use crate::decode::x86_registers::R11;
use crate::model::record::{Class, Operation, Shape};
use crate::verify::program::{EQUAL, GREATER, LESS, Program, TEMPORARY, Ways};

/// What a room is to do.
pub(in crate::verify) struct Task<'p> {
    pub program: &'p Program,
    pub shape: Shape,
    pub abi: Abi,
    /// What a level site answers.
    pub level_code: u64,
    /// The steps that are left.
    pub budget: Cell<u64>,
    /// The states that have already been split by alignment at this length. Several values of the
    /// guard reach the same state, and the split is slow, so it is done only once.
    pub split: RefCell<Vec<Machine>>,
    /// For each op, the ways that it has gone so far, and whether it has branched on flags that are not plain.
    pub ways: RefCell<Vec<(Ways, bool)>>,
}

impl Task<'_> {
    /// The registers as the room is entered.
    pub(super) fn arguments(&self, len: u64) -> [Value; TEMPORARY as usize + 1] {
        let mut registers = [Value::Unknown; _];
        let [dst, src, length] = self.abi.arguments.map(usize::from);
        registers[dst] = Value::Number { dst: 1, src: 0, offset: 0 };
        registers[src] = if self.shape.operation.fills() {
            Value::Pattern { len: 1 }
        } else {
            Value::Number { dst: 0, src: 1, offset: 0 }
        };
        // `rawbuf_copy_192` has no third argument.
        if self.shape.class != Class::Defined || self.shape.size.is_none() {
            registers[length] = constant(len);
        }
        if self.shape.has_guard {
            registers[usize::from(R11)] = Value::Guard;
        }
        registers
    }

    /// Runs every case of the length `len`. Returns whether any case does the work, or the index of
    /// the op at fault and the problem.
    pub(in crate::verify) fn run(&self, len: u64) -> Result<bool, (usize, String)> {
        self.split.borrow_mut().clear();
        self.explore(Machine {
            len,
            next: 0,
            steps: 0,
            registers: self.arguments(len),
            flags: (ANY, false),
            are_flags_plain: false,
            written: Ranges::default(),
            breaks_later: false,
            breaks_earlier: false,
            is_unfenced: false,
            is_out_of_order: false,
            has_dirty_upper_halves: false,
            alignment: (0, self.shape.operation.granule()),
            overlap: None,
            guess: None,
            guesses: 0,
            guard: (0, u8::MAX),
            guard_tests: 0,
            pass: (usize::MAX, Ranges::default()),
        })
    }

    /// Runs `machine` to its end. Where it needs a fact that is not known, explores every possible
    /// answer.
    fn explore(&self, mut machine: Machine) -> Result<bool, (usize, String)> {
        let stop = loop {
            match machine.step(self) {
                Ok(None) => {}
                Ok(Some(did_work)) => return Ok(did_work),
                Err(stop) => break stop,
            }
        };
        let mut did_work = false;
        let mut branch_off = |case: Machine| self.explore(case).map(|did| did_work |= did);
        match stop {
            Stop::Fault(problem) => return Err((machine.next, problem + &machine.circumstances())),
            Stop::NeedsAlignment(modulus) => {
                if machine.alignment.1 == 1 && self.shape.operation != Operation::Level {
                    let state =
                        Machine { steps: 0, guard: (0, 0), guard_tests: 0, ..machine.clone() };
                    if self.split.borrow().contains(&state) {
                        return Ok(false);
                    }
                    self.split.borrow_mut().push(state);
                }
                for remainder in
                    (machine.alignment.0..modulus).step_by(machine.alignment.1 as usize)
                {
                    branch_off(Machine { alignment: (remainder, modulus), ..machine.clone() })?;
                }
            }
            Stop::NeedsOverlap => {
                let may_overlap = self.shape.operation == Operation::Move && machine.len > 1;
                for overlap in [Overlap::Apart, Overlap::Same, Overlap::Later, Overlap::Earlier]
                    .into_iter()
                    .take(if may_overlap { 4 } else { 2 })
                {
                    branch_off(Machine { overlap: Some(overlap), ..machine.clone() })?;
                }
            }
            Stop::NeedsGuess => {
                for guess in [false, true] {
                    branch_off(Machine {
                        guess: Some(guess),
                        guesses: machine.guesses + 1,
                        ..machine.clone()
                    })?;
                }
            }
            Stop::NeedsGuard(value) => {
                let (value, (known_least, known_most)) = (i16::from(value), machine.guard);
                for (outcome, least, most) in
                    [(LESS, 0, value - 1), (EQUAL, value, value), (GREATER, value + 1, 255)]
                {
                    let (least, most) =
                        (least.max(known_least.into()), most.min(known_most.into()));
                    if least > most {
                        continue;
                    }
                    let (least, most) = (least as u8, most as u8);
                    branch_off(Machine {
                        next: machine.next + 1,
                        flags: (outcome, false),
                        are_flags_plain: true,
                        // A guard that may be 0 can be set before the next test, so no upper bound
                        // is kept for it.
                        guard: (least, if least == 0 { u8::MAX } else { most }),
                        guard_tests: machine.guard_tests + 1,
                        ..machine.clone()
                    })?;
                }
            }
        }
        Ok(did_work)
    }
}
