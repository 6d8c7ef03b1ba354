//! The ring, frames, columns and jobs, beside their peers.

mod columns;
mod frames;
mod jobs;
mod ring;

use crate::measure::Timing;
use crate::{Result, table};

/// `timings` start with rawbuf's, and each other is given as rawbuf's speed against it.
fn print(title: &str, header: &[&str], rows: &[(String, Vec<Timing>)]) {
    let row = |(label, timings): &(String, Vec<Timing>)| {
        let ratios = timings[1..].iter().map(|timing| format!("{:.2}x", 1.0 / timing.speed));
        [label.clone(), format!("{:.2} ns", timings[0].nanoseconds)]
            .into_iter()
            .chain(ratios)
            .collect()
    };
    table::print(title, header, &rows.iter().map(row).collect::<Vec<_>>());
}

pub fn report() -> Result {
    ring::report();
    frames::report();
    columns::report()?;
    jobs::report();
    Ok(())
}
