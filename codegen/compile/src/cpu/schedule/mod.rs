//! Decides how the loop nests run: what is stored, what is fused, and which indices take the vector
//! lanes and the threads.

mod blocks;
mod cost;
mod guarded_loads;
mod keep;
mod lanes;
mod layout;
mod loops;
mod running_sums;
mod short_rows;
mod split;
mod strides;

pub use blocks::BLOCK;
pub use lanes::{Plan, Work};
pub use short_rows::for_short_rows;
pub use split::Split;

use std::collections::BTreeSet;
use std::ops::{Deref, DerefMut};

use opsmith_signature::{Comparison, ReturnId};

use self::cost::Rows;
use crate::loops::graph::{BufferId, Graph, Node, Ty};
use crate::loops::passes::{self, Target};
use crate::loops::program::{Nest, Program};

/// With fewer rows than this, loops inside a vector of rows lose to plain ones.
const ROWS_WORTH_A_VECTOR: i64 = 4;
const MOST_COPIED_NODES: usize = 250;

/// A stage, and how its one function uses vectors and threads.
#[derive(Clone, Default)]
pub struct Stage {
    pub loops: passes::Stage,
    pub plan: Plan,
    /// The ways in which threads can share it, best first.
    pub splits: Vec<Split>,
    /// The arguments that it finds in the cache, so that it can fetch the next tile's rows meanwhile.
    pub rereads: BTreeSet<BufferId>,
    pub blocks: Option<blocks::Blocks>,
}

pub fn schedule(program: &mut Program, nests: Vec<Nest>) -> Vec<Stage> {
    let mut nests = passes::prepare(program, nests, Target::Cpu);
    nests.iter_mut().for_each(|nest| guarded_loads::guard_loads(program, nest));
    let mut stages = blocks::gather(program, nests);
    keep::keep_costly_terms(program, &mut stages);
    find_rereads(program, &mut stages);
    let mut stages = strides::specialise_strides(program, stages);
    layout::choose_layouts(program, &mut stages);
    for stage in &mut stages {
        passes::skip_if_unmet(&program.graph, stage);
        passes::skip_if_empty(program, stage);
    }
    let for_many_rows = finish(program, stages.clone(), Rows::Many);
    let mut across_rows = for_many_rows.iter().filter(|stage| stage.plan.across_rows).peekable();
    if across_rows.peek().is_none()
        || !across_rows.all(|stage| stage.is_worth_copying(&program.graph))
    {
        return for_many_rows;
    }
    let for_few_rows = finish(program, stages, Rows::Few);
    either(program, for_many_rows, for_few_rows)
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

fn finish(program: &Program, mut stages: Vec<Stage>, rows: Rows) -> Vec<Stage> {
    lanes::choose_lanes(program, &mut stages, rows);
    split::choose_splits(program, &mut stages);
    passes::find_demands(program, stages.iter_mut().map(|stage| &mut stage.loops));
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

/// The returns that can be written straight over their `inplace` argument.
pub fn overwriting_returns(program: &Program, stages: &[Stage]) -> Vec<ReturnId> {
    let repeats = |stage: &Stage| {
        let is_own = |var| stage.nests.iter().all(|nest| nest.vars().any(|own| own == var));
        !stage.splits.iter().all(|split| split.reductions.is_empty() && is_own(split.var))
    };
    // Stages without rows run before all tiles, wherever they are in the list.
    let mut in_order: Vec<_> = stages.iter().map(|stage| (&stage.loops, repeats(stage))).collect();
    in_order.sort_by_key(|(stage, _)| stage.per_tile);
    passes::overwriting_returns(program, &in_order)
}

impl Stage {
    /// Whether it is small enough that a specialised copy costs little time to compile.
    fn is_worth_copying(&self, graph: &Graph) -> bool {
        graph.reachable(self.roots(graph)).len() <= MOST_COPIED_NODES
    }
}

impl From<passes::Stage> for Stage {
    fn from(loops: passes::Stage) -> Self {
        Self { loops, ..Self::default() }
    }
}

impl Deref for Stage {
    type Target = passes::Stage;

    fn deref(&self) -> &passes::Stage {
        &self.loops
    }
}

impl DerefMut for Stage {
    fn deref_mut(&mut self) -> &mut passes::Stage {
        &mut self.loops
    }
}
