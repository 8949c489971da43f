//! What the functions from [`include_ops!`](crate::include_ops) take and give.

mod op;
mod slot;
mod tensor;
mod types;
mod value;

pub use opsmith_core::{Error, ErrorKind, Result};
pub use tensor::{Rank, Tensor, TensorMut};
pub use types::{Choice, Compute, Precision};

/// Limits the threads that a call uses, for the whole process. `count` is from 1 to 4096.
pub fn set_num_threads(count: usize) -> Result<()> {
    op::initialise()?;
    opsmith_core::settings::set_threads(count)
}

/// The most threads that a call uses: by default, `OPSMITH_NUM_THREADS` or the usable cores.
pub fn num_threads() -> Result<usize> {
    op::initialise().map(|()| opsmith_core::settings::threads())
}

/// Defines a function for each op that `opsmith::build` compiled in the crate's `build.rs`.
///
/// If that was called more than once, name the library by its path's stem: `include_ops!("op-defs")`.
#[macro_export]
macro_rules! include_ops {
    () => {
        include!(env!("OPSMITH_OPS", "call `opsmith::build(\"op-defs\")` in build.rs"));
    };
    ($stem:literal) => {
        include!(concat!(env!("OUT_DIR"), "/opsmith/", $stem, "/ops.rs"));
    };
}

/// For generated code only.
#[doc(hidden)]
pub mod private {
    pub use super::op::{Library, Op};
    pub use super::slot::Slot;
    pub use super::value::Value;

    /// The crates that kernels name, which the user's crate does not depend on.
    pub mod crates {
        pub use {opsmith_custom, opsmith_kernel};
    }
}
