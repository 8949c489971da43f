//! Operations on arrays that exist, which NumPy does at once: views, and writes.

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};
use smallvec::SmallVec;

use super::key::{Operand, Source};
use super::lazy::Lazy;
use super::tape::Tape;

/// An entry of the memo, for an operation that gives None, an array or a NumPy scalar.
#[pyclass(frozen, module = "opsmith._native")]
pub struct Direct {
    /// For a write, the reason why what is pending runs first.
    pause: Option<Py<PyAny>>,
    /// Makes the call where the operands are less simple.
    pub general: Py<PyAny>,
}

#[pymethods]
impl Direct {
    #[new]
    fn new(pause: Option<Py<PyAny>>, general: Py<PyAny>) -> Self {
        Self { pause, general }
    }
}

impl Direct {
    /// None unless each array is lazy, and is an argument by position.
    pub fn call<'py>(
        &self,
        tape: &Bound<'py, Tape>,
        function: &Bound<'py, PyAny>,
        args: &[Bound<'py, PyAny>],
        kwargs: Option<&Bound<'py, PyDict>>,
        operands: &[Operand<'py>],
    ) -> PyResult<Option<Bound<'py, PyAny>>> {
        let py = tape.py();
        let is_array = |operand: &&Operand<'py>| {
            matches!(operand.source, Source::Array(_)) || Lazy::of(&operand.given).is_some()
        };
        if operands.iter().filter(is_array).count() != args.iter().filter_map(Lazy::of).count() {
            return Ok(None);
        }
        if let Some(pause) = &self.pause {
            Tape::run(tape, Some(pause.bind(py)))?;
        }
        let real = |arg| Lazy::of(arg).map_or(Some(arg), |lazy| Some(lazy.real.get()?.bind(py)));
        let Some(reals) = args.iter().map(real).collect::<Option<SmallVec<[_; 4]>>>() else {
            return Ok(None);
        };
        let result = function.call(PyTuple::new(py, &reals)?, kwargs)?;
        Ok(Some(match reals.iter().position(|real| real.is(&result)) {
            _ if result.is_none() => result,
            Some(position) => args[position].clone(),
            None => Tape::wrap(tape, result)?.into_any(),
        }))
    }
}
