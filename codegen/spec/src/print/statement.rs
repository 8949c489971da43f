//! Statements, with a declaration or a `for` wherever inference would give another answer.

use opsmith_signature::ArgId;

use super::code::list;
use super::expr::Printer;
use crate::model::{
    Clause, Definition, Expr, ExprKind, IndexId, Local, LocalId, Prim, Scalar, Tensor, Update,
};
use crate::size;

impl Printer<'_> {
    pub fn statements(&mut self) -> String {
        let mut lines = Vec::new();
        for (at, local) in self.formula.locals.iter().enumerate() {
            let id = LocalId(at);
            let is_declared = local.returned.is_some() || !self.is_inferred(local);
            if is_declared && local.returned.is_none() {
                lines.push(self.declaration(id, local));
            }
            match &local.definition {
                Definition::Assign { indices, value }
                | Definition::Recurrence { indices, value, .. } => {
                    let update = whole(local, indices, value);
                    if self.is_summed(local) {
                        self.update(id, &update, &mut lines);
                    } else {
                        lines.push(self.equation(id, &update.clauses, &update, "=", is_declared));
                    }
                }
                Definition::Scatter { updates, .. } if updates.is_empty() => {
                    let first = self.formula.index_names.len();
                    let indices: Vec<_> = (first..first + local.shape.len()).map(IndexId).collect();
                    let zero = if local.ty == Scalar::Float {
                        ExprKind::Float(0.0)
                    } else {
                        ExprKind::Int(0)
                    };
                    self.update(
                        id,
                        &whole(local, &indices, &Expr::new(zero, local.ty, local.span)),
                        &mut lines,
                    );
                }
                Definition::Scatter { updates, .. } => {
                    updates.iter().for_each(|it| self.update(id, it, &mut lines))
                }
            }
        }
        lines.into_iter().map(|line| line + "\n").collect()
    }

    fn is_summed(&self, local: &Local) -> bool {
        let result = local.returned.map(|result| &self.signature.returns[result.0]);
        result
            .is_some_and(|it| it.like.is_some() || (self.signature.is_batched() && !it.ty.batched))
    }

    /// Whether the checker would find the local's type and shape without a declaration.
    fn is_inferred(&self, local: &Local) -> bool {
        match &local.definition {
            Definition::Assign { indices, value } => indices
                .iter()
                .zip(&local.shape)
                .all(|(index, axis)| self.runs_over(*index, axis, &lone_uses(value))),
            _ => local.shape.is_empty(),
        }
    }

    fn declaration(&mut self, id: LocalId, local: &Local) -> String {
        let element = match local.ty {
            Scalar::Bool => "bool",
            Scalar::Int => "int",
            Scalar::Float => "float",
        };
        let axes = list(local.shape.iter().map(|axis| self.expr(axis)));
        format!("{}: {element}[{axes}]", self.names.local(id))
    }

    fn update(&mut self, id: LocalId, update: &Update, lines: &mut Vec<String>) {
        let local = &self.formula.locals[id.0];
        let mut headers = Vec::new();
        if let Some(arg) = self.unguarded_like(local, update) {
            headers.push(format!("if {} is not None", self.signature.args[arg.0].name));
        }
        let (blocks, implicit) = update.clauses.split_at(self.explicit_clauses(id, update));
        headers.extend(blocks.iter().map(|clause| self.clause(clause)));
        let statement = self.equation(
            id,
            implicit,
            update,
            "+=",
            local.returned.is_some() || !local.shape.is_empty(),
        );
        let nested = headers.into_iter().map(|header| header + ":").chain([statement]);
        lines.extend(nested.enumerate().map(|(depth, line)| "    ".repeat(depth) + &line));
    }

    /// The optional argument that the return is like, if the update does not test it.
    fn unguarded_like(&self, local: &Local, update: &Update) -> Option<ArgId> {
        let arg = self.signature.returns[local.returned?.0]
            .like
            .filter(|arg| self.signature.args[arg.0].optional)?;
        let is_guard = |clause: &Clause| match clause {
            Clause::If(condition) => matches!(condition.bare_kind(),
                ExprKind::Apply(Prim::Not, tested) if matches!(tested[0].bare_kind(), ExprKind::IsNone(it) if *it == arg)),
            Clause::For { .. } => false,
        };
        let reads = |expr: &Expr| {
            expr.has_node(&|kind| matches!(kind, ExprKind::Read(Tensor::Arg(it), _) if *it == arg))
        };
        let needs_guard = update.clauses.iter().any(|it| matches!(it, Clause::For { .. }))
            || update.roots().any(reads);
        let mut leading =
            update.clauses.iter().take_while(|clause| matches!(clause, Clause::If(_)));
        (needs_guard && !leading.any(is_guard)).then_some(arg)
    }

    /// Prints one line, inside the `loops` that it implies, and ends the scope of every index.
    fn equation(
        &mut self,
        id: LocalId,
        loops: &[Clause],
        update: &Update,
        operator: &str,
        is_typed: bool,
    ) -> String {
        for clause in loops {
            self.clause(clause);
        }
        let place = self.element(Tensor::Local(id), &update.subscripts);
        let value = if is_typed { self.widened(&update.value) } else { self.expr(&update.value) };
        self.names.unbind_to(0);
        format!("{place} {operator} {}", value.text)
    }

    /// How many of the update's clauses need a block. The checker finds the rest, in their order.
    fn explicit_clauses(&self, id: LocalId, update: &Update) -> usize {
        let target = ExprKind::Read(Tensor::Local(id), update.subscripts.clone());
        let target = Expr::new(target, update.value.ty, update.span);
        let uses = [lone_uses(&target), lone_uses(&update.value)].concat();
        let mut appearances = Vec::new();
        subscript_indices(&target, false, &mut appearances);
        subscript_indices(&update.value, false, &mut appearances);
        let mut next = usize::MAX;
        let implied = update.clauses.iter().rev().take_while(|clause| {
            let Clause::For { index, start, stop } = clause else { return false };
            let first = appearances.iter().position(|it| it == index).unwrap_or(usize::MAX);
            let is_in_order = first < std::mem::replace(&mut next, first);
            is_in_order
                && matches!(start.bare_kind(), ExprKind::Int(0))
                && self.runs_over(*index, stop, &uses)
        });
        update.clauses.len() - implied.count()
    }

    /// Whether `index` stands alone somewhere, and only on axes of this `length`.
    fn runs_over(&self, index: IndexId, length: &Expr, uses: &[LoneUse]) -> bool {
        let Some(length) = size::to_axis(length) else { return false };
        let mut axes = uses.iter().filter(|it| it.index == index).peekable();
        axes.peek().is_some()
            && axes.all(|it| {
                let axis = match it.tensor {
                    Tensor::Arg(arg) => {
                        self.signature.args[arg.0].tensor().map(|ty| ty.axes[it.position].clone())
                    }
                    Tensor::Local(local) => {
                        size::to_axis(&self.formula.locals[local.0].shape[it.position])
                    }
                };
                axis.is_some_and(|axis| size::equal(&axis, &length))
            })
    }
}

/// `local[indices] = value`, as a loop over each axis.
fn whole(local: &Local, indices: &[IndexId], value: &Expr) -> Update {
    let int = |kind| Expr::new(kind, Scalar::Int, local.span);
    let over = |(index, axis): (&IndexId, &Expr)| Clause::For {
        index: *index,
        start: int(ExprKind::Int(0)),
        stop: axis.clone(),
    };
    Update {
        clauses: indices.iter().zip(&local.shape).map(over).collect(),
        subscripts: indices.iter().map(|index| int(ExprKind::Index(*index))).collect(),
        value: value.clone(),
        span: local.span,
    }
}

/// An index that is a whole subscript.
#[derive(Clone)]
struct LoneUse {
    index: IndexId,
    tensor: Tensor,
    position: usize,
}

fn lone_uses(root: &Expr) -> Vec<LoneUse> {
    let mut uses = Vec::new();
    root.visit_all(&mut |expr| {
        let ExprKind::Read(tensor, subscripts) = &*expr.kind else { return };
        for (position, subscript) in subscripts.iter().enumerate() {
            if let ExprKind::Index(index) = subscript.bare_kind() {
                uses.push(LoneUse { index: *index, tensor: *tensor, position });
            }
        }
    });
    uses
}

/// The indices inside subscripts, in the order in which the checker meets them.
fn subscript_indices(expr: &Expr, in_subscript: bool, found: &mut Vec<IndexId>) {
    let mut children = expr.children();
    match &*expr.kind {
        ExprKind::Index(index) if in_subscript => found.push(*index),
        // The branch is written first, unless this prints as `and` or `or`.
        ExprKind::If { otherwise, .. }
            if !matches!(otherwise.bare_kind(), ExprKind::Bool(false)) =>
        {
            children.swap(0, 1)
        }
        _ => {}
    }
    for child in children {
        subscript_indices(child, in_subscript || matches!(*expr.kind, ExprKind::Read(..)), found);
    }
}
