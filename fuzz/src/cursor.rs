//! The cursor against a `Vec<u8>` and a position.

use std::io::{BufRead, Read, Seek, SeekFrom, Write};

use arbitrary::Arbitrary;
use rawbuf::{Cursor, Error, SafeRawBuffer};

use crate::input::{Number, Type, bytes_of, fit, items, pattern, script, with_type};

#[derive(Arbitrary, Clone, Copy, Debug)]
enum Operation {
    ReadValue(Type),
    ReadSlice(Type, u8),
    ReadVec(Type, Number),
    View(Number),
    ViewStr(Number),
    ViewCStr,
    WriteValue(Type, u8),
    WriteSlice(Type, u8, u8),
    SetPosition(Number),
    Skip(Number),
    Align(Number),
    PadTo(Number),
    IoRead(u8),
    IoReadExact(u8),
    IoWrite(u8, u8),
    IoWriteAll(u8, u8),
    Consume(Number),
    SeekStart(Number),
    SeekEnd(Number, bool),
    SeekCurrent(Number, bool),
}

struct Model {
    bytes: Vec<u8>,
    position: usize,
}

fn signed(number: Number, negate: bool, len: usize) -> i64 {
    let value = number.given(len) as i64;
    if negate { value.wrapping_neg() } else { value }
}

impl Model {
    fn take(&mut self, count: usize, size: usize) -> Option<&mut [u8]> {
        let range = fit(self.position, count, size, self.bytes.len())?;
        self.position = range.end;
        Some(&mut self.bytes[range])
    }

    fn read(&mut self, count: usize, size: usize) -> Option<Vec<u8>> {
        self.take(count, size).map(|bytes| bytes.to_vec())
    }

    fn write(&mut self, count: usize, size: usize, seed: u8) -> Option<Vec<u8>> {
        self.take(count, size)
            .map(|bytes| bytes.copy_from_slice(&pattern(seed, bytes.len())))
            .map(|()| Vec::new())
    }

    fn go(&mut self, target: i128) -> Option<Vec<u8>> {
        self.position =
            usize::try_from(target).ok().filter(|target| *target <= self.bytes.len())?;
        Some(Vec::new())
    }

    fn padding(&self, align: usize) -> Option<usize> {
        align.is_power_of_two().then(|| (align - self.position % align) % align)
    }

    fn run(&mut self, operation: Operation) -> Option<Vec<u8>> {
        let (len, here) = (self.bytes.len(), self.position as i128);
        let remaining = len - self.position;
        match operation {
            Operation::ReadValue(ty) => self.read(1, ty.size()),
            Operation::ReadSlice(ty, count) => self.read(count.into(), ty.size()),
            Operation::ReadVec(ty, count) => self.read(count.given(len), ty.size()),
            Operation::View(count) => self.read(count.given(len), 3),
            Operation::ViewStr(count) => {
                str::from_utf8(&self.bytes[fit(self.position, count.given(len), 1, len)?]).ok()?;
                self.read(count.given(len), 1)
            }
            Operation::ViewCStr => {
                self.read(self.bytes[self.position..].iter().position(|byte| *byte == 0)? + 1, 1)
            }
            Operation::WriteValue(ty, seed) => self.write(1, ty.size(), seed),
            Operation::WriteSlice(ty, count, seed) => self.write(count.into(), ty.size(), seed),
            Operation::SetPosition(offset) | Operation::SeekStart(offset) => {
                self.go(offset.given(len) as i128)
            }
            Operation::Skip(count) => self.go(here + count.given(len) as i128),
            Operation::Align(align) => self.go(here + self.padding(align.given(len))? as i128),
            Operation::PadTo(align) => self
                .take(self.padding(align.given(len))?, 1)
                .map(|gap| gap.fill(0))
                .map(|()| Vec::new()),
            Operation::IoRead(count) => self.read(remaining.min(count.into()), 1),
            Operation::IoReadExact(count) => self.read(count.into(), 1),
            Operation::IoWrite(count, seed) => self.write(remaining.min(count.into()), 1, seed),
            Operation::IoWriteAll(count, seed) => self.write(count.into(), 1, seed),
            Operation::Consume(count) => self.read(remaining.min(count.given(len)), 1),
            Operation::SeekEnd(distance, negate) => {
                self.go(len as i128 + i128::from(signed(distance, negate, len)))
            }
            Operation::SeekCurrent(distance, negate) => {
                self.go(here + i128::from(signed(distance, negate, len)))
            }
        }
    }
}

fn run(cursor: &mut Cursor<SafeRawBuffer<'_>>, operation: Operation) -> std::io::Result<Vec<u8>> {
    let (len, before) = (cursor.get_ref().len(), cursor.position());
    let mut bytes = Vec::new();
    match operation {
        Operation::ReadValue(ty) => {
            with_type!(ty, T => bytes = bytes_of(&[cursor.read_value::<T>()?]))
        }
        Operation::ReadSlice(ty, count) => with_type!(ty, T => {
            let mut values = items::<T>(0, count.into());
            cursor.read_slice(&mut values)?;
            bytes = bytes_of(&values);
        }),
        Operation::ReadVec(ty, count) => {
            with_type!(ty, T => bytes = bytes_of(&cursor.read_vec::<T>(count.given(len))?))
        }
        Operation::View(count) => {
            bytes = lend(cursor, |it| Ok(it.view::<[u8; 3]>(count.given(len))?.concat()))?
        }
        Operation::ViewStr(count) => {
            bytes = lend(cursor, |it| Ok(it.view_str(count.given(len))?.into()))?
        }
        Operation::ViewCStr => {
            bytes = lend(cursor, |it| Ok(it.view_c_str()?.to_bytes_with_nul().into()))?
        }
        Operation::WriteValue(ty, seed) => {
            with_type!(ty, T => cursor.write_value(items::<T>(seed, 1)[0])?)
        }
        Operation::WriteSlice(ty, count, seed) => {
            with_type!(ty, T => cursor.write_slice(&items::<T>(seed, count.into()))?)
        }
        Operation::SetPosition(offset) => cursor.set_position(offset.given(len))?,
        Operation::Skip(count) => cursor.skip(count.given(len))?,
        Operation::Align(align) => cursor.align_to(align.given(len))?,
        Operation::PadTo(align) => cursor.pad_to(align.given(len))?,
        Operation::IoRead(count) => {
            bytes.resize(count.into(), 0);
            let read = cursor.read(&mut bytes)?;
            bytes.truncate(read);
        }
        Operation::IoReadExact(count) => {
            bytes.resize(count.into(), 0);
            cursor.read_exact(&mut bytes)?;
        }
        Operation::IoWrite(count, seed) => {
            assert_eq!(cursor.write(&pattern(seed, count.into()))?, cursor.position() - before)
        }
        Operation::IoWriteAll(count, seed) => cursor.write_all(&pattern(seed, count.into()))?,
        Operation::Consume(count) => {
            bytes.extend(cursor.fill_buf()?.iter().take(count.given(len)));
            cursor.consume(count.given(len));
        }
        Operation::SeekStart(offset) => seek(cursor, SeekFrom::Start(offset.given(len) as u64))?,
        Operation::SeekEnd(distance, negate) => {
            seek(cursor, SeekFrom::End(signed(distance, negate, len)))?
        }
        Operation::SeekCurrent(distance, negate) => {
            seek(cursor, SeekFrom::Current(signed(distance, negate, len)))?
        }
    }
    Ok(bytes)
}

/// Runs `view` on a cursor that borrows the same bytes, and moves as that one does.
fn lend(
    cursor: &mut Cursor<SafeRawBuffer<'_>>,
    view: impl FnOnce(&mut Cursor<&[u8]>) -> Result<Vec<u8>, Error>,
) -> Result<Vec<u8>, Error> {
    let mut borrowing = Cursor::new(cursor.get_ref().as_bytes());
    borrowing.set_position(cursor.position())?;
    let bytes = view(&mut borrowing);
    cursor.set_position(borrowing.position()).and(bytes)
}

fn seek(cursor: &mut Cursor<SafeRawBuffer<'_>>, from: SeekFrom) -> std::io::Result<()> {
    assert_eq!(cursor.seek(from)?, cursor.position() as u64);
    Ok(())
}

/// Runs a script of cursor operations.
pub fn check(input: &[u8]) {
    let Some((len, operations)) = script::<u16, Operation>(input) else { return };
    let mut model = Model { bytes: pattern(0, usize::from(len) % 2000), position: 0 };
    let mut cursor = Cursor::new(SafeRawBuffer::from_box(model.bytes.as_slice().into()));
    for operation in operations {
        assert_eq!(run(&mut cursor, operation).ok(), model.run(operation), "{operation:?}");
        assert_eq!(
            (cursor.position(), cursor.get_ref().as_bytes()),
            (model.position, &model.bytes[..]),
            "{operation:?}"
        );
    }
}
