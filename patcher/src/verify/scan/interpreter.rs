//! Runs a lifted scan on one case, with real addresses and bytes. Using anything that the code has
//! not set is a fault, so the result cannot depend on what a caller left in a register.

use super::cases::Case;
use crate::decode::abi::Abi;
use crate::decode::instruction::{Register, VECTORS};
use crate::decode::x86_registers::R11;
use crate::verify::program::{
    Condition, EQUAL, GREATER, LESS, OPERAND, Op, Outcomes, Program, ScanOp, Sum,
};

/// The longest case takes about a tenth of this.
const MOST_STEPS: usize = 100_000;

const UNKNOWN: &str = "uses a register or flag that it has not set";

type Step<T = ()> = Result<T, String>;

#[derive(Clone, Copy, Default, PartialEq)]
struct Value {
    bytes: [u8; 32],
    /// How many of the low bytes are known.
    known: u8,
}

impl Value {
    fn number(number: u64) -> Self {
        let mut bytes = [0; 32];
        bytes[..8].copy_from_slice(&number.to_le_bytes());
        Self { bytes, known: 8 }
    }
}

fn low(number: u64, width: u8) -> u64 {
    number & u64::MAX >> (64 - 8 * width.min(8))
}

fn outcome(left: u64, right: u64) -> Outcomes {
    [LESS, EQUAL, GREATER][(left.cmp(&right) as i8 + 1) as usize]
}

pub(super) struct Interpreter<'c> {
    case: &'c Case,
    /// The guard's value. It is `None` for a room without one.
    guard: Option<u8>,
    registers: [Value; OPERAND as usize + 1],
    /// The outcome of the last comparison, and whether only its zero flag is valid.
    flags: Option<(Outcomes, bool)>,
    has_dirty_upper_halves: bool,
}

impl<'c> Interpreter<'c> {
    pub(super) fn new(case: &'c Case, guard: Option<u8>, abi: &Abi) -> Self {
        let mut registers = [Value::default(); _];
        for (register, argument) in abi.arguments.into_iter().zip(case.arguments()) {
            registers[usize::from(register)] = argument.map_or(Value::default(), Value::number);
        }
        Self { case, guard, registers, flags: None, has_dirty_upper_halves: false }
    }

    /// Runs to the end, and marks in `ways` whether each op went on (bit 0) or branched (bit 1). A
    /// fault has the index of its op.
    pub(super) fn run(
        mut self,
        program: &Program,
        abi: &Abi,
        ways: &mut [u8],
    ) -> Result<(), (usize, String)> {
        let (entered, mut next) = (self.registers, 0);
        for _ in 0..MOST_STEPS {
            let at = next;
            let fault = |problem: String| (at, problem);
            next += 1;
            match program.ops[at] {
                Op::Return => return self.finish(abi).map_err(fault),
                // Detection starts the room again, and the cases with a guard that is set cover the rest.
                Op::Detect => {
                    let is_kept = |(now, then): (&Value, &Value)| then.known == 0 || now == then;
                    if self.registers.iter().zip(&entered).all(is_kept)
                        && self.registers[usize::from(R11)].known == 0
                    {
                        return Ok(());
                    }
                    return Err(fault(
                        "begins to detect the CPU after it has changed an argument".into(),
                    ));
                }
                Op::Branch(condition, target) => {
                    let is_taken = self.holds(condition).map_err(fault)?;
                    ways[at] |= 1 << u8::from(is_taken);
                    if is_taken {
                        next = target;
                    }
                }
                op => self.step(op).map_err(fault)?,
            }
        }
        Err((next, "is in a loop that is not seen to end".into()))
    }

    fn finish(&self, abi: &Abi) -> Step {
        let (right, width) = self.case.answer();
        let answer = self.number(abi.result, width)?;
        if answer != right {
            return Err(format!("answers {answer:#x} where {right:#x} is right"));
        }
        if self.has_dirty_upper_halves {
            return Err("ends with dirty upper halves".into());
        }
        Ok(())
    }

    fn bytes(&self, register: Register, width: u8) -> Step<[u8; 32]> {
        let value = &self.registers[usize::from(register)];
        if value.known < width { Err(UNKNOWN.into()) } else { Ok(value.bytes) }
    }

    fn number(&self, register: Register, width: u8) -> Step<u64> {
        Ok(low(u64::from_le_bytes(self.bytes(register, width)?.as_chunks().0[0]), width))
    }

    fn sum(&self, sum: Sum, width: u8) -> Step<u64> {
        let mut total = sum.constant;
        for (register, factor) in sum.terms.into_iter().filter(|term| term.1 != 0) {
            total = total.wrapping_add(self.number(register, width)?.wrapping_mul(factor as u64));
        }
        Ok(low(total, width))
    }

    fn holds(&self, condition: Condition) -> Step<bool> {
        match (condition, self.flags) {
            (Condition::Always, _) => Ok(true),
            (Condition::Register(register, taken_on), _) => {
                Ok(outcome(self.number(register, 8)?, 0) & taken_on != 0)
            }
            (Condition::Flags(taken_on), Some((found, is_zero_only)))
                if !is_zero_only || [EQUAL, LESS | GREATER].contains(&taken_on) =>
            {
                Ok(found & taken_on != 0)
            }
            _ => Err(UNKNOWN.into()),
        }
    }

    fn step(&mut self, op: Op) -> Step {
        let (to, value) = match op {
            Op::Compute { to, width, value } => (to, Value::number(self.sum(value, width)?)),
            Op::And { to, width, from, mask } => {
                (to, Value::number(self.number(from, width)? & mask))
            }
            Op::ShiftRight { to, width, from, bits } => {
                (to, Value::number(self.number(from, width)? >> bits))
            }
            Op::Move { to, from, width } => (to, Value::number(self.number(from, width)?)),
            Op::Multiply { to, from, factor } => {
                self.flags = None;
                (to, Value::number(low(self.number(from, 4)?.wrapping_mul(factor), 4)))
            }
            Op::MoveIf { to, from, taken_on } => (
                to,
                self.registers
                    [usize::from(if self.holds(Condition::Flags(taken_on))? { from } else { to })],
            ),
            Op::Repeat { to, from, unit, width: known @ ..=32 } => {
                let source = self.bytes(from, unit)?;
                (
                    to,
                    Value {
                        bytes: std::array::from_fn(|at| source[at % usize::from(unit)]),
                        known,
                    },
                )
            }
            Op::Load { to, width: known @ 1..=32, at } => {
                let mut bytes = [0; 32];
                let read = self.case.read(self.sum(at, 8)?, &mut bytes[..known.into()]);
                read.ok_or(
                    "reads a page or a tagged granule that the plain routine would not touch",
                )?;
                (to, Value { bytes, known })
            }
            Op::Scan { kind, to, from, width } => (to, self.scan(kind, from, width)?),
            op => return self.change_state(op),
        };
        self.registers[usize::from(to)] = value;
        Ok(())
    }

    fn change_state(&mut self, op: Op) -> Step {
        match op {
            Op::Compare { width, left, right } => {
                self.flags =
                    Some((outcome(self.sum(left, width)?, self.sum(right, width)?), false));
            }
            Op::Test(register) => self.flags = Some((outcome(self.number(register, 8)?, 0), true)),
            Op::CompareGuard(value) => {
                self.flags = self.guard.map(|guard| (outcome(guard.into(), value.into()), false))
            }
            Op::ForgetFlags => self.flags = None,
            Op::DirtyUpperHalves => self.has_dirty_upper_halves = true,
            Op::CleanUpperHalves => {
                self.has_dirty_upper_halves = false;
                for value in &mut self.registers[usize::from(VECTORS)..][..16] {
                    value.known = value.known.min(16);
                }
            }
            Op::Leave => return Err("runs past its record, where nothing follows".into()),
            _ => return Err("is not an instruction that a scan may use".into()),
        }
        Ok(())
    }

    fn scan(&self, kind: ScanOp, [left, right]: [Register; 2], width: u8) -> Step<Value> {
        let each_byte = |combine: fn(u8, u8) -> u8| -> Step<Value> {
            let (left, right) = (self.bytes(left, width)?, self.bytes(right, width)?);
            let value = Value {
                bytes: std::array::from_fn(|at| combine(left[at], right[at])),
                known: width,
            };
            // A result of four bytes is zero-extended.
            Ok(if width == 4 {
                Value::number(low(u64::from_le_bytes(value.bytes.as_chunks().0[0]), 4))
            } else {
                value
            })
        };
        let bits = 8 * u32::from(width);
        let count = || self.number(right, 1).map(|count| count % u64::from(bits));
        Ok(Value::number(match kind {
            ScanOp::Zero => return Ok(Value { bytes: [0; 32], known: width }),
            ScanOp::And => return each_byte(|left, right| left & right),
            ScanOp::Or => return each_byte(|left, right| left | right),
            ScanOp::Xor => return each_byte(|left, right| left ^ right),
            ScanOp::Not => return each_byte(|left, _| !left),
            ScanOp::EqualBytes => {
                return each_byte(|left, right| if left == right { 0xff } else { 0 });
            }
            ScanOp::LeastBytes => return each_byte(u8::min),
            ScanOp::SignBits => {
                let bytes = self.bytes(left, width)?;
                (0..width).map(|at| u64::from(bytes[usize::from(at)] >> 7) << at).sum()
            }
            ScanOp::Nibbles => {
                let bytes = self.bytes(left, width)?;
                u64::from_le_bytes(std::array::from_fn(|at| {
                    bytes[2 * at] >> 4 | bytes[2 * at + 1] << 4
                }))
            }
            ScanOp::ShiftRight => self.number(left, width)? >> count()?,
            ScanOp::SetBit => self.number(left, width)? | 1 << count()?,
            ScanOp::ReverseBits => self.number(left, width)?.reverse_bits(),
            ScanOp::LeadingZeros => self.number(left, width)?.leading_zeros().into(),
            ScanOp::FirstBit if self.number(left, width)? == 0 => return Ok(Value::default()),
            ScanOp::FirstBit | ScanOp::TrailingZeros => {
                self.number(left, width)?.trailing_zeros().min(bits).into()
            }
        }))
    }
}
