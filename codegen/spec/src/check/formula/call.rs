//! Calls of built-in functions, and reductions.

use super::scope::Symbol;
use super::{Checker, build};
use crate::builtin::{self, Function};
use crate::diagnostic::{Diagnostic, all, counted, error, listed};
use crate::habits::equivalent;
use crate::model::{Clause, Expr, ExprKind, Prim, Reduction, Scalar, Span};
use crate::print;
use crate::syntax::{self, Argument, Name};

impl Checker<'_> {
    pub fn call(&mut self, name: &Name, arguments: &[Argument], span: Span) -> Option<Expr> {
        let text = name.text.as_str();
        if let Some(library) = self.library
            && text != self.header.signature.name
            && let Some(&position) = library.positions.get(text)
        {
            return self.inline(library.ops[position].as_ref()?, name, arguments, span);
        }
        if let Some(function) = builtin::function(text) {
            return self.function(function, arguments, span);
        }
        if builtin::reduction(text).is_some() {
            let error = error!(span, "`{text}` takes a generator");
            return self.errors.fail(error.help(self.as_generator(text, arguments)));
        }
        match text {
            builtin::CAST => return self.cast(arguments, span),
            builtin::UNIFORM => return self.uniform(arguments, span),
            _ => {}
        }
        // Which arguments may be bare names or strings is unknown, but the others are expressions.
        for argument in arguments.iter().filter(|argument| argument.value.depth > 0) {
            self.expr(&argument.value);
        }
        if self.library.is_some_and(|library| library.is_partial) {
            return None;
        }
        self.errors.fail(self.unknown_function(name))
    }

    fn function(
        &mut self,
        function: &Function,
        arguments: &[Argument],
        span: Span,
    ) -> Option<Expr> {
        let &Function { name, prim, arity, narrowest } = function;
        let is_variadic = matches!(prim, Prim::Min | Prim::Max);
        if is_variadic && arguments.iter().filter(|argument| argument.keyword.is_none()).count() < 2
        {
            let error = error!(span, "`{name}` takes two or more values, or a generator");
            return self.errors.fail(error.help(self.as_generator(name, arguments)));
        }
        if let Some(keyword) = arguments.iter().find_map(|argument| argument.keyword.as_ref()) {
            let error = error!(keyword.span, "`{name}` takes its arguments by position");
            return self.errors.fail(Diagnostic { help: usage(prim), ..error });
        }
        let operands = all(arguments.iter().map(|argument| self.expr(&argument.value)));
        if arguments.len() < arity || (arguments.len() > arity && !is_variadic) {
            let wanted = counted(arity, "argument", "arguments");
            let error = error!(span, "`{name}` takes {wanted}, but is given {}", arguments.len());
            return self.errors.fail(Diagnostic { help: usage(prim), ..error });
        }
        let mut operands = operands?;
        let converted = match prim {
            Prim::ToInt => Scalar::Int,
            Prim::ToFloat => Scalar::Float,
            Prim::StopGradient if operands[0].ty != Scalar::Float => operands[0].ty,
            _ => {
                let (operands, ty) = build::widen(operands, narrowest);
                let ty = if matches!(prim, Prim::IsNan | Prim::IsInf) { Scalar::Bool } else { ty };
                return Some(build::apply(prim, operands, ty, span));
            }
        };
        Some(Expr { span, ..build::convert(operands.remove(0), converted) })
    }

    fn uniform(&mut self, arguments: &[Argument], span: Span) -> Option<Expr> {
        let [Argument { keyword: None, value: seed }, Argument { keyword: None, value: counter }] =
            arguments
        else {
            let error = error!(span, "`uniform` takes a seed and a counter, by position");
            return self.errors.fail(error.help("write `uniform(seed, batch_index * n + i)`"));
        };
        let operands =
            all([(seed, "seed"), (counter, "counter")].into_iter().map(|(operand, role)| {
                let value = self.expr(operand)?;
                if value.ty == Scalar::Float {
                    let error = error!(
                        operand.span,
                        "the {role} of `uniform` must be an int, but this is a float"
                    );
                    return self.errors.fail(error.help(
                        "for a value in [a, b), write `a + (b - a) * uniform(seed, counter)`",
                    ));
                }
                Some(build::convert(value, Scalar::Int))
            }))?;
        Some(build::apply(Prim::Uniform, operands, Scalar::Float, span))
    }

    pub fn reduce(
        &mut self,
        name: &Name,
        term: &syntax::Expr,
        clauses: &[syntax::Clause],
        span: Span,
    ) -> Option<Expr> {
        let reduction = builtin::reduction(&name.text).or_else(|| {
            let names = || builtin::REDUCTIONS.iter().map(|(name, _)| *name);
            let error =
                error!(name.span, "`{}` is not a reduction, so it takes no generator", name.text);
            let error = error.help(format!("the reductions are {}", listed(names(), "and")));
            self.errors.fail(error.suggest(&name.text, names()))
        });
        let (checked, term) = self.scoped(|checker, bound| {
            let clauses = checker.enter(clauses, bound);
            let takes_bools = matches!(reduction, Some(Reduction::Any | Reduction::All));
            (clauses, if takes_bools { checker.condition(term) } else { checker.expr(term) })
        });
        let reduction = reduction?;
        let finds_index = matches!(reduction, Reduction::ArgMax | Reduction::ArgMin);
        let mut indices = clauses.iter().filter_map(|clause| match clause {
            syntax::Clause::For { index, .. } => Some(index),
            _ => None,
        });
        if finds_index && indices.clone().next().is_none() {
            return self.errors.fail(error!(span, "`{}` needs a `for` over a `range`", name.text));
        }
        if let Some(second) = indices.nth(1).filter(|_| finds_index) {
            let error = error!(second.span, "`{}` takes one `for`", name.text);
            return self
                .errors
                .fail(error.help("run one index over both axes, and split it with `//` and `%`"));
        }
        let term = term?;
        let term_type = match reduction {
            Reduction::Any | Reduction::All => Scalar::Bool,
            Reduction::Mean | Reduction::LogSumExp => Scalar::Float,
            _ => term.ty.max(Scalar::Int),
        };
        // After a named value, a filter may come before the first loop, or there may be no loop.
        let mut filters = checked?;
        let clauses = match filters.iter().position(|it| matches!(it, Clause::For { .. })) {
            Some(first) => filters.split_off(first),
            None => vec![build::count_up(self.new_index("_"), build::int(1, span))],
        };
        let kind = ExprKind::Reduce { reduction, clauses, term: build::convert(term, term_type) };
        let value = Expr::new(kind, if finds_index { Scalar::Int } else { term_type }, span);
        Some(build::guarded(value, &filters, &reduction.empty(term_type, span)))
    }

    /// How to write a reduction that was given a whole tensor, in the op's own names.
    fn as_generator(&self, reduction: &str, arguments: &[Argument]) -> String {
        let signature = &self.header.signature;
        let tensor = arguments.first().and_then(|argument| argument.value.name());
        let axes: Option<Vec<_>> = match tensor.and_then(|name| self.lookup(name)) {
            Some((Symbol::Arg(arg), _)) => {
                signature.args[arg.0].tensor().map(|ty| ty.parts().collect())
            }
            Some((Symbol::Local(local), _)) => {
                Some(self.slots[local.0].shape.iter().collect::<Vec<_>>())
                    .filter(|axes| !axes.is_empty())
            }
            _ => None,
        };
        let tensor = tensor.unwrap_or("x");
        let unused =
            ["i", "j", "k", "l", "p", "q"].into_iter().filter(|it| self.lookup(it).is_none());
        let indices: Vec<_> = unused.collect();
        let usual = format!(
            "write `{reduction}({tensor}[{0}] for {0} in range(n))`",
            indices.first().unwrap_or(&"i")
        );
        match axes {
            Some(axes) if axes.is_empty() => format!(
                "`{tensor}` has no axis that a formula can see: name one, as in `T[..., n]`, and {usual}"
            ),
            Some(axes) if axes.len() <= indices.len() => {
                let clause = |(index, axis)| {
                    format!(" for {index} in range({})", print::rule(signature, axis))
                };
                let clauses: String =
                    indices.iter().zip(axes.iter().copied()).map(clause).collect();
                format!(
                    "write `{reduction}({tensor}[{}]{clauses})`",
                    indices[..axes.len()].join(", ")
                )
            }
            _ => usual,
        }
    }

    fn unknown_function(&self, name: &Name) -> Diagnostic {
        let text = name.text.as_str();
        if text == self.header.signature.name {
            return error!(name.span, "`{text}` cannot call itself");
        }
        let error = error!(name.span, "unknown function `{text}`");
        if let Some((symbol, _)) = self.lookup(text) {
            return error
                .help(format!("`{text}` is {}; subscripts go in `[...]`", self.describe(symbol)));
        }
        match equivalent(text) {
            Some(help) => error.help(help),
            None => {
                let ops = self.library.iter().flat_map(|library| &library.names);
                error.suggest(text, builtin::callable_names().chain(ops.map(String::as_str)))
            }
        }
    }
}

/// For the functions that take other arguments in NumPy, PyTorch or Python.
fn usage(prim: Prim) -> Option<String> {
    let help = match prim {
        Prim::Clamp => "write `clamp(x, low, high)`; for one bound, use `max` or `min`",
        Prim::Log => "for another base, write `log(x) / log(base)`",
        Prim::Round => "for two decimals, write `round(x * 100) / 100`",
        _ => return None,
    };
    Some(help.to_owned())
}
