use opsmith_signature::{ReturnId, id};

use super::{Clause, Expr, Scalar, Span};

id!(LocalId);
id!(
    /// A loop variable. Each binding in the source has its own id.
    IndexId
);

/// The maths of one batch element, with calls to other ops inlined.
#[derive(Clone, Debug)]
pub struct Formula {
    /// Every defined name, returns included. Each reads only those before it, and itself.
    pub locals: Vec<Local>,
    /// The name of each [`IndexId`]. Names may repeat.
    pub index_names: Vec<String>,
    /// As the user wrote it, for doc comments.
    pub text: String,
}

#[derive(Clone, Debug)]
pub struct Local {
    pub name: String,
    /// For a return, `Float` if its dtype is a float, `Bool` if it is bool, and else `Int`.
    pub ty: Scalar,
    /// The core axes: integer expressions in sizes and attributes.
    pub shape: Vec<Expr>,
    pub returned: Option<ReturnId>,
    pub definition: Definition,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum Definition {
    /// `name[indices] = value`, where each index runs over its axis.
    Assign { indices: Vec<IndexId>, value: Expr },
    /// An assignment that reads its own target.
    Recurrence {
        indices: Vec<IndexId>,
        /// For each index, the way it runs, if it is the first to differ in some self-read.
        directions: Vec<Option<Direction>>,
        value: Expr,
    },
    /// Zero, plus every update.
    Scatter(Vec<Update>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Direction {
    Ascending,
    Descending,
}

/// `name[subscripts] += value`.
#[derive(Clone, Debug)]
pub struct Update {
    /// Outermost first: the enclosing blocks and a loop for each implicit index.
    pub clauses: Vec<Clause>,
    pub subscripts: Vec<Expr>,
    pub value: Expr,
    pub span: Span,
}
