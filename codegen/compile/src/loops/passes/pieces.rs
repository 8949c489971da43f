//! Takes a return's nest apart, where its pieces can be cut and the whole cannot: a rotation of only the
//! start of a row, say, in one of two layouts.

use std::collections::{BTreeSet, HashMap};

use opsmith_signature::Comparison;
use opsmith_spec::model::Prim;

use super::demand::tests_options;
use super::reshape::{cuts, is_plain};
use super::simplify::simplify;
use crate::loops::graph::{Graph, Node, NodeId, Var};
use crate::loops::program::{Clause, Nest, Program};
use crate::loops::prove::{Prover, int_comparison};

/// How often a piece may be taken apart again.
const MOST_LEVELS: usize = 3;
/// Each way to take a nest apart is tried on a copy of it.
const MOST_TRIES: usize = 8;

pub fn pieces(program: &mut Program, nest: Nest) -> Vec<Nest> {
    let mut pieces = vec![nest];
    for _ in 0..MOST_LEVELS {
        let take_apart = |nest| halves(program, &nest).map_or_else(|| vec![nest], Vec::from);
        pieces = pieces.into_iter().flat_map(take_apart).collect();
    }
    pieces
}

fn halves(program: &mut Program, nest: &Nest) -> Option<[Nest; 2]> {
    let is_return = nest.buffers_written().all(|buffer| program.buffer(buffer).temp().is_none());
    if !is_return || !is_plain(program, nest) {
        return None;
    }
    let mut vars = nest.vars().rev();
    vars.find_map(|var| by_range(program, nest, var).or_else(|| by_case(program, nest, var)))
}

/// The steps before a bound that the index is compared with, and the rest.
fn by_range(program: &mut Program, nest: &Nest, var: Var) -> Option<[Nest; 2]> {
    let [start, stop] = program.graph.bounds(var);
    let tests = parts_with(&program.graph, nest, var).into_iter();
    let mut bounds: Vec<NodeId> =
        tests.filter_map(|id| bound(&mut program.graph, id, var)).collect();
    bounds.sort();
    bounds.dedup();
    bounds.into_iter().take(MOST_TRIES).find_map(|bound| {
        let Program { graph, prover, .. } = &*program;
        let is_below =
            |low, high| low != high && prover.is_below(graph, Prover::NOTHING, low, high, 0);
        if !is_below(start, bound) || !is_below(bound, stop) {
            return None;
        }
        let (front, first) = over(program, nest, var, [start, bound]);
        let is_cut = !cuts(program, &front, first).is_empty();
        is_cut.then(|| [front, over(program, nest, var, [bound, stop]).0])
    })
}

/// The calls in which a condition on attributes holds, and the rest, if they want different cuts, or
/// different reductions.
fn by_case(program: &mut Program, nest: &Nest, var: Var) -> Option<[Nest; 2]> {
    let (has_cuts, graph) = (!cuts(program, nest, var).is_empty(), &program.graph);
    let conditions = parts_with(graph, nest, var).into_iter().rev().filter_map(|id| {
        let Node::If(condition, then, otherwise) = *graph.node(id) else { return None };
        let reduces = [then, otherwise].iter().any(|&it| graph.traits(it).reduces);
        (graph.is_known_ahead(condition) && (has_cuts || reduces)).then_some(condition)
    });
    let conditions: Vec<NodeId> = conditions.take(MOST_TRIES).collect();
    conditions.into_iter().find_map(|condition| {
        let cases = [true, false].map(|holds| {
            let (graph, mut case) = (&mut program.graph, nest.clone());
            let mut known = HashMap::from([(condition, graph.bool(holds))]);
            for write in &mut case.writes {
                write.map_nodes(|id| graph.replace(id, &mut known));
            }
            let test = if holds { condition } else { graph.prim(Prim::Not, &[condition]) };
            let guards = case.clauses.iter().take_while(|clause| clause.var().is_none()).count();
            case.clauses.insert(guards, Clause::If(test));
            case
        });
        let [first, second] =
            cases.each_ref().map(|case| cuts(program, case, var).first().copied());
        // A case that gives only zeros loses nothing by the other's cut.
        let reads = |case: &Nest| !program.buffers_read(case.roots(&program.graph)).is_empty();
        let [ours, theirs] = cases.each_ref().map(|case| reductions(&program.graph, case));
        let reduce_apart = Some(var) != program.batch
            && tests_options(program, condition)
            && !ours.is_empty()
            && !theirs.is_empty()
            && ours.is_disjoint(&theirs);
        ((first != second || reduce_apart) && cases.iter().all(reads)).then_some(cases)
    })
}

fn reductions(graph: &Graph, nest: &Nest) -> BTreeSet<NodeId> {
    let nodes = graph.reachable(nest.roots(graph)).into_iter();
    nodes.filter(|&id| matches!(graph.node(id), Node::Reduce { .. })).collect()
}

fn parts_with(graph: &Graph, nest: &Nest, var: Var) -> Vec<NodeId> {
    graph.reachable_through(nest.roots(graph), |id| graph.depends_on(id, var)).into_iter().collect()
}

/// The first index at which an inequality changes its outcome, if the call fixes that.
fn bound(graph: &mut Graph, test: NodeId, var: Var) -> Option<NodeId> {
    let (comparison, left, right) = int_comparison(graph, test)?;
    let (index, difference) = (graph.index(var), graph.subtract(left, right));
    let &(_, scale @ (1 | -1)) = graph.terms(difference).0.iter().find(|term| term.0 == index)?
    else {
        return None;
    };
    let is_past = match comparison {
        Comparison::Less | Comparison::GreaterEqual => scale == -1,
        Comparison::Greater | Comparison::LessEqual => scale == 1,
        Comparison::Equal | Comparison::NotEqual => return None,
    };
    let bound = graph.linear(&[(index, 1), (difference, -scale)], is_past.into());
    graph.is_known_ahead(bound).then_some(bound)
}

/// The nest with another range for one loop, and that loop's new variable.
fn over(program: &mut Program, nest: &Nest, var: Var, bounds: [NodeId; 2]) -> (Nest, Var) {
    let (graph, mut piece) = (&mut program.graph, nest.clone());
    let narrower = graph.fresh_var(bounds[0], bounds[1], &graph.range(var).name.clone());
    let mut renaming = [(var, graph.index(narrower))].into_iter().collect();
    piece.map_nodes(|id| graph.substitute(id, &mut renaming));
    for clause in piece.clauses.iter_mut().filter(|clause| clause.var() == Some(var)) {
        *clause = Clause::For(narrower, None);
    }
    (simplify(program, vec![piece]).remove(0), narrower)
}
