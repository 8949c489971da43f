//! Rewrites a callee's formula in its caller's terms.
//!
//! A scalar local becomes an expression that its reads share. A local with axes becomes a local of
//! the caller: see [`super::lift`].

use std::collections::HashMap;

use opsmith_signature::Element;

use super::lift::Frame;
use super::op_call::Call;
use super::{Checker, build};
use crate::model::traverse::Rewrite;
use crate::model::{
    Clause, Definition, Expr, ExprKind, Formula, IndexId, Local, LocalId, Prim, Reduction, Scalar,
    Span, Tensor, Update,
};
use crate::syntax::Name;

pub struct Inliner {
    call: Call,
    /// What has become of each local so far.
    locals: Vec<Inlined>,
    /// The callee's indices follow this many of the caller's.
    first_index: usize,
    /// By address, so that shared expressions stay shared.
    done: HashMap<usize, Expr>,
}

enum Inlined {
    Value(Expr),
    /// A local of the caller, and the subscripts that go at this position among the callee's own.
    Lifted(LocalId, usize, Vec<Expr>),
}

impl Inliner {
    /// The value of a call, whose function is written as `name`.
    pub fn run(checker: &mut Checker, formula: &Formula, call: Call, name: &Name) -> Option<Expr> {
        let first_index = checker.index_names.len();
        checker.index_names.extend_from_slice(&formula.index_names);
        let mut inliner = Self { call, locals: Vec::new(), first_index, done: HashMap::new() };
        while let Some(local) = formula.locals.get(inliner.locals.len()) {
            // Folded into nested `max`es, the ties of a scatter would not share evenly.
            let is_extreme = matches!(local.definition, Definition::Scatter { reduction, .. } if reduction != Reduction::Sum);
            if !local.shape.is_empty() || is_extreme {
                inliner.lift(
                    checker,
                    &formula.locals[formula.joint_of(inliner.locals.len())],
                    name,
                )?;
                continue;
            }
            let value = match inliner.definition(&local.definition) {
                Definition::Scatter { updates, .. } => total(updates, local),
                Definition::Assign { value, .. } | Definition::Recurrence { value, .. } => value,
            };
            let value = build::named(value, None);
            checker.measure(&value, name.span)?;
            inliner.locals.push(Inlined::Value(value));
        }
        let at = formula.locals.iter().position(|local| local.returned.is_some())?;
        Some(inliner.read(LocalId(at), Vec::new(), formula.locals[at].ty, name.span))
    }

    /// Lifts a local, or all the members of a joint.
    fn lift(&mut self, checker: &mut Checker, joint: &[Local], call: &Name) -> Option<()> {
        let (first, first_in_order, done) =
            (checker.slots.len(), checker.order.len(), self.locals.len());
        let position = usize::from(joint.len() > 1);
        let lifted = |subscripts: Vec<Expr>| {
            (first..first + joint.len())
                .map(move |id| Inlined::Lifted(LocalId(id), position, subscripts.clone()))
        };
        let mut outer_subscripts = Vec::new();
        for local in joint {
            let shape = self.exprs(&local.shape);
            let (frame, definition) = if let Definition::Assign { .. } = local.definition {
                let definition = self.definition(&local.definition);
                checker.measure(definition.roots()[0], call.span)?;
                let frame = match checker.depends_on_context(definition.roots()[0]) {
                    true => Frame::new(checker, local, position, call)?,
                    false => Frame::default(),
                };
                (frame, definition)
            } else {
                let frame = Frame::new(checker, local, position, call)?;
                self.locals.extend(lifted(frame.inner_subscripts(call.span)));
                let definition = self.definition(&local.definition);
                self.locals.truncate(done);
                (frame, definition)
            };
            outer_subscripts = frame.outer_subscripts(call.span);
            frame.lift(checker, local, &shape, &definition, call)?;
        }
        self.locals.extend(lifted(outer_subscripts));
        checker.joints.extend((joint.len() > 1).then_some(first_in_order..checker.order.len()));
        Some(())
    }

    fn read(&self, local: LocalId, mut subscripts: Vec<Expr>, ty: Scalar, span: Span) -> Expr {
        match &self.locals[local.0] {
            Inlined::Value(value) => value.clone(),
            Inlined::Lifted(id, position, added) => {
                subscripts.splice(position..position, added.iter().cloned());
                Expr::new(ExprKind::Read(Tensor::Local(*id), subscripts), ty, span)
            }
        }
    }

    fn substitute(&mut self, expr: &Expr) -> Expr {
        match &*expr.kind {
            ExprKind::Attr(arg) | ExprKind::Read(Tensor::Arg(arg), _) => {
                self.call.bindings[arg.0].value.clone()
            }
            ExprKind::IsNone(arg) => self.call.bindings[arg.0].is_none.clone(),
            ExprKind::IsChoice(arg, choice) => self.call.bindings[arg.0].choices[*choice].clone(),
            ExprKind::Index(index) => build::index(self.binder(*index), expr.span),
            ExprKind::Read(Tensor::Local(local), subscripts) => {
                let subscripts = self.exprs(subscripts);
                self.read(*local, subscripts, expr.ty, expr.span)
            }
            ExprKind::BatchIndex if !self.call.is_batched => build::int(0, expr.span),
            ExprKind::Apply(Prim::Cast(Element::Var(var)), operands) => {
                let element =
                    self.call.dtypes[var.0].expect("the call has bound what the callee casts to");
                build::apply(Prim::Cast(element), self.exprs(operands), expr.ty, expr.span)
            }
            ExprKind::Apply(Prim::Not, operands) => build::not(self.expr(&operands[0]), expr.span),
            ExprKind::Named(value, name) => build::named(self.expr(value), name.clone()),
            // A default or a None often settles a condition.
            ExprKind::If { condition, then, otherwise } => match *self.expr(condition).kind {
                ExprKind::Bool(holds) => self.expr(if holds { then } else { otherwise }),
                _ => self.children(expr),
            },
            _ => self.children(expr),
        }
    }
}

impl Rewrite for Inliner {
    fn expr(&mut self, expr: &Expr) -> Expr {
        if let Some(done) = self.done.get(&expr.address()) {
            return done.clone();
        }
        let result = self.substitute(expr);
        self.done.insert(expr.address(), result.clone());
        result
    }

    fn binder(&mut self, index: IndexId) -> IndexId {
        IndexId(self.first_index + index.0)
    }
}

/// A scatter into a scalar, as a sum.
fn total(updates: Vec<Update>, local: &Local) -> Expr {
    let (ty, span) = (local.ty, local.span);
    let terms = updates.into_iter().map(|Update { mut clauses, value, .. }| {
        let first_loop = clauses.iter().position(|clause| matches!(clause, Clause::For { .. }));
        let sum = match first_loop.map(|at| clauses.split_off(at)) {
            Some(clauses) => Expr::new(
                ExprKind::Reduce { reduction: Reduction::Sum, clauses, term: value },
                ty,
                span,
            ),
            None => value,
        };
        build::guarded(sum, &clauses, &build::zero(ty, span))
    });
    let sum = terms.reduce(|sum, term| build::apply(Prim::Add, vec![sum, term], ty, span));
    sum.unwrap_or_else(|| build::zero(ty, span))
}
