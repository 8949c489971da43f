//! Refuses the one kind of formula whose gradient cannot be derived.

use super::header::Header;
use crate::diagnostic::{Errors, error};
use crate::model::{Definition, Expr, ExprKind, Formula, LocalId, Scalar, Tensor};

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
    let mut from_data: Vec<bool> = Vec::new();
    for (at, local) in formula.locals.iter().enumerate() {
        let own = local.definition.roots().into_iter().any(|root| reads_data(root, &from_data));
        from_data.push(own);
        let (Definition::Recurrence { value, .. }, Scalar::Float) = (&local.definition, local.ty)
        else {
            continue;
        };
        value.visit_all(&mut |expr| {
            if let ExprKind::Read(tensor, subscripts) = &*expr.kind
                && *tensor == Tensor::Local(LocalId(at))
                && let Some(subscript) = subscripts.iter().find(|it| reads_data(it, &from_data))
            {
                let name = &local.name;
                let message = format!("no gradient can be derived, since `{name}` reads itself through a subscript from data");
                errors.report(error!(subscript.span, "{message}").help("give the op a `backward`, or `grad_order: 0`"));
            }
        });
    }
}

fn reads_data(expr: &Expr, from_data: &[bool]) -> bool {
    expr.has_node(&|kind| match kind {
        ExprKind::Read(Tensor::Arg(_), _) => true,
        ExprKind::Read(Tensor::Local(local), _) => from_data.get(local.0) == Some(&true),
        _ => false,
    })
}
