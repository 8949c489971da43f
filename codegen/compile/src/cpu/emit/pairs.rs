//! Stores the even and the odd elements of a row together, as whole vectors.

use proc_macro2::Literal;
use quote::quote;

use super::Emitter;
use super::memory::Place;
use super::value::Value;
use crate::loops::access::{Pattern, Stride};
use crate::loops::graph::Ty;
use crate::loops::place::Placer;
use crate::loops::program::Write;

impl Emitter<'_, '_> {
    pub(super) fn store_all(&mut self, mut writes: Vec<&Write>) {
        while !writes.is_empty() {
            let write = writes.remove(0);
            if let Some(at) = writes.iter().position(|odd| self.are_a_pair(write, odd)) {
                self.store_pair(write, writes.remove(at));
            } else if let Some(at) = writes.iter().position(|even| self.are_a_pair(even, write)) {
                self.store_pair(writes.remove(at), write);
            } else {
                self.store(write);
            }
        }
    }

    /// Whether both store floats to every other element of a return's row, `odd` just after `even`.
    fn are_a_pair(&self, even: &Write, odd: &Write) -> bool {
        let (graph, target) = (self.graph(), self.program.buffer(even.buffer));
        let (Some(lane), Some((&first, outer)), Some((&second, others))) =
            (&self.scope().lane, even.subscripts.split_last(), odd.subscripts.split_last())
        else {
            return false;
        };
        let [(terms, offset), next] = [first, second].map(|subscript| graph.terms(subscript));
        let stores_floats =
            |write: &Write| write.fold.is_none() && graph.ty(write.value) == Ty::Real;
        even.buffer == odd.buffer
            && target.temp().is_none()
            && target.innermost() == Some(outer.len())
            && [even, odd].into_iter().all(stores_floats)
            && outer == others
            && next == (terms, offset.wrapping_add(1))
            && Pattern::of(graph, &even.subscripts, lane.var) == Pattern::Stepped(outer.len())
            && Stride::of(graph, first, lane.var) == Stride::Literal(2)
    }

    fn store_pair(&mut self, even: &Write, odd: &Write) {
        let Place { view, index, subscripts } = self.place(even.buffer, &even.subscripts);
        if subscripts.iter().any(|value| matches!(value, Value::Vector(_))) {
            return [even, odd].into_iter().for_each(|write| self.store(write));
        }
        let [evens, odds] = [even, odd].map(|write| {
            self.check_subscripts(write.buffer, &write.subscripts);
            self.value(write.value).vector(Ty::Real)
        });
        self.views.entry(even.buffer).and_modify(|view| view.has_rows = true);
        let (axis, lanes) = (Literal::usize_unsuffixed(subscripts.len() - 1), self.active_lanes());
        self.push(quote!(#view.row(#index, #axis, #lanes).store_pairs(#evens, #odds);));
    }
}
