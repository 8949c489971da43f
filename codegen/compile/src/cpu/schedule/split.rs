//! Finds the indices whose ranges threads can share within one stage.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::Stage;
use super::blocks::{BLOCK, Blocks};
use super::cost::LANES;
use crate::loops::graph::{BufferId, Fold, Node, NodeId, Var};
use crate::loops::passes::{Folded, core_vars, disjoint_vars, folded, is_free};
use crate::loops::program::{Program, Write};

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

pub fn choose_splits(program: &Program, stages: &mut [Stage]) {
    let graph = &program.graph;
    let mut copies = HashMap::new();
    for stage in stages.iter() {
        for origin in graph
            .reachable(stage.roots(graph))
            .into_iter()
            .filter_map(|id| graph.order_sensitive(id))
        {
            *copies.entry(origin).or_insert(0) += 1;
        }
    }
    for stage in stages {
        if let Some(Blocks { var, sums: temps }) = stage.blocks.clone() {
            let reductions = BTreeSet::new();
            stage.splits = vec![Split { var, step: BLOCK, is_inner: false, temps, reductions }];
            continue;
        }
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
        // Loops inside the lanes make each visit to a row long, and so the fights for its lines few.
        let is_last = |var| stage.nests.iter().any(|nest| nest.vars().last() == Some(var));
        let split = |var: Var| Split {
            var,
            step: match has_lanes(var) {
                true if scatters && is_inner(var) && is_last(var) => PART_OF_A_SCATTERED_ROW,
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
                graph.order_sensitive(folded.node).is_none_or(|origin| copies[&origin] == 1)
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

/// The outermost loop of a stage that only scatters to temporaries.
fn scattering_var(program: &Program, stage: &Stage) -> Option<(Var, BTreeMap<BufferId, Fold>)> {
    let var = core_vars(program, &stage.nests[0]).next()?;
    let read = program.buffers_read(stage.roots(&program.graph));
    let fold = |write: &Write| write.fold.filter(|_| !read.contains(&write.buffer));
    let temps =
        stage.writes().map(|write| Some((write.buffer, fold(write)?))).collect::<Option<_>>()?;
    is_free(program, &stage.nests, var).then_some((var, temps))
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
