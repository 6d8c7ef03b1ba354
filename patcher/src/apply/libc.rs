//! Leads a linked file's routes into kernels in an added segment.
//!
//! Nothing here depends on the level but the kernels' rooms, so a later patch is a body edit.

use crate::arch;
use crate::error::Refusal;
use crate::find::{Part, Via};
use crate::format::elf::Elf;
use crate::format::{BODY_ALIGN, Function};
use crate::libc::Routine;
use crate::splice::Splices;

/// `kernels` has a whole function for every routine that the part's routes lead to.
pub(super) fn redirect(
    elf: &Elf<'_>,
    part: &Part<'_>,
    kernels: &[(Routine, Vec<u8>)],
    splices: &mut Splices,
) -> Result<(), Refusal> {
    let set = arch::of(part.unit.arch);
    let base = elf.free_address()?;
    let too_far = || Refusal::unsupported("it spans gigabytes, more than a jump can cross");
    let (mut code, mut functions) = (Vec::new(), Vec::new());
    for (routine, function) in kernels {
        code.resize(code.len().next_multiple_of(BODY_ALIGN), 0);
        let kernel = base + code.len() as u64;
        functions.push(Function {
            name: routine.kernel_name().as_bytes(),
            range: code.len()..code.len() + function.len(),
            is_global: true,
            is_comdat: false,
        });
        code.extend(function);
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
    elf.add_segment(base, code, &functions, set.leaf_frame(), splices)
}
