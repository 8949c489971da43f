//! The types of arguments and returns.

use super::Annotation;
use super::parser::{Parsed, Parser, parse_whole};
use crate::diagnostic::error;
use crate::yaml::Text;

pub fn annotation(text: &Text) -> Parsed<Annotation> {
    parse_whole(text, "the end of the type", |parser| {
        let leading_none = parser.fixed(0) == "None" && parser.fixed(1) == "|";
        if leading_none {
            parser.advance();
            parser.advance();
        }
        let base = parser.primary()?;
        if parser.fixed(0) == "if" {
            let message = "a return of the form `... if condition else None` is not supported yet";
            return Err(error!(parser.span().to(text.span), "{message}"));
        }
        if parser.fixed(0) == "?" {
            let help = "for an optional argument, end the type with `| None = None`";
            return Err(parser.unexpected("the end of the type").help(help));
        }
        let optional = leading_none || trailing_none(parser)?;
        let default = if parser.eat("=") { Some(parser.expr()?) } else { None };
        Ok(Annotation { base, optional, default })
    })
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
