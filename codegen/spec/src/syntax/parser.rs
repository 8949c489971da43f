//! A cursor over the tokens of one logical line, and its errors.

use super::lexer::{Lexeme, Token, tokenize};
use super::{Expr, Kind, Name, is_keyword};
use crate::diagnostic::{Diagnostic, error};
use crate::limits::{self, MAX_DEPTH};
use crate::model::Span;
use crate::yaml::Text;

pub type Parsed<T> = Result<T, Diagnostic>;

/// Parses all of `text` with `parse`. If tokens are left, the error asks for `continuation`.
pub fn parse_whole<T>(
    text: &Text,
    continuation: &str,
    parse: impl FnOnce(&mut Parser) -> Parsed<T>,
) -> Parsed<T> {
    let tokens = tokenize(text)?;
    let mut parser = Parser::new(&tokens, text.span);
    let parsed = parse(&mut parser)?;
    if parser.at_end() { Ok(parsed) } else { Err(parser.unexpected(continuation)) }
}

pub struct Parser<'a> {
    tokens: &'a [Token],
    /// The last token taken.
    pub previous: Span,
    /// How many expressions are open.
    pub nesting: usize,
}

impl<'a> Parser<'a> {
    /// `place` stands for the tokens if there are none.
    pub fn new(tokens: &'a [Token], place: Span) -> Self {
        Self { tokens, previous: place, nesting: 0 }
    }

    pub fn at_end(&self) -> bool {
        self.tokens.is_empty()
    }

    pub fn peek(&self, ahead: usize) -> Option<&'a Lexeme> {
        self.tokens.get(ahead).map(|token| &token.kind)
    }

    /// The keyword or symbol that is `ahead` tokens on, or an empty string.
    pub fn fixed(&self, ahead: usize) -> &'static str {
        match self.peek(ahead) {
            Some(Lexeme::Fixed(text)) => text,
            _ => "",
        }
    }

    /// Whether the next token opens parentheses that hold a generator.
    pub fn at_generator(&self) -> bool {
        let mut depth = 0;
        let mut inside = self.tokens.iter().map_while(|token| {
            depth += token.kind.bracket();
            (depth > 0).then_some((depth, &token.kind))
        });
        self.fixed(0) == "(" && inside.any(|found| matches!(found, (1, Lexeme::Fixed("for"))))
    }

    /// The next token, or the place just after the last.
    pub fn span(&self) -> Span {
        let after = Span { start: self.previous.end, ..self.previous };
        self.tokens.first().map_or(after, |token| token.span)
    }

    pub fn advance(&mut self) -> Span {
        self.previous = self.span();
        self.tokens = self.tokens.get(1..).unwrap_or_default();
        self.previous
    }

    pub fn eat(&mut self, text: &str) -> bool {
        let found = self.fixed(0) == text;
        if found {
            self.advance();
        }
        found
    }

    pub fn expect(&mut self, text: &str) -> Parsed<()> {
        if self.eat(text) { Ok(()) } else { Err(self.unexpected(&format!("`{text}`"))) }
    }

    /// Takes the bracket that closes the one at `open`.
    pub fn close(&mut self, open: Span, bracket: &str) -> Parsed<()> {
        if self.at_end() {
            return Err(error!(open, "this bracket is never closed"));
        }
        self.expect(bracket)
    }

    pub fn name(&mut self) -> Parsed<Name> {
        match self.peek(0) {
            Some(Lexeme::Name(text)) => Ok(Name { text: text.clone(), span: self.advance() }),
            _ if is_keyword(self.fixed(0)) => Err(self.reserved()),
            _ => Err(self.unexpected("a name")),
        }
    }

    pub fn reserved(&self) -> Diagnostic {
        let word = self.fixed(0);
        error!(self.span(), "`{word}` is reserved in Python, so it cannot be a name")
            .help(format!("write `{word}_`"))
    }

    /// An expression that runs from `start` to the last token taken.
    pub fn node(&self, kind: Kind, start: Span) -> Parsed<Expr> {
        let levels = match &kind {
            Kind::Compare(_, rest) => rest.len(),
            Kind::Reduce(_, _, clauses) => clauses.len(),
            _ => 1,
        };
        let depth = kind.children().iter().map(|child| child.depth + levels).max().unwrap_or(0);
        if depth > MAX_DEPTH {
            return Err(limits::too_deep(self.previous));
        }
        Ok(Expr { kind, span: start.to(self.previous), depth })
    }

    /// The error for the next token, where `wanted` should be.
    pub fn unexpected(&self, wanted: &str) -> Diagnostic {
        let span = self.span();
        let found = match self.peek(0) {
            None => "the end of the line".to_owned(),
            Some(Lexeme::Name(name)) => format!("`{name}`"),
            Some(Lexeme::Int(_) | Lexeme::Float(_)) => "a number".to_owned(),
            Some(Lexeme::Str(_)) => "a string".to_owned(),
            Some(Lexeme::Invalid { message, help }) => {
                return Diagnostic { help: help.map(str::to_owned), ..error!(span, "{message}") };
            }
            Some(Lexeme::Fixed(text)) => format!("`{text}`"),
        };
        let is_not_in = (self.fixed(0), self.fixed(1)) == ("not", "in");
        let help = match is_not_in {
            true => Some("compare with each value by `!=`, and join the comparisons with `and`"),
            false => advice(self.fixed(0)),
        };
        let help = help.map(str::to_owned);
        Diagnostic { help, ..error!(span, "expected {wanted}, found {found}") }
    }
}

/// What someone who wrote `token` probably meant.
fn advice(token: &str) -> Option<&'static str> {
    Some(match token {
        "&&" => "to join conditions, write `and`",
        "||" => "to join conditions, write `or`",
        "!" => "to negate a condition, write `not`",
        "?" | "if" => "write `a if condition else b`",
        "=" => "to compare, write `==`",
        "<>" => "write `!=`",
        "=>" | "=<" => "write `>=` or `<=`",
        "@" => "write the contraction out: `sum(a[i, k] * b[k, j] for k in range(n))`",
        "in" => "compare with each value, and join the comparisons with `or`",
        "-=" => "write `+=`, and negate the value",
        "*=" | "/=" | "//=" | "%=" | "**=" => "a name is defined once, with `=` or `+=`",
        ":=" => "name a value in a statement, or in a generator with `for name in [value]`",
        "for" => "a generator goes inside a reduction: `sum(x[i] for i in range(n))`",
        "return" => "assign to a name listed under `returns`",
        "import" | "from" => "the functions are built in, and need no import",
        "def" => "write a helper as an op of its own, with a name that starts with `_`",
        "assert" | "raise" => "a condition on sizes and attributes goes under `requires`",
        "while" => "a loop runs over a `range`; to carry a value along, write a recurrence",
        "break" | "continue" => "put the statements under an `if`",
        _ => return None,
    })
}
