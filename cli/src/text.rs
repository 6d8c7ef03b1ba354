//! Reports for people.

use std::path::Path;

use rawbuf_patcher::{Note, References, Report, State, Stub};

use crate::Action;
use crate::names::demangle_words;

pub fn report(action: Action<'_>, path: &Path, report: &Report) -> String {
    let mut lines =
        vec![format!("{}: {}: {}", path.display(), report.format, summary(action, report))];
    if !matches!(action, Action::Verify) {
        lines.extend(table(&report.stubs));
    }
    for (label, notes) in
        [("failed", &report.failures), ("left", &report.left), ("warning", &report.warnings)]
    {
        lines.extend(notes.iter().map(|note| labelled(label, note)));
    }
    lines.join("\n") + "\n"
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

fn summary(action: Action<'_>, report: &Report) -> String {
    let stubs = counted(report.stubs.len(), "stub");
    let mut levels: Vec<_> =
        report.stubs.iter().filter_map(|stub| Some(stub.level?.name())).collect();
    levels.sort_unstable();
    levels.dedup();
    let levels =
        if levels.is_empty() { String::new() } else { format!(" for {}", levels.join(" and ")) };
    let unpatched = report.stubs.iter().filter(|stub| stub.state == State::Unpatched).count();
    let patched = counted(report.stubs.len() - unpatched, "stub");
    let mut parts = vec![match action {
        _ if report.stubs.is_empty() => "no stubs".into(),
        Action::Patch { .. } if !report.changed => format!("{patched} already patched{levels}"),
        Action::Patch { dry_run: true, .. } => format!("would patch {patched}{levels}"),
        Action::Patch { .. } => format!("patched {patched}{levels}"),
        Action::Verify if report.failures.is_empty() => format!("verified {stubs}{levels}"),
        Action::Verify => format!("{} of {stubs} failed", report.failures.len()),
        Action::Inspect => stubs,
    }];
    match report.stubs.iter().filter(|stub| stub.state == State::Declines).count() {
        0 => {}
        count => parts.push(format!("{count} left to libc")),
    }
    if unpatched > 0 && matches!(action, Action::Patch { .. }) {
        parts.push(format!("{unpatched} waiting for a donor"));
    }
    if let Action::Patch { dry_run: false, output: Some(output) } = action {
        parts.push(format!("written to {}", output.display()));
    }
    if !report.warnings.is_empty() {
        parts.push(format!("but see {}", counted(report.warnings.len(), "warning")));
    }
    parts.join(", ")
}

fn table(stubs: &[Stub]) -> Vec<String> {
    let rows: Vec<[String; 4]> = stubs.iter().map(row).collect();
    let [edit, operation, state] =
        [0, 1, 2].map(|column| rows.iter().map(|row| row[column].len()).max().unwrap_or(0));
    rows.iter()
        .map(|row| {
            format!("  {:edit$}  {:operation$}  {:state$}  {}", row[0], row[1], row[2], row[3])
        })
        .collect()
}

fn row(stub: &Stub) -> [String; 4] {
    let operation = stub.name.as_deref().unwrap_or(stub.operation.name());
    let state = match (stub.level, &stub.sequence) {
        (Some(level), Some(reason)) if stub.state == State::Declines => {
            format!("{level}: declines, {reason}")
        }
        (Some(level), Some(sequence)) => format!("{level}: {sequence}"),
        (None, Some(sequence)) => sequence.clone(),
        _ => stub.state.name().into(),
    };
    [
        stub.edit.name().into(),
        stub.size.map_or(operation.into(), |size| format!("{operation} {size}")),
        state,
        demangle_words(&stub.place()) + &stub.references.map(references).unwrap_or_default(),
    ]
}

fn references(references: References) -> String {
    let kinds = [
        (references.calls, "direct call"),
        (references.got_calls, "GOT call"),
        (references.tail_jumps, "tail jump"),
        (references.address_loads, "address load"),
        (references.data_pointers, "data pointer"),
    ];
    let used: Vec<_> =
        kinds.iter().filter(|kind| kind.0 > 0).map(|(count, noun)| counted(*count, noun)).collect();
    let mut parts = vec![if used.is_empty() { "no references".into() } else { used.join(", ") }];
    for (count, fate) in [
        (references.replaced, "replaced by the copy"),
        (references.sized, "sent to a thunk of its size"),
    ] {
        parts.extend((count > 0).then(|| format!("{} {fate}", counted(count, "call"))));
    }
    format!(" ({})", parts.join("; "))
}

fn labelled(label: &str, note: &Note) -> String {
    match &note.place {
        Some(place) => format!("  {label}: {}: {}", demangle_words(place), note.reason),
        None => format!("  {label}: {}", note.reason),
    }
}
