//! `#[custom_op]`. Use it through the crate `opsmith`.
//!
//! `specs` finds the op, `binding` matches the function against it, and `expand` writes the loop that
//! calls the function.

mod binding;
mod expand;
mod form;
mod specs;
mod typing;

use proc_macro::TokenStream;
use quote::{ToTokens, quote};
use syn::{ItemFn, parse_macro_input, parse_quote};

/// Makes this function the CPU kernel of the op that has its name.
///
/// The op has `kernel: {cpu: rust}` in the crate's `op-defs/`, or in one of the files and folders that
/// the variable `OPSMITH_OP_DEFS` lists. The function takes the op's arguments for one batch element, and
/// either returns its results or writes them into further parameters. A signature that disagrees with
/// the op is an error, which shows one that agrees.
///
/// A call in half precision runs the function with `f32`, and rounds its results once.
/// `#[custom_op(keep_half)]` runs it with `f16` or `bf16` instead.
#[proc_macro_attribute]
pub fn custom_op(options: TokenStream, item: TokenStream) -> TokenStream {
    let mut keeps_half = false;
    let parser = syn::meta::parser(|option| {
        keeps_half = option.path.is_ident("keep_half");
        if keeps_half { Ok(()) } else { Err(option.error("the only option is `keep_half`")) }
    });
    let mut function = parse_macro_input!(item as ItemFn);
    let options = syn::parse::Parser::parse(parser, options);
    let glue = options.and_then(|()| glue(&function, keeps_half));
    if glue.is_ok() && !function.attrs.iter().any(|attribute| attribute.path().is_ident("inline")) {
        // Only inside its loop does a function vectorise, and get the loop's instruction set.
        function.attrs.push(parse_quote!(#[inline(always)]));
    }
    // The spec chooses the names and the count of the parameters.
    function.attrs.push(parse_quote!(#[allow(non_snake_case, clippy::too_many_arguments)]));
    let glue = glue.unwrap_or_else(|error| {
        function.attrs.push(parse_quote!(#[allow(unused)]));
        error.into_compile_error()
    });
    let function = function.into_token_stream();
    quote!(#function #glue).into()
}

fn glue(function: &ItemFn, keeps_half: bool) -> syn::Result<proc_macro2::TokenStream> {
    if let Some(found) = function.attrs.iter().find(|it| it.path().is_ident("target_feature")) {
        return Err(syn::Error::new_spanned(found, "a kernel must run on any CPU of its target"));
    }
    let library = specs::Library::load(function.sig.ident.span())?;
    let signature = library.op_of(&function.sig.ident)?;
    let binding = binding::Binding::new(signature, &function.sig, keeps_half)?;
    Ok(expand::expand(&binding, &library.paths()))
}
