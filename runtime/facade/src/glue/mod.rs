//! What the code from `#[custom_op]` calls. It is no part of the API.

mod rows;

use std::any::Any;
use std::fmt::Display;

use opsmith_custom::Failure;
pub use opsmith_custom::{Block, Code, DType, Instance, Key, Provides};
pub use rows::{Rows, Scalars};

use crate::Error;

/// Runs `rows`, which is inlined, as code for the best instruction set that the call may use.
/// Rust neither fuses nor regroups floats, so each set gives the same bits.
#[inline(always)]
pub fn with_best_isa(block: &Block, rows: impl FnOnce()) {
    #[cfg(all(target_arch = "x86_64", not(target_feature = "avx2")))]
    if block.isa() >= opsmith_custom::Isa::Avx2 {
        #[target_feature(enable = "avx2,fma,f16c,bmi2")]
        fn avx2(rows: impl FnOnce()) {
            rows();
        }
        // SAFETY: the runtime has checked that the CPU has these features.
        return unsafe { avx2(rows) };
    }
    let _ = block;
    rows();
}

#[cold]
pub fn fail<E: Display + 'static>(block: &Block, error: E) {
    let chosen = (&error as &dyn Any).downcast_ref::<Error>();
    // The alternate form has an error's causes too, where it keeps any.
    block.fail(chosen.map_or(Failure::Failed, |error| error.kind), format!("{error:#}"));
}
