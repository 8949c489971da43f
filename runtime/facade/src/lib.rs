//! Kernels for opsmith's ops, in safe Rust.
//!
//! [`custom_op`] makes a function the kernel of the op that has its name in `op-defs/`. The function
//! takes scalars and [`ndarray`] views of one batch element:
//!
//! ```ignore
//! use opsmith::prelude::*;
//!
//! #[custom_op]
//! fn norm<T: Float>(x: ArrayView1<T>) -> T {
//!     x.iter().map(|&x| x * x).sum::<T>().sqrt()
//! }
//! ```

#[cfg(feature = "call")]
pub mod call;
mod error;
mod float8;
#[doc(hidden)]
pub mod glue;
mod numbers;

pub use error::Error;
pub use float8::{f8e4m3fn, f8e5m2};
pub use half::{self, bf16, f16};
pub use numbers::{Element, Float, Int, Stored};
#[cfg(feature = "build")]
pub use opsmith_build::build;
pub use opsmith_macros::custom_op;
pub use {ndarray, num_traits};

/// What most kernels name.
pub mod prelude {
    pub use ndarray::Zip;
    pub use ndarray::prelude::*;

    pub use crate::{Element, Error, Float, Int, Stored, bf16, custom_op, f8e4m3fn, f8e5m2, f16};
}
