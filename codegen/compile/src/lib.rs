//! Gradients, schedules and emitters for checked ops.

pub mod cpu;
pub mod gradient;
