//! The kinds of node, and the types of their values.

use opsmith_signature::{ArgId, ReturnId, SizeId, id};
use opsmith_spec::model::Prim;

use super::Traits;

id!(NodeId);
id!(Var);
id!(BufferId);
id!(
    /// Names one loop of a reduction of the formula, however its indices are later replaced.
    Origin
);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Ty {
    Bool,
    Int,
    /// float64, for what depends only on attributes, sizes and literals.
    Wide,
    /// The compute type.
    Real,
    /// A real with its reciprocal.
    Divisor,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Node {
    Bool(bool),
    Int(i64),
    /// The bits of a float64.
    Float(u64),
    Size(SizeId),
    Attr(ArgId),
    IsNone(ArgId),
    IsChoice(ArgId, usize),
    Wanted(ReturnId),
    /// The length of the tile.
    Rows,
    /// The elements of the whole batch.
    BatchSize,
    Index(Var),
    /// Scaled integers plus a constant, with the terms in order.
    Linear(Vec<(NodeId, i64)>, i64),
    Apply(Operation, Vec<NodeId>),
    /// Fails if a subscript is out of range. As a real, it converts an integer or a wide element.
    Load(BufferId, Vec<NodeId>),
    /// Lazy in both branches.
    If(NodeId, NodeId, NodeId),
    Reduce {
        fold: Fold,
        var: Var,
        term: NodeId,
        origin: Origin,
    },
    /// Fails as a subscript of that tensor would.
    Check {
        tensor: String,
        axis: usize,
        value: NodeId,
        size: NodeId,
    },
    /// Evaluates the first for its errors, and gives the second.
    Then(NodeId, NodeId),
    /// Fills a buffer before the loops that it does not depend on.
    Table {
        buffer: BufferId,
        vars: Vec<Var>,
        element: NodeId,
    },
    /// An element of a table.
    At(NodeId, Vec<NodeId>),
    /// Evaluates its operand, and gives 0. If that fails, it gives a number that stands for the error.
    Attempt(NodeId),
    /// Gives `value`, and stores it too if the buffer exists in this call.
    Keep {
        buffer: BufferId,
        subscripts: Vec<NodeId>,
        value: NodeId,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operation {
    Prim(Prim),
    MulAdd,
    /// A product that a sum may fuse with its add.
    Product,
    /// An add of a scatter, which may be regrouped and may drop zeros.
    Accumulate,
    /// From wide to real.
    Narrow,
    Divisor,
    /// A real over a divisor.
    DivideBy,
    /// Raises the error of an attempt, if it had one.
    Raise,
    /// The offset of a row in a batched argument.
    Offset(BufferId),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Fold {
    Sum,
    Prod,
    Max,
    Min,
}

impl Origin {
    /// For a reduction whose order cannot show: a maximum, or a scatter's sum, which is computed in one place.
    pub const ANY_ORDER: Self = Self(0);
}

impl Node {
    pub fn is_literal(&self) -> bool {
        matches!(self, Self::Bool(_) | Self::Int(_) | Self::Float(_))
    }

    pub fn operands(&self) -> Vec<NodeId> {
        let mut operands = Vec::new();
        self.clone().for_each_operand(|id| operands.push(*id));
        operands
    }

    /// In the order of evaluation.
    pub fn for_each_operand(&mut self, visit: impl FnMut(&mut NodeId)) {
        match self {
            Self::Linear(terms, _) => terms.iter_mut().map(|term| &mut term.0).for_each(visit),
            Self::Apply(_, operands) | Self::Load(_, operands) => {
                operands.iter_mut().for_each(visit)
            }
            Self::If(condition, then, otherwise) => {
                [condition, then, otherwise].into_iter().for_each(visit)
            }
            Self::Reduce { term: only, .. }
            | Self::Attempt(only)
            | Self::Table { element: only, .. } => {
                [only].into_iter().for_each(visit);
            }
            Self::Check { value: first, size: second, .. } | Self::Then(first, second) => {
                [first, second].into_iter().for_each(visit);
            }
            Self::At(table, subscripts) => [table].into_iter().chain(subscripts).for_each(visit),
            Self::Keep { subscripts, value, .. } => {
                subscripts.iter_mut().chain([value]).for_each(visit)
            }
            _ => {}
        }
    }

    /// The variables of the loops that the node itself runs.
    pub fn binders(&self) -> &[Var] {
        match self {
            Self::Reduce { var, .. } => std::slice::from_ref(var),
            Self::Table { vars, .. } => vars,
            _ => &[],
        }
    }

    pub(super) fn own_traits(&self, ty: Ty) -> Traits {
        let divides =
            matches!(self, Self::Apply(Operation::Prim(Prim::FloorDiv | Prim::Mod | Prim::Pow), _));
        let reduces = !self.binders().is_empty();
        Traits {
            loads: matches!(self, Self::Load(..) | Self::At(..)),
            may_fail: matches!(
                self,
                Self::Load(..) | Self::Check { .. } | Self::Apply(Operation::Raise, _)
            ) || (divides && ty == Ty::Int),
            reduces,
            is_heavy: reduces
                || matches!(self, Self::Apply(operation, _) if operation.weight(ty) >= 4.0),
            is_tiled: matches!(self, Self::Rows),
            is_real: ty == Ty::Real,
            has_cases: matches!(self, Self::If(..) | Self::Check { .. })
                || (divides && ty == Ty::Int),
        }
    }
}

impl Operation {
    /// Roughly how many simple instructions it takes.
    pub fn weight(self, ty: Ty) -> f64 {
        let Self::Prim(prim) = self else { return if self == Self::Divisor { 8.0 } else { 1.0 } };
        match prim {
            _ if ty == Ty::Wide => 0.0,
            Prim::Min | Prim::Max | Prim::Chain | Prim::Sign => 2.0,
            Prim::Cast(_) => 3.0,
            Prim::Div | Prim::Sqrt => 8.0,
            Prim::Rsqrt | Prim::Exp => 12.0,
            Prim::FloorDiv | Prim::Mod | Prim::Expm1 | Prim::Log | Prim::Log2 | Prim::Sigmoid => {
                20.0
            }
            Prim::Log1p | Prim::Sin | Prim::Cos | Prim::Tanh | Prim::Erf | Prim::Atan => 25.0,
            Prim::Tan
            | Prim::Atan2
            | Prim::Erfc
            | Prim::Softplus
            | Prim::LogAddExp
            | Prim::Pow
            | Prim::Uniform => 40.0,
            _ => 1.0,
        }
    }
}

impl Fold {
    /// What a reduction with no terms gives.
    pub fn identity(self, ty: Ty) -> Node {
        let (int, float) = match self {
            Self::Sum => (0, 0.0),
            Self::Prod => (1, 1.0),
            Self::Max => (i64::MIN, f64::NEG_INFINITY),
            Self::Min => (i64::MAX, f64::INFINITY),
        };
        if ty == Ty::Int { Node::Int(int) } else { Node::Float(float.to_bits()) }
    }

    /// The function that combines two terms.
    pub fn prim(self) -> Prim {
        match self {
            Self::Sum => Prim::Add,
            Self::Prod => Prim::Mul,
            Self::Max => Prim::Max,
            Self::Min => Prim::Min,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Sum => "sum",
            Self::Prod => "prod",
            Self::Max => "max",
            Self::Min => "min",
        }
    }
}
