//! Returns whose sizes a kernel finds from the data. Their bounds may be huge, and are never allocated.

use std::ffi::c_void;

use opsmith_kernel::strided::row_major;
use opsmith_signature::DType;

use super::{BoundCall, ResultType};
use crate::{Caller, ErrorKind, Result};

/// A return with an axis `k <= n`, at the size that the kernel found.
#[derive(Debug)]
pub struct Found {
    /// Among the returns.
    pub position: usize,
    pub dtype: DType,
    pub shape: Vec<i64>,
    strides: Vec<i64>,
    /// Row-major, and not aligned.
    pub bytes: Vec<u8>,
}

struct Finds<'a> {
    call: &'a BoundCall<'a>,
    found: Vec<Found>,
}

impl BoundCall<'_> {
    /// Whether the return at `position` comes from [`Self::run_finding`]. Its type in
    /// [`Self::results`] then has the bounds for a shape.
    pub fn is_found(&self, position: usize) -> bool {
        !self.0.op.signature.returns[position].found_axes.is_empty()
    }

    /// As [`Self::run`], for any op. It gives the returns with found sizes in order, and ignores their
    /// pointers in `memory`.
    ///
    /// # Safety
    ///
    /// As for [`Self::run`].
    pub unsafe fn run_finding(
        &self,
        memory: &[*mut u8],
        caller: &mut dyn Caller,
    ) -> Result<Vec<Found>> {
        let mut memory = memory.to_vec();
        let expected = || (0..self.0.results.len()).filter(|&position| self.is_found(position));
        expected().for_each(|position| memory[position] = std::ptr::null_mut());
        let mut finds = Finds { call: self, found: Vec::new() };
        // SAFETY: the caller's promise, and `finds` outlives the kernel.
        unsafe { self.launch(&memory, caller, (&raw mut finds).cast()) }?;
        finds.found.sort_by_key(|found| found.position);
        if !finds.found.iter().map(|found| found.position).eq(expected()) {
            return Err(self
                .0
                .op
                .error(ErrorKind::Runtime, "its kernel did not give every result"));
        }
        Ok(finds.found)
    }
}

impl Found {
    pub fn ty(&self) -> ResultType<'_> {
        ResultType { dtype: self.dtype, shape: &self.shape, strides: &self.strides }
    }
}

pub(super) unsafe extern "C" fn allocate(
    finds: *mut c_void,
    position: usize,
    shape: *const i64,
) -> *mut u8 {
    // SAFETY: the kernel passes the call's context, on the calling thread.
    let Some(finds) = (unsafe { finds.cast::<Finds>().as_mut() }) else {
        return std::ptr::null_mut();
    };
    let Some(Some(bound)) = finds.call.results().nth(position) else { return std::ptr::null_mut() };
    // SAFETY: the shape has the return's rank.
    let shape = unsafe { std::slice::from_raw_parts(shape, bound.shape.len()) }.to_vec();
    let (dtype, strides, mut bytes) = (bound.dtype, strides(&shape, bound.dtype), Vec::new());
    let size = ResultType { shape: &shape, ..bound }.bytes();
    if bytes.try_reserve_exact(size).is_err() {
        return std::ptr::null_mut();
    }
    bytes.resize(size, 0);
    let data = bytes.as_mut_ptr();
    finds.found.push(Found { position, dtype, shape, strides, bytes });
    data
}

pub(super) fn strides(shape: &[i64], dtype: DType) -> Vec<i64> {
    let lengths: Vec<_> = shape.iter().map(|&length| length.max(1)).collect();
    let mut strides = vec![0; shape.len()];
    row_major(&lengths, dtype.bytes(), &mut strides);
    strides
}
