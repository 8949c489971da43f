//! The steps that have not run yet, and their inputs.

use opsmith_graph::{Tensor, Value};
use pyo3::exceptions::PyMemoryError;
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyList, PyTuple};
use smallvec::SmallVec;

use super::key::{Operand, Source};
use super::lazy::Lazy;
use super::memo::{Map, Step};
use crate::adapters::numpy::NumPy;
use crate::graph::{Graph, values};

/// Plain code may write to an array while a step that reads it is pending, so the step gets a copy.
/// From this size on that would cost too much, and the tape's subclass looks after the array.
const LARGE_BYTES: usize = 32 << 10;

pub struct Batch {
    /// Each step's id, and then its operands' slots. The input at `k` has the slot `!k`.
    words: Vec<i64>,
    pub steps: Vec<Py<Step>>,
    pub results: Vec<Py<Lazy>>,
    inputs: Vec<Input>,
    /// By the address of an array, the latest input that it gave.
    latest: Map<usize, usize>,
}

struct Input {
    /// For a copy, this only keeps the address from being reused.
    object: Py<PyAny>,
    copy: Option<Tensor>,
}

impl Batch {
    pub fn new() -> Self {
        Self {
            words: Vec::with_capacity(64),
            steps: Vec::with_capacity(16),
            results: Vec::with_capacity(16),
            inputs: Vec::with_capacity(8),
            latest: Map::default(),
        }
    }

    /// Gives the operands that are large arrays. After an error, there is no new step.
    #[inline]
    pub fn push<'py>(
        &mut self,
        step: &Bound<'py, Step>,
        operands: &[Operand<'py>],
    ) -> PyResult<Vec<Bound<'py, PyAny>>> {
        let (mut slots, mut large) = (SmallVec::<[i64; 8]>::new(), Vec::new());
        for Operand { given, source } in operands {
            slots.push(match source {
                Source::Pending { slot } => *slot,
                Source::Number { .. } => !self.add_input(given, None) as i64,
                Source::Scalar(scalar) => !self.add_input(scalar, None) as i64,
                Source::Array(array) => {
                    let position = self.add_array(array)?;
                    large.extend(self.inputs[position].copy.is_none().then(|| given.clone()));
                    !position as i64
                }
            });
        }
        self.steps.push(step.clone().unbind());
        self.words.push(step.get().id);
        self.words.extend_from_slice(&slots);
        Ok(large)
    }

    fn add_input(&mut self, object: &Bound<'_, PyAny>, copy: Option<Tensor>) -> usize {
        self.inputs.push(Input { object: object.clone().unbind(), copy });
        self.inputs.len() - 1
    }

    /// An array that is read again is the same input, unless it has changed.
    fn add_array(&mut self, array: &Bound<'_, PyAny>) -> PyResult<usize> {
        let (address, tensor) = (array.as_ptr().addr(), NumPy::get(array.py())?.borrow(array)?);
        let small = tensor.filter(|tensor| tensor.bytes() < LARGE_BYTES);
        let is_dense = small.as_ref().is_some_and(Tensor::is_row_major);
        let now = match small {
            Some(tensor) if !is_dense => Some(copy_of(&tensor)?),
            other => other,
        };
        if let Some(&position) = self.latest.get(&address)
            && self.inputs[position].copy.as_ref().map(contents) == now.as_ref().map(contents)
        {
            return Ok(position);
        }
        let copy = if is_dense { now.as_ref().map(copy_of).transpose()? } else { now };
        self.latest.insert(address, self.inputs.len());
        Ok(self.add_input(array, copy))
    }

    /// Keeps only the results that are still in use, if there are any. Their slots end the structure.
    pub fn seal<'py>(&mut self, py: Python<'py>) -> Option<Bound<'py, PyBytes>> {
        // SAFETY: the object is alive.
        self.results.retain(|result| unsafe { ffi::Py_REFCNT(result.as_ptr()) } > 1);
        let origins = self.results.iter().filter_map(|result| result.get().origin.as_ref());
        self.words.extend(origins.map(|origin| origin.slot));
        let (start, bytes) = (self.words.as_ptr().cast(), size_of_val(&self.words[..]));
        // SAFETY: integers have no padding.
        let structure = unsafe { std::slice::from_raw_parts(start, bytes) };
        (!self.results.is_empty()).then(|| PyBytes::new(py, structure))
    }

    /// `plan` is a graph, and the positions of the inputs that it takes. Says whether it has run.
    pub fn run(&self, plan: &Bound<'_, PyAny>) -> PyResult<bool> {
        let (py, mut inputs) = (plan.py(), SmallVec::<[Value; 8]>::new());
        let (graph, positions): (Bound<'_, Graph>, Bound<'_, PyTuple>) = plan.extract()?;
        for position in positions {
            inputs.push(match self.inputs.get(position.extract::<usize>()?) {
                Some(Input { copy: Some(copy), .. }) => Value::Tensor(copy.clone()),
                Some(Input { object, .. }) => {
                    values::read(NumPy::get(py)?, object.bind(py))?.unwrap_or(Value::None)
                }
                None => return Ok(false),
            });
        }
        let Ok(outputs) = graph.get().run_values(py, &[], &inputs) else {
            return Ok(false);
        };
        for (result, real) in self.results.iter().zip(outputs) {
            result.get().real.get_or_init(|| real.unbind());
        }
        Ok(true)
    }

    /// The steps, the inputs and the results.
    pub fn into_objects(self, py: Python<'_>) -> PyResult<[Bound<'_, PyList>; 3]> {
        let inputs = PyList::empty(py);
        for Input { object, copy } in self.inputs {
            inputs.append(match copy {
                Some(copy) => NumPy::get(py)?.adopt(py, copy)?,
                None => object.into_bound(py),
            })?;
        }
        Ok([PyList::new(py, self.steps)?, inputs, PyList::new(py, self.results)?])
    }
}

fn copy_of(tensor: &Tensor) -> PyResult<Tensor> {
    tensor.to_owned_copy().map_err(|error| PyMemoryError::new_err(error.to_string()))
}

/// Of a row-major tensor.
fn contents(tensor: &Tensor) -> (u8, &[i64], &[u8]) {
    let bytes = match tensor.bytes() {
        0 => &[],
        // SAFETY: such a tensor's elements fill this range.
        count => unsafe { std::slice::from_raw_parts(tensor.data(), count) },
    };
    (tensor.dtype() as u8, tensor.shape(), bytes)
}
