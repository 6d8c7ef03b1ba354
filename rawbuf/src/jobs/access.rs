//! What a job declares, and the slices that it gets for it.

use alloc::borrow::Cow;
use alloc::vec::Vec;
use core::marker::PhantomData;
use core::ops::{Bound, Range, RangeBounds};
use core::{fmt, slice};

use bytemuck::Pod;

use super::error::{Cause, Error};
use crate::bounds;

/// A shared slice of `len` items, whose borrow the schedule holds.
pub(super) struct SharedSlice {
    pub name: Cow<'static, str>,
    pub start: *mut u8,
    pub len: usize,
}

/// The slices that were shared with one schedule.
pub struct Shared {
    pub(super) schedule: usize,
    pub(super) slices: Vec<SharedSlice>,
}

/// A declared access, in bytes.
#[derive(Clone)]
pub struct Claim {
    pub(super) buffer: usize,
    pub(super) bytes: Range<usize>,
    pub(super) writes: bool,
}

/// A buffer that was shared with a [`Schedule`](super::Schedule). Its ranges count items, so for `u8` they are bytes.
#[derive(Clone, Copy)]
pub struct Resource<T> {
    schedule: usize,
    buffer: usize,
    item: PhantomData<fn(T) -> T>,
}

#[derive(Clone, Copy)]
struct Declared<T> {
    resource: Resource<T>,
    range: (Bound<usize>, Bound<usize>),
    is_divided: bool,
}

/// Declares that a job gets a `&[T]`.
#[derive(Clone, Copy)]
pub struct Read<T>(Declared<T>);

/// Declares that a job gets a `&mut [T]`.
#[derive(Clone, Copy)]
pub struct Write<T>(Declared<T>);

impl<T> Resource<T> {
    pub(super) fn new(schedule: usize, buffer: usize) -> Self {
        Self { schedule, buffer, item: PhantomData }
    }

    fn declare(self, range: impl RangeBounds<usize>) -> Declared<T> {
        Declared {
            resource: self,
            range: (range.start_bound().cloned(), range.end_bound().cloned()),
            is_divided: true,
        }
    }

    /// Access to read these items.
    pub fn read(self, range: impl RangeBounds<usize>) -> Read<T> {
        Read(self.declare(range))
    }

    /// Access to read and write these items.
    pub fn write(self, range: impl RangeBounds<usize>) -> Write<T> {
        Write(self.declare(range))
    }
}

impl<T> Read<T> {
    /// In [`run_chunks`](super::Job::run_chunks), gives every chunk the whole range.
    pub fn undivided(self) -> Self {
        Self(Declared { is_divided: false, ..self.0 })
    }
}

/// What a job declares: a [`Read`], a [`Write`], or a tuple of up to twelve of these or of tuples.
/// This trait is sealed.
pub trait Access: Bind {
    /// What the job gets: `&[T]`, `&mut [T]`, or a tuple of those.
    type View<'job>;

    /// # Safety
    ///
    /// For `'job`, nothing else may write these parts, or read those that are declared written.
    #[doc(hidden)]
    unsafe fn view<'job>(spans: &Self::Spans, parts: Range<usize>) -> Self::View<'job>;
}

pub trait Bind: Sized {
    type Spans: Send + Sync + 'static;

    /// Checks the declaration, divides it into `parts`, and adds it to `claims`.
    fn bind(
        self,
        shared: &Shared,
        parts: usize,
        claims: &mut Vec<Claim>,
    ) -> Result<Self::Spans, Error>;
}

/// A range of items that `bind` has checked to lie within a shared slice.
pub struct Span<T> {
    start: *mut T,
    len: usize,
    /// The number of items in each part, or `None` if every part gets the whole span.
    items_in_part: Option<usize>,
}

// SAFETY: a span only makes slices of `T`, in `view`, whose caller answers for their exclusion.
unsafe impl<T: Send + Sync> Send for Span<T> {}
// SAFETY: as for `Send`.
unsafe impl<T: Send + Sync> Sync for Span<T> {}

impl<T> Span<T> {
    /// Returns the start and the length of the items of `parts`. They lie within the span if
    /// `parts` ends at or before the number of parts that `bind` was given.
    #[inline]
    fn items(&self, parts: Range<usize>) -> (*mut T, usize) {
        self.items_in_part.map_or((self.start, self.len), |each| {
            (self.start.wrapping_add(parts.start * each), parts.len() * each)
        })
    }
}

impl<T: Pod> Declared<T> {
    #[inline]
    fn bind(
        self,
        writes: bool,
        shared: &Shared,
        parts: usize,
        claims: &mut Vec<Claim>,
    ) -> Result<Span<T>, Error> {
        let Resource { schedule: id, buffer, .. } = self.resource;
        let shared = match shared.slices.get(buffer) {
            Some(slice) if id == shared.schedule => slice,
            _ => return Err(Cause::Foreign { what: "resource" }.into()),
        };
        let items = bounds::check_range(crate::error::AccessKind::View, self.range, shared.len)
            .map_err(|_| Cause::OutOfBounds {
                buffer: shared.name.clone().into(),
                items: bounds::resolve(self.range, shared.len),
                len: shared.len,
            })?;
        let each =
            if parts == 1 { items.len() } else { items.len().checked_div(parts).unwrap_or(0) };
        if self.is_divided && each * parts != items.len() {
            return Err(Cause::Indivisible {
                buffer: shared.name.clone().into(),
                len: items.len(),
                parts,
            }
            .into());
        }
        claims.push(Claim {
            buffer,
            bytes: items.start * size_of::<T>()..items.end * size_of::<T>(),
            writes,
        });
        Ok(Span {
            start: shared.start.cast::<T>().wrapping_add(items.start),
            len: items.len(),
            items_in_part: self.is_divided.then_some(each),
        })
    }
}

macro_rules! single {
    ($name:ident, $writes:literal, $from_raw_parts:path, $($mut:tt)?) => {
        impl<T: Pod + Send + Sync> Bind for $name<T> {
            type Spans = Span<T>;

            #[inline]
            fn bind(self, shared: &Shared, parts: usize, claims: &mut Vec<Claim>) -> Result<Span<T>, Error> {
                self.0.bind($writes, shared, parts, claims)
            }
        }

        impl<T: Pod + Send + Sync> Access for $name<T> {
            type View<'job> = &'job $($mut)? [T];

            #[inline]
            unsafe fn view<'job>(span: &Span<T>, parts: Range<usize>) -> Self::View<'job> {
                let (start, len) = span.items(parts);
                // SAFETY: `bind` checked that the span lies in a shared slice. That slice holds
                // `T`s, since only `share` makes a resource and no two schedules have the same id.
                // The caller promises that no other access conflicts.
                unsafe { $from_raw_parts(start, len) }
            }
        }

        impl<T> fmt::Debug for $name<T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_tuple(stringify!($name)).field(&self.0.resource).field(&self.0.range).finish()
            }
        }
    };
}

single!(Read, false, slice::from_raw_parts,);
single!(Write, true, slice::from_raw_parts_mut, mut);

macro_rules! tuples {
    ([$($done:tt)*]) => {
        tuples!(@ $($done)*);
    };
    ([$($done:tt)*] $index:tt $part:ident $($rest:tt)*) => {
        tuples!(@ $($done)*);
        tuples!([$($done)* $index $part] $($rest)*);
    };
    (@ $($index:tt $part:ident)*) => {
        #[allow(unused_variables)]
        impl<$($part: Access),*> Bind for ($($part,)*) {
            type Spans = ($($part::Spans,)*);

            #[inline]
            fn bind(self, shared: &Shared, parts: usize, claims: &mut Vec<Claim>) -> Result<Self::Spans, Error> {
                Ok(($(self.$index.bind(shared, parts, claims)?,)*))
            }
        }

        #[allow(unused_variables, clippy::unused_unit)]
        impl<$($part: Access),*> Access for ($($part,)*) {
            type View<'job> = ($($part::View<'job>,)*);

            #[inline]
            unsafe fn view<'job>(spans: &Self::Spans, parts: Range<usize>) -> Self::View<'job> {
                // SAFETY: the caller's promise covers each.
                ($(unsafe { $part::view(&spans.$index, parts.clone()) },)*)
            }
        }
    };
}

tuples!([] 0 A 1 B 2 C 3 D 4 E 5 F 6 G 7 H 8 I 9 J 10 K 11 L);

impl<T> fmt::Debug for Resource<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Resource").field(&self.buffer).finish()
    }
}
