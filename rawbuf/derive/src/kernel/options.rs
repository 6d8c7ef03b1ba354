//! The attribute's arguments.

use proc_macro2::TokenStream;
use syn::parse::Parser;
use syn::{LitStr, Path, Result, parse_quote};

/// In the order of their bits in a record.
const PROMISES: [&str; 4] = ["vectorized", "no_alloc", "no_panic", "no_globals"];

pub struct Options {
    pub promises: u8,
    /// The code of the highest level.
    pub top: u8,
    pub rawbuf: Path,
}

impl Options {
    pub fn parse(arguments: TokenStream) -> Result<Self> {
        let mut options = Self { promises: 0, top: 4, rawbuf: parse_quote!(::rawbuf) };
        let parser = syn::meta::parser(|option| {
            if let Some(bit) = PROMISES.iter().position(|name| option.path.is_ident(name)) {
                options.promises |= 1 << bit;
            } else if option.path.is_ident("up_to") {
                let level: LitStr = option.value()?.parse()?;
                options.top = match &*level.value() {
                    "x86-64-v3" => 3,
                    "x86-64-v4" => 4,
                    _ => {
                        return Err(syn::Error::new(
                            level.span(),
                            r#"the levels are "x86-64-v3" and "x86-64-v4""#,
                        ));
                    }
                };
            } else if option.path.is_ident("crate") {
                options.rawbuf = option.value()?.parse()?;
            } else {
                return Err(
                    option.error(format!("a kernel takes: {}, up_to, crate", PROMISES.join(", ")))
                );
            }
            Ok(())
        });
        parser.parse2(arguments)?;
        Ok(options)
    }
}
