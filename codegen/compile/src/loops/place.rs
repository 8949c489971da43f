//! Decides where an emitter prints each node: outside the loops that it does not depend on, and ahead of
//! the branches that share it, as far as that adds no error.

use std::collections::{BTreeSet, HashMap};

use opsmith_spec::model::Prim;

use super::carried::Carried;
use super::graph::{Graph, Node, NodeId, Operation, Ty, Var};
use super::program::{Program, Write};
use super::prove::Facts;
use super::uses::{Literal, Uses, Walk};

/// Lazy branches cannot always share their work. Past this many copies of each node, that has run away.
const MOST_COPIES: usize = 20;
const SPARE_VALUES: usize = 5_000;

/// How many values an emitter may print for these roots.
pub fn budget(graph: &Graph, roots: Vec<NodeId>) -> usize {
    SPARE_VALUES + MOST_COPIES * graph.reachable(roots).len()
}

/// The writes that share each guard, in order of first appearance.
pub fn by_guard(
    writes: &[Write],
    mut guard_of: impl FnMut(&Write) -> Option<Literal>,
) -> Vec<(Option<Literal>, Vec<&Write>)> {
    let mut groups: Vec<(Option<Literal>, Vec<&Write>)> = Vec::new();
    for write in writes {
        let guard = guard_of(write);
        match groups.iter_mut().find(|group| group.0 == guard) {
            Some(group) => group.1.push(write),
            None => groups.push((guard, vec![write])),
        }
    }
    groups
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Placement {
    Here,
    /// In the scope at this level.
    Outside(usize),
    /// At its first use, into a variable of the scope at this level.
    Deferred(usize),
}

/// The conditions to compute a shared node under.
#[derive(Default)]
pub struct Guard {
    pub tests: Vec<Literal>,
    /// Where all of one of these lists hold, the tests do too.
    pub ways: Vec<Vec<Literal>>,
}

impl Guard {
    fn all(tests: Vec<Literal>) -> Self {
        Self { ways: vec![tests.clone()], tests }
    }
}

/// What may be taken for granted when asking whether a node is harmless.
pub struct Given<'a> {
    pub level: usize,
    pub facts: Facts,
    pub evaluated: &'a BTreeSet<NodeId>,
}

/// An emitter, with its open scopes. Level 0 is the outermost.
pub trait Placer<'p>: Sized {
    fn program_mut(&mut self) -> &mut Program<'p>;
    fn graph(&self) -> &Graph;
    /// The level of the innermost scope.
    fn level(&self) -> usize;
    fn loop_at(&self, level: usize) -> Option<Var>;
    fn carried_at(&self, level: usize) -> Option<&Carried>;
    fn facts_at(&self, level: usize) -> Facts;
    /// Whether the scope at `level` can see a node's value.
    fn is_known(&self, id: NodeId, level: usize) -> bool;
    /// Whether a node is a vector here.
    fn varies(&self, id: NodeId) -> bool;

    /// The level of the innermost loop that a node depends on, through its index or what it writes.
    fn home(&self, id: NodeId) -> usize {
        let is_needed = |var| self.graph().depends_on(id, var);
        let is_home = |&level: &usize| {
            self.loop_at(level).is_some_and(is_needed)
                || self.carried_at(level).is_some_and(|it| it.is_read_by(self.graph(), id))
        };
        (0..=self.level()).rfind(is_home).unwrap_or(0)
    }

    /// All that the roots certainly need and all that their branches share, newest first.
    fn steps(&mut self, roots: &[(NodeId, Uses)]) -> Vec<(NodeId, Guard)> {
        let certain = self.plan(roots, None).into_iter().map(|step| step.0).collect();
        self.plan(roots, Some(&certain))
    }

    /// The nodes to print now, newest first, each with the conditions to print it under. Given those that
    /// are certain, it adds those that branches share.
    fn plan(
        &mut self,
        roots: &[(NodeId, Uses)],
        certain: Option<&BTreeSet<NodeId>>,
    ) -> Vec<(NodeId, Guard)> {
        let (mut walk, mut steps) = (Walk::new(roots), Vec::new());
        while let Some((id, mut uses)) = walk.next() {
            if self.graph().node(id).is_literal() || self.is_known(id, self.level()) {
                continue;
            }
            let is_here = self.placement(id) == Placement::Here;
            let guard = match certain {
                _ if uses.is_certain() => Some(Guard::default()),
                Some(certain) if uses.is_spread() && is_here && !self.is_index_arithmetic(id) => {
                    self.guards_to_share(id, &uses.common, certain)
                        .map(Guard::all)
                        .or_else(|| self.exact_guard(id, &uses))
                }
                _ => None,
            };
            if let Some(guard) = guard {
                uses = guard.tests.iter().fold(Uses::always(), |uses, &test| uses.under(id, test));
                steps.push((id, guard));
            }
            if is_here {
                walk.descend(self.graph(), id, uses, false);
            }
        }
        steps
    }

    /// The compiler shares this by itself, and a guard would turn a line into a vector.
    fn is_index_arithmetic(&self, id: NodeId) -> bool {
        let traits = self.graph().traits(id);
        self.graph().ty(id) == Ty::Int && !traits.loads && !traits.reduces
    }

    /// A test that holds just where some use needs the node, so that even one that may fail can be shared.
    fn exact_guard(&mut self, id: NodeId, uses: &Uses) -> Option<Guard> {
        let graph = &mut self.program_mut().graph;
        let is_plain = graph.ty(id) != Ty::Divisor
            && !matches!(graph.node(id), Node::Table { .. } | Node::Linear(..));
        let needs_it = |&(condition, _): &Literal| graph.contains(condition, id);
        let mut ways = uses
            .all_ways()
            .filter(|ways| is_plain && !ways.iter().flatten().any(needs_it))?
            .to_vec();
        let [yes, no] = [true, false].map(|value| graph.bool(value));
        let test = ways.iter().rev().fold(no, |others, way| {
            let all = way.iter().rev().fold(yes, |rest, &(condition, holds)| {
                if holds {
                    graph.choose(condition, rest, no)
                } else {
                    graph.choose(condition, no, rest)
                }
            });
            graph.or(all, others)
        });
        ways.push(vec![(test, true)]);
        Some(Guard { tests: vec![(test, true)], ways })
    }

    /// The conditions, out of those that hold at every use, under which a node can be computed once for all.
    fn guards_to_share(
        &mut self,
        id: NodeId,
        common: &[Literal],
        evaluated: &BTreeSet<NodeId>,
    ) -> Option<Vec<Literal>> {
        let (graph, level) = (self.graph(), self.level());
        let traits = graph.traits(id);
        for takes_masks in [false, true] {
            let (mut given, mut guards) =
                (Given { level, facts: self.facts_at(self.level()), evaluated }, Vec::new());
            if !traits.is_heavy && self.is_harmless(id, &given) {
                return Some(guards);
            }
            for &(condition, holds) in common {
                let fits = !self.varies(condition) || (takes_masks && self.varies(id));
                if fits && self.is_harmless(condition, &given) {
                    given.facts =
                        self.program_mut().assume_literal(given.facts, (condition, holds));
                    guards.push((condition, holds));
                }
            }
            if self.is_harmless(id, &given) {
                return (guards.is_empty() || self.graph().ty(id) != Ty::Divisor).then_some(guards);
            }
        }
        None
    }

    fn placement(&mut self, id: NodeId) -> Placement {
        let (traits, home) = (self.graph().traits(id), self.home(id));
        if (home + 1..=self.level()).all(|level| self.loop_at(level).is_none()) {
            return Placement::Here;
        }
        for inner in home + 1..=self.level() {
            if self.loop_at(inner).is_none() {
                continue;
            }
            let level = inner - 1;
            let given = Given { level, facts: self.facts_at(level), evaluated: &BTreeSet::new() };
            let may_be_skipped = (inner..=self.level()).any(|at| self.loop_at(at).is_none());
            if self.is_harmless(id, &given) && !(may_be_skipped && self.needs_a_loop(id, level)) {
                return Placement::Outside(level);
            }
            if traits.is_heavy && matches!(self.graph().ty(id), Ty::Bool | Ty::Int | Ty::Real) {
                return Placement::Deferred(level);
            }
        }
        Placement::Here
    }

    /// Whether computing a node in the scope at `level` would run a reduction.
    fn needs_a_loop(&self, id: NodeId, level: usize) -> bool {
        let graph = self.graph();
        let is_open = |part| graph.traits(part).reduces && !self.is_known(part, level);
        graph
            .reachable_through([id], is_open)
            .into_iter()
            .any(|part| !graph.node(part).binders().is_empty())
    }

    /// Whether a node is safe, given that what has been evaluated did not fail.
    fn is_harmless(&mut self, id: NodeId, given: &Given) -> bool {
        self.search_for_harm(id, given, &mut HashMap::new())
    }

    fn search_for_harm(
        &mut self,
        id: NodeId,
        given: &Given,
        done: &mut HashMap<NodeId, bool>,
    ) -> bool {
        if given.evaluated.contains(&id)
            || self.is_known(id, given.level)
            || self.program_mut().is_safe(id, given.facts)
        {
            return true;
        }
        if let Some(&known) = done.get(&id) {
            return known;
        }
        let node = self.graph().node(id);
        let cannot_fail_itself = match node {
            Node::Apply(Operation::Prim(Prim::FloorDiv | Prim::Mod | Prim::Pow), _) => {
                self.graph().ty(id) != Ty::Int
            }
            Node::Apply(Operation::Raise, _) => false,
            Node::Apply(..) | Node::Linear(..) | Node::If(..) | Node::Then(..) | Node::At(..) => {
                true
            }
            _ => false,
        };
        let is_harmless = cannot_fail_itself
            && node
                .operands()
                .into_iter()
                .all(|operand| self.search_for_harm(operand, given, done));
        done.insert(id, is_harmless);
        is_harmless
    }
}
