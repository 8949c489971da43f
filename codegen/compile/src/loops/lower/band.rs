//! Gives a band, such as a filter's `range(min(taps, t + 1))`, one range for every step of the outer loops,
//! and a test. Those steps can then be the lanes of a vector, and a scatter over the band inverts.

use opsmith_signature::Comparison;
use opsmith_spec::model::Prim;

use super::reduce::SHORT_LOOP;
use crate::loops::graph::{Graph, Node, NodeId, Operation};
use crate::loops::program::Clause;

/// The clauses that stand for a loop, and its index under them.
pub fn band(
    graph: &mut Graph,
    [start, stop]: [NodeId; 2],
    name: &str,
) -> Option<([Clause; 2], NodeId)> {
    // It is walked from the end that is not cut off.
    let (end, step, lengths) = match (cases(graph, start, Prim::Max), cases(graph, stop, Prim::Min))
    {
        (None, Some(stops)) => (start, 1, stops.map(|stop| graph.subtract(stop, start))),
        (Some(starts), None) => {
            let lengths = starts.map(|start| graph.subtract(stop, start));
            (graph.linear(&[(stop, 1)], -1), -1, lengths)
        }
        _ => return None,
    };
    let is_plain = |&id: &NodeId| {
        let traits = graph.traits(id);
        graph.magnitude(id).is_finite() && !traits.may_fail && !traits.loads && !traits.reduces
    };
    if ![start, stop, lengths[0], lengths[1]].iter().all(is_plain) {
        return None;
    }
    let (mut width, room) = match lengths.map(|length| graph.is_measurable(length)) {
        [true, false] => (lengths[0], lengths[1]),
        [false, true] => (lengths[1], lengths[0]),
        _ => return None,
    };
    if graph.as_int(width).is_none_or(|width| width > SHORT_LOOP) {
        // A filter may be far longer than what it filters.
        let most = largest(graph, room)?;
        width = graph.prim(Prim::Min, &[width, most]);
    }
    let zero = graph.int(0);
    let var = graph.fresh_var(zero, width, name);
    let steps = graph.index(var);
    let is_inside = graph.compare(Comparison::Less, steps, room);
    let index = graph.linear(&[(end, 1), (steps, step)], 0);
    Some(([Clause::For(var, None), Clause::If(is_inside)], index))
}

/// The two values of which a bound that moves is the `min`, or the `max`.
fn cases(graph: &mut Graph, bound: NodeId, prim: Prim) -> Option<[NodeId; 2]> {
    let (atom, operands) = graph.terms(bound).0.into_iter().find_map(|(atom, scale)| {
        let Node::Apply(operation, operands) = graph.node(atom) else { return None };
        (*operation == Operation::Prim(prim) && scale == 1 && !graph.is_static(atom))
            .then(|| (atom, [operands[0], operands[1]]))
    })?;
    Some(operands.map(|operand| graph.linear(&[(bound, 1), (atom, -1), (operand, 1)], 0)))
}

/// The most that a sum of indices reaches, if the call fixes that.
fn largest(graph: &mut Graph, sum: NodeId) -> Option<NodeId> {
    let (mut terms, constant) = graph.terms(sum);
    for (atom, scale) in &mut terms {
        if let Some(var) = graph.as_var(*atom) {
            let [start, stop] = graph.bounds(var);
            *atom = if *scale > 0 { graph.linear(&[(stop, 1)], -1) } else { start };
        }
    }
    let most = graph.linear(&terms, constant);
    (graph.is_known_ahead(most) && graph.magnitude(most).is_finite()).then_some(most)
}
