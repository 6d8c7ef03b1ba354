//! What each x86-64 instruction does with the lanes of its vectors.

use std::sync::LazyLock;

use iced_x86::{EncodingKind, Instruction, Mnemonic, OpKind};

use super::instruction::{Lanes, Simd, float, starts_with_any};

const WHOLE: Simd = Simd::Reads(16);

const REPEATS_LOW_HALF: u8 = 0x44;

/// Each mnemonic without its `v`, and its class. There are hundreds and Intel names them regularly, so
/// they are classified by name.
static MNEMONICS: LazyLock<Vec<(String, Simd)>> = LazyLock::new(|| {
    let entry = |mnemonic| {
        let name = format!("{mnemonic:?}").to_lowercase();
        let name = name.strip_prefix('v').unwrap_or(&name);
        (name.to_owned(), classify(name))
    };
    Mnemonic::values().map(entry).collect()
});

fn classify(name: &str) -> Simd {
    let starts = |prefixes: &[&str]| starts_with_any(name, prefixes);
    let has_type = |types: [&str; 2]| {
        !name.starts_with('p')
            && types.iter().any(|ty| name.ends_with(ty) || name.contains(&format!("{ty}2")))
    };
    let is_packed_float = has_type(["ps", "ph"]) || has_type(["pd", "pd"]);
    let lane = match name.bytes().last() {
        Some(b'b') => 1,
        Some(b'w') => 2,
        Some(b'd') => 4,
        _ => 8,
    };
    if starts(&[
        "movup", "movap", "movdq", "lddqu", "blend", "pblend", "punpcklb", "punpcklw", "pmovzx",
        "pmovsx",
    ]) {
        Simd::Moves
    } else if starts(&["pmovmskb", "ptest"]) {
        Simd::Summary
    } else if has_type(["ss", "sh"]) || starts(&["insertps"]) || name == "movd" {
        Simd::Reads(4)
    } else if starts(&["movddup", "movlhps", "unpcklp", "punpckldq"]) {
        Simd::Spreads
    } else if has_type(["sd", "sd"])
        || starts(&["movq", "movl", "movmskp", "punpckl", "pbroadcast", "pinsr"])
    {
        Simd::Reads(8)
    } else if starts(&["pand", "por", "pxor", "pternlog"])
        || is_packed_float && starts(&["and", "or", "xor"])
    {
        Simd::Logic(8)
    } else if starts(&["cvt"]) {
        Simd::Logic(if name.contains("pd") || name.contains("qq") { 8 } else { 4 })
    } else if starts(&["pslldq", "psrldq"]) {
        WHOLE
    } else if starts(&[
        "padd", "psub", "pcmpeq", "pcmpgt", "pcmpu", "pcmpb", "pcmpw", "pcmpd", "pcmpq", "pmul",
        "pmadd", "pmin", "pmax", "pavg", "pabs", "psad", "psll", "psrl", "psra", "phadd", "phsub",
        "psign", "pdp", "prol", "pror", "popcnt", "plzcnt",
    ]) {
        Simd::Integer(lane)
    } else if is_packed_float
        && starts(&[
            "add", "sub", "mul", "div", "sqrt", "rsqrt", "rcp", "min", "max", "fm", "fnm", "hadd",
            "hsub", "dp", "round", "rndscale", "cmp",
        ])
    {
        Simd::Float
    } else {
        WHOLE
    }
}

/// Describes an instruction that uses a vector register.
pub(super) fn lanes(raw: &Instruction) -> Lanes {
    const WORK: [(&[&str], u8); 8] = [
        (&["add", "sub"], float::ADD),
        (&["mul"], float::MULTIPLY),
        (&["fm", "fnm"], float::ADD | float::MULTIPLY),
        (&["div", "rcp"], float::DIVIDE),
        (&["sqrt", "rsqrt"], float::ROOT),
        (&["round", "rndscale"], float::ROUND),
        (&["cvt"], float::CONVERT),
        (&["min", "max", "cmp", "comi", "ucomi"], float::COMPARE),
    ];
    let name = &MNEMONICS[raw.mnemonic() as usize].0;
    let registers = (0..raw.op_count()).filter(|index| raw.op_kind(*index) == OpKind::Register);
    let vectors = registers
        .map(|index| raw.op_register(index))
        .filter(|register| register.is_vector_register());
    Lanes {
        width: vectors.map(|register| register.size() as u8).max().unwrap_or(0),
        float: WORK.iter().find(|work| starts_with_any(name, work.0)).map_or(0, |work| work.1),
        is_extended: raw.encoding() != EncodingKind::Legacy,
        repacks: starts_with_any(name, &["pshufb", "pack", "pmov"]) && !name.contains("msk"),
        gathers: raw.is_vsib(),
    }
}

pub(super) fn is_non_temporal(mnemonic: Mnemonic) -> bool {
    starts_with_any(&MNEMONICS[mnemonic as usize].0, &["movnt", "maskmovdqu"])
}

pub(super) fn of(raw: &Instruction, stores: bool) -> Simd {
    let register =
        |index: u32| (raw.op_kind(index) == OpKind::Register).then(|| raw.op_register(index));
    let count = raw.op_count();
    if !(0..count).filter_map(register).any(|register| register.is_vector_register()) {
        return if raw.mnemonic() == Mnemonic::Vzeroupper { Simd::Reads(0) } else { Simd::None };
    }
    let (name, class) = &MNEMONICS[raw.mnemonic() as usize];
    let last = if raw.op_kind(count - 1) == OpKind::Immediate8 { count - 2 } else { count - 1 };
    let has_equal_inputs =
        last >= 1 && register(last).is_some() && register(last) == register(last - 1);
    let selects_first_lane = raw.try_immediate(count - 1).is_ok_and(|selector| selector == 0);
    match *class {
        _ if stores && starts_with_any(name, &["movh", "extract", "pextr", "pmov"]) => WHOLE,
        _ if stores => Simd::Reads(raw.memory_size().size().min(16) as u8),
        // These make a constant.
        _ if has_equal_inputs
            && starts_with_any(name, &["pxor", "xor", "psub", "pcmp", "pternlog"])
            && (!name.starts_with("pternlog") || register(0) == register(1)) =>
        {
            Simd::Reads(0)
        }
        // These are part of how compilers convert one `u64` to a float.
        Simd::Float if name == "haddpd" => WHOLE,
        Simd::Float if name == "subpd" && raw.op0_register().is_xmm() => Simd::Logic(8),
        WHOLE
            if selects_first_lane
                && starts_with_any(name, &["shuf", "pshuf", "permil", "pextr"]) =>
        {
            Simd::Reads(8)
        }
        WHOLE if name == "pshufd" && raw.immediate8() == REPEATS_LOW_HALF => Simd::Spreads,
        Simd::Logic(_)
            if starts_with_any(name, &["cvtdq2pd", "cvtps2pd"]) && raw.op0_register().is_xmm() =>
        {
            Simd::Widens
        }
        class => class,
    }
}
