//! Checked copies and fills through `SafeRawBuffer`, against unchecked `core::ptr`.

use std::hint::black_box;
use std::ptr;

use rawbuf::{Error, SafeRawBuffer, mem};

use crate::levels::{self, Column, send};
use crate::measure::{compare, geometric_mean};
use crate::{Result, table};

const MANY: usize = 10_000;
const GROUPS: [&[usize]; 2] = [&[160, 192, 224, 256], &[320, 384, 512]];
const LENGTHS: [(usize, usize); 2] = [(1, 64), (65, 1024)];
/// More than a branch predictor can learn.
const CALLS: usize = 1 << 17;
const WINDOW: usize = 8192;

#[derive(Clone, Copy)]
enum Objects {
    /// 12 KiB of slots, so that source and destination fit a 32 KiB cache.
    InCache,
    Many,
}

impl Objects {
    fn name(self) -> &'static str {
        match self {
            Self::InCache => "in the first-level cache",
            Self::Many => "10,000 objects",
        }
    }
}

pub fn measure() {
    for objects in [Objects::InCache, Objects::Many] {
        fixed::<160>(objects);
        fixed::<192>(objects);
        fixed::<224>(objects);
        fixed::<256>(objects);
        fixed::<320>(objects);
        fixed::<384>(objects);
        fixed::<512>(objects);
    }
    LENGTHS.into_iter().for_each(random_lengths);
}

pub fn report() -> Result {
    let columns = levels::run("sites")?;
    let names = columns.iter().map(|column| column.name);
    let header: Vec<&str> =
        ["Bytes"].into_iter().chain(names).chain(["its range", "its ns"]).collect();
    for operation in ["copy", "fill"] {
        for objects in [Objects::InCache, Objects::Many].map(Objects::name) {
            let key = |size: &usize| format!("{operation} {size} {objects}");
            let mut rows = Vec::new();
            for sizes in GROUPS {
                for size in sizes {
                    rows.push(row(
                        &columns,
                        size.to_string(),
                        &[key(size)],
                        Some((operation, *size)),
                    ));
                }
                let label = format!("mean, {} to {}", sizes[0], sizes[sizes.len() - 1]);
                rows.push(row(&columns, label, &sizes.iter().map(key).collect::<Vec<_>>(), None));
            }
            table::print(
                &format!("Fixed {operation}, {objects} (d: the site declines)"),
                &header,
                &rows,
            );
        }
    }
    let mut rows = Vec::new();
    for operation in ["copy", "copy unchecked", "fill"] {
        for key in LENGTHS.map(|(least, most)| format!("{operation} {least} to {most}")) {
            rows.push(row(&columns, key.clone(), &[key], None));
        }
    }
    table::print("Random lengths", &header, &rows);
    Ok(())
}

/// The geometric mean over `keys`, for each column.
fn row(
    columns: &[Column],
    label: String,
    keys: &[String],
    site: Option<(&'static str, usize)>,
) -> Vec<String> {
    let mean = |value: &dyn Fn(&str) -> f64| geometric_mean(keys.iter().map(|key| value(key)));
    let mut cells = vec![label];
    for column in columns {
        let mark = if site.is_some_and(|site| column.declined.contains(&site)) { "d " } else { "" };
        cells.push(format!("{mark}{:.2}x", mean(&|key| column.median(key).speed)));
    }
    let last = &columns[columns.len() - 1];
    let [lowest, highest] =
        [Column::lowest, Column::highest].map(|pick| mean(&|key| pick(last, key).speed));
    cells.push(format!("{lowest:.2} to {highest:.2}"));
    cells.push(format!("{:.1}", mean(&|key| last.median(key).nanoseconds)));
    cells
}

/// Checks that both sides write the same bytes, then times them on one destination.
fn race(
    key: &str,
    len: usize,
    items: usize,
    plain: impl Fn(&mut SafeRawBuffer),
    ours: impl Fn(&mut SafeRawBuffer) -> std::result::Result<(), Error>,
) {
    let [mut buffer, mut expected] = [(); 2].map(|()| SafeRawBuffer::zeroed(len).expect("memory"));
    plain(&mut expected);
    ours(&mut buffer).expect("in range");
    assert!(buffer.as_bytes() == expected.as_bytes(), "{key}: the results differ");
    drop(expected);
    let timings = compare(2, items, |index| match index {
        0 => plain(black_box(&mut buffer)),
        _ => ours(black_box(&mut buffer)).expect("in range"),
    });
    send(key, timings[1]);
}

fn fixed<const SIZE: usize>(objects: Objects) {
    #[inline(never)]
    fn copy<const SIZE: usize>(
        buffer: &mut SafeRawBuffer,
        objects: &[[u8; SIZE]],
    ) -> std::result::Result<(), Error> {
        for (index, object) in objects.iter().enumerate() {
            buffer.write_from(index * SIZE.next_multiple_of(256), object)?;
        }
        Ok(())
    }
    #[inline(never)]
    fn plain_copy<const SIZE: usize>(buffer: &mut SafeRawBuffer, objects: &[[u8; SIZE]]) {
        assert!(objects.len() * SIZE.next_multiple_of(256) <= buffer.len());
        let start = buffer.as_mut_ptr();
        for (index, object) in objects.iter().enumerate() {
            // SAFETY: every object's slot lies in the buffer, as asserted.
            unsafe {
                ptr::copy_nonoverlapping(
                    object,
                    start.add(index * SIZE.next_multiple_of(256)).cast(),
                    1,
                )
            };
        }
    }
    #[inline(never)]
    fn fill<const SIZE: usize>(
        buffer: &mut SafeRawBuffer,
        count: usize,
        byte: u8,
    ) -> std::result::Result<(), Error> {
        (0..count).try_for_each(|index| {
            buffer.fill_sized::<[u8; SIZE]>(index * SIZE.next_multiple_of(256), byte)
        })
    }
    #[inline(never)]
    fn plain_fill<const SIZE: usize>(buffer: &mut SafeRawBuffer, count: usize, byte: u8) {
        assert!(count * SIZE.next_multiple_of(256) <= buffer.len());
        let start = buffer.as_mut_ptr();
        for index in 0..count {
            // SAFETY: every slot lies in the buffer, as asserted.
            unsafe { ptr::write_bytes(start.add(index * SIZE.next_multiple_of(256)), byte, SIZE) };
        }
    }

    let name = objects.name();
    let count = match objects {
        Objects::InCache => (12 << 10) / SIZE.next_multiple_of(256),
        Objects::Many => MANY,
    };
    let mut objects = vec![[0; SIZE]; count];
    fastrand::Rng::with_seed(1).fill(objects.as_flattened_mut());
    let len = count * SIZE.next_multiple_of(256);
    race(
        &format!("copy {SIZE} {name}"),
        len,
        count,
        |buffer| plain_copy(buffer, &objects),
        |buffer| copy(buffer, &objects),
    );
    let byte = black_box(7);
    race(
        &format!("fill {SIZE} {name}"),
        len,
        count,
        |buffer| plain_fill::<SIZE>(buffer, count, byte),
        |buffer| fill::<SIZE>(buffer, count, byte),
    );
}

#[derive(Clone, Copy)]
struct Call {
    from: u16,
    to: u16,
    len: u16,
}

fn random_lengths((least, most): (usize, usize)) {
    #[inline(never)]
    fn copy(
        buffer: &mut SafeRawBuffer,
        source: &[u8],
        calls: &[Call],
    ) -> std::result::Result<(), Error> {
        calls.iter().try_for_each(|call| {
            buffer.write_slice(
                call.to.into(),
                &source[call.from.into()..usize::from(call.from) + usize::from(call.len)],
            )
        })
    }
    #[inline(never)]
    fn fill(buffer: &mut SafeRawBuffer, calls: &[Call]) -> std::result::Result<(), Error> {
        calls.iter().try_for_each(|call| {
            buffer
                .fill(call.to.into()..usize::from(call.to) + usize::from(call.len), call.from as u8)
        })
    }

    let mut random = fastrand::Rng::with_seed(2);
    let mut source = vec![0; WINDOW];
    random.fill(&mut source);
    let last_start = (WINDOW - most) as u16;
    let call = |_| Call {
        from: random.u16(..last_start),
        to: random.u16(..last_start),
        len: random.u16(least as u16..=most as u16),
    };
    let calls: Vec<Call> = (0..CALLS).map(call).collect();

    let plain_copy = |buffer: &mut SafeRawBuffer| {
        let (from, to) = (source.as_ptr(), buffer.as_mut_ptr());
        for call in &calls {
            // SAFETY: source and buffer hold `WINDOW` bytes, and every call lies within that.
            unsafe {
                ptr::copy_nonoverlapping(
                    from.add(call.from.into()),
                    to.add(call.to.into()),
                    call.len.into(),
                )
            };
        }
    };
    race(&format!("copy {least} to {most}"), WINDOW, CALLS, plain_copy, |buffer| {
        copy(buffer, &source, &calls)
    });
    race(&format!("copy unchecked {least} to {most}"), WINDOW, CALLS, plain_copy, |buffer| {
        let (from, to) = (source.as_ptr(), buffer.as_mut_ptr());
        for call in &calls {
            // SAFETY: as for `plain_copy`.
            unsafe {
                mem::copy_nonoverlapping(
                    from.add(call.from.into()),
                    to.add(call.to.into()),
                    call.len.into(),
                )
            };
        }
        Ok(())
    });
    let plain_fill = |buffer: &mut SafeRawBuffer| {
        let to = buffer.as_mut_ptr();
        for call in &calls {
            // SAFETY: the buffer holds `WINDOW` bytes, and every call lies within that.
            unsafe { ptr::write_bytes(to.add(call.to.into()), call.from as u8, call.len.into()) };
        }
    };
    race(&format!("fill {least} to {most}"), WINDOW, CALLS, plain_fill, |buffer| {
        fill(buffer, &calls)
    });
}
