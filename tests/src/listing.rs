//! The files of api/, which list the public names, so that a change to them shows in review.

use std::collections::BTreeSet;
use std::{env, fs};

use crate::repository;

/// Asserts that `api/{name}.txt` has exactly these lines. With `RAWBUF_ACCEPT=1`, it gets them.
#[track_caller]
pub fn assert_listed(name: &str, lines: impl IntoIterator<Item = String>) {
    let path = repository().join(format!("api/{name}.txt"));
    let listed: BTreeSet<String> =
        fs::read_to_string(&path).expect(name).lines().map(String::from).collect();
    let found: BTreeSet<String> = lines.into_iter().collect();
    let text =
        |lines: Vec<&String>| lines.iter().map(|line| format!("{line}\n")).collect::<String>();

    if env::var_os("RAWBUF_ACCEPT").is_some_and(|value| value == "1") {
        return fs::write(&path, text(found.iter().collect())).expect(name);
    }
    let [gone, new] =
        [listed.difference(&found), found.difference(&listed)].map(|lines| text(lines.collect()));
    assert!(
        listed == found,
        "api/{name}.txt differs; RAWBUF_ACCEPT=1 updates it\ngone:\n{gone}new:\n{new}"
    );
}
