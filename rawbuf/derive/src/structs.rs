//! Structs. The output only lists the fields; the layout rules live in the library.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{DeriveInput, Error, Fields, Member, Path, Result};

use crate::attributes::Options;
use crate::field::{Field, data_generics, implement_read, out, source};
use crate::transparent;

pub fn expand(input: &DeriveInput, fields: &Fields) -> Result<TokenStream> {
    let options = Options::parse("gpu", &input.attrs, &["align", "crate", "transparent"])?;
    let rawbuf = options.rawbuf();
    let mut all = Vec::new();
    for (field, member) in fields.iter().zip(fields.members()) {
        all.push(Field {
            member,
            ty: &field.ty,
            options: Options::parse(
                "gpu",
                &field.attrs,
                &["skip", "offset", "align", "size", "as", "with"],
            )?,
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
    if options.transparent {
        return transparent::expand(input, &options, &laid_out, &skipped);
    }
    let data = implement_data(input, &rawbuf, &options, &laid_out);
    let (source, count) = (source(), laid_out.len());
    let start = quote!(let #source = #rawbuf::gpu::__private::StructDecoder::<__Rule, Self, #count>::new(#source););
    let read = implement_read(
        input,
        &rawbuf,
        (&laid_out, &skipped),
        start,
        |index, ty| quote!(#source.field::<#index, #ty>()),
    );
    Ok(quote!(#data #read))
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
    let (offset, align, size, shape) =
        (offset.iter(), align.iter(), size.iter(), field.shape(rawbuf));
    quote!(#rawbuf::gpu::__private::Field(#name, &#shape, #rawbuf::gpu::Placement::NATURAL #(.offset(#offset))* #(.align(#align))* #(.size(#size))*))
}

fn implement_data(
    input: &DeriveInput,
    rawbuf: &Path,
    options: &Options,
    fields: &[Field<'_>],
) -> TokenStream {
    let generics = data_generics(&input.generics, rawbuf, fields);
    let (parameters, arguments, bounds) = generics.split_for_impl();
    let (ident, name) = (&input.ident, input.ident.unraw().to_string());
    // The struct's `align` option goes on its first field, which raises the alignment of the whole
    // struct.
    let described = fields.iter().enumerate().map(|(index, field)| {
        let align = if index == 0 { options.align.as_ref() } else { None };
        describe(rawbuf, field, align)
    });
    let (out, count) = (out(), fields.len());
    let encoded = fields.iter().enumerate().map(|(index, field)| {
        let value = field.value(rawbuf);
        quote_spanned!(field.ty.span()=> #out.field::<#index>(#value);)
    });
    let last = fields.last().map(|field| {
        let value = field.value(rawbuf);
        quote_spanned!(field.ty.span()=> #rawbuf::gpu::GpuData::runtime_len(#value))
    });
    quote! {
        #[automatically_derived]
        impl #parameters #rawbuf::gpu::GpuData for #ident #arguments #bounds {
            const SHAPE: #rawbuf::gpu::Shape = #rawbuf::gpu::__private::structure(#name, &[#(#described),*]);

            #[inline(always)]
            fn encode<__Rule: #rawbuf::gpu::Rule>(&self, #out: #rawbuf::gpu::Encoder<'_>) {
                let mut #out = #rawbuf::gpu::__private::StructEncoder::<__Rule, Self, #count>::new(#out, self);
                #(#encoded)*
            }

            #[inline(always)]
            fn runtime_len(&self) -> usize {
                #last
            }
        }
    }
}
