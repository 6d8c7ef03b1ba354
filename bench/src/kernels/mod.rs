//! The kernels beside glibc, musl, llvm-libc, `compiler_builtins` and `rep movsb`.

mod mixed;
mod native;
mod routines;
mod sizes;

use std::ffi::OsStr;
use std::hint::black_box;
use std::path::PathBuf;
use std::time::Instant;

use rawbuf::{Pages, SafeRawBuffer};
use rawbuf_patcher::Patcher;

use crate::measure::compare;
use crate::{Result, levels, table};
use routines::{Operation, Routine, Routines};

const PAGE: usize = 4096;
const LARGEST: usize = 256 << 20;
/// What the guard holds on a CPU with AVX2 and no more.
const AVX2_GUARD: u8 = 3;
/// Makes glibc choose as it does on such a CPU.
const AVX2_GLIBC: (&str, &str) =
    ("GLIBC_TUNABLES", "glibc.cpu.hwcaps=-AVX512F,-AVX512VL,-AVX512BW,-RTM");

#[derive(clap::Args)]
pub struct Options {
    /// For `kernels`: a folder with Fleetbench's Memcpy_Fleet.csv, Memmove_Fleet.csv and
    /// Memset_Fleet.csv [default: a built-in mix]
    #[arg(long, value_name = "FOLDER")]
    sizes: Option<PathBuf>,
    /// As a worker, take the paths of a CPU without AVX-512
    #[arg(long, hide = true)]
    avx2: bool,
}

impl Options {
    /// The same options, for a worker.
    fn arguments(&self) -> Vec<&OsStr> {
        self.sizes.iter().flat_map(|path| ["--sizes".as_ref(), path.as_os_str()]).collect()
    }
}

#[derive(Clone, Copy)]
struct Call {
    from: u16,
    to: u16,
    len: u32,
}

/// A source and a destination, each with room for any call.
struct Memory {
    source: SafeRawBuffer<'static>,
    target: SafeRawBuffer<'static>,
}

impl Memory {
    /// A fill's byte is the low byte of the source's address.
    #[inline(always)]
    fn each(&mut self, calls: &[Call], routine: impl Fn(*mut u8, *const u8, usize)) {
        let (source, target) = (self.source.as_ptr(), self.target.as_mut_ptr());
        for call in calls {
            routine(
                target.wrapping_add(call.to.into()),
                source.wrapping_add(call.from.into()),
                call.len as usize,
            );
        }
    }

    #[inline(never)]
    fn call(&mut self, routine: Routine, calls: &[Call]) {
        // SAFETY: the two buffers are apart, and each has room for any call.
        self.each(calls, |to, from, len| _ = unsafe { routine(to, from, len) });
    }

    /// Checks that the contenders leave the same bytes, then times them. Gives nanoseconds a call.
    fn race(
        &mut self,
        calls: &[Call],
        count: usize,
        run: impl Fn(&mut Self, usize),
    ) -> Result<Vec<(f64, f64)>> {
        let reach =
            calls.iter().map(|call| usize::from(call.to) + call.len as usize).max().unwrap_or(0)
                + 64;
        let mut expected = None;
        for index in 0..count {
            self.target.fill(..reach, 0)?;
            run(self, index);
            let written = &self.target.as_bytes()[..reach];
            assert!(
                written == *expected.get_or_insert_with(|| written.to_vec()),
                "the results differ"
            );
        }
        Ok(compare(count, calls.len(), |index| run(self, index))
            .iter()
            .map(|timing| (timing.nanoseconds, timing.speed))
            .collect())
    }
}

fn size_name(size: usize) -> String {
    match size {
        0..1024 => format!("{size} B"),
        1024..0x10_0000 => format!("{} KiB", size >> 10),
        _ => format!("{} MiB", size >> 20),
    }
}

fn calls_of(lens: impl IntoIterator<Item = usize>, window: u16) -> Vec<Call> {
    let mut random = fastrand::Rng::with_seed(6);
    lens.into_iter()
        .map(|len| Call { from: random.u16(..window), to: random.u16(..window), len: len as u32 })
        .collect()
}

fn header<'a>(first: &[&'a str], peers: &'a [Routines], last: &[&'a str]) -> Vec<&'a str> {
    first
        .iter()
        .copied()
        .chain(peers[1..].iter().map(|peer| peer.name))
        .chain(last.iter().copied())
        .collect()
}

fn row(label: String, timings: &[(f64, f64)]) -> Vec<String> {
    [label, format!("{:.1}", timings[0].0)]
        .into_iter()
        .chain(timings[1..].iter().map(|timing| format!("{:.2}x", timing.1)))
        .collect()
}

fn single_sizes(memory: &mut Memory, peers: &[Routines]) -> Result {
    let small = [0, 1, 3, 4, 8, 15, 16, 24, 32, 48, 64, 96, 128, 192, 256, 384, 512];
    let sizes: Vec<usize> = small
        .into_iter()
        .chain([10, 11, 12, 14, 16, 18, 20, 22, 24, 26, 28].map(|power| 1 << power))
        .collect();
    let mut rows = Vec::new();
    for size in sizes {
        let calls = calls_of(vec![size; ((1 << 20) / size.max(1)).clamp(1, 256)], PAGE as u16);
        let copies = memory.race(&calls, peers.len(), |memory, index| {
            memory.call(black_box(peers[index].get(Operation::Copy)), &calls)
        })?;
        let pair = [&peers[0], &peers[peers.len() - 1]];
        let fills = memory.race(&calls, 2, |memory, index| {
            memory.call(black_box(pair[index].get(Operation::Fill)), &calls)
        })?;
        rows.push([row(size_name(size), &copies), vec![format!("{:.2}x", fills[1].1)]].concat());
    }
    let fill = format!("fill, {}", peers[peers.len() - 1].name);
    table::print(
        "One size, repeated at random addresses: speed against glibc",
        &header(&["Copy of", "glibc, ns"], peers, &[&fill]),
        &rows,
    );
    Ok(())
}

/// The slowest distance between source and destination, modulo a page, against the fastest.
fn distances(memory: &mut Memory, pair: [&Routines; 2]) {
    let spread = |memory: &mut Memory, routine: Routine, size: usize| {
        let mut best = vec![f64::MAX; PAGE];
        // The least of several passes, since a disturbance would pass for a slow distance.
        for _ in 0..if size > 1 << 16 { 3 } else { 9 } {
            for (distance, best) in best.iter_mut().enumerate() {
                let calls = vec![
                    Call { from: 0, to: distance as u16, len: size as u32 };
                    ((1 << 17) / size).max(1)
                ];
                let start = Instant::now();
                memory.call(routine, &calls);
                *best = best.min(start.elapsed().as_secs_f64());
            }
        }
        format!(
            "{:.1}x",
            best.iter().copied().fold(0.0, f64::max)
                / best.iter().copied().fold(f64::MAX, f64::min)
        )
    };
    let row = |size| {
        [
            vec![size_name(size)],
            pair.map(|peer| spread(memory, peer.get(Operation::Copy), size)).to_vec(),
        ]
        .concat()
    };
    let rows = [2 << 10, 4 << 10, 16 << 10, 64 << 10, 1 << 20].map(row);
    table::print(
        "Every distance modulo 4096: the worst time over the best",
        &["Copy of", pair[0].name, pair[1].name],
        &rows,
    );
}

/// Runs in a copy of the benchmark that is patched with the default settings, for the inline sites.
pub fn measure(options: &Options) -> Result {
    let map = || SafeRawBuffer::map_anonymous(LARGEST + 4 * PAGE, Pages::Normal);
    let mut memory = Memory { source: map()?, target: map()? };
    fastrand::Rng::with_seed(8).fill(memory.source.as_bytes_mut());
    let mut peers = vec![Routines::libc()?];
    if options.avx2 {
        println!("With glibc and rawbuf both kept from AVX-512:\n");
        peers.push(Routines::rawbuf(&Patcher::new(), Some(AVX2_GUARD))?);
        mixed::against_peers(&mut memory, &peers, options)?;
        return single_sizes(&mut memory, &peers);
    }
    peers.extend(Routines::other_libcs()?);
    peers.extend([
        Routines::compiler_builtins()?,
        Routines::string_moves()?,
        Routines::rawbuf(&Patcher::new(), None)?,
    ]);
    mixed::against_peers(&mut memory, &peers, options)?;
    native::report()?;
    single_sizes(&mut memory, &peers)?;
    distances(&mut memory, [&peers[0], &peers[peers.len() - 1]]);
    // Last, since its 64-byte moves lower some CPUs' clocks for a while.
    mixed::guard_cost(&mut memory, options)
}

pub fn report(options: &Options) -> Result {
    levels::run_patched("kernels", &options.arguments(), &[])?;
    if rawbuf::Cpu::X86_64V4.is_supported() {
        let arguments = [options.arguments(), vec!["--avx2".as_ref()]].concat();
        levels::run_patched("kernels", &arguments, &[AVX2_GLIBC])?;
    }
    Ok(())
}
