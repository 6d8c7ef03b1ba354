//! Follows docs/tutorial.md, as it is printed there.

#![cfg(all(target_arch = "x86_64", target_os = "linux"))]

use std::path::Path;

use rawbuf_tests::{Scratch, assert_mentions, repository, succeed, target_folder};

/// Returns `text` with each hunk of the diff applied. A hunk's old lines must occur once.
fn apply(mut text: String, diff: &str) -> String {
    for hunk in diff.split("@@\n") {
        let [old, new] = ['+', '-'].map(|left_out| {
            let kept = hunk.split_inclusive('\n').filter(|line| !line.starts_with(left_out));
            String::from_iter(kept.map(|line| &line[1..]))
        });
        assert_eq!(text.matches(&old).count(), 1, "{old}");
        text = text.replace(&old, &new);
    }
    text
}

fn pixels(file: Vec<u8>) -> Vec<[u8; 4]> {
    let mut pixels = vec![[0; 4]; 512 * 512];
    let mut reader = png::Decoder::new(std::io::Cursor::new(file)).read_info().unwrap();
    reader.next_frame(pixels.as_flattened_mut()).unwrap();
    pixels
}

#[test]
#[ignore = "is slow, and needs the registry and a Vulkan driver, such as lavapipe"]
fn every_step_runs_and_the_last_three_draw() {
    let (scratch, repository) = (Scratch::default(), repository().display().to_string());
    // The checkout stands in for the registry. Optimizing the dependencies would only add minutes.
    scratch.write(".cargo/config.toml", format!(
        "[patch.crates-io]\nrawbuf.path = '{repository}/rawbuf'\nrawbuf-patcher.path = '{repository}/patcher'
        [profile.release.package.'*']\nopt-level = 0"
    ));
    let programs = Path::new(crate::RAWBUF).parent().unwrap();
    let path = format!("{}:{}", programs.display(), std::env::var("PATH").unwrap());
    let run = |commands: &str| {
        let mut shell = scratch.command("sh");
        shell.env("PATH", &path).env("CARGO_TARGET_DIR", target_folder().join("tmp/tutorial"));
        succeed(shell.args(["-ec", &format!("[ ! -d sparks ] || cd sparks\n{commands}")]))
    };

    let page = std::fs::read_to_string(format!("{repository}/docs/tutorial.md")).unwrap();
    let (mut printed, mut pictures) = (String::new(), Vec::new());
    for block in page.split("```").skip(1).step_by(2) {
        let (language, code) = block.split_once('\n').unwrap();
        let (first, rest) = code.split_once('\n').unwrap();
        let file = || format!("sparks/{}", first.split_once(' ').unwrap().1);
        match language {
            "sh" => printed = run(code),
            "text" => assert_mentions(&printed, &[code.trim_end()]),
            "diff" => scratch
                .write(&file(), apply(String::from_utf8(scratch.read(&file())).unwrap(), rest)),
            _ => scratch.write(&file(), code),
        }
        if scratch.path("sparks/frame.png").exists() {
            pictures.push(pixels(scratch.read("sparks/frame.png")));
            std::fs::remove_file(scratch.path("sparks/frame.png")).unwrap();
        }
    }

    let count = |picture: &[[u8; 4]], channel: usize| {
        picture.iter().filter(|pixel| pixel[channel] == 255).count()
    };
    let colors = Vec::from_iter(
        pictures.iter().map(|picture| (count(picture, 0) > 1000, count(picture, 2) > 20_000)),
    );
    assert_eq!(colors, [(false, true), (true, true), (true, true)]);
    assert!(pictures[1] != pictures[2], "the kernel moved nothing");
}
