//! Keeps the last step of an innermost recurrence in a variable. Each step would else wait for a store.

use opsmith_spec::model::Direction;
use proc_macro2::Ident;
use quote::quote;

use super::Emitter;
use super::value::{Value, constant};
use crate::loops::graph::{BufferId, NodeId, Ty};
use crate::loops::place::Placer;
use crate::loops::program::{Clause, Nest, Write};

/// An element that the last step of a loop stored.
pub struct Previous {
    buffer: BufferId,
    subscripts: Vec<NodeId>,
    /// It is assigned at each step.
    latest: Ident,
    /// What that held when this step began.
    value: Value,
}

impl Emitter<'_, '_> {
    /// For a nest whose innermost loop has just been opened.
    pub(super) fn remember_previous_steps(&mut self, nest: &Nest) {
        let Some(&Clause::For(var, Some(direction))) = nest.clauses.last() else { return };
        let is_vector = self.scope().lane.is_some();
        let is_plain = |write: &&Write| write.fold.is_none() && write.only_for.is_none();
        for write in nest.writes.iter().filter(is_plain) {
            let graph = &mut self.program.graph;
            let (index, back) =
                (graph.index(var), if direction == Direction::Ascending { -1 } else { 1 });
            let before = graph.linear(&[(index, 1)], back);
            let subscripts =
                write.subscripts.iter().map(|&it| if it == index { before } else { it });
            let (buffer, subscripts): (_, Vec<NodeId>) = (write.buffer, subscripts.collect());
            let target = self.program.buffer(buffer);
            let is_read =
                self.program.reads_of(buffer, nest.roots(self.graph())).contains(&subscripts);
            if !is_read || target.ty != Ty::Real || subscripts == write.subscripts {
                continue;
            }
            let [latest, previous] = ["latest", "previous"].map(|name| self.name(name));
            let (unset, outside) = (constant(0.0, Ty::Real, is_vector), self.level() - 1);
            self.scopes[outside].block.push(quote!(let mut #latest = #unset;));
            self.scope_mut().block.define(previous.clone(), quote!(#latest), false);
            let value = Value::new(quote!(#previous), is_vector);
            self.scope_mut().previous.push(Previous { buffer, subscripts, latest, value });
        }
    }

    /// The element, if it is the last step's. Its subscripts must have been checked.
    pub(super) fn previous_step(&self, buffer: BufferId, subscripts: &[NodeId]) -> Option<Value> {
        // An inner loop may have the same variable as an outer one.
        let innermost = self.scopes.iter().rfind(|scope| scope.var.is_some())?;
        let is_same = |it: &&Previous| it.buffer == buffer && it.subscripts == subscripts;
        innermost.previous.iter().find(is_same).map(|previous| previous.value.clone())
    }

    pub(super) fn pass_to_next_step(&mut self, buffer: BufferId, value: &Value) {
        let Some(previous) = self.scope().previous.iter().find(|it| it.buffer == buffer) else {
            return;
        };
        let (latest, value) = (&previous.latest, value.lifted(Ty::Real, previous.value.varies()));
        self.push(quote!(#latest = #value;));
    }
}
