//! Lowers what the signature says: the buffers of the op's tensors, and the facts in its `requires`.

use std::collections::BTreeSet;

use opsmith_signature::{
    ArgId, ArgType, DType, Element, ReturnId, Rule, RuleOp, SizeId, TensorType,
};
use opsmith_spec::model::Prim;

use super::Lowering;
use crate::loops::graph::{Node, NodeId, Ty};
use crate::loops::program::{Buffer, Program, Storage};
use crate::loops::prove::Prover;

impl Lowering<'_> {
    pub(super) fn declare_tensors(&mut self) {
        let signature = self.program.signature;
        if signature.is_batched() {
            let bounds = [self.graph().int(0), self.graph().intern(Node::Rows, Ty::Int)];
            self.program.batch = Some(self.graph().canonical_var(bounds, "row", &BTreeSet::new()));
        }
        for (id, arg) in signature.args.iter().enumerate() {
            self.declare(&arg.name, arg.tensor(), Storage::Arg(ArgId(id)), !arg.optional);
        }
        for (id, output) in signature.returns.iter().enumerate() {
            self.declare(
                &output.name,
                Some(&output.ty),
                Storage::Return(ReturnId(id)),
                output.like.is_none() && output.condition.is_none(),
            );
        }
        self.trust_requires();
        if self.bound_attributes() {
            // Sums with those attributes are now known not to wrap.
            self.program.prover = Prover::new();
            self.trust_requires();
        }
    }

    fn trust_requires(&mut self) {
        for condition in &self.program.signature.requires {
            self.trust(&condition.rule);
        }
    }

    /// Treats an attribute like a size if it lies between zero and one of those, as a window's length does.
    fn bound_attributes(&mut self) -> bool {
        let Program { graph, prover, .. } = &mut self.program;
        let nodes = || (0..graph.len()).map(NodeId);
        let is_bounded = |&id: &NodeId| {
            let mut sizes = nodes().filter(|&size| matches!(graph.node(size), Node::Size(_)));
            matches!(graph.node(id), Node::Attr(_))
                && graph.magnitude(id).is_infinite()
                && prover.is_at_least(graph, Prover::NOTHING, id, 0)
                && sizes.any(|size| prover.is_below(graph, Prover::NOTHING, id, size, 0))
        };
        let bounded: Vec<NodeId> = nodes().filter(is_bounded).collect();
        for &attribute in &bounded {
            graph.mark_as_size(attribute);
            graph.tighten_magnitudes();
        }
        !bounded.is_empty()
    }

    /// An attribute gets a buffer too, which keeps buffers numbered like the driver's slots.
    fn declare(
        &mut self,
        name: &str,
        tensor: Option<&TensorType>,
        storage: Storage,
        is_checked: bool,
    ) {
        let batched = tensor.is_some_and(|tensor| tensor.batched);
        let mut shape =
            if batched { vec![self.graph().intern(Node::Rows, Ty::Int)] } else { Vec::new() };
        for rule in tensor.iter().flat_map(|tensor| &tensor.axes) {
            let axis = self.integer(rule).expect("an axis is an integer");
            if is_checked {
                self.graph().mark_as_size(axis);
            }
            shape.push(axis);
        }
        let ty = match tensor.map(|tensor| tensor.element) {
            Some(Element::Fixed(DType::Bool)) => Ty::Bool,
            Some(element) if self.program.signature.is_float(element) => Ty::Real,
            _ => Ty::Int,
        };
        self.program.buffers.push(Buffer {
            name: name.to_owned(),
            ty,
            shape,
            batched,
            is_packed: false,
            storage,
        });
    }

    /// Lets the prover use the comparisons of integers that every call has met.
    fn trust(&mut self, condition: &Rule) -> Option<()> {
        match condition {
            Rule::Binary(RuleOp::And, first, second) => self.trust(first).or(self.trust(second)),
            Rule::Compare(comparison, left, right) => {
                let (left, right) = (self.integer(left)?, self.integer(right)?);
                let holds = self.graph().compare(*comparison, left, right);
                let mut parts = self.program.graph.reachable([holds]).into_iter();
                let is_checked = !parts.any(|part| self.may_be_unset(part));
                is_checked.then(|| self.program.prover.take_for_granted(&self.program.graph, holds))
            }
            _ => None,
        }
    }

    /// None unless the rule is one that an axis may be.
    fn integer(&mut self, rule: &Rule) -> Option<NodeId> {
        use RuleOp::{Add, FloorDiv, Max, Min, Mod, Mul, Sub};
        let (prim, operands) = match rule {
            Rule::Int(value) => return Some(self.graph().int(*value)),
            Rule::Size(size) => return Some(self.graph().intern(Node::Size(*size), Ty::Int)),
            Rule::Attr(arg) if self.program.signature.args[arg.0].ty == ArgType::Int => {
                return Some(self.graph().intern(Node::Attr(*arg), Ty::Int));
            }
            Rule::Neg(operand) => (Prim::Neg, vec![self.integer(operand)?]),
            Rule::Binary(
                operator @ (Add | Sub | Mul | FloorDiv | Mod | Min | Max),
                left,
                right,
            ) => (Prim::in_axis(*operator), vec![self.integer(left)?, self.integer(right)?]),
            _ => return None,
        };
        Some(self.graph().prim(prim, &operands))
    }

    /// Whether a size or attribute has no value in some calls.
    pub(super) fn may_be_unset(&self, id: NodeId) -> bool {
        let signature = self.program.signature;
        let is_optional = |arg: ArgId| signature.args[arg.0].optional;
        let steps = |size: SizeId| signature.solve.iter().filter(move |step| step.size == size);
        match *self.program.graph.node(id) {
            Node::Attr(arg) => is_optional(arg),
            Node::Size(size) => steps(size).all(|step| is_optional(step.arg)),
            _ => false,
        }
    }
}
