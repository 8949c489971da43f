//! Cuts an op into kernels, and decides how threads share each.
//!
//! A kernel's outer loops are its *grid*. A *group* of threads works on each point of that. All of them
//! run the same code, except in a *lane loop*, whose steps they share. The size of a group is chosen for
//! each call, and may be 1.

mod grid;
mod reductions;
mod rows;
mod storage;
mod totals;

use std::collections::{BTreeMap, BTreeSet};

use opsmith_signature::ReturnId;

use crate::loops::graph::{BufferId, Node, NodeId, Var};
use crate::loops::passes::{self, Stage, Target};
use crate::loops::program::{Nest, Program};
pub use grid::{estimate, is_planned};

pub struct Schedule {
    pub kernels: Vec<Kernel>,
    pub steps: Vec<Step>,
    pub overwrites: Vec<ReturnId>,
    /// The temporaries that must start at zero.
    pub zeroed: BTreeSet<BufferId>,
}

/// As in the kernel crate.
pub struct Step {
    pub first: Vec<usize>,
    pub choice: Choice,
    pub otherwise: Vec<usize>,
}

#[derive(Clone, Copy, Debug)]
pub enum Choice {
    Always,
    IfRowsFit,
    UnlessDeterministic,
}

pub struct Kernel {
    /// Outermost first.
    pub grid: Vec<Var>,
    /// Without the loops of the grid.
    pub nests: Vec<Nest>,
    /// For each nest, the position of its lane loop.
    pub lanes: Vec<Option<usize>>,
    pub enabled: NodeId,
    pub is_atomic: bool,
    pub copies: Option<BufferId>,
    /// The reductions that are lane loops.
    pub spread: BTreeSet<NodeId>,
    /// The reductions that several groups can share, all over one variable.
    pub parted: BTreeSet<NodeId>,
    /// Its sums over the batch, with their one core index.
    pub shares: BTreeMap<BufferId, Var>,
    pub storage: storage::Storage,
}

pub fn schedule(program: &mut Program, nests: Vec<Nest>) -> Schedule {
    let nests = passes::prepare(program, nests, Target::Gpu);
    let (nests, mut zeroed) = totals::settle(program, nests);
    let mut stages = passes::gather(program, nests, Target::Gpu);
    // What needs no rows goes first, which leaves the stages of a row side by side. A total's copy needs them all.
    stages.sort_by_key(|stage| stage.per_tile || stage.copies.is_some());
    stages.iter_mut().for_each(|stage| passes::skip_if_empty(program, stage));
    passes::find_demands(program, stages.iter_mut());
    let bounding = temps_in_bounds(program, &stages);
    zeroed.extend(&bounding);

    let in_order: Vec<_> = stages.iter().map(|stage| (stage, false)).collect();
    let mut overwrites = passes::overwriting_returns(program, &in_order);
    let mut builder =
        Builder { stages: &stages, kernels: Vec::new(), parts_ints: bounding.is_empty() };
    let mut steps = Vec::new();
    for run in rows::runs(program, &stages) {
        let alone: Vec<Step> = run.stages.clone().map(|at| builder.alone(program, at)).collect();
        if alone.len() == 1 {
            steps.extend(alone);
            continue;
        }
        overwrites.retain(|&output| rows::can_overwrite(program, &stages, &run, output));
        let fused = grid::kernel(program, &stages[run.stages.clone()], run.grid, false);
        let first = vec![builder.add(program, fused, run.stages)];
        let otherwise = alone.into_iter().flat_map(|step| step.first).collect();
        steps.push(Step { first, choice: Choice::IfRowsFit, otherwise });
    }
    Schedule { kernels: builder.kernels, steps, overwrites, zeroed }
}

/// Later kernels still run after an error. Whatever it left unwritten must not make their loops endless.
fn temps_in_bounds(program: &Program, stages: &[Stage]) -> BTreeSet<BufferId> {
    let graph = &program.graph;
    let nodes = graph.reachable(stages.iter().flat_map(|stage| stage.roots(graph)));
    let of_nests = stages.iter().flat_map(|stage| &stage.nests).flat_map(Nest::vars);
    let vars = nodes.iter().flat_map(|&id| graph.node(id).binders().to_vec()).chain(of_nests);
    let temps = |buffers: BTreeSet<BufferId>| -> BTreeSet<BufferId> {
        buffers.into_iter().filter(|&buffer| program.buffer(buffer).temp().is_some()).collect()
    };
    let direct = temps(program.buffers_read(vars.flat_map(|var| graph.bounds(var))));
    // Those may have been computed from any other.
    if direct.is_empty() { direct } else { temps(program.buffers_read(nodes)) }
}

struct Builder<'a> {
    stages: &'a [Stage],
    kernels: Vec<Kernel>,
    parts_ints: bool,
}

impl Builder<'_> {
    /// The step that runs one stage by itself.
    fn alone(&mut self, program: &mut Program, at: usize) -> Step {
        let stage = [totals::as_columns(program, &self.stages[at])];
        let ordered = grid::independent_vars(program, &stage[0]);
        let is_ordered = grid::is_ordered_at_no_cost(program, &stage[0], &ordered);
        let kernel = grid::kernel(program, &stage, ordered, false);
        let ordered = vec![self.add(program, kernel, at..at + 1)];
        if is_ordered {
            return Step { first: ordered, choice: Choice::Always, otherwise: Vec::new() };
        }
        let all = grid::leading_vars(program, &stage[0].nests[0]);
        let kernel = grid::kernel(program, &stage, all, true);
        let first = vec![self.add(program, kernel, at..at + 1)];
        Step { first, choice: Choice::UnlessDeterministic, otherwise: ordered }
    }

    fn add(
        &mut self,
        program: &mut Program,
        mut kernel: Kernel,
        own: std::ops::Range<usize>,
    ) -> usize {
        let others = self.stages[..own.start].iter().chain(&self.stages[own.end..]);
        let read_elsewhere =
            program.buffers_read(others.flat_map(|stage| stage.roots(&program.graph)));
        kernel.storage = storage::Storage::of(program, &kernel, &read_elsewhere);
        kernel.spread = reductions::spread(program, &kernel);
        kernel.parted = reductions::parted(program, &kernel, self.parts_ints);
        storage::choose_layouts(program, &kernel);
        self.kernels.push(kernel);
        self.kernels.len() - 1
    }
}

impl Schedule {
    /// The kernels of a call that takes every step's first choice, and of one that takes none.
    pub fn runs(&self) -> impl Iterator<Item = Vec<usize>> {
        [true, false].into_iter().map(|is_first| {
            let pick = |step: &Step| {
                if is_first || step.otherwise.is_empty() { &step.first } else { &step.otherwise }
                    .clone()
            };
            self.steps.iter().flat_map(pick).collect()
        })
    }
}

impl Kernel {
    pub fn roots(&self, program: &Program) -> Vec<NodeId> {
        self.nests.iter().flat_map(|nest| nest.roots(&program.graph)).collect()
    }

    /// Whether one thread does all the work of a point.
    pub fn is_flat(&self, program: &Program) -> bool {
        self.lanes.iter().all(Option::is_none) && !self.reduces(program)
    }

    /// Whether a thread can take neighbouring points together.
    pub fn packs_points(&self, program: &Program) -> bool {
        let is_plain = |nest: &Nest| nest.vars().next().is_none() && !nest.folds();
        !self.grid.is_empty() && self.nests.iter().all(is_plain) && !self.reduces(program)
    }

    fn reduces(&self, program: &Program) -> bool {
        self.roots(program).into_iter().any(|root| program.graph.traits(root).reduces)
    }

    /// Each element that it reads or writes.
    pub fn accesses(&self, program: &Program) -> Vec<(BufferId, Vec<NodeId>)> {
        let graph = &program.graph;
        let nodes = graph.reachable(self.roots(program)).into_iter();
        let reads = nodes.filter_map(|id| match graph.node(id) {
            Node::Load(buffer, subscripts) => Some((*buffer, subscripts.clone())),
            _ => None,
        });
        let writes = self.nests.iter().flat_map(|nest| &nest.writes);
        reads.chain(writes.map(|write| (write.buffer, write.subscripts.clone()))).collect()
    }
}
