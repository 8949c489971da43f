//! Turns `target[subscripts] += value` around, into what one element of the target receives.

use std::collections::BTreeSet;

use opsmith_signature::Comparison;
use opsmith_spec::model::Prim;

use super::reduce::fold_over;
use crate::loops::graph::{Fold, Graph, Node, NodeId, Operation, Origin, Substitution, Var};
use crate::loops::program::{Clause, Program};
use crate::loops::prove::Prover;

/// One `+=`, `max` or `min`, with its loops.
#[derive(Clone)]
pub struct Update {
    pub fold: Fold,
    pub clauses: Vec<Clause>,
    /// Of the core axes.
    pub subscripts: Vec<NodeId>,
    pub value: NodeId,
    /// Whether its steps are known to reach different elements.
    pub is_one_to_one: bool,
}

impl Update {
    /// Whether a subscript is the same at every step.
    pub fn is_fixed(&self, graph: &Graph, subscript: NodeId) -> bool {
        self.loops().all(|var| !graph.depends_on(subscript, var))
    }

    pub fn is_from_data(&self, graph: &Graph) -> bool {
        self.subscripts.iter().any(|&subscript| graph.traits(subscript).loads)
    }

    /// The most steps that can add to one element.
    pub fn most_terms(&self, graph: &Graph) -> f64 {
        if self.is_one_to_one {
            return 1.0;
        }
        let steps = |var: Var| match graph.bounds(var).map(|bound| graph.as_int(bound)) {
            [Some(start), Some(stop)] => (stop as f64 - start as f64).max(1.0),
            _ => f64::INFINITY,
        };
        // Given the other loops, a subscript fixes one that stands alone in it.
        let mut open: BTreeSet<Var> = self.loops().collect();
        for &subscript in &self.subscripts {
            let mut moving = graph.terms(subscript).0;
            moving.retain(|&(atom, scale)| {
                scale != 0 && open.iter().any(|&var| graph.depends_on(atom, var))
            });
            let alone = |&(atom, _): &(NodeId, i64)| {
                graph.as_var(atom).filter(|&var| {
                    open.contains(&var)
                        && moving
                            .iter()
                            .all(|other| other.0 == atom || !graph.depends_on(other.0, var))
                })
            };
            let Some(fixed) =
                moving.iter().filter_map(alone).max_by(|&a, &b| steps(a).total_cmp(&steps(b)))
            else {
                continue;
            };
            open.remove(&fixed);
        }
        open.into_iter().map(steps).product()
    }

    fn loops(&self) -> impl Iterator<Item = Var> {
        self.clauses.iter().filter_map(|clause| clause.var())
    }
}

/// What the element at `element` receives, if finding that costs about as much as the scatter would.
///
/// The subscripts that move must be known to be in range. A fixed one is only compared with the element's.
pub fn invert(program: &mut Program, update: &Update, element: &[Var]) -> Option<NodeId> {
    let facts = program.assume_all(&update.clauses);
    let mut solved: Vec<(Var, NodeId)> = Vec::new();
    let mut matches = Vec::new();
    for (&subscript, &place) in update.subscripts.iter().zip(element) {
        let graph = &mut program.graph;
        let (size, place) = (graph.range(place).stop, graph.index(place));
        if update.is_fixed(graph, subscript) {
            matches.push(graph.compare(Comparison::Equal, place, subscript));
            continue;
        }
        if graph.traits(subscript).may_fail
            || !program.prover.is_in_range(graph, facts, subscript, size)
        {
            return None;
        }
        let subscript = graph.substitute(subscript, &mut solved.iter().copied().collect());
        if update.is_fixed(graph, subscript) {
            matches.push(graph.compare(Comparison::Equal, place, subscript));
            continue;
        }
        let solutions = match solve_groups(graph, update, subscript, place, size) {
            Some(both) => both.to_vec(),
            None => vec![solve(graph, update, subscript, place, size)?],
        };
        for (var, value) in solutions {
            solved
                .iter_mut()
                .for_each(|(_, earlier)| *earlier = graph.substitute_one(*earlier, var, value));
            solved.push((var, value));
        }
    }

    let (clauses, mut renaming) = remaining_clauses(program, update, &solved)?;
    let graph = &mut program.graph;
    let value = graph.substitute(update.value, &mut renaming);
    // A match that may fail must stay under the conditions that guard it.
    let (inner, outer): (Vec<_>, Vec<_>) =
        matches.into_iter().partition(|&test| graph.traits(test).may_fail);
    let has_loops = clauses.iter().any(|clause| clause.var().is_some());
    if has_loops && !inner.is_empty() {
        return None;
    }
    let clauses: Vec<Clause> = outer
        .into_iter()
        .map(Clause::If)
        .chain(clauses)
        .chain(inner.into_iter().map(Clause::If))
        .collect();
    Some(fold_over(graph, update.fold, &clauses, value, Origin::ANY_ORDER))
}

/// Solves `g * length + k == place` for both loops, if together they run over just the whole axis.
fn solve_groups(
    graph: &mut Graph,
    update: &Update,
    subscript: NodeId,
    place: NodeId,
    size: NodeId,
) -> Option<[(Var, NodeId); 2]> {
    let loops: Vec<Var> = update.loops().filter(|&var| graph.depends_on(subscript, var)).collect();
    let [first, second] = loops[..] else { return None };
    [[first, second], [second, first]].into_iter().find_map(|[group, member]| {
        let ([start, groups], [from, length]) = (graph.bounds(group), graph.bounds(member));
        let is_plain = [group, member].iter().all(|&var| graph.has_static_range(var))
            && graph.is_zero(start)
            && graph.is_zero(from);
        if !is_plain || graph.prim(Prim::Mul, &[groups, length]) != size {
            return None;
        }
        let [index, offset] = [group, member].map(|var| graph.index(var));
        let group_start = graph.prim(Prim::Mul, &[index, length]);
        (graph.linear(&[(group_start, 1), (offset, 1)], 0) == subscript).then(|| {
            [(group, Prim::FloorDiv), (member, Prim::Mod)]
                .map(|(var, prim)| (var, graph.prim(prim, &[place, length])))
        })
    })
}

/// Solves `subscript == place` for a loop that runs over about the whole axis.
fn solve(
    graph: &mut Graph,
    update: &Update,
    subscript: NodeId,
    place: NodeId,
    size: NodeId,
) -> Option<(Var, NodeId)> {
    let terms = graph.terms(subscript).0;
    let mut best: Option<(bool, Var, NodeId)> = None;
    for var in update.loops() {
        let index = graph.index(var);
        let Some(&(_, scale @ (1 | -1))) = terms.iter().find(|term| term.0 == index) else {
            continue;
        };
        let (rest, extent) =
            (graph.linear(&[(subscript, 1), (index, -scale)], 0), graph.extent(var));
        let is_better = best.is_none_or(|(was_whole, ..)| !was_whole && extent == size);
        if is_better && !graph.depends_on(rest, var) && is_comparable(graph, extent, size) {
            best = Some((extent == size, var, graph.linear(&[(place, scale), (rest, -scale)], 0)));
        }
    }
    best.map(|(_, var, value)| (var, value))
}

fn is_comparable(graph: &Graph, extent: NodeId, size: NodeId) -> bool {
    // The elements past a band's end fail their first test.
    if let Node::Apply(Operation::Prim(Prim::Min), operands) = graph.node(extent) {
        return graph.is_static(extent)
            && operands.iter().any(|&it| is_comparable(graph, it, size));
    }
    let growing = |id| {
        graph
            .terms(id)
            .0
            .into_iter()
            .filter(|term| term.1 > 0)
            .map(|term| term.0)
            .collect::<BTreeSet<_>>()
    };
    match (graph.as_int(extent), graph.as_int(size)) {
        (Some(extent), Some(size)) => extent.saturating_mul(4) >= size,
        _ => graph.is_static(extent) && !growing(extent).is_disjoint(&growing(size)),
    }
}

/// The update's clauses, with each solved loop turned into a test that the solution is in its range.
fn remaining_clauses(
    program: &mut Program,
    update: &Update,
    solved: &[(Var, NodeId)],
) -> Option<(Vec<Clause>, Substitution)> {
    let is_solved = |var| solved.iter().any(|pair| pair.0 == var);
    let used: Vec<Var> = (update.loops())
        .filter(|&var| solved.iter().any(|pair| program.graph.depends_on(pair.1, var)))
        .collect();
    // The loops that the solutions use move to the front, ahead of whatever guarded them.
    for &var in &used {
        if !program.graph.has_static_range(var)
            || is_solved(var)
            || !program.is_safe_range(var, Prover::NOTHING)
        {
            return None;
        }
    }
    let mut clauses: Vec<Clause> = used.iter().map(|&var| Clause::For(var, None)).collect();
    let mut renaming: Substitution = solved.iter().copied().collect();
    let Program { graph, prover, .. } = program;
    for &clause in &update.clauses {
        match clause {
            Clause::If(condition) => {
                clauses.push(Clause::If(graph.substitute(condition, &mut renaming)))
            }
            Clause::For(var, _) if used.contains(&var) => {}
            Clause::For(var, _) => {
                let [start, stop] =
                    graph.bounds(var).map(|bound| graph.substitute(bound, &mut renaming));
                if let Some(&(_, value)) = solved.iter().find(|pair| pair.0 == var) {
                    let tests = [(Comparison::GreaterEqual, start), (Comparison::Less, stop)];
                    let tests =
                        tests.map(|(comparison, bound)| graph.compare(comparison, value, bound));
                    let is_open =
                        |&test: &NodeId| prover.decide(graph, Prover::NOTHING, test) != Some(true);
                    for test in tests.into_iter().filter(is_open) {
                        let is_outer = |clause: &Clause| {
                            clause.var().is_none_or(|var| !graph.depends_on(test, var))
                        };
                        // An element that receives nothing need run no loop.
                        let first_loop = clauses.iter().position(|clause| clause.var().is_some());
                        let is_free = clauses.iter().all(is_outer) && !graph.traits(test).may_fail;
                        let place = first_loop.filter(|_| is_free).unwrap_or(clauses.len());
                        clauses.insert(place, Clause::If(test));
                    }
                } else {
                    let renamed = graph.fresh_var(start, stop, &graph.range(var).name.clone());
                    renaming.set(var, graph.index(renamed));
                    clauses.push(Clause::For(renamed, None));
                }
            }
        }
    }
    Some((clauses, renaming))
}
