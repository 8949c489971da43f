//! What a caller must know of an op: its types and shape rules, as data.
//!
//! The front end builds a [`Signature`], an op library carries it as JSON, and the runtime binds
//! calls against it. The JSON is part of the frozen ABI. A new field must have a default, and be left
//! out at that value: an older runtime refuses an unknown field, since it could not honour it.

mod dtype;
mod rule;

pub use dtype::DType;
pub use rule::{Comparison, Condition, Rule, RuleOp, Solve};

use serde::{Deserialize, Serialize};

/// The most axes that a tensor may have, batch and core together.
pub const MAX_RANK: usize = 32;

/// The largest size that a call may bind. Range proofs rely on it to rule out wrapping.
pub const MAX_SIZE: i64 = 1 << 48;

/// Declares a typed position in a list.
#[macro_export]
macro_rules! id {
    ($(#[$attribute:meta])* $name:ident) => {
        $(#[$attribute])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub usize);
    };
}

id!(
    #[derive(Serialize, Deserialize)]
    ArgId
);
id!(
    #[derive(Serialize, Deserialize)]
    ReturnId
);
id!(
    #[derive(Serialize, Deserialize)]
    SizeId
);
id!(
    #[derive(Serialize, Deserialize)]
    TypeVarId
);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Signature {
    pub name: String,
    pub doc: Option<String>,
    pub type_vars: Vec<TypeVar>,
    /// The size names, by [`SizeId`]. An `int` attribute in an axis is not one of them.
    pub sizes: Vec<String>,
    pub args: Vec<Arg>,
    pub returns: Vec<Return>,
    /// How to find the sizes, in order. A step is skipped if its argument is None or its size is
    /// already known. Afterwards every axis of every argument is checked.
    pub solve: Vec<Solve>,
    pub requires: Vec<Condition>,
    /// How often the op can be differentiated.
    pub grad_order: u8,
    /// Set once gradients are linked, if `grad_order` is above 0 and there is something to differentiate.
    pub gradient: Option<Gradient>,
    pub inplace: Vec<(ReturnId, ArgId)>,
    pub unified: bool,
    pub skip_transform: Vec<ArgId>,
    /// Whether a bound call can still fail, as on a subscript out of range. Only the back end can rule it out.
    pub may_fail: bool,
    /// Whether the formula reads `batch_index`, so that a call on part of a batch must say which part.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub reads_batch_index: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TypeVar {
    pub name: String,
    /// All floats or all integers, in the order written.
    pub dtypes: Vec<DType>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Arg {
    pub name: String,
    pub ty: ArgType,
    /// Whether None is accepted.
    pub optional: bool,
    pub default: Option<Constant>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum ArgType {
    Tensor(TensorType),
    Int,
    Float,
    Bool,
    Literal(Vec<String>),
    /// `dtype[Q]`, which binds the variable. Its value is a position among the variable's dtypes.
    DType(TypeVarId),
}

/// A default value. A float is kept as its bits, since JSON has no infinity.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Constant {
    None,
    Bool(bool),
    Int(i64),
    FloatBits(u64),
    /// A position among the argument's `Literal` strings, or among the dtypes that it may name.
    Choice(usize),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TensorType {
    pub element: Element,
    /// Whether `...` comes first.
    pub batched: bool,
    /// The core axes.
    pub axes: Vec<Rule>,
    /// The core axes written `(groups, per)`, each with its factors. `axes` holds their product.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub groups: Vec<(usize, Vec<Rule>)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Element {
    Var(TypeVarId),
    Fixed(DType),
    /// `float`: the call's compute type.
    Compute,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Return {
    pub name: String,
    /// For `like(x)`, a copy of the type of `x`. For an axis `k <= n`, it holds the bound `n`.
    pub ty: TensorType,
    pub like: Option<ArgId>,
    /// The core axes written `k <= n`, each with the name `k`.
    pub found_axes: Vec<(usize, String)>,
    /// For `T[n] if cond else None`. Where it is false the return is None, its axes are not
    /// computed, and its `inplace` pair is skipped. It reads only attributes and `is None`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub condition: Option<Condition>,
}

/// How to call the op that computes this op's gradient.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Gradient {
    /// An op of the same library.
    pub op: String,
    /// Where each of its arguments comes from.
    pub args: Vec<GradientSource>,
    /// For each of its returns, the argument whose gradient it is.
    pub returns: Vec<ArgId>,
    /// False for a spec's `backward`, which need not be a true derivative.
    pub derived: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum GradientSource {
    Arg(ArgId),
    Return(ReturnId),
    /// The gradient of a return. If there is none, an optional argument gets None, and any other zeros.
    Upstream(ReturnId),
}

impl Signature {
    /// Whether any tensor has batch axes.
    pub fn is_batched(&self) -> bool {
        self.args.iter().filter_map(Arg::tensor).any(|ty| ty.batched)
    }

    /// Whether users see the op. The others are helpers and derived gradients.
    pub fn is_exported(&self) -> bool {
        !self.name.starts_with('_')
    }

    /// What a `Literal` or `dtype` attribute may be, by position. Other arguments have no choices.
    pub fn choices<'a>(&'a self, arg: &'a Arg) -> impl Iterator<Item = &'a str> + Clone {
        let (texts, dtypes): (&[String], &[DType]) = match &arg.ty {
            ArgType::Literal(texts) => (texts, &[]),
            ArgType::DType(var) => (&[], &self.type_vars[var.0].dtypes),
            _ => (&[], &[]),
        };
        texts.iter().map(String::as_str).chain(dtypes.iter().map(|dtype| dtype.name()))
    }

    /// Whether some calls leave the return out.
    pub fn may_be_none(&self, result: &Return) -> bool {
        result.condition.is_some() || result.like.is_some_and(|arg| self.args[arg.0].optional)
    }

    /// Whether the return adds up over the batch, or over the part that a `like` argument lacks.
    pub fn is_summed(&self, result: &Return) -> bool {
        result.like.is_some() || (self.is_batched() && !result.ty.batched)
    }

    pub fn is_float(&self, element: Element) -> bool {
        match element {
            Element::Var(var) => self.type_vars[var.0].dtypes[0].is_float(),
            Element::Fixed(dtype) => dtype.is_float(),
            Element::Compute => true,
        }
    }
}

impl TypeVar {
    /// What it stands for in a call where no argument binds it.
    pub fn unbound_dtype(&self) -> DType {
        let is_widest = |dtype: &&DType| matches!(dtype, DType::Float64 | DType::Int64);
        *self.dtypes.iter().find(is_widest).unwrap_or(&self.dtypes[0])
    }
}

impl TensorType {
    /// The parts of a core axis: its factors if it is grouped, and else the axis itself.
    pub fn parts_of(&self, axis: usize) -> &[Rule] {
        let group = self.groups.iter().find(|(grouped, _)| *grouped == axis);
        group.map_or(&self.axes[axis..=axis], |(_, factors)| factors)
    }

    /// The axes that a formula's subscripts run over.
    pub fn parts(&self) -> impl Iterator<Item = &Rule> {
        (0..self.axes.len()).flat_map(|axis| self.parts_of(axis))
    }
}

impl Arg {
    pub fn tensor(&self) -> Option<&TensorType> {
        match &self.ty {
            ArgType::Tensor(ty) => Some(ty),
            _ => None,
        }
    }
}
