//! Finds the loops whose steps can run apart.

use std::collections::BTreeSet;

use crate::loops::graph::{BufferId, Fold, Node, NodeId, Ty, Var};
use crate::loops::program::{Clause, Nest, Program, Role, Write};

/// A reduction that is all that a write to a temporary stores or adds.
pub struct Folded {
    pub node: NodeId,
    pub var: Var,
    pub fold: Fold,
}

pub fn core_vars(program: &Program, nest: &Nest) -> impl Iterator<Item = Var> {
    nest.vars().filter(|&var| Some(var) != program.batch)
}

/// Whether every nest has a loop over `var` whose steps may run in any order.
pub fn is_free(program: &Program, nests: &[Nest], var: Var) -> bool {
    program.graph.has_static_range(var)
        && nests.iter().all(|nest| nest.clauses.contains(&Clause::For(var, None)))
}

/// The loops whose steps touch different elements of all that the nests write, outermost first.
pub fn disjoint_vars(program: &Program, nests: &[Nest]) -> Vec<Var> {
    let graph = &program.graph;
    let roots = || nests.iter().flat_map(|nest| nest.roots(graph));
    let writes = || nests.iter().flat_map(|nest| &nest.writes);
    let keeps_apart = |var: Var, buffer: BufferId| {
        let reads = program.reads_of(buffer, roots());
        let mut own = writes().filter(|write| write.buffer == buffer);
        // Stores never meet: each element is stored once.
        if reads.is_empty() && own.clone().all(|write| write.fold.is_none()) {
            return true;
        }
        let is_index =
            |subscripts: &[NodeId], axis: usize| graph.as_var(subscripts[axis]) == Some(var);
        let first = own.next().expect("the buffer is written");
        (0..first.subscripts.len()).any(|axis| {
            is_index(&first.subscripts, axis)
                && own.clone().all(|write| is_index(&write.subscripts, axis))
                && reads.iter().all(|subscripts| is_index(subscripts, axis))
        }) && !program.reads_across(buffer, var, roots())
    };
    let buffers: BTreeSet<BufferId> = writes().map(|write| write.buffer).collect();
    let is_disjoint = |&var: &Var| {
        is_free(program, nests, var) && buffers.iter().all(|&buffer| keeps_apart(var, buffer))
    };
    core_vars(program, &nests[0]).filter(is_disjoint).collect()
}

pub fn folded(program: &Program, write: &Write) -> Option<Folded> {
    let graph = &program.graph;
    let role = program.buffer(write.buffer).temp()?.role;
    let (mut node, mut skipped) = (write.value, Vec::new());
    while let Node::If(_, then, otherwise) = *graph.node(node) {
        let leads_on = |branch| matches!(graph.node(branch), Node::If(..) | Node::Reduce { .. });
        let (next, other) = if leads_on(then) { (then, otherwise) } else { (otherwise, then) };
        skipped.push(other);
        node = next;
    }
    let Node::Reduce { fold, var, .. } = *graph.node(node) else { return None };
    let is_identity = |&other: &NodeId| *graph.node(other) == fold.identity(graph.ty(node));
    let is_foldable =
        role == Role::Shared && write.fold.is_none() && program.buffer(write.buffer).ty != Ty::Wide;
    (is_foldable && graph.has_static_range(var) && skipped.iter().all(is_identity))
        .then_some(Folded { node, var, fold })
}
