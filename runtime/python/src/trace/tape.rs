//! Records the operations of one call, and runs them when asked.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict, PyFloat, PyInt, PyString, PyTuple};
use smallvec::SmallVec;

use super::batch::Batch;
use super::direct::Direct;
use super::key::Key;
use super::lazy::{Lazy, Origin};
use super::memo::{Memo, Step};
use super::realize::Realizer;
use crate::adapters::numpy::NumPy;

const MOST_STEPS: usize = 4096;
/// Looking for repeats among more would take too long.
const MOST_SIMPLE_ARGUMENTS: usize = 32;

type Objects<'py> = SmallVec<[Bound<'py, PyAny>; 4]>;

/// The subclass has the methods `allows`, `learn`, `finish`, `fall_back` and `run_batch`.
///
/// It is never borrowed while Python code may run, since another thread may then use it. That thread
/// must close it before it runs it.
#[pyclass(subclass, module = "opsmith._native")]
pub struct Tape {
    memo: Py<Memo>,
    /// By the structure of a batch, a plan as [`Batch::run`] takes it.
    direct_plans: Py<PyDict>,
    #[pyo3(get)]
    plans: Py<PyAny>,
    #[pyo3(get)]
    roots: Py<PyAny>,
    /// It gets each call in place of the tape.
    observer: Option<Py<PyAny>>,
    /// An error state that the subclass has allowed, besides the default one.
    error_state: Option<Py<PyAny>>,
    #[pyo3(get, set)]
    is_open: bool,
    thread: libc::pthread_t,
    /// The thread that is running a batch.
    runner: Option<libc::pthread_t>,
    census: Arc<()>,
    batches_taken: u64,
    batch: Option<Batch>,
}

#[pymethods]
impl Tape {
    #[new]
    #[pyo3(signature = (memo, direct_plans, plans, roots, /))]
    fn new(memo: Py<Memo>, direct_plans: Py<PyDict>, plans: Py<PyAny>, roots: Py<PyAny>) -> Self {
        Self {
            memo,
            direct_plans,
            plans,
            roots,
            observer: None,
            error_state: None,
            is_open: true,
            thread: this_thread(),
            runner: None,
            census: Arc::default(),
            batches_taken: 0,
            batch: None,
        }
    }

    /// How many of its lazy values are alive.
    #[getter]
    fn population(&self) -> usize {
        Arc::strong_count(&self.census) - 1
    }

    #[getter]
    fn is_recording(&self) -> bool {
        self.is_open && self.thread == this_thread()
    }

    #[getter]
    fn is_observed(&self) -> bool {
        self.observer.is_some()
    }

    /// Gives the one before.
    #[pyo3(signature = (observer, /))]
    fn observe(&mut self, observer: Option<Py<PyAny>>) -> Option<Py<PyAny>> {
        std::mem::replace(&mut self.observer, observer)
    }

    /// A lazy value for an array or a NumPy scalar that exists.
    pub fn wrap<'py>(
        slf: &Bound<'py, Self>,
        real: Bound<'py, PyAny>,
    ) -> PyResult<Bound<'py, Lazy>> {
        let is_array = NumPy::get(slf.py())?.is_plain_array(&real);
        let (tape, _census) = (slf.clone().unbind(), slf.borrow().census.clone());
        Lazy { tape, real: real.unbind().into(), origin: None, _census }
            .into_object(slf.py(), is_array)
    }

    /// Wraps each array after the first `kept`. None unless the others are numbers, strings or None.
    fn wrap_simple<'py>(
        slf: &Bound<'py, Self>,
        args: &Bound<'py, PyTuple>,
        kept: usize,
    ) -> PyResult<Option<Bound<'py, PyTuple>>> {
        if args.len() > MOST_SIMPLE_ARGUMENTS {
            return Ok(None);
        }
        let (numpy, mut wrapped) = (NumPy::get(slf.py())?, Objects::new());
        for (position, arg) in args.iter().enumerate() {
            let is_atom = arg.is_none()
                || arg.is_exact_instance_of::<PyFloat>()
                || arg.is_exact_instance_of::<PyInt>()
                || arg.is_exact_instance_of::<PyBool>()
                || arg.is_exact_instance_of::<PyString>();
            wrapped.push(if position < kept || is_atom {
                arg
            } else if !numpy.is_plain_array(&arg) {
                return Ok(None);
            } else if let Some(twin) =
                args.iter_borrowed().take(position).position(|it| it.is(&arg))
            {
                wrapped[twin].clone()
            } else {
                Self::wrap(slf, arg)?.into_any()
            });
        }
        PyTuple::new(slf.py(), wrapped).map(Some)
    }

    /// Stands for `function(*args, **kwargs)`.
    #[pyo3(name = "apply", signature = (function, args, kwargs = None, /))]
    fn apply_to_tuple<'py>(
        slf: &Bound<'py, Self>,
        function: &Bound<'py, PyAny>,
        args: &Bound<'py, PyTuple>,
        kwargs: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        Self::apply(slf, function, &args.iter().collect::<Objects>(), kwargs)
    }

    /// Gives each pending value that is still in use its real one. `pause` goes to `run_batch`.
    #[pyo3(signature = (pause = None, /))]
    pub fn run(slf: &Bound<'_, Self>, pause: Option<&Bound<'_, PyAny>>) -> PyResult<()> {
        let (py, thread) = (slf.py(), this_thread());
        while slf.borrow().runner.is_some_and(|runner| runner != thread) {
            py.detach(|| std::thread::sleep(Duration::from_micros(100)));
        }
        let (batch, plans, earlier) = {
            let mut tape = slf.borrow_mut();
            let Some(batch) = tape.batch.take() else {
                return Ok(());
            };
            tape.batches_taken += 1;
            (batch, tape.direct_plans.bind(py).clone(), tape.runner.replace(thread))
        };
        let outcome = Self::run_taken(slf, batch, &plans, pause);
        slf.borrow_mut().runner = earlier;
        outcome
    }

    /// Runs what is pending, and records no more. Then it is `realize`.
    fn close<'py>(
        slf: &Bound<'py, Self>,
        result: Bound<'py, PyAny>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let outcome = Self::run(slf, None);
        slf.borrow_mut().is_open = false;
        outcome.and_then(|()| Self::realize(slf, result))
    }

    /// The value with real ones in place of this tape's, as far as small plain containers go.
    fn realize<'py>(
        slf: &Bound<'py, Self>,
        value: Bound<'py, PyAny>,
    ) -> PyResult<Bound<'py, PyAny>> {
        if slf.borrow().population() == 0 {
            return Ok(value);
        }
        Ok(Realizer::new(slf).visit(&value)?.unwrap_or(value))
    }
}

impl Tape {
    pub fn apply<'py>(
        slf: &Bound<'py, Self>,
        function: &Bound<'py, PyAny>,
        args: &[Bound<'py, PyAny>],
        kwargs: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (py, tape) = (slf.py(), slf.borrow());
        let (memo, batch) = (tape.memo.bind(py).clone(), tape.batches_taken);
        let (is_recording, allowed) =
            (tape.is_recording(), tape.error_state.as_ref().map(Py::as_ptr));
        let observer = tape.observer.as_ref().map(|observer| observer.bind(py).clone());
        drop(tape);

        let (memo, tuple) = (memo.get(), || PyTuple::new(py, args));
        let fall_back = || slf.call_method1(intern!(py, "fall_back"), (function, tuple()?, kwargs));
        if !is_recording {
            return fall_back();
        } else if let Some(observer) = observer {
            return observer.call1((function, tuple()?, kwargs));
        }
        let state = memo.error_state.bind(py).call0()?;
        if !state.is(&memo.default_error_state) && allowed != Some(state.as_ptr()) {
            if !slf.call_method0(intern!(py, "allows"))?.is_truthy()? {
                return fall_back();
            }
            let _earlier = slf.borrow_mut().error_state.replace(state.unbind());
        }
        let mut key = Key::new(slf, memo, batch);
        if !key.add_call(function, args, kwargs)? {
            return fall_back();
        }
        let found = match memo.find(py, &mut key) {
            Some(found) => found,
            None => {
                let learnt =
                    slf.call_method1(intern!(py, "learn"), (function, tuple()?, kwargs))?;
                let (levels, found) = learnt.extract()?;
                if !slf.borrow().is_at(batch) {
                    return fall_back();
                }
                memo.keep(&mut key, levels, &found);
                found
            }
        };
        if let Ok(step) = found.cast::<Step>() {
            return Self::record(slf, step, &key, batch)?.map_or_else(fall_back, Ok);
        }
        let mut general = &found;
        if let Ok(direct) = found.cast::<Direct>() {
            if let Some(result) = direct.get().call(slf, function, args, kwargs, &key.operands)? {
                return Ok(result);
            }
            general = direct.get().general.bind(py);
        }
        general.call1((slf, function, tuple()?, kwargs))
    }

    /// Any Python code may let something else run the tape, which changes what a key speaks of.
    fn is_at(&self, batch: u64) -> bool {
        self.is_open && self.batches_taken == batch
    }

    #[inline]
    fn record<'py>(
        slf: &Bound<'py, Self>,
        step: &Bound<'py, Step>,
        key: &Key<'_, 'py>,
        number: u64,
    ) -> PyResult<Option<Bound<'py, PyAny>>> {
        let (py, mut borrowed, mut results) = (slf.py(), slf.borrow_mut(), Objects::new());
        if !borrowed.is_at(number) {
            return Ok(None);
        }
        let tape = &mut *borrowed;
        let batch = tape.batch.get_or_insert_with(Batch::new);
        let large = batch.push(step, &key.operands)?;
        for (is_array, form) in &step.get().results {
            let slot = batch.results.len() as i64;
            let origin = Some(Origin { form: form.clone_ref(py), batch: number, slot });
            let (owner, _census) = (slf.clone().unbind(), tape.census.clone());
            let lazy = Lazy { tape: owner, real: OnceLock::new(), origin, _census };
            let lazy = lazy.into_object(py, *is_array)?;
            batch.results.push(lazy.clone().unbind());
            results.push(lazy.into_any());
        }
        let is_full = batch.steps.len() >= MOST_STEPS;
        drop(borrowed);
        if step.get().is_simple && large.is_empty() && !is_full {
            let operand = step.get().gives.and_then(|position| key.operands.get(position));
            let given = operand.map(|operand| operand.given.clone());
            return Ok(Some(results.pop().or(given).unwrap_or_else(|| py.None().into_bound(py))));
        }
        let operands = PyTuple::new(py, key.operands.iter().map(|operand| &operand.given))?;
        let arguments = (step, PyTuple::new(py, results)?, operands, large, is_full);
        slf.call_method1(intern!(py, "finish"), arguments).map(Some)
    }

    fn run_taken(
        slf: &Bound<'_, Self>,
        mut batch: Batch,
        plans: &Bound<'_, PyDict>,
        pause: Option<&Bound<'_, PyAny>>,
    ) -> PyResult<()> {
        let py = slf.py();
        let Some(structure) = batch.seal(py) else {
            return Ok(());
        };
        if let Some(plan) = plans.get_item(&structure)?
            && batch.run(&plan)?
        {
            return Ok(());
        }
        let [steps, inputs, live] = batch.into_objects(py)?;
        slf.call_method1(intern!(py, "run_batch"), (structure, steps, inputs, live, pause))
            .map(drop)
    }
}

fn this_thread() -> libc::pthread_t {
    // SAFETY: this has no requirements.
    unsafe { libc::pthread_self() }
}
