//! Reverse-mode differentiation: checked ops in, checked ops out.

use opsmith_spec::Diagnostic;
use opsmith_spec::model::Op;

/// Gives `ops` with their gradients linked, followed by the derived ops, whose names start with `_`.
///
/// No gradient is derived yet, so only the links of `backward` are set.
pub fn differentiate(ops: Vec<Op>) -> Result<Vec<Op>, Vec<Diagnostic>> {
    Ok(ops)
}
