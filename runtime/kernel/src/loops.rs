//! The loops of generated code.

use core::ops::Range;

use crate::driver::Outcome;
use crate::simd::{Lanes, Vector, vectors};
use crate::view::Access;

/// Fixes the type of literal bounds.
#[inline(always)]
pub fn range(start: i64, stop: i64) -> Range<i64> {
    start..stop
}

/// Calls `body` with the first index and the lanes of each vector in `start..stop`.
///
/// A dense variant gets a second copy of the body for the last few lanes, so that its main loop has no masks.
#[inline(always)]
pub fn each_vector<V: Vector, S: Access>(
    mut start: i64,
    stop: i64,
    mut body: impl FnMut(i64, Lanes) -> Outcome,
) -> Outcome {
    if const { S::DENSE } {
        let mut left = stop.saturating_sub(start);
        while left >= V::LANES {
            body(start, Lanes::all::<V>())?;
            (start, left) = (start + V::LANES, left - V::LANES);
        }
        return if left > 0 { body(start, Lanes::below::<V>(left)) } else { Ok(()) };
    }
    for (first, lanes) in vectors::<V>(start, stop) {
        body(first, lanes)?;
    }
    Ok(())
}
