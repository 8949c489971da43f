//! `cast(x, T)`, and the dtypes that a formula can name.

use std::collections::BTreeMap;

use opsmith_signature::{Arg, ArgType, Constant, DType, Element, Signature, TypeVarId};

use super::scope::Symbol;
use super::{Checker, build};
use crate::diagnostic::error;
use crate::habits::usual_dtype;
use crate::model::{Expr, ExprKind, Formula, Op, Prim, Scalar, Span};
use crate::syntax::{self, Argument, Kind, Name};

impl Checker<'_> {
    pub fn cast(&mut self, arguments: &[Argument], span: Span) -> Option<Expr> {
        let [Argument { keyword: None, value }, Argument { keyword: None, value: dtype }] =
            arguments
        else {
            let error = error!(span, "`cast` takes a value and a dtype, by position");
            return self.errors.fail(error.help("write `cast(x, T)` or `cast(x, bfloat16)`"));
        };
        let (value, element) = (self.expr(value), self.dtype(dtype)?);
        if let Some(attribute) = self.literal_attribute(dtype) {
            self.require_present(attribute, dtype.span)?;
        }
        let narrowest = build::scalar(&self.header.signature, element);
        if narrowest == Scalar::Bool {
            let error = error!(dtype.span, "a value cannot be rounded to a bool");
            return self.errors.fail(error.help("compare it, as in `x != 0`"));
        }
        let (operands, ty) = build::widen(vec![value?], narrowest);
        Some(build::apply(Prim::Cast(element), operands, ty, span))
    }

    /// A type variable, a dtype, `float`, or a `dtype` attribute.
    pub fn dtype(&mut self, expr: &syntax::Expr) -> Option<Element> {
        let signature = &self.header.signature;
        let help =
            "name a type variable of this op, a `dtype` attribute, or a dtype such as `bfloat16`";
        let (Kind::Name(name) | Kind::Str(name)) = &expr.kind else {
            return self.errors.fail(error!(expr.span, "expected a dtype").help(help));
        };
        let variables = || signature.type_vars.iter().map(|var| var.name.as_str());
        if let Some(var) = variables().position(|var| var == name) {
            return Some(self.variable(TypeVarId(var)));
        }
        let attribute = signature.args.iter().find_map(|arg| match arg.ty {
            ArgType::DType(var) if arg.name == *name => Some(Element::Var(var)),
            _ => None,
        });
        let fixed = DType::from_name(name).map(Element::Fixed);
        let element = attribute.or(fixed).or((name == "float").then_some(Element::Compute));
        if element.is_none() && !self.header.is_doubtful(name) && !self.has_failed(name) {
            let error = error!(expr.span, "`{name}` is not a dtype").help(help);
            return self.errors.fail(match usual_dtype(name) {
                Some(meant) => error.help(format!("did you mean `{meant}`?")),
                None => error.suggest(name, variables().chain(DType::ALL.map(DType::name))),
            });
        }
        element
    }

    /// What each type variable that `callee` casts to stands for, given what is written for its arguments.
    pub fn callee_dtypes(
        &mut self,
        callee: &Op,
        formula: &Formula,
        given: &[Option<&syntax::Expr>],
        span: Span,
    ) -> Option<Vec<Option<Element>>> {
        let mut dtypes = vec![None; callee.signature.type_vars.len()];
        let mut casts = BTreeMap::new();
        for root in formula.locals.iter().flat_map(|local| local.definition.roots()) {
            root.visit_all(&mut |expr| {
                if let ExprKind::Apply(Prim::Cast(Element::Var(var)), _) = *expr.kind {
                    casts.entry(var).or_insert(expr.span);
                }
            });
        }
        for (var, place) in casts {
            let Some(element) = self.bound_dtype(&callee.signature, var, given) else {
                let (op, name) = (&callee.signature.name, &callee.signature.type_vars[var.0].name);
                let error =
                    error!(span, "`{op}` casts to `{name}`, which this call does not settle");
                let help = format!(
                    "for each argument of type `{name}`, pass an element of a tensor, all of one dtype"
                );
                return self.errors.fail(error.label(place, "cast here").help(help));
            };
            dtypes[var.0] = Some(element);
        }
        Some(dtypes)
    }

    /// The one dtype that the arguments which bind `var` have in the caller.
    fn bound_dtype(
        &mut self,
        callee: &Signature,
        var: TypeVarId,
        given: &[Option<&syntax::Expr>],
    ) -> Option<Element> {
        let dtypes = &callee.type_vars[var.0].dtypes;
        let mut elements = Vec::new();
        for (arg, given) in callee.args.iter().zip(given).filter(|(arg, _)| binds(arg, var)) {
            match (given.map(|it| (it, &it.kind)), arg.default) {
                (None, Some(Constant::Choice(at))) => elements.push(Element::Fixed(dtypes[at])),
                // A number takes no part in promotion.
                (None | Some((_, Kind::None | Kind::Int(_) | Kind::Float(_))), _) => {}
                (Some((given, _)), _) if arg.tensor().is_none() => {
                    elements.push(self.dtype(given)?)
                }
                (Some((_, Kind::Name(text) | Kind::Subscript(Name { text, .. }, _))), _) => {
                    let (Symbol::Arg(own), _) = self.lookup(text)? else { return None };
                    elements.push(self.header.signature.args[own.0].tensor()?.element);
                }
                _ => return None,
            }
        }
        elements.dedup();
        let element = match elements[..] {
            [] => Element::Fixed(callee.type_vars[var.0].unbound_dtype()),
            [element] => element,
            _ => return None,
        };
        let kind = if dtypes[0].is_float() { Scalar::Float } else { Scalar::Int };
        (build::scalar(&self.header.signature, element) == kind).then_some(element)
    }

    /// A variable that only returns have is the same in every call, and a gradient may not have it.
    fn variable(&self, var: TypeVarId) -> Element {
        let signature = &self.header.signature;
        if signature.args.iter().any(|arg| binds(arg, var)) {
            return Element::Var(var);
        }
        Element::Fixed(signature.type_vars[var.0].unbound_dtype())
    }
}

fn binds(arg: &Arg, var: TypeVarId) -> bool {
    arg.ty == ArgType::DType(var) || arg.tensor().is_some_and(|ty| ty.element == Element::Var(var))
}
