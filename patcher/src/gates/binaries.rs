//! The images of one file, as the gates walk them.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use super::flow::Walk;
use crate::decode::decoder::Decoder;
use crate::decode::image::Image;
use crate::decode::names::is_cold_part;
use crate::format::tables::Target;

/// The most reasons reported for one function. More would bury the first.
pub(super) const MOST_REASONS: usize = 8;

/// An image's index, and an address in it.
pub(super) type Location = (usize, u64);

pub(super) struct Binaries<'a> {
    pub images: Vec<Image<'a>>,
    /// The guards of each image. They do not count as globals, because a guard only ever gets one
    /// value and no result depends on it.
    pub guards: Vec<HashSet<Target<'a>>>,
    /// The global symbols of archive members, by slice and name, so that an import can be followed
    /// into another member. A name has `None` if only the link decides which definition it gets.
    pub exports: HashMap<(Option<usize>, &'a str), Option<Location>>,
}

/// The evidence that a function passes a gate, or the reasons why it fails.
pub(super) type Outcome = Result<String, Vec<String>>;

impl<'a> Image<'a> {
    pub(super) fn walk_from(&self, entry: u64) -> Option<(Range<u64>, Walk<'a>)> {
        let function = self.function(entry)?;
        let is_cold = self.symbols_at(function.start).any(|symbol| is_cold_part(symbol.name));
        Some((function.clone(), self.walk(function, entry, is_cold)))
    }

    /// Returns the start of the function's cold part if the function has a `switch`, whose cases
    /// may lie there.
    pub(super) fn cold_cases(&self, function: &Range<u64>, walk: &Walk<'a>) -> Option<u64> {
        let name = self.symbols_at(function.start).next()?.name;
        if !walk.steps.values().any(|step| step.is_switch) {
            return None;
        }
        let is_its_part =
            |other: &str| other.strip_prefix(name).is_some_and(|rest| rest.starts_with(".cold"));
        self.symbols
            .iter()
            .find(|symbol| is_its_part(symbol.name) && self.function(symbol.address).is_some())
            .map(|symbol| symbol.address)
    }

    pub(super) fn instruction_at(&self, at: u64) -> String {
        let shown = self.shown(at);
        format!("`{}` at {shown:#x}", Decoder::new(self.arch, self.bytes_at(at), shown).text(shown))
    }
}
