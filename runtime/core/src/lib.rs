//! Loads op libraries, binds calls, and lends kernels threads and memory. It knows no Python.
//!
//! A call goes: [`Library::op`], [`Call::new`], one `push_*` for each argument, [`Call::bind`], allocate
//! each of [`BoundCall::results`], and [`BoundCall::run`]. For a CUDA device, the last step is
//! `opsmith-cuda`'s.

mod call;
mod error;
mod host;
mod library;
pub mod settings;

pub use call::{AllocateFound, BoundCall, Call, Found, Inherited, Mode, Number, Part, ResultType};
pub use error::{Error, ErrorKind, Result};
pub use host::{Caller, Standalone, advise_huge_pages, has_forked, run_on_pool, watch_for_fork};
pub use library::{Library, Op};
