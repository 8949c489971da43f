//! Shows a call to a kernel as its formula speaks of it.
//!
//! An axis such as `(groups, per)` becomes one axis for each part, which any stride allows. `batch_index`
//! becomes two more arguments: a batched tensor of bytes that is never read, whose strides are the steps of
//! the numbering, and an optional scalar with the first number.

use crate::Inputs;
use crate::abi::{Call, DType, Payload, Tensor, Value};
use crate::driver::shape_and_strides;
use crate::strided::row_major;

pub struct Unfolding {
    /// How many arguments and returns the caller gives.
    pub args: usize,
    pub returns: usize,
    pub tensors: &'static [Grouped],
    pub reads_batch_index: bool,
}

/// A tensor that has an axis in parts.
pub struct Grouped {
    /// Among the caller's arguments, and then its returns.
    pub position: usize,
    /// For each core axis, the lengths of its parts. It is empty for a plain axis.
    pub axes: &'static [&'static [Length]],
}

pub type Length = fn(&Inputs) -> i64;

impl Unfolding {
    /// # Safety
    /// The call must be bound against the signature that this was generated from.
    pub(crate) unsafe fn apply<T>(&self, call: *const Call, run: impl FnOnce(&Call) -> T) -> T {
        // SAFETY: the caller's promise. The copy reads no field that an older runtime lacks.
        let (numbering, call) = unsafe { (Call::numbering(call), Call::without_numbering(call)) };
        // SAFETY: the caller's promise.
        let inputs = unsafe { Inputs::new(&call) };
        let mut values = Vec::with_capacity(self.args + self.returns + 2);
        // SAFETY: the call has that many of each.
        unsafe {
            values.extend((0..self.args).map(|arg| *call.args.add(arg)));
            values.extend((0..self.returns).map(|output| *call.returns.add(output)));
        }

        // Each shape is followed by its strides. With this much room, none moves once it is pointed at.
        let mut numbers = Vec::with_capacity(call.batch_rank + self.room(call.batch_rank));
        for grouped in self.tensors {
            let value = &mut values[grouped.position];
            if value.present {
                // SAFETY: the signature says that this is a tensor.
                grouped.unfold(unsafe { &mut value.payload.tensor }, &inputs, &mut numbers);
            }
        }
        if self.reads_batch_index {
            let start = numbers.len();
            numbers.resize(start + call.batch_rank, 0);
            row_major(inputs.batch_shape(), 1, &mut numbers[start..]);
            let (rank, shape) = (call.batch_rank as u32, call.batch_shape);
            let strides = numbering.map_or(numbers[start..].as_ptr(), |given| given.steps);
            let places =
                Tensor { data: core::ptr::null_mut(), dtype: DType::UInt8, rank, shape, strides };
            let data = numbering.map_or(core::ptr::null(), |given| given.first).cast_mut().cast();
            let first = Tensor { data, dtype: DType::Int64, rank: 0, ..places };
            let added = [(true, places), (!data.is_null(), first)];
            let added =
                added.map(|(present, tensor)| Value { present, payload: Payload { tensor } });
            values.splice(self.args..self.args, added);
        }
        let (args, returns) = values.split_at(values.len() - self.returns);
        run(&Call { args: args.as_ptr(), returns: returns.as_ptr(), ..call })
    }

    fn room(&self, batch_rank: usize) -> usize {
        let axes =
            |tensor: &Grouped| tensor.axes.iter().map(|parts| parts.len().max(1)).sum::<usize>();
        self.tensors.iter().map(|tensor| 2 * (batch_rank + axes(tensor))).sum()
    }
}

impl Grouped {
    fn unfold(&self, tensor: &mut Tensor, inputs: &Inputs, numbers: &mut Vec<i64>) {
        let whole = *tensor;
        let (shape, strides) = shape_and_strides(&whole);
        let parts_of = |axis: usize| {
            (axis + self.axes.len())
                .checked_sub(shape.len())
                .map_or(&[][..], |core| self.axes[core])
        };
        let start = numbers.len();
        for (axis, &length) in shape.iter().enumerate() {
            match parts_of(axis) {
                [] => numbers.push(length),
                parts => numbers.extend(parts.iter().map(|part| part(inputs))),
            }
        }
        let rank = numbers.len() - start;
        numbers.resize(start + 2 * rank, 0);
        let (lengths, steps) = numbers[start..].split_at_mut(rank);
        let mut unfolded = lengths.iter().zip(&mut *steps).rev();
        for (axis, &innermost) in strides.iter().enumerate().rev() {
            let mut stride = innermost;
            for (&length, step) in unfolded.by_ref().take(parts_of(axis).len().max(1)) {
                (*step, stride) = (stride, stride.wrapping_mul(length));
            }
        }
        (tensor.rank, tensor.shape, tensor.strides) =
            (rank as u32, lengths.as_ptr(), steps.as_ptr());
    }
}
