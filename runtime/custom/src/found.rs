//! Returns whose sizes the kernel finds from the data.

use core::cell::RefCell;
use std::alloc::{self, Layout as Allocation};

use opsmith_kernel::abi::{Fault, FaultKind};
use opsmith_kernel::strided::{Strided, row_major};

use crate::Job;
use crate::convert::convert;
use crate::kernel::{Role, tensor};
use crate::lane::Layout;

/// Checks what a kernel hands over, and passes it on to the caller. Such an op has no batch, so
/// this stays on the calling thread.
pub struct Finder<'a> {
    job: &'a Job<'a>,
    /// Each size so far, with its name and the return that gave it.
    sizes: RefCell<Vec<(&'static str, i64, &'static str)>>,
}

impl<'a> Finder<'a> {
    pub fn new(job: &'a Job<'a>) -> Self {
        Self { job, sizes: RefCell::default() }
    }

    /// # Safety
    /// As for [`crate::Block::deliver`].
    pub unsafe fn deliver(
        &self,
        position: usize,
        data: *const u8,
        shape: &[i64],
        strides: &[i64],
    ) -> Result<(), Fault> {
        let Job { kernel, call, instance, .. } = *self.job;
        let port = kernel.ports.get(position);
        // SAFETY: the port is a return of the bound call. Its tensor has the bounds for a shape.
        let bound = unsafe {
            let value = tensor(kernel.ports.value(call, position));
            Layout::new(value.expect("only a `like` return can be absent"), port.core_rank)
        };
        let refuse = |problem| self.job.messages.fault(FaultKind::Failed, problem);
        self.check(position, shape, bound.shape).map_err(refuse)?;

        let taken = port.dtype(instance);
        let width = taken.bytes() as i64;
        let from: Vec<_> = strides.iter().map(|stride| stride.wrapping_mul(width)).collect();
        let mut to = vec![0; shape.len()];
        let bytes = row_major(shape, bound.dtype.bytes(), &mut to);
        let result = position - kernel.ports.args.len();
        // SAFETY: this is the calling thread, and the shape is within the return's bounds.
        let memory = unsafe { (call.allocate_found)(call.found_context, result, shape.as_ptr()) };
        if memory.is_null() {
            return Err(no_memory(bytes));
        }
        let from = Strided { data: data.cast_mut(), strides: &from };
        // SAFETY: the caller vouches for the data, and the memory is fresh and has room for it.
        unsafe { convert(shape, from, taken, Strided { data: memory, strides: &to }, bound.dtype) };
        Ok(())
    }

    fn check(&self, position: usize, shape: &[i64], bounds: &[i64]) -> Result<(), String> {
        let port = self.job.kernel.ports.get(position);
        let (Role::Found(names), result) = (port.role, port.name) else {
            unreachable!("only a return with a found size is delivered")
        };
        let sizes = &mut *self.sizes.borrow_mut();
        for (axis, ((&name, &length), &bound)) in names.iter().zip(shape).zip(bounds).enumerate() {
            let earlier = sizes.iter().find(|known| known.0 == name && known.1 != length);
            let rule = match earlier {
                _ if name.is_empty() && length == bound => continue,
                _ if name.is_empty() => format!("it must have {bound}"),
                _ if !(0..=bound).contains(&length) => format!("{name} must be from 0 to {bound}"),
                Some((_, known, other)) => format!("{name} is {known} in {other}"),
                None => {
                    sizes.push((name, length, result));
                    continue;
                }
            };
            return Err(format!(
                "the kernel gave {result} {length} elements on axis {axis}, but {rule}"
            ));
        }
        Ok(())
    }
}

/// Room for a return at its bound. The system gives large blocks of zeros without touching them, so
/// a kernel pays only for what it writes.
pub struct Zeros {
    pub data: *mut u8,
    allocation: Allocation,
}

impl Zeros {
    pub fn new(bytes: usize) -> Result<Self, Fault> {
        let allocation = Allocation::from_size_align(bytes.max(1), align_of::<u64>())
            .map_err(|_| no_memory(bytes))?;
        // SAFETY: the size is not zero.
        let data = unsafe { alloc::alloc_zeroed(allocation) };
        if data.is_null() { Err(no_memory(bytes)) } else { Ok(Self { data, allocation }) }
    }
}

impl Drop for Zeros {
    fn drop(&mut self) {
        // SAFETY: `new` allocated the block in this way.
        unsafe { alloc::dealloc(self.data, self.allocation) }
    }
}

pub fn no_memory(bytes: usize) -> Fault {
    Fault { size: bytes.try_into().unwrap_or(i64::MAX), ..Fault::new(FaultKind::OutOfMemory) }
}
