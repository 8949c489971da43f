//! The forms that a hand-written kernel cannot serve.

use opsmith_signature::{ArgId, ArgType, DType, Element, Signature};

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
    for (id, arg) in (0..).map(ArgId).zip(&signature.args) {
        let name = &arg.name;
        let is_pinned = signature.skip_transform.contains(&id)
            || signature.inplace.iter().any(|pair| pair.1 == id);
        match &arg.ty {
            ArgType::Tensor(ty) if is_pinned && may_be_float8(signature, ty.element) => {
                let error = error!(span, "a kernel cannot use the caller's memory for `{name}`");
                errors.report(error.help(format!(
                    "it sees 8-bit floats as a float32 copy: declare `{name}` as uint8, and pass a \
                     view of the bytes"
                )));
            }
            ArgType::DType(var) if !is_stored(signature, Element::Var(*var)) => {
                let error = error!(span, "`{name}` is the dtype of no tensor that the kernel gets");
                errors.report(error.help("make it a `Literal`"));
            }
            _ => {}
        }
    }
}

fn may_be_float8(signature: &Signature, element: Element) -> bool {
    match element {
        Element::Var(var) => signature.type_vars[var.0].dtypes.iter().copied().any(DType::is_float8),
        Element::Fixed(dtype) => dtype.is_float8(),
        Element::Compute => false,
    }
}

fn is_stored(signature: &Signature, element: Element) -> bool {
    let args = signature.args.iter().filter_map(|arg| arg.tensor());
    args.chain(signature.returns.iter().map(|result| &result.ty)).any(|ty| ty.element == element)
}
