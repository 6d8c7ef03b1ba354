//! The buffers against a `Vec<u8>`: checked, unchecked, read-only, write-only and shared.

use std::sync::atomic::Ordering::SeqCst;

use arbitrary::Arbitrary;
use rawbuf::{Error, RawBuffer, SafeRawBuffer, SharedBuffer, Writable, marshal};

use crate::input::{Bounds, Number, Type, bytes_of, fit, items, pattern, script, with_type};
use crate::storage::Kind;

const LONGEST: usize = 2000;

#[derive(Arbitrary, Clone, Copy, Debug)]
enum Read {
    Value(Type, Number),
    Into(Type, Number),
    Slice(Type, Number, u8),
    View(Type, Number, Number),
    Compare(Number, u8, u8),
    Part(Bounds),
}

#[derive(Arbitrary, Clone, Copy, Debug)]
enum Write {
    Value(Type, Number),
    From(Type, Number),
    Slice(Type, Number, u8),
    Stream(Type, Number, u8),
    Fill(Bounds),
    StreamFill(Bounds),
    FillSized(Type, Number),
    FillValue(Type, Number, Number),
    CopyFrom(Number, Bounds),
    Part(Bounds),
    Split(Number),
}

#[derive(Arbitrary, Clone, Copy, Debug)]
enum Change {
    CopyWithin(Bounds, Number),
    SwapWithin(Bounds, Number),
    SwapSlice(Type, Number, u8),
    ViewMut(Type, Number, Number),
}

/// What only one type offers.
#[derive(Arbitrary, Clone, Copy, Debug)]
enum Special {
    ReadBool(Number),
    DeviceWrite(Number, u8),
    DeviceFill(Bounds),
    SharedSwap(Number),
    SharedWrite(Number, u16),
    SharedRecord(Type, Number),
    FixedStr(Bounds, u8),
    Resize(u16),
}

#[derive(Arbitrary, Clone, Copy, Debug)]
enum Operation {
    Read(Read),
    Write(Write, u8),
    Change(Change, u8),
    Special(Special, u8),
}

/// What an operation gave, or `None` if it was refused.
type Outcome = Option<Vec<u8>>;

/// The size of the other buffer in [`Write::CopyFrom`].
const SOURCE_LEN: usize = 700;

struct Model {
    bytes: Vec<u8>,
    /// The checked buffer's address, which decides whether a view is aligned.
    address: usize,
}

impl Model {
    fn range(&self, offset: Number, count: usize, size: usize) -> Option<std::ops::Range<usize>> {
        fit(offset.given(self.bytes.len()), count, size, self.bytes.len())
    }

    fn view(&self, ty: Type, offset: Number, count: Number) -> Option<std::ops::Range<usize>> {
        let count = count.given(self.bytes.len());
        self.range(offset, count, ty.size())
            .filter(|range| count == 0 || (self.address + range.start).is_multiple_of(ty.align()))
    }

    fn put(
        &mut self,
        range: Option<std::ops::Range<usize>>,
        bytes: impl Fn(usize) -> Vec<u8>,
    ) -> Outcome {
        let range = range?;
        self.bytes[range.clone()].copy_from_slice(&bytes(range.len()));
        Some(Vec::new())
    }

    fn read(&self, read: Read) -> Outcome {
        let range = match read {
            Read::Value(ty, offset) | Read::Into(ty, offset) => self.range(offset, 1, ty.size()),
            Read::Slice(ty, offset, count) => self.range(offset, count.into(), ty.size()),
            Read::View(ty, offset, count) => self.view(ty, offset, count),
            Read::Part(bounds) => bounds.within(&self.bytes),
            Read::Compare(offset, len, seed) => {
                let order =
                    self.bytes[self.range(offset, len.into(), 1)?].cmp(&pattern(seed, len.into()));
                return Some(vec![order as u8]);
            }
        };
        Some(self.bytes[range?].to_vec())
    }

    fn write(&mut self, write: Write, seed: u8) -> Outcome {
        let (patterned, filled) = (|len| pattern(seed, len), |len| vec![seed; len]);
        let len = self.bytes.len();
        match write {
            Write::Value(ty, offset) | Write::From(ty, offset) => {
                self.put(self.range(offset, 1, ty.size()), patterned)
            }
            Write::Slice(ty, offset, count) | Write::Stream(ty, offset, count) => {
                self.put(self.range(offset, count.into(), ty.size()), patterned)
            }
            Write::Fill(bounds) | Write::StreamFill(bounds) | Write::Part(bounds) => {
                self.put(bounds.within(&self.bytes), filled)
            }
            Write::FillSized(ty, offset) => self.put(self.range(offset, 1, ty.size()), filled),
            Write::FillValue(ty, offset, count) => {
                let repeated =
                    |len| pattern(seed, ty.size()).into_iter().cycle().take(len).collect();
                self.put(self.range(offset, count.given(len), ty.size()), repeated)
            }
            Write::CopyFrom(offset, bounds) => {
                let source = pattern(seed, SOURCE_LEN);
                let part = &source[bounds.within(&source)?];
                self.put(self.range(offset, part.len(), 1), |_| part.to_vec())
            }
            Write::Split(offset) => {
                let middle = self.range(offset, 0, 1)?.start;
                self.put(Some(0..len), |_| [vec![seed; middle], vec![!seed; len - middle]].concat())
            }
        }
    }

    fn change(&mut self, change: Change, seed: u8) -> Outcome {
        let old = self.bytes.clone();
        let range = match change {
            Change::CopyWithin(bounds, dest) => {
                let from = bounds.within(&old)?;
                return self.put(self.range(dest, from.len(), 1), |_| old[from.clone()].to_vec());
            }
            Change::SwapWithin(bounds, other) => {
                let first = bounds.within(&old)?;
                let second = self
                    .range(other, first.len(), 1)
                    .filter(|second| !second.clone().any(|at| first.contains(&at)))?;
                self.put(Some(first.clone()), |_| old[second.clone()].to_vec());
                return self.put(Some(second), |_| old[first.clone()].to_vec());
            }
            Change::SwapSlice(ty, offset, count) => self.range(offset, count.into(), ty.size())?,
            Change::ViewMut(ty, offset, count) => self.view(ty, offset, count)?,
        };
        self.put(Some(range.clone()), |len| pattern(seed, len));
        Some(old[range].to_vec())
    }
}

fn unchecked<T>(value: T) -> Result<T, Error> {
    Ok(value)
}

fn checked<T>(result: Result<T, Error>) -> Result<T, Error> {
    result
}

// The buffer types share method names and no trait, so these are macros. `$lift` is one of the two
// functions above.
macro_rules! read {
    ($buffer:expr, $lift:ident, $read:expr) => {{
        let (buffer, len) = (&$buffer, $buffer.len());
        match $read {
            Read::Value(ty, offset) => with_type!(ty, T => $lift(buffer.read::<T>(offset.given(len))).map(|value| bytes_of(&[value]))),
            Read::Into(ty, offset) => with_type!(ty, T => {
                let mut value = items::<T>(0, 1);
                $lift(buffer.read_into(offset.given(len), &mut value[0])).map(|()| bytes_of(&value))
            }),
            Read::Slice(ty, offset, count) => with_type!(ty, T => {
                let mut values = items::<T>(0, count.into());
                $lift(buffer.read_slice(offset.given(len), &mut values)).map(|()| bytes_of(&values))
            }),
            Read::View(ty, offset, count) => with_type!(ty, T => $lift(buffer.view::<T>(offset.given(len), count.given(len))).map(bytes_of)),
            Read::Compare(offset, count, seed) => {
                $lift(buffer.compare(offset.given(len), &pattern(seed, count.into()))).map(|order| vec![order as u8])
            }
            Read::Part(bounds) => $lift(buffer.slice(bounds.given(len))).map(|part| part.as_bytes().to_vec()),
        }
        .ok()
    }};
}

macro_rules! write {
    ($buffer:expr, $lift:ident, $write:expr, $seed:expr) => {{
        let (len, seed) = ($buffer.len(), $seed);
        let buffer = &mut $buffer;
        match $write {
            Write::Value(ty, offset) => with_type!(ty, T => $lift(buffer.write(offset.given(len), items::<T>(seed, 1)[0]))),
            Write::From(ty, offset) => with_type!(ty, T => $lift(buffer.write_from(offset.given(len), &items::<T>(seed, 1)[0]))),
            Write::Slice(ty, offset, count) => with_type!(ty, T => $lift(buffer.write_slice(offset.given(len), &items::<T>(seed, count.into())))),
            Write::Stream(ty, offset, count) => with_type!(ty, T => $lift(buffer.stream_slice(offset.given(len), &items::<T>(seed, count.into())))),
            Write::Fill(bounds) => $lift(buffer.fill(bounds.given(len), seed)),
            Write::StreamFill(bounds) => $lift(buffer.stream_fill(bounds.given(len), seed)),
            Write::FillSized(ty, offset) => with_type!(ty, T => $lift(buffer.fill_sized::<T>(offset.given(len), seed))),
            Write::FillValue(ty, offset, count) => {
                with_type!(ty, T => $lift(buffer.fill_value(offset.given(len), count.given(len), items::<T>(seed, 1)[0])))
            }
            Write::CopyFrom(offset, bounds) => $lift(buffer.copy_from(offset.given(len), &pattern(seed, SOURCE_LEN), bounds.given(SOURCE_LEN))),
            Write::Part(bounds) => $lift(buffer.slice_mut(bounds.given(len))).and_then(|mut part| $lift(part.fill(.., seed))),
            Write::Split(offset) => $lift(buffer.split_at_mut(offset.given(len)))
                .and_then(|(mut before, mut rest)| $lift(before.fill(.., seed)).and($lift(rest.fill(.., !seed)))),
        }
        .ok()
        .map(|()| Vec::<u8>::new())
    }};
}

macro_rules! change {
    ($buffer:expr, $lift:ident, $change:expr, $seed:expr) => {{
        let (len, seed) = ($buffer.len(), $seed);
        let buffer = &mut $buffer;
        match $change {
            Change::CopyWithin(bounds, dest) => $lift(buffer.copy_within(bounds.given(len), dest.given(len))).map(|()| Vec::new()),
            Change::SwapWithin(bounds, other) => $lift(buffer.swap_within(bounds.given(len), other.given(len))).map(|()| Vec::new()),
            Change::SwapSlice(ty, offset, count) => with_type!(ty, T => {
                let mut values = items::<T>(seed, count.into());
                $lift(buffer.swap_slice(offset.given(len), &mut values)).map(|()| bytes_of(&values))
            }),
            Change::ViewMut(ty, offset, count) => with_type!(ty, T => $lift(buffer.view_mut::<T>(offset.given(len), count.given(len))).map(|view| {
                let old = bytes_of(view);
                if size_of::<T>() > 0 {
                    view.copy_from_slice(&items(seed, view.len()));
                }
                old
            })),
        }
        .ok()
    }};
}

/// Runs an operation that the model accepts, unchecked, from the state before it.
fn run_unchecked(raw: &mut RawBuffer<'_>, before: &[u8], operation: Operation) -> Outcome {
    raw.as_bytes_mut().copy_from_slice(before);
    // SAFETY: the model has found every range valid, and every view aligned, for this very buffer.
    unsafe {
        match operation {
            Operation::Read(read) => read!(*raw, unchecked, read),
            Operation::Write(write, seed) => write!(*raw, unchecked, write, seed),
            Operation::Change(change, seed) => change!(*raw, unchecked, change, seed),
            Operation::Special(..) => unreachable!("it has no unchecked form"),
        }
    }
}

/// Gives the model's outcome and the buffer's.
fn run_special(
    model: &mut Model,
    buffer: &mut SafeRawBuffer<'_>,
    kind: Kind,
    special: Special,
    seed: u8,
) -> (Outcome, Outcome) {
    let len = model.bytes.len();
    let done = |result: Result<(), Error>| result.ok().map(|()| Vec::new());
    // SAFETY: the shared buffer is used within this call, while `buffer` is not.
    let shared =
        unsafe { SharedBuffer::from_raw_parts(buffer.as_mut_ptr(), len) }.expect("a valid pointer");
    match special {
        Special::ReadBool(offset) => (
            model.read(Read::Value(Type::U8, offset)).filter(|byte| byte[0] < 2),
            buffer.read::<bool>(offset.given(len)).ok().map(|value| vec![value.into()]),
        ),
        Special::DeviceWrite(offset, count) => (
            model.write(Write::Slice(Type::U8, offset, count), seed),
            done(
                buffer
                    .as_write_only()
                    .device_write(offset.given(len), &pattern(seed, count.into())),
            ),
        ),
        Special::DeviceFill(bounds) => (
            model.write(Write::Fill(bounds), seed),
            done(buffer.as_write_only().device_fill(bounds.given(len), seed)),
        ),
        Special::SharedSwap(offset) => (
            model.change(Change::ViewMut(Type::U32, offset, Number::Tiny(1)), seed),
            shared
                .swap(offset.given(len), items::<u32>(seed, 1)[0], SeqCst)
                .ok()
                .map(|old| bytes_of(&[old])),
        ),
        Special::SharedWrite(offset, count) => {
            let count = usize::from(count) % LONGEST;
            let mut back = vec![0; count];
            let written = shared.write_slice(offset.given(len), &pattern(seed, count));
            assert_eq!(shared.read_slice(offset.given(len), &mut back).is_ok(), written.is_ok());
            let expected = model.put(model.range(offset, count, 1), |len| pattern(seed, len));
            (expected.map(|_| pattern(seed, count)), written.ok().map(|()| back))
        }
        Special::SharedRecord(ty, offset) => with_type!(ty, T => {
            let (old, before) = (model.read(Read::Value(ty, offset)), shared.read::<T>(offset.given(len)));
            let written = items::<T>(seed, 1).into_iter().try_for_each(|value| shared.write(offset.given(len), value));
            assert_eq!(done(written), model.write(Write::Value(ty, offset), seed));
            (old, before.ok().map(|value| bytes_of(&[value])))
        }),
        Special::FixedStr(bounds, count) => {
            let text = "a".repeat(count.into());
            let Ok(mut part) = buffer.slice_mut(bounds.given(len)) else { return (None, None) };
            let start = part.as_ptr().addr() - model.address;
            let range = (text.len() <= part.len()).then(|| start..start + part.len());
            let expected = model
                .put(range, |len| text.bytes().chain(std::iter::repeat(0)).take(len).collect());
            let written = marshal::write_fixed_str(part.as_bytes_mut(), &text);
            (
                expected.map(|_| text.into()),
                written.and_then(|()| marshal::fixed_str(part.as_bytes())).ok().map(Into::into),
            )
        }
        Special::Resize(new_len) => {
            let new_len = usize::from(new_len) % LONGEST;
            let allowed =
                (kind.is_resizable() || new_len == len).then(|| model.bytes.resize(new_len, 0));
            (allowed.map(|()| Vec::new()), done(buffer.resize(new_len)))
        }
    }
}

/// Gives the number of operations that were accepted, and refused.
fn run(kind: Kind, len: u16, operations: &[Operation]) -> (usize, usize) {
    let mut model = Model { bytes: pattern(0, usize::from(len) % LONGEST), address: 0 };
    let mut accepted = 0;
    kind.with_buffer(&model.bytes.clone(), |mut buffer| {
        for &operation in operations {
            model.address = buffer.as_ptr().addr();
            let before = model.bytes.clone();
            let (expected, actual) = match operation {
                Operation::Read(read) => {
                    let read_only = buffer.slice(..).expect("all of it");
                    assert_eq!(
                        read!(read_only, checked, read),
                        model.read(read),
                        "read-only {operation:?}"
                    );
                    (model.read(read), read!(buffer, checked, read))
                }
                Operation::Write(write, seed) => {
                    let expected = model.write(write, seed);
                    let mut write_only = buffer.as_write_only();
                    assert_eq!(
                        write!(write_only, checked, write, seed),
                        expected,
                        "write-only {operation:?}"
                    );
                    assert_eq!(buffer, model.bytes, "write-only {operation:?}");
                    buffer.as_bytes_mut().copy_from_slice(&before);
                    (expected, write!(buffer, checked, write, seed))
                }
                Operation::Change(change, seed) => {
                    (model.change(change, seed), change!(buffer, checked, change, seed))
                }
                Operation::Special(special, seed) => {
                    run_special(&mut model, &mut buffer, kind, special, seed)
                }
            };
            assert_eq!(actual, expected, "{operation:?}");
            assert_eq!(buffer, model.bytes, "{operation:?}");
            accepted += usize::from(expected.is_some());
            if expected.is_none() {
                assert_eq!(buffer, before, "refused {operation:?}");
            } else if !matches!(operation, Operation::Special(..)) {
                assert_eq!(
                    run_unchecked(buffer.as_raw_mut(), &before, operation),
                    expected,
                    "unchecked {operation:?}"
                );
                assert_eq!(buffer, model.bytes, "unchecked {operation:?}");
            }
        }
    });
    (accepted, operations.len() - accepted)
}

/// Runs a script on any kind of storage, and counts the operations accepted and refused.
pub fn tally(input: &[u8]) -> (usize, usize) {
    script(input).map_or((0, 0), |((kind, len), operations)| run(kind, len, &operations))
}

/// Runs a script on any kind of storage.
pub fn check(input: &[u8]) {
    tally(input);
}

/// Runs a script with a guard page before the buffer, and again with one after it.
pub fn check_guarded(input: &[u8]) {
    if let Some((len, operations)) = script(input) {
        run(Kind::GuardedStart, len, &operations);
        run(Kind::GuardedEnd, len, &operations);
    }
}
