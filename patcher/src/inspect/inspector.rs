//! Shows what a file holds: its stubs, their code, and its calls to libc.

use std::path::Path;

use super::lines::Lines;
use super::{copies, kernels};
use crate::arch::RECORD_LEN;
use crate::file::input::Input;
use crate::model::cpu::{Cpu, Levels};
use crate::model::error::{Error, Refusal};
use crate::model::record::{Content, Operation};
use crate::model::report::{Listing, Report, State, Stub};
use crate::patch::find::{Found, own_stubs};
use crate::patch::part::{Part, Room};
use crate::patch::plan::levels_for;
use crate::patch::planner::Sequences;

/// Lists the stubs and the kernels in a file. A file without any is no error. It needs the feature `inspect`.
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
    /// An inspector that lists only the stubs and the kernels.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the level whose code is shown for a stub that is not patched yet.
    pub fn cpu(&mut self, cpu: Cpu) -> &mut Self {
        self.cpu = Some(cpu);
        self
    }

    /// Also gives each site's and body's [`assembly`](Stub::assembly), and each kernel's code.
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
        report.kernels = kernels::list(bytes, self.assembly)?;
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
        if self.assembly {
            let level = stub
                .level
                .or((stub.state == State::Unpatched && after.is_some()).then_some(levels.floor));
            let after = after.map_or(&[][..], |code| &code[..record.room.into()]);
            stub.listing = Some(Listing::new(part, room, after, level));
        }
        Ok(stub)
    }
}
