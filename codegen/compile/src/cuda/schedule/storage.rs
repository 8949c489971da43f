//! Decides what a kernel holds in registers and in shared memory, and where its threads need barriers.

use std::collections::{BTreeMap, BTreeSet};

use super::Kernel;
use super::rows::stays_at_point;
use crate::loops::graph::{BufferId, Node, NodeId};
use crate::loops::program::{Program, Role, Write};

#[derive(Default)]
pub struct Storage {
    /// Temporaries with one element for each point, and whether a later kernel needs them in memory too.
    pub registers: BTreeMap<BufferId, bool>,
    /// Other temporaries of which each point has a part to itself, with the core axes of that part.
    pub locals: BTreeMap<BufferId, Vec<usize>>,
    /// What it both writes to memory and reads.
    pub exchanged: BTreeSet<BufferId>,
    /// The elements of arguments that several of its nests read.
    pub reread: BTreeSet<(BufferId, Vec<NodeId>)>,
}

impl Storage {
    pub fn of(program: &Program, kernel: &Kernel, read_elsewhere: &BTreeSet<BufferId>) -> Self {
        let (graph, roots) = (&program.graph, kernel.roots(program));
        let read = program.buffers_read(roots.iter().copied());
        let writes: Vec<&Write> = kernel.nests.iter().flat_map(|nest| &nest.writes).collect();
        let kept = graph.reachable(roots.iter().copied()).into_iter().filter_map(|id| match graph
            .node(id)
        {
            Node::Keep { buffer, .. } => Some(*buffer),
            _ => None,
        });
        let written = writes.iter().map(|write| write.buffer).chain(kept);
        let exchanged = written.filter(|buffer| read.contains(buffer)).collect();
        let mut storage = Self { exchanged, reread: reread(program, kernel), ..Self::default() };
        for nest in &kernel.nests {
            for write in nest.writes.iter().filter(|write| read.contains(&write.buffer)) {
                let buffer = program.buffer(write.buffer);
                let is_plain =
                    buffer.temp().is_some_and(|it| it.role == Role::Shared && it.only_if.is_none())
                        && writes.iter().filter(|other| other.buffer == write.buffer).count() == 1;
                if !is_plain
                    || !stays_at_point(
                        program,
                        write.buffer,
                        &write.subscripts,
                        &kernel.grid,
                        &roots,
                    )
                {
                    continue;
                }
                let is_of_grid = |subscript| {
                    graph.as_var(subscript).is_some_and(|var| kernel.grid.contains(&var))
                };
                let core = write.subscripts.iter().skip(buffer.batched.into()).enumerate();
                let axes: Vec<usize> =
                    core.filter(|(_, at)| !is_of_grid(**at)).map(|(axis, _)| axis).collect();
                let is_needed_later = read_elsewhere.contains(&write.buffer);
                if axes.is_empty() && nest.vars().next().is_none() {
                    storage.registers.insert(write.buffer, is_needed_later);
                    storage.exchanged.remove(&write.buffer);
                } else if !is_needed_later {
                    storage.locals.insert(write.buffer, axes);
                }
            }
        }
        storage
    }
}

/// What all the points read stays in the cache anyway.
fn reread(program: &Program, kernel: &Kernel) -> BTreeSet<(BufferId, Vec<NodeId>)> {
    let (graph, mut once, mut again) = (&program.graph, BTreeSet::new(), BTreeSet::new());
    for nest in &kernel.nests {
        let reads =
            graph.reachable(nest.roots(graph)).into_iter().filter_map(|id| match graph.node(id) {
                Node::Load(buffer, subscripts) if program.buffer(*buffer).temp().is_none() => {
                    let is_own = kernel.grid.last().is_none_or(|&var| graph.depends_on(id, var));
                    let loops =
                        graph.free(id).iter().filter(|var| !kernel.grid.contains(var)).count();
                    (is_own && loops == 1).then(|| (*buffer, subscripts.clone()))
                }
                _ => None,
            });
        let reads: BTreeSet<_> = reads.collect();
        again.extend(reads.into_iter().filter(|read| !once.insert(read.clone())));
    }
    again
}

/// Where each thread loops by itself, neighbouring threads get neighbouring elements of a temporary.
pub fn choose_layouts(program: &mut Program, kernel: &Kernel) {
    let Some(&var) = kernel.grid.last().filter(|_| kernel.is_flat(program)) else { return };
    for write in kernel.nests.iter().flat_map(|nest| &nest.writes) {
        let axis = write.subscripts.iter().position(|&at| program.graph.as_var(at) == Some(var));
        if program.buffer(write.buffer).temp().is_some_and(|temp| temp.role == Role::Shared)
            && write.fold.is_none()
        {
            program.temp_mut(write.buffer).innermost = axis;
        }
    }
}
