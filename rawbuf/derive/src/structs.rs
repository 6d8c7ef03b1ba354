//! Structs. The output only lists the fields; the layout rules live in the library.

use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{
    DeriveInput, Error, Fields, Generics, Member, Path, Result, Type, WherePredicate, parse_quote,
};

use crate::attributes::Options;

struct Field<'a> {
    member: Member,
    ty: &'a Type,
    options: Options,
}

pub fn expand(input: &DeriveInput, fields: &Fields) -> Result<TokenStream> {
    let options = Options::parse(&input.attrs, &["align", "crate"])?;
    let rawbuf = options.rawbuf();
    let mut all = Vec::new();
    for (field, member) in fields.iter().zip(fields.members()) {
        all.push(Field {
            member,
            ty: &field.ty,
            options: Options::parse(&field.attrs, &["skip", "offset", "align", "size"])?,
        });
    }
    let (skipped, laid_out): (Vec<_>, Vec<_>) =
        all.into_iter().partition(|field| field.options.skip);
    if laid_out.is_empty() {
        return Err(Error::new(
            input.ident.span(),
            "a shader struct needs a field that is not skipped",
        ));
    }
    let data = implement_data(input, &rawbuf, &options, &laid_out);
    let read = implement_read(input, &rawbuf, &laid_out, &skipped);
    Ok(quote!(#data #read))
}

fn with_bounds(generics: &Generics, bounds: impl Iterator<Item = WherePredicate>) -> Generics {
    let mut generics = generics.clone();
    generics.make_where_clause().predicates.extend(bounds);
    generics
}

fn data_bounds<'a>(
    input: &DeriveInput,
    rawbuf: &'a Path,
    fields: &'a [Field<'_>],
) -> impl Iterator<Item = WherePredicate> + 'a {
    // Without type parameters, a wrong field is best reported at the field, by its use.
    let is_generic = input.generics.type_params().next().is_some();
    fields
        .iter()
        .filter(move |_| is_generic)
        .map(move |Field { ty, .. }| parse_quote!(#ty: #rawbuf::gpu::GpuData))
}

fn describe(rawbuf: &Path, field: &Field<'_>, struct_align: Option<&syn::Expr>) -> TokenStream {
    let name = match &field.member {
        Member::Named(name) => name.unraw().to_string(),
        Member::Unnamed(index) => format!("_{}", index.index),
    };
    let Options { offset, align, size, .. } = &field.options;
    let align = match (align.as_ref(), struct_align) {
        (Some(own), Some(outer)) => Some(quote!(if (#own) > (#outer) { #own } else { #outer })),
        (own, outer) => own.or(outer).map(|align| quote!(#align)),
    };
    let (offset, align, size, ty) = (offset.iter(), align.iter(), size.iter(), field.ty);
    let shape = quote_spanned!(ty.span()=> &<#ty as #rawbuf::gpu::GpuData>::SHAPE);
    quote!(#rawbuf::gpu::__private::Field(#name, #shape, #rawbuf::gpu::Placement::NATURAL #(.offset(#offset))* #(.align(#align))* #(.size(#size))*))
}

fn implement_data(
    input: &DeriveInput,
    rawbuf: &Path,
    options: &Options,
    fields: &[Field<'_>],
) -> TokenStream {
    let generics = with_bounds(&input.generics, data_bounds(input, rawbuf, fields));
    let (parameters, arguments, bounds) = generics.split_for_impl();
    let (ident, name) = (&input.ident, input.ident.unraw().to_string());
    // The struct's `align` option goes on its first field, which raises the alignment of the whole
    // struct.
    let described = fields.iter().enumerate().map(|(index, field)| {
        let align = if index == 0 { options.align.as_ref() } else { None };
        describe(rawbuf, field, align)
    });
    let out = syn::Ident::new("out", Span::mixed_site());
    // `self` is quoted outside the fields' spans, where it would not resolve if a macro wrote the
    // struct.
    let this = quote!(self);
    let encoded = fields.iter().enumerate().map(|(index, Field { member, ty, .. })| quote_spanned!(ty.span()=> #out.field::<#index>(&#this.#member);));
    let last = fields.last().map(|Field { member, ty, .. }| quote_spanned!(ty.span()=> #rawbuf::gpu::GpuData::runtime_len(&#this.#member)));
    quote! {
        #[automatically_derived]
        impl #parameters #rawbuf::gpu::GpuData for #ident #arguments #bounds {
            const SHAPE: #rawbuf::gpu::Shape = #rawbuf::gpu::__private::structure(#name, &[#(#described),*]);

            #[inline(always)]
            fn encode<__Rule: #rawbuf::gpu::Rule>(&self, #out: #rawbuf::gpu::Encoder<'_>) {
                let mut #out = #rawbuf::gpu::__private::StructEncoder::<__Rule, Self>::new(#out);
                #(#encoded)*
            }

            #[inline(always)]
            fn runtime_len(&self) -> usize {
                #last
            }
        }
    }
}

fn implement_read(
    input: &DeriveInput,
    rawbuf: &Path,
    fields: &[Field<'_>],
    skipped: &[Field<'_>],
) -> TokenStream {
    // With `for<>`, a bound that does not hold leaves the trait out, where a plain one is an error.
    let readable =
        fields.iter().map(|Field { ty, .. }| parse_quote!(for<'__any> #ty: #rawbuf::gpu::GpuRead));
    let defaults = skipped
        .iter()
        .map(|Field { ty, .. }| parse_quote!(for<'__any> #ty: ::core::default::Default));
    let generics = with_bounds(&input.generics, readable.chain(defaults));
    let (parameters, arguments, bounds) = generics.split_for_impl();
    let ident = &input.ident;
    let source = syn::Ident::new("source", Span::mixed_site());
    let decoded = fields
        .iter()
        .enumerate()
        .map(|(index, Field { member, .. })| quote!(#member: #source.field::<#index, _>()?,));
    let defaulted = skipped
        .iter()
        .map(|Field { member, .. }| quote!(#member: ::core::default::Default::default(),));
    quote! {
        #[automatically_derived]
        impl #parameters #rawbuf::gpu::GpuRead for #ident #arguments #bounds {
            #[inline]
            fn decode<__Rule: #rawbuf::gpu::Rule>(#source: #rawbuf::gpu::Decoder<'_>) -> ::core::result::Result<Self, #rawbuf::Error> {
                let #source = #rawbuf::gpu::__private::StructDecoder::<__Rule, Self>::new(#source);
                ::core::result::Result::Ok(Self { #(#decoded)* #(#defaulted)* })
            }
        }
    }
}
