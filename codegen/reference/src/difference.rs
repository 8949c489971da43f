//! Gradients by finite differences, to judge the derived ones.

use opsmith_signature::{ArgId, GradientSource};
use opsmith_spec::model::Op;

use crate::branches::Branches;
use crate::machine::{Limits, Machine};
use crate::number::Number;
use crate::{Array, Data, Error, Estimate, Value};

/// The steps to try, until one is short enough for the function to look like a polynomial.
const STEPS: [f64; 4] = [1e-3, 1e-4, 1e-5, 1e-6];

/// The relative truncation error at which a step counts as short enough.
const CONVERGED: f64 = 1e-7;

/// A result whose rounding error is above this share of it, such as the sine of 1e12, may swing to
/// and fro within the shortest step.
const ILL_CONDITIONED: f64 = 1e-8;

/// The slope of `sum(upstream * returns)` as the float64 tensor `arg` moves along `direction`.
///
/// Comparisons, roundings, ties and `stop_gradient` keep the outcome that they have at `args`, so
/// no discontinuity disturbs it. It is None where it is not finite, or where no step is short enough.
pub fn directional_derivative(
    op: &Op,
    args: &[Value],
    upstream: &[Option<Array>],
    arg: ArgId,
    direction: &[f64],
) -> Result<Option<Estimate>, Error> {
    let mut machine = Machine::new(op, args, Limits::FIRST_FAULT, Branches::Record(Vec::new()))?;
    machine.run()?;
    let Branches::Record(choices) = &machine.branches else { unreachable!() };
    let line = Line { op, args, upstream, arg, direction, choices };
    for step in STEPS {
        let (long, middle) = (line.central(step)?, line.central(step / 2.0)?);
        let short = line.central(step / 4.0)?;
        // Richardson extrapolation, twice: how far the two differ bounds the error of the second.
        let extrapolate = |long: &Slope, short: &Slope| (4.0 * short.value - long.value) / 3.0;
        let value = extrapolate(&middle, &short);
        let truncation = (value - extrapolate(&long, &middle)).abs();
        let rounding = 2.0 * short.rounding;
        let is_steady = rounding.is_finite() && short.rounding <= ILL_CONDITIONED * short.scale;
        if is_steady && truncation <= rounding + CONVERGED * short.magnitude {
            return Ok(Some(Estimate { value, error: 2.0 * (truncation + rounding) }));
        }
    }
    Ok(None)
}

/// The gradient of `sum(upstream * returns)` with respect to each element of `arg`.
pub fn numeric_gradient(
    op: &Op,
    args: &[Value],
    upstream: &[Option<Array>],
    arg: ArgId,
) -> Result<Vec<Option<Estimate>>, Error> {
    let len = args[arg.0].tensor().map_or(0, Array::len);
    let along_element = |element| {
        let direction: Vec<_> = (0..len).map(|at| f64::from(at == element)).collect();
        directional_derivative(op, args, upstream, arg, &direction)
    };
    (0..len).map(along_element).collect()
}

/// The arguments of `gradient_op`, which `op` links to, after a call that gave `returns`.
pub fn gradient_args(
    op: &Op,
    gradient_op: &Op,
    args: &[Value],
    returns: &[Option<Array>],
    upstream: &[Option<Array>],
) -> Vec<Value> {
    let sources = op.signature.gradient.iter().flat_map(|gradient| &gradient.args);
    let value = |array: Option<Array>| array.map_or(Value::None, Value::Tensor);
    let zeros =
        |like: &Array| Array::new(like.dtype, &like.shape, Data::Float(vec![0.0; like.len()]));
    sources
        .zip(&gradient_op.signature.args)
        .map(|(source, parameter)| match *source {
            GradientSource::Arg(id) => args[id.0].clone(),
            GradientSource::Return(id) => value(returns[id.0].clone()),
            GradientSource::Upstream(id) if upstream[id.0].is_none() && !parameter.optional => {
                value(returns[id.0].as_ref().map(zeros))
            }
            GradientSource::Upstream(id) => value(upstream[id.0].clone()),
        })
        .collect()
}

/// A call, and a direction to move one argument in.
struct Line<'a> {
    op: &'a Op,
    args: &'a [Value],
    upstream: &'a [Option<Array>],
    arg: ArgId,
    direction: &'a [f64],
    choices: &'a [Number],
}

#[derive(Default)]
struct Slope {
    value: f64,
    /// The same sum, without cancellation between the elements of the returns.
    magnitude: f64,
    rounding: f64,
    /// What `rounding` would be, if each result's error were as large as the result, or 1.
    scale: f64,
}

impl Line<'_> {
    fn central(&self, step: f64) -> Result<Slope, Error> {
        let (ahead, behind) = (self.returns_at(step)?, self.returns_at(-step)?);
        let mut slope = Slope::default();
        for (id, weights) in self.upstream.iter().enumerate() {
            let (Some(weights), Some(ahead), Some(behind)) = (weights, &ahead[id], &behind[id])
            else {
                continue;
            };
            for (at, weight) in weights.floats().iter().enumerate().filter(|(_, w)| **w != 0.0) {
                let scale = weight / (2.0 * step);
                let term = scale * (ahead.floats()[at] - behind.floats()[at]);
                slope.value += term;
                slope.magnitude += term.abs();
                slope.rounding += scale.abs() * (ahead.error[at] + behind.error[at]);
                slope.scale += 2.0 * scale.abs() * ahead.floats()[at].abs().max(1.0);
            }
        }
        Ok(slope)
    }

    fn returns_at(&self, distance: f64) -> Result<Vec<Option<Array>>, Error> {
        let mut args = self.args.to_vec();
        for (id, value) in args.iter_mut().enumerate() {
            let Value::Tensor(Array { data, error, .. }) = value else { continue };
            // The point itself is taken as exact, even if it is another run's result.
            error.fill(0.0);
            let (Data::Float(values), true) = (data, id == self.arg.0) else { continue };
            for ((value, error), along) in values.iter_mut().zip(error).zip(self.direction) {
                if *along != 0.0 && value.is_finite() {
                    *value += distance * along;
                    *error = f64::EPSILON * value.abs();
                }
            }
        }
        let replay = Branches::Replay(self.choices.iter());
        Machine::new(self.op, &args, Limits::FIRST_FAULT, replay)?.run()
    }
}
