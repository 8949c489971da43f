//! Lowers reads. A local is inlined, unless that would compute its costly elements many times over.

use std::collections::BTreeSet;

use opsmith_spec::model::LocalId;

use super::{Defined, Lowering};
use crate::loops::budget::{known_steps, read_enough_if};
use crate::loops::graph::{BufferId, Node, NodeId, Operation, Substitution, Ty, Var};
use crate::loops::program::{Buffer, Program, Role};
use crate::loops::prove::Prover;

/// A local this costly is stored if each element is read by many steps of a loop.
const WORTH_STORING_IF_REUSED: f64 = 12.0;
/// A local this costly is stored if it is read anywhere but at plain indices.
const WORTH_STORING: f64 = 64.0;

impl Lowering<'_> {
    pub(super) fn read_buffer(&mut self, buffer: BufferId, mut subscripts: Vec<NodeId>) -> NodeId {
        if let Some(row) = self.program.batch.filter(|_| self.program.buffer(buffer).batched) {
            subscripts.insert(0, self.graph().index(row));
        }
        self.note_filters(buffer, &subscripts);
        let element = self.program.load(buffer, subscripts);
        self.graph().narrow(element)
    }

    /// Finds `taps` in a read of `x[t - k]`, where `t` runs over the axis and `k` over a vector of that length.
    fn note_filters(&mut self, buffer: BufferId, subscripts: &[NodeId]) {
        let Program { graph, buffers, filter_lengths, .. } = &mut self.program;
        let is_only_of_vectors = |size: &NodeId| {
            let mut tensors = buffers.iter().filter(|buffer| buffer.temp().is_none());
            matches!(graph.node(*size), Node::Size(_))
                && tensors.all(|tensor| {
                    tensor.shape.len() == 1
                        || !tensor.shape.iter().any(|&axis| graph.contains(axis, *size))
                })
        };
        for (&subscript, &axis) in subscripts.iter().zip(&buffers[buffer.0].shape) {
            let vars = graph.terms(subscript).0.into_iter().filter_map(|term| graph.as_var(term.0));
            let stops: Vec<NodeId> = vars.map(|var| graph.range(var).stop).collect();
            if stops.len() == 2 && stops.contains(&axis) {
                let others = graph.reachable(stops).into_iter();
                let others = others.filter(|&part| !graph.contains(axis, part));
                filter_lengths.extend(others.filter(is_only_of_vectors));
            }
        }
    }

    pub(super) fn read_local(&mut self, id: LocalId, subscripts: Vec<NodeId>) -> NodeId {
        if let Some(&buffer) = self.carried.get(&(id, subscripts.clone())) {
            return self.read_buffer(buffer, subscripts);
        }
        if let Defined { template: Some(template), buffer: None, .. } = self.locals[id.0] {
            if !self.is_worth_storing(id, template, &subscripts) {
                return self.inline(id, template, &subscripts);
            }
            let (exists, is_worth_it) =
                (self.locals[id.0].condition, self.stored_if(id, &subscripts));
            let condition = self.graph().and(exists, is_worth_it);
            self.store_local(id, template, condition);
        }
        let buffer = self.locals[id.0].buffer.expect("a local has a template or a buffer");
        let mut element = self.read_buffer(buffer, subscripts.clone());
        if let Some(faults) = self.locals[id.0].faults {
            let fault = self.read_buffer(faults, subscripts.clone());
            let raised = self.graph().apply(Operation::Raise, &[fault], Ty::Int);
            element = self.graph().then(raised, element);
        }
        let only_if = self.program.buffer(buffer).temp().and_then(|temp| temp.only_if);
        let only_if = only_if.filter(|&condition| condition != self.locals[id.0].condition);
        let Some((condition, template)) = only_if.zip(self.locals[id.0].template) else {
            return element;
        };
        let inlined = self.inline(id, template, &subscripts);
        self.graph().choose(condition, element, inlined)
    }

    /// The condition that storing a local takes neither more memory than the call's tensors, nor more work than
    /// the reads at these subscripts.
    fn stored_if(&mut self, id: LocalId, subscripts: &[NodeId]) -> NodeId {
        let Self { program, locals, .. } = self;
        let (shape, row) = (&locals[id.0].shape, program.batch);
        let loops: BTreeSet<Var> =
            subscripts.iter().flat_map(|&at| program.graph.free(at)).copied().collect();
        let is_for_each_row =
            locals[id.0].template.is_some_and(|template| program.varies_by_row(template));
        let graph = &mut program.graph;
        let steps =
            loops.into_iter().filter(|&var| !(is_for_each_row && Some(var) == row)).map(|var| {
                if Some(var) == row {
                    return Some(graph.intern(Node::BatchSize, Ty::Int));
                }
                known_steps(graph, var)
            });
        let steps: Option<Vec<NodeId>> = steps.collect();
        let [yes, no] = [true, false].map(|value| graph.bool(value));
        let is_read_enough =
            steps.as_ref().map_or(yes, |steps| read_enough_if(graph, shape, steps));
        let fits = if steps.is_some() && program.is_affordable(shape) {
            yes
        } else {
            program.affordable_if(shape)
        };
        program.graph.choose(is_read_enough, fits, no)
    }

    fn inline(&mut self, id: LocalId, template: NodeId, subscripts: &[NodeId]) -> NodeId {
        let local = &self.locals[id.0];
        let graph = &mut self.program.graph;
        let moved = local.vars.iter().copied().zip(subscripts.iter().copied());
        let mut at_subscripts: Substitution =
            moved.filter(|&(var, at)| graph.as_var(at) != Some(var)).collect();
        let mut element = graph.substitute(template, &mut at_subscripts);
        for (axis, (&value, &size)) in subscripts.iter().zip(&local.shape).enumerate().rev() {
            let mut first = value;
            if !self.program.prover.is_in_range(graph, Prover::NOTHING, value, size) {
                let tensor = self.formula.locals[id.0].name.clone();
                first = graph.intern(Node::Check { tensor, axis, value, size }, Ty::Bool);
            }
            if graph.traits(first).may_fail && !graph.is_static(first) {
                // Only what is the same throughout a call can be wide.
                element = graph.narrow(element);
            }
            element = graph.then(first, element);
        }
        element
    }

    /// Loop-invariant reads are left to hoisting. This catches windows, stencils and gathers.
    fn is_worth_storing(&mut self, id: LocalId, template: NodeId, subscripts: &[NodeId]) -> bool {
        let Self { program, locals, .. } = self;
        let graph = &program.graph;
        let loops =
            |at: NodeId| graph.free(at).iter().filter(|&&var| Some(var) != program.batch).count();
        let moving: Vec<NodeId> = subscripts
            .iter()
            .copied()
            .filter(|&at| graph.as_var(at).is_none() && loops(at) > 0)
            .collect();
        if moving.is_empty() {
            return false;
        }
        let is_reused = moving.iter().any(|&at| loops(at) > 1 || graph.traits(at).may_fail);
        let cost = graph.cost(template, |node| {
            locals[id.0].vars.iter().any(|&var| graph.depends_on(node, var))
        });
        cost >= if is_reused { WORTH_STORING_IF_REUSED } else { WORTH_STORING }
            && locals[id.0].shape.iter().all(|&axis| !graph.traits(axis).may_fail)
    }

    fn store_local(&mut self, id: LocalId, template: NodeId, condition: NodeId) {
        let (ty, batched) = (self.program.graph.ty(template), self.program.varies_by_row(template));
        let buffer = self.give_buffer(id, ty, batched, Role::Shared);
        let mut nest = self.fill(id, buffer, template);
        if !self.program.is_safe(template, Prover::NOTHING) {
            // An element that nothing reads must raise nothing, so its error waits for a read.
            let Buffer { name, shape, .. } = self.program.buffer(buffer).clone();
            let faults = self.program.add_temp(&name, Ty::Int, shape, Role::Shared);
            let subscripts = nest.writes[0].subscripts.clone();
            let keep = self.graph().intern(Node::Keep { buffer, subscripts, value: template }, ty);
            let fault = self.graph().intern(Node::Attempt(keep), Ty::Int);
            nest = self.fill(id, faults, fault);
            self.locals[id.0].faults = Some(faults);
        }
        let temps: Vec<BufferId> = self.locals[id.0].faults.into_iter().chain([buffer]).collect();
        self.program.restrict(&mut nest, &temps, condition);
        self.nests.push(nest);
    }
}
