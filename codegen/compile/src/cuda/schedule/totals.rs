//! Sums over the batch. What every row adds to every element is a reduction over the rows. What a row
//! adds at a place of its own is a scatter like any other.

use std::collections::BTreeSet;

use opsmith_signature::ReturnId;

use crate::loops::graph::{BufferId, Fold, Node, Origin};
use crate::loops::passes::Stage;
use crate::loops::program::{Clause, Nest, Program, Role, Write};

/// Leaves no temporary with the role of a total. A nest that [sums rows](Program::sums_rows) and does
/// not add is such a reduction. It also gives the temporaries that nothing stores to before they are added to.
pub fn settle(program: &mut Program, mut nests: Vec<Nest>) -> (Vec<Nest>, BTreeSet<BufferId>) {
    let mut zeroed = BTreeSet::new();
    for buffer in (0..program.buffers.len()).map(BufferId) {
        let Some(Role::Total { output, flushed }) = program.buffer(buffer).temp().map(|it| it.role)
        else {
            continue;
        };
        program.temp_mut(buffer).role = Role::Draft(output);
        let target = program.return_buffer(output);
        let mut own: Vec<&mut Nest> =
            nests.iter_mut().filter(|nest| nest.writes[0].buffer == buffer).collect();
        let is_scattered = own.len() > usize::from(flushed);
        if flushed {
            for write in &mut own[0].writes {
                (write.fold, write.buffer) = (None, if is_scattered { buffer } else { target });
            }
        } else {
            zeroed.insert(buffer);
        }
        if is_scattered || !flushed {
            nests.push(copy(program, buffer, target, output));
        }
    }
    (nests, zeroed)
}

fn copy(program: &mut Program, draft: BufferId, target: BufferId, output: ReturnId) -> Nest {
    let vars = program.graph.vars_over(&program.buffers[draft.0].shape);
    let subscripts = program.indices(&vars);
    let element = program.load(draft, subscripts.clone());
    let ret = &program.signature.returns[output.0];
    let only_for = (ret.like.is_some() || ret.condition.is_some()).then_some(output);
    let value = program.graph.narrow(element);
    Nest::over(&vars, Write { only_for, ..Write::store(target, subscripts, value) })
}

pub fn is_total(program: &Program, stage: &Stage) -> bool {
    program.sums_rows(&stage.nests[0]) && !stage.nests[0].folds()
}

/// A total's stage with its loop over the rows innermost, as a reduction. Any other stays as it is.
pub fn as_columns(program: &mut Program, stage: &Stage) -> Stage {
    let mut columns = stage.clone();
    let Some(row) = program.batch.filter(|_| is_total(program, stage)) else { return columns };
    for nest in &mut columns.nests {
        nest.clauses.retain(|&clause| clause != Clause::For(row, None));
        nest.shared = nest.shared.saturating_sub(1);
        for write in &mut nest.writes {
            let term = write.value;
            let sum = Node::Reduce { fold: Fold::Sum, var: row, term, origin: Origin::ANY_ORDER };
            write.value = program.graph.intern(sum, program.graph.ty(term));
        }
    }
    columns
}
