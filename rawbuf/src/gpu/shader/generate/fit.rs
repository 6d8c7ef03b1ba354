//! Finds the rule that gives a block its shader's offsets, with the fewest explicit ones.

use std::collections::HashMap;
use std::format;
use std::string::String;

use super::names;
use crate::gpu::layout::check::without_padding;
use crate::gpu::layout::error::{LayoutError, LayoutErrorKind};
use crate::gpu::layout::rules::RuleKind::{
    Hlsl, Scalar, Std140, Std430, Structured, Wgsl, WgslUniform,
};
use crate::gpu::layout::rules::{Packer, Placement, RuleKind};
use crate::gpu::layout::tree::{Layout, LayoutKind, Member};
use crate::gpu::shader::read::contents::Space;
use crate::languages::unique::{Names, unique_in};

/// What it counts to write a vector as an array, against 1 for an explicit offset or size.
const ARRAY_FOR_VECTOR: usize = 1 << 20;

/// A layout that a rule made, and how much had to be said beyond the rule.
#[derive(Clone)]
struct Fit {
    layout: Layout,
    cost: usize,
}

pub(super) struct Fitter {
    is_wgsl: bool,
    /// By the shader's layout, the rule and the least size.
    known: HashMap<(Layout, RuleKind, usize), Result<Fit, LayoutError>>,
}

/// Slang keeps a struct that holds only textures, as an empty one.
pub(super) fn has_data(layout: &Layout) -> bool {
    layout.size() > 0 || layout.runtime_stride().is_some()
}

fn misfit(message: String) -> LayoutError {
    LayoutError::new(LayoutErrorKind::Mismatch, message)
}

impl Fitter {
    pub(super) fn new(is_wgsl: bool) -> Self {
        Self { is_wgsl, known: HashMap::new() }
    }

    pub(super) fn block(&mut self, layout: &Layout, space: Space) -> Result<Layout, LayoutError> {
        let rules: &[RuleKind] = match (self.is_wgsl, space) {
            (true, Space::Uniform) => &[WgslUniform, Wgsl, Std140, Std430, Scalar],
            (true, _) => &[Wgsl, Std140, Std430, Scalar],
            (false, Space::Uniform) => &[Std140, Hlsl, Std430, Scalar, Structured],
            (false, _) => &[Std430, Scalar, Structured, Std140, Hlsl],
        };
        let (mut best, mut first_error) = (None::<Fit>, None);
        for rule in rules {
            match self.fit(layout, *rule, 0) {
                // A WGSL shader gets a rule of its own language if one fits at all.
                Ok(fit) if fit.cost == 0 || self.is_wgsl => return Ok(fit.layout),
                Ok(fit) if best.as_ref().is_none_or(|best| fit.cost < best.cost) => {
                    best = Some(fit)
                }
                Ok(_) => {}
                Err(error) => _ = first_error.get_or_insert(error),
            }
        }
        best.map(|fit| fit.layout).ok_or_else(|| {
            first_error.expect("a rule was tried").prefixed("no rule gives its layout: ")
        })
    }

    /// Lays `layout` out by `rule`. A struct is padded to `least` bytes.
    fn fit(&mut self, layout: &Layout, rule: RuleKind, least: usize) -> Result<Fit, LayoutError> {
        let key = (layout.clone(), rule, least);
        if let Some(known) = self.known.get(&key) {
            return known.clone();
        }
        let fit = self.fit_new(layout, rule, least);
        self.known.insert(key, fit.clone());
        fit
    }

    fn fit_new(
        &mut self,
        layout: &Layout,
        rule: RuleKind,
        least: usize,
    ) -> Result<Fit, LayoutError> {
        if let LayoutKind::Scalar(scalar) | LayoutKind::Vector { scalar, .. } = layout.kind() {
            rule.require(*scalar).map_err(|violation| misfit(violation.into()))?;
        }
        let (made, cost) = match *layout.kind() {
            LayoutKind::Scalar(scalar) => (Layout::scalar(rule, scalar)?, 0),
            LayoutKind::Vector { scalar, len } => (Layout::vector(rule, scalar, len)?, 0),
            LayoutKind::Matrix { scalar, columns, rows, row_major: false, .. } => {
                (Layout::matrix(rule, scalar, columns, rows)?, 0)
            }
            LayoutKind::Matrix { scalar, columns, rows, .. } => {
                (Layout::row_matrix(rule, scalar, columns, rows)?, 0)
            }
            LayoutKind::Array { ref element, len, stride } => {
                let mut fit = self.fit(element, rule, 0)?;
                if rule.stride(fit.layout.extent()) < stride {
                    fit = self.fit(element, rule, stride)?;
                }
                (
                    len.map_or_else(|| fit.layout.runtime_array(), |len| fit.layout.array(len))?,
                    fit.cost,
                )
            }
            LayoutKind::Struct { ref name, ref members } => {
                return self.structure(name, members, rule, least.max(layout.size()));
            }
        };
        match (stride_of(layout), stride_of(&made)) {
            (Some(wanted), Some(stride)) if wanted != stride => Err(misfit(format!(
                "`{layout}` has the stride {wanted}, and under {rule:?} it would have {stride}"
            ))),
            _ => Ok(Fit { layout: made, cost }),
        }
    }

    fn structure(
        &mut self,
        name: &str,
        members: &[Member],
        rule: RuleKind,
        least: usize,
    ) -> Result<Fit, LayoutError> {
        let mut kept = without_padding(members);
        if kept.is_empty() {
            kept = members.iter().collect();
        }
        kept.retain(|member| has_data(&member.layout));
        let mut builder = Layout::builder(rule, &names::identifier(name, self.is_wgsl));
        let (mut packer, mut taken, mut total) = (Packer::new(rule), Names::new(), 0_usize);
        for (index, Member { name, offset, layout, .. }) in kept.iter().enumerate() {
            let mut fit = self.fit(layout, rule, 0)?;
            // Vulkan's relaxed layout, which DXC uses, aligns a vector only like its components.
            if let (Std430, &LayoutKind::Vector { scalar, len }) = (rule, layout.kind())
                && !offset.is_multiple_of(fit.layout.extent().align)
            {
                fit = Fit {
                    layout: Layout::scalar(rule, scalar)?.array(len)?,
                    cost: ARRAY_FOR_VECTOR,
                };
            }
            let (extent, mut placement) = (fit.layout.extent(), Placement::NATURAL.offset(*offset));
            total = total.saturating_add(
                fit.cost + usize::from(packer.fit(packer.end(), extent, 1) != *offset),
            );
            // The builder reports a member that cannot be placed.
            let is_placed = packer.place(extent, placement).is_ok();
            if is_placed
                && index + 1 == kept.len()
                && packer.finish().is_ok_and(|all| all.is_sized() && all.size < least)
            {
                (placement, total) = (placement.size(least - offset), total.saturating_add(1));
            }
            builder = builder.member_at(
                &unique_in(&mut taken, names::identifier(name, self.is_wgsl)),
                fit.layout,
                placement,
            );
        }
        Ok(Fit { layout: builder.build()?, cost: total.min(usize::MAX / 2) })
    }
}

fn stride_of(layout: &Layout) -> Option<usize> {
    match layout.kind() {
        LayoutKind::Array { stride, .. } | LayoutKind::Matrix { stride, .. } => Some(*stride),
        _ => None,
    }
}
