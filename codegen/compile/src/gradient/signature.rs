//! The signature of a derived gradient.

use opsmith_signature::{
    Arg, ArgId, ArgType, Constant, DType, Element, Gradient, GradientSource, Return, ReturnId,
    Signature,
};

use super::ir::Names;

/// The gradient's signature and how to call it, unless there is nothing to differentiate.
///
/// The op's arguments come first and keep their ids, so that its formula and rules carry over.
pub fn derive(forward: &Signature, op_names: &mut Names) -> Option<(Signature, Gradient)> {
    let args = (0..).map(ArgId).zip(&forward.args);
    let tensors = args.filter_map(|(id, arg)| Some((id, arg, arg.tensor()?)));
    let inputs: Vec<_> = tensors.filter(|(.., ty)| forward.is_float(ty.element)).collect();
    let returns = (0..).map(ReturnId).zip(&forward.returns);
    let outputs: Vec<_> = returns.filter(|(_, out)| forward.is_float(out.ty.element)).collect();
    if inputs.is_empty() || outputs.is_empty() {
        return None;
    }
    let mut signature = Signature {
        name: op_names.fresh(&format!("_{}_grad", forward.name.trim_start_matches('_'))),
        doc: Some(format!("The gradient of {}.", forward.name)),
        returns: Vec::new(),
        grad_order: forward.grad_order - 1,
        gradient: None,
        inplace: Vec::new(),
        unified: true,
        ..forward.clone()
    };
    let mut names = Names::of(&signature);
    for (_, output) in &outputs {
        // A float64 return sets the compute type, which its gradient must then do in its place.
        let sets_compute = output.ty.element == Element::Fixed(DType::Float64);
        let optional = forward.may_be_none(output) || (outputs.len() > 1 && !sets_compute);
        signature.args.push(Arg {
            name: names.fresh(&format!("grad_{}", output.name)),
            ty: ArgType::Tensor(output.ty.clone()),
            optional,
            default: optional.then_some(Constant::None),
        });
    }
    // As in Python, no argument with a default may come before one without.
    let required = signature.args.iter().rposition(|arg| arg.default.is_none()).unwrap_or(0);
    signature.args[..required].iter_mut().for_each(|arg| arg.default = None);
    for (id, arg, ty) in &inputs {
        signature.returns.push(Return {
            name: names.fresh(&format!("grad_{}", arg.name)),
            ty: (*ty).clone(),
            like: Some(*id),
            found_axes: Vec::new(),
            condition: None,
        });
    }
    let own = (0..forward.args.len()).map(|position| GradientSource::Arg(ArgId(position)));
    let link = Gradient {
        op: signature.name.clone(),
        args: own.chain(outputs.iter().map(|(id, _)| GradientSource::Upstream(*id))).collect(),
        returns: inputs.iter().map(|(id, ..)| *id).collect(),
        derived: true,
    };
    Some((signature, link))
}
