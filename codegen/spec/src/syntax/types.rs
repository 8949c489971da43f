//! The types of arguments and returns.

use super::parser::{Parsed, Parser, parse_whole};
use super::{Annotation, Expr, Precedence};
use crate::yaml::Text;

pub fn annotation(text: &Text) -> Parsed<Annotation> {
    parse_whole(text, "the end of the type", |parser| {
        let leading_none = parser.fixed(0) == "None" && parser.fixed(1) == "|";
        if leading_none {
            parser.advance();
            parser.advance();
        }
        let base = parser.primary()?;
        let condition = condition(parser)?;
        if parser.fixed(0) == "?" {
            let help = "for an optional argument, end the type with `| None = None`";
            return Err(parser.unexpected("the end of the type").help(help));
        }
        let optional = leading_none || trailing_none(parser)?;
        let default = if parser.eat("=") { Some(parser.expr()?) } else { None };
        Ok(Annotation { base, condition, optional, default })
    })
}

/// The `if condition else None` after a type.
pub fn condition(parser: &mut Parser) -> Parsed<Option<Expr>> {
    if !parser.eat("if") {
        return Ok(None);
    }
    let condition = parser.operand(Precedence::Or)?;
    let help = "write `T[n] if condition else None`";
    for word in ["else", "None"] {
        parser.expect(word).map_err(|error| error.help(help))?;
    }
    Ok(Some(condition))
}

fn trailing_none(parser: &mut Parser) -> Parsed<bool> {
    if !parser.eat("|") {
        return Ok(false);
    }
    if parser.eat("None") {
        return Ok(true);
    }
    Err(parser.unexpected("`None`").help("for a choice of dtypes, list them under `dtypes`"))
}
