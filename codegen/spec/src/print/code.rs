//! Pieces of Python, joined with no more parentheses than they need.

use opsmith_signature::Comparison;

use crate::builtin::{CAST, FUNCTIONS, UNIFORM};
use crate::model::Prim;
use crate::syntax::{ARITHMETIC, COMPARISONS, Precedence};

pub struct Code {
    pub text: String,
    precedence: Precedence,
}

impl Code {
    pub fn atom(text: impl Into<String>) -> Self {
        Self { text: text.into(), precedence: Precedence::Atom }
    }

    /// The text, for a place that takes nothing looser than `loosest`.
    pub fn at(self, loosest: Precedence) -> String {
        if self.precedence < loosest { format!("({})", self.text) } else { self.text }
    }

    pub fn boolean(value: bool) -> Self {
        Self::atom(if value { "True" } else { "False" })
    }

    pub fn int(value: i64) -> Self {
        let digits = Self::atom(value.unsigned_abs().to_string());
        if value < 0 { Self::apply(Prim::Neg, vec![digits]) } else { digits }
    }

    /// `is_hidden` says whether one of the user's names hides a built-in constant.
    pub fn float(value: f64, is_hidden: impl Fn(&str) -> bool) -> Self {
        let named =
            |name: &str, spelled: &str| Self::atom(if is_hidden(name) { spelled } else { name });
        if value.is_nan() {
            named("nan", "(0.0 / 0.0)")
        } else if value.is_sign_negative() {
            Self::apply(Prim::Neg, vec![Self::float(-value, is_hidden)])
        } else if value.is_infinite() {
            named("inf", "1e999")
        } else if value == std::f64::consts::PI {
            named("pi", &value.to_string())
        } else {
            Self::atom(format!("{value:?}"))
        }
    }

    /// The dtype of a cast is its last operand.
    pub fn apply(prim: Prim, mut operands: Vec<Self>) -> Self {
        if let Some(&(symbol, _, own, right)) =
            ARITHMETIC.iter().find(|operator| operator.1 == prim)
        {
            let left = if prim == Prim::Pow { Precedence::Atom } else { own };
            return Self::infix(operands, symbol, [left, own, right]);
        }
        match prim {
            Prim::Neg => Self::prefix("-", operands.remove(0), Precedence::Sign),
            Prim::Not => Self::prefix("not ", operands.remove(0), Precedence::Not),
            Prim::Compare(comparison) => Self::compare(comparison, operands),
            Prim::Uniform => Self::atom(format!("{UNIFORM}({})", list(operands))),
            Prim::Cast(_) => Self::atom(format!("{CAST}({})", list(operands))),
            _ => {
                let function = FUNCTIONS.iter().find(|function| function.prim == prim);
                Self::atom(format!(
                    "{}({})",
                    function.expect("any other prim is a function").name,
                    list(operands)
                ))
            }
        }
    }

    pub fn compare(comparison: Comparison, operands: Vec<Self>) -> Self {
        let (symbol, _) =
            COMPARISONS.iter().find(|it| it.1 == comparison).expect("each has a symbol");
        Self::infix(operands, symbol, [Precedence::Sum, Precedence::Comparison, Precedence::Sum])
    }

    pub fn is_none(name: &str, holds: bool) -> Self {
        let text = format!("{name} is {}None", if holds { "" } else { "not " });
        Self { text, precedence: Precedence::Comparison }
    }

    pub fn is_choice(name: &str, choice: &str, holds: bool) -> Self {
        let comparison = if holds { Comparison::Equal } else { Comparison::NotEqual };
        Self::compare(comparison, vec![Self::atom(name), Self::atom(quoted(choice))])
    }

    pub fn and(left: Self, right: Self) -> Self {
        Self::infix(vec![left, right], "and", [Precedence::And, Precedence::And, Precedence::Not])
    }

    pub fn or(left: Self, right: Self) -> Self {
        Self::infix(vec![left, right], "or", [Precedence::Or, Precedence::Or, Precedence::And])
    }

    pub fn conditional(condition: Self, then: Self, otherwise: Self) -> Self {
        let text = format!(
            "{} if {} else {}",
            then.at(Precedence::Or),
            condition.at(Precedence::Or),
            otherwise.text
        );
        Self { text, precedence: Precedence::Conditional }
    }

    fn prefix(symbol: &str, operand: Self, precedence: Precedence) -> Self {
        Self { text: format!("{symbol}{}", operand.at(precedence)), precedence }
    }

    fn infix(
        operands: Vec<Self>,
        symbol: &str,
        [left, precedence, right]: [Precedence; 3],
    ) -> Self {
        let sides: Vec<_> = operands
            .into_iter()
            .zip([left, right])
            .map(|(side, loosest)| side.at(loosest))
            .collect();
        Self { text: sides.join(&format!(" {symbol} ")), precedence }
    }
}

pub fn list(items: impl IntoIterator<Item = Code>) -> String {
    items.into_iter().map(|item| item.text).collect::<Vec<_>>().join(", ")
}

/// A string in double quotes, which Python and YAML read alike.
pub fn quoted(text: &str) -> String {
    let mut quoted = String::from('"');
    for c in text.chars() {
        match c {
            '"' | '\\' => quoted.extend(['\\', c]),
            '\n' => quoted.push_str("\\n"),
            _ if is_unprintable(c) => quoted.push_str(&format!("\\u{:04x}", c as u32)),
            _ => quoted.push(c),
        }
    }
    quoted + "\""
}

pub fn is_unprintable(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}
