//! Simplifies an update once its subscripts are solved.

use std::collections::HashMap;

use opsmith_signature::MAX_SIZE;
use opsmith_spec::model::Prim;

use super::ir::affine::Affine;
use super::ir::algebra::{apply, boolean, difference, int, not, select};
use super::ir::{Clause, Kind, Program, Scope, Term, Update, conjuncts, margins};

/// The back ends write out a loop this short, if its bounds stay literals.
const SHORT_LOOP: i64 = 8;

/// Drops the tests that always hold inside `outer`, and narrows the loops that other tests follow.
pub fn tidy(program: &Program, outer: &Scope, update: &mut Update) {
    let mut kept: Vec<Clause> = Vec::new();
    for clause in &update.clauses {
        let Clause::If(test) = clause else {
            kept.push(clause.clone());
            continue;
        };
        for test in conjuncts(test) {
            margins(&test).iter().for_each(|margin| narrow(program, outer, &mut kept, margin));
            if !outer.within(&kept).holds(&test) {
                kept.push(Clause::If(test));
            }
        }
    }
    update.value = settle(&outer.within(&kept), &update.value, &mut HashMap::new());
    update.clauses = kept;
}

/// Moves the tests of attributes and optional arguments in front of the loops, each once.
pub fn hoist_uniform_tests(program: &Program, update: &mut Update) {
    let mut outer = Scope::default();
    update.clauses.retain(|clause| match clause {
        Clause::If(test) if test.is_uniform() && !outer.can_fail(program, test) => {
            if !outer.holds(test) {
                outer = outer.given(test);
            }
            false
        }
        _ => true,
    });
    update.clauses = outer.within(&update.clauses).clauses;
}

/// Cuts the last loop down to where `margin` can be zero or more, so that a band costs only its width.
fn narrow(program: &Program, outer: &Scope, clauses: &mut [Clause], margin: &Affine) {
    let Some(position) = clauses.iter().rposition(|clause| clause.index().is_some()) else {
        return;
    };
    if outer.within(clauses).proves(margin.clone()) {
        return;
    }
    for (at, (atom, factor)) in margin.atoms.iter().enumerate() {
        if let (Kind::Apply(Prim::Min, operands), 1) | (Kind::Apply(Prim::Max, operands), -1) =
            (atom.kind(), factor)
        {
            for operand in operands {
                narrow(program, outer, clauses, &margin.without(at).plus(operand, *factor));
            }
            return;
        }
    }
    let scope = outer.within(&clauses[..position]);
    let Clause::For { index, start, stop, .. } = &mut clauses[position] else { return };
    let Some((atom, factor, rest)) = margin.isolate(*index) else { return };
    let room = match factor.wrapping_abs() {
        1 => capped(&rest),
        step => apply(Prim::FloorDiv, [&capped(&rest), &int(step)]),
    };
    let is_short =
        matches!((start.kind(), stop.kind()), (Kind::Int(0..), Kind::Int(..=SHORT_LOOP)));
    if is_short && !matches!(room.kind(), Kind::Int(_)) {
        return;
    }
    let (bound, prim, limit) = match (atom.kind(), factor) {
        (Kind::Index(_), 1..) => (start, Prim::Max, difference(&int(0), &room)),
        (Kind::Index(_), _) => (stop, Prim::Min, Affine::of(&room).offset(1).term()),
        _ => return,
    };
    if !scope.can_fail(program, &limit) {
        let gain = Affine::default().plus(&difference(&limit, bound), factor.signum());
        *bound = if scope.proves(gain) { limit } else { apply(prim, [&*bound, &limit]) };
    }
}

/// Keeps a sum from wrapping when an attribute or an element is huge, as "no limit" often is.
fn capped(sum: &Term) -> Term {
    let mut sum = Affine::of(sum);
    for (atom, factor) in &mut sum.atoms {
        if matches!(atom.kind(), Kind::Attr(..) | Kind::Read(..)) {
            let prim = if *factor > 0 { Prim::Min } else { Prim::Max };
            *atom = apply(prim, [&*atom, &int(factor.signum() * 16 * MAX_SIZE)]);
        }
    }
    sum.term()
}

/// `term` without the tests of indices that always hold in `scope`, such as `t + 1 > 0`.
fn settle(scope: &Scope, term: &Term, done: &mut HashMap<Term, Term>) -> Term {
    if term.free().is_empty() {
        return term.clone();
    }
    if let Some(settled) = done.get(term) {
        return settled.clone();
    }
    let mut settled = term.map(|child| settle(scope, child, done));
    if let Kind::If(test, then, otherwise) = settled.kind() {
        let is_known = |test: &Term| test.reads().is_empty() && scope.holds(test);
        if is_known(test) {
            settled = then.clone();
        } else if is_known(&not(test)) {
            settled = otherwise.clone();
        } else if is_known(then) {
            settled = select(test, &boolean(true), otherwise);
        }
    }
    done.insert(term.clone(), settled.clone());
    settled
}
