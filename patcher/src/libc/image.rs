//! Leads a linked file's routes into kernels in an added segment.
//!
//! Nothing here depends on the level but the kernels' rooms, so a later patch is a body edit.

use super::Routine;
use super::routes::Via;
use crate::arch;
use crate::error::Refusal;
use crate::find::Part;
use crate::format::Function;
use crate::splice::Splices;

const KERNEL_ALIGN: usize = 64;

/// `kernels` has a whole function for every routine that the part's routes lead to.
pub(crate) fn redirect(
    part: &Part<'_>,
    kernels: &[(Routine, Vec<u8>)],
    splices: &mut Splices,
) -> Result<(), Refusal> {
    let base = part.elf.free_address()?;
    let too_far = || Refusal::unsupported("it spans over 2 GiB, which a jump cannot cross");
    let (mut code, mut functions) = (Vec::new(), Vec::new());
    for (routine, function) in kernels {
        code.resize(code.len().next_multiple_of(KERNEL_ALIGN), 0);
        let kernel = base + code.len() as u64;
        functions.push(Function {
            name: routine.kernel_name().as_bytes(),
            range: code.len()..code.len() + function.len(),
        });
        code.extend(function);
        // glibc's own resolver stays as it is; its relocations call this one.
        let resolver = base + code.len() as u64;
        code.extend(arch::resolver(part.arch, resolver, kernel));

        for route in part.routes.iter().filter(|route| route.routine == *routine) {
            match route.via {
                Via::Entry { offset, address, is_plt } => {
                    splices.overwrite(
                        offset,
                        arch::jump(part.arch, address, kernel, is_plt).ok_or_else(too_far)?,
                    );
                }
                Via::Pointer { entry } => part.elf.point_relocation_at(entry, kernel, splices),
                Via::Resolver { entry } => part.elf.set_resolver(entry, resolver, splices),
            }
        }
    }
    part.elf.add_segment(base, code, &functions, arch::leaf_frame(part.arch), splices)
}
