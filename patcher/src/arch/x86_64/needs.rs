//! Which level or extension each instruction belongs to, by the opcode maps of Intel's manual.
//!
//! The newer maps list what the levels have, so an instruction that is added later counts as an
//! extension. A test compares every opcode with the verifier's decoder.

use super::read::Fields;
use crate::arch::survey::Need;
use crate::model::capabilities::Encoding;
use crate::model::cpu::Cpu;

const BASELINE: Need = Need::Level(Cpu::X86_64);
const V2: Need = Need::Level(Cpu::X86_64V2);
const V3: Need = Need::Level(Cpu::X86_64V3);
const V4: Need = Need::Level(Cpu::X86_64V4);
const OTHER: &str = "an extension of no level";

pub(super) fn of(fields: Fields) -> Need {
    let (known, level) = match fields.encoding {
        Encoding::Vex => (vex(fields), Cpu::X86_64V3),
        Encoding::Evex => (evex(fields), Cpu::X86_64V4),
        _ => (legacy(fields), Cpu::X86_64),
    };
    known.unwrap_or_else(|| Need::Extension(extension(fields), level))
}

fn legacy(fields: Fields) -> Option<Need> {
    let Fields { map, opcode, prefix, is_wide, modrm, .. } = fields;
    Some(match (map, opcode, prefix) {
        // `lahf` and `sahf`; `fisttp`; `xabort` and `xbegin`.
        (0, 0x9e | 0x9f, _) => V2,
        (0, 0xdb | 0xdd | 0xdf, _) if fields.group() == 1 && fields.has_memory() => V2,
        (0, 0xc6 | 0xc7, _) if modrm == 0xf8 => return None,
        (0, ..) => BASELINE,
        // SSE3 and `popcnt`; `tzcnt` and `lzcnt`; `xgetbv`.
        (1, 0x12, 0xf2 | 0xf3) | (1, 0x16 | 0xb8, 0xf3) | (1, 0x7c | 0x7d | 0xd0 | 0xf0, _) => V2,
        (1, 0xbc, 0xf3) => Need::Tzcnt,
        (1, 0xbd, 0xf3) => V3,
        (1, 0x01, 0) if modrm == 0xd0 => V3,
        // `fxsave`, `ldmxcsr`, `clflush`, the fences and their kin; `xsave` and `xrstor`.
        (1, 0xae, 0) if !fields.has_memory() || matches!(fields.group(), 0..=3 | 7) => BASELINE,
        (1, 0xae, 0) if matches!(fields.group(), 4 | 5) => V3,
        // `cmpxchg16b` and `cmpxchg8b`.
        (1, 0xc7, _) if fields.group() == 1 && is_wide => V2,
        (1, 0xc7, _) if fields.group() == 1 => BASELINE,
        (1, 0x01 | 0x0d | 0xae | 0xc7, _) | (1, 0x2b, 0xf2 | 0xf3) => return None,
        (1, ..) => BASELINE,
        // SSSE3, SSE4.1 and SSE4.2; `crc32`; `movbe`.
        (2, 0x00..=0x41, _) | (3, 0x08..=0x42 | 0x60..=0x63, _) | (2, 0xf0 | 0xf1, 0xf2) => V2,
        (2, 0xf0 | 0xf1, _) => V3,
        _ => return None,
    })
}

fn vex(Fields { map, opcode, .. }: Fields) -> Option<Need> {
    Some(match (map, opcode) {
        // The instructions on mask registers.
        (1, 0x41..=0x4b | 0x90..=0x99) | (3, 0x30..=0x33) => V4,
        // AVX, AVX2 and F16C.
        (1, _) | (2, 0x00..=0x47 | 0x58..=0x5a | 0x78 | 0x79 | 0x8c | 0x8e | 0x90..=0x93) => V3,
        (3, 0x00..=0x42 | 0x46 | 0x4a..=0x4c | 0x60..=0x63) => V3,
        // FMA; BMI1 and BMI2.
        (2, 0x96..=0xaf | 0xb6..=0xbf | 0xf2..=0xf7) | (3, 0xf0) => V3,
        _ => return None,
    })
}

fn evex(Fields { map, opcode, prefix, is_wide, .. }: Fields) -> Option<Need> {
    let is_v4 = match (map, opcode, prefix) {
        (1, 0x2e | 0x2f, 0xf2 | 0xf3) => false,
        (1, ..) | (2, 0x00..=0x3f, 0xf3) => true,
        // The permutations of words. Those of bytes are VBMI's.
        (2, 0x75 | 0x7d | 0x8d, 0x66) => is_wide,
        (2, 0x00..=0x4f | 0x58..=0x5b | 0x64..=0x66 | 0x76..=0x7f | 0x88..=0x8b, 0x66) => true,
        (2, 0x90..=0xaf | 0xb6..=0xbf | 0xc4, 0x66) => true,
        (3, 0x00..=0x43 | 0x50 | 0x51 | 0x54..=0x57 | 0x66 | 0x67, 0x66) => true,
        _ => false,
    };
    is_v4.then_some(V4)
}

/// Names the extension of an instruction that no level has, if it is a common one.
fn extension(fields: Fields) -> &'static str {
    let is_evex = fields.encoding == Encoding::Evex;
    let is_legacy = fields.encoding == Encoding::Sse;
    match (fields.map, fields.opcode) {
        (2, 0xdb..=0xdf) | (3, 0xdf) if is_legacy => "AES",
        (2, 0xdb..=0xdf) | (3, 0xdf) => "AES or VAES",
        (3, 0x44) if is_legacy => "PCLMULQDQ",
        (3, 0x44) => "PCLMULQDQ or VPCLMULQDQ",
        (2, 0xc8..=0xcd) | (3, 0xcc) if is_legacy => "SHA",
        (2, 0xcf) | (3, 0xce | 0xcf) => "GFNI",
        (2, 0xf6) if fields.prefix != 0 => "ADX",
        (1, 0x0d) => "PREFETCHW",
        (1, 0x01) if fields.modrm == 0xf9 => "RDTSCP",
        (1, 0xc7) if fields.group() == 6 => "RDRAND",
        (2, 0x50..=0x53) if fields.prefix == 0x66 => "VNNI",
        (2, 0xb4 | 0xb5) => "IFMA",
        (2, 0x55) if is_evex => "VPOPCNTDQ",
        (2, 0x54 | 0x8f) if is_evex => "BITALG",
        (2, 0x75 | 0x7d | 0x83 | 0x8d) if is_evex => "VBMI",
        (2, 0x62 | 0x63 | 0x70..=0x73) | (3, 0x70..=0x73) if is_evex && fields.prefix == 0x66 => {
            "VBMI2"
        }
        _ => OTHER,
    }
}
