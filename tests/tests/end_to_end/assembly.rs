//! What the range check costs, read from the compiler's output and not from a stopwatch.

use rawbuf_tests::{Scratch, packages_folder, succeed};

use super::RAWBUF_WITH_STUBS;

const PROBES: &str = "
use rawbuf::SafeRawBuffer;
#[unsafe(no_mangle)]
pub fn read_u32(buffer: &SafeRawBuffer, offset: usize) -> u32 { buffer.read(offset).unwrap_or_else(|_| std::process::abort()) }
#[unsafe(no_mangle)]
pub fn write_u32(buffer: &mut SafeRawBuffer, offset: usize, value: u32) { buffer.write(offset, value).unwrap_or_else(|_| std::process::abort()) }
";

#[test]
fn a_checked_access_is_at_most_two_comparisons_and_one_move() {
    let scratch = Scratch::default();
    scratch.write("probes.rs", PROBES);
    scratch.package("probes", &format!("[lib]\npath = 'probes.rs'\n{RAWBUF_WITH_STUBS}"));
    succeed(scratch.cargo(&packages_folder()).args([
        "rustc",
        "--release",
        "--",
        "--emit=asm=probes.s",
        "-Ccodegen-units=1",
        "-Cllvm-args=-x86-asm-syntax=intel",
    ]));
    let assembly = String::from_utf8(scratch.read("probes.s")).unwrap();

    for function in ["read_u32", "write_u32"] {
        let body = assembly.split(&format!("\n{function}:\n")).nth(1).unwrap();
        let lines = body.lines().map(str::trim).filter(|line| !line.starts_with('.'));
        let success: Vec<&str> = lines.take_while(|line| *line != "ret").collect();
        let count = |test: &dyn Fn(&str) -> bool| success.iter().filter(|line| test(line)).count();
        assert!((1..=2).contains(&count(&|line| line.starts_with('j'))), "{success:#?}");
        assert!(
            count(&|line| ["cmp", "sub", "add", "test"].iter().any(|name| line.starts_with(name)))
                <= 2,
            "{success:#?}"
        );
        assert_eq!(
            count(&|line| line.starts_with("mov") && line.contains("dword ptr")),
            1,
            "{success:#?}"
        );
        // The rest loads the length and the address, and may align the stack for the failure's call.
        assert!(success.len() <= 9 && count(&|line| line.starts_with("call")) == 0, "{success:#?}");
    }
}
