//! Links an op to the `backward` op that its user wrote.

use opsmith_signature::{
    Arg, ArgId, ArgType, DType, Element, Gradient, GradientSource, Return, Signature, TensorType,
};

use super::header::{Header, Meaning};
use super::{Draft, Library};
use crate::diagnostic::{Diagnostic, Errors, all, error};
use crate::print;

/// Nothing if there is no `backward`, or if it has errors.
pub fn link(
    forward: &Header,
    drafts: &[Draft],
    library: &Library,
    errors: &mut Errors,
) -> Option<Gradient> {
    let name = forward.backward.as_ref()?;
    let Some(&position) = library.positions.get(&name.text) else {
        if !library.is_partial {
            let error = error!(name.span, "unknown op `{}`", name.text);
            errors.report(error.suggest(&name.text, library.names.iter().map(String::as_str)));
        }
        return None;
    };
    let backward = &drafts[position].header;
    if forward.has_failures() || backward.has_failures() {
        return None;
    }
    if backward.signature.name == forward.signature.name {
        return errors.fail(error!(name.span, "an op cannot be its own `backward`"));
    }
    if forward.signature.grad_order == 2 && backward.signature.grad_order == 0 {
        let error = error!(
            name.span,
            "`grad_order: 2` needs the gradient of `{}`, which has none", name.text
        );
        errors.report(
            error.help("give that op a `formula` or a `backward`, and a `grad_order` above 0"),
        );
    }
    let link = Link { forward, backward };
    let mut accept = |error: Diagnostic| {
        errors.report(error.label(name.span, "it is a `backward` op because of this"))
    };
    let args =
        all(backward.signature.args.iter().map(|arg| link.source(arg).map_err(&mut accept).ok()));
    let returns =
        all(backward.signature.returns.iter().map(|it| link.target(it).map_err(&mut accept).ok()))?;
    for missing in link.differentiable_args().filter(|arg| !returns.contains(arg)) {
        let arg = &forward.signature.args[missing.0].name;
        let error = error!(name.span, "`{}` returns no gradient for `{arg}`", name.text);
        errors.report(error.help(format!("add the return `grad_{arg}: like({arg})`")));
    }
    Some(Gradient { op: name.text.clone(), args: args?, returns, derived: false })
}

struct Link<'a> {
    forward: &'a Header,
    backward: &'a Header,
}

impl Link<'_> {
    fn source(&self, arg: &Arg) -> Result<GradientSource, Diagnostic> {
        let forward = &self.forward.signature;
        let (name, op, span) = (&arg.name, &forward.name, self.backward.span_of(&arg.name));
        let upstream = name.strip_prefix("grad_").and_then(|result| self.forward.meaning(result));
        let (source, given) = match (self.forward.meaning(name), upstream) {
            (Some(Meaning::Arg(_) | Meaning::Return(_)), Some(Meaning::Return(_))) => {
                return Err(error!(
                    span,
                    "`{name}` is both a name in `{op}` and the gradient of one of its returns"
                ));
            }
            (Some(Meaning::Arg(id)), _) => (GradientSource::Arg(id), forward.args[id.0].clone()),
            (Some(Meaning::Return(id)), _) => {
                (GradientSource::Return(id), as_arg(forward, &forward.returns[id.0]))
            }
            (_, Some(Meaning::Return(id))) => {
                let result = &forward.returns[id.0];
                if !forward.is_float(result.ty.element) {
                    return Err(error!(
                        span,
                        "`{}` is not a float, so it has no gradient", result.name
                    ));
                }
                // Where there is no gradient, a required argument gets zeros, if they have a shape.
                let optional = result.condition.is_some();
                (GradientSource::Upstream(id), Arg { optional, ..as_arg(forward, result) })
            }
            _ => return Err(self.unmatched(name)),
        };
        if !self.accepts(arg, &given) {
            let given = print::arg_type(forward, &Arg { default: None, ..given });
            return Err(error!(
                span,
                "the type of `{name}` does not accept the `{given}` that `{op}` passes"
            ));
        }
        Ok(source)
    }

    fn unmatched(&self, name: &str) -> Diagnostic {
        let forward = &self.forward.signature;
        let returns =
            forward.returns.iter().flat_map(|it| [it.name.clone(), format!("grad_{}", it.name)]);
        let known: Vec<_> =
            forward.args.iter().map(|arg| arg.name.clone()).chain(returns).collect();
        error!(self.backward.span_of(name), "`{}` has nothing to pass as `{name}`", forward.name)
            .help("it passes its arguments, its returns and `grad_<return>`, by name")
            .suggest(name, known.iter().map(String::as_str))
    }

    fn accepts(&self, taken: &Arg, given: &Arg) -> bool {
        let types_fit = match (&taken.ty, &given.ty) {
            (ArgType::Tensor(taken), ArgType::Tensor(given)) => self.accepts_tensor(taken, given),
            (ArgType::DType(taken), ArgType::DType(given)) => {
                self.backward.signature.type_vars[taken.0].dtypes
                    == self.forward.signature.type_vars[given.0].dtypes
            }
            (taken, given) => taken == given,
        };
        types_fit && (taken.optional || !given.optional)
    }

    fn accepts_tensor(&self, taken: &TensorType, given: &TensorType) -> bool {
        let ranks_fit = match taken.batched {
            true => taken.axes.len() <= given.axes.len(),
            false => taken.axes.len() == given.axes.len() && !given.batched,
        };
        let (forward, backward) = (&self.forward.signature, &self.backward.signature);
        let dtypes_fit = match (taken.element, given.element) {
            (Element::Var(taken), Element::Var(given)) => {
                let allowed = &backward.type_vars[taken.0].dtypes;
                forward.type_vars[given.0].dtypes.iter().all(|dtype| allowed.contains(dtype))
            }
            (Element::Fixed(DType::Bool), given) => given == Element::Fixed(DType::Bool),
            (taken, given) => backward.is_float(taken) || !forward.is_float(given),
        };
        ranks_fit && dtypes_fit
    }

    fn target(&self, result: &Return) -> Result<ArgId, Diagnostic> {
        let (name, span) = (&result.name, self.backward.span_of(&result.name));
        let forward = &self.forward.signature;
        let gradient_name = |arg: ArgId| format!("grad_{}", forward.args[arg.0].name);
        let Some(target) = self.differentiable_args().find(|arg| gradient_name(*arg) == *name)
        else {
            let known: Vec<_> = self.differentiable_args().map(gradient_name).collect();
            return Err(error!(
                span,
                "`{name}` is not the gradient of a float tensor that `{}` takes", forward.name
            )
            .help("a `backward` op returns `grad_<argument>: like(<argument>)`")
            .suggest(name, known.iter().map(String::as_str)));
        };
        let arg = &forward.args[target.0].name;
        if result.like.is_none_or(|like| self.backward.signature.args[like.0].name != *arg) {
            return Err(error!(span, "`{name}` must have the type `like({arg})`"));
        }
        Ok(target)
    }

    fn differentiable_args(&self) -> impl Iterator<Item = ArgId> {
        let forward = &self.forward.signature;
        let is_float = |arg: &ArgId| {
            forward.args[arg.0].tensor().is_some_and(|ty| forward.is_float(ty.element))
        };
        (0..forward.args.len()).map(ArgId).filter(is_float)
    }
}

/// A return, as the argument that it becomes.
fn as_arg(signature: &Signature, result: &Return) -> Arg {
    let optional = signature.may_be_none(result);
    Arg {
        name: result.name.clone(),
        ty: ArgType::Tensor(result.ty.clone()),
        optional,
        default: None,
    }
}
