//! The table of routes in an added segment, which tells `verify` what was redirected.
//! docs/site-record.md has the format.

use super::routine::Routine;
use crate::model::hash::fnv;
use crate::patch::part::{Route, RouteKind};

const VERSION: u64 = 2;

/// What lies at a route's address.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Redirect {
    Jump = 1,
    /// A slot that a relocation fills with the kernel's address.
    Pointer = 2,
    /// A slot that a relocation fills with what a resolver returns.
    Resolver = 3,
}

pub(crate) struct Row {
    pub routine: &'static Routine,
    pub redirect: Redirect,
    pub address: u64,
}

impl Row {
    pub(crate) fn of(route: &Route) -> Self {
        let redirect = match route.via {
            RouteKind::Plt | RouteKind::Entry { .. } => Redirect::Jump,
            RouteKind::Pointer => Redirect::Pointer,
            RouteKind::Resolver => Redirect::Resolver,
        };
        Self { routine: route.routine, redirect, address: route.address }
    }
}

pub(super) fn write(rows: &[Row]) -> Vec<u8> {
    let words = rows
        .iter()
        .flat_map(|row| [u64::from(row.routine.code()) | (row.redirect as u64) << 32, row.address]);
    let rows: Vec<u8> = words.flat_map(u64::to_le_bytes).collect();
    [&VERSION.to_le_bytes(), &fnv(rows.iter().copied()).to_le_bytes(), &rows[..]].concat()
}

/// Reads a table, or says what is wrong with it.
pub(crate) fn read(table: &[u8]) -> Result<Vec<Row>, &'static str> {
    const DAMAGED: &str = "is damaged";
    const NEWER: &str = "is damaged, or comes from a newer rawbuf";
    let ([version, hash, words @ ..], []) = table.as_chunks() else { return Err(DAMAGED) };
    if u64::from_le_bytes(*version) != VERSION {
        return Err(NEWER);
    }
    if u64::from_le_bytes(*hash) != fnv(words.as_flattened().iter().copied()) {
        return Err(DAMAGED);
    }
    let row = |words: &[[u8; 8]; 2]| {
        let [codes, address] = words.map(u64::from_le_bytes);
        let routine = Routine::all().nth(codes as u32 as usize)?;
        let mut redirects = [Redirect::Jump, Redirect::Pointer, Redirect::Resolver].into_iter();
        Some(Row {
            routine,
            redirect: redirects.find(|redirect| *redirect as u64 == codes >> 32)?,
            address,
        })
    };
    words.as_chunks().0.iter().map(row).collect::<Option<_>>().ok_or(NEWER)
}
