//! The tree of a stage's loops, with each node in the innermost loop that it depends on.

use std::collections::HashSet;

use super::Stage;
use crate::loops::graph::{Graph, Node, NodeId, Var};
use crate::loops::program::{Clause, Program, Write};

/// The first is the stage itself, which runs once. Each comes after its parent.
pub struct Loops<'a>(pub Vec<Loop<'a>>);

#[derive(Default)]
pub struct Loop<'a> {
    pub var: Option<Var>,
    /// Its table, or the reductions that can share it. None for a loop of the nests.
    pub owners: Vec<NodeId>,
    /// The nests that run in it.
    pub nests: Vec<usize>,
    pub is_carried: bool,
    /// Whether it runs only in the few calls that cannot afford a temporary.
    pub is_fallback: bool,
    /// The variables of the loops around it, and its own.
    pub path: Vec<Var>,
    pub nodes: Vec<NodeId>,
    pub writes: Vec<&'a Write>,
    pub children: Vec<usize>,
}

impl<'a> Loops<'a> {
    pub fn of(program: &Program, stage: &'a Stage) -> Self {
        let graph = &program.graph;
        let mut builder = Builder {
            program,
            graph,
            in_fallback: false,
            loops: vec![Loop::default()],
            seen: HashSet::new(),
        };
        let mut chain = vec![0];
        for (number, nest) in stage.nests.iter().enumerate() {
            let (shared, own) = nest.clauses.split_at(nest.shared);
            chain.truncate(1 + shared.iter().filter_map(|clause| clause.var()).count());
            for &clause in own {
                clause.inputs(graph).into_iter().for_each(|input| builder.place(input, &chain));
                if let Clause::For(var, direction) = clause {
                    let takes_turns = stage.blocks.is_some() && Some(var) == program.batch;
                    builder.open(&mut chain, var, None).is_carried =
                        direction.is_some() || takes_turns;
                }
            }
            chain.iter().for_each(|&outer| builder.loops[outer].nests.push(number));
            for write in &nest.writes {
                write.roots().into_iter().for_each(|root| builder.place(root, &chain));
                builder.loops[chain[chain.len() - 1]].writes.push(write);
            }
        }
        Self(builder.loops)
    }

    /// Whether a loop's steps can be the lanes of a vector. Every lane must take the same inner steps.
    pub fn can_take_lanes(&self, graph: &Graph, position: usize) -> bool {
        let outer = &self.0[position];
        outer.var.is_some_and(|var| !outer.is_carried && self.runs_in_step(graph, position, var))
    }

    fn runs_in_step(&self, graph: &Graph, position: usize, lane: Var) -> bool {
        self.0[position].children.iter().all(|&child| {
            let inner = &self.0[child];
            // A table holds one value for each element, not one for each lane.
            let is_table = |&owner: &NodeId| {
                matches!(graph.node(owner), Node::Table { .. })
                    && inner.owners != self.0[position].owners
            };
            !inner.follows(graph, lane)
                || (!inner.owners.iter().any(is_table)
                    && inner.var.is_none_or(|var| !graph.range_depends_on(var, lane))
                    && self.runs_in_step(graph, child, lane))
        })
    }
}

impl Loop<'_> {
    /// Whether it runs on vectors when an outer loop over `lane` does. If not, it may have lanes of its own.
    pub fn follows(&self, graph: &Graph, lane: Var) -> bool {
        self.owners.first().is_none_or(|&owner| {
            let binders = graph.node(owner).binders();
            graph.depends_on(owner, lane)
                || binders.iter().take_while(|&&var| Some(var) != self.var).any(|&var| var == lane)
        })
    }
}

struct Builder<'a, 'g> {
    program: &'g Program<'g>,
    graph: &'g Graph,
    in_fallback: bool,
    loops: Vec<Loop<'a>>,
    seen: HashSet<(NodeId, usize, bool)>,
}

impl<'a> Builder<'a, '_> {
    fn open(&mut self, chain: &mut Vec<usize>, var: Var, owner: Option<NodeId>) -> &mut Loop<'a> {
        let (parent, position) = (chain[chain.len() - 1], self.loops.len());
        let path = self.loops[parent].path.iter().copied().chain([var]).collect();
        self.loops[parent].children.push(position);
        self.loops.push(Loop {
            var: Some(var),
            owners: owner.into_iter().collect(),
            path,
            is_fallback: self.in_fallback,
            ..Loop::default()
        });
        chain.push(position);
        &mut self.loops[position]
    }

    /// Whether the emitter will run a reduction in the loop at `position`.
    fn can_share(&self, id: NodeId, position: usize) -> bool {
        let (graph, owners) = (self.graph, &self.loops[position].owners);
        let is_alike = |&other: &NodeId| {
            [id, other].iter().all(|&node| matches!(graph.node(node), Node::Reduce { .. }))
                && graph.node(id).binders() == graph.node(other).binders()
                && graph.free(id) == graph.free(other)
                && !graph.contains(id.max(other), id.min(other))
        };
        !owners.is_empty()
            && self.loops[position].is_fallback == self.in_fallback
            && owners.iter().all(is_alike)
    }

    fn place(&mut self, id: NodeId, chain: &[usize]) {
        let graph = self.graph;
        let is_needed = |&position: &usize| {
            self.loops[position].var.is_some_and(|var| graph.depends_on(id, var))
        };
        let mut chain = chain[..=chain.iter().rposition(is_needed).unwrap_or(0)].to_vec();
        let home = chain[chain.len() - 1];
        if !self.seen.insert((id, home, self.in_fallback)) {
            return;
        }
        if self.loops[home].is_fallback == self.in_fallback {
            self.loops[home].nodes.push(id);
        }
        for &var in graph.node(id).binders() {
            graph.bounds(var).into_iter().for_each(|bound| self.place(bound, &chain));
            match self.loops[home].children.iter().copied().find(|&other| self.can_share(id, other))
            {
                Some(shared) => {
                    self.loops[shared].owners.push(id);
                    chain.push(shared);
                }
                None => drop(self.open(&mut chain, var, Some(id))),
            }
        }
        let (was_in_fallback, has_fallback) = (self.in_fallback, self.program.has_fallback(id));
        for (position, operand) in graph.node(id).operands().into_iter().enumerate() {
            self.in_fallback = was_in_fallback || (has_fallback && position == 2);
            self.place(operand, &chain);
        }
        self.in_fallback = was_in_fallback;
    }
}
