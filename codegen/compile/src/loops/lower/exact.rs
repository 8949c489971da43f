//! Finds what lies on the way to a rounding, an integer or a comparison. Its divisions must be true ones.

use std::collections::HashSet;
use std::sync::Arc;

use opsmith_signature::{Element, Signature};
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
    pub fn find(signature: &Signature, formula: &Formula) -> Self {
        let mut exact = Self::default();
        for (id, local) in formula.locals.iter().enumerate() {
            let is_coarse = local.returned.is_some_and(|output| {
                may_be_float8(signature, signature.returns[output.0].ty.element)
            });
            let compares = matches!(
                local.definition,
                Definition::Scatter { reduction: Reduction::Max | Reduction::Min, .. }
            );
            exact.locals.extend((is_coarse || compares).then_some(LocalId(id)));
        }
        // A recurrence can find out, on one pass, that it compares its own steps.
        loop {
            let before = exact.locals.len();
            for (id, local) in formula.locals.iter().enumerate().rev() {
                let is_exact = exact.locals.contains(&LocalId(id));
                roots(&local.definition).into_iter().for_each(|root| exact.visit(root, is_exact));
            }
            if exact.locals.len() == before {
                return exact;
            }
        }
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
                        | Prim::Cast(_)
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

fn roots(definition: &Definition) -> Vec<&Expr> {
    match definition {
        Definition::Assign { value, .. } | Definition::Recurrence { value, .. } => vec![value],
        Definition::Scatter { updates, .. } => (updates.iter())
            .flat_map(|update| {
                let clauses = update.clauses.iter().flat_map(Clause::exprs);
                clauses.chain(&update.subscripts).chain([&update.value])
            })
            .collect(),
    }
}

/// Such a write is a quantisation, which one more rounding before it would often change by a whole step.
fn may_be_float8(signature: &Signature, element: Element) -> bool {
    match element {
        Element::Var(var) => signature.type_vars[var.0].dtypes.iter().any(|it| it.is_float8()),
        Element::Fixed(dtype) => dtype.is_float8(),
        Element::Compute => false,
    }
}
