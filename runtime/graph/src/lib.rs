//! Static graphs of ops: their data model, executor and saved form. It knows no Python.
//!
//! A [`Graph`] is plain data. [`Plan::new`] validates it against the caller's op libraries, and
//! [`Plan::run`] runs it. [`Model`] does both for a saved file.

mod copy;
mod element;
mod error;
mod file;
mod loaded;
mod memory;
pub mod model;
mod nodes;
mod number;
mod plan;
mod run;
mod tensor;
mod value;
mod walk;

pub use element::Element;
pub use error::{Error, ErrorKind, Result};
pub use file::{Saved, Tensors, read_tensors, write_tensors};
pub use loaded::Model;
pub use model::Graph;
pub use number::Number;
pub use opsmith_core::{Caller, Library, Standalone, settings};
pub use opsmith_signature::DType;
pub use plan::Plan;
pub use run::{Host, Outcome};
pub use tensor::Tensor;
pub use value::Value;
