use std::ops::Range;

use opsmith_signature::{ReturnId, id};

use super::{Clause, Expr, Reduction, Scalar, Span};

id!(LocalId);
id!(
    /// A loop variable. Each binding in the source has its own id.
    IndexId
);

/// The maths of one batch element, with calls to other ops inlined.
#[derive(Clone, Debug)]
pub struct Formula {
    /// Every defined name, returns included. Each reads only those before it, itself, and its joint.
    pub locals: Vec<Local>,
    /// The runs of two or more locals that are one recurrence. All are [`Definition::Recurrence`]s,
    /// with the same first axis and direction, and each step computes them in order.
    pub joints: Vec<Range<usize>>,
    /// The name of each [`IndexId`]. Names may repeat.
    pub index_names: Vec<String>,
    /// As the user wrote it, for doc comments.
    pub text: String,
}

impl Formula {
    /// The locals that are computed together with the one at `position`, which is among them.
    pub fn joint_of(&self, position: usize) -> Range<usize> {
        let joint = self.joints.iter().find(|joint| joint.contains(&position));
        joint.cloned().unwrap_or(position..position + 1)
    }
}

#[derive(Clone, Debug)]
pub struct Local {
    pub name: String,
    /// For a return, `Float` if its dtype is a float, `Bool` if it is bool, and else `Int`.
    pub ty: Scalar,
    /// The core axes, with grouped ones in their parts: integer expressions in sizes and attributes.
    pub shape: Vec<Expr>,
    pub returned: Option<ReturnId>,
    /// A test of attributes and optional arguments. Where it is false, nothing reads the local, and
    /// neither its shape nor its definition may be evaluated. A return's own condition implies it.
    pub condition: Option<Expr>,
    pub definition: Definition,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum Definition {
    /// `name[indices] = value`, where each index runs over its axis.
    Assign { indices: Vec<IndexId>, value: Expr },
    /// An assignment that reads its own target, or is part of a joint.
    Recurrence {
        indices: Vec<IndexId>,
        /// For each index, the way it runs, if it is the first to differ in some self-read.
        directions: Vec<Option<Direction>>,
        value: Expr,
    },
    /// For each element, the `Sum`, `Max` or `Min` of the updates that reach it.
    Scatter { reduction: Reduction, updates: Vec<Update> },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Direction {
    Ascending,
    Descending,
}

/// `name[subscripts] += value`, or the same with `max` or `min`.
#[derive(Clone, Debug)]
pub struct Update {
    /// Outermost first: the enclosing blocks and a loop for each implicit index.
    pub clauses: Vec<Clause>,
    pub subscripts: Vec<Expr>,
    pub value: Expr,
    pub span: Span,
}
