//! A call's sizes and attributes, as generated code reads them on the host.

use crate::abi::{Call, DType, Fault, FaultKind, Tensor, Text, Value};
use crate::cuda::Outcome;

#[derive(Clone, Copy)]
pub struct Inputs<'a>(&'a Call);

/// A value as one word of a kernel's parameter.
pub trait Measure {
    fn word(self) -> u64;
}

impl Measure for i64 {
    fn word(self) -> u64 {
        self as u64
    }
}

impl Measure for f64 {
    fn word(self) -> u64 {
        self.to_bits()
    }
}

impl Measure for bool {
    fn word(self) -> u64 {
        self.into()
    }
}

impl<'a> Inputs<'a> {
    /// # Safety
    ///
    /// The call must be bound, and every position that is passed to a method must be one of its op's,
    /// of the kind that the method names.
    pub unsafe fn new(call: &'a Call) -> Self {
        Self(call)
    }

    pub fn size(&self, position: usize) -> i64 {
        // SAFETY: the promise of `new`.
        unsafe { *self.0.sizes.add(position) }
    }

    /// An `int`, a `bool` or a `Literal`'s position. It is 0 for None.
    pub fn int(&self, arg: usize) -> i64 {
        // SAFETY: the promise of `new`.
        if self.is_none(arg) { 0 } else { unsafe { self.arg(arg).payload.int } }
    }

    pub fn float(&self, arg: usize) -> f64 {
        f64::from_bits(self.int(arg) as u64)
    }

    pub fn is_none(&self, arg: usize) -> bool {
        !self.arg(arg).present
    }

    pub fn is_wanted(&self, output: usize) -> bool {
        self.output(output).is_some()
    }

    pub fn type_var(&self, position: usize) -> DType {
        // SAFETY: the promise of `new`.
        unsafe { *self.0.type_vars.add(position) }
    }

    /// The elements of the batch.
    pub fn rows(&self) -> i64 {
        self.batch_shape().iter().fold(1, |rows, &length| rows.saturating_mul(length))
    }

    /// How many axes an argument has, or 0 if it is None.
    pub fn arg_rank(&self, arg: usize) -> i64 {
        self.tensor(arg).map_or(0, |tensor| tensor.rank.into())
    }

    pub fn return_rank(&self, output: usize) -> i64 {
        self.output(output).map_or(0, |tensor| tensor.rank.into())
    }

    pub fn check_divisor(&self, divisor: i64) -> Outcome {
        if divisor == 0 { Err(Fault::new(FaultKind::ZeroDivision)) } else { Ok(()) }
    }

    pub fn check_local_size(&self, value: i64, name: &'static str, axis: u32) -> Outcome {
        let fault =
            Fault { value, tensor: Text::new(name), axis, ..Fault::new(FaultKind::LocalSize) };
        if value < 0 { Err(fault) } else { Ok(()) }
    }

    pub(crate) fn compute(&self) -> DType {
        self.0.compute
    }

    pub(crate) fn is_in_place(&self, output: usize) -> bool {
        self.0.in_place.unbounded_shr(output as u32) & 1 == 1
    }

    pub(crate) fn batch_shape(&self) -> &'a [i64] {
        if self.0.batch_rank == 0 {
            return &[];
        }
        // SAFETY: the batch has that many axes.
        unsafe { core::slice::from_raw_parts(self.0.batch_shape, self.0.batch_rank) }
    }

    pub(crate) fn tensor(&self, arg: usize) -> Option<&'a Tensor> {
        // SAFETY: the promise of `new`.
        self.arg(arg).present.then(|| unsafe { &self.arg(arg).payload.tensor })
    }

    pub(crate) fn output(&self, output: usize) -> Option<&'a Tensor> {
        // SAFETY: the promise of `new`, and every return is a tensor.
        unsafe {
            let value = &*self.0.returns.add(output);
            value.present.then_some(&value.payload.tensor)
        }
    }

    fn arg(&self, arg: usize) -> &'a Value {
        // SAFETY: the promise of `new`.
        unsafe { &*self.0.args.add(arg) }
    }
}
