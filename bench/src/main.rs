//! Prints the tables of docs/performance.md.

mod allocator;
mod arm;
mod arrays;
mod buffers;
mod compile_time;
mod development;
mod gpu;
mod interop;
mod kernels;
mod levels;
mod libc;
#[cfg(target_arch = "x86_64")]
mod loops;
mod measure;
mod packing;
mod patcher;
mod scene;
mod shell;
mod sites;
mod stage;
mod staging;
mod table;
mod threads;
mod uniform;
mod verifier;
#[cfg(feature = "wgpu")]
mod wgpu_frames;

use std::path::PathBuf;

use clap::{Parser, ValueEnum};

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Measures rawbuf beside its peers, and prints Markdown tables.
#[derive(Parser)]
struct Arguments {
    /// The suites to run [default: all]
    suites: Vec<Suite>,
    /// Run as one level's patched copy, for another copy that started it
    #[arg(long, hide = true)]
    worker: bool,
    /// For `scene`: draw its speed against the share that moves, into this SVG file
    #[arg(long, value_name = "FILE")]
    plot: Option<PathBuf>,
    #[command(flatten)]
    kernels: kernels::Options,
}

#[derive(Clone, Copy, ValueEnum)]
enum Suite {
    /// The whole frame of examples/scene, against the same frame by hand
    Scene,
    /// Sites, guarded and exact, against core::ptr
    Sites,
    /// Called kernels and inline sites, against glibc, musl, llvm-libc and rep movsb
    Kernels,
    /// A sized thunk, the scans, and whole programs on musl and glibc; needs musl-gcc and pip
    Libc,
    /// Instruction counts on AArch64, against glibc; needs aarch64-linux-gnu-gcc and qemu-aarch64
    Arm,
    /// The patcher's own speed
    Patcher,
    /// verify, and inspect --copies against objdump
    Verifier,
    /// Checked access, gathers and long copies, against other crates
    Buffers,
    /// Parsing against zerocopy, and shared memory against a plain copy
    Interop,
    /// Shader structs and parameters, against bytemuck, crevice and encase
    Gpu,
    /// Whole frames into cold memory, against a hand-padded loop, crevice and encase
    Staging,
    /// An array that sends only its changes, against sending all of a Vec
    Arrays,
    /// Arrays and whole frames on wgpu, against write_buffer and StagingBelt; needs a Vulkan driver
    #[cfg(feature = "wgpu")]
    Wgpu,
    /// Encoding in development builds, against encase, and building a wide struct
    Development,
    /// Loops with #[kernel], against the plain function, multiversion and archmage
    #[cfg(target_arch = "x86_64")]
    Loops,
    /// Conversions to the GPU's formats, against plain loops, half, meshopt, garb and libyuv
    Packing,
    /// The ring, frames, columns and jobs, against rtrb, bbqueue, triple_buffer, soa-rs and rayon
    Threads,
    /// The generator, the derive against those of crevice and encase, and the patcher as a build dependency
    CompileTime,
}

fn main() -> Result {
    let Arguments { mut suites, worker, plot, kernels } = Arguments::parse();
    if cfg!(debug_assertions) {
        return Err("build the benchmark with --release".into());
    }
    if suites.is_empty() {
        suites = Suite::value_variants().to_vec();
    }
    for suite in suites {
        match (suite, worker) {
            (Suite::Scene, _) => scene::report(plot.as_deref())?,
            (Suite::Sites, true) => sites::measure(),
            (Suite::Sites, false) => sites::report()?,
            (Suite::Buffers, _) => buffers::report()?,
            (Suite::Interop, _) => interop::report()?,
            (Suite::Arm, _) => arm::report()?,
            (Suite::Verifier, _) => verifier::report()?,
            (Suite::Packing, _) => packing::report()?,
            (Suite::Threads, _) => threads::report()?,
            (Suite::Libc, _) => libc::report()?,
            (Suite::Patcher, true) => patcher::patch_input()?,
            (Suite::Patcher, false) => patcher::report()?,
            (Suite::Kernels, true) => kernels::measure(&kernels)?,
            (Suite::Kernels, false) => kernels::report(&kernels)?,
            (Suite::Gpu, _) => gpu::report()?,
            (Suite::Staging, true) => staging::measure()?,
            (Suite::Staging, false) => staging::report()?,
            (Suite::Arrays, _) => arrays::report()?,
            #[cfg(feature = "wgpu")]
            (Suite::Wgpu, _) => wgpu_frames::report()?,
            #[cfg(target_arch = "x86_64")]
            (Suite::Loops, _) => loops::report(),
            (Suite::Development, _) => development::report()?,
            (Suite::CompileTime, _) => compile_time::report()?,
        }
    }
    Ok(())
}
