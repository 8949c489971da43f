//! Solves an update's subscripts for its loops, to find what reaches one given element.

use opsmith_spec::model::Prim;

use super::ir::affine::Affine;
use super::ir::algebra::{apply, at_least, difference, equal, index, int, less, loops, not};
use super::ir::{Clause, Hint, Index, Kind, Program, Scope, Substitution, Term, Update};
use super::part::Part;
use super::tidy::tidy;

/// The most cases that one update is split into.
const MAX_CASES: usize = 16;

/// The same share of a gradient, as seen from the element that the `target` loops are at.
///
/// Its clauses lead to the terms that reach this element. A subscript that cannot be solved leaves
/// its loops in place, with a filter.
pub fn invert(program: &Program, target: &[Clause], part: &Part) -> Part {
    invert_counting(program, target, part).0
}

/// The inverse of a share whose subscripts, such as `i // g` or `i % g`, send a group of steps to
/// each element. It sums over the group, so it takes as many steps in all as the scatter would.
pub fn invert_groups(program: &Program, target: &[Clause], part: &Part) -> Option<Part> {
    let Update { clauses, subscripts, .. } = &part.update;
    let is_plain = |term: &Term| matches!(term.kind(), Kind::Index(_));
    let is_group = |term: &Term| {
        matches!(term.kind(), Kind::Apply(Prim::FloorDiv | Prim::Mod, _)) && term.free().len() == 1
    };
    let has_fixed_range = |index: &Index| {
        let mut own = clauses.iter().filter(|clause| clause.index() == Some(*index));
        own.all(|clause| clause.terms().into_iter().all(Term::is_uniform))
    };
    let has_groups = subscripts.iter().any(is_group)
        && subscripts.iter().all(|term| is_plain(term) || is_group(term))
        && subscripts.iter().flat_map(Term::free).all(has_fixed_range);
    let (inverse, unsolved) = has_groups.then(|| invert_counting(program, target, part))?;
    (unsolved == 0).then_some(inverse)
}

/// Also gives the number of subscripts that were not solved.
fn invert_counting(program: &Program, target: &[Clause], part: &Part) -> (Part, usize) {
    let rank = target.len();
    let mut inversion =
        Inversion { program, target: Scope::new(target), part: part.numbered_from(rank) };
    let mut unsolved = Vec::new();
    for (axis, element) in loops(rank).into_iter().enumerate() {
        let subscript = inversion.part.update.subscripts[axis].clone();
        if !inversion.solve(&subscript, &element) {
            unsolved.push((axis, element));
        }
    }
    for (axis, element) in &unsolved {
        inversion.require_equal(&inversion.part.update.subscripts[*axis].clone(), element);
    }
    let Inversion { target, mut part, .. } = inversion;
    tidy(program, &target, &mut part.update);
    (part, unsolved.len())
}

/// Splits an update at each `min`, `max` and conditional in its subscripts, so that they can be solved.
pub fn split_cases(update: Update) -> Vec<Update> {
    let (mut pending, mut done) = (vec![update], Vec::new());
    while let Some(update) = pending.pop() {
        let cases = (0..update.subscripts.len()).find_map(|axis| cases(&update, axis));
        match cases.filter(|_| pending.len() + done.len() + 2 <= MAX_CASES) {
            Some(cases) => pending.extend(cases),
            None => done.push(update),
        }
    }
    done
}

fn cases(update: &Update, axis: usize) -> Option<[Update; 2]> {
    let sum = Affine::of(&update.subscripts[axis]);
    sum.atoms.iter().enumerate().find_map(|(position, (atom, factor))| {
        let (test, then, otherwise) = match atom.kind() {
            _ if atom.free().is_empty() => return None,
            Kind::If(test, then, otherwise) => (test.clone(), then.clone(), otherwise.clone()),
            Kind::Apply(prim, operands) => match (prim, operands.as_slice()) {
                (Prim::Min, [a, b]) => (less(a, b), a.clone(), b.clone()),
                (Prim::Max, [a, b]) => (less(b, a), a.clone(), b.clone()),
                (Prim::Clamp, [a, low, high]) => {
                    let raised = apply(Prim::Max, [a, low]);
                    (less(&raised, high), raised, high.clone())
                }
                (Prim::Abs, [a]) => (less(&int(0), a), a.clone(), difference(&int(0), a)),
                _ => return None,
            },
            _ => return None,
        };
        Some([(not(&test), otherwise), (test, then)].map(|(test, value)| {
            let mut case = update.clone();
            case.clauses.push(Clause::If(test));
            case.subscripts[axis] = sum.without(position).plus(&value, *factor).term();
            case
        }))
    })
}

struct Inversion<'a> {
    program: &'a Program,
    target: Scope,
    part: Part,
}

/// The values of a loop's index at which a subscript is a given element.
struct Solution {
    /// What must hold, and any short loop over several solutions.
    clauses: Vec<Clause>,
    value: Term,
}

impl Inversion<'_> {
    /// Removes one loop. The outermost is tried first, since inner ones tend to be short windows.
    fn solve(&mut self, subscript: &Term, element: &Term) -> bool {
        let clauses = self.part.update.clauses.clone();
        let is_used =
            |clause: &Clause| clause.index().is_some_and(|i| subscript.free().contains(&i));
        let Some(last) = clauses.iter().rposition(is_used) else { return false };
        for (position, clause) in clauses.iter().enumerate().filter(|(_, clause)| is_used(clause)) {
            let Clause::For { index, start, stop, .. } = clause else { continue };
            // The loops that the solution depends on move in front of it.
            let (moved, filters): (Vec<Clause>, Vec<Clause>) =
                clauses[position + 1..=last].iter().cloned().partition(|c| c.index().is_some());
            let outer = self.target.within(&clauses[..position]);
            let is_stuck = |clause: &Clause| {
                clause.free().contains(index) || outer.clause_can_fail(self.program, clause)
            };
            if moved.iter().any(is_stuck) {
                continue;
            }
            let Some(solution) = self.solution(clause, subscript, element) else { continue };
            // The solution is evaluated before the filters that used to protect the subscript.
            let clauses_fail =
                outer.within(&moved).clauses_can_fail(self.program, &solution.clauses);
            let inner = outer.within(&moved).within(&solution.clauses);
            if clauses_fail || inner.can_fail(self.program, &solution.value) {
                continue;
            }
            let in_range = [at_least(&solution.value, start), less(&solution.value, stop)];
            self.part.update.clauses = [
                &clauses[..position],
                &moved,
                &solution.clauses,
                &in_range.map(Clause::If),
                &filters,
                &clauses[last + 1..],
            ]
            .concat();
            let solved = Substitution::new([(*index, solution.value)]);
            self.part = self.part.substitute(&mut solved.knowing(subscript, element));
            return true;
        }
        false
    }

    /// Solves `left == right` for the index of the loop `over`.
    fn solution(&self, over: &Clause, left: &Term, right: &Term) -> Option<Solution> {
        let Clause::For { index: unknown, start, stop, .. } = over else { return None };
        let (atom, factor, rest) = Affine::of(left).isolate(*unknown)?;
        let mut clauses = Vec::new();
        let mut value =
            if factor > 0 { difference(right, &rest) } else { difference(&rest, right) };
        if !matches!(factor, 1 | -1) {
            let step = int(factor.checked_abs()?);
            clauses.push(Clause::If(equal(&apply(Prim::Mod, [&value, &step]), &int(0))));
            value = apply(Prim::FloorDiv, [&value, &step]);
        }
        let (prim, inner, divisor) = match atom.kind() {
            Kind::Index(_) => return Some(Solution { clauses, value }),
            Kind::Apply(prim @ (Prim::FloorDiv | Prim::Mod), operands) => {
                (*prim, &operands[0], &operands[1])
            }
            _ => return None,
        };
        // Division is only inverted once, so that one new loop is enough.
        let (inner_atom, sign, offset) = Affine::of(inner).isolate(*unknown)?;
        let is_simple = matches!((inner_atom.kind(), sign), (Kind::Index(_), 1 | -1));
        if !is_simple || !divisor.is_uniform() || !self.target.proves(Affine::of(divisor)) {
            return None;
        }
        let undo =
            |dividend: Affine| Affine::default().plus(&dividend.plus(&offset, -1).term(), sign);
        let extra = Index::Loop(self.target.within(&self.part.update.clauses).next_level());
        let repeat =
            |stop| Clause::For { index: extra, name: Hint("r".into()), start: int(0), stop };
        if prim == Prim::FloorDiv {
            clauses.push(repeat(divisor.clone()));
            let first = Affine::of(&apply(Prim::Mul, [&value, divisor]));
            return Some(Solution { clauses, value: undo(first.plus(&index(extra), 1)).term() });
        }
        clauses.extend([at_least(&value, &int(0)), less(&value, divisor)].map(Clause::If));
        let mut past_start = undo(Affine::of(&value)).plus(start, -1);
        past_start.atoms.retain(|(atom, _)| {
            !matches!(atom.kind(), Kind::Apply(Prim::Mul, factors) if factors.contains(divisor))
        });
        let mut past_start = past_start.term();
        if !self.target.within(&clauses).in_range(std::slice::from_ref(&past_start), vec![divisor])
        {
            past_start = apply(Prim::Mod, [&past_start, divisor]);
        }
        let mut solution = Affine::of(start).plus(&past_start, 1);
        // A remainder comes round again, if the loop is longer than the divisor.
        let length = Affine::difference(stop, start);
        if !self.target.proves(Affine::of(divisor).plus(&length.term(), -1)) {
            let later_rounds = apply(Prim::FloorDiv, [&length.offset(-1).term(), divisor]);
            clauses.push(repeat(Affine::of(&later_rounds).offset(1).term()));
            solution = solution.plus(&apply(Prim::Mul, [&index(extra), divisor]), 1);
        }
        Some(Solution { clauses, value: solution.term() })
    }

    /// Adds the filter `subscript == element`, before every loop if it can be.
    fn require_equal(&mut self, subscript: &Term, element: &Term) {
        let clauses = &mut self.part.update.clauses;
        let has_loop =
            clauses.iter().filter_map(Clause::index).any(|i| subscript.free().contains(&i));
        let is_early = !has_loop && !self.target.can_fail(self.program, subscript);
        clauses.insert(
            if is_early { 0 } else { clauses.len() },
            Clause::If(equal(element, subscript)),
        );
    }
}
