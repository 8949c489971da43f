//! Puts axes, and the values of the names in them, into words for errors.

use opsmith_signature::{ArgId, ArgType, Rule, RuleOp, SizeId};

use super::rules::Stuck;
use super::sizes::UNKNOWN;
use super::{Call, Value};
use crate::error::list;

#[derive(Clone, Copy, PartialEq)]
enum Name {
    Size(SizeId),
    Arg(ArgId),
}

/// How tightly an expression holds together.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Level {
    Sum,
    Product,
    Atom,
}

impl Call<'_> {
    /// An argument's declared axes, as in `[..., 2 * h]`.
    pub(super) fn show_axes(&self, arg: ArgId) -> String {
        let batched = self.op.signature.args[arg.0].tensor().is_some_and(|ty| ty.batched);
        let core = self.axes(arg).iter().map(|rule| self.show(rule));
        let axes: Vec<String> = batched.then(|| "...".to_owned()).into_iter().chain(core).collect();
        if axes.is_empty() { "[()]".to_owned() } else { format!("[{}]", axes.join(", ")) }
    }

    /// An axis as its spec has it.
    pub(super) fn show(&self, axis: &Rule) -> String {
        self.show_operand(axis, Level::Sum)
    }

    fn show_operand(&self, axis: &Rule, least: Level) -> String {
        let infix = |left, symbol, right, level, right_level| {
            let (left, right) =
                (self.show_operand(left, level), self.show_operand(right, right_level));
            if level < least {
                format!("({left} {symbol} {right})")
            } else {
                format!("{left} {symbol} {right}")
            }
        };
        let sum = |left, symbol, right| infix(left, symbol, right, Level::Sum, Level::Product);
        let product = |left, symbol, right| infix(left, symbol, right, Level::Product, Level::Atom);
        match axis {
            Rule::Int(value) => value.to_string(),
            Rule::Size(size) => self.op.signature.sizes[size.0].clone(),
            Rule::Attr(arg) => self.name(*arg).to_owned(),
            Rule::Neg(operand) => format!("-{}", self.show_operand(operand, Level::Atom)),
            Rule::Binary(RuleOp::Add, a, b) => sum(a, "+", b),
            Rule::Binary(RuleOp::Sub, a, b) => sum(a, "-", b),
            Rule::Binary(RuleOp::Mul, a, b) => product(a, "*", b),
            Rule::Binary(RuleOp::FloorDiv, a, b) => product(a, "//", b),
            Rule::Binary(RuleOp::Mod, a, b) => product(a, "%", b),
            Rule::Binary(RuleOp::Min, a, b) => format!("min({}, {})", self.show(a), self.show(b)),
            Rule::Binary(RuleOp::Max, a, b) => format!("max({}, {})", self.show(a), self.show(b)),
            // Only conditions have the other forms, and they carry their own text.
            other => format!("{other:?}"),
        }
    }

    /// What is known of the names in a rule, as in `size is 9 and n is 4 (from x, axis 1)`.
    pub(super) fn show_names(&self, rule: &Rule) -> String {
        list(names(rule).into_iter().filter_map(|name| self.show_value(name)), "and")
    }

    /// [`Self::show_names`] as a clause to append, or nothing.
    pub(super) fn show_since(&self, rule: &Rule) -> String {
        match self.show_names(rule) {
            facts if facts.is_empty() => facts,
            facts => format!(", since {facts}"),
        }
    }

    /// A clause to append, which says why a rule has no value.
    pub(super) fn show_stuck(&self, rule: &Rule, stuck: Stuck) -> String {
        let unsolved = names(rule).into_iter().find_map(|name| match name {
            Name::Size(size) if self.sizes[size.0] == UNKNOWN => {
                Some(&self.op.signature.sizes[size.0])
            }
            _ => None,
        });
        let problem = match (stuck, unsolved) {
            (Stuck::Overflow, _) => "overflows".to_owned(),
            (Stuck::ZeroDivision, _) => "divides by zero".to_owned(),
            (Stuck::Unknown, Some(name)) => format!("leaves {name} with no single value"),
            (Stuck::Unknown, None) => "has no value".to_owned(),
        };
        format!(", which {problem}{}", self.show_since(rule))
    }

    fn show_value(&self, name: Name) -> Option<String> {
        let signature = &self.op.signature;
        match name {
            Name::Size(size) => {
                let value = self.sizes[size.0];
                let source = signature.solve.iter().find(|step| {
                    step.size == size
                        && matches!(self.solve(step), Ok(Some(found)) if found == value)
                })?;
                let (axis, _) = self.core_axis(source.arg, source.axis)?;
                let (name, arg) = (&signature.sizes[size.0], self.name(source.arg));
                Some(format!("{name} is {value} (from {arg}, axis {axis})"))
            }
            Name::Arg(arg) => {
                let value = match (self.args[arg.0], &signature.args[arg.0].ty) {
                    (Value::None, _) => "None".to_owned(),
                    (Value::Int(value), _) => value.to_string(),
                    (Value::Float(value), _) => format!("{value:?}"),
                    (Value::Bool(value), _) => if value { "True" } else { "False" }.to_owned(),
                    (Value::Choice(choice), ArgType::Literal(texts)) => {
                        format!("{:?}", texts[choice])
                    }
                    (Value::Choice(choice), ArgType::DType(var)) => {
                        signature.type_vars[var.0].dtypes[choice].name().to_owned()
                    }
                    _ => "given".to_owned(),
                };
                Some(format!("{} is {value}", self.name(arg)))
            }
        }
    }
}

/// The names in a rule, each once, from the left.
fn names(rule: &Rule) -> Vec<Name> {
    let mut found = Vec::new();
    let mut pending = vec![rule];
    while let Some(rule) = pending.pop() {
        let mut note = |name| found.extend((!found.contains(&name)).then_some(name));
        match rule {
            Rule::Bool(_) | Rule::Int(_) | Rule::FloatBits(_) => {}
            Rule::Size(size) => note(Name::Size(*size)),
            Rule::Attr(arg) | Rule::IsNone(arg) | Rule::IsChoice(arg, _) => note(Name::Arg(*arg)),
            Rule::Neg(operand) | Rule::Not(operand) => pending.push(operand),
            Rule::Binary(_, a, b) | Rule::Compare(_, a, b) => pending.extend([&**b, a]),
            Rule::If(condition, a, b) => pending.extend([&**b, condition, a]),
        }
    }
    found
}
