//! The types of arguments and returns.

use opsmith_signature::Comparison::LessEqual;
use opsmith_signature::{Arg, ArgType, Element, Return, ReturnId, Rule, RuleOp, TensorType};

use super::dtypes::{self, Dtypes};
use super::header::{ArgSet, Header, Meaning, Typed};
use super::{axis, default, formula};
use crate::diagnostic::{Diagnostic, Errors, all, error};
use crate::habits::usual_dtype;
use crate::model::Span;
use crate::size;
use crate::syntax::{Annotation, Argument, Expr, Kind, Name};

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
        self.header.signature.type_vars = self.dtypes.in_use();
        dtypes::report_bound_twice(self.header, args, self.errors);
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
                let result = self.result(ReturnId(at), &typed.name, annotation)?;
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
        if let Some(condition) = &annotation.condition {
            let error = error!(condition.span, "only a return can have a condition");
            return self
                .errors
                .fail(error.help("for an optional argument, end the type with `| None = None`"));
        }
        // The gradient of a return is None if the return is, so it may have the same axes.
        let present = if annotation.optional && is_upstream(&name.text) { ArgSet::MAX } else { 0 };
        let ty = match tensor_parts(&annotation.base) {
            Some((element, axes)) => {
                ArgType::Tensor(
                    self.tensor(element, axes, |types, axis| types.arg_axis(axis, present))?,
                )
            }
            None => self.attribute(&annotation.base)?,
        };
        let mut arg =
            Arg { name: name.text.clone(), ty, optional: annotation.optional, default: None };
        if let Some(default) = &annotation.default {
            arg.optional |= matches!(default.kind, Kind::None);
            let checked =
                default::check(default, &arg.ty, annotation.optional, &self.dtypes.in_use());
            arg.default = self.errors.accept(checked);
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
            Kind::Subscript(name, variable) if name.text == "dtype" => {
                return self.dtype(variable, base.span);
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
        match (name, usual_dtype(name)) {
            ("str" | "string", _) => {
                error.help("list the strings that it may be: `Literal[\"a\", \"b\"]`")
            }
            ("dtype", _) => error.help("name the type variable that it binds: `dtype[Q]`"),
            (_, Some("T")) => error.help("a tensor type looks like `T[..., n]`"),
            (_, Some(dtype)) => {
                let attribute = ["float", "bool"].into_iter().find(|it| dtype.contains(it));
                let attribute = attribute.unwrap_or("int");
                error.help(format!(
                    "write `{attribute}` for an attribute, or `{dtype}[...]` for a tensor"
                ))
            }
            _ => error
                .help("a type looks like `T[..., n]` or `float = 1.0`")
                .suggest(name, ["int", "float", "bool"]),
        }
    }

    fn dtype(&mut self, variable: &[Expr], span: Span) -> Option<ArgType> {
        if let [Expr { kind: Kind::Name(text), span, .. }] = variable {
            let name = Name { text: text.clone(), span: *span };
            if let Element::Var(var) = self.dtypes.element(&name, self.errors)? {
                return Some(ArgType::DType(var));
            }
        }
        let error = error!(span, "`dtype[...]` takes one type variable");
        self.errors
            .fail(error.help("write `dtype[Q]`, and list the choices under `dtypes: {Q: [...]}`"))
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
        mut check_axis: impl FnMut(&mut Self, &Expr) -> Option<Vec<Rule>>,
    ) -> Option<TensorType> {
        let element = self.dtypes.element(element, self.errors);
        let batched = matches!(axes.first(), Some(Expr { kind: Kind::Ellipsis, .. }));
        let axes = &axes[usize::from(batched)..];
        axis::require_rank(axes, self.errors)?;
        let parts = all(axes.iter().map(|axis| check_axis(self, axis)))?;
        let mut ty =
            TensorType { element: element?, batched, axes: Vec::new(), groups: Vec::new() };
        for (at, parts) in parts.into_iter().enumerate() {
            let spellings = &mut self.header.spellings;
            let parts: Vec<_> = parts.into_iter().map(|part| spellings.settle(part)).collect();
            let product = parts.iter().cloned().reduce(|a, b| size::binary(RuleOp::Mul, a, b))?;
            ty.axes.push(spellings.settle(product));
            ty.groups.extend((parts.len() > 1).then_some((at, parts)));
        }
        Some(ty)
    }

    fn arg_axis(&mut self, axis: &Expr, present: ArgSet) -> Option<Vec<Rule>> {
        if found_size(axis).is_some() {
            return self.errors.fail(error!(axis.span, "only a return can have an axis `k <= n`"));
        }
        axis::introduce_sizes(axis, self.header);
        axis::check(axis, present, self.header, self.errors)
    }

    fn result(&mut self, id: ReturnId, name: &Name, annotation: &Annotation) -> Option<Return> {
        let base = &annotation.base;
        if annotation.optional || annotation.default.is_some() {
            let error = error!(base.span, "a return cannot be optional, or have a default");
            return self
                .errors
                .fail(error.help("say when it is None: `T[n] if condition else None`"));
        }
        let Some(condition) = &annotation.condition else { return self.returned(name, base, 0) };
        self.header.signature.type_vars = self.dtypes.in_use();
        let checked = formula::return_condition(condition, self.header, self.errors);
        let present = checked.as_ref().map_or(ArgSet::MAX, |(test, _)| formula::given_by(test));
        let (result, (test, condition)) = self.returned(name, base, present).zip(checked)?;
        self.header.conditions.insert(id, test);
        Some(Return { condition: Some(condition), ..result })
    }

    /// The return of the type `base`, in the calls that have the optional arguments in `present`.
    fn returned(&mut self, name: &Name, base: &Expr, present: ArgSet) -> Option<Return> {
        let name = name.text.clone();
        if let Some((element, axes)) = tensor_parts(base) {
            let (mut found_axes, mut position) = (Vec::new(), 0);
            let ty = self.tensor(element, axes, |types, axis| {
                position += 1;
                let (parts, found) = types.return_axis(axis, present)?;
                found_axes.extend(found.map(|name| (position - 1, name)));
                Some(parts)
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

    /// The parts of the axis or its bound, and the name of the size that a kernel finds.
    fn return_axis(&mut self, axis: &Expr, present: ArgSet) -> Option<(Vec<Rule>, Option<String>)> {
        let earlier =
            |name| self.found_sizes.iter().find(|(known, _)| Some(known.as_str()) == name).cloned();
        if let Some((name, bound)) = earlier(axis.name()) {
            return Some((vec![bound], Some(name)));
        }
        let found = found_size(axis);
        let earlier = earlier(found.map(|(name, _)| name));
        let parts = match found {
            Some((_, bound)) => vec![axis::part(bound, present, self.header, self.errors)?],
            None => axis::check(axis, present, self.header, self.errors)?,
        };
        let unavailable = |size| self.header.unavailable(size, present, axis.span);
        if let Some(error) = parts.iter().flat_map(size::sizes_in).find_map(unavailable) {
            return self.errors.fail(error.help(
                "let a required argument fix it, or end the type with `if ... is not None else None`",
            ));
        }
        let Some((name, _)) = found else { return Some((parts, None)) };
        if self.header.names.contains_key(name)
            || earlier.is_some_and(|(_, bound)| !size::equal(&bound, &parts[0]))
        {
            let error = error!(axis.span, "`{name}` already has a meaning");
            return self.errors.fail(error.help("the size that a kernel finds needs a new name"));
        }
        self.found_sizes.push((name.to_owned(), parts[0].clone()));
        Some((parts, Some(name.to_owned())))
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

/// Whether an argument is named like the gradient of a return, which has that return's type.
pub fn is_upstream(name: &str) -> bool {
    name.starts_with("grad_")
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
