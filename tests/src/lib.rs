//! Scratch folders and tool runners for the end-to-end tests. Every failure is a panic.

pub mod blocks;
pub mod elf;
pub mod listing;
pub mod mutants;
pub mod oracle;

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::sync::LazyLock;

use rawbuf_patcher::{Cpu, Edit, Inspector, Patcher, Report, Verifier};

/// The x86-64 levels that [`runner`] can run on any machine.
pub const LEVELS: [Cpu; 3] = [Cpu::X86_64, Cpu::X86_64V2, Cpu::X86_64V3];

/// The root of this repository.
pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("this package lies in the workspace")
}

/// Something that `.ci/install` has put beside the system's packages.
pub fn tool(name: &str) -> PathBuf {
    let cache = std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from);
    let cache = cache.unwrap_or_else(|| std::env::home_dir().expect("a home").join(".cache"));
    let path = cache.join("rawbuf-ci").join(name);
    assert!(path.exists(), "{} is missing; run .ci/install", path.display());
    path
}

/// The target folder that holds the running test, wherever cargo was told to put it.
pub fn target_folder() -> PathBuf {
    let test = std::env::current_exe().expect("the test's path");
    test.ancestors().nth(3).expect("a test lies in TARGET/PROFILE/deps").into()
}

/// The target folder of the packages that tests make, so that their dependencies build once.
pub fn packages_folder() -> PathBuf {
    target_folder().join("tmp/packages, shared")
}

/// The same, for packages whose build script uses the patcher. Cargo locks a target folder while it
/// builds, so with two folders the quick builds do not wait for these.
pub fn scripts_folder() -> PathBuf {
    target_folder().join("tmp/packages, scripts")
}

/// A verifier that shares its proofs with every other in this process. A kernel's takes a second.
pub fn verifier() -> Verifier {
    static VERIFIER: LazyLock<Verifier> = LazyLock::new(Verifier::new);
    VERIFIER.clone()
}

/// What goes before a program of this level on a command line: an emulator, if this CPU needs one.
pub fn runner(cpu: Cpu) -> &'static str {
    let level = match cpu {
        Cpu::X86_64V3 => rawbuf::Cpu::X86_64V3,
        Cpu::X86_64V2 => rawbuf::Cpu::X86_64V2,
        _ => rawbuf::Cpu::X86_64,
    };
    if level.is_supported() { "" } else { "qemu-x86_64 -cpu Haswell" }
}

/// CPUs for `qemu-x86_64 -cpu`, each with the code of the level that it has.
pub const MODELS: [(&str, u32); 5] =
    [("qemu64", 1), ("Nehalem", 2), ("SandyBridge", 2), ("Haswell", 3), ("Haswell,-xsave", 2)];

/// The code of this CPU's level.
pub fn host_level() -> u32 {
    use rawbuf::Cpu::{X86_64, X86_64V2, X86_64V3, X86_64V4};
    [X86_64, X86_64V2, X86_64V3, X86_64V4]
        .into_iter()
        .map(|level| u32::from(level.is_supported()))
        .sum()
}

/// The target folder of [`Scratch::cross_cargo`].
pub fn cross_folder() -> PathBuf {
    target_folder().join("cross")
}

/// What goes before a Windows program on a command line.
pub fn wine() -> String {
    static PREFIX_IS_MADE: std::sync::Once = std::sync::Once::new();
    let wine = format!(
        "WINEPREFIX='{}' WINEDEBUG=-all WINEDLLOVERRIDES=winedbg.exe=d wine",
        tool("").join("wine").display()
    );
    // Its services would keep a captured stream open, and each program waiting for them.
    PREFIX_IS_MADE.call_once(|| {
        fs::create_dir_all(tool("").join("wine")).expect("a folder for wine");
        let start = format!("{wine}server -p60; {wine} wineboot");
        let mut shell = Command::new("sh");
        let status =
            shell.args(["-c", &start]).stdout(Stdio::null()).stderr(Stdio::null()).status();
        assert!(status.is_ok_and(|status| status.success()), "cannot start wine");
    });
    wine
}

/// A temporary folder that holds `rawbuf.h` and the files of `tests/programs`.
pub struct Scratch(tempfile::TempDir);

impl Default for Scratch {
    fn default() -> Self {
        // Awkward on purpose: commas split `-Wl,` options, and spaces split much else.
        let scratch = Self(
            tempfile::Builder::new().prefix("raw buf,").tempdir().expect("a temporary folder"),
        );
        scratch.write("rawbuf.h", rawbuf_patcher::HEADER);
        for entry in fs::read_dir(repository().join("tests/programs")).expect("the programs") {
            let entry = entry.expect("a program");
            fs::copy(entry.path(), scratch.path(entry.file_name())).expect("a copy");
        }
        scratch
    }
}

impl Scratch {
    /// The full path of `name`.
    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    /// Writes a file, and any folders above it.
    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        let path = self.path(name);
        fs::create_dir_all(path.parent().expect("a folder")).expect("a new folder");
        fs::write(path, contents).expect("a new file");
    }

    /// Reads a file.
    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    /// A command that runs in this folder.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.0.path());
        command
    }

    /// Runs a shell line, which must succeed, and gives its standard output.
    #[track_caller]
    pub fn run(&self, line: &str) -> String {
        succeed(self.command("sh").args(["-ec", line]))
    }

    /// Compiles these C# files, with warnings as errors, and gives the command that runs their program.
    #[track_caller]
    pub fn csharp(&self, files: &str) -> String {
        let root = tool("dotnet/lib/dotnet");
        let (root, settings) = (root.display(), "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1");
        self.write("program.runtimeconfig.json", r#"{"runtimeOptions": {"framework": {"name": "Microsoft.NETCore.App", "version": "8.0.0"}}}"#);
        // The compiler alone needs no project, and so no package feed.
        self.run(&format!(
            "for library in '{root}'/packs/Microsoft.NETCore.App.Ref/*/ref/*/*.dll; do echo \"-r:\\\"$library\\\"\"; done > references
            {settings} '{root}/dotnet' '{root}'/sdk/*/Roslyn/bincore/csc.dll -nologo -warnaserror -doc:program.xml @references -out:program.dll {files}"
        ));
        format!("{settings} '{root}/dotnet' program.dll")
    }

    /// Patches a file in place, and checks that it then verifies.
    #[track_caller]
    pub fn patch(&self, name: &str, cpu: Cpu) -> Report {
        self.patch_with(&mut Patcher::new(), name, cpu)
    }

    /// As [`patch`](Self::patch), with that level's code alone.
    #[track_caller]
    pub fn patch_exactly(&self, name: &str, cpu: Cpu) -> Report {
        self.patch_with(Patcher::new().exact(true), name, cpu)
    }

    /// As [`patch`](Self::patch), with the libc edit, which must take nothing from a linked file.
    #[track_caller]
    pub fn patch_libc(&self, name: &str, cpu: Cpu) -> Report {
        let before = self.read(name);
        let report =
            self.patch_with(Patcher::new().libc(true).allow_appended_data(true), name, cpu);
        if !report.format.contains("object") && before.starts_with(b"\x7fELF") {
            assert_eq!(elf::losses(&before, &self.read(name)), [""; 0], "{name}");
        }
        report
    }

    #[track_caller]
    fn patch_with(&self, patcher: &mut Patcher, name: &str, cpu: Cpu) -> Report {
        let report =
            patcher.cpu(cpu).patch(self.path(name)).unwrap_or_else(|error| panic!("{error}"));
        assert_verifies(&self.path(name), cpu);
        report
    }

    /// Tries to patch a file that must be refused and left as it was, and gives the message.
    #[track_caller]
    pub fn refusal(&self, name: &str) -> String {
        let before = fs::read(self.path(name)).ok();
        let message =
            Patcher::new().cpu(Cpu::X86_64V3).patch(self.path(name)).expect_err(name).to_string();
        assert!(fs::read(self.path(name)).ok() == before, "{name} changed");
        assert!(message.contains(name) && !message.contains('\n'), "{message}");
        message
    }

    /// Makes this folder a package outside the workspace, with `rest` after its `[package]` table.
    /// `$REPOSITORY` in it stands for the path of this repository.
    pub fn package(&self, name: &str, rest: &str) {
        let rest = rest.replace("$REPOSITORY", &repository().to_string_lossy());
        self.write("Cargo.toml", format!("[package]\nname = \"{name}\"\nversion = \"0.0.0\"\nedition = \"2024\"\n{rest}\n[workspace]\n"));
        fs::copy(repository().join("Cargo.lock"), self.path("Cargo.lock")).expect("the lock file");
    }

    /// Makes this folder a package of stage.rs, which its build script patches for the baseline.
    pub fn hooked_package(&self, name: &str) {
        self.package(
            name,
            "[dependencies]\nrawbuf = { path = '$REPOSITORY/rawbuf', default-features = false, features = ['std', 'stubs'] }
            [build-dependencies]\nrawbuf-patcher.path = '$REPOSITORY/patcher'\n[profile.dev]\ndebug = false",
        );
        self.write("src/main.rs", self.read("stage.rs"));
        self.write("build.rs", "fn main() { rawbuf_patcher::Build::new().after_link() }");
    }

    /// Makes this folder a package whose program is the kernels in `source`, with `rest` in its manifest.
    pub fn kernel_package(&self, name: &str, source: &str, rest: &str) {
        let rawbuf = "rawbuf = { path = '$REPOSITORY/rawbuf', default-features = false, features = ['kernels'] }";
        self.package(name, &format!("[dependencies]\n{rawbuf}\n{rest}"));
        self.write("src/main.rs", self.read(source));
    }

    /// Builds such a package with the given settings of the release profile, and copies its program here.
    pub fn build_kernels(&self, name: &str, settings: &[&str]) -> PathBuf {
        let mut cargo = self.cargo(&packages_folder());
        cargo.args(["build", "--release"]);
        settings.iter().for_each(|setting| {
            _ = cargo.args(["--config", &format!("profile.release.{setting}")])
        });
        succeed(&mut cargo);
        fs::copy(packages_folder().join("release").join(name), self.path(name))
            .expect("the program");
        self.path(name)
    }

    /// Cargo, without the settings of the cargo that runs the tests.
    pub fn cargo(&self, target_folder: &Path) -> Command {
        self.cargo_at(env!("CARGO").as_ref(), target_folder)
    }

    /// The same, from the toolchain that has the other targets' libraries.
    pub fn cross_cargo(&self) -> Command {
        let mut cargo = self.cargo_at(&tool("rust/bin/cargo"), &cross_folder());
        let path = std::env::var_os("PATH").unwrap_or_default();
        let path = std::env::join_paths(
            [tool("rust/bin")].into_iter().chain(std::env::split_paths(&path)),
        );
        cargo
            .env("PATH", path.expect("a PATH"))
            .env_remove("CARGO")
            .env_remove("CARGO_NET_OFFLINE");
        cargo
    }

    fn cargo_at(&self, program: &Path, target_folder: &Path) -> Command {
        let mut cargo = self.command(program);
        for (name, _) in std::env::vars_os() {
            let text = name.to_string_lossy();
            if ["CARGO_TARGET_", "CARGO_BUILD_", "CARGO_PROFILE_", "CARGO_TERM_"]
                .iter()
                .any(|prefix| text.starts_with(prefix))
                || text.ends_with("RUSTFLAGS")
            {
                cargo.env_remove(name);
            }
        }
        cargo
            .env("CARGO_TARGET_DIR", target_folder)
            .env("CARGO_NET_OFFLINE", "true")
            .env("CARGO_INCREMENTAL", "0");
        cargo
    }
}

/// Runs a command whatever its status.
#[track_caller]
pub fn output(command: &mut Command) -> Output {
    command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"))
}

/// Runs a command that must succeed, and gives its standard output.
#[track_caller]
pub fn succeed(command: &mut Command) -> String {
    let Output { status, stdout, stderr } = output(command);
    assert!(status.success(), "{command:?}: {status}\n{}{}", text(&stdout), text(&stderr));
    text(&stdout)
}

/// Bytes as text.
pub fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

/// Asserts that a file has stubs, all patched for `cpu`.
#[track_caller]
pub fn assert_verifies(path: &Path, cpu: Cpu) {
    let report = verifier().verify(path).unwrap_or_else(|error| panic!("{error}"));
    assert_eq!(report.failures, []);
    assert!(
        report.stubs.iter().all(|stub| stub.level == Some(cpu) || stub.edit == Edit::With),
        "{:#?}",
        report.stubs
    );
}

/// Asserts that `text` has every one of `parts`.
#[track_caller]
pub fn assert_mentions(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is missing from:\n{text}");
    }
}

/// Asserts what the gates and the list of copies make of a file that is built from gated.c.
#[track_caller]
pub fn assert_gated(path: &Path, has_threads: bool) {
    type Gate = fn(&mut Verifier, String) -> &mut Verifier;
    let [vectorized, no_calls, no_globals]: [Gate; 3] =
        [Verifier::vectorized, Verifier::no_calls, Verifier::no_globals];
    let cases: [(Gate, &str, &[&str]); 21] = [
        (vectorized, "scale", &[]),
        (vectorized, "mask", &[]),
        (vectorized, "serial", &["packed arithmetic"]),
        (vectorized, "only_moves", &["packed arithmetic"]),
        (vectorized, "converts", &["packed arithmetic"]),
        (no_globals, "element", &["writable static"]),
        (vectorized, "once", &["no loop"]),
        (no_calls, "scale", &[]),
        (no_calls, "choose", &[]),
        (no_calls, "pure_caller", &["calls look_up", "calls choose"]),
        (no_calls, "tail_caller", &["tail-calls look_up"]),
        (no_calls, "copies", &["calls memcpy"]),
        (no_calls, "jumps_back", &["through a pointer"]),
        (no_globals, "pure_caller", &[]),
        (no_globals, "scale", &[]),
        (no_globals, "counts", &["writable static counter"]),
        (no_globals, "indexes", &["writable static totals"]),
        (no_globals, "top", &["calls middle, which calls deep, which touches the writable static"]),
        (no_globals, "calls_back", &["through a pointer, which cannot be followed"]),
        (no_globals, "copies", &["memcpy, which cannot be followed"]),
        (no_globals, "threads", &["thread-local"]),
    ];
    for (gate, function, complaints) in
        cases.into_iter().filter(|case| has_threads || case.1 != "threads")
    {
        let report = gate(&mut verifier(), function.into())
            .verify(path)
            .unwrap_or_else(|error| panic!("{error}"));
        let said = format!("{}, {function}: {:?}", path.display(), report.failures);
        assert_eq!(report.failures.is_empty(), complaints.is_empty(), "{said}");
        assert_eq!(report.passed.is_empty(), !complaints.is_empty(), "{said}");
        assert_mentions(&said, complaints);
    }
    let report =
        Inspector::new().copies(true).inspect(path).unwrap_or_else(|error| panic!("{error}"));
    let own = report
        .copies
        .iter()
        .filter(|call| matches!(call.symbol.as_deref(), Some("copies" | "clears")));
    let mut calls: Vec<_> = own.map(|call| (call.routine, call.size)).collect();
    calls.dedup();
    assert_eq!(
        calls,
        [("memcpy", Some(3000)), ("memset", Some(777)), ("memset", None)],
        "{}",
        path.display()
    );
}
