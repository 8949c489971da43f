//! A sum of ints or floats, in any order.

use crate::bounds::{Estimate, Precision, unknown};
use crate::number::Number;

/// The roundings that a reduction may lose, however long: 1e-5 of a float32 sum.
pub const REDUCTION_ROUNDINGS: f64 = 168.0;

#[derive(Clone, Copy, Default)]
pub struct Sum {
    pub int: i64,
    total: f64,
    /// What rounding has dropped from `total`.
    lost: f64,
    /// The sum of the finite terms' sizes.
    magnitude: f64,
    error: f64,
    nonzero_terms: u64,
    has_fraction: bool,
}

impl Sum {
    pub fn add(&mut self, term: Number) {
        match term {
            Number::Bool(term) => self.int += i64::from(term),
            Number::Int(term) => self.int = self.int.wrapping_add(term),
            Number::Float(term) => self.add_float(term),
        }
    }

    fn add_float(&mut self, term: Estimate) {
        let total = self.total + term.value;
        if total.is_finite() {
            let kept = total - self.total;
            self.lost += (self.total - (total - kept)) + (term.value - kept);
        }
        if term.value.is_finite() {
            self.magnitude += term.value.abs();
        }
        self.total = total;
        self.error += term.error;
        self.nonzero_terms += u64::from(term != Estimate::exact(0.0));
        self.has_fraction |= term.value.fract() != 0.0;
    }

    /// The float sum, for a kernel that may lose at most `max_roundings`.
    pub fn float(&self, precision: Precision, max_roundings: f64) -> Estimate {
        let value = self.total + self.lost;
        let reach = self.magnitude + self.error;
        let counts_exactly =
            self.error == 0.0 && !self.has_fraction && reach * precision.unit < 1.0;
        if reach > precision.huge {
            unknown(value)
        } else if !value.is_finite() || counts_exactly {
            Estimate::exact(value)
        } else if self.nonzero_terms <= 1 {
            Estimate { value, error: self.error }
        } else {
            let roundings = (self.nonzero_terms as f64).min(max_roundings);
            precision.round(value, self.error + roundings * precision.unit * reach, 0.0)
        }
    }
}
