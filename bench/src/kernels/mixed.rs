//! Lengths that vary from call to call, as they do in programs.

use std::hint::black_box;
use std::slice;

use rawbuf::mem;
use rawbuf_patcher::{Cpu, Patcher};

use super::routines::{Operation, Routine, Routines};
use super::sizes::Sizes;
use super::{AVX2_GUARD, Call, Memory, Options, PAGE, calls_of, header, row};
use crate::{Result, table};

/// More than a branch predictor can learn.
const CALLS: usize = 1 << 17;
/// What the guard holds where 64-byte moves are used, as `--exact --cpu x86-64-v4` always does.
const FULL_WIDTH_GUARD: u8 = 5;

struct Workload {
    name: &'static str,
    operation: Operation,
    calls: Vec<Call>,
    is_read_back: bool,
}

fn workloads(options: &Options) -> Result<Vec<Workload>> {
    let random = || fastrand::Rng::with_seed(7);
    let fleet = |operation, file: &str| -> Result<Vec<usize>> {
        let sizes = match &options.sizes {
            Some(folder) => Sizes::read(&folder.join(format!("{file}_Fleet.csv")))?,
            None => Sizes::built_in(operation),
        };
        Ok(sizes.draw(&mut random(), CALLS))
    };
    let copies = fleet(Operation::Copy, "Memcpy")?;
    let mut uniform = random();
    let longer: Vec<_> = (0..CALLS).map(|_| uniform.usize(65..=1024)).collect();
    let workload = |name, operation, lens: &[usize], is_read_back| Workload {
        name,
        operation,
        calls: calls_of(lens.iter().copied(), 2 * PAGE as u16),
        is_read_back,
    };
    Ok(vec![
        workload("copy", Operation::Copy, &copies, false),
        workload("move", Operation::Move, &fleet(Operation::Move, "Memmove")?, false),
        workload("fill", Operation::Fill, &fleet(Operation::Fill, "Memset")?, false),
        // A move's kernel is the one that `--libc` gives `memcpy`.
        workload("read back: --libc, read_slice", Operation::Move, &copies, true),
        workload("read back: copy", Operation::Copy, &copies, true),
        workload("copy, 65 to 1,024 B", Operation::Copy, &longer, false),
        workload("fill, 65 to 1,024 B", Operation::Fill, &longer, false),
    ])
}

impl Memory {
    /// When the bytes are read back, each call's source depends on the first byte of the one before.
    #[inline(never)]
    fn run(&mut self, work: &Workload, routine: impl Fn(*mut u8, *const u8, usize)) {
        if !work.is_read_back {
            return self.each(&work.calls, routine);
        }
        let (source, target, mut byte) = (self.source.as_ptr(), self.target.as_mut_ptr(), 0_u8);
        for call in &work.calls {
            let to = target.wrapping_add(call.to.into());
            routine(
                to,
                source.wrapping_add(usize::from(call.from) + usize::from(byte & 1)),
                call.len as usize,
            );
            // SAFETY: the target is initialized, and has room for any call.
            byte = unsafe { to.read_volatile() };
        }
    }

    fn run_called(&mut self, work: &Workload, routines: &Routines) {
        let routine: Routine = black_box(routines.get(work.operation));
        // SAFETY: the two buffers are apart, and each has room for any call.
        self.run(work, |to, from, len| _ = unsafe { routine(to, from, len) });
    }

    fn run_inline(&mut self, work: &Workload) {
        // SAFETY: as in `run_called`; both buffers are initialized, and only this slice refers to the target.
        unsafe {
            match work.operation {
                Operation::Copy => {
                    self.run(work, |to, from, len| mem::copy_nonoverlapping(from, to, len))
                }
                Operation::Move => self.run(work, |to, from, len| {
                    mem::read_slice(from, slice::from_raw_parts_mut(to, len))
                }),
                Operation::Fill => self.run(work, |to, from, len| mem::fill(to, from as u8, len)),
            }
        }
    }
}

pub(super) fn against_peers(memory: &mut Memory, peers: &[Routines], options: &Options) -> Result {
    let mut rows = Vec::new();
    for work in workloads(options)? {
        // A move has no site, and this program's sites cannot be kept from AVX-512.
        let has_site = !options.avx2 && (work.operation != Operation::Move || work.is_read_back);
        let timings =
            memory.race(&work.calls, peers.len() + usize::from(has_site), |memory, index| {
                match peers.get(index) {
                    Some(peer) => memory.run_called(&work, peer),
                    None => memory.run_inline(&work),
                }
            })?;
        rows.push(
            row(work.name.into(), &timings)
                .into_iter()
                .chain((!has_site).then(|| "-".into()))
                .collect(),
        );
    }
    table::print(
        "Mixed sizes at random addresses: speed against glibc",
        &header(&["Work", "glibc, ns"], peers, &["inline site"]),
        &rows,
    );
    Ok(())
}

pub(super) fn guard_cost(memory: &mut Memory, options: &Options) -> Result {
    let levels = [
        (rawbuf::Cpu::X86_64V3, Cpu::X86_64V3, AVX2_GUARD),
        (rawbuf::Cpu::X86_64V4, Cpu::X86_64V4, FULL_WIDTH_GUARD),
    ];
    let workloads = workloads(options)?;
    let mut names = vec!["Work"];
    let mut rows: Vec<_> = workloads.iter().map(|work| vec![work.name.to_owned()]).collect();
    for (_, cpu, guard) in levels.into_iter().filter(|level| level.0.is_supported()) {
        let pair = [
            Routines::rawbuf(Patcher::new().cpu(cpu).exact(true), None)?,
            Routines::rawbuf(&Patcher::new(), Some(guard))?,
        ];
        names.push(cpu.name());
        for (work, row) in workloads.iter().zip(&mut rows) {
            let timings = memory
                .race(&work.calls, 2, |memory, index| memory.run_called(work, &pair[index]))?;
            row.push(format!("{:.2}x", timings[1].1));
        }
    }
    table::print("Behind the guard, against --exact at the same level", &names, &rows);
    Ok(())
}
