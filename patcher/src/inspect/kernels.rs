//! Lists the kernels of a file, with each variant's width and code.

use super::lines::Lines;
use super::listing;
use crate::decode::decoder::Decoder;
use crate::format::contents;
use crate::gates::binaries::{Binaries, Location};
use crate::gates::kernels::level_of;
use crate::gates::loops;
use crate::model::cpu::Cpu;
use crate::model::error::Refusal;
use crate::model::report::{Kernel, Line, Variant};
use crate::patch::kernels::kernel_records;

pub(super) fn list(bytes: &[u8], with_code: bool) -> Result<Vec<Kernel>, Refusal> {
    if kernel_records(bytes)?.is_empty() {
        return Ok(Vec::new());
    }
    let binaries = Binaries::open(bytes)?;
    let located = contents::open(bytes, &|_| false)?.binaries;
    let has_kernels = |index: usize| with_code && !binaries.images[index].kernel_records.is_empty();
    let lines: Vec<_> = (0..located.len())
        .map(|index| has_kernels(index).then(|| Lines::of(&located[index])).flatten())
        .collect();
    let kernels = binaries.kernels().into_iter().map(|mut kernel| {
        let file = kernel.record.source.rsplit_once(':').map_or("", |(file, _)| file);
        // Copies of one variant, from several codegen units, are alike.
        kernel.variants.dedup_by_key(|(role, _)| *role);
        let variants = kernel.variants.iter().map(|&(role, place)| {
            let source = lines[place.0].as_ref().map(|lines| (lines, file));
            variant(&binaries, level_of(role), place, with_code, source)
        });
        Kernel {
            name: kernel.record.name.clone(),
            source: kernel.record.source.clone(),
            promises: kernel.record.promises.clone(),
            variants: variants.collect(),
        }
    });
    Ok(kernels.collect())
}

/// `source` is the debug data, and the kernel's file.
fn variant(
    binaries: &Binaries<'_>,
    level: Cpu,
    place @ (index, entry): Location,
    with_code: bool,
    source: Option<(&Lines, &str)>,
) -> Variant {
    let image = &binaries.images[index];
    let mut variant = Variant { level, address: image.shown(entry), width: None, code: Vec::new() };
    let Some((walk, section)) = binaries.live_walk(place).zip(image.section(entry)) else {
        return variant;
    };
    let loops = loops::innermost(&walk);
    let widest = loops
        .iter()
        .filter_map(|found| Some((found.width()?, found)))
        .rev()
        .max_by_key(|(width, _)| *width);
    variant.width = widest.map(|(width, _)| width.into());
    let mut decoder = Decoder::new(image.arch, section.bytes, image.shown(section.range.start));
    let line = |at: &u64| Line {
        is_in_vector_loop: widest.is_some_and(|(_, found)| found.members.contains(at)),
        source_line: source.and_then(|(lines, file)| {
            lines.line_in(file, section.offset + (at - section.range.start) as usize)
        }),
        ..listing::line(&mut decoder, image.shown(*at))
    };
    variant.code = walk.steps.keys().filter(|_| with_code).map(line).collect();
    variant
}
