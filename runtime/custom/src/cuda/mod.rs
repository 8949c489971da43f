//! Runs a hand-written CUDA kernel.
//!
//! A library embeds the user's file, and a generated *shim* that loops over the batch and calls the
//! function. `dtypes` chooses the template's arguments, `places` gives each tensor memory that fits
//! them, `parameter` describes that to the shim, and `launch` queues it all.

mod dtypes;
mod found;
mod launch;
mod parameter;
mod places;
mod program;

use core::cell::RefCell;
use core::ffi::c_void;

pub use opsmith_kernel::abi::cuda::Entry;
use opsmith_kernel::abi::cuda::{Device, Visit};
use opsmith_kernel::abi::{Call, DType, Fault, FaultKind, Text};
use opsmith_kernel::cuda::{Queue, support_programs};
use opsmith_kernel::driver::without_panic;

use crate::Ports;

/// The threads of a block.
const THREADS: u64 = 256;

pub struct Kernel {
    pub ports: Ports,
    /// Whether it has side effects, so that its batch must run in order.
    pub is_ordered: bool,
    /// The dtypes that it is compiled for, narrowest first: for each type variable, and then for `float`.
    pub variables: &'static [&'static [DType]],
    /// A bit for each return that the shim stores whole, so that it needs no zeros first.
    pub stored: u64,
    /// The names of the sizes that it finds, in the order of its parameters.
    pub found_sizes: &'static [&'static str],
    /// The name of its `__global__` function, which profilers show.
    pub entry: &'static str,
    /// The user's file, with those that it includes.
    pub source: &'static str,
    /// The lines that define `kernels::opsmith_parameter` and the template `kernels::opsmith_run`.
    pub shim: &'static [&'static str],
}

/// What goes into an op's entry in its library's table.
pub const fn entry(kernel: &'static Kernel) -> Entry {
    let context = (&raw const *kernel).cast();
    Entry { struct_size: size_of::<Entry>(), context, run, list_programs }
}

unsafe extern "C" fn run(
    kernel: *const c_void,
    call: *const Call,
    device: *const Device,
    fault: *mut Fault,
) -> bool {
    // SAFETY: `entry` pairs this function with a kernel, and the ABI promises a bound call and a device.
    let launch = || unsafe { launch::launch(&*kernel.cast(), &*call, &Queue::new(&*device)) };
    let Err(found) = without_panic(launch) else { return true };
    // SAFETY: the ABI promises room for a fault.
    unsafe { fault.write(found) };
    false
}

unsafe extern "C" fn list_programs(kernel: *const c_void, visit: Visit, data: *mut c_void) {
    // SAFETY: `entry` pairs this function with a kernel.
    let kernel: &Kernel = unsafe { &*kernel.cast() };
    let own = dtypes::all(kernel).into_iter().map(|dtypes| program::source(kernel, &dtypes));
    for source in own.chain(support_programs()) {
        // SAFETY: the caller pairs `visit` with `data`, and the program outlives the call.
        unsafe { visit(data, &source.program()) };
    }
}

/// A fault whose message lasts until this thread's next one.
#[cold]
fn refusal(kind: FaultKind, text: String) -> Fault {
    thread_local!(static LAST: RefCell<String> = const { RefCell::new(String::new()) });
    let message = Text { data: text.as_ptr(), len: text.len() };
    LAST.set(text);
    Fault { message, ..Fault::new(kind) }
}
