//! Static graphs, as Python objects that run on NumPy arrays.

mod host;
pub mod values;

use std::collections::BTreeMap;
use std::path::PathBuf;

use opsmith_graph::{Error, ErrorKind, Plan, Saved, Value};
use pyo3::exceptions::{
    PyAssertionError, PyImportError, PyIndexError, PyKeyboardInterrupt, PyMemoryError, PyOSError,
    PyOverflowError, PyRuntimeError, PyTypeError, PyValueError, PyZeroDivisionError,
};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};
use smallvec::SmallVec;

use crate::adapters::numpy::NumPy;
use crate::errors::type_name;
use crate::op::Library;
use host::Interpreter;

type Objects<'py> = SmallVec<[Bound<'py, PyAny>; 4]>;
type Inputs = SmallVec<[Value; 4]>;

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Graph>()?;
    module.add_function(wrap_pyfunction!(load_graph, module)?)
}

/// A graph that has been validated and planned.
#[pyclass(frozen, module = "opsmith._native")]
pub struct Graph {
    #[pyo3(get)]
    text: String,
    plan: Plan,
    /// For each output, whether a tensor with no axes comes back as a NumPy scalar.
    scalars: Vec<bool>,
}

#[pymethods]
impl Graph {
    #[new]
    #[pyo3(signature = (text, libraries = Vec::new()))]
    pub fn new(py: Python<'_>, text: String, libraries: Vec<PyRef<'_, Library>>) -> PyResult<Self> {
        let model = opsmith_graph::Graph::from_json(&text).map_err(|error| raise(py, error))?;
        let libraries: Vec<_> = libraries.iter().map(|library| library.named()).collect();
        let plan = Plan::new(&model, &libraries).map_err(|error| raise(py, error))?;
        Ok(Self { text, plan, scalars: model.outputs.iter().map(|output| output.scalar).collect() })
    }

    #[pyo3(name = "run", signature = (*inputs))]
    fn run_tuple<'py>(&self, inputs: &Bound<'py, PyTuple>) -> PyResult<Bound<'py, PyTuple>> {
        self.run(inputs.py(), &inputs.iter().collect::<Objects>())
    }

    /// As `run`, but None if the inputs do not have the graph's types.
    #[pyo3(signature = (*inputs))]
    fn try_run<'py>(&self, inputs: &Bound<'py, PyTuple>) -> PyResult<Option<Bound<'py, PyTuple>>> {
        let (py, objects) = (inputs.py(), inputs.iter().collect::<Objects>());
        let mut inputs = Inputs::new();
        if values::read_all(NumPy::get(py)?, &objects, &mut inputs)?.is_some()
            || !self.plan.accepts(&inputs)
        {
            return Ok(None);
        }
        self.run_values(py, &objects, &inputs).map(Some)
    }

    fn save(&self, path: PathBuf, weights: &Bound<'_, PyDict>, metadata: String) -> PyResult<()> {
        let (py, mut tensors) = (weights.py(), BTreeMap::new());
        // These keep the arrays alive, whatever happens to the dict.
        let items: Vec<_> = weights.iter().collect();
        for (name, weight) in &items {
            let Some(Value::Tensor(tensor)) = values::read(NumPy::get(py)?, weight)? else {
                let problem = format!("the weight {name} is {}", values::describe(weight));
                return Err(PyTypeError::new_err(format!("{problem}, which a graph cannot hold")));
            };
            tensors.insert(name.extract()?, tensor);
        }
        py.detach(|| {
            let graph = opsmith_graph::Graph::from_json(&self.text)?;
            Saved { graph, weights: tensors, metadata }.write(&path)
        })
        .map_err(|error| raise(py, error))
    }
}

impl Graph {
    pub fn run<'py>(
        &self,
        py: Python<'py>,
        objects: &[Bound<'py, PyAny>],
    ) -> PyResult<Bound<'py, PyTuple>> {
        let mut inputs = Inputs::new();
        if let Some(position) = values::read_all(NumPy::get(py)?, objects, &mut inputs)? {
            let found = values::describe(&objects[position]);
            let message = format!("input {position} is {found}, which a graph cannot take");
            return Err(raise(py, Error::new(ErrorKind::Type, message)));
        }
        self.run_values(py, objects, &inputs)
    }

    pub fn run_values<'py>(
        &self,
        py: Python<'py>,
        objects: &[Bound<'py, PyAny>],
        inputs: &[Value],
    ) -> PyResult<Bound<'py, PyTuple>> {
        let (numpy, written) = (NumPy::get(py)?, self.plan.written_inputs());
        let mut destinations = written.iter().filter_map(|&position| objects.get(position));
        if let Some(object) = destinations.find(|object| !numpy.is_writable_array(object)) {
            let (kind, message) = if numpy.is_plain_array(object) {
                (ErrorKind::Value, "assignment destination is read-only".to_owned())
            } else {
                (ErrorKind::Type, format!("a graph cannot write to a {}", type_name(object)))
            };
            return Err(raise(py, Error::new(kind, message)));
        }

        let mut host = Interpreter::new(py);
        // SAFETY: each written input is a writable array. As with NumPy's own writes, it is for the
        // program to keep other threads off it.
        let outputs = unsafe { self.plan.run_in_place(inputs, &mut host) };
        host.finish()?;
        let outputs = outputs.map_err(|error| raise(py, error))?.into_iter().zip(&self.scalars);
        let outputs = outputs.map(|(value, &scalar)| values::present(py, numpy, value, scalar));
        PyTuple::new(py, outputs.collect::<PyResult<Objects>>()?)
    }
}

/// Gives the graph, its weights by name, and its metadata.
#[pyfunction]
fn load_graph<'py>(
    py: Python<'py>,
    path: PathBuf,
    libraries: Vec<PyRef<'_, Library>>,
) -> PyResult<(Graph, Bound<'py, PyDict>, String)> {
    let Saved { graph, weights, metadata } =
        py.detach(|| Saved::read(&path)).map_err(|error| raise(py, error))?;
    let arrays = PyDict::new(py);
    for (name, weight) in weights {
        arrays.set_item(name, values::present(py, NumPy::get(py)?, weight.into(), false)?)?;
    }
    Ok((Graph::new(py, graph.to_json(), libraries)?, arrays, metadata))
}

/// The exception's `node` is the tag of the node that failed, or None.
#[cold]
fn raise(py: Python<'_>, error: Error) -> PyErr {
    let message = error.to_string();
    let exception = match error.kind() {
        ErrorKind::Type => PyTypeError::new_err(message),
        ErrorKind::Value => PyValueError::new_err(message),
        ErrorKind::Index => PyIndexError::new_err(message),
        ErrorKind::ZeroDivision => PyZeroDivisionError::new_err(message),
        ErrorKind::Overflow => PyOverflowError::new_err(message),
        ErrorKind::Assertion => PyAssertionError::new_err(message),
        ErrorKind::Runtime => PyRuntimeError::new_err(message),
        ErrorKind::Memory => PyMemoryError::new_err(message),
        ErrorKind::Import => PyImportError::new_err(message),
        ErrorKind::Interrupt => PyKeyboardInterrupt::new_err(message),
        ErrorKind::Os(Some(number)) => PyOSError::new_err((number, message)),
        ErrorKind::Os(None) => PyOSError::new_err(message),
    };
    exception.value(py).setattr("node", error.node()).err().unwrap_or(exception)
}
