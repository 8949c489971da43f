//! Prints each node in its place.

use quote::quote;

use super::Emitter;
use super::scope::Scope;
use super::value::{Value, constant, select};
use crate::loops::graph::{Node, NodeId};
use crate::loops::place::{Placement, Placer};
use crate::loops::uses::Uses;

impl Emitter<'_, '_> {
    pub(super) fn value(&mut self, id: NodeId) -> Value {
        let level = self.scopes.len() - 1;
        if let Some(value) = self.literal(id).or_else(|| self.known(id, level).cloned()) {
            return value;
        }
        self.values_printed += 1;
        if self.has_run_away() {
            return Value::Scalar(quote!(too_large));
        }
        let value = match self.placement(id) {
            Placement::Here => self.compute(id),
            Placement::Outside(level) => return self.at_level(level, |this| this.evaluate(id)),
            Placement::Deferred(level) => self.defer(id, level),
        };
        self.scope_mut().values.insert(id, (value.clone(), Vec::new()));
        value
    }

    /// The value of the one node that this scope is for.
    pub(super) fn evaluate(&mut self, id: NodeId) -> Value {
        self.prepare(&[(id, Uses::always())]);
        self.value(id)
    }

    /// Prints, operands first, all that the roots certainly need and all that their branches share.
    pub(super) fn prepare(&mut self, roots: &[(NodeId, Uses)]) {
        if self.has_run_away() {
            return;
        }
        let steps = self.steps(roots);
        let plain = || steps.iter().filter(|step| step.1.tests.is_empty()).map(|step| step.0);
        // A read of a local is checked before anything in its value can fail.
        for id in plain() {
            if let Node::Then(first, _) = *self.graph().node(id)
                && self.placement(id) == Placement::Here
            {
                self.value(first);
            }
        }
        for (id, guard) in steps.iter().rev() {
            if self.known(*id, self.scopes.len() - 1).is_some() {
                continue;
            }
            match (self.placement(*id), self.graph().node(*id)) {
                _ if !guard.tests.is_empty() => self.compute_under(*id, guard),
                // Together, so that reductions among them can share a loop.
                (outside @ Placement::Outside(level), _) if self.graph().traits(*id).reduces => {
                    let moved = plain().filter(|&other| self.placement(other) == outside);
                    let moved: Vec<_> = moved.map(|other| (other, Uses::always())).collect();
                    self.at_level(level, |this| this.prepare(&moved));
                }
                (Placement::Here, Node::Reduce { .. }) => {
                    let mut others: Vec<NodeId> =
                        plain().rev().filter(|other| other > id).collect();
                    others.retain(|&other| matches!(self.graph().node(other), Node::Reduce { .. }));
                    others.retain(|&other| self.placement(other) == Placement::Here);
                    self.reduce_with(*id, &others);
                }
                _ => drop(self.value(*id)),
            }
        }
    }

    /// Computes a node at its first use in the loops inside `level`, for the lanes that lack it.
    fn defer(&mut self, id: NodeId, level: usize) -> Value {
        let (ty, varies) = (self.graph().ty(id), self.varies(id));
        let is_table = matches!(self.graph().node(id), Node::Table { .. });
        if !self.scopes[level].deferred.contains_key(&id) {
            let [name, filled] = [self.name_for(id, "v"), self.name("filled")];
            let (empty, unset) = (
                if varies { quote!(Lanes::NONE) } else { quote!(false) },
                constant(0.0, ty, varies),
            );
            let scope = &mut self.scopes[level];
            scope.block.push(quote!(let mut #filled = #empty;));
            if !is_table {
                scope.block.push(quote!(let mut #name = #unset;));
            }
            scope.deferred.insert(id, [name, filled]);
        }
        let [name, filled] = self.scopes[level].deferred[&id].clone();
        let (missing, mut lane) = (self.name("lanes"), self.scopes[level].lane.clone());
        lane.iter_mut().filter(|_| varies).for_each(|lane| lane.active = missing.clone());
        let body = self.at_level(level, |this| {
            this.scopes.push(Scope::new(None, lane, this.scope().facts));
            let mut value = this.evaluate(id).lifted(ty, varies);
            if varies {
                value = select(&quote!(V::mask(#missing)), &value, &quote!(#name), ty);
            }
            this.pop(if is_table { quote!() } else { quote!(#name = #value;) })
        });
        self.push(if varies {
            let active = self.active_lanes();
            quote!(let #missing = #active.without(#filled); if #missing.any() { #body #filled = #filled | #missing; })
        } else {
            quote!(if !#filled { #body #filled = true; })
        });
        Value::new(quote!(#name), varies)
    }
}
