//! What generated code links: the ABI, vectors, maths and the stage driver.

pub mod abi;
pub mod cuda;
mod divisor;
pub mod driver;
mod inputs;
pub mod int;
mod loops;
pub mod random;
pub mod real;
pub mod simd;
pub mod strided;
mod sum;
mod unfold;
pub mod view;

pub use divisor::Divisor;
pub use driver::{library, op, op_without_kernel};
pub use inputs::{Inputs, Measure};
pub use sum::Sum;
pub use unfold::{Grouped, Unfolding};

/// Everything that a generated module names.
pub mod prelude {
    pub use crate::abi::DType;
    pub use crate::driver::{
        Body, Fold, Frame, Kernel, Kind, Measures, Need, Outcome, Port, Scope, ShortRows, Split,
        Stage, Temp, Variants,
    };
    pub use crate::loops::{range, vectors};
    pub use crate::simd::{Integer, Lanes, Mask, Real, Scalar, Vector};
    pub use crate::view::{AHEAD, ReadWindow, WriteWindow};
    pub use crate::view::{
        Access, Any, BF16, Bool, Dense, E4M3, E5M2, F16, F32, F64, I8, I16, I32, I64, U8,
    };
    pub use crate::{Divisor, Grouped, Sum, Unfolding, int, random, real};
}
