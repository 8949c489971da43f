//! Turns the shares of a local's gradient into one definition.

use opsmith_spec::model::{LocalId, Prim, Tensor};

use super::invert::{invert, invert_groups};
use super::ir::affine::Affine;
use super::ir::algebra::{
    add_all, all_of, any_of, boolean, exists, float, int, is_zero, less, sum_over,
};
use super::ir::{Body, Clause, Kind, Local, Program, Scope, Term, Update};
use super::part::{Part, factored_sum};

/// The most shares that go through a statement one by one, and the most nodes in each.
const SPARSE_PARTS: usize = 4;
const SPARSE_NODES: usize = 400;

/// A condition with more nodes than this is not copied from statement to statement.
const TEST_NODES: usize = 24;

/// The gradient of a local's element, in terms of the local's own indices.
pub struct Adjoint {
    pub value: Term,
    /// A condition on attributes. Where it is false, the whole gradient is zero.
    pub guard: Term,
    /// False for an element that nothing read, if evaluating that element may fail.
    pub live: Term,
}

pub fn gather(program: &mut Program, id: LocalId, parts: Vec<Part>) -> Adjoint {
    let local = program.locals[id.0].clone();
    let Local { name, loops, .. } = &local;
    let guard = guard(program, &parts);
    let (mut values, mut reads, mut scattered) = (Vec::new(), Vec::new(), Vec::new());
    for part in parts {
        let inverse = invert_groups(program, loops, &part)
            .or_else(|| Some(invert(program, loops, &part)).filter(is_loop_free));
        if let Some(inverse) = inverse {
            let Update { clauses, value, .. } = &inverse.update;
            values.push(match is_loop_free(&inverse) {
                true => sum_over(clauses, value),
                false => factored_sum(program, &local.scope(), clauses, value),
            });
            reads.push(exists(clauses, &inverse.reached));
        } else {
            scattered.push(part);
        }
    }
    if !scattered.is_empty() {
        let updates = scattered.iter().map(|part| in_range(program, id, part)).collect();
        let suffix = if values.is_empty() { "" } else { "_scattered" };
        values.push(program.define_like(id, format!("d_{name}{suffix}"), Body::Updates(updates)));
        let counts = scattered.iter().map(|part| Update {
            clauses: Scope::new(&part.update.clauses).given(&part.reached).clauses,
            subscripts: part.update.subscripts.clone(),
            value: int(1),
        });
        let count =
            program.define_like(id, format!("{name}_reads"), Body::Updates(counts.collect()));
        reads.push(less(&int(0), &count));
    }
    // A test of the gradient for zero would do at order 1, but would cut off order 2.
    let mut live = any_of(&reads);
    if !local.can_fail || local.is_whole || local.scope().given(&guard).holds(&live) {
        live = boolean(true);
    } else if live.size() > TEST_NODES {
        live = program.define_like(id, format!("{name}_is_read"), Body::Value(live));
    }
    Adjoint { value: add_all(&values), guard, live }
}

impl Adjoint {
    /// The gradient, for use under the guard: a local of its own, unless it is a plain read.
    pub fn seed(&self, program: &mut Program, id: LocalId) -> Term {
        let guarded = match self.value.kind() {
            Kind::If(test, then, otherwise) if *test == self.guard && is_zero(otherwise) => then,
            _ => &self.value,
        };
        let unsigned = match guarded.kind() {
            Kind::Apply(Prim::Neg, operands) => &operands[0],
            _ => guarded,
        };
        if matches!(unsigned.kind(), Kind::Read(..)) || *unsigned == float(0.0) {
            return guarded.clone();
        }
        let name = format!("d_{}", program.locals[id.0].name);
        program.define_like(id, name, Body::Value(self.value.clone()))
    }
}

/// Whether to pass each share through the local's statement by itself, with no gradient for the
/// local as a whole. That costs no more than the reads did, when they touch only a band, a diagonal
/// or one element a row of a local that is never stored.
pub fn is_sparse(program: &Program, id: LocalId, parts: &[Part]) -> bool {
    let loops = &program.locals[id.0].loops;
    let is_sparse = |part: &Part| {
        part.update.value.size().saturating_add(part.reached.size()) <= SPARSE_NODES
            && !is_block(&part.update)
            && is_loop_free(&invert(program, loops, part))
    };
    parts.len() <= SPARSE_PARTS && parts.iter().all(is_sparse)
}

fn is_loop_free(part: &Part) -> bool {
    part.update.clauses.iter().all(|clause| clause.index().is_none())
}

/// Whether each axis has a loop of its own, with a fixed range and a step of one.
fn is_block(update: &Update) -> bool {
    let loops: Vec<&Clause> = update.clauses.iter().filter(|c| c.index().is_some()).collect();
    let has_unit_step = |subscript: &Term| match Vec::from_iter(subscript.free())[..] {
        [index] => Affine::of(subscript).isolate(*index).is_some_and(|(atom, factor, _)| {
            matches!(atom.kind(), Kind::Index(_)) && matches!(factor, 1 | -1)
        }),
        _ => false,
    };
    loops.len() == update.subscripts.len()
        && loops.iter().all(|clause| clause.free().is_empty())
        && update.subscripts.iter().all(has_unit_step)
}

fn guard(program: &Program, parts: &[Part]) -> Term {
    let own_guard = |part: &Part| {
        let mut tests = Vec::new();
        let mut scope = Scope::default();
        for clause in &part.update.clauses {
            if let Clause::If(test) = clause
                && test.is_uniform()
                && !scope.can_fail(program, test)
            {
                scope = scope.given(test);
                tests.push(test.clone());
            }
        }
        all_of(&tests)
    };
    let mut guards: Vec<Term> = Vec::new();
    for guard in parts.iter().map(own_guard) {
        if !guards.contains(&guard) {
            guards.push(guard);
        }
    }
    Some(any_of(&guards)).filter(|guard| guard.size() <= TEST_NODES).unwrap_or(boolean(true))
}

/// The part's update, skipped where it adds nothing and its element may not exist.
fn in_range(program: &Program, id: LocalId, part: &Part) -> Update {
    let mut update = part.update.clone();
    let scope = Scope::new(&update.clauses);
    if !scope.in_range(&update.subscripts, program.axes(Tensor::Local(id))) {
        update.clauses = scope.given(&part.reached).clauses;
    }
    update
}
