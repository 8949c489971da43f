//! Gradients, schedules and emitters for checked ops.

pub mod gradient;
