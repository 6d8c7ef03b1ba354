//! The verifier: what it checks of a file, and in which order.

use std::collections::HashMap;
use std::path::Path;

use super::cross_check::Finding;
use super::damage::damaged_records;
use super::program::Fault;
use super::prologue::Prologues;
use super::sequence::{Proved, Verdict};
use super::{cross_check, donated, libc, prologue};
use crate::arch::RECORD_LEN;
use crate::decode::decoder::Decoder;
use crate::file::input::Input;
use crate::gates::check::{Checks, Gate};
use crate::model::cpu::{Arch, Cpu};
use crate::model::error::{Error, Refusal, printable};
use crate::model::record::{Class, Content, Record};
use crate::model::report::{Note, Report, State, Stub};
use crate::patch::find::own_stubs;
use crate::patch::kernels::kernel_records;
use crate::patch::part::{Part, Room};

/// Proves that every stub in a file is patched with code that does its work, and checks the
/// promises of kernels, and gates on your own functions. It needs the feature `verify`.
///
/// ```
/// use rawbuf_patcher::{Patcher, Verifier};
///
/// # if !cfg!(target_os = "linux") || rawbuf::patched_level().is_some() { return Ok(()) }
/// # let game = std::fs::read(std::env::current_exe()?)?;
/// assert!(!Verifier::new().verify_bytes(&game)?.failures.is_empty());
///
/// let (patched, _) = Patcher::new().patch_bytes(&game)?;
/// assert_eq!(Verifier::new().verify_bytes(&patched)?.failures, []);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// It remembers the bodies that it has proved, so use one for many files.
///
/// A gate names a function by its symbol, its demangled name, or the end of that name from any
/// `::` on. Parameters and generic arguments may be left out. Every function that matches is checked,
/// and a name that starts with `::` matches only whole names.
#[derive(Clone, Debug, Default)]
pub struct Verifier {
    cpu: Option<Cpu>,
    allow_no_stubs: bool,
    checks: Checks,
    proved: Proved,
}

/// A cache of verdicts, so that equal rooms are checked once.
type Verdicts<'a> = HashMap<(Arch, Record, &'a [u8], usize), Result<Verdict, Fault>>;

impl Verifier {
    /// A verifier that accepts any level, and has no gates.
    pub fn new() -> Self {
        Self::default()
    }

    /// Fails stubs that a CPU of this level cannot run. Wider code behind a guard passes.
    pub fn cpu(&mut self, cpu: Cpu) -> &mut Self {
        self.cpu = Some(cpu);
        self
    }

    /// Accepts a file that has no stubs, which is otherwise an error unless there is a gate or a kernel.
    pub fn allow_no_stubs(&mut self, allow: bool) -> &mut Self {
        self.allow_no_stubs = allow;
        self
    }

    /// Fails unless the loop in `function` handles several items a turn. For a stub, each donor is checked.
    pub fn vectorized(&mut self, function: impl Into<String>) -> &mut Self {
        self.checks.gates.push((Gate::Vectorized, function.into()));
        self
    }

    /// Fails on any call or tail call in `function`.
    pub fn no_calls(&mut self, function: impl Into<String>) -> &mut Self {
        self.checks.gates.push((Gate::NoCalls, function.into()));
        self
    }

    /// Fails if `function`, or anything that it calls, touches writable static or thread-local
    /// data, or if a callee cannot be followed.
    pub fn no_globals(&mut self, function: impl Into<String>) -> &mut Self {
        self.checks.gates.push((Gate::NoGlobals, function.into()));
        self
    }

    /// Fails if `function`, or anything that it calls, allocates or frees, or if a callee cannot be followed.
    pub fn no_alloc(&mut self, function: impl Into<String>) -> &mut Self {
        self.checks.gates.push((Gate::NoAlloc, function.into()));
        self
    }

    /// Fails if `function`, or anything that it calls, panics, aborts or throws, or if a callee cannot
    /// be followed.
    pub fn no_panic(&mut self, function: impl Into<String>) -> &mut Self {
        self.checks.gates.push((Gate::NoPanic, function.into()));
        self
    }

    /// Fails on any instruction in the file above the level of [`cpu`](Self::cpu), or above the baseline,
    /// outside kernels and guarded stubs.
    pub fn whole_file(&mut self, whole: bool) -> &mut Self {
        self.checks.whole_file = whole;
        self
    }

    /// Excuses functions from [`whole_file`](Self::whole_file), and as callees in gates. The pattern is a
    /// name, or a crate or namespace, and a `*` in it stands for any text.
    pub fn allow(&mut self, pattern: impl Into<String>) -> &mut Self {
        self.checks.allowed.push(pattern.into());
        self
    }

    /// The file passes if [`Report::failures`] is empty. An error means it could not be checked.
    pub fn verify(&self, path: impl AsRef<Path>) -> Result<Report, Error> {
        let path = path.as_ref();
        Input::open(path)
            .and_then(|input| self.check(&input.bytes))
            .map_err(|refusal| refusal.in_file(path))
    }

    /// Verifies a file that is in memory. Errors name it `<memory>`.
    pub fn verify_bytes(&self, bytes: &[u8]) -> Result<Report, Error> {
        self.check(bytes).map_err(Refusal::in_memory)
    }

    fn check(&self, bytes: &[u8]) -> Result<Report, Refusal> {
        let found = own_stubs(bytes)?;
        found.require_live_rooms()?;
        let damaged = damaged_records(bytes)?;
        let kernels = kernel_records(bytes)?;
        let promises = kernels.iter().any(|record| !record.promises.is_empty());
        let checks = Checks { floor: self.cpu, promises, ..self.checks.clone() };
        if !self.allow_no_stubs && checks.is_empty() && kernels.is_empty() && damaged.is_empty() {
            found.require_stubs()?;
        }
        let (mut report, mut verdicts) = (found.report(), Verdicts::new());
        report.failures = damaged;
        // Nothing can be proved of a member that is still to be compiled.
        report.warnings.clone_from(&found.warnings);
        report.failures.extend_from_slice(&found.bitcode);
        for part in &found.parts {
            libc::check(part, &mut report)?;
            let limit = self
                .cpu
                .map(|cpu| part.unit.arch.level_among(&found.archs, Some(cpu)))
                .transpose()?;
            let prologues = Prologues::of(part);
            for room in &part.rooms {
                let mut stub = part.describe_room(room);
                if let Err(reason) =
                    check_room(part, room, limit, &mut verdicts, &self.proved, &mut stub).and_then(
                        |()| {
                            let entered = prologue::check_entry(part, room)
                                .and_then(|()| prologues.check(room));
                            entered.inspect_err(|_| stub.proof = None)
                        },
                    )
                {
                    report.failures.push(Note::new(Some(stub.place()), reason));
                }
                report.stubs.push(stub);
            }
            for undefined in &part.undefined {
                let stub = part.describe_undefined(undefined);
                report.failures.push(Note::new(Some(stub.place()), "the symbol is undefined"));
                report.stubs.push(stub);
            }
        }
        for (place, finding) in cross_check::check(&found) {
            match finding {
                Finding::Unread(cause) => {
                    let reason = format!(
                        "not cross-checked, since the second parser cannot read it ({})",
                        printable(cause.as_bytes())
                    );
                    report.left.push(Note::new(place, reason));
                }
                Finding::Disagreement(reason) => report.failures.push(Note::new(place, reason)),
            }
        }
        let findings = checks.run(bytes)?;
        report.passed.extend(findings.passed);
        report.failures.extend(findings.failures);
        report.left.extend(findings.left);
        Ok(report)
    }
}

/// Checks one room and fills in `stub`, or returns the reason why the room fails.
fn check_room<'a>(
    part: &Part<'a>,
    room: &Room<'_>,
    limit: Option<Cpu>,
    verdicts: &mut Verdicts<'a>,
    proved: &Proved,
    stub: &mut Stub,
) -> Result<(), String> {
    let (arch, Record { shape, room: len, content }) = (part.unit.arch, room.record);
    let code = &part.bytes[room.offset..][..usize::from(len) + RECORD_LEN];
    let end = room.fallback_offset();
    let key = (arch, room.record, code, end);
    let verdict = match content {
        Content::Unpatched if stub.name.is_some() => {
            return Err(format!(
                "the stub {} has no donor's function; patch it with --with",
                room.name.unwrap_or_default().escape_debug()
            ));
        }
        Content::Unpatched => return Err(format!("the {shape} is not patched")),
        Content::Donated => verdicts.entry(key).or_insert_with(|| {
            donated::check(
                arch,
                shape,
                &code[..len.into()],
                (shape.class == Class::Body).then_some(end),
            )
        }),
        Content::Level(level) => {
            (stub.state, stub.level) = (State::Patched, Some(level));
            verdicts.entry(key).or_insert_with(|| proved.check(arch, shape, level, code))
        }
    };
    let verdict = verdict.as_ref().map_err(|Fault { offset, problem }| {
        let at = room.address.wrapping_add(*offset as u64);
        match *offset < code.len() {
            true => format!(
                "in the {shape}, `{}` at {at:#x} {problem}",
                Decoder::new(arch, code, room.address).text(at)
            ),
            false => format!("the {shape} {problem}"),
        }
    })?;
    stub.sequence = Some(verdict.description.clone());
    if verdict.declines {
        stub.state = State::Declines;
    }
    match (limit, content) {
        (Some(limit), Content::Level(level)) if !arch.runs(limit, level) => {
            return Err(format!("the {shape} is patched for {level}, which is above {limit}"));
        }
        (Some(limit), _) if verdict.level.is_none_or(|level| !arch.runs(limit, level)) => {
            return Err(format!("it holds {}, which is above {limit}", verdict.description));
        }
        (Some(limit), _) if !stub.extensions.is_empty() => {
            return Err(format!(
                "it uses {}, which is above {limit}",
                stub.extensions.join(" and ")
            ));
        }
        _ => stub.proof = Some(verdict.proof),
    }
    Ok(())
}
