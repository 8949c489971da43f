//! The statements with which a shim calls the user's function.

use opsmith_signature::{ArgType, ReturnId};
use opsmith_spec::kernel::return_port;

use super::function::{Function, Instance, Kind, Parameter};

/// Those before the loop over a block's rows, and those inside it.
pub fn statements(function: &Function, instance: &Instance) -> (Vec<String>, Vec<String>) {
    let (signature, parameters) = (function.signature, function.parameters());
    // Copies of the slots cannot be changed by the kernel's stores, which lets the loop vectorise.
    let slot = |port| format!("const opsmith_slot slot{port} = block->slots[{port}];");
    let (mut setup, mut body) = (Vec::new(), Vec::new());
    for Parameter { port, kind, .. } in &parameters {
        match kind {
            Kind::FoundSize => body.push(format!("int64_t size{port} = 0;")),
            _ => setup.push(slot(*port)),
        }
        if let Kind::Attribute(ArgType::Literal(_) | ArgType::DType(_)) = kind {
            let item = |text: &str| match function.is_cpp {
                true => format!("{{{}, {}}}", string(text), text.len()),
                false => string(text),
            };
            let items: Vec<_> = signature.choices(&signature.args[*port]).map(item).collect();
            let ty = function.plain_type(kind, Some(instance));
            setup.push(format!("static {ty} const choices{port}[] = {{{}}};", items.join(", ")));
        }
    }
    let arguments: Vec<_> = parameters.iter().map(|it| argument(function, instance, it)).collect();
    let call = format!("{}_kernel({})", instance.symbol, arguments.join(", "));
    body.push(match function.returned() {
        Some(id) => {
            let port = return_port(signature, id);
            setup.push(slot(port));
            let element = function.element(signature.returns[id.0].ty.element, Some(instance));
            format!("(({element}*)slot{port}.data)[row] = {call};")
        }
        None if function.is_cpp => format!("{call};"),
        None => format!("if (opsmith_failed(block, {call})) return;"),
    });
    let returns = (0..signature.returns.len()).map(ReturnId);
    body.extend(returns.filter_map(|id| delivery(function, id)));
    (setup, body)
}

fn argument(function: &Function, instance: &Instance, parameter: &Parameter) -> String {
    let (port, is_cpp) = (parameter.port, function.is_cpp);
    let slot = format!("slot{port}");
    let plain = function.plain_type(&parameter.kind, Some(instance));
    let value = match parameter.kind {
        Kind::FoundSize => format!("{}size{port}", if is_cpp { "" } else { "&" }),
        Kind::Attribute(ArgType::Float) => format!("opsmith_bits_to_double({slot}.value)"),
        Kind::Attribute(ArgType::Literal(_) | ArgType::DType(_)) => {
            format!("choices{port}[{slot}.value]")
        }
        Kind::Attribute(_) => format!("({plain}){slot}.value"),
        Kind::Tensor { ty, is_mutable, .. } if ty.axes.is_empty() => {
            let element = function.element(ty.element, Some(instance));
            let place = format!("(({element}*){slot}.data)[row]");
            let is_pointer = match is_mutable {
                true => !is_cpp || parameter.is_optional,
                false => !is_cpp && parameter.is_optional,
            };
            match (is_pointer, parameter.is_optional) {
                (true, true) => return format!("{slot}.present ? &{place} : NULL"),
                (true, false) => format!("&{place}"),
                (false, _) => place,
            }
        }
        Kind::Tensor { is_dense, .. } if is_cpp => format!("{plain}({slot}, row, {is_dense})"),
        // An absent slot gives a null view.
        Kind::Tensor { .. } => return format!("OPSMITH_VIEW({plain}, {slot}, row)"),
    };
    match (parameter.is_optional, is_cpp) {
        (false, _) => value,
        (true, true) => format!("{slot}.present ? std::optional<{plain}>({value}) : std::nullopt"),
        (true, false) if parameter.is_value() => {
            format!("{slot}.present ? &({plain}){{{value}}} : NULL")
        }
        (true, false) => format!("{slot}.present ? {value} : NULL"),
    }
}

/// Hands over the part of a return that the kernel has said it filled.
fn delivery(function: &Function, id: ReturnId) -> Option<String> {
    let result = &function.signature.returns[id.0];
    result.found_axes.first()?;
    let (port, sizes) = (return_port(function.signature, id), function.found_sizes());
    let length = |axis: usize| {
        let name = result.found_axes.iter().find(|found| found.0 == axis).map(|found| &*found.1);
        match sizes.iter().position(|&size| Some(size) == name) {
            Some(size) => format!("size{size}"),
            None => format!("slot{port}.shape[{axis}]"),
        }
    };
    let shape = (0..result.ty.axes.len()).map(length).collect::<Vec<_>>().join(", ");
    let deliver =
        format!("block->deliver(block, {port}, slot{port}.data, shape, slot{port}.strides)");
    Some(format!("{{ const int64_t shape[] = {{{shape}}}; {deliver}; }}"))
}

/// A string literal. An octal escape has three digits, so what follows it cannot become part of it.
pub fn string(text: &str) -> String {
    let escaped = text.bytes().map(|byte| match byte {
        b' '..=b'~' if !b"\"\\?".contains(&byte) => char::from(byte).to_string(),
        _ => format!("\\{byte:03o}"),
    });
    format!("\"{}\"", escaped.collect::<String>())
}
