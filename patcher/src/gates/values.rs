//! What the registers and stack slots of a function may hold, on any path.

use std::collections::BTreeMap;

use super::multiples::Multiples;
use super::reach::{Address, Region};
use super::spread::Spread;
use crate::decode::instruction::{MemoryOperand, Register};

/// With more variants of one address in a register, it stands for its whole section.
const MOST_VARIANTS: usize = 12;

#[derive(Clone, PartialEq, Eq)]
pub(super) enum Pointer {
    /// An address, with each instruction and term that has added to it, and its offset before that one.
    To(Address, Vec<((u64, u8), i64)>),
    /// Half of an address: the page, to which a later instruction adds the rest.
    Page(u64),
    /// Four bytes from the table at this address, which may be a distance from it.
    Entry(u64),
    /// Something from these constants, which the code may not have read at all. It matters only if it
    /// is used as a pointer.
    Doubtful(Region),
}

/// What a register may hold: any of these pointers, or a number.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct Value {
    pub pointers: Vec<Pointer>,
    pub number: Spread,
}

impl Value {
    pub(super) const UNKNOWN: Self = Self::number(Spread::ANY);

    pub(super) const fn number(number: Spread) -> Self {
        Self { pointers: Vec::new(), number }
    }

    pub(super) fn pointer(address: Address) -> Self {
        Self { pointers: vec![Pointer::To(address, Vec::new())], number: Spread::ANY }
    }

    /// Marks the addresses as loaded from the global offset table.
    pub(super) fn of_symbols(mut self) -> Self {
        for pointer in &mut self.pointers {
            if let Pointer::To(address, _) = pointer {
                address.is_symbol = true;
            }
        }
        self
    }

    pub(super) fn times(self, factor: i64) -> Self {
        if factor == 1 {
            return self;
        }
        let product = Self::number(self.number.times(factor));
        if factor == 0 { product } else { product.disguising(&self) }
    }

    /// Adds the addresses in `operand`, from which this number was computed. Code that tags, shifts or
    /// complements a pointer can undo that later.
    pub(super) fn disguising(mut self, operand: &Self) -> Self {
        for pointer in &operand.pointers {
            if let Pointer::To(address, _) = pointer {
                self.add_pointer(Pointer::To(anywhere_near(address.root), Vec::new()));
            }
        }
        self
    }

    pub(super) fn add_pointer(&mut self, mut pointer: Pointer) {
        if let Pointer::To(Address { root, .. }, _) = pointer {
            let variants = self
                .pointers
                .iter()
                .filter(|other| matches!(other, Pointer::To(other, _) if other.root == root));
            if !self.pointers.contains(&pointer) && variants.count() >= MOST_VARIANTS {
                pointer = Pointer::To(anywhere_near(root), Vec::new());
            }
        }
        if !self.pointers.contains(&pointer) {
            self.pointers.push(pointer);
        }
    }

    pub(super) fn or(mut self, other: &Self) -> Self {
        other.pointers.iter().for_each(|pointer| self.add_pointer(pointer.clone()));
        Self { number: self.number.or(other.number), ..self }
    }
}

pub(super) fn anywhere_near(root: u64) -> Address {
    Address { root, offset: Spread::SIGNED, is_loose: true, is_indexed: true, is_symbol: false }
}

/// A word of the stack frame, as its base register and its number from there. `None` stands for the words
/// whose base has changed since.
type Slot = Option<(Register, i64)>;

/// The registers and slots of which anything is known.
#[derive(Clone, Default, PartialEq, Eq)]
pub(super) struct Registers {
    pub known: BTreeMap<Register, Value>,
    pub slots: BTreeMap<Slot, Value>,
    pub multiples: Multiples,
}

fn slots_of(memory: MemoryOperand) -> impl Iterator<Item = Slot> {
    let first = memory.offset as i64;
    let words = first.div_euclid(8)..=first.saturating_add(i64::from(memory.len) - 1).div_euclid(8);
    words.map(move |word| memory.base.map(|base| (base, word)))
}

impl Registers {
    pub(super) fn get(&self, register: Register) -> Value {
        self.known.get(&register).cloned().unwrap_or(Value::UNKNOWN)
    }

    pub(super) fn or_zero(&self, register: Option<Register>) -> Value {
        register.map_or(Value::number(Spread::exactly(0)), |register| self.get(register))
    }

    pub(super) fn among(&self, registers: u64) -> impl Iterator<Item = &Value> {
        let chosen =
            self.known.iter().filter(move |(register, _)| registers >> **register & 1 == 1);
        chosen.map(|(_, value)| value)
    }

    pub(super) fn or(&self, other: &Self) -> Self {
        let registers = self.known.keys().chain(other.known.keys());
        let joined =
            registers.map(|register| (*register, self.get(*register).or(&other.get(*register))));
        let mut both = Self {
            known: joined.filter(|(_, value)| *value != Value::UNKNOWN).collect(),
            slots: self.slots.clone(),
            multiples: Multiples::default(),
        };
        other.slots.iter().for_each(|(slot, value)| both.add_to_slot(*slot, value));
        both
    }

    fn add_to_slot(&mut self, slot: Slot, value: &Value) {
        let joined = self.slots.remove(&slot).unwrap_or(Value::UNKNOWN).or(value);
        self.slots.extend((joined != Value::UNKNOWN).then_some((slot, joined)));
    }

    /// A slot keeps its earlier values too, since other pointers may lead to it.
    pub(super) fn spill(&mut self, memory: MemoryOperand, value: &Value) {
        slots_of(memory).for_each(|slot| self.add_to_slot(slot, value));
    }

    pub(super) fn reload(&self, memory: MemoryOperand) -> Value {
        slots_of(memory)
            .chain([None])
            .filter_map(|slot| self.slots.get(&slot))
            .fold(Value::UNKNOWN, Value::or)
    }

    /// Forgets where the slots lie that count from one of these registers.
    pub(super) fn move_bases(&mut self, registers: u64) {
        let has_moved =
            |slot: &Slot, _: &mut Value| slot.is_some_and(|(base, _)| registers >> base & 1 == 1);
        let moved: Vec<_> = self.slots.extract_if(.., has_moved).collect();
        moved.iter().for_each(|(_, value)| self.add_to_slot(None, value));
    }
}
