//! Patches the program for this CPU, each time it is linked.

use rawbuf_patcher::{Build, Cpu};

fn main() {
    Build::new().cpu(Cpu::Native).after_link();
}
