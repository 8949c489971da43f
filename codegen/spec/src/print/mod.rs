//! Prints the model in the op language.

mod code;
mod expr;
mod names;
mod signature;
mod statement;
mod values;
mod yaml;

pub(crate) use signature::tensor_type;
pub use signature::{arg_type, return_type, rule};

use opsmith_signature::Signature;

use crate::limits::with_deep_stack;
use crate::model::{Formula, Op};
use expr::Printer;

/// The op as one item of a YAML list, which checks back to an equivalent op.
///
/// Inlined calls are written out, so the text of a very deep op can be past the limit on nesting.
pub fn op(op: &Op) -> String {
    yaml::op(op)
}

/// The statements of a formula, with a line break after each.
pub fn formula(signature: &Signature, formula: &Formula) -> String {
    with_deep_stack(|| Printer::new(signature, formula).statements())
}
