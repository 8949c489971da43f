//! An op's keys.

use opsmith_signature::{Arg, ArgType, Element, Signature, TypeVarId};

use super::code::{is_unprintable, quoted};
use super::{arg_type, formula, return_type, rule};
use crate::check::has_default_dtypes;
use crate::model::{Device, Op};

pub fn op(op: &Op) -> String {
    let signature = &op.signature;
    let arg = |id: opsmith_signature::ArgId| scalar(&signature.args[id.0].name);
    let mut yaml = Yaml(format!("- op: {}\n", scalar(&signature.name)));
    yaml.value("doc", signature.doc.as_deref().map(scalar));
    yaml.block("dtypes", dtypes(signature));
    yaml.block("args", args(signature));
    yaml.value("args", signature.args.is_empty().then(|| "{}".to_owned()));
    yaml.block(
        "returns",
        signature.returns.iter().map(|it| pair(&it.name, &return_type(signature, it))),
    );
    yaml.block(
        "requires",
        signature.requires.iter().map(|it| format!("- {}", scalar(&rule(signature, &it.rule)))),
    );
    let pairs = signature.inplace.iter();
    yaml.block(
        "inplace",
        pairs.map(|(from, to)| pair(&signature.returns[from.0].name, &signature.args[to.0].name)),
    );
    yaml.block(
        "skip_transform",
        signature.skip_transform.iter().map(|id| format!("- {}", arg(*id))),
    );
    yaml.value("unified", (!signature.unified).then(|| "false".to_owned()));
    yaml.value("backward", op.backward.as_deref().map(scalar));
    let default_order = u8::from(op.formula.is_some() || op.backward.is_some());
    yaml.value(
        "grad_order",
        (signature.grad_order != default_order).then(|| signature.grad_order.to_string()),
    );
    let kernels = op.kernels.iter();
    yaml.block(
        "kernel",
        kernels.map(|it| pair(if it.device == Device::Cpu { "cpu" } else { "cuda" }, &it.source)),
    );
    if let Some(statements) = &op.formula {
        yaml.value("formula", Some("|".to_owned()));
        yaml.indented(formula(signature, statements).lines().map(str::to_owned));
    }
    yaml.0
}

struct Yaml(String);

impl Yaml {
    fn value(&mut self, key: &str, value: Option<String>) {
        self.0.extend(value.map(|value| format!("  {key}: {value}\n")));
    }

    fn block(&mut self, key: &str, lines: impl Iterator<Item = String>) {
        let mut lines = lines.peekable();
        self.0.extend(lines.peek().map(|_| format!("  {key}:\n")));
        self.indented(lines);
    }

    fn indented(&mut self, lines: impl Iterator<Item = String>) {
        self.0.extend(lines.map(|line| format!("    {line}\n")));
    }
}

/// The variables that a tensor or an attribute has, unless they stand for their default.
fn dtypes(signature: &Signature) -> impl Iterator<Item = String> {
    let is_used = |at| {
        let returns = signature.returns.iter().map(|result| &result.ty);
        let mut tensors = signature.args.iter().filter_map(Arg::tensor).chain(returns);
        tensors.any(|ty| ty.element == Element::Var(TypeVarId(at)))
            || signature.args.iter().any(|arg| arg.ty == ArgType::DType(TypeVarId(at)))
    };
    let vars = signature.type_vars.iter().enumerate();
    vars.filter(move |(at, var)| is_used(*at) && !has_default_dtypes(var)).map(|(_, var)| {
        let names: Vec<_> = var.dtypes.iter().map(|dtype| dtype.name()).collect();
        format!("{}: [{}]", scalar(&var.name), names.join(", "))
    })
}

/// A default that comes before an argument with none could never be used, and would not check.
fn args(signature: &Signature) -> impl Iterator<Item = String> {
    let required =
        signature.args.iter().rposition(|arg| arg.default.is_none()).map_or(0, |last| last + 1);
    signature.args.iter().enumerate().map(move |(at, arg)| {
        let default = arg.default.filter(|_| at >= required);
        pair(&arg.name, &arg_type(signature, &Arg { default, ..arg.clone() }))
    })
}

fn pair(key: &str, value: &str) -> String {
    format!("{}: {}", scalar(key), scalar(value))
}

/// Text in a block, with quotes if YAML would read it as anything else.
fn scalar(text: &str) -> String {
    let is_plain = text.starts_with(|c: char| c.is_alphanumeric() || matches!(c, '_' | '('))
        && !text.ends_with([':', ' '])
        && !text.contains(is_unprintable)
        && !text.contains(": ")
        && !text.contains(" #")
        && !text.eq_ignore_ascii_case("null");
    if is_plain { text.to_owned() } else { quoted(text) }
}
