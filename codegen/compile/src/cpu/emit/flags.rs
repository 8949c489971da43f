//! Reductions of bools: counts, and the maxima that `any` and `all` become.

use opsmith_spec::model::Prim;
use proc_macro2::{Ident, TokenStream};
use quote::quote;

use super::Emitter;
use crate::loops::graph::{Fold, Graph, Node, NodeId, Operation, Ty};
use crate::loops::place::Placer;

impl Emitter<'_, '_> {
    /// The bool that a sum or a maximum takes as 0 or 1. Its lanes are bits, so one scalar can fold them.
    pub(super) fn tallied(&self, fold: Fold, term: NodeId) -> Option<NodeId> {
        as_flag(self.graph(), term).filter(|_| matches!(fold, Fold::Sum | Fold::Max))
    }

    pub(super) fn tally(&mut self, name: &Ident, fold: Fold, flag: NodeId) {
        let (holds, active) = (self.value(flag).lanes(), self.active_lanes());
        self.push(match fold {
            Fold::Sum => quote!(#name += (#active & #holds).count();),
            _ => quote!(#name = int::max(#name, i64::from((#active & #holds).any()));),
        });
    }

    /// Whether the open loop of a reduction may skip its other terms once one is 1. None of them can be
    /// greater, raise, or be kept for later.
    pub(super) fn may_stop_at_one(&mut self, id: NodeId) -> bool {
        let (graph, facts) = (self.graph(), self.scope().facts);
        let Node::Reduce { term, .. } = *graph.node(id) else { unreachable!("not a reduction") };
        let is_kept = |part| matches!(graph.node(part), Node::Keep { .. });
        is_at_most_one(graph, id)
            && !graph.reachable([term]).into_iter().any(is_kept)
            && self.program.is_safe(term, facts)
    }
}

/// Whether a maximum has reached 1: in any lane if the loop has its own, or else in all that are `followed`.
pub fn has_reached_one(name: &Ident, is_vector: bool, followed: Option<&Ident>) -> TokenStream {
    let reached = quote!(V::lanes(int::gt(#name, V::Int::splat(0))));
    match followed {
        _ if !is_vector => quote!(#name > 0),
        Some(active) => quote!(!#active.without(#reached).any()),
        None => quote!(#reached.any()),
    }
}

fn as_flag(graph: &Graph, id: NodeId) -> Option<NodeId> {
    match graph.node(id) {
        Node::Apply(Operation::Prim(Prim::ToInt), operands) => {
            Some(operands[0]).filter(|&operand| graph.ty(operand) == Ty::Bool)
        }
        &Node::If(condition, then, otherwise) => (graph.as_int(then) == Some(1)
            && graph.as_int(otherwise) == Some(0))
        .then_some(condition),
        _ => None,
    }
}

fn is_at_most_one(graph: &Graph, id: NodeId) -> bool {
    match *graph.node(id) {
        Node::Int(value) => value <= 1,
        Node::Reduce { fold: Fold::Max, term, .. } => is_at_most_one(graph, term),
        // A filter. Following only one branch keeps this linear.
        Node::If(_, then, otherwise) => {
            graph.as_int(otherwise).is_some_and(|value| value <= 1) && is_at_most_one(graph, then)
        }
        _ => as_flag(graph, id).is_some(),
    }
}
