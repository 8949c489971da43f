//! Type variables, and the `dtypes` key.

use opsmith_signature::{ArgType, DType, Element, TypeVar, TypeVarId};

use super::annotation::is_upstream;
use super::header::{Header, Typed};
use crate::diagnostic::{Diagnostic, Errors, all, error, listed};
use crate::habits::usual_dtype;
use crate::limits::MAX_DTYPE_COMBINATIONS;
use crate::model::Span;
use crate::syntax::{self, Name};
use crate::yaml::Node;

const DEFAULTS: [(&str, &[DType]); 2] = [
    ("T", &[DType::Float32, DType::Float64, DType::BFloat16, DType::Float16]),
    ("I", &[DType::Int32, DType::Int64]),
];

pub struct Dtypes {
    /// The entries of `dtypes`. One with an error has no list. Nothing, if the key is unreadable.
    declared: Option<Vec<(Name, Option<Vec<DType>>)>>,
    /// In the order of first use, with that place.
    used: Vec<(TypeVar, Span)>,
}

impl Dtypes {
    pub fn new(node: Option<&Node>, errors: &mut Errors) -> Self {
        let entries = node.map_or(Ok(&[][..]), |node| {
            node.entries("a mapping of type variables to dtypes")
                .map_err(|error| error.help("write `dtypes: {T: [float32, float64]}`"))
        });
        let declared = errors.accept(entries).map(|entries| {
            let entries = entries.iter().map(|(key, list)| {
                let name = syntax::identifier(key, errors);
                let dtypes = dtype_list(&name, list, errors);
                (name, dtypes)
            });
            entries.collect()
        });
        Self { declared, used: Vec::new() }
    }

    /// What stands before the brackets of a tensor type.
    pub fn element(&mut self, name: &Name, errors: &mut Errors) -> Option<Element> {
        let text = name.text.as_str();
        if text == "float" {
            return Some(Element::Compute);
        }
        if let Some(dtype) = DType::from_name(text) {
            return Some(Element::Fixed(dtype));
        }
        if let Some(at) = self.used.iter().position(|(var, _)| var.name == text) {
            return Some(Element::Var(TypeVarId(at)));
        }
        let declared = self.declared.as_ref()?;
        let default = DEFAULTS.iter().find(|(known, _)| *known == text);
        let dtypes = match (declared.iter().find(|(known, _)| known.text == text), default) {
            (Some((_, dtypes)), _) => dtypes.clone()?,
            (None, Some((_, dtypes))) => dtypes.to_vec(),
            (None, None) => {
                let variables = declared.iter().map(|(known, _)| known.text.as_str());
                return errors.fail(unknown(
                    text,
                    name.span,
                    Some(variables.chain(["T", "I"]).collect()),
                ));
            }
        };
        self.used.push((TypeVar { name: text.to_owned(), dtypes }, name.span));
        Some(Element::Var(TypeVarId(self.used.len() - 1)))
    }

    /// The variables that the types so far have named.
    pub fn in_use(&self) -> Vec<TypeVar> {
        self.used.iter().map(|(var, _)| var.clone()).collect()
    }

    pub fn is_element(&self, name: &str) -> bool {
        DType::from_name(name).is_some()
            || DEFAULTS.iter().any(|(known, _)| *known == name)
            || self.declared.iter().flatten().any(|(known, _)| known.text == name)
    }

    /// The variables in use. With `all_types_read`, one that is declared for nothing is an error.
    pub fn finish(self, all_types_read: bool, errors: &mut Errors) -> Vec<TypeVar> {
        for (name, dtypes) in self.declared.iter().flatten().filter(|_| all_types_read) {
            let used = || self.used.iter().map(|(var, _)| var.name.as_str());
            if dtypes.is_some() && !used().any(|used| used == name.text) {
                let error = error!(
                    name.span,
                    "no argument or return has the type variable `{}`", name.text
                );
                errors.report(error.suggest(&name.text, used()));
            }
        }
        let mut combinations = 1;
        for (var, span) in &self.used {
            combinations *= var.dtypes.len();
            if combinations > MAX_DTYPE_COMBINATIONS {
                let message = format!(
                    "this op is past the limit of {MAX_DTYPE_COMBINATIONS} dtype combinations"
                );
                errors.report(
                    error!(*span, "{message}").help("share type variables, or list fewer `dtypes`"),
                );
                break;
            }
        }
        self.used.into_iter().map(|(var, _)| var).collect()
    }
}

/// Reports each `dtype` attribute whose variable another argument binds.
pub fn report_bound_twice(header: &Header, written: &[Typed], errors: &mut Errors) {
    let args = &header.signature.args;
    for (at, arg) in args.iter().enumerate() {
        let ArgType::DType(var) = arg.ty else { continue };
        let rival = args.iter().enumerate().position(|(position, other)| match &other.ty {
            ArgType::Tensor(ty) => ty.element == Element::Var(var) && !is_upstream(&other.name),
            ty => *ty == arg.ty && position < at,
        });
        if let Some((rival, annotation)) = rival.zip(written[at].annotation.as_ref()) {
            let (variable, rival) = (&header.signature.type_vars[var.0].name, &written[rival].name);
            let error =
                error!(annotation.base.span, "`{variable}` is already bound by `{}`", rival.text);
            errors.report(
                error
                    .label(rival.span, "bound here")
                    .help("give the attribute a type variable of its own"),
            );
        }
    }
}

fn dtype_list(variable: &Name, list: &Node, errors: &mut Errors) -> Option<Vec<DType>> {
    let name = &variable.text;
    if DType::from_name(name).is_some() || matches!(name.as_str(), "int" | "float" | "Literal") {
        return errors
            .fail(error!(variable.span, "`{name}` is a type, so it cannot be a type variable"));
    }
    let dtypes = all(list.items().iter().map(|item| {
        let text = errors.accept(item.text("a dtype"))?;
        DType::from_name(&text.value).or_else(|| errors.fail(unknown(&text.value, text.span, None)))
    }))?;
    if dtypes.is_empty() {
        return errors.fail(error!(variable.span, "`{name}` needs at least one dtype"));
    }
    for (at, (dtype, item)) in dtypes.iter().zip(list.items()).enumerate() {
        if *dtype == DType::Bool || dtype.is_float() != dtypes[0].is_float() {
            let message = format!("the dtypes of `{name}` must be all floats or all integers");
            return errors.fail(error!(item.span, "{message}"));
        }
        if dtypes[..at].contains(dtype) {
            return errors.fail(error!(item.span, "`{}` is listed twice", dtype.name()));
        }
    }
    Some(dtypes)
}

/// `variables` is given where a type variable would do as well as a dtype.
fn unknown(name: &str, span: Span, variables: Option<Vec<&str>>) -> Diagnostic {
    if matches!(name, "list" | "List" | "tuple" | "Tuple" | "Sequence") {
        return error!(span, "an argument cannot be a `{name}`")
            .help("take a tensor such as `int64[k]`, which accepts a list, or several attributes");
    }
    let dtypes = DType::ALL.map(DType::name);
    let error = match variables {
        Some(_) => error!(span, "unknown dtype or type variable `{name}`"),
        None => error!(span, "unknown dtype `{name}`"),
    };
    let is_wide_or_complex = name.starts_with("uint") || name.starts_with("complex");
    match (usual_dtype(name), variables) {
        (_, None) if name.contains([',', '|']) => error.help("list the dtypes in brackets: `[float32, float64]`"),
        (Some(meant), _) => error.help(format!("did you mean `{meant}`?")),
        (None, _) if is_wide_or_complex => error.help(format!("the dtypes are {}", listed(dtypes, "and"))),
        (None, Some(variables)) => error
            .help(format!("for a type variable other than `T` and `I`, add `dtypes: {{{name}: [float32, float64]}}`"))
            .suggest(name, dtypes.into_iter().chain(variables)),
        (None, None) => error.help(format!("the dtypes are {}", listed(dtypes, "and"))).suggest(name, dtypes),
    }
}

/// Whether `var` means the same with no entry under `dtypes`.
pub fn has_default_dtypes(var: &TypeVar) -> bool {
    DEFAULTS.contains(&(&var.name, &var.dtypes))
}
