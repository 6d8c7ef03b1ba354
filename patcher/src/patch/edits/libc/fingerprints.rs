//! The builds of musl's routines that are known by their bytes, for programs without symbols.
//!
//! All of a routine's bytes must match, so a match is the same function. A routine that several
//! builds share is listed under the first. To add a build, link a program with symbols against it,
//! and list each routine's first eight bytes, its length, and the FNV-1a hash of all of it.

use crate::model::cpu::Arch::{self, AArch64, X86_64};
use Origin::{Assembly, Gcc, Llvm};

/// What made a routine's code. Only GCC lets callers rely on the registers that a callee really uses.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Origin {
    Assembly,
    Gcc,
    Llvm,
}

pub(super) struct Fingerprint {
    pub name: &'static str,
    pub origin: Origin,
    /// The first eight bytes, read as a big-endian number.
    pub start: u64,
    pub len: usize,
    /// The offsets of the four-byte fields that the linker fills in. They count as zeros.
    pub relocated: &'static [usize],
    pub hash: u64,
}

const fn known(
    name: &'static str,
    origin: Origin,
    start: u64,
    len: usize,
    relocated: &'static [usize],
    hash: u64,
) -> Fingerprint {
    Fingerprint { name, origin, start, len, relocated, hash }
}

pub(super) static FINGERPRINTS: [(Arch, &[Fingerprint]); 2] =
    [(X86_64, ON_X86_64), (AArch64, ON_AARCH64)];

#[rustfmt::skip]
const ON_X86_64: &[Fingerprint] = &[
    // Debian 12's musl 1.2.3.
    known("memcpy", Assembly, 0x4889_f848_83fa_0872, 50, &[], 0xc932_35ac_3edb_7219),
    known("memset", Assembly, 0x480f_b6c6_49b8_0101, 196, &[], 0x8c37_9262_89e2_ca9d),
    known("memmove", Assembly, 0x4889_f848_29f0_4839, 37, &[11], 0x7843_67da_9660_6d9d),
    known("memcmp", Gcc, 0x31c0_4885_d275_12eb, 52, &[], 0x124f_8bb7_41a4_9a6f),
    known("strlen", Gcc, 0x4889_f840_f6c7_0775, 125, &[], 0x7f7d_6bf2_1b7b_d290),
    known("memchr", Gcc, 0x4889_f844_0fb6_d6a8, 197, &[], 0x55c8_ecb7_ca02_a83c),
    // Rust's musl 1.2.3.
    known("memchr", Gcc, 0x400f_b6f6_40f6_c707, 196, &[], 0x6221_697d_3ac7_b254),
    // Rust's musl 1.2.5.
    known("memcmp", Gcc, 0x31c0_4839_d074_1a0f, 36, &[], 0x8980_cc4b_4f8c_c7a0),
    known("strlen", Gcc, 0x4889_f8a8_0774_0b80, 77, &[], 0x39d6_5ff9_4433_bd4f),
    known("memchr", Gcc, 0x400f_b6f6_eb08_4883, 214, &[], 0xc0c3_fbfa_5bff_35d5),
    // Alpine's, from GCC 10.
    known("memcmp", Gcc, 0x4989_d031_d249_39d0, 32, &[], 0x1d44_5404_f187_177b),
    known("strlen", Gcc, 0x4889_f8a8_0774_0a80, 75, &[], 0x93c7_2db9_09d5_6ec1),
    known("memchr", Gcc, 0x400f_b6f6_4889_f8a8, 143, &[], 0xea85_eabd_2cd0_5ee4),
    // Alpine's, from GCC 11.
    known("memcmp", Gcc, 0x31c9_4839_ca74_160f, 32, &[], 0xdd43_0db6_0be6_fc55),
    known("memchr", Gcc, 0x400f_b6ce_4889_f8a8, 143, &[], 0xdbaa_e8b4_95ad_e34a),
    // Alpine's, from GCC 12.
    known("memcmp", Gcc, 0x31c9_4839_ca74_2544, 47, &[], 0x752b_b8bf_d986_0f6d),
    known("memchr", Gcc, 0x400f_b6ce_4889_f8a8, 141, &[], 0xaa92_10fb_94be_dc7f),
    // Alpine's, from GCC 14.
    known("memcmp", Gcc, 0xeb2a_6666_2e0f_1f84, 68, &[], 0x0f1a_a9b6_c5b0_5b6d),
    known("strlen", Gcc, 0x4889_f8eb_0f66_662e, 109, &[], 0x5bc2_f3b0_1001_58a0),
    known("memchr", Gcc, 0x4889_f940_0fb6_f6eb, 248, &[], 0xdcb0_62c1_6963_5780),
    // Alpine's, from GCC 15. It has musl's portable `memcpy` and `memmove` in place of the assembly.
    known("memcpy", Gcc, 0x4989_f849_89d1_eb1d, 843, &[], 0x46fb_1bf1_5ffe_cb36),
    known("memmove", Gcc, 0x4889_f848_39f7_0f84, 273, &[66], 0x595c_f053_9bf8_f95f),
    known("memcmp", Gcc, 0xeb2a_0f1f_8400_0000, 68, &[], 0x9286_cf90_7895_8d5d),
    known("strlen", Gcc, 0x4989_f848_89f8_eb0c, 109, &[], 0x7004_17b9_0587_28df),
    known("memchr", Gcc, 0x4889_f940_0fb6_f6eb, 248, &[], 0x4195_db0e_df88_5ca0),
    // zig 0.13, with LTO.
    known("memcmp", Llvm, 0x4885_d274_2231_c966, 46, &[], 0x7366_79ab_2f4a_15e4),
    known("strlen", Llvm, 0x4889_f840_f6c7_0774, 213, &[], 0xc827_cd04_a35f_145d),
    known("memchr", Llvm, 0x4889_f848_85d2_0f95, 450, &[], 0x78aa_1220_ea1b_81e5),
    // zig 0.13.
    known("strlen", Llvm, 0x4889_f940_f6c7_070f, 255, &[], 0x3745_edeb_203c_8260),
    known("memchr", Llvm, 0x4885_d241_0f95_c040, 466, &[], 0x835e_b6dc_698c_1c9d),
    // zig 0.14.
    known("memcpy", Llvm, 0x5548_89e5_4889_f848, 351, &[], 0xc4b6_ff0d_c95d_4291),
    known("memmove", Llvm, 0x4889_f848_83fa_0f77, 564, &[], 0x20e0_e8da_a0a8_d3c5),
    known("strlen", Llvm, 0x4889_f940_f6c7_070f, 255, &[], 0xc8e3_edd6_32cf_ee27),
    known("memchr", Llvm, 0x40f6_c707_0f94_c048, 498, &[], 0xa00a_ed57_5c2c_c9a1),
    // zig 0.15.
    known("strlen", Llvm, 0x5548_89e5_89f8_25ff, 376, &[46, 62, 214, 226], 0xf5c7_799d_5ee5_949e),
];

#[rustfmt::skip]
const ON_AARCH64: &[Fingerprint] = &[
    // Debian 12's musl 1.2.3.
    known("memcpy", Assembly, 0x2400_028b_0500_028b, 396, &[], 0x5ba0_aec8_af5c_ba41),
    known("memset", Assembly, 0x200c_014e_0400_028b, 260, &[], 0x78ad_d6d5_bd07_f0c5),
    known("memmove", Gcc, 0xe703_00aa_e403_01aa, 372, &[332], 0x13f1_8b0a_aa8d_3eab),
    known("memcmp", Gcc, 0x0300_80d2_8200_00b5, 56, &[], 0xe5dc_10be_948a_6b3a),
    known("strlen", Gcc, 0xe103_00aa_1f08_40f2, 124, &[], 0x8b13_7a7c_b273_e0ab),
    known("memchr", Gcc, 0xe303_00aa_211c_0012, 200, &[], 0xf942_6625_712c_7f73),
    // Rust's musl 1.2.3.
    known("memmove", Gcc, 0xe703_00aa_e303_01aa, 1224, &[1084], 0xc1f0_37b8_4baf_409a),
    known("memchr", Gcc, 0xe303_00aa_211c_0012, 200, &[], 0xbda3_5ed1_2e3f_b294),
    // Rust's musl 1.2.5.
    known("memmove", Gcc, 0xe703_00aa_e403_01aa, 296, &[104], 0x9d4f_5fc0_3c00_e0db),
    known("memcmp", Gcc, 0x2104_00d1_0300_80d2, 52, &[], 0x0e45_318d_1d67_2451),
    known("strlen", Gcc, 0xe103_00aa_3f08_40f2, 88, &[], 0x82b1_398c_26c4_8510),
    known("memchr", Gcc, 0xe303_00aa_211c_0012, 192, &[], 0xaa09_073d_bcbe_4a9a),
    // Alpine's, from GCC 10.
    known("memmove", Gcc, 0xe503_00aa_e403_01aa, 304, &[44], 0x24e7_b21d_f385_a3a1),
    known("memcmp", Gcc, 0x2104_00d1_0400_80d2, 52, &[], 0x380d_c2e5_a745_6cb4),
    known("strlen", Gcc, 0xe103_00aa_3f08_40f2, 88, &[], 0xca76_efad_0bcb_ff26),
    known("memchr", Gcc, 0x211c_0012_1f08_40f2, 164, &[], 0x5cb8_32ed_d5a3_ad89),
    // Alpine's, from GCC 11.
    known("memmove", Gcc, 0xe503_00aa_e303_01aa, 308, &[44], 0xdd93_9dca_96fe_d857),
    // Alpine's, from GCC 12.
    known("memmove", Gcc, 0xe503_00aa_e403_01aa, 308, &[44], 0xa777_18cc_3758_13c3),
    known("memcmp", Gcc, 0x2704_00d1_0400_80d2, 72, &[], 0x45d6_5cb4_d7ee_15e8),
    known("memchr", Gcc, 0x211c_0012_1f08_40f2, 160, &[], 0xdc93_804e_499d_80cd),
    // Alpine's, from GCC 14.
    known("memmove", Gcc, 0xe503_00aa_e403_01aa, 296, &[96], 0xe62d_fa05_d25a_ed15),
    known("memcmp", Gcc, 0x4201_00b4_0300_4039, 48, &[], 0x8926_cb8f_6ac1_507a),
    known("strlen", Gcc, 0xe103_00aa_0200_0014, 92, &[], 0x6f6a_1c08_3a74_dd72),
    known("memchr", Gcc, 0xe303_00aa_211c_0012, 188, &[], 0x00f0_626f_7231_56fa),
    // Alpine's, from GCC 15.
    known("memmove", Gcc, 0xe503_00aa_e403_01aa, 276, &[72], 0xa40f_f73b_b839_ed86),
    known("strlen", Gcc, 0xe103_00aa_0200_0014, 92, &[], 0x0f3c_e2d0_bd2d_ba67),
    // zig 0.13, with LTO.
    known("memmove", Llvm, 0xfe0f_1ff8_1f00_01eb, 1296, &[96], 0xede1_d6e7_1733_ba20),
    known("memcmp", Llvm, 0x2201_00b4_0800_4039, 48, &[], 0xba3c_4868_3d79_1b7b),
    known("strlen", Llvm, 0x0a08_40f2_e903_00aa, 240, &[], 0x1181_395a_c2a9_6b4a),
    known("memchr", Llvm, 0x5f00_00f1_0808_4092, 448, &[], 0x2534_5298_28cf_b432),
    // zig 0.13.
    known("memmove", Llvm, 0x1f00_01eb_8022_0054, 1300, &[100], 0x05f8_9fa7_e771_70ee),
    known("strlen", Llvm, 0x1f08_40f2_e803_00aa, 256, &[], 0xce02_da7b_0b00_eb00),
    known("memchr", Llvm, 0x5f00_00f1_0808_4092, 460, &[], 0x32c7_79d1_c5e0_8165),
    // zig 0.14.
    known("memcpy", Llvm, 0x5f3c_00f1_a801_0054, 248, &[], 0x8807_92ea_4437_9644),
    known("memmove", Llvm, 0x5f3c_00f1_a801_0054, 384, &[], 0x5780_0baa_995e_78bc),
    known("strlen", Llvm, 0x1f08_40f2_e803_00aa, 260, &[], 0x3148_679f_7cac_c9f7),
    known("memchr", Llvm, 0x5f00_00f1_0808_4092, 464, &[], 0xfc5d_43b8_df6a_1739),
];

/// How `__init_libc` starts in the builds that GCC made: it clears an array of 38 words on its stack.
pub(super) static INIT_LIBC: [(Arch, &[u8]); 11] = [
    (X86_64, b"\x48\x81\xec\x58\x01\x00\x00\x48\x89\xfa\x31\xc0\xb9\x26\x00\x00\x00\x4c\x8d\x44\x24\x20\x48\x83\x3a\x00\x4c\x89\xc7\xf3\x48\xab"),
    (X86_64, b"\x31\xc0\xb9\x4c\x00\x00\x00\x48\x81\xec\x50\x01\x00\x00\x48\x8d\x7c\x24\x20\xf3\xab"),
    (X86_64, b"\x48\x81\xec\x58\x01\x00\x00\x49\x89\xf8\x31\xc0\xb9\x26\x00\x00\x00\x4c\x8d\x4c\x24\x20\x4c\x89\xcf\xf3\x48\xab"),
    (X86_64, b"\x48\x81\xec\x58\x01\x00\x00\x49\x89\xf8\x31\xc0\x48\x89\xf2\x4c\x8d\x4c\x24\x20\xb9\x26\x00\x00\x00\x4c\x89\xcf\xf3\x48\xab"),
    (X86_64, b"\x48\x81\xec\x58\x01\x00\x00\x49\x89\xf8\x31\xc0\x48\x89\xf2\xb9\x26\x00\x00\x00\x48\x8d\x7c\x24\x20\xf3\x48\xab"),
    (AArch64, b"\xfd\x7b\xa7\xa9\x02\x26\x80\xd2\xfd\x03\x00\x91\xf3\x53\x01\xa9\xf3\x03\x00\xaa\xf4\x03\x01\xaa\xe0\x83\x01\x91"),
    (AArch64, b"\xfd\x7b\xa7\xa9\x02\x26\x80\xd2\xe4\x83\x01\x91\xfd\x03\x00\x91\xf3\x53\x01\xa9\xf3\x03\x00\xaa\xf4\x03\x01\xaa"),
    (AArch64, b"\xfd\x7b\xa7\xa9\x02\x26\x80\xd2\xe3\x83\x01\x91\xfd\x03\x00\x91\xf3\x53\x01\xa9\xf4\x03\x00\xaa\xf3\x03\x01\xaa"),
    (AArch64, b"\xfd\x7b\xa7\xa9\x02\x26\x80\xd2\xe5\x83\x01\x91\xfd\x03\x00\x91\xf3\x53\x01\xa9\xf3\x03\x00\xaa\xf4\x03\x01\xaa"),
    (AArch64, b"\xfd\x7b\xa6\xa9\x02\x26\x80\xd2\xe5\xc3\x01\x91\xfd\x03\x00\x91\xf3\x53\x01\xa9\xf3\x03\x00\xaa\xf4\x03\x01\xaa"),
    (AArch64, b"\xfd\x7b\xa6\xa9\x02\x26\x80\xd2\xe4\xc3\x01\x91\xfd\x03\x00\x91\xf3\x53\x01\xa9\xf3\x03\x00\xaa\xf4\x03\x01\xaa"),
];
