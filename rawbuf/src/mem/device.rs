//! Stores that device memory accepts. They are volatile, so neither compiler nor patcher alters them.

/// Calls `store(offset, width)` for each of the widest aligned pieces of a range, in rising order.
#[inline(always)]
fn each_piece(address: usize, len: usize, mut store: impl FnMut(usize, usize)) {
    let mut offset = 0;
    while offset < len {
        let aligned = 1 << (address.wrapping_add(offset) | size_of::<usize>()).trailing_zeros();
        let width = usize::min(aligned, 1 << (len - offset).ilog2());
        store(offset, width);
        offset += width;
    }
}

/// Copies `width` bytes in one store, to an address that is a multiple of `width`.
#[inline(always)]
unsafe fn store(src: *const u8, dst: *mut u8, width: usize) {
    // SAFETY: the caller gives `width` initialized bytes at `src`, and aligned ones at `dst`.
    unsafe {
        match width {
            1 => dst.write_volatile(src.read()),
            2 => dst.cast::<u16>().write_volatile(src.cast::<u16>().read_unaligned()),
            4 => dst.cast::<u32>().write_volatile(src.cast::<u32>().read_unaligned()),
            _ => dst.cast::<u64>().write_volatile(src.cast::<u64>().read_unaligned()),
        }
    }
}

/// Copies `len` bytes to device memory: every store is aligned and at most a word wide, every byte
/// is written once, and addresses rise. Other copies overlap their stores, which can corrupt device
/// memory or fault on it. This adds no fence.
///
/// # Safety
/// `len` bytes at `src` are readable and initialized, and as many at `dst` are writable and apart.
#[inline]
pub unsafe fn device_copy(src: *const u8, dst: *mut u8, len: usize) {
    // SAFETY: each piece lies within `len` and is aligned in `dst`.
    each_piece(dst.addr(), len, |offset, width| unsafe {
        store(src.add(offset), dst.add(offset), width)
    });
}

/// Sets `len` bytes to `byte` with the stores of [`device_copy`].
///
/// # Safety
/// `len` bytes at `dst` are writable.
#[inline]
pub unsafe fn device_fill(dst: *mut u8, byte: u8, len: usize) {
    let pattern = [byte; 8];
    // SAFETY: each piece lies within `len`, is aligned in `dst`, and is no wider than the pattern.
    each_piece(dst.addr(), len, |offset, width| unsafe {
        store(pattern.as_ptr(), dst.add(offset), width)
    });
}

#[cfg(test)]
mod tests {
    #[test]
    fn pieces_are_aligned_rising_and_cover_each_byte_once() {
        for address in 64..80 {
            for len in 0..70 {
                let (mut next, mut stores) = (0, 0);
                super::each_piece(address, len, |offset, width| {
                    assert!(
                        offset == next
                            && (address + offset) % width == 0
                            && width <= size_of::<usize>()
                    );
                    (next, stores) = (next + width, stores + 1);
                });
                assert!(next == len && stores <= len / size_of::<usize>() + 6);
            }
        }
    }
}
