//! Statements, with a declaration or a `for` wherever inference would give another answer.

use std::ops::Range;

use opsmith_signature::ArgId;

use super::code::{Code, list};
use super::expr::Printer;
use super::signature::or_none;
use super::values::has_named_value;
use crate::model::{
    Clause, Definition, Direction, Expr, ExprKind, IndexId, Local, LocalId, Prim, Reduction,
    Scalar, Tensor, Update,
};
use crate::size;

impl Printer<'_> {
    pub fn statements(&mut self) -> String {
        let mut lines = Vec::new();
        let mut next = 0;
        while next < self.formula.locals.len() {
            let joint = self.formula.joint_of(next);
            next = joint.end;
            for id in joint.clone().map(LocalId) {
                let local = &self.formula.locals[id.0];
                if local.returned.is_none() && !self.is_inferred(local) {
                    lines.push(self.declaration(id, local));
                }
            }
            match joint.len() {
                1 => self.statement(LocalId(joint.start), &mut lines),
                _ => self.joint(joint, &mut lines),
            }
        }
        lines.into_iter().map(|line| line + "\n").collect()
    }

    fn statement(&mut self, id: LocalId, lines: &mut Vec<String>) {
        let local = &self.formula.locals[id.0];
        match &local.definition {
            Definition::Assign { indices, value }
            | Definition::Recurrence { indices, value, .. } => {
                let update = whole(local, indices, value);
                if self.is_summed(local) {
                    self.update(id, Reduction::Sum, &update, lines);
                } else {
                    let is_declared = local.returned.is_some() || !self.is_inferred(local);
                    lines.push(self.equation(id, &update.clauses, &update, None, is_declared));
                }
            }
            Definition::Scatter { reduction, updates } if updates.is_empty() => {
                let first = self.formula.index_names.len();
                let indices: Vec<_> = (first..first + local.shape.len()).map(IndexId).collect();
                let nothing = whole(local, &indices, &reduction.empty(local.ty, local.span));
                self.update(id, *reduction, &nothing, lines);
            }
            Definition::Scatter { reduction, updates } => {
                updates.iter().for_each(|update| self.update(id, *reduction, update, lines))
            }
        }
    }

    fn joint(&mut self, members: Range<usize>, lines: &mut Vec<String>) {
        let mut step = None;
        for id in members.map(LocalId) {
            let local = &self.formula.locals[id.0];
            let Definition::Recurrence { indices, directions, value } = &local.definition else {
                unreachable!("the members of a joint are recurrences")
            };
            let step = step.get_or_insert_with(|| {
                let name = self.names.fresh(self.names.index(indices[0]));
                let range = format!("range({})", self.expr(&local.shape[0]).text);
                lines.push(match directions[0] {
                    Some(Direction::Descending) => format!("for {name} in reversed({range}):"),
                    _ => format!("for {name} in {range}:"),
                });
                name
            });
            self.names.bind_as(indices[0], step.clone());
            let update = whole(local, indices, value);
            lines.push(format!(
                "    {}",
                self.equation(id, &update.clauses[1..], &update, None, true)
            ));
        }
    }

    fn is_summed(&self, local: &Local) -> bool {
        local.returned.is_some_and(|id| self.signature.is_summed(&self.signature.returns[id.0]))
    }

    /// Whether the checker would find the local's type and shape without a declaration.
    fn is_inferred(&self, local: &Local) -> bool {
        match &local.definition {
            _ if local.condition.is_some() => false,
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
        let ty = if axes.is_empty() { element.to_owned() } else { format!("{element}[{axes}]") };
        let condition = local.condition.as_ref().map(|condition| self.expr(condition));
        format!("{}: {}", self.names.local(id), or_none(ty, condition))
    }

    fn update(
        &mut self,
        id: LocalId,
        reduction: Reduction,
        update: &Update,
        lines: &mut Vec<String>,
    ) {
        let local = &self.formula.locals[id.0];
        let mut headers = Vec::new();
        if let Some(arg) = self.unguarded_like(local, update) {
            headers.push(format!("if {} is not None", self.signature.args[arg.0].name));
        }
        let (blocks, implicit) = update.clauses.split_at(self.explicit_clauses(id, update));
        headers.extend(self.clauses(blocks, update.subscripts.iter().chain([&update.value])));
        let statement = self.equation(
            id,
            implicit,
            update,
            Some(reduction),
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
        scatter: Option<Reduction>,
        is_typed: bool,
    ) -> String {
        for clause in loops {
            self.clause(clause);
        }
        let place = self.element(Tensor::Local(id), &update.subscripts);
        let value = if is_typed { self.widened(&update.value) } else { self.expr(&update.value) };
        self.names.unbind_to(0);
        match scatter {
            None => format!("{place} = {}", value.text),
            Some(Reduction::Sum) => format!("{place} += {}", value.text),
            Some(reduction) => {
                let prim = if reduction == Reduction::Max { Prim::Max } else { Prim::Min };
                format!("{place} = {}", Code::apply(prim, vec![Code::atom(&place), value]).text)
            }
        }
    }

    /// How many of the update's clauses need a block. The checker finds the rest, in their order.
    fn explicit_clauses(&self, id: LocalId, update: &Update) -> usize {
        if update.roots().any(has_named_value) {
            return update.clauses.len();
        }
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

    /// Whether `index` stands alone somewhere, and only on axes that are written as `length` is.
    /// An equal axis is not enough, since the checker would give the index that axis's spelling.
    fn runs_over(&self, index: IndexId, length: &Expr, uses: &[LoneUse]) -> bool {
        // An axis holds `min(a, b, c)` as nested pairs.
        let is_regrouped =
            length.has_node(&|kind| matches!(kind, ExprKind::Apply(_, all) if all.len() > 2));
        let Some(length) = size::to_axis(length).filter(|_| !is_regrouped) else { return false };
        let mut axes = uses.iter().filter(|it| it.index == index).peekable();
        axes.peek().is_some()
            && axes.all(|it| {
                let axis = match it.tensor {
                    Tensor::Arg(arg) => self.signature.args[arg.0]
                        .tensor()
                        .and_then(|ty| ty.parts().nth(it.position).cloned()),
                    Tensor::Local(local) => {
                        size::to_axis(&self.formula.locals[local.0].shape[it.position])
                    }
                };
                axis.as_ref() == Some(&length)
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
