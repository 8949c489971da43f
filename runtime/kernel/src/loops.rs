//! The loops of generated code.

use core::marker::PhantomData;
use core::ops::Range;

use crate::driver::Outcome;
use crate::simd::{self, Lanes, Vector};
use crate::view::Access;

/// Fixes the type of literal bounds.
#[inline(always)]
pub fn range(start: i64, stop: i64) -> Range<i64> {
    start..stop
}

/// A range, cut into vectors.
pub struct Vectors<V, S> {
    start: i64,
    stop: i64,
    types: PhantomData<(V, S)>,
}

#[inline(always)]
pub fn vectors<V: Vector, S: Access>(start: i64, stop: i64) -> Vectors<V, S> {
    Vectors { start, stop, types: PhantomData }
}

impl<V: Vector, S: Access> Vectors<V, S> {
    /// Calls `body` with the first index and the lanes of each vector.
    ///
    /// A dense variant gets a second copy of the body for the last lanes, so that its main loop has no masks.
    #[inline(always)]
    pub fn each(self, mut body: impl FnMut(i64, Lanes) -> Outcome) -> Outcome {
        let Self { mut start, stop, .. } = self;
        if const { S::DENSE } {
            let mut left = stop.saturating_sub(start);
            while left >= V::LANES {
                body(start, Lanes::all::<V>())?;
                (start, left) = (start + V::LANES, left - V::LANES);
            }
            return if left > 0 { body(start, Lanes::below::<V>(left)) } else { Ok(()) };
        }
        for (first, lanes) in simd::vectors::<V>(start, stop) {
            body(first, lanes)?;
        }
        Ok(())
    }

    /// The same, for a range that is often short. A dense variant gets a third copy of the body, in which
    /// the compiler can see that the second register is idle.
    #[inline(always)]
    pub fn each_of_few(self, mut body: impl FnMut(i64, Lanes) -> Outcome) -> Outcome {
        let count = self.stop.saturating_sub(self.start);
        if const { S::DENSE } && (1..=V::LANES / 2).contains(&count) {
            return body(self.start, Lanes::below::<V>(count) & Lanes::below::<V>(V::LANES / 2));
        }
        self.each(body)
    }

    /// The same, where the main loop also keeps to the `interior`, and tells the body that it does.
    #[inline(always)]
    pub fn each_with(
        self,
        interior: Range<i64>,
        mut body: impl FnMut(i64, Lanes, bool) -> Outcome,
    ) -> Outcome {
        let Self { mut start, stop, .. } = self;
        let last_inside = interior.end.min(stop).saturating_sub(V::LANES);
        while start < stop {
            if const { S::DENSE } && start >= interior.start {
                while start <= last_inside && last_inside != i64::MIN {
                    body(start, Lanes::all::<V>(), true)?;
                    start += V::LANES;
                }
                if start == stop {
                    break;
                }
            }
            body(start, Lanes::below::<V>(stop.saturating_sub(start)), false)?;
            start = start.saturating_add(V::LANES);
        }
        Ok(())
    }
}
