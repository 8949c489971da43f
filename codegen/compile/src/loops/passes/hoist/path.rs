//! The loops and conditions that lead to a node, and the guards that keep it lazy when it is moved.

use std::collections::BTreeSet;

use opsmith_signature::Comparison;

use super::Hoister;
use crate::loops::graph::{Graph, Node, NodeId, Var};
use crate::loops::program::Clause;
use crate::loops::prove::Prover;

/// Each condition that is tracked can double the places where a shared node is visited.
const MOST_CONDITIONS: usize = 8;

/// What lies between a stage's start and a node.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Step {
    /// The number tells loops over one variable apart.
    Loop(Var, usize),
    If(NodeId),
    /// A condition that cannot be restated.
    Unknown,
}

impl Step {
    pub(super) fn var(&self) -> Option<Var> {
        if let Self::Loop(var, _) = self { Some(*var) } else { None }
    }
}

impl Hoister<'_, '_> {
    pub(super) fn step(&mut self, clause: Clause) -> Step {
        self.loops_seen += 1;
        match clause {
            Clause::For(var, _) => Step::Loop(var, self.loops_seen),
            Clause::If(condition) => Step::If(condition),
        }
    }

    /// The position of the innermost loop that a node depends on.
    pub(super) fn home(&self, id: NodeId, path: &[Step]) -> Option<usize> {
        path.iter()
            .rposition(|step| step.var().is_some_and(|var| self.program.graph.depends_on(id, var)))
    }

    /// The emitter runs a reduction once for all steps of the inner loops that it does not depend on.
    pub(super) fn without_idle_loops(&mut self, id: NodeId, path: &[Step]) -> Vec<Step> {
        let (outer, idle) = path.split_at(self.home(id, path).map_or(0, |home| home + 1));
        let (graph, row) = (&mut self.program.graph, self.program.batch);
        let idle = idle.iter().map(|&step| match step.var().filter(|&var| Some(var) != row) {
            Some(var) => Step::If(has_steps(graph, var)),
            None => step,
        });
        outer.iter().copied().chain(idle).collect()
    }

    /// An outer loop over the same variable is hidden from here on.
    pub(super) fn with_loop(&mut self, path: &[Step], var: Var) -> Vec<Step> {
        let graph = &mut self.program.graph;
        let mut inside = Vec::new();
        for &step in path {
            match step {
                Step::Loop(outer, number) if outer == var => {
                    let [start, stop] = graph.bounds(var);
                    inside.extend([
                        Step::Loop(graph.fresh_var(start, stop, "hidden"), number),
                        Step::Unknown,
                    ]);
                }
                Step::If(condition) if graph.depends_on(condition, var) => {
                    inside.push(Step::Unknown)
                }
                step => inside.push(step),
            }
        }
        inside.push(self.step(Clause::For(var, None)));
        inside
    }

    pub(super) fn needed_vars(&self, id: NodeId, path: &[Step]) -> Vec<Var> {
        path.iter()
            .filter_map(Step::var)
            .filter(|&var| self.program.graph.depends_on(id, var))
            .collect()
    }

    /// Conditions under which computing every element raises no error that the formula would not.
    ///
    /// A table at `place` is filled at its first use, so what does not vary within it needs no restating.
    pub(super) fn guards(
        &mut self,
        id: NodeId,
        path: &[Step],
        place: Option<usize>,
    ) -> Option<Vec<NodeId>> {
        if self.program.is_safe(id, Prover::NOTHING) {
            return Some(Vec::new());
        }
        let (outside, inside) = path.split_at(place.unwrap_or(0));
        let own = self.needed_vars(id, inside);
        let known: BTreeSet<Var> =
            outside.iter().filter_map(Step::var).chain(own.iter().copied()).collect();
        let (mut guards, mut is_exact) = (Vec::new(), true);
        for &step in inside {
            let graph = &mut self.program.graph;
            let condition = match step {
                Step::Loop(var, _) if own.contains(&var) || Some(var) == self.program.batch => {
                    continue;
                }
                Step::Loop(var, _) => has_steps(graph, var),
                Step::If(condition) => condition,
                Step::Unknown => {
                    is_exact = false;
                    continue;
                }
            };
            let varies = own.iter().any(|&var| graph.depends_on(condition, var));
            if graph.free(condition).is_subset(&known) && (varies || place.is_none()) {
                if !guards.contains(&condition) {
                    guards.push(condition);
                }
            } else if varies || place.is_none() {
                is_exact = false;
            }
        }
        let candidates = guards.iter().map(std::slice::from_ref).chain([&guards[..]]);
        let enough = candidates.into_iter().find(|guards| {
            let whole = wrap(&mut self.program.graph, id, guards);
            self.program.is_safe(whole, Prover::NOTHING)
        });
        enough.map(<[NodeId]>::to_vec).or(is_exact.then_some(guards))
    }
}

fn has_steps(graph: &mut Graph, var: Var) -> NodeId {
    let [start, stop] = graph.bounds(var);
    graph.compare(Comparison::Less, start, stop)
}

pub(super) fn with_condition(path: &[Step], condition: NodeId) -> Vec<Step> {
    let mut inside = path.to_vec();
    if path.contains(&Step::If(condition)) {
        return inside;
    }
    if path.iter().filter(|step| step.var().is_none()).count() < MOST_CONDITIONS {
        inside.push(Step::If(condition));
    } else if path.last() != Some(&Step::Unknown) {
        inside.push(Step::Unknown);
    }
    inside
}

/// Where a guard fails, a reduction gives its identity, so that threads can still fold it.
pub(super) fn wrap(graph: &mut Graph, value: NodeId, guards: &[NodeId]) -> NodeId {
    let otherwise = match *graph.node(value) {
        Node::Reduce { fold, .. } => graph.identity(fold, graph.ty(value)),
        _ => graph.zero(graph.ty(value)),
    };
    guards.iter().rev().fold(value, |value, &guard| graph.choose(guard, value, otherwise))
}
