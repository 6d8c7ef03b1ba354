//! Native memory that is freed all at once.

use alloc::alloc::{Layout, alloc, dealloc};
use alloc::vec::Vec;
use core::ffi::{c_char, c_void};
use core::mem::MaybeUninit;
use core::{fmt, ptr, slice};

use super::convert::ToNative;
use super::strings;
use crate::bounds;
use crate::error::{Cause, Error};

type Allocate = unsafe extern "C" fn(usize) -> *mut c_void;

type Free = unsafe extern "C" fn(*mut c_void);

/// Owns the native forms that are handed to a C library. Its pointers stay valid, wherever it
/// moves, until it is dropped. An empty array is a null pointer.
#[derive(Default)]
pub struct Arena {
    blocks: Vec<(*mut u8, Layout)>,
    c_allocator: Option<(Allocate, Free)>,
}

// SAFETY: the blocks are the arena's alone, and both allocators free from any thread.
unsafe impl Send for Arena {}

// SAFETY: `&Arena` reaches no block.
unsafe impl Sync for Arena {}

impl Arena {
    /// An arena on Rust's global allocator.
    pub fn new() -> Self {
        Self::default()
    }

    /// An arena on a C allocator, for a library that will free the data itself. Each array, value
    /// and string is a block of its own. A type that the allocator does not align is an error.
    ///
    /// # Safety
    /// The two functions behave as `malloc` and `free` do, from any thread.
    pub unsafe fn with_allocator(allocate: Allocate, free: Free) -> Self {
        Self { blocks: Vec::new(), c_allocator: Some((allocate, free)) }
    }

    /// Gives up the blocks without freeing them, once their new owner has them.
    pub fn hand_over(mut self) {
        self.blocks.clear();
    }

    /// Uninitialized room for `count` values.
    fn allocate<N>(&mut self, count: usize) -> Result<*mut N, Error> {
        let (len, align) = (bounds::check_size(count, size_of::<N>())?, align_of::<N>());
        if len == 0 {
            return Ok(if count == 0 { ptr::null_mut() } else { ptr::dangling_mut() });
        }
        let failed = || Error::new(Cause::AllocationFailed { len, align });
        let layout = Layout::from_size_align(len, align).map_err(|_| failed())?;
        // The list grows before the block is allocated, so that recording the block cannot fail.
        self.blocks.try_reserve(1).map_err(|_| failed())?;
        // SAFETY: the size is not zero, and `with_allocator`'s caller vouches for its function.
        let block = unsafe {
            self.c_allocator.map_or_else(|| alloc(layout), |(allocate, _)| allocate(len).cast())
        };
        if block.is_null() {
            return Err(failed());
        }
        self.blocks.push((block, layout));
        bounds::check_aligned(block, 0, align).map(|()| block.cast())
    }

    fn copy_of<N: Copy>(&mut self, natives: &[N]) -> Result<*mut N, Error> {
        let start = self.allocate::<N>(natives.len())?;
        if !natives.is_empty() {
            // SAFETY: `start` is new, aligned room for as many values.
            unsafe { ptr::copy_nonoverlapping(natives.as_ptr(), start, natives.len()) };
        }
        Ok(start)
    }

    /// Converts every item before it allocates their array, because `convert` may do anything to
    /// the arena, even replace it.
    fn converted<T, N: Copy, E: From<Error>>(
        &mut self,
        items: &[T],
        convert: impl Fn(&T, &mut Self) -> Result<N, E>,
    ) -> Result<*mut N, E> {
        let mut natives = crate::storage::vec_with_capacity(items.len())?;
        for item in items {
            natives.push(convert(item, self)?);
        }
        Ok(self.copy_of(&natives)?)
    }

    /// Makes the native form of one value, and points at it.
    pub fn value<T: ToNative<N>, N: Copy>(&mut self, value: &T) -> Result<*mut N, T::Error> {
        self.array(slice::from_ref(value))
    }

    /// Makes an `N*`: the native forms of `items`, one after another.
    pub fn array<T: ToNative<N>, N: Copy>(&mut self, items: &[T]) -> Result<*mut N, T::Error> {
        match T::as_native_slice(items) {
            Some(natives) => Ok(self.copy_of(natives)?),
            None => self.converted(items, T::to_native),
        }
    }

    /// Makes an `N**`: a pointer to the native form of each of `items`.
    pub fn pointers<T: ToNative<N>, N: Copy>(
        &mut self,
        items: &[T],
    ) -> Result<*mut *mut N, T::Error> {
        self.converted(items, |item, arena| arena.value(item))
    }

    /// Zeroed room for `count` units, which is not 0.
    fn units<U: bytemuck::Pod>(&mut self, count: usize) -> Result<(*mut U, &mut [U]), Error> {
        let start = self.allocate::<U>(count)?;
        // SAFETY: `start` is new, aligned room for `count` units, and zeros are valid ones.
        unsafe {
            slice::from_raw_parts_mut(start.cast::<MaybeUninit<U>>(), count)
                .fill(MaybeUninit::zeroed());
            Ok((start, slice::from_raw_parts_mut(start, count)))
        }
    }

    /// Makes a NUL-terminated UTF-8 string. A NUL inside `text` is an error.
    pub fn c_str(&mut self, text: &str) -> Result<*mut c_char, Error> {
        let (start, field) = self.units::<u8>(text.len() + 1)?;
        strings::write_c_str(field, text).map(|()| start.cast())
    }

    /// Makes a NUL-terminated UTF-16 string. A NUL inside `text` is an error.
    pub fn utf16(&mut self, text: &str) -> Result<*mut u16, Error> {
        let (start, field) = self.units::<u16>(text.encode_utf16().count() + 1)?;
        strings::write_utf16(field, text).map(|()| start)
    }
}

impl Drop for Arena {
    fn drop(&mut self) {
        for &(block, layout) in &self.blocks {
            // SAFETY: each block is recorded once, and came from this allocator with this layout.
            unsafe {
                self.c_allocator
                    .map_or_else(|| dealloc(block, layout), |(_, free)| free(block.cast()))
            }
        }
    }
}

impl fmt::Debug for Arena {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Arena({} blocks)", self.blocks.len())
    }
}
