//! Derived gradients, judged by the reference interpreter.

mod calls;
mod cost;
mod differences;
mod exact;
mod library;
mod lookups;
mod refusals;
