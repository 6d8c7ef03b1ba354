//! Labels, jumps of the shortest form, and fitting code into a room.

use super::encode::{Condition, Encoder, INT3, LONGEST_NOP, jump_len};
use crate::arch::RECORD_LEN;

/// A body's room follows `endbr64` at the start of a cache line.
const BODY_ORIGIN: usize = 4;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Label(usize);

/// Just after the record: a site's caller, or a body's fallback.
pub(super) const AFTER_RECORD: Label = Label(0);

/// What follows a run of plain instructions.
enum Link {
    Bind(Label),
    Jump { condition: Option<Condition>, target: Label, near: bool },
    Align(usize),
}

#[derive(Default)]
pub(super) struct Assembler {
    runs: Vec<(Vec<u8>, Link)>,
    current: Vec<u8>,
    labels: usize,
}

impl Encoder for Assembler {
    fn code(&mut self) -> &mut Vec<u8> {
        &mut self.current
    }
}

impl Assembler {
    fn link(&mut self, link: Link) {
        self.runs.push((std::mem::take(&mut self.current), link));
    }

    pub(super) fn label(&mut self) -> Label {
        self.labels += 1;
        Label(self.labels)
    }

    pub(super) fn bind(&mut self, label: Label) {
        self.link(Link::Bind(label));
    }

    pub(super) fn jump(&mut self, target: Label) {
        self.link(Link::Jump { condition: None, target, near: false });
    }

    pub(super) fn jump_if(&mut self, condition: Condition, target: Label) {
        self.link(Link::Jump { condition: Some(condition), target, near: false });
    }

    /// Pads with NOPs. Only a body knows its address.
    pub(super) fn align(&mut self, boundary: usize) {
        self.link(Link::Align(boundary));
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
            && let Some((run, Link::Jump { condition: None, target: AFTER_RECORD, .. })) =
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
        if code.len() > room {
            return Err(code.len());
        }
        code.resize(room, INT3);
        Ok(code)
    }

    /// Lays the code out until nothing moves. A jump only ever grows, so this ends.
    fn assemble(&mut self, room: usize) -> Vec<u8> {
        loop {
            let offsets = self.place_labels(room);
            let mut code = Vec::new();
            let mut settled = true;
            for (run, link) in &mut self.runs {
                code.extend_from_slice(run);
                match link {
                    Link::Bind(_) => {}
                    Link::Align(boundary) => code.nops(padding(code.len(), *boundary)),
                    Link::Jump { condition, target, near } => {
                        let distance = offsets[target.0] as i32
                            - (code.len() + jump_len(*condition, *near)) as i32;
                        code.jump_by(*condition, *near, distance);
                        if !*near && i8::try_from(distance).is_err() {
                            (*near, settled) = (true, false);
                        }
                    }
                }
            }
            if settled {
                code.extend_from_slice(&self.current);
                return code;
            }
        }
    }

    fn place_labels(&self, room: usize) -> Vec<usize> {
        let mut offsets = vec![room + RECORD_LEN; self.labels + 1];
        let mut offset = 0;
        for (run, link) in &self.runs {
            offset += run.len();
            match *link {
                Link::Bind(label) => offsets[label.0] = offset,
                Link::Align(boundary) => offset += padding(offset, boundary),
                Link::Jump { condition, near, .. } => offset += jump_len(condition, near),
            }
        }
        offsets
    }
}

fn padding(offset: usize, boundary: usize) -> usize {
    (BODY_ORIGIN + offset).wrapping_neg() % boundary
}
