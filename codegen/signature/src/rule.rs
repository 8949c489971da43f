//! Shape rules: expressions in sizes and attributes, which need no tensor data.

use serde::{Deserialize, Serialize};

use crate::{ArgId, SizeId};

/// An axis, or a `requires` condition. It means what it means in Python, but overflow is an error.
///
/// An axis uses only `Int`, `Size`, `Attr`, `Neg`, and `Add Sub Mul FloorDiv Mod Min Max`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Rule {
    Bool(bool),
    Int(i64),
    FloatBits(u64),
    Size(SizeId),
    Attr(ArgId),
    IsNone(ArgId),
    /// Whether a `Literal` attribute holds its string at this position.
    IsChoice(ArgId, usize),
    Neg(Box<Rule>),
    Not(Box<Rule>),
    Binary(RuleOp, Box<Rule>, Box<Rule>),
    Compare(Comparison, Box<Rule>, Box<Rule>),
    /// A condition, the value if it holds, and the value if not.
    If(Box<Rule>, Box<Rule>, Box<Rule>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum RuleOp {
    Add,
    Sub,
    Mul,
    Div,
    FloorDiv,
    Mod,
    Pow,
    Min,
    Max,
    And,
    Or,
    // Of integers. As in a formula, a shift neither overflows nor fails.
    BitAnd,
    BitOr,
    BitXor,
    ShiftLeft,
    ShiftRight,
}

impl RuleOp {
    pub fn is_allowed_in_axis(self) -> bool {
        use RuleOp::{Add, FloorDiv, Max, Min, Mod, Mul, Sub};
        matches!(self, Add | Sub | Mul | FloorDiv | Mod | Min | Max)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Comparison {
    Less,
    LessEqual,
    Greater,
    GreaterEqual,
    Equal,
    NotEqual,
}

/// Finds `size` from a core axis of `arg`, whose length is `scale * size + offset`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Solve {
    pub size: SizeId,
    pub arg: ArgId,
    pub axis: usize,
    pub scale: Rule,
    pub offset: Rule,
}

/// One entry of `requires`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Condition {
    pub rule: Rule,
    /// As the user wrote it, for the error.
    pub text: String,
}

impl Comparison {
    /// The one that holds of two integers just when this one does not.
    pub fn opposite(self) -> Self {
        match self {
            Self::Less => Self::GreaterEqual,
            Self::LessEqual => Self::Greater,
            Self::Greater => Self::LessEqual,
            Self::GreaterEqual => Self::Less,
            Self::Equal => Self::NotEqual,
            Self::NotEqual => Self::Equal,
        }
    }
}
