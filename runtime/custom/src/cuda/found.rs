//! Returns whose sizes the kernel finds. They are the one reason that a call waits for the device.

use opsmith_kernel::abi::{Call, Fault, FaultKind};
use opsmith_kernel::cuda::{Outcome, Queue, View};
use opsmith_kernel::strided::row_major;

use super::places::Place;
use super::{Kernel, refusal};
use crate::Role;
use crate::found::no_memory;
use crate::kernel::tensor;

/// Copies the leading part of each such return to memory of its own size.
///
/// # Safety
/// `call` must be bound to the kernel's op, and `places` and `sizes` must be what its launch was given.
pub unsafe fn deliver(
    kernel: &Kernel,
    call: &Call,
    queue: &Queue,
    places: &[Place],
    sizes: u64,
) -> Outcome {
    if kernel.found_sizes.is_empty() {
        return Ok(());
    }
    let mut words = vec![[0; size_of::<i64>()]; kernel.found_sizes.len()];
    queue.read(words.as_flattened_mut(), sizes)?;
    let size = |name| kernel.found_sizes.iter().position(|&it| it == name).map(|at| words[at]);

    for (result, port) in kernel.ports.returns.iter().enumerate() {
        let position = kernel.ports.args.len() + result;
        let (Role::Found(names), Some(bound)) = (port.role, places[position].tensor()) else {
            continue;
        };
        let mut shape = bound.shape.clone();
        for (axis, (&name, length)) in names.iter().zip(&mut shape).enumerate() {
            let (most, found) = (*length, size(name).map_or(*length, i64::from_le_bytes));
            if !(0..=most).contains(&found) {
                let gave = format!("the kernel gave {} {found} elements on axis {axis}", port.name);
                let problem = format!("{gave}, but {name} must be from 0 to {most}");
                return Err(refusal(FaultKind::Failed, problem));
            }
            *length = found;
        }
        // SAFETY: the port is a return of the bound call.
        let given = unsafe { tensor(kernel.ports.value(call, position)) };
        let dtype = given.ok_or(Fault::new(FaultKind::Panic))?.dtype;
        let mut strides = vec![0; shape.len()];
        let bytes = row_major(&shape, dtype.bytes(), &mut strides);
        // SAFETY: this is the calling thread, and the shape is within the return's bounds.
        let memory = unsafe { (call.allocate_found)(call.found_context, result, shape.as_ptr()) };
        if memory.is_null() {
            return Err(no_memory(bytes));
        }
        let to = View { address: memory.addr() as u64, dtype, strides };
        queue.transfer(&shape, &bound.view, &shape, &to)?;
    }
    Ok(())
}
