//! Size expressions: a normal form, and the way between [`Rule`] and [`Expr`].

use std::collections::{BTreeMap, BTreeSet};

use opsmith_signature::{ArgId, Rule, RuleOp, SizeId};

use crate::model::{Expr, ExprKind, Prim, Scalar, Span};

/// Whether two axes are the same polynomial, as `2 * h`, `h * 2` and `h + h` are.
pub fn equal(a: &Rule, b: &Rule) -> bool {
    a == b || Polynomial::of(a).is_some_and(|a| Some(a) == Polynomial::of(b))
}

/// Gives equal axes one spelling, so that later passes can compare them as they stand. They must
/// also have the same names, since even one that cancels out may be None.
#[derive(Clone, Default)]
pub struct Spellings(BTreeMap<(Polynomial, BTreeSet<SizeId>, BTreeSet<ArgId>), Rule>);

impl Spellings {
    /// The first spelling of `axis`.
    pub fn settle(&mut self, axis: Rule) -> Rule {
        let Some(polynomial) = Polynomial::of(&axis) else { return axis };
        let sizes = sizes_in(&axis).into_iter().collect();
        let attributes = attributes_in(&axis).into_iter().collect();
        self.0.entry((polynomial, sizes, attributes)).or_insert(axis).clone()
    }
}

/// The operators that rules and formulas share.
pub const OPERATORS: [(RuleOp, Prim); 14] = [
    (RuleOp::Add, Prim::Add),
    (RuleOp::Sub, Prim::Sub),
    (RuleOp::Mul, Prim::Mul),
    (RuleOp::FloorDiv, Prim::FloorDiv),
    (RuleOp::Mod, Prim::Mod),
    (RuleOp::Min, Prim::Min),
    (RuleOp::Max, Prim::Max),
    (RuleOp::Div, Prim::Div),
    (RuleOp::Pow, Prim::Pow),
    (RuleOp::BitAnd, Prim::BitAnd),
    (RuleOp::BitOr, Prim::BitOr),
    (RuleOp::BitXor, Prim::BitXor),
    (RuleOp::ShiftLeft, Prim::ShiftLeft),
    (RuleOp::ShiftRight, Prim::ShiftRight),
];

pub fn rule_op(prim: Prim) -> Option<RuleOp> {
    OPERATORS.iter().find(|(_, known)| *known == prim).map(|(op, _)| *op)
}

/// A literal stays one, since it prints as one.
pub fn negated(rule: Rule) -> Rule {
    match rule {
        Rule::Int(value) if value != i64::MIN => Rule::Int(-value),
        Rule::FloatBits(bits) => Rule::FloatBits((-f64::from_bits(bits)).to_bits()),
        rule => Rule::Neg(Box::new(rule)),
    }
}

pub fn binary(op: RuleOp, left: Rule, right: Rule) -> Rule {
    Rule::Binary(op, Box::new(left), Box::new(right))
}

/// An axis as an expression of a formula.
pub fn to_expr(axis: &Rule, span: Span) -> Expr {
    let kind = match axis {
        Rule::Int(value) => ExprKind::Int(*value),
        Rule::Size(size) => ExprKind::Size(*size),
        Rule::Attr(arg) => ExprKind::Attr(*arg),
        Rule::Neg(operand) => ExprKind::Apply(Prim::Neg, vec![to_expr(operand, span)]),
        Rule::Binary(op, left, right) => {
            ExprKind::Apply(Prim::in_axis(*op), vec![to_expr(left, span), to_expr(right, span)])
        }
        _ => unreachable!("an axis is an integer expression"),
    };
    Expr::new(kind, Scalar::Int, span)
}

/// An expression as an axis, if it can be one.
pub fn to_axis(expr: &Expr) -> Option<Rule> {
    if expr.ty != Scalar::Int {
        return None;
    }
    match &*expr.kind {
        ExprKind::Int(value) => Some(Rule::Int(*value)),
        ExprKind::Size(size) => Some(Rule::Size(*size)),
        ExprKind::Attr(arg) => Some(Rule::Attr(*arg)),
        ExprKind::Named(value, _) => to_axis(value),
        ExprKind::Apply(Prim::Neg, operands) => Some(Rule::Neg(Box::new(to_axis(&operands[0])?))),
        ExprKind::Apply(prim, operands) => {
            let op = rule_op(*prim).filter(|op| op.is_allowed_in_axis())?;
            let operands = operands.iter().map(to_axis).collect::<Option<_>>()?;
            Some(balanced(op, operands))
        }
        _ => None,
    }
}

/// Joins one or more operands in a balanced tree, so that a long `min` stays shallow.
pub fn balanced(op: RuleOp, mut operands: Vec<Rule>) -> Rule {
    if operands.len() == 1 {
        return operands.remove(0);
    }
    let right = operands.split_off(operands.len().div_ceil(2));
    binary(op, balanced(op, operands), balanced(op, right))
}

/// The sizes that an axis names, from the left, with repeats.
pub fn sizes_in(axis: &Rule) -> Vec<SizeId> {
    match axis {
        Rule::Size(size) => vec![*size],
        Rule::Neg(operand) => sizes_in(operand),
        Rule::Binary(_, left, right) => [sizes_in(left), sizes_in(right)].concat(),
        _ => Vec::new(),
    }
}

/// The attributes that an axis names.
pub fn attributes_in(axis: &Rule) -> Vec<ArgId> {
    match axis {
        Rule::Attr(arg) => vec![*arg],
        Rule::Neg(operand) => attributes_in(operand),
        Rule::Binary(_, left, right) => [attributes_in(left), attributes_in(right)].concat(),
        _ => Vec::new(),
    }
}

/// The value of an axis that is the same in every call.
pub fn constant(axis: &Rule) -> Option<i64> {
    Polynomial::of(axis)?.constant()
}

/// Each product of sorted factors, with its coefficient, which is never zero.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Polynomial(BTreeMap<Vec<Factor>, i64>);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Factor {
    Size(SizeId),
    Attr(ArgId),
    /// `//`, `%`, `min` or `max`.
    Opaque(Prim, Polynomial, Polynomial),
}

impl Polynomial {
    /// Products of sums grow exponentially, so a normal form with more factors is given up.
    const MOST_FACTORS: usize = 4_096;

    fn of(rule: &Rule) -> Option<Self> {
        match rule {
            Rule::Int(value) => Some(Self::term(Vec::new(), *value)),
            Rule::Size(size) => Some(Self::term(vec![Factor::Size(*size)], 1)),
            Rule::Attr(arg) => Some(Self::term(vec![Factor::Attr(*arg)], 1)),
            Rule::Neg(operand) => Self::default().add(Self::of(operand)?, -1),
            Rule::Binary(op, left, right) => {
                let (left, right) = (Self::of(left)?, Self::of(right)?);
                match op {
                    RuleOp::Add => left.add(right, 1),
                    RuleOp::Sub => left.add(right, -1),
                    RuleOp::Mul => left.multiply(&right),
                    RuleOp::FloorDiv => Some(Self::opaque(Prim::FloorDiv, left, right)),
                    RuleOp::Mod => Some(Self::opaque(Prim::Mod, left, right)),
                    RuleOp::Min => Some(Self::opaque(Prim::Min, left, right)),
                    RuleOp::Max => Some(Self::opaque(Prim::Max, left, right)),
                    _ => None,
                }
            }
            _ => None,
        }
    }

    fn term(factors: Vec<Factor>, coefficient: i64) -> Self {
        Self((coefficient != 0).then_some((factors, coefficient)).into_iter().collect())
    }

    fn opaque(prim: Prim, left: Self, right: Self) -> Self {
        let folded = match (prim, left.constant(), right.constant()) {
            (Prim::FloorDiv, Some(a), Some(b @ 1..)) => a.div_euclid(b),
            (Prim::Mod, Some(a), Some(b @ 1..)) => a.rem_euclid(b),
            (Prim::Min, Some(a), Some(b)) => a.min(b),
            (Prim::Max, Some(a), Some(b)) => a.max(b),
            (Prim::Min | Prim::Max, ..) if right < left => return Self::opaque(prim, right, left),
            _ => return Self::term(vec![Factor::Opaque(prim, left, right)], 1),
        };
        Self::term(Vec::new(), folded)
    }

    fn add(mut self, other: Self, sign: i64) -> Option<Self> {
        for (factors, coefficient) in other.0 {
            let before = self.0.remove(&factors).unwrap_or(0);
            let sum = before.checked_add(coefficient.checked_mul(sign)?)?;
            if sum != 0 {
                self.0.insert(factors, sum);
            }
        }
        Some(self)
    }

    fn multiply(&self, other: &Self) -> Option<Self> {
        if self.weight() * other.0.len() + other.weight() * self.0.len() > Self::MOST_FACTORS {
            return None;
        }
        let mut product = Self::default();
        for (left, a) in &self.0 {
            for (right, b) in &other.0 {
                let mut factors = [left.as_slice(), right].concat();
                factors.sort();
                product = product.add(Self::term(factors, a.checked_mul(*b)?), 1)?;
            }
        }
        Some(product)
    }

    fn weight(&self) -> usize {
        let factors = self.0.keys().flatten().map(|factor| match factor {
            Factor::Opaque(_, left, right) => 1 + left.weight() + right.weight(),
            _ => 1,
        });
        factors.sum()
    }

    fn constant(&self) -> Option<i64> {
        self.0.keys().all(Vec::is_empty).then(|| self.0.values().sum())
    }
}
