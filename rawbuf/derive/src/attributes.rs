//! `#[gpu(...)]`.

use syn::{Attribute, Expr, Path, Result, parse_quote};

#[derive(Default)]
pub struct Options {
    pub skip: bool,
    pub offset: Option<Expr>,
    pub align: Option<Expr>,
    pub size: Option<Expr>,
    crate_path: Option<Path>,
}

impl Options {
    /// Reads the options, of which only those in `allowed` may appear, once each.
    pub fn parse(attributes: &[Attribute], allowed: &[&str]) -> Result<Self> {
        let mut options = Self::default();
        let mut seen = Vec::new();
        for attribute in attributes.iter().filter(|attribute| attribute.path().is_ident("gpu")) {
            attribute.parse_nested_meta(|option| {
                let Some(&name) = allowed.iter().find(|name| option.path.is_ident(name)) else {
                    return Err(
                        option.error(format!("the options here are: {}", allowed.join(", ")))
                    );
                };
                if seen.contains(&name) {
                    return Err(option.error(format!("`{name}` is given twice")));
                }
                seen.push(name);
                match name {
                    "skip" => options.skip = true,
                    "offset" => options.offset = Some(option.value()?.parse()?),
                    "align" => options.align = Some(option.value()?.parse()?),
                    "size" => options.size = Some(option.value()?.parse()?),
                    _ => options.crate_path = Some(option.value()?.parse()?),
                }
                if options.skip && seen.len() > 1 {
                    return Err(option.error("a skipped field has no offset, alignment or size"));
                }
                Ok(())
            })?;
        }
        Ok(options)
    }

    pub fn rawbuf(&self) -> Path {
        self.crate_path.clone().unwrap_or_else(|| parse_quote!(::rawbuf))
    }
}
