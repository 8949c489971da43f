//! Holds a formula to the limits on its size.

use std::collections::HashMap;

use super::Checker;
use crate::diagnostic::{Diagnostic, error};
use crate::limits::{self, MAX_INLINED_DEPTH, MAX_NODES};
use crate::model::{Expr, ExprKind, Prim, Span};

/// A shared expression counts once for each use, since later passes walk it that often.
#[derive(Default)]
pub struct Meter {
    /// In the statements so far.
    pub nodes: usize,
    /// In the ops inlined so far. It bounds the work spent on locals that nothing reads.
    pub inlined: usize,
    pub is_exhausted: bool,
    /// By address. Holding the expression keeps its address from being reused.
    extents: HashMap<usize, (Expr, Extent)>,
}

#[derive(Clone, Copy, Default)]
struct Extent {
    nodes: usize,
    depth: usize,
}

impl Meter {
    fn extent(&mut self, expr: &Expr) -> Extent {
        if let Some((_, extent)) = self.extents.get(&expr.address()) {
            return *extent;
        }
        let is_implied = matches!(
            *expr.kind,
            ExprKind::Named(..) | ExprKind::Apply(Prim::ToFloat | Prim::ToInt, _)
        );
        let mut extent = Extent { nodes: usize::from(!is_implied), depth: 0 };
        for child in expr.children() {
            let child = self.extent(child);
            extent.nodes = extent.nodes.saturating_add(child.nodes);
            extent.depth = extent.depth.max(child.depth + 1);
        }
        self.extents.insert(expr.address(), (expr.clone(), extent));
        extent
    }
}

impl Checker<'_> {
    /// Checks that `expr` would fit in the formula, so that it is safe to walk. Gives its size.
    pub fn measure(&mut self, expr: &Expr, span: Span) -> Option<usize> {
        let Extent { nodes, depth } = self.meter.extent(expr);
        if self.meter.nodes.saturating_add(nodes) > MAX_NODES {
            return self.exhaust(limits::too_many_nodes(span));
        }
        if depth > MAX_INLINED_DEPTH {
            let message = format!(
                "after inlining, this is nested deeper than the limit of {MAX_INLINED_DEPTH}"
            );
            return self.exhaust(error!(span, "{message}"));
        }
        Some(nodes)
    }

    /// Adds expressions to the formula's size.
    pub fn count<'e>(
        &mut self,
        exprs: impl IntoIterator<Item = &'e Expr>,
        span: Span,
    ) -> Option<()> {
        for expr in exprs {
            self.meter.nodes += self.measure(expr, span)?;
        }
        Some(())
    }

    pub fn count_inlined(&mut self, nodes: usize, span: Span) -> Option<()> {
        self.meter.inlined += nodes;
        if self.meter.inlined > MAX_NODES {
            self.exhaust(limits::too_many_nodes(span))
        } else {
            Some(())
        }
    }

    fn exhaust<T>(&mut self, error: Diagnostic) -> Option<T> {
        if !std::mem::replace(&mut self.meter.is_exhausted, true) {
            self.errors.report(error);
        }
        None
    }
}
