//! x86-64's registers, as numbers.

use super::instruction::{MASKS, Register, VECTORS};

pub(crate) const RAX: Register = 0;

pub(crate) const RCX: Register = 1;

pub(crate) const RDX: Register = 2;

pub(crate) const RBX: Register = 3;

pub(crate) const RSP: Register = 4;

pub(crate) const RBP: Register = 5;

pub(crate) const RSI: Register = 6;

pub(crate) const RDI: Register = 7;

pub(crate) const R11: Register = 11;

pub(crate) fn number(register: iced_x86::Register) -> Option<Register> {
    let number = register.full_register().number() as Register;
    if register.is_gpr() {
        Some(number)
    } else if register.is_k() {
        Some(MASKS + number)
    } else {
        register.is_vector_register().then(|| VECTORS + number)
    }
}
