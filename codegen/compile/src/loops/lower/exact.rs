//! Finds what lies on the way to a rounding, an integer or a comparison. Its divisions must be true ones.

use std::collections::HashSet;
use std::sync::Arc;

use opsmith_spec::model::{
    Clause, Definition, Expr, ExprKind, Formula, LocalId, Prim, Reduction, Scalar, Tensor,
};

#[derive(Default)]
pub struct Exact {
    /// Each expression that was visited, by address, and whether it was on such a way.
    visited: HashSet<(usize, bool)>,
    locals: HashSet<LocalId>,
    read: HashSet<LocalId>,
}

pub fn address(expr: &Expr) -> usize {
    Arc::as_ptr(&expr.kind).addr()
}

impl Exact {
    pub fn find(formula: &Formula) -> Self {
        let mut exact = Self::default();
        for (id, local) in formula.locals.iter().enumerate().rev() {
            let roots: Vec<&Expr> = match &local.definition {
                Definition::Assign { value, .. } | Definition::Recurrence { value, .. } => {
                    vec![value]
                }
                Definition::Scatter { updates, .. } => (updates.iter())
                    .flat_map(|update| {
                        let clauses = update.clauses.iter().flat_map(Clause::exprs);
                        clauses.chain(&update.subscripts).chain([&update.value])
                    })
                    .collect(),
            };
            // A recurrence can find out, on the first pass, that it compares its own steps.
            for _ in 0..2 {
                let is_exact = exact.locals.contains(&LocalId(id));
                roots.iter().for_each(|root| exact.visit(root, is_exact));
            }
        }
        exact
    }

    pub fn contains(&self, expr: &Expr) -> bool {
        self.visited.contains(&(address(expr), true))
    }

    /// Whether any statement reads the local.
    pub fn is_read(&self, local: LocalId) -> bool {
        self.read.contains(&local)
    }

    fn visit(&mut self, expr: &Expr, is_exact: bool) {
        if !self.visited.insert((address(expr), is_exact)) {
            return;
        }
        let decides = match &*expr.kind {
            ExprKind::Read(Tensor::Local(local), _) => {
                self.read.insert(*local);
                self.locals.extend(is_exact.then_some(local));
                false
            }
            ExprKind::Apply(prim, _) => {
                matches!(
                    prim,
                    Prim::Floor
                        | Prim::Ceil
                        | Prim::Round
                        | Prim::Sign
                        | Prim::FloorDiv
                        | Prim::Mod
                )
            }
            ExprKind::Reduce { reduction, .. } => {
                matches!(reduction, Reduction::ArgMax | Reduction::ArgMin)
            }
            _ => false,
        };
        for child in expr.children() {
            self.visit(child, is_exact || decides || expr.ty != Scalar::Float);
        }
    }
}
