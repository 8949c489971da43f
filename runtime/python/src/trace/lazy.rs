//! Arrays and NumPy scalars that may not have been computed yet. Python adds their other methods.

use std::sync::{Arc, OnceLock};

use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;

use super::tape::Tape;
use crate::adapters::numpy::NumPy;

type Object<'py> = Bound<'py, PyAny>;

#[pyclass(frozen, subclass, weakref, module = "opsmith._native")]
pub struct Lazy {
    #[pyo3(get, name = "_tape")]
    pub tape: Py<Tape>,
    pub real: OnceLock<Py<PyAny>>,
    pub origin: Option<Origin>,
    /// The tape counts the clones.
    pub _census: Arc<()>,
}

/// The result of a step.
pub struct Origin {
    /// What the step says of its shape and dtype.
    pub form: Py<PyAny>,
    pub batch: u64,
    pub slot: i64,
}

#[pyclass(frozen, extends = Lazy, module = "opsmith._native")]
pub struct LazyArray;

#[pyclass(frozen, extends = Lazy, module = "opsmith._native")]
pub struct LazyScalar;

impl Lazy {
    /// No Python code runs in this, since the garbage collector does not track these classes.
    pub fn into_object(self, py: Python<'_>, is_array: bool) -> PyResult<Bound<'_, Self>> {
        let base = PyClassInitializer::from(self);
        Ok(if is_array {
            Bound::new(py, base.add_subclass(LazyArray))?.into_super()
        } else {
            Bound::new(py, base.add_subclass(LazyScalar))?.into_super()
        })
    }

    #[inline]
    pub fn of<'a>(object: &'a Bound<'_, PyAny>) -> Option<&'a Self> {
        let is_lazy = object.is_exact_instance_of::<LazyArray>()
            || object.is_exact_instance_of::<LazyScalar>();
        // SAFETY: both classes extend this one.
        is_lazy.then(|| unsafe { object.cast_unchecked::<Self>() }.get())
    }

    fn apply<'py>(&self, function: &Object<'py>, args: &[Object<'py>]) -> PyResult<Object<'py>> {
        Tape::apply(self.tape.bind(function.py()), function, args, None)
    }
}

/// The function of this name in Python's module `operator`.
macro_rules! operator {
    ($py:expr, $name:literal) => {{
        static FUNCTION: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
        FUNCTION.import($py, "operator", $name)?
    }};
}

#[pymethods]
impl Lazy {
    /// None while it is pending.
    #[getter(_real)]
    fn real(&self) -> Option<&Py<PyAny>> {
        self.real.get()
    }

    fn _resolve(&self, real: Py<PyAny>) {
        self.real.get_or_init(|| real);
    }

    #[getter(_form)]
    fn form(&self) -> Option<&Py<PyAny>> {
        self.origin.as_ref().map(|origin| &origin.form)
    }

    /// `isinstance` believes this.
    #[getter(__class__)]
    fn class<'py>(slf: &Bound<'py, Self>) -> PyResult<Object<'py>> {
        let py = slf.py();
        if slf.is_exact_instance_of::<LazyArray>() {
            return Ok(NumPy::get(py)?.array_class(py).clone().into_any());
        }
        slf.getattr(intern!(py, "dtype"))?.getattr(intern!(py, "type"))
    }

    fn __add__<'py>(slf: Bound<'py, Self>, other: Object<'py>) -> PyResult<Object<'py>> {
        slf.get().apply(operator!(slf.py(), "add"), &[slf.as_any().clone(), other])
    }

    fn __radd__<'py>(slf: Bound<'py, Self>, other: Object<'py>) -> PyResult<Object<'py>> {
        slf.get().apply(operator!(slf.py(), "add"), &[other, slf.as_any().clone()])
    }

    fn __sub__<'py>(slf: Bound<'py, Self>, other: Object<'py>) -> PyResult<Object<'py>> {
        slf.get().apply(operator!(slf.py(), "sub"), &[slf.as_any().clone(), other])
    }

    fn __rsub__<'py>(slf: Bound<'py, Self>, other: Object<'py>) -> PyResult<Object<'py>> {
        slf.get().apply(operator!(slf.py(), "sub"), &[other, slf.as_any().clone()])
    }

    fn __mul__<'py>(slf: Bound<'py, Self>, other: Object<'py>) -> PyResult<Object<'py>> {
        slf.get().apply(operator!(slf.py(), "mul"), &[slf.as_any().clone(), other])
    }

    fn __rmul__<'py>(slf: Bound<'py, Self>, other: Object<'py>) -> PyResult<Object<'py>> {
        slf.get().apply(operator!(slf.py(), "mul"), &[other, slf.as_any().clone()])
    }

    fn __truediv__<'py>(slf: Bound<'py, Self>, other: Object<'py>) -> PyResult<Object<'py>> {
        slf.get().apply(operator!(slf.py(), "truediv"), &[slf.as_any().clone(), other])
    }

    fn __rtruediv__<'py>(slf: Bound<'py, Self>, other: Object<'py>) -> PyResult<Object<'py>> {
        slf.get().apply(operator!(slf.py(), "truediv"), &[other, slf.as_any().clone()])
    }

    fn __matmul__<'py>(slf: Bound<'py, Self>, other: Object<'py>) -> PyResult<Object<'py>> {
        slf.get().apply(operator!(slf.py(), "matmul"), &[slf.as_any().clone(), other])
    }

    fn __rmatmul__<'py>(slf: Bound<'py, Self>, other: Object<'py>) -> PyResult<Object<'py>> {
        slf.get().apply(operator!(slf.py(), "matmul"), &[other, slf.as_any().clone()])
    }
}
