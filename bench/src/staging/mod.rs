//! Whole frames of objects, into memory that is not in the cache.

mod contenders;

use rawbuf_patcher::Patcher;

use crate::levels::{self, Column};
use crate::measure::geometric_mean;
use crate::{Result, table};
use contenders::{COLD, Frame, Way};

const FRAMES: [usize; 3] = [1_000, 10_000, 100_000];
const SMALL_BATCHES: [usize; 5] = [1, 2, 10, 30, 100];
const WARM_BATCHES: [usize; 3] = [1_000, 10_000, 100_000];

/// A worker's side. Every race starts with the contender that the others are compared with.
pub fn measure() -> Result {
    for count in FRAMES {
        let frame = Frame::new(count)?;
        for (way, timing) in COLD.iter().zip(frame.race(&COLD, true)?) {
            levels::send(&format!("{way:?} {count}"), timing);
        }
    }
    for count in SMALL_BATCHES.into_iter().chain(WARM_BATCHES) {
        let frame = Frame::new(count)?;
        levels::send(
            &format!("ordinary {count}"),
            frame.race(&[Way::OrdinaryPushes, Way::OrdinaryBatch], false)?[1],
        );
        for (name, is_cold) in [("warm", false), ("cold", true)] {
            levels::send(
                &format!("{name} {count}"),
                frame.race(&[Way::Pushes, Way::Batch], is_cold)?[1],
            );
        }
    }
    Ok(())
}

fn cold_row(column: &Column, way: Way) -> Vec<String> {
    let timings = FRAMES.map(|count| column.median(&format!("{way:?} {count}")));
    // Times and ratios are medians of their own, so a time beside a ratio could contradict it.
    let cells = timings.map(|timing| match way {
        Way::HandPadded => format!("{:.1} ns, {:.2}x", timing.nanoseconds, timing.speed),
        _ => format!("{:.2}x", timing.speed),
    });
    let mean = geometric_mean(timings.iter().map(|timing| timing.speed));
    let suffix = if column.name == "default" { "" } else { ", unpatched" };
    [format!("{}{suffix}", way.description())]
        .into_iter()
        .chain(cells)
        .chain([format!("{mean:.2}x")])
        .collect()
}

pub fn report() -> Result {
    let patched = levels::run_as("default", Some(&Patcher::new()), "staging")?;
    let unpatched = levels::run_as("unpatched", None, "staging")?;
    let mut rows: Vec<_> = COLD.iter().map(|way| cold_row(&patched, *way)).collect();
    rows.insert(2, cold_row(&unpatched, Way::Batch));
    table::print(
        "Objects of 208 B into flushed memory: the speed against the first row",
        &["Objects", "1,000", "10,000", "100,000", "mean"],
        &rows,
    );

    let counts = || SMALL_BATCHES.into_iter().chain(WARM_BATCHES);
    let kinds = [
        ("ordinary", "ordinary, warm"),
        ("cold", "write-only, flushed"),
        ("warm", "write-only, warm"),
    ];
    let rows = kinds.map(|(key, name)| {
        let speeds = counts()
            .map(|count| format!("{:.2}x", patched.median(&format!("{key} {count}")).speed));
        [name.to_owned()].into_iter().chain(speeds).collect()
    });
    let header: Vec<String> =
        ["Memory".into()].into_iter().chain(counts().map(|count| count.to_string())).collect();
    let header: Vec<&str> = header.iter().map(String::as_str).collect();
    table::print("A batch of so many objects, against single pushes", &header, &rows);
    Ok(())
}
