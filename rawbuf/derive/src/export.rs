//! `Export`, which describes a type's layout for other languages.

use proc_macro2::{TokenStream, TokenTree};
use quote::quote;
use syn::ext::IdentExt;
use syn::{Attribute, Data, DeriveInput, Error, Fields, Member, Meta, Result, Type, parse_quote};

use crate::attributes::Options;

/// Returns the words in the type's `repr` attributes.
fn representation(input: &DeriveInput) -> Vec<String> {
    let lists = input.attrs.iter().filter(|attribute| attribute.path().is_ident("repr"));
    let tokens = lists
        .filter_map(|attribute| attribute.meta.require_list().ok())
        .flat_map(|list| list.tokens.clone());
    tokens
        .filter(|token| matches!(token, TokenTree::Ident(_)))
        .map(|word| word.to_string())
        .collect()
}

fn docs(attributes: &[Attribute]) -> TokenStream {
    let lines = attributes.iter().filter_map(|attribute| match &attribute.meta {
        Meta::NameValue(pair) if pair.path.is_ident("doc") => Some(&pair.value),
        _ => None,
    });
    quote!(::core::concat!(#(#lines, "\n"),*))
}

/// `c_char` is an alias of a number, so only its name tells that it is text.
fn with_characters(ty: &Type, export: &TokenStream) -> Type {
    let mut ty = ty.clone();
    match &mut ty {
        Type::Array(array) => *array.elem = with_characters(&array.elem, export),
        Type::Ptr(pointer) => *pointer.elem = with_characters(&pointer.elem, export),
        Type::Group(group) => *group.elem = with_characters(&group.elem, export),
        Type::Path(path)
            if path.path.segments.last().is_some_and(|last| last.ident == "c_char") =>
        {
            return parse_quote!(#export::__Character<#path>);
        }
        _ => {}
    }
    ty
}

pub fn expand(input: &DeriveInput) -> Result<TokenStream> {
    let rawbuf = Options::parse("export", &input.attrs, &["crate"])?.rawbuf();
    let (export, ident, words) = (quote!(#rawbuf::export), &input.ident, representation(input));
    let has = |word: &str| words.iter().any(|own| own == word);
    let refusal = |why: &str| Err(Error::new(ident.span(), format!("`{ident}` {why}")));
    let shape = match &input.data {
        Data::Union(_) => return refusal("is a union, which cannot be exported"),
        Data::Struct(_) if !has("C") && !has("transparent") => {
            return refusal(
                "needs `#[repr(C)]` or `#[repr(transparent)]`, since Rust may otherwise move its fields",
            );
        }
        Data::Struct(data) => {
            let fields = data.fields.members().zip(&data.fields).map(|(member, field)| {
                let name = match &member {
                    Member::Named(name) => name.unraw().to_string(),
                    Member::Unnamed(index) => format!("_{}", index.index),
                };
                let (docs, ty) = (docs(&field.attrs), with_characters(&field.ty, &export));
                quote!(#export::__Field { name: #name, docs: #docs, offset: ::core::mem::offset_of!(Self, #member), ty: &<#ty as #export::Export>::__DESCRIPTION })
            });
            let is_transparent = has("transparent");
            quote!(#export::__Shape::Struct { fields: &[#(#fields),*], is_transparent: #is_transparent })
        }
        Data::Enum(data) => {
            if let Some(variant) =
                data.variants.iter().find(|variant| !matches!(variant.fields, Fields::Unit))
            {
                return refusal(&format!(
                    "has fields in its variant `{}`, and only an enum without fields can be exported",
                    variant.ident
                ));
            }
            let integer = words.iter().find(|word| word.starts_with(['i', 'u']));
            if has("align") || integer.is_none() && !has("C") {
                return refusal(
                    "needs `#[repr(C)]`, or an integer such as `#[repr(u8)]`, and no `align`",
                );
            }
            let variants = data.variants.iter().map(|variant| {
                let (own, name, docs) = (&variant.ident, variant.ident.unraw().to_string(), docs(&variant.attrs));
                quote!(#export::__Variant { name: #name, docs: #docs, value: Self::#own as ::core::primitive::i128 })
            });
            let is_unsigned = integer.is_some_and(|word| word.starts_with('u'));
            quote!(#export::__Shape::Enum { variants: &[#(#variants),*], is_unsigned: #is_unsigned })
        }
    };
    let mut generics = input.generics.clone();
    generics
        .type_params_mut()
        .for_each(|parameter| parameter.bounds.push(parse_quote!(#export::Export)));
    let ((generics, arguments, bounds), docs) = (generics.split_for_impl(), docs(&input.attrs));
    Ok(quote! {
        #[automatically_derived]
        impl #generics #export::Export for #ident #arguments #bounds {
            const __DESCRIPTION: #export::__Description = #export::__Description::of::<Self>(#docs, #shape);
        }
    })
}
