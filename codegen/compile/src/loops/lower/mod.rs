//! Turns a checked op into loop nests, in the order in which they may run.
//!
//! A local becomes a template that each read instantiates, which keeps it lazy. Only recurrences, scatters
//! and costly locals that are read many times over get a buffer here.

mod band;
mod carry;
mod exact;
mod expr;
mod invert;
mod phases;
mod pin;
mod read;
mod recurrence;
mod reduce;
mod scatter;
mod tensors;

use std::collections::{BTreeSet, HashMap};

use opsmith_signature::ReturnId;
use opsmith_spec::model::{Definition, Formula, IndexId, Local, LocalId, Op, Scalar};

use super::MOST_NODES;
use super::graph::{BufferId, Graph, Node, NodeId, Origin, Ty, Var};
use super::passes::Target;
use super::program::{Nest, Program, Role, Write};
use super::prove::Prover;

pub fn lower<'a>(op: &'a Op, formula: &'a Formula, target: Target) -> (Program<'a>, Vec<Nest>) {
    let program = Program {
        signature: &op.signature,
        graph: Graph::default(),
        prover: Prover::new(),
        buffers: Vec::new(),
        batch: None,
        doubtful_sizes: Vec::new(),
        filter_lengths: BTreeSet::new(),
        known_safe: HashMap::new(),
    };
    let mut lowering = Lowering {
        program,
        formula,
        target,
        carried: HashMap::new(),
        exact: exact::Exact::find(&op.signature, formula),
        locals: Vec::new(),
        indices: HashMap::new(),
        lowered: HashMap::new(),
        origins: HashMap::new(),
        origins_used: Origin::ANY_ORDER.0 + 1,
        nests: Vec::new(),
    };
    lowering.declare_tensors();
    while lowering.locals.len() < formula.locals.len() && lowering.program.graph.len() < MOST_NODES
    {
        lowering.define(LocalId(lowering.locals.len()));
    }
    (lowering.program, lowering.nests)
}

struct Lowering<'a> {
    program: Program<'a>,
    formula: &'a Formula,
    target: Target,
    /// The reads that the recurrence at hand takes from its own earlier steps.
    carried: HashMap<(LocalId, Vec<NodeId>), BufferId>,
    exact: exact::Exact,
    locals: Vec<Defined>,
    indices: HashMap<IndexId, NodeId>,
    /// Expressions already lowered under the current indices, by address.
    lowered: HashMap<usize, NodeId>,
    /// By outline, the origin of a reduction's first loop. Those of its other loops follow it.
    origins: HashMap<u64, Origin>,
    origins_used: usize,
    nests: Vec<Nest>,
}

/// How to read a local.
#[derive(Clone)]
struct Defined {
    /// Holds in the calls that have the local.
    condition: NodeId,
    shape: Vec<NodeId>,
    /// One for each axis.
    vars: Vec<Var>,
    /// The element at `vars`, unless it must come from the buffer.
    template: Option<NodeId>,
    buffer: Option<BufferId>,
    /// For each element of the buffer, the error that computing it met, if it can meet any.
    faults: Option<BufferId>,
}

impl Lowering<'_> {
    fn graph(&mut self) -> &mut Graph {
        &mut self.program.graph
    }

    /// Defines a local, and the rest of its joint.
    fn define(&mut self, id: LocalId) {
        let formula = self.formula;
        let local = &formula.locals[id.0];
        match &local.definition {
            Definition::Assign { value, .. } => {
                self.declare_local(id, id);
                let template = self.expr(value);
                self.graph().suggest_name(template, &local.name);
                self.locals[id.0].template = Some(template);
                self.write_return(id);
            }
            Definition::Recurrence { .. } => {
                let joint = formula.joints.iter().find(|joint| joint.start == id.0);
                self.define_recurrences(joint.cloned().unwrap_or(id.0..id.0 + 1));
            }
            Definition::Scatter { reduction, updates } => {
                self.declare_local(id, id);
                self.define_scatter(id, *reduction, updates);
            }
        }
    }

    /// Gives a local its shape, and binds its indices. Its first index is that of `leader`.
    fn declare_local(&mut self, id: LocalId, leader: LocalId) {
        let local = &self.formula.locals[id.0];
        self.lowered.clear();
        let condition = match &local.condition {
            Some(condition) => self.expr(condition),
            None => self.graph().bool(true),
        };
        let shape = match local.returned {
            Some(output) => {
                let buffer = self.program.buffer(self.program.return_buffer(output));
                buffer.shape[usize::from(buffer.batched)..].to_vec()
            }
            None => self.local_shape(local, condition),
        };
        let names: &[IndexId] = match &local.definition {
            Definition::Assign { indices, .. } | Definition::Recurrence { indices, .. } => indices,
            Definition::Scatter { .. } => &[],
        };
        let (zero, mut vars) = (self.graph().int(0), Vec::new());
        for (axis, &length) in shape.iter().enumerate() {
            let name = names.get(axis).map_or("i", |index| &self.formula.index_names[index.0]);
            let taken = vars.iter().copied().collect();
            let var = match self.locals.get(leader.0).filter(|_| axis == 0) {
                Some(leader) => leader.vars[0],
                None => self.program.graph.canonical_var([zero, length], name, &taken),
            };
            if let Some(&index) = names.get(axis) {
                self.indices.insert(index, self.program.graph.index(var));
            }
            vars.push(var);
        }
        let (template, buffer, faults) = (None, None, None);
        self.locals.push(Defined { condition, shape, vars, template, buffer, faults });
    }

    fn local_shape(&mut self, local: &Local, condition: NodeId) -> Vec<NodeId> {
        let shape: Vec<NodeId> = local.shape.iter().map(|axis| self.expr(axis)).collect();
        for (axis, &length) in shape.iter().enumerate() {
            let Program { graph, prover, buffers, .. } = &self.program;
            let is_known = prover.is_at_least(graph, Prover::NOTHING, length, 0)
                || buffers
                    .iter()
                    .any(|buffer| buffer.temp().is_none() && buffer.shape.contains(&length));
            let may_be_unset =
                graph.reachable([length]).into_iter().any(|id| self.may_be_unset(id));
            if !is_known && (local.condition.is_some() || !may_be_unset) {
                let zero = self.graph().int(0);
                let length = self.graph().choose(condition, length, zero);
                self.program.doubtful_sizes.push((local.name.clone(), axis, length));
            }
        }
        shape
    }

    fn give_buffer(&mut self, id: LocalId, ty: Ty, batched: bool, role: Role) -> BufferId {
        let rows = batched.then(|| self.graph().intern(Node::Rows, Ty::Int));
        let shape = rows.into_iter().chain(self.locals[id.0].shape.iter().copied()).collect();
        let buffer = self.program.add_temp(&self.formula.locals[id.0].name, ty, shape, role);
        self.program.restrict_temp(buffer, self.locals[id.0].condition);
        self.locals[id.0].buffer = Some(buffer);
        buffer
    }

    /// The loops over every element of a local in `buffer`.
    fn loops_of(&self, id: LocalId, buffer: BufferId) -> Vec<Var> {
        let row = self.program.batch.filter(|_| self.program.buffer(buffer).batched);
        row.into_iter().chain(self.locals[id.0].vars.iter().copied()).collect()
    }

    /// A nest that stores every element of a local in `buffer`.
    fn fill(&mut self, id: LocalId, buffer: BufferId, value: NodeId) -> Nest {
        let vars = self.loops_of(id, buffer);
        Nest::over(&vars, Write::store(buffer, self.program.indices(&vars), value))
    }

    /// Adds a nest that the language computes whole, so that its errors are raised even if it is not read.
    fn push_whole(&mut self, mut nest: Nest) {
        nest.is_forced = nest.writes[0].only_for.is_none() && !self.program.is_safe_nest(&nest);
        self.nests.push(nest);
    }

    fn write_return(&mut self, id: LocalId) {
        let Some(output) = self.formula.locals[id.0].returned else { return };
        let subscripts = self.program.indices(&self.locals[id.0].vars.clone());
        let value = self.read_local(id, subscripts);
        let value = self.graph().narrow(value);
        let mut nest = self.fill(id, self.program.return_buffer(output), value);
        nest.writes[0].only_for = self.only_for(id);
        self.program.restrict_nest(&mut nest, self.locals[id.0].condition);
        if self.program.signature.returns[output.0].condition.is_some() {
            let is_wanted = self.graph().intern(Node::Wanted(output), Ty::Bool);
            self.program.restrict_nest(&mut nest, is_wanted);
        }
        self.nests.push(nest);
    }

    fn only_for(&self, id: LocalId) -> Option<ReturnId> {
        let output = self.formula.locals[id.0].returned?;
        self.program.signature.returns[output.0].like.map(|_| output)
    }
}

fn ty_of(scalar: Scalar) -> Ty {
    match scalar {
        Scalar::Bool => Ty::Bool,
        Scalar::Int => Ty::Int,
        Scalar::Float => Ty::Real,
    }
}
