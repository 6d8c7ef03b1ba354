//! What generic code needs to know of a buffer that it reads.

/// Each trait has a seal of its own, since a user's `dyn Trait` inherits those of its supertraits.
pub(crate) mod seals {
    pub trait Buffer {}
    pub trait Readable {}
    pub trait Writable {
        /// Whether the type stands for memory that is not read back, so that long writes stream.
        fn __is_write_only(&self) -> bool;
    }
}

/// One of this crate's buffers, a byte slice, array or `Vec`, or a reference to one. Sealed.
pub trait Buffer: seals::Buffer {
    /// The length in bytes.
    fn byte_len(&self) -> usize;
}

/// A [`Buffer`] that can be read. Sealed.
pub trait Readable: Buffer + seals::Readable {
    /// All the bytes.
    fn as_bytes(&self) -> &[u8];
}
