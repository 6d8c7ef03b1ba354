//! A buffer that foreign code owns for a while, or for good.

use alloc::boxed::Box;
use core::ffi::c_void;

use crate::SafeRawBuffer;

/// The parts of a buffer, in the form that C libraries take ownership in. Dropping this frees nothing: either the
/// new owner calls `release(context)`, from any thread, or you [take the buffer back](Self::take_back).
///
/// ```
/// use rawbuf::SafeRawBuffer;
/// use rawbuf::marshal::Handed;
///
/// let handed = Handed::new(SafeRawBuffer::from_vec(vec![1_u8, 2]));
/// // SAFETY: this stands for the library, which writes within `len` and then gives the context back.
/// let mut buffer = unsafe {
///     handed.start.write(7);
///     Handed::take_back(handed.context)
/// };
/// assert_eq!(buffer.take_vec::<u8>()?, [7, 2]);
/// # Ok::<(), rawbuf::Error>(())
/// ```
#[derive(Debug)]
#[repr(C)]
#[must_use = "its buffer leaks unless it is released or taken back"]
pub struct Handed {
    /// The first byte. The new owner may read and write all of them, and must leave them initialized.
    pub start: *mut u8,
    /// The length in bytes.
    pub len: usize,
    /// What stands for the buffer, in `release` and in `take_back`.
    pub context: *mut c_void,
    /// Frees the buffer. It has the contract of [`take_back`](Self::take_back).
    pub release: unsafe extern "C" fn(context: *mut c_void),
}

impl Handed {
    /// Gives up a buffer of any storage, without a copy.
    pub fn new(mut buffer: SafeRawBuffer<'static>) -> Self {
        unsafe extern "C" fn release(context: *mut c_void) {
            // SAFETY: the same contract.
            drop(unsafe { Handed::take_back(context) });
        }
        Self {
            start: buffer.as_mut_ptr(),
            len: buffer.len(),
            context: Box::into_raw(Box::new(buffer)).cast(),
            release,
        }
    }

    /// Returns the buffer.
    ///
    /// # Safety
    /// `context` is from [`new`](Self::new), and has been neither released nor taken back. Nothing uses `start` afterwards.
    pub unsafe fn take_back(context: *mut c_void) -> SafeRawBuffer<'static> {
        // SAFETY: `new` made this pointer of such a box, which is rebuilt only once.
        *unsafe { Box::from_raw(context.cast()) }
    }
}
