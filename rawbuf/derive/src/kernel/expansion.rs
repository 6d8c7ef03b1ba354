//! What a kernel becomes.
//!
//! Its body is a closure, once for each level, since a method cannot get functions beside it and a
//! nested function cannot name its generics. A *variant* is a generic function with the level's features,
//! into which that closure is inlined. The arguments stay parameters, so that the compiler still knows
//! which of them cannot overlap. The body is never inside the `unsafe` that is written here.

use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote};
use syn::{Result, Visibility};

use super::function::Function;
use super::options::Options;
use super::record;

const V3_FEATURES: &str = "avx2,bmi1,bmi2,cmpxchg16b,f16c,fma,lzcnt,movbe,popcnt";
const V4_FEATURES: &str = "avx512f,avx512bw,avx512cd,avx512dq,avx512vl";

// The roles of records. A wide variant's is the code of its level, and a baseline's has that added.
const BASELINE: u8 = 0x10;
const PROBE: u8 = 0x20;

pub fn expand(arguments: TokenStream, item: TokenStream) -> Result<TokenStream> {
    let options = Options::parse(arguments)?;
    let function: Function = syn::parse2(item)?;
    let Function { attributes, visibility, signature, arguments, patterns, body } = &function;
    let (rawbuf, output) = (&options.rawbuf, &signature.output);
    let private = quote!(#rawbuf::kernel::__private);
    let closure = |level: TokenStream| {
        quote!(#[inline(always)] |#(#patterns),*| #output {
            #[allow(dead_code)]
            const __RAWBUF_KERNEL_LEVEL: #rawbuf::Cpu = #level;
            #body
        })
    };
    let top = options.top;
    let baseline = closure(quote!(#private::baseline()));
    let wide = (3..=top).map(|code| {
        let level = format_ident!("X86_64V{code}");
        closure(quote!(#rawbuf::Cpu::#level))
    });
    let Helpers { variants, plain } =
        Helpers::new(&options, &signature.ident, arguments.len(), &private);

    // A kernel that calls this one must see the dispatch, to remove it. A public one is left to its
    // author, since inlining would compile it with each user's profile.
    let is_inlined = !matches!(visibility, Visibility::Public(_))
        && !attributes.iter().any(|attribute| {
            ["inline", "unsafe", "no_mangle", "export_name"]
                .iter()
                .any(|name| attribute.path().is_ident(name))
        });
    let inline = is_inlined.then(|| quote!(#[inline]));
    Ok(quote! {
        #(#attributes)*
        #inline
        #visibility #signature {
            #rawbuf::__with_or_without_levels! {
                { #variants __rawbuf_dispatch(#(#arguments,)* #baseline, #(#wide),*) }
                { #plain __rawbuf_plain(#(#arguments,)* #baseline) }
            }
        }
    })
}

struct Helpers {
    variants: TokenStream,
    plain: TokenStream,
}

impl Helpers {
    fn new(options: &Options, name: &Ident, arity: usize, private: &TokenStream) -> Self {
        let Options { promises, top, .. } = *options;
        let types: Vec<_> = (0..arity).map(|index| format_ident!("__A{index}")).collect();
        let values: Vec<_> = (0..arity).map(|index| format_ident!("__a{index}")).collect();
        let (generics, parameters) = (quote!(<#(#types,)* __R>), quote!(#(#values: #types,)*));
        let (values, body) =
            (quote!(#(#values,)*), quote!(impl ::core::ops::FnOnce(#(#types),*) -> __R));
        let allow = quote!(#[allow(clippy::too_many_arguments, clippy::items_after_statements)]);
        let text = record::text(name);
        let record = |role: TokenStream, text: &[u8]| {
            let assembly = record::assembly(promises, text);
            quote!(unsafe { ::core::arch::asm!(#assembly, role = const #role, options(nomem, nostack, preserves_flags)) };)
        };

        let codes: Vec<u8> = (3..=top).collect();
        let variants: Vec<_> = codes.iter().map(|code| format_ident!("__rawbuf_v{code}")).collect();
        let bodies: Vec<_> = codes.iter().map(|code| format_ident!("__body{code}")).collect();
        let wide = codes.iter().zip(&variants).map(|(&code, variant)| {
            let features =
                if code == 3 { V3_FEATURES.into() } else { format!("{V3_FEATURES},{V4_FEATURES}") };
            let record = record(quote!(#code), &text);
            // The dispatch has just made this test. Here it tells the compiler the level, for the dispatch
            // of any kernel that this one calls. Where this variant is itself inlined, the test and the record go.
            quote! {
                #allow
                #[inline]
                #[target_feature(enable = #features)]
                fn #variant #generics(#parameters __baseline: #body, __body: #body) -> __R {
                    if !#private::chooses(#private::level(), #code, #top) {
                        #record
                        return __rawbuf_baseline(#values __baseline);
                    }
                    __body(#values)
                }
            }
        });
        let (baseline_record, probe_record) =
            (record(quote!(#BASELINE + #private::TARGET), &text), record(quote!(#PROBE), &[]));
        // The checker tells by this loop whether the compiler has tried to vectorize. It never runs.
        let probe = (promises != 0).then(|| {
            quote! {
                #[inline(never)]
                fn __rawbuf_probe<__K>(__items: &mut [u32]) {
                    #probe_record
                    for __item in __items {
                        *__item = __item.wrapping_add(1);
                    }
                }
                if #private::never() {
                    __rawbuf_probe::<__B>(#private::no_items());
                }
            }
        });
        let has_promises = promises != 0;
        let (highest_first, reversed_variants, reversed_bodies) =
            (Vec::from_iter(codes.iter().rev()), variants.iter().rev(), bodies.iter().rev());
        let variants = quote! {
            #allow
            #[inline(never)]
            fn __rawbuf_baseline<#(#types,)* __R, __B: ::core::ops::FnOnce(#(#types),*) -> __R>(#parameters __body: __B) -> __R {
                #baseline_record
                #probe
                __body(#values)
            }

            #(#wide)*

            #allow
            #[cold]
            #[inline(never)]
            fn __rawbuf_first_call #generics(#parameters __baseline: #body, #(#bodies: #body),*) -> __R {
                #private::detect();
                __rawbuf_again(#values __baseline, #(#bodies),*)
            }

            #allow
            #[inline(never)]
            fn __rawbuf_again #generics(#parameters __baseline: #body, #(#bodies: #body),*) -> __R {
                __rawbuf_choose(#private::level(), #values __baseline, #(#bodies),*)
            }

            #allow
            #[inline(always)]
            fn __rawbuf_choose #generics(__level: u32, #parameters __baseline: #body, #(#bodies: #body),*) -> __R {
                #(if const { #private::TARGET < #highest_first } && #private::chooses(__level, #highest_first, #top) {
                    // The level is only ever one that the CPU and the system have.
                    return unsafe { #reversed_variants(#values __baseline, #reversed_bodies) };
                })*
                __rawbuf_baseline(#values __baseline)
            }

            #allow
            #[inline(always)]
            fn __rawbuf_dispatch #generics(#parameters __baseline: #body, #(#bodies: #body),*) -> __R {
                if const { #private::TARGET >= #top } {
                    return if #has_promises { __rawbuf_baseline(#values __baseline) } else { __baseline(#values) };
                }
                match #private::level() {
                    #private::UNKNOWN => __rawbuf_first_call(#values __baseline, #(#bodies),*),
                    __level => __rawbuf_choose(__level, #values __baseline, #(#bodies),*),
                }
            }
        };
        let plain = quote! {
            #allow
            #[inline(always)]
            fn __rawbuf_plain #generics(#parameters __body: #body) -> __R {
                __body(#values)
            }
        };
        Self { variants, plain }
    }
}
