//! The values of `--cpu`, in both programs.

use clap::builder::{PossibleValuesParser, TypedValueParser};
use rawbuf_patcher::Cpu;

/// Listed, so that help and completions have them.
pub fn levels() -> impl TypedValueParser<Value = Cpu> {
    PossibleValuesParser::new(Cpu::ALL.iter().map(|cpu| cpu.name())).try_map(|name| name.parse())
}
