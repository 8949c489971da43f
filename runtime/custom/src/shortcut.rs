//! A quick call whose tensors all lie as the kernel wants them. It is one block, and needs no plan.

use core::mem::MaybeUninit;
use core::slice::from_raw_parts;

use opsmith_kernel::abi::{DType, Fault, Tensor};
use opsmith_kernel::strided::count;

use crate::kernel::tensor;
use crate::{Block, Job, Role, Slot};

const MOST_PORTS: usize = 16;
const MOST_CORE_AXES: usize = 4;

/// None if the call needs the whole driver. Nothing has been written then.
///
/// # Safety
/// The job's call must be bound to its kernel's op.
#[inline]
pub unsafe fn run(job: &Job) -> Option<Result<(), Fault>> {
    let Job { kernel, call, instance, .. } = *job;
    // SAFETY: a bound call has a length for each batch axis.
    let rows = count(unsafe { from_raw_parts(call.batch_shape, call.batch_rank) });
    let mut slots = [const { MaybeUninit::<Slot>::uninit() }; MOST_PORTS];
    let mut strides = [const { MaybeUninit::<[i64; MOST_CORE_AXES]>::uninit() }; MOST_PORTS];
    let slots = slots.get_mut(..kernel.ports.count()).filter(|_| rows > 0)?;
    let (mut row_work, mut cleared) = (0usize, 0u32);

    for (position, (slot, strides)) in slots.iter_mut().zip(&mut strides).enumerate() {
        // SAFETY: the caller's promise.
        let (port, value) =
            (kernel.ports.get(position), unsafe { kernel.ports.value(call, position) });
        let is_read = match port.role {
            Role::Attribute => {
                // SAFETY: the port is an attribute.
                slot.write(unsafe { Slot::attribute(value) });
                continue;
            }
            Role::Input | Role::Untouched => true,
            Role::Output | Role::Like { .. } if value.present => false,
            _ => return None,
        };
        // SAFETY: the port is a tensor.
        let Some(given) = (unsafe { tensor(value) }) else {
            slot.write(Slot::ABSENT);
            continue;
        };
        // A bool's bytes must be checked.
        if given.dtype != port.dtype(instance) || (is_read && given.dtype == DType::Bool) {
            return None;
        }
        let strides = strides.write([0; MOST_CORE_AXES]).get_mut(..port.core_rank)?;
        // SAFETY: the tensor is part of a bound call.
        let (own_rows, elements) = unsafe { measure(given, strides) }?;
        let step = match own_rows {
            _ if own_rows == rows => elements * given.dtype.bytes(),
            1 if is_read && port.core_rank > 0 => 0,
            _ => return None,
        };
        slot.write(Slot {
            data: given.data,
            step: step as isize,
            shape: given.shape.wrapping_add(given.rank as usize - port.core_rank),
            strides: strides.as_ptr(),
            value: 0,
            present: true,
            wanted: true,
        });
        row_work = row_work.saturating_add(elements);
        if !is_read && kernel.code.returned >> (position - kernel.ports.args.len()) & 1 == 0 {
            cleared |= 1 << position;
        }
    }

    // SAFETY: the loop has written every slot.
    let slots: &[Slot] = unsafe { from_raw_parts(slots.as_ptr().cast(), slots.len()) };
    let work = row_work.max(1).saturating_mul(rows) as f32;
    if kernel.pace.forecast(work, kernel.hash_attributes(slots)).is_timed {
        return None;
    }
    while cleared != 0 {
        let slot = &slots[cleared.trailing_zeros() as usize];
        // SAFETY: the return is writable, row-major, and has these rows.
        unsafe { slot.data.write_bytes(0, slot.step as usize * rows) };
        cleared &= cleared - 1;
    }
    // SAFETY: each slot is an aligned, row-major tensor of the instance's dtype, with all the rows.
    Some(unsafe { Block::run(job, None, slots, rows) })
}

/// The rows of a tensor and the elements of each, unless it is empty, unaligned or not row-major.
/// It fills in the strides of the core axes, in elements.
#[inline]
unsafe fn measure(tensor: &Tensor, core_strides: &mut [i64]) -> Option<(usize, usize)> {
    let (rank, width) = (tensor.rank as usize, tensor.dtype.bytes());
    // SAFETY: the caller's tensor has a length and a stride for each axis.
    let [shape, strides] =
        [tensor.shape, tensor.strides].map(|it| unsafe { from_raw_parts(it, rank) });
    let batch_rank = rank - core_strides.len();
    let (mut rows, mut elements) = (1, 1);
    for axis in (0..rank).rev() {
        let (length, packed) = (shape[axis], rows * elements);
        if length != 1 && (length == 0 || strides[axis] != packed * width as i64) {
            return None;
        }
        match axis.checked_sub(batch_rank) {
            Some(core_axis) => (core_strides[core_axis], elements) = (packed, elements * length),
            None => rows *= length,
        }
    }
    (tensor.data.addr() & (width - 1) == 0).then_some((rows as usize, elements as usize))
}
