//! A list of statements. A nameless value that is used once is written into the statement that uses it.

use std::collections::HashMap;

use proc_macro2::{Delimiter, Group, Ident, TokenStream, TokenTree};
use quote::quote;

/// An expression with more tokens than this keeps a line of its own.
const MOST_INLINED_TOKENS: usize = 36;

#[derive(Default)]
pub struct Block(Vec<Statement>);

enum Statement {
    Let { name: Ident, value: TokenStream, may_inline: bool },
    Other(TokenStream),
}

impl Block {
    pub fn push(&mut self, statement: TokenStream) {
        self.0.push(Statement::Other(statement));
    }

    /// The value must have no effects, unless it has a block in it.
    pub fn define(&mut self, name: Ident, value: TokenStream, may_inline: bool) {
        self.0.push(Statement::Let { name, value, may_inline });
    }

    pub fn finish(mut self, tail: TokenStream) -> TokenStream {
        let tail = match self
            .0
            .pop_if(|last| matches!(last, Statement::Let { name, .. } if *name == tail.to_string()))
        {
            Some(Statement::Let { value, .. }) => value,
            _ => tail,
        };
        self.push(tail);
        let mut uses = HashMap::new();
        for Statement::Let { value: tokens, .. } | Statement::Other(tokens) in &self.0 {
            count_names(tokens.clone(), &mut uses);
        }
        let mut lines: Vec<TokenStream> = Vec::new();
        let mut movable: HashMap<Ident, (usize, TokenStream)> = HashMap::new();
        for statement in self.0 {
            let mut take = |name: &Ident| {
                let (line, value) = movable.remove(name)?;
                lines[line] = TokenStream::new();
                Some(value)
            };
            match statement {
                Statement::Let { name, value, may_inline } => {
                    let value = inline(value, &mut take);
                    lines.push(quote!(let #name = #value;));
                    match flat_size(value.clone()) {
                        Some(size)
                            if may_inline
                                && size <= MOST_INLINED_TOKENS
                                && uses.get(&name) == Some(&1) =>
                        {
                            movable.insert(name, (lines.len() - 1, value));
                        }
                        Some(_) => {}
                        None => movable.clear(),
                    }
                }
                // It may store, so no load moves past it.
                Statement::Other(tokens) => {
                    let tokens = inline(tokens, &mut take);
                    lines.push(tokens);
                    movable.clear();
                }
            }
        }
        lines.into_iter().collect()
    }
}

/// An expression that keeps together wherever it is put.
pub fn grouped(expression: TokenStream) -> TokenStream {
    TokenTree::Group(Group::new(Delimiter::None, expression)).into()
}

fn count_names(tokens: TokenStream, uses: &mut HashMap<Ident, usize>) {
    for token in tokens {
        match token {
            TokenTree::Ident(name) => *uses.entry(name).or_default() += 1,
            TokenTree::Group(group) => count_names(group.stream(), uses),
            _ => {}
        }
    }
}

/// The number of tokens, if there is no block among them.
fn flat_size(tokens: TokenStream) -> Option<usize> {
    let size = |token| match token {
        TokenTree::Group(group) if group.delimiter() == Delimiter::Brace => None,
        TokenTree::Group(group) => flat_size(group.stream()),
        _ => Some(1),
    };
    tokens.into_iter().map(size).sum()
}

/// Leaves inner blocks alone, since they may be loops.
fn inline(tokens: TokenStream, take: &mut dyn FnMut(&Ident) -> Option<TokenStream>) -> TokenStream {
    let replaced = tokens.into_iter().map(|token| match token {
        TokenTree::Ident(name) => take(&name).map_or_else(|| quote!(#name), grouped),
        TokenTree::Group(group) if group.delimiter() != Delimiter::Brace => {
            TokenTree::Group(Group::new(group.delimiter(), inline(group.stream(), take))).into()
        }
        token => token.into(),
    });
    replaced.collect()
}
