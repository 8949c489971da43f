//! The functions that XLA calls. They know no op, and let no panic out.

use std::panic::{AssertUnwindSafe, catch_unwind};

use opsmith_core::{Error, ErrorKind, Result};
use opsmith_signature::DType;

use super::request::malformed;
use super::xla::{Buffer, Frame, Status};
use super::{cuda, denormals, launch, tickets};

/// Runs the op that the attributes name.
///
/// # Safety
///
/// Only XLA may call it.
pub unsafe extern "C" fn run_op(frame: *mut Frame) -> Status {
    // SAFETY: the frame is XLA's.
    unsafe { serve(frame, run) }
}

/// The same for XLA's CUDA platform. It only queues the work.
///
/// # Safety
///
/// Only XLA may call it.
pub unsafe extern "C" fn run_op_on_cuda(frame: *mut Frame) -> Status {
    // SAFETY: the frame is XLA's.
    unsafe { serve(frame, cuda::run) }
}

/// Fails if its first argument is an error's ticket. XLA passes the others on, as its results.
///
/// # Safety
///
/// Only XLA may call it.
pub unsafe extern "C" fn raise_ticket(frame: *mut Frame) -> Status {
    let redeem = |frame: &Frame| {
        // SAFETY: this handler is registered only for the CPU.
        let ticket = frame.args().first().and_then(|it| unsafe { it.integer() });
        tickets::redeem(ticket.ok_or_else(malformed)?)
    };
    // SAFETY: the frame is XLA's.
    unsafe { serve(frame, redeem) }
}

/// # Safety
///
/// `frame` must be what XLA passed to the handler.
unsafe fn serve(frame: *mut Frame, work: impl FnOnce(&Frame) -> Result<()>) -> Status {
    // SAFETY: as the caller says.
    let Some(frame) = (unsafe { Frame::open(frame) }) else { return std::ptr::null_mut() };
    let outcome = catch_unwind(AssertUnwindSafe(|| work(frame))).unwrap_or_else(|_| {
        let message = "opsmith: the runtime panicked, which is a bug in opsmith".to_owned();
        Err(Error::new(ErrorKind::Runtime, message))
    });
    outcome.map_or_else(|error| frame.fail(&error), |()| std::ptr::null_mut())
}

fn run(frame: &Frame) -> Result<()> {
    let outcome = denormals::kept(|| launch::run(frame));
    if frame.attribute("ticket").is_none() {
        return outcome;
    }
    let is_int64 = |it: &&&Buffer| it.dtype() == Some(DType::Int64) && it.shape().is_empty();
    let buffer = frame.results().last().filter(is_int64).ok_or_else(malformed)?;
    // SAFETY: this result holds one int64.
    unsafe { buffer.data().cast::<i64>().write_unaligned(tickets::issue(outcome)) };
    Ok(())
}
