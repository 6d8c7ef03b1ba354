//! A linker's arguments, in the GNU style or Microsoft's.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{env, fs};

use super::response_file;

/// An empty library that marks rustc's link among other calls of the same program.
pub(super) const MARKER: &str = "rawbuf_after_link_hook_did_not_run";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Style {
    Gnu,
    Microsoft,
}

impl Style {
    pub(super) fn of_target(target: &str) -> Self {
        if target.ends_with("-msvc") { Self::Microsoft } else { Self::Gnu }
    }

    pub(super) fn library_argument(self, name: &str) -> String {
        match self {
            Self::Gnu => format!("-l{name}"),
            Self::Microsoft => format!("{name}.lib"),
        }
    }

    pub(super) fn marker_argument(self) -> String {
        self.library_argument(MARKER)
    }

    pub(super) fn marker_file(self) -> String {
        match self {
            Self::Gnu => format!("lib{MARKER}.a"),
            Self::Microsoft => format!("{MARKER}.lib"),
        }
    }

    /// The option that adds a folder of libraries, which follows without a space.
    pub(super) fn search(self) -> &'static str {
        match self {
            Self::Gnu => "-L",
            Self::Microsoft => "/LIBPATH:",
        }
    }
}

/// A linker's arguments, with response files expanded.
pub(super) struct LinkLine(pub Vec<OsString>);

impl LinkLine {
    pub(super) fn new(arguments: &[OsString]) -> Self {
        Self(response_file::expand(arguments))
    }

    fn values_of(&self, option: &str) -> impl Iterator<Item = PathBuf> {
        let values = self.0.iter().filter_map(move |argument| {
            argument.as_encoded_bytes().strip_prefix(option.as_bytes())
        });
        values.map(|value| response_file::os_string(value.to_vec()).into())
    }

    /// The style of the marker, if this is the link that a build script marked.
    pub(super) fn marked_style(&self) -> Option<Style> {
        [Style::Gnu, Style::Microsoft]
            .into_iter()
            .find(|style| self.0.contains(&style.marker_argument().into()))
    }

    pub(super) fn output(&self) -> Option<PathBuf> {
        let gnu = self.0.windows(2).rfind(|pair| pair[0] == "-o").map(|pair| (&pair[1]).into());
        gnu.or_else(|| self.values_of("/OUT:").last())
    }

    /// Returns the shared libraries under `folder` that the line names by their paths, as rustc names a
    /// `dylib`. On Windows it may name the import library, which lies beside the DLL.
    pub(super) fn shared_libraries_under(&self, folder: &Path) -> impl Iterator<Item = PathBuf> {
        // Cargo and rustc may spell one folder in two ways, where a link leads to it.
        let folder = folder.canonicalize().unwrap_or_else(|_| folder.into());
        self.0.iter().map(Path::new).filter_map(move |path| {
            let name = path.file_name()?.to_str()?;
            let name = match name.strip_suffix(".dll.a") {
                Some(stem) => format!("{}.dll", stem.strip_prefix("lib")?),
                None => name.strip_suffix(".lib").unwrap_or(name).into(),
            };
            let is_shared = [".so", ".dylib", ".dll"].iter().any(|end| name.ends_with(end));
            (is_shared && path.canonicalize().ok()?.starts_with(&folder))
                .then(|| path.with_file_name(name))
        })
    }

    pub(super) fn is_static(&self) -> bool {
        self.0.iter().any(|argument| argument == "-static" || argument == "-static-pie")
    }

    /// Returns the arguments that make the same link at `copy`, with its symbols. `None` if this
    /// link keeps them anyway.
    pub(super) fn unstripped(&self, output: &Path, copy: &Path) -> Option<Vec<OsString>> {
        let strips = |argument: &&OsString| {
            ["-Wl,--strip-all", "--strip-all", "-Wl,-s", "-s"].iter().any(|flag| *argument == *flag)
        };
        self.0.iter().find(strips)?;
        let kept = self.0.iter().filter(|argument| !strips(argument));
        Some(
            kept.map(|argument| if argument == output { copy.into() } else { argument.clone() })
                .collect(),
        )
    }

    /// Returns the library folder whose path ends in `name`. A build script passes folders to the
    /// hook this way.
    pub(super) fn folder_named(&self, name: &str) -> Option<PathBuf> {
        let mut folders =
            self.values_of(Style::Gnu.search()).chain(self.values_of(Style::Microsoft.search()));
        folders.find(|folder| folder.ends_with(name))
    }

    /// Returns whether the link makes a build script or a procedural macro. Those are not patched,
    /// because they run on the build machine, whose CPU may lack the level.
    pub(super) fn is_for_the_build(&self, output: &Path) -> bool {
        let starts = |path: &Path, prefix: &str| {
            path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(prefix))
        };
        let links =
            |library: &str| self.0.iter().any(|argument| starts(Path::new(argument), library));
        if ["-shared", "-dynamiclib", "/DLL"].iter().any(|flag| self.0.contains(&flag.into())) {
            return links("libproc_macro-")
                && fs::read(output).is_ok_and(|bytes| declares_macros(&bytes));
        }
        // A binary, an example or a test may have a script's name, but cargo tells those more.
        let is_the_users = links("libtest-")
            || ["CARGO_BIN_NAME", "CARGO_TARGET_TMPDIR"]
                .iter()
                .any(|name| env::var_os(name).is_some());
        starts(output, "build_script_") && !is_the_users
    }
}

/// Whether a library has the symbol through which rustc loads macros, which ends in a hash. Any library
/// may link the crate `proc_macro`, as `proc-macro2` does.
fn declares_macros(library: &[u8]) -> bool {
    const SYMBOL: &[u8] = b"__rustc_proc_macro_decls_";
    memchr::memmem::find_iter(library, SYMBOL).any(|at| {
        library[at + SYMBOL.len()..]
            .first_chunk::<8>()
            .is_some_and(|hash| hash.iter().all(u8::is_ascii_hexdigit))
    })
}
