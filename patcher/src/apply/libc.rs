//! Leads a linked file's routes into kernels in an added segment.
//!
//! Nothing here depends on the level but the kernels' rooms, so a later patch is a body edit.

use crate::arch;
use crate::error::Refusal;
use crate::find::Via;
use crate::format::elf::Elf;
use crate::format::{BODY_ALIGN, Function};
use crate::plan::PartPlan;
use crate::splice::Splices;

pub(super) fn redirect(
    elf: &Elf<'_>,
    planned: &PartPlan<'_, '_>,
    splices: &mut Splices,
) -> Result<(), Refusal> {
    let PartPlan { part, ref kernels, guard, .. } = *planned;
    let set = arch::of(part.unit.arch);
    let base = elf.free_address(guard)?;
    let too_far = || Refusal::unsupported("it spans gigabytes, more than a jump can cross");
    let (mut code, mut functions) = (Vec::new(), Vec::new());
    for (routine, function) in kernels {
        code.resize(code.len().next_multiple_of(BODY_ALIGN), 0);
        let kernel = base + code.len() as u64;
        functions.push(Function {
            name: routine.kernel_name().as_bytes(),
            range: code.len()..code.len() + function.len,
            is_global: true,
            is_comdat: false,
        });
        let start = code.len();
        code.extend(&function.code);
        if let Some(guard) = guard {
            for field in function.guard_fields.iter().map(|field| start + field) {
                let distance = guard.address.wrapping_sub(base + field as u64 + 4) as i64;
                let distance = i32::try_from(distance).map_err(|_| too_far())?;
                code[field..field + 4].copy_from_slice(&distance.to_le_bytes());
            }
        }
        // glibc's own resolver stays as it is; its relocations call this one.
        let resolver = base + code.len() as u64;
        code.extend(set.resolver(resolver, kernel));

        for route in part.routes.iter().filter(|route| route.routine == *routine) {
            match route.via {
                Via::Entry { offset, address, is_plt } => {
                    splices
                        .overwrite(offset, set.jump(address, kernel, is_plt).ok_or_else(too_far)?);
                }
                Via::Pointer { entry } => elf.point_relocation_at(entry, kernel, splices),
                Via::Resolver { entry } => elf.set_resolver(entry, resolver, splices),
            }
        }
    }
    elf.add_segment(base, guard, code, &functions, set.leaf_frame(), splices)
}
