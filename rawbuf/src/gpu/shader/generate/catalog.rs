//! The types of one shader, and names for them that depend on nothing else.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::format;
use std::string::String;
use std::vec::Vec;

use crate::gpu::layout::tree::fingerprint_of;

pub(super) struct Entry<T> {
    /// It is the same for equal types, in any shader.
    pub id: u64,
    pub name: String,
    /// The first place that has this type, such as `scene_lights`.
    place: String,
    pub item: T,
}

/// Types in an order where each follows those that it holds.
pub(super) struct Catalog<T> {
    pub entries: Vec<Entry<T>>,
    ids: BTreeSet<u64>,
}

impl<T: core::hash::Hash> Catalog<T> {
    pub(super) fn new() -> Self {
        Self { entries: Vec::new(), ids: BTreeSet::new() }
    }

    /// Adds a type unless an equal one is there. Returns its id.
    pub(super) fn add(&mut self, name: &str, place: &str, item: T) -> u64 {
        let id = fingerprint_of((name, &item));
        if self.ids.insert(id) {
            self.entries.push(Entry { id, name: name.into(), place: place.into(), item });
        }
        id
    }

    /// Returns each type's name, as `declare` makes it. Different types of one name each get their place added.
    pub(super) fn names(&self, mut declare: impl FnMut(&str) -> String) -> HashMap<u64, String> {
        let mut counts = HashMap::<&str, usize>::new();
        self.entries.iter().for_each(|entry| *counts.entry(&entry.name).or_default() += 1);
        let (alone, namesakes): (Vec<_>, Vec<_>) =
            self.entries.iter().partition(|entry| counts[&*entry.name] == 1);
        let alone = alone.into_iter().map(|entry| (entry.id, entry.name.clone()));
        let namesakes = namesakes
            .into_iter()
            .map(|entry| (entry.id, format!("{}_{}", entry.name, entry.place)));
        alone.chain(namesakes).map(|(id, name)| (id, declare(&name))).collect()
    }
}

/// The names that may stand without their shader's: those that mean one thing in all shaders.
pub(super) struct ShortNames<T>(BTreeMap<String, Option<(u64, T)>>);

impl<T> ShortNames<T> {
    pub(super) fn new() -> Self {
        Self(BTreeMap::new())
    }

    /// `id` tells the meanings of a name apart.
    pub(super) fn add(&mut self, name: &str, id: u64, meaning: T) {
        let known = self.0.entry(name.into()).or_insert(Some((id, meaning)));
        known.take_if(|(other, _)| *other != id);
    }

    /// Each name, with its meaning if it has just one.
    pub(super) fn all(self) -> impl Iterator<Item = (String, Option<(u64, T)>)> {
        self.0.into_iter()
    }
}
