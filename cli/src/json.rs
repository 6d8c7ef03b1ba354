//! Reports as JSON. docs/cli.md lists the fields.

use std::io::{self, Write};
use std::path::Path;

use rawbuf_patcher::{Cpu, Error, Kernel, LibcCall, Line, Note, Proof, Report, Stub, demangle};
use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use crate::{Action, words};

/// What became of a file.
pub type Outcome<'a> = (&'a Path, Result<Report, Error>);

/// What every command prints.
#[derive(Serialize)]
pub struct Document<F> {
    version: u32,
    command: &'static str,
    ok: bool,
    files: Vec<F>,
}

impl<F: Serialize> Document<F> {
    pub fn new(command: &'static str, ok: bool, files: Vec<F>) -> Self {
        Self { version: 1, command, ok, files }
    }

    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        serde_json::to_writer_pretty(&mut *out, self)?;
        writeln!(out)
    }
}

#[derive(Serialize)]
struct File<'a> {
    #[serde(flatten)]
    fields: Value,
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "one_at_a_time")]
    stubs: Option<&'a [Stub]>,
}

/// All the stubs of a large file, with their assembly, would not fit in memory.
fn one_at_a_time<S: Serializer>(stubs: &Option<&[Stub]>, to: S) -> Result<S::Ok, S::Error> {
    to.collect_seq(stubs.unwrap_or_default().iter().map(stub))
}

pub fn write(
    out: &mut dyn Write,
    action: Action<'_>,
    succeeded: bool,
    files: &[Outcome<'_>],
) -> io::Result<()> {
    let command = match action {
        Action::Patch { .. } => "patch",
        Action::Restore { .. } => "restore",
        Action::Verify => "verify",
        Action::Inspect { .. } => "inspect",
    };
    let files = files.iter().map(|(path, outcome)| File {
        fields: file(action, path, outcome),
        stubs: outcome.as_ref().ok().map(|report| &*report.stubs),
    });
    Document::new(command, succeeded, files.collect()).write(out)
}

fn file(action: Action<'_>, path: &Path, outcome: &Result<Report, Error>) -> Value {
    let path = path.to_string_lossy();
    let report = match outcome {
        Ok(report) => report,
        Err(error) => return json!({ "path": path, "ok": false, "error": error.to_string() }),
    };
    let mut entry = json!({
        "path": path,
        "ok": report.failures.is_empty(),
        "format": report.format,
        "left": notes(&report.left),
        "warnings": notes(&report.warnings),
    });
    match action {
        Action::Patch { output, .. } | Action::Restore { output } => {
            entry["changed"] = report.changed.into();
            entry["dry_run"] = matches!(action, Action::Patch { dry_run: true, .. }).into();
            entry["output"] = output.map_or(path, Path::to_string_lossy).into();
        }
        Action::Verify => {
            entry["failures"] = notes(&report.failures);
            entry["passed"] = notes(&report.passed);
        }
        Action::Inspect { copies } => {
            entry["kernels"] = report.kernels.iter().map(kernel).collect();
            if copies {
                entry["copies"] = report.copies.iter().map(call).collect();
            }
        }
    }
    entry
}

fn notes(notes: &[Note]) -> Value {
    notes.iter().map(|note| json!({ "place": note.place.as_deref().map(words::place), "reason": note.reason })).collect()
}

fn stub(stub: &Stub) -> Value {
    json!({
        "edit": stub.edit.name(),
        "operation": stub.operation.name(),
        "size": stub.size,
        "name": stub.name,
        "state": stub.state.name(),
        "level": stub.level.map(Cpu::name),
        "extensions": stub.extensions,
        "sequence": stub.sequence,
        "room": stub.room,
        "member": stub.member,
        "symbol": stub.symbol,
        "function": stub.symbol.as_deref().map(demangle),
        "section": stub.section,
        "address": stub.address,
        "offset": stub.offset,
        "source": stub.source,
        "proof": stub.proof.map(|proof| match proof {
            Proof::Exact => json!({ "kind": "exact", "bound": null }),
            Proof::UpTo(bound) => json!({ "kind": "bounded", "bound": bound }),
            Proof::Tested => json!({ "kind": "tested", "bound": null }),
            _ => json!({ "kind": "form", "bound": null }),
        }),
        "assembly": stub.assembly().map(|assembly| json!({
            "before": lines(&assembly.before),
            "after": lines(&assembly.after),
            "level": assembly.level.map(Cpu::name),
        })),
        "references": stub.references.map(|references| json!({
            "calls": references.calls,
            "got_calls": references.got_calls,
            "tail_jumps": references.tail_jumps,
            "address_loads": references.address_loads,
            "data_pointers": references.data_pointers,
            "replaced": references.replaced,
            "sized": references.sized,
        })),
    })
}

fn kernel(kernel: &Kernel) -> Value {
    let line = |line: &Line| {
        json!({
            "address": line.address,
            "text": line.text,
            "vector": line.is_vector,
            "in_vector_loop": line.is_in_vector_loop,
            "line": line.source_line,
        })
    };
    let variants = kernel.variants.iter().map(|variant| {
        let code: Value = variant.code.iter().map(line).collect();
        json!({ "level": variant.level.name(), "address": variant.address, "width": variant.width, "code": code })
    });
    json!({ "name": kernel.name, "source": kernel.source, "promises": kernel.promises, "variants": Value::from_iter(variants) })
}

fn lines(lines: &[Line]) -> Value {
    lines
        .iter()
        .map(|line| json!({ "address": line.address, "text": line.text, "vector": line.is_vector }))
        .collect()
}

fn call(call: &LibcCall) -> Value {
    json!({
        "routine": call.routine,
        "size": call.size,
        "via": call.via.name(),
        "tail": call.is_tail_call,
        "member": call.member,
        "symbol": call.symbol,
        "function": call.symbol.as_deref().map(demangle),
        "function_address": call.function_address,
        "address": call.address,
    })
}
