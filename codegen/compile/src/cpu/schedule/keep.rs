//! Keeps the costly terms of a row's reduction for the stages after it, if the row is short enough to stay
//! in cache. A longer row's terms are computed again, and need no memory.

use std::collections::{BTreeSet, HashMap};

use opsmith_signature::Comparison;

use super::Stage;
use crate::loops::graph::{Node, NodeId, Operation, Ty, Var};
use crate::loops::program::{Clause, Program, Role};
use crate::loops::prove::Prover;
use crate::loops::uses::{Uses, trace};

const WORTH_KEEPING: f64 = 12.0;
const LONGEST_ROW: i64 = 1 << 16;

pub fn keep_costly_terms(program: &mut Program, stages: &mut [Stage]) {
    for position in 1..stages.len() {
        let (earlier, later) = stages.split_at_mut(position);
        let writes = earlier[position - 1].nests.iter_mut().flat_map(|nest| {
            let clauses = &nest.clauses;
            nest.writes.iter_mut().map(move |write| (clauses, write))
        });
        for (clauses, write) in writes {
            let Node::Reduce { var, term, .. } = *program.graph.node(write.value) else { continue };
            let Some(value) = costly_term(program, var, term, later) else { continue };
            let vars: Vec<Var> = program
                .batch
                .filter(|_| program.varies_by_row(value))
                .into_iter()
                .chain([var])
                .collect();
            // The reduction must run once for each row, in just the calls that `is_kept` names.
            let rows = &vars[..vars.len() - 1];
            let is_known = |clause: &Clause| match *clause {
                Clause::For(var, _) => rows.contains(&var),
                Clause::If(test) => program.graph.is_measurable(test),
            };
            if write.only_for.is_some()
                || !clauses.iter().all(is_known)
                || write.subscripts != program.indices(rows)
            {
                continue;
            }
            let shape: Vec<NodeId> =
                vars.iter().map(|&var| program.graph.range(var).stop).collect();
            let longest = program.graph.int(LONGEST_ROW);
            let is_short =
                program.graph.compare(Comparison::LessEqual, shape[vars.len() - 1], longest);
            // Later stages may need the term in calls that skip the reduction.
            let is_kept = clauses.iter().fold(is_short, |rest, clause| match *clause {
                Clause::If(test) => program.graph.and(test, rest),
                Clause::For(..) => rest,
            });
            let name = program.graph.name(value).unwrap_or("term").to_owned();
            let buffer = program.add_temp(&name, Ty::Real, shape, Role::Shared);
            program.temp_mut(buffer).only_if = Some(is_kept);

            let subscripts = program.indices(&vars);
            let kept = program.load(buffer, subscripts.clone());
            let graph = &mut program.graph;
            let keep = graph.intern(Node::Keep { buffer, subscripts, value }, Ty::Real);
            write.value = graph.replace(write.value, &mut HashMap::from([(value, keep)]));
            let read = graph.choose(is_kept, kept, value);
            later.iter_mut().for_each(|stage| stage.replace(graph, [(value, read)]));
        }
    }
}

/// The largest part of a term that every step computes, and that a later stage needs too.
fn costly_term(program: &mut Program, var: Var, term: NodeId, later: &[Stage]) -> Option<NodeId> {
    let graph = &program.graph;
    if !graph.has_static_range(var) || !graph.is_zero(graph.range(var).start) {
        return None;
    }
    let mut certain = BTreeSet::new();
    trace(graph, &[(term, Uses::always())], false, |id, uses| {
        (uses.is_certain() && graph.depends_on(id, var) && certain.insert(id)).then_some(uses)
    });
    let later_roots: Vec<NodeId> = later.iter().flat_map(|stage| stage.roots(graph)).collect();
    let needed = graph.reachable(later_roots.iter().copied());
    let is_costly = |&id: &NodeId| {
        graph.ty(id) == Ty::Real
            && graph.free(id).iter().all(|&free| free == var || Some(free) == program.batch)
            && !matches!(graph.node(id), Node::Apply(Operation::Product, _))
            && graph.cost(id, |part| certain.contains(&part)) >= WORTH_KEEPING
    };
    let candidates: Vec<NodeId> =
        certain.intersection(&needed).copied().filter(is_costly).collect();
    // Keeping a whole gains nothing if a later stage also needs a costly part of it.
    let spares_its_parts = |&whole: &NodeId| {
        let still_needed = graph.reachable_through(later_roots.iter().copied(), |id| id != whole);
        !candidates.iter().any(|&part| still_needed.contains(&part) && graph.contains(whole, part))
    };
    let best: Vec<NodeId> = candidates.iter().copied().filter(spares_its_parts).collect();
    best.into_iter().rev().find(|&id| program.is_safe(id, Prover::NOTHING))
}
