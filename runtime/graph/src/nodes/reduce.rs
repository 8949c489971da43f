//! Reductions over any axes, by prims that reduce one.

use opsmith_core::Op;
use opsmith_signature::MAX_RANK;
use smallvec::SmallVec;

use super::views::{reshape, size, transpose};
use crate::error::fail;
use crate::plan::prim;
use crate::run::{Binding, Context};
use crate::tensor::Dims;
use crate::{Result, Tensor};

/// Fewer adjacent results than this fill too little of a vector.
const FEWEST_COLUMNS: i64 = 4;

pub struct Reduction {
    name: String,
    rows: &'static Op,
    columns: Option<&'static Op>,
    axes: Vec<usize>,
    keepdims: bool,
}

impl Reduction {
    pub fn new(name: &str, axes: &[usize], keepdims: bool) -> Result<Self> {
        if !axes.is_sorted_by(|a, b| a < b) || axes.last() >= Some(&MAX_RANK) {
            fail!(Value, "the axes of a reduction, {axes:?}, must rise and stay below {MAX_RANK}");
        }
        let rows = prim(&format!("reduce_{name}"))?;
        let columns = prim(&format!("columns_{name}")).ok();
        let name = name.trim_start_matches("int_").to_owned();
        Ok(Self { name, rows, columns, axes: axes.to_vec(), keepdims })
    }

    pub fn run(
        &self,
        context: &mut Context,
        binding: &mut Option<Box<Binding>>,
        x: &Tensor,
    ) -> Result<Tensor> {
        let mut terms = 1;
        for &axis in &self.axes {
            terms *= size(x, axis)?;
        }
        match (terms, self.name.as_str()) {
            (0, name @ ("max" | "min")) => {
                fail!(
                    Value,
                    "zero-size array to reduction operation {name}imum which has no identity"
                )
            }
            (0, name @ ("argmax" | "argmin")) => {
                fail!(Value, "attempt to get {name} of an empty sequence")
            }
            _ => {}
        }

        let mut order: SmallVec<[usize; 8]> =
            (0..x.shape.len()).filter(|axis| !self.axes.contains(axis)).collect();
        let kept: Dims = order.iter().map(|&axis| x.shape[axis]).collect();
        order.extend_from_slice(&self.axes);
        if !self.name.starts_with("arg") {
            // In the order of memory, the axes most often merge with no copy.
            order[kept.len()..].sort_by_key(|&axis| std::cmp::Reverse(x.strides[axis].abs()));
        }
        let shape = kept.iter().copied().chain([terms]).collect();
        let mut rows = reshape(context, &transpose(x, &order)?, shape)?;

        let (last, width) = (kept.len(), x.dtype.bytes() as i64);
        let has_columns = last > 0
            && (rows.shape[last - 1] >= FEWEST_COLUMNS && rows.strides[last - 1] == width)
            && rows.strides[last] != width;
        let columns = self.columns.filter(|_| has_columns);
        if columns.is_some() {
            rows.shape.swap(last - 1, last);
            rows.strides.swap(last - 1, last);
        }
        let is_view = rows.data() == x.data();
        let mut result =
            Binding::call(context, binding, columns.unwrap_or(self.rows), &[&rows.into()])?;
        for &axis in self.axes.iter().filter(|_| self.keepdims) {
            result.shape.insert(axis, 1);
            result.strides.insert(axis, 0);
        }
        if is_view {
            Binding::make_shortcut(binding, &[x], &result);
        }
        Ok(result)
    }
}
