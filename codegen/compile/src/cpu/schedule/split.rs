//! Finds the indices whose ranges threads can share within one stage.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::Stage;
use super::cost::LANES;
use super::lanes::order_sensitive;
use crate::cpu::graph::{BufferId, Fold, Node, NodeId, Ty, Var};
use crate::cpu::program::{Clause, Nest, Program, Role, Write};

/// The driver picks among this many, by the sizes of a call.
const MOST_DISJOINT: usize = 2;
/// With less, the hardware's prefetching makes threads take cache lines from each other.
const PART_OF_A_SCATTERED_ROW: i64 = 256;

#[derive(Clone)]
pub struct Split {
    pub var: Var,
    /// A range is a multiple of this.
    pub step: i64,
    /// Whether there are loops outside it, which each range runs again.
    pub is_inner: bool,
    /// The temporaries of which each range needs its own copy. With none, ranges write different elements.
    pub temps: BTreeMap<BufferId, Fold>,
    /// The reductions that run over a range only. With none, the nests' loops do.
    pub reductions: BTreeSet<NodeId>,
}

/// A reduction that is all that a write to a temporary stores or adds.
pub struct Folded {
    pub node: NodeId,
    pub var: Var,
    pub fold: Fold,
}

pub fn choose_splits(program: &Program, stages: &mut [Stage]) {
    let graph = &program.graph;
    let mut copies = HashMap::new();
    for stage in stages.iter() {
        for origin in graph
            .reachable(stage.roots(graph))
            .into_iter()
            .filter_map(|id| order_sensitive(graph, id))
        {
            *copies.entry(origin).or_insert(0) += 1;
        }
    }
    for stage in stages {
        let has_lanes = |var| {
            stage.plan.nests.contains(&Some(var))
                || stage.plan.nodes.values().any(|&lane| lane == var)
        };
        let is_inner = |var| {
            stage
                .nests
                .iter()
                .any(|nest| core_vars(program, nest).next().is_some_and(|first| first != var))
        };
        let scatters = stage
            .writes()
            .any(|write| write.subscripts.iter().any(|&subscript| graph.traits(subscript).loads));
        let split = |var: Var| Split {
            var,
            step: match has_lanes(var) {
                true if scatters && is_inner(var) => PART_OF_A_SCATTERED_ROW,
                true => LANES as i64,
                false => 1,
            },
            is_inner: is_inner(var),
            temps: BTreeMap::new(),
            reductions: BTreeSet::new(),
        };
        let disjoint = disjoint_vars(program, &stage.nests);
        let mut splits: Vec<Split> =
            disjoint.iter().take(MOST_DISJOINT).map(|&var| split(var)).collect();
        if let Some((var, temps)) =
            scattering_var(program, stage).filter(|found| !disjoint.contains(&found.0))
        {
            splits.push(Split { temps, ..split(var) });
        } else if let Some(all) = reductions(program, stage) {
            // Splitting regroups a sum, and another copy of it would not match.
            let is_alone = |folded: &Folded| {
                order_sensitive(graph, folded.node).is_none_or(|origin| copies[&origin] == 1)
            };
            if all.iter().all(|(_, folded)| is_alone(folded)) {
                let temps = all.iter().map(|(buffer, folded)| (*buffer, folded.fold)).collect();
                let reductions = all.iter().map(|(_, folded)| folded.node).collect();
                splits.push(Split { temps, reductions, ..split(all[0].1.var) });
            }
        }
        stage.splits = splits;
    }
}

fn core_vars(program: &Program, nest: &Nest) -> impl Iterator<Item = Var> {
    nest.vars().filter(|&var| Some(var) != program.batch)
}

/// Whether every nest has a loop over `var` whose steps may run in any order.
fn is_free(program: &Program, nests: &[Nest], var: Var) -> bool {
    program.graph.has_static_range(var)
        && nests.iter().all(|nest| nest.clauses.contains(&Clause::For(var, None)))
}

/// The loops whose steps touch different elements of all that the nests write, outermost first.
pub(super) fn disjoint_vars(program: &Program, nests: &[Nest]) -> Vec<Var> {
    let graph = &program.graph;
    let roots = || nests.iter().flat_map(|nest| nest.roots(graph));
    let writes = || nests.iter().flat_map(|nest| &nest.writes);
    let keeps_apart = |var: Var, buffer: BufferId| {
        let reads = program.reads_of(buffer, roots());
        let mut own = writes().filter(|write| write.buffer == buffer);
        // Stores never meet: each element is stored once.
        if reads.is_empty() && own.clone().all(|write| !write.adds) {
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

/// The outermost loop of a stage that only adds to temporaries.
fn scattering_var(program: &Program, stage: &Stage) -> Option<(Var, BTreeMap<BufferId, Fold>)> {
    let var = core_vars(program, &stage.nests[0]).next()?;
    let read = program.buffers_read(stage.roots(&program.graph));
    let only_adds = stage.writes().all(|write| write.adds && !read.contains(&write.buffer));
    let temps = stage.writes().map(|write| (write.buffer, Fold::Sum)).collect();
    (only_adds && is_free(program, &stage.nests, var)).then_some((var, temps))
}

/// The reductions of a stage that is nothing but reductions of whole rows, over one variable.
fn reductions(program: &Program, stage: &Stage) -> Option<Vec<(BufferId, Folded)>> {
    let graph = &program.graph;
    let all = stage
        .writes()
        .map(|write| Some((write.buffer, folded(program, write)?)))
        .collect::<Option<Vec<_>>>()?;
    let guards = graph.reachable_through(stage.roots(graph), |id| {
        all.iter().all(|(_, folded)| folded.node != id)
    });
    let conditions = guards.into_iter().filter_map(|id| {
        if let Node::If(condition, ..) = *graph.node(id) { Some(condition) } else { None }
    });
    let others = graph
        .reachable(all.iter().flat_map(|(_, folded)| graph.inputs(folded.node)).chain(conditions));
    let is_alike =
        all.iter().all(|(_, folded)| folded.var == all[0].1.var && !others.contains(&folded.node));
    (is_alike && stage.nests.iter().all(|nest| core_vars(program, nest).next().is_none()))
        .then_some(all)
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
        role == Role::Shared && !write.adds && program.buffer(write.buffer).ty != Ty::Wide;
    (is_foldable && graph.has_static_range(var) && skipped.iter().all(is_identity))
        .then_some(Folded { node, var, fold })
}
