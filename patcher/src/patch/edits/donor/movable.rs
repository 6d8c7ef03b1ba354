//! A donor's function, cut out of its object with the constants that it uses.

use std::collections::HashMap;
use std::ops::Range;
use std::rc::Rc;

use crate::arch;
use crate::arch::survey::{Needs, Survey, survey};
use crate::format::contents::Located;
use crate::format::{BODY_ALIGN, Code};
use crate::model::cpu::Arch;
use crate::model::error::Refusal;
use crate::model::linkage::{Constant, Relocation, any_within};

/// A range of a section. It may be moved to any address that equals `range.start` modulo `align`.
struct Block {
    section: Rc<[u8]>,
    range: Range<usize>,
    align: usize,
}

/// Code cut out of an object, with its constants. Functions that need their whole section share one
/// `Cut`.
struct Cut {
    /// The code, and then each section of constants.
    blocks: Vec<Block>,
    /// For each relocated field: its offset in the code, the index of the block that it refers to,
    /// and the constant.
    references: Vec<(usize, usize, Constant)>,
}

/// A donor's function that can be copied into a room.
pub(super) struct Movable {
    cut: Rc<Cut>,
    /// The function's offset in the code.
    entry: usize,
    /// What a CPU must have to run it. The offset is one in its section.
    pub needs: Needs,
}

/// The reason why code cannot be moved.
#[derive(Clone, Copy)]
enum Obstacle {
    /// A field refers to something other than a constant.
    Relocation,
    Other(&'static str),
}

/// Cuts the functions out of one object.
pub(super) struct Cutter<'o, 'a> {
    object: &'o Located<'a>,
    /// The relocations in code, in order.
    in_code: Vec<Relocation>,
    /// The offsets of the relocations outside code, in order.
    in_data: Vec<usize>,
    /// `sections` and `cuts` are caches, keyed by the range of offsets in the object.
    sections: HashMap<Range<usize>, Rc<[u8]>>,
    cuts: HashMap<Range<usize>, Result<Rc<Cut>, Obstacle>>,
}

impl<'o, 'a> Cutter<'o, 'a> {
    pub(super) fn new(object: &'o Located<'a>) -> Result<Self, Refusal> {
        let mut all = object.binary.relocations(|_| true)?;
        all.sort_by_key(|relocation| relocation.offset);
        let (in_code, in_data): (Vec<_>, Vec<_>) =
            all.into_iter().partition(|relocation| relocation.field.is_some());
        let in_data = in_data.iter().map(|relocation| relocation.offset).collect();
        Ok(Self { object, in_code, in_data, sections: HashMap::new(), cuts: HashMap::new() })
    }

    /// Cuts the function at `own` out of `section`, or returns the reason why it cannot be moved.
    pub(super) fn function(
        &mut self,
        section: &Code<'_>,
        own: Range<usize>,
    ) -> Result<Movable, &'static str> {
        let cut = self.cached_cut(
            section,
            own.clone(),
            "has relocations that a room cannot hold; let it call no function, keep its data `static const`, and compile it with -fPIC",
        )?;
        let Survey { extent, addressing, needs } =
            survey(self.object.unit.arch, section.bytes, own.start)?;
        // An address says nothing of the bytes that are read through it: a table's base may be biased.
        let addresses_own_section = addressing.iter().any(|instruction| {
            let first = self.first_relocation_from(section.offset + instruction.start);
            self.in_code
                .get(first)
                .is_none_or(|next| next.offset >= section.offset + instruction.end)
        });
        if own.start <= extent.start && extent.end <= own.end && !addresses_own_section {
            return Ok(Movable { cut, entry: 0, needs });
        }
        // An assembler leaves no relocation for a helper or a constant in the same section, so the
        // whole section comes along.
        let cut = self.cached_cut(
            section,
            0..section.bytes.len(),
            "uses other code or data of its section, which has relocations; give it a section of its own",
        )?;
        Ok(Movable { cut, entry: own.start, needs })
    }

    /// Returns the position in `in_code` of the first relocation at or after `offset`.
    fn first_relocation_from(&self, offset: usize) -> usize {
        self.in_code.partition_point(|relocation| relocation.offset < offset)
    }

    fn cached_cut(
        &mut self,
        section: &Code<'_>,
        range: Range<usize>,
        if_relocated: &'static str,
    ) -> Result<Rc<Cut>, &'static str> {
        let in_object = section.offset + range.start..section.offset + range.end;
        if !self.cuts.contains_key(&in_object) {
            let cut = self.cut(section, range).map(Rc::new);
            self.cuts.insert(in_object.clone(), cut);
        }
        self.cuts[&in_object].clone().map_err(|obstacle| match obstacle {
            Obstacle::Relocation => if_relocated,
            Obstacle::Other(problem) => problem,
        })
    }

    fn bytes(&mut self, section: Range<usize>) -> Result<Rc<[u8]>, Obstacle> {
        let bytes = self.object.bytes.get(section.clone()).filter(|bytes| !bytes.is_empty());
        let bytes = bytes.ok_or(Obstacle::Other("uses constants that its object lacks"))?;
        Ok(Rc::clone(self.sections.entry(section).or_insert_with(|| bytes.into())))
    }

    fn cut(&mut self, section: &Code<'_>, range: Range<usize>) -> Result<Cut, Obstacle> {
        const LARGEST_ROOM: usize = u16::MAX as usize;
        const TOO_LARGE: Obstacle = Obstacle::Other("is, with its constants, larger than any room");
        let mut len = range.len();
        if len > LARGEST_ROOM {
            return Err(TOO_LARGE);
        }
        let least_align = self.object.unit.arch.instruction_alignment();
        let align = (section.align as usize).clamp(least_align, BODY_ALIGN);
        let start = section.offset + range.start;
        let mut blocks = vec![Block { section: self.bytes(section.range())?, range, align }];
        let (mut indexes, mut references) = (HashMap::new(), Vec::new());
        for position in self.first_relocation_from(start)..self.first_relocation_from(start + len) {
            let relocation = &self.in_code[position];
            let field = relocation.offset;
            let constant = self.object.binary.constant(relocation).ok_or(Obstacle::Relocation)?;
            if any_within(&self.in_data, &constant.section) {
                return Err(Obstacle::Other(
                    "uses constants whose section has relocations, as a table of pointers or jumps does; compile it with -fdata-sections -fno-jump-tables",
                ));
            }
            if constant.align > BODY_ALIGN as u64 {
                return Err(Obstacle::Other(
                    "uses constants that are aligned to more than 64 bytes",
                ));
            }
            let index = *indexes.entry(constant.section.clone()).or_insert(blocks.len());
            if index == blocks.len() {
                len = len.saturating_add(constant.section.len());
                if len > LARGEST_ROOM {
                    return Err(TOO_LARGE);
                }
                let (section, align) =
                    (self.bytes(constant.section.clone())?, constant.align as usize);
                blocks.push(Block {
                    range: 0..section.len(),
                    section,
                    align: align.max(least_align),
                });
            }
            references.push((field - start, index, constant));
        }
        Ok(Cut { blocks, references })
    }
}

impl Movable {
    /// Returns the size of the code and its constants in bytes, without padding.
    pub(super) fn len(&self) -> usize {
        self.cut.blocks.iter().map(|block| block.range.len()).sum()
    }

    /// Returns the largest alignment among the constants. With less, an instruction that reads a
    /// constant may fault.
    pub(super) fn constants_align(&self) -> usize {
        self.cut.blocks[1..].iter().map(|block| block.align).max().unwrap_or(1)
    }

    /// Appends the function to `room`, which will lie at `address`, with its entry at the present
    /// end of `room`. Returns `None` if an instruction cannot be pointed at its constant.
    pub(super) fn append(&self, arch: Arch, room: &mut Vec<u8>, address: u64) -> Option<()> {
        let set = arch::of(arch);
        let place = |block: &Block, from: usize| {
            from + block.range.start.wrapping_sub((address as usize).wrapping_add(from))
                % block.align
        };
        let (code, entered) = (&self.cut.blocks[0], room.len());
        let jump = |to: usize| set.jump(entered as u64, to as u64, false).unwrap_or_default();
        let start = place(code, entered + if self.entry == 0 { 0 } else { jump(entered).len() });
        room.extend(if self.entry == 0 {
            set.nops(start - entered)
        } else {
            jump(start + self.entry)
        });

        let mut starts = Vec::new();
        for block in &self.cut.blocks {
            starts.push(place(block, room.len()));
            room.extend(set.traps(place(block, room.len()) - room.len()));
            room.extend(&block.section[block.range.clone()]);
        }
        for (at, block, constant) in &self.cut.references {
            set.aim(room, start + at, constant.field, starts[*block], constant.offset)?;
        }
        Some(())
    }
}
