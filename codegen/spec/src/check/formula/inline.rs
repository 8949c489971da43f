//! Rewrites a callee's formula in its caller's terms.
//!
//! A scalar local becomes an expression that its reads share. A local with axes becomes a local of
//! the caller: see [`super::lift`].

use std::collections::HashMap;

use super::lift::Frame;
use super::op_call::Binding;
use super::{Checker, build};
use crate::model::traverse::Rewrite;
use crate::model::{
    Clause, Definition, Expr, ExprKind, Formula, IndexId, Local, LocalId, Prim, Reduction, Tensor,
    Update,
};
use crate::syntax::Name;

pub struct Inliner {
    bindings: Vec<Binding>,
    /// What has become of each local so far.
    locals: Vec<Inlined>,
    /// The callee's indices follow this many of the caller's.
    first_index: usize,
    /// By address, so that shared expressions stay shared.
    done: HashMap<usize, Expr>,
}

enum Inlined {
    Value(Expr),
    /// A local of the caller, and the subscripts that go before the callee's own.
    Lifted(LocalId, Vec<Expr>),
}

impl Inliner {
    /// The value of a call, whose function is written as `call`.
    pub fn run(
        checker: &mut Checker,
        formula: &Formula,
        bindings: Vec<Binding>,
        call: &Name,
    ) -> Option<Expr> {
        let first_index = checker.index_names.len();
        checker.index_names.extend_from_slice(&formula.index_names);
        let mut inliner = Self { bindings, locals: Vec::new(), first_index, done: HashMap::new() };
        let mut result = None;
        for local in &formula.locals {
            if !local.shape.is_empty() {
                inliner.lift(checker, local, call)?;
                continue;
            }
            let value = build::named(match inliner.definition(&local.definition) {
                Definition::Scatter { updates, .. } => total(updates, local),
                Definition::Assign { value, .. } | Definition::Recurrence { value, .. } => value,
            });
            checker.measure(&value, call.span)?;
            if local.returned.is_some() {
                result = Some(value.clone());
            }
            inliner.locals.push(Inlined::Value(value));
        }
        result
    }

    fn lift(&mut self, checker: &mut Checker, local: &Local, call: &Name) -> Option<()> {
        let id = LocalId(checker.slots.len());
        let shape = self.exprs(&local.shape);
        let (frame, definition) = if let Definition::Assign { .. } = local.definition {
            let definition = self.definition(&local.definition);
            checker.measure(definition.roots()[0], call.span)?;
            let frame = match checker.depends_on_context(definition.roots()[0]) {
                true => Frame::new(checker, local, call)?,
                false => Frame::default(),
            };
            (frame, definition)
        } else {
            let frame = Frame::new(checker, local, call)?;
            self.locals.push(Inlined::Lifted(id, frame.inner_subscripts(call.span)));
            let definition = self.definition(&local.definition);
            self.locals.pop();
            (frame, definition)
        };
        self.locals.push(Inlined::Lifted(id, frame.outer_subscripts(call.span)));
        frame.lift(checker, local, &shape, &definition, call)
    }

    fn substitute(&mut self, expr: &Expr) -> Expr {
        match &*expr.kind {
            ExprKind::Attr(arg) | ExprKind::Read(Tensor::Arg(arg), _) => {
                self.bindings[arg.0].value.clone()
            }
            ExprKind::IsNone(arg) => self.bindings[arg.0].is_none.clone(),
            ExprKind::IsChoice(arg, choice) => self.bindings[arg.0].choices[*choice].clone(),
            ExprKind::Index(index) => build::index(self.binder(*index), expr.span),
            ExprKind::Read(Tensor::Local(local), subscripts) => {
                let subscripts = self.exprs(subscripts);
                match &self.locals[local.0] {
                    Inlined::Value(value) => value.clone(),
                    Inlined::Lifted(id, leading) => {
                        let kind = ExprKind::Read(
                            Tensor::Local(*id),
                            [leading.clone(), subscripts].concat(),
                        );
                        Expr::new(kind, expr.ty, expr.span)
                    }
                }
            }
            ExprKind::Apply(Prim::Not, operands) => build::not(self.expr(&operands[0]), expr.span),
            ExprKind::Named(value, _) => build::named(self.expr(value)),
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
        super::lift::guarded(sum, &clauses)
    });
    let sum = terms.reduce(|sum, term| build::apply(Prim::Add, vec![sum, term], ty, span));
    sum.unwrap_or_else(|| build::zero(ty, span))
}
