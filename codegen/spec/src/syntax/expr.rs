//! Operators, with Python's precedence.

use opsmith_signature::Comparison;

use super::lexer::Lexeme;
use super::parser::{Parsed, Parser};
use super::{Expr, Kind};
use crate::diagnostic::error;
use crate::limits::{self, MAX_DEPTH};
use crate::model::{Prim, Span};

/// How tightly an operator binds, loosest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Precedence {
    Conditional,
    Or,
    And,
    Not,
    Comparison,
    BitOr,
    BitXor,
    BitAnd,
    Shift,
    Sum,
    Product,
    Sign,
    Power,
    Atom,
}

/// Each operator's symbol, its precedence, and the loosest that its right operand may have.
pub const ARITHMETIC: [(&str, Prim, Precedence, Precedence); 12] = [
    ("|", Prim::BitOr, Precedence::BitOr, Precedence::BitXor),
    ("^", Prim::BitXor, Precedence::BitXor, Precedence::BitAnd),
    ("&", Prim::BitAnd, Precedence::BitAnd, Precedence::Shift),
    ("<<", Prim::ShiftLeft, Precedence::Shift, Precedence::Sum),
    (">>", Prim::ShiftRight, Precedence::Shift, Precedence::Sum),
    ("+", Prim::Add, Precedence::Sum, Precedence::Product),
    ("-", Prim::Sub, Precedence::Sum, Precedence::Product),
    ("*", Prim::Mul, Precedence::Product, Precedence::Sign),
    ("/", Prim::Div, Precedence::Product, Precedence::Sign),
    ("//", Prim::FloorDiv, Precedence::Product, Precedence::Sign),
    ("%", Prim::Mod, Precedence::Product, Precedence::Sign),
    ("**", Prim::Pow, Precedence::Power, Precedence::Sign),
];

pub const COMPARISONS: [(&str, Comparison); 6] = [
    ("<", Comparison::Less),
    ("<=", Comparison::LessEqual),
    (">", Comparison::Greater),
    (">=", Comparison::GreaterEqual),
    ("==", Comparison::Equal),
    ("!=", Comparison::NotEqual),
];

impl Parser<'_> {
    pub fn expr(&mut self) -> Parsed<Expr> {
        self.operand(Precedence::Conditional)
    }

    /// An expression whose operators are no looser than `loosest`.
    pub fn operand(&mut self, loosest: Precedence) -> Parsed<Expr> {
        // A level opens at most two expressions: an operand, and the parentheses around it.
        if self.nesting > 2 * MAX_DEPTH {
            return Err(limits::too_deep(self.span()));
        }
        self.nesting += 1;
        let mut left = self.prefixed(loosest)?;
        loop {
            let start = left.span;
            let token = self.fixed(0);
            let kind = match ARITHMETIC.iter().find(|operator| operator.0 == token) {
                Some(&(_, prim, own, right)) if own >= loosest => {
                    Kind::Arithmetic(prim, Box::new(left), self.after_operator(right)?)
                }
                _ if loosest <= Precedence::Comparison && self.comparison().is_some() => {
                    self.comparisons(left)?
                }
                _ if loosest <= Precedence::Comparison && token == "is" => self.is_none(left)?,
                _ if loosest <= Precedence::And && token == "and" => {
                    Kind::And(Box::new(left), self.after_operator(Precedence::Not)?)
                }
                _ if loosest <= Precedence::Or && token == "or" => {
                    Kind::Or(Box::new(left), self.after_operator(Precedence::And)?)
                }
                _ if loosest == Precedence::Conditional && token == "if" => {
                    self.conditional(left)?
                }
                _ => break,
            };
            left = self.node(kind, start)?;
        }
        self.nesting -= 1;
        Ok(left)
    }

    fn after_operator(&mut self, loosest: Precedence) -> Parsed<Box<Expr>> {
        self.advance();
        self.operand(loosest).map(Box::new)
    }

    fn prefixed(&mut self, loosest: Precedence) -> Parsed<Expr> {
        let start = self.span();
        let kind = match self.fixed(0) {
            "not" if loosest <= Precedence::Not => Kind::Not(self.after_operator(Precedence::Not)?),
            "+" => Kind::Plus(self.after_operator(Precedence::Sign)?),
            "~" => Kind::Invert(self.after_operator(Precedence::Sign)?),
            "-" => {
                let operand = self.after_operator(Precedence::Sign)?;
                match operand.kind {
                    Kind::Int(value) => Kind::Int(-value),
                    _ => Kind::Minus(operand),
                }
            }
            _ => return self.primary(),
        };
        self.node(kind, start)
    }

    fn comparison(&self) -> Option<Comparison> {
        let token = self.fixed(0);
        COMPARISONS.iter().find(|(symbol, _)| *symbol == token).map(|(_, comparison)| *comparison)
    }

    fn comparisons(&mut self, first: Expr) -> Parsed<Kind> {
        let mut rest = Vec::new();
        while let Some(comparison) = self.comparison() {
            rest.push((comparison, *self.after_operator(Precedence::BitOr)?));
        }
        self.end_chain()?;
        Ok(Kind::Compare(Box::new(first), rest))
    }

    fn is_none(&mut self, operand: Expr) -> Parsed<Kind> {
        let start = operand.span;
        self.advance();
        let negated = self.eat("not");
        if !self.eat("None") {
            return Err(self.unexpected("`None`").help(match self.peek(0) {
                Some(Lexeme::Name(name)) if name == "nan" => "write `isnan(x)`",
                _ => "compare values with `==` or `!=`",
            }));
        }
        self.end_chain()?;
        let test = Kind::IsNone(Box::new(operand));
        Ok(if negated { Kind::Not(Box::new(self.node(test, start)?)) } else { test })
    }

    /// Python would go on with the chain, and compare None with a number.
    fn end_chain(&self) -> Parsed<()> {
        if self.fixed(0) == "is" || self.comparison().is_some() {
            let error = error!(self.span(), "`is None` cannot be part of a chain of comparisons");
            return Err(error.help("add parentheses"));
        }
        Ok(())
    }

    fn conditional(&mut self, then: Expr) -> Parsed<Kind> {
        let condition = self.after_operator(Precedence::Or)?;
        if self.fixed(0) != "else" {
            let mut error = self.unexpected("`else`");
            if self.at_end() || matches!(self.fixed(0), "for" | ")") {
                error = error.help("write `a if condition else b`; a filter goes after its `for`");
            }
            return Err(error);
        }
        let otherwise = self.after_operator(Precedence::Conditional)?;
        Ok(Kind::If { condition, then: Box::new(then), otherwise })
    }

    /// A literal, or an expression in parentheses.
    pub fn atom(&mut self) -> Parsed<Expr> {
        let start = self.span();
        let kind = match self.peek(0) {
            Some(Lexeme::Int(value)) => Kind::Int(*value),
            Some(Lexeme::Float(value)) => Kind::Float(*value),
            Some(Lexeme::Str(value)) => Kind::Str(value.clone()),
            Some(Lexeme::Fixed("True")) => Kind::Bool(true),
            Some(Lexeme::Fixed("False")) => Kind::Bool(false),
            Some(Lexeme::Fixed("None")) => Kind::None,
            Some(Lexeme::Fixed("...")) => Kind::Ellipsis,
            Some(Lexeme::Fixed("(")) => return self.parenthesised(start),
            Some(Lexeme::Fixed("lambda")) => return Err(self.reserved()),
            Some(Lexeme::Fixed("[")) => {
                let help = "a reduction takes a generator: `sum(x[i] for i in range(n))`";
                return Err(error!(start, "the language has no lists").help(help));
            }
            Some(Lexeme::Fixed("|")) => {
                return Err(error!(start, "expected a value, found `|`").help("write `abs(x)`"));
            }
            None => {
                let help = "to go on to the next line, put the expression in parentheses";
                return Err(self.unexpected("a value").help(help));
            }
            _ => return Err(self.unexpected("a value")),
        };
        self.advance();
        self.node(kind, start)
    }

    fn parenthesised(&mut self, open: Span) -> Parsed<Expr> {
        self.advance();
        let mut items = Vec::new();
        while self.fixed(0) != ")" {
            let item = self.expr()?;
            if !self.eat(",") {
                if items.is_empty() {
                    self.close(open, ")")?;
                    return Ok(Expr { span: open.to(self.previous), ..item });
                }
                items.push(item);
                break;
            }
            items.push(item);
        }
        self.close(open, ")")?;
        self.node(Kind::Tuple(items), open)
    }
}
