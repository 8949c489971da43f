//! Turns a scatter through strided windows, `y[i * stride + k] += ...`, into one update for each element.
//!
//! The element at `q * stride + phase` gets the sum of its terms: those of `i = q - m` and
//! `k = m * stride + phase`. So nothing is added twice, and the scatter needs no float64.

use std::collections::HashMap;

use opsmith_signature::{Comparison, MAX_SIZE};
use opsmith_spec::model::Prim;

use super::invert::Update;
use super::reduce::fold_over;
use crate::loops::graph::{Fold, Graph, Node, NodeId, Operation, Origin, Substitution, Ty, Var};
use crate::loops::program::{Clause, Program};
use crate::loops::prove::Prover;

/// The loops of a subscript `window * stride + tap`.
struct Windows {
    window: Var,
    stride: NodeId,
    tap: Var,
}

#[derive(Default)]
struct Rewriting {
    /// Over the elements.
    outer: Vec<Clause>,
    /// Over the terms of one element.
    inner: Vec<Clause>,
    /// The products in the subscripts, in a form whose taps cancel.
    products: HashMap<NodeId, NodeId>,
    indices: Substitution,
}

/// The same update, to the same elements, with one step for each. `shape` is the target's.
pub fn by_phase(program: &mut Program, update: &Update, shape: &[NodeId]) -> Option<Update> {
    let mut open: Vec<Var> = update.clauses.iter().filter_map(|clause| clause.var()).collect();
    if !is_plain(program, update) {
        return None;
    }
    let (mut rewriting, mut must_run) = (Rewriting::default(), Vec::new());
    for &subscript in &update.subscripts {
        let graph = &program.graph;
        let mut moving = graph.terms(subscript).0;
        moving.retain(|term| !update.is_fixed(graph, term.0));
        match moving[..] {
            [] => {}
            [(index, 1 | -1)] => {
                let var = take(&mut open, graph.as_var(index)?)?;
                rewriting.outer.push(Clause::For(var, None));
            }
            [first, second] => {
                let found = windows(program, first, second);
                let found = found.or_else(|| windows(program, second, first))?;
                if reads_whole_windows(&program.graph, update, &found) {
                    return None;
                }
                must_run.push(take(&mut open, found.window)?);
                take(&mut open, found.tap)?;
                rewriting.add(&mut program.graph, &found);
            }
            _ => return None,
        }
    }
    if must_run.is_empty() {
        return None;
    }
    let tests = update.clauses.iter().filter_map(|&clause| match clause {
        Clause::If(test) => Some(test),
        Clause::For(..) => None,
    });
    let tests: Vec<NodeId> = tests.collect();
    let graph = &mut program.graph;
    let rewritten: Vec<NodeId> = tests.iter().map(|&test| rewriting.apply(graph, test)).collect();
    let summed = rewriting.inner.iter().filter_map(|clause| clause.var());
    let summed: Vec<Var> = open.iter().copied().chain(summed).collect();
    let is_outer = |graph: &Graph, id| summed.iter().all(|&var| !graph.depends_on(id, var));
    let leading = rewritten.iter().take_while(|&&test| is_outer(graph, test)).count();
    // An element with no terms is visited too, so it must be there.
    if leading < tests.len() && !is_in_range(program, update, &tests[..leading], shape) {
        return None;
    }

    let graph = &mut program.graph;
    let subscripts: Vec<NodeId> =
        update.subscripts.iter().map(|&it| rewriting.apply(graph, it)).collect();
    if !subscripts.iter().all(|&subscript| is_outer(graph, subscript)) {
        return None;
    }
    let value = rewriting.apply(graph, update.value);
    let (of_elements, of_terms) = rewritten.split_at(leading);
    let loops = open.iter().map(|&var| Clause::For(var, None)).chain(rewriting.inner);
    let inner: Vec<Clause> = loops.chain(of_terms.iter().copied().map(Clause::If)).collect();
    let value = fold_over(graph, Fold::Sum, &inner, value, Origin::ANY_ORDER);
    let mut clauses = Vec::new();
    for var in must_run.into_iter().chain(open) {
        let [start, stop] = graph.bounds(var);
        let has_steps = graph.compare(Comparison::Less, start, stop);
        clauses.extend((graph.as_bool(has_steps) != Some(true)).then_some(Clause::If(has_steps)));
    }
    clauses.extend(rewriting.outer.into_iter().chain(of_elements.iter().copied().map(Clause::If)));
    Some(Update { fold: Fold::Sum, clauses, subscripts, value, is_one_to_one: true })
}

/// Whether it adds floats, under loops and tests that may run in any order.
fn is_plain(program: &Program, update: &Update) -> bool {
    let graph = &program.graph;
    let cannot_fail = |id| !graph.traits(id).may_fail;
    let is_simple = |clause: &Clause| match *clause {
        Clause::For(var, _) => {
            let [start, stop] = graph.bounds(var);
            graph.is_zero(start) && graph.has_static_range(var) && graph.magnitude(stop).is_finite()
        }
        Clause::If(_) => true,
    };
    let inputs = update.clauses.iter().flat_map(|clause| clause.inputs(graph));
    (update.fold, graph.ty(update.value)) == (Fold::Sum, Ty::Real)
        && update.clauses.iter().all(is_simple)
        && inputs.chain(update.subscripts.iter().copied()).all(cannot_fail)
}

fn take(open: &mut Vec<Var>, var: Var) -> Option<Var> {
    open.iter().position(|&it| it == var).map(|position| open.remove(position))
}

fn windows(program: &mut Program, strided: (NodeId, i64), tap: (NodeId, i64)) -> Option<Windows> {
    let Program { graph, prover, .. } = program;
    let tap = graph.as_var(tap.0).filter(|_| tap.1 == 1)?;
    let (window, stride) = match (graph.node(strided.0).clone(), strided.1) {
        (Node::Index(window), stride @ 2..) => (window, graph.int(stride)),
        (Node::Apply(Operation::Prim(Prim::Mul), factors), 1) => {
            let position = factors.iter().position(|&factor| graph.as_var(factor).is_some())?;
            (graph.as_var(factors[position])?, factors[1 - position])
        }
        _ => return None,
    };
    let is_usable = graph.is_measurable(stride)
        && prover.is_at_least(graph, Prover::NOTHING, stride, 1)
        && graph.magnitude(graph.range(tap).stop) <= MAX_SIZE as f64;
    is_usable.then_some(Windows { window, stride, tap })
}

/// Frames that are overlapped and added lie along their taps, and are best read in that order.
fn reads_whole_windows(graph: &Graph, update: &Update, windows: &Windows) -> bool {
    graph.reachable([update.value]).into_iter().any(|id| {
        let Node::Load(_, subscripts) = graph.node(id) else { return false };
        let is_of_taps = |&last: &NodeId| {
            graph.depends_on(last, windows.tap) && !graph.depends_on(last, windows.window)
        };
        graph.depends_on(id, windows.window) && subscripts.last().is_some_and(is_of_taps)
    })
}

fn is_in_range(program: &mut Program, update: &Update, tests: &[NodeId], shape: &[NodeId]) -> bool {
    let loops = update.clauses.iter().copied().filter(|clause| clause.var().is_some());
    let clauses: Vec<Clause> = loops.chain(tests.iter().copied().map(Clause::If)).collect();
    let facts = program.assume_all(&clauses);
    let mut axes = update.subscripts.iter().zip(shape);
    axes.all(|(&value, &size)| program.prover.is_in_range(&program.graph, facts, value, size))
}

impl Rewriting {
    fn add(&mut self, graph: &mut Graph, &Windows { window, stride, tap }: &Windows) {
        let ([zero, windows], taps) = (graph.bounds(window), graph.range(tap).stop);
        let new_loop = |graph: &mut Graph, stop, name: &str| {
            let var = graph.fresh_var(zero, stop, name);
            (Clause::For(var, None), graph.index(var))
        };
        // The last tap lies this many strides into its window, and at this phase.
        let last_tap = graph.linear(&[(taps, 1)], -1);
        let [most, last_phase] =
            [Prim::FloorDiv, Prim::Mod].map(|prim| graph.prim(prim, &[last_tap, stride]));
        graph.mark_as_safe(most);
        graph.mark_as_safe(last_phase);
        let phases = graph.prim(Prim::Min, &[stride, taps]);
        graph.mark_as_size(phases);
        let (over_phases, phase) = new_loop(graph, phases, "phase");
        let all_places = graph.linear(&[(windows, 1), (most, 1)], 0);
        let ends_early = graph.compare(Comparison::Greater, phase, last_phase);
        let missing = graph.prim(Prim::ToInt, &[ends_early]);
        let places = graph.subtract(all_places, missing);
        let (over_places, place) = new_loop(graph, all_places, &graph.range(window).name.clone());
        let is_reached = graph.compare(Comparison::Less, place, places);
        self.outer.extend([over_phases, over_places, Clause::If(is_reached)]);

        let most_terms = graph.linear(&[(most, 1)], 1);
        let (over_terms, back) = new_loop(graph, most_terms, &graph.range(tap).name.clone());
        let source = graph.subtract(place, back);
        let skipped = graph.prim(Prim::Mul, &[back, stride]);
        let weight = graph.linear(&[(skipped, 1), (phase, 1)], 0);
        let tests = [
            (Comparison::GreaterEqual, weight, zero),
            (Comparison::Less, weight, taps),
            (Comparison::GreaterEqual, source, zero),
            (Comparison::Less, source, windows),
        ];
        self.inner.push(over_terms);
        self.inner.extend(tests.map(|(test, a, b)| Clause::If(graph.compare(test, a, b))));

        let [window_index, tap_index] = [window, tap].map(|var| graph.index(var));
        if graph.as_int(stride).is_none() {
            let [product, start] =
                [window_index, place].map(|it| graph.prim(Prim::Mul, &[it, stride]));
            self.products
                .insert(product, graph.linear(&[(start, 1), (phase, 1), (tap_index, -1)], 0));
        }
        self.indices.set(window, source);
        self.indices.set(tap, weight);
    }

    fn apply(&mut self, graph: &mut Graph, id: NodeId) -> NodeId {
        let id = graph.replace(id, &mut self.products);
        graph.substitute(id, &mut self.indices)
    }
}
