//! Labels, and fitting code into a room.

use super::encode::{BRK, Condition, Gpr, b, b_if, bytes_of, cbz};
use crate::arch::RECORD_LEN;

#[derive(Clone, Copy)]
pub(super) struct Label(usize);

/// Just after the record: a site's caller, or a body's fallback.
pub(super) const AFTER_RECORD: Label = Label(0);

#[derive(Clone, Copy)]
pub(super) enum When {
    Always,
    If(Condition),
    Zero(Gpr),
}

enum Item {
    Plain(u32),
    Branch(When, Label),
}

pub(super) struct Assembler {
    items: Vec<Item>,
    /// The offset of each label.
    labels: Vec<usize>,
}

impl Assembler {
    pub(super) fn new() -> Self {
        Self { items: Vec::new(), labels: vec![0] }
    }

    pub(super) fn push(&mut self, instruction: u32) {
        self.items.push(Item::Plain(instruction));
    }

    pub(super) fn label(&mut self) -> Label {
        self.labels.push(0);
        Label(self.labels.len() - 1)
    }

    pub(super) fn bind(&mut self, label: Label) {
        self.labels[label.0] = 4 * self.items.len();
    }

    pub(super) fn branch(&mut self, when: When, target: Label) {
        self.items.push(Item::Branch(when, target));
    }

    /// Returns the code padded to `room` bytes, which is a multiple of four. If the code does not
    /// fit, the error is the number of bytes it needs.
    pub(super) fn fill_room(mut self, room: usize) -> Result<Vec<u8>, usize> {
        if 4 * self.items.len() > room {
            return Err(4 * self.items.len());
        }
        self.labels[AFTER_RECORD.0] = room + RECORD_LEN;
        self.items.resize_with(room / 4, || Item::Plain(BRK));
        Ok(bytes_of(self.items.iter().enumerate().map(|(index, item)| match *item {
            Item::Plain(instruction) => instruction,
            Item::Branch(when, target) => {
                let distance = self.labels[target.0] as i32 - 4 * index as i32;
                match when {
                    When::Always => b(distance),
                    When::If(condition) => b_if(condition, distance),
                    When::Zero(register) => cbz(register, distance),
                }
            }
        })))
    }
}
