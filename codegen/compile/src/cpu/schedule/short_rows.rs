//! A second schedule for an op on rows, for calls whose rows are far shorter than a vector.
//!
//! The driver packs each tile so that its rows lie side by side, and they take the lanes of every stage.

use super::cost::Rows;
use super::keep::keep_costly_terms;
use super::layout::part_from_return;
use super::{Stage, finish};
use crate::loops::graph::{BufferId, Ty};
use crate::loops::passes::{self, Target};
use crate::loops::program::{Buffer, Nest, Program};

/// A larger op would be slow to build twice.
const MOST_NODES: usize = 300;

/// None if the op has no rows, or if its `usual` stages already serve short ones.
pub fn for_short_rows<'p>(
    (usual_program, usual): (&Program, &[Stage]),
    lower: impl FnOnce() -> Option<(Program<'p>, Vec<Nest>)>,
) -> Option<(Program<'p>, Vec<Stage>)> {
    let graph = &usual_program.graph;
    let batched = || usual_program.buffers.iter().filter(|buffer| buffer.batched);
    if !batched().any(is_row_of_floats)
        || batched().any(|buffer| buffer.shape.len() > 2)
        || usual.iter().any(|stage| stage.plan.across_rows)
        || graph.reachable(usual.iter().flat_map(|stage| stage.roots(graph))).len() > MOST_NODES
    {
        return None;
    }

    let (mut program, nests) = lower()?;
    let nests = passes::prepare(&mut program, nests, Target::Cpu);
    let stages = passes::gather(&mut program, nests, Target::Cpu).into_iter();
    let mut stages: Vec<Stage> = stages.map(Stage::from).collect();
    keep_costly_terms(&mut program, &mut stages);
    for id in (0..program.buffers.len()).map(BufferId) {
        let buffer = &mut program.buffers[id.0];
        buffer.is_packed = is_row_of_floats(buffer);
        if buffer.batched && buffer.temp().is_some() {
            program.temp_mut(id).innermost = Some(0);
            part_from_return(&mut program, &mut stages, id);
        }
    }
    stages.iter_mut().for_each(|stage| passes::skip_if_unmet(&program.graph, stage));
    let stages = finish(&program, stages, Rows::Short);
    let lanes = stages.iter().filter(|stage| stage.per_tile).flat_map(|stage| &stage.plan.nests);
    let is_across = lanes.into_iter().all(|&lane| lane == program.batch);
    is_across.then_some((program, stages))
}

fn is_row_of_floats(buffer: &Buffer) -> bool {
    buffer.batched && buffer.temp().is_none() && buffer.ty == Ty::Real && buffer.shape.len() == 2
}
