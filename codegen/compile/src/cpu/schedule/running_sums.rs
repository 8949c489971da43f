//! Adds up a sum over a recurrence's history as the recurrence runs, so that no pass reads that history again.

use std::collections::{BTreeSet, HashMap};

use opsmith_spec::model::Prim;

use crate::loops::graph::{BufferId, Fold, Node, NodeId, Operation, Origin, Ty, Var};
use crate::loops::program::{Clause, Nest, Program, Role, Write};
use crate::loops::prove::Prover;
use crate::loops::uses::{Literal, Uses, trace};

/// Gives each sum over the steps of a history, or over its `channel`, a nest with the recurrence's loops.
pub fn unfold_sums(
    program: &mut Program,
    nests: &[Nest],
    histories: &BTreeSet<BufferId>,
    channel: Var,
) -> Vec<Nest> {
    let (mut starts, mut unfolded) = (Vec::new(), Vec::new());
    for (position, nest) in nests.iter().enumerate() {
        let mut nest = nest.clone();
        let is_plain = nest.first_carried().is_none();
        for write in nest.writes.iter_mut().filter(|_| is_plain) {
            for (sum, tests) in outermost_sums(program, write.value) {
                let read = program.buffers_read([sum]);
                let is_read = |buffer| histories.contains(&buffer) && read.contains(&buffer);
                let recurrence =
                    nests[..position].iter().rfind(|it| it.buffers_written().any(is_read));
                let Some([mut start, mut steps]) = recurrence
                    .and_then(|recurrence| unfold(program, sum, &tests, recurrence, channel))
                else {
                    continue;
                };
                [start.writes[0].only_for, steps.writes[0].only_for] = [write.only_for; 2];
                let total =
                    program.load(start.writes[0].buffer, start.writes[0].subscripts.clone());
                let total = program.graph.narrow(total);
                write.value =
                    program.graph.replace(write.value, &mut HashMap::from([(sum, total)]));
                starts.push(start);
                unfolded.push(steps);
            }
        }
        unfolded.push(nest);
    }
    [starts, unfolded].concat()
}

/// Each with the tests of the call that hold wherever it is used, such as that a gradient is not None.
fn outermost_sums(program: &Program, value: NodeId) -> Vec<(NodeId, Vec<Literal>)> {
    let (graph, mut sums) = (&program.graph, Vec::<(_, Vec<_>)>::new());
    let is_of_call = |&(test, _): &Literal| graph.is_known_ahead(test);
    trace(graph, &[(value, Uses::always())], false, |id, uses| {
        if graph.node(id).binders().is_empty() {
            return Some(uses);
        }
        sums.push((id, uses.common.into_iter().filter(is_of_call).collect()));
        None
    });
    // The walk has not seen the uses inside other loops, where those tests may fail.
    let nested = graph.reachable(sums.iter().flat_map(|sum| graph.inputs(sum.0)));
    sums.iter_mut().filter(|sum| nested.contains(&sum.0)).for_each(|sum| sum.1.clear());
    sums
}

/// The nest that clears a running sum, and the one that adds to it. It is in float64, to stay accurate.
fn unfold(
    program: &mut Program,
    sum: NodeId,
    tests: &[Literal],
    recurrence: &Nest,
    channel: Var,
) -> Option<[Nest; 2]> {
    let graph = &program.graph;
    let loops: Vec<Var> = recurrence.vars().collect();
    let (free, mut summed, mut term) = (graph.free(sum).clone(), Vec::new(), sum);
    while let Node::Reduce { fold: Fold::Sum, var, term: inner, origin } = *graph.node(term)
        && origin == Origin::ANY_ORDER
        && loops.contains(&var)
        && !summed.contains(&var)
        && !free.contains(&var)
    {
        summed.push(var);
        term = inner;
    }
    let is_long =
        |&var: &Var| var == channel || !recurrence.clauses.contains(&Clause::For(var, None));
    let is_wanted = graph.ty(sum) == Ty::Real
        && summed.iter().any(is_long)
        && free.iter().all(|var| loops.contains(var))
        && program.batch.is_none_or(|row| free.contains(&row));
    let facts =
        tests.iter().fold(Prover::NOTHING, |facts, &test| program.assume_literal(facts, test));
    if !is_wanted || !program.is_safe(sum, facts) {
        return None;
    }
    let zero = program.graph.zero(Ty::Real);
    for &(test, holds) in tests.iter().rev() {
        let [then, otherwise] = if holds { [term, zero] } else { [zero, term] };
        term = program.graph.choose(test, then, otherwise);
    }
    let kept: Vec<Var> = loops.iter().copied().filter(|var| free.contains(var)).collect();
    let all: Vec<Var> =
        loops.into_iter().filter(|it| kept.contains(it) || summed.contains(it)).collect();
    let shape = kept.iter().map(|&var| program.graph.range(var).stop).collect();
    let name = program.graph.name(sum).unwrap_or("sum").to_owned();
    let buffer = program.add_temp(&name, Ty::Wide, shape, Role::Shared);
    let start = Write::store(buffer, program.indices(&kept), zero);
    let step = Write { value: term, fold: Some(Fold::Sum), ..start.clone() };
    Some([Nest::over(&kept, start), Nest::over(&all, step)])
}

/// Makes one nest of those that share all their loops, so that their conditionals can share values.
pub fn forward_stores(program: &mut Program, nests: impl Iterator<Item = Nest>) -> Vec<Nest> {
    let mut merged: Vec<Nest> = Vec::new();
    for mut nest in nests {
        let only_adds = nest.writes.iter().all(|write| write.fold.is_some());
        let is_alike = |last: &&mut Nest| {
            only_adds && nest.shared == nest.clauses.len() && nest.shared == last.clauses.len()
        };
        let Some(last) = merged.last_mut().filter(is_alike) else {
            merged.push(nest);
            continue;
        };
        let read = program.buffers_read(nest.roots(&program.graph));
        let needed = || last.writes.iter().filter(|write| read.contains(&write.buffer));
        let is_stored = |write: &Write| {
            write.fold.is_none()
                && write.only_for.is_none()
                && program.buffer(write.buffer).ty == program.graph.ty(write.value)
        };
        if !needed().all(is_stored) {
            merged.push(nest);
            continue;
        }
        // A nest loads before it stores, so no load of these elements may be left.
        let mut stored = HashMap::new();
        for write in needed() {
            let element = program.load(write.buffer, write.subscripts.clone());
            stored.insert(element, write.value);
            if program.graph.ty(element) == Ty::Int {
                let [element, value] = [element, write.value].map(|int| {
                    program.graph.apply(Operation::Prim(Prim::ToFloat), &[int], Ty::Real)
                });
                stored.insert(element, value);
            }
        }
        for write in &mut nest.writes {
            write.map_nodes(|id| program.graph.replace(id, &mut stored));
        }
        last.writes.append(&mut nest.writes);
        last.is_forced |= nest.is_forced;
    }
    merged
}
