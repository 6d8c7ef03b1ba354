//! Labels, jumps of the shortest form, and fitting code into a room.

use super::encode::{Condition, Encoder, INT3, LONGEST_NOP, jump_len};
use crate::arch::RECORD_LEN;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Label(usize);

/// Just after the record: a site's caller, or a body's fallback.
pub(super) const AFTER_RECORD: Label = Label(0);
/// The start of the bytes that [`Assembler::reserve_end`] keeps free.
pub(super) const RESERVED_END: Label = Label(1);

/// The item that ends a run of plain instructions. Its length or offset is known only after layout.
enum RunEnd {
    Bind(Label),
    Jump {
        condition: Option<Condition>,
        target: Label,
        near: bool,
    },
    Align(usize),
    /// Pads so that the next run, with its jump, neither crosses nor ends at a 32-byte boundary.
    AlignBranch,
}

#[derive(Default)]
pub(super) struct Assembler {
    runs: Vec<(Vec<u8>, RunEnd)>,
    current: Vec<u8>,
    labels: usize,
    /// Labels that lie at known offsets, outside this code.
    fixed: Vec<(Label, usize)>,
    /// For a body, how far into a cache line its room starts.
    origin: Option<usize>,
    reserved: usize,
}

impl Encoder for Assembler {
    fn code(&mut self) -> &mut Vec<u8> {
        &mut self.current
    }
}

impl Assembler {
    pub(super) fn starting_at(origin: usize) -> Self {
        Self { origin: Some(origin), ..Self::default() }
    }

    /// Keeps the last `len` bytes of the room free.
    pub(super) fn reserve_end(&mut self, len: usize) {
        self.reserved = len;
    }

    fn end_run(&mut self, end: RunEnd) {
        self.runs.push((std::mem::take(&mut self.current), end));
    }

    pub(super) fn label(&mut self) -> Label {
        self.labels += 1;
        Label(RESERVED_END.0 + self.labels)
    }

    pub(super) fn label_at(&mut self, offset: usize) -> Label {
        let label = self.label();
        self.fixed.push((label, offset));
        label
    }

    pub(super) fn bind(&mut self, label: Label) {
        self.end_run(RunEnd::Bind(label));
    }

    /// Keeps the next branch off a 32-byte boundary, in a body. Call this before the branch, or
    /// before the comparison that fuses with it. Intel's CPUs from Skylake to Comet Lake do not
    /// cache the decoded form of a block whose end a branch crosses or touches (the JCC erratum).
    pub(super) fn start_branch(&mut self) {
        if self.origin.is_some() {
            self.end_run(RunEnd::AlignBranch);
        }
    }

    pub(super) fn jump(&mut self, target: Label) {
        self.start_branch();
        self.end_run(RunEnd::Jump { condition: None, target, near: false });
    }

    pub(super) fn jump_if(&mut self, condition: Condition, target: Label) {
        self.end_run(RunEnd::Jump { condition: Some(condition), target, near: false });
    }

    /// As [`jump_if`](Self::jump_if), with the same length at any distance.
    pub(super) fn jump_near_if(&mut self, condition: Condition, target: Label) {
        self.end_run(RunEnd::Jump { condition: Some(condition), target, near: true });
    }

    pub(super) fn return_to_caller(&mut self) {
        self.start_branch();
        self.ret();
        let end_of_run = self.label();
        self.bind(end_of_run);
    }

    /// Pads with NOPs to a multiple of `boundary`. Use this only in a body, since a site's
    /// alignment is not known.
    pub(super) fn align(&mut self, boundary: usize) {
        self.end_run(RunEnd::Align(boundary));
    }

    /// The code, padded to `room` bytes; or the number of bytes that it needs.
    ///
    /// With `may_fall_through`, a last jump past the record gives way to a few NOPs, which cost less.
    pub(super) fn fill_room(
        mut self,
        room: usize,
        may_fall_through: bool,
    ) -> Result<Vec<u8>, usize> {
        if may_fall_through
            && self.current.is_empty()
            && let Some((run, RunEnd::Jump { condition: None, target: AFTER_RECORD, .. })) =
                self.runs.last_mut()
            && !run.is_empty()
        {
            self.current = std::mem::take(run);
            self.runs.pop();
            let mut code = self.assemble(room);
            if let Some(spare) =
                room.checked_sub(code.len()).filter(|spare| *spare <= 2 * LONGEST_NOP)
            {
                code.nops(spare);
                return Ok(code);
            }
            self.jump(AFTER_RECORD);
        }
        let mut code = self.assemble(room);
        if code.len() + self.reserved > room {
            return Err(code.len() + self.reserved);
        }
        code.resize(room, INT3);
        Ok(code)
    }

    /// Lays the code out until nothing moves. A jump only ever grows, so this ends.
    pub(super) fn assemble(&mut self, room: usize) -> Vec<u8> {
        loop {
            let offsets = self.place_labels(room);
            let mut code = Vec::new();
            let mut too_short = Vec::new();
            for (index, (run, end)) in self.runs.iter().enumerate() {
                code.extend_from_slice(run);
                let len = self.len_of_end(index, code.len());
                if let RunEnd::Jump { condition, target, near } = *end {
                    let distance = offsets[target.0] as i32 - (code.len() + len) as i32;
                    code.jump_by(condition, near, distance);
                    if !near && i8::try_from(distance).is_err() {
                        too_short.push(index);
                    }
                } else {
                    code.nops(len);
                }
            }
            if too_short.is_empty() {
                code.extend_from_slice(&self.current);
                return code;
            }
            for index in too_short {
                if let RunEnd::Jump { near, .. } = &mut self.runs[index].1 {
                    *near = true;
                }
            }
        }
    }

    /// Returns the offset of each label. A label that is never bound lies just after the record.
    fn place_labels(&self, room: usize) -> Vec<usize> {
        let mut offsets = vec![room + RECORD_LEN; RESERVED_END.0 + self.labels + 1];
        offsets[RESERVED_END.0] = room.saturating_sub(self.reserved);
        for (label, offset) in &self.fixed {
            offsets[label.0] = *offset;
        }
        let mut offset = 0;
        for (index, (run, end)) in self.runs.iter().enumerate() {
            offset += run.len();
            if let RunEnd::Bind(label) = end {
                offsets[label.0] = offset;
            }
            offset += self.len_of_end(index, offset);
        }
        offsets
    }

    /// The bytes that the end of run number `index` takes, if it comes at `offset`.
    fn len_of_end(&self, index: usize, offset: usize) -> usize {
        let padding =
            |boundary: usize| (self.origin.unwrap_or(0) + offset).wrapping_neg() % boundary;
        match self.runs[index].1 {
            RunEnd::Bind(_) => 0,
            RunEnd::Jump { condition, near, .. } => jump_len(condition, near),
            RunEnd::Align(boundary) => padding(boundary),
            RunEnd::AlignBranch => {
                let branch_len = self.runs[index + 1].0.len() + self.len_of_end(index + 1, 0);
                if padding(32) <= branch_len { padding(32) } else { 0 }
            }
        }
    }
}
