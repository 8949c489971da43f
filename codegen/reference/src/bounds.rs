//! Running error analysis: how far a correct kernel's float may be from the interpreter's.

use std::f64::consts::PI;

use opsmith_signature::{Comparison, DType};
use opsmith_spec::model::Prim;

use crate::{floats, ints, round_to};

/// A value, and a bound on its error. An infinite bound means that nothing is known.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Estimate {
    pub value: f64,
    pub error: f64,
}

/// The arithmetic of one float dtype.
#[derive(Clone, Copy)]
pub struct Precision {
    dtype: DType,
    /// The relative error of one rounding. For float64 it counts the interpreter's own as well.
    pub unit: f64,
    /// The smallest normal number. A result below it may be zero.
    pub tiny: f64,
    pub huge: f64,
}

/// The 8 ulp that a function may be off by, in roundings, and one more ulp for the interpreter's.
pub const FUNCTION_ROUNDINGS: f64 = 18.0;

impl Precision {
    pub fn of(dtype: DType) -> Self {
        let single = (f64::from(f32::MIN_POSITIVE), f64::from(f32::MAX));
        let (bits, (tiny, huge)) = match dtype {
            DType::Float16 => (11, (0.5f64.powi(14), 65504.0)),
            DType::BFloat16 => (8, (single.0, 3.38e38)),
            DType::Float32 => (24, single),
            _ => (52, (f64::MIN_POSITIVE, f64::MAX)),
        };
        Self { dtype, unit: 0.5f64.powi(bits), tiny, huge }
    }

    /// Applies a primitive that gives a float.
    pub fn apply(self, prim: Prim, operands: &[Estimate]) -> Estimate {
        match (prim, operands) {
            (Prim::Min | Prim::Max, _) => extreme(prim, operands),
            (Prim::Clamp, &[x, low, high]) => {
                extreme(Prim::Min, &[extreme(Prim::Max, &[x, low]), high])
            }
            (Prim::Chain, &[g, _]) if g == Estimate::exact(0.0) => g,
            (_, &[x]) => self.unary(prim, x),
            (_, &[a, b]) => self.binary(prim, a, b),
            _ => panic!("{prim:?} does not take {} floats", operands.len()),
        }
    }

    /// A number as this dtype holds it.
    pub fn constant(self, value: f64) -> Estimate {
        if self.holds(value) { Estimate::exact(value) } else { self.round(value, 0.0, 1.0) }
    }

    /// Rounds to `dtype`, and widens again. The result is exact if all that `x` may be rounds alike.
    pub fn cast(self, dtype: DType, x: Estimate) -> Estimate {
        if dtype == DType::Float64 || dtype == self.dtype {
            return x;
        }
        let value = round_to(dtype, x.value);
        if x.is_unknown() {
            return unknown(value);
        }
        let error = spread(value, x.ends().map(|end| round_to(dtype, end)));
        Estimate { value, error: error + self.constant(value).error }
    }

    /// Adds some roundings to the error of `value`.
    pub fn round(self, value: f64, error: f64, roundings: f64) -> Estimate {
        if !value.is_finite() && error.is_finite() {
            return Estimate::exact(value);
        }
        let reach = value.abs() + error;
        let flushed = if value.abs() - error < self.tiny { self.tiny } else { 0.0 };
        let error = error + roundings * self.unit * reach + flushed;
        if value.abs() + error <= self.huge { Estimate { value, error } } else { unknown(value) }
    }

    fn holds(self, value: f64) -> bool {
        let normal = value == 0.0 || value.abs() >= self.tiny;
        !value.is_finite()
            || normal && (self.dtype == DType::Float64 || f64::from(value as f32) == value)
    }

    fn unary(self, prim: Prim, x: Estimate) -> Estimate {
        let value = floats::apply(prim, &[x.value]);
        if x.is_unknown() {
            return unknown(value);
        }
        let spread = || spread(value, x.ends().map(|end| floats::apply(prim, &[end])));
        let error = match prim {
            Prim::Neg | Prim::Abs | Prim::StopGradient => {
                return Estimate { value, error: x.error };
            }
            Prim::Sign | Prim::Floor | Prim::Ceil | Prim::Round => {
                return if spread() == 0.0 { Estimate::exact(value) } else { unknown(value) };
            }
            // The language does not fix the sign of a zero.
            Prim::Rsqrt if x.value == 0.0 => f64::INFINITY,
            Prim::Exp | Prim::Expm1 if x.value.is_finite() && value.is_infinite() => f64::INFINITY,
            Prim::Sin | Prim::Cos => x.error,
            Prim::Tan if x.error > 0.0 && x.value.cos().abs() <= x.error * PI => f64::INFINITY,
            _ if x.error == 0.0 => 0.0,
            _ => spread(),
        };
        let at_special_point = x.error == 0.0 && (x.value == 0.0 || x.value.is_infinite());
        if error == 0.0 && at_special_point && (value == 0.0 || value.abs() == 1.0) {
            return Estimate::exact(value);
        }
        self.round(value, error, FUNCTION_ROUNDINGS)
    }

    fn binary(self, prim: Prim, a: Estimate, b: Estimate) -> Estimate {
        let value = floats::apply(prim, &[a.value, b.value]);
        let finite = a.value.is_finite() && b.value.is_finite();
        let overflowed = finite && value.is_infinite();
        if a.is_unknown() || b.is_unknown() || overflowed {
            return unknown(value);
        }
        let corners = || {
            let ([a0, a1], [b0, b1]) = (a.ends(), b.ends());
            let corners = [[a0, b0], [a0, b1], [a1, b0], [a1, b1]];
            spread(value, corners.map(|corner| floats::apply(prim, &corner)))
        };
        let exact = a.error == 0.0 && b.error == 0.0;
        let zero = Estimate::exact(0.0);
        match prim {
            Prim::Add | Prim::Sub => {
                let b_signed = if prim == Prim::Add { b.value } else { -b.value };
                let lossless = value - a.value == b_signed && value - b_signed == a.value;
                if exact && lossless {
                    return self.constant(value);
                }
                self.round(value, a.error + b.error, 1.0)
            }
            Prim::Mul | Prim::Chain if !finite => {
                let either_sign = |x: Estimate| x.error > 0.0 && x.may_be_zero();
                if either_sign(a) || either_sign(b) {
                    unknown(value)
                } else {
                    Estimate::exact(value)
                }
            }
            Prim::Mul | Prim::Chain if a == zero || b == zero => zero,
            Prim::Mul | Prim::Chain => {
                if exact && value != 0.0 && a.value.mul_add(b.value, -value) == 0.0 {
                    return self.constant(value);
                }
                let error = a.error * b.value.abs() + b.error * a.value.abs() + a.error * b.error;
                self.round(value, error, 1.0)
            }
            Prim::Div if b == zero && (a == zero || a.value.is_nan()) => Estimate::exact(value),
            Prim::Div | Prim::FloorDiv | Prim::Mod if b.may_be_zero() => unknown(value),
            Prim::Div if a == zero || !finite => Estimate::exact(value),
            Prim::Div if exact && is_power_of_two(b.value) && value != 0.0 => self.constant(value),
            // It may be a product with the reciprocal.
            Prim::Div => self.round(value, if exact { 0.0 } else { corners() }, 2.0),
            Prim::FloorDiv | Prim::Mod if !finite => Estimate::exact(value),
            Prim::FloorDiv | Prim::Mod => {
                let quotient = self.unary(Prim::Floor, self.binary(Prim::Div, a, b));
                if prim == Prim::FloorDiv || quotient.is_unknown() {
                    return Estimate { value, error: quotient.error };
                }
                self.round(value, a.error + quotient.value.abs() * b.error, 1.0)
            }
            Prim::Pow => self.power(a, b, value, corners()),
            Prim::Atan2 if a.may_be_zero() && b.value <= b.error => unknown(value),
            Prim::Atan2 => self.round(value, corners(), FUNCTION_ROUNDINGS),
            Prim::LogAddExp => self.log_sum(value, a.value.max(b.value), a.error.max(b.error), 0.0),
            _ => panic!("{prim:?} does not take two floats"),
        }
    }

    fn power(self, base: Estimate, exponent: Estimate, value: f64, corners: f64) -> Estimate {
        let zero = Estimate::exact(0.0);
        if exponent == zero || base == zero && exponent.value > exponent.error {
            return Estimate::exact(value);
        }
        let near_pole = base.may_be_zero() && exponent.value <= exponent.error;
        if near_pole || base.value < 0.0 && exponent.error > 0.0 {
            return unknown(value);
        }
        let through_zero = if base.may_be_zero() { value.abs() } else { 0.0 };
        self.round(value, corners.max(through_zero), FUNCTION_ROUNDINGS)
    }

    /// A `logaddexp` or `logsumexp`, whose ulp is that of the largest of 1, `value` and `top`.
    pub fn log_sum(self, value: f64, top: f64, error: f64, sum_roundings: f64) -> Estimate {
        let scale = value.abs().max(top.abs()).max(1.0);
        let own = (FUNCTION_ROUNDINGS * scale + sum_roundings) * self.unit;
        self.round(value, if value.is_finite() { error + own } else { error }, 0.0)
    }
}

impl Estimate {
    pub fn exact(value: f64) -> Self {
        Self { value, error: 0.0 }
    }

    pub(crate) fn is_unknown(self) -> bool {
        self.error.is_infinite()
    }

    pub(crate) fn ends(self) -> [f64; 2] {
        if self.error == 0.0 {
            return [self.value; 2];
        }
        [(self.value - self.error).next_down(), (self.value + self.error).next_up()]
    }

    fn may_be_zero(self) -> bool {
        self.value.abs() <= self.error
    }

    /// Whether rounding could change how the two compare.
    ///
    /// Two estimates that agree in every bit of value and bound come from one computation, as a
    /// maximum and its winning term do, so a kernel must find them equal too.
    pub(crate) fn is_close_to(self, other: Self) -> bool {
        let overlap = (self.value - other.value).abs() <= self.error + other.error;
        self.is_unknown() || other.is_unknown() || overlap && self != other
    }

    /// The comparison, and whether rounding could change it.
    pub(crate) fn compare(self, how: Comparison, other: Self) -> (bool, bool) {
        (ints::compare(how, self.value, other.value), self.is_close_to(other))
    }
}

pub fn unknown(value: f64) -> Estimate {
    Estimate { value, error: f64::INFINITY }
}

/// The minimum or maximum. A clear winner is passed on as it is.
pub fn extreme(prim: Prim, terms: &[Estimate]) -> Estimate {
    let start = floats::apply(prim, &[]);
    let value = terms.iter().fold(start, |best, term| floats::apply(prim, &[best, term.value]));
    if terms.iter().any(|term| term.is_unknown()) {
        return unknown(value);
    }
    let Some(&winner) = terms.iter().find(|term| term.value == value) else {
        return Estimate::exact(value);
    };
    let rivals = terms.iter().filter(|term| term.is_close_to(winner));
    let error = rivals.fold(winner.error, |error, rival| error.max(rival.error).next_up());
    Estimate { value, error }
}

/// How far a monotone function moves from `value`, given its values at the ends.
fn spread<const N: usize>(value: f64, ends: [f64; N]) -> f64 {
    let distance = |end: f64| match (end - value).abs() {
        _ if end == value || end.is_nan() && value.is_nan() => 0.0,
        distance if distance.is_nan() => f64::INFINITY,
        distance => distance,
    };
    ends.into_iter().map(distance).fold(0.0, f64::max)
}

fn is_power_of_two(value: f64) -> bool {
    value.to_bits() << 12 == 0
}
