//! AArch64's kernels beside glibc's, in instructions: an emulator's timings mean nothing.

use rawbuf_patcher::Patcher;

use crate::shell::{run, workshop};
use crate::{Result, table};

const SIZES: [usize; 11] = [1, 4, 8, 16, 32, 64, 128, 192, 256, 1024, 4096];

pub fn report() -> Result {
    let folder = workshop("arm")?;
    run(&folder, r#"aarch64-linux-gnu-gcc -O2 -fno-builtin -c "$PROGRAMS/counted.c""#)?;
    Patcher::new().patch(folder.join("counted.o"))?;
    // Later versions of qemu have another name for the option.
    let trace = run(
        &folder,
        &format!(
            "aarch64-linux-gnu-gcc -static counted.o -o counted
            step=-singlestep; if qemu-aarch64 -h | grep -q one-insn; then step=-one-insn-per-tb; fi
            qemu-aarch64 -cpu neoverse-n1 $step -d exec,nochain -D /dev/stdout ./counted {}",
            SIZES.map(|size| size.to_string()).join(" ")
        ),
    )?;
    // Each line ends in its function's name. A PLT entry has none, and is not counted.
    let functions: Vec<&str> =
        trace.lines().filter_map(|line| line.split_once("] ")).map(|parts| parts.1).collect();
    let counts: Vec<usize> = functions
        .split(|name| *name == "measure")
        .filter(|run| !run.is_empty() && !run.contains(&"main"))
        .map(|run| run.iter().filter(|name| !name.is_empty()).count())
        .collect();
    if counts.len() != 6 * SIZES.len() {
        return Err(format!("the trace shows {} calls", counts.len()).into());
    }
    let row = |(size, counts): (&usize, &[usize])| {
        [size].into_iter().chain(counts).map(usize::to_string).collect()
    };
    table::print(
        "Instructions a call on AArch64, with glibc's choice for a Neoverse N1",
        &["Bytes", "memcpy", "copy", "memmove", "move", "memset", "fill"],
        &SIZES.iter().zip(counts.chunks(6)).map(row).collect::<Vec<_>>(),
    );
    Ok(())
}
