//! The errors that a stage can meet.

use std::sync::{Mutex, PoisonError};

use super::{Failed, Frame, Outcome};
use crate::abi::{Fault, FaultKind, Text};
use crate::int;
use crate::simd::{Integer, Lanes, Vector, rarely};

/// The errors of a call's stored elements, which count only if those are read. They are numbered from 1.
pub(super) type Postponed = Mutex<Vec<Fault>>;

impl Frame<'_> {
    /// Gives 0 if the work succeeds, and else the number of its error.
    #[inline(always)]
    pub fn attempt(&self, work: impl FnOnce() -> Outcome) -> i64 {
        if work().is_ok() { 0 } else { self.postpone() }
    }

    /// The same for each lane. If the lanes fail together, each is tried alone.
    #[inline(always)]
    pub fn attempt_lanes<V: Vector>(
        &self,
        lanes: Lanes,
        mut work: impl FnMut(Lanes) -> Outcome,
    ) -> V::Int {
        let (mut faults, mut tried, mut untried) = (V::Int::splat(0), lanes, Lanes::NONE);
        loop {
            if work(tried).is_err() {
                rarely();
                if tried.0.is_power_of_two() {
                    faults.as_mut_slice()[tried.first()] = self.postpone();
                } else {
                    untried = tried;
                }
            }
            if !untried.any() {
                return faults;
            }
            tried = Lanes(1 << untried.first());
            untried = untried.without(tried);
        }
    }

    #[inline(always)]
    pub fn raise(&self, fault: i64) -> Outcome {
        if fault == 0 { Ok(()) } else { Err(self.recall(fault)) }
    }

    #[inline(always)]
    pub fn raise_lanes<V: Vector>(&self, faults: V::Int, lanes: Lanes) -> Outcome {
        let failed = lanes & V::lanes(int::ne(faults, V::Int::splat(0)));
        if failed.any() { self.raise(V::int_lane(faults, failed.first())) } else { Ok(()) }
    }

    #[cold]
    #[inline(never)]
    fn postpone(&self) -> i64 {
        let (mut faults, fault) =
            (self.postponed.lock().unwrap_or_else(PoisonError::into_inner), self.fault.get());
        let key =
            |fault: &Fault| (fault.kind, fault.axis, fault.tensor.data, fault.value, fault.size);
        if faults.last().map(key) != Some(key(&fault)) {
            faults.push(fault);
        }
        faults.len() as i64
    }

    #[cold]
    #[inline(never)]
    fn recall(&self, number: i64) -> Failed {
        self.fail(
            self.postponed.lock().unwrap_or_else(PoisonError::into_inner)[number as usize - 1],
        )
    }

    /// Fails unless `value` is a valid subscript for `axis` of `tensor`.
    #[inline(always)]
    pub fn check(&self, value: i64, size: i64, tensor: &'static str, axis: u32) -> Outcome {
        if value >= 0 && value < size {
            Ok(())
        } else {
            Err(self.outside(value, size, tensor, axis))
        }
    }

    /// The same, where lane `k` holds `first + k * step`. At least one lane must be on.
    #[inline(always)]
    pub fn check_line(
        &self,
        line: (i64, i64),
        lanes: Lanes,
        size: i64,
        tensor: &'static str,
        axis: u32,
    ) -> Outcome {
        let (first, step) = line;
        let is_inside =
            |lane: u32| (0..size).contains(&first.wrapping_add(step.wrapping_mul(lane.into())));
        // With a step this short nothing wraps, so the two ends speak for the lanes between them.
        let ends = [lanes.0.trailing_zeros(), 31_u32.wrapping_sub(lanes.0.leading_zeros())];
        if step.unsigned_abs() >= 1 << 32 {
            return self.check_each(line, lanes, size, tensor, axis);
        }
        if is_inside(ends[0]) & is_inside(ends[1]) {
            return Ok(());
        }
        // This records the first lane outside. A loop that cannot resume after a call keeps its registers.
        let _ = self.check_each(line, lanes, size, tensor, axis);
        Err(Failed)
    }

    #[cold]
    #[inline(never)]
    fn check_each(
        &self,
        (first, step): (i64, i64),
        lanes: Lanes,
        size: i64,
        tensor: &'static str,
        axis: u32,
    ) -> Outcome {
        lanes.each().try_for_each(|lane| {
            self.check(first.wrapping_add(step.wrapping_mul(lane as i64)), size, tensor, axis)
        })
    }

    /// The same, for any subscripts.
    #[inline(always)]
    pub fn check_lanes<V: Vector>(
        &self,
        values: V::Int,
        lanes: Lanes,
        size: i64,
        tensor: &'static str,
        axis: u32,
    ) -> Outcome {
        let wrong = lanes & V::lanes(int::outside(values, size));
        if wrong.any() {
            return Err(self.outside(V::int_lane(values, wrong.first()), size, tensor, axis));
        }
        Ok(())
    }

    #[inline(always)]
    pub fn check_divisor(&self, value: i64) -> Outcome {
        if value == 0 { Err(self.fail(Fault::new(FaultKind::ZeroDivision))) } else { Ok(()) }
    }

    #[inline(always)]
    pub fn check_divisors<V: Vector>(&self, values: V::Int, lanes: Lanes) -> Outcome {
        let zeros = lanes & V::lanes(int::eq(values, V::Int::splat(0)));
        if zeros.any() { self.check_divisor(0) } else { Ok(()) }
    }

    #[inline(always)]
    pub fn check_exponents<V: Vector>(&self, values: V::Int, lanes: Lanes) -> Outcome {
        let negative = lanes & V::lanes(int::lt(values, V::Int::splat(0)));
        if negative.any() {
            self.check_exponent(V::int_lane(values, negative.first()))
        } else {
            Ok(())
        }
    }

    #[inline(always)]
    pub fn check_exponent(&self, value: i64) -> Outcome {
        if value < 0 {
            return Err(self.fail(Fault { value, ..Fault::new(FaultKind::NegativeExponent) }));
        }
        Ok(())
    }

    pub fn check_local_size(&self, value: i64, tensor: &'static str, axis: u32) -> Outcome {
        if value < 0 {
            let tensor = Text::new(tensor);
            return Err(self.fail(Fault {
                value,
                tensor,
                axis,
                ..Fault::new(FaultKind::LocalSize)
            }));
        }
        Ok(())
    }

    #[cold]
    #[inline(never)]
    fn outside(&self, value: i64, size: i64, tensor: &'static str, axis: u32) -> Failed {
        let tensor = Text::new(tensor);
        self.fail(Fault { axis, tensor, value, size, ..Fault::new(FaultKind::Index) })
    }

    #[cold]
    #[inline(never)]
    fn fail(&self, fault: Fault) -> Failed {
        self.fault.set(fault);
        Failed
    }
}
