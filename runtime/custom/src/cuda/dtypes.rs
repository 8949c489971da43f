//! Chooses the dtype that each of a kernel's variables is compiled for.

use opsmith_kernel::abi::cuda::Residence;
use opsmith_kernel::abi::{Call, DType};
use opsmith_kernel::cuda::Queue;

use super::Kernel;
use crate::choose::{bound, width};
use crate::kernel::tensor;
use crate::{Element, Role};

/// For each variable, the narrowest that loses nothing.
///
/// # Safety
/// `call` must be bound to the kernel's op, on the queue's device.
pub unsafe fn choose(kernel: &Kernel, call: &Call, queue: &Queue) -> Vec<DType> {
    let choose = |(variable, choices): (usize, &&[DType])| {
        // SAFETY: the caller's promise.
        let needs = unsafe { needs(kernel, call, queue, variable) };
        let fit = choices.iter().find(|&&choice| needs.iter().all(|&need| holds(choice, need)));
        *fit.or(choices.last()).expect("a variable has a dtype")
    };
    kernel.variables.iter().enumerate().map(choose).collect()
}

/// Every choice that a call can make.
pub fn all(kernel: &Kernel) -> Vec<Vec<DType>> {
    kernel.variables.iter().fold(vec![Vec::new()], |heads, choices| {
        let extended = |head| choices.iter().map(move |&dtype| [head, &[dtype][..]].concat());
        heads.iter().map(Vec::as_slice).flat_map(extended).collect()
    })
}

unsafe fn needs(kernel: &Kernel, call: &Call, queue: &Queue, variable: usize) -> Vec<DType> {
    let ports = &kernel.ports;
    if ports.all().any(|port| port.element == Element::Compute(variable)) {
        return vec![call.compute];
    }
    // SAFETY: a bound call has a dtype for each type variable.
    let bound = unsafe { bound(call, variable) };
    if !call.is_gradient {
        return vec![bound];
    }
    // A gradient's variables are only stand-ins. Its tensors' own dtypes spare it the copies.
    let mut needs = Vec::new();
    for (position, port) in ports.all().enumerate() {
        // SAFETY: a port with a variable is a tensor, and the first ports are the arguments.
        let given = unsafe {
            let is_own = port.element == Element::Variable(variable)
                && (position >= ports.args.len()
                    || queue.residence(position) != Residence::Numbers);
            is_own.then(|| tensor(ports.value(call, position))).flatten()
        };
        match given.map(|given| given.dtype).filter(|it| it.is_float() == bound.is_float()) {
            Some(dtype) if port.role == Role::Untouched => return vec![dtype],
            dtype => needs.extend(dtype),
        }
    }
    if needs.is_empty() { vec![bound] } else { needs }
}

fn holds(wide: DType, narrow: DType) -> bool {
    use DType::{BFloat16, Float8E4M3Fn, Float8E5M2, Float16, Int8, UInt8};
    let is_sideways =
        matches!((narrow, wide), (Int8, UInt8) | (Float16, BFloat16) | (Float8E4M3Fn, Float8E5M2));
    width(wide) >= width(narrow) && !is_sideways
}
