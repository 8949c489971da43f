//! The dtypes and shapes of the results.

use opsmith_signature::{Condition, DType, Element, MAX_RANK, MAX_SIZE, Return, Rule, TensorType};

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
        if self.is_skipped(position) {
            return None;
        }
        let Some(arg) = result.like else { return Some(self.resolve(result.ty.element)) };
        match self.tensor(arg).filter(|_| wanted.get(position) != Some(&false))? {
            (Storage::Array(_), layout) => Some(layout.dtype),
            // Numbers keep the precision of the compute type, and so does their gradient.
            _ if self.is_gradient && matches!(result.ty.element, Element::Var(_)) => {
                Some(self.compute)
            }
            (Storage::Weak(_), _) => Some(self.resolve(result.ty.element)),
        }
    }

    /// A bit for each return whose condition is false. Of a tensor, it asks only whether it is None.
    #[inline(always)]
    pub fn skipped_returns(&self) -> Result<u64> {
        if self.op.has_conditions { self.check_conditions() } else { Ok(0) }
    }

    #[inline(never)]
    fn check_conditions(&self) -> Result<u64> {
        self.op.check_arg_count(self.args.len())?;
        let mut skipped = 0;
        for (position, result) in self.op.signature.returns.iter().enumerate() {
            let Some(Condition { rule, text }) = &result.condition else { continue };
            let holds = self.holds(rule).map_err(|stuck| {
                let (name, problem) = (&result.name, self.show_stuck(rule, stuck));
                self.op.error(ErrorKind::Value, format!("{name} depends on {text}{problem}"))
            })?;
            skipped |= u64::from(!holds).unbounded_shl(position as u32);
        }
        Ok(skipped)
    }

    #[inline]
    pub(super) fn is_skipped(&self, position: usize) -> bool {
        // A gradient op may have more than 64 returns.
        self.skipped.unbounded_shr(position as u32) & 1 == 1
    }

    #[inline]
    fn push_declared_shape(&mut self, result: &Return) -> Result<()> {
        if result.ty.batched {
            self.batch.iter().for_each(|&length| self.layouts.push(length));
        }
        if self.op.has_groups {
            self.check_factors(&result.name, &result.ty)?;
        }
        for rule in &result.ty.axes {
            match self.length(rule) {
                Ok(length @ 0..=MAX_SIZE) => self.layouts.push(length),
                outcome => return Err(self.impossible_axis(&result.name, rule, outcome)),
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

    /// Two negative factors would make a good product, and one of 0 would hide a huge one.
    #[inline(never)]
    pub(super) fn check_factors(&self, name: &str, ty: &TensorType) -> Result<()> {
        for rule in ty.groups.iter().flat_map(|group| &group.1) {
            match self.length(rule) {
                Ok(0..=MAX_SIZE) => {}
                outcome => return Err(self.impossible_axis(name, rule, outcome)),
            }
        }
        Ok(())
    }

    #[cold]
    fn impossible_axis(
        &self,
        name: &str,
        rule: &Rule,
        outcome: std::result::Result<i64, Stuck>,
    ) -> Error {
        let since = self.show_since(rule);
        let problem = match outcome {
            Ok(length) if length < 0 => format!(", which is negative{since}"),
            Ok(_) => format!(", which is above the limit of {MAX_SIZE}{since}"),
            Err(stuck) => self.show_stuck(rule, stuck),
        };
        let message = format!("{name} has an axis of length {}{problem}", self.show(rule));
        self.op.error(ErrorKind::Value, message)
    }
}
