//! A plain interpreter of checked ops. It shares nothing with the scheduler, so that it can judge it.
//!
//! It computes in f64 and i64. Beside each float it keeps a bound on how far a correct kernel may be
//! from it, given the call's compute type and the liberties that the language allows.

mod array;
mod bind;
mod bounds;
mod branches;
mod difference;
mod error;
mod expression;
mod floats;
mod ints;
mod machine;
mod number;
mod philox;
mod reduce;
mod rounding;
mod statement;
mod sum;

pub use array::{Array, Data, Value};
pub use bind::core_shape;
pub use bounds::Estimate;
pub use difference::{directional_derivative, gradient_args, numeric_gradient};
pub use error::{Error, Fault};
pub use rounding::round_to;

use opsmith_spec::model::Op;

use branches::Branches;
use machine::{Limits, Machine};

/// Runs an op on one value for each argument. A return that the call leaves out is None.
pub fn run(op: &Op, args: &[Value]) -> Result<Vec<Option<Array>>, Error> {
    Machine::new(op, args, Limits::FIRST_FAULT, Branches::Free)?.run()
}

/// Runs an op past its faults, to find every behaviour that a correct kernel may show.
///
/// It gives up with [`Error::TooLong`] after evaluating `max_steps` expression nodes.
pub fn explore(op: &Op, args: &[Value], max_steps: u64) -> Result<Outcome, Error> {
    let limits = Limits { max_steps, stop_at_fault: false };
    let mut machine = Machine::new(op, args, limits, Branches::Free)?;
    let returns = machine.run()?;
    Ok(Outcome { returns, observed: machine.observed })
}

/// What [`explore`] found.
#[derive(Clone, Debug)]
pub struct Outcome {
    /// Meaningless if the call must fail.
    pub returns: Vec<Option<Array>>,
    pub observed: Observed,
}

/// What a run met on its way.
#[derive(Clone, Debug, Default)]
pub struct Observed {
    /// Every fault that some order of evaluation could meet first.
    pub faults: std::collections::BTreeSet<Fault>,
    /// Whether every correct kernel meets one of them.
    pub must_fail: bool,
    /// Whether rounding could change a bool or an int, and so lead a kernel where this run did not go.
    pub may_diverge: bool,
    /// Whether some value or slope was infinite or NaN.
    pub singular: bool,
    /// How many expression nodes were evaluated.
    pub steps: u64,
}
