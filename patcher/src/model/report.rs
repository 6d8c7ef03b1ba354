//! What the patcher found and did, as plain data.

use std::fmt;

use crate::model::cpu::Cpu;
use crate::model::record::Operation;

/// The stubs of one file, and what else its user should know.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Report {
    /// What the file is, such as `ELF x86-64 executable`.
    pub format: String,
    /// The stubs: after patching, in their new state.
    pub stubs: Vec<Stub>,
    /// What was left alone, and why.
    pub left: Vec<Note>,
    /// What could still keep the patch from the finished program.
    pub warnings: Vec<Note>,
    /// What verification found wrong.
    pub failures: Vec<Note>,
    /// The checks on the user's functions (the gates) that passed, each with its evidence.
    pub passed: Vec<Note>,
    /// The calls to libc, largest first, if the inspector was asked for them.
    pub copies: Vec<LibcCall>,
    /// The kernels, if an inspector made the report.
    pub kernels: Vec<Kernel>,
    /// Whether patching changed the bytes or, in a dry run, would change them.
    pub changed: bool,
}

/// One stub.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Stub {
    /// Which edit applies to it.
    pub edit: Edit,
    /// What it does.
    pub operation: Operation,
    /// Its fixed size in bytes; `None` for a run-time length.
    pub size: Option<usize>,
    /// The name of a user's stub.
    pub name: Option<String>,
    /// Whether it is patched.
    pub state: State,
    /// The level that it is patched for, which is a floor. For donors' functions, the level that they
    /// need of every CPU.
    pub level: Option<Cpu>,
    /// What a donor's function needs of every CPU besides that level, such as `AES`.
    pub extensions: Vec<&'static str>,
    /// The sequence in words or, if the stub declines, the reason.
    pub sequence: Option<String>,
    /// The bytes reserved for the sequence.
    pub room: usize,
    /// The names of the universal file's slice and the archive member that hold it, if any.
    pub member: Option<String>,
    /// The symbol of the function around it, or its own. Not demangled.
    pub symbol: Option<String>,
    /// The section that holds it.
    pub section: Option<String>,
    /// The room's address in a linked file; in an object, its offset in the section.
    pub address: Option<u64>,
    /// The room's offset in the input file. `None` for a symbol that is undefined there.
    pub offset: Option<u64>,
    /// How the file reaches a symbol that is undefined in the input.
    pub references: Option<References>,
    /// The source position as `file:line`. Only an inspector sets it, where the file has DWARF.
    pub source: Option<String>,
    /// What a verifier proved, if the stub passed.
    pub proof: Option<Proof>,
    pub(crate) listing: Option<Listing>,
}

/// The code from which a stub's [`Assembly`] is made.
#[derive(Clone, Debug)]
pub(crate) struct Listing {
    pub arch: super::cpu::Arch,
    pub address: u64,
    /// The address and the first bytes of the fallback. A body that was added has none.
    pub fallback: Option<(u64, Box<[u8]>)>,
    pub after: Box<[u8]>,
    pub level: Option<Cpu>,
}

/// How much of a stub's behaviour is proved.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Proof {
    /// The stub has one size, and is proved correct for all addresses and contents.
    Exact,
    /// The stub is proved correct for every length up to this one, and for a sample of longer ones.
    UpTo(u64),
    /// It compares or searches. Its form is proved, and its answers are tested: an interpreter runs
    /// it beside a plain loop, on cases that take every branch both ways.
    Tested,
    /// It is a donor's function, so only its form is checked and not what it computes.
    Form,
}

/// A stub's code.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Assembly {
    /// Unpatched: the jump over the room, and the start of the fallback. Empty for an added body.
    pub before: Vec<Line>,
    /// What the room holds or, if it is not patched yet, would hold.
    pub after: Vec<Line>,
    /// The level of `after`.
    pub level: Option<Cpu>,
}

/// One instruction.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Line {
    /// The instruction's address, counted like [`Stub::address`].
    pub address: u64,
    /// In Intel's or Arm's syntax.
    pub text: String,
    /// Whether it uses a vector register.
    pub is_vector: bool,
    /// In a kernel, whether it lies in the widest vector loop.
    pub is_in_vector_loop: bool,
    /// In a kernel, the line of the kernel's file that it comes from, if the file has DWARF.
    pub source_line: Option<u32>,
}

/// A function with `#[rawbuf::kernel]`. A generic one is listed for each set of its arguments.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Kernel {
    /// The function's name, without its path.
    pub name: String,
    /// Where it is declared, as `file:line`.
    pub source: String,
    /// Its promises, such as `vectorized`.
    pub promises: Vec<&'static str>,
    /// Its code for each level, from the baseline up.
    pub variants: Vec<Variant>,
}

/// A kernel's code for one level.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Variant {
    /// The level that it is compiled for.
    pub level: Cpu,
    /// Where it starts, counted like [`Stub::address`].
    pub address: u64,
    /// How many bytes its widest vector loop handles at a time, if it has one.
    pub width: Option<usize>,
    /// The instructions that can run, if the inspector was asked for assembly.
    pub code: Vec<Line>,
}

/// A call to one of libc's three routines.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct LibcCall {
    /// `memcpy`, `memmove` or `memset`.
    pub routine: &'static str,
    /// The length, where it is evidently a constant.
    pub size: Option<u64>,
    /// How it reaches the routine.
    pub via: Via,
    /// Whether the call is a jump in tail position.
    pub is_tail_call: bool,
    /// The archive member that holds the call, in the form of [`Stub::member`].
    pub member: Option<String>,
    /// The caller's symbol, if it has one. Not demangled.
    pub symbol: Option<String>,
    /// Where the caller starts.
    pub function_address: u64,
    /// Where the call is.
    pub address: u64,
}

/// How a call finds its callee.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Via {
    /// It names the callee, or a linker's stub for it.
    Direct,
    /// It names a slot of the global offset table, or of the import table.
    Got,
    /// The address was loaded earlier.
    Register,
}

impl Via {
    /// The name that reports use.
    pub fn name(self) -> &'static str {
        match self {
            Self::Direct => "direct",
            Self::Got => "got",
            Self::Register => "register",
        }
    }
}

/// The ways of patching a stub.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Edit {
    /// The sequence is written into room that is inlined in the caller.
    Site,
    /// A kernel is written into a stub function's room.
    Body,
    /// An undefined stub symbol gets a body.
    Define,
    /// One of libc's routines is redirected to a kernel.
    Libc,
    /// A donor's function is written into a stub's room, or defines a symbol.
    With,
}

/// Whether a stub is patched.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum State {
    /// As compiled: it works, through its fallback.
    Unpatched,
    /// A symbol that has no body yet.
    Undefined,
    /// It holds a sequence.
    Patched,
    /// Patched, and still using its fallback, because no sequence is faster at its level.
    Declines,
}

/// How often an object reaches a stub symbol in each way.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct References {
    /// Direct calls.
    pub calls: usize,
    /// Calls through the global offset table.
    pub got_calls: usize,
    /// Tail jumps, direct or through the table.
    pub tail_jumps: usize,
    /// Loads of the address into a register.
    pub address_loads: usize,
    /// Pointers in data.
    pub data_pointers: usize,
    /// How many of the calls are replaced by an inline copy.
    pub replaced: usize,
    /// How many of the calls and tail jumps go to a thunk for their constant length.
    pub sized: usize,
}

/// A remark about a part of a file.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Note {
    /// The member, function or symbol; `None` for the whole file.
    pub place: Option<String>,
    /// What is the matter, and what to do.
    pub reason: String,
}

impl Note {
    pub(crate) fn new(place: Option<String>, reason: impl Into<String>) -> Self {
        Self { place, reason: reason.into() }
    }
}

impl fmt::Display for Note {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(place) = &self.place {
            write!(f, "{place}: ")?;
        }
        f.write_str(&self.reason)
    }
}

impl Stub {
    /// Where it is, such as `util.o: stage at .text 0x40`.
    pub fn place(&self) -> String {
        let member = self.member.as_ref().map(|member| format!("{member}:"));
        let address = self.address.map(|address| match &self.section {
            Some(section) => format!("at {section} {address:#x}"),
            None => format!("at {address:#x}"),
        });
        [member, self.symbol.clone(), address].into_iter().flatten().collect::<Vec<_>>().join(" ")
    }
}

impl Edit {
    /// The name that reports use.
    pub fn name(self) -> &'static str {
        match self {
            Self::Site => "site",
            Self::Body => "body",
            Self::Define => "define",
            Self::Libc => "libc",
            Self::With => "with",
        }
    }
}

impl State {
    /// The name that reports use.
    pub fn name(self) -> &'static str {
        match self {
            Self::Unpatched => "unpatched",
            Self::Undefined => "undefined",
            Self::Patched => "patched",
            Self::Declines => "declines",
        }
    }
}
