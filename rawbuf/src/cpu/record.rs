//! The kernel record that marks the library's own routines, as docs/site-record.md specifies it.

/// Assembly for a record with no text: three instructions that do nothing. The role is the code of the
/// level that the routine runs at, or `0x30` for the detection.
#[allow(unused_macros, reason = "only x86-64 has levels")]
macro_rules! record {
    ($role:literal) => {
        concat!(
            ".byte 0x0f, 0x1f, 0x80\n.long 0x01f56b72\n",
            ".byte 0x0f, 0x1f, 0x80\n.long ",
            $role,
            "\n",
            ".byte 0x0f, 0x1f, 0x80\n.long 0xffffffff - ",
            $role,
        )
    };
}

#[allow(unused_imports, reason = "only x86-64 has levels")]
pub(crate) use record;
