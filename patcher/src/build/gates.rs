//! Gates from a build script: set there, and checked by the link hook.

use std::error::Error;
use std::fs;
use std::path::Path;

use super::link_line::{LinkLine, Style};
use super::{Build, cargo};
use crate::file::input::Input;
use crate::gates::check::{self, Checks, Gate};
use crate::model::cpu::Cpu;
use crate::model::error::ErrorKind;

/// The name of the folder that holds one binary's gates, and of the file in it that lists them.
const FOLDER: &str = "rawbuf-gates";

// In that list, these stand where a gate's name does.
const WHOLE_FILE: &str = "whole-file";
const ALLOW: &str = "allow";

#[derive(Clone, Debug, Default)]
pub(super) struct Gates {
    /// Each gate's name, with the names of its binary and its function.
    wanted: Vec<(&'static str, String, String)>,
    allowed: Vec<String>,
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
        self.gates.wanted.push((gate.name(), binary, function));
        self
    }

    /// Fails the link of `binary` unless the loop in `function` handles several items a turn.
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

    /// Fails the link of `binary` if `function`, or anything that it calls, allocates or frees.
    pub fn no_alloc(
        &mut self,
        binary: impl Into<String>,
        function: impl Into<String>,
    ) -> &mut Self {
        self.gate(Gate::NoAlloc, binary.into(), function.into())
    }

    /// Fails the link of `binary` if `function`, or anything that it calls, panics, aborts or throws.
    pub fn no_panic(
        &mut self,
        binary: impl Into<String>,
        function: impl Into<String>,
    ) -> &mut Self {
        self.gate(Gate::NoPanic, binary.into(), function.into())
    }

    /// Fails the link of `binary` on any instruction above the [floor](Self::cpu), outside kernels and
    /// guarded stubs.
    pub fn whole_file(&mut self, binary: impl Into<String>) -> &mut Self {
        self.gates.wanted.push((WHOLE_FILE, binary.into(), String::new()));
        self
    }

    /// Excuses functions from [`whole_file`](Self::whole_file), and as callees in gates. The pattern is a
    /// name, or a crate or namespace, and a `*` in it stands for any text.
    pub fn allow(&mut self, pattern: impl Into<String>) -> &mut Self {
        self.gates.allowed.push(pattern.into());
        self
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
        let applies = |(gate, ..): &&(&str, _, _)| {
            let is_for_loops = *gate == Gate::Vectorized.name();
            self.in_every_profile
                || if is_for_loops {
                    cargo::vectorizes()
                } else {
                    cargo::variable("OPT_LEVEL") != "0"
                }
        };
        let wanted: Vec<_> = self.wanted.iter().filter(applies).collect();
        let style = Style::of_target(&cargo::variable("TARGET"));
        let mut binaries: Vec<&String> = wanted.iter().map(|gate| &gate.1).collect();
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
            let own = wanted.iter().filter(|gate| gate.1 == *binary).map(|gate| (gate.0, &gate.2));
            let own = own.chain(self.allowed.iter().map(|pattern| (ALLOW, pattern)));
            let home = folder.join(index.to_string()).join(FOLDER);
            fs::create_dir_all(&home)?;
            fs::write(
                home.join(FOLDER),
                own.map(|(kind, value)| format!("{kind}\0{value}\0")).collect::<String>(),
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

/// Checks the gates that `line` names, if any, and with `promises` those of the kernels. `checked` is the
/// link's `output`, or a copy of it with symbols.
pub(super) fn check(
    line: &LinkLine,
    output: &Path,
    checked: &Path,
    floor: Option<Cpu>,
    promises: bool,
) -> Result<(), Box<dyn Error>> {
    let mut checks = Checks { floor, promises, ..Checks::default() };
    let text = line
        .folder_named(FOLDER)
        .map(|folder| fs::read_to_string(folder.join(FOLDER)))
        .transpose()?
        .unwrap_or_default();
    for [kind, value] in Vec::from_iter(text.split('\0')).as_chunks().0 {
        match *kind {
            WHOLE_FILE => checks.whole_file = true,
            ALLOW => checks.allowed.push(value.to_string()),
            _ => checks.gates.extend(
                Gate::ALL
                    .into_iter()
                    .find(|gate| gate.name() == *kind)
                    .map(|gate| (gate, value.to_string())),
            ),
        }
    }

    let input = Input::open(checked).map_err(|refusal| refusal.in_file(output))?;
    // Cargo gives the binary's unit tests the same arguments. They may not use a gate's function, and are not shipped.
    let is_test =
        check::is_test_harness(&input.bytes).map_err(|refusal| refusal.in_file(output))?;
    let mut runs = Vec::new();
    if is_test {
        let gates = std::mem::take(&mut checks.gates).into_iter();
        runs.extend(gates.map(|gate| Checks {
            gates: vec![gate],
            allowed: checks.allowed.clone(),
            ..Checks::default()
        }));
        checks.whole_file = false;
    }
    let mut list = String::new();
    for checks in runs.iter().chain([&checks]) {
        match checks.run(&input.bytes) {
            Ok(findings) => {
                list.extend(findings.failures.iter().map(|failure| format!("\n  {failure}")))
            }
            Err(refusal) if is_test && refusal.kind() == ErrorKind::NoSuchFunction => {}
            Err(refusal) => return Err(refusal.in_file(output).into()),
        }
    }
    let what = if text.is_empty() { "a kernel breaks its promise" } else { "a gate failed" };
    if list.is_empty() { Ok(()) } else { Err(format!("{what}:{list}").into()) }
}
