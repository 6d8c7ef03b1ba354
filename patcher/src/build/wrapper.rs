//! Linker wrappers, for `cargo rawbuf`.
//!
//! A wrapper's path holds a hash of its settings. Cargo links again when the linker's path changes,
//! so no output of one setting is ever taken for fresh under another, or under plain cargo.

use std::error::Error;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use super::cargo::{Linker, arch_with_stubs};
use super::hook;
use super::settings::{FOLDER, Settings};
use crate::file::temporary::Temporary;
use crate::patch::Patcher;
use crate::patch::edits::donor::Donors;

/// The files of a package whose build script reports cargo's linker settings. Only cargo can
/// resolve all its layers of configuration, and it passes the result to build scripts.
const PROBE: [(&str, &str); 3] = [
    (
        "Cargo.toml",
        "[package]\nname = 'probe'\nedition = '2021'\nversion = '0.0.0'\n[lib]\npath = 'lib.rs'\n[workspace]\n",
    ),
    ("lib.rs", "//! Asks cargo for the linker.\n#![no_std]\n"),
    (
        "build.rs",
        r#"//! Writes down what cargo says.
        fn main() {
            let get = |name| std::env::var(name).unwrap_or_default();
            let answer = ["RUSTC_LINKER", "CARGO_ENCODED_RUSTFLAGS", "CARGO_CFG_TARGET_ARCH", "CARGO_CFG_TARGET_OS", "CARGO_CFG_TARGET_POINTER_WIDTH", "HOST", "RUSTC"].map(get).join("\0");
            std::fs::write(std::path::Path::new(&get("RAWBUF_ANSWERS")).join(get("TARGET")), answer).unwrap();
            println!("cargo:rerun-if-env-changed=RAWBUF_ANSWERS");
        }"#,
    ),
];

/// What makes cargo link one target through a wrapper.
#[doc(hidden)]
pub struct WrappedLinker {
    pub target: String,
    pub wrapper: PathBuf,
    /// `CARGO_ENCODED_RUSTFLAGS`, if the configuration is not enough, as where the user's flags name a linker.
    pub rustflags: Option<String>,
}

fn toml_string(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""))
}

impl Patcher {
    /// For `cargo rawbuf`, and not part of the API. `check` is `cargo check` with the user's
    /// `--target` and `--config` options, and `folder` is where wrappers may stay.
    #[doc(hidden)]
    pub fn wrap_linkers(
        &self,
        mut check: Command,
        folder: &Path,
    ) -> Result<Vec<WrappedLinker>, Box<dyn Error>> {
        if !hook::can_take_over() {
            return Err("this host runs no code before `main`".into());
        }
        Donors::load(&self.donors)?;
        let probe = folder.join("probe");
        fs::create_dir_all(&probe)?;
        for (name, text) in PROBE {
            if fs::read(probe.join(name)).ok().as_deref() != Some(text.as_bytes()) {
                fs::write(probe.join(name), text)?;
            }
        }
        let answers = Temporary::folder_in(folder)?;
        // The user's configuration applies to the probe too, and must not lead it to the user's files.
        for (key, name) in [("resolver.lockfile-path", "Cargo.lock"), ("build.build-dir", "target")]
        {
            check
                .arg("--config")
                .arg(format!("{key}={}", toml_string(&probe.join(name).to_string_lossy())));
        }
        // The exit status is ignored: the check fails if the target's standard library is still to
        // be built, but the build script answers anyway.
        let checked = check
            .args(["--quiet", "--keep-going"])
            .arg("--manifest-path")
            .arg(probe.join("Cargo.toml"))
            .arg("--target-dir")
            .arg(probe.join("target"))
            .env("RAWBUF_ANSWERS", answers.path())
            .output()?;

        let (mut wrapped, mut is_answered) = (Vec::new(), false);
        for answer in fs::read_dir(answers.path())? {
            let answer = answer?;
            let (target, text) =
                (answer.file_name().display().to_string(), fs::read_to_string(answer.path())?);
            let [configured, flags, arch, system, width, host, rustc] =
                text.split('\0').collect::<Vec<_>>()[..]
            else {
                continue;
            };
            is_answered = true;
            if arch_with_stubs(arch, system, width).is_none() {
                eprintln!(
                    "warning: rawbuf: {target} has no stubs, so nothing is patched and plain code runs"
                );
                continue;
            }
            let linker = Linker::resolve(&target, configured, flags);
            let wrapper = self.wrap(Path::new(&linker.program), folder)?;
            let mut added = Vec::from_iter(
                linker.is_from_flags.then(|| format!("-Clinker={}", wrapper.display())),
            );
            // rustc would take the wrapper for a sign that MinGW is installed.
            if linker.bundled_with(rustc, host, &target).is_some()
                && !flags.contains("link-self-contained")
            {
                added.push("-Clink-self-contained=yes".into());
            }
            let rustflags = (!added.is_empty()).then(|| {
                format!("{flags}\x1f{}", added.join("\x1f")).trim_start_matches('\x1f').into()
            });
            wrapped.push(WrappedLinker { target, wrapper, rustflags });
        }
        if !is_answered {
            let complaint = String::from_utf8_lossy(&checked.stderr);
            return Err(format!(
                "cargo does not say which linker it uses:\n{}",
                complaint.trim_end()
            )
            .into());
        }
        Ok(wrapped)
    }

    /// Returns the path of a wrapper for `linker` with these settings, and creates it under
    /// `folder` if it is missing.
    fn wrap(&self, linker: &Path, folder: &Path) -> Result<PathBuf, Box<dyn Error>> {
        let (program, mut hash) = (env::current_exe()?, DefaultHasher::new());
        let level = self.cpu.map(|cpu| cpu.concrete().unwrap_or(cpu));
        (level, self.exact, self.libc, linker, fs::metadata(&program)?.modified()?).hash(&mut hash);
        for donor in &self.donors {
            (donor.level, fs::read(&donor.path)?).hash(&mut hash);
        }
        let home = folder.join(format!("{:016x}", hash.finish()));
        // rustc tells a linker's dialect by its name.
        let name = hook::executable_name(linker.file_name().ok_or("the linker has no name")?);
        let inside = Path::new(FOLDER).join("bin").join(name);
        if !home.join(&inside).exists() {
            let staged = Temporary::folder_in(folder)?;
            fs::create_dir_all(staged.path().join(FOLDER).join("bin"))?;
            fs::copy(program, staged.path().join(&inside))?;
            let settings = Settings {
                patcher: self.clone(),
                linker: Some(linker.into()),
                is_wrapper: true,
                is_optimized: true,
            };
            settings.save(&staged.path().join(FOLDER))?;
            // Another `cargo rawbuf` may have created the same wrapper in the meantime.
            fs::rename(staged.path(), &home)
                .or_else(|error| if home.join(&inside).exists() { Ok(()) } else { Err(error) })?;
        }
        Ok(home.join(inside))
    }
}
