//! How a linked file reaches libc's routines.

use super::routine::Routine;
use crate::arch;
use crate::format::elf::Elf;
use crate::format::{Code, IfuncSlot, Kind, Unit};
use crate::patch::part::{Route, RouteKind};
use crate::support::error::Refusal;

impl Route {
    fn entry(routine: &'static Routine, code: &Code<'_>, at: usize, is_plt: bool) -> Self {
        let (offset, address) = (code.offset + at, code.address.wrapping_add(at as u64));
        Self { routine, via: RouteKind::Entry { offset, address, is_plt } }
    }
}

pub(super) fn refuse_sanitizers(elf: &Elf<'_>) -> Result<(), Refusal> {
    let is_runtime = |name: &[u8]| {
        [&b"__asan_init"[..], b"__hwasan_init", b"__msan_init", b"__tsan_init"].contains(&name)
    };
    if elf.has_symbol(is_runtime) {
        return Err(Refusal::unsupported(
            "it is built with a sanitizer, whose checks of memcpy would be lost; patch it without --libc",
        ));
    }
    Ok(())
}

/// Returns every route to a routine. The list is empty if a dynamically linked file calls none of
/// the routines; a static program without routes is refused.
pub(super) fn find(elf: &Elf<'_>, unit: &Unit<'_>) -> Result<Vec<Route>, Refusal> {
    if unit.code.iter().any(|code| code.name.is_none()) {
        return Err(Refusal::unsupported(
            "it has no section headers, as a packed file has none; use --libc before packing or stripping them",
        ));
    }
    let mut routes = imported(elf, unit)?;
    if !routes.is_empty() || unit.kind == Kind::SharedLibrary || elf.needs_libraries()? {
        return Ok(routes);
    }
    let slots = elf.ifunc_slots()?;
    for routine in Routine::all() {
        routes.extend(
            ifunc_relocations(elf, unit, &slots, routine)
                .into_iter()
                .map(|entry| Route { routine, via: RouteKind::Resolver { entry } }),
        );
        for code in &unit.code {
            let found = routine.find_in_musl(unit.arch, code.bytes);
            routes.extend(found.into_iter().map(|at| Route::entry(routine, code, at, false)));
        }
    }
    if routes.is_empty() {
        return Err(Refusal::unsupported(
            "it is statically linked, and has neither musl's memcpy, memmove or memset nor glibc's symbols for them; patch it before stripping, or patch its objects",
        ));
    }
    Ok(routes)
}

/// Returns the IFUNC relocations through which a static glibc program reaches `routine`.
fn ifunc_relocations(
    elf: &Elf<'_>,
    unit: &Unit<'_>,
    slots: &[IfuncSlot],
    routine: &'static Routine,
) -> Vec<usize> {
    /// The length of one PLT entry.
    const STUB_LEN: usize = 16;

    let resolver = elf.resolver_address(routine.name);
    let resolved = slots.iter().filter(|slot| Some(slot.resolver) == resolver);
    let mut entries: Vec<usize> = resolved.map(|slot| slot.entry).collect();
    // Where the address is taken, lld and mold make the symbol an ordinary one for the PLT stub.
    let stub = elf.function_address(routine.name).and_then(|address| {
        let mut plts =
            unit.code.iter().filter(|code| code.name.is_some_and(|name| name.ends_with(b"plt")));
        plts.find_map(|code| {
            Some((
                address,
                code.bytes.get(address.checked_sub(code.address)? as usize..)?.get(..STUB_LEN)?,
            ))
        })
    });
    if let Some((address, bytes)) = stub {
        let is_used = |slot: &&IfuncSlot| {
            !arch::of(unit.arch).jumps_through(bytes, address, slot.address).is_empty()
        };
        entries.extend(slots.iter().find(is_used).map(|slot| slot.entry));
    }
    entries
}

/// Returns the routes to the routines that the file imports from a shared library.
fn imported(elf: &Elf<'_>, unit: &Unit<'_>) -> Result<Vec<Route>, Refusal> {
    /// A routine has one PLT slot for each version of its symbol, so a real file has few.
    const MOST_PLT_SLOTS: usize = 32;

    let (mut routes, imports) = (Vec::new(), elf.imports(Routine::named)?);
    if imports.iter().filter(|import| import.1.plt_slot.is_some()).count() > MOST_PLT_SLOTS {
        return Err(Refusal::malformed("it has too many PLT slots for one function"));
    }
    for (routine, import) in imports {
        let Some(slot) = import.plt_slot else {
            routes.push(Route { routine, via: RouteKind::Pointer { entry: import.entry } });
            continue;
        };
        // A lazily bound slot accepts no other type of relocation, so the PLT entry that jumps
        // through it is redirected instead.
        let before = routes.len();
        for code in
            unit.code.iter().filter(|code| code.name.is_some_and(|name| name.starts_with(b".plt")))
        {
            let found = arch::of(unit.arch).jumps_through(code.bytes, code.address, slot);
            routes.extend(found.into_iter().map(|at| Route::entry(routine, code, at, true)));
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
