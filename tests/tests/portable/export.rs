//! What `export` prints and refuses, without the other languages' tools.

#![allow(dead_code, reason = "the types are only described")]

use std::ffi::c_char;
use std::marker::PhantomData;

use rawbuf::export::{Declarations, Export};
use rawbuf_tests::assert_mentions;

use super::compile_fail::check_errors;

#[derive(Export)]
#[repr(u8)]
enum Kind {
    /// It ends */ early, or <b> not.
    None,
    Rock = 200,
}

#[derive(Export)]
#[repr(transparent)]
struct Handle(u32, PhantomData<String>);

#[derive(Export)]
#[repr(C)]
struct Pair<T, const N: usize>(T, [T; N]);

/// A node.
#[derive(Export)]
#[repr(C)]
struct Node {
    class: Kind,
    r#type: Handle,
    name: [c_char; 6],
    is_lit: bool,
    next: *const Node,
    corners: *const [f32; 3],
    pair: Pair<i16, 2>,
}

macro_rules! fingerprint {
    (#[$repr:meta] $($definition:tt)*) => {{
        #[derive(Export)]
        #[$repr]
        $($definition)*
        T::FINGERPRINT
    }};
}

#[test]
fn each_language_gets_its_own_names_and_comments() {
    let mut all = Declarations::new();
    all.add::<Node>().add::<Kind>();
    let c = [
        "Kind class_;",
        "Handle type;",
        "char name[6];",
        "Node const *next;",
        "float const (*corners)[3];",
        "Pair_i16_2 pair;",
        "ends * / early",
    ];
    assert_mentions(&all.c().unwrap(), &c);
    assert_mentions(
        &all.csharp().unwrap(),
        &["public Kind @class;", "public nint next;", "enum Kind : byte", "&lt;b&gt;"],
    );
    assert_mentions(
        &all.python().unwrap(),
        &["(\"class\", \"<u1\", 0, 1)", "\"S6\"", "None_ = 0", "# A node.\nNode = "],
    );
}

#[test]
fn a_fingerprint_changes_with_the_layout_and_with_nothing_else() {
    let all = [
        fingerprint!(
            #[repr(C)]
            struct T {
                a: u32,
                b: u32,
            }
        ),
        fingerprint!(
            #[repr(C)]
            struct T {
                b: u32,
                a: u32,
            }
        ),
        fingerprint!(
            #[repr(C)]
            struct T {
                a: u32,
                b: f32,
            }
        ),
        fingerprint!(
            #[repr(C)]
            struct T {
                a: u32,
                b: i32,
            }
        ),
        fingerprint!(
            #[repr(C)]
            struct T {
                a: u32,
                b: [u16; 2],
            }
        ),
        fingerprint!(
            #[repr(C)]
            struct T {
                a: u32,
                b: u16,
            }
        ),
        fingerprint!(
            #[repr(C, packed)]
            struct T {
                a: u32,
                b: u32,
            }
        ),
        fingerprint!(
            #[repr(C, align(8))]
            struct T {
                a: u32,
                b: u32,
            }
        ),
        fingerprint!(
            #[repr(u8)]
            enum T {
                A,
                B,
            }
        ),
        fingerprint!(
            #[repr(u8)]
            enum T {
                B,
                A,
            }
        ),
        fingerprint!(
            #[repr(u16)]
            enum T {
                A,
                B,
            }
        ),
    ];
    assert_eq!(std::collections::BTreeSet::from(all).len(), all.len());
    assert_eq!(
        fingerprint!(
            #[repr(C)]
            struct T {
                /** Noted. */
                a: Handle,
                b: u32,
                c: (),
            }
        ),
        all[0]
    );
}

/// Files store fingerprints, so these may never change.
#[test]
#[cfg(all(target_endian = "little", target_pointer_width = "64"))]
fn stored_fingerprints_stay() {
    assert_eq!(
        [Node::FINGERPRINT, Kind::FINGERPRINT],
        [0x08d1_9327_7549_fb43, 0x12d7_7175_114d_575c]
    );
}

#[test]
fn what_a_language_lacks_is_refused_by_name() {
    #[derive(Export)]
    #[repr(C)]
    struct Wide {
        sum: [u128; 2],
    }
    #[derive(Export)]
    #[repr(C)]
    struct Empty {}
    #[derive(Export)]
    #[repr(C)]
    struct Kind(u8, super::export::Kind);

    let wide = Declarations::new().add::<Wide>().clone();
    assert_eq!(
        wide.c().unwrap_err().to_string(),
        "cannot write `Wide.sum` in C, which has no standard integer of 128 bits"
    );
    assert_mentions(&wide.python().unwrap_err().to_string(), &["`Wide.sum` in numpy"]);
    assert_mentions(&wide.csharp().unwrap(), &["UInt128"]);
    assert_mentions(
        &Declarations::new().add::<Empty>().csharp().unwrap_err().to_string(),
        &["`Empty` in C#"],
    );
    assert_mentions(
        &Declarations::new().add::<Kind>().c().unwrap_err().to_string(),
        &["export::Kind` would both be named `Kind`"],
    );
}

#[test]
fn a_pointer_may_lead_back_or_to_an_opaque_type() {
    #[derive(Export)]
    #[repr(transparent)]
    struct Link(*mut [Link; 2]);
    #[derive(Export)]
    #[repr(C)]
    struct Opaque([u8; 0]);
    #[derive(Export)]
    #[repr(C)]
    struct Holder(Link, *const *mut Opaque);

    assert_mentions(
        &Declarations::new().add::<Holder>().c().unwrap(),
        &["typedef void *(*Link)[2];", "void *const *_1;"],
    );
}

#[test]
fn what_has_no_fixed_layout_does_not_compile() {
    check_errors(
        "export",
        "use rawbuf::export::Export; use rawbuf::marshal::*; #[derive(Clone, Copy)] struct N { count: u32, items: *mut u8 }",
        &[
            ("#[derive(Export)] struct A(u8, u32);", &["`A` needs `#[repr(C)]`"]),
            ("#[derive(Export)] enum A { B }", &["`A` needs `#[repr(C)]`, or an integer"]),
            ("#[derive(Export)] #[repr(u8)] enum A { B(u8) }", &["its variant `B`"]),
            ("#[derive(Export)] #[repr(C)] union A { b: u8 }", &["is a union"]),
            ("#[derive(Export)] #[repr(C)] struct A { b: Vec<u8> }", &["`Vec<u8>` has no layout"]),
            ("#[derive(FromNative)] struct A { count: u32 }", &["#[native(of = NAME)]"]),
            ("#[derive(FromNative)] #[native(of = N)] struct A { items: Vec<u8> }", &["E0277"]),
            (
                "#[derive(ToNative)] #[native(of = N)] struct A { count: u32 }",
                &["missing field `items`"],
            ),
            (
                "#[derive(ToNative)] #[native(of = N)] struct A { count: u32, #[native(count = count)] items: Vec<u8> }",
                &["more than once"],
            ),
            (
                "#[forbid(unsafe_code)] mod a { #[derive(super::ToNative)] #[native(of = super::N)] struct A { #[native(count = count)] items: Vec<u8> } }",
                &[],
            ),
        ],
    );
}

#[test]
fn a_generic_argument_becomes_part_of_an_identifier() {
    #[derive(Export)]
    #[repr(C)]
    struct View<'a, const MARK: char>(u8, std::marker::PhantomData<&'a u8>);

    let header = Declarations::new().add::<View<'_, '"'>>().add::<View<'_, 'a'>>().c().unwrap();
    assert_mentions(&header, &["struct View_x22 {", "struct View_a {"]);
}
