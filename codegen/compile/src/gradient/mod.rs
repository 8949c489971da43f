//! Reverse-mode differentiation: checked ops in, checked ops out.
//!
//! [`sweep`] walks the statements backwards, and turns each read into an update of the gradient of
//! what was read. [`adjoint`] turns a local's updates into a definition, [`invert`] solves their
//! subscripts, and [`naming`] gives shared pieces locals of their own. [`lookup`] finds the reads that
//! are better passed on one by one, and [`recurrence`] runs a recurrence's steps the other way.

mod adjoint;
mod invert;
mod ir;
mod lookup;
mod naming;
mod part;
mod piece;
mod recurrence;
mod reductions;
mod signature;
mod slopes;
mod sweep;
mod tidy;

use opsmith_spec::model::Op;
use opsmith_spec::{Diagnostic, print};

use ir::Names;
use naming::{MAX_NODES, TooLarge};

/// Gives `ops` with their gradients linked, followed by the derived ops, whose names start with `_`.
pub fn differentiate(mut ops: Vec<Op>) -> Result<Vec<Op>, Vec<Diagnostic>> {
    let mut names = Names::new(ops.iter().map(|op| op.signature.name.clone()));
    let mut errors = Vec::new();
    let mut next = 0;
    while let Some(op) = ops.get_mut(next) {
        next += 1;
        match derive(op, &mut names) {
            Ok(derived) => ops.extend(derived),
            Err(TooLarge) => errors.push(too_large(op)),
        }
    }
    if errors.is_empty() { Ok(ops) } else { Err(errors) }
}

/// The gradient of `op`, if it needs one to be derived. It is linked to `op`.
fn derive(op: &mut Op, names: &mut Names) -> Result<Option<Op>, TooLarge> {
    let is_wanted = op.signature.grad_order > 0 && op.backward.is_none();
    let Some(formula) = op.formula.as_ref().filter(|_| is_wanted) else { return Ok(None) };
    let Some((signature, link)) = signature::derive(&op.signature, names) else { return Ok(None) };
    let mut program = ir::import(signature, &op.signature, formula);
    naming::name_invariants(&mut program)?;
    sweep::reverse(&mut program, &link, op.span);
    naming::name_repeats(&mut program)?;
    let mut formula = ir::export(&program);
    formula.text = print::formula(&program.signature, &formula);
    op.signature.gradient = Some(link);
    Ok(Some(Op {
        signature: program.signature,
        span: op.span,
        formula: Some(formula),
        kernels: Vec::new(),
        backward: None,
    }))
}

fn too_large(op: &Op) -> Diagnostic {
    let name = &op.signature.name;
    let message = format!(
        "the gradient of `{name}` has a statement of more than {MAX_NODES} expression nodes"
    );
    Diagnostic::error(op.span, message).help("give the op a `backward`, or a lower `grad_order`")
}
