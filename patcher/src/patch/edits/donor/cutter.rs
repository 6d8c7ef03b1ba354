//! Cuts a donor's function out of its object, with all that it refers to.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;
use std::rc::Rc;

use super::movable::{Block, Movable, Reference};
use crate::arch::survey::{Needs, Survey, survey};
use crate::format::contents::Located;
use crate::format::{BODY_ALIGN, Code, Function};
use crate::model::error::{Refusal, printable};
use crate::model::linkage::{Constant, Field, Relocation, any_within};

const LARGEST_ROOM: usize = u16::MAX as usize;
/// The most symbols that a refusal names.
const MOST_NAMED: usize = 4;

/// Cuts the functions out of one object. Offsets and ranges are the object's.
pub(super) struct Cutter<'o, 'a> {
    object: &'o Located<'a>,
    /// Its functions, in order.
    functions: &'o [Function<'a>],
    /// The relocations in code, in order.
    in_code: Vec<Relocation>,
    /// The offsets of the relocations outside code, in order.
    in_data: Vec<usize>,
    /// A cache of the sections' bytes.
    sections: HashMap<Range<usize>, Rc<[u8]>>,
}

/// A function's blocks, as they are found.
#[derive(Default)]
struct Cut {
    blocks: Vec<Block>,
    /// The range of each block, and the block of each range.
    ranges: Vec<Range<usize>>,
    indexes: HashMap<Range<usize>, usize>,
    len: usize,
}

impl<'o, 'a> Cutter<'o, 'a> {
    pub(super) fn new(
        object: &'o Located<'a>,
        functions: &'o [Function<'a>],
    ) -> Result<Self, Refusal> {
        let mut all = object.binary.relocations(|_| true)?;
        all.sort_by_key(|relocation| relocation.offset);
        let (in_code, in_data): (Vec<_>, Vec<_>) =
            all.into_iter().partition(|relocation| relocation.field.is_some());
        let in_data = in_data.iter().map(|relocation| relocation.offset).collect();
        Ok(Self { object, functions, in_code, in_data, sections: HashMap::new() })
    }

    /// Cuts out the function at `own`, or returns the reason why it cannot be moved.
    pub(super) fn function(&mut self, own: Range<usize>) -> Result<Movable, String> {
        let (mut cut, mut references, mut obstacles) =
            (Cut::default(), Vec::new(), BTreeSet::new());
        let surveyed = self.add_code(&mut cut, own.clone(), own.start);
        let (mut needs, entry) = match surveyed {
            Ok((_, needs)) => (needs, own.start - cut.ranges[0].start),
            // A call through the global offset table shows as one through a pointer, and has a name.
            Err(problem) => {
                return Err(self
                    .name_obstacles(self.obstacles_in(own).collect())
                    .unwrap_or(problem));
            }
        };
        let mut from = 0;
        while let Some(range) = cut.ranges.get(from).cloned() {
            for position in
                self.relocations_in(&range).filter(|_| cut.blocks[from].is_code).collect::<Vec<_>>()
            {
                let at = self.in_code[position].offset;
                let Some(target) = self.target(position) else {
                    obstacles.insert(position);
                    continue;
                };
                let to = match self.callee(&target) {
                    Some((function, entry)) => {
                        let (to, callees) = self
                            .add_code(&mut cut, function.clone(), entry)
                            .map_err(|problem| {
                                self.name_obstacles(self.obstacles_in(function).collect())
                                    .unwrap_or(problem)
                            })?;
                        needs.add(self.object.unit.arch, &callees);
                        to
                    }
                    None => self.add_constants(&mut cut, &target)?,
                };
                let offset = target.offset - cut.blocks[to].range.start as i64;
                references.push(Reference {
                    from,
                    at: at - range.start,
                    to,
                    field: target.field,
                    offset,
                });
            }
            from += 1;
        }
        match self.name_obstacles(obstacles) {
            Some(problem) => Err(problem),
            None => Ok(Movable { blocks: cut.blocks, references, entry, needs }),
        }
    }

    /// Returns the positions in `in_code` of the relocations in `range`.
    fn relocations_in(&self, range: &Range<usize>) -> Range<usize> {
        let from = |offset| self.in_code.partition_point(|relocation| relocation.offset < offset);
        from(range.start)..from(range.end)
    }

    fn section_of(&self, offset: usize) -> Option<&'o Code<'a>> {
        let code = &self.object.unit.code;
        code[..code.partition_point(|section| section.offset <= offset)]
            .last()
            .filter(|section| section.range().contains(&offset))
    }

    /// Returns what a relocation refers to, if that can come along.
    fn target(&self, position: usize) -> Option<Constant> {
        let relocation = &self.in_code[position];
        let target = self.object.binary.constant(relocation)?;
        let is_code = self.section_of(target.section.start).is_some();
        let is_open = self.object.binary.referent(relocation)?.is_open;
        // Code comes along only as the target of a call or a jump.
        let is_branch = match self.object.bytes[..relocation.offset] {
            _ if target.field != Field::Distance => target.field == Field::Branch,
            [.., 0xe8 | 0xe9] | [.., 0x0f, 0x80..=0x8f] => true,
            _ => false,
        };
        (!is_code || is_branch && !is_open).then_some(target)
    }

    /// If `target` is code, returns the function that holds it, and its own offset.
    fn callee(&self, target: &Constant) -> Option<(Range<usize>, usize)> {
        let section = self.section_of(target.section.start)?;
        // A distance counts from the end of its field.
        let offset = target.offset + if target.field == Field::Distance { 4 } else { 0 };
        let entry = section.offset.wrapping_add_signed(offset as isize);
        let before = self.functions
            [..self.functions.partition_point(|function| function.range.start <= entry)]
            .last();
        let function =
            before.map(|function| function.range.clone()).filter(|range| range.contains(&entry));
        Some((function.unwrap_or(section.range()), entry))
    }

    /// Adds the code that runs from `entry` in the function at `own`. Returns its block, and what it needs.
    fn add_code(
        &mut self,
        cut: &mut Cut,
        own: Range<usize>,
        entry: usize,
    ) -> Result<(usize, Needs), String> {
        let section = self
            .section_of(entry)
            .filter(|section| section.offset <= own.start)
            .ok_or("calls code that its object lacks")?;
        let own = own.start - section.offset..(own.end - section.offset).min(section.bytes.len());
        let is_relocated = |instruction: Range<usize>| {
            !self
                .relocations_in(
                    &(section.offset + instruction.start..section.offset + instruction.end),
                )
                .is_empty()
        };
        let Survey { extent, addresses_own_section, needs } =
            survey(self.object.unit.arch, section.bytes, entry - section.offset, &is_relocated)?;
        // An assembler leaves no relocation for a helper or a constant in the same section, so the whole
        // section then comes along.
        let is_whole = own.start <= extent.start && extent.end <= own.end && !addresses_own_section;
        let range = if is_whole { own } else { 0..section.bytes.len() };
        let align = (section.align as usize).min(BODY_ALIGN);
        Ok((self.add_block(cut, section.range(), range, align, true)?, needs))
    }

    fn add_constants(&mut self, cut: &mut Cut, target: &Constant) -> Result<usize, String> {
        if any_within(&self.in_data, &target.section) {
            return Err("uses constants whose section has relocations, as a table of pointers or jumps does; compile it with -fdata-sections -fno-jump-tables".into());
        }
        if target.align > BODY_ALIGN as u64 {
            return Err("uses constants that are aligned to more than 64 bytes".into());
        }
        self.add_block(
            cut,
            target.section.clone(),
            0..target.section.len(),
            target.align as usize,
            false,
        )
    }

    /// Adds `range` of a section, unless the cut has it. Returns its block.
    fn add_block(
        &mut self,
        cut: &mut Cut,
        section: Range<usize>,
        range: Range<usize>,
        align: usize,
        is_code: bool,
    ) -> Result<usize, String> {
        let in_object = section.start + range.start..section.start + range.end;
        let index = *cut.indexes.entry(in_object.clone()).or_insert(cut.blocks.len());
        if index == cut.blocks.len() {
            cut.len = cut.len.saturating_add(range.len());
            if cut.len > LARGEST_ROOM {
                return Err("is, with its callees and constants, larger than any room".into());
            }
            let bytes = self.object.bytes.get(section.clone()).filter(|bytes| !bytes.is_empty());
            let bytes = bytes.ok_or("uses constants that its object lacks")?;
            let section = Rc::clone(self.sections.entry(section).or_insert_with(|| bytes.into()));
            let align = align.max(self.object.unit.arch.instruction_alignment());
            cut.blocks.push(Block { section, range, align, is_code });
            cut.ranges.push(in_object);
        }
        Ok(index)
    }

    /// Returns the positions of the relocations in `range` whose targets cannot come along.
    fn obstacles_in(&self, range: Range<usize>) -> impl Iterator<Item = usize> {
        self.relocations_in(&range).filter(|position| self.target(*position).is_none())
    }

    /// Says what such relocations refer to, if there are any, and what helps.
    fn name_obstacles(&self, positions: BTreeSet<usize>) -> Option<String> {
        positions.first()?;
        // What lies outside the object comes first, as the likelier cause.
        let symbols: BTreeSet<_> = positions
            .iter()
            .filter_map(|position| self.object.binary.referent(&self.in_code[*position]))
            .map(|referent| (!referent.is_open, printable(referent.name)))
            .collect();
        let has = |part: &str| symbols.iter().any(|(_, name)| name.contains(part));
        let remedy = if has("stack_chk") || has("security_c") {
            "compile it with -fno-stack-protector"
        } else if has("panic") || has("_fail") {
            "write it so that it cannot panic, as with `get` in place of indexing"
        } else {
            "let it call no function outside its object, keep its data `static const`, compile it with -fPIC, and give it a section of its own"
        };
        let names: Vec<_> =
            symbols.iter().take(MOST_NAMED).map(|(_, name)| name.as_str()).collect();
        Some(format!("has relocations that a room cannot hold, to {}; {remedy}", names.join(", ")))
    }
}
