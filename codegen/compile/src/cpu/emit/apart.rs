//! Gives a large nest of loops a function of its own. LLVM's time grows with the square of the loops
//! in one function, and the second derivative of a long formula can have over a thousand.

use proc_macro2::{TokenStream, TokenTree};
use quote::quote;

/// A nest of this many runs long enough to hide the cost of a call.
const MOST_LOOPS: usize = 24;

pub fn apart_if_large(nest: TokenStream) -> TokenStream {
    if own_loops(nest.clone()) <= MOST_LOOPS {
        return nest;
    }
    quote!(V::apart::<Outcome>(#[inline(always)] || { #nest Ok(()) })?;)
}

/// Those that are not in a function of their own already.
fn own_loops(code: TokenStream) -> usize {
    let (mut count, mut tokens) = (0, code.into_iter().peekable());
    while let Some(token) = tokens.next() {
        // A variable may have a function's name, but no `::` follows it.
        let is_called = matches!(tokens.peek(), Some(TokenTree::Punct(it)) if it.as_char() == ':');
        match token {
            TokenTree::Ident(name) if name == "for" || name == "vectors" => count += 1,
            TokenTree::Ident(name) if name == "apart" && is_called => {
                tokens.find(|token| matches!(token, TokenTree::Group(_)));
            }
            TokenTree::Group(group) => count += own_loops(group.stream()),
            _ => {}
        }
    }
    count
}
