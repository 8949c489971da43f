//! Lowers a recurrence, or several that take their steps together.

use std::ops::Range;

use opsmith_spec::model::{Definition, LocalId};

use super::{Lowering, ty_of};
use crate::loops::passes::Target;
use crate::loops::program::{Clause, Nest, Role};

impl Lowering<'_> {
    /// Their nests follow each other, and all but the first share its loops up to the one over the steps.
    pub(super) fn define_recurrences(&mut self, members: Range<usize>) {
        let (first, ids) = (LocalId(members.start), members.map(LocalId));
        for id in ids.clone() {
            self.declare_local(id, first);
            let (ty, batched) = (ty_of(self.formula.locals[id.0].ty), self.program.batch.is_some());
            self.give_buffer(id, ty, batched, Role::Shared);
        }
        let may_carry = self.target == Target::Cpu && ids.len() == 1;
        let nests: Vec<Nest> = ids.clone().map(|id| self.steps_of(id, may_carry)).collect();

        let condition = self.locals[first.0].condition;
        let is_common = ids.clone().all(|id| self.locals[id.0].condition == condition);
        let mut shared = 1 + usize::from(self.program.batch.is_some());
        for (id, mut nest) in ids.clone().zip(nests) {
            let (clauses, own) = (nest.clauses.len(), self.locals[id.0].condition);
            self.program.restrict_nest(&mut nest, own);
            let guards = nest.clauses.len() - clauses;
            if !is_common {
                nest.clauses[..shared + guards].rotate_left(guards);
            } else if id == first {
                shared += guards;
            }
            nest.shared = if id == first { 0 } else { shared };
            self.push_whole(nest);
        }
        ids.for_each(|id| self.write_return(id));
    }

    fn steps_of(&mut self, id: LocalId, may_carry: bool) -> Nest {
        let formula = self.formula;
        let Definition::Recurrence { directions, value, .. } = &formula.locals[id.0].definition
        else {
            unreachable!("not a recurrence")
        };
        self.lowered.clear();
        let carried = if may_carry { self.carry_locals(id, directions, value) } else { Vec::new() };
        let value = self.expr(value);
        self.carried.clear();
        let value = self.graph().narrow(value);
        let buffer = self.locals[id.0].buffer.expect("a recurrence has a buffer");
        let mut nest = self.fill(id, buffer, value);
        nest.writes.extend(carried);
        for (clause, &direction) in nest.clauses.iter_mut().rev().zip(directions.iter().rev()) {
            *clause = Clause::For(clause.var().expect("a loop"), direction);
        }
        nest
    }
}
