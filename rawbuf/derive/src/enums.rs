//! Fieldless enums, as their discriminants.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{DataEnum, DeriveInput, Error, Fields, Meta, Result};

use crate::attributes::Options;

fn has_signed_repr(input: &DeriveInput) -> bool {
    input.attrs.iter().any(|attribute| match &attribute.meta {
        Meta::List(list) if list.path.is_ident("repr") => list
            .tokens
            .clone()
            .into_iter()
            .any(|token| ["i8", "i16", "i32", "i64", "isize"].contains(&&*token.to_string())),
        _ => false,
    })
}

pub fn expand(input: &DeriveInput, data: &DataEnum) -> Result<TokenStream> {
    let rawbuf = Options::parse("gpu", &input.attrs, &["crate"])?.rawbuf();
    let ident = &input.ident;
    if let Some(variant) =
        data.variants.iter().find(|variant| !matches!(variant.fields, Fields::Unit))
    {
        return Err(Error::new_spanned(
            variant,
            "a shader sees an enum as one integer, so a variant cannot have fields",
        ));
    }
    if data.variants.is_empty() {
        return Err(Error::new(ident.span(), "an enum needs a variant"));
    }
    let integer = if has_signed_repr(input) {
        quote!(::core::primitive::i32)
    } else {
        quote!(::core::primitive::u32)
    };
    // With `align`, four bytes may be a shorter integer and padding.
    let is_plain = !input.attrs.iter().any(|attribute| {
        attribute.path().is_ident("repr") && quote!(#attribute).to_string().contains("align")
    });
    let variants: Vec<_> = data.variants.iter().map(|variant| &variant.ident).collect();
    let too_large = variants.iter().map(|variant| format!("`{ident}::{variant}` does not fit the shader's 32 bits; a negative one needs #[repr(i32)]"));
    Ok(quote! {
        const _: () = {
            #(::core::assert!(#ident::#variants as #integer as i128 == #ident::#variants as i128, #too_large);)*
        };

        #[automatically_derived]
        impl #rawbuf::gpu::GpuData for #ident {
            const SHAPE: #rawbuf::gpu::Shape = <#integer as #rawbuf::gpu::GpuData>::SHAPE;
            const __MEMORY: #rawbuf::gpu::__private::Memory<Self> = if ::core::mem::size_of::<Self>() == 4 && #is_plain {
                #rawbuf::gpu::__private::Memory::holding(<#integer as #rawbuf::gpu::GpuData>::__MEMORY, 0)
            } else {
                #rawbuf::gpu::__private::Memory::UNKNOWN
            };

            #[inline(always)]
            fn encode<__Rule: #rawbuf::gpu::Rule>(&self, __out: #rawbuf::gpu::Encoder<'_>) {
                #rawbuf::gpu::GpuData::encode::<__Rule>(&match self { #(Self::#variants => Self::#variants as #integer,)* }, __out);
            }
        }

        #[automatically_derived]
        impl #rawbuf::gpu::GpuRead for #ident {
            #[inline]
            fn decode<__Rule: #rawbuf::gpu::Rule>(__input: #rawbuf::gpu::Decoder<'_>) -> ::core::result::Result<Self, #rawbuf::Error> {
                match <#integer as #rawbuf::gpu::GpuRead>::decode::<__Rule>(__input)? {
                    #(__value if __value == Self::#variants as #integer => ::core::result::Result::Ok(Self::#variants),)*
                    _ => ::core::result::Result::Err(#rawbuf::gpu::__private::invalid_variant::<Self>(__input)),
                }
            }
        }
    })
}
