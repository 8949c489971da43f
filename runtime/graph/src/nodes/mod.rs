//! The nodes that move data, or arrange it for a prim. They follow NumPy's rules, and its errors.

pub mod create;
pub mod index;
pub mod matmul;
pub mod reduce;
mod selection;
pub mod views;
