//! The nodes that lay out new tensors.

use opsmith_signature::DType;

use super::selection::true_offsets;
use super::views::size;
use crate::error::{fail, tuple};
use crate::run::{Args, Context};
use crate::tensor::row_major;
use crate::{Result, Tensor, Value};

pub fn concatenate(context: &mut Context, args: &Args, axis: usize) -> Result<Tensor> {
    let first = args[0].tensor()?;
    if first.shape.is_empty() {
        fail!(Value, "zero-dimensional arrays cannot be concatenated");
    }
    size(first, axis)?;
    let mut shape = first.shape.clone();
    for (position, arg) in args.iter().enumerate().skip(1) {
        let part = arg.tensor()?;
        let agrees = |other: usize| other == axis || part.shape[other] == shape[other];
        if part.dtype != first.dtype {
            fail!(Type, "cannot concatenate {first:?} and {part:?} without a cast");
        }
        if part.shape.len() != shape.len() || !(0..shape.len()).all(agrees) {
            fail!(
                Value,
                "all the input array dimensions except for the concatenation axis must match \
                 exactly, but the array at index 0 has shape {} and that at index {position} has {}",
                tuple(&first.shape),
                tuple(&part.shape)
            );
        }
        shape[axis] = shape[axis].saturating_add(part.shape[axis]);
    }
    let whole = Tensor::empty(context.pool, first.dtype, &shape)?;
    context.announce(whole.count());
    let mut window = whole.clone();
    for arg in args {
        let part = arg.tensor()?;
        window.shape[axis] = part.shape[axis];
        // SAFETY: the windows tile a fresh tensor.
        unsafe { context.copy_into(part, &window) };
        window.offset += part.shape[axis] * window.strides[axis];
    }
    Ok(whole)
}

pub fn arange(context: &mut Context, args: &Args) -> Result<Tensor> {
    let (start, stop, step) = (args[0].integer()?, args[1].integer()?, args[2].integer()?);
    if step == 0 {
        fail!(ZeroDivision, "division by zero");
    }
    let values = (0..).map(|position: i64| start.wrapping_add(position.wrapping_mul(step)));
    integers(context, steps_between(start, stop, step), values)
}

/// The length of Python's `range`, or the most that int64 holds. `step` is not 0.
pub fn steps_between(start: i64, stop: i64, step: i64) -> i64 {
    let is_empty = if step > 0 { start >= stop } else { start <= stop };
    let count = if is_empty { 0 } else { start.abs_diff(stop).div_ceil(step.unsigned_abs()) };
    count.try_into().unwrap_or(i64::MAX)
}

pub fn nonzero(context: &mut Context, mask: &Tensor, outs: &mut [Value]) -> Result<()> {
    if mask.dtype != DType::Bool || mask.shape.len() != outs.len() {
        fail!(Type, "nonzero takes bools with {} axes here, not {mask:?}", outs.len());
    }
    let strides = row_major(&mask.shape, 1);
    let flat = true_offsets(context, mask, &strides)?;
    for (axis, out) in outs.iter_mut().enumerate() {
        let positions = flat.iter().map(|offset| offset / strides[axis] % mask.shape[axis]);
        *out = integers(context, flat.len() as i64, positions)?.into();
    }
    Ok(())
}

/// `values` must have at least `count` items.
fn integers(
    context: &mut Context,
    count: i64,
    values: impl Iterator<Item = i64>,
) -> Result<Tensor> {
    let tensor = Tensor::empty(context.pool, DType::Int64, &[count])?;
    context.announce(count);
    let data = tensor.data().cast::<i64>();
    // SAFETY: the tensor is fresh and aligned, with `count` elements.
    (0..count as usize).zip(values).for_each(|(at, value)| unsafe { data.add(at).write(value) });
    Ok(tensor)
}
