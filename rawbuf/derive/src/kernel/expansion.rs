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
    let Function { attributes, visibility, signature, arguments, patterns, statics, body } =
        &function;
    let (rawbuf, output) = (&options.rawbuf, &signature.output);
    let private = quote!(#rawbuf::kernel::__private);
    let closure = |level: TokenStream| {
        quote!(#[inline(always)] |#(#patterns),*| #output {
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
    let helpers = Helpers::new(&options, &signature.ident, arguments.len(), &private);
    let (variants, dispatch, plain) = (helpers.variants(), helpers.dispatch(), helpers.plain());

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
            #(#statics)*
            #rawbuf::__with_or_without_levels! {
                { #variants #dispatch __rawbuf_dispatch(#(#arguments,)* #baseline, #(#wide),*) }
                { #plain __rawbuf_plain(#(#arguments,)* #baseline) }
            }
        }
    })
}

/// Writes the functions inside a kernel. Each takes the kernel's arguments, and then each level's closure.
struct Helpers<'a> {
    options: &'a Options,
    private: &'a TokenStream,
    text: Vec<u8>,
    /// The types of the arguments, and their names.
    types: Vec<Ident>,
    values: Vec<Ident>,
    /// The codes of the levels, from the baseline up, with the types and the names of their closures.
    codes: Vec<u8>,
    body_types: Vec<Ident>,
    bodies: Vec<Ident>,
}

fn variant_name(code: u8) -> Ident {
    format_ident!("__rawbuf_v{code}")
}

impl<'a> Helpers<'a> {
    fn new(options: &'a Options, name: &Ident, arity: usize, private: &'a TokenStream) -> Self {
        let codes: Vec<u8> = [1].into_iter().chain(3..=options.top).collect();
        Self {
            options,
            private,
            text: record::text(name),
            types: (0..arity).map(|index| format_ident!("__A{index}")).collect(),
            values: (0..arity).map(|index| format_ident!("__a{index}")).collect(),
            body_types: codes.iter().map(|code| format_ident!("__B{code}")).collect(),
            bodies: codes.iter().map(|code| format_ident!("__b{code}")).collect(),
            codes,
        }
    }

    fn signature(&self, name: Ident) -> TokenStream {
        let Self { types, values, body_types, bodies, .. } = self;
        let closure = quote!(::core::ops::FnOnce(#(#types),*) -> __R);
        quote! {
            #[allow(clippy::too_many_arguments, clippy::items_after_statements)]
            fn #name<#(#types,)* __R, #(#body_types: #closure),*>(#(#values: #types,)* #(#bodies: #body_types),*) -> __R
        }
    }

    fn call(&self, name: Ident) -> TokenStream {
        let Self { values, bodies, .. } = self;
        quote!(#name(#(#values,)* #(#bodies),*))
    }

    fn record(&self, role: TokenStream, text: &[u8]) -> TokenStream {
        let assembly = record::assembly(self.options.promises, text);
        quote!(unsafe { ::core::arch::asm!(#assembly, role = const #role, options(nomem, nostack, preserves_flags)) };)
    }

    /// Each variant repeats the test that the dispatch has made. That tells the compiler the level, for the
    /// dispatch of any kernel that this one calls. If the test fails, a test has changed the level meanwhile.
    /// The record lies on that path, so it costs nothing, and goes where the variant is itself inlined.
    fn variants(&self) -> TokenStream {
        let Self { private, values, options: Options { promises, top, .. }, .. } = self;
        let again = self.call(format_ident!("__rawbuf_again"));
        let variants = self.codes.iter().zip(&self.bodies).map(|(&code, body)| {
            let (attributes, role, probe) = match code {
                1 if *promises != 0 => {
                    (quote!(#[inline(never)]), quote!(#BASELINE + #private::TARGET), self.probe())
                }
                1 => (quote!(#[inline]), quote!(#BASELINE + #private::TARGET), quote!()),
                _ => {
                    let features = if code == 3 {
                        V3_FEATURES.into()
                    } else {
                        format!("{V3_FEATURES},{V4_FEATURES}")
                    };
                    (
                        quote!(#[inline] #[target_feature(enable = #features)]),
                        quote!(#code),
                        quote!(),
                    )
                }
            };
            // Where the target has every level there is no test, but promises still need their record.
            let or_never = (code == 1 && *promises != 0)
                .then(|| quote!(|| const { #private::TARGET >= #top } && #private::never()));
            let (signature, record) =
                (self.signature(variant_name(code)), self.record(role, &self.text));
            quote! {
                #attributes
                #signature {
                    if !#private::runs::<#code, #top>() #or_never {
                        #record
                        #probe
                        return #again;
                    }
                    #body(#(#values),*)
                }
            }
        });
        variants.collect()
    }

    /// The checker tells by this loop whether the compiler has tried to vectorize. It is generic, so that it is
    /// compiled with the same profile as the variants.
    fn probe(&self) -> TokenStream {
        let (private, record) = (self.private, self.record(quote!(#PROBE), &[]));
        quote! {
            #[inline(never)]
            fn __rawbuf_probe<__B>(__items: &mut [u32]) {
                #record
                for __item in __items {
                    *__item = __item.wrapping_add(1);
                }
            }
            __rawbuf_probe::<__B1>(#private::no_items());
        }
    }

    fn dispatch(&self) -> TokenStream {
        let Self { private, types, body_types, options: Options { top, .. }, .. } = self;
        let [dispatch, first_call, again, choose] = ["dispatch", "first_call", "again", "choose"]
            .map(|name| format_ident!("__rawbuf_{name}"));
        let [call_first, call_again, call_choose, call_baseline] =
            [first_call.clone(), again.clone(), choose.clone(), variant_name(1)]
                .map(|name| self.call(name));
        let [dispatch, first_call, again, choose] =
            [dispatch, first_call, again, choose].map(|name| self.signature(name));
        let wide: Vec<_> = self.codes[1..].iter().rev().collect();
        let calls = wide.iter().map(|code| self.call(variant_name(**code)));
        quote! {
            #[inline(always)]
            #choose {
                // The level is only ever one that the CPU and the system have.
                #(if const { #private::TARGET < #wide } && #private::runs::<#wide, #top>() {
                    return unsafe { #calls };
                })*
                #call_baseline
            }

            // It is not inlined, so that it reads the level anew.
            #[cold]
            #[inline(never)]
            #again {
                // A baseline that is inlined everywhere would have no record.
                ::core::hint::black_box(__rawbuf_v1::<#(#types,)* __R, #(#body_types),*> as *const ());
                #call_choose
            }

            #[cold]
            #[inline(never)]
            #first_call {
                #private::detect();
                #call_again
            }

            #[inline(always)]
            #dispatch {
                if const { #private::TARGET < #top } && #private::level() == #private::UNKNOWN {
                    return #call_first;
                }
                #call_choose
            }
        }
    }

    fn plain(&self) -> TokenStream {
        let Self { types, values, .. } = self;
        quote! {
            #[allow(clippy::too_many_arguments)]
            #[inline(always)]
            fn __rawbuf_plain<#(#types,)* __R>(#(#values: #types,)* __body: impl ::core::ops::FnOnce(#(#types),*) -> __R) -> __R {
                __body(#(#values),*)
            }
        }
    }
}
