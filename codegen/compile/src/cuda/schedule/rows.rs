//! Finds the stages that one kernel can run in turn at each point: a row's reductions, and what uses them.

use std::ops::Range;

use opsmith_signature::ReturnId;

use super::{grid, totals};
use crate::loops::graph::{BufferId, Node, NodeId, Ty, Var};
use crate::loops::passes::Stage;
use crate::loops::program::{Clause, Nest, Program};

pub struct Run {
    pub stages: Range<usize>,
    /// It means nothing if there is one stage.
    pub grid: Vec<Var>,
}

pub fn runs(program: &mut Program, stages: &[Stage]) -> Vec<Run> {
    let (mut runs, mut is_open) = (Vec::<Run>::new(), false);
    for (at, stage) in stages.iter().enumerate() {
        let is_plain = stage.copies.is_none()
            && stage.nests.iter().all(|nest| !nest.folds() && nest.first_carried().is_none());
        let own = grid::independent_vars(program, stage);
        if let Some(run) = runs.last_mut().filter(|_| is_open && is_plain)
            && run.grid.iter().all(|var| own.contains(var))
            && can_join(program, &stages[run.stages.clone()], &run.grid, stage)
        {
            run.stages.end += 1;
            continue;
        }
        let graph = &program.graph;
        is_open = is_plain
            && !totals::is_total(program, stage)
            && stage.nests.iter().all(|nest| nest.vars().count() == own.len())
            && stage.roots(graph).into_iter().any(|root| graph.traits(root).reduces);
        runs.push(Run { stages: at..at + 1, grid: own });
    }
    runs
}

fn can_join(program: &Program, earlier: &[Stage], grid: &[Var], stage: &Stage) -> bool {
    let graph = &program.graph;
    let has_rows = |stage: &Stage| stage.nests[0].vars().any(|var| Some(var) == program.batch);
    if has_rows(stage) != has_rows(&earlier[0]) || stage.per_tile != has_rows(stage) {
        return false;
    }
    if totals::is_total(program, stage) && !can_share(program, grid, stage) {
        return false;
    }
    let (roots, read) = (stage.roots(graph), program.buffers_read(stage.roots(graph)));
    let mut fed = earlier
        .iter()
        .flat_map(Stage::writes)
        .filter(|write| read.contains(&write.buffer))
        .peekable();
    let read_before = program.buffers_read(earlier.iter().flat_map(|stage| stage.roots(graph)));
    let is_worth_it = fed.peek().is_some() || !read.is_disjoint(&read_before);
    is_worth_it
        && fed.all(|write| stays_at_point(program, write.buffer, &write.subscripts, grid, &roots))
}

/// Whether each group can add its rows to a vector of its own.
fn can_share(program: &Program, grid: &[Var], stage: &Stage) -> bool {
    let graph = &program.graph;
    let [Nest { clauses, writes, .. }] = &stage.nests[..] else { return false };
    let [Clause::For(row, None), Clause::For(var, None)] = clauses[..] else { return false };
    grid == [row]
        && writes.iter().all(|write| {
            let target = program.buffer(write.buffer);
            target.temp().is_none()
                && target.ty == Ty::Real
                && matches!(write.subscripts[..], [only] if graph.as_var(only) == Some(var))
                && graph.is_zero(graph.range(var).start)
                && target.shape[0] == graph.range(var).stop
        })
}

/// Whether a point reads, under `roots`, no element of `buffer` but those that it has at `own` subscripts.
pub fn stays_at_point(
    program: &Program,
    buffer: BufferId,
    own: &[NodeId],
    grid: &[Var],
    roots: &[NodeId],
) -> bool {
    let (graph, reads) = (&program.graph, program.reads_of(buffer, roots.iter().copied()));
    grid.iter().all(|&var| {
        let is_own = |axis: usize| {
            *graph.node(own[axis]) == Node::Index(var)
                && reads.iter().all(|read| read[axis] == own[axis])
        };
        (0..own.len()).any(is_own) && !program.reads_across(buffer, var, roots.iter().copied())
    })
}

/// One point may be writing a return while another is still at an earlier stage.
pub fn can_overwrite(program: &Program, stages: &[Stage], run: &Run, output: ReturnId) -> bool {
    let pair =
        program.signature.inplace.iter().find(|pair| pair.0 == output).expect("it is paired");
    let (arg, target) = (BufferId(pair.1.0), program.return_buffer(output));
    let stages = &stages[run.stages.clone()];
    let roots: Vec<NodeId> = stages.iter().flat_map(|stage| stage.roots(&program.graph)).collect();
    let mut writes = stages.iter().flat_map(Stage::writes).filter(|write| write.buffer == target);
    writes.all(|write| stays_at_point(program, arg, &write.subscripts, &run.grid, &roots))
}
