//! The user's own stubs.

/// Declares a function whose machine code a donor object can replace, after linking.
///
/// The body is the portable fallback. It runs until `rawbuf patch --with donor.o`, or `Build::with`,
/// writes the donor's function of the same name into the room, of which there are `room` bytes:
/// 16 to 65,000. With `--with-for` or `Build::with_for`, several donors share the room, and each CPU
/// runs the best one that it can, or else the fallback. The name is stored in the stub, so it is found after LTO and strip.
///
/// ```
/// rawbuf::stub! {
///     room = 32;
///     /// A donor may do this with `popcnt`.
///     pub extern "C" fn count_ones(value: u64) -> u32 {
///         value.count_ones()
///     }
/// }
///
/// assert_eq!(count_ones(0xf0f0), 8);
/// ```
///
/// The function may be `unsafe`, and cannot be generic or return `impl Trait`. Its body is never
/// inlined, and a panic in it aborts. Whoever patches the program answers for the donor's function, as for any that is linked:
/// it must have this signature and be sound for the same arguments.
///
/// ```compile_fail,E0562
/// rawbuf::stub! { room = 32; extern "C" fn hidden() -> impl Sized { [0_u64; 8] } }
/// ```
///
/// This needs no feature. On a target that the patcher does not handle, it is an ordinary function.
#[macro_export]
macro_rules! stub {
    (room = $room:expr; $(#[$attribute:meta])* $visibility:vis extern "C" fn $($rest:tt)*) => {
        $crate::stub!(@ $room, $(#[$attribute])* [] $visibility fn $($rest)*);
    };
    (room = $room:expr; $(#[$attribute:meta])* $visibility:vis unsafe extern "C" fn $($rest:tt)*) => {
        $crate::stub!(@ $room, $(#[$attribute])* [unsafe] $visibility fn $($rest)*);
    };
    // Anyone can call this rule, so one token decides whether both functions are `unsafe`.
    (
        @ $room:expr, $(#[$attribute:meta])* [$($safety:tt)?] $visibility:vis
        fn $name:ident($($argument:ident: $type:ty),* $(,)?) $(-> $result:ty)? $body:block
    ) => {
        #[inline]
        $(#[$attribute])*
        $visibility $($safety)? extern "C" fn $name($($argument: $type),*) $(-> $result)? {
            const _: () = {
                ::core::assert!($room >= 16 && $room <= 65_000, "a stub's room is 16 to 65,000 bytes");
                ::core::assert!(::core::stringify!($name).len() <= 255, "a stub's name has at most 255 bytes");
            };
            $($safety)? extern "C" fn __fallback($($argument: $type),*) $(-> $result)? $body
            // A pointer's type cannot say `impl Trait`, which would differ between stub and fallback.
            const _: unsafe extern "C" fn($($type),*) $(-> $result)? = __fallback;
            $crate::__stub_around!(__stub, $name, $room, __fallback, ($($argument: $type),*) $(-> $result)?);
            // SAFETY: the stub reaches the fallback, which has this function's contract, with every
            // argument as it came: the register that takes the guard's address carries none.
            #[allow(unused_unsafe)]
            unsafe { __stub($($argument),*) }
        }
    };
}
