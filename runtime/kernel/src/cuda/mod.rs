//! Launches a generated op's CUDA kernels: everything that is the same for every op.
//!
//! A call gives each tensor its memory, and then runs the op's steps. For each kernel it picks the
//! *variant* that suits the tensors, which NVRTC compiles on first use, and a *geometry* of threads.

mod geometry;
mod launch;
mod memory;
mod queue;
mod table;
mod transfer;
mod variant;
mod view;

use core::ffi::c_void;

pub use queue::{Function, Queue, Source};
pub use table::{Choice, Kernel, Launcher, Local, Site, Step, Temp};
pub use transfer::support_programs;
pub use view::{Batch, View};

use crate::abi::cuda::{Device, Entry, Visit};
use crate::abi::{Call, Fault};
use crate::driver::without_panic;
pub use crate::{Inputs, Measure};

/// Device code: dtypes and their conversions.
pub const ELEMENTS: &str = include_str!("device/elements.cuh");
/// Device code that reports errors. It needs [`ELEMENTS`].
pub const REPORT: &str = include_str!("device/report.cuh");
const MATHS: &str = include_str!("device/maths.cuh");
const RANDOM: &str = include_str!("device/random.cuh");
const GROUP: &str = include_str!("device/group.cuh");
const TENSOR: &str = include_str!("device/tensor.cuh");

pub type Outcome<T = ()> = Result<T, Fault>;

/// Everything that a generated launcher names.
pub mod prelude {
    pub use super::{
        Choice, Inputs, Kernel, Launcher, Local, Measure, Outcome, Site, Step, Temp, entry,
    };
    pub use crate::abi::DType;
    pub use crate::abi::cuda::Entry;
    pub use crate::driver::{Kind, Port};
    pub use crate::{Grouped, Unfolding, int, real};
}

/// What goes into an op's entry in its library's table.
pub const fn entry(launcher: &'static Launcher) -> Entry {
    let context = (&raw const *launcher).cast();
    Entry { struct_size: size_of::<Entry>(), context, run, list_programs }
}

unsafe extern "C" fn run(
    launcher: *const c_void,
    call: *const Call,
    device: *const Device,
    fault: *mut Fault,
) -> bool {
    // SAFETY: `entry` pairs this function with a launcher, and the ABI promises a bound call and a device.
    let launch = || unsafe {
        let launcher: &Launcher = &*launcher.cast();
        let run = |call: &Call| launch::launch(launcher, Inputs::new(call), &Queue::new(&*device));
        launcher.unfolding.map_or_else(|| run(&*call), |unfolding| unfolding.apply(call, run))
    };
    let Err(found) = without_panic(launch) else { return true };
    // SAFETY: the ABI promises room for a fault.
    unsafe { fault.write(found) };
    false
}

unsafe extern "C" fn list_programs(launcher: *const c_void, visit: Visit, data: *mut c_void) {
    // SAFETY: `entry` pairs this function with a launcher.
    let launcher: &Launcher = unsafe { &*launcher.cast() };
    for source in variant::usual_programs(launcher).chain(support_programs()) {
        // SAFETY: the caller pairs `visit` with `data`, and the program outlives the call.
        unsafe { visit(data, &source.program()) };
    }
}
