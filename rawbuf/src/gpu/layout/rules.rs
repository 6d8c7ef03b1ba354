//! Each layout rule, stated once. These functions serve the derive, at compile time, and run-time
//! layouts alike.

/// The largest fixed size. It fits a `usize` on 32-bit targets, with room for rounding.
pub(super) const MAX_SIZE: usize = 1 << 30;

const ROW: usize = 16;

/// `?` for a `const fn`.
macro_rules! attempt {
    ($result:expr) => {
        match $result {
            Ok(value) => value,
            Err(error) => return Err(error),
        }
    };
}

pub(super) use attempt;

mod private {
    pub trait Sealed {}
}

/// A layout rule, as a type. Sealed.
pub trait Rule: private::Sealed + 'static {
    /// The same rule as a value.
    const KIND: RuleKind;
}

macro_rules! rules {
    ($($(#[$doc:meta])* $name:ident,)*) => {
        /// Which [`Rule`], as a value, for layouts that are built at run time.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum RuleKind {
            $($(#[$doc])* $name,)*
        }

        impl RuleKind {
            pub(crate) const fn name(self) -> &'static str {
                match self {
                    $(Self::$name => stringify!($name),)*
                }
            }
        }

        $(
            $(#[$doc])*
            #[derive(Clone, Copy, Debug)]
            pub enum $name {}

            impl private::Sealed for $name {}
            impl Rule for $name {
                const KIND: RuleKind = RuleKind::$name;
            }
        )*
    };
}

rules! {
    /// GLSL's `std140`: arrays, matrices and structs are aligned to 16.
    Std140,
    /// GLSL's `std430`.
    Std430,
    /// Vulkan's scalar block layout: everything is aligned as its components are, with no tail padding.
    Scalar,
    /// WGSL's storage address space. A `bool` is a `u32`.
    Wgsl,
    /// WGSL's uniform address space: the offsets of [`Wgsl`], and an error where it needs multiples of 16.
    WgslUniform,
    /// Direct3D's cbuffer packing, with 16-bit types: nothing straddles a 16-byte register.
    Hlsl,
    /// Direct3D's structured buffers, and DXC's C-like layout: as [`Scalar`], with each struct padded
    /// to its alignment.
    Structured,
    /// Metal: C's rules over vectors whose size is a power of two. A `bool` is one byte.
    Metal,
}

/// The type of a scalar, or of a vector's or matrix's components.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum ScalarType {
    Bool,
    F16,
    F32,
    F64,
    I8,
    I16,
    I32,
    I64,
    U8,
    U16,
    U32,
    U64,
}

impl ScalarType {
    pub(crate) const fn size(self, rule: RuleKind) -> usize {
        match self {
            Self::Bool if matches!(rule, RuleKind::Metal) => 1,
            Self::I8 | Self::U8 => 1,
            Self::F16 | Self::I16 | Self::U16 => 2,
            Self::Bool | Self::F32 | Self::I32 | Self::U32 => 4,
            Self::F64 | Self::I64 | Self::U64 => 8,
        }
    }
}

/// What a member asks for beyond its rule, as `#[gpu(offset = , align = , size = )]` does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Placement {
    pub(super) offset: Option<usize>,
    pub(super) align: usize,
    pub(super) size: Option<usize>,
}

impl Placement {
    /// Wherever the rule puts it.
    pub const NATURAL: Self = Self { offset: None, align: 1, size: None };

    /// At exactly this offset, which the rule must allow.
    pub const fn offset(self, offset: usize) -> Self {
        Self { offset: Some(offset), ..self }
    }

    /// Aligned to at least this, and so is the struct around it.
    pub const fn align(self, align: usize) -> Self {
        Self { align, ..self }
    }

    /// Followed by padding up to this size.
    pub const fn size(self, size: usize) -> Self {
        Self { size: Some(size), ..self }
    }
}

/// What is wrong, and the remedy.
pub(super) type Violation = &'static str;

const TOO_LARGE: Violation = "it is larger than 1 GiB; use a run-time-length array";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum TypeClass {
    Numeric,
    Array,
    Struct,
}

/// The room that a type takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Extent {
    /// The size in bytes, with any run-time-length array empty.
    pub size: usize,
    pub align: usize,
    /// The greatest explicit alignment inside. Even rules without tail padding round up to it.
    pub forced_align: usize,
    pub class: TypeClass,
    /// The stride of the run-time-length array at its end, or 0.
    pub tail_stride: usize,
}

impl Extent {
    pub(crate) const fn is_sized(self) -> bool {
        self.tail_stride == 0
    }
}

const fn max(left: usize, right: usize) -> usize {
    if left > right { left } else { right }
}

impl RuleKind {
    const fn pads_tails(self) -> bool {
        !matches!(self, Self::Scalar | Self::Hlsl)
    }

    /// The least alignment of an array, matrix or struct.
    const fn aggregate_align(self) -> usize {
        if matches!(self, Self::Std140 | Self::Hlsl) { ROW } else { 1 }
    }

    /// Refuses a Rust type's component if the rule's language lacks it.
    pub(crate) const fn require(self, scalar: ScalarType) -> Result<(), Violation> {
        match (self, scalar) {
            (
                Self::Wgsl | Self::WgslUniform | Self::Hlsl | Self::Structured,
                ScalarType::I8 | ScalarType::U8,
            ) => Err("WGSL and HLSL have no 8-bit integers; pack four into a u32"),
            _ => Ok(()),
        }
    }

    /// Returns the extent of a vector of `len` components. A scalar is a vector of one.
    pub(super) const fn vector(self, scalar: ScalarType, len: usize) -> Result<Extent, Violation> {
        if matches!((self, scalar), (Self::Metal, ScalarType::F64)) {
            return Err("Metal has no f64; use f32");
        }
        let component = scalar.size(self);
        // The compiler interprets this for each field, and `next_power_of_two` takes it several calls.
        let padded = component * if len == 3 { 4 } else { len };
        let (size, align) = match self {
            Self::Scalar | Self::Hlsl | Self::Structured => (component * len, component),
            Self::Metal => (padded, padded),
            Self::Std140 | Self::Std430 | Self::Wgsl | Self::WgslUniform => {
                (component * len, padded)
            }
        };
        Ok(Extent { size, align, forced_align: 1, class: TypeClass::Numeric, tail_stride: 0 })
    }

    /// Returns the extent of a matrix of `count` vectors with `len` components each, and the stride
    /// between the vectors.
    pub(super) const fn matrix(
        self,
        scalar: ScalarType,
        count: usize,
        len: usize,
    ) -> Result<(Extent, usize), Violation> {
        if !matches!(scalar, ScalarType::F16 | ScalarType::F32 | ScalarType::F64) {
            return Err("a matrix holds floats; use an array of vectors");
        }
        attempt!(dimension(count));
        self.repeat(
            attempt!(self.vector(scalar, attempt!(dimension(len)))),
            Some(count),
            TypeClass::Numeric,
        )
    }

    /// Returns the extent and the stride of an array. A `len` of `None` means a run-time length.
    pub(crate) const fn array(
        self,
        element: Extent,
        len: Option<usize>,
    ) -> Result<(Extent, usize), Violation> {
        let stride = self.stride(element);
        if !element.is_sized() {
            return Err("an array's elements cannot have a run-time length; give them a fixed one");
        }
        match (self, len) {
            (_, Some(0)) => Err("an array cannot be empty; mark the field #[gpu(skip)]"),
            (Self::WgslUniform | Self::Hlsl, None) => Err(
                "a constant buffer cannot hold a run-time-length array; use [T; N], or a storage buffer",
            ),
            (Self::WgslUniform, _) if !stride.is_multiple_of(ROW) => Err(
                "in a uniform, array elements lie a multiple of 16 bytes apart; use Vector<T, 4> elements (one Vector \
                 for [T; 2] to [T; 4]), put #[gpu(align = 16)] on an element struct, or use a storage buffer",
            ),
            _ => self.repeat(element, len, TypeClass::Array),
        }
    }

    pub(crate) const fn stride(self, element: Extent) -> usize {
        element.size.next_multiple_of(max(element.align, self.aggregate_align()))
    }

    const fn repeat(
        self,
        element: Extent,
        len: Option<usize>,
        class: TypeClass,
    ) -> Result<(Extent, usize), Violation> {
        let (align, stride) = (max(element.align, self.aggregate_align()), self.stride(element));
        let (size, tail_stride) = match len {
            None => (0, stride),
            Some(len) if len > MAX_SIZE / stride => return Err(TOO_LARGE),
            Some(len) if self.pads_tails() => (stride * len, 0),
            Some(len) => (stride * (len - 1) + element.size, 0),
        };
        Ok((Extent { size, align, forced_align: element.forced_align, class, tail_stride }, stride))
    }

    /// The size of a whole buffer of this type.
    pub(crate) const fn block_size(self, extent: Extent) -> usize {
        if matches!(self, Self::Hlsl) { extent.size.next_multiple_of(ROW) } else { extent.size }
    }
}

pub(super) const fn dimension(len: usize) -> Result<usize, Violation> {
    if matches!(len, 2..=4) {
        Ok(len)
    } else {
        Err("a vector or matrix has 2 to 4 components each way; use a scalar or an array")
    }
}

/// Places a struct's members, one after another.
#[derive(Clone, Copy)]
pub(crate) struct Packer {
    rule: RuleKind,
    /// The extent of the members so far. Its size is the end of the last member.
    extent: Extent,
    /// Where the next member of a WGSL uniform may start, after a struct.
    after_struct: usize,
}

impl Packer {
    pub(crate) const fn new(rule: RuleKind) -> Self {
        let extent = Extent {
            size: 0,
            align: rule.aggregate_align(),
            forced_align: 1,
            class: TypeClass::Struct,
            tail_stride: 0,
        };
        Self { rule, extent, after_struct: 0 }
    }

    /// The first offset from `from` on that the member may have.
    pub(crate) const fn fit(&self, from: usize, member: Extent, align: usize) -> usize {
        let offset = from.next_multiple_of(max(member.align, align));
        let straddles = matches!(self.rule, RuleKind::Hlsl) && offset % ROW + member.size > ROW;
        if straddles { offset.next_multiple_of(ROW) } else { offset }
    }

    /// Adds a member, and gives its offset.
    pub(crate) const fn place(
        &mut self,
        member: Extent,
        placement: Placement,
    ) -> Result<usize, Violation> {
        if !self.extent.is_sized() {
            return Err("it follows a run-time-length array; make that the last field");
        }
        if !member.is_sized()
            && (matches!(member.class, TypeClass::Struct) || placement.size.is_some())
        {
            return Err(
                "a run-time-length array must be a field of the outermost struct, with no explicit size",
            );
        }
        if !placement.align.is_power_of_two() || placement.align > MAX_SIZE {
            return Err("its alignment is not a power of two up to 1 GiB");
        }
        let offset = match placement.offset {
            None => self.fit(self.extent.size, member, placement.align),
            Some(offset) if offset > MAX_SIZE => return Err(TOO_LARGE),
            Some(offset) if offset < self.extent.size => {
                return Err("its offset lies before the end of the field before it; raise it");
            }
            Some(offset) if offset != self.fit(offset, member, placement.align) => {
                return Err(
                    "its offset is not aligned for it, or makes it straddle a 16-byte register; use a multiple of its alignment, or of 16",
                );
            }
            Some(offset) => offset,
        };
        let size = match placement.size {
            Some(size) if size < member.size => {
                return Err("its explicit size is less than it needs; raise it");
            }
            Some(size) => size,
            None => member.size,
        };
        if offset.saturating_add(size) > MAX_SIZE {
            return Err(TOO_LARGE);
        }
        if matches!(self.rule, RuleKind::WgslUniform) {
            let is_aggregate = !matches!(member.class, TypeClass::Numeric);
            if offset < self.after_struct || is_aggregate && !offset.is_multiple_of(ROW) {
                return Err(
                    "in a uniform, a struct, an array and the field after a struct start at a multiple of 16 bytes; add #[gpu(align = 16)] to this field",
                );
            }
            if matches!(member.class, TypeClass::Struct) {
                self.after_struct = offset + member.size.next_multiple_of(ROW);
            }
        }
        self.extent.size = offset + size;
        self.extent.align = max(self.extent.align, max(member.align, placement.align));
        self.extent.forced_align =
            max(self.extent.forced_align, max(member.forced_align, placement.align));
        self.extent.tail_stride = member.tail_stride;
        Ok(offset)
    }

    #[cfg(all(feature = "alloc", target_has_atomic = "ptr"))]
    pub(crate) const fn end(&self) -> usize {
        self.extent.size
    }

    pub(crate) const fn finish(self) -> Result<Extent, Violation> {
        let Extent { size, align, forced_align, .. } = self.extent;
        let size = match self.extent.is_sized() {
            // After a run-time-length array, a shader would take tail padding for more elements.
            false => size,
            true if size == 0 => return Err("a struct cannot be empty; give it a field"),
            true => {
                size.next_multiple_of(if self.rule.pads_tails() { align } else { forced_align })
            }
        };
        Ok(Extent { size, ..self.extent })
    }
}
