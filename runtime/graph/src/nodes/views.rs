//! Other ways to look at the same elements.

use crate::error::{fail, tuple};
use crate::run::{Args, Context};
use crate::tensor::{Dims, check_shape, row_major};
use crate::{Result, Tensor};

pub fn sizes(args: &Args) -> Result<Dims> {
    args.iter().map(|arg| arg.integer()).collect()
}

pub fn size(x: &Tensor, axis: usize) -> Result<i64> {
    match x.shape.get(axis) {
        Some(&length) => Ok(length),
        None => {
            fail!(Index, "axis {axis} is out of bounds for array of dimension {}", x.shape.len())
        }
    }
}

/// `axes` must be a permutation.
pub fn transpose(x: &Tensor, axes: &[usize]) -> Result<Tensor> {
    if axes.len() != x.shape.len() {
        fail!(Value, "axes don't match array");
    }
    let permuted = |dims: &Dims| axes.iter().map(|&axis| dims[axis]).collect();
    Ok(x.view(permuted(&x.shape), permuted(&x.strides)))
}

pub fn broadcast(x: &Tensor, shape: &[i64]) -> Result<Tensor> {
    check_shape(shape)?;
    let fits = |(&from, &to): (&i64, &i64)| from == to || from == 1;
    if x.shape.len() > shape.len() || !x.shape.iter().rev().zip(shape.iter().rev()).all(fits) {
        let (from, to) = (tuple(&x.shape), tuple(shape));
        fail!(Value, "could not broadcast input array from shape {from} into shape {to}");
    }
    let mut strides = Dims::from_elem(0, shape.len() - x.shape.len());
    strides.extend(x.axes().map(|(length, stride)| if length == 1 { 0 } else { stride }));
    Ok(x.view(Dims::from_slice(shape), strides))
}

/// The shape that both broadcast to.
pub fn common_shape(a: &[i64], b: &[i64]) -> Option<Dims> {
    let (long, short) = if a.len() >= b.len() { (a, b) } else { (b, a) };
    let mut shape = Dims::from_slice(long);
    for (length, &other) in shape.iter_mut().rev().zip(short.iter().rev()) {
        match other {
            _ if *length == 1 => *length = other,
            _ if other == 1 || other == *length => {}
            _ => return None,
        }
    }
    Some(shape)
}

/// It copies only if no strides give the new shape.
pub fn reshape(context: &mut Context, x: &Tensor, given: Dims) -> Result<Tensor> {
    let mut shape = Dims::from_slice(&given);
    let unknown = shape.iter().position(|&length| length < 0);
    unknown.into_iter().for_each(|axis| shape[axis] = 1);
    if shape.iter().any(|&length| length < 0) {
        fail!(Value, "can only specify one unknown dimension");
    }
    check_shape(&shape)?;
    let (count, known) = (x.count(), shape.iter().product::<i64>());
    match unknown {
        Some(axis) if known > 0 && count % known == 0 => shape[axis] = count / known,
        None if known == count => {}
        _ => fail!(Value, "cannot reshape array of size {count} into shape {}", tuple(&given)),
    }
    check_shape(&shape)?;
    if x.is_row_major() || count == 0 {
        let strides = row_major(&shape, x.dtype.bytes() as i64);
        return Ok(x.view(shape, strides));
    }
    match strides_for(x, &shape) {
        Some(strides) => Ok(x.view(shape, strides)),
        None => context.copy(x).and_then(|copy| reshape(context, &copy, shape)),
    }
}

/// Each new axis must lie within one evenly spaced run of the old ones.
pub fn strides_for(x: &Tensor, shape: &[i64]) -> Option<Dims> {
    let mut old = x.axes().rev().filter(|&(length, _)| length != 1);
    let mut strides = Dims::from_slice(shape);
    let (mut left, mut step) = (1, 0i64);
    for (stride, &length) in strides.iter_mut().zip(shape).rev() {
        let mut covered = 1;
        while (left * covered) % length != 0 {
            let (more, more_step) = old.next()?;
            if left * covered == 1 {
                step = more_step;
            } else if step.wrapping_mul(left * covered) != more_step {
                return None;
            }
            covered *= more;
        }
        (*stride, step, left) = (step, step.wrapping_mul(length), left * covered / length);
    }
    Some(strides)
}
