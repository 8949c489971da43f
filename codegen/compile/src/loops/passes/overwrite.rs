//! Finds the returns that can be written straight over their `inplace` argument.

use std::collections::BTreeSet;

use opsmith_signature::ReturnId;

use super::Stage;
use crate::loops::graph::BufferId;
use crate::loops::program::{Nest, Program};

/// The returns for which no element of the argument is read after it is written. The stages are in the
/// order in which they run, each with whether several threads may run the same step of it.
pub fn overwriting_returns(program: &Program, stages: &[(&Stage, bool)]) -> Vec<ReturnId> {
    let pairs = program.signature.inplace.iter();
    let safe = pairs.filter(|(output, arg)| {
        can_overwrite(program, stages, program.return_buffer(*output), BufferId(arg.0))
    });
    safe.map(|pair| pair.0).collect()
}

fn can_overwrite(
    program: &Program,
    stages: &[(&Stage, bool)],
    output: BufferId,
    arg: BufferId,
) -> bool {
    let reads = |nest: &Nest| program.buffers_read(nest.roots(&program.graph)).contains(&arg);
    let writes = |nest: &Nest| nest.buffers_written().any(|buffer| buffer == output);
    // A sum over the batch has no write of its own.
    let Some(first) = stages.iter().position(|(stage, _)| stage.nests.iter().any(writes)) else {
        return false;
    };
    let (stage, repeats) = stages[first];
    if stages[first + 1..].iter().flat_map(|(other, _)| &other.nests).any(reads) {
        return false;
    }
    if !stage.nests.iter().any(reads) {
        return true;
    }
    let involved: Vec<_> = stage.nests.iter().filter(|nest| reads(nest) || writes(nest)).collect();
    matches!(involved[..], [nest] if !repeats && is_elementwise(program, nest, output, arg))
}

/// Whether each step of the nest has one element to itself, and reads it before it stores anything.
fn is_elementwise(program: &Program, nest: &Nest, output: BufferId, arg: BufferId) -> bool {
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
}
