//! `#[gpu(transparent)]`: a struct with the layout of its one field.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{DeriveInput, Error, Ident, Result, Type, TypePath};

use crate::attributes::Options;
use crate::field::{Field, data_generics, implement_read, out, source};

pub fn expand(
    input: &DeriveInput,
    options: &Options,
    fields: &[Field<'_>],
    skipped: &[Field<'_>],
) -> Result<TokenStream> {
    let refusal = |message| Err(Error::new(input.ident.span(), message));
    let [field] = fields else {
        return refusal("a transparent struct has one field that is not skipped");
    };
    let Options { offset, align, size, .. } = &field.options;
    if [offset, align, size, &options.align].iter().any(|option| option.is_some()) {
        return refusal(
            "a transparent struct has no offset, alignment or size; put that on the field that holds it",
        );
    }
    let (rawbuf, ident, out, source) = (options.rawbuf(), &input.ident, out(), source());
    let (shape, value, read) = match bits_of(field.ty) {
        Some(bits) => {
            let read = quote! {
                #[automatically_derived]
                impl #rawbuf::gpu::GpuRead for #ident {
                    #[inline]
                    fn decode<__Rule: #rawbuf::gpu::Rule>(#source: #rawbuf::gpu::Decoder<'_>) -> ::core::result::Result<Self, #rawbuf::Error> {
                        <#bits as #rawbuf::gpu::GpuRead>::decode::<__Rule>(#source).map(Self::from_bits_retain)
                    }
                }
            };
            (quote!(<#bits as #rawbuf::gpu::GpuData>::SHAPE), quote!(&self.bits()), read)
        }
        None => {
            let decode = |_, ty| quote!(<#ty as #rawbuf::gpu::GpuRead>::decode::<__Rule>(#source));
            let read = implement_read(input, &rawbuf, (fields, skipped), quote!(), decode);
            (field.shape(&rawbuf), field.value(&rawbuf), read)
        }
    };
    // A field that is converted holds other bytes than a shader sees.
    let memory = field.options.laid_out_as.is_none().then(|| {
        let (ty, member) = (field.ty, &field.member);
        let inner = bits_of(ty).map_or(quote!(#ty), |bits| quote!(#bits));
        let offset = if skipped.is_empty() { quote!(0) } else { quote!(::core::mem::offset_of!(Self, #member)) };
        quote!(const __MEMORY: #rawbuf::gpu::__private::Memory<Self> =
            #rawbuf::gpu::__private::Memory::holding(<#inner as #rawbuf::gpu::GpuData>::__MEMORY, #offset);)
    });
    let memory = memory.filter(|_| !may_be_unsized(field.ty, &input.generics));
    let generics = data_generics(&input.generics, &rawbuf, fields);
    let (parameters, arguments, bounds) = generics.split_for_impl();
    Ok(quote! {
        #[automatically_derived]
        impl #parameters #rawbuf::gpu::GpuData for #ident #arguments #bounds {
            const SHAPE: #rawbuf::gpu::Shape = #shape;
            #memory

            #[inline(always)]
            fn encode<__Rule: #rawbuf::gpu::Rule>(&self, #out: #rawbuf::gpu::Encoder<'_>) {
                #rawbuf::gpu::GpuData::encode::<__Rule>(#value, #out);
            }

            #[inline(always)]
            fn runtime_len(&self) -> usize {
                #rawbuf::gpu::GpuData::runtime_len(#value)
            }
        }

        #read
    })
}

/// Only a sized field has an offset that is a constant.
fn may_be_unsized(ty: &Type, generics: &syn::Generics) -> bool {
    let where_clause = &generics.where_clause;
    matches!(ty, Type::Slice(_)) || quote!(#generics #where_clause).to_string().contains('?')
}

/// `bitflags!` gives its struct a field of the type `<Name as PublicFlags>::Internal`. For that, this
/// returns the integer type, which the same trait calls `Primitive`.
fn bits_of(ty: &Type) -> Option<TypePath> {
    let Type::Path(path @ TypePath { qself: Some(_), .. }) = ty else { return None };
    let mut bits = path.clone();
    let mut segments = bits.path.segments.iter_mut().rev();
    let (last, owner) = (segments.next()?, segments.next()?);
    if last.ident != "Internal" || owner.ident != "PublicFlags" {
        return None;
    }
    last.ident = Ident::new("Primitive", last.ident.span());
    drop(segments);
    Some(bits)
}
