//! Reports for people.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::path::Path;

use anstyle::{AnsiColor, Style};
use rawbuf_patcher::{Cpu, Kernel, LibcCall, Line, Proof, References, Report, State, Stub, Via};

use crate::Action;
use crate::words::{self, Caller, counted};

const VECTOR: Style = AnsiColor::Cyan.on_default();

/// Writes the report with colour codes, which printing removes where they are not wanted.
pub fn write(
    out: &mut dyn Write,
    action: Action<'_>,
    path: &Path,
    report: &Report,
) -> io::Result<()> {
    writeln!(out, "{}: {}: {}", path.display(), report.format, summary(action, report))?;
    let mut lines = Vec::new();
    match action {
        Action::Verify => lines.extend(proofs(&report.stubs)),
        _ => table(out, &report.stubs)?,
    }
    report.kernels.iter().try_for_each(|kernel| write_kernel(out, kernel))?;
    if let Action::Inspect { copies: true } = action {
        lines.extend(copies(&report.copies));
    }
    for (label, colour, notes) in [
        ("passed", AnsiColor::Green, &report.passed),
        ("failed", AnsiColor::Red, &report.failures),
        ("left", AnsiColor::Yellow, &report.left),
        ("warning", AnsiColor::Yellow, &report.warnings),
    ] {
        let style = colour.on_default();
        lines.extend(
            notes.iter().map(|note| format!("  {style}{label}{style:#}: {}", words::note(note))),
        );
    }
    lines.iter().try_for_each(|line| writeln!(out, "{line}"))
}

fn write_kernel(out: &mut dyn Write, kernel: &Kernel) -> io::Result<()> {
    let widths: Vec<_> = kernel.variants.iter().map(words::width).collect();
    writeln!(
        out,
        "  kernel {} ({}){}: {}",
        kernel.name,
        kernel.source,
        words::promises(kernel),
        widths.join("; ")
    )?;
    for variant in kernel.variants.iter().filter(|variant| !variant.code.is_empty()) {
        writeln!(out, "    {}:", variant.level)?;
        write_code(out, &variant.code)?;
    }
    Ok(())
}

/// A bar marks a kernel's vector loop.
fn write_code(out: &mut dyn Write, code: &[Line]) -> io::Result<()> {
    code.iter().try_for_each(|line| {
        let style = if line.is_vector { VECTOR } else { Style::new() };
        let mark = if line.is_in_vector_loop { '|' } else { ' ' };
        writeln!(out, "    {:8x} {mark}{style}{}{style:#}", line.address, line.text)
    })
}

fn proofs(stubs: &[Stub]) -> Vec<String> {
    let mut counts = Vec::<(Proof, usize)>::new();
    for proof in stubs.iter().filter_map(|stub| stub.proof) {
        match counts.iter_mut().find(|known| known.0 == proof) {
            Some(known) => known.1 += 1,
            None => counts.push((proof, 1)),
        }
    }
    let line = |(proof, count)| match (counted(count, "stub"), proof) {
        (stubs, Proof::Exact) => format!("  {stubs} of a fixed size: proved"),
        (stubs, Proof::UpTo(bound)) => format!(
            "  {stubs} of a run-time length: proved for every length up to {bound}, and some longer ones"
        ),
        (stubs, Proof::Tested) => format!(
            "  {stubs} for comparing or searching: not proved, but interpreted beside a plain loop, on cases that take every branch both ways"
        ),
        (stubs, _) => format!("  {stubs} from a donor: checked for form only"),
    };
    counts.into_iter().map(line).collect()
}

fn copies(calls: &[LibcCall]) -> Vec<String> {
    let count =
        |wanted: &dyn Fn(&LibcCall) -> bool| calls.iter().filter(|call| wanted(call)).count();
    let callers = words::callers(calls);
    let mut lines = vec![format!(
        "{} to memcpy, memmove and memset, in {}",
        counted(calls.len(), "call"),
        counted(callers.len(), "function")
    )];
    for routine in ["memcpy", "memmove", "memset"] {
        let [direct, got, register] = [Via::Direct, Via::Got, Via::Register]
            .map(|via| count(&|call| call.routine == routine && call.via == via));
        let sized = count(&|call| call.routine == routine && call.size.is_some());
        if direct + got + register > 0 {
            lines.push(format!("  {routine}: {direct} direct, {got} through the GOT, {register} through a register; {sized} of a constant size"));
        }
    }
    lines.extend(
        callers
            .into_iter()
            .map(|Caller { name, largest, calls }| format!("  {largest:>8}  {name}: {calls}")),
    );
    lines
}

/// Says what a CPU must have to run the stubs: the highest level of each architecture, and any extensions.
fn needs(stubs: &[Stub]) -> String {
    let is_used = |level: &&Cpu| stubs.iter().any(|stub| stub.level == Some(**level));
    let architectures =
        [&[Cpu::Armv8A][..], &[Cpu::X86_64, Cpu::X86_64V2, Cpu::X86_64V3, Cpu::X86_64V4]];
    let highest = architectures.into_iter().filter_map(|levels| levels.iter().rfind(is_used));
    let levels: Vec<_> = highest.map(|level| level.name()).collect();
    let extensions: BTreeSet<_> = stubs.iter().flat_map(|stub| &stub.extensions).copied().collect();
    let phrases = [(" for ", levels), (" with ", Vec::from_iter(extensions))];
    let said = phrases.iter().filter(|(_, names)| !names.is_empty());
    said.map(|(word, names)| format!("{word}{}", names.join(" and "))).collect()
}

fn summary(action: Action<'_>, report: &Report) -> String {
    let stubs = counted(report.stubs.len(), "stub");
    let levels = needs(&report.stubs);
    let unpatched = report.stubs.iter().filter(|stub| stub.state == State::Unpatched).count();
    let patched = counted(report.stubs.len() - unpatched, "stub");
    let mut parts = vec![if matches!(action, Action::Verify) && !report.failures.is_empty() {
        format!("{}, with {stubs}", counted(report.failures.len(), "failure"))
    } else if report.stubs.is_empty() && !matches!(action, Action::Restore { .. }) {
        "no stubs".into()
    } else {
        match action {
            Action::Patch { .. } if !report.changed => format!("{patched} already patched{levels}"),
            Action::Patch { dry_run: true, .. } => format!("would patch {patched}{levels}"),
            Action::Patch { .. } => format!("patched {patched}{levels}"),
            Action::Restore { .. } => "restored".into(),
            Action::Verify => format!("verified {stubs}{levels}"),
            Action::Inspect { .. } => stubs,
        }
    }];
    match report.stubs.iter().filter(|stub| stub.state == State::Declines).count() {
        0 => {}
        count => parts.push(format!("{count} left to libc")),
    }
    if !report.kernels.is_empty() {
        parts.push(counted(report.kernels.len(), "kernel"));
    }
    if unpatched > 0 && matches!(action, Action::Patch { .. }) {
        parts.push(format!("{unpatched} waiting for a donor"));
    }
    if let Action::Patch { dry_run: false, output: Some(output) }
    | Action::Restore { output: Some(output) } = action
    {
        parts.push(format!("written to {}", output.display()));
    }
    if !report.warnings.is_empty() {
        parts.push(format!("but see {}", counted(report.warnings.len(), "warning")));
    }
    parts.join(", ")
}

fn table(out: &mut dyn Write, stubs: &[Stub]) -> io::Result<()> {
    let rows: Vec<[String; 4]> = stubs.iter().map(row).collect();
    let [edit, operation, state] =
        [0, 1, 2].map(|column| rows.iter().map(|row| row[column].len()).max().unwrap_or(0));
    for (row, stub) in rows.iter().zip(stubs) {
        writeln!(out, "  {:edit$}  {:operation$}  {:state$}  {}", row[0], row[1], row[2], row[3])?;
        for (title, code) in words::sides(stub) {
            writeln!(out, "    {title}:")?;
            write_code(out, &code)?;
        }
    }
    Ok(())
}

fn row(stub: &Stub) -> [String; 4] {
    let source = stub.source.as_ref().map(|source| format!(", {source}")).unwrap_or_default();
    let place = words::place(&stub.place())
        + &source
        + &stub.references.map(references).unwrap_or_default();
    [stub.edit.name().into(), words::operation(stub), words::state(stub), place]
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
