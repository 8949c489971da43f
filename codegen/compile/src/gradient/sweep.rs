//! Walks a formula backwards, turning each read into an update of the gradient of what was read.

use std::collections::{BTreeMap, BTreeSet};

use opsmith_signature::{ArgId, Gradient, GradientSource, ReturnId};
use opsmith_spec::model::{LocalId, Reduction, Scalar, Span, Tensor};

use super::adjoint::{self, Adjoint};
use super::invert::invert_groups;
use super::ir::algebra::{add_all, equal, float, is_given, is_zero, loops, not, read, to_float};
use super::ir::{Body, Clause, Kind, Local, Program, Scope, Term, Update};
use super::lookup::Batched;
use super::part::{Part, group};
use super::tidy::hoist_uniform_tests;
use super::{reductions, slopes};

/// Makes the gradients the program's returns, in place of the op's own.
pub fn reverse(program: &mut Program, link: &Gradient, span: Span) {
    let order = program.order();
    let mut sweep = Sweep::new(program, link, &order);
    let joints: Vec<_> = order.chunk_by(|a, b| sweep.program.joint_of(*a).contains(b)).collect();
    joints.into_iter().rev().for_each(|joint| sweep.statements(joint));
    for local in &mut sweep.program.locals {
        local.returned = None;
    }
    for (position, arg) in link.returns.iter().enumerate() {
        sweep.define_return(ReturnId(position), *arg, span);
    }
}

pub struct Sweep<'a> {
    pub program: &'a mut Program,
    /// The float arguments, and the locals that read them.
    active: BTreeSet<Tensor>,
    batched: Batched,
    /// What has been added to each tensor's gradient so far.
    pub updates: BTreeMap<Tensor, Vec<Update>>,
}

impl<'a> Sweep<'a> {
    fn new(program: &'a mut Program, link: &Gradient, order: &[LocalId]) -> Self {
        let active = active(program, link, order);
        let mut updates = BTreeMap::new();
        for id in order.iter().filter(|id| active.contains(&Tensor::Local(**id))) {
            let local = &program.locals[id.0];
            let source = local.returned.map(GradientSource::Upstream);
            if let Some(arg) = link.args.iter().position(|held| Some(*held) == source).map(ArgId) {
                let subscripts = loops(local.loops.len());
                let value = read(Tensor::Arg(arg), &subscripts, Scalar::Float);
                let clauses = if_given(program, arg).within(&local.scope().clauses).clauses;
                updates.insert(Tensor::Local(*id), vec![Update { clauses, subscripts, value }]);
            }
        }
        let batched = Batched::of(program, order);
        Self { program, active, batched, updates }
    }

    /// Passes on the gradient of a local, which is complete by now, or those of a joint's members.
    fn statements(&mut self, joint: &[LocalId]) {
        let id = joint[0];
        let body = self.program.locals[id.0].body.clone();
        if matches!(&body, Body::Value(value) if self.program.is_recurrence(id, value)) {
            return self.recurrence(joint);
        }
        let Some(updates) = self.updates.remove(&Tensor::Local(id)) else { return };
        match body {
            Body::Updates(definition) => self.scatter(id, &definition, updates),
            Body::Value(value) => self.assignment(id, &value, updates),
        }
    }

    fn scatter(&mut self, id: LocalId, definition: &[Update], updates: Vec<Update>) {
        let parts = Part::all(self.program, updates);
        let adjoint = adjoint::gather(self.program, id, parts);
        let gradient = adjoint.seed(self.program, id);
        let (reduction, best) = (self.program.locals[id.0].reduction, self.program.element(id));
        let winners = (reduction != Reduction::Sum).then(|| {
            let wins = |update: &Update| Update {
                value: to_float(&equal(&update.value, &best.at(&update.subscripts))),
                ..update.clone()
            };
            let name = format!("{}_winners", self.program.locals[id.0].name);
            self.program.define_like(id, name, Body::Updates(definition.iter().map(wins).collect()))
        });
        for Update { clauses, subscripts, value } in definition {
            let mut own = gradient.at(subscripts);
            if let Some(winners) = &winners {
                let (best, winners) = (best.at(subscripts), winners.at(subscripts));
                own = slopes::shared(reduction == Reduction::Max, value, &best, &winners, &own);
            }
            self.pull(&Scope::default().given(&adjoint.guard).within(clauses), value, &own);
        }
    }

    fn assignment(&mut self, id: LocalId, value: &Term, updates: Vec<Update>) {
        let mut parts = Part::all(self.program, updates);
        for lookup in self.batched.take_lookups(self.program, id, &mut parts) {
            self.share(id, value, &lookup);
        }
        if adjoint::is_sparse(self.program, id, &parts) {
            parts.iter().for_each(|part| self.share(id, value, part));
        } else {
            let adjoint = adjoint::gather(self.program, id, parts);
            let gradient = adjoint.seed(self.program, id);
            let element = self.program.element(id);
            self.pull_known(&self.scope(id, &adjoint), value, &element, &gradient);
        }
    }

    /// Passes one share through the local's statement, at the subscripts that were read.
    fn share(&mut self, id: LocalId, value: &Term, part: &Part) {
        let Update { clauses, subscripts, value: gradient } = &part.update;
        let (mut scope, element) = (Scope::new(clauses), self.program.element(id).at(subscripts));
        if scope.can_fail(self.program, &element) {
            scope = scope.given(&part.reached);
        }
        self.pull_known(&scope, &value.at(subscripts), &element, gradient);
    }

    /// Where a local's own statement is differentiated.
    pub fn scope(&self, id: LocalId, adjoint: &Adjoint) -> Scope {
        let own = self.program.locals[id.0].scope().clauses;
        Scope::default().given(&adjoint.guard).within(&own).given(&adjoint.live)
    }

    fn is_active(&self, term: &Term) -> bool {
        term.ty() == Scalar::Float && term.reads().iter().any(|tensor| self.active.contains(tensor))
    }

    fn pull(&mut self, scope: &Scope, term: &Term, gradient: &Term) {
        self.pull_known(scope, term, term, gradient);
    }

    /// Passes `gradient` to the reads in `term`. `result` is the cheapest way to get its value.
    pub fn pull_known(&mut self, scope: &Scope, term: &Term, result: &Term, gradient: &Term) {
        if !self.is_active(term) || is_zero(gradient) {
            return;
        }
        match term.kind() {
            Kind::Read(tensor, subscripts) if self.active.contains(tensor) => {
                self.updates.entry(*tensor).or_default().push(Update {
                    clauses: scope.clauses.clone(),
                    subscripts: subscripts.clone(),
                    value: gradient.clone(),
                });
            }
            Kind::Named(value, _) => self.pull_known(scope, value, result, gradient),
            Kind::If(test, then, otherwise) => {
                for (test, branch) in [(test.clone(), then), (not(test), otherwise)] {
                    let scope = if scope.holds(&test) { scope.clone() } else { scope.given(&test) };
                    self.pull(&scope, branch, gradient);
                }
            }
            Kind::Apply(prim, operands) => {
                for (position, operand) in operands.iter().enumerate() {
                    if self.is_active(operand) {
                        let own =
                            slopes::operand_gradient(*prim, operands, position, result, gradient);
                        self.pull(scope, operand, &own);
                    }
                }
            }
            Kind::Reduce(reduction, clauses, term) => {
                let (clauses, term) = scope.open(clauses, term);
                let own = reductions::term_gradient(*reduction, &clauses, &term, gradient);
                self.pull(&scope.within(&clauses), &term, &own);
            }
            _ => {}
        }
    }

    fn define_return(&mut self, id: ReturnId, arg: ArgId, span: Span) {
        let axes = self.program.axes(Tensor::Arg(arg)).into_iter().cloned().collect();
        let own_loops = Local::loops_over(axes, &[]);
        let updates = self.updates.remove(&Tensor::Arg(arg)).unwrap_or_default();
        let whole = if_given(self.program, arg).within(&own_loops);
        let arrange = |mut update: Update| {
            if let Some(inverse) =
                invert_groups(self.program, &own_loops, &Part::whole(update.clone()))
            {
                let Update { clauses, value, .. } = inverse.update;
                let clauses = whole.within(&clauses).clauses;
                update = Update { clauses, subscripts: loops(own_loops.len()), value };
            }
            hoist_uniform_tests(self.program, &mut update);
            update
        };
        let updates = updates.into_iter().map(arrange).collect();
        let merge = |same: Vec<Update>| {
            let values: Vec<Term> = same.iter().map(|update| update.value.clone()).collect();
            Update { value: add_all(&values), ..same[0].clone() }
        };
        let mut updates: Vec<_> = group(updates, |update| update).into_iter().map(merge).collect();
        if updates.is_empty() {
            let clauses = whole.clauses;
            updates.push(Update { clauses, subscripts: loops(own_loops.len()), value: float(0.0) });
        }
        let name = self.program.signature.returns[id.0].name.clone();
        let local = self.program.declare(name, &own_loops, span);
        self.program.set_body(local, Body::Updates(updates));
        self.program.locals[local.0].returned = Some(id);
    }
}

/// The arguments that get a gradient, and the float locals that depend on them.
fn active(program: &Program, link: &Gradient, order: &[LocalId]) -> BTreeSet<Tensor> {
    let mut active: BTreeSet<_> = link.returns.iter().copied().map(Tensor::Arg).collect();
    // The members of a joint may read those below them.
    loop {
        let known = active.len();
        for id in order {
            let local = &program.locals[id.0];
            let is_active = |term: &Term| !term.reads().is_disjoint(&active);
            if local.ty == Scalar::Float && local.body.terms().into_iter().any(is_active) {
                active.insert(Tensor::Local(*id));
            }
        }
        if active.len() == known {
            return active;
        }
    }
}

fn if_given(program: &Program, arg: ArgId) -> Scope {
    let test = program.signature.args[arg.0].optional.then(|| Clause::If(is_given(arg)));
    Scope::new(test.as_slice())
}
