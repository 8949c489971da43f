//! Axes: integer expressions in sizes and `int` attributes.

use opsmith_signature::{ArgType, MAX_RANK, Rule, RuleOp, SizeId};

use super::header::{ArgSet, Header, Meaning, only};
use crate::diagnostic::{Errors, all, error};
use crate::model::{Prim, Span};
use crate::size;
use crate::syntax::{Expr, Kind};

/// The parts of an axis whose names are already in `header`: several if it is grouped, and else one.
///
/// `present` holds the optional arguments that are known not to be None.
pub fn check(
    expr: &Expr,
    present: ArgSet,
    header: &Header,
    errors: &mut Errors,
) -> Option<Vec<Rule>> {
    match &expr.kind {
        Kind::Tuple(parts) if parts.len() < 2 => errors.fail(
            error!(expr.span, "a grouped axis has two or more parts").help("write `(groups, per)`"),
        ),
        Kind::Tuple(parts) => all(parts.iter().map(|it| part(it, present, header, errors))),
        _ => Some(vec![part(expr, present, header, errors)?]),
    }
}

/// Refuses more axes than a tensor may have. Each part of a grouped one counts.
pub fn require_rank(axes: &[Expr], errors: &mut Errors) -> Option<()> {
    let mut parts = axes.iter().flat_map(|axis| match &axis.kind {
        Kind::Tuple(parts) => parts,
        _ => std::slice::from_ref(axis),
    });
    parts.nth(MAX_RANK).map_or(Some(()), |extra| {
        errors.fail(error!(extra.span, "this is past the limit of {MAX_RANK} axes a tensor"))
    })
}

/// An axis that is not grouped.
pub fn part(expr: &Expr, present: ArgSet, header: &Header, errors: &mut Errors) -> Option<Rule> {
    let axis = match &expr.kind {
        Kind::Tuple(_) => errors.fail(
            error!(expr.span, "a grouped axis cannot stand here")
                .help("write all the parts of an axis in one pair of parentheses: `(a, b, c)`"),
        ),
        Kind::Ellipsis => errors.fail(error!(
            expr.span,
            "`...` can only come first in the type of an argument or return"
        )),
        _ => rule(expr, present, header, errors),
    }?;
    if size::constant(&axis).is_some_and(|length| length < 0) {
        let error = error!(expr.span, "an axis cannot be negative");
        return errors.fail(error.help("for an axis of any length, give it a name, such as `n`"));
    }
    Some(axis)
}

/// Makes a size of each new name in an axis of an argument.
pub fn introduce_sizes(axis: &Expr, header: &mut Header) {
    axis.walk(&mut |expr| {
        if let Some(name) = expr.name().filter(|name| !header.names.contains_key(*name)) {
            let size = SizeId(header.signature.sizes.len());
            header.names.insert(name.to_owned(), (Meaning::Size(size), expr.span));
            header.signature.sizes.push(name.to_owned());
            header.fixed_by.push(0);
        }
    });
}

fn rule(expr: &Expr, present: ArgSet, header: &Header, errors: &mut Errors) -> Option<Rule> {
    match &expr.kind {
        Kind::Int(value) => int64(*value, expr.span, errors).map(Rule::Int),
        Kind::Name(name) => named(name, expr.span, present, header, errors),
        Kind::Plus(operand) => rule(operand, present, header, errors),
        Kind::Minus(operand) => Some(size::negated(rule(operand, present, header, errors)?)),
        Kind::Arithmetic(Prim::Div, ..) => errors.fail(
            error!(expr.span, "`/` gives a float, and an axis is an integer").help("write `//`"),
        ),
        Kind::Arithmetic(prim, left, right)
            if size::rule_op(*prim).is_some_and(RuleOp::is_allowed_in_axis) =>
        {
            let (left, right) =
                (rule(left, present, header, errors), rule(right, present, header, errors));
            if matches!(prim, Prim::FloorDiv | Prim::Mod) && right == Some(Rule::Int(0)) {
                return errors.fail(error!(expr.span, "this axis divides by zero"));
            }
            Some(size::binary(size::rule_op(*prim)?, left?, right?))
        }
        Kind::Call(name, arguments)
            if matches!(name.text.as_str(), "min" | "max")
                && arguments.len() >= 2
                && arguments.iter().all(|argument| argument.keyword.is_none()) =>
        {
            let operands = all(arguments
                .iter()
                .map(|argument| rule(&argument.value, present, header, errors)))?;
            Some(size::balanced(
                if name.text == "min" { RuleOp::Min } else { RuleOp::Max },
                operands,
            ))
        }
        _ => errors.fail(error!(expr.span, "this cannot be part of an axis").help(
            "an axis is made of integers, sizes, `int` attributes, `+ - * // %`, `min` and `max`",
        )),
    }
}

fn named(
    name: &str,
    span: Span,
    present: ArgSet,
    header: &Header,
    errors: &mut Errors,
) -> Option<Rule> {
    let signature = &header.signature;
    let problem = match header.meaning(name) {
        Some(Meaning::Size(size)) => return Some(Rule::Size(size)),
        Some(Meaning::Failed) => return None,
        Some(Meaning::Arg(arg)) => match &signature.args[arg.0].ty {
            ArgType::Int if signature.args[arg.0].optional && present & only(arg) == 0 => {
                "may be None"
            }
            ArgType::Int => return Some(Rule::Attr(arg)),
            _ => "is an argument, and not an `int`",
        },
        Some(Meaning::Return(_)) => "is a return",
        None if header.is_doubtful(name) => return None,
        None => {
            let attributes = signature.args.iter().filter(|arg| arg.ty == ArgType::Int);
            let known = signature.sizes.iter().chain(attributes.map(|arg| &arg.name));
            let help =
                format!("a size comes from an argument's axis, or from an attribute `{name}: int`");
            let error = error!(span, "unknown size `{name}`").help(help);
            return errors.fail(error.suggest(name, known.map(String::as_str)));
        }
    };
    let error = error!(span, "`{name}` {problem}, so it cannot be in an axis");
    errors.fail(error.label(header.span_of(name), "declared here"))
}

pub fn int64(value: i128, span: Span, errors: &mut Errors) -> Option<i64> {
    let too_large = || {
        let error = error!(span, "this integer does not fit in an int64");
        match u64::try_from(value) {
            Ok(bits) => error
                .help(format!("for the same bits, write `{}`; for a float, add `.0`", bits as i64)),
            Err(_) => error.help("for a float, add `.0`"),
        }
    };
    errors.accept(i64::try_from(value).map_err(|_| too_large()))
}
