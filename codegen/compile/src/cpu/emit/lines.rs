//! Arithmetic and comparisons on evenly spaced integers, which need no vector of integers.

use std::collections::BTreeSet;

use opsmith_signature::Comparison;
use opsmith_spec::model::Prim;
use proc_macro2::{Ident, TokenStream};
use quote::quote;

use super::Emitter;
use super::scope::Interior;
use super::value::Value;
use crate::loops::access::Stride;
use crate::loops::graph::{NodeId, Var, compare_ints};
use crate::loops::place::Placer;

impl Emitter<'_, '_> {
    pub(super) fn apply_to_lines(
        &mut self,
        prim: Prim,
        operands: &[NodeId],
        values: &[Value],
    ) -> Option<Value> {
        let lane = self.scope().lane.as_ref()?.var;
        let position = values.iter().position(Value::varies)?;
        let other = values.len() - 1 - position;
        let stride = Stride::of(self.graph(), operands[position], lane);
        match (prim, &values[position], &values[other]) {
            (Prim::Not, Value::Lanes(lanes), _) => Some(Value::Lanes(all_but(lanes))),
            (Prim::ToFloat, Value::Line { first, .. }, _) if stride == Stride::Literal(1) => {
                Some(Value::Vector(quote!(V::ramp_real(#first))))
            }
            (Prim::Mul, Value::Line { first, step }, Value::Scalar(factor)) => {
                let step = self.define(quote!(int::mul(#step, #factor)));
                Some(Value::Line { first: quote!(int::mul(#first, #factor)), step })
            }
            (Prim::Compare(comparison), Value::Line { first, .. }, Value::Scalar(bound))
                if self.graph().magnitude(operands[position]).is_finite() =>
            {
                let Stride::Literal(step @ (1 | -1)) = stride else { return None };
                let (ahead, behind) = if step == 1 { (bound, first) } else { (first, bound) };
                let meeting = self.define(quote!(i64::saturating_sub(#ahead, #behind)));
                // From here on, it compares a lane's number with the lane where the line meets the bound.
                let comparison =
                    if (step == 1) == (position == 0) { comparison } else { mirrored(comparison) };
                let lanes = compare_lanes(comparison, &meeting);
                let distance = [(operands[position], step), (operands[other], -step)];
                Some(Value::Lanes(match self.settle_in_interior(lane, comparison, &distance) {
                    Some((flag, true)) => quote!(if #flag { Lanes::all::<V>() } else { #lanes }),
                    Some((flag, false)) => quote!(if #flag { Lanes::NONE } else { #lanes }),
                    None => lanes,
                }))
            }
            _ => None,
        }
    }

    /// Narrows the interior of the loop over `lane` to where `distance`, which grows with it, compares with
    /// zero in one way only. Gives the interior's flag, and the outcome there.
    fn settle_in_interior(
        &mut self,
        lane: Var,
        comparison: Comparison,
        distance: &[(NodeId, i64)],
    ) -> Option<(Ident, bool)> {
        let level = self.scopes.iter().rposition(|scope| scope.var == Some(lane))?;
        let inner: Vec<Var> =
            self.scopes[level + 1..].iter().filter_map(|scope| scope.var).collect();
        let graph = &mut self.program.graph;
        let index = graph.index(lane);
        let scaled: Vec<_> =
            distance.iter().map(|&(id, scale)| (id, -scale)).chain([(index, 1)]).collect();
        let meeting = graph.linear(&scaled, 0);
        if !graph.cannot_wrap(&scaled, 0)
            || graph.traits(meeting).may_fail
            || graph.traits(meeting).loads
        {
            return None;
        }
        // The first and last index at which some step of the inner loops meets the bound.
        let [first, last] = [false, true].map(|is_last| {
            inner.iter().rev().fold(meeting, |extreme, &var| {
                let ([start, stop], step) = (graph.bounds(var), graph.index(var));
                let scale = graph
                    .terms(extreme)
                    .0
                    .iter()
                    .find(|term| term.0 == step)
                    .map_or(0, |term| term.1);
                match (scale > 0) == is_last {
                    _ if scale == 0 => extreme,
                    true => graph.linear(&[(extreme, 1), (step, -scale), (stop, scale)], -scale),
                    false => graph.linear(&[(extreme, 1), (step, -scale), (start, scale)], 0),
                }
            })
        });
        let is_outside = |&edge: &NodeId| {
            let traits = graph.traits(edge);
            let is_simple = graph.magnitude(edge).is_finite() && !traits.may_fail && !traits.loads;
            is_simple && !inner.iter().chain([&lane]).any(|&var| graph.depends_on(edge, var))
        };
        if ![first, last].iter().all(is_outside) {
            return None;
        }
        // A bound that moves with the loop's end or with another index leaves most of the loop below it.
        let ends: BTreeSet<NodeId> =
            graph.terms(graph.range(lane).stop).0.into_iter().map(|term| term.0).collect();
        let is_far = |&(atom, scale): &(NodeId, i64)| {
            scale > 0 && (ends.contains(&atom) || !graph.free(atom).is_empty())
        };
        let is_below = graph.terms(first).0.iter().any(is_far);
        let holds = |difference: i64| compare_ints(comparison, difference, 0);
        let side = if is_below { -1 } else { 1 };
        let gap = i64::from(holds(side) != holds(0));
        let edge = if is_below {
            graph.linear(&[(first, 1)], 1 - gap)
        } else {
            graph.linear(&[(last, 1)], gap)
        };

        if self.scopes[level].interior.is_none() {
            let flag = self.name("is_interior");
            self.scopes[level].interior =
                Some(Interior { flag, starts: BTreeSet::new(), stops: BTreeSet::new() });
        }
        let interior = self.scopes[level].interior.as_mut()?;
        if is_below { &mut interior.stops } else { &mut interior.starts }.insert(edge);
        Some((interior.flag.clone(), holds(side)))
    }
}

fn all_but(lanes: &TokenStream) -> TokenStream {
    quote!(Lanes::all::<V>().without(#lanes))
}

/// The lanes whose numbers compare with `lane` in this way.
fn compare_lanes(comparison: Comparison, lane: &TokenStream) -> TokenStream {
    match comparison {
        Comparison::Less => quote!(Lanes::below::<V>(#lane)),
        Comparison::Greater => quote!(Lanes::above::<V>(#lane)),
        Comparison::Equal => quote!(Lanes::at::<V>(#lane)),
        _ => all_but(&compare_lanes(comparison.opposite(), lane)),
    }
}

/// The comparison with its operands swapped.
fn mirrored(comparison: Comparison) -> Comparison {
    match comparison {
        Comparison::Less => Comparison::Greater,
        Comparison::LessEqual => Comparison::GreaterEqual,
        Comparison::Greater => Comparison::Less,
        Comparison::GreaterEqual => Comparison::LessEqual,
        Comparison::Equal | Comparison::NotEqual => comparison,
    }
}
