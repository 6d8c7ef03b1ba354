//! `FromNative` and `ToNative`, field by field.

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Data, DeriveInput, Error, Member, Result, Type, parse_quote};

use crate::attributes::Options;

struct Field<'a> {
    own: Member,
    native: Member,
    ty: &'a Type,
    options: Options,
}

struct Mapping<'a> {
    marshal: TokenStream,
    native: Type,
    error: Type,
    rest: Option<TokenStream>,
    fields: Vec<Field<'a>>,
}

impl<'a> Mapping<'a> {
    fn parse(input: &'a DeriveInput) -> Result<Self> {
        let options = Options::parse("native", &input.attrs, &["of", "rest", "error", "crate"])?;
        let Data::Struct(data) = &input.data else {
            return Err(Error::new(
                input.ident.span(),
                "only a struct can derive this; implement the trait by hand",
            ));
        };
        let field = |(own, field): (Member, &'a syn::Field)| {
            let options =
                Options::parse("native", &field.attrs, &["name", "count", "pointers", "skip"])?;
            if options.pointers && options.count.is_none() {
                return Err(Error::new_spanned(
                    field,
                    "`pointers` needs `count`, the field that has their number",
                ));
            }
            Ok(Field {
                native: options.name.clone().unwrap_or(own.clone()),
                own,
                ty: &field.ty,
                options,
            })
        };
        let rawbuf = options.rawbuf();
        Ok(Self {
            marshal: quote!(#rawbuf::marshal),
            native: options.of.ok_or_else(|| {
                Error::new(
                    input.ident.span(),
                    "name the native struct, with `#[native(of = NAME)]`",
                )
            })?,
            error: options.error.unwrap_or_else(|| parse_quote!(#rawbuf::Error)),
            rest: options.rest.map(|rest| quote!(..#rest)),
            fields: data.fields.members().zip(&data.fields).map(field).collect::<Result<_>>()?,
        })
    }
}

fn text(member: &Member) -> String {
    member.to_token_stream().to_string()
}

pub fn from_native(input: &DeriveInput) -> Result<TokenStream> {
    let Mapping { marshal, native, error, fields, .. } = Mapping::parse(input)?;
    let source = quote!(native);
    let values = fields.iter().map(|Field { own, native: name, ty, options }| {
        // The braces copy the field, since one of a packed struct cannot be borrowed.
        let (field, pointers) = (quote!(&{ #source.#name }), options.pointers);
        let value = match &options.count {
            _ if options.skip => return quote_spanned!(ty.span()=> #own: ::core::default::Default::default()),
            Some(count) => {
                let shown = text(count);
                quote_spanned!(ty.span()=> <#ty as #marshal::__counted::FromCounted<_, #pointers>>::from_counted(#field, #marshal::__counted::count(#shown, #source.#count)?))
            }
            None => quote_spanned!(ty.span()=> <#ty as #marshal::FromNative<_>>::from_native(#field)),
        };
        quote!(#own: #value?)
    });
    let (ident, (generics, arguments, bounds)) = (&input.ident, input.generics.split_for_impl());
    Ok(quote! {
        #[automatically_derived]
        impl #generics #marshal::FromNative<#native> for #ident #arguments #bounds {
            type Error = #error;

            #[allow(unused_unsafe, unused_variables)]
            unsafe fn from_native(#source: &#native) -> ::core::result::Result<Self, #error> {
                // SAFETY: the caller vouches that the struct's pointers and counts describe live memory.
                ::core::result::Result::Ok(unsafe { Self { #(#values,)* } })
            }
        }
    })
}

pub fn to_native(input: &DeriveInput) -> Result<TokenStream> {
    let Mapping { marshal, native, error, rest, fields } = Mapping::parse(input)?;
    let (this, arena) = (quote!(self), quote!(arena));
    let (mut statements, mut values, mut counts) =
        (Vec::new(), Vec::new(), Vec::<(&Member, Vec<TokenStream>)>::new());
    for (index, Field { own, native: name, ty, options }) in
        fields.iter().filter(|field| !field.options.skip).enumerate()
    {
        let Some(count) = &options.count else {
            values.push(quote_spanned!(ty.span()=> #name: #marshal::ToNative::to_native(&#this.#own, #arena)?));
            continue;
        };
        let (counted, pointers, shown) =
            (format_ident!("__counted_{index}"), options.pointers, text(own));
        statements.push(quote_spanned!(ty.span()=> let #counted = #marshal::__counted::ToCounted::<_, #pointers>::to_counted(&#this.#own, #arena)?;));
        values.push(quote!(#name: #counted.0));
        let len = quote!((#shown, #counted.1));
        match counts.iter_mut().find(|(known, _)| text(known) == text(count)) {
            Some((_, lens)) => lens.push(len),
            None => counts.push((count, vec![len])),
        }
    }
    for (count, lens) in counts {
        let shown = text(count);
        values.push(quote!(#count: #marshal::__counted::count(#shown, #marshal::__counted::common_len(&[#(#lens),*])?)?));
    }
    let Type::Path(path) = &native else {
        return Err(Error::new_spanned(native, "this must name a struct"));
    };
    let mut path = path.path.clone();
    path.segments.iter_mut().for_each(|segment| segment.arguments = syn::PathArguments::None);
    let (ident, (generics, arguments, bounds)) = (&input.ident, input.generics.split_for_impl());
    Ok(quote! {
        #[automatically_derived]
        impl #generics #marshal::ToNative<#native> for #ident #arguments #bounds {
            type Error = #error;

            #[allow(unused_variables, clippy::init_numbered_fields, clippy::needless_update)]
            fn to_native(&#this, #arena: &mut #marshal::Arena) -> ::core::result::Result<#native, #error> {
                #(#statements)*
                ::core::result::Result::Ok(#path { #(#values,)* #rest })
            }
        }
    })
}
