//! Kernels for `opsmith test` to judge. Most take f64 alone, which is quickest to compile.

#![allow(unused_variables)]

mod right;
mod wrong_gradients;
mod wrong_kernels;
