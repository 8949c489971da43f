//! The types that each node takes and gives. An emitter prints a node that breaks them as it is.

use opsmith_spec::model::Prim;

use super::{Graph, Node, NodeId, Operation, Ty};

impl Graph {
    pub(super) fn is_well_typed(&self, id: NodeId) -> bool {
        let (node, ty) = (self.node(id), self.ty(id));
        let operands: Vec<Ty> = node.operands().into_iter().map(|it| self.ty(it)).collect();
        let all_are = |wanted| operands.iter().all(|&operand| operand == wanted);
        // A wide value is never a vector. A load of a wide sum is narrowed before anything uses it.
        if ty == Ty::Wide && !self.free(id).is_empty() && !matches!(node, Node::Load(..)) {
            return false;
        }
        match node {
            Node::Apply(Operation::Prim(prim), _) => match prim {
                Prim::Compare(_) | Prim::IsNan | Prim::IsInf => all_are(operands[0]),
                Prim::ToInt | Prim::ToFloat => true,
                Prim::Uniform => all_are(Ty::Int),
                _ => all_are(ty),
            },
            Node::Apply(Operation::Narrow, _) => all_are(Ty::Wide),
            Node::Apply(Operation::Divisor, _) => all_are(Ty::Real),
            Node::Apply(Operation::DivideBy, _) => operands == [Ty::Real, Ty::Divisor],
            Node::Apply(..) | Node::Linear(..) => all_are(ty),
            Node::Load(..) | Node::Check { .. } => all_are(Ty::Int),
            Node::If(..) => operands == [Ty::Bool, ty, ty],
            Node::Reduce { .. } | Node::Table { .. } | Node::Keep { .. } => {
                ty != Ty::Wide && operands.last() == Some(&ty)
            }
            _ => true,
        }
    }
}
