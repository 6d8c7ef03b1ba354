//! A conversion that has been checked, and can be written to any destination.

use crate::error::{Cause, Error};
use crate::gpu::encode::values::Written;
use crate::sink::{self, Sink};
use crate::{Writable, bounds};

pub(in crate::gpu) struct Packing<Fill> {
    pub count: usize,
    /// The bytes of one item, and of all.
    pub size: usize,
    pub len: usize,
    /// What its offset must be a multiple of.
    pub align: usize,
    /// Writes exactly `len` bytes.
    pub fill: Fill,
}

impl<Fill: Fn(&mut Sink<'_>)> Packing<Fill> {
    #[inline]
    pub(super) fn new(count: usize, size: usize, fill: Fill) -> Result<Self, Error> {
        Ok(Self { count, size, len: bounds::check_size(count, size)?, align: 1, fill })
    }

    #[inline]
    pub(super) fn write(
        self,
        buffer: &mut (impl Writable + ?Sized),
        offset: usize,
    ) -> Result<Written, Error> {
        if !offset.is_multiple_of(self.align) {
            return Err(Error::new(Cause::UnalignedOffset { offset, align: self.align }));
        }
        sink::write(buffer, offset, self.len, &self.fill)?;
        Ok(Written::new(offset, self.len, self.count))
    }
}
