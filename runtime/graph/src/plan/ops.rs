//! Finds the ops that nodes name.

use std::sync::OnceLock;

use opsmith_core::{Library, Op};
use opsmith_rows::RowKernel;
use opsmith_signature::{Return, TensorType};

use crate::Result;
use crate::error::fail;

/// An op of `op-defs/prims/`.
pub(crate) fn prim(name: &str) -> Result<&'static Op> {
    static PRIMS: OnceLock<&Library> = OnceLock::new();
    let prims = PRIMS.get_or_init(|| {
        // SAFETY: the table is generated code, built with this crate.
        unsafe { Library::from_table(opsmith_prims::library()) }.expect("it has this ABI's version")
    });
    prims.op(name).or_else(|_| fail!(Value, "there is no prim named {name:?}"))
}

pub(super) fn row_kernel(prim: &str) -> Option<&'static RowKernel> {
    opsmith_prims::ROW_KERNELS.iter().find(|entry| entry.0 == prim).map(|entry| entry.1)
}

pub(super) fn find(
    libraries: &[(&str, &'static Library)],
    library: &str,
    name: &str,
    fingerprint: &str,
) -> Result<&'static Op> {
    let mut named = libraries.iter().filter(|given| given.0 == library).peekable();
    if named.peek().is_none() {
        fail!(Import, "the graph calls {name} of the op library {library:?}, which was not given");
    }
    let ops: Vec<_> = named.filter_map(|given| given.1.op(name).ok()).collect();
    match (ops.iter().find(|op| op.fingerprint() == fingerprint), ops.first()) {
        (Some(op), _) if op.signature().unified => Ok(op),
        (Some(_), _) => fail!(Value, "{name} has `unified: false`, so it cannot be a node"),
        (None, Some(op)) => fail!(
            Import,
            "{name} of the op library {library:?} has changed since the graph was made: its \
             fingerprint was {fingerprint}, and is {}. Trace the function again",
            op.fingerprint()
        ),
        (None, None) => {
            fail!(Import, "the graph calls {name}, which the op library {library:?} lacks")
        }
    }
}

/// Whether each element of the results comes from the same element of the arguments alone.
pub(super) fn is_elementwise(op: &Op) -> bool {
    let signature = op.signature();
    let is_scalar = |ty: &TensorType| ty.batched && ty.axes.is_empty();
    // A chain needs memory for every return, so none may be absent.
    let is_always_given = |result: &Return| result.like.is_none() && result.condition.is_none();
    // A call marks its weak arguments in 64 bits.
    signature.args.len() <= 64
        && !signature.reads_batch_index
        && signature.args.iter().filter_map(|arg| arg.tensor()).all(is_scalar)
        && signature.returns.iter().all(|result| is_scalar(&result.ty) && is_always_given(result))
}
