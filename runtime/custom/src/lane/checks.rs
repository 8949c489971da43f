//! Arguments that binding accepts, and that a hand-written kernel cannot be given.

use core::cell::Cell;

use opsmith_kernel::abi::{DType, Fault, FaultKind};

use super::Layout;
use crate::Port;
use crate::convert::read_int;
use crate::launch::Setup;
use crate::walk::walk;

/// Refuses memory that cannot be viewed as it is.
///
/// # Safety
/// The tensor must be readable.
#[inline]
pub unsafe fn untouched(setup: &Setup, port: &Port, layout: &Layout) -> Result<(), Fault> {
    // SAFETY: the caller's promise.
    if unsafe { layout.is_valid() } {
        return Ok(());
    }
    let problem =
        if layout.is_aligned() { "holds a bool that is not 0 or 1" } else { "is unaligned" };
    let message = format!("{} {problem}, and skip_transform forbids a copy", port.name);
    Err(setup.job.messages.fault(FaultKind::BadValue, message))
}

/// Refuses a Python integer that is too wide for the dtype which the arrays have settled.
///
/// # Safety
/// The tensor must be readable.
#[inline]
pub unsafe fn narrowing(
    setup: &Setup,
    port: &Port,
    layout: &Layout,
    taken: DType,
) -> Result<(), Fault> {
    // SAFETY: the caller's promise.
    let problem = unsafe { too_wide(port, layout, taken) };
    problem.map_or(Ok(()), |problem| Err(setup.job.messages.fault(FaultKind::BadValue, problem)))
}

/// Describes the first integer that does not fit in `taken`.
///
/// # Safety
/// The tensor must be readable.
#[inline]
pub unsafe fn too_wide(port: &Port, layout: &Layout, taken: DType) -> Option<String> {
    if layout.dtype != DType::Int64 {
        return None;
    }
    let (range, name) = match taken {
        DType::Int8 => (i8::MIN.into()..=i8::MAX.into(), "int8"),
        DType::UInt8 => (0..=u8::MAX.into(), "uint8"),
        DType::Int16 => (i16::MIN.into()..=i16::MAX.into(), "int16"),
        DType::Int32 => (i32::MIN.into()..=i32::MAX.into(), "int32"),
        _ => return None,
    };
    let outlier = Cell::new(None::<i64>);
    walk(layout.shape, (*layout).into(), (*layout).into(), &|count, line, _| {
        // SAFETY: the line is part of the tensor.
        let mut values = (0..count).map(|at| unsafe { read_int(line.at(at), DType::Int64) });
        outlier.set(outlier.get().or_else(|| values.find(|value| !range.contains(value))));
    });
    Some(format!("{} holds {}, which does not fit in {name}", port.name, outlier.get()?))
}
