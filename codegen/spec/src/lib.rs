//! The front end: YAML in, checked ops or diagnostics out.

pub mod model;
