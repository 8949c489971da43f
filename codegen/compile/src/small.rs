//! Tells the ops that are far from the back end's limit on size, which a check need not compile.

use opsmith_spec::model::{Clause, Definition, Expr, ExprKind, Formula, Tensor};

/// Half of the values that an emitter may print for any stage, however few its nodes.
const MOST_NODES: usize = 2_500;

/// Whether the formula stays small with each local written out at every read, and each loop twice.
pub fn is_small(formula: &Formula) -> bool {
    let (mut sizes, mut total) = (Vec::new(), 0usize);
    formula.locals.iter().all(|local| {
        let size = match &local.definition {
            Definition::Assign { value, .. } | Definition::Recurrence { value, .. } => {
                written_out(value, &sizes)
            }
            Definition::Scatter { updates, .. } => sum(updates.iter().map(|update| {
                let clauses = update.clauses.iter().flat_map(Clause::exprs);
                let parts = clauses.chain(&update.subscripts).chain([&update.value]);
                in_loops(&update.clauses, sum(parts.map(|part| written_out(part, &sizes))))
            })),
        };
        sizes.push(size);
        total = total.saturating_add(size);
        total <= MOST_NODES
    })
}

/// `locals` has the sizes of the earlier locals. A read of any other is a load from a recurrence.
fn written_out(expr: &Expr, locals: &[usize]) -> usize {
    let children = expr.children().into_iter().map(|child| written_out(child, locals));
    let size = sum(children).saturating_add(1);
    match &*expr.kind {
        ExprKind::Read(Tensor::Local(local), _) => {
            size.saturating_add(locals.get(local.0).copied().unwrap_or(0))
        }
        ExprKind::Reduce { clauses, .. } => in_loops(clauses, size),
        _ => size,
    }
}

fn in_loops(clauses: &[Clause], body: usize) -> usize {
    let loops = clauses.iter().filter(|clause| matches!(clause, Clause::For { .. }));
    loops.fold(body, |size, _| size.saturating_mul(2))
}

fn sum(sizes: impl Iterator<Item = usize>) -> usize {
    sizes.fold(0, usize::saturating_add)
}
