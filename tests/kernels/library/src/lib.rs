//! The kernels of op-defs/rust.yaml. Between them they use every form of signature.
#![forbid(unsafe_code)]

mod failures;
mod flags;
mod forms;
mod found;
mod rows;
mod scalars;
