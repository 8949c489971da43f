//! The reference interpreter, by which `opsmith test` judges kernels and gradients.

use opsmith_reference::{Array, Data, Error, Value, directional_derivative, explore};
use opsmith_signature::{ArgId, ArgType, DType};
use opsmith_spec::model::{Device, Op};
use opsmith_spec::{Source, print, render, with_deep_stack};
use pyo3::exceptions::{PyLookupError, PyValueError};
use pyo3::prelude::*;

use crate::toolchain::SpecError;

/// The checked ops of a library, with their derived gradients.
#[pyclass(frozen, module = "opsmith._native")]
pub struct Reference {
    ops: Vec<Op>,
}

/// A dtype's name, a shape, and row-major bytes: of float64 for a float dtype, and else of int64.
type Tensor = (String, Vec<usize>, Vec<u8>);

/// A result, and as float64 bytes how far a right kernel may be from each of its elements.
type Bounded = (Tensor, Vec<u8>);

#[pymethods]
impl Reference {
    #[new]
    fn new(specs: Vec<(String, String)>) -> PyResult<Self> {
        let sources: Vec<_> = specs.into_iter().map(|(path, text)| Source { path, text }).collect();
        let ops = with_deep_stack(|| {
            opsmith_spec::check(&sources).and_then(opsmith_compile::gradient::differentiate)
        });
        let ops = ops.map_err(|errors| SpecError::new_err(render(&errors, &sources, false)))?;
        Ok(Self { ops })
    }

    /// The text of the op's formula, with its calls inlined.
    fn formula(&self, name: &str) -> PyResult<Option<String>> {
        let op = self.op(name)?;
        Ok(op.formula.as_ref().map(|formula| print::formula(&op.signature, formula)))
    }

    /// Whether hand-written code runs the op on the CPU.
    fn has_kernel(&self, name: &str) -> PyResult<bool> {
        Ok(self.op(name)?.kernels.iter().any(|kernel| kernel.device == Device::Cpu))
    }

    fn has_cuda_kernel(&self, name: &str) -> PyResult<bool> {
        Ok(self.op(name)?.kernels.iter().any(|kernel| kernel.device == Device::Cuda))
    }

    /// The results and the steps taken, or None if it takes more than `max_steps`.
    /// It raises `ValueError` if a right kernel could raise.
    fn run(
        &self,
        name: &str,
        args: Vec<Bound<'_, PyAny>>,
        max_steps: u64,
    ) -> PyResult<Option<(Vec<Option<Bounded>>, u64)>> {
        let op = self.op(name)?;
        let args = values(op, &args)?;
        let outcome = match with_deep_stack(|| explore(op, &args, max_steps)) {
            Err(Error::TooLong) => return Ok(None),
            outcome => outcome.map_err(refusal)?,
        };
        if let Some(fault) = outcome.observed.faults.first() {
            return Err(refusal(fault));
        }
        let returns = outcome.returns.into_iter().map(|result| result.map(export));
        Ok(Some((returns.collect(), outcome.observed.steps)))
    }

    /// The slope of `sum(upstream * results)` as the argument at `position` moves along `direction`,
    /// and a bound on its error. Branches and `stop_gradient` keep the outcome that they have at `args`.
    fn slope(
        &self,
        name: &str,
        args: Vec<Bound<'_, PyAny>>,
        upstream: Vec<Option<Tensor>>,
        position: usize,
        direction: Vec<u8>,
    ) -> PyResult<Option<(f64, f64)>> {
        let op = self.op(name)?;
        let args = values(op, &args)?;
        let upstream = upstream.into_iter().map(|weights| weights.map(import).transpose());
        let upstream = upstream.collect::<PyResult<Vec<_>>>()?;
        let direction = decode(&direction, f64::from_ne_bytes);
        let slope = with_deep_stack(|| {
            directional_derivative(op, &args, &upstream, ArgId(position), &direction)
        });
        Ok(slope.map_err(refusal)?.map(|slope| (slope.value, slope.error)))
    }
}

impl Reference {
    fn op(&self, name: &str) -> PyResult<&Op> {
        let op = self.ops.iter().find(|op| op.signature.name == name);
        op.ok_or_else(|| PyLookupError::new_err(format!("there is no op `{name}`")))
    }
}

fn values(op: &Op, args: &[Bound<'_, PyAny>]) -> PyResult<Vec<Value>> {
    let values = op.signature.args.iter().zip(args).map(|(arg, object)| {
        Ok(match &arg.ty {
            _ if object.is_none() => Value::None,
            ArgType::Tensor(_) => Value::Tensor(import(object.extract()?)?),
            ArgType::Int => Value::Int(object.extract()?),
            ArgType::Float => Value::Float(object.extract()?),
            ArgType::Bool => Value::Bool(object.is_truthy()?),
            ArgType::Literal(_) | ArgType::DType(_) => {
                let text: String = object.extract()?;
                let choice = op.signature.choices(arg).position(|choice| choice == text);
                Value::Choice(choice.ok_or_else(|| refusal(format!("{text:?} is no choice")))?)
            }
        })
    });
    values.collect()
}

fn import((dtype, shape, bytes): Tensor) -> PyResult<Array> {
    let dtype = DType::from_name(&dtype).ok_or_else(|| refusal(format!("{dtype} is no dtype")))?;
    let data = match dtype.is_float() {
        true => Data::Float(decode(&bytes, f64::from_ne_bytes)),
        false => Data::Int(decode(&bytes, i64::from_ne_bytes)),
    };
    Ok(Array::new(dtype, &shape, data))
}

fn export(Array { dtype, shape, data, error }: Array) -> Bounded {
    let bytes = match data {
        Data::Float(values) => values.into_iter().flat_map(f64::to_ne_bytes).collect(),
        Data::Int(values) => values.into_iter().flat_map(i64::to_ne_bytes).collect(),
    };
    let error = error.into_iter().flat_map(f64::to_ne_bytes).collect();
    ((dtype.name().to_owned(), shape, bytes), error)
}

fn decode<T>(bytes: &[u8], number: fn([u8; 8]) -> T) -> Vec<T> {
    bytes.as_chunks().0.iter().copied().map(number).collect()
}

fn refusal(reason: impl ToString) -> PyErr {
    PyValueError::new_err(reason.to_string())
}
