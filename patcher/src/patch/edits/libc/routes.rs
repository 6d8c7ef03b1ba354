//! How a linked file reaches libc's routines.

use super::musl;
use super::routine::Routine;
use crate::arch;
use crate::format::elf::Elf;
use crate::format::{IfuncSlot, Kind, Unit};
use crate::model::error::Refusal;
use crate::patch::part::{Route, RouteKind, starts_a_sanitizer};

pub(crate) struct Routes {
    pub routes: Vec<Route>,
    /// The routines that a static program could gain from, and that were not found in it.
    pub missing: Vec<&'static Routine>,
}

/// Refuses code whose `memcpy` does more than copy, or runs where vector registers are not free.
pub(super) fn require_ordinary_libc(elf: &Elf<'_>) -> Result<(), Refusal> {
    if elf.is_kernel_module() {
        return Err(Refusal::unsupported(
            "it is a Linux kernel module, where vector code would destroy a program's registers; patch it without --libc",
        ));
    }
    if elf.has_symbol(starts_a_sanitizer) {
        return Err(Refusal::unsupported(
            "it is built with a sanitizer, whose checks of memcpy would be lost; patch it without --libc",
        ));
    }
    Ok(())
}

/// Returns every route to a routine. There are none if a dynamically linked file calls none of the
/// routines; a static program without routes is refused. `symbols` is `elf`, or the same link before
/// it was stripped.
pub(crate) fn find(elf: &Elf<'_>, symbols: &Elf<'_>, unit: &Unit<'_>) -> Result<Routes, Refusal> {
    if unit.code.iter().any(|code| code.name.is_none()) {
        return Err(Refusal::unsupported(
            "it has no section headers, as a packed file has none; use --libc before packing or stripping them",
        ));
    }
    let mut routes = imported(elf, unit)?;
    // Older linkers do not mark a static PIE as an executable. Unlike a loader, it exports nothing.
    let is_library = unit.kind == Kind::SharedLibrary && !elf.is_self_contained_program()?;
    if !routes.is_empty() || is_library || elf.needs_libraries()? {
        return Ok(Routes { routes, missing: Vec::new() });
    }
    let slots = elf.ifunc_slots()?;
    for routine in Routine::all().filter(|routine| routine.is_for_any_libc()) {
        routes.extend(resolved_slots(symbols, unit, &slots, routine).into_iter().map(|slot| {
            Route { routine, via: RouteKind::Resolver, offset: slot.entry, address: slot.address }
        }));
    }
    let is_glibc = !routes.is_empty();
    if !is_glibc {
        for musl::Located { routine, address, len } in musl::find(symbols, unit.arch, &unit.code) {
            let offset = unit.code.iter().find_map(|code| {
                let start = address.checked_sub(code.address)? as usize;
                code.bytes.get(start..start.checked_add(len)?).map(|_| code.offset + start)
            });
            routes.extend(offset.map(|offset| Route {
                routine,
                via: RouteKind::Entry { len },
                offset,
                address,
            }));
        }
    }
    if routes.is_empty() && elf.is_go_without_c() {
        return Err(Refusal::unsupported(
            "it is a Go program without libc; Go's runtime copies with code of its own, so --libc has nothing to replace",
        ));
    }
    if routes.is_empty() {
        return Err(Refusal::unsupported(
            "it is statically linked, and has neither a known build of musl's routines nor the symbols of musl's or glibc's; patch it before stripping, or patch its objects",
        ));
    }
    let is_missing = |routine: &&Routine| {
        (!is_glibc || routine.is_for_any_libc())
            && routes.iter().all(|route| route.routine != *routine)
    };
    Ok(Routes { missing: Routine::all().filter(is_missing).collect(), routes })
}

/// Returns the IFUNC slots through which a static glibc program reaches `routine`.
fn resolved_slots<'s>(
    elf: &Elf<'_>,
    unit: &Unit<'_>,
    slots: &'s [IfuncSlot],
    routine: &'static Routine,
) -> Vec<&'s IfuncSlot> {
    /// The length of the longest PLT entry. mold 2 writes entries of 8 bytes.
    const LONGEST_STUB: usize = 24;

    let resolver = elf.resolver_address(routine.name);
    let mut found: Vec<_> = slots.iter().filter(|slot| Some(slot.resolver) == resolver).collect();
    // Where the address is taken, lld and mold make the symbol an ordinary one for the PLT stub.
    let stub = elf.function_address(routine.name).and_then(|address| {
        let is_plt = |name: &[u8]| name.starts_with(b".plt") || name == b".iplt";
        let mut plts = unit.code.iter().filter(|code| code.name.is_some_and(is_plt));
        plts.find_map(|code| {
            let rest = code.bytes.get(address.checked_sub(code.address)? as usize..);
            let rest = rest.filter(|rest| !rest.is_empty())?;
            Some((address, &rest[..rest.len().min(LONGEST_STUB)]))
        })
    });
    if let Some((address, bytes)) = stub {
        // The bytes may reach into the next entry, so only the first jump counts.
        let jump_through = |slot: &'s IfuncSlot| {
            Some((*arch::of(unit.arch).jumps_through(bytes, address, slot.address).first()?, slot))
        };
        let first = slots.iter().filter_map(jump_through).min_by_key(|(offset, _)| *offset);
        found.extend(first.map(|(_, slot)| slot));
    }
    found
}

/// Returns the routes to the routines that the file imports from a shared library.
fn imported(elf: &Elf<'_>, unit: &Unit<'_>) -> Result<Vec<Route>, Refusal> {
    /// A routine has one PLT slot for each version of its symbol, so a real file has few.
    const MOST_PLT_SLOTS: usize = 32;

    let identify = if elf.needs_musl()? { Routine::named } else { Routine::for_any_libc };
    let (mut routes, imports) = (Vec::new(), elf.imports(identify)?);
    if imports.iter().filter(|import| import.1.is_plt).count() > MOST_PLT_SLOTS {
        return Err(Refusal::malformed("it has too many PLT slots for one function"));
    }
    for (routine, import) in imports {
        if !import.is_plt {
            routes.push(Route {
                routine,
                via: RouteKind::Pointer,
                offset: import.entry,
                address: import.slot,
            });
            continue;
        }
        // A lazily bound slot accepts no other type of relocation, so the PLT entry that jumps
        // through it is redirected instead.
        let before = routes.len();
        for code in
            unit.code.iter().filter(|code| code.name.is_some_and(|name| name.starts_with(b".plt")))
        {
            let found = arch::of(unit.arch).jumps_through(code.bytes, code.address, import.slot);
            routes.extend(found.into_iter().map(|at| Route {
                routine,
                via: RouteKind::Plt,
                offset: code.offset + at,
                address: code.address.wrapping_add(at as u64),
            }));
        }
        if routes.len() == before {
            return Err(Refusal::unsupported(format!(
                "its PLT entry for {} is of an unknown form; link it with -fno-plt objects, or patch those",
                routine.name
            )));
        }
    }
    Ok(routes)
}
