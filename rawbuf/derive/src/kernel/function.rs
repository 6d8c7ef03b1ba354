//! The function under the attribute, taken apart so that its body can become a closure.

use proc_macro2::{Delimiter, Group, Ident, Span, TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote};
use syn::parse::{Parse, ParseStream, Parser};
use syn::{
    Attribute, Block, Error, Expr, FnArg, Pat, Result, Signature, Stmt, Visibility, parse_quote,
};

pub struct Function {
    pub attributes: Vec<Attribute>,
    pub visibility: Visibility,
    /// The signature, with a plain name for each parameter.
    pub signature: Signature,
    /// Those names.
    pub arguments: Vec<TokenStream>,
    /// The patterns that the parameters had.
    pub patterns: Vec<TokenStream>,
    /// The statics that the body declared, which all levels share.
    pub statics: Vec<Stmt>,
    pub body: Group,
}

/// A closure cannot have a parameter named `self`. If it captured that instead, the compiler would no longer
/// know that nothing else points there.
fn own_name(span: Span) -> Ident {
    Ident::new("__rawbuf_self", span)
}

impl Parse for Function {
    fn parse(input: ParseStream<'_>) -> Result<Self> {
        let (attributes, visibility) = (input.call(Attribute::parse_outer)?, input.parse()?);
        let mut signature: Signature =
            input.parse().map_err(|error| Error::new(error.span(), "a kernel is a function"))?;
        let mut body = match input.parse()? {
            TokenTree::Group(body) if body.delimiter() != Delimiter::Parenthesis => body,
            other => {
                return Err(Error::new(
                    other.span(),
                    "a kernel needs a body; put the attribute on each implementation",
                ));
            }
        };
        refuse_unsupported(&attributes, &signature)?;
        let statics = take_statics(&mut body)?;
        let (mut arguments, mut patterns) = (Vec::new(), Vec::new());
        for (index, parameter) in signature.inputs.iter_mut().enumerate() {
            let (argument, pattern) = take_pattern(index, parameter)?;
            arguments.push(argument);
            patterns.push(pattern);
        }
        if signature.receiver().is_some() || !statics.is_empty() {
            body = rename_self(&body, false)?;
        }
        Ok(Self { attributes, visibility, signature, arguments, patterns, statics, body })
    }
}

fn refuse_unsupported(attributes: &[Attribute], signature: &Signature) -> Result<()> {
    let refusal = |tokens: &dyn ToTokens, message| Err(Error::new_spanned(tokens, message));
    if let Some(word) = &signature.constness {
        return refusal(word, "a kernel cannot be `const`, since it asks the CPU for its level");
    }
    if let Some(word) = &signature.asyncness {
        return refusal(
            word,
            "a kernel cannot be `async`; move its loop into a function of its own",
        );
    }
    if find_word(signature.output.to_token_stream(), "impl").is_some() {
        return refusal(
            &signature.output,
            "a kernel cannot return `impl Trait`, since each level would return a type of its own",
        );
    }
    for attribute in attributes {
        if attribute.path().is_ident("target_feature") {
            return refusal(
                attribute,
                "a kernel chooses its own target features; ask for its level with `rawbuf::kernel::level!()`",
            );
        }
        if attribute.path().is_ident("track_caller") {
            return refusal(
                attribute,
                "a kernel cannot track its caller; check the arguments in a function around it",
            );
        }
    }
    Ok(())
}

/// Takes the statics out of the body, where each level would get its own.
fn take_statics(body: &mut Group) -> Result<Vec<Stmt>> {
    if find_word(body.stream(), "static").is_none() {
        return Ok(Vec::new());
    }
    let is_static = |statement: &Stmt| matches!(statement, Stmt::Item(syn::Item::Static(_)));
    let (statics, rest): (Vec<_>, Vec<_>) =
        Block::parse_within.parse2(body.stream())?.into_iter().partition(is_static);
    let (rest, span) = (quote!(#(#rest)*), body.span());
    if let Some(span) = find_word(rest.clone(), "static") {
        return Err(Error::new(
            span,
            "each level of a kernel would get this `static` for itself; move it outside the function",
        ));
    }
    *body = Group::new(Delimiter::Brace, rest);
    body.set_span(span);
    Ok(statics)
}

/// Finds a word at any depth, unless it is a lifetime's name.
fn find_word(tokens: TokenStream, word: &str) -> Option<Span> {
    let mut is_lifetime = false;
    tokens.into_iter().find_map(|token| {
        let starts_lifetime = matches!(&token, TokenTree::Punct(punct) if punct.as_char() == '\'');
        match (std::mem::replace(&mut is_lifetime, starts_lifetime), token) {
            (false, TokenTree::Ident(ident)) if ident == word => Some(ident.span()),
            (_, TokenTree::Group(group)) => find_word(group.stream(), word),
            _ => None,
        }
    })
}

/// Leaves the parameter with a plain name. Returns that name, and the pattern that it had.
fn take_pattern(index: usize, parameter: &mut FnArg) -> Result<(TokenStream, TokenStream)> {
    match parameter {
        FnArg::Receiver(receiver) => {
            let (this, mutability) = (receiver.self_token, receiver.mutability.take());
            let name = own_name(this.span);
            Ok((quote!(#this), quote!(#mutability #name)))
        }
        FnArg::Typed(typed) => {
            if let Some(condition) =
                typed.attrs.iter().find(|attribute| attribute.path().is_ident("cfg"))
            {
                return Err(Error::new_spanned(
                    condition,
                    "a kernel's parameter cannot have a condition; put that on the function",
                ));
            }
            let name = match &*typed.pat {
                // The documentation shows this name. Clippy would object to the use of one with `_`.
                Pat::Ident(plain) if !plain.ident.to_string().starts_with('_') => {
                    plain.ident.clone()
                }
                _ => format_ident!("argument_{index}", span = Span::mixed_site()),
            };
            let (attributes, pattern) = (std::mem::take(&mut typed.attrs), &typed.pat);
            let pattern = quote!(#(#attributes)* #pattern);
            *typed.pat = parse_quote!(#name);
            Ok((quote!(#name), pattern))
        }
    }
}

/// Renames the value `self`, but not the module, nor the `self` of an item inside the body.
fn rename_self(group: &Group, is_in_macro: bool) -> Result<Group> {
    let is_punct = |token: Option<&TokenTree>, mark| matches!(token, Some(TokenTree::Punct(punct)) if punct.as_char() == mark);
    let tokens: Vec<_> = group.stream().into_iter().collect();
    let (mut renamed, mut skipping) = (TokenStream::new(), None);
    for (at, token) in tokens.iter().enumerate() {
        let mut token = token.clone();
        match (&mut token, skipping) {
            (TokenTree::Punct(punct), Some(_)) if punct.as_char() == ';' => skipping = None,
            (TokenTree::Group(inner), Some(Item::Braced))
                if inner.delimiter() == Delimiter::Brace =>
            {
                skipping = None
            }
            (_, Some(_)) => {}
            (TokenTree::Ident(word), _) if word == "use" => skipping = Some(Item::Import),
            (TokenTree::Ident(word), _) if word == "impl" || word == "trait" || word == "mod" => {
                skipping = Some(Item::Braced)
            }
            (TokenTree::Ident(word), _)
                if word == "self"
                    && !(is_punct(tokens.get(at + 1), ':')
                        && is_punct(tokens.get(at + 2), ':')) =>
            {
                *word = own_name(word.span())
            }
            (TokenTree::Group(inner), _) => {
                *inner = rename_self(inner, is_punct(tokens[..at].last(), '!'))?
            }
            (TokenTree::Literal(text), _)
                if is_in_macro
                    && ["{self}", "{self:"]
                        .iter()
                        .any(|capture| text.to_string().contains(capture)) =>
            {
                return Err(Error::new(
                    text.span(),
                    "in a kernel, pass `self` to the macro as an argument",
                ));
            }
            _ => {}
        }
        renamed.extend([token]);
    }
    if needs_parentheses(group) {
        return Ok(Group::new(Delimiter::Parenthesis, renamed));
    }
    let mut renamed = Group::new(group.delimiter(), renamed);
    renamed.set_span(group.span());
    Ok(renamed)
}

/// Whether this is an operation that `macro_rules!` has put in. The compiler forgets its invisible
/// delimiters once the tokens around it are taken apart, so that `$sum * 2` would change its meaning.
fn needs_parentheses(group: &Group) -> bool {
    use Expr::{Assign, Binary, Cast, Closure, Lit, Range, RawAddr, Reference, Unary};
    group.delimiter() == Delimiter::None
        && match syn::parse2(group.stream()) {
            Ok(
                Assign(_) | Binary(_) | Cast(_) | Closure(_) | Range(_) | RawAddr(_) | Reference(_)
                | Unary(_),
            ) => true,
            Ok(Lit(_)) => group.stream().to_string().starts_with('-'),
            _ => false,
        }
}

/// An item in the body, which ends at a `;`, or also at its braces.
#[derive(Clone, Copy)]
enum Item {
    Import,
    Braced,
}
