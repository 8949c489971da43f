//! From a [`Program`] to a checked formula: only what the returns need, in order, with unique names.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use opsmith_signature::Signature;
use opsmith_spec::model::{
    self, Definition, Expr, ExprKind, Formula, IndexId, LocalId, Span, Tensor,
};

use super::affine::first_shift;
use super::algebra::boolean;
use super::{Body, Clause, Index, Kind, Local, Program, Term, Update};

/// The formula's `text` is left empty.
pub fn export(program: &Program) -> Formula {
    let order = program.order();
    let mut names = Names::of(&program.signature);
    // Lower ids are the user's own locals, so those keep their names.
    let needed: BTreeSet<LocalId> = order.iter().copied().collect();
    let mut name_of = |id: LocalId| match &program.locals[id.0] {
        Local { returned: Some(id), .. } => program.signature.returns[id.0].name.clone(),
        local => names.fresh(&local.name),
    };
    let local_names: BTreeMap<_, _> = needed.into_iter().map(|id| (id, name_of(id))).collect();
    let mut exporter = Exporter {
        names,
        positions: order.iter().copied().zip((0..).map(LocalId)).collect(),
        index_names: Vec::new(),
        in_scope: Vec::new(),
        named: HashMap::new(),
        span: Span::default(),
    };
    let (mut locals, mut joints) = (Vec::new(), Vec::new());
    for joint in order.chunk_by(|a, b| program.joint_of(*a).contains(b)) {
        joints.extend((joint.len() > 1).then(|| locals.len()..locals.len() + joint.len()));
        for id in joint {
            let name = local_names[id].clone();
            locals.push(exporter.local(*id, &program.locals[id.0], name, joint.len() > 1));
        }
    }
    Formula { locals, joints, index_names: exporter.index_names, text: String::new() }
}

/// The names that are taken.
pub struct Names(BTreeSet<String>);

impl Names {
    pub fn new(taken: impl IntoIterator<Item = String>) -> Self {
        Self(taken.into_iter().collect())
    }

    pub fn of(signature: &Signature) -> Self {
        let args = signature.args.iter().map(|arg| &arg.name);
        let returns = signature.returns.iter().map(|result| &result.name);
        let type_vars = signature.type_vars.iter().map(|var| &var.name);
        let declared = args.chain(returns).chain(type_vars).chain(&signature.sizes).cloned();
        // A local may hide these, but the gradient needs them.
        Self::new(declared.chain(["inf", "nan"].map(String::from)))
    }

    /// Takes `wanted`, or else the first free name of `wanted2`, `wanted3` and so on.
    pub fn fresh(&mut self, wanted: &str) -> String {
        let mut name = wanted.to_owned();
        let mut number = 1;
        while !self.0.insert(name.clone()) {
            number += 1;
            name = format!("{wanted}{number}");
        }
        name
    }
}

struct Exporter {
    names: Names,
    positions: BTreeMap<LocalId, LocalId>,
    index_names: Vec<String>,
    in_scope: Vec<(Index, IndexId)>,
    /// The uses of a named value are one expression, wherever its indices are the same.
    named: HashMap<(Term, Vec<IndexId>), Expr>,
    span: Span,
}

impl Exporter {
    fn local(&mut self, id: LocalId, local: &Local, name: String, is_joint: bool) -> model::Local {
        self.span = local.span;
        self.named.clear();
        let definition = match &local.body {
            Body::Updates(updates) => Definition::Scatter {
                reduction: local.reduction,
                updates: updates.iter().map(|update| self.update(update)).collect(),
            },
            Body::Value(term) => {
                self.enter(&local.loops);
                let indices = self.in_scope.iter().map(|(_, id)| *id).collect();
                let value = self.expr(term);
                self.leave(0);
                if is_joint || term.reads_any(&[id]) {
                    let mut is_ordered = vec![false; local.loops.len()];
                    is_ordered[0] = is_joint;
                    find_ordered_axes(id, term, &mut is_ordered);
                    let directions = local.directions.iter().zip(is_ordered);
                    let directions =
                        directions.map(|(way, is_ordered)| way.filter(|_| is_ordered)).collect();
                    Definition::Recurrence { indices, directions, value }
                } else {
                    Definition::Assign { indices, value }
                }
            }
        };
        let shape = local.axes().map(|axis| self.expr(axis)).collect();
        let condition = (local.condition != boolean(true)).then(|| self.expr(&local.condition));
        let Local { ty, returned, span, .. } = *local;
        model::Local { name, ty, shape, returned, condition, definition, span }
    }

    fn update(&mut self, update: &Update) -> model::Update {
        let clauses = self.enter(&update.clauses);
        let (subscripts, value) = (self.exprs(&update.subscripts), self.expr(&update.value));
        self.leave(0);
        model::Update { clauses, subscripts, value, span: self.span }
    }

    fn enter(&mut self, clauses: &[Clause]) -> Vec<model::Clause> {
        let enter = |clause: &Clause| match clause {
            Clause::If(test) => model::Clause::If(self.expr(test)),
            Clause::For { index, name, start, stop } => {
                let (start, stop) = (self.expr(start), self.expr(stop));
                let id = IndexId(self.index_names.len());
                self.index_names.push(self.names.fresh(&name.0));
                self.in_scope.push((*index, id));
                model::Clause::For { index: id, start, stop }
            }
        };
        clauses.iter().map(enter).collect()
    }

    /// Ends all but the `depth` outermost loops, which frees their names.
    fn leave(&mut self, depth: usize) {
        for (_, id) in self.in_scope.drain(depth..) {
            self.names.0.remove(&self.index_names[id.0]);
        }
    }

    fn exprs(&mut self, terms: &[Term]) -> Vec<Expr> {
        terms.iter().map(|term| self.expr(term)).collect()
    }

    fn expr(&mut self, term: &Term) -> Expr {
        let kind = match term.kind() {
            Kind::Bool(value) => ExprKind::Bool(*value),
            Kind::Int(value) => ExprKind::Int(*value),
            Kind::FloatBits(bits) => ExprKind::Float(f64::from_bits(*bits)),
            Kind::Size(size) => ExprKind::Size(*size),
            Kind::Attr(arg, _) => ExprKind::Attr(*arg),
            Kind::IsNone(arg) => ExprKind::IsNone(*arg),
            Kind::IsChoice(arg, choice) => ExprKind::IsChoice(*arg, *choice),
            Kind::BatchIndex => ExprKind::BatchIndex,
            Kind::Index(index) => ExprKind::Index(self.index(*index)),
            Kind::Read(Tensor::Local(id), subscripts) => {
                ExprKind::Read(Tensor::Local(self.positions[id]), self.exprs(subscripts))
            }
            Kind::Read(arg, subscripts) => ExprKind::Read(*arg, self.exprs(subscripts)),
            Kind::Apply(prim, operands) => ExprKind::Apply(*prim, self.exprs(operands)),
            Kind::If(test, then, otherwise) => ExprKind::If {
                condition: self.expr(test),
                then: self.expr(then),
                otherwise: self.expr(otherwise),
            },
            Kind::Reduce(reduction, clauses, term) => {
                let depth = self.in_scope.len();
                let (clauses, term) = (self.enter(clauses), self.expr(term));
                self.leave(depth);
                ExprKind::Reduce { reduction: *reduction, clauses, term }
            }
            Kind::Named(value, name) if name.0.is_empty() => {
                ExprKind::Named(self.expr(value), None)
            }
            Kind::Named(value, name) => return self.named(value, &name.0),
        };
        Expr::new(kind, term.ty(), self.span)
    }

    fn index(&self, index: Index) -> IndexId {
        let binding = self.in_scope.iter().rfind(|(held, _)| *held == index);
        binding.expect("every index is bound by a loop").1
    }

    fn named(&mut self, value: &Term, name: &str) -> Expr {
        let key = (value.clone(), value.free().iter().map(|index| self.index(*index)).collect());
        if let Some(done) = self.named.get(&key) {
            return done.clone();
        }
        let kind = ExprKind::Named(self.expr(value), Some(name.into()));
        self.named.entry(key).or_insert(Expr::new(kind, value.ty(), self.span)).clone()
    }
}

/// Marks the first axis that differs, for each read of `target` in `term`.
fn find_ordered_axes(target: LocalId, term: &Term, is_ordered: &mut [bool]) {
    if let Kind::Read(Tensor::Local(id), subscripts) = term.kind()
        && *id == target
        && let Some((axis, _)) = first_shift(subscripts)
    {
        is_ordered[axis] = true;
    }
    for child in term.kind().children().into_iter().filter(|child| child.reads_any(&[target])) {
        find_ordered_axes(target, child, is_ordered);
    }
}
