//! Turns a scatter through strided windows, `y[i * stride + k] += ...`, into one update for each element.
//!
//! The element at `q * stride + phase` gets the sum of its terms: those of `i = q - m` and
//! `k = m * stride + phase`. So nothing is added twice, and the scatter needs no float64.
//! The sum runs over `m`, or over `i` in a call that has fewer windows.

use std::collections::HashMap;

use opsmith_signature::{Comparison, MAX_SIZE};
use opsmith_spec::model::Prim;

use super::invert::Update;
use super::reduce::fold_over;
use crate::loops::graph::{Fold, Graph, Node, NodeId, Operation, Origin, Substitution, Ty, Var};
use crate::loops::program::{Clause, Program};
use crate::loops::prove::Prover;

/// So few terms cost little even if most are left out.
const FEW_TERMS: f64 = 16.0;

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
    /// The products in the subscripts, in a form whose taps cancel.
    products: HashMap<NodeId, NodeId>,
    by_tap: Terms,
    by_window: Terms,
}

/// One way to list the terms of an element.
#[derive(Default)]
struct Terms {
    clauses: Vec<Clause>,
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
    let summed = rewriting.by_tap.clauses.iter().filter_map(|clause| clause.var());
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
    let value = rewriting.sum(graph, &open, &tests[leading..], update.value);
    let of_elements = &rewritten[..leading];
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
        let (over_taps, back) = new_loop(graph, most_terms, &graph.range(tap).name.clone());
        let (over_windows, source) = new_loop(graph, windows, &graph.range(window).name.clone());
        for (terms, over_terms, back, source) in [
            (&mut self.by_tap, over_taps, back, graph.subtract(place, back)),
            (&mut self.by_window, over_windows, graph.subtract(place, source), source),
        ] {
            let skipped = graph.prim(Prim::Mul, &[back, stride]);
            let weight = graph.linear(&[(skipped, 1), (phase, 1)], 0);
            let tests = [
                (Comparison::GreaterEqual, weight, zero),
                (Comparison::Less, weight, taps),
                (Comparison::GreaterEqual, source, zero),
                (Comparison::Less, source, windows),
            ];
            terms.clauses.push(over_terms);
            terms.clauses.extend(tests.map(|(test, a, b)| Clause::If(graph.compare(test, a, b))));
            terms.indices.set(window, source);
            terms.indices.set(tap, weight);
        }

        let [window_index, tap_index] = [window, tap].map(|var| graph.index(var));
        if graph.as_int(stride).is_none() {
            let [product, start] =
                [window_index, place].map(|it| graph.prim(Prim::Mul, &[it, stride]));
            self.products
                .insert(product, graph.linear(&[(start, 1), (phase, 1), (tap_index, -1)], 0));
        }
    }

    fn apply(&mut self, graph: &mut Graph, id: NodeId) -> NodeId {
        let id = graph.replace(id, &mut self.products);
        graph.substitute(id, &mut self.by_tap.indices)
    }

    /// An element's sum of `value`, over the `open` loops and the shorter list of its terms.
    fn sum(&mut self, graph: &mut Graph, open: &[Var], tests: &[NodeId], value: NodeId) -> NodeId {
        let Self { products, by_tap, by_window, .. } = self;
        let mut sum_of = |graph: &mut Graph, terms: &mut Terms| {
            let mut apply = |id| {
                let id = graph.replace(id, products);
                graph.substitute(id, &mut terms.indices)
            };
            let mut clauses: Vec<_> = open.iter().map(|&var| Clause::For(var, None)).collect();
            clauses.extend(&terms.clauses);
            clauses.extend(tests.iter().map(|&test| Clause::If(apply(test))));
            let value = apply(value);
            fold_over(graph, Fold::Sum, &clauses, value, Origin::ANY_ORDER)
        };
        let (usual, steps) = (sum_of(graph, by_tap), by_tap.steps(graph));
        if graph.magnitude(steps) <= FEW_TERMS {
            return usual;
        }
        let (other, other_steps) = (sum_of(graph, by_window), by_window.steps(graph));
        let is_shorter = graph.compare(Comparison::Less, other_steps, steps);
        graph.choose(is_shorter, other, usual)
    }
}

impl Terms {
    fn steps(&self, graph: &mut Graph) -> NodeId {
        let loops = self.clauses.iter().filter_map(|clause| clause.var());
        loops
            .fold(graph.int(1), |steps, var| graph.prim(Prim::Mul, &[steps, graph.range(var).stop]))
    }
}
