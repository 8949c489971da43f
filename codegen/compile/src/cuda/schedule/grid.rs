//! Decides which loops become a kernel's grid, and which its lanes.

use std::collections::BTreeMap;

use opsmith_spec::model::Prim;

use super::{Kernel, reductions, totals};
use crate::loops::access::Pattern;
use crate::loops::graph::{Node, NodeId, Ty, Var};
use crate::loops::passes::{Stage, disjoint_vars};
use crate::loops::program::{Clause, Nest, Program};
use crate::loops::prove::Prover;

/// The length that a range from data is taken to have.
const GUESSED_LENGTH: i64 = 128;

/// The kernel that runs these stages in turn, at each point of `grid`.
pub fn kernel(program: &mut Program, stages: &[Stage], grid: Vec<Var>, is_atomic: bool) -> Kernel {
    let (mut nests, mut shares, mut any_enabled) =
        (Vec::new(), BTreeMap::new(), program.graph.bool(false));
    let mut may_be_lanes = Vec::new();
    for stage in stages {
        let (enabled, leading) = enabled(program, stage);
        any_enabled = program.graph.or(any_enabled, enabled);
        let is_guarded = stages.len() > 1 && program.graph.as_bool(enabled).is_none();
        let disjoint = disjoint_vars(program, &stage.nests);
        for nest in &stage.nests {
            let stays = |&(position, clause): &(usize, &Clause)| {
                position >= leading && clause.var().is_none_or(|var| !grid.contains(&var))
            };
            let own = || nest.clauses.iter().enumerate().filter(stays);
            let guard = is_guarded.then_some(Clause::If(enabled));
            let shared = own().filter(|&(position, _)| position < nest.shared).count();
            let clauses: Vec<Clause> = guard.into_iter().chain(own().map(|it| *it.1)).collect();
            // Adds that are not atomic must each stay with one thread.
            let is_apart = |var| is_atomic || !nest.folds() || disjoint.contains(&var);
            let is_free =
                |clause: &Clause| matches!(*clause, Clause::For(var, None) if is_apart(var));
            may_be_lanes.push(clauses.iter().map(is_free).collect());
            let shared = shared + usize::from(is_guarded && shared > 0);
            nests.push(Nest { clauses, shared, ..nest.clone() });
        }
        if totals::is_total(program, stage) {
            let var = stage.nests[0].vars().last().expect("a total has loops");
            shares.extend(stage.writes().map(|write| (write.buffer, var)));
        }
    }
    Kernel {
        lanes: lanes(program, &nests, &may_be_lanes),
        grid,
        nests,
        enabled: any_enabled,
        is_atomic,
        copies: stages[0].copies,
        spread: Default::default(),
        parted: Default::default(),
        shares,
        storage: Default::default(),
    }
}

/// The condition that a call needs a stage, and how many of its first clauses that takes over.
fn enabled(program: &mut Program, stage: &Stage) -> (NodeId, usize) {
    let is_common = |position: usize| {
        let first = stage.nests[0].clauses.get(position).copied();
        let is_same = stage.nests.iter().all(|nest| nest.clauses.get(position).copied() == first);
        first.filter(|&clause| is_same && is_settled_by_host(program, clause))
    };
    let leading: Vec<Clause> = (0..).map_while(is_common).collect();
    let graph = &mut program.graph;
    let [yes, no] = [true, false].map(|value| graph.bool(value));
    let mut enabled = stage.demand.wanted.as_ref().map_or(yes, |wanted| {
        wanted.iter().fold(no, |any, &output| {
            let is_wanted = graph.intern(Node::Wanted(output), Ty::Bool);
            graph.or(any, is_wanted)
        })
    });
    let own: Vec<_> = leading.iter().map(|clause| (clause.inputs(graph)[0], true)).collect();
    for &(condition, holds) in stage.demand.conditions.iter().chain(&own) {
        let test = if holds { condition } else { graph.prim(Prim::Not, &[condition]) };
        enabled = graph.choose(enabled, test, no);
    }
    (enabled, leading.len())
}

fn is_settled_by_host(program: &Program, clause: Clause) -> bool {
    matches!(clause, Clause::If(it) if program.graph.is_known_ahead(it))
}

/// Whether the host knows a loop's range, which raises nothing.
pub fn is_planned(program: &Program, var: Var) -> bool {
    Some(var) == program.batch || program.graph.is_range_known_ahead(var)
}

/// Roughly how many steps a loop takes, as something that the host can compute.
pub fn estimate(program: &mut Program, var: Var) -> NodeId {
    if Some(var) == program.batch || program.graph.has_static_range(var) {
        return program.graph.extent(var);
    }
    program.room_for(var).unwrap_or_else(|| program.graph.int(GUESSED_LENGTH))
}

/// The loops of a nest that can be moved outermost: nothing before them can fail, or would skip them.
pub fn leading_vars(program: &mut Program, nest: &Nest) -> Vec<Var> {
    let (mut vars, mut facts) = (Vec::new(), Prover::NOTHING);
    for &clause in &nest.clauses {
        match clause {
            Clause::For(var, direction) if is_planned(program, var) => {
                // A range that only an attribute bounds may be vast where an empty outer loop hides it.
                let is_bounded = program
                    .graph
                    .bounds(var)
                    .iter()
                    .all(|&it| program.graph.magnitude(it).is_finite());
                let is_first =
                    nest.vars().take_while(|&outer| outer != var).eq(vars.iter().copied());
                let is_unguarded = !matches!(nest.clauses[0], Clause::If(_));
                if direction.is_none() && (is_bounded || (is_first && is_unguarded)) {
                    vars.push(var);
                }
            }
            Clause::For(var, _) if program.is_safe_range(var, facts) => {}
            _ if is_settled_by_host(program, clause) => {}
            _ => break,
        }
        facts = program.assume(facts, clause);
    }
    vars
}

/// The loops of a stage whose steps touch different elements, and so can be its grid.
pub fn independent_vars(program: &mut Program, stage: &Stage) -> Vec<Var> {
    let disjoint = disjoint_vars(program, &stage.nests);
    let mut vars = leading_vars(program, &stage.nests[0]);
    for nest in &stage.nests {
        let (leading, is_shared) =
            (leading_vars(program, nest), program.sums_rows(nest) && nest.folds());
        let is_apart =
            |var| if Some(var) == program.batch { !is_shared } else { disjoint.contains(&var) };
        vars.retain(|&var| leading.contains(&var) && is_apart(var));
    }
    // A reduction that could not be stored ahead would run again at every step of a loop that it ignores.
    if let [nest] = &stage.nests[..] {
        let outermost = reductions::outermost(&program.graph, nest.roots(&program.graph));
        let is_ignored = |var: Var| {
            let ignores = |&id: &NodeId| !program.graph.depends_on(id, var);
            let is_of_rows =
                |&id: &NodeId| program.graph.node(id).binders().first() == program.batch.as_ref();
            Some(var) != program.batch && outermost.iter().any(|id| ignores(id) && !is_of_rows(id))
        };
        while vars.pop_if(|var| is_ignored(*var)).is_some() {}
    }
    vars
}

/// Whether threads can share all of a stage's adds with no atomics.
pub fn is_ordered_at_no_cost(program: &Program, stage: &Stage, grid: &[Var]) -> bool {
    let (nest, disjoint) = (&stage.nests[0], disjoint_vars(program, &stage.nests));
    !nest.folds() || nest.vars().all(|var| grid.contains(&var) || disjoint.contains(&var))
}

/// A nest inside another's lane loop keeps that. Otherwise it takes the loop along which it writes.
fn lanes(program: &Program, nests: &[Nest], may_be_lanes: &[Vec<bool>]) -> Vec<Option<usize>> {
    let mut lanes: Vec<Option<usize>> = Vec::new();
    for (nest, may_be_lane) in nests.iter().zip(may_be_lanes) {
        let inherited = lanes.last().copied().flatten().filter(|&position| position < nest.shared);
        let (write, graph) = (&nest.writes[0], &program.graph);
        let rank = |&position: &usize| {
            let var = nest.clauses[position].var().expect("a lane is a loop");
            let along = program.buffer(write.buffer).innermost().map(Pattern::Along);
            (Some(Pattern::of(graph, &write.subscripts, var)) == along, position)
        };
        let own = (nest.shared..nest.clauses.len()).filter(|&position| may_be_lane[position]);
        lanes.push(inherited.or_else(|| own.max_by_key(rank)));
    }
    lanes
}
