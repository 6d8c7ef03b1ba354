//! The forms of function that `#[kernel]` takes, and those that it refuses.

use std::cell::RefCell;
use std::fmt::Debug;
use std::panic::catch_unwind;

use rawbuf::{Cpu, kernel};

use super::compile_fail::check_errors;

struct Grid<T, const N: usize>([T; N]);

impl<T: Copy + Ord + Debug, const N: usize> Grid<T, N> {
    #[kernel]
    fn new(value: T) -> Self {
        Self([value; N])
    }

    #[kernel]
    fn largest(&self) -> Option<&T> {
        use std::iter::{self, Iterator};
        struct Inner(usize);
        impl Inner {
            fn get(&self) -> usize {
                self.0
            }
        }
        assert_eq!(self.0.len(), Inner(N).get(), "{:?}", self.0);
        self::identity(self.0.iter().chain(iter::empty()).max())
    }

    #[kernel]
    fn with(mut self, at: usize, value: T) -> Self {
        self.0[at] = value;
        self
    }

    #[kernel]
    fn boxed(self: Box<Self>) -> T {
        self.0[0]
    }
}

fn identity<T>(value: T) -> T {
    value
}

trait Total {
    fn items(&self) -> &[u32];

    #[kernel]
    fn total(&self) -> u32 {
        self.items().iter().sum()
    }

    fn clear(&mut self);
}

impl<const N: usize> Total for Grid<u32, N> {
    #[kernel]
    fn items(&self) -> &[u32] {
        &self.0
    }

    #[kernel]
    fn clear(&mut self) {
        self.0.fill(0);
    }
}

#[kernel]
fn longer<'a, 'b: 'a, T: ?Sized + AsRef<str>>(left: &'a T, right: &'b T) -> &'a str {
    if left.as_ref().len() > right.as_ref().len() {
        return left.as_ref();
    }
    right.as_ref()
}

#[kernel]
fn patterns(
    (a, mut b): (u8, u8),
    [c, ..]: [u8; 2],
    &d: &u8,
    _: bool,
    _unused: u8,
    mut more: impl Iterator<Item = u8>,
    visit: &mut dyn FnMut(u8),
) -> Result<Box<dyn Debug>, std::num::ParseIntError> {
    b += "1".parse::<u8>()?;
    visit(a + b + c + d);
    Ok(Box::new(more.next()))
}

/// # Safety
/// `value` is readable.
#[kernel(no_panic)]
unsafe fn read<const FACTOR: u32>(value: *const u32) -> u32 {
    // SAFETY: the caller vouches for it.
    FACTOR * unsafe { *value }
}

#[kernel]
extern "C" fn double(value: u32) -> u32 {
    2 * value
}

#[kernel]
fn fails() -> ! {
    panic!("on purpose")
}

#[test]
fn every_form_works_at_every_level() {
    for level in kernel::levels() {
        kernel::at_level(level, || {
            let mut grid = Grid::<u32, 40>::new(2).with(7, 9);
            assert_eq!((grid.largest(), grid.total()), (Some(&9), 87));
            (&mut grid as &mut dyn Total).clear();
            assert_eq!(Box::new(grid).boxed(), 0);
            assert_eq!(longer("one", "three"), "three");
            let mut sum = 0;
            let next =
                patterns((1, 2), [3, 0], &4, true, 0, 5.., &mut |value| sum = value).unwrap();
            assert_eq!((sum, format!("{next:?}")), (11, "Some(5)".into()));
            // SAFETY: it is a reference.
            assert_eq!(unsafe { read::<3>(&double(7)) }, 42);
            assert!(catch_unwind(|| fails()).is_err());
        });
    }
}

#[test]
fn arguments_are_dropped_as_in_the_plain_function() {
    struct Noisy<'a>(u8, &'a RefCell<Vec<u8>>);

    impl Drop for Noisy<'_> {
        fn drop(&mut self) {
            self.1.borrow_mut().push(self.0);
        }
    }

    macro_rules! order {
        ($(#[$attribute:meta])?) => {{
            $(#[$attribute])?
            fn take(_: Noisy<'_>, second: Noisy<'_>, (_third, _): (Noisy<'_>, Noisy<'_>)) {
                let _local = Noisy(4, second.1);
            }
            let log = RefCell::default();
            take(Noisy(0, &log), Noisy(1, &log), (Noisy(2, &log), Noisy(3, &log)));
            log.into_inner()
        }};
    }
    assert_eq!(order!(#[kernel]), order!());
}

#[kernel]
fn level() -> Cpu {
    kernel::level!()
}

#[kernel(up_to = "x86-64-v3")]
fn limited_level() -> Cpu {
    kernel::level!()
}

#[test]
fn a_body_knows_its_level_which_holds_for_other_threads_and_comes_back() {
    let baseline = kernel::levels().next().unwrap();
    for wanted in kernel::levels() {
        kernel::at_level(wanted, || {
            assert!(
                catch_unwind(|| kernel::at_level(baseline, || assert_ne!(level(), baseline)))
                    .is_err()
            );
            assert_eq!(std::thread::spawn(level).join().unwrap(), wanted);
            let is_limited = wanted == Cpu::X86_64V4 && wanted != baseline;
            assert_eq!(limited_level(), if is_limited { Cpu::X86_64V3 } else { wanted });
        });
    }
    let foreign = if baseline == Cpu::Armv8A { Cpu::X86_64V3 } else { Cpu::Armv8A };
    assert!(catch_unwind(|| kernel::at_level(foreign, level)).is_err());
}

#[test]
fn a_macros_expressions_keep_their_meaning() {
    struct Holder(i32);
    macro_rules! twice {
        ($sum:expr, $negative:literal, $type:ty) => {
            impl Holder {
                #[kernel]
                fn twice(&self, self_: $type) -> i32 {
                    let other: $type = self_;
                    self.0 - other.0 + $sum * 2 + $negative.abs()
                }
            }

            #[kernel]
            fn twice() -> i32 {
                $sum * 2
            }
        };
    }
    twice!(3 + 4, -100_i32, &Holder);
    assert_eq!((Holder(5).twice(&Holder(4)), twice()), (115, 14));
}

#[test]
fn all_levels_share_a_static() {
    use std::sync::atomic::{AtomicUsize, Ordering};

    #[kernel]
    fn count() -> usize {
        static CALLS: AtomicUsize = AtomicUsize::new(0);
        CALLS.fetch_add(1, Ordering::Relaxed)
    }
    for (calls, level) in kernel::levels().enumerate() {
        assert_eq!(kernel::at_level(level, count), calls);
    }
}

#[test]
fn what_cannot_be_a_kernel_says_why() {
    check_errors(
        "kernel",
        "use rawbuf::kernel;",
        &[
            (
                "#[forbid(unsafe_code)] #[kernel(vectorized, no_alloc)] fn f(a: &mut [u8]) { a.fill(1) } f(&mut [])",
                &[],
            ),
            ("#[kernel] fn f(a: *const u8) -> u8 { *a }", &["E0133"]),
            ("#[kernel] const fn f() {}", &["cannot be `const`"]),
            ("#[kernel] async fn f() {}", &["cannot be `async`"]),
            ("#[kernel] fn f() -> Option<impl Sized> { Some(1) }", &["cannot return `impl Trait`"]),
            ("#[kernel] struct S;", &["a kernel is a function"]),
            ("trait T { #[kernel] fn f(); }", &["needs a body"]),
            ("#[kernel] #[track_caller] fn f() {}", &["cannot track its caller"]),
            (
                "#[kernel] #[target_feature(enable = \"aes\")] fn f() {}",
                &["its own target features"],
            ),
            ("#[kernel(vectorised)] fn f() {}", &["a kernel takes: vectorized"]),
            ("#[kernel(up_to = \"avx2\")] fn f() {}", &["x86-64-v3"]),
            (
                "#[derive(Debug)] struct S; impl S { #[kernel] fn f(&self) { println!(\"{self:?}\") } }",
                &["as an argument"],
            ),
            ("#[kernel] fn f() { thread_local!(static N: u8 = 0); }", &["move it outside"]),
            (
                "#[forbid(dead_code, unused_variables)] #[deny(warnings)] #[kernel] fn f(#[expect(unused_mut)] mut a: &'static u8) -> u8 { let b: &'static u8 = a; *b } f(&1);",
                &[],
            ),
            ("kernel::level!();", &["E0425"]),
        ],
    );
}
