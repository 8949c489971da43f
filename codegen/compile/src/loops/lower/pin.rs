//! Drops a loop of an update that a test lets through only at its first or last step.
//!
//! The gradient of a recurrence's starting state is such a sum: over all steps, `if t == 0`.

use opsmith_signature::Comparison;

use super::invert::Update;
use crate::loops::graph::{NodeId, Substitution, Var};
use crate::loops::program::{Clause, Program};

pub fn pin_loops(program: &mut Program, update: &mut Update) {
    for position in 0..update.clauses.len() {
        let Clause::For(var, _) = update.clauses[position] else { continue };
        let Some(step) = only_step(program, update, var, position) else { continue };
        let graph = &mut program.graph;
        let ([start, stop], mut pinned) =
            (graph.bounds(var), Substitution::from_iter([(var, step)]));
        update.clauses[position] = Clause::If(graph.compare(Comparison::Less, start, stop));
        for clause in &mut update.clauses[position + 1..] {
            if let Clause::If(test) = clause {
                *test = graph.substitute(*test, &mut pinned);
            }
        }
        update.value = graph.substitute(update.value, &mut pinned);
    }
}

fn only_step(program: &mut Program, update: &Update, var: Var, position: usize) -> Option<NodeId> {
    let (graph, later) = (&program.graph, &update.clauses[position + 1..]);
    let has_own_range =
        |clause: &Clause| clause.var().is_none_or(|it| !graph.range_depends_on(it, var));
    if !graph.has_static_range(var)
        || graph.magnitude(graph.range(var).stop).is_infinite()
        || !later.iter().all(has_own_range)
        || update.subscripts.iter().any(|&subscript| graph.depends_on(subscript, var))
    {
        return None;
    }
    // What the other steps would evaluate must not be able to fail.
    let cannot_fail =
        |clause: &&Clause| clause.inputs(graph).iter().all(|&it| !graph.traits(it).may_fail);
    let tests =
        later.iter().take_while(cannot_fail).copied().filter(|clause| clause.var().is_none());
    let tests: Vec<Clause> = tests.collect();
    if tests.is_empty() {
        return None;
    }
    let facts = program.assume_all(&[&[Clause::For(var, None)], &tests[..]].concat());
    let Program { graph, prover, .. } = program;
    let ([first, stop], index) = (graph.bounds(var), graph.index(var));
    let last = graph.linear(&[(stop, 1)], -1);
    let is_at_most = |low, high| prover.is_below(graph, facts, low, high, 0);
    is_at_most(index, first).then_some(first).or_else(|| is_at_most(last, index).then_some(last))
}
