//! The derive macro of `rawbuf::gpu`. Use it through that crate.

mod attributes;
mod enums;
mod structs;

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
