//! The named types that some roots need, each after those that it holds.

use alloc::collections::{BTreeMap, VecDeque};
use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::fmt;

use super::description::{Description, Shape, Variant};
use crate::languages::model::{Field, Number, Struct, Type};
use crate::languages::unique::Names;

/// Why types cannot be written in a language. The message names the type or the field.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ExportError(String);

impl fmt::Display for ExportError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl core::error::Error for ExportError {}

/// What differs between languages while the types are collected.
pub(super) struct Language {
    pub name: &'static str,
    /// Whether a pointer names its target, which must then be declared too.
    pub has_targets: bool,
    /// Says what the language lacks for this type itself, if anything.
    pub lacks: fn(&Description) -> Option<&'static str>,
}

/// A named type. A [`Type::Named`] has its index.
pub(super) struct Item {
    /// Its name in Rust, with any generic arguments joined on.
    pub name: String,
    pub docs: &'static str,
    pub fingerprint: u64,
    pub body: Body,
}

pub(super) enum Body {
    /// Its fields have their names in Rust.
    Struct(Struct),
    Transparent(Struct),
    Enum(Number, &'static [Variant]),
}

pub(super) struct Items {
    pub items: Vec<Item>,
    /// Indices, in which each item follows those that it holds.
    pub order: Vec<usize>,
}

impl Items {
    pub(super) fn of(roots: &[Description], language: &Language) -> Result<Self, ExportError> {
        let mut collector = Collector {
            language,
            known: BTreeMap::new(),
            items: Vec::new(),
            order: Vec::new(),
            pending: roots.iter().copied().collect(),
        };
        while let Some(next) = collector.pending.pop_front() {
            collector.ty(&next, &short_name((next.path)()))?;
        }
        Ok(Self { items: collector.items.into_iter().flatten().collect(), order: collector.order })
    }

    /// Returns each item's name in a language. A name that needs no escape comes first, so that no other takes it.
    pub(super) fn names(
        &self,
        taken: &mut Names,
        declare: fn(&mut Names, &str) -> String,
    ) -> Vec<String> {
        let mut names = Vec::from_iter(self.items.iter().map(|item| item.name.clone()));
        declare_all(names.iter_mut(), taken, declare);
        names
    }
}

/// Makes identifiers of `names`. Those that stay as they are come first, so that no escaped one takes theirs.
pub(super) fn declare_all<'n>(
    names: impl Iterator<Item = &'n mut String>,
    taken: &mut Names,
    declare: impl Fn(&mut Names, &str) -> String,
) {
    let (plain, reserved): (Vec<_>, Vec<_>) =
        names.partition(|name| declare(&mut Names::new(), name) == **name);
    for name in plain.into_iter().chain(reserved) {
        *name = declare(taken, name);
    }
}

/// Makes `Pair_f32_3` of `game::Pair<'_, f32, 3>`.
fn short_name(path: &str) -> String {
    let words = path
        .split(|letter| "<>[](),;&* ".contains(letter))
        .filter_map(|path| path.rsplit("::").next())
        .filter(|word| !word.is_empty() && *word != "'_");
    let spell = |letter: char| match letter {
        '-' => "minus_".into(),
        '\'' => String::new(),
        _ if letter == '_' || letter.is_alphanumeric() => letter.into(),
        _ => format!("x{:x}", u32::from(letter)),
    };
    Vec::from_iter(words).join("_").chars().map(spell).collect()
}

struct Collector<'l> {
    language: &'l Language,
    /// The index and the description of each name.
    known: BTreeMap<String, (usize, Description)>,
    /// One that has only been pointed at so far is missing.
    items: Vec<Option<Item>>,
    order: Vec<usize>,
    /// Targets wait here, so that a pointer back to a type does not need that type to be finished.
    pending: VecDeque<Description>,
}

impl Collector<'_> {
    fn check(&self, ty: &Description, place: &str) -> Result<(), ExportError> {
        match (self.language.lacks)(ty) {
            Some(what) => Err(ExportError(format!(
                "cannot write `{place}` in {}, which has no {what}",
                self.language.name
            ))),
            None => Ok(()),
        }
    }

    fn ty(&mut self, ty: &Description, place: &str) -> Result<Type, ExportError> {
        self.check(ty, place)?;
        Ok(match ty.shape {
            Shape::Nothing => {
                return Err(ExportError(format!(
                    "cannot write `{place}`, since `{}` holds no value",
                    (ty.path)()
                )));
            }
            Shape::Number(kind) => Type::Number(Number(kind, ty.size)),
            Shape::Array(element, len) => Type::Array(self.ty(element, place)?.into(), len),
            Shape::Pointer { target, is_mutable } if self.language.has_targets => {
                Type::Pointer { target: self.target(&target(), false)?.map(Into::into), is_mutable }
            }
            Shape::Pointer { is_mutable, .. } => Type::Pointer { target: None, is_mutable },
            Shape::Struct { .. } | Shape::Enum { .. } => {
                let (index, named) = self.named(ty)?;
                if self.items[index].is_none() {
                    self.items[index] = Some(self.item(ty)?);
                    self.order.push(index);
                }
                match &self.items[index] {
                    // In C it is a `typedef`, which has the alignment of what it names.
                    Some(Item { body: Body::Transparent(own), .. }) => {
                        let align = own.fields.first().map_or(1, |field| field.ty.align());
                        Type::Named { id: index as u64, size: ty.size, align }
                    }
                    _ => named,
                }
            }
        })
    }

    /// Returns what a pointer is declared to point at, which must need no definition. An opaque type is `void`, and a
    /// transparent one is seen through.
    fn target(&mut self, ty: &Description, is_wrapped: bool) -> Result<Option<Type>, ExportError> {
        Ok(match ty.shape {
            _ if ty.size == 0 || self.check(ty, "").is_err() => None,
            Shape::Nothing => None,
            Shape::Number(kind) => Some(Type::Number(Number(kind, ty.size))),
            Shape::Array(element, len) => match self.target(element, is_wrapped)? {
                // An array of structs would need their definition, so the pointer is one to the first.
                named @ Some(Type::Named { .. }) => named,
                element => element.map(|element| Type::Array(element.into(), len)),
            },
            // A transparent type may hold a pointer to itself, which would never end.
            Shape::Pointer { is_mutable, .. } if is_wrapped => {
                Some(Type::Pointer { target: None, is_mutable })
            }
            Shape::Pointer { target, is_mutable } => Some(Type::Pointer {
                target: self.target(&target(), false)?.map(Into::into),
                is_mutable,
            }),
            Shape::Struct { .. } | Shape::Enum { .. } => {
                let (index, named) = self.named(ty)?;
                self.pending.extend(self.items[index].is_none().then_some(*ty));
                match ty.shape {
                    Shape::Struct { fields, is_transparent: true } => fields
                        .iter()
                        .find(|field| field.ty.size != 0)
                        .map_or(Ok(None), |field| self.target(field.ty, true))?,
                    _ => Some(named),
                }
            }
        })
    }

    fn named(&mut self, ty: &Description) -> Result<(usize, Type), ExportError> {
        let (path, next) = ((ty.path)(), self.items.len());
        let (index, first) = *self.known.entry(short_name(path)).or_insert((next, *ty));
        if ((first.path)(), first.fingerprint) != (path, ty.fingerprint) {
            return Err(ExportError(format!(
                "`{}` and `{path}` would both be named `{}`",
                (first.path)(),
                short_name(path)
            )));
        }
        self.items.extend((index == next).then_some(None));
        Ok((index, Type::Named { id: index as u64, size: ty.size, align: ty.align }))
    }

    fn item(&mut self, ty: &Description) -> Result<Item, ExportError> {
        let name = short_name((ty.path)());
        let body = match ty.shape {
            Shape::Struct { fields, is_transparent } => {
                let mut own = Struct {
                    docs: ty.docs.into(),
                    size: ty.size,
                    align: ty.align,
                    fields: Vec::new(),
                };
                // A field without bytes is a marker, or only raises the alignment.
                for field in fields.iter().filter(|field| field.ty.size != 0) {
                    let ty = self.ty(field.ty, &format!("{name}.{}", field.name))?;
                    own.fields.push(Field {
                        name: field.name.into(),
                        docs: field.docs.into(),
                        offset: field.offset,
                        ty,
                    });
                }
                if is_transparent && ty.size != 0 {
                    Body::Transparent(own)
                } else {
                    Body::Struct(own)
                }
            }
            Shape::Enum { variants, is_unsigned } => {
                Body::Enum(ty.integer(variants, is_unsigned), variants)
            }
            _ => unreachable!("no other type has a name"),
        };
        Ok(Item { name, docs: ty.docs, fingerprint: ty.fingerprint, body })
    }
}
