//! Compiles an op's CUDA kernels, and queues its calls on a device. It knows no framework.
//!
//! Bind a call with `opsmith-core`, allocate its results on the device, and pass it to [`run`]. Nothing of
//! CUDA is loaded before that.

mod compiler;
mod cubins;
mod driver;
mod functions;
mod gpu;
mod program;
mod report;
mod search;
mod session;
pub mod settings;

pub use compiler::{Compiled, Compiler};
pub use driver::{Driver, Properties};
pub use program::{Program, programs};
pub use report::{synchronize, take_error};
pub use session::{Lender, Target, run};

use opsmith_core::{Error, ErrorKind};

/// A compute capability, as in `sm_86`: ten times the major number, plus the minor.
pub type Architecture = u32;

/// A release of CUDA: its major and minor numbers.
pub type Version = (u32, u32);

/// The oldest major release whose driver or NVRTC will do.
const OLDEST_CUDA: u32 = 12;

#[cold]
fn failure(message: String) -> Error {
    Error::new(ErrorKind::Runtime, message)
}

/// A panic cannot leave the lists that these locks guard half changed.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
