//! Layouts as run-time values.

use alloc::string::String;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::fmt;
use core::hash::{Hash, Hasher};

use super::error::LayoutError;
use super::rules::{Extent, MAX_SIZE, RuleKind, ScalarType};

/// The deepest nesting of a layout. Real shaders nest three or four deep.
pub(crate) const MAX_DEPTH: usize = 32;

/// The most members of a layout. A struct's members count once for each use of the struct, and an
/// array's element counts once.
const MAX_MEMBERS: usize = 65_536;

/// A type with its offsets and strides: from a Rust type, a [builder](Self::builder) or a shader.
///
/// Cloning is cheap. It displays as a type name, such as `[vec3<f32>; 4]`. A layout nests at most 32
/// deep, has at most 65,536 members, and a fixed size of at most 1 GiB.
///
/// ```
/// use rawbuf::gpu::{Layout, RuleKind, Vector};
///
/// let light = Layout::builder(RuleKind::Std140, "Light")
///     .member_of::<f32>("range")
///     .member_of::<Vector<f32, 3>>("color")
///     .build()?;
/// assert_eq!((light.size(), light.padding()), (32, 16));
/// assert_eq!(light.array(4)?.find("[2].color")?.0, 80);
/// # Ok::<(), rawbuf::gpu::LayoutError>(())
/// ```
#[derive(Clone, PartialEq, Eq)]
pub struct Layout(pub(crate) Arc<Node>);

#[derive(PartialEq, Eq)]
pub(crate) struct Node {
    kind: LayoutKind,
    pub(crate) extent: Extent,
    /// `None` if the offsets come from a shader.
    pub(super) rule: Option<RuleKind>,
    /// How many bytes hold components, as opposed to padding.
    used: usize,
    depth: usize,
    members: usize,
    fingerprint: u64,
    /// The indices of a struct's members, in the order of their names.
    by_name: Vec<usize>,
}

/// What a [`Layout`] is.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum LayoutKind {
    /// One component.
    Scalar(ScalarType),
    /// Components with no gaps between them.
    #[non_exhaustive]
    Vector { scalar: ScalarType, len: usize },
    /// Columns, or rows if `row_major`, that start `stride` bytes apart.
    #[non_exhaustive]
    Matrix { scalar: ScalarType, columns: usize, rows: usize, row_major: bool, stride: usize },
    /// Elements that start `stride` bytes apart. `len` is `None` for a run-time length.
    #[non_exhaustive]
    Array { element: Layout, len: Option<usize>, stride: usize },
    /// Members in rising order.
    #[non_exhaustive]
    Struct { name: String, members: Vec<Member> },
}

/// A member of a struct.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Member {
    /// Its name.
    pub name: String,
    /// Its offset in the struct.
    pub offset: usize,
    /// Its type.
    pub layout: Layout,
    /// Whether it is named like padding, and no shader is known to read it.
    pub(crate) is_padding: bool,
}

/// Whether a member is named `_pad` or `_padding`, alone or with a number or another word after that.
pub(crate) fn is_named_like_padding(name: &str) -> bool {
    let rest = name.strip_prefix("_padding").or(name.strip_prefix("_pad"));
    rest.is_some_and(|rest| !rest.starts_with(char::is_lowercase))
}

/// Returns a hash that is the same in every run.
pub(crate) fn fingerprint_of(value: impl Hash) -> u64 {
    #[expect(deprecated, reason = "its successor needs `std`")]
    let mut hasher = core::hash::SipHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

impl Layout {
    /// Every layout is made here, so every one is within the limits.
    pub(super) fn new(
        kind: LayoutKind,
        extent: Extent,
        rule: Option<RuleKind>,
    ) -> Result<Self, LayoutError> {
        let bytes = |scalar: &ScalarType| scalar.size(rule.unwrap_or(RuleKind::Std430));
        let (used, depth, members) = match &kind {
            LayoutKind::Scalar(scalar) => (bytes(scalar), 0, 1),
            LayoutKind::Vector { scalar, len } => (bytes(scalar) * len, 0, 1),
            LayoutKind::Matrix { scalar, columns, rows, .. } => {
                (bytes(scalar) * columns * rows, 0, 1)
            }
            LayoutKind::Array { element: Self(element), len, .. } => {
                (element.used.saturating_mul(len.unwrap_or(0)), element.depth + 1, element.members)
            }
            LayoutKind::Struct { members, .. } => members
                .iter()
                .map(|member| &member.layout.0)
                .fold((0, 1, 1), |sum: (usize, usize, usize), member| {
                    (
                        sum.0.saturating_add(member.used),
                        sum.1.max(member.depth + 1),
                        sum.2.saturating_add(member.members),
                    )
                }),
        };
        LayoutError::within("levels of nesting", depth, MAX_DEPTH)?;
        LayoutError::within("members", members, MAX_MEMBERS)?;
        LayoutError::within("bytes", extent.size.max(extent.tail_stride), MAX_SIZE)?;
        let fingerprint = fingerprint_of((&kind, extent.size));
        let mut by_name = Vec::new();
        if let LayoutKind::Struct { members, .. } = &kind {
            by_name.extend(0..members.len());
            by_name.sort_by_key(|index| &members[*index].name);
        }
        Ok(Self(Arc::new(Node { kind, extent, rule, used, depth, members, fingerprint, by_name })))
    }

    /// Returns the index of a struct's first member with this name.
    pub(crate) fn position_of(&self, name: &str) -> Option<usize> {
        let (LayoutKind::Struct { members, .. }, by_name) = (self.kind(), &self.0.by_name) else {
            return None;
        };
        let first = by_name.partition_point(|index| members[*index].name.as_str() < name);
        by_name.get(first).copied().filter(|index| members[*index].name == name)
    }

    /// What it is.
    pub fn kind(&self) -> &LayoutKind {
        &self.0.kind
    }

    /// Its size as a member, with any run-time-length array empty.
    pub fn size(&self) -> usize {
        self.0.extent.size
    }

    /// The size rounded up to 16, as WebGL2 requires of a uniform binding, and Direct3D 11 of a
    /// whole constant buffer.
    pub fn binding_size(&self) -> usize {
        self.size().next_multiple_of(16)
    }

    /// How many bytes of [`size`](Self::size) are padding.
    pub fn padding(&self) -> usize {
        self.size().saturating_sub(self.0.used)
    }

    /// The stride of the run-time-length array that it is, or ends in.
    pub fn runtime_stride(&self) -> Option<usize> {
        Some(self.0.extent.tail_stride).filter(|stride| *stride != 0)
    }

    /// The type in which this layout stores a component: for a `bool`, an integer.
    pub(crate) fn stored(&self, scalar: ScalarType) -> ScalarType {
        match scalar {
            ScalarType::Bool if self.0.rule == Some(RuleKind::Metal) => ScalarType::U8,
            ScalarType::Bool => ScalarType::U32,
            other => other,
        }
    }

    #[cfg(any(feature = "wgsl", feature = "spirv"))]
    pub(crate) fn extent(&self) -> Extent {
        self.0.extent
    }

    pub(crate) fn fingerprint(&self) -> u64 {
        self.0.fingerprint
    }
}

impl Hash for Layout {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.fingerprint());
    }
}

impl fmt::Debug for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.kind().fmt(f)
    }
}

impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.kind() {
            LayoutKind::Scalar(scalar) => write!(f, "{scalar}"),
            LayoutKind::Vector { scalar, len } => write!(f, "vec{len}<{scalar}>"),
            LayoutKind::Matrix { scalar, columns, rows, row_major, .. } => {
                write!(
                    f,
                    "{}mat{columns}x{rows}<{scalar}>",
                    if *row_major { "row-major " } else { "" }
                )
            }
            LayoutKind::Array { element, len: Some(len), .. } => write!(f, "[{element}; {len}]"),
            LayoutKind::Array { element, len: None, .. } => write!(f, "[{element}]"),
            LayoutKind::Struct { name, .. } => f.write_str(name),
        }
    }
}

impl fmt::Display for ScalarType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&alloc::format!("{self:?}").to_lowercase())
    }
}
