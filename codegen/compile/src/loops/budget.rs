//! How large a temporary may be. Where the sizes do not settle that, each call does.

use opsmith_signature::Comparison;
use opsmith_spec::model::Prim;

use super::graph::{BufferId, Graph, Node, NodeId, Operation, Ty, Var};
use super::program::{Program, Storage};

/// An axis of up to this many elements does not count.
const SHORT_AXIS: i64 = 64;
/// A temporary of this many elements is allowed beside the smallest tensors.
const ALWAYS_AFFORDABLE: f64 = (1 << 18) as f64;

impl Program<'_> {
    /// Whether an array with these core axes is never larger than a vector, or than one of the op's tensors.
    pub fn is_affordable(&self, axes: &[NodeId]) -> bool {
        let mut tensors = self.buffers.iter().filter(|buffer| buffer.temp().is_none());
        long_axes(&self.graph, axes).len() <= 1
            || tensors.any(|tensor| is_covered(&self.graph, axes, &tensor.shape))
    }

    /// The condition that such an array is no larger than the op's tensors together.
    pub fn affordable_if(&mut self, axes: &[NodeId]) -> NodeId {
        let mut budget = self.graph.float(ALWAYS_AFFORDABLE, Ty::Wide);
        for tensor in &self.buffers {
            let is_always_there = match tensor.storage {
                Storage::Arg(arg) => {
                    self.signature.args[arg.0].tensor().is_some()
                        && !self.signature.args[arg.0].optional
                }
                Storage::Return(output) => self.signature.returns[output.0].like.is_none(),
                Storage::Temp(_) => false,
            };
            if is_always_there {
                let elements =
                    product(&mut self.graph, &tensor.shape[usize::from(tensor.batched)..]);
                budget = self.graph.prim(Prim::Add, &[budget, elements]);
            }
        }
        let elements = product(&mut self.graph, axes);
        self.graph.compare(Comparison::LessEqual, elements, budget)
    }

    /// The condition that some loads, each given as the loops around it, take at least as many steps as a
    /// tensor has elements. A loop of unknown length counts as one step.
    pub fn read_through_if(&mut self, tensor: BufferId, loads: &[&[Var]]) -> NodeId {
        let (graph, tensor) = (&mut self.graph, &self.buffers[tensor.0]);
        let mut reads = graph.zero(Ty::Wide);
        for loops in loads {
            let steps = loops.iter().filter_map(|&var| {
                if Some(var) == self.batch {
                    return (!tensor.batched).then(|| graph.intern(Node::BatchSize, Ty::Int));
                }
                known_steps(graph, var)
            });
            let steps: Vec<NodeId> = steps.collect();
            let steps = product(graph, &steps);
            reads = graph.prim(Prim::Add, &[reads, steps]);
        }
        let elements = product(graph, &tensor.shape[usize::from(tensor.batched)..]);
        graph.compare(Comparison::LessEqual, elements, reads)
    }

    /// Whether a conditional's second branch runs only in calls that cannot afford the first.
    pub fn has_fallback(&self, conditional: NodeId) -> bool {
        let Node::If(condition, ..) = *self.graph.node(conditional) else { return false };
        let is_optional = matches!(self.graph.node(condition), Node::IsNone(_));
        !is_optional
            && self
                .buffers
                .iter()
                .any(|buffer| buffer.temp().is_some_and(|temp| temp.only_if == Some(condition)))
    }
}

/// The condition that an array has no more elements than there are `reads` of it, given as the steps of loops.
pub fn read_enough_if(graph: &mut Graph, axes: &[NodeId], reads: &[NodeId]) -> NodeId {
    if is_covered(graph, axes, reads) {
        return graph.bool(true);
    }
    let [elements, reads] = [axes, reads].map(|lengths| product(graph, lengths));
    graph.compare(Comparison::LessEqual, elements, reads)
}

/// The steps of a loop, if any call can count them.
pub fn known_steps(graph: &mut Graph, var: Var) -> Option<NodeId> {
    let steps = graph.has_static_range(var).then(|| graph.extent(var));
    steps.filter(|&steps| !graph.traits(steps).may_fail)
}

fn long_axes(graph: &Graph, axes: &[NodeId]) -> Vec<NodeId> {
    axes.iter()
        .copied()
        .filter(|&axis| graph.as_int(axis).is_none_or(|length| length > SHORT_AXIS))
        .collect()
}

/// Whether `others` has each of the long axes.
fn is_covered(graph: &Graph, axes: &[NodeId], others: &[NodeId]) -> bool {
    let count = |list: &[NodeId], axis| list.iter().filter(|&&other| other == axis).count();
    long_axes(graph, axes).into_iter().all(|axis| count(axes, axis) <= count(others, axis))
}

/// In float64, which cannot overflow.
fn product(graph: &mut Graph, lengths: &[NodeId]) -> NodeId {
    let floats: Vec<NodeId> = lengths
        .iter()
        .map(|&length| graph.apply(Operation::Prim(Prim::ToFloat), &[length], Ty::Wide))
        .collect();
    let product =
        floats.into_iter().reduce(|product, length| graph.prim(Prim::Mul, &[product, length]));
    product.unwrap_or_else(|| graph.float(1.0, Ty::Wide))
}
