//! Calls of ops whose signatures come from specs, and whose kernels are written by hand.

mod dtypes;
mod kernels;
mod libraries;
mod pool;
mod shapes;
mod support;
