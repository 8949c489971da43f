//! The file that `include_ops!` includes.

use opsmith_signature::Signature;
use proc_macro2::{Ident, TokenStream};
use quote::quote;

use crate::functions;
use crate::interface::Interface;
use crate::items::{doc, items};
use crate::names::Names;

/// `root` is the path of the file that holds the library's table.
pub fn module(ops: &[&Signature], root: &str) -> String {
    let mut names = Names::default();
    let functions = names.claim(ops.iter().map(|op| &*op.name));
    // Names and docs are the spec's, and a program need not call every op.
    let allow = quote! {
        #[allow(unused, nonstandard_style, missing_docs, unreachable_pub, clippy::all, clippy::pedantic, rustdoc::all)]
    };
    let mut code = quote! {
        #allow
        #[allow(unsafe_code, clippy::restriction)]
        #[path = #root]
        mod _kernels;
    };
    for (signature, name) in ops.iter().zip(functions) {
        let op = Interface::new(signature, name);
        let twin =
            (!signature.inplace.is_empty()).then(|| names.fresh(&format!("{}_", signature.name)));
        let items = op_items(&op, twin);
        code.extend(quote!(#(#allow #items)*));
    }
    prettyplease::unparse(&syn::parse2(code).expect("the quoted items are valid Rust"))
}

fn op_items(op: &Interface, twin: Option<Ident>) -> Vec<TokenStream> {
    let (Interface { name, handle, .. }, text) = (op, &op.signature.name);
    let docs = doc(&format!("The types, defaults and gradient of `{text}`."));
    let items = items(op);
    let gradient = op.signature.gradient.as_ref().map(|link| functions::gradient(op, link));
    let module = quote! {
        #docs
        pub mod #name {
            pub(super) static #handle: ::opsmith::call::private::Op =
                ::opsmith::call::private::Op::new(&super::_kernels::LINKED, #text);
            #items
            #gradient
        }
    };
    let twin = twin.map(|twin| functions::in_place(op, &twin));
    [functions::call(op), module].into_iter().chain(twin).collect()
}
