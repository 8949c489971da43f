//! The body of a stage: its nests' loops, around their writes.

use super::Emitter;
use super::scope::Opening;
use crate::loops::carried::Carried;
use crate::loops::graph::{Node, Ty};
use crate::loops::place::Placer;
use crate::loops::program::{Clause, Write};
use crate::loops::uses::Literal;

impl Emitter<'_, '_> {
    pub(super) fn nests(&mut self) {
        let stage = self.stage;
        // The tensors get the formula's names before any value can.
        let buffers = self.program.buffers_read(stage.roots(self.graph()));
        buffers
            .into_iter()
            .chain(stage.writes().map(|write| write.buffer))
            .for_each(|buffer| drop(self.view(buffer)));
        let mut openings: Vec<Opening> = Vec::new();
        for (number, (nest, &lane)) in stage.nests.iter().zip(&stage.plan.nests).enumerate() {
            openings.drain(nest.shared..).rev().for_each(|opening| self.close(opening));
            for (position, &clause) in nest.clauses.iter().enumerate().skip(nest.shared) {
                openings.push(match clause {
                    Clause::If(condition) => {
                        self.evaluate(condition);
                        self.open_branch((condition, true))
                    }
                    Clause::For(var, _) => {
                        let split = stage
                            .splits
                            .iter()
                            .position(|split| split.var == var && split.reductions.is_empty());
                        let bounds = self.bounds(var, split);
                        self.open_loop(clause, bounds, lane == Some(var), self.scope().lane.clone())
                    }
                });
                self.scope_mut().carried = Carried::of(&stage.nests[number..], position);
            }
            self.writes(&nest.writes);
        }
        openings.into_iter().rev().for_each(|opening| self.close(opening));
    }

    fn writes(&mut self, writes: &[Write]) {
        let mut groups: Vec<(Option<Literal>, Vec<&Write>)> = Vec::new();
        for write in writes {
            let guard = self.guard(write);
            match groups.iter_mut().find(|group| group.0 == guard) {
                Some(group) => group.1.push(write),
                None => groups.push((guard, vec![write])),
            }
        }
        let mut roots = Vec::new();
        for (guard, writes) in &groups {
            let operands = writes.iter().flat_map(|write| self.operands_of(write));
            roots.extend(operands.map(|(id, uses)| {
                (id, guard.iter().fold(uses, |uses, &guard| uses.under(guard.0, guard)))
            }));
        }
        self.prepare(&roots);
        for (guard, writes) in groups {
            let opening = guard.map(|guard| self.open_branch(guard));
            self.prepare(
                &writes.iter().flat_map(|write| self.operands_of(write)).collect::<Vec<_>>(),
            );
            writes.into_iter().for_each(|write| self.store(write));
            opening.into_iter().for_each(|opening| self.close(opening));
        }
    }

    /// The test that a write's return is wanted, unless the stage runs only then.
    fn guard(&mut self, write: &Write) -> Option<Literal> {
        let is_implied = |output| self.stage.demand.wanted == Some([output].into());
        let output = write.only_for.filter(|&output| !is_implied(output))?;
        Some((self.program.graph.intern(Node::Wanted(output), Ty::Bool), true))
    }
}
