//! Whether a node may be evaluated where the formula does not ask for it.

use opsmith_spec::model::Prim;

use super::graph::{BufferId, Node, NodeId, Operation, Ty, Var};
use super::program::{Clause, Nest, Program, Storage};
use super::prove::{Assumption, Facts, Prover};

impl Program<'_> {
    /// Whether, given the facts, the node raises nothing, reads only memory that is there, and ends soon.
    pub fn is_safe(&mut self, id: NodeId, facts: Facts) -> bool {
        let traits = self.graph.traits(id);
        if !traits.may_fail && !traits.reduces {
            return true;
        }
        if let Some(&known) = self.known_safe.get(&(id, facts)) {
            return known;
        }
        let is_safe = (facts != Prover::NOTHING && self.is_safe(id, Prover::NOTHING))
            || self.prove_safe(id, facts);
        self.known_safe.insert((id, facts), is_safe);
        is_safe
    }

    fn prove_safe(&mut self, id: NodeId, facts: Facts) -> bool {
        let node = self.graph.node(id).clone();
        let (graph, prover) = (&self.graph, &self.prover);
        let is_safe_itself = match &node {
            &Node::If(condition, then, otherwise) => {
                return self.is_safe(condition, facts)
                    && [(then, true), (otherwise, false)].into_iter().all(|(branch, holds)| {
                        let is_dead =
                            self.prover.decide(&self.graph, facts, condition) == Some(!holds);
                        let inside = self.prover.assume(
                            &self.graph,
                            facts,
                            Assumption::Is(condition, holds),
                        );
                        is_dead || self.is_safe(branch, inside)
                    });
            }
            Node::Reduce { term: body, .. } | Node::Table { element: body, .. } => {
                let mut inside = facts;
                for &var in node.binders() {
                    // Nothing bounds an attribute, unless it is an axis.
                    let is_finite = |bound: NodeId| self.graph.magnitude(bound).is_finite();
                    let ends_soon = self.graph.bounds(var).into_iter().all(is_finite)
                        || self.room_for(var).is_some_and(is_finite);
                    if !ends_soon || !self.is_safe_range(var, inside) {
                        return false;
                    }
                    inside = self.assume(inside, Clause::For(var, None));
                }
                return self.is_safe(*body, inside);
            }
            Node::Load(buffer, subscripts) => {
                let is_there = match self.buffer(*buffer).storage {
                    Storage::Arg(arg) => {
                        !self.signature.args[arg.0].optional || prover.is_present(graph, facts, arg)
                    }
                    _ => self.buffer(*buffer).temp().is_none_or(|temp| {
                        temp.only_if
                            .is_none_or(|filled| prover.decide(graph, facts, filled) == Some(true))
                    }),
                };
                is_there && self.unproven_axes(*buffer, subscripts, facts).is_empty()
            }
            Node::Attempt(_) => return true,
            Node::Apply(Operation::Raise, _) => false,
            Node::Check { value, size, .. } => prover.is_in_range(graph, facts, *value, *size),
            Node::Apply(Operation::Prim(prim), operands) if graph.ty(id) == Ty::Int => match prim {
                Prim::FloorDiv | Prim::Mod => prover.is_nonzero(graph, facts, operands[1]),
                Prim::Pow => prover.is_at_least(graph, facts, operands[1], 0),
                _ => true,
            },
            _ => true,
        };
        is_safe_itself && node.operands().into_iter().all(|operand| self.is_safe(operand, facts))
    }

    /// A range from data may be endless where a condition would have skipped it.
    pub fn is_safe_range(&mut self, var: Var, facts: Facts) -> bool {
        let bounds = self.graph.bounds(var);
        let is_bounded = |&bound: &NodeId| {
            self.graph.magnitude(bound).is_finite() || self.graph.is_static(bound)
        };
        (bounds.iter().all(is_bounded) || self.room_for(var).is_some())
            && bounds.into_iter().all(|bound| self.is_safe(bound, facts))
    }

    /// A static length of an axis that the variable can be a subscript of.
    pub fn room_for(&self, var: Var) -> Option<NodeId> {
        let Self { graph, prover, .. } = self;
        let [start, stop] = graph.bounds(var);
        let axes = self.buffers.iter().flat_map(|buffer| &buffer.shape).copied();
        let fits = |&axis: &NodeId| {
            graph.is_measurable(axis) && prover.is_below(graph, Prover::NOTHING, stop, axis, 0)
        };
        [stop]
            .into_iter()
            .chain(axes)
            .find(fits)
            .filter(|_| prover.is_at_least(graph, Prover::NOTHING, start, 0))
    }

    /// The axes whose subscripts must be checked as the kernel runs.
    pub fn unproven_axes(
        &self,
        buffer: BufferId,
        subscripts: &[NodeId],
        facts: Facts,
    ) -> Vec<usize> {
        let shape = &self.buffer(buffer).shape;
        let is_proven = |axis: usize| {
            self.prover.is_in_range(&self.graph, facts, subscripts[axis], shape[axis])
        };
        (0..shape.len()).filter(|&axis| !is_proven(axis)).collect()
    }

    pub fn is_safe_nest(&mut self, nest: &Nest) -> bool {
        let mut facts = Prover::NOTHING;
        for &clause in &nest.clauses {
            if !clause.inputs(&self.graph).into_iter().all(|input| self.is_safe(input, facts)) {
                return false;
            }
            facts = self.assume(facts, clause);
        }
        nest.writes.iter().all(|write| {
            self.unproven_axes(write.buffer, &write.subscripts, facts).is_empty()
                && write.roots().into_iter().all(|root| self.is_safe(root, facts))
        })
    }
}
