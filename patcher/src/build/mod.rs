//! The API for build scripts.

mod cargo;
mod hook;
mod install;
mod response_file;

use std::path::Path;

use crate::cpu::Cpu;
use crate::patch::Patcher;
use cargo::{fail, warn};

/// Patches from a `build.rs`. As with `cc::Build`, a failure ends the build with a message.
///
/// ```no_run
/// use rawbuf_patcher::{Build, Cpu};
///
/// // Every binary, test, example and shared library of this package, as it is linked:
/// Build::new().cpu(Cpu::X86_64V3).after_link();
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
    cpu: Option<Cpu>,
    libc: bool,
    allow_no_stubs: bool,
}

impl Build {
    /// Settings for the target's baseline level.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the level to patch for.
    pub fn cpu(&mut self, cpu: Cpu) -> &mut Self {
        self.cpu = Some(cpu);
        self
    }

    /// Also leads `memcpy`, `memmove` and `memset` to kernels, in code that never heard of rawbuf.
    pub fn libc(&mut self, libc: bool) -> &mut Self {
        self.libc = libc;
        self
    }

    /// Lets [`patch`](Self::patch) accept a file that has no stubs, as the link hook always does.
    pub fn allow_no_stubs(&mut self, allow: bool) -> &mut Self {
        self.allow_no_stubs = allow;
        self
    }

    /// Patches this package's linked outputs, with the stubs of all their dependencies.
    ///
    /// Call it from the package of the final binary, anywhere in the script. If a link later gets
    /// past the hook, it fails for want of the library `rawbuf_after_link_hook_did_not_run`.
    pub fn after_link(&self) {
        let Some(level) = cargo::level_for_target(self.cpu) else { return };
        if !cargo::package_has_linked_output() {
            warn(
                "this package has no binary or shared library, so after_link patches only its tests, examples and \
                 benchmarks; call it from the final binary's build.rs",
            );
        }
        install::install(level, self.libc)
            .unwrap_or_else(|cause| fail(format_args!("cannot install the link hook: {cause}")));
    }

    /// Patches an object, archive or linked file in place.
    pub fn patch(&self, path: impl AsRef<Path>) {
        let Some(level) = cargo::level_for_target(self.cpu) else { return };
        let path = path.as_ref();
        let patched = Patcher::new()
            .cpu(level)
            .libc(self.libc)
            .allow_no_stubs(self.allow_no_stubs)
            .patch(path);
        let report = patched.unwrap_or_else(|error| fail(error));
        for note in report.warnings.iter().chain(&report.left) {
            warn(format_args!("{}: {note}", path.display()));
        }
    }
}
