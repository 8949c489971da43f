//! Runs a hand-written kernel: everything that is the same for Rust, C and C++.
//!
//! A kernel's [`Code`] loops over a [`Block`] of batch elements, whose tensors have the dtypes and the
//! layouts that it was compiled for. This crate cuts a call into such blocks, converts what does not
//! fit, shares the blocks between threads, and adds up the returns that are sums over the batch.
//! [`cuda`] does the same for a kernel in a `.cu` file.

mod batch;
mod block;
mod choose;
mod code;
mod convert;
pub mod cuda;
pub mod float8;
mod found;
mod kernel;
mod lane;
mod launch;
mod messages;
mod pace;
mod shortcut;
mod sums;
mod walk;
mod worker;

use core::ffi::c_void;

pub use block::{Block, Slot};
pub use code::{Code, Entry, Instance, Key, Provides};
pub use kernel::{Element, Kernel, Port, Ports, Role};
use messages::Messages;
use opsmith_kernel::abi::{self, Call, Fault, Host};
pub use opsmith_kernel::abi::{DType, FaultKind as Failure, Isa};
use opsmith_kernel::driver::without_panic;
pub use opsmith_kernel::view::half::round_to_odd;

/// An entry of a library's table.
pub const fn op(
    name: &'static str,
    signature: &'static str,
    fingerprint: &'static str,
    kernel: &'static Kernel,
) -> abi::Op {
    abi::Op::new(name, signature, fingerprint, run, (&raw const *kernel).cast())
}

/// A call, and the code that was chosen for it.
struct Job<'a> {
    kernel: &'a Kernel,
    call: &'a Call,
    instance: &'a Instance,
    messages: &'a Messages,
}

unsafe extern "C" fn run(
    kernel: *const c_void,
    call: *const Call,
    host: *const Host,
    fault: *mut Fault,
) -> bool {
    // SAFETY: `op` pairs this function with a kernel, and the ABI promises a call and a live host.
    let (kernel, call, host) = unsafe { (&*kernel.cast(), &*call, &*host) };
    let messages = Messages::default();
    // SAFETY: the ABI promises that the call is bound.
    let launch = || unsafe {
        let job =
            Job { kernel, call, instance: choose::instance(kernel, call), messages: &messages };
        shortcut::run(&job).unwrap_or_else(|| launch::launch(&job, host))
    };
    let Err(found) = without_panic(launch) else { return true };
    // SAFETY: the message is still in `messages`, and the ABI promises room for a fault.
    unsafe { fault.write(messages::hand_over(found, host)) };
    false
}
