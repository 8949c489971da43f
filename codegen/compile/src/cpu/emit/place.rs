//! Decides where each node is printed: outside the loops that it does not depend on, and ahead of the
//! branches that share it, as far as that adds no error.

use std::collections::{BTreeSet, HashMap};

use opsmith_spec::model::Prim;
use quote::quote;

use super::Emitter;
use super::scope::Scope;
use super::value::{Value, constant, select};
use crate::cpu::graph::{Node, NodeId, Operation, Ty};
use crate::cpu::prove::{Assumption, Facts};
use crate::cpu::uses::{Literal, Uses, Walk};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Placement {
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

impl Emitter<'_, '_> {
    pub(super) fn value(&mut self, id: NodeId) -> Value {
        let level = self.scopes.len() - 1;
        if let Some(value) = self.literal(id).or_else(|| self.known(id, level).cloned()) {
            return value;
        }
        self.values_printed += 1;
        if self.has_run_away() {
            return Value::Scalar(quote!(too_large));
        }
        let value = match self.placement(id) {
            Placement::Here => self.compute(id),
            Placement::Outside(level) => return self.at_level(level, |this| this.evaluate(id)),
            Placement::Deferred(level) => self.defer(id, level),
        };
        self.scope_mut().values.insert(id, (value.clone(), Vec::new()));
        value
    }

    /// The value of the one node that this scope is for.
    pub(super) fn evaluate(&mut self, id: NodeId) -> Value {
        self.prepare(&[(id, Uses::always())]);
        self.value(id)
    }

    /// Prints, operands first, all that the roots certainly need and all that their branches share.
    pub(super) fn prepare(&mut self, roots: &[(NodeId, Uses)]) {
        if self.has_run_away() {
            return;
        }
        let certain = self.plan(roots, None).into_iter().map(|step| step.0).collect();
        let steps = self.plan(roots, Some(&certain));
        let plain = || steps.iter().filter(|step| step.1.tests.is_empty()).map(|step| step.0);
        // A read of a local is checked before anything in its value can fail.
        for id in plain() {
            if let Node::Then(first, _) = *self.graph().node(id)
                && self.placement(id) == Placement::Here
            {
                self.value(first);
            }
        }
        for (id, guard) in steps.iter().rev() {
            if self.known(*id, self.scopes.len() - 1).is_some() {
                continue;
            }
            match (self.placement(*id), self.graph().node(*id)) {
                _ if !guard.tests.is_empty() => self.compute_under(*id, guard),
                // Together, so that reductions among them can share a loop.
                (outside @ Placement::Outside(level), _) if self.graph().traits(*id).reduces => {
                    let moved = plain().filter(|&other| self.placement(other) == outside);
                    let moved: Vec<_> = moved.map(|other| (other, Uses::always())).collect();
                    self.at_level(level, |this| this.prepare(&moved));
                }
                (Placement::Here, Node::Reduce { .. }) => {
                    let mut others: Vec<NodeId> =
                        plain().rev().filter(|other| other > id).collect();
                    others.retain(|&other| matches!(self.graph().node(other), Node::Reduce { .. }));
                    others.retain(|&other| self.placement(other) == Placement::Here);
                    self.reduce_with(*id, &others);
                }
                _ => drop(self.value(*id)),
            }
        }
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
            if self.literal(id).is_some() || self.known(id, self.scopes.len() - 1).is_some() {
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
                walk.descend(&self.program.graph, id, uses, false);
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
        let graph = &mut self.program.graph;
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
        let (graph, level) = (self.graph(), self.scopes.len() - 1);
        let traits = graph.traits(id);
        for takes_masks in [false, true] {
            let (mut given, mut guards) =
                (Given { level, facts: self.scope().facts, evaluated }, Vec::new());
            if !traits.is_heavy && self.is_harmless(id, &given) {
                return Some(guards);
            }
            for &(condition, holds) in common {
                let fits = !self.varies(condition) || (takes_masks && self.varies(id));
                if fits && self.is_harmless(condition, &given) {
                    given.facts = self.program.prover.assume(
                        &self.program.graph,
                        given.facts,
                        Assumption::Is(condition, holds),
                    );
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
        if self.scopes[home + 1..].iter().all(|scope| scope.var.is_none()) {
            return Placement::Here;
        }
        for inner in home + 1..self.scopes.len() {
            if self.scopes[inner].var.is_none() {
                continue;
            }
            let level = inner - 1;
            let given =
                Given { level, facts: self.scopes[level].facts, evaluated: &BTreeSet::new() };
            let may_be_skipped = self.scopes[inner..].iter().any(|scope| scope.var.is_none());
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
    pub(super) fn needs_a_loop(&self, id: NodeId, level: usize) -> bool {
        let graph = self.graph();
        let is_open = |part| graph.traits(part).reduces && self.known(part, level).is_none();
        graph
            .reachable_through([id], is_open)
            .into_iter()
            .any(|part| !graph.node(part).binders().is_empty())
    }

    /// Whether a node is safe, given that what has been evaluated did not fail.
    pub(super) fn is_harmless(&mut self, id: NodeId, given: &Given) -> bool {
        self.search_for_harm(id, given, &mut HashMap::new())
    }

    fn search_for_harm(
        &mut self,
        id: NodeId,
        given: &Given,
        done: &mut HashMap<NodeId, bool>,
    ) -> bool {
        if given.evaluated.contains(&id)
            || self.known(id, given.level).is_some()
            || self.program.is_safe(id, given.facts)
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

    /// Computes a node at its first use in the loops inside `level`, for the lanes that lack it.
    fn defer(&mut self, id: NodeId, level: usize) -> Value {
        let (ty, varies) = (self.graph().ty(id), self.varies(id));
        let is_table = matches!(self.graph().node(id), Node::Table { .. });
        if !self.scopes[level].deferred.contains_key(&id) {
            let [name, filled] = [self.name_for(id, "v"), self.name("filled")];
            let (empty, unset) = (
                if varies { quote!(Lanes::NONE) } else { quote!(false) },
                constant(0.0, ty, varies),
            );
            let scope = &mut self.scopes[level];
            scope.block.push(quote!(let mut #filled = #empty;));
            if !is_table {
                scope.block.push(quote!(let mut #name = #unset;));
            }
            scope.deferred.insert(id, [name, filled]);
        }
        let [name, filled] = self.scopes[level].deferred[&id].clone();
        let (missing, mut lane) = (self.name("lanes"), self.scopes[level].lane.clone());
        lane.iter_mut().filter(|_| varies).for_each(|lane| lane.active = missing.clone());
        let body = self.at_level(level, |this| {
            this.scopes.push(Scope::new(None, lane, this.scope().facts));
            let mut value = this.evaluate(id).lifted(ty, varies);
            if varies {
                value = select(&quote!(V::mask(#missing)), &value, &quote!(#name), ty);
            }
            this.pop(if is_table { quote!() } else { quote!(#name = #value;) })
        });
        self.push(if varies {
            let active = self.active_lanes();
            quote!(let #missing = #active.without(#filled); if #missing.any() { #body #filled = #filled | #missing; })
        } else {
            quote!(if !#filled { #body #filled = true; })
        });
        Value::new(quote!(#name), varies)
    }
}
