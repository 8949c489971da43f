//! The types of arguments and returns.

use opsmith_signature::{Arg, ArgType, MAX_RANK, Return, Rule, TensorType};

use super::dtypes::{self, Dtypes};
use super::header::{Header, Meaning, Typed};
use super::{axis, default};
use crate::diagnostic::{Diagnostic, Errors, all, error};
use crate::model::Span;
use crate::size;
use crate::syntax::{Annotation, Argument, Expr, Kind, Name};
use opsmith_signature::Comparison::LessEqual;

pub struct Types<'a> {
    pub header: &'a mut Header,
    pub errors: &'a mut Errors,
    dtypes: Dtypes,
    /// Each `k <= n` so far.
    found_sizes: Vec<(String, Rule)>,
}

impl<'a> Types<'a> {
    pub fn new(header: &'a mut Header, dtypes: Dtypes, errors: &'a mut Errors) -> Self {
        Self { header, errors, dtypes, found_sizes: Vec::new() }
    }

    pub fn args(&mut self, args: &[Typed]) {
        let is_tensor = |typed: &Typed| {
            typed.annotation.as_ref().is_some_and(|it| tensor_parts(&it.base).is_some())
        };
        // An axis may name an attribute that comes after it.
        let (tensors, attributes): (Vec<_>, Vec<_>) =
            (0..args.len()).partition(|&at| is_tensor(&args[at]));
        for at in attributes.into_iter().chain(tensors) {
            match args[at].annotation.as_ref().and_then(|it| self.arg(&args[at].name, it)) {
                Some(arg) => self.header.signature.args[at] = arg,
                None => self.header.fail(&args[at]),
            }
        }
        let has_default = |typed: &Typed| typed.annotation.as_ref().map(|it| it.default.is_some());
        let mut tail = args.iter().skip_while(|typed| has_default(typed) != Some(true));
        if let (Some(first), Some(bare)) =
            (tail.next(), tail.find(|typed| has_default(typed) == Some(false)))
        {
            let error = error!(
                bare.name.span,
                "`{}` has no default, but follows an argument with one", bare.name.text
            );
            self.errors.report(
                error
                    .label(first.name.span, "this has a default")
                    .help("put the arguments with defaults last"),
            );
        }
    }

    /// `can_find_sizes` says that only hand-written kernels compute the op.
    pub fn returns(&mut self, returns: &[Typed], can_find_sizes: bool) {
        let args_failed = self.header.has_failures();
        for (at, typed) in returns.iter().enumerate() {
            let result = typed.annotation.as_ref().and_then(|annotation| {
                let result = self.result(&typed.name, annotation)?;
                let problem = self.unfit_return(&result, can_find_sizes, annotation.base.span);
                match problem.filter(|_| !args_failed) {
                    Some(error) => self.errors.fail(error),
                    None => Some(result),
                }
            });
            match result {
                Some(result) => self.header.signature.returns[at] = result,
                None => self.header.fail(typed),
            }
        }
    }

    pub fn finish(self) {
        self.header.signature.type_vars =
            self.dtypes.finish(!self.header.has_failures(), self.errors);
    }

    fn arg(&mut self, name: &Name, annotation: &Annotation) -> Option<Arg> {
        let ty = match tensor_parts(&annotation.base) {
            Some((element, axes)) => ArgType::Tensor(self.tensor(element, axes, Self::arg_axis)?),
            None => self.attribute(&annotation.base)?,
        };
        let mut arg =
            Arg { name: name.text.clone(), ty, optional: annotation.optional, default: None };
        if let Some(default) = &annotation.default {
            arg.optional |= matches!(default.kind, Kind::None);
            arg.default = self.errors.accept(default::check(default, &arg.ty, annotation.optional));
        }
        Some(arg)
    }

    fn attribute(&mut self, base: &Expr) -> Option<ArgType> {
        let error = match &base.kind {
            Kind::Name(name) => match name.as_str() {
                "int" => return Some(ArgType::Int),
                "float" => return Some(ArgType::Float),
                "bool" => return Some(ArgType::Bool),
                _ => self.unknown_type(name, base.span),
            },
            Kind::Subscript(name, choices) if name.text == "Literal" => {
                return self.literal(choices, base.span);
            }
            Kind::Subscript(name, _) if name.text == "dtype" => {
                error!(base.span, "an attribute of type `dtype[...]` is not supported yet")
            }
            Kind::Subscript(..) => error!(base.span, "`Optional` is not a type here")
                .help("write `T[n] | None = None`"),
            Kind::Call(name, _) if name.text == "like" => {
                error!(base.span, "only a return can be `like` an argument")
            }
            Kind::Int(_) | Kind::Float(_) | Kind::Bool(_) => error!(base.span, "expected a type")
                .help("a default comes after the type, as in `float = 1.0`"),
            _ => error!(base.span, "expected a type")
                .help("a type looks like `T[..., n]` or `float = 1.0`"),
        };
        self.errors.fail(error)
    }

    fn unknown_type(&self, name: &str, span: Span) -> Diagnostic {
        if self.dtypes.is_element(name) || matches!(name, "int" | "float") {
            let name = if name == "int" { "int64" } else { name };
            let help =
                format!("write `{name}[..., n]`, `{name}[...]`, or `{name}[()]` for no axes");
            return error!(span, "a tensor type needs its axes").help(help);
        }
        let error = error!(span, "unknown type `{name}`");
        match (name, dtypes::usual_name(name)) {
            ("str" | "string", _) => {
                error.help("list the strings that it may be: `Literal[\"a\", \"b\"]`")
            }
            (_, Some("T")) => error.help("a tensor type looks like `T[..., n]`"),
            (_, Some(dtype)) => {
                let attribute = if dtype.contains("float") { "float" } else { "int" };
                error.help(format!(
                    "write `{attribute}` for an attribute, or `{dtype}[...]` for a tensor"
                ))
            }
            _ => error
                .help("a type looks like `T[..., n]` or `float = 1.0`")
                .suggest(name, ["int", "float", "bool"]),
        }
    }

    fn literal(&mut self, choices: &[Expr], span: Span) -> Option<ArgType> {
        if choices.is_empty() {
            return self.errors.fail(error!(span, "a `Literal` needs at least one string"));
        }
        let mut seen = std::collections::HashSet::new();
        let strings = all(choices.iter().map(|choice| match &choice.kind {
            Kind::Str(string) if seen.insert(string) => Some(string.clone()),
            Kind::Str(string) => {
                self.errors.fail(error!(choice.span, "{string:?} is listed twice"))
            }
            _ => self.errors.fail(error!(choice.span, "a `Literal` lists strings, in quotes")),
        }));
        strings.map(ArgType::Literal)
    }

    fn tensor(
        &mut self,
        element: &Name,
        axes: &[Expr],
        mut check_axis: impl FnMut(&mut Self, &Expr) -> Option<Rule>,
    ) -> Option<TensorType> {
        let element = self.dtypes.element(element, self.errors);
        let batched = matches!(axes.first(), Some(Expr { kind: Kind::Ellipsis, .. }));
        let axes = &axes[usize::from(batched)..];
        if let Some(extra) = axes.get(MAX_RANK) {
            return self
                .errors
                .fail(error!(extra.span, "this is past the limit of {MAX_RANK} axes a tensor"));
        }
        let axes = all(axes.iter().map(|axis| check_axis(self, axis)))?;
        let axes = axes.into_iter().map(|axis| self.header.spellings.settle(axis)).collect();
        Some(TensorType { element: element?, batched, axes, groups: Vec::new() })
    }

    fn arg_axis(&mut self, axis: &Expr) -> Option<Rule> {
        if found_size(axis).is_some() {
            return self.errors.fail(error!(axis.span, "only a return can have an axis `k <= n`"));
        }
        axis::introduce_sizes(axis, self.header);
        axis::check(axis, self.header, self.errors)
    }

    fn result(&mut self, name: &Name, annotation: &Annotation) -> Option<Return> {
        let base = &annotation.base;
        if annotation.optional || annotation.default.is_some() {
            return self
                .errors
                .fail(error!(base.span, "a return cannot be optional, or have a default"));
        }
        let name = name.text.clone();
        if let Some((element, axes)) = tensor_parts(base) {
            let (mut found_axes, mut position) = (Vec::new(), 0);
            let ty = self.tensor(element, axes, |types, axis| {
                position += 1;
                let (rule, found) = types.return_axis(axis)?;
                found_axes.extend(found.map(|name| (position - 1, name)));
                Some(rule)
            })?;
            return Some(Return { name, ty, like: None, found_axes, condition: None });
        }
        match &base.kind {
            Kind::Call(function, arguments) if function.text == "like" => {
                self.like(name, arguments, base.span)
            }
            Kind::Name(unknown)
                if unknown == "int" || unknown == "float" || self.dtypes.is_element(unknown) =>
            {
                self.errors.fail(self.unknown_type(unknown, base.span))
            }
            _ => self
                .errors
                .fail(error!(base.span, "a return is a tensor, such as `T[..., n]` or `like(x)`")),
        }
    }

    fn like(&mut self, name: String, arguments: &[Argument], span: Span) -> Option<Return> {
        let [Argument { keyword: None, value: Expr { kind: Kind::Name(model), span, .. } }] =
            arguments
        else {
            return self.errors.fail(error!(span, "`like` takes the name of one argument"));
        };
        let args = &self.header.signature.args;
        match self.header.meaning(model) {
            Some(Meaning::Failed) => None,
            Some(Meaning::Arg(arg)) if args[arg.0].tensor().is_some() => Some(Return {
                name,
                ty: args[arg.0].tensor()?.clone(),
                like: Some(arg),
                found_axes: Vec::new(),
                condition: None,
            }),
            _ => {
                let error = error!(*span, "`{model}` is not a tensor argument");
                self.errors.fail(error.suggest(model, args.iter().map(|arg| arg.name.as_str())))
            }
        }
    }

    /// The axis or its bound, and the name of the size that a kernel finds.
    fn return_axis(&mut self, axis: &Expr) -> Option<(Rule, Option<String>)> {
        let earlier =
            |name| self.found_sizes.iter().find(|(known, _)| Some(known.as_str()) == name).cloned();
        if let Some((name, bound)) = earlier(axis.name()) {
            return Some((bound, Some(name)));
        }
        let found = found_size(axis);
        let earlier = earlier(found.map(|(name, _)| name));
        let rule = axis::check(found.map_or(axis, |(_, bound)| bound), self.header, self.errors)?;
        let unavailable = |size| self.header.unavailable(size, 0, axis.span);
        if let Some(error) = size::sizes_in(&rule).into_iter().find_map(unavailable) {
            return self.errors.fail(
                error.help(
                    "let a required argument fix it, or make the return `like` that argument",
                ),
            );
        }
        let Some((name, _)) = found else { return Some((rule, None)) };
        if self.header.names.contains_key(name)
            || earlier.is_some_and(|(_, bound)| !size::equal(&bound, &rule))
        {
            let error = error!(axis.span, "`{name}` already has a meaning");
            return self.errors.fail(error.help("the size that a kernel finds needs a new name"));
        }
        self.found_sizes.push((name.to_owned(), rule.clone()));
        Some((rule, Some(name.to_owned())))
    }

    fn unfit_return(
        &self,
        result: &Return,
        can_find_sizes: bool,
        span: Span,
    ) -> Option<Diagnostic> {
        let is_batched = self.header.signature.is_batched();
        if result.ty.batched && !is_batched {
            Some(error!(span, "this return has `...`, but no argument has"))
        } else if result.found_axes.is_empty() {
            None
        } else if !can_find_sizes {
            Some(
                error!(span, "only a hand-written kernel can find a size from the data")
                    .help("an op with an axis `k <= n` has a `kernel` and no `formula`"),
            )
        } else {
            is_batched.then(|| error!(span, "an op with `...` cannot find a size from the data"))
        }
    }
}

/// The dtype and the axes of `DTYPE[axes]`.
pub fn tensor_parts(base: &Expr) -> Option<(&Name, &[Expr])> {
    match &base.kind {
        Kind::Subscript(name, _)
            if matches!(name.text.as_str(), "Literal" | "Optional" | "dtype") =>
        {
            None
        }
        Kind::Subscript(element, axes) => Some((element, axes)),
        _ => None,
    }
}

/// The two sides of `k <= n`.
fn found_size(axis: &Expr) -> Option<(&str, &Expr)> {
    let Kind::Compare(size, rest) = &axis.kind else { return None };
    let [(LessEqual, bound)] = &rest[..] else { return None };
    Some((size.name()?, bound))
}
