//! Lines, blocks and statements.

use super::lexer::{Lexeme, Token, tokenize};
use super::parser::{Parsed, Parser};
use super::{Argument, Clause, Equation, Kind, Name, Statement, is_keyword, types};
use crate::diagnostic::{Errors, error};
use crate::limits::{self, MAX_DEPTH, MAX_STATEMENTS};
use crate::model::{Reduction, Span};
use crate::yaml::Text;

const TO_GO_ON: &str = "to go on with the line above, put the expression in parentheses";

/// Parses a formula. A line that fails is reported and left as [`Statement::Broken`].
pub fn formula(text: &Text, errors: &mut Errors) -> Option<Vec<Statement>> {
    let tokens = errors.accept(tokenize(text))?;
    let lines = logical_lines(&tokens);
    let mut starts =
        lines.iter().flat_map(|line| line.split(is_semicolon).filter_map(<[_]>::first));
    if let Some(extra) = starts.nth(MAX_STATEMENTS) {
        let message = format!("this formula is past the limit of {MAX_STATEMENTS} statements");
        return errors.fail(error!(extra.span, "{message}"));
    }
    let margin = lines.first().map_or(0, |line| indent(line));
    let folded = text.joined_lines(0..text.value.len()).next().is_some();
    let has_tabs = text.value.lines().any(|line| line.trim_start_matches(' ').starts_with('\t'));
    Blocks { lines: &lines, folded, has_tabs, errors }.block(margin, 0)
}

fn is_semicolon(token: &Token) -> bool {
    matches!(token.kind, Lexeme::Fixed(";"))
}

fn indent(line: &[Token]) -> usize {
    line[0].indent.unwrap_or(0)
}

/// Splits at line breaks outside brackets. A bracket that is never closed takes only the lines
/// that are indented under it, so that the later statements are still checked.
fn logical_lines(tokens: &[Token]) -> Vec<&[Token]> {
    let mut unclosed = Vec::new();
    for (at, token) in tokens.iter().enumerate() {
        match token.kind.bracket() {
            1 => unclosed.push(at),
            -1 => drop(unclosed.pop()),
            _ => {}
        }
    }
    let mut lines = Vec::new();
    let (mut start, mut depth, mut is_open) = (0, 0usize, false);
    for (at, token) in tokens.iter().enumerate() {
        let ends = |width| depth == 0 && (!is_open || width <= indent(&tokens[start..]));
        if at > start && token.indent.is_some_and(ends) {
            lines.push(&tokens[start..at]);
            (start, is_open) = (at, false);
        }
        if unclosed.binary_search(&at).is_ok() {
            is_open = true;
        } else {
            depth = depth.saturating_add_signed(token.kind.bracket());
        }
    }
    lines.extend(Some(&tokens[start..]).filter(|last| !last.is_empty()));
    lines
}

struct Blocks<'a> {
    lines: &'a [&'a [Token]],
    folded: bool,
    has_tabs: bool,
    errors: &'a mut Errors,
}

impl<'a> Blocks<'a> {
    /// The statements whose lines are indented by `margin`.
    fn block(&mut self, margin: usize, depth: usize) -> Option<Vec<Statement>> {
        let mut statements = Vec::new();
        let mut expected = margin;
        while let Some(line) =
            self.lines.first().filter(|line| depth == 0 || indent(line) >= margin)
        {
            let is_aligned = indent(line) == margin || indent(line) == expected;
            expected = indent(line);
            let mut parser = self.next_line();
            if matches!(parser.fixed(0), "for" | "if") {
                self.check_alignment(is_aligned, parser.span());
                statements.push(self.compound(&mut parser, expected, depth)?);
            } else if is_aligned {
                self.simple_statements(&mut parser, &mut statements);
            } else {
                // After a broken line, this is most likely the rest of it.
                let follows_broken = matches!(statements.last(), Some(Statement::Broken(_)));
                self.check_alignment(follows_broken, parser.span());
                statements.push(Statement::Broken(leading_name(&parser)));
            }
        }
        Some(statements)
    }

    fn check_alignment(&mut self, is_aligned: bool, span: Span) {
        if !is_aligned {
            let error = error!(span, "this line's indentation matches no block");
            self.errors.report(error.help(match self.has_tabs {
                true => "some lines of this formula are indented with a tab: use spaces",
                false => TO_GO_ON,
            }));
        }
    }

    fn next_line(&mut self) -> Parser<'a> {
        let line = self.lines[0];
        self.lines = &self.lines[1..];
        Parser::new(line, line[0].span)
    }

    /// A `for`, `if` or `elif`, with its body and any `elif` or `else` that follows.
    fn compound(&mut self, parser: &mut Parser, margin: usize, depth: usize) -> Option<Statement> {
        let is_loop = parser.fixed(0) == "for";
        let keyword = parser.advance();
        if depth == MAX_DEPTH {
            return self.errors.fail(limits::too_deep(keyword));
        }
        let header = if is_loop { parser.for_clause() } else { parser.expr().map(Clause::If) };
        let header =
            self.errors.accept(header.and_then(|header| parser.expect(":").map(|()| header)));
        let body = self.body(header.is_some().then_some(parser), margin, depth)?;
        let next = self.lines.first().filter(|line| !is_loop && indent(line) == margin);
        let otherwise = match next.map(|line| &line[0].kind) {
            Some(Lexeme::Fixed("elif")) => {
                let mut parser = self.next_line();
                vec![self.compound(&mut parser, margin, depth + 1)?]
            }
            Some(Lexeme::Fixed("else")) => {
                let mut parser = self.next_line();
                parser.advance();
                let colon = self.errors.accept(parser.expect(":"));
                self.body(colon.map(|()| &mut parser), margin, depth)?
            }
            _ => Vec::new(),
        };
        Some(Statement::Block { header, body, otherwise })
    }

    /// What follows a header's colon. `rest` is the rest of its line, unless it did not parse.
    fn body(
        &mut self,
        rest: Option<&mut Parser>,
        margin: usize,
        depth: usize,
    ) -> Option<Vec<Statement>> {
        let deeper = self.lines.first().map(|line| indent(line)).filter(|&width| width > margin);
        let mut statements = Vec::new();
        match (rest, deeper) {
            (Some(rest), _) if !rest.at_end() => self.simple_statements(rest, &mut statements),
            (_, Some(margin)) => return self.block(margin, depth + 1),
            (Some(rest), None) => {
                self.errors.report(error!(rest.previous, "expected an indented block after this"));
                return None;
            }
            (None, None) => statements.push(Statement::Broken(None)),
        }
        Some(statements)
    }

    fn simple_statements(&mut self, parser: &mut Parser, statements: &mut Vec<Statement>) {
        while !parser.at_end() {
            let name = leading_name(parser);
            let parsed = simple(parser).and_then(|statement| {
                if parser.at_end() || parser.eat(";") {
                    return Ok(statement);
                }
                let error = parser.unexpected("an operator or the end of the line");
                Err(match leading_name(parser) {
                    Some(_) if self.folded => {
                        error.help("YAML has joined these lines: start with `formula: |`")
                    }
                    Some(_) => error.help("a product needs its `*`, and a statement its own line"),
                    _ if parser.fixed(0) == "(" => error.help("a product needs its `*`"),
                    _ if parser.fixed(0) == "," => {
                        error.help("a statement has one value, and a fraction has a point: `0.5`")
                    }
                    _ => error,
                })
            });
            match self.errors.accept(parsed) {
                Some(statement) => statements.push(statement),
                None => return statements.push(Statement::Broken(name)),
            }
        }
    }
}

fn leading_name(parser: &Parser) -> Option<Name> {
    match parser.peek(0) {
        Some(Lexeme::Name(text)) => Some(Name { text: text.clone(), span: parser.span() }),
        _ => None,
    }
}

fn simple(parser: &mut Parser) -> Parsed<Statement> {
    let is_misnamed = is_keyword(parser.fixed(0)) && matches!(parser.fixed(1), "=" | "+=" | "[");
    if leading_name(parser).is_none() && !is_misnamed {
        let error = parser.unexpected("a statement");
        return Err(match parser.peek(0) {
            Some(Lexeme::Str(_)) => {
                error.help("a docstring goes under `doc`, and a comment after `#`")
            }
            Some(Lexeme::Fixed("//")) => error.help("a comment starts with `#`"),
            Some(Lexeme::Fixed("+" | "-" | "*" | "/" | "and" | "or")) => error.help(TO_GO_ON),
            _ => error,
        });
    }
    let target = parser.name()?;
    if parser.eat(":") {
        return declaration(parser, target);
    }
    let subscripts = if parser.fixed(0) == "[" { parser.subscripts()? } else { Vec::new() };
    let place = target.span.to(parser.previous);
    let statement = match parser.fixed(0) {
        "=" => assignment,
        "+=" => |equation| Statement::Update(equation, Reduction::Sum),
        other => {
            return Err(parser.unexpected("`=` or `+=`").or_help(match other {
                "[" => format!("write `{}[i, j]`", target.text),
                _ => "each statement defines one name, as in `y[i] = 2 * x[i]`".to_owned(),
            }));
        }
    };
    parser.advance();
    Ok(statement(Equation { target, subscripts, place, value: parser.expr()? }))
}

/// An `=` statement. It is a scatter if it takes the `max` or `min` of its own target.
fn assignment(mut equation: Equation) -> Statement {
    let Equation { target, subscripts, value, .. } = &mut equation;
    let Kind::Call(function, arguments) = &mut value.kind else {
        return Statement::Assign(equation);
    };
    let reduction = match function.text.as_str() {
        "max" => Reduction::Max,
        "min" => Reduction::Min,
        _ => return Statement::Assign(equation),
    };
    let is_target = |argument: &Argument| match &argument.value.kind {
        Kind::Subscript(name, read) => {
            (&name.text, read.len()) == (&target.text, subscripts.len())
                && read.iter().zip(&*subscripts).all(|(a, b)| a.is_same(b))
        }
        _ => subscripts.is_empty() && argument.value.name() == Some(&target.text),
    };
    let is_plain = arguments.len() > 1 && arguments.iter().all(|it| it.keyword.is_none());
    match arguments.iter().position(is_target).filter(|_| is_plain) {
        Some(position) => {
            arguments.remove(position);
            Statement::Update(equation, reduction)
        }
        None => Statement::Assign(equation),
    }
}

fn declaration(parser: &mut Parser, name: Name) -> Parsed<Statement> {
    let element = parser.name()?;
    let axes = if parser.fixed(0) == "[" { parser.subscripts()? } else { Vec::new() };
    let condition = types::condition(parser)?;
    if parser.fixed(0) == "=" {
        let error = error!(parser.span(), "a declaration has no value");
        return Err(error.help(format!("define `{}` in a statement of its own", name.text)));
    }
    Ok(Statement::Declare { name, element, axes, condition })
}
