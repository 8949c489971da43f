//! One share of a local's gradient, in a form in which shares from different statements can merge.

use std::collections::{BTreeSet, HashMap};

use opsmith_spec::model::Prim;

use super::ir::algebra::{
    add_all, any_of, apply, boolean, chain, div, exists, float, neg, ordinary_literal, scale,
    select, sum_over,
};
use super::ir::{Clause, Index, Kind, Program, Scope, Substitution, Term, Update, margins};
use super::tidy::tidy;

/// A sum of a larger term is not split, since its halves may share costly pieces.
const SPLIT_NODES: usize = 64;

/// An update whose only loops are those that its subscripts need. The others are summed in its value.
#[derive(Clone)]
pub struct Part {
    pub update: Update,
    /// Whether those sums have a term. If not, the element was not read and may not even exist.
    pub reached: Term,
}

impl Part {
    /// The updates as parts, with those that differ only in value merged.
    pub fn all(program: &Program, updates: Vec<Update>) -> Vec<Self> {
        let parts = merged(updates.into_iter().map(Self::whole).collect());
        merged(parts.into_iter().map(|part| part.summed(program).numbered_from(0)).collect())
    }

    pub fn whole(update: Update) -> Self {
        Self { update, reached: boolean(true) }
    }

    pub fn substitute(&self, substitution: &mut Substitution) -> Self {
        let update = self.update.substitute(substitution);
        Self { update, reached: substitution.term(&self.reached) }
    }

    /// The same part, with its loops at consecutive levels.
    pub fn numbered_from(&self, level: usize) -> Self {
        let levels = (level..).map(Index::Loop);
        self.substitute(&mut Substitution::renaming(&self.update.clauses, levels))
    }

    /// Moves the loops that the subscripts do not need into the value, unless that would evaluate
    /// something outside a loop or filter that protects it.
    fn summed(self, program: &Program) -> Self {
        let Update { clauses, subscripts, value } = &self.update;
        let mut needed: BTreeSet<Index> = subscripts.iter().flat_map(Term::free).copied().collect();
        for clause in clauses.iter().rev() {
            if clause.index().is_some_and(|index| needed.contains(&index)) {
                needed.extend(clause.free());
            }
        }
        let (mut kept, mut inner) = (Scope::default(), Vec::new());
        for clause in clauses {
            let can_move = || inner.is_empty() || !kept.clause_can_fail(program, clause);
            let keep = match clause.index() {
                Some(index) if needed.contains(&index) && !can_move() => return self,
                Some(index) => needed.contains(&index),
                None => clause.free().is_subset(&needed) && can_move(),
            };
            if keep { &mut kept.clauses } else { &mut inner }.push(clause.clone());
        }
        if inner.is_empty() || subscripts.iter().any(|subscript| kept.can_fail(program, subscript))
        {
            return self;
        }
        let mut sum = Update { clauses: inner, subscripts: Vec::new(), value: value.clone() };
        // A test such as `j == 0` leaves one term. Other filters stay, and the ranges stay regular.
        let is_equality =
            |clause: &Clause| matches!(clause, Clause::If(test) if margins(test).len() == 2);
        if sum.clauses.iter().any(is_equality) {
            tidy(program, &kept, &mut sum);
        }
        let value = factored_sum(program, &kept, &sum.clauses, &sum.value);
        let update = Update { clauses: kept.clauses, subscripts: subscripts.clone(), value };
        Self { update, reached: exists(&sum.clauses, &boolean(true)) }
    }
}

/// Groups the items whose updates have the same clauses and subscripts, in order of first appearance.
pub fn group<T>(items: Vec<T>, update: impl Fn(&T) -> &Update) -> Vec<Vec<T>> {
    let mut positions = HashMap::new();
    let mut groups: Vec<Vec<T>> = Vec::new();
    for item in items {
        let Update { clauses, subscripts, .. } = update(&item);
        let key = (clauses.clone(), subscripts.clone());
        match *positions.entry(key).or_insert(groups.len()) {
            position if position < groups.len() => groups[position].push(item),
            _ => groups.push(vec![item]),
        }
    }
    groups
}

fn merged(parts: Vec<Part>) -> Vec<Part> {
    let merge = |same: Vec<Part>| {
        let (values, reached): (Vec<Term>, Vec<Term>) =
            same.iter().map(|part| (part.update.value.clone(), part.reached.clone())).unzip();
        let update = Update { value: add_all(&values), ..same[0].update.clone() };
        Part { update, reached: any_of(&reached) }
    };
    group(parts, |part| &part.update).into_iter().map(merge).collect()
}

/// Sums `value` over `clauses`, with the factors that do not change outside. A sum that no longer
/// waits for such a factor can share a pass with the sums that the factor needs.
pub fn factored_sum(program: &Program, outer: &Scope, clauses: &[Clause], value: &Term) -> Term {
    let sum = |value: &Term| factored_sum(program, outer, clauses, value);
    let is_invariant = |term: &Term| {
        let mut indices = clauses.iter().filter_map(Clause::index);
        !indices.any(|index| term.free().contains(&index)) && !outer.can_fail(program, term)
    };
    if let Kind::Apply(prim, operands) = value.kind() {
        match (prim, operands.as_slice()) {
            (Prim::Neg, [a]) => return neg(&sum(a)),
            (Prim::Chain, [a, b]) if is_invariant(b) => return chain(&sum(a), b),
            (Prim::Chain, [a, b]) if is_invariant(a) => {
                // The factor may be infinite where the sum is empty.
                let has_terms = exists(clauses, &boolean(true));
                if has_terms.is_uniform() {
                    return chain(&select(&has_terms, a, &float(0.0)), &sum_over(clauses, b));
                }
            }
            (Prim::Add | Prim::Sub, [a, b]) if value.size() <= SPLIT_NODES => {
                let sums = [sum(a), sum(b)];
                let is_factored = |(sum, term): (&Term, &Term)| *sum != sum_over(clauses, term);
                if sums.iter().zip(operands).all(is_factored) {
                    return apply(*prim, &sums);
                }
            }
            (Prim::Div, [a, b]) if ordinary_literal(b).is_some() => return div(&sum(a), b),
            (Prim::Mul, [a, b]) => {
                if let Some(factor) = ordinary_literal(a) {
                    return scale(&sum(b), factor);
                }
            }
            _ => {}
        }
    }
    sum_over(clauses, value)
}
