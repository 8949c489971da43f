//! Runs the nests around a large history for one block of channels at a time.
//!
//! The gradient of a recurrence reads all its steps. Where that is more than any tensor holds, and some index
//! keeps to itself throughout, one block's history is enough. It stays in cache, and threads share the blocks.

use std::collections::{BTreeMap, BTreeSet};

use super::Stage;
use super::cost::{Costs, LANES, Open, Rows};
use super::running_sums::{forward_stores, unfold_sums};
use crate::loops::graph::{BufferId, Fold, Var};
use crate::loops::passes::{self, Target, core_vars, is_free};
use crate::loops::program::{Clause, Nest, Program, Role, blocks};

/// The indices in a block: a power of two, and a multiple of every vector's length.
pub const BLOCK: i64 = LANES as i64;
const FEWEST_BLOCKS: f64 = 4.0;

/// How a stage runs in blocks, for one row at a time.
#[derive(Clone)]
pub struct Blocks {
    pub var: Var,
    /// The temporaries that every block adds to.
    pub sums: BTreeMap<BufferId, Fold>,
}

/// The nests of an op, in the order in which they may run.
struct Parts {
    before: Vec<Nest>,
    inside: Vec<Nest>,
    after: Vec<Nest>,
}

/// Gathers the nests into stages, of which one may run in blocks.
pub fn gather(program: &mut Program, nests: Vec<Nest>) -> Vec<Stage> {
    let whole = passes::gather(program, nests.clone(), Target::Cpu);
    let histories = large_histories(program, &nests);
    let in_blocks = channels(program, &nests, &histories).into_iter().find_map(|var| {
        let buffers = program.buffers.len();
        let stages = in_blocks(program, &nests, &histories, var);
        if stages.is_none() {
            program.buffers.truncate(buffers);
            program.forget_safety();
        }
        stages
    });
    in_blocks.unwrap_or_else(|| whole.into_iter().map(Stage::from).collect())
}

/// The recurrences that are stored whole, though no tensor has all their axes.
fn large_histories(program: &Program, nests: &[Nest]) -> BTreeSet<BufferId> {
    let is_large = |&id: &BufferId| {
        let history = program.buffer(id);
        let axes = &history.shape[usize::from(history.batched)..];
        let mut tensors = program.buffers.iter().filter(|buffer| buffer.temp().is_none());
        history.temp().is_some_and(|temp| temp.role == Role::Shared && temp.ring.is_none())
            && !tensors.any(|tensor| axes.iter().all(|axis| tensor.shape.contains(axis)))
    };
    let recurrences = nests.iter().filter(|nest| nest.first_carried().is_some());
    recurrences.flat_map(Nest::buffers_written).filter(is_large).collect()
}

/// The long loops of the first such recurrence whose steps do not read each other.
fn channels(program: &Program, nests: &[Nest], histories: &BTreeSet<BufferId>) -> Vec<Var> {
    let fills = |nest: &&Nest| nest.buffers_written().any(|buffer| histories.contains(&buffer));
    let Some(first) = nests.iter().find(fills) else { return Vec::new() };
    let costs = Costs { program, open: Open::Nothing, rows: Rows::Many };
    let is_channel = |&var: &Var| {
        is_free(program, std::slice::from_ref(first), var)
            && program.graph.is_zero(program.graph.range(var).start)
            && !program.graph.traits(program.graph.range(var).stop).may_fail
            && costs.typical_steps(var) >= FEWEST_BLOCKS * LANES
    };
    core_vars(program, first).filter(is_channel).collect()
}

fn in_blocks(
    program: &mut Program,
    nests: &[Nest],
    histories: &BTreeSet<BufferId>,
    var: Var,
) -> Option<Vec<Stage>> {
    let first_sum = program.buffers.len();
    let nests = unfold_sums(program, nests, histories, var);
    // A running sum for each channel lives as long as its block does.
    let mut kept = histories.clone();
    let sums = nests.iter().flat_map(|nest| &nest.writes).filter(|it| it.buffer.0 >= first_sum);
    let index = program.graph.index(var);
    kept.extend(sums.filter(|write| write.subscripts.contains(&index)).map(|write| write.buffer));
    let Parts { before, inside, after } = partition(program, nests, &kept, var)?;
    let sums = sums_over_blocks(program, &inside, var)?;

    let outside = before.iter().chain(&after).flat_map(|nest| touched(program, nest));
    let outside: BTreeSet<BufferId> = outside.collect();
    let own: BTreeMap<BufferId, usize> = (inside.iter().flat_map(Nest::buffers_written))
        .filter(|buffer| !outside.contains(buffer))
        .filter(|&buffer| program.buffer(buffer).temp().is_some_and(|it| it.role == Role::Shared))
        .filter_map(|buffer| Some((buffer, own_axis(program, &inside, buffer, var)?)))
        .collect();

    let [before, inside, after] = passes::gather_around(program, [before, inside, after]);
    for (buffer, axis) in own {
        let temp = program.temp_mut(buffer);
        (temp.role, temp.block) = (Role::Private, Some(axis));
    }
    let nests = forward_stores(program, inside.into_iter().flat_map(|stage| stage.nests));
    let stage = Stage::from(passes::Stage::new(program, nests));
    let stage = Stage { blocks: Some(Blocks { var, sums }), ..stage };
    let [before, after] = [before, after].map(|stages| stages.into_iter().map(Stage::from));
    Some(before.chain([stage]).chain(after).collect())
}

/// Puts all that touches the `kept` buffers inside, and what cannot wait for those nests or go ahead of them.
fn partition(
    program: &Program,
    nests: Vec<Nest>,
    kept: &BTreeSet<BufferId>,
    var: Var,
) -> Option<Parts> {
    let mut parts = Parts { before: Vec::new(), inside: Vec::new(), after: Vec::new() };
    let uses_kept = |nest: &Nest| !touched(program, nest).is_disjoint(kept);
    let joints = blocks(nests);
    let last = joints.iter().rposition(|joint| joint.iter().any(uses_kept))?;
    for (position, joint) in joints.into_iter().enumerate() {
        let follows = |earlier: &[Nest]| {
            let written: BTreeSet<_> = earlier.iter().flat_map(Nest::buffers_written).collect();
            joint.iter().any(|nest| !touched(program, nest).is_disjoint(&written))
        };
        let has_rows = |nest: &Nest| program.batch.is_none_or(|row| nest.vars().any(|v| v == row));
        let fits = is_free(program, &joint, var) && joint.iter().all(has_rows);
        let is_late = position > last || follows(&parts.after);
        let part = match (joint.iter().any(uses_kept), is_late, fits) {
            (true, false, true) => &mut parts.inside,
            (true, ..) => return None,
            (false, true, _) => &mut parts.after,
            _ if !follows(&parts.inside) => &mut parts.before,
            (false, false, true) => &mut parts.inside,
            (false, false, false) => &mut parts.after,
        };
        part.extend(joint);
    }
    Some(parts)
}

/// The temporaries that all blocks add to, unless one block needs anything of another, or of another row.
fn sums_over_blocks(
    program: &Program,
    nests: &[Nest],
    var: Var,
) -> Option<BTreeMap<BufferId, Fold>> {
    let graph = &program.graph;
    let roots = || nests.iter().flat_map(|nest| nest.roots(graph));
    let is_cut = |other: Var| other == var || Some(other) == program.batch;
    let mut loops = graph.reachable(roots()).into_iter().flat_map(|id| graph.node(id).binders());
    let is_carried = |clause: &Clause| matches!(*clause, Clause::For(it, Some(_)) if is_cut(it));
    if loops.any(|&it| is_cut(it)) || nests.iter().flat_map(|nest| &nest.clauses).any(is_carried) {
        return None;
    }
    let (read, mut sums) = (program.buffers_read(roots()), BTreeMap::new());
    for write in nests.iter().flat_map(|nest| &nest.writes) {
        if own_axis(program, nests, write.buffer, var).is_some() {
            continue;
        }
        let fold = write.fold.filter(|_| !read.contains(&write.buffer))?;
        sums.insert(write.buffer, fold);
    }
    Some(sums)
}

/// The axis at which every access to a buffer has just this index.
fn own_axis(program: &Program, nests: &[Nest], buffer: BufferId, var: Var) -> Option<usize> {
    let graph = &program.graph;
    let mut accesses = program.reads_of(buffer, nests.iter().flat_map(|nest| nest.roots(graph)));
    let writes = nests.iter().flat_map(|nest| &nest.writes).filter(|write| write.buffer == buffer);
    accesses.extend(writes.map(|write| write.subscripts.clone()));
    (0..program.buffer(buffer).shape.len())
        .find(|&axis| accesses.iter().all(|subscripts| graph.as_var(subscripts[axis]) == Some(var)))
}

fn touched(program: &Program, nest: &Nest) -> BTreeSet<BufferId> {
    let mut buffers = program.buffers_read(nest.roots(&program.graph));
    buffers.extend(nest.buffers_written());
    buffers
}
