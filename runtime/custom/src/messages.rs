//! The text of a call's faults.

use core::any::Any;
use std::sync::{Mutex, PoisonError};

use opsmith_kernel::abi::{Fault, FaultKind, Host, Text};

/// Owns what the faults point at. Several threads may fail, and only later is one of them chosen.
#[derive(Default)]
pub struct Messages(Mutex<Vec<String>>);

impl Messages {
    #[cold]
    pub fn fault(&self, kind: FaultKind, text: String) -> Fault {
        let message = Text { data: text.as_ptr(), len: text.len() };
        self.0.lock().unwrap_or_else(PoisonError::into_inner).push(text);
        Fault { message, ..Fault::new(kind) }
    }

    #[cold]
    pub fn panic(&self, payload: &(dyn Any + Send)) -> Fault {
        let formatted = payload.downcast_ref::<String>().map(String::as_str);
        let text = match formatted.or(payload.downcast_ref::<&str>().copied()) {
            Some(reason) => format!("the kernel panicked: {reason}"),
            None => "the kernel panicked".to_owned(),
        };
        self.fault(FaultKind::Failed, text)
    }
}

/// Moves a fault's message into the host's memory, which outlasts the kernel.
///
/// # Safety
/// The message must still be alive, and this must be the calling thread.
#[cold]
pub unsafe fn hand_over(fault: Fault, host: &Host) -> Fault {
    let Text { data, len } = fault.message;
    if len == 0 {
        return fault;
    }
    // SAFETY: the caller's promise.
    let copy = unsafe { (host.allocate)(host.context, len) };
    if copy.is_null() {
        return Fault { size: len as i64, ..Fault::new(FaultKind::OutOfMemory) };
    }
    // SAFETY: the copy is fresh, and as long as the message.
    unsafe { copy.copy_from_nonoverlapping(data, len) };
    Fault { message: Text { data: copy, len }, ..fault }
}
