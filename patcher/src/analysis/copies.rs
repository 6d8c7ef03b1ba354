//! The calls to `memcpy`, `memmove` and `memset` in any file.

use std::cmp::Reverse;
use std::collections::HashMap;

use super::image::{Image, Target};
use crate::contents;
use crate::decode::{Flow, Value};
use crate::error::{Refusal, printable};
use crate::libc::Routine;
use crate::report::LibcCall;

fn routine_at(image: &Image<'_>, target: Target<'_>) -> Option<Routine> {
    let named = |name: &str| Routine::named(name.as_bytes());
    match target {
        Target::Address(address) => image.symbols_at(address).find_map(|symbol| named(symbol.name)),
        Target::Import(name) => named(name),
        Target::ThreadLocal(_) => None,
    }
}

fn add_calls<'a>(image: &Image<'a>, calls: &mut Vec<LibcCall>) {
    let mut known = HashMap::<Target<'a>, Option<Routine>>::new();
    let mut routine = |target| {
        *known.entry(target).or_insert_with(|| {
            routine_at(image, target).or_else(|| routine_at(image, image.behind_stub(target)))
        })
    };
    for function in &image.functions {
        // A routine's own parts, or the stub that leads to it, are no callers.
        if routine(Target::Address(function.start)).is_some() {
            continue;
        }
        // Most functions name no routine, and a quick look shows it. Half an address shows nothing.
        let may_call = image.sweep(function.clone()).any(|(at, instruction)| {
            match (instruction.sets, image.named_by(at, &instruction)) {
                (Some((_, Value::Page(_))), _) => true,
                (_, Some(Target::Address(inside))) if function.contains(&inside) => false,
                (_, target) => target.and_then(&mut routine).is_some(),
            }
        });
        if !may_call {
            continue;
        }
        let symbol =
            image.symbols_at(function.start).next().map(|symbol| printable(symbol.name.as_bytes()));
        for (at, step) in image.walk(function.clone(), function.start, true).steps {
            let Some((exit, routine)) =
                step.exit.and_then(|exit| Some((exit, routine(exit.target?)?)))
            else {
                continue;
            };
            calls.push(LibcCall {
                routine: routine.name(),
                size: exit.length,
                via: exit.via,
                is_tail_call: step.instruction.flow != Flow::Call,
                member: image.member.clone(),
                function: symbol.clone(),
                function_address: image.shown(function.start),
                address: image.shown(at),
            });
        }
    }
}

/// The largest constant sizes come first, and run-time lengths last.
pub(crate) fn find(bytes: &[u8]) -> Result<Vec<LibcCall>, Refusal> {
    let mut calls = Vec::new();
    for located in contents::open(bytes, &|_| false)?.binaries {
        add_calls(&Image::of(&located).map_err(|refusal| located.blame(refusal))?, &mut calls);
    }
    calls.sort_by_key(|call| Reverse(call.size));
    Ok(calls)
}
