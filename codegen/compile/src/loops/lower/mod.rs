//! Turns a checked op into loop nests, in the order in which they may run.
//!
//! A local becomes a template that each read instantiates, which keeps it lazy. Only recurrences, scatters
//! and costly locals that are read many times over get a buffer here.

mod exact;
mod expr;
mod invert;
mod read;
mod reduce;
mod scatter;

use std::collections::{BTreeSet, HashMap};

use opsmith_signature::{ArgId, DType, Element, ReturnId, Rule, SizeId, TensorType};
use opsmith_spec::model::{
    Definition, Direction, Formula, IndexId, Local, LocalId, Op, Prim, Scalar,
};

use super::MOST_NODES;
use super::graph::{BufferId, Graph, Node, NodeId, Origin, Ty, Var};
use super::program::{Buffer, Clause, Nest, Program, Role, Storage, Write};
use super::prove::Prover;

pub fn lower<'a>(op: &'a Op, formula: &'a Formula) -> (Program<'a>, Vec<Nest>) {
    let program = Program {
        signature: &op.signature,
        graph: Graph::default(),
        prover: Prover::new(),
        buffers: Vec::new(),
        batch: None,
        doubtful_sizes: Vec::new(),
        known_safe: HashMap::new(),
    };
    let mut lowering = Lowering {
        program,
        formula,
        exact: exact::Exact::find(formula),
        locals: Vec::new(),
        indices: HashMap::new(),
        lowered: HashMap::new(),
        origins: HashMap::new(),
        origins_used: Origin::ANY_ORDER.0 + 1,
        nests: Vec::new(),
    };
    lowering.declare_tensors();
    for (id, local) in formula.locals.iter().enumerate() {
        if lowering.program.graph.len() < MOST_NODES {
            lowering.define(LocalId(id), local);
        }
    }
    (lowering.program, lowering.nests)
}

struct Lowering<'a> {
    program: Program<'a>,
    formula: &'a Formula,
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

    fn declare_tensors(&mut self) {
        let signature = self.program.signature;
        if signature.is_batched() {
            let bounds = [self.graph().int(0), self.graph().intern(Node::Rows, Ty::Int)];
            self.program.batch = Some(self.graph().canonical_var(bounds, "row", &BTreeSet::new()));
        }
        for (id, arg) in signature.args.iter().enumerate() {
            self.declare(&arg.name, arg.tensor(), Storage::Arg(ArgId(id)), !arg.optional);
        }
        for (id, output) in signature.returns.iter().enumerate() {
            self.declare(
                &output.name,
                Some(&output.ty),
                Storage::Return(ReturnId(id)),
                output.like.is_none(),
            );
        }
    }

    /// An attribute gets a buffer too, which keeps buffers numbered like the driver's slots.
    fn declare(
        &mut self,
        name: &str,
        tensor: Option<&TensorType>,
        storage: Storage,
        is_checked: bool,
    ) {
        let batched = tensor.is_some_and(|tensor| tensor.batched);
        let mut shape =
            if batched { vec![self.graph().intern(Node::Rows, Ty::Int)] } else { Vec::new() };
        for rule in tensor.iter().flat_map(|tensor| &tensor.axes) {
            let axis = self.axis(rule);
            if is_checked {
                self.graph().mark_as_size(axis);
            }
            shape.push(axis);
        }
        let ty = match tensor.map(|tensor| tensor.element) {
            Some(Element::Fixed(DType::Bool)) => Ty::Bool,
            Some(element) if self.program.signature.is_float(element) => Ty::Real,
            _ => Ty::Int,
        };
        self.program.buffers.push(Buffer { name: name.to_owned(), ty, shape, batched, storage });
    }

    fn axis(&mut self, rule: &Rule) -> NodeId {
        let (prim, operands) = match rule {
            Rule::Int(value) => return self.graph().int(*value),
            Rule::Size(size) => return self.graph().intern(Node::Size(*size), Ty::Int),
            Rule::Attr(arg) => return self.graph().intern(Node::Attr(*arg), Ty::Int),
            Rule::Neg(operand) => (Prim::Neg, vec![self.axis(operand)]),
            Rule::Binary(operator, left, right) => {
                (Prim::in_axis(*operator), vec![self.axis(left), self.axis(right)])
            }
            _ => unreachable!("not an axis"),
        };
        self.graph().prim(prim, &operands)
    }

    fn define(&mut self, id: LocalId, local: &Local) {
        self.lowered.clear();
        let shape = match local.returned {
            Some(output) => {
                let buffer = self.program.buffer(self.program.return_buffer(output));
                buffer.shape[usize::from(buffer.batched)..].to_vec()
            }
            None => self.local_shape(local),
        };
        let names: &[IndexId] = match &local.definition {
            Definition::Assign { indices, .. } | Definition::Recurrence { indices, .. } => indices,
            Definition::Scatter { .. } => &[],
        };
        let (zero, mut vars) = (self.graph().int(0), Vec::new());
        for (axis, &length) in shape.iter().enumerate() {
            let name = names.get(axis).map_or("i", |index| &self.formula.index_names[index.0]);
            let var = self.program.graph.canonical_var(
                [zero, length],
                name,
                &vars.iter().copied().collect(),
            );
            if let Some(&index) = names.get(axis) {
                self.indices.insert(index, self.program.graph.index(var));
            }
            vars.push(var);
        }
        self.locals.push(Defined { shape, vars, template: None, buffer: None, faults: None });
        match &local.definition {
            Definition::Assign { value, .. } => {
                let template = self.expr(value);
                self.graph().suggest_name(template, &local.name);
                self.locals[id.0].template = Some(template);
            }
            Definition::Recurrence { directions, value, .. } => {
                let buffer = self.give_buffer(
                    id,
                    ty_of(local.ty),
                    self.program.batch.is_some(),
                    Role::Shared,
                );
                let value = self.expr(value);
                self.push_recurrence(id, buffer, directions, value);
            }
            Definition::Scatter { updates, .. } => return self.define_scatter(id, updates),
        }
        self.write_return(id);
    }

    fn local_shape(&mut self, local: &Local) -> Vec<NodeId> {
        let shape: Vec<NodeId> = local.shape.iter().map(|axis| self.expr(axis)).collect();
        for (axis, &length) in shape.iter().enumerate() {
            let Program { graph, prover, buffers, .. } = &self.program;
            let is_known = prover.is_at_least(graph, Prover::NOTHING, length, 0)
                || buffers
                    .iter()
                    .any(|buffer| buffer.temp().is_none() && buffer.shape.contains(&length));
            if !is_known && !graph.reachable([length]).into_iter().any(|id| self.may_be_unset(id)) {
                self.program.doubtful_sizes.push((local.name.clone(), axis, length));
            }
        }
        shape
    }

    /// Whether a size or attribute has no value in some calls.
    fn may_be_unset(&self, id: NodeId) -> bool {
        let signature = self.program.signature;
        let is_optional = |arg: ArgId| signature.args[arg.0].optional;
        let steps = |size: SizeId| signature.solve.iter().filter(move |step| step.size == size);
        match *self.program.graph.node(id) {
            Node::Attr(arg) => is_optional(arg),
            Node::Size(size) => steps(size).all(|step| is_optional(step.arg)),
            _ => false,
        }
    }

    fn give_buffer(&mut self, id: LocalId, ty: Ty, batched: bool, role: Role) -> BufferId {
        let rows = batched.then(|| self.graph().intern(Node::Rows, Ty::Int));
        let shape = rows.into_iter().chain(self.locals[id.0].shape.iter().copied()).collect();
        let buffer = self.program.add_temp(&self.formula.locals[id.0].name, ty, shape, role);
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

    fn push_recurrence(
        &mut self,
        id: LocalId,
        buffer: BufferId,
        directions: &[Option<Direction>],
        value: NodeId,
    ) {
        let value = self.graph().narrow(value);
        let mut nest = self.fill(id, buffer, value);
        for (clause, &direction) in nest.clauses.iter_mut().rev().zip(directions.iter().rev()) {
            *clause = Clause::For(clause.var().expect("a loop"), direction);
        }
        self.push_whole(nest);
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
