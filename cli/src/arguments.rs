//! The command line.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand};
use rawbuf_patcher::Cpu;

const EXIT_STATUS: &str = "Exit status: 0 done, 1 a file was refused or a check failed, 2 usage.";

/// Rewrites rawbuf's stubs in compiled files with tuned machine code.
#[derive(Parser)]
#[command(name = "rawbuf", version, after_help = EXIT_STATUS)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Write tuned sequences into the stubs of objects, archives, executables or shared libraries
    #[command(after_help = format!(
        "Each file is replaced atomically, or stays as it was. Patching again changes nothing, and \
         another --cpu retargets the file.\n\nExamples:\n  rawbuf patch game --cpu x86-64-v3\n  \
         rawbuf patch libvendor.a --libc -o libfast.a\n\n{EXIT_STATUS}"
    ))]
    Patch(Patch),
    /// Check that every stub is patched and holds the right code
    #[command(after_help = format!("Example:\n  rawbuf verify game --cpu x86-64-v2\n\n{EXIT_STATUS}"))]
    Verify(Verify),
    /// List a file's stubs, with where they are and what they hold
    Inspect(Inspect),
    /// Print a shader's buffer layouts: members, offsets, wasted bytes, and a picture of the rows
    #[command(
        after_help = "Example:\n  glslangValidator -V mesh.vert -o mesh.spv && rawbuf layout mesh.spv"
    )]
    Layout {
        /// WGSL source or a SPIR-V module
        shader: PathBuf,
    },
    /// Print rawbuf.h, which gives C and C++ the stubs
    #[command(after_help = "Example:\n  rawbuf header > rawbuf.h")]
    Header,
}

#[derive(Args)]
pub struct Patch {
    #[command(flatten)]
    pub inputs: Inputs,
    /// Write the result here, and leave the one input as it is
    #[arg(short, long, value_name = "OUT")]
    pub output: Option<PathBuf>,
    /// x86-64, x86-64-v2, x86-64-v3, armv8-a or native [default: the file's baseline]
    #[arg(long, value_name = "LEVEL")]
    pub cpu: Option<Cpu>,
    /// Also lead memcpy, memmove and memset to kernels, in code that never heard of rawbuf
    #[arg(long)]
    pub libc: bool,
    /// Take this object's functions for the stubs and undefined symbols of the same names; may repeat
    #[arg(long, value_name = "DONOR")]
    pub with: Vec<PathBuf>,
    /// Report what would be done, and write nothing
    #[arg(long)]
    pub dry_run: bool,
}

#[derive(Args)]
pub struct Verify {
    #[command(flatten)]
    pub inputs: Inputs,
    /// Fail code above this level: x86-64, x86-64-v2, x86-64-v3, armv8-a or native
    #[arg(long, value_name = "LEVEL")]
    pub cpu: Option<Cpu>,
}

#[derive(Args)]
pub struct Inspect {
    /// An object, archive (.a, .rlib), executable or shared library
    pub file: PathBuf,
    /// Print the report as JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct Inputs {
    /// Objects, archives (.a, .rlib), executables or shared libraries
    #[arg(required = true, value_name = "FILE")]
    pub files: Vec<PathBuf>,
    /// Accept a file that has no stubs
    #[arg(long)]
    pub allow_no_stubs: bool,
    /// Print the report as JSON
    #[arg(long)]
    pub json: bool,
}
