//! The files of api/, which list what releases have promised.

use std::collections::BTreeSet;
use std::{env, fs};

use crate::repository;

/// Asserts that `api/{name}.txt` has exactly these lines. With `RAWBUF_ACCEPT=1`, new lines are added
/// to it; a line that has gone fails either way.
#[track_caller]
pub fn assert_listed(name: &str, lines: impl IntoIterator<Item = String>) {
    let path = repository().join(format!("api/{name}.txt"));
    let listed: BTreeSet<String> =
        fs::read_to_string(&path).expect(name).lines().map(String::from).collect();
    let found: BTreeSet<String> = lines.into_iter().collect();
    let text =
        |lines: Vec<&String>| lines.iter().map(|line| format!("{line}\n")).collect::<String>();

    let gone = text(listed.difference(&found).collect());
    assert!(gone.is_empty(), "api/{name}.txt promises what is no longer there:\n{gone}");
    let new = text(found.difference(&listed).collect());
    if env::var_os("RAWBUF_ACCEPT").is_some_and(|value| value == "1") {
        fs::write(&path, text(found.iter().collect())).expect(name);
    } else {
        assert!(
            new.is_empty(),
            "not in api/{name}.txt; RAWBUF_ACCEPT=1 promises it for good:\n{new}"
        );
    }
}
