//! Strided and pitched operations, and `DataBuffer`, against a `Vec<u8>`.

use std::ops::Range;

use arbitrary::Arbitrary;
use rawbuf::{DataBuffer, Error, Pitched, SafeRawBuffer};

use crate::input::{Number, Type, bytes_of, fit, items, pattern, script, with_type};

/// The element of the `DataBuffer` under test. Byte operations run on its bytes.
type Vertex = [u32; 5];
const VERTEX: usize = size_of::<Vertex>();
const MOST_VERTICES: usize = 100;
const IMAGE_LEN: usize = 600;

#[derive(Arbitrary, Clone, Copy, Debug)]
struct Places {
    offset: Number,
    stride: Number,
}

#[derive(Arbitrary, Clone, Copy, Debug)]
enum Operation {
    Gather(Type, Places, u8),
    Scatter(Type, Places, u8),
    Pitched { rows: Number, row_len: Number, from: Places, to: Places },
    ViewRead { ty: Type, places: Places, len: Number, index: Number, count: u8 },
    ViewWrite { ty: Type, places: Places, len: Number, index: Number, count: u8 },
    ReadElements(Number, u8),
    WriteElements(Number, u8),
    ReplaceField(Type, Number),
    Cast(Type),
    Resize(u8),
    Push,
}

/// Checked places, by the model's own arithmetic.
#[derive(Clone, Copy)]
struct Run {
    offset: usize,
    stride: usize,
    size: usize,
    count: usize,
}

impl Run {
    fn new(places: Places, count: usize, size: usize, len: usize, writes: bool) -> Option<Self> {
        let (offset, stride) = (places.offset.given(len), places.stride.given(len));
        let last = fit(offset, count.saturating_sub(1), stride, len)?.end;
        fit(last, count.min(1), size, len)?;
        (!writes || count < 2 || stride >= size).then_some(Self { offset, stride, size, count })
    }

    fn part(self, index: usize, count: usize) -> Option<Self> {
        fit(index, count, 1, self.count)?;
        Some(Self {
            offset: if count == 0 { 0 } else { self.offset + index * self.stride },
            count,
            ..self
        })
    }

    fn ranges(self) -> impl Iterator<Item = Range<usize>> {
        let starts = (0..if self.size == 0 { 0 } else { self.count })
            .map(move |index| self.offset + index * self.stride);
        starts.map(move |start| start..start + self.size)
    }

    fn get(self, bytes: &[u8]) -> Vec<u8> {
        self.ranges().flat_map(|range| bytes[range].to_vec()).collect()
    }

    fn set(self, bytes: &mut [u8], packed: &[u8]) -> Vec<u8> {
        self.ranges().flatten().zip(packed).for_each(|(at, byte)| bytes[at] = *byte);
        Vec::new()
    }
}

fn run_model(bytes: &mut Vec<u8>, operation: Operation, seed: u8) -> Option<Vec<u8>> {
    let len = bytes.len();
    let elements = Run { offset: 0, stride: VERTEX, size: VERTEX, count: len / VERTEX };
    let fresh = |run: Run| pattern(seed, run.count * run.size);
    let (run, writes) = match operation {
        Operation::Gather(ty, places, count) => {
            (Run::new(places, count.into(), ty.size(), len, false)?, false)
        }
        Operation::Scatter(ty, places, count) => {
            (Run::new(places, count.into(), ty.size(), len, true)?, true)
        }
        Operation::ViewRead { ty, places, len: total, index, count }
        | Operation::ViewWrite { ty, places, len: total, index, count } => {
            let writes = matches!(operation, Operation::ViewWrite { .. });
            (
                Run::new(places, total.given(len), ty.size(), len, writes)?
                    .part(index.given(len), (count % 8).into())?,
                writes,
            )
        }
        Operation::ReadElements(index, count) => {
            (elements.part(index.given(elements.count), (count % 8).into())?, false)
        }
        Operation::WriteElements(index, count) => {
            (elements.part(index.given(elements.count), (count % 8).into())?, true)
        }
        Operation::Pitched { rows, row_len, from, to } => {
            let (rows, row_len) = (rows.given(len), row_len.given(len));
            let (from, to) = (
                Run::new(from, rows, row_len, IMAGE_LEN, false)?,
                Run::new(to, rows, row_len, len, true)?,
            );
            return Some(to.set(bytes, &from.get(&pattern(seed, IMAGE_LEN))));
        }
        Operation::ReplaceField(ty, offset) => {
            let field = Run {
                offset: fit(offset.given(VERTEX), 1, ty.size(), VERTEX)?.start,
                size: ty.size(),
                ..elements
            };
            let old = field.get(bytes);
            field.set(bytes, &fresh(field));
            return Some(old);
        }
        Operation::Cast(ty) => return len.is_multiple_of(ty.size()).then(|| bytes.clone()),
        Operation::Resize(count) => {
            bytes.resize(usize::from(count) % MOST_VERTICES * VERTEX, 0);
            return Some(Vec::new());
        }
        Operation::Push => {
            bytes.extend(pattern(seed, VERTEX));
            return Some(Vec::new());
        }
    };
    Some(if writes { run.set(bytes, &fresh(run)) } else { run.get(bytes) })
}

fn read_into<T: bytemuck::Pod>(
    count: u8,
    read: impl FnOnce(&mut [T]) -> Result<(), Error>,
) -> Result<Vec<u8>, Error> {
    let mut values = items::<T>(0, count.into());
    read(&mut values).map(|()| bytes_of(&values))
}

/// The operations on bytes, or `None` for one on elements. With `unchecked`, the model must accept it.
fn run_on_bytes(
    buffer: &mut SafeRawBuffer<'_>,
    operation: Operation,
    seed: u8,
    unchecked: bool,
) -> Option<Result<Vec<u8>, Error>> {
    let len = buffer.len();
    let given = |places: Places, len| (places.offset.given(len), places.stride.given(len));
    let written = |result: Result<(), Error>| result.map(|()| Vec::new());
    // SAFETY: the unchecked calls run only after the model has accepted their places.
    unsafe {
        Some(match operation {
            Operation::Gather(ty, places, count) => {
                with_type!(ty, T => read_into::<T>(count, |values| {
                    let (offset, stride) = given(places, len);
                    if unchecked { buffer.as_raw().gather(offset, stride, values); Ok(()) } else { buffer.gather(offset, stride, values) }
                }))
            }
            Operation::Scatter(ty, places, count) => with_type!(ty, T => {
                let ((offset, stride), values) = (given(places, len), items::<T>(seed, count.into()));
                if unchecked { buffer.as_raw_mut().scatter(offset, stride, &values); Ok(Vec::new()) } else { written(buffer.scatter(offset, stride, &values)) }
            }),
            Operation::Pitched { rows, row_len, from, to } => {
                let ((src_offset, src_pitch), (dst_offset, dst_pitch)) =
                    (given(from, IMAGE_LEN), given(to, len));
                let shape = Pitched::new(rows.given(len), row_len.given(len))
                    .source(src_offset, src_pitch)
                    .destination(dst_offset, dst_pitch);
                let image = pattern(seed, IMAGE_LEN);
                if unchecked {
                    buffer.as_raw_mut().copy_pitched(&image, shape);
                    Ok(Vec::new())
                } else {
                    written(buffer.copy_pitched(&image, shape))
                }
            }
            Operation::ViewRead { ty, places, len: total, index, count } => {
                with_type!(ty, T => read_into::<T>(count % 8, |values| {
                    let ((offset, stride), index) = (given(places, len), index.given(len));
                    let view = buffer.strided::<T>(offset, stride, total.given(len))?;
                    view.read_slice(index, values)?;
                    values.iter().enumerate().for_each(|(step, value)| assert!(view.read(index + step).as_ref() == Ok(value)));
                    Ok(())
                }))
            }
            Operation::ViewWrite { ty, places, len: total, index, count } => with_type!(ty, T => {
                let ((offset, stride), values) = (given(places, len), items::<T>(seed, (count % 8).into()));
                written(buffer.strided_mut::<T>(offset, stride, total.given(len)).and_then(|mut view| view.write_slice(index.given(len), &values)))
            }),
            _ => return None,
        })
    }
}

fn run_on_elements(
    data: &mut DataBuffer<Vertex>,
    operation: Operation,
    seed: u8,
) -> Result<Vec<u8>, Error> {
    let len = data.len();
    match operation {
        Operation::ReadElements(index, count) => {
            return read_into(count % 8, |values| data.read_slice(index.given(len), values));
        }
        Operation::WriteElements(index, count) => {
            data.write_slice(index.given(len), &items(seed, (count % 8).into()))?
        }
        Operation::ReplaceField(ty, offset) => with_type!(ty, T => {
            let old: Vec<T> = data.field(offset.given(VERTEX))?.iter().collect();
            let mut new = items::<T>(seed, len).into_iter();
            data.field_mut::<T>(offset.given(VERTEX))?.update(|_| new.next().expect("one for each element"));
            return Ok(bytes_of(&old));
        }),
        Operation::Cast(ty) => return with_type!(ty, T => data.cast::<T>().map(bytes_of)),
        Operation::Resize(count) => data.resize(usize::from(count) % MOST_VERTICES)?,
        _ => data.push(items(seed, 1)[0])?,
    }
    Ok(Vec::new())
}

/// Runs a script of strided and element operations.
pub fn check(input: &[u8]) {
    let Some((count, operations)) = script::<u8, (Operation, u8)>(input) else { return };
    let mut data = DataBuffer::<Vertex>::from_slice(&items(0, usize::from(count) % MOST_VERTICES))
        .expect("a small buffer");
    let mut model = data.as_bytes().to_vec();
    for (operation, seed) in operations {
        // A block of exactly this size, so that a sanitizer sees one byte too many.
        let mut twin = SafeRawBuffer::from_box(model.as_slice().into());
        let expected = run_model(&mut model, operation, seed);
        let on_bytes = run_on_bytes(&mut data.as_buffer_mut(), operation, seed, false);
        let actual = on_bytes.unwrap_or_else(|| run_on_elements(&mut data, operation, seed));
        assert_eq!((actual.ok(), data.as_bytes()), (expected.clone(), &model[..]), "{operation:?}");
        if let Some(unchecked) = run_on_bytes(&mut twin, operation, seed, expected.is_some()) {
            assert_eq!(
                (unchecked.ok(), twin.as_bytes()),
                (expected, &model[..]),
                "unchecked {operation:?}"
            );
        }
    }
}
