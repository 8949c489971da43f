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
mod reshape;
mod ring;
mod simplify;
mod split;

pub use demand::Demand;
pub use lanes::{Plan, Work};
pub use split::Split;

use super::graph::{BufferId, Graph, NodeId};
use super::program::{Nest, Program, Write};

/// Nests that run together, in one function.
#[derive(Default)]
pub struct Stage {
    pub nests: Vec<Nest>,
    /// Whether it runs for each tile of the batch, or once.
    pub per_tile: bool,
    pub demand: Demand,
    pub plan: Plan,
    /// The ways in which threads can share it, best first.
    pub splits: Vec<Split>,
    /// The draft that it only copies to its return.
    pub copies: Option<BufferId>,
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
    layout::choose_layouts(program, &mut stages);
    lanes::choose_lanes(program, &mut stages);
    split::choose_splits(program, &mut stages);
    demand::find_demands(program, &mut stages);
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
