//! The build recipes of docs/c.md, as they are printed there.

#![cfg(all(target_arch = "x86_64", target_os = "linux"))]

use std::path::Path;

use rawbuf_patcher::Cpu;
use rawbuf_tests::{Scratch, assert_verifies, repository, succeed};

/// `build` builds the folder `source` in `out`, and installs into `installed`.
/// `sanitizer` is the option that turns one on, under which the program has no stubs.
fn follow(language: &str, file: &str, configure: &str, sanitizer: &str, build: &str) {
    let page = std::fs::read_to_string(repository().join("docs/c.md")).unwrap();
    let recipe = page.split("```").find_map(|block| block.strip_prefix(&format!("{language}\n")));
    let scratch = Scratch::default();
    scratch.write(&format!("source/{file}"), recipe.unwrap());
    scratch.write("source/game.c", scratch.read("stage.c"));
    let programs = Path::new(crate::RAWBUF).parent().unwrap();
    let path = format!("{}:{}", programs.display(), std::env::var("PATH").unwrap());
    let run = |line: &str| succeed(scratch.command("sh").args(["-ec", line]).env("PATH", &path));

    run(configure);
    // The second build links again, and must patch again.
    for change in ["true", "rm -r installed; echo 'int changed = 1;' >> source/game.c"] {
        run(&format!("{change}; {build}"));
        for program in ["out/game", "installed/bin/game"] {
            assert_eq!(run(program), "1 1\n");
            assert_verifies(&scratch.path(program), Cpu::X86_64);
        }
    }
    run(&format!("rm -r out installed; {configure} {sanitizer}; {build}"));
    assert_eq!(run("installed/bin/game"), "0 1\n");
}

#[test]
#[ignore = "needs cmake"]
fn cmake_builds_and_installs_a_patched_program() {
    let build = "cmake --build out; cmake --install out --prefix installed";
    let configure = "cmake -S source -B out -DCMAKE_BUILD_TYPE=Release";
    follow("cmake", "CMakeLists.txt", configure, "-DCMAKE_C_FLAGS=-fsanitize=address", build);
}

#[test]
#[ignore = "needs meson and ninja"]
fn meson_builds_and_installs_a_patched_program() {
    let configure = "meson setup out source --prefix \"$PWD/installed\"";
    follow("meson", "meson.build", configure, "-Db_sanitize=address", "meson install -C out");
}
