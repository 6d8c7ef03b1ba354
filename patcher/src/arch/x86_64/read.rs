//! Takes any user-mode instruction apart, as far as a survey needs.

use super::needs;
use crate::arch::survey::Step;
use crate::model::capabilities::Encoding;

/// No instruction is longer.
const LONGEST: usize = 15;

/// The fields of an instruction that say which one it is.
#[derive(Clone, Copy)]
pub(super) struct Fields {
    /// `Sse` stands for every instruction without VEX or EVEX.
    pub encoding: Encoding,
    /// None, `0f`, `0f 38` or `0f 3a`, as 0 to 3. EVEX has further maps.
    pub map: u8,
    pub opcode: u8,
    /// The prefix that chooses among instructions: `0x66`, `0xf3`, `0xf2` or 0.
    pub prefix: u8,
    /// The W bit.
    pub is_wide: bool,
    /// The ModRM byte, or 0 if there is none.
    pub modrm: u8,
}

impl Fields {
    /// The middle field of ModRM, which some opcodes use to choose among instructions.
    pub(super) fn group(self) -> u8 {
        self.modrm >> 3 & 7
    }

    pub(super) fn has_memory(self) -> bool {
        self.modrm >> 6 != 3
    }

    /// Returns whether a ModRM byte follows the opcode, or `None` if the opcode is not known.
    fn has_modrm(self) -> Option<bool> {
        Some(match (self.map, self.opcode) {
            (1, 0x77) => false,
            (1..=3 | 5 | 6, _) if self.encoding != Encoding::Sse => true,
            (0, ..0x40) if self.opcode & 7 < 6 => self.opcode & 7 < 4,
            (0, 0x63 | 0x69 | 0x6b | 0x80 | 0x81 | 0x83..=0x8f | 0xc0 | 0xc1 | 0xc6 | 0xc7) => true,
            (0, 0xd0..=0xd3 | 0xd8..=0xdf | 0xf6 | 0xf7 | 0xfe | 0xff) => true,
            (0, 0x50..=0x5f | 0x68 | 0x6a | 0x6c..=0x7f | 0x90..=0x99 | 0x9b..=0xbf) => false,
            (0, 0xc2 | 0xc3 | 0xc8 | 0xc9 | 0xcc | 0xcd | 0xd7 | 0xe0..=0xe9 | 0xeb..=0xef) => {
                false
            }
            (0, 0xf4 | 0xf5 | 0xf8..=0xfd) => false,
            (1, 0x05 | 0x0b | 0x31 | 0x80..=0x8f | 0xa0..=0xa2 | 0xa8 | 0xa9 | 0xc8..=0xcf) => {
                false
            }
            (1, 0x01 | 0x0d | 0x10..=0x1f | 0x28..=0x2f | 0x40..=0x76 | 0x7c..=0x7f) => true,
            (1, 0x90..=0x9f | 0xa3..=0xa5 | 0xab..=0xc7 | 0xd0..=0xff) | (2 | 3, _) => true,
            _ => return None,
        })
    }

    /// Returns the length of the immediate or, for a branch, of the distance.
    fn immediate_len(self, has_short_operands: bool, has_short_addresses: bool) -> usize {
        let word = if has_short_operands && !self.is_wide { 2 } else { 4 };
        match (self.map, self.opcode) {
            (0, ..0x40) if self.opcode & 7 == 4 => 1,
            (0, ..0x40) if self.opcode & 7 == 5 => word,
            (0, 0x6a | 0x6b | 0x70..=0x80 | 0x83 | 0xa8 | 0xb0..=0xb7 | 0xc0 | 0xc1 | 0xc6) => 1,
            (0, 0xcd | 0xe0..=0xe7 | 0xeb) => 1,
            (0, 0xb8..=0xbf) if self.is_wide => 8,
            (0, 0x68 | 0x69 | 0x81 | 0xa9 | 0xb8..=0xbf | 0xc7 | 0xe8 | 0xe9) => word,
            (0, 0xf6) if self.group() < 2 => 1,
            (0, 0xf7) if self.group() < 2 => word,
            (0, 0xa0..=0xa3) if has_short_addresses => 4,
            (0, 0xa0..=0xa3) => 8,
            (0, 0xc2) => 2,
            (0, 0xc8) => 3,
            (1, 0x80..=0x8f) => word,
            (1, 0x70..=0x73 | 0xa4 | 0xac | 0xba | 0xc2 | 0xc4..=0xc6) | (3, _) => 1,
            _ => 0,
        }
    }

    /// Whether the last field is the distance to a jump's or a call's target. `xbegin` has one too.
    fn branches(self) -> bool {
        matches!(
            (self.map, self.opcode, self.modrm),
            (0, 0x70..=0x7f | 0xe0..=0xe3 | 0xe8 | 0xe9 | 0xeb, _)
                | (0, 0xc7, 0xf8)
                | (1, 0x80..=0x8f, _)
        )
    }

    /// Whether it is a return, a jump or a trap.
    fn ends_a_path(self) -> bool {
        matches!(
            (self.map, self.opcode),
            (0, 0xc2 | 0xc3 | 0xcc | 0xe9 | 0xeb | 0xf4) | (1, 0x0b | 0xb9 | 0xff)
        )
    }
}

/// Reads the escape bytes and the opcode, which come after the prefixes. Returns the bytes that follow.
fn opcode(bytes: &[u8], prefix: u8, is_wide: bool) -> Option<(Fields, &[u8])> {
    let legacy =
        |map, opcode| Fields { encoding: Encoding::Sse, map, opcode, prefix, is_wide, modrm: 0 };
    let vector = |encoding, map, last: u8, opcode| {
        let prefix = [0, 0x66, 0xf3, 0xf2][usize::from(last & 3)];
        Fields { encoding, map, opcode, prefix, is_wide: last >= 0x80, modrm: 0 }
    };
    let (fields, len) = match *bytes {
        [0xc5, last, opcode, ..] => (vector(Encoding::Vex, 1, last & 0x7f, opcode), 3),
        [0xc4, first, last, opcode, ..] => (vector(Encoding::Vex, first & 31, last, opcode), 4),
        // APX uses two more bits of EVEX, which are fixed without it.
        [0x62, first, last, _, opcode, ..] if last & 4 != 0 => {
            (vector(Encoding::Evex, first & 15, last, opcode), 5)
        }
        [0x0f, 0x38, opcode, ..] => (legacy(2, opcode), 3),
        [0x0f, 0x3a, opcode, ..] => (legacy(3, opcode), 3),
        [0x0f, opcode, ..] => (legacy(1, opcode), 2),
        // This is AMD's XOP, and no `pop`.
        [0x8f, next, ..] if next & 0x38 != 0 => return None,
        [opcode, ..] => (legacy(0, opcode), 1),
        [] => return None,
    };
    (fields.encoding == Encoding::Sse || fields.map > 0).then_some((fields, &bytes[len..]))
}

/// Splits off a signed number of `len` bytes.
fn number(bytes: &mut &[u8], len: usize) -> Option<isize> {
    let field = bytes.split_off(..len)?;
    let sign = field.last().map_or(0, |last| isize::from(*last as i8 >> 7));
    Some(field.iter().rev().fold(sign, |value, byte| value << 8 | isize::from(*byte)))
}

pub(super) fn step(code: &[u8], at: usize) -> Option<Step> {
    let bytes = code.get(at..code.len().min(at + LONGEST))?;
    let is_prefix = |byte: &&u8| matches!(byte, 0x26 | 0x2e | 0x36 | 0x3e | 0x40..=0x4f | 0x64..=0x67 | 0xf0 | 0xf2 | 0xf3);
    let (prefixes, rest) = bytes.split_at(bytes.iter().take_while(is_prefix).count());
    let has_short_operands = prefixes.contains(&0x66);
    let repeat = prefixes.iter().copied().rfind(|byte| matches!(byte, 0xf2 | 0xf3));
    let prefix = repeat.unwrap_or(if has_short_operands { 0x66 } else { 0 });
    let is_wide = matches!(prefixes, [.., 0x48..=0x4f]);
    let (mut fields, mut rest) = opcode(rest, prefix, is_wide)?;

    let mut addresses_data = false;
    if fields.has_modrm()? {
        fields.modrm = *rest.split_off_first()?;
        let (mode, base) = (fields.modrm >> 6, fields.modrm & 7);
        let has_index = mode != 3 && base == 4;
        let base = if has_index { rest.split_off_first()? & 7 } else { base };
        let has_no_base = mode == 0 && base == 5;
        let len = if has_no_base { 4 } else { [0, 1, 4, 0][usize::from(mode)] };
        number(&mut rest, len)?;
        addresses_data = has_no_base && !has_index;
    }
    let immediate_len = fields.immediate_len(has_short_operands, prefixes.contains(&0x67));
    let immediate = number(&mut rest, immediate_len)?;
    let len = bytes.len() - rest.len();
    Some(Step {
        len,
        goes_on: !fields.ends_a_path(),
        is_indirect: (fields.map, fields.opcode) == (0, 0xff) && (2..=5).contains(&fields.group()),
        target: fields.branches().then(|| (at + len).wrapping_add_signed(immediate)),
        addresses_data,
        need: needs::of(fields),
    })
}

#[cfg(all(test, feature = "gates"))]
mod tests {
    use std::collections::BTreeSet;

    use iced_x86::{Mnemonic, OpKind};

    use super::*;
    use crate::arch::survey::Need;
    use crate::decode::instruction::{BranchTarget, Flow};
    use crate::decode::x86_64::Decoder;
    use crate::model::cpu::Cpu;

    /// Every start of an instruction, up to its opcode.
    fn starts() -> Vec<Vec<u8>> {
        let mut starts = Vec::new();
        for prefix in [&[][..], &[0x66], &[0xf3], &[0xf2], &[0x67], &[0x66, 0xf2], &[0xf3, 0x66]] {
            for rex in [&[][..], &[0x48], &[0x41]] {
                for escape in [&[][..], &[0x0f], &[0x0f, 0x38], &[0x0f, 0x3a]] {
                    starts.push([prefix, rex, escape].concat());
                }
            }
        }
        for bits in 0..16 {
            let (prefix, length, wide) = (bits & 3, bits & 4, (bits & 8) << 4);
            starts.push(vec![0xc5, 0xf8 | length | prefix]);
            for map in 1..=6 {
                starts.push(vec![0xc4, 0xe0 | map, wide | 0x78 | length | prefix]);
                for mask in [0, 1] {
                    starts.push(vec![
                        0x62,
                        0xf0 | map,
                        wide | 0x7c | prefix,
                        length << 4 | 8 | mask,
                    ]);
                }
            }
        }
        starts
    }

    /// Returns what the two read differently in an instruction that the verifier's decoder knows.
    fn difference(code: &[u8], decoder: &mut Decoder<'_>) -> Option<&'static str> {
        let (raw, expected) = (decoder.raw(0), decoder.detailed(0));
        let Some(step) = step(code, 0) else {
            // These are for segments and traps, which 64-bit programs do not use.
            use Mnemonic::*;
            let is_unused = [Retf, Iret, Iretd, Iretq, Int1, Sldt, Str, Verr, Verw, Lar, Lsl];
            return (expected.level.is_some() && !is_unused.contains(&raw.mnemonic()))
                .then_some("unknown");
        };
        // Older CPUs run these hints as NOPs, and the others are of no use to a program.
        let hints = [
            Mnemonic::Cldemote,
            Mnemonic::Rdsspd,
            Mnemonic::Rdsspq,
            Mnemonic::Prefetchit0,
            Mnemonic::Prefetchit1,
        ];
        let useless = [Mnemonic::Ud0, Mnemonic::Sgdt, Mnemonic::Sidt, Mnemonic::Smsw];
        let is_reserved_prefetch = raw.mnemonic() == Mnemonic::Reservednop && code.contains(&0x0d);
        if hints.contains(&raw.mnemonic())
            || useless.contains(&raw.mnemonic())
            || is_reserved_prefetch
        {
            return None;
        }
        let has = |prefix| code[..step.len].contains(&prefix);
        let target =
            raw.op_kinds().any(|kind| matches!(kind, OpKind::NearBranch16 | OpKind::NearBranch64));
        let is_indirect =
            matches!(expected.destination, Some(BranchTarget::Register(_) | BranchTarget::Memory));
        let goes_on = matches!(expected.flow, Flow::Next | Flow::Branch | Flow::Call);
        let level = match step.need {
            Need::Level(level) => Some(level),
            Need::Tzcnt => Some(Cpu::X86_64V3),
            Need::Extension(..) => None,
        };
        // Prefixes that shorten an address cut it off, and no assembler writes them there.
        let checks = [
            ("length", step.len == raw.len()),
            ("indirect", step.is_indirect == is_indirect),
            (
                "target",
                has(0x66) || step.target == target.then(|| raw.near_branch_target() as usize),
            ),
            ("data", has(0x67) || step.addresses_data == raw.is_ip_rel_memory_operand()),
            ("flow", is_indirect || step.goes_on == goes_on),
            ("level", level == expected.level),
        ];
        checks.into_iter().find(|(_, agrees)| !agrees).map(|(what, _)| what)
    }

    #[test]
    #[ignore = "is slow"]
    fn every_opcode_reads_as_the_verifiers_decoder_reads_it() {
        let operands = (0..8).flat_map(|group| {
            [[0x00, 0], [0x05, 0], [0x04, 0x25], [0x44, 0x10], [0x81, 0], [0xc0, 0], [0xc2, 0]].map(
                |[modrm, sib]| [modrm | group << 3, sib, 0xf1, 0xf2, 0xf3, 4, 5, 6, 7, 8, 9, 10],
            )
        });
        let (operands, mut compared): (Vec<_>, _) = (operands.collect(), 0);
        let mut differences = BTreeSet::new();
        for start in starts() {
            for (opcode, operand) in
                (0..=255).flat_map(|op| operands.iter().map(move |it| (op, it)))
            {
                let code = [&start[..], &[opcode], operand].concat();
                let mut decoder = Decoder::new(&code, 0);
                let raw = decoder.raw(0);
                if !raw.is_invalid() && !raw.is_privileged() {
                    compared += 1;
                    differences
                        .extend(difference(&code, &mut decoder).map(|what| (what, raw.code())));
                }
            }
        }
        assert_eq!(differences, BTreeSet::new());
        assert!(compared > 500_000, "{compared}");
    }
}
