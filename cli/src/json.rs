//! Reports as JSON. docs/cli.md lists the fields.

use std::io::{self, Write};
use std::path::Path;

use rawbuf_patcher::{Cpu, Error, LibcCall, Line, Note, Proof, Report, Stub, demangle};
use serde_core::ser::{Serialize, SerializeMap, Serializer};
use serde_json::{Value, json};

use crate::{Action, words};

pub const VERSION: u32 = 1;

/// What became of a file.
pub type Outcome<'a> = (&'a Path, Result<Report, Error>);

/// An object whose field `key` is a list that is made while it is written, one item at a time.
struct WithList<F> {
    object: Value,
    key: &'static str,
    list: F,
}

struct List<'a, F>(&'a F);

impl<F: Fn() -> I, I: Iterator<Item: Serialize>> Serialize for List<'_, F> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0())
    }
}

impl<F: Fn() -> I, I: Iterator<Item: Serialize>> Serialize for WithList<F> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        for (key, value) in self.object.as_object().into_iter().flatten() {
            if key == self.key {
                map.serialize_entry(key, &List(&self.list))?;
            } else {
                map.serialize_entry(key, value)?;
            }
        }
        map.end()
    }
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
    let object = json!({ "version": VERSION, "command": command, "ok": succeeded, "files": [] });
    let list = || {
        files.iter().map(|(path, outcome)| WithList {
            object: file(action, path, outcome),
            key: "stubs",
            list: || outcome.iter().flat_map(|report| &report.stubs).map(stub),
        })
    };
    serde_json::to_writer_pretty(&mut *out, &WithList { object, key: "files", list })?;
    writeln!(out)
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
        "stubs": [],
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
        Action::Inspect { copies: true } => {
            entry["copies"] = report.copies.iter().map(call).collect()
        }
        Action::Inspect { .. } => {}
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
        "assembly": stub.disassembled().map(|assembly| json!({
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
