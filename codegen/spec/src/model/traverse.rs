//! Searching and rebuilding expressions, for the front end's own passes.

use std::sync::Arc;

use super::{
    Clause, Definition, Expr, ExprKind, IndexId, LocalId, Prim, Scalar, Span, Tensor, Update,
};

/// Says what becomes of each expression, and of each index that is bound.
pub(crate) trait Rewrite {
    fn expr(&mut self, expr: &Expr) -> Expr;

    fn binder(&mut self, index: IndexId) -> IndexId {
        index
    }

    fn exprs(&mut self, exprs: &[Expr]) -> Vec<Expr> {
        exprs.iter().map(|expr| self.expr(expr)).collect()
    }

    /// The same node, with its children rewritten.
    fn children(&mut self, expr: &Expr) -> Expr {
        let kind = match &*expr.kind {
            ExprKind::Read(tensor, subscripts) => ExprKind::Read(*tensor, self.exprs(subscripts)),
            ExprKind::Apply(prim, operands) => {
                return Expr::applied(*prim, self.exprs(operands), expr.ty, expr.span);
            }
            ExprKind::If { condition, then, otherwise } => ExprKind::If {
                condition: self.expr(condition),
                then: self.expr(then),
                otherwise: self.expr(otherwise),
            },
            ExprKind::Reduce { reduction, clauses, term } => ExprKind::Reduce {
                reduction: *reduction,
                clauses: self.clauses(clauses),
                term: self.expr(term),
            },
            ExprKind::Named(value, name) => ExprKind::Named(self.expr(value), name.clone()),
            _ => return expr.clone(),
        };
        Expr::new(kind, expr.ty, expr.span)
    }

    fn clauses(&mut self, clauses: &[Clause]) -> Vec<Clause> {
        let rewritten = clauses.iter().map(|clause| match clause {
            Clause::For { index, start, stop } => Clause::For {
                start: self.expr(start),
                stop: self.expr(stop),
                index: self.binder(*index),
            },
            Clause::If(condition) => Clause::If(self.expr(condition)),
        });
        rewritten.collect()
    }

    fn definition(&mut self, definition: &Definition) -> Definition {
        let mut definition = definition.clone();
        match &mut definition {
            Definition::Assign { indices, value }
            | Definition::Recurrence { indices, value, .. } => {
                indices.iter_mut().for_each(|index| *index = self.binder(*index));
                *value = self.expr(value);
            }
            Definition::Scatter { updates, .. } => {
                for Update { clauses, subscripts, value, .. } in updates {
                    *clauses = self.clauses(clauses);
                    *subscripts = self.exprs(subscripts);
                    *value = self.expr(value);
                }
            }
        }
        definition
    }
}

impl Expr {
    /// The same for every clone. It serves as a key only while the expression lives.
    pub(crate) fn address(&self) -> usize {
        Arc::as_ptr(&self.kind) as usize
    }

    /// Visits this expression and all below it, parents first.
    pub(crate) fn visit_all<'a>(&'a self, visit: &mut impl FnMut(&'a Self)) {
        visit(self);
        for child in self.children() {
            child.visit_all(visit);
        }
    }

    /// Visits each read of a local, with `path` and the loops and conditions that lead on to it.
    pub(crate) fn visit_local_reads(&self, path: &mut Vec<Clause>, visit: &mut VisitRead) {
        let depth = path.len();
        match &*self.kind {
            ExprKind::If { condition, then, otherwise } => {
                condition.visit_local_reads(path, visit);
                let negated =
                    Self::applied(Prim::Not, vec![condition.clone()], Scalar::Bool, self.span);
                for (test, branch) in [(condition.clone(), then), (negated, otherwise)] {
                    path.push(Clause::If(test));
                    branch.visit_local_reads(path, visit);
                    path.truncate(depth);
                }
            }
            ExprKind::Reduce { clauses, term, .. } => visit_within(clauses, [term], path, visit),
            kind => {
                if let ExprKind::Read(Tensor::Local(local), subscripts) = kind {
                    visit(*local, subscripts, self.span, path);
                }
                self.children().into_iter().for_each(|child| child.visit_local_reads(path, visit));
            }
        }
    }

    /// The tests that make up `a and b and ...`, each with the value that it has if this has `holds`.
    pub(crate) fn conjuncts(&self, holds: bool) -> Vec<(&Self, bool)> {
        match self.bare_kind() {
            ExprKind::Apply(Prim::Not, operands) => operands[0].conjuncts(!holds),
            ExprKind::If { condition, then, otherwise } => {
                match (&*then.kind, &*otherwise.kind, holds) {
                    (_, ExprKind::Bool(false), true) => {
                        [condition.conjuncts(true), then.conjuncts(true)].concat()
                    }
                    (ExprKind::Bool(true), _, false) => {
                        [condition.conjuncts(false), otherwise.conjuncts(false)].concat()
                    }
                    _ => vec![(self, holds)],
                }
            }
            _ => vec![(self, holds)],
        }
    }

    pub(crate) fn has_node(&self, test: &impl Fn(&ExprKind) -> bool) -> bool {
        test(&self.kind) || self.children().into_iter().any(|child| child.has_node(test))
    }

    /// What is inside any [`ExprKind::Named`].
    pub(crate) fn bare_kind(&self) -> &ExprKind {
        match &*self.kind {
            ExprKind::Named(value, _) => value.bare_kind(),
            kind => kind,
        }
    }
}

/// Takes the local, its subscripts, their place, and the clauses around the read.
pub(crate) type VisitRead<'a> = dyn FnMut(LocalId, &[Expr], Span, &[Clause]) + 'a;

fn visit_within<'e>(
    clauses: &[Clause],
    inside: impl IntoIterator<Item = &'e Expr>,
    path: &mut Vec<Clause>,
    visit: &mut VisitRead,
) {
    let depth = path.len();
    for clause in clauses {
        clause.exprs().into_iter().for_each(|expr| expr.visit_local_reads(path, visit));
        path.push(clause.clone());
    }
    inside.into_iter().for_each(|expr| expr.visit_local_reads(path, visit));
    path.truncate(depth);
}

impl Definition {
    pub(crate) fn visit_local_reads(&self, path: &mut Vec<Clause>, visit: &mut VisitRead) {
        match self {
            Self::Assign { value, .. } | Self::Recurrence { value, .. } => {
                value.visit_local_reads(path, visit)
            }
            Self::Scatter { updates, .. } => {
                for Update { clauses, subscripts, value, .. } in updates {
                    visit_within(clauses, subscripts.iter().chain([value]), path, visit);
                }
            }
        }
    }

    pub(crate) fn roots(&self) -> Vec<&Expr> {
        match self {
            Self::Assign { value, .. } | Self::Recurrence { value, .. } => vec![value],
            Self::Scatter { updates, .. } => updates.iter().flat_map(Update::roots).collect(),
        }
    }
}

impl Update {
    pub(crate) fn roots(&self) -> impl Iterator<Item = &Expr> {
        self.clauses.iter().flat_map(Clause::exprs).chain(&self.subscripts).chain([&self.value])
    }
}
