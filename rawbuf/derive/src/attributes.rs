//! The derives' attributes, such as `#[gpu(...)]`.

use syn::{Attribute, Expr, Ident, Member, Path, Result, Type, parse_quote};

#[derive(Default)]
pub struct Options {
    pub skip: bool,
    pub offset: Option<Expr>,
    pub align: Option<Expr>,
    pub size: Option<Expr>,
    pub transparent: bool,
    pub laid_out_as: Option<Type>,
    pub with: Option<Path>,
    pub pod: bool,
    pub location: Option<Expr>,
    pub format: Option<Ident>,
    pub of: Option<Type>,
    pub rest: Option<Expr>,
    pub error: Option<Type>,
    pub name: Option<Member>,
    pub count: Option<Member>,
    pub pointers: bool,
    crate_path: Option<Path>,
}

impl Options {
    /// Reads the options, of which only those in `allowed` may appear, once each.
    pub fn parse(group: &str, attributes: &[Attribute], allowed: &[&str]) -> Result<Self> {
        let mut options = Self::default();
        let mut seen = Vec::new();
        for attribute in attributes.iter().filter(|attribute| attribute.path().is_ident(group)) {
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
                    "transparent" => options.transparent = true,
                    "as" => options.laid_out_as = Some(option.value()?.parse()?),
                    "with" => options.with = Some(option.value()?.parse()?),
                    "pod" => options.pod = true,
                    "location" => options.location = Some(option.value()?.parse()?),
                    "format" => options.format = Some(option.value()?.parse()?),
                    "of" => options.of = Some(option.value()?.parse()?),
                    "rest" => options.rest = Some(option.value()?.parse()?),
                    "error" => options.error = Some(option.value()?.parse()?),
                    "name" => options.name = Some(option.value()?.parse()?),
                    "count" => options.count = Some(option.value()?.parse()?),
                    "pointers" => options.pointers = true,
                    _ => options.crate_path = Some(option.value()?.parse()?),
                }
                if options.skip && seen.len() > 1 {
                    return Err(option.error(
                        "a skipped field has no offset, alignment or size, nor any other option",
                    ));
                }
                Ok(())
            })?;
        }
        if let (Some(with), None) = (&options.with, &options.laid_out_as) {
            return Err(syn::Error::new_spanned(
                with,
                "`with` needs `as`, the type that the shader sees",
            ));
        }
        Ok(options)
    }

    pub fn rawbuf(&self) -> Path {
        self.crate_path.clone().unwrap_or_else(|| parse_quote!(::rawbuf))
    }
}
