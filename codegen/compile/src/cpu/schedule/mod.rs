//! Decides how the loop nests run: what is stored, what is fused, and which indices take the vector
//! lanes and the threads.

mod cost;
mod demand;
mod fuse;
mod hoist;
mod keep;
mod lanes;
mod layout;
mod loops;
mod overwrite;
mod reshape;
mod ring;
mod simplify;
mod split;
mod strides;

pub use demand::Demand;
pub use lanes::{Plan, Work};
pub use overwrite::overwriting_returns;
pub use split::Split;

use std::collections::BTreeSet;

use opsmith_signature::Comparison;

use super::graph::{BufferId, Graph, Node, NodeId, Ty, Var};
use super::program::{Clause, Nest, Program, Write};
use super::uses::Literal;

/// With fewer rows than this, loops inside a vector of rows lose to plain ones.
const ROWS_WORTH_A_VECTOR: i64 = 4;
const MOST_COPIED_NODES: usize = 250;

/// Nests that run together, in one function.
#[derive(Clone, Default)]
pub struct Stage {
    pub nests: Vec<Nest>,
    /// Whether it runs for each tile of the batch, or once.
    pub per_tile: bool,
    pub demand: Demand,
    /// What a call must meet for it to run, whatever reads it.
    pub only_if: Vec<Literal>,
    pub plan: Plan,
    /// The ways in which threads can share it, best first.
    pub splits: Vec<Split>,
    /// The draft that it only copies to its return.
    pub copies: Option<BufferId>,
    /// The arguments that it finds in the cache, so that it can fetch the next tile's rows meanwhile.
    pub rereads: BTreeSet<BufferId>,
}

pub fn schedule(program: &mut Program, nests: Vec<Nest>) -> Vec<Stage> {
    let nests = demand::live_nests(program, nests);
    let nests = nests.into_iter().map(|nest| reshape::reshape(program, nest)).collect();
    let nests = simplify::simplify(program, nests);
    let nests = hoist::hoist(program, nests);
    let nests = demand::live_nests(program, nests);
    let mut stages = fuse::fuse(program, nests);
    ring::shorten_histories(program, &stages);
    keep::keep_costly_terms(program, &mut stages);
    find_rereads(program, &mut stages);
    let mut stages = strides::specialise_strides(program, stages);
    layout::choose_layouts(program, &mut stages);
    stages.iter_mut().for_each(|stage| skip_if_empty(program, stage));
    let for_many_rows = finish(program, stages.clone(), true);
    let mut across_rows = for_many_rows.iter().filter(|stage| stage.plan.across_rows).peekable();
    if across_rows.peek().is_none()
        || !across_rows.all(|stage| stage.is_worth_copying(&program.graph))
    {
        return for_many_rows;
    }
    let for_few_rows = finish(program, stages, false);
    either(program, for_many_rows, for_few_rows)
}

/// An empty inner loop must not leave the outer ones to run for nothing, however long they are.
fn skip_if_empty(program: &mut Program, stage: &mut Stage) {
    let (graph, [nest]) = (&mut program.graph, &stage.nests[..]) else { return };
    let can_fail = |graph: &Graph, clause: &Clause| {
        clause.inputs(graph).into_iter().any(|input| graph.traits(input).may_fail)
    };
    let plain: Vec<Var> = nest
        .clauses
        .iter()
        .take_while(|clause| !can_fail(graph, clause))
        .filter_map(|clause| clause.var())
        .collect();
    for var in plain.into_iter().filter(|&var| Some(var) != program.batch).skip(1) {
        let [start, stop] = graph.bounds(var);
        let has_steps = graph.compare(Comparison::Less, start, stop);
        if graph.has_static_range(var) && graph.as_bool(has_steps).is_none() {
            stage.only_if.push((has_steps, true));
        }
    }
}

/// Picks the second stage that reads each batched argument.
fn find_rereads(program: &Program, stages: &mut [Stage]) {
    let mut readers = vec![0; program.signature.args.len()];
    for stage in stages {
        for buffer in program.buffers_read(stage.roots(&program.graph)) {
            let Some(count) = readers.get_mut(buffer.0) else { continue };
            *count += 1;
            if *count == 2 && program.buffer(buffer).batched {
                stage.rereads.insert(buffer);
            }
        }
    }
}

fn finish(program: &Program, mut stages: Vec<Stage>, has_many_rows: bool) -> Vec<Stage> {
    lanes::choose_lanes(program, &mut stages, has_many_rows);
    split::choose_splits(program, &mut stages);
    demand::find_demands(program, &mut stages);
    stages
}

/// Where two schedules of the same stages differ, a call runs the one that suits its number of rows.
fn either(
    program: &mut Program,
    for_many_rows: Vec<Stage>,
    for_few_rows: Vec<Stage>,
) -> Vec<Stage> {
    let graph = &mut program.graph;
    let (rows, enough) = (graph.intern(Node::Rows, Ty::Int), graph.int(ROWS_WORTH_A_VECTOR));
    let has_many = graph.compare(Comparison::GreaterEqual, rows, enough);
    let mut stages = Vec::new();
    for (mut many, mut few) in for_many_rows.into_iter().zip(for_few_rows) {
        if (&many.plan.nests, &many.plan.nodes) == (&few.plan.nests, &few.plan.nodes) {
            stages.push(many);
            continue;
        }
        many.demand.conditions.insert((has_many, true));
        few.demand.conditions.insert((has_many, false));
        stages.extend([many, few]);
    }
    stages
}

impl Stage {
    fn new(program: &Program, nest: Nest) -> Self {
        let per_tile =
            nest.roots(&program.graph).into_iter().any(|root| program.graph.traits(root).is_tiled);
        Self { per_tile, nests: vec![nest], ..Self::default() }
    }

    pub fn roots(&self, graph: &Graph) -> Vec<NodeId> {
        self.nests.iter().flat_map(|nest| nest.roots(graph)).collect()
    }

    /// Whether it is small enough that a specialised copy costs little time to compile.
    fn is_worth_copying(&self, graph: &Graph) -> bool {
        graph.reachable(self.roots(graph)).len() <= MOST_COPIED_NODES
    }

    pub fn writes(&self) -> impl Iterator<Item = &Write> {
        self.nests.iter().flat_map(|nest| &nest.writes)
    }

    fn replace(
        &mut self,
        graph: &mut Graph,
        replacements: impl IntoIterator<Item = (NodeId, NodeId)>,
    ) {
        let mut replacements = replacements.into_iter().collect();
        self.nests
            .iter_mut()
            .for_each(|nest| nest.map_nodes(|id| graph.replace(id, &mut replacements)));
    }
}
