//! A type's layout as a constant, and its fingerprint.

#![allow(missing_docs, reason = "only the derive uses the undocumented names")]

use crate::languages::model::{Kind, Number};

/// A type whose layout other languages can declare. Derive it.
#[diagnostic::on_unimplemented(
    message = "`{Self}` has no layout that another language could declare",
    note = "a type of your own derives `Export`; for any other, store numbers, arrays or raw pointers"
)]
pub trait Export {
    /// A hash of the layout, which every language's declaration also has. Store it in a file's header, and compare it
    /// before you read. It covers sizes, alignments, offsets, the kinds of numbers, the byte order, and the names of
    /// fields and variants. It leaves out the names of types, comments, and what pointers point at.
    ///
    /// It stays the same in every release of rawbuf.
    const FINGERPRINT: u64 = Self::__DESCRIPTION.fingerprint;

    #[doc(hidden)]
    const __DESCRIPTION: Description;
}

#[derive(Clone, Copy, Debug)]
pub struct Description {
    /// The type's path, which is not yet available in a constant.
    pub(super) path: fn() -> &'static str,
    pub(super) docs: &'static str,
    pub(super) size: usize,
    pub(super) align: usize,
    pub(super) shape: Shape,
    pub(super) fingerprint: u64,
}

#[derive(Clone, Copy, Debug)]
pub enum Shape {
    /// A marker such as `PhantomData`, or `c_void`.
    Nothing,
    Number(Kind),
    Array(&'static Description, usize),
    /// The target comes from a function, so that a type can point at itself.
    Pointer {
        target: fn() -> Description,
        is_mutable: bool,
    },
    Struct {
        fields: &'static [Field],
        is_transparent: bool,
    },
    Enum {
        variants: &'static [Variant],
        is_unsigned: bool,
    },
}

#[derive(Debug)]
pub struct Field {
    pub name: &'static str,
    pub docs: &'static str,
    pub offset: usize,
    pub ty: &'static Description,
}

#[derive(Debug)]
pub struct Variant {
    pub name: &'static str,
    pub docs: &'static str,
    pub value: i128,
}

/// The 64-bit FNV-1a hash. Users store its results, so neither it nor what it is given may change.
#[derive(Clone, Copy)]
struct Hash(u64);

impl Hash {
    const START: Self = Self(0xcbf2_9ce4_8422_2325);

    const fn bytes(mut self, mut bytes: &[u8]) -> Self {
        while let [first, rest @ ..] = bytes {
            (self.0, bytes) = ((self.0 ^ *first as u64).wrapping_mul(0x100_0000_01b3), rest);
        }
        self
    }

    const fn number(self, number: u64) -> Self {
        self.bytes(&number.to_le_bytes())
    }

    const fn text(self, text: &str) -> Self {
        self.bytes(text.as_bytes()).bytes(&[0])
    }
}

impl Description {
    pub const fn of<T>(docs: &'static str, shape: Shape) -> Self {
        let (size, align) = (size_of::<T>(), align_of::<T>());
        let start = Hash::START
            .text(if cfg!(target_endian = "little") { "little" } else { "big" })
            .number(size as u64);
        let hash = match shape {
            Shape::Nothing => start,
            Shape::Number(kind) => start.text(match kind {
                Kind::Unsigned => "unsigned",
                Kind::Signed => "signed",
                Kind::Float => "float",
                Kind::Bool => "bool",
                Kind::Character => "character",
            }),
            Shape::Array(element, _) => start.text("array").number(element.fingerprint),
            Shape::Pointer { .. } => start.text("pointer"),
            Shape::Struct { mut fields, is_transparent } => {
                let mut hash = start.text("struct").number(align as u64);
                while let [Field { name, offset, ty, .. }, rest @ ..] = fields {
                    if ty.size != 0 {
                        hash = if is_transparent {
                            Hash(ty.fingerprint)
                        } else {
                            hash.text(name).number(*offset as u64).number(ty.fingerprint)
                        };
                    }
                    fields = rest;
                }
                hash
            }
            Shape::Enum { mut variants, .. } => {
                let mut hash = start.text("enum");
                while let [Variant { name, value, .. }, rest @ ..] = variants {
                    (hash, variants) = (hash.text(name).bytes(&value.to_le_bytes()), rest);
                }
                hash
            }
        };
        Self { path: core::any::type_name::<T>, docs, size, align, shape, fingerprint: hash.0 }
    }

    /// The integer that stores an enum. Under `repr(C)` it is unsigned only if a value needs that.
    pub(super) fn integer(&self, variants: &[Variant], is_unsigned: bool) -> Number {
        let is_too_large = |variant: &Variant| variant.value > i128::MAX >> (128 - 8 * self.size);
        Number(
            if is_unsigned || variants.iter().any(is_too_large) {
                Kind::Unsigned
            } else {
                Kind::Signed
            },
            self.size,
        )
    }
}
