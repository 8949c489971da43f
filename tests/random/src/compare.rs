//! Judges results against the interpreter's, and counts how much was really checked.

use opsmith_core::{Error, ErrorKind};
use opsmith_reference::{Array, Data, Estimate, Fault, Observed};
use opsmith_signature::Signature;

#[derive(Debug, Default)]
pub struct Tally {
    pub calls: u64,
    pub threaded_calls: u64,
    pub in_place_calls: u64,
    errors: u64,
    /// The sum over results of the share of elements that had a tight bound, and of those that had not.
    tight: f64,
    loose: f64,
    slopes: u64,
    /// Finite differences that said nothing, since a value or a slope was not finite.
    inconclusive_slopes: u64,
}

impl Tally {
    /// Compares each wanted return, within the error bounds of `expected`.
    pub fn returns(
        &mut self,
        signature: &Signature,
        expected: &[Option<Array>],
        actual: &[Option<Array>],
        wanted: &[bool],
    ) -> Result<(), String> {
        for (at, result) in signature.returns.iter().enumerate() {
            let (name, expected) = (&result.name, expected[at].as_ref().filter(|_| wanted[at]));
            let kind =
                |array: Option<&Array>| array.map(|array| (array.dtype, array.shape.clone()));
            let (expected_kind, actual_kind) = (kind(expected), kind(actual[at].as_ref()));
            if expected_kind != actual_kind {
                return Err(format!("{name} is {actual_kind:?}, but should be {expected_kind:?}"));
            }
            if let (Some(expected), Some(actual)) = (expected, &actual[at]) {
                self.elements(name, expected, actual)?;
            }
        }
        Ok(())
    }

    fn elements(&mut self, name: &str, expected: &Array, actual: &Array) -> Result<(), String> {
        let (mut tight, mut wrong) = (0, Vec::new());
        for (at, &error) in expected.error.iter().enumerate() {
            let (right, size) = match (&expected.data, &actual.data) {
                (Data::Float(a), Data::Float(b)) => {
                    let (a, b) = (a[at], b[at]);
                    (a == b || a.is_nan() && b.is_nan() || (a - b).abs() <= error, a.abs())
                }
                _ => (expected.ints()[at] == actual.ints()[at], 0.0),
            };
            tight += usize::from(error <= 0.01 * size.max(1.0) && error.is_finite());
            if !right && error.is_finite() {
                wrong.push(at);
            }
        }
        if !expected.is_empty() {
            let share = tight as f64 / expected.len() as f64;
            self.tight += share;
            self.loose += 1.0 - share;
        }
        let show = |array: &Array, at: usize| match &array.data {
            Data::Float(values) => format!("{:?}", values[at]),
            Data::Int(values) => values[at].to_string(),
        };
        let line = |&at: &usize| {
            let (place, error) = (unravel(at, &expected.shape), expected.error[at]);
            let (actual, expected) = (show(actual, at), show(expected, at));
            format!("\n  {name}{place:?} is {actual}, but should be {expected} within {error:.1e}")
        };
        let lines: String = wrong.iter().take(4).map(line).collect();
        let (count, shape) = (wrong.len(), &expected.shape);
        if count == 0 { Ok(()) } else { Err(format!("{name}{shape:?} has {count} wrong:{lines}")) }
    }

    /// Checks that a kernel's error is one that the formula can raise.
    pub fn error(&mut self, observed: &Observed, error: &Error) -> Result<(), String> {
        let text = error.to_string();
        let words: Vec<_> = text.split([' ', ',', ':']).collect();
        let says = |word: &dyn ToString| words.contains(&word.to_string().as_str());
        let explains = |fault: &Fault| match fault {
            Fault::Index { tensor, value, size, .. } => {
                error.kind() == ErrorKind::Index && says(tensor) && says(value) && says(size)
            }
            Fault::ZeroDivision => error.kind() == ErrorKind::ZeroDivision,
            Fault::NegativeExponent(value) | Fault::LocalSize { value, .. } => {
                error.kind() == ErrorKind::Value && says(value)
            }
        };
        if observed.faults.iter().any(explains) {
            self.errors += 1;
            return Ok(());
        }
        let is_fault = !matches!(error.kind(), ErrorKind::Runtime | ErrorKind::Memory);
        if observed.may_diverge && is_fault {
            return Ok(());
        }
        let possible: Vec<_> = observed.faults.iter().take(8).collect();
        Err(format!("it raises {text:?}, but the formula can raise only {possible:?}"))
    }

    /// Compares a derived gradient's slope along a direction with the finite difference.
    pub fn slope(
        &mut self,
        gradient: &Array,
        direction: &[f64],
        difference: Option<Estimate>,
        singular: bool,
    ) -> Result<(), String> {
        let (mut value, mut error, mut size) = (0.0, 0.0, 0.0);
        for ((element, bound), along) in
            gradient.floats().iter().zip(&gradient.error).zip(direction)
        {
            value += element * along;
            error += (bound + f64::EPSILON * gradient.len() as f64 * element.abs()) * along.abs();
            size += (element * along).abs();
        }
        // Past an infinite value or slope, the chain rule may give NaN where a difference does not.
        // And the terms of a slope at the top of float64's range may overflow.
        let must_be_finite = |it: &Estimate| !singular && it.value.abs() < f64::MAX * f64::EPSILON;
        let Some(difference) = difference.filter(|it| value.is_finite() || must_be_finite(it))
        else {
            self.inconclusive_slopes += 1;
            return Ok(());
        };
        let tolerance = error + difference.error;
        if !value.is_finite() || (value - difference.value).abs() > tolerance {
            let expected = difference.value;
            let start = &gradient.floats()[..gradient.len().min(24)];
            return Err(format!(
                "its slope along a random direction is {value}, but finite differences give \
                 {expected} within {tolerance:.1e}\nit starts {start:?}"
            ));
        }
        if tolerance <= 1e-4 * f64::max(size, 1.0) {
            self.slopes += 1;
        } else {
            self.inconclusive_slopes += 1;
        }
        Ok(())
    }

    /// Fails if so much was skipped that a pass would say little.
    pub fn assert_thorough(&self, with_kernels: bool) {
        assert!(self.tight > 4.0 * self.loose, "too few elements had tight bounds: {self:?}");
        if with_kernels {
            assert!(self.threaded_calls > 0, "no call used threads: {self:?}");
            assert!(self.errors > 0, "no call raised an error: {self:?}");
            assert!(self.in_place_calls > 0, "no call was in place: {self:?}");
        } else {
            assert!(self.slopes > 4 * self.inconclusive_slopes, "too few slopes: {self:?}");
        }
    }
}

fn unravel(mut at: usize, shape: &[usize]) -> Vec<usize> {
    let mut place = vec![0; shape.len()];
    for (index, length) in place.iter_mut().zip(shape).rev() {
        *index = at % length;
        at /= length;
    }
    place
}
