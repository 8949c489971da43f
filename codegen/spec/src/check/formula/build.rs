//! Typed expressions, and the conversions between their types.

use std::sync::Arc;

use opsmith_signature::{ArgId, DType, Element, Signature};

use crate::model::{Clause, Expr, ExprKind, IndexId, Prim, Scalar, Span};

/// The type that a tensor's elements have in a formula.
pub fn scalar(signature: &Signature, element: Element) -> Scalar {
    match element {
        Element::Fixed(DType::Bool) => Scalar::Bool,
        _ if signature.is_float(element) => Scalar::Float,
        _ => Scalar::Int,
    }
}

pub fn a_value_of(ty: Scalar) -> &'static str {
    match ty {
        Scalar::Bool => "a bool",
        Scalar::Int => "an int",
        Scalar::Float => "a float",
    }
}

pub fn boolean(value: bool, span: Span) -> Expr {
    Expr::new(ExprKind::Bool(value), Scalar::Bool, span)
}

pub fn int(value: i64, span: Span) -> Expr {
    Expr::new(ExprKind::Int(value), Scalar::Int, span)
}

pub fn float(value: f64, span: Span) -> Expr {
    Expr::new(ExprKind::Float(value), Scalar::Float, span)
}

pub fn zero(ty: Scalar, span: Span) -> Expr {
    convert(boolean(false, span), ty)
}

pub fn index(index: IndexId, span: Span) -> Expr {
    Expr::new(ExprKind::Index(index), Scalar::Int, span)
}

pub fn apply(prim: Prim, operands: Vec<Expr>, ty: Scalar, span: Span) -> Expr {
    Expr::applied(prim, operands, ty, span)
}

pub fn not(condition: Expr, span: Span) -> Expr {
    apply(Prim::Not, vec![condition], Scalar::Bool, span)
}

pub fn select(condition: Expr, then: Expr, otherwise: Expr, span: Span) -> Expr {
    let ty = then.ty.max(otherwise.ty);
    let (then, otherwise) = (convert(then, ty), convert(otherwise, ty));
    Expr::new(ExprKind::If { condition, then, otherwise }, ty, span)
}

/// `value` where all the conditions among `clauses` hold, and else `otherwise`.
pub fn guarded(value: Expr, clauses: &[Clause], otherwise: &Expr) -> Expr {
    clauses.iter().rfold(value, |value, clause| match clause {
        Clause::If(condition) => {
            let span = value.span;
            select(condition.clone(), value, otherwise.clone(), span)
        }
        Clause::For { .. } => value,
    })
}

/// `for index in range(stop)`.
pub fn count_up(index: IndexId, stop: Expr) -> Clause {
    Clause::For { index, start: int(0, stop.span), stop }
}

pub fn is_given(arg: ArgId, span: Span) -> Expr {
    not(Expr::new(ExprKind::IsNone(arg), Scalar::Bool, span), span)
}

/// A value that a generator, or else an inlined op, knows by a name. Only arithmetic needs the mark.
pub fn named(value: Expr, name: Option<Arc<str>>) -> Expr {
    let (ty, span) = (value.ty, value.span);
    match *value.kind {
        ExprKind::Apply(..) | ExprKind::If { .. } | ExprKind::Reduce { .. } => {
            Expr::new(ExprKind::Named(value, name), ty, span)
        }
        _ => value,
    }
}

/// `value` as `ty`, which is `Bool` only if `value` is.
pub fn convert(value: Expr, ty: Scalar) -> Expr {
    let span = value.span;
    match ty {
        _ if value.ty == ty => value,
        Scalar::Float => apply(Prim::ToFloat, vec![value], ty, span),
        _ => apply(Prim::ToInt, vec![value], ty, span),
    }
}

/// Converts all operands to the widest of their types and `narrowest`, and gives that type too.
pub fn widen(operands: Vec<Expr>, narrowest: Scalar) -> (Vec<Expr>, Scalar) {
    let ty = operands.iter().map(|operand| operand.ty).fold(narrowest, Scalar::max);
    (operands.into_iter().map(|operand| convert(operand, ty)).collect(), ty)
}
