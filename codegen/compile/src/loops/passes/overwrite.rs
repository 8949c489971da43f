//! Finds the returns that can be written straight over their `inplace` argument.

use opsmith_signature::ReturnId;

use super::Stage;
use crate::loops::graph::{BufferId, NodeId};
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
    // Each element is stored once, so a step that reads only what it stores finds the old values.
    stages[first..].iter().all(|&(stage, repeats)| {
        let mut readers = stage.nests.iter().filter(|nest| reads(nest));
        readers.all(|nest| !repeats && keeps_to_itself(program, nest, output, arg))
    })
}

/// Whether each step of the nest reads only the elements that it stores, and does so before it stores any.
fn keeps_to_itself(program: &Program, nest: &Nest, output: BufferId, arg: BufferId) -> bool {
    let roots = nest.roots(&program.graph);
    let writes: Vec<_> = nest.writes.iter().filter(|write| write.buffer == output).collect();
    let is_stored = |read: &Vec<NodeId>| writes.iter().any(|write| write.subscripts == *read);
    // The operands of unguarded writes are all computed before the first store.
    nest.writes.iter().all(|write| write.only_for.is_none())
        && program.reads_of(arg, roots.clone()).iter().all(is_stored)
        && nest.vars().all(|var| !program.reads_across(arg, var, roots.clone()))
}
