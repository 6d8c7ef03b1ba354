//! A new user's first hour, from the packaged crates and from a git URL.

use std::path::PathBuf;
use std::process::Command;

use rawbuf_patcher::Cpu;
use rawbuf_tests::{Scratch, assert_mentions, assert_verifies, repository, succeed, target_folder};

use super::PUBLISHED;

const VERSION: &str = "version = \"0.2\"";

/// Kept between runs, so that the programs' dependencies build once.
fn build_folder() -> PathBuf {
    target_folder().join("release-check")
}

fn cargo(scratch: &Scratch) -> Command {
    let mut cargo = scratch.cargo(&build_folder());
    cargo.env("CARGO_PROFILE_DEV_DEBUG", "false").env_remove("CARGO_NET_OFFLINE");
    cargo
}

/// Types in the projects of the README and of docs/build-scripts.md. `source` replaces the version of each of our crates.
fn follow_the_manual(scratch: &Scratch, source: &str) {
    let run = |page: &str, commands: &str| {
        let page = std::fs::read_to_string(repository().join(page)).unwrap();
        for code in page.split("```").filter_map(|block| Some(block.split_once('\n')?.1)) {
            let file = code.lines().next().and_then(|line| line.split_once(' '));
            if let Some((_, file @ ("Cargo.toml" | "build.rs" | "src/main.rs"))) = file {
                scratch.write(&format!("game/{file}"), code.replace(VERSION, source));
            }
        }
        assert_mentions(&page, &[commands]);
        let mut shell = scratch.command("sh");
        for (name, _) in cargo(scratch).get_envs() {
            shell.env_remove(name);
        }
        let commands = format!(
            "PATH=\"$PWD/installed/bin:$PATH\"; cd game\n{commands}\ncargo rawbuf --version; cargo run --release"
        );
        succeed(shell.args(["-ec", &commands]))
    };
    assert_mentions(&run("README.md", ""), &["cargo-rawbuf", "sent 320000 bytes\nsent 32 bytes\n"]);
    let printed =
        run("docs/build-scripts.md", "cargo build --release\nrawbuf verify target/release/game");
    assert_mentions(&printed, &["verified", "for x86-64\n", "\n0.5\n"]);
    assert_verifies(&scratch.path("game/target/release/game"), Cpu::X86_64);
    assert_eq!(scratch.run("installed/bin/rawbuf header"), rawbuf_patcher::HEADER);
}

#[test]
#[ignore = "slow, and needs the registry"]
fn before_release_from_the_packaged_crates() {
    let scratch = Scratch::default();
    let packages = PUBLISHED.map(|name| format!("--package={name}"));
    // Cargo checks a package against copies of the others, which it keeps by this folder's path.
    // Under a new name, it cannot take those of an earlier run.
    std::fs::create_dir_all(build_folder()).unwrap();
    std::os::unix::fs::symlink(build_folder(), scratch.path("built")).unwrap();
    succeed(
        cargo(&scratch)
            .current_dir(repository())
            .env("CARGO_TARGET_DIR", scratch.path("built"))
            .args(["package", "--allow-dirty", "--locked"])
            .args(packages),
    );

    let manifest = std::fs::read_to_string(repository().join("Cargo.toml")).unwrap();
    let version = manifest.lines().find_map(|line| line.strip_prefix("version = ")).unwrap();
    let version = version.trim_matches('"');

    // The unpacked crates stand in for the registry's.
    let mut patches = String::from("[patch.crates-io]\n");
    for name in PUBLISHED {
        let archive = build_folder().join(format!("package/{name}-{version}.crate"));
        scratch.run(&format!(
            "mkdir {name}; tar -xmf '{}' -C {name} --strip-components=1",
            archive.display()
        ));
        scratch.run(&format!("cd {name}; cmp LICENSE-MIT '{0}/LICENSE-MIT'; cmp LICENSE-APACHE '{0}/LICENSE-APACHE'; cmp README.md '{0}/README.md'", repository().display()));
        let manifest = scratch.run(&format!("cat {name}/Cargo.toml"));
        assert_mentions(
            &manifest,
            &["description =", "license =", "keywords =", "categories =", "rust-version ="],
        );
        if name != "rawbuf-cli" {
            patches += &format!("{name}.path = '{name}'\n");
        }
    }
    assert_eq!(scratch.read("rawbuf-patcher/include/rawbuf.h"), rawbuf_patcher::HEADER.as_bytes());
    scratch.write(".cargo/config.toml", patches);
    // Only our own crates change their source, so the others stay as the packaged lock file has them.
    succeed(cargo(&scratch).args([
        "metadata",
        "--format-version=1",
        "--manifest-path=rawbuf-cli/Cargo.toml",
    ]));
    succeed(cargo(&scratch).args([
        "install",
        "--debug",
        "--locked",
        "--root=installed",
        "--path=rawbuf-cli",
    ]));
    follow_the_manual(&scratch, VERSION);
}

#[test]
#[ignore = "slow, and needs git and the registry"]
fn before_release_from_a_git_url() {
    // The working tree as one commit. With a fixed path and date, cargo keeps one checkout of it.
    let (scratch, origin) = (Scratch::default(), build_folder().join("origin"));
    let copy = r#"rm -rf "$2"; mkdir -p "$2"; cd "$1"
        git ls-files -z --cached --others --exclude-standard | tar -c --null --ignore-failed-read -T - | tar -x -C "$2"
        cd "$2"; git init -q; git add -A
        export GIT_AUTHOR_DATE=2020-01-01T00:00:00Z GIT_COMMITTER_DATE=2020-01-01T00:00:00Z
        git -c user.name=test -c user.email=test@localhost -c commit.gpgsign=false commit -qm 'The working tree'"#;
    succeed(scratch.command("sh").args(["-ec", copy, "sh"]).arg(repository()).arg(&origin));
    let url = format!("file://{}", origin.display());
    succeed(cargo(&scratch).args([
        "install",
        "--debug",
        "--locked",
        "--root=installed",
        "--git",
        &url,
        "rawbuf-cli",
    ]));
    follow_the_manual(&scratch, &format!("git = \"{url}\""));
}

/// The workspace's lock file would hide a dependency whose newest release breaks a feature.
#[test]
#[ignore = "slow, and needs the registry"]
fn every_feature_builds_without_the_lock_file() {
    let listed = std::fs::read_to_string(repository().join("api/features.txt")).unwrap();
    let features_of = |package: &str| -> Vec<&str> {
        let features =
            listed.lines().filter_map(|line| line.strip_prefix(package)?.strip_prefix('/'));
        features.filter(|feature| !feature.contains(' ')).collect()
    };
    let (library, patcher) = (features_of("rawbuf"), features_of("rawbuf-patcher"));
    assert!(library.contains(&"wesl") && !patcher.is_empty());
    // Before edition 2024, cargo takes the newest releases even if they ask for a newer Rust.
    for (edition, flags) in [("2021", &["--ignore-rust-version"][..]), ("2024", &[])] {
        let scratch = Scratch::default();
        scratch.package(
            "fresh",
            &format!(
                "[dependencies]
                rawbuf = {{ path = '$REPOSITORY/rawbuf', features = {library:?} }}
                rawbuf-patcher = {{ path = '$REPOSITORY/patcher', features = {patcher:?} }}"
            ),
        );
        scratch.write("src/lib.rs", "");
        scratch.run(&format!("rm Cargo.lock; sed -i s/2024/{edition}/ Cargo.toml"));
        succeed(cargo(&scratch).arg("check").args(flags));
    }
}
