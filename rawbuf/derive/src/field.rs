//! One field of a struct that derives `GpuData`, and the conversion that it may have.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Generics, Member, Path, Type, WherePredicate, parse_quote};

use crate::attributes::Options;

pub struct Field<'a> {
    pub member: Member,
    pub ty: &'a Type,
    pub options: Options,
}

impl Field<'_> {
    pub fn shape(&self, rawbuf: &Path) -> TokenStream {
        let ty = self.options.laid_out_as.as_ref().unwrap_or(self.ty);
        quote_spanned!(ty.span()=> <#ty as #rawbuf::gpu::GpuData>::SHAPE)
    }

    /// Returns a reference to what is encoded for the field.
    pub fn value(&self, rawbuf: &Path) -> TokenStream {
        // `self` is quoted outside the field's span, where it would not resolve if a macro wrote the
        // struct.
        let (this, Self { member, ty, options }) = (quote!(self), self);
        match (&options.laid_out_as, &options.with) {
            (Some(own), Some(with)) => {
                // With the field's span, clippy would blame the user where nothing is converted.
                quote!(&<#own as ::core::convert::From<_>>::from(#with(&#this.#member)))
            }
            (Some(own), None) => {
                quote_spanned!(ty.span()=> &#rawbuf::gpu::__private::As::<#own, _>::new(&#this.#member))
            }
            (None, _) => quote_spanned!(ty.span()=> &#this.#member),
        }
    }

    /// Returns the type that is decoded for the field, and what takes the field's value out of it.
    pub fn decoded(&self, rawbuf: &Path) -> (TokenStream, TokenStream) {
        let ty = self.ty;
        match &self.options.laid_out_as {
            Some(own) => (quote!(#rawbuf::gpu::__private::Decoded<#own, #ty>), quote!(.0)),
            None => (quote!(#ty), quote!()),
        }
    }
}

fn with_bounds(generics: &Generics, bounds: impl Iterator<Item = WherePredicate>) -> Generics {
    let mut generics = generics.clone();
    generics.make_where_clause().predicates.extend(bounds);
    generics
}

/// Returns `generics` with the bounds that `GpuData` needs.
pub fn data_generics(generics: &Generics, rawbuf: &Path, fields: &[Field<'_>]) -> Generics {
    // Without type parameters, a wrong field is best reported at the field, by its use.
    if generics.type_params().next().is_none() {
        return generics.clone();
    }
    let bounds = fields.iter().map(|Field { ty, options, .. }| {
        match (&options.laid_out_as, &options.with) {
            (Some(own), None) => parse_quote!(#own: #rawbuf::gpu::__private::EncodeFrom<#ty>),
            (Some(own), Some(_)) => parse_quote!(#own: #rawbuf::gpu::GpuData),
            (None, _) => parse_quote!(#ty: #rawbuf::gpu::GpuData),
        }
    });
    with_bounds(generics, bounds)
}

/// Implements `GpuRead`. `start` comes first in its function, and `decode` gives the expression that
/// reads a field, from its index and the type that is decoded.
pub fn implement_read(
    input: &syn::DeriveInput,
    rawbuf: &Path,
    (fields, skipped): (&[Field<'_>], &[Field<'_>]),
    start: TokenStream,
    decode: impl Fn(usize, TokenStream) -> TokenStream,
) -> TokenStream {
    if fields.iter().any(|field| field.options.with.is_some()) {
        return TokenStream::new();
    }
    // With `for<>`, a bound that does not hold leaves the trait out, where a plain one is an error.
    let readable = fields.iter().map(|field| {
        let (ty, _) = field.decoded(rawbuf);
        parse_quote!(for<'__any> #ty: #rawbuf::gpu::GpuRead)
    });
    let defaults = skipped
        .iter()
        .map(|Field { ty, .. }| parse_quote!(for<'__any> #ty: ::core::default::Default));
    let generics =
        with_bounds(&data_generics(&input.generics, rawbuf, fields), readable.chain(defaults));
    let (parameters, arguments, bounds) = generics.split_for_impl();
    let (ident, source) = (&input.ident, source());
    let decoded = fields.iter().enumerate().map(|(index, field)| {
        let (member, (ty, unwrap)) = (&field.member, field.decoded(rawbuf));
        let value = decode(index, ty);
        // A `?` for each field makes the compiler check this function more slowly.
        quote!(#member: match #value {
            ::core::result::Result::Ok(__value) => __value #unwrap,
            ::core::result::Result::Err(__error) => return ::core::result::Result::Err(__error),
        },)
    });
    let defaulted = skipped
        .iter()
        .map(|Field { member, .. }| quote!(#member: ::core::default::Default::default(),));
    quote! {
        #[automatically_derived]
        impl #parameters #rawbuf::gpu::GpuRead for #ident #arguments #bounds {
            #[inline]
            fn decode<__Rule: #rawbuf::gpu::Rule>(#source: #rawbuf::gpu::Decoder<'_>) -> ::core::result::Result<Self, #rawbuf::Error> {
                #start
                ::core::result::Result::Ok(Self { #(#decoded)* #(#defaulted)* })
            }
        }
    }
}

/// The name of the decoder in a derived `decode`.
pub fn source() -> syn::Ident {
    syn::Ident::new("source", proc_macro2::Span::mixed_site())
}

/// The name of the encoder in a derived `encode`.
pub fn out() -> syn::Ident {
    syn::Ident::new("out", proc_macro2::Span::mixed_site())
}
