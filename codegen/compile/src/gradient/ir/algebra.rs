//! Builds terms, folding what is trivial. Signs and constants move outwards, where they can cancel.

use opsmith_signature::{ArgId, Comparison};
use opsmith_spec::model::{Prim, Reduction, Scalar, Tensor};

use super::affine::Affine;
use super::{Clause, Hint, Index, Kind, Term};

pub fn boolean(value: bool) -> Term {
    Term::new(Kind::Bool(value), Scalar::Bool)
}

pub fn int(value: i64) -> Term {
    Term::new(Kind::Int(value), Scalar::Int)
}

pub fn float(value: f64) -> Term {
    Term::new(Kind::FloatBits(value.to_bits()), Scalar::Float)
}

pub fn index(index: Index) -> Term {
    Term::new(Kind::Index(index), Scalar::Int)
}

/// The indices of the `count` outermost loops.
pub fn loops(count: usize) -> Vec<Term> {
    (0..count).map(|level| index(Index::Loop(level))).collect()
}

pub fn read(tensor: Tensor, subscripts: &[Term], ty: Scalar) -> Term {
    Term::new(Kind::Read(tensor, subscripts.to_vec()), ty)
}

/// `prim` of the operands, exactly as given.
pub fn apply<'a>(prim: Prim, operands: impl IntoIterator<Item = &'a Term>) -> Term {
    let operands: Vec<Term> = operands.into_iter().cloned().collect();
    let ty = match prim {
        Prim::Compare(_) | Prim::IsNan | Prim::IsInf | Prim::Not => Scalar::Bool,
        Prim::ToInt => Scalar::Int,
        Prim::ToFloat | Prim::Uniform => Scalar::Float,
        _ => operands[0].ty(),
    };
    Term::new(Kind::Apply(prim, operands), ty)
}

/// The value of a float literal, however it is spelled.
pub fn literal(term: &Term) -> Option<f64> {
    match term.kind() {
        Kind::FloatBits(bits) => Some(f64::from_bits(*bits)),
        Kind::Int(value) => Some(*value as f64),
        Kind::Apply(Prim::ToFloat, operands) => literal(&operands[0]),
        Kind::Apply(Prim::Neg, operands) => literal(&operands[0]).map(|value| -value),
        _ => None,
    }
}

/// A literal that is finite and not zero in either compute type.
pub fn ordinary_literal(term: &Term) -> Option<f64> {
    literal(term).filter(|value| (*value as f32).is_normal())
}

pub fn is_zero(term: &Term) -> bool {
    literal(term) == Some(0.0)
}

fn negated(term: &Term) -> Option<&Term> {
    match term.kind() {
        Kind::Apply(Prim::Neg, operands) => Some(&operands[0]),
        _ => None,
    }
}

pub fn neg(term: &Term) -> Term {
    match (negated(term), literal(term)) {
        (Some(inner), _) => inner.clone(),
        (_, Some(value)) => float(0.0 - value),
        _ => apply(Prim::Neg, [term]),
    }
}

pub fn add(a: &Term, b: &Term) -> Term {
    match (negated(a), negated(b)) {
        _ if is_zero(a) => b.clone(),
        _ if is_zero(b) => a.clone(),
        _ if a == b => scale(a, 2.0),
        (_, Some(b)) => apply(Prim::Sub, [a, b]),
        (Some(a), _) => apply(Prim::Sub, [b, a]),
        _ => apply(Prim::Add, [a, b]),
    }
}

pub fn sub(a: &Term, b: &Term) -> Term {
    add(a, &neg(b))
}

pub fn mul(a: &Term, b: &Term) -> Term {
    apply(Prim::Mul, [a, b])
}

pub fn div(a: &Term, b: &Term) -> Term {
    match negated(a) {
        Some(a) => neg(&div(a, b)),
        None => apply(Prim::Div, [a, b]),
    }
}

pub fn reciprocal(term: &Term) -> Term {
    div(&float(1.0), term)
}

/// `term` times a finite number other than zero.
pub fn scale(term: &Term, factor: f64) -> Term {
    if let Some(inner) = negated(term) {
        return scale(inner, -factor);
    }
    if let Kind::Apply(Prim::Mul, operands) = term.kind()
        && let Some(held) = ordinary_literal(&operands[0])
        && ((held * factor) as f32).is_normal()
    {
        return scale(&operands[1], held * factor);
    }
    let scaled = if factor.abs() == 1.0 { term.clone() } else { mul(&float(factor.abs()), term) };
    if factor < 0.0 { neg(&scaled) } else { scaled }
}

/// `gradient` times `slope`, where a zero gradient wins.
pub fn chain(gradient: &Term, slope: &Term) -> Term {
    match (negated(gradient), negated(slope), ordinary_literal(slope)) {
        _ if is_zero(gradient) || is_zero(slope) => float(0.0),
        (_, _, Some(factor)) => scale(gradient, factor),
        (Some(gradient), _, _) => neg(&chain(gradient, slope)),
        (_, Some(slope), _) => neg(&chain(gradient, slope)),
        _ => apply(Prim::Chain, [gradient, slope]),
    }
}

/// Adds the terms up. A long list is halved, so that the sum does not nest deeply.
pub fn add_all(terms: &[Term]) -> Term {
    fold_shallow(terms, &float(0.0), add)
}

pub fn any_of(tests: &[Term]) -> Term {
    fold_shallow(tests, &boolean(false), or)
}

pub fn all_of(tests: &[Term]) -> Term {
    fold_shallow(tests, &boolean(true), and)
}

fn fold_shallow(terms: &[Term], empty: &Term, join: fn(&Term, &Term) -> Term) -> Term {
    if terms.len() <= 8 {
        return terms.iter().fold(empty.clone(), |all, term| join(&all, term));
    }
    let (left, right) = terms.split_at(terms.len() / 2);
    join(&fold_shallow(left, empty, join), &fold_shallow(right, empty, join))
}

/// The integer `a - b`.
pub fn difference(a: &Term, b: &Term) -> Term {
    Affine::difference(a, b).term()
}

pub fn select(test: &Term, then: &Term, otherwise: &Term) -> Term {
    match (test.kind(), then.kind(), otherwise.kind()) {
        (Kind::Bool(true), ..) => then.clone(),
        (Kind::Bool(false), ..) => otherwise.clone(),
        (_, Kind::Bool(true), Kind::Bool(false)) => test.clone(),
        _ if then == otherwise => then.clone(),
        _ => Term::new(Kind::If(test.clone(), then.clone(), otherwise.clone()), then.ty()),
    }
}

pub fn and(a: &Term, b: &Term) -> Term {
    if a == b { a.clone() } else { select(a, b, &boolean(false)) }
}

pub fn or(a: &Term, b: &Term) -> Term {
    match b {
        _ if a == b => a.clone(),
        _ if *b == not(a) => boolean(true),
        _ => select(a, &boolean(true), b),
    }
}

pub fn not(test: &Term) -> Term {
    match test.kind() {
        Kind::Bool(value) => boolean(!value),
        Kind::Apply(Prim::Not, operands) => operands[0].clone(),
        // With a NaN, neither `a < b` nor `a >= b` holds.
        Kind::Apply(Prim::Compare(comparison), operands) if operands[0].ty() == Scalar::Int => {
            apply(Prim::Compare(comparison.opposite()), operands)
        }
        _ => apply(Prim::Not, [test]),
    }
}

pub fn less(a: &Term, b: &Term) -> Term {
    apply(Prim::Compare(Comparison::Less), [a, b])
}

pub fn at_least(a: &Term, b: &Term) -> Term {
    apply(Prim::Compare(Comparison::GreaterEqual), [a, b])
}

pub fn equal(a: &Term, b: &Term) -> Term {
    apply(Prim::Compare(Comparison::Equal), [a, b])
}

pub fn is_given(arg: ArgId) -> Term {
    not(&Term::new(Kind::IsNone(arg), Scalar::Bool))
}

pub fn to_float(term: &Term) -> Term {
    match term.kind() {
        Kind::Int(value) => float(*value as f64),
        _ => apply(Prim::ToFloat, [term]),
    }
}

/// Makes every use of `term` give the same bits.
pub fn pinned(term: &Term) -> Term {
    pinned_as(term, Hint::default())
}

pub fn pinned_as(term: &Term, name: Hint) -> Term {
    let is_exact = literal(term).is_some()
        || matches!(term.kind(), Kind::Read(..) | Kind::Named(..) | Kind::Attr(..));
    if is_exact { term.clone() } else { Term::new(Kind::Named(term.clone(), name), term.ty()) }
}

/// The sum of `value` wherever `clauses` lead.
pub fn sum_over(clauses: &[Clause], value: &Term) -> Term {
    gather(Reduction::Sum, clauses, value, &float(0.0))
}

/// Whether `test` holds anywhere that `clauses` lead.
pub fn exists(clauses: &[Clause], test: &Term) -> Term {
    match clauses.split_last() {
        Some((Clause::For { index, start, stop, .. }, outer)) if !test.free().contains(index) => {
            exists(outer, &and(&less(start, stop), test))
        }
        Some((Clause::If(last), outer)) => exists(outer, &and(last, test)),
        _ => gather(Reduction::Any, clauses, test, &boolean(false)),
    }
}

/// A generator starts with a loop, so the filters before the first one become a conditional.
fn gather(reduction: Reduction, clauses: &[Clause], term: &Term, empty: &Term) -> Term {
    let first_loop = clauses.iter().position(|clause| clause.index().is_some());
    let (filters, rest) = clauses.split_at(first_loop.unwrap_or(clauses.len()));
    let tests: Vec<Term> = filters.iter().flat_map(Clause::terms).cloned().collect();
    let value = if rest.is_empty() { term.clone() } else { Term::reduce(reduction, rest, term) };
    select(&all_of(&tests), &value, empty)
}
