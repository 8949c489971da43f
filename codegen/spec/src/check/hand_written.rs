//! The forms that a hand-written kernel cannot serve.

use opsmith_signature::{ArgType, Element, Signature};

use super::header::Header;
use crate::diagnostic::{Diagnostic, Errors, error};
use crate::model::{Op, Span};

/// `batch_index` is the first place where the formula reads that.
pub fn check(op: &Op, header: &Header, batch_index: Option<Span>, errors: &mut Errors) {
    let (signature, Some(kernel)) = (&op.signature, op.kernels.first()) else { return };
    let mut report = |error: Diagnostic| errors.report(error.label(kernel.span, "the kernel"));
    if let Some(span) = batch_index {
        let error = error!(span, "the formula reads `batch_index`, which a kernel is not given");
        report(error.help("take each element's place as an argument, `place: int64[...]`"));
    }
    for result in &signature.returns {
        if result.condition.is_some() && !result.found_axes.is_empty() {
            let (name, span) = (&result.name, header.span_of(&result.name));
            let error =
                error!(span, "`{name}` has a size found from the data, so it cannot be None");
            report(error.help("have the kernel give it no elements"));
        }
    }
    for arg in &signature.args {
        if matches!(arg.ty, ArgType::DType(var) if !is_stored(signature, Element::Var(var))) {
            let (name, span) = (&arg.name, header.span_of(&arg.name));
            let error = error!(span, "`{name}` is the dtype of no tensor that the kernel gets");
            report(error.help("make it a `Literal`"));
        }
    }
}

fn is_stored(signature: &Signature, element: Element) -> bool {
    let args = signature.args.iter().filter_map(|arg| arg.tensor());
    args.chain(signature.returns.iter().map(|result| &result.ty)).any(|ty| ty.element == element)
}
