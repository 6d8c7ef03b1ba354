//! Shows what a file holds: its stubs, their code, and its calls to libc.

use std::collections::BTreeMap;
use std::path::Path;

use crate::arch::{self, RECORD_LEN};
use crate::check::analysis::copies;
use crate::check::analysis::lines::Lines;
use crate::check::decode::{BranchTarget, Decoder, Flow, Simd};
use crate::model::cpu::{Arch, Cpu, Levels};
use crate::model::record::{Class, Content, Operation};
use crate::model::report::{Assembly, Line, Report, State, Stub};
use crate::patch::find::{Found, own_stubs};
use crate::patch::part::{Part, Room};
use crate::patch::plan::levels_for;
use crate::patch::planner::Sequences;
use crate::support::error::{Error, Refusal};
use crate::support::file::Input;

/// Lists the stubs in a file. A file without stubs is no error. It needs the feature `decode`.
///
/// ```
/// # let game = std::env::current_exe()?;
/// let report = rawbuf_patcher::Inspector::new().copies(true).inspect(game)?;
/// for call in report.copies.iter().take(10) {
///     println!("{} of {:?} bytes in {:?}", call.routine, call.size, call.symbol);
/// }
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Inspector {
    cpu: Option<Cpu>,
    assembly: bool,
    copies: bool,
}

impl Inspector {
    /// An inspector that lists only the stubs.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the level whose code is shown for a stub that is not patched yet.
    pub fn cpu(&mut self, cpu: Cpu) -> &mut Self {
        self.cpu = Some(cpu);
        self
    }

    /// Also gives each site's and body's [`Assembly`].
    pub fn assembly(&mut self, assembly: bool) -> &mut Self {
        self.assembly = assembly;
        self
    }

    /// Also gives every call to `memcpy`, `memmove` and `memset`, in [`Report::copies`].
    pub fn copies(&mut self, copies: bool) -> &mut Self {
        self.copies = copies;
        self
    }

    /// Reads the file at `path`.
    pub fn inspect(&self, path: impl AsRef<Path>) -> Result<Report, Error> {
        let path = path.as_ref();
        Input::open(path)
            .and_then(|input| self.read(&input.bytes))
            .map_err(|refusal| refusal.in_file(path))
    }

    /// Reads a file that is in memory. Errors name it `<memory>`.
    pub fn inspect_bytes(&self, bytes: &[u8]) -> Result<Report, Error> {
        self.read(bytes).map_err(Refusal::in_memory)
    }

    fn read(&self, bytes: &[u8]) -> Result<Report, Refusal> {
        let found = own_stubs(bytes)?;
        let (mut report, mut sequences) = (found.report(), Sequences::default());
        for part in &found.parts {
            let levels = levels_for(&found, part, self.cpu, false)?;
            let lines = Lines::of(part);
            for room in &part.rooms {
                let mut stub = self.describe(&found, part, room, levels, &mut sequences)?;
                stub.source = lines.as_ref().and_then(|lines| lines.at(room.offset));
                report.stubs.push(stub);
            }
            report
                .stubs
                .extend(part.undefined.iter().map(|undefined| part.describe_undefined(undefined)));
        }
        if self.copies {
            report.copies = copies::find(bytes)?;
        }
        Ok(report)
    }

    fn describe(
        &self,
        found: &Found<'_>,
        part: &Part<'_>,
        room: &Room<'_>,
        levels: Levels,
        sequences: &mut Sequences,
    ) -> Result<Stub, Refusal> {
        let (arch, record) = (part.unit.arch, room.record);
        let held = &part.bytes[room.offset..][..usize::from(record.room) + RECORD_LEN];
        let mut stub = part.describe_room(room);
        let mut after = Some(held);
        match record.content {
            Content::Level(floor) => {
                (stub.state, stub.level) = (State::Patched, Some(floor));
                stub.sequence = Some("code that this release does not write".into());
                for is_exact in [false, true] {
                    let levels = levels_for(found, part, Some(floor), is_exact)?;
                    if let Ok(sequence) = sequences.get(arch, record.shape, record.room, levels)
                        && *sequence.bytes == *held
                    {
                        stub = stub.holding(&sequence.choice, floor);
                        break;
                    }
                }
            }
            Content::Unpatched if record.shape.operation == Operation::User || !self.assembly => {
                after = None
            }
            Content::Unpatched => {
                after = sequences
                    .get(arch, record.shape, record.room, levels)
                    .ok()
                    .map(|sequence| &*sequence.bytes)
            }
            Content::Donated => {}
        }
        stub.assembly = self.assembly.then(|| Assembly {
            before: if record.shape.class == Class::Defined {
                Vec::new()
            } else {
                fallback(part, room)
            },
            after: after.map_or(Vec::new(), |code| {
                reachable(arch, &code[..record.room.into()], room.address)
            }),
            level: stub
                .level
                .or((stub.state == State::Unpatched && after.is_some()).then_some(levels.floor)),
        });
        Ok(stub)
    }
}

fn line(decoder: &mut Decoder<'_>, address: u64) -> Line {
    Line {
        address,
        text: decoder.text(address),
        is_vector: decoder.detailed(address).simd != Simd::None,
    }
}

/// The instructions that control can reach in a room, in order.
fn reachable(arch: Arch, code: &[u8], address: u64) -> Vec<Line> {
    let (mut decoder, mut lines, mut pending) =
        (Decoder::new(arch, code, address), BTreeMap::new(), vec![address]);
    while let Some(at) = pending.pop() {
        if at.wrapping_sub(address) >= code.len() as u64 || lines.contains_key(&at) {
            continue;
        }
        let instruction = decoder.outline(at);
        lines.insert(at, line(&mut decoder, at));
        if let Some(BranchTarget::Direct(target)) = instruction.destination {
            pending.push(target);
        }
        if matches!(instruction.flow, Flow::Next | Flow::Branch | Flow::Call) {
            pending.push(at.wrapping_add(instruction.len as u64));
        }
    }
    lines.into_values().collect()
}

/// What runs unpatched: the jump over the room, and the code from there to the first call.
fn fallback(part: &Part<'_>, room: &Room<'_>) -> Vec<Line> {
    const MOST_LINES: usize = 10;
    let arch = part.unit.arch;
    let mut at = room.address.wrapping_add(room.fallback_offset() as u64);
    let jump = arch::of(arch).jump(room.address, at, false).unwrap_or_default();
    let mut lines = vec![line(&mut Decoder::new(arch, &jump, room.address), room.address)];
    let mut decoder = Decoder::new(arch, &part.bytes[room.offset..], room.address);
    while lines.len() < MOST_LINES && room.record.shape.operation != Operation::Level {
        let instruction = decoder.outline(at);
        lines.push(line(&mut decoder, at));
        if !matches!(instruction.flow, Flow::Next | Flow::Branch) {
            break;
        }
        at = at.wrapping_add(instruction.len as u64);
    }
    lines
}
