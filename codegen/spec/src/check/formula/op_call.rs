//! Calls of the library's own ops, and how their arguments are matched.

use opsmith_signature::{Arg, ArgType, Constant, Element};

use super::inline::Inliner;
use super::scope::Symbol;
use super::{Checker, build};
use crate::builtin;
use crate::check::Checked;
use crate::diagnostic::{all, counted, error, listed};
use crate::model::{Expr, ExprKind, Op, Prim, Scalar, Span};
use crate::syntax::{self, Argument, Kind, Name};

/// What the callee's names mean in the caller.
pub struct Call {
    pub bindings: Vec<Binding>,
    /// The dtype of each type variable that the callee casts to.
    pub dtypes: Vec<Option<Element>>,
    /// Whether the caller has a batch.
    pub is_batched: bool,
}

/// One argument of the callee, in the caller's terms.
pub struct Binding {
    pub is_none: Expr,
    /// Never read where it is None, or is a `Literal`.
    pub value: Expr,
    /// Whether a `Literal` holds each of its strings.
    pub choices: Vec<Expr>,
}

impl Checker<'_> {
    pub fn inline(
        &mut self,
        callee: &Checked,
        name: &Name,
        arguments: &[Argument],
        span: Span,
    ) -> Option<Expr> {
        let op = &callee.op;
        let formula = match (&op.formula, obstacle(op)) {
            (Some(formula), None) => formula,
            (_, obstacle) => {
                let reason = obstacle.unwrap_or("has no formula");
                let error =
                    error!(name.span, "`{}` cannot be called, since it {reason}", name.text);
                let help = match builtin::callable_names().any(|it| it == name.text) {
                    true => {
                        "this op hides the built-in function of the same name, so rename the op"
                    }
                    false => {
                        "a formula can call an op that has a formula, one return, no core axes, and no `backward` or `requires`"
                    }
                };
                return self.errors.fail(error.label(op.span, "defined here").help(help));
            }
        };
        let given = self.match_arguments(op, arguments, span)?;
        let bindings = all(op
            .signature
            .args
            .iter()
            .zip(&given)
            .map(|(arg, given)| self.binding(op, arg, *given, span)))?;
        let dtypes = self.callee_dtypes(op, formula, &given, span)?;
        let call = Call { bindings, dtypes, is_batched: self.header.signature.is_batched() };
        self.count_inlined(callee.nodes, span)?;
        let value = Expr { span, ..Inliner::run(self, formula, call, name)? };
        let is_constant = op.signature.grad_order == 0 && value.ty == Scalar::Float;
        Some(if is_constant {
            build::apply(Prim::StopGradient, vec![value], Scalar::Float, span)
        } else {
            value
        })
    }

    /// What is written for each of the op's arguments, if anything.
    fn match_arguments<'e>(
        &mut self,
        op: &Op,
        arguments: &'e [Argument],
        span: Span,
    ) -> Option<Vec<Option<&'e syntax::Expr>>> {
        let (name, args) = (&op.signature.name, &op.signature.args);
        let mut given = vec![None; args.len()];
        for (at, Argument { keyword, value }) in arguments.iter().enumerate() {
            let position = match keyword {
                None if at < args.len() => at,
                None => {
                    let wanted = counted(args.len(), "argument", "arguments");
                    return self.errors.fail(error!(
                        span,
                        "`{name}` takes {wanted}, but is given {}",
                        arguments.len()
                    ));
                }
                Some(keyword) => {
                    args.iter().position(|arg| arg.name == keyword.text).or_else(|| {
                        let error =
                            error!(keyword.span, "`{name}` has no argument `{}`", keyword.text);
                        self.errors.fail(
                            error.suggest(&keyword.text, args.iter().map(|arg| arg.name.as_str())),
                        )
                    })?
                }
            };
            if given[position].replace(value).is_some() {
                return self
                    .errors
                    .fail(error!(value.span, "`{}` is given twice", args[position].name));
            }
        }
        let missing =
            args.iter().zip(&given).filter(|(arg, given)| given.is_none() && arg.default.is_none());
        let missing: Vec<_> = missing.map(|(arg, _)| arg.name.as_str()).collect();
        if !missing.is_empty() {
            return self.errors.fail(error!(
                span,
                "this call of `{name}` lacks {}",
                listed(missing, "and")
            ));
        }
        Some(given)
    }

    fn binding(
        &mut self,
        op: &Op,
        arg: &Arg,
        given: Option<&syntax::Expr>,
        span: Span,
    ) -> Option<Binding> {
        let ty = match &arg.ty {
            ArgType::Tensor(tensor) => build::scalar(&op.signature, tensor.element),
            ArgType::Float => Scalar::Float,
            ArgType::Int => Scalar::Int,
            ArgType::Bool | ArgType::Literal(_) | ArgType::DType(_) => Scalar::Bool,
        };
        let choices: Vec<_> = op.signature.choices(arg).collect();
        let constant = |value| constant(value, choices.len(), ty, span);
        let Some(given) = given else { return Some(constant(arg.default?)) };
        match (&given.kind, &arg.ty) {
            (Kind::None, _) if arg.optional => {
                return Some(constant(Constant::None));
            }
            (Kind::None, _) => {
                return self.errors.fail(error!(given.span, "`{}` cannot be None", arg.name));
            }
            (Kind::Str(string), ArgType::Literal(_)) => {
                let choice = self.choice(&arg.name, &choices, string, given.span)?;
                return Some(constant(Constant::Choice(choice)));
            }
            (_, ArgType::DType(_)) if self.literal_attribute(given).is_none() => {
                let Element::Fixed(dtype) = self.dtype(given)? else {
                    let error = error!(
                        given.span,
                        "`{}` takes a dtype by its name, or a `dtype` attribute", arg.name
                    );
                    return self.errors.fail(error);
                };
                let choice = self.choice(&arg.name, &choices, dtype.name(), given.span)?;
                return Some(constant(Constant::Choice(choice)));
            }
            _ => {}
        }
        // An optional argument may be handed on unguarded, since the callee guards its reads.
        let is_none = match given.name().and_then(|name| self.lookup(name)) {
            Some((Symbol::Arg(own), _))
                if arg.optional && self.header.signature.args[own.0].optional =>
            {
                Expr::new(ExprKind::IsNone(own), Scalar::Bool, given.span)
            }
            _ => build::boolean(false, given.span),
        };
        let (value, tests) =
            self.given(&Some(is_none.clone()), false, |checker| match &arg.ty {
                ArgType::Literal(_) | ArgType::DType(_) => {
                    Some((build::zero(ty, span), checker.choices(arg, &choices, given)?))
                }
                _ => {
                    let value = checker.expr(given)?;
                    Some((build::named(checker.store(value, ty, &arg.name)?, None), Vec::new()))
                }
            })?;
        Some(Binding { is_none, value, choices: tests })
    }

    /// The tests for each of `choices`, where `given` is a `Literal` attribute of the caller.
    fn choices(&mut self, arg: &Arg, choices: &[&str], given: &syntax::Expr) -> Option<Vec<Expr>> {
        let Some(own) = self.literal_attribute(given) else {
            let is_failed = given.name().is_some_and(|name| self.has_failed(name));
            let error = error!(
                given.span,
                "`{}` takes one of its strings, or a `Literal` attribute", arg.name
            );
            return if is_failed { None } else { self.errors.fail(error) };
        };
        self.require_present(own, given.span)?;
        let signature = &self.header.signature;
        let mut tests = vec![build::boolean(false, given.span); choices.len()];
        for (at, string) in signature.choices(&signature.args[own.0]).enumerate() {
            let position = self.choice(&arg.name, choices, string, given.span)?;
            tests[position] = Expr::new(ExprKind::IsChoice(own, at), Scalar::Bool, given.span);
        }
        Some(tests)
    }
}

/// Why a formula cannot call `op`.
fn obstacle(op: &Op) -> Option<&'static str> {
    let signature = &op.signature;
    let [result] = &signature.returns[..] else { return Some("has several returns") };
    let mut tensors = signature.args.iter().filter_map(Arg::tensor).chain([&result.ty]);
    if tensors.any(|ty| !ty.axes.is_empty()) {
        Some("has core axes")
    } else if signature.is_summed(result) {
        Some("adds up over the batch")
    } else if result.condition.is_some() {
        Some("may return None")
    } else if op.backward.is_some() {
        Some("has a `backward`")
    } else {
        (!signature.requires.is_empty()).then_some("has `requires`")
    }
}

fn constant(constant: Constant, choices: usize, ty: Scalar, span: Span) -> Binding {
    let value = match constant {
        Constant::Bool(value) => build::boolean(value, span),
        Constant::Int(value) => build::int(value, span),
        Constant::FloatBits(bits) => build::float(f64::from_bits(bits), span),
        Constant::None | Constant::Choice(_) => build::zero(ty, span),
    };
    let choices =
        (0..choices).map(|at| build::boolean(constant == Constant::Choice(at), span)).collect();
    Binding { is_none: build::boolean(constant == Constant::None, span), value, choices }
}
