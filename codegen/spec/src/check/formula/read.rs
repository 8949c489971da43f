//! Names used as values, with or without subscripts.

use opsmith_signature::{ArgId, ArgType, Rule};

use super::scatter::operator;
use super::scope::Symbol;
use super::{Checker, State, build};
use crate::builtin;
use crate::diagnostic::{Diagnostic, all, counted, error};
use crate::model::{Expr, ExprKind, LocalId, Scalar, Span, Tensor};
use crate::syntax::{self, Kind};

impl Checker<'_> {
    /// `name`, written at `name_span`, with its subscripts. `span` covers both.
    pub fn read(
        &mut self,
        name: &str,
        name_span: Span,
        subscripts: &[syntax::Expr],
        span: Span,
    ) -> Option<Expr> {
        let subscripts = self.subscripts(subscripts);
        let (kind, ty) = match self.lookup(name).map(|(symbol, _)| symbol) {
            Some(Symbol::Failed) => return None,
            Some(Symbol::Index(index)) => (ExprKind::Index(index), Scalar::Int),
            Some(Symbol::Value(at)) => {
                let value = Expr { span, ..self.values[at].clone() };
                return self.without_axes(name, value, subscripts?.len());
            }
            Some(Symbol::Size(size)) => {
                self.require_sizes(&Rule::Size(size), name_span)?;
                (ExprKind::Size(size), Scalar::Int)
            }
            Some(Symbol::Arg(arg)) => {
                self.require_present(arg, name_span)?;
                let signature = &self.header.signature;
                let Some(tensor) = signature.args[arg.0].tensor() else {
                    let ty = self.attribute_type(arg, name_span)?;
                    return self.without_axes(
                        name,
                        Expr::new(ExprKind::Attr(arg), ty, span),
                        subscripts?.len(),
                    );
                };
                let subscripts = self.of_rank(name, subscripts?, tensor.parts().count(), span)?;
                let ty = build::scalar(signature, tensor.element);
                return Some(Expr::new(ExprKind::Read(Tensor::Arg(arg), subscripts), ty, span));
            }
            Some(Symbol::Local(local)) => {
                self.require_readable(local, name_span)?;
                self.require_existing(local, name_span)?;
                let (rank, ty) = (self.slots[local.0].shape.len(), self.slots[local.0].ty);
                let subscripts = self.of_rank(name, subscripts?, rank, span)?;
                return Some(Expr::new(ExprKind::Read(Tensor::Local(local), subscripts), ty, span));
            }
            None => match builtin::constant(name) {
                Some(value) => (ExprKind::Float(value), Scalar::Float),
                None if self.header.is_doubtful(name) => return None,
                None if name == builtin::BATCH_INDEX && self.header.signature.is_batched() => {
                    (ExprKind::BatchIndex, Scalar::Int)
                }
                None => return self.errors.fail(self.unknown_name(name, name_span)),
            },
        };
        self.without_axes(name, Expr::new(kind, ty, span), subscripts?.len())
    }

    pub fn subscripts(&mut self, subscripts: &[syntax::Expr]) -> Option<Vec<Expr>> {
        all(subscripts.iter().map(|subscript| match subscript.kind {
            Kind::Int(value @ ..0) => {
                let error =
                    error!(subscript.span, "a negative subscript does not count from the end");
                self.errors
                    .fail(error.help(format!("on an axis of size `n`, write `n - {}`", -value)))
            }
            _ => self.integer(subscript, "a subscript"),
        }))
    }

    pub fn of_rank<T>(
        &mut self,
        name: &str,
        subscripts: Vec<T>,
        rank: usize,
        span: Span,
    ) -> Option<Vec<T>> {
        if subscripts.len() == rank {
            return Some(subscripts);
        }
        let (axes, given) =
            (counted(rank, "axis", "axes"), counted(subscripts.len(), "subscript", "subscripts"));
        let error = error!(span, "`{name}` has {axes}, but is given {given}");
        let signature = &self.header.signature;
        let ty = match self.lookup(name) {
            Some((Symbol::Arg(arg), _)) => signature.args[arg.0].tensor(),
            Some((Symbol::Local(local), _)) => {
                self.slots[local.0].returned.map(|it| &signature.returns[it.0].ty)
            }
            _ => None,
        };
        let indices = ["i", "j", "k", "..."][..rank.min(4)].join(", ");
        self.errors.fail(match rank {
            _ if ty.is_some_and(|ty| !ty.groups.is_empty()) && subscripts.len() < rank => {
                error.help("each part of a grouped axis takes a subscript of its own")
            }
            _ if ty.is_some_and(|ty| ty.batched) && subscripts.len() > rank => {
                error.help("a formula speaks of one batch element, so `...` takes no subscripts")
            }
            0 => error.help(format!("write `{name}` alone")),
            _ => {
                error.help(format!("a formula works on single elements: write `{name}[{indices}]`"))
            }
        })
    }

    fn without_axes(&mut self, name: &str, value: Expr, subscripts: usize) -> Option<Expr> {
        if subscripts > 0 {
            return self
                .errors
                .fail(error!(value.span, "`{name}` is not a tensor, so it takes no subscripts"));
        }
        Some(value)
    }

    fn attribute_type(&mut self, arg: ArgId, span: Span) -> Option<Scalar> {
        match self.header.signature.args[arg.0].ty {
            ArgType::Bool => Some(Scalar::Bool),
            ArgType::Int => Some(Scalar::Int),
            ArgType::Float => Some(Scalar::Float),
            _ => self.misused_literal(arg, span),
        }
    }

    fn require_readable(&mut self, local: LocalId, span: Span) -> Option<()> {
        let name = &self.slots[local.0].name;
        let error = match (&self.slots[local.0].state, self.why_summed(local)) {
            (State::Failed, _) => return None,
            _ if self.library.is_none() => {
                error!(span, "`requires` cannot read the return `{name}`")
            }
            (_, Some(reason)) => error!(span, "`{name}` cannot be read, since it {reason}")
                .help("compute the value in a local, and add that to it"),
            (State::Defined(_), _) if self.summed_in_loop.contains(&local) => {
                error!(span, "`{name}` is read inside the loop that adds to it")
                    .help("read it after the loop; for a running total, write a recurrence")
            }
            (State::Assigning | State::Defined(_), _) => return Some(()),
            (State::Awaited, _) => self.read_too_early(name, span),
            (State::Adding(reduction, _), _) => {
                let last = operator(*reduction);
                let error = error!(span, "`{name}` is read before its last `{last}` is done");
                self.outline
                    .last_update(name)
                    .into_iter()
                    .fold(error, |it, last| it.label(last, "added to here"))
            }
        };
        self.errors.fail(error)
    }

    /// Why a return adds up over the batch, if it does.
    pub fn why_summed(&self, local: LocalId) -> Option<&'static str> {
        let signature = &self.header.signature;
        let result = &signature.returns[self.slots[local.0].returned?.0];
        signature.is_summed(result).then_some(match result.like {
            Some(_) => "is a `like` return, which adds up over the batch",
            None => "has no `...`, and so adds up over the batch",
        })
    }

    fn read_too_early(&self, name: &str, span: Span) -> Diagnostic {
        let error = error!(span, "`{name}` is read before it is defined");
        self.outline
            .definition(name)
            .into_iter()
            .fold(error, |it, later| it.label(later, "defined here"))
    }

    fn unknown_name(&self, name: &str, span: Span) -> Diagnostic {
        if self.outline.defines(name) {
            return self.read_too_early(name, span);
        }
        if name == builtin::BATCH_INDEX {
            return error!(span, "`{name}` needs a batch, but no argument has `...`");
        }
        let error = error!(span, "unknown name `{name}`");
        let is_function = builtin::callable_names().any(|function| function == name)
            || self.library.is_some_and(|library| library.positions.contains_key(name));
        let error = match name {
            "e" => error.help("for Euler's number, write `exp(1)`"),
            "π" => error.help("did you mean `pi`?"),
            _ if is_function => {
                return error.help(format!("`{name}` is a function: call it, as in `{name}(...)`"));
            }
            _ if name.chars().count() == 1 => error.help(format!(
                "an index comes from the left of `=`, or from a `for {name} in range(...)`"
            )),
            _ => error,
        };
        let mut known: Vec<_> =
            self.symbols.keys().chain(self.header.names.keys()).map(String::as_str).collect();
        known.sort_unstable();
        error.suggest(
            name,
            known.into_iter().chain(["True", "False", "pi", "inf", "nan", builtin::BATCH_INDEX]),
        )
    }
}
