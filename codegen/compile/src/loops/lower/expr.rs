//! Lowers expressions. What changes a float's bits (fusing, reciprocals, float64) is settled here, once for
//! each local, so that every read of it agrees.

use opsmith_signature::{ArgId, Comparison, Element};
use opsmith_spec::model::{Expr, ExprKind, Prim, Scalar, Tensor};

use super::exact::address;
use super::{Lowering, MOST_NODES};
use crate::loops::graph::{BufferId, Graph, Node, NodeId, Operation, Ty};

/// Powers up to this are multiplied out, which stays within the error allowed to `**`.
const SMALL_POWER: f64 = 6.0;

impl Lowering<'_> {
    pub(super) fn expr(&mut self, expr: &Expr) -> NodeId {
        if let Some(&done) = self.lowered.get(&address(expr)) {
            return done;
        }
        let ty = if expr.ty == Scalar::Float { Ty::Wide } else { super::ty_of(expr.ty) };
        let result = match &*expr.kind {
            _ if self.program.graph.len() >= MOST_NODES => self.graph().zero(ty),
            ExprKind::Bool(value) => self.graph().bool(*value),
            ExprKind::Int(value) => self.graph().int(*value),
            ExprKind::Float(value) => self.graph().float(*value, ty),
            ExprKind::Size(size) => self.graph().intern(Node::Size(*size), ty),
            ExprKind::Attr(arg) => self.graph().intern(Node::Attr(*arg), ty),
            ExprKind::IsNone(arg) => self.graph().intern(Node::IsNone(*arg), ty),
            ExprKind::IsChoice(arg, choice) => {
                self.graph().intern(Node::IsChoice(*arg, *choice), ty)
            }
            ExprKind::BatchIndex => self.batch_index(),
            ExprKind::Index(index) => self.indices[index],
            ExprKind::Named(value, name) => {
                let value = self.expr(value);
                name.iter().for_each(|name| self.graph().suggest_name(value, name));
                value
            }
            ExprKind::Read(tensor, subscripts) => {
                let subscripts = subscripts.iter().map(|subscript| self.expr(subscript)).collect();
                match tensor {
                    Tensor::Arg(arg) => self.read_buffer(BufferId(arg.0), subscripts),
                    Tensor::Local(local) => self.read_local(*local, subscripts),
                }
            }
            ExprKind::If { condition, then, otherwise } => {
                let condition = self.expr(condition);
                let mut branches = [self.expr(then), self.expr(otherwise)];
                let is_static = self.program.graph.is_static(condition);
                self.match_widths(&mut branches, is_static);
                self.graph().choose(condition, branches[0], branches[1])
            }
            ExprKind::Apply(prim, operands) => self.apply(expr, *prim, operands),
            ExprKind::Reduce { reduction, clauses, term } => {
                self.reduce(expr, *reduction, clauses, term)
            }
        };
        self.lowered.insert(address(expr), result);
        result
    }

    /// Floats stay wide only if all of them are, and `may_stay_wide`.
    pub(super) fn match_widths(&mut self, operands: &mut [NodeId], may_stay_wide: bool) {
        if !may_stay_wide
            || operands.iter().any(|&operand| self.program.graph.ty(operand) == Ty::Real)
        {
            operands.iter_mut().for_each(|operand| *operand = self.program.graph.narrow(*operand));
        }
    }

    fn apply(&mut self, expr: &Expr, prim: Prim, operands: &[Expr]) -> NodeId {
        if let (Prim::Add | Prim::Sub, Scalar::Float) = (prim, expr.ty)
            && let Some(fused) = self.fuse(prim == Prim::Sub, &operands[0], &operands[1])
        {
            return fused;
        }
        let mut values: Vec<NodeId> = operands.iter().map(|operand| self.expr(operand)).collect();
        self.match_widths(&mut values, true);
        let graph = &mut self.program.graph;
        match (prim, &values[..]) {
            (Prim::StopGradient, _) => values[0],
            (Prim::ToFloat, _) => self.as_float(values[0]),
            (Prim::Min | Prim::Max, [first, rest @ ..]) => {
                rest.iter().fold(*first, |best, &next| graph.prim(prim, &[best, next]))
            }
            (Prim::Clamp, &[value, low, high]) => {
                let raised = graph.prim(Prim::Max, &[value, low]);
                graph.prim(Prim::Min, &[raised, high])
            }
            (Prim::Cast(element), &[value]) => self.cast(value, element),
            (Prim::Sigmoid, &[value]) => sigmoid(graph, value),
            (Prim::Div, &[top, bottom]) => self.divide(top, bottom, self.exact.contains(expr)),
            (Prim::Pow, &[base, exponent]) => {
                self.power(base, exponent).unwrap_or_else(|| self.graph().prim(prim, &values))
            }
            _ => graph.prim(prim, &values),
        }
    }

    fn cast(&mut self, value: NodeId, element: Element) -> NodeId {
        let (is_float, graph) = (self.program.signature.is_float(element), &mut self.program.graph);
        if element == Element::Compute {
            return graph.narrow(value);
        }
        if is_float || graph.ty(value) == Ty::Int {
            return graph.prim(Prim::Cast(element), &[value]);
        }
        let steps = [Prim::Round, Prim::ToInt, Prim::Cast(element)];
        let whole = steps.into_iter().fold(value, |value, prim| graph.prim(prim, &[value]));
        self.as_float(whole)
    }

    /// From the two arguments that [`crate::ports::unfolded`] adds.
    fn batch_index(&mut self) -> NodeId {
        let (first, row) = (self.program.signature.args.len() - 1, self.program.batch);
        let given = self.program.load(BufferId(first), Vec::new());
        let graph = &mut self.program.graph;
        let (is_none, zero) = (graph.intern(Node::IsNone(ArgId(first)), Ty::Bool), graph.int(0));
        let row = graph.index(row.expect("only an op with a batch numbers it"));
        let offset = graph.apply(Operation::Offset(BufferId(first - 1)), &[row], Ty::Int);
        let start = graph.choose(is_none, zero, given);
        graph.prim(Prim::Add, &[start, offset])
    }

    pub(super) fn as_float(&mut self, value: NodeId) -> NodeId {
        let ty = if self.program.graph.is_static(value) { Ty::Wide } else { Ty::Real };
        self.graph().apply(Operation::Prim(Prim::ToFloat), &[value], ty)
    }

    /// The two reals of a product that is written in place, and so may be fused with an add.
    pub(super) fn factors(&mut self, expr: &Expr) -> Option<[NodeId; 2]> {
        let ExprKind::Apply(Prim::Mul | Prim::Pow, _) = &*expr.kind else { return None };
        let product = self.expr(expr);
        let graph = &self.program.graph;
        match graph.node(product) {
            // `x ** 1` lowers to `x`, which may be a named product.
            _ if expr
                .children()
                .first()
                .is_some_and(|base| self.lowered.get(&address(base)) == Some(&product)) =>
            {
                None
            }
            Node::Apply(Operation::Prim(Prim::Mul), factors) if graph.ty(product) == Ty::Real => {
                Some([factors[0], factors[1]])
            }
            _ => None,
        }
    }

    fn fuse(&mut self, subtracts: bool, left: &Expr, right: &Expr) -> Option<NodeId> {
        let (mut operands, negated) = match (self.factors(left), self.factors(right)) {
            (_, Some([a, b])) => ([a, b, self.expr(left)], 0),
            (Some([a, b]), None) => ([a, b, self.expr(right)], 2),
            (None, None) => return None,
        };
        self.match_widths(&mut operands, false);
        if subtracts {
            operands[negated] = self.graph().prim(Prim::Neg, &[operands[negated]]);
        }
        Some(self.graph().apply(Operation::MulAdd, &operands, Ty::Real))
    }

    pub(super) fn divide(&mut self, top: NodeId, bottom: NodeId, is_exact: bool) -> NodeId {
        let graph = &self.program.graph;
        let has_core_axes = self
            .program
            .buffers
            .iter()
            .any(|buffer| buffer.shape.len() > usize::from(buffer.batched));
        let mut loops = graph.free(top).difference(graph.free(bottom));
        let is_invariant = loops.any(|&var| Some(var) != self.program.batch || !has_core_axes);
        if is_exact || !is_invariant || graph.ty(top) != Ty::Real {
            return self.graph().prim(Prim::Div, &[top, bottom]);
        }
        let divisor = self.graph().apply(Operation::Divisor, &[bottom], Ty::Divisor);
        self.graph().apply(Operation::DivideBy, &[top, divisor], Ty::Real)
    }

    /// A cheaper form of a power with a literal exponent.
    fn power(&mut self, base: NodeId, exponent: NodeId) -> Option<NodeId> {
        let graph = &mut self.program.graph;
        let ty = graph.ty(base);
        let exponent = match graph.node(exponent) {
            Node::Float(bits) => f64::from_bits(*bits),
            Node::Int(value) if *value > 0 => *value as f64,
            _ => return None,
        };
        if exponent.abs() == 0.5 {
            // Unlike a root, a power is positive at -0 and at -inf.
            let [zero, lowest] = [0.0, f64::NEG_INFINITY].map(|value| graph.float(value, ty));
            let at_lowest = graph.float(f64::INFINITY.powf(exponent), ty);
            let unsigned = graph.prim(Prim::Add, &[base, zero]);
            let root =
                graph.prim(if exponent > 0.0 { Prim::Sqrt } else { Prim::Rsqrt }, &[unsigned]);
            let is_lowest = graph.compare(Comparison::Equal, base, lowest);
            return Some(graph.choose(is_lowest, at_lowest, root));
        }
        if exponent.fract() != 0.0
            || exponent == 0.0
            || !(-SMALL_POWER / 2.0..=SMALL_POWER).contains(&exponent)
        {
            return None;
        }
        let mut factor = base;
        if exponent < 0.0 {
            let one = graph.float(1.0, ty);
            factor = graph.prim(Prim::Div, &[one, base]);
        }
        let mut powers = vec![factor];
        for count in 2..=exponent.abs() as usize {
            powers.push(
                graph.prim(Prim::Mul, &[powers[count.div_ceil(2) - 1], powers[count / 2 - 1]]),
            );
        }
        powers.pop()
    }
}

/// Written out, so that it shares `exp(-x)` with its slope. Where that overflows, the result is subnormal.
fn sigmoid(graph: &mut Graph, value: NodeId) -> NodeId {
    let one = graph.float(1.0, graph.ty(value));
    let exponent = graph.prim(Prim::Neg, &[value]);
    let odds = graph.prim(Prim::Exp, &[exponent]);
    let total = graph.prim(Prim::Add, &[one, odds]);
    graph.prim(Prim::Div, &[one, total])
}
