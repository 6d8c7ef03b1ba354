//! A changed file as a list of differences, so that memory use follows the edits and not the file.

use std::io::{self, Write};
use std::rc::Rc;

use crate::error::Refusal;

struct Splice {
    offset: usize,
    removed: usize,
    inserted: Rc<[u8]>,
}

/// Changes to some original bytes. Every offset refers to the original.
#[derive(Default)]
pub(crate) struct Splices(Vec<Splice>);

impl Splices {
    pub(crate) fn overwrite(&mut self, offset: usize, bytes: impl Into<Rc<[u8]>>) {
        let inserted = bytes.into();
        self.0.push(Splice { offset, removed: inserted.len(), inserted });
    }

    pub(crate) fn insert(&mut self, offset: usize, bytes: impl Into<Rc<[u8]>>) {
        self.0.push(Splice { offset, removed: 0, inserted: bytes.into() });
    }

    /// Takes over the changes to a part that starts at `start`.
    pub(crate) fn include(&mut self, start: usize, part: Self) {
        self.0.extend(
            part.0.into_iter().map(|splice| Splice { offset: start + splice.offset, ..splice }),
        );
    }

    pub(crate) fn overwritten(&self) -> impl Iterator<Item = std::ops::Range<usize>> {
        self.0.iter().map(|splice| splice.offset..splice.offset + splice.removed)
    }

    pub(crate) fn growth(&self) -> usize {
        self.0.iter().map(|splice| splice.inserted.len() - splice.removed).sum()
    }

    /// Puts the changes in order and drops those that change nothing.
    pub(crate) fn over(mut self, original: &[u8]) -> Result<Output<'_>, Refusal> {
        self.0.sort_by_key(|splice| splice.offset);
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
        self.0.retain(|splice| original[splice.offset..][..splice.removed] != *splice.inserted);
        Ok(Output { original, splices: self.0 })
    }
}

/// A whole patched file, not yet written.
pub(crate) struct Output<'a> {
    original: &'a [u8],
    splices: Vec<Splice>,
}

impl Output<'_> {
    pub(crate) fn is_changed(&self) -> bool {
        !self.splices.is_empty()
    }

    pub(crate) fn write_to(&self, sink: &mut impl Write) -> io::Result<()> {
        let mut done = 0;
        for splice in &self.splices {
            sink.write_all(&self.original[done..splice.offset])?;
            sink.write_all(&splice.inserted)?;
            done = splice.offset + splice.removed;
        }
        sink.write_all(&self.original[done..])
    }
}
