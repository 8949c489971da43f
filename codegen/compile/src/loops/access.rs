//! How the lanes of a vector lie in a buffer.

use opsmith_spec::model::Prim;

use super::graph::{BufferId, Graph, Node, NodeId, Operation, Ty, Var};
use super::program::Program;
use super::prove::Prover;

/// Transposing fewer columns than this costs more than reading them one by one.
const FEWEST_WINDOW_COLUMNS: i64 = 8;

/// How an integer changes from one step of a loop to the next.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stride {
    Literal(i64),
    /// By an amount that is known only at run time.
    Even,
    Irregular,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pattern {
    /// All lanes have one element.
    Single,
    /// Neighbours along this axis.
    Along(usize),
    /// Evenly spaced along this axis.
    Stepped(usize),
    /// Evenly spaced along several axes.
    Diagonal,
    Scattered,
}

impl Stride {
    pub const NONE: Self = Self::Literal(0);

    pub fn of(graph: &Graph, id: NodeId, var: Var) -> Self {
        match graph.node(id) {
            _ if !graph.depends_on(id, var) => Self::NONE,
            Node::Index(index) if *index == var => Self::Literal(1),
            Node::Apply(Operation::Offset(_), _) => Self::Even,
            Node::Then(_, value) => Self::of(graph, *value, var),
            Node::Linear(terms, _) => terms.iter().fold(Self::NONE, |sum, &(atom, scale)| {
                match (sum, Self::of(graph, atom, var)) {
                    (Self::Literal(sum), Self::Literal(step)) => {
                        Self::Literal(sum.wrapping_add(step.wrapping_mul(scale)))
                    }
                    (Self::Irregular, _) | (_, Self::Irregular) => Self::Irregular,
                    _ => Self::Even,
                }
            }),
            Node::Apply(Operation::Prim(Prim::Mul), factors) => match factors[..] {
                [moving, fixed] | [fixed, moving] if !graph.depends_on(fixed, var) => {
                    if Self::of(graph, moving, var) == Self::Irregular {
                        Self::Irregular
                    } else {
                        Self::Even
                    }
                }
                _ => Self::Irregular,
            },
            _ => Self::Irregular,
        }
    }
}

impl Pattern {
    pub fn of(graph: &Graph, subscripts: &[NodeId], lane: Var) -> Self {
        let strides = subscripts.iter().map(|&subscript| Stride::of(graph, subscript, lane));
        let moving: Vec<_> =
            strides.enumerate().filter(|&(_, stride)| stride != Stride::NONE).collect();
        match moving[..] {
            _ if moving.iter().any(|&(_, stride)| stride == Stride::Irregular) => Self::Scattered,
            [] => Self::Single,
            [(axis, Stride::Literal(1))] => Self::Along(axis),
            [(axis, _)] => Self::Stepped(axis),
            _ => Self::Diagonal,
        }
    }
}

impl Program<'_> {
    /// Whether a buffer's steps along an axis usually skip one element, since only an axis of two follows.
    pub fn holds_pairs(&self, buffer: BufferId, axis: usize) -> bool {
        let target = self.buffer(buffer);
        matches!(target.shape[axis + 1..], [last] if self.graph.as_int(last) == Some(2))
            && target.innermost() == Some(axis + 1)
    }

    /// The axis of the lanes, if they lie across the rows of a tensor and `inner` walks along those rows.
    /// Such an access can transpose many columns at once.
    pub fn window_axis(
        &self,
        buffer: BufferId,
        subscripts: &[NodeId],
        lane: Var,
        inner: Var,
    ) -> Option<usize> {
        let (graph, target) = (&self.graph, self.buffer(buffer));
        let Pattern::Along(axis) = Pattern::of(graph, subscripts, lane) else { return None };
        let (&last, others) = subscripts.split_last()?;
        let is_window = target.temp().is_none()
            && !target.is_packed
            && target.ty == Ty::Real
            && graph.as_var(*others.get(axis)?) == Some(lane)
            && self.prover.is_in_range(graph, Prover::NOTHING, others[axis], target.shape[axis])
            && matches!(Stride::of(graph, last, inner), Stride::Literal(1 | -1))
            && others.iter().all(|&other| !graph.depends_on(other, inner))
            && graph
                .as_int(graph.range(inner).stop)
                .is_none_or(|columns| columns >= FEWEST_WINDOW_COLUMNS);
        is_window.then_some(axis)
    }
}
