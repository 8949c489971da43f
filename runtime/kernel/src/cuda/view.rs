//! Tensors in a device's memory, and a call's batch axes.

use super::{Outcome, Queue};
use crate::abi::{DType, Tensor};
use crate::driver::shape_and_strides;
use crate::strided::row_major;

/// Strides are in bytes, and are 0 along an axis that the tensor is broadcast over.
#[derive(Clone)]
pub struct View {
    pub address: u64,
    pub dtype: DType,
    pub strides: Vec<i64>,
}

impl View {
    /// A tensor of the call, with leading axes added to make up `rank`.
    pub fn of(tensor: &Tensor, rank: usize) -> Self {
        let (shape, own) = shape_and_strides(tensor);
        let mut strides = vec![0; rank - shape.len()];
        strides.extend(shape.iter().zip(own).map(|(&length, &step)| step * i64::from(length > 1)));
        Self { address: tensor.data.addr() as u64, dtype: tensor.dtype, strides }
    }

    /// Fresh, row-major scratch memory, and its size in bytes.
    pub fn scratch(queue: &Queue, shape: &[i64], dtype: DType) -> Outcome<(Self, usize)> {
        let mut strides = vec![0; shape.len()];
        let bytes = row_major(shape, dtype.bytes(), &mut strides);
        for (stride, &length) in strides.iter_mut().zip(shape) {
            *stride *= i64::from(length > 1);
        }
        Ok((Self { address: queue.allocate(bytes)?, dtype, strides }, bytes))
    }

    /// Whether each element's address is a multiple of `bytes`, leaving one axis out of account.
    pub fn is_aligned(&self, bytes: usize, but: Option<usize>) -> bool {
        let strides = self.strides.iter().enumerate().filter(|&(axis, _)| Some(axis) != but);
        strides.fold(self.address, |all, (_, &stride)| all | stride as u64) % bytes as u64 == 0
    }
}

/// The batch axes, merged wherever all the views allow it. There is at least one.
pub struct Batch {
    pub lengths: Vec<i64>,
    /// For each merged axis, the innermost of the axes in it.
    sources: Vec<Option<usize>>,
    rank: usize,
}

impl Batch {
    /// The views are of the batched tensors, and start with the axes of `shape`.
    pub fn merge<'a>(shape: &[i64], views: impl Iterator<Item = &'a View> + Clone) -> Self {
        let (mut lengths, mut sources) = (Vec::<i64>::new(), Vec::new());
        for (axis, &length) in shape.iter().enumerate().filter(|&(_, &length)| length != 1) {
            let continues = |outer: usize| {
                let mut views = views.clone();
                views
                    .all(|view| view.strides[axis].checked_mul(length) == Some(view.strides[outer]))
            };
            match (lengths.last_mut(), sources.last_mut()) {
                (Some(merged), Some(Some(outer))) if continues(*outer) => {
                    (*merged, *outer) = (merged.saturating_mul(length), axis);
                }
                _ => {
                    lengths.push(length);
                    sources.push(Some(axis));
                }
            }
        }
        if lengths.is_empty() {
            (lengths, sources) = (vec![1], vec![None]);
        }
        Self { lengths, sources, rank: shape.len() }
    }

    /// Gives a view the merged axes in place of its batch axes.
    pub fn apply(&self, view: &mut View) {
        let merged = self.sources.iter().map(|axis| axis.map_or(0, |axis| view.strides[axis]));
        view.strides = merged.chain(view.strides[self.rank..].iter().copied()).collect();
    }
}
