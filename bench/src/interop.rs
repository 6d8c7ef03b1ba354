//! Parsing beside zerocopy, and shared memory beside a plain copy.

use std::hint::black_box;

use rawbuf::{Cursor, SafeRawBuffer, SharedBuffer};
use zerocopy::FromBytes;
use zerocopy::byteorder::{big_endian, little_endian};

use crate::measure::compare;
use crate::{Result, table};

#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct Ours {
    kind: u8,
    count: pack1::U16BE,
    value: pack1::U32LE,
}

#[derive(FromBytes, zerocopy::Immutable, zerocopy::KnownLayout)]
#[repr(C)]
struct Theirs {
    kind: u8,
    count: big_endian::U16,
    value: little_endian::U32,
}

/// A file is chunks, each a header and then as many records as that counts. Both have the same struct.
#[inline(never)]
fn with_rawbuf(file: &[u8]) -> Option<u32> {
    let (mut cursor, mut sum) = (Cursor::new(file), 0_u32);
    while cursor.remaining() > 0 {
        let header: Ours = cursor.read_value().ok()?;
        let records = cursor.view::<Ours>(header.count.get().into()).ok()?;
        sum = records
            .iter()
            .fold(sum ^ u32::from(header.kind), |sum, record| sum.wrapping_add(record.value.get()));
    }
    Some(sum)
}

#[inline(never)]
fn with_zerocopy(mut file: &[u8]) -> Option<u32> {
    let mut sum = 0_u32;
    while !file.is_empty() {
        let (header, rest) = Theirs::read_from_prefix(file).ok()?;
        let (records, rest) =
            <[Theirs]>::ref_from_prefix_with_elems(rest, header.count.get().into()).ok()?;
        sum = records
            .iter()
            .fold(sum ^ u32::from(header.kind), |sum, record| sum.wrapping_add(record.value.get()));
        file = rest;
    }
    Some(sum)
}

fn parsing() {
    const CHUNKS: usize = 1000;
    let (mut random, mut rows) = (fastrand::Rng::with_seed(5), Vec::new());
    for most in [0, 4, 100] {
        let mut file = Vec::new();
        for _ in 0..CHUNKS {
            let count = random.u16(..=most);
            file.extend([&[random.u8(..)], &count.to_be_bytes()[..], &[0; 4]].concat());
            file.extend((0..usize::from(count) * size_of::<Ours>()).map(|_| random.u8(..)));
        }
        assert!(
            with_rawbuf(&file).is_some() && with_rawbuf(&file) == with_zerocopy(&file),
            "the sums differ"
        );
        let timings = compare(2, CHUNKS, |index| {
            _ = black_box([with_zerocopy, with_rawbuf][index](black_box(&file)))
        });
        rows.push(vec![
            most.to_string(),
            format!("{:.1}", timings[1].nanoseconds),
            format!("{:.2}x", timings[1].speed),
        ]);
    }
    table::print(
        "Parsing chunks",
        &["Records in a chunk, at most", "ns a chunk", "against zerocopy"],
        &rows,
    );
}

fn sharing() -> Result {
    let mut rows = Vec::new();
    for len in [64, 1 << 10, 16 << 10, 128 << 10, 4 << 20, 128 << 20] {
        let (mut own, mut memory) =
            (Vec::from_iter((0..len).map(|index| index as u8)), SafeRawBuffer::zeroed(len)?);
        // SAFETY: only this thread uses the memory, and through one of its two buffers at a time.
        let shared = unsafe { SharedBuffer::from_raw_parts(memory.as_mut_ptr(), len) }?;
        shared.write_slice(0, &own)?;
        assert!(memory == own, "the copy differs");
        let writing = compare(2, len, |index| match index {
            0 => black_box(&mut memory).as_bytes_mut().copy_from_slice(black_box(&own)),
            _ => black_box(&shared).write_slice(0, black_box(&own)).expect("in range"),
        });
        let reading = compare(2, len, |index| match index {
            0 => black_box(&mut own).copy_from_slice(black_box(&memory).as_bytes()),
            _ => black_box(&shared).read_slice(0, black_box(&mut own)).expect("in range"),
        });
        rows.push(vec![
            len.to_string(),
            format!("{:.2}x", writing[1].speed),
            format!("{:.2}x", reading[1].speed),
        ]);
    }
    table::print(
        "Shared memory, against copy_from_slice",
        &["Bytes", "write_slice", "read_slice"],
        &rows,
    );
    Ok(())
}

pub fn report() -> Result {
    parsing();
    sharing()
}
