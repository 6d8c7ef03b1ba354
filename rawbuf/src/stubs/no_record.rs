//! A target without stubs.

#[doc(hidden)]
#[macro_export]
macro_rules! __stub_around {
    ($stub:ident, $name:ident, $room:expr, $fallback:ident, $($signature:tt)*) => {
        let $stub = $fallback;
    };
}
