//! The options that both programs have: levels, and what to patch with.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::error::ErrorKind;
use rawbuf_patcher::{Cpu, Patcher};

/// Returns a parser that lists the levels, so that help and completions can show them.
pub fn levels() -> impl TypedValueParser<Value = Cpu> {
    PossibleValuesParser::new(Cpu::ALL.iter().map(|cpu| cpu.name())).try_map(|name| name.parse())
}

#[derive(Args)]
pub struct PatchOptions {
    /// The level that a CPU must have; wider code is used where it has more [default: the baseline]
    #[arg(long, value_name = "LEVEL", value_parser = levels())]
    cpu: Option<Cpu>,
    /// Write that level's code alone, with no guard and nothing wider
    #[arg(long)]
    exact: bool,
    /// Also redirect memcpy, memmove and memset, and on musl memcmp, bcmp, strlen and memchr, to kernels
    #[arg(long)]
    libc: bool,
    /// Take this object's functions for the stubs and undefined symbols of the same names; may repeat
    #[arg(long, value_name = "DONOR")]
    with: Vec<PathBuf>,
    /// Like --with, but only on CPUs of this level; the best donor that a CPU can run is chosen
    #[arg(long, num_args = 2, value_names = ["LEVEL", "DONOR"])]
    with_for: Vec<OsString>,
}

impl PatchOptions {
    pub fn patcher(&self) -> Result<Patcher, clap::Error> {
        let mut patcher = Patcher::new();
        patcher.exact(self.exact).libc(self.libc);
        if let Some(cpu) = self.cpu {
            patcher.cpu(cpu);
        }
        for donor in &self.with {
            patcher.with(donor);
        }
        for [level, donor] in self.with_for.as_chunks().0 {
            let invalid =
                |error| clap::Error::raw(ErrorKind::InvalidValue, format!("--with-for: {error}\n"));
            patcher.with_for(level.to_string_lossy().parse().map_err(invalid)?, donor);
        }
        Ok(patcher)
    }
}
