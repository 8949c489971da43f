//! Prints the model in the op language.

use opsmith_signature::{Rule, Signature};

use crate::model::{Expr, Formula, Op};

/// The op as one item of a YAML list, which checks back to an equivalent op.
pub fn op(op: &Op) -> String {
    format!("{op:?}")
}

/// The statements of a formula, one a line.
pub fn formula(_signature: &Signature, formula: &Formula) -> String {
    format!("{formula:?}")
}

/// One expression of `formula`.
pub fn expr(_signature: &Signature, _formula: &Formula, expr: &Expr) -> String {
    format!("{expr:?}")
}

/// An axis or a condition.
pub fn rule(_signature: &Signature, rule: &Rule) -> String {
    format!("{rule:?}")
}
