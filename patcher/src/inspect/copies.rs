//! The calls to `memcpy`, `memmove` and `memset` in any file.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use crate::decode::image::Image;
use crate::decode::instruction::{Assignment, Flow};
use crate::decode::x86_64;
use crate::format::contents;
use crate::format::tables::Target;
use crate::model::cpu::Arch;
use crate::model::error::{Refusal, printable};
use crate::model::report::LibcCall;
use crate::patch::edits::libc::routine::Routine;

fn routine_at(image: &Image<'_>, target: Target<'_>) -> Option<&'static Routine> {
    let named = |name: &str| Routine::for_any_libc(name.as_bytes());
    match target {
        Target::Address(address) => image.symbols_at(address).find_map(|symbol| named(symbol.name)),
        Target::Import(name) => named(name),
        Target::ThreadLocal(_) => None,
    }
}

/// Returns whether `function` may call a routine. This quick test spares most functions the full
/// analysis.
fn may_call<'a>(
    image: &Image<'a>,
    function: &Range<u64>,
    mut is_routine: impl FnMut(Target<'a>) -> bool,
) -> bool {
    if image.arch == Arch::X86_64 && image.fixups.is_empty() && !image.is_fixed {
        let code = &image.bytes_at(function.start)[..(function.end - function.start) as usize];
        let mut targets = x86_64::possible_targets(code, function.start)
            .filter(|target| !function.contains(target));
        return targets
            .any(|target| image.section(target).is_some() && is_routine(Target::Address(target)));
    }
    image.sweep(function.clone()).any(|(at, instruction)| {
        match (instruction.sets, image.named_by(at, &instruction)) {
            // A page is only half of an address, so a routine cannot be ruled out.
            (Some((_, Assignment::Page(_))), _) => true,
            (_, Some(Target::Address(inside))) if function.contains(&inside) => false,
            (_, target) => target.is_some_and(&mut is_routine),
        }
    })
}

/// Returns the calls in the functions that this thread takes from `queue`, a shared index of the
/// next function.
fn calls_in<'a>(image: &Image<'a>, queue: &AtomicUsize) -> Vec<LibcCall> {
    let (mut calls, mut known) =
        (Vec::new(), HashMap::<Target<'a>, Option<&'static Routine>>::new());
    let mut routine = |target| {
        *known.entry(target).or_insert_with(|| {
            let stored =
                || if let Target::Address(slot) = target { image.pointer(slot) } else { None };
            routine_at(image, target)
                .or_else(|| routine_at(image, image.behind_stub(stored().unwrap_or(target))))
        })
    };
    while let Some(function) = image.functions.get(queue.fetch_add(1, Ordering::Relaxed)) {
        // Neither a routine itself nor the linker's stub for it counts as a caller.
        if !may_call(image, function, |target| routine(target).is_some())
            || routine(Target::Address(function.start)).is_some()
        {
            continue;
        }
        let symbol =
            image.symbols_at(function.start).next().map(|symbol| printable(symbol.name.as_bytes()));
        let mut exits = BTreeMap::new();
        image.visit(function.clone(), function.start, true, |at, step| {
            exits.extend(step.exit.map(|exit| (at, (exit, step.instruction.flow))));
        });
        for (at, (exit, flow)) in exits {
            let Some(routine) = exit.target.and_then(&mut routine) else { continue };
            calls.push(LibcCall {
                routine: routine.name,
                size: exit.length,
                via: exit.via,
                is_tail_call: flow != Flow::Call,
                member: image.member.clone(),
                symbol: symbol.clone(),
                function_address: image.shown(function.start),
                address: image.shown(at),
            });
        }
    }
    calls
}

/// Returns every call to a routine, with the largest constant sizes first and run-time lengths
/// last.
pub(crate) fn find(bytes: &[u8]) -> Result<Vec<LibcCall>, Refusal> {
    const FUNCTIONS_FOR_A_THREAD: usize = 2000;
    let mut calls = Vec::new();
    for located in contents::open(bytes, &|_| false)?.binaries {
        let image = Image::of(&located).map_err(|refusal| located.blame(refusal))?;
        let (queue, first) = (AtomicUsize::new(0), calls.len());
        let cores = || thread::available_parallelism().map_or(1, usize::from);
        let threads = (1..=image.functions.len() / FUNCTIONS_FOR_A_THREAD)
            .take_while(|count| *count < cores());
        thread::scope(|scope| {
            let helpers: Vec<_> =
                threads.map(|_| scope.spawn(|| calls_in(&image, &queue))).collect();
            calls.extend(calls_in(&image, &queue));
            calls.extend(
                helpers
                    .into_iter()
                    .flat_map(|helper| helper.join().expect("a helper does not panic")),
            );
        });
        calls[first..].sort_by(|left, right| {
            (left.address, &left.symbol).cmp(&(right.address, &right.symbol))
        });
    }
    calls.sort_by_key(|call| Reverse(call.size));
    Ok(calls)
}
