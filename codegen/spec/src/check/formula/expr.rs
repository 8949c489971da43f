//! Literals and operators.

use opsmith_signature::{Arg, ArgId, ArgType, Comparison};

use super::Checker;
use super::build::{self, a_value_of};
use super::scope::Symbol;
use crate::builtin;
use crate::check::axis::int64;
use crate::diagnostic::{all, error, nearest};
use crate::model::{Expr, ExprKind, Prim, Scalar, Span};
use crate::syntax::{self, Kind};

impl Checker<'_> {
    pub fn expr(&mut self, expr: &syntax::Expr) -> Option<Expr> {
        use Prim::{BitAnd, BitOr, BitXor, ShiftLeft, ShiftRight};
        let span = expr.span;
        match &expr.kind {
            Kind::Bool(value) => Some(build::boolean(*value, span)),
            Kind::Int(value) => Some(build::int(int64(*value, span, self.errors)?, span)),
            Kind::Float(value) => Some(build::float(*value, span)),
            Kind::Name(name) => self.read(name, span, &[], span),
            Kind::Subscript(name, subscripts) => self.read(&name.text, name.span, subscripts, span),
            Kind::Plus(operand) => self.number(operand),
            Kind::Minus(operand) => Some(negate(self.number(operand)?, span)),
            Kind::Not(operand) => Some(build::not(self.condition(operand)?, span)),
            Kind::Invert(operand) => {
                let operands = vec![self.bits(operand, "~")?, build::int(-1, span)];
                let (operands, ty) = build::widen(operands, Scalar::Int);
                Some(build::apply(Prim::BitXor, operands, ty, span))
            }
            Kind::Arithmetic(
                prim @ (BitAnd | BitOr | BitXor | ShiftLeft | ShiftRight),
                left,
                right,
            ) => self.bitwise(*prim, left, right, span),
            Kind::Arithmetic(prim, left, right) => self.arithmetic(*prim, left, right, span),
            Kind::And(left, right) => self.junction(left, right, true, span),
            Kind::Or(left, right) => self.junction(left, right, false, span),
            Kind::Compare(first, rest) => self.comparisons(first, rest, span),
            Kind::IsNone(operand) => self.is_none(operand, span),
            Kind::If { condition, then, otherwise } => {
                let condition = self.condition(condition);
                let then = self.given(&condition, true, |checker| checker.expr(then));
                let otherwise = self.given(&condition, false, |checker| checker.expr(otherwise));
                Some(build::select(condition?, then?, otherwise?, span))
            }
            Kind::Call(name, arguments) => self.call(name, arguments, span),
            Kind::Reduce(name, term, clauses) => self.reduce(name, term, clauses, span),
            Kind::Str(_) | Kind::None | Kind::Ellipsis | Kind::Tuple(_) => self.not_a_value(expr),
        }
    }

    pub fn condition(&mut self, expr: &syntax::Expr) -> Option<Expr> {
        let condition = self.expr(expr)?;
        if condition.ty != Scalar::Bool {
            let error = error!(
                expr.span,
                "a condition must be a bool, but this is {}",
                a_value_of(condition.ty)
            );
            return self.errors.fail(error.help("compare it, as in `x != 0`"));
        }
        Some(condition)
    }

    /// `role` names what the expression is for.
    pub fn integer(&mut self, expr: &syntax::Expr, role: &str) -> Option<Expr> {
        let value = self.number(expr)?;
        if value.ty == Scalar::Float {
            let error = error!(expr.span, "{role} must be an int, but this is a float");
            return self.errors.fail(error.help("divide with `//`, or truncate with `int(...)`"));
        }
        Some(value)
    }

    /// `value` as a `ty`, which must be no narrower. `holder` names where it goes.
    pub fn store(&mut self, value: Expr, ty: Scalar, holder: &str) -> Option<Expr> {
        if value.ty <= ty {
            return Some(build::convert(value, ty));
        }
        let error = error!(
            value.span,
            "`{holder}` holds {}, but this is {}",
            a_value_of(ty),
            a_value_of(value.ty)
        );
        self.errors.fail(error.help(match ty {
            Scalar::Bool => "compare it, as in `x != 0`",
            _ => "write `int(...)` to truncate, or `int(round(...))` to round",
        }))
    }

    /// An int or a float. A bool counts as 0 or 1.
    fn number(&mut self, expr: &syntax::Expr) -> Option<Expr> {
        let value = self.expr(expr)?;
        let ty = value.ty.max(Scalar::Int);
        Some(build::convert(value, ty))
    }

    fn arithmetic(
        &mut self,
        prim: Prim,
        left: &syntax::Expr,
        right: &syntax::Expr,
        span: Span,
    ) -> Option<Expr> {
        let gives_float =
            prim == Prim::Div || (prim == Prim::Pow && matches!(right.kind, Kind::Int(..0)));
        let operands = match prim {
            Prim::Add | Prim::Sub | Prim::Mul => self.wrapping_operands(left, right, Self::expr),
            _ => all([left, right].into_iter().map(|operand| self.expr(operand))),
        };
        let (operands, ty) =
            build::widen(operands?, if gives_float { Scalar::Float } else { Scalar::Int });
        Some(build::apply(prim, operands, ty, span))
    }

    /// As in Python, `&`, `|` and `^` of two bools give a bool.
    fn bitwise(
        &mut self,
        prim: Prim,
        left: &syntax::Expr,
        right: &syntax::Expr,
        span: Span,
    ) -> Option<Expr> {
        let (symbol, ..) = syntax::ARITHMETIC.iter().find(|operator| operator.1 == prim)?;
        let is_shift = matches!(prim, Prim::ShiftLeft | Prim::ShiftRight);
        let operands = match is_shift {
            true => all([left, right].into_iter().map(|operand| self.bits(operand, symbol))),
            false => self.wrapping_operands(left, right, |this, it| this.bits(it, symbol)),
        }?;
        let gives_bool = !is_shift && operands.iter().all(|operand| operand.ty == Scalar::Bool);
        let (operands, ty) = build::widen(operands, Scalar::Int);
        let result = build::apply(prim, operands, ty, span);
        if !gives_bool {
            return Some(result);
        }
        let operands = vec![result, build::int(0, span)];
        Some(build::apply(Prim::Compare(Comparison::NotEqual), operands, Scalar::Bool, span))
    }

    /// The operands of an operator whose low 64 bits depend only on theirs. So beside an int, a literal
    /// may take all 64, as the constants of hashes do.
    fn wrapping_operands(
        &mut self,
        left: &syntax::Expr,
        right: &syntax::Expr,
        check: impl Fn(&mut Self, &syntax::Expr) -> Option<Expr>,
    ) -> Option<Vec<Expr>> {
        let sides = [left, right];
        let checked = sides.map(|side| match side.kind {
            Kind::Int(value) if u64::try_from(value).is_ok() => {
                Some(build::int(value as i64, side.span))
            }
            _ => check(self, side),
        });
        let operands = all(checked.into_iter())?;
        if operands.iter().any(|operand| operand.ty == Scalar::Float) {
            for side in sides {
                if let Kind::Int(value) = side.kind {
                    int64(value, side.span, self.errors)?;
                }
            }
        }
        Some(operands)
    }

    /// An operand of the bitwise operator `symbol`.
    fn bits(&mut self, expr: &syntax::Expr, symbol: &str) -> Option<Expr> {
        let value = self.expr(expr)?;
        if value.ty != Scalar::Float {
            return Some(value);
        }
        let error = error!(expr.span, "`{symbol}` takes integers, but this is a float");
        self.errors.fail(error.help(match symbol {
            "^" => "for a power, write `**`",
            "&" => "truncate it with `int(...)`; to join conditions, write `and`",
            "|" => "truncate it with `int(...)`; to join conditions, write `or`",
            "~" => "to negate a condition, write `not`",
            _ => "to scale a float, multiply it by `2.0 ** k`",
        }))
    }

    /// `and` if the right side is read when the left one is true, and else `or`.
    fn junction(
        &mut self,
        left: &syntax::Expr,
        right: &syntax::Expr,
        read_when: bool,
        span: Span,
    ) -> Option<Expr> {
        let left = self.condition(left);
        let right = self.given(&left, read_when, |checker| checker.condition(right))?;
        let settled = build::boolean(!read_when, span);
        let (then, otherwise) = if read_when { (right, settled) } else { (settled, right) };
        Some(build::select(left?, then, otherwise, span))
    }

    fn comparisons(
        &mut self,
        first: &syntax::Expr,
        rest: &[(Comparison, syntax::Expr)],
        span: Span,
    ) -> Option<Expr> {
        if let [(comparison, second)] = rest {
            for (attribute, string) in [(first, second), (second, first)] {
                if let Some(arg) = self.literal_attribute(attribute) {
                    return self.is_choice(arg, *comparison, string, span);
                }
                if let Kind::None = string.kind {
                    return self.not_a_value(string);
                }
                if let Kind::Str(_) = string.kind {
                    return self.expr(attribute).and_then(|_| self.not_a_value(string));
                }
            }
        }
        let mut left = self.expr(first);
        let mut chain: Option<Expr> = None;
        for (at, (comparison, right)) in rest.iter().enumerate() {
            let right = match at {
                0 => self.expr(right),
                _ => self.given(&chain, true, |checker| checker.expr(right)),
            };
            let link = left.zip(right.clone()).map(|(left, right)| {
                let (operands, _) = build::widen(vec![left, right], Scalar::Int);
                build::apply(Prim::Compare(*comparison), operands, Scalar::Bool, span)
            });
            chain = match at {
                0 => link,
                _ => chain
                    .zip(link)
                    .map(|(a, b)| build::select(a, b, build::boolean(false, span), span)),
            };
            left = right;
        }
        // The middle operands are used twice, so nested chains double in size at each level.
        chain.filter(|chain| rest.len() == 1 || self.measure(chain, span).is_some())
    }

    /// The argument, if `expr` names a `Literal` or `dtype` attribute.
    pub fn literal_attribute(&self, expr: &syntax::Expr) -> Option<ArgId> {
        let (Symbol::Arg(arg), _) = self.lookup(expr.name()?)? else { return None };
        matches!(self.header.signature.args[arg.0].ty, ArgType::Literal(_) | ArgType::DType(_))
            .then_some(arg)
    }

    fn is_choice(
        &mut self,
        arg: ArgId,
        comparison: Comparison,
        other: &syntax::Expr,
        span: Span,
    ) -> Option<Expr> {
        let declared = &self.header.signature.args[arg.0];
        let (Kind::Str(string), Comparison::Equal | Comparison::NotEqual) =
            (&other.kind, comparison)
        else {
            return match other.kind {
                Kind::None => self.not_a_value(other),
                _ => self.misused_literal(arg, span),
            };
        };
        let choices: Vec<_> = self.header.signature.choices(declared).collect();
        let position = self.choice(&declared.name, &choices, string, other.span);
        self.require_present(arg, span)?;
        let test = Expr::new(ExprKind::IsChoice(arg, position?), Scalar::Bool, span);
        Some(if comparison == Comparison::Equal { test } else { build::not(test, span) })
    }

    /// The position of `string` among the `choices` of the attribute `name`.
    pub fn choice(
        &mut self,
        name: &str,
        choices: &[&str],
        string: &str,
        span: Span,
    ) -> Option<usize> {
        choices.iter().position(|choice| *choice == string).or_else(|| {
            let help = match nearest(string, choices.iter().copied()) {
                Some(meant) => format!("did you mean {meant:?}?"),
                None => format!("it is one of {choices:?}"),
            };
            self.errors.fail(error!(span, "`{name}` is never {string:?}").help(help))
        })
    }

    pub fn misused_literal<T>(&mut self, arg: ArgId, span: Span) -> Option<T> {
        let Arg { name, ty, .. } = &self.header.signature.args[arg.0];
        if let ArgType::DType(_) = ty {
            let error = error!(span, "`{name}` is a dtype, so it is not a value");
            let help = format!("round to it with `cast(x, {name})`, or test `{name} == \"...\"`");
            return self.errors.fail(error.help(help));
        }
        let error = error!(
            span,
            "`{name}` is a `Literal`, so it can only be compared with one of its strings"
        );
        self.errors.fail(error.help(format!("write `{name} == \"...\"` or `{name} != \"...\"`")))
    }

    fn is_none(&mut self, operand: &syntax::Expr, span: Span) -> Option<Expr> {
        let error = match operand.name().map(|name| (name, self.lookup(name))) {
            Some((_, Some((Symbol::Arg(arg), _))))
                if self.header.signature.args[arg.0].optional =>
            {
                return Some(Expr::new(ExprKind::IsNone(arg), Scalar::Bool, span));
            }
            Some((name, Some((Symbol::Arg(_), declared)))) => {
                error!(span, "`{name}` is never None")
                    .label(declared, "declared here")
                    .help("to make it optional, end its type with `| None = None`")
            }
            Some((_, None | Some((Symbol::Failed, _)))) => {
                return self.expr(operand).and_then(|_| self.never_none(span));
            }
            _ => return self.never_none(span),
        };
        self.errors.fail(error)
    }

    fn never_none(&mut self, span: Span) -> Option<Expr> {
        self.errors.fail(error!(
            span,
            "only an optional argument, by its bare name, can be tested for None"
        ))
    }

    fn not_a_value(&mut self, expr: &syntax::Expr) -> Option<Expr> {
        let span = expr.span;
        self.errors.fail(match expr.kind {
            Kind::Str(ref string) => {
                let error =
                    error!(span, "a string can only be compared with a `Literal` attribute");
                match builtin::constant(string.trim_start_matches(['-', '+'])) {
                    Some(_) => error.help(format!("write `{string}`, with no quotes")),
                    None => error,
                }
            }
            Kind::None => error!(span, "None is not a value")
                .help("test for it with `is None` or `is not None`"),
            Kind::Ellipsis => error!(span, "a formula has no `...`").help(
                "it speaks of one batch element, so subscripts name only the axes after `...`",
            ),
            _ => error!(span, "the language has no tuples"),
        })
    }
}

fn negate(operand: Expr, span: Span) -> Expr {
    let ty = operand.ty;
    build::apply(Prim::Neg, vec![operand], ty, span)
}
