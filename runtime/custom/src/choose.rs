//! Chooses the instance of a kernel's code for a call's dtypes.

use opsmith_kernel::abi::{Call, DType};

use crate::kernel::tensor;
use crate::{Element, Instance, Kernel, Role};

/// The narrowest that loses nothing. A later dtype of a variable holds an earlier one, or else the
/// earlier one has an instance too, which comes first.
///
/// # Safety
/// `call` must be bound to the kernel's op.
#[inline]
pub unsafe fn instance(kernel: &Kernel, call: &Call) -> &'static Instance {
    let instances = kernel.code.instances;
    let (widest, others) = instances.split_last().expect("code has an instance");
    let holds = |instance: &&Instance| {
        // SAFETY: the caller's promise.
        let need = |position| unsafe { need(kernel, call, widest, position) };
        let mut needs = (0..kernel.ports.count()).filter_map(need);
        needs.all(|(variable, needed)| width(instance.dtypes[variable]) >= needed)
    };
    let narrowest = others.iter().find(holds).unwrap_or(widest);
    // SAFETY: as above.
    let sees_memory = |instance: &&Instance| unsafe { sees_memory(kernel, call, instance) };
    if !call.is_gradient || sees_memory(&narrowest) {
        return narrowest;
    }
    // The tensors that are never cast keep their forward dtypes, whatever the compute type.
    let changes = |instance: &&Instance| {
        instance.dtypes.iter().zip(narrowest.dtypes).filter(|(a, b)| a != b).count()
    };
    instances.iter().filter(sees_memory).min_by_key(changes).unwrap_or(narrowest)
}

/// What a type variable stands for. In a gradient, whose upstream gradients may be wider than its
/// forward call's tensors, that is a stand-in: the compute type, or int64.
///
/// # Safety
/// The call must have a type variable at this position.
#[inline]
pub unsafe fn bound(call: &Call, variable: usize) -> DType {
    // SAFETY: the caller's promise.
    match unsafe { *call.type_vars.add(variable) } {
        dtype if !call.is_gradient => dtype,
        dtype if dtype.is_float() => call.compute,
        _ => DType::Int64,
    }
}

/// Orders the floats, and the integers, from the narrowest.
#[inline]
pub fn width(dtype: DType) -> u32 {
    dtype as u32 + if dtype.is_float8() { 0 } else { DType::Float8E5M2 as u32 }
}

/// The variable of a port, and the [`width`] of the narrowest dtype that will do for it.
#[inline]
unsafe fn need(
    kernel: &Kernel,
    call: &Call,
    widest: &Instance,
    position: usize,
) -> Option<(usize, u32)> {
    let (variable, mut dtype) = match kernel.ports.get(position).element {
        Element::Fixed(_) => return None,
        // SAFETY: a bound call has a dtype for each type variable.
        Element::Variable(at) => (at, unsafe { bound(call, at) }),
        Element::Compute(at) => (at, call.compute),
    };
    let most = width(widest.dtypes[variable]);
    // A gradient's variables are only stand-ins: int64, or a compute type that the op may not have.
    if call.is_gradient && (dtype == DType::Int64 || width(dtype) > most) {
        // SAFETY: a port with a variable is a tensor.
        dtype = unsafe { tensor(kernel.ports.value(call, position)) }?.dtype;
    }
    Some((variable, width(dtype).min(most)))
}

/// Whether `instance` takes every `skip_transform` argument in the dtype that it has.
unsafe fn sees_memory(kernel: &Kernel, call: &Call, instance: &Instance) -> bool {
    let mut untouched =
        kernel.ports.args.iter().enumerate().filter(|it| it.1.role == Role::Untouched);
    untouched.all(|(position, port)| {
        // SAFETY: the port is a tensor of the bound call.
        let given = unsafe { tensor(kernel.ports.value(call, position)) };
        given.is_none_or(|given| given.dtype == port.dtype(instance))
    })
}
