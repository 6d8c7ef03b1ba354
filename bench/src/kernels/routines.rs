//! The routines that are compared, all behind function pointers.

use std::ffi::c_void;
use std::fs;
use std::path::Path;
use std::process::Command;

use libloading::Library;
use rawbuf_patcher::Patcher;

use crate::Result;
use crate::shell::{run, workshop};

/// `memcpy`, `memmove` or `memset`, whose byte travels in the pointer's register.
pub type Routine = unsafe extern "C" fn(*mut u8, *const u8, usize) -> *mut c_void;

#[derive(Clone, Copy, PartialEq)]
pub enum Operation {
    Copy,
    Move,
    Fill,
}

pub struct Routines {
    pub name: &'static str,
    routines: [Routine; 3],
    _library: Library,
}

const MUSL: &str = "/usr/lib/x86_64-linux-musl/libc.a";
const LLVM_LIBC: &str = "/usr/lib/llvm-19/lib/libllvmlibc.a";
const STRING_MOVES: &str = r#"
    __asm__(".text; .p2align 6; string_copy: mov %rdi, %rax; mov %rdx, %rcx; rep movsb; ret;"
            ".p2align 6; string_fill: mov %rdi, %r8; mov %esi, %eax; mov %rdx, %rcx; rep stosb; mov %r8, %rax; ret");"#;

impl Routines {
    pub fn get(&self, operation: Operation) -> Routine {
        self.routines[operation as usize]
    }

    /// Links a library that exports a table of the three `symbols`, and loads it.
    fn load(
        name: &'static str,
        symbols: [&str; 3],
        source: &str,
        prepare: impl Fn(&Path) -> Result,
        link: &[&str],
    ) -> Result<Self> {
        let folder = tempfile::tempdir()?;
        let cc = |arguments: &[&str]| -> Result {
            let status = Command::new("cc").args(arguments).current_dir(&folder).status()?;
            if status.success() {
                Ok(())
            } else {
                Err(format!("cannot build the routines of {name}").into())
            }
        };
        let declared: String =
            symbols.iter().map(|symbol| format!("void {symbol}(void);\n")).collect();
        fs::write(
            folder.path().join("table.c"),
            format!("{source}\n{declared}void (*table[])(void) = {{{}}};", symbols.join(", ")),
        )?;
        cc(&["-fPIC", "-fno-builtin", "-w", "-c", "table.c"])?;
        prepare(&folder.path().join("table.o"))?;
        cc(&[&["-shared", "-Wl,-Bsymbolic,-z,noexecstack", "-o", "table.so", "table.o"], link]
            .concat())?;
        // SAFETY: the library was just built, has no constructors, and exports three such routines.
        unsafe {
            let library = Library::new(folder.path().join("table.so"))?;
            let routines = **library.get::<*const [Routine; 3]>(b"table")?;
            Ok(Self { name, routines, _library: library })
        }
    }

    pub fn libc() -> Result<Self> {
        Self::load("glibc", ["memcpy", "memmove", "memset"], "", |_| Ok(()), &[])
    }

    /// Those of musl and llvm-libc, where Debian's `musl-dev` and `libllvmlibc-19-dev` are installed.
    pub fn other_libcs() -> Result<Vec<Self>> {
        let installed = [("musl", MUSL), ("llvm-libc", LLVM_LIBC)]
            .into_iter()
            .filter(|libc| Path::new(libc.1).exists());
        let load = |(name, archive)| {
            Self::load(
                name,
                ["memcpy", "memmove", "memset"],
                "",
                |_| Ok(()),
                &["-nostdlib", archive],
            )
        };
        installed.map(load).collect()
    }

    /// `rep movsb` and `rep stosb`. The workloads' moves do not overlap.
    pub fn string_moves() -> Result<Self> {
        Self::load(
            "rep movsb",
            ["string_copy", "string_copy", "string_fill"],
            STRING_MOVES,
            |_| Ok(()),
            &[],
        )
    }

    /// What Rust uses where there is no libc. The crate needs nightly features.
    pub fn compiler_builtins() -> Result<Self> {
        let folder = workshop("builtins")?;
        let manifest = "[package]\nname = 'builtins'\nedition = '2024'\n[lib]\npath = 'lib.rs'\n[workspace]\n\
            [dependencies]\ncompiler_builtins = { version = '=0.1.160', default-features = false, features = ['mem'] }\n";
        fs::write(folder.join("Cargo.toml"), manifest)?;
        fs::write(folder.join("lib.rs"), "")?;
        let build = r#"RUSTC_BOOTSTRAP=1 RUSTFLAGS="--cap-lints=allow -Cpanic=abort" "$CARGO" build --quiet --release --target-dir out -p compiler_builtins
            ls "$PWD"/out/release/deps/libcompiler_builtins-*.rlib | head -1"#;
        let archive = run(&folder, build)?;
        Self::load(
            "compiler_builtins",
            ["memcpy", "memmove", "memset"],
            "",
            |_| Ok(()),
            &["-nostdlib", "-Wl,--gc-sections,--exclude-libs,ALL", archive.trim()],
        )
    }

    /// The bodies that the define edit adds, which never hand work to libc. With `guard`, they take
    /// the path of a CPU for which that is the guard's value.
    pub fn rawbuf(patcher: &Patcher, guard: Option<u8>) -> Result<Self> {
        let patch = |object: &Path| Ok(patcher.patch(object).map(drop)?);
        let source = guard.map_or(String::new(), |value| {
            format!("char guard[64] __asm__(\"rawbuf.guard\") __attribute__((aligned(64))) = {{{value}}};")
        });
        Self::load("rawbuf", ["rawbuf_copy", "rawbuf_move", "rawbuf_fill"], &source, patch, &[])
    }
}
