//! Runs a generated [`Kernel`]: everything that is the same for every op.
//!
//! The batch is cut into tiles of rows along one axis. Many small tiles are shared out between threads,
//! and each runs all stages while its rows are in cache. A few large ones run in turn, and each stage is
//! split instead. Whatever can change a result's bits is decided from the shapes alone.

mod arena;
mod batch;
mod checks;
mod detours;
mod frame;
mod groups;
mod kernel;
mod launch;
mod numbers;
mod packs;
mod panels;
mod sizes;
mod spread;
mod tasks;
mod temps;
mod tiles;
mod totals;
mod transpose;
mod variants;

use core::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind};

pub use arena::{Arena, StackBlock};
pub use batch::shape_and_strides;
pub use frame::{Failed, Frame, Measures, Outcome};
pub use kernel::{Fold, Kernel, Kind, Need, Port, Scope, ShortRows, Split, Stage, Temp};
pub use tasks::{share, share_tasks};
pub use variants::{Body, Variants};

use crate::abi::{self, Call, Fault, FaultKind, Host, Text};

/// An entry of a library's table.
pub const fn op(
    name: &'static str,
    signature: &'static str,
    fingerprint: &'static str,
    kernel: &'static Kernel,
) -> abi::Op {
    abi::Op::new(name, signature, fingerprint, run, (&raw const *kernel).cast())
}

/// The entry of an op that has kernels only for other devices.
pub const fn op_without_kernel(
    name: &'static str,
    signature: &'static str,
    fingerprint: &'static str,
) -> abi::Op {
    unsafe extern "C" fn refuse(
        _: *const c_void,
        _: *const Call,
        _: *const Host,
        fault: *mut Fault,
    ) -> bool {
        let message = Text::new("it has no kernel for the CPU, and no formula");
        // SAFETY: the ABI promises room for a fault.
        unsafe { fault.write(Fault { message, ..Fault::new(FaultKind::Failed) }) };
        false
    }
    abi::Op::new(name, signature, fingerprint, refuse, core::ptr::null())
}

/// A library's table.
pub const fn library(ops: &'static [&'static abi::Op]) -> abi::Library {
    abi::Library {
        version: abi::VERSION,
        struct_size: size_of::<abi::Library>() as u32,
        op_count: ops.len(),
        ops: ops.as_ptr().cast(),
    }
}

unsafe extern "C" fn run(
    kernel: *const c_void,
    call: *const Call,
    host: *const Host,
    fault: *mut Fault,
) -> bool {
    // SAFETY: `op` pairs this function with a kernel, and the ABI promises a bound call and a live host.
    let launch = || unsafe {
        let kernel: &Kernel = &*kernel.cast();
        let run = |call: &Call| launch::launch(kernel, call, &*host);
        kernel.unfolding.map_or_else(|| run(&*call), |unfolding| unfolding.apply(call, run))
    };
    let Err(found) = without_panic(launch) else { return true };
    // SAFETY: the ABI promises room for a fault.
    unsafe { fault.write(found) };
    false
}

/// Turns a panic into a fault, since none may cross the ABI.
pub fn without_panic(work: impl FnOnce() -> Result<(), Fault>) -> Result<(), Fault> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or(Err(Fault::new(FaultKind::Panic)))
}
