//! The API for build scripts.

mod cargo;
mod dylibs;
#[cfg(feature = "gates")]
mod gates;
mod hook;
mod install;
mod link_line;
mod response_file;
mod settings;
mod wrapper;

use std::path::Path;

use crate::model::cpu::Cpu;
use crate::patch::Patcher;
use crate::patch::edits::donor::Donors;
use cargo::{fail, warn};

/// Patches from a `build.rs`. As with `cc::Build`, a failure ends the build with a message.
///
/// ```no_run
/// use rawbuf_patcher::Build;
///
/// // Every binary, test, example and shared library of this package, as it is linked:
/// Build::new().after_link();
/// // A file that this script has built:
/// # let archive = "libvendor.a";
/// Build::new().libc(true).patch(archive);
/// ```
///
/// One script can serve every target. A level of another architecture, or [`Cpu::Native`] in a cross
/// build, falls back to the target's baseline. On a target without stubs nothing is patched. Both
/// print a cargo warning.
#[derive(Clone, Debug, Default)]
pub struct Build {
    patcher: Patcher,
    #[cfg(feature = "gates")]
    gates: gates::Gates,
}

impl Build {
    /// Settings for a program that runs on every CPU of the target, and uses what each has.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the floor: the level that every CPU which runs the program must have.
    pub fn cpu(&mut self, cpu: Cpu) -> &mut Self {
        self.patcher.cpu(cpu);
        self
    }

    /// Writes the code of the floor alone, with no guard and nothing wider.
    pub fn exact(&mut self, exact: bool) -> &mut Self {
        self.patcher.exact(exact);
        self
    }

    /// Also redirects `memcpy`, `memmove` and `memset` to kernels, in code that does not use
    /// rawbuf. On Windows and macOS this is left out, with a cargo warning.
    pub fn libc(&mut self, libc: bool) -> &mut Self {
        self.patcher.libc(libc);
        self
    }

    /// Adds a donor: an object file, or an archive of them. Each of its global functions replaces
    /// the stub of the same name, or defines the undefined symbol.
    ///
    /// The script runs again when a donor from outside `OUT_DIR` changes.
    pub fn with(&mut self, donor: impl AsRef<Path>) -> &mut Self {
        self.patcher.with(donor);
        self
    }

    /// Adds a donor whose functions run only on CPUs of the level `cpu`, as [`Patcher::with_for`] does.
    /// Where the target is of another architecture, it is left out with a cargo warning.
    pub fn with_for(&mut self, cpu: Cpu, donor: impl AsRef<Path>) -> &mut Self {
        self.patcher.with_for(cpu, donor);
        self
    }

    /// The settings as they apply to the target, or `None` if it has no stubs.
    fn patcher_for_target(&self) -> Option<Patcher> {
        let mut patcher = self.patcher.clone();
        let arch = cargo::arch_of_target()?;
        patcher.cpu(cargo::level_for_target(arch, patcher.cpu));
        for donor in patcher.donors.extract_if(.., |donor| arch.level_for(donor.level).is_err()) {
            let (path, target) = (donor.path.display(), cargo::variable("TARGET"));
            warn(format_args!("{path} is for a level that {target} lacks, so it is left out"));
        }
        if patcher.libc && cargo::variable("CARGO_CFG_TARGET_OS") != "linux" {
            warn(format_args!(
                "the libc edit is for ELF, so {} goes without it",
                cargo::variable("TARGET")
            ));
            patcher.libc(false);
        }
        Donors::load(&patcher.donors).unwrap_or_else(|error| fail(error));
        let out = cargo::variable("OUT_DIR");
        for donor in
            patcher.donors.iter().map(|donor| &donor.path).filter(|donor| !donor.starts_with(&out))
        {
            cargo::also_rerun_if("changed", donor.as_os_str());
        }
        Some(patcher)
    }

    /// Lets [`patch`](Self::patch) accept a file that has no stubs, as the link hook always does.
    pub fn allow_no_stubs(&mut self, allow: bool) -> &mut Self {
        self.patcher.allow_no_stubs(allow);
        self
    }

    /// Patches this package's linked outputs, with the stubs of all their dependencies.
    ///
    /// A dependency that is a Rust `dylib` gets the default patch, unless it has patched itself.
    ///
    /// Call it from the package of the final binary, anywhere in the script. If a link later gets
    /// past the hook, it fails for want of the library `rawbuf_after_link_hook_did_not_run`.
    pub fn after_link(&self) {
        let patcher = self.patcher_for_target();
        if patcher.is_some() && !cargo::package_has_linked_output() {
            warn(
                "this package has no binary or shared library, so after_link patches only its tests, examples and \
                 benchmarks; call it from the final binary's build.rs",
            );
        }
        let installed = patcher.map_or(Ok(None), install::install);
        #[cfg(feature = "gates")]
        let installed = installed.and_then(|folder| self.gates.install(folder.as_deref()));
        if let Err(cause) = installed {
            fail(format_args!("cannot install the link hook: {cause}"));
        }
    }

    /// Patches an object, archive or linked file in place.
    pub fn patch(&self, path: impl AsRef<Path>) {
        let Some(patcher) = self.patcher_for_target() else { return };
        let path = path.as_ref();
        let report = patcher.patch(path).unwrap_or_else(|error| fail(error));
        for note in report.warnings.iter().chain(&report.left) {
            warn(format_args!("{}: {note}", path.display()));
        }
    }
}
