//! Reading back what a file holds.

use std::path::Path;

use crate::cpu::Cpu;
use crate::error::{Error, Refusal};
use crate::file::Input;
use crate::find::{Found, Wanted, find};
use crate::plan::Sequences;
use crate::record::Content;
use crate::report::{Note, Report};

/// Lists the stubs in a file, with their states. A file without stubs is no error.
pub fn inspect(path: impl AsRef<Path>) -> Result<Report, Error> {
    let report = Verifier::new().allow_no_stubs(true).verify(path)?;
    Ok(Report { failures: Vec::new(), ..report })
}

/// Checks that every stub in a file is patched, and holds the sequence for the level it records.
///
/// ```no_run
/// let report = rawbuf_patcher::Verifier::new().verify("target/release/game")?;
/// assert!(report.failures.is_empty(), "{:?}", report.failures);
/// # Ok::<(), rawbuf_patcher::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Verifier {
    cpu: Option<Cpu>,
    allow_no_stubs: bool,
}

impl Verifier {
    /// A verifier that accepts any level.
    pub fn new() -> Self {
        Self::default()
    }

    /// Fails stubs that a CPU of this level cannot run.
    pub fn cpu(&mut self, cpu: Cpu) -> &mut Self {
        self.cpu = Some(cpu);
        self
    }

    /// Accepts a file that has no stubs, which is otherwise an error.
    pub fn allow_no_stubs(&mut self, allow: bool) -> &mut Self {
        self.allow_no_stubs = allow;
        self
    }

    /// The file passes if [`Report::failures`] is empty. An error means it could not be checked.
    pub fn verify(&self, path: impl AsRef<Path>) -> Result<Report, Error> {
        let path = path.as_ref();
        Input::open(path)
            .and_then(|input| {
                self.check(&find(
                    &input.bytes,
                    Wanted { libc: false, donors: &Default::default() },
                )?)
            })
            .map_err(|refusal| refusal.in_file(path))
    }

    fn check(&self, found: &Found<'_>) -> Result<Report, Refusal> {
        if !self.allow_no_stubs {
            found.require_stubs()?;
        }
        let mut report = found.report();
        let mut sequences = Sequences::default();
        for part in &found.parts {
            let limit = self
                .cpu
                .map(|cpu| part.unit.arch.level_among(&found.archs, Some(cpu)))
                .transpose()?;
            for room in &part.rooms {
                let mut stub = part.describe_room(room);
                let shape = room.record.shape;
                let failure = match room.record.content {
                    Content::Donated => None,
                    Content::Unpatched => Some(format!("the {shape} is not patched")),
                    Content::Level(level) => {
                        let sequence = sequences
                            .get(part.unit.arch, shape, room.record.room, level)
                            .map_err(|refusal| refusal.at(stub.place()))?;
                        stub = stub.holding(&sequence.choice, level);
                        if !part.bytes[room.offset..].starts_with(&sequence.bytes) {
                            stub.sequence = Some("unknown code".into());
                            Some(format!(
                                "the {shape} does not hold the sequence for {level}; patch the file again"
                            ))
                        } else {
                            limit.filter(|limit| !part.unit.arch.runs(*limit, level)).map(|limit| {
                                format!(
                                    "the {shape} is patched for {level}, which is above {limit}"
                                )
                            })
                        }
                    }
                };
                report.failures.extend(failure.map(|reason| Note::new(Some(stub.place()), reason)));
                report.stubs.push(stub);
            }
            for undefined in &part.undefined {
                let stub = part.describe_undefined(undefined);
                report.failures.push(Note::new(Some(stub.place()), "the symbol is undefined"));
                report.stubs.push(stub);
            }
        }
        Ok(report)
    }
}
