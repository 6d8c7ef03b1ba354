//! Builds and runs tests/programs/oracle.c, for any platform.

use crate::Scratch;

/// A compiler, and what runs its programs.
#[derive(Clone, Copy)]
pub struct Platform {
    /// The C compiler.
    pub cc: &'static str,
    /// The calling convention, as the canaries' file names it.
    pub convention: &'static str,
}

/// This machine.
pub const HOST: Platform = Platform { cc: "cc", convention: "sysv" };

/// The files of subjects, each with the fixed sizes that it is tried at.
pub fn suites() -> [(&'static str, Vec<usize>); 3] {
    [
        ("bare_sites.c", (1..=512).chain([513, 4096]).collect()),
        (
            "header_subjects.c",
            [1, 128, 256, 257, 512, 513, 1100, 70_000]
                .into_iter()
                .chain((129..512).step_by(13))
                .collect(),
        ),
        ("declared_subjects.c", (1..=1100).chain([2047, 2048, 3001, 4095, 4096]).collect()),
    ]
}

impl Platform {
    /// A folder with the oracle compiled, and `sizes.h`.
    pub fn with_oracle(self, sizes: impl IntoIterator<Item = usize>) -> Scratch {
        let scratch = Scratch::default();
        let list: String = sizes.into_iter().map(|size| format!(" X({size})")).collect();
        scratch.write("sizes.h", format!("#define EACH_SIZE(X){list}\n"));
        let Self { cc, convention } = self;
        scratch.run(&format!(
            "{cc} -O3 -fno-builtin -Wall -Wextra -Werror -c oracle.c; {cc} -c canaries_{convention}.s -o canaries.o"
        ));
        scratch
    }

    /// Links the oracle with `inputs`, as `oracle.exe`.
    pub fn link_oracle(self, scratch: &Scratch, inputs: &str) {
        scratch.run(&format!("{} oracle.o canaries.o {inputs} -o oracle.exe", self.cc));
    }
}

/// Runs `command`, which is an oracle. Gives the share of calls that were declined.
#[track_caller]
pub fn declined_share(scratch: &Scratch, command: &str) -> f64 {
    let counts = scratch.run(command);
    let numbers: Vec<f64> =
        counts.split_whitespace().map(|count| count.parse().expect(&counts)).collect();
    assert!(numbers[0] > 5000.0, "{counts}");
    numbers[1] / numbers[0]
}
