//! Ranks, and the broadcast of batch axes.

use opsmith_signature::MAX_SIZE;

use super::Call;
use crate::error::{counted, tuple};
use crate::library::TensorArg;
use crate::{Error, ErrorKind, Result};

impl Call<'_> {
    pub(super) fn broadcast(&mut self) -> Result<()> {
        for arg in &self.op.tensor_args {
            let Some((_, layout)) = self.tensor(arg.id) else { continue };
            let batch_rank = match (layout.rank as usize).checked_sub(arg.core_rank) {
                Some(0) => continue,
                Some(batch_rank) if arg.batched => batch_rank,
                _ => return Err(self.wrong_rank(arg, self.shape(layout))),
            };
            let own = &self.layouts[layout.start as usize..][..batch_rank];
            if !broadcast_into(&mut self.batch, own) {
                return Err(self.clash(arg, own));
            }
        }
        // Broadcast views cost no memory, so even real arguments can get here.
        if element_count(&self.batch).is_none_or(|count| count > MAX_SIZE) {
            let batch = tuple(&self.batch);
            let message =
                format!("the batch {batch} is too large: the limit is {MAX_SIZE} elements");
            return Err(self.op.error(ErrorKind::Value, message));
        }
        Ok(())
    }

    #[cold]
    fn wrong_rank(&self, arg: &TensorArg, shape: &[i64]) -> Error {
        let message = format!(
            "{} has shape {}, but must have {}{}: {}",
            self.name(arg.id),
            tuple(shape),
            if arg.batched { "at least " } else { "" },
            counted(arg.core_rank as i64, "axis", "axes"),
            self.show_axes(arg.id),
        );
        self.op.error(ErrorKind::Value, message)
    }

    #[cold]
    fn clash(&self, arg: &TensorArg, own: &[i64]) -> Error {
        let mut message = format!("the batch axes of {}, {}, ", self.name(arg.id), tuple(own));
        message += "do not broadcast";
        let culprit =
            self.op.tensor_args.iter().take_while(|other| other.id != arg.id).find_map(|other| {
                let shape = self.shape_of(other.id)?;
                let batch = &shape[..shape.len() - other.core_rank];
                (!broadcast_into(&mut batch.into(), own)).then_some((other.id, batch))
            });
        if let Some((other, batch)) = culprit {
            message += &format!(" with those of {}, {}", self.name(other), tuple(batch));
        }
        self.op.error(ErrorKind::Value, message)
    }
}

/// Widens `batch` to take in `other`, or returns false if they do not broadcast.
#[inline(always)]
fn broadcast_into(batch: &mut smallvec::SmallVec<[i64; 8]>, other: &[i64]) -> bool {
    if batch.is_empty() {
        other.iter().for_each(|&length| batch.push(length));
        return true;
    }
    let extra = other.len().saturating_sub(batch.len());
    for (position, &length) in other[..extra].iter().enumerate() {
        batch.insert(position, length);
    }
    batch.iter_mut().rev().zip(other[extra..].iter().rev()).all(|(length, &other)| {
        if *length == 1 {
            *length = other;
        }
        other == 1 || other == *length
    })
}

/// None if the axes that are not empty overflow, since strides and kernels multiply them all the same.
#[inline]
fn element_count(shape: &[i64]) -> Option<i64> {
    let (span, is_empty) = shape.iter().try_fold((1i64, false), |(span, is_empty), &length| {
        Some((span.checked_mul(length.max(1))?, is_empty || length == 0))
    })?;
    Some(if is_empty { 0 } else { span })
}
