//! Settles the conditions, checks and integer divisions whose outcome follows from the loops around them.

use std::collections::HashMap;

use opsmith_spec::model::Prim;

use crate::loops::graph::{Node, NodeId, Operation, Ty};
use crate::loops::program::{Clause, Nest, Program};
use crate::loops::prove::{Assumption, Facts, Prover};

/// Each condition that is assumed can double the places where a shared node is simplified.
const MOST_ASSUMPTIONS: usize = 5;

pub fn simplify(program: &mut Program, mut nests: Vec<Nest>) -> Vec<Nest> {
    let mut simplifier = Simplifier { program, done: HashMap::new() };
    for nest in &mut nests {
        let mut place = Place { facts: Prover::NOTHING, assumptions: 0 };
        for clause in &mut nest.clauses {
            if let Clause::If(condition) = clause {
                *condition = simplifier.node(*condition, place);
                place = simplifier.assume(place, *condition, true);
            }
        }
        nest.writes.iter_mut().for_each(|write| write.map_nodes(|id| simplifier.node(id, place)));
    }
    nests
}

struct Simplifier<'a, 'p> {
    program: &'a mut Program<'p>,
    done: HashMap<(NodeId, Facts), NodeId>,
}

#[derive(Clone, Copy)]
struct Place {
    facts: Facts,
    assumptions: usize,
}

impl Simplifier<'_, '_> {
    /// Conditions on data are left out: they settle little, and would keep branches from sharing nodes.
    fn assume(&mut self, place: Place, condition: NodeId, holds: bool) -> Place {
        let Program { graph, prover, .. } = &mut *self.program;
        if place.assumptions == MOST_ASSUMPTIONS || graph.traits(condition).loads {
            return place;
        }
        let facts = prover.assume(graph, place.facts, Assumption::Is(condition, holds));
        Place { facts, assumptions: place.assumptions + 1 }
    }

    fn node(&mut self, id: NodeId, mut place: Place) -> NodeId {
        if !self.program.graph.traits(id).has_cases {
            return id;
        }
        let key = (id, place.facts);
        if let Some(&done) = self.done.get(&key) {
            return done;
        }
        let node = self.program.graph.node(id).clone();
        let result = if let Node::If(condition, then, otherwise) = node {
            self.conditional(condition, [then, otherwise], place)
        } else {
            // Every copy of a sum must stay the same node, wherever it stands.
            if !node.binders().is_empty() {
                place = Place { facts: Prover::NOTHING, assumptions: 0 };
            }
            let operands: Vec<NodeId> =
                node.operands().into_iter().map(|operand| self.node(operand, place)).collect();
            let rebuilt = self.program.graph.with_operands(id, operands);
            match node {
                Node::Check { .. } if self.program.is_safe(rebuilt, place.facts) => {
                    self.program.graph.bool(true)
                }
                _ => self.division(rebuilt, place.facts).unwrap_or(rebuilt),
            }
        };
        self.program.graph.inherit_name(id, result);
        self.done.insert(key, result);
        result
    }

    fn conditional(
        &mut self,
        condition: NodeId,
        [then, otherwise]: [NodeId; 2],
        place: Place,
    ) -> NodeId {
        let decide = |this: &Self, condition| {
            let Program { graph, prover, .. } = &*this.program;
            graph.as_bool(condition).or_else(|| prover.decide(graph, place.facts, condition))
        };
        let simpler = self.node(condition, place);
        if let Some(holds) = decide(self, condition).or_else(|| decide(self, simpler)) {
            return self.node(if holds { then } else { otherwise }, place);
        }
        let [then, otherwise] = [(then, true), (otherwise, false)].map(|(branch, holds)| {
            let inside = self.assume(place, simpler, holds);
            let branch = self.node(branch, inside);
            let Program { graph, prover, .. } = &mut *self.program;
            prover.decide(graph, inside.facts, branch).map_or(branch, |holds| graph.bool(holds))
        });
        self.program.graph.choose(simpler, then, otherwise)
    }

    /// Takes `(quotient * divisor + rest) // divisor` apart, and the same with `%`.
    fn division(&mut self, id: NodeId, facts: Facts) -> Option<NodeId> {
        let Program { graph, prover, .. } = &mut *self.program;
        let Node::Apply(Operation::Prim(prim @ (Prim::FloorDiv | Prim::Mod)), operands) =
            graph.node(id).clone()
        else {
            return None;
        };
        let (top, divisor) = (operands[0], operands[1]);
        let may_fail = operands.iter().any(|&operand| graph.traits(operand).may_fail);
        if graph.ty(id) != Ty::Int || may_fail || graph.magnitude(top).is_infinite() {
            return None;
        }
        let (terms, mut constant) = graph.terms(top);
        let (mut multiples, mut rest, mut whole) = (Vec::new(), Vec::new(), 0);
        let literal = graph.as_int(divisor).filter(|&divisor| divisor > 0);
        for (atom, scale) in terms {
            match (literal, graph.node(atom)) {
                (Some(divisor), _) if scale % divisor == 0 => {
                    multiples.push((atom, scale / divisor))
                }
                _ if atom == divisor => whole = scale,
                (_, Node::Apply(Operation::Prim(Prim::Mul), factors))
                    if factors.contains(&divisor) =>
                {
                    multiples.push((factors[usize::from(factors[0] == divisor)], scale));
                }
                _ => rest.push((atom, scale)),
            }
        }
        if let Some(divisor) = literal {
            (whole, constant) = (constant.div_euclid(divisor), constant.rem_euclid(divisor));
        }
        let rest = graph.linear(&rest, constant);
        prover
            .is_in_range(graph, facts, rest, divisor)
            .then(|| if prim == Prim::Mod { rest } else { graph.linear(&multiples, whole) })
    }
}
