//! The passes over loop nests that every back end runs: what is stored, and what is fused.

mod demand;
mod fuse;
mod hoist;
mod independence;
mod overwrite;
mod pieces;
mod reshape;
mod ring;
mod simplify;

pub use demand::{Demand, find_demands};
pub use independence::{Folded, core_vars, disjoint_vars, folded, is_free};
pub use overwrite::overwriting_returns;

use opsmith_signature::Comparison;

use super::graph::{BufferId, Graph, NodeId, Var};
use super::program::{Clause, Nest, Program, Write};
use super::uses::Literal;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Target {
    Cpu,
    /// Each step of a loop may be a thread of its own, with no scratch memory.
    Gpu,
}

/// Nests that run together, and share their outer loops.
#[derive(Clone, Default)]
pub struct Stage {
    pub nests: Vec<Nest>,
    /// Whether it runs for each tile of the batch, or once.
    pub per_tile: bool,
    pub demand: Demand,
    /// What a call must meet for it to run, whatever reads it.
    pub only_if: Vec<Literal>,
    /// The draft that it only copies to its return.
    pub copies: Option<BufferId>,
}

/// Simplifies the nests, and stores the values that are worth it.
pub fn prepare(program: &mut Program, nests: Vec<Nest>, target: Target) -> Vec<Nest> {
    let nests = demand::live_nests(program, nests);
    let nests: Vec<_> = nests.into_iter().flat_map(|nest| pieces::pieces(program, nest)).collect();
    let nests = nests.into_iter().map(|nest| reshape::reshape(program, nest)).collect();
    let nests = simplify::simplify(program, nests);
    let nests = hoist::hoist(program, nests, target);
    let nests = demand::live_nests(program, nests);
    demand::restrict_reductions(program, nests)
}

pub fn gather(program: &mut Program, nests: Vec<Nest>, target: Target) -> Vec<Stage> {
    let stages = fuse::fuse(program, nests, target, true);
    ring::shorten_histories(program, &stages);
    stages
}

/// Gathers again, with three runs of nests kept apart. Threads will share the middle one as a whole.
pub fn gather_around(program: &mut Program, runs: [Vec<Nest>; 3]) -> [Vec<Stage>; 3] {
    runs.iter().flatten().flat_map(Nest::buffers_written).for_each(|buffer| {
        if program.buffer(buffer).temp().is_some() {
            program.temp_mut(buffer).ring = None;
        }
    });
    let [before, middle, after] = runs;
    let runs = [(before, true), (middle, false), (after, true)]
        .map(|(nests, keeps_splits)| fuse::fuse(program, nests, Target::Cpu, keeps_splits));
    ring::shorten_histories(program, &runs.concat());
    runs
}

/// An empty inner loop must not leave the outer ones to run for nothing, however long they are.
pub fn skip_if_empty(program: &mut Program, stage: &mut Stage) {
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

/// A stage whose nests all start with one condition on the call need not run without it.
pub fn skip_if_unmet(graph: &Graph, stage: &mut Stage) {
    for (position, &clause) in stage.nests[0].clauses.iter().enumerate() {
        let Clause::If(condition) = clause else { return };
        let is_common = stage.nests.iter().all(|nest| nest.clauses.get(position) == Some(&clause));
        if !is_common || !graph.is_known_ahead(condition) {
            return;
        }
        stage.only_if.push((condition, true));
    }
}

impl Stage {
    pub fn new(program: &Program, nests: Vec<Nest>) -> Self {
        let (graph, stage) = (&program.graph, Self { nests, ..Self::default() });
        let per_tile = stage.roots(graph).into_iter().any(|root| graph.traits(root).is_tiled);
        Self { per_tile, ..stage }
    }

    pub fn roots(&self, graph: &Graph) -> Vec<NodeId> {
        self.nests.iter().flat_map(|nest| nest.roots(graph)).collect()
    }

    pub fn writes(&self) -> impl Iterator<Item = &Write> {
        self.nests.iter().flat_map(|nest| &nest.writes)
    }

    pub fn replace(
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
