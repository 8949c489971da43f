use std::sync::Arc;

use opsmith_signature::{ArgId, Comparison, Element, RuleOp, SizeId};

use super::{IndexId, LocalId, Span};

/// The type of a value in a formula, from narrowest to widest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Scalar {
    Bool,
    Int,
    Float,
}

/// A typed expression. Every conversion is explicit, and a clone is cheap.
#[derive(Clone, Debug)]
pub struct Expr {
    pub kind: Arc<ExprKind>,
    pub ty: Scalar,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum ExprKind {
    Bool(bool),
    Int(i64),
    Float(f64),
    Size(SizeId),
    /// An `int`, `float` or `bool` attribute.
    Attr(ArgId),
    Index(IndexId),
    /// The row-major place of the batch element in the whole batch.
    BatchIndex,
    IsNone(ArgId),
    /// Whether a `Literal` or `dtype` attribute holds its choice at this position.
    IsChoice(ArgId, usize),
    /// One integer subscript for each core axis, and for each part of a grouped one.
    Read(Tensor, Vec<Expr>),
    /// Evaluates every operand.
    Apply(Prim, Vec<Expr>),
    /// Lazy. `a and b` is `b if a else False`, and `a or b` is `True if a else b`.
    If {
        condition: Expr,
        then: Expr,
        otherwise: Expr,
    },
    /// The term is `Bool` for `Any` and `All`, `Float` for `Mean` and `LogSumExp`, and else `Int` or `Float`.
    Reduce {
        reduction: Reduction,
        clauses: Vec<Clause>,
        term: Expr,
    },
    /// A value that its uses share: an argument or local of an inlined op, or one that a
    /// `for name in [value]` names. No multiply is fused with an add across it.
    Named(Expr, Option<Arc<str>>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Tensor {
    Arg(ArgId),
    Local(LocalId),
}

#[derive(Clone, Debug)]
pub enum Clause {
    For { index: IndexId, start: Expr, stop: Expr },
    If(Expr),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Reduction {
    Sum,
    Prod,
    Max,
    Min,
    Mean,
    LogSumExp,
    ArgMax,
    ArgMin,
    Any,
    All,
}

/// An operator or built-in function. All operands of one application have the same type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Prim {
    // Ints give an int, and floats a float.
    Add,
    Sub,
    Mul,
    FloorDiv,
    Mod,
    Pow,
    Neg,
    Abs,
    Sign,
    /// Two or more operands, since ties share the gradient evenly.
    Min,
    Max,
    /// `clamp(x, low, high)` is `min(max(x, low), high)`.
    Clamp,
    /// Rounds and saturates to a dtype. An int has an integer dtype. A float may have one too, and
    /// then gives `float(cast(int(round(x))))`.
    Cast(Element),
    // Ints give an int. `~x` is `x ^ -1`.
    BitAnd,
    BitOr,
    BitXor,
    /// A count outside 0 to 63 shifts everything out.
    ShiftLeft,
    /// Shifts in the sign.
    ShiftRight,
    /// From a seed and a counter, the top 24 bits of a word of Philox4x32-10, as a float in [0, 1).
    /// The seed is the key, `counter >> 2` the block's counter, and `counter & 3` the word.
    Uniform,
    // Floats give a float.
    Div,
    Sqrt,
    Rsqrt,
    Exp,
    Expm1,
    Log,
    Log2,
    Log1p,
    Sin,
    Cos,
    Tan,
    Tanh,
    Atan,
    Atan2,
    Erf,
    Erfc,
    Sigmoid,
    Softplus,
    LogAddExp,
    Floor,
    Ceil,
    Round,
    StopGradient,
    Chain,
    // These give a bool.
    /// Of ints or floats.
    Compare(Comparison),
    IsNan,
    IsInf,
    Not,
    /// From a bool or a float.
    ToInt,
    /// From a bool or an int.
    ToFloat,
}

impl Reduction {
    /// The result where there are no terms of type `ty`.
    pub(crate) fn empty(self, ty: Scalar, span: Span) -> Expr {
        let (int, float) = match self {
            Self::Any | Self::All => {
                return Expr::new(ExprKind::Bool(self == Self::All), Scalar::Bool, span);
            }
            Self::ArgMax | Self::ArgMin => return Expr::new(ExprKind::Int(-1), Scalar::Int, span),
            Self::Sum => (0, 0.0),
            Self::Prod => (1, 1.0),
            Self::Max | Self::LogSumExp => (i64::MIN, f64::NEG_INFINITY),
            Self::Min => (i64::MAX, f64::INFINITY),
            Self::Mean => (0, f64::NAN),
        };
        let kind = if ty == Scalar::Float { ExprKind::Float(float) } else { ExprKind::Int(int) };
        Expr::new(kind, ty, span)
    }
}

impl Prim {
    /// The function of an operator in a checked axis.
    pub fn in_axis(operator: RuleOp) -> Self {
        match operator {
            RuleOp::Add => Self::Add,
            RuleOp::Sub => Self::Sub,
            RuleOp::Mul => Self::Mul,
            RuleOp::FloorDiv => Self::FloorDiv,
            RuleOp::Mod => Self::Mod,
            RuleOp::Min => Self::Min,
            RuleOp::Max => Self::Max,
            _ => unreachable!("a checked axis has no {operator:?}"),
        }
    }
}

impl Expr {
    pub fn new(kind: ExprKind, ty: Scalar, span: Span) -> Self {
        Self { kind: Arc::new(kind), ty, span }
    }

    /// An application. A sign, a `not` or a conversion of a literal is a literal, since it prints as one.
    pub(crate) fn applied(prim: Prim, operands: Vec<Self>, ty: Scalar, span: Span) -> Self {
        let kind = match (prim, operands.first().map(|operand| &*operand.kind)) {
            (Prim::Not, Some(ExprKind::Bool(flag))) => ExprKind::Bool(!flag),
            (Prim::Neg, Some(ExprKind::Int(number))) => ExprKind::Int(number.wrapping_neg()),
            (Prim::Neg, Some(ExprKind::Float(number))) => ExprKind::Float(-number),
            (Prim::ToInt, Some(ExprKind::Bool(flag))) => ExprKind::Int(i64::from(*flag)),
            (Prim::ToFloat, Some(ExprKind::Bool(flag))) => ExprKind::Float(f64::from(*flag)),
            (Prim::ToFloat, Some(ExprKind::Int(number))) => ExprKind::Float(*number as f64),
            _ => ExprKind::Apply(prim, operands),
        };
        Self::new(kind, ty, span)
    }

    /// The direct subexpressions, in the order of evaluation.
    pub fn children(&self) -> Vec<&Expr> {
        match &*self.kind {
            ExprKind::Read(_, operands) | ExprKind::Apply(_, operands) => operands.iter().collect(),
            ExprKind::If { condition, then, otherwise } => vec![condition, then, otherwise],
            ExprKind::Reduce { clauses, term, .. } => {
                clauses.iter().flat_map(Clause::exprs).chain([term]).collect()
            }
            ExprKind::Named(value, _) => vec![value],
            _ => Vec::new(),
        }
    }
}

impl Clause {
    pub fn exprs(&self) -> Vec<&Expr> {
        match self {
            Self::For { start, stop, .. } => vec![start, stop],
            Self::If(condition) => vec![condition],
        }
    }
}
