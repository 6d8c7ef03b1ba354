//! wgpu's mapped memory as a destination: mapped ranges, `write_buffer_with` and `StagingBelt`.

use wgpu::{BufferViewMut, QueueWriteBufferView, WriteOnly};

use crate::WriteOnlyBuffer;
use crate::safe::implement;

impl<'a> From<WriteOnly<'a, [u8]>> for WriteOnlyBuffer<'a> {
    #[inline]
    fn from(mut memory: WriteOnly<'a, [u8]>) -> Self {
        let bytes = memory.as_raw_ptr();
        // SAFETY: `WriteOnly` holds these bytes exclusively for `'a`, and is consumed. It asks that
        // they are not read and get only initialized values, which is this type's own promise.
        unsafe { Self::from_raw_parts(bytes.as_ptr().cast(), bytes.len()) }
            .expect("a slice is never null or too long")
    }
}

implement!([] WriteOnly<'_, [u8]>, |view| len: view.len(); write: view.slice(..).into(), only: true);
implement!([] BufferViewMut, |view| len: view.len(); write: view.slice(..).into(), only: true);
implement!([] QueueWriteBufferView, |view| len: view.len(); write: view.slice(..).into(), only: true);
