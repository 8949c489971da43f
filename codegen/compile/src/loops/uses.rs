//! The conditions under which a node is used.

use std::collections::BTreeMap;

use super::graph::{Graph, Node, NodeId};

/// Past this many, further ways to a node are not remembered.
const MOST_WAYS: usize = 16;

/// A condition, and whether it holds.
pub type Literal = (NodeId, bool);

#[derive(Clone)]
pub struct Uses {
    /// Under any of these lists of conditions, the node is certainly evaluated.
    ways: Vec<Vec<Literal>>,
    /// Whether there is no other use, and none waits for a check.
    is_complete: bool,
    /// What holds at every use, outermost first.
    pub common: Vec<Literal>,
    /// The outermost branch that holds every use, named by its conditional.
    branch: Option<Literal>,
}

impl Uses {
    pub fn always() -> Self {
        Self { ways: vec![Vec::new()], is_complete: true, common: Vec::new(), branch: None }
    }

    /// The same uses, in the branch of `conditional` where `literal` is so.
    pub fn under(mut self, conditional: NodeId, literal: Literal) -> Self {
        if self.is_certain() {
            self.branch = Some((conditional, literal.1));
        }
        for list in self.ways.iter_mut().chain([&mut self.common]) {
            if !list.contains(&literal) {
                list.push(literal);
            }
        }
        self
    }

    pub fn is_certain(&self) -> bool {
        self.ways.iter().any(Vec::is_empty)
    }

    /// Lists of conditions, such that the node is evaluated just where all of one list hold.
    pub fn all_ways(&self) -> Option<&[Vec<Literal>]> {
        self.is_complete.then_some(&self.ways)
    }

    /// Whether each of several branches would compute the node for itself.
    pub fn is_spread(&self) -> bool {
        self.branch.is_none()
    }

    fn merge(&mut self, other: Self) {
        self.is_complete &= other.is_complete;
        self.common.retain(|literal| other.common.contains(literal));
        self.branch = self.branch.filter(|&branch| other.branch == Some(branch));
        other.ways.into_iter().for_each(|way| self.add_way(way));
    }

    fn add_way(&mut self, mut way: Vec<Literal>) {
        // The two branches of a condition make up the way to that condition.
        while let Some((&(condition, holds), before)) = way.split_last()
            && self
                .ways
                .iter()
                .any(|other| other.split_last() == Some((&(condition, !holds), before)))
        {
            way.pop();
        }
        if !self.ways.iter().any(|other| way.starts_with(other)) {
            self.ways.retain(|other| !other.starts_with(&way));
            if self.ways.len() < MOST_WAYS {
                self.ways.push(way);
            } else {
                self.is_complete = false;
            }
        }
    }
}

/// Calls `visit` on each node under `roots`, after all of its users. It gives the uses to pass down, if any.
///
/// The body of a loop is entered only if `into_loops`, and is never certain.
pub fn trace(
    graph: &Graph,
    roots: &[(NodeId, Uses)],
    into_loops: bool,
    mut visit: impl FnMut(NodeId, Uses) -> Option<Uses>,
) {
    let mut walk = Walk::new(roots);
    while let Some((id, uses)) = walk.next() {
        if let Some(uses) = visit(id, uses) {
            walk.descend(graph, id, uses, into_loops);
        }
    }
}

/// The state of [`trace`], for a caller that cannot lend the graph for so long.
pub struct Walk(BTreeMap<NodeId, Uses>);

impl Walk {
    pub fn new(roots: &[(NodeId, Uses)]) -> Self {
        let mut walk = Self(BTreeMap::new());
        roots.iter().for_each(|(id, uses)| walk.add(*id, uses.clone()));
        walk
    }

    /// A node is newer than its operands, so the newest has no user left to visit.
    pub fn next(&mut self) -> Option<(NodeId, Uses)> {
        self.0.pop_last()
    }

    pub fn descend(&mut self, graph: &Graph, id: NodeId, uses: Uses, into_loops: bool) {
        match *graph.node(id) {
            Node::If(condition, then, otherwise) => {
                self.add(then, uses.clone().under(id, (condition, true)));
                self.add(otherwise, uses.clone().under(id, (condition, false)));
                self.add(condition, uses);
            }
            Node::Reduce { var, term: body, .. } => {
                graph.bounds(var).into_iter().for_each(|bound| self.add(bound, uses.clone()));
                if into_loops {
                    self.add(body, Uses { ways: Vec::new(), is_complete: false, ..uses });
                }
            }
            Node::Table { .. } | Node::Attempt(_) if into_loops => {
                let uses = Uses { ways: Vec::new(), is_complete: false, ..uses };
                graph.inputs(id).into_iter().for_each(|input| self.add(input, uses.clone()));
            }
            Node::Table { .. } | Node::Attempt(_) => {}
            Node::Then(first, value) => {
                self.add(
                    value,
                    Uses { is_complete: uses.is_complete && uses.is_certain(), ..uses.clone() },
                );
                self.add(first, uses);
            }
            ref node => {
                node.operands().into_iter().for_each(|operand| self.add(operand, uses.clone()))
            }
        }
    }

    fn add(&mut self, id: NodeId, uses: Uses) {
        match self.0.get_mut(&id) {
            Some(known) => known.merge(uses),
            None => drop(self.0.insert(id, uses)),
        }
    }
}
