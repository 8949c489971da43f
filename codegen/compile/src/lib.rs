//! Gradients, schedules and emitters for checked ops.
