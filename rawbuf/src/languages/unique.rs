//! Names that differ from each other.

use alloc::collections::BTreeMap;
use alloc::format;
use alloc::string::String;

/// The names in use, each with the last number that was added to it.
pub(crate) type Names = BTreeMap<String, usize>;

/// Adds `_2`, `_3` and so on until the name is new. Instances of a generic struct share a name.
pub(crate) fn unique_in(names: &mut Names, name: String) -> String {
    let mut candidate = name.clone();
    while names.contains_key(&candidate) {
        let number = names.entry(name.clone()).and_modify(|number| *number += 1).or_insert(2);
        candidate = format!("{}_{number}", name.trim_end_matches('_'));
    }
    names.insert(candidate.clone(), 1);
    candidate
}

pub(crate) fn is_listed(words: &str, name: &str) -> bool {
    words.split(' ').any(|word| word == name)
}
