//! What a recurrence's loop is still computing.
//!
//! A read such as `y[i, i] if j > i` does not depend on `j`, yet its element is written by a step of that
//! loop. So it cannot move out of it.

use super::graph::{Graph, Node, NodeId, Var};
use super::program::{Clause, Nest, Write};

pub struct Carried {
    writes: Vec<Write>,
    /// The loops around this one that also have a direction.
    outer: Vec<Var>,
}

impl Carried {
    /// For the clause of `nests[0]` at `position`, if it is a loop with a direction.
    pub fn of(nests: &[Nest], position: usize) -> Option<Self> {
        let ordered = |clause: &Clause| match *clause {
            Clause::For(var, Some(_)) => Some(var),
            _ => None,
        };
        let (first, later) = nests.split_first()?;
        ordered(&first.clauses[position])?;
        let inside = [first].into_iter().chain(later.iter().take_while(|it| it.shared > position));
        Some(Self {
            writes: inside.flat_map(|nest| nest.writes.iter().cloned()).collect(),
            outer: first.clauses[..position].iter().filter_map(ordered).collect(),
        })
    }

    /// Whether a node may read an element that this run of the loop writes.
    pub fn is_read_by(&self, graph: &Graph, id: NodeId) -> bool {
        let is_another_step = |(&written, &read): (&NodeId, &NodeId)| {
            graph.as_var(written).is_some_and(|var| self.outer.contains(&var))
                && read != written
                && graph.terms(read).0 == graph.terms(written).0
        };
        let parts = graph.reachable_through([id], |part| graph.traits(part).loads);
        parts.into_iter().any(|part| {
            let Node::Load(buffer, subscripts) = graph.node(part) else { return false };
            let mut writes = self.writes.iter().filter(|write| write.buffer == *buffer);
            writes.any(|write| !write.subscripts.iter().zip(subscripts).any(is_another_step))
        })
    }
}
