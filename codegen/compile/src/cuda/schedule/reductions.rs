//! Decides which reductions a group's threads share, and which several groups can.

use std::collections::BTreeSet;

use opsmith_spec::model::Prim;

use super::Kernel;
use super::grid::is_planned;
use crate::loops::access::Pattern;
use crate::loops::graph::{Graph, Node, NodeId, Operation, Ty, Var};
use crate::loops::program::Program;

/// The reductions under these nodes that no other loop or attempt encloses.
pub fn outermost(graph: &Graph, roots: Vec<NodeId>) -> BTreeSet<NodeId> {
    let (mut pending, mut seen, mut found) = (roots, BTreeSet::new(), BTreeSet::new());
    while let Some(id) = pending.pop() {
        match graph.node(id) {
            _ if !graph.traits(id).reduces || !seen.insert(id) => {}
            Node::Reduce { var, .. } => {
                found.insert(id);
                pending.extend(graph.bounds(*var));
            }
            Node::Attempt(_) => {}
            node => pending.extend(node.operands()),
        }
    }
    found
}

/// The reductions that all of a group's threads reach together, and that are best as lane loops.
pub fn spread(program: &Program, kernel: &Kernel) -> BTreeSet<NodeId> {
    let graph = &program.graph;
    let nests = kernel.nests.iter().zip(&kernel.lanes);
    let mut pending: Vec<(Vec<NodeId>, Option<Var>)> = nests
        .map(|(nest, lane)| (nest.roots(graph), lane.and_then(|at| nest.clauses[at].var())))
        .collect();
    let (mut spread, mut seen) = (BTreeSet::new(), BTreeSet::new());
    while let Some((roots, lane)) = pending.pop() {
        for id in outermost(graph, roots) {
            let Node::Reduce { var, term, .. } = *graph.node(id) else { continue };
            if lane.is_some_and(|lane| graph.depends_on(id, lane)) || !seen.insert(id) {
                continue;
            }
            let is_better =
                |inner: &NodeId| graph.depends_on(*inner, var) && reads_along(program, *inner);
            if reads_along(program, id) || !outermost(graph, vec![term]).iter().any(is_better) {
                spread.insert(id);
                pending.push((vec![term], Some(var)));
            } else {
                pending.push((vec![term], lane));
            }
        }
    }
    spread
}

/// Whether a reduction's steps read neighbouring elements of some tensor.
fn reads_along(program: &Program, id: NodeId) -> bool {
    let (graph, var) = (&program.graph, program.graph.node(id).binders()[0]);
    graph.reachable([id]).into_iter().any(|part| match graph.node(part) {
        Node::Load(buffer, subscripts) => {
            Some(Pattern::of(graph, subscripts, var))
                == program.buffer(*buffer).innermost().map(Pattern::Along)
        }
        _ => false,
    })
}

/// A launch that computes parts evaluates the rest of each write too, and drops it. So nothing that can
/// fail, and no condition, may depend on those reductions.
pub fn parted(program: &Program, kernel: &Kernel, parts_ints: bool) -> BTreeSet<NodeId> {
    let (graph, roots) = (&program.graph, kernel.roots(program));
    let all = outermost(graph, roots.clone());
    let Some(&first) = all.first() else { return all };
    let var = graph.node(first).binders()[0];
    let is_alike = |&id: &NodeId| {
        graph.node(id).binders() == [var]
            && (parts_ints || graph.ty(id) != Ty::Int)
            && !all.iter().any(|&other| other != id && graph.contains(id, other))
    };
    let mut tainted = all.clone();
    let mut is_harmless = true;
    for id in graph.reachable_through(roots, |id| !all.contains(&id)) {
        let node = graph.node(id);
        if !node.operands().iter().any(|operand| tainted.contains(operand)) {
            is_harmless &= !matches!(node, Node::Attempt(_));
            continue;
        }
        is_harmless &= match node {
            Node::If(condition, ..) => !tainted.contains(condition),
            Node::Apply(Operation::Prim(Prim::FloorDiv | Prim::Mod | Prim::Pow), _) => {
                graph.ty(id) != Ty::Int
            }
            Node::Apply(..) | Node::Linear(..) | Node::Then(..) => true,
            _ => false,
        };
        tainted.insert(id);
    }
    let is_plain = matches!(&kernel.nests[..], [nest] if nest.clauses.is_empty() && !nest.folds());
    let can_part = is_plain && is_harmless && is_planned(program, var) && all.iter().all(is_alike);
    if can_part { all } else { BTreeSet::new() }
}
