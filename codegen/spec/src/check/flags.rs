//! The keys that say how an op runs: `kernel`, `backward`, `grad_order`, `inplace`, `unified` and
//! `skip_transform`.

use opsmith_signature::{ArgId, ReturnId};

use super::entry::Entry;
use super::formula;
use super::header::{Header, Meaning, only};
use crate::diagnostic::{Errors, error};
use crate::model::{Device, Kernel};
use crate::syntax::{self, Name};
use crate::yaml::{Node, Text};
use crate::{print, size};

pub fn read(entry: &Entry, header: &mut Header, errors: &mut Errors) {
    if let Some(node) = entry.given("kernel") {
        header.kernels = kernels(node, errors).unwrap_or_default();
    }
    let backward =
        entry.given("backward").and_then(|node| errors.accept(node.text("an op's name")));
    header.backward = backward.map(|text| syntax::identifier(text, errors));
    header.signature.grad_order = grad_order(entry, errors).unwrap_or(0);
    if let Some(node) = entry.given("unified") {
        header.signature.unified = boolean(node, errors).unwrap_or(true);
    }
    if !header.is_complete {
        return;
    }
    let pairs = entry
        .get("inplace")
        .and_then(|node| errors.accept(node.entries("a mapping of returns to arguments")));
    for (result, destination) in pairs.unwrap_or_default() {
        let pair = inplace(result, destination, header, errors);
        header.signature.inplace.extend(pair);
    }
    for item in entry.get("skip_transform").map(Node::items).unwrap_or_default() {
        let arg = tensor_arg(item, header, errors);
        if arg.is_some_and(|arg| header.signature.skip_transform.contains(&arg)) {
            errors.report(error!(item.span, "this argument is listed twice"));
        } else {
            header.signature.skip_transform.extend(arg);
        }
    }
}

fn kernels(node: &Node, errors: &mut Errors) -> Option<Vec<Kernel>> {
    let help = "write `kernel: {cpu: rust}`, or `kernel: {cpu: csrc/op.cc, cuda: csrc/op.cu}`";
    let entries = node.entries("a mapping of devices to code").map_err(|error| error.help(help));
    let entries = errors.accept(entries)?;
    if entries.is_empty() {
        return errors.fail(error!(node.span, "`kernel` names no device").help(help));
    }
    Some(entries.iter().filter_map(|(device, source)| kernel(device, source, errors)).collect())
}

fn kernel(device: &Text, source: &Node, errors: &mut Errors) -> Option<Kernel> {
    let (device, endings, wanted): (_, &[&str], _) = match device.value.as_str() {
        "cpu" => {
            (Device::Cpu, &[".c", ".cc", ".cpp", ".cxx"], "`rust`, or the path of a C or C++ file")
        }
        "cuda" => (Device::Cuda, &[".cu"], "the path of a `.cu` file"),
        other => {
            let error = error!(device.span, "unknown device `{other}`");
            return errors.fail(error.help("the devices are `cpu` and `cuda`"));
        }
    };
    let Text { value, span, .. } = errors.accept(source.text(wanted))?;
    let is_rust = device == Device::Cpu && value == "rust";
    if !is_rust && !endings.iter().any(|ending| value.ends_with(ending)) {
        return errors.fail(error!(*span, "expected {wanted}"));
    }
    if value.starts_with(['/', '\\']) || value.get(1..2) == Some(":") {
        return errors.fail(error!(*span, "a kernel's path must be relative to its library"));
    }
    // The path goes into an `#include`, which has no escapes.
    if value.contains(|letter: char| letter.is_control() || "\"\\".contains(letter)) {
        let error =
            error!(*span, "a kernel's path cannot hold a quote, a backslash or a line break");
        return errors.fail(error.help("separate its folders with `/`"));
    }
    let parts: Vec<_> = value.split('/').filter(|part| !["", "."].contains(part)).collect();
    Some(Kernel { device, source: parts.join("/"), span: *span })
}

fn grad_order(entry: &Entry, errors: &mut Errors) -> Option<u8> {
    let has_backward = entry.given("backward").is_some();
    let has_gradient =
        has_backward || entry.given("formula").is_some() || entry.given("kernel").is_none();
    let Some(node) = entry.given("grad_order") else { return Some(u8::from(has_gradient)) };
    let text = errors.accept(node.text("0, 1 or 2"))?;
    match text.value.parse() {
        Ok(0) if has_backward => errors.fail(
            error!(node.span, "with `grad_order: 0`, the `backward` op would never run")
                .help("remove one of the two keys"),
        ),
        Ok(1..=2) if !has_gradient => errors.fail(
            error!(node.span, "a gradient cannot be derived from a `kernel`")
                .help("add a `formula` or a `backward` op"),
        ),
        Ok(order @ 0..=2) => Some(order),
        _ => errors.fail(error!(node.span, "`grad_order` must be 0, 1 or 2")),
    }
}

fn boolean(node: &Node, errors: &mut Errors) -> Option<bool> {
    let text = errors.accept(node.text("`true` or `false`"))?;
    let flag = text.value.to_lowercase().parse();
    errors.accept(flag.map_err(|_| error!(node.span, "expected `true` or `false`")))
}

fn inplace(
    result: &Text,
    destination: &Node,
    header: &Header,
    errors: &mut Errors,
) -> Option<(ReturnId, ArgId)> {
    let signature = &header.signature;
    let Name { text: name, span } = syntax::identifier(result, errors);
    let result = match header.meaning(&name) {
        Some(Meaning::Return(result)) => result,
        Some(Meaning::Failed) => return None,
        _ => {
            let error =
                error!(span, "`{name}` is not a return").help("each pair is `return: argument`");
            return errors
                .fail(error.suggest(&name, signature.returns.iter().map(|it| it.name.as_str())));
        }
    };
    let id = tensor_arg(destination, header, errors)?;
    let (arg, span) = (&signature.args[id.0], destination.span);
    let (from, to) = (&signature.returns[result.0], arg.tensor()?);
    let is_equal = (from.ty.element, from.ty.batched, from.ty.axes.len())
        == (to.element, to.batched, to.axes.len())
        && (0..to.axes.len()).all(|axis| {
            let (a, b) = (from.ty.parts_of(axis), to.parts_of(axis));
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| size::equal(a, b))
        })
        && from.found_axes.is_empty();
    let present = header.conditions.get(&result).map_or(0, formula::given_by);
    if arg.optional && present & only(id) == 0 {
        let error =
            error!(span, "`{}` may be None, so a result cannot be written into it", arg.name);
        errors.fail(
            error.help(format!(
                "end the type of `{name}` with `if {} is not None else None`",
                arg.name
            )),
        )
    } else if signature.inplace.iter().any(|pair| pair.0 == result || pair.1 == id) {
        errors.fail(error!(span, "each return and each argument can be in one `inplace` pair"))
    } else if !is_equal {
        let [from, to] = [print::return_type(signature, from), print::tensor_type(signature, to)];
        let error =
            error!(span, "`{name}` cannot be written into `{}`: their types differ", arg.name);
        errors.fail(error.help(format!("`{name}` is `{from}`, and `{}` is `{to}`", arg.name)))
    } else {
        Some((result, id))
    }
}

fn tensor_arg(node: &Node, header: &Header, errors: &mut Errors) -> Option<ArgId> {
    let text = errors.accept(node.text("an argument's name"))?;
    let Name { text: name, span } = syntax::identifier(text, &mut Errors::default());
    let args = &header.signature.args;
    match header.meaning(&name) {
        Some(Meaning::Arg(arg)) if args[arg.0].tensor().is_some() => Some(arg),
        Some(Meaning::Failed) => None,
        _ => {
            let error = error!(span, "`{name}` is not a tensor argument");
            errors.fail(error.suggest(&name, args.iter().map(|arg| arg.name.as_str())))
        }
    }
}
