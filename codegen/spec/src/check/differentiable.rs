//! Refuses the one kind of formula whose gradient cannot be derived.

use super::header::Header;
use crate::diagnostic::{Errors, error};
use crate::model::{Definition, Expr, ExprKind, Formula, Scalar, Tensor};

/// Reports each float recurrence that reads itself through a subscript from data.
pub fn check(formula: &Formula, header: &Header, errors: &mut Errors) {
    let signature = &header.signature;
    let takes_floats = signature
        .args
        .iter()
        .filter_map(|arg| arg.tensor())
        .any(|ty| signature.is_float(ty.element));
    let gives_floats = signature.returns.iter().any(|result| signature.is_float(result.ty.element));
    if signature.grad_order == 0 || header.backward.is_some() || !takes_floats || !gives_floats {
        return;
    }
    let from_data = locals_from_data(formula);
    for (at, local) in formula.locals.iter().enumerate() {
        let joint = formula.joint_of(at);
        let (Definition::Recurrence { value, .. }, Scalar::Float) = (&local.definition, local.ty)
        else {
            continue;
        };
        value.visit_all(&mut |expr| {
            if let ExprKind::Read(Tensor::Local(read), subscripts) = &*expr.kind
                && joint.contains(&read.0)
                && expr.ty == Scalar::Float
                && let Some(subscript) = subscripts.iter().find(|it| reads_data(it, &from_data))
            {
                let name = &local.name;
                let what = if read.0 == at { "itself" } else { "its own recurrence" };
                let message = format!("no gradient can be derived, since `{name}` reads {what} through a subscript from data");
                errors.report(error!(subscript.span, "{message}").help("give the op a `backward`, or `grad_order: 0`"));
            }
        });
    }
}

/// For each local, whether it depends on an element of an argument.
fn locals_from_data(formula: &Formula) -> Vec<bool> {
    let mut from_data = vec![false; formula.locals.len()];
    // The members of a joint may read those below them.
    loop {
        let before = from_data.clone();
        for (at, local) in formula.locals.iter().enumerate() {
            from_data[at] = from_data[at]
                || local.definition.roots().into_iter().any(|root| reads_data(root, &from_data));
        }
        if from_data == before {
            return from_data;
        }
    }
}

fn reads_data(expr: &Expr, from_data: &[bool]) -> bool {
    expr.has_node(&|kind| match kind {
        ExprKind::Read(Tensor::Arg(_), _) => true,
        ExprKind::Read(Tensor::Local(local), _) => from_data[local.0],
        _ => false,
    })
}
