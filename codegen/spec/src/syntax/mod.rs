//! The subset of Python in which types, conditions and formulas are written.

mod ast;
mod expr;
mod lexer;
mod literal;
mod name;
mod parser;
mod postfix;
mod statement;
mod types;

pub use ast::*;
pub use expr::{ARITHMETIC, COMPARISONS, Precedence};
pub use name::{identifier, is_keyword, words};
pub use statement::formula;
pub use types::annotation;

use crate::diagnostic::Diagnostic;
use crate::yaml::Text;

/// Parses text that is one expression.
pub fn expression(text: &Text) -> Result<Expr, Diagnostic> {
    parser::parse_whole(text, "an operator", |parser| parser.expr())
}
