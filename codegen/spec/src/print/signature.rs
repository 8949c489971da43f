//! Types, axes and conditions.

use opsmith_signature::{
    Arg, ArgId, ArgType, Constant, Element, Return, Rule, RuleOp, Signature, TensorType,
};

use super::code::{Code, list, quoted};
use crate::model::Prim;
use crate::size::OPERATORS;

/// An axis or a condition.
pub fn rule(signature: &Signature, rule: &Rule) -> String {
    code(signature, rule).text
}

/// With its `| None` and its default.
pub fn arg_type(signature: &Signature, arg: &Arg) -> String {
    let mut text = match &arg.ty {
        ArgType::Tensor(ty) => tensor_type(signature, ty),
        ArgType::Int => "int".to_owned(),
        ArgType::Float => "float".to_owned(),
        ArgType::Bool => "bool".to_owned(),
        ArgType::DType(var) => format!("dtype[{}]", signature.type_vars[var.0].name),
        ArgType::Literal(choices) => {
            format!("Literal[{}]", list(choices.iter().map(|it| Code::atom(quoted(it)))))
        }
    };
    if arg.optional {
        text += " | None";
    }
    let default = match arg.default {
        None => return text,
        Some(Constant::None) => Code::atom("None"),
        Some(Constant::Bool(value)) => Code::boolean(value),
        Some(Constant::Int(value)) => Code::int(value),
        Some(Constant::FloatBits(bits)) => Code::float(f64::from_bits(bits), |_| false),
        Some(Constant::Choice(at)) => Code::atom(quoted(choice(signature, arg, at))),
    };
    format!("{text} = {}", default.text)
}

pub fn return_type(signature: &Signature, result: &Return) -> String {
    let ty = match result.like {
        Some(arg) => format!("like({})", signature.args[arg.0].name),
        None => with_found_axes(signature, &result.ty, &result.found_axes),
    };
    or_none(ty, result.condition.as_ref().map(|condition| code(signature, &condition.rule)))
}

/// A type, with its `if condition else None`.
pub fn or_none(ty: String, condition: Option<Code>) -> String {
    match condition {
        Some(condition) => Code::conditional(condition, Code::atom(ty), Code::atom("None")).text,
        None => ty,
    }
}

pub fn tensor_type(signature: &Signature, ty: &TensorType) -> String {
    with_found_axes(signature, ty, &[])
}

fn with_found_axes(
    signature: &Signature,
    ty: &TensorType,
    found_axes: &[(usize, String)],
) -> String {
    let element = element_name(signature, ty.element);
    let core = ty.axes.iter().enumerate().map(|(at, axis)| {
        match found_axes.iter().find(|found| found.0 == at) {
            Some((_, name)) => format!("{name} <= {}", rule(signature, axis)),
            None => match ty.parts_of(at) {
                [_] => rule(signature, axis),
                parts => format!("({})", list(parts.iter().map(|part| code(signature, part)))),
            },
        }
    });
    let axes: Vec<_> = ty.batched.then(|| "...".to_owned()).into_iter().chain(core).collect();
    if axes.is_empty() {
        format!("{element}[()]")
    } else {
        format!("{element}[{}]", axes.join(", "))
    }
}

pub fn is_choice(signature: &Signature, arg: ArgId, at: usize, holds: bool) -> Code {
    let arg = &signature.args[arg.0];
    Code::is_choice(&arg.name, choice(signature, arg, at), holds)
}

fn choice<'a>(signature: &'a Signature, arg: &'a Arg, at: usize) -> &'a str {
    signature.choices(arg).nth(at).expect("a checked choice exists")
}

pub fn element_name(signature: &Signature, element: Element) -> &str {
    match element {
        Element::Var(var) => &signature.type_vars[var.0].name,
        Element::Fixed(dtype) => dtype.name(),
        Element::Compute => "float",
    }
}

/// The names of the arguments, the returns and the sizes.
pub fn names(signature: &Signature) -> impl Iterator<Item = &String> {
    let args = signature.args.iter().map(|arg| &arg.name);
    args.chain(signature.returns.iter().map(|result| &result.name)).chain(&signature.sizes)
}

fn code(signature: &Signature, rule: &Rule) -> Code {
    let code = |rule| code(signature, rule);
    let name = |arg: &ArgId| &signature.args[arg.0].name;
    match rule {
        Rule::Bool(value) => Code::boolean(*value),
        Rule::Int(value) => Code::int(*value),
        Rule::FloatBits(bits) => {
            Code::float(f64::from_bits(*bits), |constant| names(signature).any(|it| it == constant))
        }
        Rule::Size(size) => Code::atom(&signature.sizes[size.0]),
        Rule::Attr(arg) => Code::atom(name(arg)),
        Rule::IsNone(arg) => Code::is_none(name(arg), true),
        Rule::IsChoice(arg, at) => is_choice(signature, *arg, *at, true),
        Rule::Neg(operand) => Code::apply(Prim::Neg, vec![code(operand)]),
        Rule::Not(operand) => match &**operand {
            Rule::IsNone(arg) => Code::is_none(name(arg), false),
            Rule::IsChoice(arg, at) => is_choice(signature, *arg, *at, false),
            _ => Code::apply(Prim::Not, vec![code(operand)]),
        },
        Rule::Binary(op, left, right) => match OPERATORS.iter().find(|(known, _)| known == op) {
            Some((_, prim)) => Code::apply(*prim, vec![code(left), code(right)]),
            None if *op == RuleOp::And => Code::and(code(left), code(right)),
            None => Code::or(code(left), code(right)),
        },
        Rule::Compare(comparison, left, right) => {
            Code::compare(*comparison, vec![code(left), code(right)])
        }
        Rule::If(condition, then, otherwise) => {
            Code::conditional(code(condition), code(then), code(otherwise))
        }
    }
}
