//! Types with exact offsets, in no language.

use alloc::boxed::Box;
use alloc::string::String;
use alloc::vec::Vec;

#[doc(hidden)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Unsigned,
    Signed,
    Float,
    Bool,
    /// C's `char`.
    Character,
}

/// A kind of number, and its bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Number(pub Kind, pub usize);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Type {
    Number(Number),
    Vector(Number, usize),
    Array(Box<Type>, usize),
    /// A number or a vector, with padding up to this many bytes. It is only ever an element.
    Padded(Box<Type>, usize),
    Matrix {
        vector: Box<Type>,
        count: usize,
        is_row_major: bool,
    },
    /// A struct or an enum, whose name each printer looks up.
    Named {
        id: u64,
        size: usize,
        align: usize,
    },
    /// Without a target it is a `void *`.
    Pointer {
        target: Option<Box<Type>>,
        is_mutable: bool,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Struct {
    pub docs: String,
    pub size: usize,
    pub align: usize,
    /// In the order of their offsets. Their names are identifiers in the language that prints them.
    pub fields: Vec<Field>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Field {
    pub name: String,
    pub docs: String,
    pub offset: usize,
    pub ty: Type,
}

impl Type {
    pub(crate) fn size(&self) -> usize {
        match self {
            Self::Number(number) => number.1,
            Self::Vector(number, len) => number.1 * len,
            Self::Array(element, count) | Self::Matrix { vector: element, count, .. } => {
                element.size() * count
            }
            Self::Padded(_, size) | Self::Named { size, .. } => *size,
            Self::Pointer { .. } => size_of::<usize>(),
        }
    }

    pub(crate) fn align(&self) -> usize {
        match self {
            // On 32-bit x86, eight bytes are aligned to four.
            Self::Number(Number(_, 8)) => align_of::<u64>(),
            Self::Number(number) | Self::Vector(number, _) => number.1,
            Self::Array(inner, _) | Self::Padded(inner, _) | Self::Matrix { vector: inner, .. } => {
                inner.align()
            }
            Self::Named { align, .. } => *align,
            Self::Pointer { .. } => size_of::<usize>(),
        }
    }

    /// Returns the type without the padding that it has as an element.
    pub(crate) fn unpadded(&self) -> &Self {
        if let Self::Padded(inner, _) = self { inner } else { self }
    }
}

/// Splits documentation into lines that are safe inside any language's comment.
pub(crate) fn comment_lines(docs: &str) -> impl Iterator<Item = String> {
    let is_break = |letter: char| {
        letter.is_control() && letter != '\t' || matches!(letter, '\u{2028}' | '\u{2029}')
    };
    docs.trim().split_terminator(is_break).map(|line| line.trim().into())
}
