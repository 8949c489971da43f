//! CUDA arrays of any other library, such as CuPy's. `opsmith._dlpack` finds its stream and allocator.

mod tensor;

use opsmith_core::{Call, ErrorKind, Mode, ResultType};
use opsmith_signature::DType;
use pyo3::exceptions::PyMemoryError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyDict, PyTuple};
use smallvec::SmallVec;

use super::numpy::NumPy;
use super::placement::Placement;
use super::{Adapter, Framework, framework_of};
use crate::cuda;
use crate::errors::{raise, type_name, unsupported_dtype};
use crate::op::Op;
use crate::run::Results;
use tensor::Exported;
pub use tensor::{CPU, CUDA, CUDA_MANAGED, Tensor};

/// The Python half, and its map from each type of array that it has met to that type's library.
static HALF: PyOnceLock<(Py<PyModule>, Py<PyDict>)> = PyOnceLock::new();

/// One call's library, on its device and stream.
struct Place<'py> {
    /// A `Place` of the Python half.
    place: Bound<'py, PyAny>,
    stream: usize,
}

/// The quick test, for a type that [`recognises`] has met before.
#[inline]
pub fn is_known(object: &Bound<'_, PyAny>) -> bool {
    library_of(object).is_some()
}

pub fn recognises(object: &Bound<'_, PyAny>) -> PyResult<bool> {
    let py = object.py();
    if !object.get_type().hasattr(intern!(py, "__dlpack_device__"))? || !is_cuda(device_of(object)?)
    {
        return Ok(false);
    }
    let (half, _) = HALF.get_or_try_init(py, || {
        let half = py.import("opsmith._dlpack")?;
        PyResult::Ok((half.clone().unbind(), half.getattr("LIBRARIES")?.cast_into()?.unbind()))
    })?;
    half.call_method1(py, "register", (object,))?;
    Ok(true)
}

/// Runs the kernel. Beside the library's arrays, a `skip_transform` argument may be NumPy's.
pub fn run<'py>(
    py: Python<'py>,
    op: &Op,
    args: &[Bound<'py, PyAny>],
    mode: Mode,
    results: &mut Results<'py>,
) -> PyResult<DType> {
    let name = |position: usize| &op.core.signature().args[position].name;
    let refuse = |message| Err(raise(op.core.error(ErrorKind::Type, message)));
    let mut places = SmallVec::<[(usize, Option<u32>); 8]>::new();
    let mut first = None;
    for position in op.core.tensor_positions() {
        let array = &args[position];
        let Some(library) = library_of(array) else {
            places.extend(framework_of(array)?.map(|_| (position, None)));
            continue;
        };
        let (at, own) = first.get_or_insert_with(|| (position, library.clone()));
        if !library.is(&*own) {
            let [a, b] =
                [*at, position].map(|at| format!("{} is a {}", name(at), type_name(&args[at])));
            return refuse(format!("{a}, but {b}: a call cannot mix frameworks"));
        }
        match device_of(array)? {
            device if is_cuda(device) => places.push((position, Some(device.1))),
            _ => {
                let (name, class) = (name(position), type_name(array));
                return refuse(format!("{name} is a {class} that is not on a CUDA device"));
            }
        }
    }
    let found = first.zip(Placement::of(op.core, &places).map_err(raise)?);
    let ((at, library), placement) = found.expect("a call comes here for a CUDA array");

    let place = library.call_method1(intern!(py, "place_of"), (&args[at],))?;
    let stream = place.call_method0(intern!(py, "__enter__"))?.extract()?;
    // DLPack's numbers for the default streams are the driver's own.
    let target = placement.target(stream, false);
    let adapter = Place { place, stream };
    let outcome = cuda::run(py, &adapter, op, args, mode, &target, results);
    adapter.place.call_method0(intern!(py, "__exit__"))?;
    outcome
}

#[inline]
fn library_of<'py>(object: &Bound<'py, PyAny>) -> Option<Bound<'py, PyAny>> {
    HALF.get(object.py())?.1.bind(object.py()).get_item(object.get_type()).ok()?
}

fn device_of(array: &Bound<'_, PyAny>) -> PyResult<(i32, u32)> {
    let (kind, ordinal): (i32, i32) =
        array.call_method0(intern!(array.py(), "__dlpack_device__"))?.extract()?;
    Ok((kind, ordinal as u32))
}

fn is_cuda((kind, _): (i32, u32)) -> bool {
    kind == CUDA || kind == CUDA_MANAGED
}

/// Libraries refuse a dtype that they lack with all sorts of errors.
#[cold]
fn lacks_float8(py: Python<'_>, op: &opsmith_core::Op, dtype: DType, cause: PyErr) -> PyErr {
    if !dtype.is_float8() || cause.is_instance_of::<PyMemoryError>(py) {
        return cause;
    }
    let message = format!("a result is {}, but the arrays' library has no fp8", dtype.name());
    let error = raise(op.error(ErrorKind::Type, message));
    error.set_cause(py, Some(cause));
    error
}

impl Place<'_> {
    /// None for what is not the library's, and else whether the array may be written.
    fn push_exported<'py>(
        &self,
        call: &mut Call,
        object: &Bound<'py, PyAny>,
        temporaries: &mut Vec<Bound<'py, PyAny>>,
    ) -> PyResult<Option<bool>> {
        if !is_known(object) {
            return Ok(None);
        }
        let exported = Exported::new(object, self.stream)?;
        let Some(dtype) = exported.dtype else {
            let dtype = object.getattr("dtype").map_or("of a dtype".into(), |it| it.to_string());
            return Err(unsupported_dtype(call, dtype));
        };
        call.push_array(exported.first, dtype, exported.axes.iter().copied()).map_err(raise)?;
        temporaries.push(exported.capsule);
        Ok(Some(exported.is_writable))
    }
}

impl Adapter for Place<'_> {
    fn push<'py>(
        &self,
        call: &mut Call,
        object: &Bound<'py, PyAny>,
        temporaries: &mut Vec<Bound<'py, PyAny>>,
    ) -> PyResult<bool> {
        match self.push_exported(call, object, temporaries)? {
            None if framework_of(object)? == Some(Framework::NumPy) => {
                NumPy::get(object.py())?.push(call, object, temporaries)
            }
            pushed => Ok(pushed.is_some()),
        }
    }

    fn push_destination<'py>(
        &self,
        call: &mut Call,
        op: &Op,
        position: usize,
        object: &Bound<'py, PyAny>,
        temporaries: &mut Vec<Bound<'py, PyAny>>,
    ) -> PyResult<bool> {
        match self.push_exported(call, object, temporaries)? {
            Some(true) => Ok(true),
            Some(false) => {
                Err(raise(op.core.refuse_destination(position, ErrorKind::Value, "is read-only")))
            }
            None => self.push(call, object, temporaries),
        }
    }

    fn allocate<'py>(
        &self,
        py: Python<'py>,
        op: &opsmith_core::Op,
        result: ResultType,
    ) -> PyResult<(Bound<'py, PyAny>, *mut u8)> {
        let arguments = (PyTuple::new(py, result.shape)?, result.dtype.name());
        let explain = |cause| lacks_float8(py, op, result.dtype, cause);
        let array = self.place.as_unbound().bind(py).call_method1(intern!(py, "empty"), arguments);
        let array = array.map_err(explain)?;
        let exported = Exported::new(&array, self.stream).map_err(explain)?;
        let is_as_asked = |(&(length, stride), (&asked, &dense)): (&(i64, i64), (&i64, &i64))| {
            length == asked && (stride == dense || length == 1 || result.bytes() == 0)
        };
        if exported.dtype == Some(result.dtype)
            && exported.is_writable
            && exported.axes.len() == result.shape.len()
            && exported.axes.iter().zip(result.shape.iter().zip(result.strides)).all(is_as_asked)
        {
            return Ok((array, exported.first));
        }
        let (class, dtype) = (type_name(&array), result.dtype.name());
        let problem =
            format!("the library's `empty` gave a {class} that is not writable, row-major {dtype}");
        Err(raise(op.error(ErrorKind::Type, problem)))
    }
}
