//! The command line.

use std::path::PathBuf;

use clap::{Args, CommandFactory, Parser, Subcommand};
use rawbuf::gpu::{BindingOption, VertexFormat};
use rawbuf_patcher::Cpu;

use crate::levels::{PatchOptions, levels};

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
         another --cpu retargets the file.\n\nExamples:\n  rawbuf patch game\n  \
         rawbuf patch libvendor.a --libc -o libfast.a\n\n{EXIT_STATUS}"
    ))]
    Patch(Patch),
    /// Prove that every stub is patched with the right code, and check kernels' promises and gates
    #[command(after_help = format!("A FUNCTION is a symbol, a demangled name, or the end of one from any :: on. Gates may repeat.\n\n\
        Examples:\n  rawbuf verify game --cpu x86-64-v2\n  rawbuf verify game --vectorized physics::integrate\n  \
        rawbuf verify game --whole-file --cpu x86-64-v2 --allow memchr\n\n{EXIT_STATUS}"))]
    Verify(Verify),
    /// Undo --libc on a linked file, which gets back its original bytes
    #[command(after_help = format!(
        "A file that has changed since it was patched, as by strip, is refused and stays as it is.\n\n\
         Example:\n  rawbuf restore server -o server.original\n\n{EXIT_STATUS}"
    ))]
    Restore(Restore),
    /// List a file's stubs and kernels, with where they are and what they hold
    #[command(
        after_help = "Examples:\n  rawbuf inspect game --asm\n  rawbuf inspect libvendor.so --copies | head"
    )]
    Inspect(Inspect),
    /// Print a shader's interface: its buffers' members and offsets, its resources, entry points and constants
    #[command(
        after_help = "Example:\n  glslangValidator -V mesh.vert -o mesh.spv && rawbuf layout mesh.spv"
    )]
    Layout {
        /// WGSL source or a SPIR-V module
        shader: PathBuf,
        #[command(flatten)]
        imports: Imports,
        /// Print one JSON document
        #[arg(long)]
        json: bool,
    },
    /// Write the structs, bindings and constants of shaders as Rust, C, C++ or C#
    #[command(
        after_help = "Examples:\n  rawbuf generate shaders/*.wgsl --lang rust --math glam -o src/shaders.rs\n  rawbuf generate mesh.vert.spv mesh.frag.spv --lang c -o mesh.h"
    )]
    Generate(Generate),
    /// Print rawbuf.h, which gives C and C++ the stubs
    #[command(after_help = "Example:\n  rawbuf header > rawbuf.h")]
    Header,
    /// Print a script that completes rawbuf's arguments
    #[command(
        after_help = "Example:\n  rawbuf completions bash > ~/.local/share/bash-completion/completions/rawbuf"
    )]
    Completions {
        /// The shell that is to read it
        shell: clap_complete::Shell,
    },
    /// Print the manual page
    #[command(after_help = "Example:\n  rawbuf man | man -l -")]
    Man,
}

#[derive(Args)]
pub struct Patch {
    #[command(flatten)]
    pub inputs: Inputs,
    /// Write the result here, and leave the one input as it is
    #[arg(short, long, value_name = "OUT")]
    pub output: Option<PathBuf>,
    #[command(flatten)]
    pub options: PatchOptions,
    /// Let --libc grow a file with appended data, which the program must find by its offset alone, or from the end alone
    #[arg(long)]
    pub allow_appended_data: bool,
    /// Report what would be done, and write nothing
    #[arg(long)]
    pub dry_run: bool,
}

#[derive(Args)]
pub struct Restore {
    /// Executables or shared libraries
    #[arg(required = true, value_name = "FILE")]
    pub files: Vec<PathBuf>,
    /// Write the result here, and leave the one input as it is
    #[arg(short, long, value_name = "OUT")]
    pub output: Option<PathBuf>,
    /// Print the report as JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct Verify {
    #[command(flatten)]
    pub inputs: Inputs,
    /// Fail code that a CPU of this level could reach and not run
    #[arg(long, value_name = "LEVEL", value_parser = levels())]
    pub cpu: Option<Cpu>,
    /// Fail unless this function's loop handles several items a turn
    #[arg(long, value_name = "FUNCTION")]
    pub vectorized: Vec<String>,
    /// Fail on any call or tail call in this function
    #[arg(long, value_name = "FUNCTION")]
    pub no_calls: Vec<String>,
    /// Fail if this function or a callee touches writable static or thread-local data
    #[arg(long, value_name = "FUNCTION")]
    pub no_globals: Vec<String>,
    /// Fail if this function or a callee allocates or frees
    #[arg(long, value_name = "FUNCTION")]
    pub no_alloc: Vec<String>,
    /// Fail if this function or a callee panics, aborts or throws
    #[arg(long, value_name = "FUNCTION")]
    pub no_panic: Vec<String>,
    /// Fail on any instruction above --cpu, or above the baseline, outside kernels and guarded stubs
    #[arg(long)]
    pub whole_file: bool,
    /// Excuse this function, crate or namespace from --whole-file, and as a callee; * stands for any text
    #[arg(long, value_name = "PATTERN")]
    pub allow: Vec<String>,
}

#[derive(Args)]
pub struct Inspect {
    /// An object, archive (.a, .rlib), executable or shared library
    pub file: PathBuf,
    /// Show each stub's code, before and after patching, and each kernel's
    #[arg(long)]
    pub asm: bool,
    /// The level whose code is shown for a stub that is not patched [default: the file's baseline]
    #[arg(long, value_name = "LEVEL", value_parser = levels())]
    pub cpu: Option<Cpu>,
    /// List the functions that call memcpy, memmove or memset, largest sizes first
    #[arg(long)]
    pub copies: bool,
    /// Write a page with all of this, and a search
    #[arg(long, value_name = "OUT")]
    pub html: Option<PathBuf>,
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

/// One page, with a section for each command.
pub fn manual() -> String {
    let (mut program, mut page) = (Arguments::command().disable_help_subcommand(true), Vec::new());
    program.build();
    let mut render = || {
        let man = clap_mangen::Man::new(program.clone());
        man.render_title(&mut page)?;
        man.render_name_section(&mut page)?;
        man.render_synopsis_section(&mut page)?;
        man.render_options_section(&mut page)?;
        for command in program.get_subcommands() {
            let (man, mut part) = (clap_mangen::Man::new(command.clone()), Vec::new());
            man.render_synopsis_section(&mut part)?;
            man.render_description_section(&mut part)?;
            man.render_options_section(&mut part)?;
            let part = String::from_utf8_lossy(&part).replace(".SH ", ".SS ");
            page.extend(
                format!(".SH \"RAWBUF {}\"\n{part}", command.get_name().to_uppercase()).bytes(),
            );
        }
        page.extend(
            format!(".SH \"EXIT STATUS\"\n{}\n", EXIT_STATUS.trim_start_matches("Exit status: "))
                .bytes(),
        );
        std::io::Result::Ok(())
    };
    render().expect("a Vec takes every write");
    String::from_utf8_lossy(&page).into_owned()
}

#[derive(clap::Args)]
pub struct Generate {
    /// WGSL sources or SPIR-V modules
    #[arg(required_unless_present = "named")]
    pub shaders: Vec<PathBuf>,
    /// Add a shader under another name than its file's
    #[arg(long = "as", num_args = 2, value_names = ["NAME", "SHADER"])]
    pub named: Vec<PathBuf>,
    /// The language to write
    #[arg(long)]
    pub lang: Language,
    /// Whose vectors and matrices the code uses; glm is for C++, and the others for Rust
    #[arg(long, default_value = "rawbuf")]
    pub math: Math,
    /// Add bind groups for wgpu to the Rust
    #[arg(long)]
    pub wgpu: bool,
    /// Have every Rust struct also derive this
    #[arg(long, value_name = "PATH")]
    pub derive: Vec<String>,
    /// Add the merged layout of these shaders
    #[arg(long, value_name = "NAME=SHADER,SHADER", value_parser = name_and_shaders)]
    pub pipeline: Vec<(String, Vec<String>)>,
    /// Say what a shader cannot about a resource: dynamic, filtering, non-filtering, or the count of an open array
    #[arg(long, value_name = "RESOURCE=OPTION", value_parser = resource_and_option)]
    pub binding: Vec<(String, BindingOption)>,
    /// Write a rule for Make or Ninja that lists the shaders and their imports
    #[arg(long, value_name = "FILE", requires = "output")]
    pub depfile: Option<PathBuf>,
    /// Store a vertex input in a format such as snorm16x4; INPUT is its name, or STRUCT.NAME
    #[arg(long, value_name = "INPUT=FORMAT", value_parser = input_and_format)]
    pub vertex_format: Vec<(String, VertexFormat)>,
    /// Write this file, and not standard output
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    #[command(flatten)]
    pub imports: Imports,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Language {
    Rust,
    C,
    Cpp,
    Csharp,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Math {
    Rawbuf,
    Glam,
    Mint,
    Nalgebra,
    Glm,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Source {
    Glsl,
    Hlsl,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Offsets {
    Naga,
    Spec,
}

#[derive(clap::Args)]
pub struct Imports {
    /// A folder of WGSL modules; for WESL, the one that holds the shader is `package::`. A file picks that module among
    /// several with its import path
    #[arg(short = 'I', long, value_name = "FOLDER")]
    pub include: Vec<PathBuf>,
    /// The folder of a package that WESL imports as `NAME::`
    #[arg(long, value_name = "NAME=FOLDER", value_parser = name_and_folder)]
    pub package: Vec<(String, PathBuf)>,
    /// Define a name for conditions, as true, or as the given boolean or integer
    #[arg(short = 'D', long, value_name = "NAME[=VALUE]")]
    pub define: Vec<String>,
    /// The language of SPIR-V that does not show its own
    #[arg(long, value_name = "LANGUAGE")]
    pub source: Option<Source>,
    /// Whose offsets to take where naga and the WGSL specification differ
    #[arg(long, value_name = "WHOSE")]
    pub offsets: Option<Offsets>,
}

fn name_and_shaders(text: &str) -> Result<(String, Vec<String>), &'static str> {
    let (name, shaders) = text.split_once('=').ok_or("it has no `=`")?;
    Ok((name.into(), shaders.split(',').map(String::from).collect()))
}

fn resource_and_option(text: &str) -> Result<(String, BindingOption), &'static str> {
    let (resource, option) = text.split_once('=').ok_or("it has no `=`")?;
    let option = match option {
        "dynamic" => BindingOption::DynamicOffset,
        "filtering" | "non-filtering" => BindingOption::Filtering(option == "filtering"),
        count => BindingOption::Count(
            count
                .parse()
                .map_err(|_| "the options are dynamic, filtering, non-filtering and a count")?,
        ),
    };
    Ok((resource.into(), option))
}

fn input_and_format(text: &str) -> Result<(String, VertexFormat), String> {
    let (input, format) = text.split_once('=').ok_or("it has no `=`")?;
    Ok((input.into(), format.parse().map_err(|error: rawbuf::Error| error.to_string())?))
}

fn name_and_folder(text: &str) -> Result<(String, PathBuf), &'static str> {
    text.split_once('=').map(|(name, folder)| (name.into(), folder.into())).ok_or("it has no `=`")
}
