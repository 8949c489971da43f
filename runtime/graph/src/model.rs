//! A graph as data: what Python hands over, and what a saved file holds. See `docs/graphs.md`.

use opsmith_signature::DType;
use serde::{Deserialize, Serialize};

use crate::error::fail;
use crate::{ErrorKind, Result};

/// Names a value. Each is defined once in a graph.
pub type Id = u32;

/// How deeply branches and loops may nest. It bounds every recursion over a graph.
pub const DEEPEST_BLOCK: usize = 100;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Graph {
    pub inputs: Vec<Input>,
    pub nodes: Vec<Node>,
    pub outputs: Vec<Output>,
    #[serde(default)]
    pub writes: Vec<Write>,
}

/// A tensor has `dtype` and `shape`, and a number has `number`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Input {
    pub id: Id,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dtype: Option<DType>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shape: Option<Vec<Axis>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub number: Option<NumberType>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Axis {
    Fixed(u64),
    /// Any length, but the same wherever the name stands.
    Named(String),
    Any,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum NumberType {
    Bool,
    Int,
    Float,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Output {
    pub value: Operand,
    /// Whether Python gets a NumPy scalar for a tensor with no axes.
    #[serde(default)]
    pub scalar: bool,
}

/// What the input at a position holds after a run.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Write {
    pub input: usize,
    pub value: Id,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Node {
    #[serde(flatten)]
    pub op: Operation,
    #[serde(default)]
    pub args: Vec<Operand>,
    #[serde(default)]
    pub out: Vec<Id>,
    /// Whatever lets the graph's maker find the node, if it fails.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tag: Option<u64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(untagged, expecting = "an id, null or a constant")]
pub enum Operand {
    Value(Id),
    Constant(Constant),
    None,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Constant {
    Bool(bool),
    Int(i64),
    /// As text, since JSON has no infinity.
    Float(String),
    Text(String),
}

/// Serde refuses unknown fields only in variants that have braces.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "op", rename_all = "lowercase", deny_unknown_fields)]
pub enum Operation {
    Call { library: String, name: String, fingerprint: String },
    Prim { name: String },
    Reduce { name: String, axes: Vec<usize>, keepdims: bool },
    Cast { dtype: DType },
    Reshape {},
    Transpose { axes: Vec<usize> },
    Broadcast {},
    Index { key: Vec<Part> },
    SetItem { key: Vec<Part> },
    Concatenate { axis: usize },
    Arange {},
    Nonzero {},
    Matmul {},
    Size { axis: usize },
    Item {},
    Number { name: Arithmetic },
    Check { error: ErrorKind, message: String },
    If { then: Block, r#else: Block },
    While { body: Block },
}

/// It may also read the values of the scopes around it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Block {
    #[serde(default)]
    pub params: Vec<Id>,
    pub nodes: Vec<Node>,
    pub results: Vec<Operand>,
}

/// What stands between two commas of a subscript.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Part {
    /// An integer, an index array or a mask.
    At,
    Slice,
    New,
    #[serde(rename = "...")]
    Ellipsis,
}

/// Python's operators on numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Arithmetic {
    Add,
    Sub,
    Mul,
    TrueDiv,
    FloorDiv,
    Mod,
    Pow,
    Min,
    Max,
    Lt,
    Le,
    Gt,
    Ge,
    Eq,
    Ne,
    Neg,
    Abs,
    Not,
    Bool,
    Int,
    Float,
}

impl Graph {
    pub fn from_json(text: &str) -> Result<Self> {
        // A block, its list of nodes, and a node: the parser's own limit would allow only 40 of those.
        if nesting(text) > 3 * (DEEPEST_BLOCK + 2) {
            return too_deep();
        }
        let mut parser = serde_json::Deserializer::from_str(text);
        parser.disable_recursion_limit();
        let graph = Self::deserialize(&mut parser).and_then(|graph| parser.end().map(|()| graph));
        graph.or_else(|error| fail!(Value, "the graph is malformed: {error}"))
    }

    pub fn to_json(&self) -> String {
        serde_json::to_string(self).expect("a graph is plain data")
    }
}

pub(crate) fn too_deep<T>() -> Result<T> {
    fail!(Value, "the graph's branches and loops nest deeper than {DEEPEST_BLOCK}")
}

/// The most brackets that are open at once in JSON text.
fn nesting(text: &str) -> usize {
    let (mut bytes, mut in_string, mut depth, mut most) = (text.bytes(), false, 0usize, 0);
    while let Some(byte) = bytes.next() {
        match (byte, in_string) {
            (b'"', _) => in_string = !in_string,
            (b'\\', true) => _ = bytes.next(),
            (b'[' | b'{', false) => (depth, most) = (depth + 1, most.max(depth + 1)),
            (b']' | b'}', false) => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    most
}

impl Part {
    /// How many of the node's arguments it takes.
    pub(crate) fn arity(self) -> usize {
        match self {
            Self::At => 1,
            Self::Slice => 3,
            Self::New | Self::Ellipsis => 0,
        }
    }
}

impl Arithmetic {
    pub(crate) fn arity(self) -> usize {
        match self {
            Self::Neg | Self::Abs | Self::Not | Self::Bool | Self::Int | Self::Float => 1,
            _ => 2,
        }
    }
}
