//! Proves that a subscript stays on one side of an index, from the ranges and tests around it.

use opsmith_signature::{ArgType, Comparison, Rule, RuleOp, Signature};

use super::build;
use crate::model::{Clause, Direction, Expr, ExprKind, IndexId, Prim, Scalar, Span};
use crate::size;

/// How many sums one proof may try. Real subscripts need a handful.
const PROOF_STEPS: usize = 500;
const MAX_FACTS_USED: usize = 2;

/// With larger factors or constants, a sum of sizes could wrap.
const MAX_FACTOR: i64 = 1 << 12;
const MAX_CONSTANT: i64 = 1 << 48;

pub struct Prover<'a> {
    path: &'a [Clause],
    /// What filters, conditionals and `requires` say is zero or more.
    facts: Vec<Sum>,
}

/// A constant, plus multiples of distinct expressions that are not sums themselves.
#[derive(Clone, Default)]
struct Sum {
    atoms: Vec<(Expr, i64)>,
    constant: i64,
}

impl<'a> Prover<'a> {
    pub fn new(path: &'a [Clause], signature: &Signature) -> Self {
        let (mut facts, mut unequal) = (Vec::new(), Vec::new());
        signature
            .requires
            .iter()
            .for_each(|condition| required(&condition.rule, signature, &mut facts));
        for clause in path {
            let Clause::If(test) = clause else { continue };
            for (test, holds) in test.conjuncts(true) {
                if let ExprKind::Apply(Prim::Compare(comparison), sides) = test.bare_kind()
                    && sides[0].ty == Scalar::Int
                {
                    let comparison = if holds { *comparison } else { comparison.opposite() };
                    let bounds: &[_] = match comparison {
                        Comparison::Equal => &[Comparison::LessEqual, Comparison::GreaterEqual],
                        Comparison::NotEqual => {
                            unequal.extend([(&sides[0], &sides[1]), (&sides[1], &sides[0])]);
                            continue;
                        }
                        _ => &[comparison],
                    };
                    facts.extend(bounds.iter().filter_map(|it| margin(*it, &sides[0], &sides[1])));
                }
            }
        }
        let mut prover = Self { path, facts };
        for (low, high) in unequal {
            if prover.holds(margin(Comparison::LessEqual, low, high)) {
                prover.facts.extend(margin(Comparison::Less, low, high));
            }
        }
        prover
    }

    /// Whether an index that runs in `direction` is always at least `distance` past `subscript`.
    pub fn is_behind(
        &self,
        subscript: &Expr,
        index: IndexId,
        direction: Direction,
        distance: i64,
    ) -> bool {
        let index = build::index(index, subscript.span);
        let comparison = match direction {
            Direction::Ascending => Comparison::LessEqual,
            Direction::Descending => Comparison::GreaterEqual,
        };
        self.holds(margin(comparison, subscript, &index).and_then(|goal| goal.offset(-distance)))
    }

    fn holds(&self, goal: Option<Sum>) -> bool {
        // Among many facts, the search could run out of steps before it met the goal itself.
        let states_it = |fact| {
            let rest = goal.clone().and_then(|goal| goal.plus_sum(fact, -1));
            rest.is_some_and(|rest| rest.atoms.is_empty() && rest.constant >= 0)
        };
        self.facts.iter().any(states_it)
            || (0..=MAX_FACTS_USED)
                .any(|facts| self.proves(goal.clone(), facts, &mut { PROOF_STEPS }))
    }

    /// Whether `goal` is zero or more. A proof may use that many `facts`.
    fn proves(&self, goal: Option<Sum>, facts: usize, steps: &mut usize) -> bool {
        let (Some(goal), Some(left)) = (goal, steps.checked_sub(1)) else { return false };
        *steps = left;
        self.proves_at_worst(&goal, facts, steps)
            || self.proves(goal.without_a_division(), facts, steps)
            || facts > 0
                && self
                    .facts
                    .iter()
                    .any(|it| self.proves(goal.clone().plus_sum(it, -1), facts - 1, steps))
    }

    /// Gives an atom of `goal` its worst value: a `min` or `max` first, and then the innermost index.
    fn proves_at_worst(&self, goal: &Sum, facts: usize, steps: &mut usize) -> bool {
        let mut proves = |goal| self.proves(goal, facts, steps);
        for (at, (atom, factor)) in goal.atoms.iter().enumerate() {
            if let ExprKind::Apply(prim @ (Prim::Min | Prim::Max), operands) = atom.bare_kind() {
                let holds = |operand| proves(goal.without(at).plus(operand, *factor));
                let one_is_enough = (*prim == Prim::Max) == (*factor > 0);
                let mut operands = operands.iter();
                return if one_is_enough { operands.any(holds) } else { operands.all(holds) };
            }
        }
        for clause in self.path.iter().rev() {
            let Clause::For { index, start, stop } = clause else { continue };
            let is_index =
                |atom: &Expr| matches!(atom.bare_kind(), ExprKind::Index(it) if it == index);
            if let Some(at) = goal.atoms.iter().position(|(atom, _)| is_index(atom)) {
                let (rest, factor) = (goal.without(at), goal.atoms[at].1);
                return proves(match factor {
                    1.. => rest.plus(start, factor),
                    _ => rest.plus(stop, factor).and_then(|sum| sum.offset(-factor)),
                });
            }
        }
        let adds = |(atom, factor): &(Expr, i64)| {
            matches!(atom.bare_kind(), ExprKind::Size(_)) && *factor > 0
        };
        goal.constant >= 0 && goal.atoms.iter().all(adds)
    }
}

/// Collects the bounds that a condition puts on a size or an attribute.
fn required(condition: &Rule, signature: &Signature, facts: &mut Vec<Sum>) {
    match condition {
        Rule::Binary(RuleOp::And, left, right) => {
            required(left, signature, facts);
            required(right, signature, facts);
        }
        Rule::Compare(comparison, left, right) => {
            let is_plain = |side: &Rule| match side {
                Rule::Attr(arg) => signature.args[arg.0].ty == ArgType::Int,
                _ => matches!(side, Rule::Int(_) | Rule::Size(_)),
            };
            if is_plain(left) && is_plain(right) {
                let [left, right] = [left, right].map(|side| size::to_expr(side, Span::default()));
                facts.extend(margin(*comparison, &left, &right));
            }
        }
        _ => {}
    }
}

/// The sum that is zero or more just when an inequality of integers holds.
fn margin(comparison: Comparison, left: &Expr, right: &Expr) -> Option<Sum> {
    let (low, high, gap) = match comparison {
        Comparison::Less => (left, right, 1),
        Comparison::LessEqual => (left, right, 0),
        Comparison::Greater => (right, left, 1),
        Comparison::GreaterEqual => (right, left, 0),
        Comparison::Equal | Comparison::NotEqual => return None,
    };
    Sum::default().plus(high, 1)?.plus(low, -1)?.offset(-gap)
}

impl Sum {
    /// Adds `factor * expr`, unless the numbers get too large.
    fn plus(mut self, expr: &Expr, factor: i64) -> Option<Self> {
        if !(-MAX_FACTOR..=MAX_FACTOR).contains(&factor) {
            return None;
        }
        match expr.bare_kind() {
            ExprKind::Int(value) => return self.offset(value.checked_mul(factor)?),
            ExprKind::Apply(prim, operands) => match (prim, operands.as_slice()) {
                (Prim::Add, [a, b]) => return self.plus(a, factor)?.plus(b, factor),
                (Prim::Sub, [a, b]) => return self.plus(a, factor)?.plus(b, -factor),
                (Prim::Neg, [a]) => return self.plus(a, -factor),
                (Prim::Mul, [a, b]) => {
                    for (scale, other) in [(a, b), (b, a)] {
                        if let ExprKind::Int(scale) = scale.bare_kind() {
                            return self.plus(other, factor.checked_mul(*scale)?);
                        }
                    }
                }
                _ => {}
            },
            _ => {}
        }
        match self.atoms.iter_mut().find(|(atom, _)| is_same(atom, expr)) {
            Some((_, held)) => *held += factor,
            None => self.atoms.push((expr.clone(), factor)),
        }
        self.atoms.retain(|(_, factor)| *factor != 0);
        Some(self)
    }

    fn plus_sum(self, other: &Self, scale: i64) -> Option<Self> {
        let start = self.offset(other.constant * scale)?;
        other.atoms.iter().try_fold(start, |sum, (atom, factor)| sum.plus(atom, factor * scale))
    }

    fn offset(self, amount: i64) -> Option<Self> {
        let constant = self.constant.checked_add(amount)?;
        (-MAX_CONSTANT..=MAX_CONSTANT).contains(&constant).then_some(Self { constant, ..self })
    }

    /// A sum with one `//` or `%` by a literal less. If that is zero or more, so is this.
    fn without_a_division(&self) -> Option<Self> {
        self.atoms.iter().enumerate().find_map(|(at, &(ref atom, factor))| {
            let ExprKind::Apply(prim @ (Prim::FloorDiv | Prim::Mod), operands) = atom.bare_kind()
            else {
                return None;
            };
            let &ExprKind::Int(divisor @ 1..=MAX_FACTOR) = operands[1].bare_kind() else {
                return None;
            };
            let (rest, remainder) = (self.without(at), divisor - 1);
            if *prim == Prim::Mod {
                return rest.offset(factor.min(0) * remainder);
            }
            // An integer is zero or more if `divisor` times it is above `-divisor`.
            let scaled = Self::default().plus_sum(&rest, divisor)?.plus(&operands[0], factor)?;
            scaled.offset(remainder - factor.max(0) * remainder)
        })
    }

    fn without(&self, position: usize) -> Self {
        let mut rest = self.clone();
        rest.atoms.remove(position);
        rest
    }
}

fn is_same(a: &Expr, b: &Expr) -> bool {
    let are_same =
        |a: &[Expr], b: &[Expr]| a.len() == b.len() && a.iter().zip(b).all(|(a, b)| is_same(a, b));
    match (a.bare_kind(), b.bare_kind()) {
        (ExprKind::Int(a), ExprKind::Int(b)) => a == b,
        (ExprKind::Index(a), ExprKind::Index(b)) => a == b,
        (ExprKind::Size(a), ExprKind::Size(b)) => a == b,
        (ExprKind::Attr(a), ExprKind::Attr(b)) => a == b,
        (ExprKind::Read(f, a), ExprKind::Read(g, b)) => f == g && are_same(a, b),
        (ExprKind::Apply(f, a), ExprKind::Apply(g, b)) => f == g && are_same(a, b),
        _ => false,
    }
}
