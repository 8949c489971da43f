//! The usual Rust signature of an op's kernel, which errors show.

use opsmith_signature::{ArgId, ArgType, DType, Element, ReturnId, Signature, TensorType};

use super::{own_returns, variables, written_into};

/// The most axes that `ndarray` has a type for.
pub const MOST_FIXED_AXES: usize = 6;

/// Words that Rust reserves and Python does not. The first four have no raw form.
const KEYWORDS: &str = "self Self super crate abstract become box const do dyn enum extern false \
    final fn gen impl let loop macro match mod move mut override priv pub ref static struct trait true \
    type typeof unsafe unsized use virtual where";

/// As in `fn scale<T: Float>(x: T, by: f64) -> T`.
pub fn function(signature: &Signature) -> String {
    let generics = variables(signature).into_iter().filter(|it| it.element != Element::Compute);
    let generics: Vec<_> = (generics.map(|variable| {
        let bound = match variable.compiled(false)[0] {
            dtype if dtype.is_float8() => "Stored",
            dtype if dtype.is_float() => "Float",
            _ => "Int",
        };
        format!("{}: {bound}", identifier(variable.name))
    }))
    .collect();
    let declared = |name: &str, ty: String| {
        let binding = if ty.starts_with("ArrayViewMut") { "mut " } else { "" };
        format!("{binding}{}: {ty}", identifier(name))
    };
    let args = signature.args.iter().enumerate();
    let mut parameters: Vec<_> =
        args.map(|(at, arg)| declared(&arg.name, argument(signature, ArgId(at)))).collect();
    let mut results = Vec::new();
    for id in own_returns(signature) {
        let result = &signature.returns[id.0];
        if result.ty.axes.is_empty() || !result.found_axes.is_empty() {
            results.push(returned(signature, id));
        } else {
            parameters.push(declared(&result.name, output(signature, id)));
        }
    }
    let generics =
        if generics.is_empty() { String::new() } else { format!("<{}>", generics.join(", ")) };
    let arrow = match &results[..] {
        [] => String::new(),
        [only] => format!(" -> {only}"),
        several => format!(" -> ({})", several.join(", ")),
    };
    format!("fn {}{generics}({}){arrow}", identifier(&signature.name), parameters.join(", "))
}

pub fn argument(signature: &Signature, id: ArgId) -> String {
    let arg = &signature.args[id.0];
    let ty = match &arg.ty {
        ArgType::Int => "i64".to_owned(),
        ArgType::Float => "f64".to_owned(),
        ArgType::Bool => "bool".to_owned(),
        ArgType::Literal(_) | ArgType::DType(_) => "&str".to_owned(),
        ArgType::Tensor(ty) if written_into(signature, id).is_some() => mutable(signature, ty),
        ArgType::Tensor(ty) => array("ArrayView", signature, ty),
    };
    if arg.optional { format!("Option<{ty}>") } else { ty }
}

/// A return as a parameter that the kernel writes.
pub fn output(signature: &Signature, id: ReturnId) -> String {
    let ty = mutable(signature, &signature.returns[id.0].ty);
    if may_be_none(signature, id) { format!("Option<{ty}>") } else { ty }
}

/// A return as a value that the kernel gives.
pub fn returned(signature: &Signature, id: ReturnId) -> String {
    match &signature.returns[id.0].ty {
        ty if ty.axes.len() == 1 => format!("Vec<{}>", element(signature, ty.element)),
        ty => array("Array", signature, ty),
    }
}

pub fn may_be_none(signature: &Signature, id: ReturnId) -> bool {
    signature.may_be_none(&signature.returns[id.0])
}

fn mutable(signature: &Signature, ty: &TensorType) -> String {
    let prefix = if ty.axes.is_empty() { "&mut " } else { "" };
    format!("{prefix}{}", array("ArrayViewMut", signature, ty))
}

fn array(family: &str, signature: &Signature, ty: &TensorType) -> String {
    let element = element(signature, ty.element);
    match ty.axes.len() {
        0 => element,
        rank @ ..=MOST_FIXED_AXES => format!("{family}{rank}<{element}>"),
        _ => format!("{family}D<{element}>"),
    }
}

fn element(signature: &Signature, element: Element) -> String {
    match element {
        Element::Var(var) => identifier(&signature.type_vars[var.0].name),
        Element::Fixed(dtype) => primitive(dtype).to_owned(),
        Element::Compute => "f64".to_owned(),
    }
}

pub fn primitive(dtype: DType) -> &'static str {
    ["bool", "i8", "u8", "i16", "i32", "i64", "f16", "bf16", "f32", "f64", "f8e4m3fn", "f8e5m2"]
        [dtype as usize]
}

pub fn identifier(name: &str) -> String {
    match KEYWORDS.split_whitespace().position(|keyword| keyword == name) {
        None => name.to_owned(),
        Some(0..4) => format!("{name}_"),
        Some(_) => format!("r#{name}"),
    }
}
