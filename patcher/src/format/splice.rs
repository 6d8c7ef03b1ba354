//! A changed file as a list of differences, so that memory use follows the edits and not the file.

use std::io::{self, Write};
use std::ops::Range;
use std::rc::Rc;

use crate::model::error::Refusal;

struct Splice {
    offset: usize,
    removed: usize,
    inserted: Piece,
}

impl Splice {
    fn as_overwrite(&self) -> Option<(usize, &Rc<[u8]>)> {
        match &self.inserted {
            Piece::New(bytes) if self.removed > 0 => Some((self.offset, bytes)),
            _ => None,
        }
    }
}

pub(crate) enum Piece {
    New(Rc<[u8]>),
    /// A copy of these original bytes, such as a table that moves.
    Original(Range<usize>),
}

impl Piece {
    pub(crate) fn len(&self) -> usize {
        match self {
            Self::New(bytes) => bytes.len(),
            Self::Original(range) => range.len(),
        }
    }
}

/// Changes to some original bytes. Every offset refers to the original.
#[derive(Default)]
pub(crate) struct Splices(Vec<Splice>);

impl Splices {
    pub(crate) fn overwrite(&mut self, offset: usize, bytes: impl Into<Rc<[u8]>>) {
        let inserted = Piece::New(bytes.into());
        self.0.push(Splice { offset, removed: inserted.len(), inserted });
    }

    /// Inserts a piece before `offset`. Pieces at one offset keep the order of their calls.
    pub(crate) fn insert(&mut self, offset: usize, inserted: Piece) {
        self.0.push(Splice { offset, removed: 0, inserted });
    }

    /// Adds the changes in `part`, whose offsets count from `start`.
    pub(crate) fn include(&mut self, start: usize, part: Self) {
        self.0.extend(part.0.into_iter().map(|Splice { offset, removed, inserted }| {
            let inserted = match inserted {
                Piece::Original(range) => Piece::Original(start + range.start..start + range.end),
                new => new,
            };
            Splice { offset: start + offset, removed, inserted }
        }));
    }

    /// Removes the overwrites inside `range`, and returns that range of `original` with them
    /// applied. This is for bytes that move elsewhere.
    pub(crate) fn take(&mut self, range: Range<usize>, original: &[u8]) -> Vec<u8> {
        let mut taken = original[range.clone()].to_vec();
        self.0.retain(|splice| {
            let at = splice.offset.checked_sub(range.start);
            match (&splice.inserted, at.and_then(|at| taken.get_mut(at..at + splice.removed))) {
                (Piece::New(bytes), Some(place)) if splice.removed > 0 => {
                    place.copy_from_slice(bytes);
                    false
                }
                _ => true,
            }
        });
        taken
    }

    /// Returns the original range that each change replaces. An insertion's range is empty.
    pub(crate) fn overwritten(&self) -> impl Iterator<Item = Range<usize>> {
        self.0.iter().map(|splice| splice.offset..splice.offset + splice.removed)
    }

    /// Returns the number of bytes that the changes add.
    pub(crate) fn growth(&self) -> usize {
        self.0.iter().map(|splice| splice.inserted.len() - splice.removed).sum()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The offset and new bytes of each change that keeps the length.
    pub(crate) fn overwrites(&self) -> impl Iterator<Item = (usize, &[u8])> {
        self.0.iter().filter_map(Splice::as_overwrite).map(|(offset, bytes)| (offset, &bytes[..]))
    }

    pub(crate) fn over(mut self, original: &[u8]) -> Result<Output<'_>, Refusal> {
        self.settle(original)?;
        Ok(Output { original, splices: self.0 })
    }

    /// Sorts the changes and drops those that change nothing. Fails if two overlap, or if one lies
    /// outside `original`.
    pub(crate) fn settle(&mut self, original: &[u8]) -> Result<(), Refusal> {
        self.0.sort_by_key(|splice| (splice.offset, splice.removed > 0));
        let mut end = 0;
        for splice in &self.0 {
            if splice.offset < end || splice.offset + splice.removed > original.len() {
                return Err(Refusal::malformed(format_args!(
                    "two parts share the offset {:#x}",
                    splice.offset
                )));
            }
            end = splice.offset + splice.removed;
        }
        self.0.retain(|splice| !matches!(&splice.inserted, Piece::New(bytes) if original[splice.offset..][..splice.removed] == **bytes));
        Ok(())
    }
}

/// A whole patched file, not yet written.
pub(crate) struct Output<'a> {
    original: &'a [u8],
    splices: Vec<Splice>,
}

impl Output<'_> {
    /// A file that keeps nothing of the original.
    pub(crate) fn replaced_by(bytes: Vec<u8>) -> Self {
        let splice = Splice { offset: 0, removed: 0, inserted: Piece::New(bytes.into()) };
        Self { original: &[], splices: vec![splice] }
    }

    pub(crate) fn is_changed(&self) -> bool {
        !self.splices.is_empty()
    }

    /// Returns the length of the original, if every byte of it keeps its offset.
    pub(crate) fn unmoved_len(&self) -> Option<usize> {
        let len = self.original.len();
        self.splices.iter().all(|splice| splice.removed > 0 || splice.offset == len).then_some(len)
    }

    /// The offset and new bytes of each change that keeps the length.
    pub(crate) fn overwrites(&self) -> impl Iterator<Item = (usize, &Rc<[u8]>)> {
        self.splices.iter().filter_map(Splice::as_overwrite)
    }

    /// Returns the pieces that follow the end of the original, in order.
    pub(crate) fn appended(&self) -> impl Iterator<Item = &[u8]> {
        let pieces = self.splices.iter().filter(|splice| splice.offset == self.original.len());
        pieces.map(|splice| match &splice.inserted {
            Piece::New(bytes) => &bytes[..],
            Piece::Original(range) => &self.original[range.clone()],
        })
    }

    /// Writes the patched file to `sink`. `copy` is offered each run of original bytes first, and
    /// returns whether it has written them itself.
    pub(crate) fn write_to<W: Write>(
        &self,
        sink: &mut W,
        copy: impl Fn(&mut W, Range<usize>) -> io::Result<bool>,
    ) -> io::Result<()> {
        let keep = |sink: &mut W, range: Range<usize>| {
            if copy(sink, range.clone())? { Ok(()) } else { sink.write_all(&self.original[range]) }
        };
        let mut done = 0;
        for splice in &self.splices {
            keep(sink, done..splice.offset)?;
            match &splice.inserted {
                Piece::New(bytes) => sink.write_all(bytes)?,
                Piece::Original(range) => keep(sink, range.clone())?,
            }
            done = splice.offset + splice.removed;
        }
        keep(sink, done..self.original.len())
    }
}
