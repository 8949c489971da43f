//! The conditions under `requires`. They are typed like a formula's, and then become rules.

use opsmith_signature::{Condition, Rule, RuleOp};

use super::Checker;
use crate::check::header::Header;
use crate::diagnostic::{Diagnostic, Errors, error};
use crate::model::{Expr, ExprKind, Prim, Scalar};
use crate::yaml::{Node, Text};
use crate::{size, syntax};

pub fn requires(node: Option<&Node>, header: &Header, errors: &mut Errors) -> Vec<Condition> {
    let mut conditions = Vec::new();
    let Some(node) = node.filter(|_| header.is_complete) else { return conditions };
    let mut checker = Checker::new(header, None, errors);
    let mut items = node.items().iter();
    while let Some(item) = items.next() {
        let Some(text) = checker.errors.accept(item.text("a condition")) else { continue };
        if items.len() > 0 && is_cut_short(text) {
            let error = error!(text.span, "YAML has cut this condition at a comma");
            checker
                .errors
                .report(error.help("inside `[...]`, put a condition that holds a comma in quotes"));
            break;
        }
        conditions.extend(checker.required(text));
    }
    conditions
}

/// Whether a parenthesis is left open. One inside a string leaves the text a whole expression.
fn is_cut_short(text: &Text) -> bool {
    text.value.matches('(').count() > text.value.matches(')').count()
        && syntax::expression(text).is_err()
}

impl Checker<'_> {
    fn required(&mut self, text: &Text) -> Option<Condition> {
        let parsed = self.errors.accept(syntax::expression(text))?;
        let condition = self.condition(&parsed)?;
        self.count([&condition], text.span)?;
        let rule = self.errors.accept(rule(&condition))?;
        Some(Condition { rule, text: text.value.trim().to_owned() })
    }
}

pub fn rule(expr: &Expr) -> Result<Rule, Diagnostic> {
    let boxed = |expr| rule(expr).map(Box::new);
    Ok(match &*expr.kind {
        ExprKind::Bool(value) => Rule::Bool(*value),
        ExprKind::Int(value) => Rule::Int(*value),
        ExprKind::Float(value) => Rule::FloatBits(value.to_bits()),
        ExprKind::Size(size) => Rule::Size(*size),
        ExprKind::Attr(arg) => Rule::Attr(*arg),
        ExprKind::IsNone(arg) => Rule::IsNone(*arg),
        ExprKind::IsChoice(arg, choice) => Rule::IsChoice(*arg, *choice),
        ExprKind::If { condition, then, otherwise } => match (&*then.kind, &*otherwise.kind) {
            (_, ExprKind::Bool(false)) => {
                Rule::Binary(RuleOp::And, boxed(condition)?, boxed(then)?)
            }
            (ExprKind::Bool(true), _) => {
                Rule::Binary(RuleOp::Or, boxed(condition)?, boxed(otherwise)?)
            }
            _ => Rule::If(boxed(condition)?, boxed(then)?, boxed(otherwise)?),
        },
        ExprKind::Apply(prim, operands) => applied(*prim, operands, expr)?,
        _ => return Err(unfit(expr)),
    })
}

fn applied(prim: Prim, operands: &[Expr], whole: &Expr) -> Result<Rule, Diagnostic> {
    let first = &operands[0];
    let boxed = |expr| rule(expr).map(Box::new);
    Ok(match prim {
        Prim::Neg => size::negated(rule(first)?),
        Prim::Not => Rule::Not(boxed(first)?),
        Prim::Compare(comparison) => Rule::Compare(comparison, boxed(first)?, boxed(&operands[1])?),
        Prim::ToInt | Prim::ToFloat if first.ty == Scalar::Bool => {
            Rule::If(boxed(first)?, Box::new(Rule::Int(1)), Box::new(Rule::Int(0)))
        }
        Prim::ToFloat => rule(first)?,
        // The operand is written out twice, so nesting would double it at each level.
        Prim::Abs if !first.has_node(&|kind| matches!(kind, ExprKind::Apply(Prim::Abs, _))) => {
            size::binary(RuleOp::Max, rule(first)?, size::negated(rule(first)?))
        }
        _ => {
            let op = size::rule_op(prim).ok_or_else(|| unfit(whole))?;
            size::balanced(op, operands.iter().map(rule).collect::<Result<_, _>>()?)
        }
    })
}

fn unfit(expr: &Expr) -> Diagnostic {
    error!(expr.span, "this cannot be part of `requires`")
        .help("a condition is made of sizes, attributes, operators, `min`, `max` and `abs`, and reads no tensor")
}
