//! The steps of one call that have not run yet.

use std::collections::HashMap;
use std::sync::Arc;
use std::thread::{self, ThreadId};

use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyList, PyTuple};
use pyo3::{ffi, intern};
use smallvec::SmallVec;

use super::key::{Key, Operand, Source};
use super::{Lazy, Memo, Step};
use crate::adapters::numpy::NumPy;

/// Plain code may write to an array while a step that reads it is pending, so the step gets a copy.
/// An array that is larger than this is left to the subclass.
const MOST_COPIED_BYTES: usize = 32 << 10;
const MOST_STEPS: usize = 4096;

type Objects<'py> = SmallVec<[Bound<'py, PyAny>; 4]>;

/// The subclass has the methods `allows`, `learn`, `finish` and `fall_back`.
///
/// It is never borrowed while Python code may run, since another thread may then use it.
#[pyclass(subclass, module = "opsmith._native")]
pub struct Tape {
    memo: Py<Memo>,
    /// One that the subclass has allowed.
    #[pyo3(set)]
    error_state: Py<PyAny>,
    thread: ThreadId,
    #[pyo3(get, set)]
    is_open: bool,
    /// Each of its `Lazy` objects holds a clone.
    pub(super) census: Arc<()>,
    batches_taken: u64,
    batch: Batch,
}

#[derive(Default)]
struct Batch {
    /// Each step's id, and then its operands' slots. The input at `k` has the slot `-1 - k`.
    words: Vec<i64>,
    steps: Vec<Py<Step>>,
    inputs: Vec<Py<PyAny>>,
    results: Vec<Py<Lazy>>,
    /// Each array that has been read, and its form, which are kept so that no address is reused.
    arrays: Vec<(Py<PyAny>, Py<PyBytes>)>,
    /// By the address of an array, its latest position in `arrays` and in `inputs`.
    latest: HashMap<usize, (usize, usize)>,
}

#[pymethods]
impl Tape {
    #[new]
    #[pyo3(signature = (memo, error_state, /))]
    fn new(memo: Py<Memo>, error_state: Py<PyAny>) -> Self {
        Self {
            memo,
            error_state,
            thread: thread::current().id(),
            is_open: true,
            census: Arc::default(),
            batches_taken: 0,
            batch: Batch::default(),
        }
    }

    /// How many of its `Lazy` objects are alive.
    #[getter]
    fn population(&self) -> usize {
        Arc::strong_count(&self.census) - 1
    }

    #[getter]
    fn is_on_own_thread(&self) -> bool {
        self.thread == thread::current().id()
    }

    /// Stands for `function(*args, **kwargs)`.
    #[pyo3(signature = (function, args, kwargs = None, /))]
    fn apply<'py>(
        slf: &Bound<'py, Self>,
        function: &Bound<'py, PyAny>,
        args: &Bound<'py, PyTuple>,
        kwargs: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        match Self::try_apply(slf, function, args, kwargs)? {
            Some(result) => Ok(result),
            None => slf.call_method1(intern!(slf.py(), "fall_back"), (function, args, kwargs)),
        }
    }

    /// Removes the pending steps, if there are any. It gives their structure, the steps, their
    /// inputs, and the results that are still in use. The structure ends with the slots of those.
    fn take<'py>(slf: &Bound<'py, Self>) -> PyResult<Option<Bound<'py, PyTuple>>> {
        let py = slf.py();
        let Batch { mut words, steps, inputs, results, .. } = {
            let mut tape = slf.borrow_mut();
            if tape.batch.steps.is_empty() {
                return Ok(None);
            }
            tape.batches_taken += 1;
            std::mem::take(&mut tape.batch)
        };
        let live = PyList::empty(py);
        for (slot, result) in results.into_iter().enumerate() {
            // SAFETY: the object is alive.
            if unsafe { ffi::Py_REFCNT(result.as_ptr()) } > 1 {
                words.push(slot as i64);
                live.append(result)?;
            }
        }
        // SAFETY: integers have no padding.
        let bytes = unsafe { std::slice::from_raw_parts(words.as_ptr().cast(), words.len() * 8) };
        let (steps, inputs) = (PyTuple::new(py, steps)?, PyTuple::new(py, inputs)?);
        (PyBytes::new(py, bytes), steps, inputs, live).into_pyobject(py).map(Some)
    }
}

impl Tape {
    fn try_apply<'py>(
        slf: &Bound<'py, Self>,
        function: &Bound<'py, PyAny>,
        args: &Bound<'py, PyTuple>,
        kwargs: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Option<Bound<'py, PyAny>>> {
        let py = slf.py();
        let (memo, allowed, batch) = {
            let tape = slf.borrow();
            if !tape.is_open || !tape.is_on_own_thread() {
                return Ok(None);
            }
            (tape.memo.bind(py).clone(), tape.error_state.as_ptr(), tape.batches_taken)
        };
        let state = memo.get().error_state.bind(py).call0()?;
        if state.as_ptr() != allowed && !slf.call_method1("allows", (state,))?.is_truthy()? {
            return Ok(None);
        }
        let mut key = Key::new(slf, memo.get(), batch);
        if !key.add_call(function, args, kwargs)? {
            return Ok(None);
        }
        let first = PyTuple::new(py, &key.parts)?;
        let entry = match look_up(memo.get().entries.bind(py), &first, &mut key)? {
            Some(entry) => entry,
            None => slf.call_method1(intern!(py, "learn"), (first, function, args, kwargs))?,
        };
        let Ok(step) = entry.cast::<Step>() else {
            return entry.call1((slf, function, args, kwargs)).map(Some);
        };

        let (mut inputs, mut large, mut results) = (Objects::new(), Vec::new(), Objects::new());
        for Operand { given, source } in &key.operands {
            inputs.push(match source {
                Source::Array { array, bytes, .. } if *bytes <= MOST_COPIED_BYTES => {
                    array.call_method0(intern!(py, "copy"))?
                }
                Source::Array { array, .. } => {
                    large.push(given);
                    array.clone()
                }
                Source::Immutable(value) => value.clone(),
                Source::Pending { .. } => given.clone(),
            });
        }
        for (class, _) in &step.get().results {
            results.push(class.bind(py).call1((slf,))?);
        }

        let is_full = {
            let mut tape = slf.borrow_mut();
            // Any of the Python code above may have let something else run the tape.
            if !tape.is_open || tape.batches_taken != batch {
                return Ok(None);
            }
            tape.push(step, &key.operands, &inputs, &results)?;
            tape.batch.steps.len() >= MOST_STEPS
        };
        if step.get().is_simple && large.is_empty() && !is_full {
            return Ok(results.pop());
        }
        let operands = PyTuple::new(py, key.operands.iter().map(|operand| &operand.given))?;
        let arguments = (step, PyTuple::new(py, results)?, operands, large, is_full);
        slf.call_method1(intern!(py, "finish"), arguments).map(Some)
    }

    fn push(
        &mut self,
        step: &Bound<'_, Step>,
        operands: &[Operand<'_>],
        inputs: &[Bound<'_, PyAny>],
        results: &[Bound<'_, PyAny>],
    ) -> PyResult<()> {
        let (py, batch) = (step.py(), &mut self.batch);
        let numpy = NumPy::get(py)?;
        for (result, (_, form)) in results.iter().zip(&step.get().results) {
            let result = result.cast::<Lazy>()?;
            let mut lazy = result.borrow_mut();
            lazy.form = Some(form.clone_ref(py));
            (lazy.batch, lazy.slot) = (self.batches_taken, batch.results.len() as i64);
            batch.results.push(result.clone().unbind());
        }
        batch.steps.push(step.clone().unbind());
        batch.words.push(step.get().id);
        for (operand, input) in operands.iter().zip(inputs) {
            let slot = match &operand.source {
                Source::Pending { slot } => *slot,
                Source::Immutable(_) => -1 - batch.add_input(input) as i64,
                Source::Array { array, form, bytes } => {
                    -1 - batch.add_array(numpy, array, form, *bytes, input) as i64
                }
            };
            batch.words.push(slot);
        }
        Ok(())
    }
}

impl Batch {
    fn add_input(&mut self, input: &Bound<'_, PyAny>) -> usize {
        self.inputs.push(input.clone().unbind());
        self.inputs.len() - 1
    }

    /// An array that is read again is the same input, unless it has changed.
    fn add_array(
        &mut self,
        numpy: &NumPy,
        array: &Bound<'_, PyAny>,
        form: &Bound<'_, PyBytes>,
        bytes: usize,
        input: &Bound<'_, PyAny>,
    ) -> usize {
        let (py, address) = (array.py(), array.as_ptr() as usize);
        if let Some(&(seen, position)) = self.latest.get(&address) {
            let earlier = self.inputs[position].bind(py);
            let has_same_form = self.arrays[seen].1.as_bytes(py) == form.as_bytes();
            // SAFETY: arrays of one form are either both not copied, and so one object, or are both
            // row-major copies of this size.
            if has_same_form
                && (earlier.is(input) || unsafe { numpy.same_bytes(earlier, input, bytes) })
            {
                return position;
            }
        }
        self.latest.insert(address, (self.arrays.len(), self.inputs.len()));
        self.arrays.push((array.clone().unbind(), form.clone().unbind()));
        self.add_input(input)
    }
}

/// The entry for a call, with the values that it depends on.
fn look_up<'py>(
    entries: &Bound<'py, PyDict>,
    first: &Bound<'py, PyTuple>,
    key: &mut Key<'_, 'py>,
) -> PyResult<Option<Bound<'py, PyAny>>> {
    let mut entry = entries.get_item(first)?;
    while let Some(positions) = entry.as_ref().and_then(|it| it.cast_exact::<PyTuple>().ok()) {
        for position in positions {
            let Some(operand) = key.operands.get(position.extract::<usize>()?) else {
                return Ok(None);
            };
            key.parts.push(operand.given.clone());
        }
        entry = entries.get_item(PyTuple::new(entries.py(), &key.parts)?)?;
    }
    Ok(entry)
}
