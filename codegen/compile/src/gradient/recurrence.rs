//! The gradient of a recurrence is one too: what later steps read of an element adds to its gradient.

use std::collections::BTreeMap;

use opsmith_spec::model::{Direction, LocalId, Tensor};

use super::invert::{invert, split_cases};
use super::ir::affine::first_shift;
use super::ir::algebra::{add, add_all, at_least, index, less, sum_over};
use super::ir::{Body, Clause, Index, Program, Term, Update};
use super::part::Part;
use super::sweep::Sweep;
use super::{adjoint, naming};

impl Sweep<'_> {
    /// Passes on the gradients of a recurrence, or of the members of a joint.
    pub fn recurrence(&mut self, joint: &[LocalId]) {
        let mut outer = std::mem::take(&mut self.updates);
        // For each member that has a gradient: its local, and what the readers outside add to it.
        let mut gradients = BTreeMap::new();
        while let Some(&id) = joint.iter().rfind(|id| {
            let tensor = Tensor::Local(**id);
            !gradients.contains_key(*id)
                && (outer.contains_key(&tensor) || self.updates.contains_key(&tensor))
        }) {
            let updates = outer.remove(&Tensor::Local(id)).unwrap_or_default();
            gradients.insert(id, self.step(id, joint, updates));
        }
        let reversed: Vec<_> =
            joint.iter().rev().filter_map(|id| Some(gradients.get(id)?.0)).collect();
        let Some(&first) = reversed.first() else {
            self.updates = outer;
            return;
        };
        self.program.joints.extend((reversed.len() > 1).then_some(reversed));
        let mut own = std::mem::replace(&mut self.updates, outer);
        naming::name_slopes(self.program, first, own.values_mut().flatten());
        for (id, (gradient, from_outside)) in gradients {
            let steps = own.remove(&Tensor::Local(id)).unwrap_or_default();
            let from_steps = from_later_steps(self.program, id, steps);
            self.program.set_body(gradient, Body::Value(add(&from_outside, &from_steps)));
        }
        for (tensor, updates) in own {
            self.updates.entry(tensor).or_default().extend(updates);
        }
    }

    /// Declares a member's gradient, and passes it through the member's statement.
    fn step(&mut self, id: LocalId, joint: &[LocalId], outer: Vec<Update>) -> (LocalId, Term) {
        let parts = Part::all(self.program, outer);
        let adjoint = adjoint::gather(self.program, id, parts);
        let local = self.program.locals[id.0].clone();
        let Body::Value(value) = &local.body else {
            unreachable!("a recurrence is an `=` statement")
        };
        let gradient = self.program.declare_like(id, format!("d_{}", local.name));
        self.program.locals[gradient.0].directions =
            local.directions.iter().map(|direction| direction.map(opposite)).collect();
        let (element, seed) = (self.program.element(id), self.program.element(gradient));
        // A member's gradient may come from the others, whatever its own readers outside do.
        let scope = if joint.len() > 1 { local.scope() } else { self.scope(id, &adjoint) };
        let earlier = std::mem::take(&mut self.updates);
        self.pull_known(&scope, value, &element, &seed);
        for (tensor, mut updates) in std::mem::replace(&mut self.updates, earlier) {
            if let Tensor::Local(read) = tensor
                && joint.contains(&read)
            {
                let is_above =
                    joint.iter().take_while(|member| **member != id).any(|it| *it == read);
                for update in &mut updates {
                    let test = side(&update.subscripts, &local.directions, read == id, is_above);
                    let is_new = |test: &Clause| !update.clauses.contains(test);
                    update.clauses.extend(test.filter(is_new));
                }
            }
            self.updates.entry(tensor).or_default().extend(updates);
        }
        (gradient, adjoint.value)
    }
}

/// What the front end has proved of a read at a reduction's index. Once the subscripts are solved
/// it bounds the loop over later steps, and shows the gradient's own order.
fn side(
    subscripts: &[Term],
    directions: &[Option<Direction>],
    is_own: bool,
    is_above: bool,
) -> Option<Clause> {
    let ordered = if is_own { subscripts } else { &subscripts[..1] };
    let (axis, _) = first_shift(ordered).filter(|(_, shift)| !shift.atoms.is_empty())?;
    let (at, own) = (&subscripts[axis], &index(Index::Loop(axis)));
    let (low, high) = if directions[axis]? == Direction::Ascending { (at, own) } else { (own, at) };
    Some(Clause::If(if is_above { at_least(high, low) } else { less(low, high) }))
}

/// What later steps add to the gradient of an element. Nothing can be scattered here.
fn from_later_steps(program: &Program, id: LocalId, steps: Vec<Update>) -> Term {
    let parts = Part::all(program, steps.into_iter().flat_map(split_cases).collect());
    let share = |part: &Part| {
        let inverse = invert(program, &program.locals[id.0].loops, part).update;
        sum_over(&inverse.clauses, &inverse.value)
    };
    add_all(&parts.iter().map(share).collect::<Vec<_>>())
}

fn opposite(direction: Direction) -> Direction {
    match direction {
        Direction::Ascending => Direction::Descending,
        Direction::Descending => Direction::Ascending,
    }
}
