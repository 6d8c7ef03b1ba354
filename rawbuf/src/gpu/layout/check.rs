//! Comparing a Rust type with a shader's.

use alloc::collections::{BTreeMap, BTreeSet};
use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use super::error::{LayoutError, LayoutErrorKind};
use super::rules::{RuleKind, ScalarType};
use super::shape::TRANSPARENT;
use super::tree::{Layout, LayoutKind, Member};

/// A type at an offset in the whole.
#[derive(Clone, Copy)]
struct Placed<'a>(&'a Layout, usize);

impl Layout {
    /// As [`check`](Self::check), for a layout that was built at run time.
    pub fn check_layout(&self, rust: &Self) -> Result<(), LayoutError> {
        self.check_at(&format!("{rust}"), 0, rust)?;
        if self.runtime_stride().is_none() && rust.binding_size() < self.size() {
            let message = format!(
                "`{rust}` takes {} bytes, and the shader's padding makes it {}; add #[gpu(size = ...)] to the last field",
                rust.size(),
                self.size()
            );
            return Err(LayoutError::new(LayoutErrorKind::Mismatch, message));
        }
        Ok(())
    }

    pub(in crate::gpu) fn check_at(
        &self,
        path: &str,
        offset: usize,
        rust: &Self,
    ) -> Result<(), LayoutError> {
        compare(path, Placed(rust, offset), Placed(self, offset))
    }
}

fn describe(side: Option<Placed<'_>>) -> String {
    let Some(Placed(layout, offset)) = side else { return "nothing".into() };
    match layout.kind() {
        LayoutKind::Array { stride, .. } | LayoutKind::Matrix { stride, .. } => {
            format!("{layout} at offset {offset} with stride {stride}")
        }
        _ => format!("{layout} at offset {offset}"),
    }
}

fn differs(path: &str, rust: Option<Placed<'_>>, shader: Option<Placed<'_>>) -> LayoutError {
    let mut message = format!(
        "`{path}` differs: Rust has {}, and the shader has {}",
        describe(rust),
        describe(shader)
    );
    if let (Some(rust), Some(shader)) = (rust, shader)
        && let LayoutKind::Struct { name, members } = innermost(rust.0).kind()
        && members.len() == 1
        && !matches!(innermost(shader.0).kind(), LayoutKind::Struct { .. })
    {
        message += &format!("; if `{name}{TRANSPARENT}");
    }
    LayoutError::new(LayoutErrorKind::Mismatch, message)
}

fn innermost(layout: &Layout) -> &Layout {
    match layout.kind() {
        LayoutKind::Array { element, .. } => innermost(element),
        _ => layout,
    }
}

/// Returns the component of a vector, or of an array of scalars without gaps, and their number.
fn as_vector(layout: &Layout) -> Option<(ScalarType, usize)> {
    match layout.kind() {
        LayoutKind::Vector { scalar, len } => Some((layout.stored(*scalar), *len)),
        LayoutKind::Array { element, len: Some(len), stride } => match element.kind() {
            LayoutKind::Scalar(scalar) if *stride == element.size() => {
                Some((element.stored(*scalar), *len))
            }
            _ => None,
        },
        _ => None,
    }
}

/// Returns the vector that a matrix or an array repeats, how often, and at which stride.
fn as_vectors(layout: &Layout) -> Option<((ScalarType, usize), usize, usize)> {
    match *layout.kind() {
        LayoutKind::Matrix { scalar, columns: count, rows: len, row_major: false, stride }
        | LayoutKind::Matrix { scalar, columns: len, rows: count, row_major: true, stride } => {
            Some(((scalar, len), count, stride))
        }
        LayoutKind::Array { ref element, len: Some(count), stride } => {
            Some((as_vector(element)?, count, stride))
        }
        _ => None,
    }
}

fn compare(path: &str, rust: Placed<'_>, shader: Placed<'_>) -> Result<(), LayoutError> {
    // A GLSL block is a struct even where it only wraps an array or another struct.
    if let LayoutKind::Struct { members, .. } = shader.0.kind()
        && let [only] = without_padding(members)[..]
        && match rust.0.kind() {
            LayoutKind::Struct { members, .. } => {
                without_padding(members).len() > 1
                    && matches!(only.layout.kind(), LayoutKind::Struct { .. })
            }
            _ => true,
        }
    {
        return compare(path, rust, Placed(&only.layout, shader.1 + only.offset));
    }
    if rust.1 != shader.1 {
        return Err(differs(path, Some(rust), Some(shader)));
    }
    // Slang stores a `bool` as a signed integer, and the others as an unsigned one.
    let same_scalar = |ours: &ScalarType, theirs: &ScalarType| {
        let (stored, theirs) = (rust.0.stored(*ours), shader.0.stored(*theirs));
        stored == theirs
            || (*ours, stored, theirs) == (ScalarType::Bool, ScalarType::U32, ScalarType::I32)
    };
    let same = match (rust.0.kind(), shader.0.kind()) {
        (LayoutKind::Scalar(ours), LayoutKind::Scalar(theirs)) => same_scalar(ours, theirs),
        (
            LayoutKind::Vector { scalar, len },
            LayoutKind::Vector { scalar: theirs, len: their_len },
        ) => same_scalar(scalar, theirs) && len == their_len,
        (LayoutKind::Array { .. }, LayoutKind::Vector { .. }) => {
            as_vector(rust.0) == as_vector(shader.0)
        }
        (LayoutKind::Array { .. }, LayoutKind::Matrix { .. })
        | (LayoutKind::Matrix { .. }, LayoutKind::Array { .. }) => {
            as_vectors(rust.0) == as_vectors(shader.0)
        }
        (ours @ &LayoutKind::Matrix { scalar, columns, rows, row_major, stride }, theirs) => {
            let sees_transpose = matches!(
                rust.0.0.rule,
                Some(RuleKind::Wgsl | RuleKind::WgslUniform | RuleKind::Metal)
            );
            ours == theirs
                || row_major
                    && sees_transpose
                    && *theirs
                        == LayoutKind::Matrix {
                            scalar,
                            columns: rows,
                            rows: columns,
                            row_major: false,
                            stride,
                        }
        }
        (
            LayoutKind::Array { element, len, stride },
            LayoutKind::Array { element: theirs, len: their_len, stride: their_stride },
        ) => {
            // Struct elements are compared even if the strides differ, since the member that
            // differs makes a more useful error than the stride.
            if matches!(element.kind(), LayoutKind::Struct { .. }) || stride == their_stride {
                compare(&format!("{path}[0]"), Placed(element, rust.1), Placed(theirs, shader.1))?;
            }
            stride == their_stride && (len == their_len || their_len.is_none())
        }
        (LayoutKind::Struct { members, .. }, LayoutKind::Struct { members: theirs, .. }) => {
            return compare_members(path, rust.1, members, theirs);
        }
        _ => false,
    };
    if same { Ok(()) } else { Err(differs(path, Some(rust), Some(shader))) }
}

pub(in crate::gpu) fn without_padding(members: &[Member]) -> Vec<&Member> {
    members.iter().filter(|member| !member.is_padding).collect()
}

fn compare_members(
    path: &str,
    start: usize,
    ours: &[Member],
    theirs: &[Member],
) -> Result<(), LayoutError> {
    let theirs = without_padding(theirs);
    let read = BTreeSet::from_iter(theirs.iter().map(|member| &member.name));
    let ours = Vec::from_iter(
        ours.iter().filter(|member| !member.is_padding || read.contains(&member.name)),
    );
    let plain = |member: &Member| member.name.replace('_', "").to_lowercase();
    let by_name: BTreeMap<String, &Member> =
        theirs.iter().map(|member| (plain(member), *member)).collect();
    fn placed(member: &Member, start: usize) -> Placed<'_> {
        Placed(&member.layout, start + member.offset)
    }
    for index in 0..ours.len().max(theirs.len()) {
        let (our, in_order) = (ours.get(index).copied(), theirs.get(index).copied());
        let their = match our {
            Some(our) if in_order.is_none_or(|their| plain(their) != plain(our)) => {
                by_name.get(&plain(our)).copied().or(in_order)
            }
            _ => in_order,
        };
        // If the member of the same name is at the right offset, Rust lacks the member that the
        // shader has before it, and the error names that one.
        let (our, their) = match (our, their, in_order) {
            (Some(our), Some(their), Some(skipped))
                if our.offset == their.offset && skipped.offset < their.offset =>
            {
                (None, in_order)
            }
            _ => (our, their),
        };
        let name = our.or(their).map_or("", |member| &member.name);
        let path = if path.is_empty() { name.into() } else { format!("{path}.{name}") };
        match (our.map(|member| placed(member, start)), their.map(|member| placed(member, start))) {
            (Some(our), Some(their)) => compare(&path, our, their)?,
            (our, their) => return Err(differs(&path, our, their)),
        }
    }
    Ok(())
}
