//! The record that each variant of a kernel carries, as docs/site-record.md specifies it.

use memchr::memmem;

use super::cpu::{Arch, Cpu};
use super::error::{ErrorKind, Refusal, printable};

/// `nop dword ptr [rax + word]`, whose displacement is one word of the record.
const NOP: [u8; 3] = [0x0f, 0x1f, 0x80];
const WORD_LEN: usize = NOP.len() + 4;
const START: [u8; 6] = [NOP[0], NOP[1], NOP[2], b'r', b'k', 0xf5];
const VERSION: u32 = 1;

/// In the order of their bits.
const PROMISES: [&str; 4] = ["vectorized", "no_alloc", "no_panic", "no_globals"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    /// It runs only on CPUs that were found to have this level.
    Wide(Cpu),
    /// It runs on every CPU that the program does, and was compiled for this level.
    Baseline(Cpu),
    /// It has a loop that a compiler vectorizes if it tries at all.
    Probe,
    /// It finds the CPU's level.
    Detection,
}

#[derive(Clone)]
pub(crate) struct KernelRecord {
    pub role: Role,
    pub promises: Vec<&'static str>,
    /// The name and the `file:line` are empty in a probe, and in the library's own routines.
    pub name: String,
    pub source: String,
}

/// Returns each record in some code, with its offset.
pub(crate) fn records_in(arch: Arch, code: &[u8]) -> Result<Vec<(usize, KernelRecord)>, Refusal> {
    let starts = memmem::find_iter(code, &START).filter(|_| arch == Arch::X86_64);
    starts.filter_map(|at| Some(parse(&code[at..])?.map(|record| (at, record)))).collect()
}

/// Returns `None` if the bytes only start like a record.
fn parse(code: &[u8]) -> Option<Result<KernelRecord, Refusal>> {
    let mut words = code
        .as_chunks::<WORD_LEN>()
        .0
        .iter()
        .map_while(|nop| nop.strip_prefix(&NOP)?.first_chunk::<4>());
    let mut next = || words.next().map(|word| u32::from_le_bytes(*word));
    let (version, description, check) = (next()? >> 24, next()?, next()?);
    if check != !description {
        return None;
    }
    let [role, promises, ..] = description.to_le_bytes();
    let level = Arch::X86_64.levels().get(usize::from(role & 0xf).wrapping_sub(1)).copied();
    let role = match (role >> 4, level) {
        (0, Some(level)) => Some(Role::Wide(level)),
        (1, Some(level)) => Some(Role::Baseline(level)),
        (2, None) => Some(Role::Probe),
        (3, None) => Some(Role::Detection),
        _ => None,
    };
    let Some(role) = role.filter(|_| version == VERSION && promises >> PROMISES.len() == 0) else {
        let cause = format!(
            "it has a kernel from a newer release of rawbuf, in format version {version}; this one reads version {VERSION}"
        );
        return Some(Err(Refusal::new(ErrorKind::NewerRecord, cause)));
    };
    let len = (description >> 16) as usize;
    let text: Vec<u8> = words.flatten().copied().take(len).collect();
    if text.len() < len {
        return Some(Err(Refusal::malformed("a kernel's record is cut short")));
    }
    let mut parts = text.splitn(2, |byte| *byte == 0).map(printable);
    let (name, source) = (parts.next().unwrap_or_default(), parts.next().unwrap_or_default());
    let promised = PROMISES.into_iter().enumerate().filter(|(bit, _)| promises >> bit & 1 == 1);
    Some(Ok(KernelRecord {
        role,
        promises: promised.map(|(_, name)| name).collect(),
        name,
        source,
    }))
}
