//! Prints each node in its place.

use super::Emitter;
use super::scope::Thread;
use crate::loops::graph::{Node, NodeId};
use crate::loops::place::{Guard, Placement, Placer};
use crate::loops::uses::Uses;

impl Emitter<'_, '_> {
    pub(super) fn value(&mut self, id: NodeId) -> String {
        if let Some(value) = self.given(id).or_else(|| self.known(id, self.level()).cloned()) {
            return value;
        }
        self.values_left = self.values_left.saturating_sub(1);
        if self.values_left == 0 {
            return String::new();
        }
        let value = match self.placement(id) {
            Placement::Here => self.compute(id),
            Placement::Outside(level) => return self.at_level(level, |this| this.evaluate(id)),
            Placement::Deferred(level) => self.defer(id, level),
        };
        self.scope_mut().values.insert(id, (value.clone(), Vec::new()));
        value
    }

    /// The value of a node that is certainly needed here.
    pub(super) fn evaluate(&mut self, id: NodeId) -> String {
        self.prepare([id]);
        self.value(id)
    }

    pub(super) fn prepare(&mut self, roots: impl IntoIterator<Item = NodeId>) {
        self.prepare_uses(&roots.into_iter().map(|id| (id, Uses::always())).collect::<Vec<_>>());
    }

    /// Prints, operands first, all that the roots certainly need and all that their branches share.
    pub(super) fn prepare_uses(&mut self, roots: &[(NodeId, Uses)]) {
        if self.values_left == 0 {
            return;
        }
        let steps = self.steps(roots);
        let certain: Vec<NodeId> =
            steps.iter().filter(|it| it.1.tests.is_empty()).map(|it| it.0).collect();
        let mut reductions = Vec::new();
        for &id in
            certain.iter().filter(|&&id| self.placement(id) == Placement::Here).collect::<Vec<_>>()
        {
            match *self.graph().node(id) {
                // A read of a local is checked before anything in its value can fail.
                Node::Then(first, _) => drop(self.value(first)),
                Node::Reduce { .. } => reductions.push(id),
                _ => {}
            }
        }
        for (id, guard) in steps.iter().rev() {
            if self.is_known(*id, self.level()) {
                continue;
            }
            if !guard.tests.is_empty() {
                self.compute_under(*id, guard);
            } else if reductions.contains(id) {
                let later: Vec<NodeId> =
                    reductions.iter().rev().copied().filter(|it| it > id).collect();
                self.reduce_with(*id, &later);
            } else {
                self.value(*id);
            }
        }
    }

    /// Computes a node once for all its uses.
    fn compute_under(&mut self, id: NodeId, guard: &Guard) {
        let name = self.declare(id);
        guard.tests.iter().for_each(|&test| self.open_branch(test));
        let value = self.evaluate(id);
        self.push(format!("{name} = {value};"));
        guard.tests.iter().for_each(|_| self.close());
        self.scope_mut().values.insert(id, (name, guard.ways.clone()));
    }

    /// Computes a node at its first use in the loops inside `level`.
    fn defer(&mut self, id: NodeId, level: usize) -> String {
        // Some of a group's threads may have it already.
        let thread = Thread { is_alone: true, ..self.scope().thread.clone() };
        let (name, lines) = self.at_level(level, |this| {
            if !this.scope().deferred.contains_key(&id) {
                let [name, filled] = [this.declare(id), this.name("filled")];
                this.push(format!("bool {filled} = false;"));
                this.scope_mut().deferred.insert(id, [name, filled]);
            }
            let [name, filled] = this.scope().deferred[&id].clone();
            this.open(Some(format!("if (!{filled})"))).thread = thread;
            let value = this.evaluate(id);
            this.push(format!("{name} = {value}, {filled} = true;"));
            (name, this.pop())
        });
        self.scope_mut().lines.extend(lines);
        name
    }
}
