//! Asks for the memory that a loop over vectors will read next.

use opsmith_spec::model::{Direction, Prim};
use proc_macro2::{Literal, TokenStream};
use quote::quote;

use super::Emitter;
use super::value::{Value, int};
use crate::loops::access::{Pattern, Stride};
use crate::loops::graph::{BufferId, NodeId, Substitution, Var};
use crate::loops::place::Placer;
use crate::loops::program::{Clause, Role, Storage};

/// How many steps ahead to look, in a loop that jumps from row to row.
const STEPS_AHEAD: i64 = 8;

impl Emitter<'_, '_> {
    pub(super) fn prefetch(&mut self, buffer: BufferId, subscripts: &[NodeId]) -> Option<()> {
        let (lane, target) = (self.scope().lane.as_ref()?.var, self.program.buffer(buffer));
        let (Pattern::Along(axis) | Pattern::Stepped(axis)) =
            Pattern::of(self.graph(), subscripts, lane)
        else {
            return None;
        };
        if Some(axis) != target.innermost() || !self.may_be_large(buffer) {
            return None;
        }
        let level = self.scopes.iter().rposition(|scope| scope.var == Some(lane))?;
        let loops = |scopes: &[super::Scope]| {
            scopes.iter().filter_map(|scope| scope.var).collect::<Vec<Var>>()
        };
        let (outer, inner) = (loops(&self.scopes[..level]), loops(&self.scopes[level + 1..]));
        let graph = self.graph();
        let others: Vec<NodeId> = (0..subscripts.len())
            .filter(|&other| other != axis)
            .map(|other| subscripts[other])
            .collect();
        let moves =
            |nodes: &[NodeId], var: Var| nodes.iter().any(|&node| graph.depends_on(node, var));

        let from_data: Vec<NodeId> =
            subscripts.iter().copied().filter(|&subscript| graph.traits(subscript).loads).collect();
        if !from_data.is_empty() {
            let var = outer.iter().chain(&inner).copied().rfind(|&var| moves(&from_data, var))?;
            self.scopes[level].is_over_picked_row |= outer.last() == Some(&var) && inner.is_empty();
            return self.prefetch_later_step(buffer, subscripts, var, true);
        }
        // What an outer loop reads again is in the cache already.
        if !outer.iter().all(|&var| moves(subscripts, var)) {
            return None;
        }
        if let Some(&var) = inner.iter().rfind(|&&var| moves(&others, var)) {
            // A recurrence has just written its own steps, and one prefetch serves a read and its neighbours.
            let is_own = self.stage.writes().any(|it| it.buffer == buffer && it.fold.is_none());
            let terms = subscripts.iter().flat_map(|&subscript| graph.terms(subscript).0);
            let around = (buffer, terms.map(|term| term.0).collect());
            let scope = self.scopes.iter_mut().rfind(|scope| scope.var == Some(var))?;
            let is_step = scope.direction.is_some();
            if is_step && (is_own || !scope.prefetched.insert(around)) {
                return None;
            }
            return self.prefetch_later_step(buffer, subscripts, var, false);
        }
        let ahead = self.distance(buffer, subscripts, lane);

        // One prefetch serves all the neighbouring reads of a window.
        let graph = &mut self.program.graph;
        let mut at_start: Substitution = inner.iter().map(|&var| (var, graph.int(0))).collect();
        let mut first = subscripts.to_vec();
        let terms = graph.substitute(first[axis], &mut at_start);
        first[axis] = graph.linear(&graph.terms(terms).0, 0);
        let stride = Stride::of(graph, first[axis], lane);
        let is_plain = !first.iter().any(|&subscript| graph.traits(subscript).may_fail);
        if !is_plain
            || matches!(stride, Stride::Literal(..=0))
            || !self.scopes[level].prefetched.insert((buffer, first.clone()))
        {
            return None;
        }
        self.at_level(level, |this| {
            let place = this.place(buffer, &first);
            let (view, index) = (&place.view, &place.index);
            this.push(quote!(#view.prefetch::<V>(#index, #ahead);));
            if let (Value::Line { .. }, false) =
                (&place.subscripts[axis], stride == Stride::Literal(1))
            {
                let axis = Literal::usize_unsuffixed(axis);
                this.push(
                    quote!(#view.prefetch::<V>(#index, #ahead + V::LANES * #view.stride(#axis));),
                );
            }
        });
        Some(())
    }

    fn may_be_large(&self, buffer: BufferId) -> bool {
        let buffer = self.program.buffer(buffer);
        match &buffer.storage {
            Storage::Temp(temp) => {
                temp.ring.is_none()
                    && temp.role != Role::Private
                    && buffer.shape.len() > 1 + usize::from(buffer.batched)
            }
            _ => !buffer.is_packed,
        }
    }

    /// In bytes, for a loop that reads adjacent memory.
    fn distance(&mut self, buffer: BufferId, subscripts: &[NodeId], lane: Var) -> TokenStream {
        let view = self.view(buffer);
        if self.stage.blocks.as_ref().is_some_and(|blocks| blocks.var == lane) {
            // What lies further along the row is for another block.
            let later_step = self.scopes.iter().rev().find_map(|scope| {
                let (var, direction) = scope.var.zip(scope.direction)?;
                let axis = subscripts.iter().position(|&it| self.graph().depends_on(it, var))?;
                let steps =
                    if direction == Direction::Ascending { STEPS_AHEAD } else { -STEPS_AHEAD };
                Some((Literal::usize_unsuffixed(axis), int(steps)))
            });
            if let Some((axis, steps)) = later_step {
                return quote!(#view.stride(#axis).wrapping_mul(#steps));
            }
        }
        let clauses = self.stage.nests.iter().flat_map(|nest| &nest.clauses);
        let mut descending = clauses.filter_map(|clause| match *clause {
            Clause::For(var, Some(Direction::Descending)) if var != lane => {
                subscripts.iter().position(|&subscript| self.graph().depends_on(subscript, var))
            }
            _ => None,
        });
        if let Some(axis) = descending.next_back().map(Literal::usize_unsuffixed) {
            quote!(#view.stride(#axis).wrapping_mul(-1).wrapping_sub(AHEAD))
        } else if self.stage.rereads.contains(&buffer) {
            let (name, frame) = (self.name("next_tile"), self.frame());
            self.scopes[0].block.define(
                name.clone(),
                quote!(#frame.to_next_tile(#view.stride(0))),
                false,
            );
            quote!(#name)
        } else {
            quote!(AHEAD)
        }
    }

    /// Prefetches what the same access reads some steps of `var` later. Subscripts from data must stay in its range.
    fn prefetch_later_step(
        &mut self,
        buffer: BufferId,
        subscripts: &[NodeId],
        var: Var,
        is_clamped: bool,
    ) -> Option<()> {
        let scope = self.scopes.iter().rfind(|scope| scope.var == Some(var))?;
        let descends = scope.direction == Some(Direction::Descending) && !is_clamped;
        let graph = &mut self.program.graph;
        let (index, stop) = (graph.index(var), graph.range(var).stop);
        let mut later =
            graph.linear(&[(index, 1)], if descends { -STEPS_AHEAD } else { STEPS_AHEAD });
        if is_clamped {
            let last = graph.linear(&[(stop, 1)], -1);
            later = graph.prim(Prim::Min, &[later, last]);
        }
        let has_dependents =
            |id| graph.free(id).iter().any(|&other| graph.range_depends_on(other, var));
        if subscripts.iter().any(|&id| has_dependents(id) || graph.traits(id).reduces) {
            return None;
        }
        let later: Vec<NodeId> = subscripts
            .iter()
            .map(|&subscript| graph.substitute_one(subscript, var, later))
            .collect();
        let facts = self.scope().facts;
        if later.iter().all(|&subscript| self.program.is_safe(subscript, facts)) {
            let place = self.place(buffer, &later);
            let (view, index) = (place.view, place.index);
            self.push(quote!(#view.prefetch::<V>(#index, 0);));
        }
        Some(())
    }
}
