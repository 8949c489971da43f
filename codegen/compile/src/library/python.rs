//! The Python module of an op library, and its type stubs. Every name is settled here, so that the
//! templates only lay text out.

use opsmith_signature::{Arg, ArgType, Constant, Return, Signature};
use opsmith_spec::model::Op;
use serde::Serialize;
use tera::{Context, Tera};

use super::Library;
use super::names::Names;
use super::python_text::{bracketed, escaped, string};
use crate::output::File;

const TEMPLATES: [(&str, &str); 2] = [
    ("py", include_str!("../../templates/module.py.tera")),
    ("pyi", include_str!("../../templates/module.pyi.tera")),
];

/// What the templates define. No exported op can clash with these, as it has no leading underscore.
const PRIVATE_NAMES: [&str; 5] = ["_library", "_math", "_os", "_v1", "__all__"];

/// In the stubs: a NumPy result, and an array of any other framework.
const NUMPY: &str = "_NDArray";
const FRAMEWORK: &str = "_Tensor";

pub fn files(library: &Library, ops: &[Op], banner: &str) -> Vec<File> {
    let context = Context::from_serialize(&Module::new(library, ops, banner))
        .expect("the module is plain data");
    let render = |(extension, template): (&str, &str)| File {
        path: format!("python/{}.{extension}", library.module),
        text: Tera::one_off(template, &context, false).expect("the templates are valid"),
    };
    TEMPLATES.map(render).into()
}

#[derive(Serialize)]
struct Module {
    banner: String,
    name: String,
    binary: Option<String>,
    uses_math: bool,
    takes_dtypes: bool,
    all: String,
    export: String,
    functions: Vec<Function>,
}

#[derive(Serialize)]
struct Function {
    name: String,
    /// The variable that holds the runtime's op.
    handle: String,
    handle_definition: String,
    doc: Option<String>,
    definition: String,
    call: String,
    /// The typed definition, for each overload.
    stubs: Vec<String>,
    /// The class to define before it. An in-place function uses that of its op.
    result: Option<ResultClass>,
}

/// The named tuple of an op with several returns.
#[derive(Serialize)]
struct ResultClass {
    name: String,
    definition: String,
    fields: Vec<Field>,
    /// Whether `typing.NamedTuple` accepts every field's name.
    plain: bool,
}

#[derive(Serialize)]
struct Field {
    name: String,
    ty: String,
}

impl Module {
    fn new(library: &Library, ops: &[Op], banner: &str) -> Self {
        let exported: Vec<_> =
            ops.iter().map(|op| &op.signature).filter(|op| op.is_exported()).collect();
        let twins = exported.iter().filter(|op| !op.inplace.is_empty());
        let twin_names: Vec<_> = twins.map(|op| format!("{}_", op.name)).collect();
        let op_names = exported.iter().map(|op| &op.name).chain(&twin_names).map(String::as_str);
        let args = || exported.iter().flat_map(|op| &op.args);
        // An argument would hide a global of the same name from its function's body.
        let mut names = op_names.chain(args().map(|arg| &*arg.name)).chain(PRIVATE_NAMES).collect();
        let mut functions = Vec::new();
        for op in &exported {
            let result = (op.returns.len() > 1).then(|| ResultClass::new(op, &mut names));
            let class = result.as_ref().map(|class| class.name.clone());
            let mut function = |in_place| Function::new(op, in_place, class.as_deref(), &mut names);
            functions.push(Function { result, ..function(false) });
            functions.extend((!op.inplace.is_empty()).then(|| function(true)));
        }
        let all: Vec<_> = functions.iter().map(|function| string(&function.name)).collect();
        let pairs: Vec<_> = functions
            .iter()
            .map(|function| format!("({}, {})", function.name, function.handle))
            .collect();
        Self {
            banner: banner.to_owned(),
            name: string(library.name),
            binary: library.binary.map(string),
            uses_math: exported
                .iter()
                .flat_map(|op| op.args.iter().filter_map(|arg| default(op, arg)))
                .any(|value| value.contains("_math.")),
            takes_dtypes: args().any(|arg| matches!(arg.ty, ArgType::DType(_))),
            all: bracketed("__all__ = [", &all, "]"),
            export: bracketed("_v1.export(", &pairs, ")"),
            functions,
        }
    }
}

impl Function {
    fn new(op: &Signature, in_place: bool, class: Option<&str>, names: &mut Names) -> Self {
        let name = format!("{}{}", op.name, if in_place { "_" } else { "" });
        let handle = names.fresh(&format!("_{name}"));
        let mut lookup = vec![string(&op.name)];
        lookup.extend(class.map(str::to_owned));
        lookup.extend(in_place.then(|| "in_place=True".to_owned()));
        let open = format!("def {name}(");
        let parameters: Vec<_> = op.args.iter().map(|arg| parameter(op, arg)).collect();
        let arguments: Vec<_> = op.args.iter().map(|arg| arg.name.clone()).collect();
        let stub = |array: &str| {
            let parameters: Vec<_> =
                op.args.iter().map(|arg| typed_parameter(op, arg, array)).collect();
            let returned = match class {
                Some(class) => format!("{class}[{array}]"),
                None => return_type(op, &op.returns[0], array),
            };
            bracketed(&open, &parameters, &format!(") -> {returned}:"))
        };
        let mut stubs = vec![stub(NUMPY)];
        if op.args.iter().any(|arg| arg.tensor().is_some()) {
            stubs.push(stub(FRAMEWORK));
        }
        let doc = if in_place { Some(in_place_doc(op)) } else { op.doc.clone() };
        Self {
            name,
            handle_definition: bracketed(&format!("{handle} = _library.op("), &lookup, ")"),
            doc: doc.as_deref().map(escaped),
            definition: bracketed(&open, &parameters, "):"),
            call: bracketed(&format!("    return {handle}("), &arguments, ")"),
            handle,
            stubs,
            result: None,
        }
    }
}

fn in_place_doc(op: &Signature) -> String {
    let pairs = op
        .inplace
        .iter()
        .map(|(result, arg)| format!("{} into {}", op.returns[result.0].name, op.args[arg.0].name));
    format!("The same as {}, but writes {}.", op.name, pairs.collect::<Vec<_>>().join(" and "))
}

impl ResultClass {
    fn new(op: &Signature, names: &mut Names) -> Self {
        let mut wanted = String::new();
        for word in op.name.split('_').filter(|word| word.starts_with(char::is_alphanumeric)) {
            let mut letters = word.chars();
            wanted.extend(letters.next().map(|first| first.to_ascii_uppercase()));
            wanted.extend(letters);
        }
        let name = names.fresh(&format!("{wanted}Result"));
        let field_names: Vec<_> = op.returns.iter().map(|ret| string(&ret.name)).collect();
        let arguments = [string(&name), format!("[{}]", field_names.join(", ")), "__name__".into()];
        let field =
            |ret: &Return| Field { name: ret.name.clone(), ty: return_type(op, ret, "_Item") };
        let refused = |name: &str| name.starts_with('_') || matches!(name, "count" | "index");
        Self {
            definition: bracketed(&format!("{name} = _v1.named_tuple("), &arguments, ")"),
            name,
            fields: op.returns.iter().map(field).collect(),
            plain: !op.returns.iter().any(|ret| refused(&ret.name)),
        }
    }
}

fn parameter(op: &Signature, arg: &Arg) -> String {
    match default(op, arg) {
        Some(value) => format!("{}={value}", arg.name),
        None => arg.name.clone(),
    }
}

/// Built-in types go by their full names, since an op may be called `float`.
fn typed_parameter(op: &Signature, arg: &Arg, array: &str) -> String {
    let choices = || {
        let texts: Vec<_> = op.choices(arg).map(string).collect();
        format!("_typing.Literal[{}]", texts.join(", "))
    };
    let ty = match &arg.ty {
        ArgType::Tensor(_) if array == NUMPY => "_NumPyLike".to_owned(),
        ArgType::Tensor(_) => format!("{array} | _Numbers"),
        ArgType::Int => "_builtins.int".to_owned(),
        ArgType::Float => "_builtins.float".to_owned(),
        ArgType::Bool => "_builtins.bool".to_owned(),
        ArgType::Literal(_) => choices(),
        ArgType::DType(_) => format!("{} | _DType", choices()),
    };
    let none = if arg.optional { " | None" } else { "" };
    let value = default(op, arg).map(|value| format!(" = {value}")).unwrap_or_default();
    format!("{}: {ty}{none}{value}", arg.name)
}

fn return_type(op: &Signature, ret: &Return, array: &str) -> String {
    if op.may_be_none(ret) { format!("{array} | None") } else { array.to_owned() }
}

fn default(op: &Signature, arg: &Arg) -> Option<String> {
    Some(match arg.default? {
        Constant::None => "None".to_owned(),
        Constant::Bool(value) => if value { "True" } else { "False" }.to_owned(),
        Constant::Int(value) => value.to_string(),
        Constant::FloatBits(bits) => float(f64::from_bits(bits)),
        Constant::Choice(position) => string(op.choices(arg).nth(position)?),
    })
}

fn float(value: f64) -> String {
    match value {
        f64::INFINITY => "_math.inf".to_owned(),
        f64::NEG_INFINITY => "-_math.inf".to_owned(),
        _ if value.is_nan() => "_math.nan".to_owned(),
        _ => format!("{value:?}"),
    }
}
