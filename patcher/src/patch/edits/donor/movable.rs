//! A donor's function with the callees and the constants that it uses, and their layout in a room.

use std::ops::Range;
use std::rc::Rc;

use crate::arch;
use crate::arch::survey::Needs;
use crate::model::cpu::Arch;
use crate::model::linkage::Field;

/// A range of a section. It may be moved to any address that equals `range.start` modulo `align`.
pub(super) struct Block {
    pub section: Rc<[u8]>,
    pub range: Range<usize>,
    pub align: usize,
    pub is_code: bool,
}

/// A relocated field at `at` in the block `from`, which refers to `offset` in the block `to`.
pub(super) struct Reference {
    pub from: usize,
    pub at: usize,
    pub to: usize,
    pub field: Field,
    pub offset: i64,
}

/// A donor's function that can be copied into a room.
pub(super) struct Movable {
    /// The function's own code is the first.
    pub blocks: Vec<Block>,
    pub references: Vec<Reference>,
    /// The function's offset in that block.
    pub entry: usize,
    /// What a CPU must have to run it. The offset is one in a section.
    pub needs: Needs,
}

impl Movable {
    /// Returns the size of the code and its constants in bytes, without padding.
    pub(super) fn len(&self) -> usize {
        self.blocks.iter().map(|block| block.range.len()).sum()
    }

    /// Returns the largest alignment among the constants. With less, an instruction that reads a
    /// constant may fault.
    pub(super) fn constants_align(&self) -> usize {
        self.blocks
            .iter()
            .filter(|block| !block.is_code)
            .map(|block| block.align)
            .max()
            .unwrap_or(1)
    }

    /// Appends the function to `room`, which will lie at `address`, with its entry at the present
    /// end of `room`. Returns `None` if an instruction cannot be pointed at its constant.
    pub(super) fn append(&self, arch: Arch, room: &mut Vec<u8>, address: u64) -> Option<()> {
        let set = arch::of(arch);
        let place = |block: &Block, from: usize| {
            from + block.range.start.wrapping_sub((address as usize).wrapping_add(from))
                % block.align
        };
        let (code, entered) = (&self.blocks[0], room.len());
        let jump = |to: usize| set.jump(entered as u64, to as u64, false).unwrap_or_default();
        let start = place(code, entered + if self.entry == 0 { 0 } else { jump(entered).len() });
        room.extend(if self.entry == 0 {
            set.nops(start - entered)
        } else {
            jump(start + self.entry)
        });

        let mut starts = Vec::new();
        for block in &self.blocks {
            starts.push(place(block, room.len()));
            room.extend(set.traps(place(block, room.len()) - room.len()));
            room.extend(&block.section[block.range.clone()]);
        }
        for Reference { from, at, to, field, offset } in &self.references {
            set.aim(room, starts[*from] + at, *field, starts[*to], *offset)?;
        }
        Some(())
    }
}
