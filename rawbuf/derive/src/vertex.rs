//! `#[derive(Vertex)]`. The output only lists the fields; the library works out the attributes.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Data, DeriveInput, Error, Fields, Member, Result};

use crate::attributes::Options;

pub fn expand(input: &DeriveInput) -> Result<TokenStream> {
    let ident = &input.ident;
    let (Data::Struct(data), true) = (&input.data, input.generics.params.is_empty()) else {
        return Err(Error::new(ident.span(), "a vertex is a struct without generic parameters"));
    };
    let options = Options::parse("vertex", &input.attrs, &["pod", "crate"])?;
    let rawbuf = options.rawbuf();
    let private = quote!(#rawbuf::gpu::__private);
    let mut fields = Vec::new();
    for (field, member) in data.fields.iter().zip(data.fields.members()) {
        let (ty, own) =
            (&field.ty, Options::parse("vertex", &field.attrs, &["location", "format", "skip"])?);
        if own.skip {
            continue;
        }
        let name = match &member {
            Member::Named(name) => name.unraw().to_string(),
            Member::Unnamed(index) => format!("_{}", index.index),
        };
        let location = match own.location {
            Some(location) => quote!(::core::option::Option::Some(#location)),
            None => quote!(::core::option::Option::None),
        };
        let format = match own.format {
            Some(format) => quote!(Given(#rawbuf::gpu::VertexFormat::#format)),
            None => {
                quote_spanned!(ty.span()=> Memory(<#ty as #rawbuf::gpu::GpuData>::__MEMORY.numbers()))
            }
        };
        fields.push(quote!(#private::VertexField {
            name: #name,
            location: #location,
            format: #private::FormatSource::#format,
            offset: ::core::mem::offset_of!(#ident, #member),
            size: ::core::mem::size_of::<#ty>(),
        }));
    }
    let pod = options.pod.then(|| implement_pod(input, &data.fields)).transpose()?;
    Ok(quote! {
        const _: () = {
            const __FIELDS: &[#private::VertexField] = &[#(#fields),*];
            const __ATTRIBUTES: [#rawbuf::gpu::VertexAttribute; #private::count_attributes(__FIELDS)] =
                #private::attributes(__FIELDS, ::core::mem::size_of::<#ident>());

            #[automatically_derived]
            impl #rawbuf::gpu::Vertex for #ident {
                const ATTRIBUTES: &'static [#rawbuf::gpu::VertexAttribute] = &__ATTRIBUTES;
            }

            #pod
        };
    })
}

/// The implementations are sound because the constants compile only if these are all the fields, each
/// is `Pod`, and together they are as large as the struct, which then has no padding. The path is fixed,
/// since one that the user chose could name another trait as `Pod`.
fn implement_pod(input: &DeriveInput, fields: &Fields) -> Result<TokenStream> {
    let (ident, members) = (&input.ident, Vec::from_iter(fields.members()));
    let reprs = input.attrs.iter().filter(|attribute| attribute.path().is_ident("repr"));
    let mut words =
        reprs.filter_map(|repr| repr.meta.require_list().ok()).flat_map(|list| list.tokens.clone());
    if !words.any(|word| ["C", "transparent"].contains(&&*word.to_string())) {
        return Err(Error::new(
            ident.span(),
            "`pod` needs #[repr(C)], which fixes the order of the fields",
        ));
    }
    let message = format!(
        "`{}` has padding, so it cannot be `Pod`; fill the gaps with #[vertex(skip)] fields",
        ident.unraw()
    );
    // The types come from the fields themselves, since a macro in a type could expand differently here.
    // Behind a pointer, no type is coerced to another.
    Ok(quote! {
        const fn __size_of<__T: ::rawbuf::bytemuck::Pod>(_: fn(&#ident) -> *const __T) -> ::core::primitive::usize {
            ::core::mem::size_of::<__T>()
        }
        const _: fn(#ident) = |#ident { #(#members: _),* }| ();
        const _: () = ::core::assert!(0 #(+ __size_of(|vertex| &raw const vertex.#members))* == ::core::mem::size_of::<#ident>(), #message);

        #[automatically_derived]
        unsafe impl ::rawbuf::bytemuck::Zeroable for #ident {}
        #[automatically_derived]
        unsafe impl ::rawbuf::bytemuck::Pod for #ident {}
    })
}
