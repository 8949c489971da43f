//! The forms that a hand-written kernel cannot serve.

use opsmith_signature::{ArgType, Element, Signature};

use crate::diagnostic::{Errors, error};
use crate::model::Op;

pub fn check(op: &Op, errors: &mut Errors) {
    let (signature, Some(kernel)) = (&op.signature, op.kernels.first()) else { return };
    let span = kernel.span;
    if signature.reads_batch_index {
        let error = error!(span, "the formula reads `batch_index`, which a kernel is not given");
        errors.report(error.help("take each element's place as an argument, `place: int64[...]`"));
    }
    for result in &signature.returns {
        if result.condition.is_some() && !result.found_axes.is_empty() {
            let name = &result.name;
            let error = error!(span, "`{name}` has a size found from the data, so it cannot be None");
            errors.report(error.help("have the kernel give it no elements"));
        }
    }
    for arg in &signature.args {
        if matches!(arg.ty, ArgType::DType(var) if !is_stored(signature, Element::Var(var))) {
            let error = error!(span, "`{}` is the dtype of no tensor that the kernel gets", arg.name);
            errors.report(error.help("make it a `Literal`"));
        }
    }
}

fn is_stored(signature: &Signature, element: Element) -> bool {
    let args = signature.args.iter().filter_map(|arg| arg.tensor());
    args.chain(signature.returns.iter().map(|result| &result.ty)).any(|ty| ty.element == element)
}
