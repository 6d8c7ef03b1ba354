//! Every block is freed once and with its own layout, under an allocator that gives odd addresses
//! and can be told to fail.

#![cfg(feature = "std")]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::ffi::c_void;
use std::panic::catch_unwind;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use rawbuf::marshal::{self, Arena, FromNative, Handed, ToNative};
use rawbuf::{Cursor, DataBuffer, Error, ErrorKind, SafeRawBuffer};

thread_local! {
    static LIVE: Cell<isize> = const { Cell::new(0) };
    static ALLOCATIONS: Cell<usize> = const { Cell::new(0) };
    static FAIL_FROM: Cell<usize> = const { Cell::new(usize::MAX) };
}

/// Aligns no better than asked, fills with junk, and keeps the layout before the block.
struct Strict;

fn outer(layout: Layout) -> (Layout, usize) {
    let align = (2 * layout.align()).max(32);
    (Layout::from_size_align(layout.size() + 2 * align, align).unwrap(), align + layout.align())
}

// SAFETY: each block lies inside one of the system's, at a multiple of the alignment asked for.
unsafe impl GlobalAlloc for Strict {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if ALLOCATIONS.replace(ALLOCATIONS.get() + 1) >= FAIL_FROM.get() {
            return std::ptr::null_mut();
        }
        LIVE.set(LIVE.get() + 1);
        let (outer, offset) = outer(layout);
        // SAFETY: the outer block has room for the layout before `offset`, and the block after it.
        unsafe {
            let block = System.alloc(outer).add(offset);
            block.cast::<Layout>().sub(1).write_unaligned(layout);
            block.write_bytes(0xcd, layout.size());
            block
        }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        LIVE.set(LIVE.get() - 1);
        // SAFETY: `alloc` made the block, with its layout before it.
        unsafe {
            if block.cast::<Layout>().sub(1).read_unaligned() != layout {
                std::process::abort();
            }
            System.dealloc(block.sub(outer(layout).1), outer(layout).0);
        }
    }
}

#[global_allocator]
static ALLOCATOR: Strict = Strict;

#[track_caller]
fn leaks_nothing(work: impl FnOnce()) {
    let before = LIVE.get();
    work();
    assert_eq!(LIVE.get(), before);
}

/// Lets `allowed` allocations succeed, and fails the rest.
fn with_memory_for<T>(allowed: usize, work: impl FnOnce() -> T) -> T {
    FAIL_FROM.set(ALLOCATIONS.get() + allowed);
    let result = work();
    FAIL_FROM.set(usize::MAX);
    result
}

#[test]
fn resizing_keeps_contents_and_alignment() {
    leaks_nothing(|| {
        let mut with_spare = Vec::<u64>::with_capacity(100);
        with_spare.push(0);
        let buffers = [
            (SafeRawBuffer::zeroed_aligned(8, 4096).unwrap(), 4096),
            (SafeRawBuffer::zeroed_aligned(8, 1).unwrap(), 1),
            (SafeRawBuffer::from_vec(with_spare), 8),
            (SafeRawBuffer::from_box(Box::new([0_u16; 4])), 2),
        ];
        for (mut buffer, align) in buffers {
            for len in [9, 700, 8, 300, 1 << 20, 3 << 20, 10] {
                buffer.fill(.., 7).unwrap();
                let kept = len.min(buffer.len());
                buffer.resize(len).unwrap();
                assert!(buffer == [vec![7; kept], vec![0; len - kept]].concat());
                assert_eq!(buffer.as_ptr().addr() % align, 0);
            }
        }
    });
}

#[test]
fn a_vec_is_taken_without_a_copy() {
    let items = vec![1_u32, 2, 3];
    let address = items.as_ptr().addr();
    let buffer = with_memory_for(0, || SafeRawBuffer::from_vec(items));
    assert_eq!((buffer.as_ptr().addr(), buffer.read::<u32>(8)), (address, Ok(3)));
    leaks_nothing(|| {
        for mut empty in
            [SafeRawBuffer::from_vec(vec![(); 9]), SafeRawBuffer::from_vec(Vec::<u64>::new())]
        {
            empty.resize(8).unwrap();
            assert_eq!(empty, [0; 8]);
        }
    });
}

#[test]
fn a_failed_allocation_is_an_error_that_loses_nothing() {
    let mut data = DataBuffer::from_vec(vec![1_u32, 2]);
    let mut buffer = SafeRawBuffer::from_vec(vec![5_u8; 400]);
    let errors = with_memory_for(0, || {
        [
            SafeRawBuffer::zeroed(1).err(),
            data.push(3).err(),
            buffer.resize(401).err(),
            Cursor::new(&buffer).read_vec::<u8>(9).err(),
            buffer.resize(2).err(),
        ]
    });
    let failed = Some(ErrorKind::AllocationFailed);
    assert_eq!(
        errors.map(|error| error.map(|error| error.kind())),
        [failed, failed, failed, failed, None]
    );
    assert_eq!((&data[..], buffer.as_bytes()), (&[1, 2][..], &[5, 5][..]));
}

#[test]
fn pushing_allocates_rarely() {
    let mut data = DataBuffer::new();
    with_memory_for(20, || (0..100_000_u32).try_for_each(|value| data.push(value))).unwrap();
    assert!(data.iter().copied().eq(0..100_000));
}

#[test]
fn foreign_memory_is_released_once_and_only_if_taken() {
    let released = Arc::new(AtomicUsize::new(0));
    let counting = || {
        let released = Arc::clone(&released);
        move |_, len| _ = released.fetch_add(len + 1, Relaxed)
    };
    let mut memory = [0_u8; 4];
    // SAFETY: `memory` outlives its buffer, and a null pointer is never used.
    unsafe {
        let mut buffer = SafeRawBuffer::from_foreign(memory.as_mut_ptr(), 4, counting()).unwrap();
        assert_eq!(buffer.resize(8).unwrap_err().kind(), ErrorKind::NotResizable);
        drop(buffer.slice_mut(..2));
        assert_eq!(released.load(Relaxed), 0);
        drop(buffer);
        assert_eq!(released.load(Relaxed), 5);

        let null = std::ptr::null_mut();
        assert_eq!(
            SafeRawBuffer::from_foreign(null, 1, counting()).unwrap_err().kind(),
            ErrorKind::NullPointer
        );
        assert_eq!(SafeRawBuffer::from_foreign(null, 0, counting()).unwrap(), []);
        assert_eq!(released.load(Relaxed), 6);
    }
}

/// Refuses to convert "bad", and panics on "worse", in both directions.
#[derive(Debug, PartialEq)]
struct Name(String);

#[derive(Clone, Copy)]
struct NativeName(*const std::ffi::c_char);

#[derive(Debug, PartialEq)]
enum Failure {
    Bad,
    Library(ErrorKind),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Library(error.kind())
    }
}

fn judge(text: &str) -> Result<&str, Failure> {
    match text {
        "bad" => Err(Failure::Bad),
        // Unlike `panic!`, this prints nothing, which would allocate.
        "worse" => std::panic::resume_unwind(Box::new(())),
        _ => Ok(text),
    }
}

impl ToNative<NativeName> for Name {
    type Error = Failure;
    fn to_native(&self, arena: &mut Arena) -> Result<NativeName, Failure> {
        Ok(NativeName(arena.c_str(judge(&self.0)?)?))
    }
}

impl FromNative<NativeName> for Name {
    type Error = Failure;
    unsafe fn from_native(native: &NativeName) -> Result<Self, Failure> {
        // SAFETY: a valid native name points at a string.
        Ok(Self(judge(unsafe { marshal::utf8(native.0, 99) }?)?.into()))
    }
}

fn names(last: &str) -> [Name; 3] {
    ["one", "two", last].map(|text| Name(text.into()))
}

#[test]
fn a_conversion_that_fails_half_way_leaks_nothing() {
    leaks_nothing(|| {
        assert_eq!(Arena::new().pointers(&names("bad")).unwrap_err(), Failure::Bad);
        assert_eq!(
            Arena::new().array(&names("a\0b")).unwrap_err(),
            Failure::Library(ErrorKind::InvalidString)
        );
        assert!(catch_unwind(|| Arena::new().pointers(&names("worse")).is_ok()).is_err());

        let natives = [c"one", c"two", c"bad", c"worse"].map(|text| NativeName(text.as_ptr()));
        // SAFETY: all are valid names.
        unsafe {
            assert_eq!(marshal::to_vec::<Name, _>(natives.as_ptr(), 4), Err(Failure::Bad));
            assert!(
                catch_unwind(|| marshal::to_vec::<Name, _>([natives[0], natives[3]].as_ptr(), 2))
                    .is_err()
            );
        }
    });
}

#[test]
fn marshalling_survives_the_failure_of_any_allocation() {
    let names = names("three");
    let succeeded = (0..30).filter(|allowed| {
        let mut fine = false;
        leaks_nothing(|| {
            let mut arena = Arena::new();
            match with_memory_for(*allowed, || arena.pointers(&names)) {
                Ok(pointers) => {
                    // SAFETY: the arena holds three valid names there.
                    fine = unsafe { marshal::pointers_to_vec::<Name, _>(pointers, 3) }.unwrap()
                        == names
                }
                Err(failure) => assert_eq!(failure, Failure::Library(ErrorKind::AllocationFailed)),
            }
        });
        fine
    });
    assert!((1..25).contains(&succeeded.count()));
}

#[test]
fn a_c_allocator_frees_unless_the_blocks_are_handed_over() {
    static FREED: AtomicUsize = AtomicUsize::new(0);
    unsafe extern "C" {
        fn malloc(len: usize) -> *mut c_void;
        fn free(block: *mut c_void);
    }
    unsafe extern "C" fn counting_free(block: *mut c_void) {
        FREED.fetch_add(1, Relaxed);
        // SAFETY: the arena passes a block from `malloc`.
        unsafe { free(block) }
    }
    // SAFETY: these are `malloc` and `free`, and the block that is handed over is freed once.
    unsafe {
        Arena::with_allocator(malloc, counting_free).array(&names("three")).unwrap();
        assert_eq!(FREED.load(Relaxed), 4);
        let mut arena = Arena::with_allocator(malloc, counting_free);
        let block = arena.array(&[1_u32, 2]).unwrap();
        arena.hand_over();
        assert_eq!((FREED.load(Relaxed), marshal::slice(block, 2)), (4, Ok(&[1, 2][..])));
        free(block.cast());
    }
}

#[test]
fn a_buffer_becomes_a_vec_or_is_handed_over_and_is_freed_once() {
    leaks_nothing(|| {
        let mut words = Vec::with_capacity(9);
        words.extend([1_u32, 2, 3]);
        let (start, handed) = (words.as_ptr(), Handed::new(SafeRawBuffer::from_vec(words)));
        // SAFETY: the context is new, and is used once.
        let mut buffer = unsafe { Handed::take_back(handed.context) };
        assert_eq!(buffer.take_vec::<u64>().unwrap_err().kind(), ErrorKind::SizeMismatch);
        let words = buffer.take_vec::<u32>().unwrap();
        assert_eq!(
            (words.as_ptr(), &words[..], words.capacity(), buffer.len()),
            (start, &[1, 2, 3][..], 9, 0)
        );

        // Neither block has the layout of the `Vec` that is asked for.
        assert_eq!(SafeRawBuffer::from_vec(words).take_vec::<u8>().unwrap().len(), 12);
        assert_eq!(
            SafeRawBuffer::zeroed(1 << 20).unwrap().take_vec::<u128>().unwrap(),
            vec![0; 1 << 16]
        );
        let handed = Handed::new(SafeRawBuffer::zeroed(5).unwrap());
        // SAFETY: as above.
        unsafe { (handed.release)(handed.context) };
    });
}

#[cfg(feature = "derive")]
mod derived {
    use std::ffi::c_char;

    use super::*;

    #[derive(Clone, Copy)]
    #[repr(C, packed)]
    struct NativeTree {
        label: [c_char; 4],
        title: *const c_char,
        count: i8,
        weights: *mut f32,
        notes: *const *mut c_char,
        child_count: usize,
        children: *mut *mut NativeTree,
        twin: *const NativeTree,
    }

    #[derive(Clone, Debug, Default, PartialEq, FromNative, ToNative)]
    #[native(of = NativeTree)]
    struct Tree {
        label: String,
        title: Option<String>,
        #[native(count = count)]
        weights: Option<Vec<f32>>,
        #[native(count = count)]
        notes: Vec<String>,
        #[native(name = children, count = child_count, pointers)]
        below: Vec<Tree>,
        twin: Option<Box<Tree>>,
        #[native(skip)]
        visits: u32,
    }

    fn tree(last: Tree) -> Tree {
        let leaf = Tree {
            label: "abc".into(),
            title: Some("é".into()),
            weights: Some(vec![0.5]),
            notes: vec!["one".into()],
            ..Tree::default()
        };
        Tree {
            notes: vec!["a".into(), "".into()],
            twin: Some(leaf.clone().into()),
            below: vec![leaf, last],
            ..Tree::default()
        }
    }

    #[test]
    fn every_shape_goes_there_and_back() {
        leaks_nothing(|| {
            let (mut arena, tree) = (Arena::new(), tree(Tree::default()));
            let mut native = tree.to_native(&mut arena).unwrap();
            assert!(native.count == 2 && native.weights.is_null() && native.title.is_null());
            native.label = [b'x' as c_char; 4];
            // SAFETY: the arena holds all that it points at.
            let read = unsafe { Tree::from_native(&native) };
            assert_eq!(read, Ok(Tree { label: "xxxx".into(), ..tree }));
        });
    }

    #[test]
    fn a_failure_deep_inside_leaks_nothing_in_either_direction() {
        for (last, message) in [
            (
                Tree { label: "full".into(), ..Tree::default() },
                "cannot write 5 elements at index 0: there are 4",
            ),
            (
                Tree { notes: vec![String::new(); 128], ..Tree::default() },
                "the count `count` cannot be 128",
            ),
            (
                Tree { weights: Some(vec![1.0]), ..Tree::default() },
                "the array for `notes` has 0 values, and an earlier one has 1",
            ),
        ] {
            let tree = tree(last);
            leaks_nothing(|| {
                assert_eq!(Arena::new().value(&tree).unwrap_err().to_string(), message)
            });
        }
        leaks_nothing(|| {
            let mut arena = Arena::new();
            let native = tree(Tree::default()).to_native(&mut arena).unwrap();
            // SAFETY: the arena holds two children, and a negative count is refused before it is used.
            let error = unsafe {
                (**native.children.add(1)).count = -1;
                Tree::from_native(&native).unwrap_err()
            };
            assert_eq!(error.to_string(), "the count `count` cannot be -1");
        });
    }
}
