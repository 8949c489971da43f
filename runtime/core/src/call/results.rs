//! The dtypes and shapes of the results.

use opsmith_signature::{DType, MAX_RANK, MAX_SIZE, Return, Rule};

use super::rules::Stuck;
use super::{Call, Layout, Storage};
use crate::error::tuple;
use crate::{Error, ErrorKind, Result};

/// What the caller must allocate for one return.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ResultType<'a> {
    pub dtype: DType,
    pub shape: &'a [i64],
    /// Row-major, in bytes.
    pub strides: &'a [i64],
}

impl ResultType<'_> {
    #[inline]
    pub fn bytes(&self) -> usize {
        self.shape.iter().product::<i64>() as usize * self.dtype.bytes()
    }
}

impl Call<'_> {
    pub(super) fn plan_results(&mut self, wanted: &[bool]) -> Result<()> {
        for (position, result) in self.op.signature.returns.iter().enumerate() {
            let Some(dtype) = self.result_dtype(position, wanted) else {
                self.results.push(None);
                continue;
            };
            let start = self.layouts.len();
            match result.like.and_then(|arg| self.tensor(arg)) {
                None => self.push_declared_shape(result)?,
                Some((_, layout)) => {
                    for axis in 0..layout.rank {
                        self.layouts.push(self.layouts[(layout.start + axis) as usize]);
                    }
                }
            }
            let layout = self.push_strides(result, dtype, start)?;
            self.results.push(Some(layout));
        }
        // What is still unknown belongs to absent arguments. The ABI has 0 for it.
        self.sizes.iter_mut().for_each(|size| *size = (*size).max(0));
        Ok(())
    }

    /// None for a return that is left out.
    #[inline(always)]
    pub(super) fn result_dtype(&self, position: usize, wanted: &[bool]) -> Option<DType> {
        let result = &self.op.signature.returns[position];
        let Some(arg) = result.like else { return Some(self.resolve(result.ty.element)) };
        match self.tensor(arg).filter(|_| wanted.get(position) != Some(&false))? {
            (Storage::Array(_), layout) => Some(layout.dtype),
            (Storage::Weak(_), _) => Some(self.resolve(result.ty.element)),
        }
    }

    #[inline]
    fn push_declared_shape(&mut self, result: &Return) -> Result<()> {
        if result.ty.batched {
            self.batch.iter().for_each(|&length| self.layouts.push(length));
        }
        for rule in &result.ty.axes {
            match self.length(rule) {
                Ok(length @ 0..=MAX_SIZE) => self.layouts.push(length),
                outcome => return Err(self.impossible_axis(result, rule, outcome)),
            }
        }
        Ok(())
    }

    /// Completes the layout whose shape runs from `start` to the end of `layouts`.
    #[inline]
    fn push_strides(&mut self, result: &Return, dtype: DType, start: usize) -> Result<Layout> {
        let rank = self.layouts.len() - start;
        if rank > MAX_RANK {
            let message =
                format!("{} would have {rank} axes, but the limit is {MAX_RANK}", result.name);
            return Err(self.op.error(ErrorKind::Value, message));
        }
        (0..rank).for_each(|_| self.layouts.push(0));
        let (shape, strides) = self.layouts[start..].split_at_mut(rank);
        let mut next_stride = dtype.bytes() as i64;
        for (stride, &length) in strides.iter_mut().zip(&*shape).rev() {
            *stride = next_stride;
            next_stride = next_stride.checked_mul(length.max(1)).ok_or_else(|| {
                let message = format!(
                    "{} would have shape {}, whose size overflows",
                    result.name,
                    tuple(shape)
                );
                self.op.error(ErrorKind::Value, message)
            })?;
        }
        Ok(Layout { dtype, rank: rank as u32, start: start as u32 })
    }

    #[cold]
    fn impossible_axis(
        &self,
        result: &Return,
        rule: &Rule,
        outcome: std::result::Result<i64, Stuck>,
    ) -> Error {
        let since = self.show_since(rule);
        let problem = match outcome {
            Ok(length) if length < 0 => format!(", which is negative{since}"),
            Ok(_) => format!(", which is above the limit of {MAX_SIZE}{since}"),
            Err(stuck) => self.show_stuck(rule, stuck),
        };
        let message = format!("{} has an axis of length {}{problem}", result.name, self.show(rule));
        self.op.error(ErrorKind::Value, message)
    }
}
