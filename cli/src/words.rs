//! The wording that the terminal and the page share.

use std::collections::HashMap;

use rawbuf_patcher::{Kernel, LibcCall, Line, Note, Operation, State, Stub, Variant, demangle};

pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Demangles every word of a place such as `util.o: _Z5stagev at .text 0x40`.
pub fn place(place: &str) -> String {
    place.split(' ').map(demangle).collect::<Vec<_>>().join(" ")
}

pub fn note(note: &Note) -> String {
    note.place.as_ref().map_or(note.reason.clone(), |at| format!("{}: {}", place(at), note.reason))
}

pub fn moves_bytes(stub: &Stub) -> bool {
    !matches!(stub.operation, Operation::Level | Operation::User)
}

pub fn operation(stub: &Stub) -> String {
    let name = stub.name.as_deref().unwrap_or(stub.operation.name());
    stub.size.map_or(name.into(), |size| format!("{name} {size}"))
}

pub fn state(stub: &Stub) -> String {
    match (stub.level, &stub.sequence) {
        (Some(level), Some(reason)) if stub.state == State::Declines => {
            format!("{level}: declines, {reason}")
        }
        (Some(level), Some(sequence)) if !stub.extensions.is_empty() => {
            format!("{level} with {}: {sequence}", stub.extensions.join(" and "))
        }
        (Some(level), Some(sequence)) => format!("{level}: {sequence}"),
        (None, Some(sequence)) => sequence.clone(),
        _ => stub.state.name().into(),
    }
}

/// A stub's code before and after, each with a title.
pub fn sides(stub: &Stub) -> Vec<(String, Vec<Line>)> {
    let Some(assembly) = stub.assembly() else { return Vec::new() };
    let after = match assembly.level {
        Some(level) if stub.state == State::Unpatched => {
            format!("after, were it patched for {level}")
        }
        _ => "after".into(),
    };
    let sides = [("before".into(), assembly.before), (after, assembly.after)];
    sides.into_iter().filter(|side| !side.1.is_empty()).collect()
}

/// A function that calls libc's routines.
pub struct Caller {
    pub name: String,
    pub largest: String,
    pub calls: String,
}

/// Groups `calls` by the calling function, in the order of each function's first call.
pub fn callers(calls: &[LibcCall]) -> Vec<Caller> {
    let (mut groups, mut indexes) = (Vec::<Vec<&LibcCall>>::new(), HashMap::new());
    for call in calls {
        let index = *indexes
            .entry((&call.member, &call.symbol, call.function_address))
            .or_insert(groups.len());
        groups.resize(groups.len().max(index + 1), Vec::new());
        groups[index].push(call);
    }
    let caller = |mut calls: Vec<&LibcCall>| {
        let first = calls[0];
        let name = first
            .symbol
            .as_deref()
            .map_or(format!("the function at {:#x}", first.function_address), demangle);
        calls.sort_by_key(|call| (std::cmp::Reverse(call.size), call.routine));
        let kinds = calls
            .chunk_by(|left, right| (left.size, left.routine) == (right.size, right.routine))
            .map(|same| {
                let size = same[0].size.map_or(String::new(), |size| format!(" {size}"));
                let times =
                    if same.len() > 1 { format!(" x{}", same.len()) } else { String::new() };
                format!("{}{size}{times}", same[0].routine)
            });
        Caller {
            name: first.member.as_ref().map_or(name.clone(), |member| format!("{member}: {name}")),
            largest: first.size.map_or("run-time".into(), |size| size.to_string()),
            calls: kinds.collect::<Vec<_>>().join(", "),
        }
    };
    groups.into_iter().map(caller).collect()
}

/// Says what a kernel promises, after a comma, if it promises anything.
pub fn promises(kernel: &Kernel) -> String {
    kernel.promises.iter().map(|promise| format!(", {promise}")).collect()
}

pub fn width(variant: &Variant) -> String {
    match variant.width {
        Some(width) => format!("{}, {width} bytes at a time", variant.level),
        None => format!("{}, no vector loop", variant.level),
    }
}
