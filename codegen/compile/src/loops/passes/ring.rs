//! Keeps only the last few steps of a recurrence whose older steps nothing reads.

use opsmith_spec::model::Direction;

use super::Stage;
use super::fuse::steps_back;
use crate::loops::program::{Clause, Nest, Program, Role, Write};

const MOST_STEPS: i64 = 64;

pub fn shorten_histories(program: &mut Program, stages: &[Stage]) {
    for (position, stage) in stages.iter().enumerate() {
        for (first, nest) in stage.nests.iter().enumerate() {
            let Some(carried) = nest.first_carried() else { continue };
            let (earlier, later) = stage.nests.split_at(first + 1);
            let start = earlier.iter().rposition(|nest| nest.shared <= carried).unwrap_or(0);
            let (inside, after) =
                later.split_at(later.iter().take_while(|nest| nest.shared > carried).count());
            let inside: Vec<&Nest> =
                [nest].into_iter().chain(&earlier[start..first]).chain(inside).collect();
            let after: Vec<&Nest> = after
                .iter()
                .chain(stages[position + 1..].iter().flat_map(|stage| &stage.nests))
                .collect();
            for write in nest.writes.iter().filter(|write| write.fold.is_none()) {
                if let Some(ring) = ring(program, write, nest.clauses[carried], &inside, &after) {
                    program.temp_mut(write.buffer).ring = Some(ring);
                }
            }
        }
    }
}

/// The axis and the steps to keep, given the nests that run inside the carried loop, and after it.
fn ring(
    program: &mut Program,
    write: &Write,
    carried: Clause,
    inside: &[&Nest],
    after: &[&Nest],
) -> Option<(usize, i64)> {
    let Clause::For(var, direction) = carried else { return None };
    let stop = program.graph.range(var).stop;
    let last = match direction? {
        Direction::Ascending => program.graph.linear(&[(stop, 1)], -1),
        Direction::Descending => program.graph.int(0),
    };
    let graph = &program.graph;
    let roots =
        |nests: &[&Nest]| nests.iter().flat_map(|nest| nest.roots(graph)).collect::<Vec<_>>();
    let axis =
        write.subscripts.iter().position(|&subscript| graph.as_var(subscript) == Some(var))?;
    let is_only_writer = !inside[1..]
        .iter()
        .chain(after)
        .any(|nest| nest.buffers_written().any(|buffer| buffer == write.buffer));
    let is_plain = program.buffer(write.buffer).temp()?.role == Role::Shared;
    if !is_plain || !is_only_writer || program.reads_across(write.buffer, var, roots(inside)) {
        return None;
    }
    let mut furthest = 0;
    for subscripts in program.reads_of(write.buffer, roots(inside)) {
        furthest =
            furthest.max(steps_back(graph, subscripts[axis], write.subscripts[axis], direction)?);
    }
    let reads_the_end = program
        .reads_of(write.buffer, roots(after))
        .iter()
        .all(|subscripts| subscripts[axis] == last);
    (reads_the_end && furthest < MOST_STEPS)
        .then(|| (axis, (furthest as u64 + 1).next_power_of_two() as i64))
}
