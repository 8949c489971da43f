//! What generated code links: the ABI, vectors, maths and the stage driver.

pub mod abi;
mod divisor;
pub mod int;
pub mod real;
pub mod simd;
mod sum;
pub mod view;

pub use divisor::Divisor;
pub use sum::Sum;
