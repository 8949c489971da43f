//! Constructors that simplify. None changes a float's bits or loses an error.

use std::collections::BTreeMap;

use opsmith_signature::{Comparison, MAX_SIZE};
use opsmith_spec::model::Prim;

use super::{Fold, Graph, Node, NodeId, Operation, Origin, Ty, Var};

impl Graph {
    pub fn bool(&mut self, value: bool) -> NodeId {
        self.intern(Node::Bool(value), Ty::Bool)
    }

    pub fn int(&mut self, value: i64) -> NodeId {
        self.intern(Node::Int(value), Ty::Int)
    }

    pub fn float(&mut self, value: f64, ty: Ty) -> NodeId {
        self.intern(Node::Float(value.to_bits()), ty)
    }

    pub fn zero(&mut self, ty: Ty) -> NodeId {
        match ty {
            Ty::Bool => self.bool(false),
            Ty::Int => self.int(0),
            _ => self.float(0.0, ty),
        }
    }

    pub fn identity(&mut self, fold: Fold, ty: Ty) -> NodeId {
        self.intern(fold.identity(ty), ty)
    }

    pub fn index(&mut self, var: Var) -> NodeId {
        self.intern(Node::Index(var), Ty::Int)
    }

    pub fn as_int(&self, id: NodeId) -> Option<i64> {
        if let Node::Int(value) = self.node(id) { Some(*value) } else { None }
    }

    pub fn as_bool(&self, id: NodeId) -> Option<bool> {
        if let Node::Bool(value) = self.node(id) { Some(*value) } else { None }
    }

    pub fn as_var(&self, id: NodeId) -> Option<Var> {
        if let Node::Index(var) = self.node(id) { Some(*var) } else { None }
    }

    pub fn is_zero(&self, id: NodeId) -> bool {
        matches!(self.node(id), Node::Int(0) | Node::Float(0))
    }

    /// The number of steps of a loop, which is negative if it starts past its end.
    pub fn extent(&mut self, var: Var) -> NodeId {
        let [start, stop] = self.bounds(var);
        self.subtract(stop, start)
    }

    /// An integer as scaled terms and a constant, in wrapping arithmetic.
    pub fn terms(&self, id: NodeId) -> (Vec<(NodeId, i64)>, i64) {
        match self.node(id) {
            Node::Int(value) => (Vec::new(), *value),
            Node::Linear(terms, constant) => (terms.clone(), *constant),
            _ => (vec![(id, 1)], 0),
        }
    }

    pub fn linear(&mut self, parts: &[(NodeId, i64)], mut constant: i64) -> NodeId {
        let mut scales = BTreeMap::<NodeId, i64>::new();
        for &(part, outer) in parts {
            let (terms, offset) = self.terms(part);
            constant = constant.wrapping_add(offset.wrapping_mul(outer));
            for (atom, inner) in terms {
                let scale = scales.entry(atom).or_default();
                *scale = scale.wrapping_add(inner.wrapping_mul(outer));
            }
        }
        scales.retain(|&atom, scale| *scale != 0 || self.traits(atom).may_fail);
        match scales.into_iter().collect::<Vec<_>>() {
            terms if terms.is_empty() => self.int(constant),
            terms if constant == 0 && matches!(terms[..], [(_, 1)]) => terms[0].0,
            terms => self.intern(Node::Linear(terms, constant), Ty::Int),
        }
    }

    pub fn subtract(&mut self, left: NodeId, right: NodeId) -> NodeId {
        self.linear(&[(left, 1), (right, -1)], 0)
    }

    /// The other factor of a product. Neither is negative unless the product is empty.
    pub fn exact_quotient(&mut self, product: NodeId, divisor: NodeId) -> Option<NodeId> {
        if let Some(divisor) = self.as_int(divisor).filter(|&divisor| divisor > 1) {
            let (terms, constant) = self.terms(product);
            let divides =
                terms.iter().map(|term| term.1).chain([constant]).all(|scale| scale % divisor == 0);
            let scaled: Vec<_> =
                terms.iter().map(|&(atom, scale)| (atom, scale / divisor)).collect();
            return (divides && self.cannot_wrap(&terms, constant))
                .then(|| self.linear(&scaled, constant / divisor));
        }
        let Node::Apply(Operation::Prim(Prim::Mul), factors) = self.node(product) else {
            return None;
        };
        let has_size = factors.iter().any(|&factor| matches!(self.node(factor), Node::Size(_)));
        (has_size && factors.contains(&divisor))
            .then(|| factors[usize::from(factors[0] == divisor)])
    }

    pub fn compare(&mut self, comparison: Comparison, left: NodeId, right: NodeId) -> NodeId {
        self.prim(Prim::Compare(comparison), &[left, right])
    }

    /// Lazy in its second operand.
    pub fn or(&mut self, first: NodeId, second: NodeId) -> NodeId {
        let yes = self.bool(true);
        self.choose(first, yes, second)
    }

    /// Lazy in its second operand.
    pub fn and(&mut self, first: NodeId, second: NodeId) -> NodeId {
        let no = self.bool(false);
        self.choose(first, second, no)
    }

    pub fn choose(&mut self, condition: NodeId, then: NodeId, otherwise: NodeId) -> NodeId {
        match (self.node(condition), self.as_bool(then), self.as_bool(otherwise)) {
            (Node::Bool(holds), ..) => {
                if *holds {
                    then
                } else {
                    otherwise
                }
            }
            (Node::Apply(Operation::Prim(Prim::Not), inner), ..) => {
                self.choose(inner[0], otherwise, then)
            }
            (_, Some(true), Some(false)) => condition,
            (_, Some(false), Some(true)) => self.prim(Prim::Not, &[condition]),
            _ if then == otherwise => self.then(condition, then),
            _ => self.intern(Node::If(condition, then, otherwise), self.ty(then)),
        }
    }

    pub fn then(&mut self, first: NodeId, value: NodeId) -> NodeId {
        if !self.traits(first).may_fail {
            return value;
        }
        self.intern(Node::Then(first, value), self.ty(value))
    }

    /// A wide value as a real. Any other stays as it is.
    pub fn narrow(&mut self, id: NodeId) -> NodeId {
        if self.ty(id) == Ty::Wide { self.apply(Operation::Narrow, &[id], Ty::Real) } else { id }
    }

    /// For a function whose result has the type of its operands, or is a bool or an int.
    pub fn prim(&mut self, prim: Prim, operands: &[NodeId]) -> NodeId {
        let ty = match prim {
            Prim::Compare(_) | Prim::IsNan | Prim::IsInf | Prim::Not => Ty::Bool,
            Prim::ToInt => Ty::Int,
            Prim::Uniform => Ty::Real,
            _ => self.ty(operands[0]),
        };
        self.apply(Operation::Prim(prim), operands, ty)
    }

    pub fn apply(&mut self, operation: Operation, operands: &[NodeId], ty: Ty) -> NodeId {
        let simpler = match (operation, operands) {
            (Operation::Accumulate, &[left, right]) => self.accumulate_simply(left, right),
            (Operation::Prim(prim), _) if self.ty(operands[0]) == Ty::Int => self
                .fold_ints(prim, operands, ty)
                .or_else(|| self.fold_unary(operation, operands[0], ty)),
            (Operation::Prim(Prim::Chain), &[gradient, slope]) => {
                self.chain_simply(gradient, slope)
            }
            (_, &[only]) => self.fold_unary(operation, only, ty),
            _ => None,
        };
        simpler.unwrap_or_else(|| self.intern(Node::Apply(operation, operands.to_vec()), ty))
    }

    fn fold_unary(&mut self, operation: Operation, operand: NodeId, ty: Ty) -> Option<NodeId> {
        Some(match (operation, self.node(operand).clone()) {
            (Operation::Narrow, Node::Float(bits)) => self.intern(Node::Float(bits), ty),
            (Operation::Narrow, load @ Node::Load(..)) => self.intern(load, ty),
            (Operation::Prim(Prim::ToFloat), load @ Node::Load(..))
                if (self.ty(operand), ty) == (Ty::Int, Ty::Real) =>
            {
                self.intern(load, ty)
            }
            (Operation::Prim(Prim::Neg), Node::Float(bits)) => {
                self.float(-f64::from_bits(bits), ty)
            }
            (Operation::Prim(Prim::Not), Node::Bool(value)) => self.bool(!value),
            (Operation::Prim(Prim::ToInt), Node::Bool(value)) => self.int(value.into()),
            (Operation::Prim(Prim::ToFloat), Node::Bool(value)) => {
                self.float(u8::from(value).into(), ty)
            }
            (Operation::Prim(Prim::Not | Prim::Neg), Node::Apply(inner, operands))
                if inner == operation =>
            {
                operands[0]
            }
            _ => return None,
        })
    }

    fn fold_ints(&mut self, prim: Prim, operands: &[NodeId], ty: Ty) -> Option<NodeId> {
        let (left, right) = (operands[0], *operands.last()?);
        Some(match (prim, self.as_int(left), self.as_int(right)) {
            (Prim::Add, ..) => self.linear(&[(left, 1), (right, 1)], 0),
            (Prim::Sub, ..) => self.subtract(left, right),
            (Prim::Neg, ..) => self.linear(&[(left, -1)], 0),
            (Prim::Mul, Some(scale), _) => self.linear(&[(right, scale)], 0),
            (Prim::Mul, _, Some(scale)) => self.linear(&[(left, scale)], 0),
            (Prim::Mul, ..) if left > right => self.prim(prim, &[right, left]),
            (Prim::FloorDiv, _, Some(1)) => left,
            (Prim::FloorDiv, Some(a), Some(b)) if b > 0 => self.int(a.div_euclid(b)),
            (Prim::Mod, Some(a), Some(b)) if b > 0 => self.int(a.rem_euclid(b)),
            // The prover reasons about a remainder through its quotient.
            (Prim::Mod, _, Some(1..)) => {
                self.prim(Prim::FloorDiv, operands);
                return None;
            }
            (Prim::BitAnd | Prim::BitOr | Prim::BitXor, Some(_), None) => {
                self.prim(prim, &[right, left])
            }
            (
                Prim::BitAnd | Prim::BitOr | Prim::BitXor | Prim::ShiftLeft | Prim::ShiftRight,
                _,
                Some(b),
            ) => {
                return self.bits_as_arithmetic(prim, left, b);
            }
            (Prim::Min, Some(a), Some(b)) => self.int(a.min(b)),
            (Prim::Min, _, Some(MAX_SIZE..)) if self.magnitude(left) <= MAX_SIZE as f64 => left,
            (Prim::Max, Some(a), Some(b)) => self.int(a.max(b)),
            // A larger one would be rounded twice on its way to float32.
            (Prim::ToFloat, Some(a), _) if ty == Ty::Wide || a.unsigned_abs() < 1 << 53 => {
                self.float(a as f64, ty)
            }
            (Prim::Compare(comparison), Some(a), Some(b)) => {
                self.bool(compare_ints(comparison, a, b))
            }
            _ => return None,
        })
    }

    /// The prover and the passes know what arithmetic does to an index.
    fn bits_as_arithmetic(&mut self, prim: Prim, value: NodeId, literal: i64) -> Option<NodeId> {
        let (prim, operand) = match (prim, literal) {
            _ if self.traits(value).loads => return None,
            (Prim::ShiftLeft, 0..=62) => (Prim::Mul, 1 << literal),
            (Prim::ShiftRight, 0..=62) => (Prim::FloorDiv, 1 << literal),
            (Prim::BitAnd, 1..) if literal & literal.checked_add(1)? == 0 => {
                (Prim::Mod, literal + 1)
            }
            (Prim::BitXor, -1) => return Some(self.linear(&[(value, -1)], -1)),
            (Prim::BitXor, 1) => {
                let parity = self.bits_as_arithmetic(Prim::BitAnd, value, 1)?;
                return Some(self.linear(&[(value, 1), (parity, -2)], 1));
            }
            _ => return None,
        };
        let operand = self.int(operand);
        Some(self.prim(prim, &[value, operand]))
    }

    /// Keeps the slope of a branch that a call's attributes rule out from being computed.
    fn chain_simply(&mut self, gradient: NodeId, slope: NodeId) -> Option<NodeId> {
        if self.is_zero(gradient) {
            return Some(gradient);
        }
        let Node::If(condition, then, otherwise) = *self.node(gradient) else { return None };
        (self.is_static(condition) && (self.is_zero(then) || self.is_zero(otherwise))).then(|| {
            let [then, otherwise] =
                [then, otherwise].map(|branch| self.prim(Prim::Chain, &[branch, slope]));
            self.choose(condition, then, otherwise)
        })
    }

    pub fn accumulate(&mut self, left: NodeId, right: NodeId) -> NodeId {
        self.apply(Operation::Accumulate, &[left, right], self.ty(left))
    }

    /// Merges updates that share a loop or a condition.
    fn accumulate_simply(&mut self, left: NodeId, right: NodeId) -> Option<NodeId> {
        if self.is_zero(left) || self.is_zero(right) {
            return Some(if self.is_zero(left) { right } else { left });
        }
        match (self.node(left).clone(), self.node(right).clone()) {
            (Node::If(condition, a, b), Node::If(other, c, d)) if condition == other => {
                let (then, otherwise) = (self.accumulate(a, c), self.accumulate(b, d));
                Some(self.choose(condition, then, otherwise))
            }
            (
                Node::Reduce { fold: Fold::Sum, var, term, origin },
                Node::Reduce { fold: Fold::Sum, var: other, term: more, origin: also },
            ) if var == other && origin == also && origin == Origin::ANY_ORDER => {
                let term = self.accumulate(term, more);
                Some(self.reduce(Fold::Sum, var, term, origin))
            }
            _ if self.ty(left) == Ty::Int => Some(self.prim(Prim::Add, &[left, right])),
            _ => None,
        }
    }
}

pub fn compare_ints(comparison: Comparison, a: i64, b: i64) -> bool {
    match comparison {
        Comparison::Less => a < b,
        Comparison::LessEqual => a <= b,
        Comparison::Greater => a > b,
        Comparison::GreaterEqual => a >= b,
        Comparison::Equal => a == b,
        Comparison::NotEqual => a != b,
    }
}
