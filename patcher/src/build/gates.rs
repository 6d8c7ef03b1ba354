//! Gates from a build script: set there, and checked by the link hook.

use std::error::Error;
use std::fs;
use std::path::Path;

use super::link_line::{LinkLine, Style};
use super::{Build, cargo};
use crate::file::input::Input;
use crate::gates::check;
use crate::gates::check::Gate;
use crate::model::error::ErrorKind;

/// The name of the folder that holds one binary's gates, and of the file in it that lists them.
const FOLDER: &str = "rawbuf-gates";

#[derive(Clone, Debug, Default)]
pub(super) struct Gates {
    /// Each gate, with the names of its binary and its function.
    wanted: Vec<(Gate, String, String)>,
    in_every_profile: bool,
}

/// Gates make a regression fail the build. They need the feature `gates`, take effect with
/// [`after_link`](Self::after_link), and are those of `Verifier`.
///
/// ```no_run
/// rawbuf_patcher::Build::new().vectorized("game", "physics::integrate").after_link();
/// ```
impl Build {
    fn gate(&mut self, gate: Gate, binary: String, function: String) -> &mut Self {
        self.gates.wanted.push((gate, binary, function));
        self
    }

    /// Fails the link of `binary` unless a loop in `function` does packed arithmetic.
    pub fn vectorized(
        &mut self,
        binary: impl Into<String>,
        function: impl Into<String>,
    ) -> &mut Self {
        self.gate(Gate::Vectorized, binary.into(), function.into())
    }

    /// Fails the link of `binary` on any call or tail call in `function`.
    pub fn no_calls(
        &mut self,
        binary: impl Into<String>,
        function: impl Into<String>,
    ) -> &mut Self {
        self.gate(Gate::NoCalls, binary.into(), function.into())
    }

    /// Fails the link of `binary` if `function`, or anything that it calls, touches writable static
    /// or thread-local data, or if a callee cannot be followed.
    pub fn no_globals(
        &mut self,
        binary: impl Into<String>,
        function: impl Into<String>,
    ) -> &mut Self {
        self.gate(Gate::NoGlobals, binary.into(), function.into())
    }

    /// Checks the gates in unoptimized profiles too, where by default they are left out.
    pub fn gates_in_every_profile(&mut self, every: bool) -> &mut Self {
        self.gates.in_every_profile = every;
        self
    }
}

impl Gates {
    /// Writes each binary's gates under `folder`, and names their place on that binary's link line.
    /// `folder` is `None` if no link hook was installed, and then those links fail.
    pub(super) fn install(&self, folder: Option<&Path>) -> Result<(), Box<dyn Error>> {
        if self.wanted.is_empty() || cargo::variable("OPT_LEVEL") == "0" && !self.in_every_profile {
            return Ok(());
        }
        let style = Style::of_target(&cargo::variable("TARGET"));
        let mut binaries: Vec<&String> = self.wanted.iter().map(|gate| &gate.1).collect();
        binaries.sort_unstable();
        binaries.dedup();
        for (index, binary) in binaries.into_iter().enumerate() {
            // Cargo refuses a name that is no binary of this package.
            let add_to_link = |argument: String| {
                println!("cargo:rustc-link-arg-bin={}={argument}", binary.escape_debug())
            };
            let Some(folder) = folder else {
                // The script itself must not fail, because `cargo check` runs it too.
                cargo::warn(format_args!(
                    "without the link hook the gates of {binary} cannot be checked, so its link will fail; set them only for targets and linkers that have the hook"
                ));
                add_to_link(style.library_argument("rawbuf_cannot_check_gates_here"));
                continue;
            };
            let own = self.wanted.iter().filter(|gate| gate.1 == *binary);
            let home = folder.join(index.to_string()).join(FOLDER);
            fs::create_dir_all(&home)?;
            fs::write(
                home.join(FOLDER),
                own.map(|gate| format!("{}\0{}\0", gate.0.name(), gate.2)).collect::<String>(),
            )?;
            add_to_link(format!("{}{}", style.search(), home.display()));
        }
        Ok(())
    }
}

/// Whether `line` names any gates.
pub(super) fn are_named(line: &LinkLine) -> bool {
    line.folder_named(FOLDER).is_some()
}

/// Checks the gates that `line` names, if any, on `checked`: the link's `output`, or a copy of it with
/// symbols.
pub(super) fn check(line: &LinkLine, output: &Path, checked: &Path) -> Result<(), Box<dyn Error>> {
    let Some(folder) = line.folder_named(FOLDER) else { return Ok(()) };
    let text = fs::read_to_string(folder.join(FOLDER))?;
    let fields: Vec<_> = text.split('\0').collect();
    let gate = |[kind, function]: &[&str; 2]| {
        Some((Gate::ALL.into_iter().find(|gate| gate.name() == *kind)?, function.to_string()))
    };
    let wanted: Vec<_> = fields.as_chunks().0.iter().filter_map(gate).collect();

    let input = Input::open(checked).map_err(|refusal| refusal.in_file(output))?;
    let mut failures = Vec::new();
    // Cargo gives the binary's unit tests the same arguments, and they may not use the function.
    let is_test =
        check::is_test_harness(&input.bytes).map_err(|refusal| refusal.in_file(output))?;
    for gates in wanted.chunks(if is_test { 1 } else { usize::MAX }) {
        match check::check(&input.bytes, gates, &mut Vec::new(), &mut failures) {
            Err(refusal) if is_test && refusal.kind() == ErrorKind::NoSuchFunction => {}
            outcome => outcome.map_err(|refusal| refusal.in_file(output))?,
        }
    }
    match failures.iter().map(|failure| format!("\n  {failure}")).collect::<String>() {
        list if list.is_empty() => Ok(()),
        list => Err(format!("a gate failed:{list}").into()),
    }
}
