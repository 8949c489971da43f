//! Lets a recurrence's read of a neighbouring step, such as `delta[t + 1, d]`, leave the inner loops.
//!
//! It is in range only under its test. With a copy of that test, it is safe anywhere.

use std::collections::HashMap;

use crate::loops::graph::{Node, NodeId};
use crate::loops::program::{Nest, Program};
use crate::loops::prove::Prover;

pub fn guard_loads(program: &mut Program, nest: &mut Nest) {
    let Some(inner) = nest.first_carried().and(nest.vars().last()) else { return };
    let graph = &program.graph;
    let is_in_loop = |id| graph.depends_on(id, inner) && graph.node(id).binders().is_empty();
    let parts = graph.reachable_through(nest.roots(graph), is_in_loop);
    let mut replacements = HashMap::new();
    for id in parts {
        let graph = &program.graph;
        let Node::If(test, then, otherwise) = *graph.node(id) else { continue };
        if graph.depends_on(test, inner) || graph.traits(test).loads {
            continue;
        }
        // Every copy of a sum must stay the same node.
        if graph.traits(then).reduces {
            continue;
        }
        let is_outer_load = |&load: &NodeId| {
            matches!(*graph.node(load), Node::Load(buffer, _) if program.buffer(buffer).temp().is_none())
                && !graph.depends_on(load, inner)
        };
        let loads: Vec<NodeId> =
            graph.reachable([then]).into_iter().filter(is_outer_load).collect();
        let mut guarded = HashMap::new();
        for load in loads {
            let zero = program.graph.zero(program.graph.ty(load));
            let tested = program.graph.choose(test, load, zero);
            if !program.is_safe(load, Prover::NOTHING) && program.is_safe(tested, Prover::NOTHING) {
                guarded.insert(load, tested);
            }
        }
        if !guarded.is_empty() {
            let then = program.graph.replace(then, &mut guarded);
            replacements.insert(id, program.graph.choose(test, then, otherwise));
        }
    }
    if !replacements.is_empty() {
        let replace = |id| program.graph.replace(id, &mut replacements);
        nest.map_nodes(replace);
    }
}
