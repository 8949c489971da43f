//! Gathers nests into stages. The nests of a stage share their outer loops, and so their data in cache.

use std::collections::BTreeSet;

use opsmith_spec::model::Direction;

use super::{Stage, Target, disjoint_vars, folded};
use crate::loops::graph::{BufferId, Graph, Node, NodeId};
use crate::loops::program::{Clause, Nest, Program, Role, Write, blocks};

/// If `keeps_splits`, no nest joins a stage that threads could then no longer share.
pub fn fuse(program: &Program, nests: Vec<Nest>, target: Target, keeps_splits: bool) -> Vec<Stage> {
    // Nothing waits for a return, so these come last, when most loops are there to join.
    let is_last = |nest: &Nest| {
        nest.buffers_written().all(|buffer| program.buffer(buffer).leaves_the_kernel())
    };
    let (last, first): (Vec<Nest>, Vec<Nest>) = nests.into_iter().partition(is_last);
    let mut stages: Vec<Stage> = Vec::new();
    for block in blocks([first, last].concat()) {
        let mut alone = Stage::new(program, block);
        let mut touched = program.buffers_read(alone.roots(&program.graph));
        touched.extend(alone.writes().map(|write| write.buffer));
        alone.copies = copied_draft(program, &alone.nests[0]);
        let feeds = |stage: &Stage| stage.writes().any(|write| touched.contains(&write.buffer));
        let earliest = stages.iter().rposition(feeds).unwrap_or(0);
        if alone.nests.len() > 1
            || !stages[earliest..]
                .iter_mut()
                .any(|stage| join(program, stage, &alone, &touched, target, keeps_splits))
        {
            stages.push(alone);
        }
    }
    stages
}

fn copied_draft(program: &Program, nest: &Nest) -> Option<BufferId> {
    let [write] = &nest.writes[..] else { return None };
    let Node::Load(draft, subscripts) = program.graph.node(write.value) else { return None };
    let Role::Draft(output) = program.buffer(*draft).temp()?.role else { return None };
    (program.return_buffer(output) == write.buffer && *subscripts == write.subscripts)
        .then_some(*draft)
}

/// Adds the one nest of `alone` to the end of `stage`, if that is right and worth it.
fn join(
    program: &Program,
    stage: &mut Stage,
    alone: &Stage,
    touched: &BTreeSet<BufferId>,
    target: Target,
    keeps_splits: bool,
) -> bool {
    let (mut nest, last) =
        (alone.nests[0].clone(), stage.nests.last().expect("a stage has a nest"));
    if stage.per_tile != alone.per_tile || stage.copies.or(alone.copies).is_some() {
        return false;
    }
    let same_loop = |(ours, theirs): &(&Clause, &Clause)| match (ours, theirs) {
        (Clause::For(var, None), Clause::For(other, _)) => var == other,
        _ => ours == theirs,
    };
    let common = nest.clauses.iter().zip(&last.clauses).take_while(same_loop).count();
    let depth = (stage.nests.iter()).fold(common, |depth, earlier| {
        ready_depth(program, earlier, &nest, touched, depth, target)
    });
    let is_fed = |by: &Nest| by.buffers_written().any(|buffer| touched.contains(&buffer));
    let is_whole = depth == nest.clauses.len() && depth == last.clauses.len();
    let shared = &last.clauses[..depth];

    let is_worth_it =
        if shared.iter().all(|clause| clause.var().is_none_or(|var| Some(var) == program.batch)) {
            let loops = |nest: &Nest| {
                nest.writes
                    .iter()
                    .map(|write| folded(program, write).map(|folded| folded.var))
                    .collect::<BTreeSet<_>>()
            };
            is_whole && loops(&nest) == loops(last) && !stage.nests.iter().any(is_fed)
        } else {
            // A recurrence's loops cannot take the lanes, so only what reads it gains from joining them.
            last.first_carried().is_none_or(|carried| carried >= depth)
                || stage.nests.iter().any(is_fed)
        };
    // On a GPU, nests with inner loops of their own would keep those from being spread over the grid.
    let suits_target = target == Target::Cpu
        || (![&nest, last].iter().any(|nest| nest.folds())
            && program.sums_rows(&nest) == program.sums_rows(last)
            && (is_whole || last.first_carried().is_some_and(|carried| carried < depth)));
    if !is_worth_it || !suits_target {
        return false;
    }
    nest.clauses[..depth].copy_from_slice(shared);
    nest.shared = depth;
    let merges = is_whole && !is_fed(last);
    let were_split =
        [&stage.nests, &alone.nests].iter().all(|nests| !disjoint_vars(program, nests).is_empty());
    stage.nests.push(nest);
    if keeps_splits && were_split && disjoint_vars(program, &stage.nests).is_empty() {
        stage.nests.pop();
        return false;
    }
    if let [.., last, nest] = &mut stage.nests[..]
        && merges
    {
        last.writes.append(&mut nest.writes);
        last.is_forced |= nest.is_forced;
        stage.nests.pop();
    }
    true
}

/// How many of its first `depth` clauses `nest` can share, and still find complete what `earlier` writes.
fn ready_depth(
    program: &Program,
    earlier: &Nest,
    nest: &Nest,
    touched: &BTreeSet<BufferId>,
    mut depth: usize,
    target: Target,
) -> usize {
    let graph = &program.graph;
    for write in earlier.writes.iter().filter(|write| touched.contains(&write.buffer)) {
        let mut accesses = program.reads_of(write.buffer, nest.roots(graph));
        // The updates of a scatter may take turns.
        let commutes = |ours: &Write| target == Target::Cpu && ours.fold.and(write.fold).is_some();
        accesses.extend(
            nest.writes
                .iter()
                .filter(|ours| ours.buffer == write.buffer && !commutes(ours))
                .map(|ours| ours.subscripts.clone()),
        );
        for subscripts in accesses {
            // Past the clauses that they have in common, the earlier nest has run to its end.
            let common = earlier
                .clauses
                .iter()
                .zip(&nest.clauses)
                .take_while(|(theirs, ours)| theirs.var() == ours.var());
            for (position, (&clause, _)) in common.enumerate().take(depth) {
                let Clause::For(var, direction) = clause else { continue };
                let axis = write
                    .subscripts
                    .iter()
                    .position(|&subscript| graph.as_var(subscript) == Some(var));
                let axis =
                    axis.filter(|_| !program.reads_across(write.buffer, var, nest.roots(graph)));
                match axis.and_then(|axis| {
                    steps_back(graph, subscripts[axis], write.subscripts[axis], direction)
                }) {
                    Some(0) => continue,
                    Some(_) => {}
                    None => depth = position,
                }
                break;
            }
        }
    }
    depth
}

/// How many steps of its loop `subscript` lies behind `index`.
pub(super) fn steps_back(
    graph: &Graph,
    subscript: NodeId,
    index: NodeId,
    direction: Option<Direction>,
) -> Option<i64> {
    let (terms, offset) = graph.terms(subscript);
    let back = match direction {
        _ if terms != [(index, 1)] => return None,
        Some(Direction::Ascending) => offset.checked_neg()?,
        Some(Direction::Descending) => offset,
        None => return (offset == 0).then_some(0),
    };
    (back >= 0).then_some(back)
}
