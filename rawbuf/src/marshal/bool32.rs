//! A C library's four-byte boolean.

/// A 32-bit boolean, such as Win32's `BOOL` or `VkBool32`. Any value but 0 is true.
#[derive(Clone, Copy, Default)]
#[repr(transparent)]
pub struct Bool32(u32);

// SAFETY: it is a `u32`, and every `u32` is a valid one.
unsafe impl bytemuck::Zeroable for Bool32 {}

// SAFETY: as above.
unsafe impl bytemuck::Pod for Bool32 {}

impl From<bool> for Bool32 {
    fn from(value: bool) -> Self {
        Self(value.into())
    }
}

impl From<Bool32> for bool {
    fn from(value: Bool32) -> Self {
        value.0 != 0
    }
}

impl PartialEq for Bool32 {
    fn eq(&self, other: &Self) -> bool {
        bool::from(*self) == bool::from(*other)
    }
}

impl Eq for Bool32 {}

impl core::fmt::Debug for Bool32 {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        bool::from(*self).fmt(f)
    }
}
