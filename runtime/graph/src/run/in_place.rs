//! Runs a graph that writes to its inputs, on the caller's own memory.

use std::ops::Range;
use std::sync::Arc;

use super::{Context, Host, Workspace};
use crate::memory::Buffer;
use crate::{Plan, Result, Tensor, Value};

/// A smaller input is copied as quickly as a write to it is logged.
const FEWEST_LENT_BYTES: usize = 16 << 10;

impl Plan {
    /// As [`Self::run`], but it stores the new value of each of [`Self::written_inputs`] in that
    /// input, and gives only the outputs. Assigning to a few items of a large input does not copy it.
    /// A run that fails leaves every input as it was.
    ///
    /// # Safety
    ///
    /// The memory of each written input must be writable, and no other thread may be using it.
    pub unsafe fn run_in_place(&self, inputs: &[Value], host: &mut dyn Host) -> Result<Vec<Value>> {
        self.inputs.check(inputs)?;
        self.with_workspace(|workspace| {
            let given = inputs.iter().enumerate().map(|(position, input)| match input {
                Value::Tensor(tensor) if self.can_lend(position, tensor, inputs) => lend(tensor),
                _ => input.clone(),
            });
            let Workspace { slots, bindings, pool } = workspace;
            let mut context = Context { pool, host, undo: Default::default() };
            let outcome = self.run_in(slots, bindings, &mut context, inputs, given);
            let outcome = match outcome {
                Ok(outcome) => outcome,
                Err(error) => {
                    // SAFETY: the caller's promise.
                    unsafe { context.undo.restore() };
                    return Err(error);
                }
            };
            for (&position, new) in self.writes.iter().zip(&outcome.writes) {
                let old = inputs[position].tensor()?;
                // SAFETY: the caller's promise. A new value is fresh, unless it is already in place.
                unsafe {
                    match new.is_lent() {
                        true => {}
                        false if old.is_row_major() => context.copy_into(new, old),
                        false => new.copy_to(old),
                    }
                }
            }
            Ok(outcome.outputs)
        })
    }

    /// Whether writing to an element of an input changes no other element, of any input.
    #[inline]
    fn can_lend(&self, position: usize, tensor: &Tensor, inputs: &[Value]) -> bool {
        let overlaps = |(other, input): (usize, &Value)| {
            input.as_tensor().filter(|_| other != position).is_some_and(|input| {
                let (a, b) = (span(tensor), span(input));
                a.start < b.end && b.start < a.end
            })
        };
        self.writes.contains(&position)
            && tensor.bytes() >= FEWEST_LENT_BYTES
            && tensor.is_row_major()
            && !inputs.iter().enumerate().any(overlaps)
    }
}

fn lend(tensor: &Tensor) -> Value {
    let (buffer, offset) = Buffer::lent(tensor.data());
    Tensor { offset, buffer: Some(Arc::new(buffer)), ..tensor.layout() }.into()
}

/// The addresses that a tensor's elements lie within.
fn span(tensor: &Tensor) -> Range<i64> {
    let first = tensor.data().addr() as i64;
    let mut span = first..first + tensor.dtype.bytes() as i64;
    for (length, stride) in tensor.axes() {
        let end = if stride < 0 { &mut span.start } else { &mut span.end };
        *end = end.saturating_add(stride.saturating_mul((length - 1).max(0)));
    }
    span
}
