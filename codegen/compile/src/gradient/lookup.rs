//! Finds the reads by which a batch element looks up a few entries of a table that the batch shares.
//!
//! A gradient for the whole table would be zeroed and passed on once for each batch element. So such a
//! read's share goes through the table's statement by itself, at the subscript that was read.

use std::collections::BTreeSet;

use opsmith_signature::ArgId;
use opsmith_spec::model::{LocalId, Prim, Tensor};

use super::ir::algebra::{all_of, apply, at_least, int, less, select};
use super::ir::{Clause, Index, Kind, Program, Scope, Term, Update};
use super::naming;
use super::part::Part;

/// The most lookups that go through one statement, and the most nodes in each. Layers of tables can
/// multiply both, and past these limits a table gets a gradient of its own, which ends the growth.
const MAX_LOOKUPS: usize = 32;
const MAX_NODES: usize = 400;

/// A larger gradient is named before it is passed on, since the statement may copy it.
const COPIED_NODES: usize = 64;

/// The tensors that differ from one batch element to the next.
pub struct Batched(BTreeSet<Tensor>);

impl Batched {
    pub fn of(program: &Program, order: &[LocalId]) -> Self {
        let args = (0..).map(ArgId).zip(&program.signature.args);
        let args = args.filter(|(_, arg)| arg.tensor().is_some_and(|ty| ty.batched));
        let mut batched = Self(args.map(|(id, _)| Tensor::Arg(id)).collect());
        for id in order {
            let joint = program.joint_of(*id);
            let mut terms = joint.iter().flat_map(|member| program.locals[member.0].body.terms());
            if terms.any(|term| batched.is_read_by(term)) {
                batched.0.insert(Tensor::Local(*id));
            }
        }
        batched
    }

    /// Takes the lookups out of `parts`, the shares of the gradient of the plain local `table`.
    pub fn take_lookups(
        &self,
        program: &mut Program,
        table: LocalId,
        parts: &mut Vec<Part>,
    ) -> Vec<Part> {
        let count = parts.iter().filter(|part| self.is_lookup(part)).count();
        if self.0.contains(&Tensor::Local(table)) || count > MAX_LOOKUPS {
            return Vec::new();
        }
        let mut lookups = Vec::new();
        parts.retain(|part| {
            let lookup = self.is_lookup(part).then(|| prepared(program, table, part)).flatten();
            let stays = lookup.is_none();
            lookups.extend(lookup);
            stays
        });
        lookups
    }

    /// Beside the loops over the batched data, a lookup may have one for each axis, and one more
    /// that could not be summed. Layers that each read a window would otherwise add a loop each.
    fn is_lookup(&self, part: &Part) -> bool {
        let Update { clauses, subscripts, .. } = &part.update;
        if !subscripts.iter().any(|subscript| self.is_read_by(subscript)) || !has_short_place(part)
        {
            return false;
        }
        let mut over_data = BTreeSet::new();
        subscripts.iter().for_each(|subscript| self.collect_indices(subscript, &mut over_data));
        let others: Vec<Index> =
            clauses.iter().filter_map(Clause::index).filter(|i| !over_data.contains(i)).collect();
        let is_used = |index: &&Index| subscripts.iter().any(|at| at.free().contains(index));
        let rank = subscripts.len();
        others.iter().filter(is_used).count() <= rank && others.len() <= rank + 1
    }

    fn is_read_by(&self, term: &Term) -> bool {
        term.has_batch_index() || !term.reads().is_disjoint(&self.0)
    }

    /// Collects the indices at which `term` reads batched tensors.
    fn collect_indices(&self, term: &Term, found: &mut BTreeSet<Index>) {
        match term.kind() {
            Kind::Read(tensor, _) if self.0.contains(tensor) => found.extend(term.free()),
            kind => kind.children().iter().for_each(|child| self.collect_indices(child, found)),
        }
    }
}

/// Whether the terms that say where a share goes are small enough to copy.
fn has_short_place(part: &Part) -> bool {
    let Update { clauses, subscripts, .. } = &part.update;
    let terms = clauses.iter().flat_map(Clause::terms).chain(subscripts).chain([&part.reached]);
    terms.map(Term::size).fold(0, usize::saturating_add) <= MAX_NODES
}

/// The lookup with a gradient that is short and checks its subscripts, unless it cannot be made short.
fn prepared(program: &mut Program, table: LocalId, part: &Part) -> Option<Part> {
    let mut part = part.clone();
    let scope = Scope::new(&part.update.clauses);
    if part.update.value.size() > COPIED_NODES {
        part.update.value = naming::name_share(program, table, &scope, &part.update.value);
    }
    if part.update.value.size() > MAX_NODES {
        return None;
    }
    part.update.value = range_checked(program, table, &scope, &part.update);
    Some(part)
}

/// The update's value, or the table's own error. Its statement may well have a value outside its shape.
fn range_checked(program: &Program, table: LocalId, scope: &Scope, update: &Update) -> Term {
    let tests: Vec<Term> = (update.subscripts.iter().zip(program.axes(Tensor::Local(table))))
        .flat_map(|(subscript, axis)| [at_least(subscript, &int(0)), less(subscript, axis)])
        .filter(|test| !scope.holds(test))
        .collect();
    let failing_read = apply(Prim::StopGradient, [&program.element(table).at(&update.subscripts)]);
    select(&all_of(&tests), &update.value, &failing_read)
}
