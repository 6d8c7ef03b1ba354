//! Converts runs of pixels from one format to another.

use super::texel_format::TexelFormat;
use crate::convert::encoding::Encoding;
use crate::convert::numbers::{convert, encoded};
use crate::convert::shuffle::{Channel, Shuffle};
use crate::convert::{floats, integers};
use crate::error::{Cause, Error};

/// How many pixels pass through the stack at a time.
const BLOCK: usize = 128;

/// Two blocks of the largest pixels.
pub(super) type Scratch = [[u8; 16 * BLOCK]; 2];

pub(super) struct TexelConversion {
    /// The bytes of a pixel on each side.
    pub from: usize,
    pub to: usize,
    /// It gives the target's channels, in the source's encoding.
    shuffle: Option<Shuffle>,
    /// The source's and the target's, unless the shuffle does all.
    encodings: Option<(Encoding, Encoding)>,
    premultiplies: bool,
}

/// Returns where each of the `target`'s channels comes from, or `None` if a colour would be lost.
fn channels(source: &[u8], target: &[u8], encoding: Encoding) -> Option<[Channel; 4]> {
    let is_grey = |letters: &[u8]| letters[0] == b'y';
    let mut channels = [Channel::Copied(0); 4];
    // A texture stores grey as red, and its alpha as green.
    if is_grey(source) != is_grey(target) && source.len() == target.len() {
        channels[1] = Channel::Copied(1);
        return Some(channels);
    }
    for (channel, letter) in channels.iter_mut().zip(target) {
        let wanted = if is_grey(source) && *letter != b'a' { b'y' } else { *letter };
        *channel = match source.iter().position(|letter| *letter == wanted) {
            Some(index) => Channel::Copied(index),
            None => Channel::Constant(encoded(f32::from(wanted == b'a'), encoding)),
        };
    }
    let is_kept = |(index, letter): (usize, &u8)| {
        *letter == b'a' || channels[..target.len()].contains(&Channel::Copied(index))
    };
    source.iter().enumerate().all(is_kept).then_some(channels)
}

impl TexelConversion {
    pub(super) fn new(
        source: TexelFormat,
        target: TexelFormat,
        premultiplies: bool,
    ) -> Result<Self, Error> {
        let refuse = |reason| {
            Err(Error::new(Cause::CannotConvert { from: source.name(), to: target.name(), reason }))
        };
        let copy = Self {
            from: source.block().bytes,
            to: target.block().bytes,
            shuffle: None,
            encodings: None,
            premultiplies: false,
        };
        let (Some((from, old)), Some((to, new))) = (source.channels(), target.channels()) else {
            return if source == target && !premultiplies {
                Ok(copy)
            } else {
                refuse(&"blocks are only copied, to the same blocks")
            };
        };
        let Some(channels) = channels(from, to, old) else {
            return refuse(&"a colour would be lost");
        };
        let premultiplies =
            premultiplies && (from.contains(&b'a') || to == b"ya" && from.len() == 2);
        if premultiplies && to.len() != 4 {
            return refuse(&"only four channels can be premultiplied");
        }
        let channels = &channels[..to.len()];
        let keeps_order = channels.iter().copied().eq((0..from.len()).map(Channel::Copied));
        let shuffle = (!keeps_order).then(|| Shuffle::new(old.size(), from.len(), channels));
        let encodings =
            (old != new || premultiplies && new != Encoding::Unorm8).then_some((old, new));
        Ok(Self { shuffle, encodings, premultiplies, ..copy })
    }

    /// Fills `to` from the first pixels of `from`.
    #[inline]
    pub(super) fn run(&self, from: &[u8], to: &mut [u8], scratch: &mut Option<Scratch>) {
        if let Some(encodings) = self.encodings {
            let scratch = scratch.get_or_insert([[0; 16 * BLOCK]; 2]);
            for (index, to) in to.chunks_mut(BLOCK * self.to).enumerate() {
                self.change_encoding(encodings, &from[index * BLOCK * self.from..], to, scratch);
            }
            return;
        }
        match &self.shuffle {
            Some(shuffle) => shuffle.apply(from, to),
            None => to.copy_from_slice(&from[..to.len()]),
        }
        if self.premultiplies {
            integers::premultiply(to);
        }
    }

    fn change_encoding(
        &self,
        (old, new): (Encoding, Encoding),
        from: &[u8],
        to: &mut [u8],
        [first, second]: &mut Scratch,
    ) {
        let numbers = to.len() / new.size();
        let shuffled = match &self.shuffle {
            Some(shuffle) => {
                shuffle.apply(from, &mut first[..numbers * old.size()]);
                &first[..numbers * old.size()]
            }
            None => &from[..numbers * old.size()],
        };
        if self.premultiplies {
            convert((old, shuffled), (Encoding::F32, &mut second[..4 * numbers]));
            floats::premultiply(&second[..4 * numbers], &mut first[..4 * numbers]);
            convert((Encoding::F32, &first[..4 * numbers]), (new, to));
        } else {
            convert((old, shuffled), (new, to));
        }
    }
}
