//! The benchmark's plain loop, to be built with `-C target-cpu=native`.

macro_rules! stages {
    ($($size:literal)*) => {$(
        const _: () = {
            #[unsafe(export_name = concat!("stage_", $size))]
            unsafe extern "C" fn stage(slots: *mut u8, objects: *const u8, count: usize) {
                for index in 0..count {
                    let offset = index * usize::next_multiple_of($size, 256);
                    // SAFETY: the caller gives `count` objects and slots.
                    unsafe { std::ptr::copy_nonoverlapping(objects.add(index * $size), slots.add(offset), $size) };
                }
            }
        };
    )*};
}

stages!(160 192 256 320 512);
