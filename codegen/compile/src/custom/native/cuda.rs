//! The shim of a CUDA kernel: its launch's parameter, and a template that calls the user's function.
//! `shim.cuh`, in the crate `opsmith-custom`, has what this names.

use opsmith_signature::{ArgId, ArgType, DType, ReturnId, Signature};
use opsmith_spec::kernel::{self, own_returns, return_port, written_into};
use serde::Serialize;

use super::call::string;
use super::function::{Function, Kind, Parameter};
use super::{Place, render, resume_lines};

const SHIM: &str = include_str!("../../../templates/cuda_shim.tera");

#[derive(Serialize)]
struct Shim<'a> {
    fields: Vec<String>,
    template_parameters: Vec<String>,
    /// The function's result, and then its parameters.
    types: Vec<String>,
    name: String,
    spec_file: &'a str,
    spec_line: usize,
    is_plain: bool,
    body: Vec<String>,
}

pub fn shim(function: &Function, place: &Place) -> String {
    let parameters = function.parameters();
    let types = parameters.iter().map(|it| function.parameter_type(it, None));
    let shim = Shim {
        fields: fields(function.signature),
        template_parameters: function.template_parameters(),
        types: [function.result(None)].into_iter().chain(types).collect(),
        name: function.path_of(None),
        spec_file: &place.file,
        spec_line: place.line,
        is_plain: is_plain(function.signature),
        body: body(function, &parameters),
    };
    resume_lines(&render(SHIM, &shim), "shim.cu")
}

/// The dtypes that each variable is compiled for. Only scalars can be widened without a copy.
pub fn dtypes(signature: &Signature) -> Vec<Vec<DType>> {
    kernel::variables(signature).iter().map(|it| it.compiled(!is_plain(signature))).collect()
}

/// The returns that the shim stores, once the function has given their values.
pub fn stored(function: &Function) -> Vec<ReturnId> {
    let is_stored =
        |id: &ReturnId| is_plain(function.signature) || function.returned() == Some(*id);
    own_returns(function.signature).filter(is_stored).collect()
}

/// Whether no tensor has core axes. One thread then computes each batch element, in registers.
fn is_plain(signature: &Signature) -> bool {
    let args = signature.args.iter().filter_map(|arg| arg.tensor());
    args.chain(signature.returns.iter().map(|result| &result.ty)).all(|ty| ty.axes.is_empty())
}

fn fields(signature: &Signature) -> Vec<String> {
    let args = signature.args.iter().map(|arg| arg.tensor());
    let ports = args.chain(signature.returns.iter().map(|result| Some(&result.ty))).enumerate();
    let ports = ports.filter(|&(port, _)| written_into(signature, ArgId(port)).is_none());
    let field = |(port, rank): (usize, Option<usize>)| match rank {
        None => format!("Attribute port{port}"),
        Some(0) => format!("Scalars port{port}"),
        Some(rank) => format!("Views<{rank}> port{port}"),
    };
    ports.map(|(port, ty)| field((port, ty.map(|ty| ty.axes.len())))).collect()
}

fn body(function: &Function, parameters: &[Parameter]) -> Vec<String> {
    let signature = function.signature;
    let stored: Vec<_> =
        stored(function).into_iter().map(|id| return_port(signature, id)).collect();
    let element = |port: usize| {
        function.element(signature.returns[port - signature.args.len()].ty.element, None)
    };
    let returned = function.returned().map(|id| return_port(signature, id));
    let locals = stored.iter().filter(|&&port| Some(port) != returned);
    let mut body: Vec<_> = locals.map(|&it| format!("{} value{it}{{}};", element(it))).collect();

    let arguments = parameters.iter().map(|it| {
        let is_local = !matches!(it.kind, Kind::FoundSize) && stored.contains(&it.port);
        format!(", {}", argument(function, it, is_local))
    });
    let call =
        format!("opsmith_forms::call(opsmith_kernel, team{})", arguments.collect::<String>());
    body.push(match returned {
        Some(port) => format!("const {} value{port} = {call};", element(port)),
        None => format!("{call};"),
    });
    body.extend(stored.iter().map(|port| {
        format!("if (team.rank == 0 && call.port{port}.present) call.port{port}.store(row, value{port});")
    }));
    body
}

fn argument(function: &Function, parameter: &Parameter, is_local: bool) -> String {
    let (port, plain) = (parameter.port, function.plain_type(&parameter.kind, None));
    let field = format!("call.port{port}");
    let mut is_present = format!("{field}.present");
    let value = match parameter.kind {
        Kind::FoundSize => format!("call.sizes[{port}]"),
        Kind::Attribute(ArgType::Float) => format!("__longlong_as_double({field}.bits)"),
        Kind::Attribute(ArgType::Literal(_) | ArgType::DType(_)) => {
            let choices: Vec<_> =
                function.signature.choices(&function.signature.args[port]).collect();
            let view = |text: &str| format!("std::string_view({}, {})", string(text), text.len());
            let (last, others) = choices.split_last().expect("an attribute has a choice");
            let tests = others.iter().enumerate();
            let tests = tests.map(|(at, text)| format!("{field}.bits == {at} ? {} : ", view(text)));
            format!("({}{})", tests.collect::<String>(), view(last))
        }
        Kind::Attribute(_) => format!("{plain}({field}.bits)"),
        Kind::Tensor { ty, is_mutable, is_dense } => {
            let element = function.element(ty.element, None);
            let address = match is_local {
                true => format!("&value{port}"),
                false => format!("{field}.at<{element}>(row)"),
            };
            match (ty.axes.len(), is_mutable) {
                (0, true) if parameter.is_optional => {
                    return format!("{is_present} ? {address} : nullptr");
                }
                (0, true) => format!("*{address}"),
                (0, false) => format!("{field}.load<{element}>(row)"),
                _ => {
                    is_present = format!("{field}.first.present");
                    let constant = if is_mutable { "" } else { "const " };
                    format!("{field}.view<{constant}{element}>(row, {is_dense})")
                }
            }
        }
    };
    match parameter.is_optional {
        true => {
            format!("{is_present} ? std::optional<{plain}>({value}) : std::optional<{plain}>()")
        }
        false => value,
    }
}
