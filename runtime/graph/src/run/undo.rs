//! What a run has overwritten in the memory that it was lent, so that a failed run can put it back.

use crate::Tensor;
use crate::nodes::index::Patch;

/// About what a patch takes, apart from its elements.
const PATCH_BYTES: usize = 512;

#[derive(Default)]
pub(crate) struct Undo {
    patches: Vec<Patch>,
    bytes: usize,
}

impl Undo {
    /// Once the patches are as large as a tensor, copying it is the cheaper way to keep its values.
    pub fn has_room_for(&self, tensor: &Tensor) -> bool {
        self.bytes < tensor.bytes()
    }

    pub fn push(&mut self, patch: Patch) {
        self.bytes += PATCH_BYTES + patch.bytes();
        self.patches.push(patch);
    }

    /// # Safety
    /// The memory that the patches were taken from must still be lent.
    pub unsafe fn restore(self) {
        // SAFETY: the caller's promise.
        self.patches.iter().rev().for_each(|patch| unsafe { patch.restore() });
    }
}
