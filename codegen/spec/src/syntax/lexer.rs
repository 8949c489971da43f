//! Text to tokens.

use super::{literal, name};
use crate::diagnostic::Diagnostic;
use crate::limits::{self, MAX_DEPTH, MAX_NODES};
use crate::model::Span;
use crate::yaml::Text;

/// Fails only at a limit. Any other problem becomes a token, so that the other lines still parse.
pub fn tokenize(text: &Text) -> Result<Vec<Token>, Diagnostic> {
    // Far more than any op within the limit on nodes can need.
    const MOST_TOKENS: usize = 10 * MAX_NODES;
    let source = &text.value;
    let mut tokens = Vec::new();
    let mut depth = 0usize;
    let mut indent = Some(0);
    let mut at = 0;
    while let Some(first) = source[at..].chars().next() {
        let rest = &source[at..];
        match first {
            '\n' | '\r' => indent = Some(0),
            ' ' | '\x0c' => indent = indent.map(|width| width + 1),
            '\t' => indent = indent.map(|width| (width / 8 + 1) * 8),
            '#' => {
                let end = at + rest.find(['\n', '\r']).unwrap_or(rest.len());
                if hides_code(text.joined_lines(at..end)) {
                    let message = "this comment hides the next line, which YAML has joined to it";
                    let help = Some("to keep the lines apart, start with `formula: |`");
                    let kind = Lexeme::Invalid { message: message.to_owned(), help };
                    tokens.push(Token {
                        kind,
                        span: text.span_of(at..at + 1),
                        indent: indent.take(),
                    });
                }
                at = end - 1;
            }
            '\\' if rest.starts_with("\\\n") => at += 1,
            _ => {
                let (kind, length) = scan(rest, first);
                let span = text.span_of(at..at + length);
                depth = depth.saturating_add_signed(kind.bracket());
                if depth > MAX_DEPTH {
                    return Err(limits::too_deep(span));
                }
                if tokens.len() == MOST_TOKENS {
                    return Err(limits::too_many_nodes(span));
                }
                tokens.push(Token { kind, span, indent: indent.take() });
                at += length - 1;
            }
        }
        at += 1;
    }
    Ok(tokens)
}

/// Whether the lines folded into a comment read as code. Programs that write YAML wrap prose too.
fn hides_code<'a>(lines: impl Iterator<Item = &'a str>) -> bool {
    const CONTINUATIONS: [&str; 14] =
        ["+", "-", "*", "/", "%", "<", ">", "&", "|", "^", "(", "if ", "and ", "or "];
    let mut lines = lines.peekable();
    lines.peek().is_some_and(|all| all.contains('='))
        || lines.any(|line| CONTINUATIONS.iter().any(|start| line.starts_with(start)))
}

pub struct Token {
    pub kind: Lexeme,
    pub span: Span,
    /// Set for the first token of a line.
    pub indent: Option<usize>,
}

pub enum Lexeme {
    Name(String),
    Int(i128),
    Float(f64),
    Str(String),
    /// A keyword or a symbol.
    Fixed(&'static str),
    Invalid {
        message: String,
        help: Option<&'static str>,
    },
}

impl Lexeme {
    /// 1 if it opens a bracket, and -1 if it closes one.
    pub fn bracket(&self) -> isize {
        match self {
            Self::Fixed("(" | "[") => 1,
            Self::Fixed(")" | "]") => -1,
            _ => 0,
        }
    }
}

/// Longest first. Those that the language lacks are here to be refused by name.
const SYMBOLS: &[&str] = &[
    "...", "**=", "//=", "**", "//", "<<", ">>", "<=", ">=", "==", "!=", "+=", "-=", "*=", "/=",
    "%=", "<>", "=>", "=<", "&&", "||", ":=", "+", "-", "*", "/", "%", "<", ">", "=", "(", ")",
    "[", "]", ",", ":", ";", ".", "|", "&", "^", "~", "@", "!", "?",
];

/// The token at the start of `rest`, and its length.
fn scan(rest: &str, first: char) -> (Lexeme, usize) {
    if name::starts_name(first) {
        let length = rest.find(|c| !name::continues_name(c)).unwrap_or(rest.len());
        let word = name::normalise(&rest[..length]);
        return (name::keyword(&word).map_or(Lexeme::Name(word), Lexeme::Fixed), length);
    }
    if rest.strip_prefix('.').unwrap_or(rest).starts_with(|c: char| c.is_ascii_digit()) {
        return literal::number(rest);
    }
    if matches!(first, '"' | '\'') {
        return literal::string(rest, first);
    }
    if let Some(symbol) = SYMBOLS.iter().find(|symbol| rest.starts_with(**symbol)) {
        return (Lexeme::Fixed(symbol), symbol.len());
    }
    let help = match first {
        '−' | '–' | '—' => Some("write `-`"),
        '×' | '·' | '⋅' | '∗' => Some("write `*`"),
        '{' | '}' => Some("group with parentheses, and mark a block by its indentation"),
        '÷' => Some("write `/`"),
        '²' | '³' => Some("write a power with `**`"),
        '≤' | '≥' | '≠' => Some("write `<=`, `>=` or `!=`"),
        '…' => Some("write three dots, `...`"),
        '“' | '”' | '‘' | '’' => Some("write a straight quote"),
        '\\' => Some("to go on to the next line, put the expression in parentheses"),
        '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{2060}' | '\u{feff}' => {
            Some("delete this invisible character")
        }
        _ if first.is_whitespace() => Some("write an ordinary space"),
        _ => None,
    };
    let message = match first.is_ascii_graphic() {
        true => format!("unexpected character `{first}`"),
        false => format!("unexpected character U+{:04X}", first as u32),
    };
    (Lexeme::Invalid { message, help }, first.len_utf8())
}
