//! Which levels get a path of their own in a room, and the tests of the guard that lead to each.
//!
//! The path for AVX2 comes first, since most CPUs take it. Older CPUs, and a guard that is not set
//! yet, branch away from it, so the test for the unset guard costs the others nothing.

use super::assemble::{AFTER_RECORD, Label, RESERVED_END};
use super::encode::{Condition, Encoder, RAX};
use super::guard::{DETECTION_LEN, GUARD, may_detect, value_for};
use super::moves::Emitter;
use super::policy::{self, SHORT};
use super::scans;
use crate::arch::Choice;
use crate::model::capabilities::Capabilities;
use crate::model::cpu::{Arch, Cpu, Levels};
use crate::model::record::{Class, GUARD_FULL_WIDTH, GUARD_UNSET, Operation, level_code};

/// The lowest level with 32-byte moves.
const AVX2: Cpu = Cpu::X86_64V3;
const AVX512: Cpu = Cpu::X86_64V4;
const MASKED: &str = "AVX-512 masks up to 64 bytes";

/// Emits a room's code for all of `levels`. `out` must start with the floor's capabilities. For a
/// room without a guard, `levels` has no ceiling. Also returns whether the code jumps to the end of
/// the room, where the caller must then write the detection.
pub(super) fn emit(out: &mut Emitter, levels: Levels) -> (Choice, bool) {
    // While the guard is unset, a site or a thunk declines. The kernel that it falls back to sets it.
    let is_thunk = out.shape.class == Class::Body && out.shape.size.is_some();
    let mut unset = AFTER_RECORD;
    if may_detect(out.shape) {
        out.asm.reserve_end(DETECTION_LEN);
        unset = RESERVED_END;
    }
    let mut paths = Paths { out, levels, unset, must_detect: false, descriptions: Vec::new() };
    let mut declines = false;
    let shape = paths.out.shape;
    if shape.operation == Operation::Level {
        paths.level(shape.class);
    } else if shape.operation.scans() {
        paths.with_and_without_avx2(scans::emit);
    } else {
        match (shape.class, shape.size.map(usize::from)) {
            (Class::Body, None) if shape.operation == Operation::StreamLines => {
                paths.with_and_without_avx2(policy::lines)
            }
            (Class::Site, Some(size)) => declines = !paths.fixed_site(size),
            (Class::Site, None) => paths.short(AFTER_RECORD, AFTER_RECORD),
            (_, Some(size)) => paths.fixed_body(size),
            (_, None) => paths.kernel(),
        }
    }
    let Paths { must_detect, descriptions, .. } = paths;
    let prefix = if is_thunk { "thunk, " } else { "" };
    let choice = Choice { description: format!("{prefix}{}", descriptions.join("; ")), declines };
    (choice, must_detect && unset == RESERVED_END)
}

struct Paths<'e> {
    out: &'e mut Emitter,
    levels: Levels,
    /// Where to go while the guard is not set.
    unset: Label,
    /// Whether any code branches to `unset`.
    must_detect: bool,
    /// A description of each path, for reports.
    descriptions: Vec<String>,
}

impl Paths<'_> {
    fn floor_has(&self, level: Cpu) -> bool {
        Arch::X86_64.runs(self.levels.floor, level)
    }

    /// Whether `level` is above the floor and within the ceiling, so that its code needs a guard
    /// test.
    fn is_guarded(&self, level: Cpu) -> bool {
        !self.floor_has(level) && Arch::X86_64.runs(self.levels.top(), level)
    }

    fn use_level(&mut self, level: Cpu) {
        self.out.capabilities = level.capabilities();
    }

    /// Selects the floor's capabilities, capped at AVX2. Only long run-time lengths gain from more.
    fn use_floor_up_to_avx2(&mut self) {
        self.use_level(if self.floor_has(AVX2) { AVX2 } else { self.levels.floor });
    }

    fn leave_if_unset(&mut self) {
        self.out.asm.branch_on_guard(Condition::Equal, GUARD_UNSET, self.unset);
        self.must_detect = true;
    }

    /// Writes `block` for the floor and, if that lacks AVX2, for AVX2 behind the guard.
    fn with_and_without_avx2(&mut self, block: impl Fn(&mut Emitter) -> String) {
        let mut wider = None;
        if self.is_guarded(AVX2) {
            let older = self.out.asm.label();
            self.out.asm.branch_on_guard(Condition::Below, value_for(AVX2), older);
            self.use_level(AVX2);
            wider = Some(block(self.out));
            self.out.asm.bind(older);
            self.leave_if_unset();
        }
        self.use_floor_up_to_avx2();
        self.descriptions.push(block(self.out));
        self.descriptions.extend(wider);
    }

    /// A site answers the floor, and a body the level in use.
    fn level(&mut self, class: Class) {
        if class == Class::Site {
            self.out.asm.mov_immediate(self.out.len, level_code(self.levels.floor));
            self.out.asm.jump(AFTER_RECORD);
            return self.descriptions.push("answers the level".into());
        }
        let answer = |out: &mut Emitter, level| {
            out.asm.mov_immediate(RAX, level_code(level));
            out.asm.ret();
        };
        let guarded: Vec<_> =
            Arch::X86_64.levels().iter().filter(|level| self.is_guarded(**level)).collect();
        if !guarded.is_empty() {
            self.leave_if_unset();
        }
        for &level in guarded.into_iter().rev() {
            let lower = self.out.asm.label();
            self.out.asm.branch_on_guard(Condition::Below, value_for(level), lower);
            answer(self.out, level);
            self.out.asm.bind(lower);
        }
        answer(self.out, self.levels.floor);
        self.descriptions.push("answers the level in use".into());
    }

    /// Emits a site of a fixed size, and returns `false` if it declines on every CPU. Its room
    /// holds only one path, so under a guard CPUs without AVX2 get the fallback.
    fn fixed_site(&mut self, size: usize) -> bool {
        let mut condition = "";
        self.use_floor_up_to_avx2();
        if self.is_guarded(AVX2) && size > 128 && !self.out.must_keep_upper_halves() {
            self.out.asm.cmp_byte(GUARD.plus(0), value_for(AVX2));
            self.out.asm.jump_near_if(Condition::Below, AFTER_RECORD);
            self.use_level(AVX2);
            condition = ", where the CPU has it";
        }
        match policy::fixed_site(self.out, size) {
            Ok(description) => {
                self.descriptions.push(description + condition);
                true
            }
            Err(reason) => {
                self.out.asm.jump(AFTER_RECORD);
                self.descriptions.push(reason.into());
                false
            }
        }
    }

    fn fixed_body(&mut self, size: usize) {
        if self.out.shape.class == Class::Body {
            self.out.branch_on_length(8, Condition::NotEqual, size, AFTER_RECORD);
        }
        if size > SHORT {
            return self.with_and_without_avx2(|out| policy::fixed_body(out, size));
        }
        // Four 16-byte moves cost no more than a guard and two wider ones.
        self.use_floor_up_to_avx2();
        self.descriptions.push(policy::fixed_body(self.out, size));
    }

    /// Lengths up to [`SHORT`]. Longer ones go to `longer` or, where the guard has shown that the CPU
    /// lacks AVX-512, to `longer_without_avx512`.
    fn short(&mut self, longer: Label, longer_without_avx512: Label) {
        self.use_floor_up_to_avx2();
        if !policy::suits_masks(self.out) || !self.levels.top().capabilities().has_masks {
            return self.descriptions.push(policy::short(self.out, longer));
        }
        let is_site = self.out.shape.class == Class::Site;
        if self.is_guarded(AVX512) {
            // CPUs with AVX2 fall through to `plain`. At `other`, the flags of the same comparison
            // send older CPUs and an unset guard to `older`, and CPUs with AVX-512 go on.
            let [other, older, plain] = [(); 3].map(|()| self.out.asm.label());
            self.out.asm.branch_on_guard(Condition::NotEqual, value_for(AVX2), other);
            self.out.asm.bind(plain);
            self.descriptions.push(policy::short(self.out, longer_without_avx512));
            self.out.asm.bind(older);
            self.leave_if_unset();
            self.out.asm.jump(plain);
            if !is_site {
                self.out.asm.align(64);
            }
            self.out.asm.bind(other);
            self.out.asm.jump_if(Condition::Below, older);
        }
        self.out.capabilities = Capabilities { vector_width: 32, ..AVX512.capabilities() };
        self.descriptions.push(MASKED.into());
        let over_short = if is_site { longer } else { self.out.asm.label() };
        self.out.branch_on_length(8, Condition::Above, SHORT, over_short);
        // A tenth of the copies that reach a shared kernel are empty, so they handle length 0
        // without a branch. Fills are rarely empty, and keep the branch.
        let redirects_empty =
            self.is_guarded(AVX512) && !is_site && !self.out.shape.operation.fills();
        self.out.masked(redirects_empty);
        if !is_site {
            // Up to this length, a further test of the guard would cost more than wider moves save.
            self.out.asm.align(32);
            self.out.asm.bind(over_short);
            self.out.branch_on_length(8, Condition::Above, 2 * SHORT, longer);
            self.out.both_ends(SHORT);
        }
    }

    /// Emits a body for every length, and merges the descriptions of its paths into one.
    fn kernel(&mut self) {
        let [long, without_avx512, full_width] = [(); 3].map(|()| self.out.asm.label());
        self.short(long, without_avx512);
        // Only the long paths are described. Of the short ones, reports mention just the masks.
        let has_masks = self.descriptions.drain(..).any(|description| description == MASKED);
        self.out.asm.bind(long);

        // The 64-byte path runs only on CPUs that keep their clock under it, except in an exact
        // patch, where it is the only long path. Streaming is limited by memory, and has none.
        let has_full_width = self.out.shape.has_guard
            && self.levels.top().capabilities().vector_width == 64
            && !self.out.shape.operation.streams();
        let is_exact = self.levels.ceiling.is_none();
        let long_block = |out: &mut Emitter| policy::long(out, !is_exact);
        if has_full_width && !is_exact {
            self.out.asm.branch_on_guard(Condition::AboveOrEqual, GUARD_FULL_WIDTH, full_width);
            if self.floor_has(AVX2) {
                self.leave_if_unset();
            }
        }
        self.out.asm.bind(without_avx512);
        if !(has_full_width && is_exact) {
            self.with_and_without_avx2(long_block);
        }
        if has_full_width {
            self.out.asm.bind(full_width);
            self.use_level(AVX512);
            self.descriptions.push(long_block(self.out));
        }
        if let [narrower @ .., widest] = &self.descriptions[..] {
            let names: Vec<_> =
                narrower.iter().filter_map(|description| description.split(' ').next()).collect();
            let names = if names.is_empty() { String::new() } else { names.join(", ") + " or " };
            self.descriptions =
                vec![format!("{names}{widest}{}", if has_masks { ", with masks" } else { "" })];
        }
    }
}
