//! Finds the returns that can be written straight over their `inplace` argument.

use std::collections::BTreeSet;

use opsmith_signature::ReturnId;

use super::Stage;
use crate::cpu::graph::BufferId;
use crate::cpu::program::{Nest, Program};

/// The returns for which no element of the argument is read after it is written.
pub fn overwriting_returns(program: &Program, stages: &[Stage]) -> Vec<ReturnId> {
    let pairs = program.signature.inplace.iter();
    let safe = pairs.filter(|(output, arg)| {
        can_overwrite(program, stages, program.return_buffer(*output), BufferId(arg.0))
    });
    safe.map(|pair| pair.0).collect()
}

fn can_overwrite(program: &Program, stages: &[Stage], output: BufferId, arg: BufferId) -> bool {
    let reads = |nest: &Nest| program.buffers_read(nest.roots(&program.graph)).contains(&arg);
    let writes = |nest: &Nest| nest.buffers_written().any(|buffer| buffer == output);
    // A sum over the batch has no write of its own.
    let Some(first) = stages.iter().position(|stage| stage.nests.iter().any(writes)) else {
        return false;
    };
    let stage = &stages[first];
    // Stages without rows run before all tiles, wherever they are in the list.
    let later = stages
        .iter()
        .enumerate()
        .filter(|(position, other)| (other.per_tile, *position) > (stage.per_tile, first));
    if later.flat_map(|(_, other)| &other.nests).any(reads) {
        return false;
    }
    if !stage.nests.iter().any(reads) {
        return true;
    }
    let involved: Vec<_> = stage.nests.iter().filter(|nest| reads(nest) || writes(nest)).collect();
    matches!(involved[..], [nest] if is_elementwise(program, stage, nest, output, arg))
}

/// Whether each step of the nest has one element to itself, and reads it before it stores anything.
fn is_elementwise(
    program: &Program,
    stage: &Stage,
    nest: &Nest,
    output: BufferId,
    arg: BufferId,
) -> bool {
    let (graph, roots) = (&program.graph, nest.roots(&program.graph));
    let writes: Vec<_> = nest.writes.iter().filter(|write| write.buffer == output).collect();
    let [write] = writes[..] else { return false };
    let vars: BTreeSet<_> = nest.vars().collect();
    let subscripts: Option<BTreeSet<_>> =
        write.subscripts.iter().map(|&subscript| graph.as_var(subscript)).collect();
    // The operands of unguarded writes are all computed before the first store.
    nest.writes.iter().all(|write| write.only_for.is_none())
        && !write.adds
        && subscripts.as_ref() == Some(&vars)
        && program.reads_of(arg, roots.clone()).iter().all(|read| *read == write.subscripts)
        && vars.iter().all(|&var| !program.reads_across(arg, var, roots.clone()))
        && stage.splits.iter().all(|split| split.reductions.is_empty() && vars.contains(&split.var))
}
