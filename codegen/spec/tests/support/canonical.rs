//! An op with all that does not change its meaning left out, so that equivalent ops compare equal.

use opsmith_spec::model::{Clause, Definition, Expr, ExprKind, IndexId, Op};

pub fn canonical(op: &Op) -> Vec<String> {
    let mut signature = op.signature.clone();
    signature.requires.iter_mut().for_each(|condition| condition.text.clear());
    let kernels: Vec<_> = op.kernels.iter().map(|kernel| (kernel.device, &kernel.source)).collect();
    let mut lines = vec![format!("{signature:?} {kernels:?} {:?}", op.backward)];
    lines.extend(op.formula.iter().map(|formula| format!("{:?}", formula.joints)));
    for local in op.formula.iter().flat_map(|formula| &formula.locals) {
        lines.push(format!("{:?} {:?} {}", local.ty, local.returned, exprs(&local.shape, &[])));
        lines.push(exprs(&local.condition, &[]));
        match &local.definition {
            Definition::Assign { indices, value } => lines.push(expr(value, indices)),
            Definition::Recurrence { indices, directions, value } => {
                lines.push(format!("{directions:?} {}", expr(value, indices)));
            }
            Definition::Scatter { reduction, updates } => {
                lines.extend(updates.iter().map(|update| {
                    let (loops, scope) = clauses(&update.clauses, &[]);
                    format!(
                        "{loops} {} {reduction:?} {}",
                        exprs(&update.subscripts, &scope),
                        expr(&update.value, &scope)
                    )
                }))
            }
        }
    }
    lines
}

fn expr(node: &Expr, scope: &[IndexId]) -> String {
    let text = match &*node.kind {
        ExprKind::Named(value, _) => return expr(value, scope),
        ExprKind::Index(index) => {
            format!("#{}", scope.iter().rposition(|bound| bound == index).unwrap())
        }
        ExprKind::Read(tensor, subscripts) => format!("{tensor:?}{}", exprs(subscripts, scope)),
        ExprKind::Apply(prim, operands) => format!("{prim:?}{}", exprs(operands, scope)),
        ExprKind::If { .. } => format!("If{}", exprs(node.children(), scope)),
        ExprKind::Reduce { reduction, clauses: loops, term } => {
            let (loops, scope) = clauses(loops, scope);
            format!("{reduction:?}({loops} {})", expr(term, &scope))
        }
        leaf => format!("{leaf:?}"),
    };
    format!("{text}:{:?}", node.ty)
}

fn exprs<'a>(nodes: impl IntoIterator<Item = &'a Expr>, scope: &[IndexId]) -> String {
    format!("({})", nodes.into_iter().map(|node| expr(node, scope)).collect::<Vec<_>>().join(", "))
}

fn clauses(clauses: &[Clause], outer: &[IndexId]) -> (String, Vec<IndexId>) {
    let (mut text, mut scope) = (String::new(), outer.to_vec());
    for clause in clauses {
        text += &exprs(clause.exprs(), &scope);
        if let Clause::For { index, .. } = clause {
            scope.push(*index);
        }
    }
    (text, scope)
}
