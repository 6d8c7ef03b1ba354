//! The images of one file, as the gates walk them.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::ops::Range;

use super::flow::Walk;
use crate::decode::decoder::Decoder;
use crate::decode::image::Image;
use crate::decode::names::is_cold_part;
use crate::format::contents;
use crate::format::tables::Target;
use crate::model::error::Refusal;

/// The most reasons reported for one function. More would bury the first.
pub(super) const MOST_REASONS: usize = 8;

/// An image's index, and an address in it.
pub(crate) type Location = (usize, u64);

pub(crate) struct Binaries<'a> {
    pub images: Vec<Image<'a>>,
    /// The guards of each image. They do not count as globals, because no result depends on them.
    pub(super) guards: Vec<HashSet<Target<'a>>>,
    /// The global symbols of archive members, by slice and name, so that an import can be followed
    /// into another member. A name has `None` if only the link decides which definition it gets.
    pub(super) exports: HashMap<(Option<usize>, &'a str), Option<Location>>,
    /// The patterns of the functions that the user has excused.
    pub(super) allowed: Vec<String>,
    /// A cache of which functions can return.
    pub(super) returning: RefCell<HashMap<Location, bool>>,
}

/// The evidence that a function passes a gate, or the reasons why it fails.
pub(super) type Outcome = Result<String, Vec<String>>;

impl<'a> Binaries<'a> {
    pub(crate) fn open(bytes: &'a [u8]) -> Result<Self, Refusal> {
        let (mut images, mut exports) = (Vec::new(), HashMap::new());
        for (index, located) in contents::open(bytes, &|_| false)?.binaries.iter().enumerate() {
            let image = Image::of(located).map_err(|refusal| located.blame(refusal))?;
            for symbol in
                image.symbols.iter().filter(|symbol| symbol.is_global && located.member.is_some())
            {
                let export = exports.entry((image.slice, symbol.name));
                export.and_modify(|other| *other = None).or_insert(Some((index, symbol.address)));
            }
            exports.extend(image.weak_names.iter().map(|name| ((image.slice, *name), None)));
            images.push(image);
        }
        let guards = images.iter().map(Image::guards).collect();
        Ok(Self { images, guards, exports, allowed: Vec::new(), returning: RefCell::default() })
    }

    pub(super) fn locate(&self, index: usize, target: Target<'a>) -> Option<Location> {
        match target {
            Target::Address(address) => Some((index, address)),
            Target::Import(name) => self.exports.get(&(self.images[index].slice, name)).copied()?,
            Target::ThreadLocal(_) => None,
        }
    }

    /// Prefixes a function's name with its archive member, if it lies in one.
    pub(super) fn place(&self, index: usize, name: &str) -> String {
        self.images[index].member.as_ref().map_or(name.into(), |member| format!("{member}: {name}"))
    }
}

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
