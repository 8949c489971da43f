//! Libraries and ops, as Python objects.

use std::path::PathBuf;

use opsmith_signature::{DType, GradientSource};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyTuple, PyType};

use crate::errors::raise;
use crate::infer::Inferred;
use crate::run::{Binding, Results, skipped_returns};
use crate::{adapters, function, infer};

/// A loaded library of ops.
#[pyclass(frozen, module = "opsmith._native")]
#[derive(Clone, Copy)]
pub struct Library {
    #[pyo3(get)]
    name: &'static str,
    ops: &'static opsmith_core::Library,
}

#[pymethods]
impl Library {
    /// With no path, it is the standard library.
    #[new]
    fn new(name: String, path: Option<PathBuf>) -> PyResult<Self> {
        let ops = match path {
            // SAFETY: loading a library is the user's choice, as is importing any extension module.
            Some(path) => unsafe { opsmith_core::Library::open(&path) },
            None => standard_library(),
        };
        // Like the library, its name is never freed.
        Ok(Self { name: name.leak(), ops: ops.map_err(raise)? })
    }

    /// A function that takes all of an op's arguments by position. Its `__self__` is the [`Op`].
    #[pyo3(signature = (name, result_type = None, in_place = false))]
    fn op<'py>(
        &self,
        py: Python<'py>,
        name: &str,
        result_type: Option<Bound<'py, PyType>>,
        in_place: bool,
    ) -> PyResult<Bound<'py, PyAny>> {
        if let Some(class) = &result_type
            && !class.is_subclass_of::<PyTuple>()?
        {
            return Err(PyTypeError::new_err("result_type must be a subclass of tuple"));
        }
        let op = Op::new(*self, name, result_type.map(Bound::unbind))?;
        if in_place && op.core.signature().inplace.is_empty() {
            return Err(PyTypeError::new_err(format!("{name} has no `inplace`")));
        }
        function::new(&Bound::new(py, Op { in_place, ..op })?)
    }

    /// The names of all ops, helpers and gradients among them.
    fn names(&self) -> Vec<&'static str> {
        self.ops.names().collect()
    }
}

impl Library {
    pub fn named(&self) -> (&'static str, &'static opsmith_core::Library) {
        (self.name, self.ops)
    }
}

#[cfg(feature = "standard-ops")]
fn standard_library() -> opsmith_core::Result<&'static opsmith_core::Library> {
    // SAFETY: the table is generated code, built with this module.
    unsafe { opsmith_core::Library::from_table(opsmith_generated::library()) }
}

#[cfg(not(feature = "standard-ops"))]
fn standard_library() -> opsmith_core::Result<&'static opsmith_core::Library> {
    let message = "this opsmith was built without its standard ops".to_owned();
    Err(opsmith_core::Error::new(opsmith_core::ErrorKind::Import, message))
}

/// An op, as the Python halves of the adapters see it.
#[pyclass(frozen, module = "opsmith._native")]
pub struct Op {
    #[pyo3(get)]
    library: Library,
    pub core: &'static opsmith_core::Op,
    /// Whether this is `name_`, which writes into its arguments.
    #[pyo3(get)]
    pub in_place: bool,
    result_type: Option<Py<PyType>>,
    /// Calls the op and records it for PyTorch's autograd.
    pub torch_recorder: PyOnceLock<Py<PyAny>>,
}

impl Op {
    fn new(library: Library, name: &str, result_type: Option<Py<PyType>>) -> PyResult<Self> {
        let core = library.ops.op(name).map_err(raise)?;
        Ok(Self { library, core, in_place: false, result_type, torch_recorder: PyOnceLock::new() })
    }

    /// What a user gets: the one result, or a named tuple.
    #[inline(always)]
    pub fn present<'py>(
        &self,
        py: Python<'py>,
        results: &mut Results<'py>,
    ) -> PyResult<Bound<'py, PyAny>> {
        match results.pop() {
            Some(only) if results.is_empty() => Ok(only),
            last => {
                results.extend(last);
                self.pack(PyTuple::new(py, results.drain(..))?)
            }
        }
    }
}

#[pymethods]
impl Op {
    #[getter]
    pub fn name(&self) -> &'static str {
        &self.core.signature().name
    }

    /// The name that users call: with an underscore after it, if it is in place.
    #[getter]
    pub fn function_name(&self) -> String {
        format!("{}{}", self.name(), if self.in_place { "_" } else { "" })
    }

    #[getter]
    pub fn library_name(&self) -> &'static str {
        self.library.name
    }

    #[getter]
    fn fingerprint(&self) -> &'static str {
        self.core.fingerprint()
    }

    #[getter]
    fn signature_json(&self) -> &'static str {
        self.core.signature_json()
    }

    /// A new object for `name_` if this is `name`, and the other way round. None without `inplace`.
    fn twin(&self, py: Python<'_>) -> PyResult<Option<Op>> {
        let result_type = self.result_type.as_ref().map(|class| class.clone_ref(py));
        let twin =
            Op { in_place: !self.in_place, ..Op::new(self.library, self.name(), result_type)? };
        Ok((!self.core.signature().inplace.is_empty()).then_some(twin))
    }

    #[getter]
    fn grad_order(&self) -> u8 {
        self.core.signature().grad_order
    }

    #[getter]
    fn arg_names(&self) -> Vec<&'static str> {
        self.core.signature().args.iter().map(|arg| arg.name.as_str()).collect()
    }

    #[getter]
    fn return_names(&self) -> Vec<&'static str> {
        self.core.signature().returns.iter().map(|result| result.name.as_str()).collect()
    }

    #[getter]
    fn tensor_positions(&self) -> Vec<usize> {
        self.core.tensor_positions().collect()
    }

    #[getter]
    fn optional_positions(&self) -> Vec<usize> {
        let args = &self.core.signature().args;
        (0..args.len()).filter(|&position| args[position].optional).collect()
    }

    /// The gradient op; where each of its arguments is in `(*args, *results, *upstreams)`; and the
    /// argument whose gradient each of its returns is.
    #[allow(clippy::type_complexity)]
    pub fn gradient(&self) -> PyResult<Option<(Op, Vec<usize>, Vec<usize>)>> {
        let signature = self.core.signature();
        let Some(gradient) = &signature.gradient else { return Ok(None) };
        let (args, returns) = (signature.args.len(), signature.returns.len());
        let sources = gradient.args.iter().map(|source| match source {
            GradientSource::Arg(arg) => arg.0,
            GradientSource::Return(result) => args + result.0,
            GradientSource::Upstream(result) => args + returns + result.0,
        });
        let targets = gradient.returns.iter().map(|arg| arg.0);
        Ok(Some((Op::new(self.library, &gradient.op, None)?, sources.collect(), targets.collect())))
    }

    /// Runs the kernel and records nothing. It gives all results, and whether it computed in float64.
    /// A gradient op is told that of its forward call, and which results are wanted. `weak` has a bit
    /// for each argument whose tensor stands for Python numbers.
    #[pyo3(signature = (args, inherited = None, weak = 0))]
    fn run<'py>(
        &self,
        args: &Bound<'py, PyTuple>,
        inherited: Option<(bool, Vec<bool>)>,
        weak: u64,
    ) -> PyResult<(Bound<'py, PyTuple>, bool)> {
        let py = args.py();
        let args: Results<'py> = args.iter().collect();
        let mut results = Results::new();
        let binding = Binding { inherited, weak };
        let compute = adapters::run(py, self, &args, binding.mode(), &mut results)?;
        Ok((PyTuple::new(py, results)?, compute == DType::Float64))
    }

    /// What `run` would give, as shapes and dtypes, for tensors that are `Shaped`.
    fn infer(
        &self,
        args: Vec<Bound<'_, PyAny>>,
        inherited: Option<(bool, Vec<bool>)>,
        weak: u64,
    ) -> PyResult<Inferred<(Vec<i64>, &'static str)>> {
        infer::results(self, &args, Binding { inherited, weak }.mode())
    }

    /// The dtypes alone. It looks at no shape.
    fn infer_dtypes(
        &self,
        args: Vec<Bound<'_, PyAny>>,
        inherited: Option<(bool, Vec<bool>)>,
        weak: u64,
    ) -> PyResult<Inferred<&'static str>> {
        infer::dtypes(self, &args, Binding { inherited, weak }.mode())
    }

    /// For each return, whether these arguments make it None. Any object passes for a tensor.
    fn skipped(&self, args: Vec<Bound<'_, PyAny>>) -> PyResult<Vec<bool>> {
        self.core.check_arg_count(args.len()).map_err(raise)?;
        let bits = skipped_returns(self, &args)?;
        let returns = (0..).zip(&self.core.signature().returns);
        let is_skipped = returns.map(|(position, result)| {
            bits.unbounded_shr(position) & 1 == 1
                || result.like.is_some_and(|it| args[it.0].is_none())
        });
        Ok(is_skipped.collect())
    }

    /// As its generated function, with all arguments by position.
    #[pyo3(signature = (*args))]
    fn __call__<'py>(
        slf: &Bound<'py, Self>,
        args: &Bound<'py, PyTuple>,
    ) -> PyResult<Bound<'py, PyAny>> {
        crate::trace::call_op(slf, &args.iter().collect::<Results<'py>>())
    }

    /// Turns all results into what a user gets.
    pub fn pack<'py>(&self, results: Bound<'py, PyTuple>) -> PyResult<Bound<'py, PyAny>> {
        let py = results.py();
        match &self.result_type {
            _ if results.len() == 1 => results.get_item(0),
            None => Ok(results.into_any()),
            // The class's own `__new__` is Python, and would cost as much as a small call.
            Some(class) => py
                .get_type::<PyTuple>()
                .call_method1(pyo3::intern!(py, "__new__"), (class, results)),
        }
    }
}
