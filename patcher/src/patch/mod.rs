//! Runs the phases: `find`, `plan` and `apply`, and then writes the file.
//!
//! The phases say what happens when, and `edits` says how. `part` and `planner` hold what passes between them.

mod apply;
pub(crate) mod edits;
pub(crate) mod find;
pub(crate) mod kernels;
pub(crate) mod part;
pub(crate) mod plan;
pub(crate) mod planner;

use std::path::{Path, PathBuf};

use crate::file::destination::Destination;
use crate::file::input::Input;
use crate::format::splice::Output;
use crate::model::cpu::Cpu;
use crate::model::error::{Error, ErrorKind, Refusal};
use crate::model::report::{Note, Report};
use apply::apply;
use edits::donor::{DonorFile, Donors};
use edits::libc::restore::restored;
use find::{Wanted, find};
use plan::{MOST_UNUSED, plan};

/// Patches files.
///
/// The result depends only on the input and the settings. Patching again changes nothing, and
/// patching for another level gives what patching the original would have.
///
/// ```
/// use rawbuf_patcher::{Patcher, State};
///
/// # if !cfg!(target_os = "linux") || rawbuf::patched_level().is_some() { return Ok(()) }
/// # let (game, folder) = (std::env::current_exe()?, tempfile::tempdir()?);
/// # let output = folder.path().join("game");
/// let report = Patcher::new().patch_to(game, &output)?;
/// assert!(report.changed && report.stubs.iter().all(|stub| stub.state != State::Unpatched));
/// assert!(!Patcher::new().patch(&output)?.changed);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Patcher {
    pub(crate) cpu: Option<Cpu>,
    pub(crate) exact: bool,
    pub(crate) libc: bool,
    pub(crate) donors: Vec<DonorFile>,
    /// The link hook sets this to a copy of a stripped file that still has its symbols.
    pub(crate) unstripped: Option<PathBuf>,
    dry_run: bool,
    allow_no_stubs: bool,
    allow_appended_data: bool,
}

impl Patcher {
    /// A patcher whose output runs on every CPU of each file's architecture, and uses what each has.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the floor: the level that every CPU which runs the file must have. Wider code is still used
    /// where the CPU has it. In a universal file, other architectures get their baselines.
    pub fn cpu(&mut self, cpu: Cpu) -> &mut Self {
        self.cpu = Some(cpu);
        self
    }

    /// Writes the code of the floor alone, with no guard and nothing wider.
    pub fn exact(&mut self, exact: bool) -> &mut Self {
        self.exact = exact;
        self
    }

    /// Also redirects `memcpy`, `memmove` and `memset` to kernels, in code that does not use
    /// rawbuf, and on musl `memcmp`, `bcmp`, `strlen` and `memchr` too.
    pub fn libc(&mut self, libc: bool) -> &mut Self {
        self.libc = libc;
        self
    }

    /// Adds a donor: an object file, or an archive of them. Each of its global functions replaces
    /// the stub of the same name, or defines the undefined symbol.
    ///
    /// As when linking, nothing checks that a function has the signature that its callers expect.
    pub fn with(&mut self, donor: impl AsRef<Path>) -> &mut Self {
        self.donors.push(DonorFile { path: donor.as_ref().to_owned(), level: None });
        self
    }

    /// Adds a donor whose functions run only on CPUs of the level `cpu`. Of several for one stub, the
    /// best that the CPU can run is chosen, and else one from [`with`](Self::with), or the fallback.
    pub fn with_for(&mut self, cpu: Cpu, donor: impl AsRef<Path>) -> &mut Self {
        self.donors.push(DonorFile { path: donor.as_ref().to_owned(), level: Some(cpu) });
        self
    }

    /// Reports what would be done, and writes no file.
    pub fn dry_run(&mut self, dry_run: bool) -> &mut Self {
        self.dry_run = dry_run;
        self
    }

    /// Accepts a file that has no stubs, which is otherwise an error.
    pub fn allow_no_stubs(&mut self, allow: bool) -> &mut Self {
        self.allow_no_stubs = allow;
        self
    }

    /// Lets the [libc edit](Self::libc) change a file that has appended data, which is otherwise an error.
    ///
    /// The data stays at its offset, and is repeated at the end, after the new
    /// section table. That suits a program which finds its data in one of those three ways alone. It
    /// breaks one that combines them, such as by reading from a stored offset to the end of the file.
    pub fn allow_appended_data(&mut self, allow: bool) -> &mut Self {
        self.allow_appended_data = allow;
        self
    }

    /// Replaces the file at `path` atomically, unless it is already as it should be. It fails if
    /// another program changes the file meanwhile, or if this user cannot give the new file a right or an
    /// extended attribute that the old one has.
    pub fn patch(&self, path: impl AsRef<Path>) -> Result<Report, Error> {
        self.patch_file(path.as_ref(), None)
    }

    /// Writes a patched copy of `input` to `output`, atomically, with the input's mode, owner and
    /// extended attributes. The output may not be a donor, or another hard link to the input.
    pub fn patch_to(
        &self,
        input: impl AsRef<Path>,
        output: impl AsRef<Path>,
    ) -> Result<Report, Error> {
        self.patch_file(input.as_ref(), Some(output.as_ref()))
    }

    /// Patches a file that is in memory. Errors name it `<memory>`.
    pub fn patch_bytes(&self, bytes: &[u8]) -> Result<(Vec<u8>, Report), Error> {
        let (output, report) =
            self.prepare(bytes, &Donors::load(&self.donors)?).map_err(Refusal::in_memory)?;
        let mut patched = Vec::with_capacity(bytes.len());
        output.write_to(&mut patched, |_, _| Ok(false)).expect("a Vec takes every write");
        Ok((patched, report))
    }

    /// Replaces a linked file that [`libc`](Self::libc) has edited with the bytes that it had before.
    /// It fails, with the reason, if the file has no undo record or has changed since. Of the
    /// settings, only [`dry_run`](Self::dry_run) counts.
    pub fn restore(&self, path: impl AsRef<Path>) -> Result<Report, Error> {
        self.restore_file(path.as_ref(), None)
    }

    /// As [`restore`](Self::restore), but writes the original to `output`.
    pub fn restore_to(
        &self,
        input: impl AsRef<Path>,
        output: impl AsRef<Path>,
    ) -> Result<Report, Error> {
        self.restore_file(input.as_ref(), Some(output.as_ref()))
    }

    fn prepare<'a>(
        &self,
        bytes: &'a [u8],
        donors: &Donors,
    ) -> Result<(Output<'a>, Report), Refusal> {
        let twin = self.unstripped.as_deref().map(Input::open).transpose()?;
        let unstripped = twin.as_ref().map(|twin| &twin.bytes[..]);
        let found = find(bytes, Wanted { libc: self.libc, donors, unstripped })?;
        found.require_live_rooms()?;
        if !self.allow_appended_data {
            found.require_no_appended_data()?;
        }
        let plan = plan(&found, self.cpu, self.exact, donors)?;
        if !self.allow_no_stubs {
            let names: Vec<_> = donors
                .names()
                .take(MOST_UNUSED)
                .map(|name| name.escape_debug().to_string())
                .collect();
            if !names.is_empty() && !plan.has_found_a_donor {
                let cause = format!(
                    "no stubs or undefined symbols have the donor's names: {}",
                    names.join(", ")
                );
                return Err(Refusal::new(ErrorKind::NoStubs, cause));
            }
            found.require_stubs()?;
        }
        let output = apply(&found, &plan)?;
        let report = Report { changed: output.is_changed(), ..plan.report };
        Ok((output, report))
    }

    fn patch_file(&self, path: &Path, copy: Option<&Path>) -> Result<Report, Error> {
        let donors = Donors::load(&self.donors)?;
        // A target that cannot be written is no error until there is something to write.
        let expected = Destination::resolve(copy.unwrap_or(path)).ok().filter(|_| !self.dry_run);
        let input = Input::open_for(path, expected.as_ref().map(Destination::folder))
            .map_err(|refusal| refusal.in_file(path))?;
        self.rewrite(input, copy, |bytes| self.prepare(bytes, &donors))
    }

    fn restore_file(&self, path: &Path, copy: Option<&Path>) -> Result<Report, Error> {
        let input = Input::open(path).map_err(|refusal| refusal.in_file(path))?;
        self.rewrite(input, copy, restored)
    }

    /// Replaces `copy`, or else `input` itself, with what `edit` makes of `input`.
    fn rewrite(
        &self,
        input: Input,
        copy: Option<&Path>,
        edit: impl FnOnce(&[u8]) -> Result<(Output<'_>, Report), Refusal>,
    ) -> Result<Report, Error> {
        let path = &input.path.clone();
        let (output, mut report) = edit(&input.bytes).map_err(|refusal| refusal.in_file(path))?;
        if !report.changed && copy.is_none() {
            return Ok(report);
        }
        let target = copy.unwrap_or(path);
        let in_target = |refusal: Refusal| refusal.in_file(target);
        let destination = Destination::resolve(target).map_err(in_target)?;
        let donors = self.donors.iter().map(|donor| &donor.path);
        for input in donors.chain((!destination.is_at(path)).then_some(path)) {
            destination.require_other_than(input).map_err(in_target)?;
        }
        let links = destination.other_links();
        if links > 0 {
            let reason = format!(
                "its other hard links ({links}) keep the old contents; cargo restores its outputs from such a link, so patch those from build.rs"
            );
            report.warnings.push(Note::new(None, reason));
        }
        if !self.dry_run {
            let pending = destination.stage(&output, &input).map_err(in_target)?;
            let lost = destination.replace(pending, input).map_err(in_target)?;
            report.warnings.extend(lost.into_iter().map(|reason| Note::new(None, reason)));
        }
        Ok(report)
    }
}
