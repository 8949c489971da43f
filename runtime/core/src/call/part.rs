//! Calls on one shard of a batch, whose `batch_index` must count in the whole.

use opsmith_kernel::abi::Numbering;

use super::Call;
use crate::{ErrorKind, Result};

/// Where a call's batch lies in a larger one.
#[derive(Clone, Copy, Debug)]
pub struct Part<'a> {
    /// The `batch_index` of its first element, in the memory of the call's device. Like a tensor, it
    /// must be readable when the call runs.
    pub first: *const i64,
    /// The row-major steps of the whole batch.
    pub steps: &'a [i64],
}

impl Call<'_> {
    /// Changes [`Part::first`], for a caller that repeats a call.
    #[inline]
    pub fn move_first_index(&mut self, first: *const i64) {
        self.first_index = first;
    }

    #[inline(never)]
    pub(super) fn take_part(&mut self, part: Part) -> Result<()> {
        if part.steps.len() != self.batch.len() {
            let problem = "a shard must have as many batch axes as the whole";
            return Err(self.op.error(ErrorKind::Value, problem));
        }
        (self.first_index, self.index_steps) = (part.first, part.steps.to_vec());
        Ok(())
    }

    #[inline]
    pub(super) fn numbering(&self) -> Option<Numbering> {
        let numbering = Numbering { first: self.first_index, steps: self.index_steps.as_ptr() };
        (!self.index_steps.is_empty()).then_some(numbering)
    }
}
