//! Estimates in cycles. They pick between schedules, and tell the driver how much work a call is.
//!
//! A kernel is built before its sizes are known, so choices assume typical ones.

use opsmith_spec::model::Prim;

use super::loops::Loop;
use crate::loops::access::Pattern;
use crate::loops::graph::{BufferId, Graph, Node, NodeId, Operation, Ty, Var};
use crate::loops::program::{Buffer, Program, Role, Storage};

/// The lanes of the widest vector.
pub const LANES: f64 = 32.0;
/// Folding a vector's lanes into one value.
pub const HORIZONTAL: f64 = 12.0;

const LONG_AXIS: f64 = 1024.0;
/// An axis that only ever ends a weight, such as a filter's width, and the rows of a tile.
const MIDDLING_AXIS: f64 = 48.0;
/// A range from an attribute or from data.
const SHORT_AXIS: f64 = 8.0;
/// A count that is rounded from floats, such as the samples in a bin.
const FEW_SAMPLES: f64 = 2.0;

const ADJACENT: f64 = 1.5;
const STEPPED: f64 = 8.0;
const TRANSPOSED: f64 = 24.0;
const STRIDED: f64 = 40.0;
const SCATTERED: f64 = 56.0;
/// A store costs this many loads.
const STORE: f64 = 1.5;

/// One load or store.
pub struct Access<'a> {
    pub buffer: BufferId,
    pub subscripts: &'a [NodeId],
    /// The node, unless it stores.
    pub load: Option<NodeId>,
}

pub struct Costs<'a, 'p> {
    pub program: &'a Program<'p>,
    pub open: Open,
    pub rows: Rows,
}

/// What a schedule assumes of a tile's rows.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Rows {
    Few,
    /// Enough to be the lanes around inner loops.
    Many,
    /// Many, and each too short to fill a vector.
    Short,
}

/// The layouts that are still to be chosen, and are assumed to be the best.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Open {
    Nothing,
    /// An argument can be copied to another layout.
    Arguments,
    Everything,
}

impl Costs<'_, '_> {
    /// One step of a loop, without the loops inside it.
    pub fn step(&self, body: &Loop, lane: Option<Var>) -> f64 {
        let graph = &self.program.graph;
        let nodes = body.nodes.iter().map(|&id| arithmetic(graph, id, lane));
        let accesses = accesses(graph, body).into_iter().map(|access| {
            self.access(&access, body, lane) * if access.load.is_some() { 1.0 } else { STORE }
        });
        1.0 + nodes.chain(accesses).sum::<f64>()
    }

    fn access(&self, access: &Access, body: &Loop, lane: Option<Var>) -> f64 {
        let Some(lane) = lane else { return 0.5 };
        let innermost = self.program.buffer(access.buffer).innermost();
        let is_window = |inner| {
            self.program.window_axis(access.buffer, access.subscripts, lane, inner).is_some()
        };
        match Pattern::of(&self.program.graph, access.subscripts, lane) {
            Pattern::Single if access.load.is_some() => 0.5,
            Pattern::Single => HORIZONTAL,
            Pattern::Along(axis) if Some(axis) == innermost => ADJACENT,
            Pattern::Along(axis) if self.program.holds_pairs(access.buffer, axis) => STEPPED,
            Pattern::Along(_) => {
                let as_it_is = if body.var.is_some_and(is_window) { TRANSPOSED } else { STRIDED };
                self.cost_to_rearrange(access, body).map_or(as_it_is, |cost| ADJACENT + cost)
            }
            Pattern::Stepped(axis) if Some(axis) == innermost => STEPPED,
            Pattern::Scattered => SCATTERED,
            _ => STRIDED,
        }
    }

    /// What each use of an access pays for another layout, if it can have one. An argument can if it is read
    /// often enough to pay for a copy.
    pub fn cost_to_rearrange(&self, access: &Access, body: &Loop) -> Option<f64> {
        match (&self.program.buffer(access.buffer).storage, access.load) {
            (Storage::Temp(temp), _) if self.open == Open::Everything => {
                match temp.role {
                    // Not quite free, so that a layout changes only for a gain.
                    Role::Shared | Role::Private => Some(0.1),
                    // It can then no longer lie in its return's memory.
                    Role::Draft(_) => self.is_from_data(access).then_some(STRIDED / SHORT_AXIS),
                    Role::Total { .. } => None,
                }
            }
            (Storage::Arg(_), Some(_)) if self.open >= Open::Arguments => {
                let uses =
                    self.uses(access, body).or(self.is_from_data(access).then_some(SHORT_AXIS));
                uses.map(|uses| STRIDED / uses)
            }
            _ => None,
        }
    }

    /// How often a load reads each element, if its loops alone make that often.
    pub fn uses(&self, access: &Access, body: &Loop) -> Option<f64> {
        let (graph, load) = (&self.program.graph, access.load?);
        let ignored = body.path.iter().filter(|&&var| !graph.depends_on(load, var));
        let overlaps = access.subscripts.iter().map(|&subscript| self.overlap(subscript));
        let uses: f64 = ignored.map(|&var| self.typical_steps(var)).chain(overlaps).product();
        (uses >= SHORT_AXIS).then_some(uses)
    }

    /// Whether data picks the place on the last axis, as where an image is sampled. Only another layout
    /// can then bring the lanes together.
    fn is_from_data(&self, access: &Access) -> bool {
        access.subscripts.last().is_some_and(|&last| self.program.graph.traits(last).loads)
    }

    /// How many steps of its loops give a subscript such as `t - k` each of its values.
    fn overlap(&self, subscript: NodeId) -> f64 {
        let graph = &self.program.graph;
        let terms = graph.terms(subscript).0.into_iter().filter(|term| matches!(term.1, 1 | -1));
        let steps = terms.filter_map(|term| Some(self.typical_steps(graph.as_var(term.0)?)));
        steps.clone().product::<f64>() / steps.fold(1.0, f64::max)
    }

    /// A range that is not known to be long may well leave most lanes of its last vector idle.
    pub fn typical_vectors(&self, var: Var) -> f64 {
        let (steps, graph) = (self.typical_steps(var), &self.program.graph);
        let is_doubtful = steps > LANES
            && steps <= 2.0 * MIDDLING_AXIS
            && graph.as_int(graph.range(var).stop).is_none();
        (steps / LANES).ceil() + f64::from(is_doubtful)
    }

    /// Work that is not there would have the driver make partial results for nothing.
    pub fn fewest_likely_steps(&self, var: Var) -> f64 {
        let (graph, stop) = (&self.program.graph, self.program.graph.range(var).stop);
        let is_a_count = graph.is_zero(graph.range(var).start) && graph.traits(stop).is_real;
        if is_a_count { FEW_SAMPLES } else { self.typical_steps(var) }
    }

    pub fn typical_steps(&self, var: Var) -> f64 {
        let graph = &self.program.graph;
        let [start, stop] = graph.bounds(var);
        let ([(before, first), (after, last)], mut steps) =
            ([start, stop].map(|bound| graph.terms(bound)), 0.0);
        for (atom, scale) in after {
            let cancelled = before.iter().find(|term| term.0 == atom).map_or(0, |term| term.1);
            steps += self.typical(atom) * scale.saturating_sub(cancelled).max(0) as f64;
        }
        (steps + last as f64 - first as f64).clamp(1.0, 1e9)
    }

    fn typical(&self, id: NodeId) -> f64 {
        let graph = &self.program.graph;
        match graph.node(id) {
            Node::Int(value) => *value as f64,
            Node::Rows => MIDDLING_AXIS,
            Node::Size(_) if self.only_ends_weights(id) || self.is_a_window(id) => MIDDLING_AXIS,
            Node::Size(_) if self.program.filter_lengths.contains(&id) => SHORT_AXIS,
            Node::Size(_) => LONG_AXIS,
            Node::Attr(_) if self.is_axis_of_argument(id) => MIDDLING_AXIS,
            Node::Apply(Operation::Prim(Prim::Min), operands) if graph.is_static(id) => {
                self.typical(operands[0]).min(self.typical(operands[1]))
            }
            Node::Index(var) => self.typical_steps(*var) / 2.0,
            Node::Apply(Operation::Prim(Prim::Mul | Prim::FloorDiv | Prim::Min | Prim::Max), _)
            | Node::Linear(..) => {
                let sizes = graph
                    .reachable_through([id], |part| !matches!(graph.node(part), Node::Load(..)));
                let sizes =
                    sizes.into_iter().filter(|&part| matches!(graph.node(part), Node::Size(_)));
                sizes.map(|size| self.typical(size)).fold(SHORT_AXIS, f64::max)
            }
            _ => SHORT_AXIS,
        }
    }

    /// Such an attribute is the length of a group or of a head.
    fn is_axis_of_argument(&self, attribute: NodeId) -> bool {
        let is_input = |buffer: &&Buffer| matches!(buffer.storage, Storage::Arg(_));
        let mut inputs = self.program.buffers.iter().filter(is_input);
        inputs.any(|buffer| buffer.shape.last() == Some(&attribute))
    }

    /// Whether some axis shrinks as the size grows, as a filter's output does.
    fn is_a_window(&self, size: NodeId) -> bool {
        let graph = &self.program.graph;
        let axes = self.program.buffers.iter().flat_map(|buffer| &buffer.shape).copied();
        graph
            .reachable(axes)
            .into_iter()
            .any(|part| graph.terms(part).0.iter().any(|term| term.0 == size && term.1 < 0))
    }

    fn only_ends_weights(&self, size: NodeId) -> bool {
        let tensors = || {
            self.program
                .buffers
                .iter()
                .filter(|buffer| buffer.temp().is_none() && buffer.shape.contains(&size))
        };
        let ends = |shape: &[NodeId]| shape.len() > 1 && !shape[..shape.len() - 1].contains(&size);
        tensors().any(|buffer| !buffer.batched)
            && tensors().all(|buffer| ends(&buffer.shape[usize::from(buffer.batched)..]))
    }
}

/// The loads and stores in one step of a loop.
pub fn accesses<'a>(graph: &'a Graph, body: &Loop<'a>) -> Vec<Access<'a>> {
    let mut accesses = Vec::new();
    for &id in &body.nodes {
        match graph.node(id) {
            Node::Load(buffer, subscripts) => {
                accesses.push(Access { buffer: *buffer, subscripts, load: Some(id) })
            }
            Node::At(table, subscripts) => {
                let Node::Table { buffer, .. } = *graph.node(*table) else {
                    unreachable!("not a table")
                };
                accesses.push(Access { buffer, subscripts, load: Some(id) });
            }
            Node::Keep { buffer, subscripts, .. } => {
                accesses.push(Access { buffer: *buffer, subscripts, load: None })
            }
            _ => {}
        }
    }
    let stores = body.writes.iter().map(|write| Access {
        buffer: write.buffer,
        subscripts: &write.subscripts,
        load: None,
    });
    accesses.into_iter().chain(stores).collect()
}

fn arithmetic(graph: &Graph, id: NodeId, lane: Option<Var>) -> f64 {
    let is_vector = lane.is_some_and(|lane| graph.depends_on(id, lane));
    let weight = match graph.node(id) {
        _ if graph.as_bit_operation(id).is_some() => 2.0,
        // No instruction divides a vector of integers.
        Node::Apply(Operation::Prim(Prim::FloorDiv | Prim::Mod | Prim::Pow), _)
            if graph.ty(id) == Ty::Int =>
        {
            return if is_vector { 3.0 * LANES } else { 4.0 };
        }
        Node::Apply(operation, _) => operation.weight(graph.ty(id)),
        Node::If(..) | Node::Check { .. } => 1.0,
        _ => 0.0,
    };
    if is_vector { weight } else { weight / 2.0 }
}
