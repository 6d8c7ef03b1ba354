//! Takes any user-mode instruction apart, as far as a survey needs.

use super::calls::{instruction_at, is_adr, signed_field};
use crate::arch::survey::{Need, Step};
use crate::model::cpu::Cpu;

/// The encodings that Armv8.0 lacks or leaves optional, up to Armv8.9, with SVE and SME. Each row has a
/// mask, the bits under it and the extension's name. The first row that matches counts.
#[rustfmt::skip]
const EXTENSIONS: &[(u32, u32, &str)] = &[
    (0x1e00_0000, 0x0400_0000, "SVE"),
    (0x9e00_0000, 0x8000_0000, "SME"),
    (0x7fe0_e000, 0x1ac0_4000, "CRC32"),
    (0xff3e_0c00, 0x4e28_0800, "AES"),
    (0xbfe0_fc00, 0x0ee0_e000, "PMULL"),
    (0xff20_8c00, 0x5e00_0000, "SHA1 or SHA256"),
    (0xff3e_0c00, 0x5e28_0800, "SHA1 or SHA256"),
    (0xff00_0000, 0xce00_0000, "SHA3, SHA512, SM3 or SM4"),
    (0x3fe0_fc00, 0x38a0_c000, "RCpc"),
    (0x3f20_0c00, 0x1900_0000, "RCpc"),
    (0x3f20_0c00, 0x3820_0000, "LSE"),
    (0x3fa0_0000, 0x08a0_0000, "LSE"),
    (0xbfa0_0000, 0x0820_0000, "LSE"),
    (0x3fa0_8000, 0x0880_0000, "LOR"),
    (0x3b20_0c00, 0x1900_0400, "MOPS"),
    (0xff20_0400, 0xf820_0400, "PAuth"),
    (0xffff_0000, 0xdac1_0000, "PAuth"),
    (0xffe0_fc00, 0x9ac0_3000, "PAuth"),
    (0xfe00_0800, 0xd600_0800, "PAuth"),
    (0xff20_0000, 0xd920_0000, "MTE"),
    (0xbfc0_0000, 0x9180_0000, "MTE"),
    (0xdfe0_e800, 0x9ac0_0000, "MTE"),
    (0xfe40_0000, 0x6800_0000, "MTE"),
    (0x7fc0_0000, 0x11c0_0000, "CSSC"),
    (0x7fe0_f000, 0x1ac0_6000, "CSSC"),
    (0x7fff_f800, 0x5ac0_1800, "CSSC"),
    (0x7fff_fc00, 0x5ac0_2000, "CSSC"),
    (0xffe0_7c10, 0xba00_0400, "FlagM"),
    (0xffff_bc1f, 0x3a00_080d, "FlagM"),
    (0xffff_ff9f, 0xd500_401f, "FlagM"),
    (0xffff_ffff, 0xd503_30ff, "SB"),
    (0xffff_ffc0, 0xd53b_2400, "RNG"),
    (0xff00_0010, 0x5400_0010, "HBC"),
    (0xffff_fc00, 0x1e7e_0000, "JSCVT"),
    (0xffff_fc00, 0x1e63_4000, "BF16"),
    (0xbfff_fc00, 0x0ea1_6800, "BF16"),
    (0xffbe_7c00, 0x1e28_4000, "FRINTTS"),
    (0x9fbf_ec00, 0x0e21_e800, "FRINTTS"),
    // Vector instructions on three registers, and then those that take one element of the third.
    (0xbf20_f400, 0x2e00_8400, "RDM"),
    (0xff20_f400, 0x7e00_8400, "RDM"),
    (0x9f20_fc00, 0x0e00_9400, "DotProd"),
    (0x9f20_8400, 0x0e00_8400, "FCMA, I8MM or BF16"),
    (0xbf00_d400, 0x2f00_d000, "RDM"),
    (0xff00_d400, 0x7f00_d000, "RDM"),
    (0x9f00_f400, 0x0f00_e000, "DotProd"),
    (0xbf00_f400, 0x0f00_f000, "I8MM or BF16"),
    (0xbf00_9400, 0x2f00_1000, "FCMA"),
    (0xbf20_fc00, 0x0e20_ec00, "FHM"),
    (0xbf20_fc00, 0x2e20_cc00, "FHM"),
    (0xbf00_b400, 0x0f00_0000, "FHM"),
    (0xbf00_b400, 0x2f00_8000, "FHM"),
    // Half precision: scalars, three registers, two, reductions, one element, constants, fixed point.
    (0x5ec0_0000, 0x1ec0_0000, "FP16"),
    (0x9f60_c400, 0x0e40_0400, "FP16"),
    (0xdf60_c400, 0x5e40_0400, "FP16"),
    (0x9f7e_0c00, 0x0e78_0800, "FP16"),
    (0xdf7e_0c00, 0x5e78_0800, "FP16"),
    (0xaf7f_cc00, 0x0e30_c800, "FP16"),
    (0x9fc0_3400, 0x0f00_1000, "FP16"),
    (0xdfc0_3400, 0x5f00_1000, "FP16"),
    (0xbff8_fc00, 0x0f00_fc00, "FP16"),
    (0x9ff0_e400, 0x0f10_e400, "FP16"),
    (0xdff0_e400, 0x5f10_e400, "FP16"),
];

fn need(instruction: u32) -> Need {
    // Armv8.0 has the conversions from half precision, though no arithmetic on it.
    let converts_a_half = instruction & 0xffff_7c00 == 0x1ee2_4000;
    match EXTENSIONS.iter().find(|(mask, bits, _)| instruction & mask == *bits) {
        Some((.., name)) if !converts_a_half => Need::Extension(name, Cpu::Armv8A),
        _ => Need::Level(Cpu::Armv8A),
    }
}

pub(super) fn step(code: &[u8], at: usize) -> Option<Step> {
    let instruction = instruction_at(code, at)?;
    let is = |mask: u32, bits: u32| instruction & mask == bits;
    let [b, bl, b_if, cbz, tbz, literal] = [
        is(0xfc00_0000, 0x1400_0000),
        is(0xfc00_0000, 0x9400_0000),
        is(0xff00_0000, 0x5400_0000),
        is(0x7e00_0000, 0x3400_0000),
        is(0x7e00_0000, 0x3600_0000),
        is(0x3b00_0000, 0x1800_0000),
    ];
    let [through_register, ret, ret_with_key, brk, udf] = [
        is(0xfe00_0000, 0xd600_0000),
        instruction == super::encode::RET,
        is(0xffff_fbff, 0xd65f_0bff),
        is(0xffe0_001f, 0xd420_0000),
        is(0xffff_0000, 0),
    ];
    let words = |lowest, bits| {
        Some(at.wrapping_add_signed(4 * signed_field(instruction, lowest, bits) as isize))
    };
    let target = if b || bl {
        words(0, 26)
    } else if b_if || cbz {
        words(5, 19)
    } else if tbz {
        words(5, 14)
    } else {
        None
    };
    Some(Step {
        len: 4,
        goes_on: !(b || through_register || brk || udf),
        is_indirect: through_register && !ret && !ret_with_key,
        target,
        addresses_data: literal || is_adr(instruction),
        need: need(instruction),
    })
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;
    use std::fs;
    use std::process::Command;

    use super::*;

    /// Returns the words that LLVM can disassemble with these features.
    fn known_to_llvm(words: &[u32], features: &str) -> HashSet<u32> {
        let file = tempfile::NamedTempFile::new().unwrap();
        let lines = words.iter().map(|word| format!("{:?}\n", word.to_le_bytes()));
        fs::write(&file, lines.collect::<String>()).unwrap();
        let mut command = Command::new("llvm-mc-19");
        command.args(["--disassemble", "-triple=aarch64", &format!("-mattr={features}")]);
        let output = command.arg(file.path()).output().unwrap();
        let complaints = String::from_utf8(output.stderr).unwrap();
        let invalid =
            complaints.lines().filter(|line| line.contains("invalid instruction encoding"));
        let lines: HashSet<usize> =
            invalid.map(|line| line.split(':').nth(1).unwrap().parse().unwrap()).collect();
        (1..).zip(words).filter(|(line, _)| !lines.contains(line)).map(|(_, word)| *word).collect()
    }

    #[test]
    #[ignore = "needs llvm-mc-19"]
    fn an_instruction_has_an_extension_exactly_if_llvm_needs_one_to_read_it() {
        let mut state = 1_u64;
        let mut random = || {
            state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            (state >> 32) as u32
        };
        let mut words = Vec::new();
        for _ in 0..60_000 {
            // Vector instructions lie dense, and the rows of the table would seldom be met by chance.
            words.extend([random(), random() | 0x0e00_0000, random() & 0x7fff_ffff | 0x0e00_0000]);
            let (mask, bits, _) = EXTENSIONS[random() as usize % EXTENSIONS.len()];
            words.push((random() & !mask | bits) ^ 1_u32.unbounded_shl(random() % 40));
        }
        // LLVM reads every system register and operation, by its number if it lacks the name.
        words.retain(|word| word >> 24 != 0xd5);
        let plain = known_to_llvm(&words, "+v8a");
        let extended = known_to_llvm(
            &words,
            "+v8.9a,+crypto,+aes,+sha2,+sha3,+sm4,+fullfp16,+fp16fml,+mte,+sve2,+sme",
        );
        assert!(plain.len() > 30_000 && extended.len() > plain.len() + 30_000);
        let is_wrong = |word: &&u32| matches!(need(**word), Need::Level(_)) != plain.contains(word);
        assert_eq!(
            format!("{:x?}", Vec::from_iter(extended.iter().filter(is_wrong).take(20))),
            "[]"
        );
    }
}
