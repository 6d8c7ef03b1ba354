//! The macros of `rawbuf`. Use them through that crate.

mod attributes;
mod enums;
#[cfg(feature = "export")]
mod export;
mod field;
#[cfg(feature = "kernels")]
mod kernel;
mod native;
mod structs;
mod transparent;
mod vertex;

use proc_macro::TokenStream;
use syn::{Data, DeriveInput, Error};

/// Implements `GpuData` and `GpuRead` for a struct or a fieldless enum.
///
/// | Attribute | On | Effect |
/// |---|---|---|
/// | `#[gpu(skip)]` | a field | leaves it out; it reads back as its `Default` |
/// | `#[gpu(offset = N)]` | a field | puts it at that offset |
/// | `#[gpu(align = N)]` | a field or a struct | raises its alignment |
/// | `#[gpu(size = N)]` | a field | pads it to that size |
/// | `#[gpu(as = Vector<f32, 3>)]` | a field | lays another library's type out as that one, through its conversion into an array |
/// | `#[gpu(as = ..., with = path)]` | a field | the same, through a function that takes a reference; the struct cannot be read back |
/// | `#[gpu(transparent)]` | a struct of one field, or one inside `bitflags!` | gives it the layout of that field |
/// | `#[gpu(crate = path)]` | a struct or an enum | names `rawbuf`, where that is renamed or re-exported |
///
/// A last field of `Vec<T>`, `&[T]` or `Box<[T]>` is a run-time-length array. An enum is a `u32`, or
/// an `i32` if it has a signed `repr`.
#[proc_macro_derive(GpuData, attributes(gpu))]
pub fn derive_gpu_data(input: TokenStream) -> TokenStream {
    let input = syn::parse_macro_input!(input as DeriveInput);
    let expanded = match &input.data {
        Data::Struct(data) => structs::expand(&input, &data.fields),
        Data::Enum(data) => enums::expand(&input, data),
        Data::Union(data) => {
            Err(Error::new(data.union_token.span, "shaders have no unions; use a struct"))
        }
    };
    expanded.unwrap_or_else(Error::into_compile_error).into()
}

/// Implements `Vertex` for a struct, from its layout in memory.
///
/// | Attribute | On | Effect |
/// |---|---|---|
/// | `#[vertex(location = N)]` | a field | sets its location; by default that follows the field before it, from 0 |
/// | `#[vertex(format = Unorm8x4)]` | a field | sets its `VertexFormat`; by default that is the plain one of its type |
/// | `#[vertex(skip)]` | a field | gives it no attribute |
/// | `#[vertex(pod)]` | the struct | also implements bytemuck's `Pod`, if it is `repr(C)` and has no padding; it names `::rawbuf`, whatever `crate` says |
/// | `#[vertex(crate = path)]` | the struct | names `rawbuf`, where that is renamed or re-exported |
///
/// A matrix, or an array of vectors, takes one location for each.
#[proc_macro_derive(Vertex, attributes(vertex))]
pub fn derive_vertex(input: TokenStream) -> TokenStream {
    vertex::expand(&syn::parse_macro_input!(input as DeriveInput))
        .unwrap_or_else(Error::into_compile_error)
        .into()
}

/// Implements `FromNative` for a struct, from the fields of a C library's.
///
/// | Attribute | On | Effect |
/// |---|---|---|
/// | `#[native(of = aiMesh)]` | the struct | names the native struct |
/// | `#[native(rest = Default::default())]` | the struct | for `ToNative`, gives the native fields that it does not list |
/// | `#[native(error = MyError)]` | the struct | sets the error, which must convert from those of the fields |
/// | `#[native(crate = path)]` | the struct | names `rawbuf`, where that is renamed or re-exported |
/// | `#[native(name = mFaces)]` | a field | names the native field, where that differs |
/// | `#[native(count = mNumFaces)]` | a `Vec`, a `String` or an `Option` of one | names the native field that has its length |
/// | `#[native(count = ..., pointers)]` | a `Vec` | its items lie behind an array of pointers |
/// | `#[native(skip)]` | a field | has no native field, and is made by its `Default` |
#[proc_macro_derive(FromNative, attributes(native))]
pub fn derive_from_native(input: TokenStream) -> TokenStream {
    native::from_native(&syn::parse_macro_input!(input as DeriveInput))
        .unwrap_or_else(Error::into_compile_error)
        .into()
}

/// Implements `ToNative` for a struct, with the attributes of [`FromNative`](derive@FromNative).
#[proc_macro_derive(ToNative, attributes(native))]
pub fn derive_to_native(input: TokenStream) -> TokenStream {
    native::to_native(&syn::parse_macro_input!(input as DeriveInput))
        .unwrap_or_else(Error::into_compile_error)
        .into()
}

/// Implements `Export` for a struct that is `repr(C)` or `repr(transparent)`, or for an enum without fields.
///
/// `#[export(crate = path)]` names `rawbuf`, where that is renamed or re-exported.
#[cfg(feature = "export")]
#[proc_macro_derive(Export, attributes(export))]
pub fn derive_export(input: TokenStream) -> TokenStream {
    export::expand(&syn::parse_macro_input!(input as DeriveInput))
        .unwrap_or_else(Error::into_compile_error)
        .into()
}

/// Compiles a function for the baseline, for AVX2 and for AVX-512, and calls the best that the CPU has.
///
/// | Argument | Effect |
/// |---|---|
/// | `vectorized` | promises that each wide variant's loop works at that level's width |
/// | `no_alloc`, `no_panic`, `no_globals` | promise that neither it nor a callee allocates, panics or touches a writable static |
/// | `up_to = "x86-64-v3"` | leaves AVX-512 out |
/// | `crate = path` | names `rawbuf`, where that is renamed or re-exported |
///
/// Promises are checked in the linked program. See the module `rawbuf::kernel`.
#[cfg(feature = "kernels")]
#[proc_macro_attribute]
pub fn kernel(arguments: TokenStream, item: TokenStream) -> TokenStream {
    kernel::expand(arguments.into(), item.clone().into())
        .unwrap_or_else(|error| {
            // The function stays, so that its callers add no errors of their own.
            proc_macro2::TokenStream::from_iter([error.into_compile_error(), item.into()])
        })
        .into()
}
