//! Checked typed access, strided gathers and long copies, beside other crates.

use std::arch::asm;
use std::hint::black_box;

use bytes::{Buf, BufMut};
use rawbuf::{Cursor, SafeRawBuffer};
use scroll::{NATIVE, Pread, Pwrite};
use zerocopy::{FromBytes, IntoBytes};

use crate::measure::compare;
use crate::{Result, table};

const LEN: usize = 16 << 10;
const ACCESSES: usize = LEN / 4;
const CRATES: [&str; 5] = ["rawbuf", "bytes", "scroll", "zerocopy", "presser"];

/// The same loop for each crate. It gives a checksum, or `None` if an access was refused.
type Loop = fn(&mut SafeRawBuffer, &[usize]) -> Option<u32>;

/// Copies of a loop, 16 bytes apart within a cache line. A loop this short can take twice as long
/// when it crosses a line, so one copy would measure the linker's choice.
type Placed = [Loop; 4];

macro_rules! placed {
    (@after $nops:literal, $run:expr) => {
        |buffer, offsets| {
            // SAFETY: it only assembles to instructions that do nothing.
            unsafe { asm!(".p2align 6", ".rept {}", "nop", ".endr", const $nops, options(nomem, nostack)) };
            let run: Loop = $run;
            run(buffer, offsets)
        }
    };
    ($($run:expr),+ $(,)?) => {
        [$([
            placed!(@after 0, $run),
            placed!(@after 16, $run),
            placed!(@after 32, $run),
            placed!(@after 48, $run),
        ]),+]
    };
}

fn sum(mut values: impl Iterator<Item = Option<u32>>) -> Option<u32> {
    values.try_fold(0_u32, |sum, value| Some(sum.wrapping_add(value?)))
}

fn each(offsets: &[usize], mut write: impl FnMut(usize, u32) -> Option<()>) -> Option<u32> {
    offsets.iter().try_for_each(|offset| write(*offset, *offset as u32)).map(|()| 0)
}

struct Slab<'a>(&'a mut [u8]);

// SAFETY: the pointers and the size are those of one exclusive slice.
unsafe impl presser::Slab for Slab<'_> {
    fn base_ptr(&self) -> *const u8 {
        self.0.as_ptr()
    }
    fn base_ptr_mut(&mut self) -> *mut u8 {
        self.0.as_mut_ptr()
    }
    fn size(&self) -> usize {
        self.0.len()
    }
}

const READS: [Placed; 4] = placed![
    |buffer, offsets| sum(offsets.iter().map(|at| buffer.read(*at).ok())),
    |buffer, offsets| {
        sum(offsets.iter().map(|at| buffer.as_bytes().get(*at..)?.try_get_u32_ne().ok()))
    },
    |buffer, offsets| sum(offsets.iter().map(|at| buffer.as_bytes().pread_with(*at, NATIVE).ok())),
    |buffer, offsets| {
        sum(offsets
            .iter()
            .map(|at| Some(u32::read_from_prefix(buffer.as_bytes().get(*at..)?).ok()?.0)))
    },
];

const WRITES: [Placed; 5] = placed![
    |buffer, offsets| each(offsets, |at, value| buffer.write(at, value).ok()),
    |buffer, offsets| {
        let bytes = buffer.as_bytes_mut();
        each(offsets, |at, value| bytes.get_mut(at..).map(|mut rest| rest.put_u32_ne(value)))
    },
    |buffer, offsets| {
        let bytes = buffer.as_bytes_mut();
        each(offsets, |at, value| bytes.pwrite_with(value, at, NATIVE).ok().map(drop))
    },
    |buffer, offsets| {
        let bytes = buffer.as_bytes_mut();
        each(offsets, |at, value| value.write_to_prefix(bytes.get_mut(at..)?).ok())
    },
    |buffer, offsets| {
        let mut slab = Slab(buffer.as_bytes_mut());
        each(offsets, |at, value| presser::copy_to_offset(&value, &mut slab, at).ok().map(drop))
    },
];

const STREAM_READS: [Placed; 4] = placed![
    |buffer, offsets| {
        let mut cursor = Cursor::new(&*buffer);
        sum(offsets.iter().map(|_| cursor.read_value().ok()))
    },
    |buffer, offsets| {
        let mut rest = buffer.as_bytes();
        sum(offsets.iter().map(|_| rest.try_get_u32_ne().ok()))
    },
    |buffer, offsets| {
        let mut at = 0;
        sum(offsets.iter().map(|_| buffer.as_bytes().gread_with(&mut at, NATIVE).ok()))
    },
    |buffer, offsets| {
        let mut rest = buffer.as_bytes();
        sum(offsets.iter().map(|_| {
            u32::read_from_prefix(rest).ok().inspect(|read| rest = read.1).map(|read| read.0)
        }))
    },
];

pub fn report() -> Result {
    let mut random = fastrand::Rng::with_seed(3);
    // Multiples of 4, since presser moves any other offset.
    let offsets: Vec<usize> = (0..ACCESSES).map(|_| 4 * random.usize(..ACCESSES)).collect();
    let mut contents = vec![0; LEN];
    random.fill(&mut contents);
    let mut buffer = SafeRawBuffer::zeroed(LEN)?;

    let mut rows = Vec::new();
    for (name, loops) in [
        ("read u32 at offsets", &READS[..]),
        ("write u32 at offsets", &WRITES),
        ("read u32 in order", &STREAM_READS),
    ] {
        let mut results = Vec::new();
        for run in loops.as_flattened() {
            buffer.write_slice(0, &contents)?;
            results.push((
                run(&mut buffer, &offsets).ok_or("an access was refused")?,
                buffer.as_bytes().to_vec(),
            ));
        }
        assert!(results.iter().all(|result| *result == results[0]), "{name}: the results differ");
        let timings = compare(loops.len(), ACCESSES * loops[0].len(), |index| {
            for run in loops[index] {
                black_box(black_box(run)(&mut buffer, &offsets));
            }
        });
        let mut row = vec![name.to_owned(), format!("{:.2} ns", timings[0].nanoseconds)];
        row.extend((1..CRATES.len()).map(|index| {
            timings.get(index).map_or("-".into(), |peer| format!("{:.2}x", 1.0 / peer.speed))
        }));
        rows.push(row);
    }
    table::print(
        "Checked access: rawbuf's time, and its speed against each crate",
        &[&["Loop"][..], &CRATES].concat(),
        &rows,
    );
    gathers()?;
    long_operations()
}

fn gathers() -> Result {
    #[inline(never)]
    fn by_hand(vertices: &[u8], stride: usize, positions: &mut [[f32; 3]]) {
        assert!(positions.len() * stride <= vertices.len() && stride >= 12);
        for (index, position) in positions.iter_mut().enumerate() {
            // SAFETY: every vertex lies in `vertices`, as asserted.
            *position = unsafe {
                vertices.as_ptr().add(index * stride).cast::<[f32; 3]>().read_unaligned()
            };
        }
    }

    let mut rows = Vec::new();
    for count in [500, 10_000, 1_000_000] {
        let stride = black_box(32);
        let mut vertices = SafeRawBuffer::zeroed(count * stride)?;
        vertices
            .view_mut::<f32>(0, count * stride / 4)?
            .iter_mut()
            .zip(0_u32..)
            .for_each(|(value, index)| *value = index as f32);
        let [mut positions, mut expected] = [(); 2].map(|()| vec![[0.0_f32; 3]; count]);
        by_hand(vertices.as_bytes(), stride, &mut expected);
        vertices.gather(0, stride, &mut positions)?;
        assert!(positions == expected, "the gathers differ");
        let timings = compare(2, count, |index| match index {
            0 => by_hand(vertices.as_bytes(), stride, black_box(&mut positions)),
            _ => vertices.gather(0, stride, black_box(&mut positions)).expect("in range"),
        });
        rows.push(vec![
            count.to_string(),
            format!("{:.2}", timings[1].nanoseconds),
            format!("{:.2}x", timings[1].speed),
        ]);
    }
    table::print(
        "Gathering 12-byte fields, 32 bytes apart",
        &["Vertices", "ns each", "against an unchecked loop"],
        &rows,
    );
    Ok(())
}

fn long_operations() -> Result {
    let mut rows = Vec::new();
    for megabytes in [10, 30, 100, 300, 1000] {
        let len = megabytes * 1_000_000;
        let source = vec![7_u8; len];
        let mut buffer = SafeRawBuffer::zeroed(len)?;
        buffer.write_slice(0, &source)?;
        assert!(buffer == source, "the copy differs");
        let timings = compare(4, len, |index| match index {
            0 => black_box(&mut buffer).as_bytes_mut().copy_from_slice(&source),
            1 => black_box(&mut buffer).write_slice(0, &source).expect("in range"),
            2 => black_box(&mut buffer).stream_slice(0, &source).expect("in range"),
            _ => black_box(&mut buffer).fill(.., 7).expect("in range"),
        });
        rows.push(
            [megabytes.to_string()]
                .into_iter()
                .chain(timings.iter().map(|timing| format!("{:.0}", timing.nanoseconds * 1000.0)))
                .collect(),
        );
    }
    table::print(
        "Picoseconds a byte, unpatched",
        &["MB", "copy_from_slice", "write_slice", "stream_slice", "fill"],
        &rows,
    );
    Ok(())
}
