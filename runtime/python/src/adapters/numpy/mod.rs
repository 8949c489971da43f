//! NumPy arrays, read straight from their C struct.

mod aligned;
mod api;
mod tensors;

use std::ptr::{null, null_mut};

use opsmith_core::{Call, ErrorKind, Op, ResultType};
use opsmith_signature::DType;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyFloat, PyType};

use super::{Adapter, descends_from, no_memory};
use crate::errors::{raise, type_name, unsupported_dtype};
use api::{Api, Array, Descriptor, WRITEABLE};

/// From this size on, the few hundred nanoseconds that it takes to switch allocators pay off.
const ALIGNED_FROM_BYTES: usize = 32 << 10;

// Shapes pass between NumPy and the core as they are.
const _: () = assert!(size_of::<isize>() == size_of::<i64>());

static NUMPY: PyOnceLock<NumPy> = PyOnceLock::new();

pub struct NumPy {
    api: Api,
    array_type: Py<PyType>,
    scalar_type: Py<PyType>,
    /// By `DType`. Each is made on first use, since some need another package.
    dtypes: [PyOnceLock<Py<PyAny>>; DType::ALL.len()],
    aligned_allocator: Py<PyAny>,
}

impl Adapter for NumPy {
    #[inline]
    fn push<'py>(
        &self,
        call: &mut Call,
        object: &Bound<'py, PyAny>,
        temporaries: &mut Vec<Bound<'py, PyAny>>,
    ) -> PyResult<bool> {
        let array = if self.is_plain_array(object) {
            object
        } else if let Some(array) = self.as_array(call, object)? {
            temporaries.push(array);
            &temporaries[temporaries.len() - 1]
        } else {
            return Ok(false);
        };
        let fields = array.as_ptr().cast::<Array>();
        // SAFETY: the object is an array, so it has a dtype.
        let dtype =
            self.dtype_of(call, unsafe { Borrowed::from_ptr(array.py(), (*fields).dtype) })?;
        // SAFETY: it has `rank` lengths and strides, and no Python runs until they are copied.
        unsafe {
            let Array { data, rank, shape, strides, .. } = *fields;
            let axes =
                (0..rank as usize).map(|axis| (*shape.add(axis) as i64, *strides.add(axis) as i64));
            call.push_array(data, dtype, axes).map_err(raise)?;
        }
        Ok(true)
    }

    fn push_destination<'py>(
        &self,
        call: &mut Call,
        op: &crate::op::Op,
        position: usize,
        object: &Bound<'py, PyAny>,
        temporaries: &mut Vec<Bound<'py, PyAny>>,
    ) -> PyResult<bool> {
        if !self.push(call, object, temporaries)? {
            return Ok(false);
        }
        let (kind, problem) =
            if !object.get_type().is_subclass(self.array_type.bind(object.py()))? {
                (ErrorKind::Type, "is a NumPy scalar, and not an array")
            // SAFETY: the object is an array.
            } else if unsafe { (*object.as_ptr().cast::<Array>()).flags } & WRITEABLE == 0 {
                (ErrorKind::Value, "is read-only")
            } else {
                return Ok(true);
            };
        Err(raise(op.core.refuse_destination(position, kind, problem)))
    }

    #[inline]
    fn allocate<'py>(
        &self,
        py: Python<'py>,
        op: &Op,
        result: ResultType,
    ) -> PyResult<(Bound<'py, PyAny>, *mut u8)> {
        let dtype = self
            .dtype(py, result.dtype)
            .map_err(|cause| no_ml_dtypes(py, op, result.dtype, cause))?;
        let array = if result.bytes() < ALIGNED_FROM_BYTES {
            self.empty(dtype, result.shape)?
        } else {
            let usual = self.set_allocator(self.aligned_allocator.bind(py))?;
            let array = self.empty(dtype, result.shape);
            self.set_allocator(&usual)?;
            array.map_err(|_| no_memory(op, result))?
        };
        // SAFETY: the object is an array.
        let data = unsafe { (*array.as_ptr().cast::<Array>()).data };
        Ok((array, data))
    }
}

impl NumPy {
    #[inline]
    pub fn get(py: Python<'_>) -> PyResult<&'static Self> {
        NUMPY.get_or_try_init(py, || {
            let module = py.import("numpy")?;
            Ok(Self {
                api: Api::load(py)?,
                array_type: module.getattr("ndarray")?.cast_into()?.unbind(),
                scalar_type: module.getattr("generic")?.cast_into()?.unbind(),
                dtypes: std::array::from_fn(|_| PyOnceLock::new()),
                aligned_allocator: aligned::allocator(py)?,
            })
        })
    }

    #[inline]
    pub fn loaded(py: Python<'_>) -> Option<&'static Self> {
        NUMPY.get(py)
    }

    #[inline]
    pub fn is_plain_array(&self, object: &Bound<'_, PyAny>) -> bool {
        object.get_type_ptr().cast() == self.array_type.as_ptr()
    }

    pub fn array_class<'py>(&self, py: Python<'py>) -> &Bound<'py, PyType> {
        self.array_type.bind(py)
    }

    /// A scalar or an array of a subclass, as something with an array's struct.
    fn as_array<'py>(
        &self,
        call: &Call,
        object: &Bound<'py, PyAny>,
    ) -> PyResult<Option<Bound<'py, PyAny>>> {
        let py = object.py();
        if let Some(array) = self.scalar_as_array(object)? {
            return Ok(Some(array));
        }
        let class = object.get_type();
        let array_type = self.array_type.bind(py);
        if !class.is_subclass(array_type)? {
            return Ok(None);
        }
        let has_own_maths =
            !class.getattr("__array_ufunc__")?.is(array_type.getattr("__array_ufunc__")?);
        let problem = if object.hasattr("_mask")? {
            "is a masked array, and an op would ignore its mask: call .filled() first".to_owned()
        } else if has_own_maths {
            let class = type_name(object);
            format!(
                "is a {class}, whose own arithmetic an op would ignore: pass np.asarray() of it"
            )
        } else {
            return Ok(Some(object.clone()));
        };
        Err(raise(call.refuse(ErrorKind::Type, problem)))
    }

    fn scalar_as_array<'py>(
        &self,
        object: &Bound<'py, PyAny>,
    ) -> PyResult<Option<Bound<'py, PyAny>>> {
        let py = object.py();
        // `isinstance` would believe a proxy's `__class__`.
        if !object.get_type().is_subclass(self.scalar_type.bind(py))? {
            return Ok(None);
        }
        // SAFETY: the object is a scalar, and the result is a new reference or null.
        unsafe {
            let array = (self.api.from_scalar)(object.as_ptr(), null_mut());
            Bound::from_owned_ptr_or_err(py, array).map(Some)
        }
    }

    #[inline]
    fn dtype_of(&self, call: &Call, dtype: Borrowed<'_, '_, PyAny>) -> PyResult<DType> {
        self.find_dtype(dtype)?.map_or_else(|| refuse_dtype(call, &dtype.to_owned()), Ok)
    }

    #[inline]
    fn find_dtype(&self, dtype: Borrowed<'_, '_, PyAny>) -> PyResult<Option<DType>> {
        let py = dtype.py();
        match self
            .dtypes
            .iter()
            .rposition(|known| known.get(py).is_some_and(|known| known.is(dtype)))
        {
            Some(position) => Ok(Some(DType::ALL[position])),
            None => self.dtype_by_equality(&dtype.to_owned()),
        }
    }

    /// For the first sight of a dtype, and for one that is not NumPy's usual object, such as `longlong`.
    #[cold]
    fn dtype_by_equality(&self, dtype: &Bound<'_, PyAny>) -> PyResult<Option<DType>> {
        let py = dtype.py();
        // SAFETY: the object is a dtype, and holds its scalar type.
        let scalar_type = unsafe {
            Bound::from_borrowed_ptr(py, (*dtype.as_ptr().cast::<Descriptor>()).scalar_type.cast())
        };
        let name: String = scalar_type.getattr("__name__")?.extract()?;
        let is_native = dtype.getattr("isnative")?.is_truthy()?;
        for candidate in DType::ALL.into_iter().rev() {
            if is_native
                && (!needs_ml_dtypes(candidate) || candidate.name() == name)
                && self.dtype(py, candidate)?.eq(dtype)?
            {
                return Ok(Some(candidate));
            }
        }
        Ok(None)
    }

    #[inline]
    fn dtype<'py>(&self, py: Python<'py>, dtype: DType) -> PyResult<&Bound<'py, PyAny>> {
        let object = self.dtypes[dtype as usize].get_or_try_init(py, || {
            if needs_ml_dtypes(dtype) {
                // This teaches NumPy the name.
                py.import("ml_dtypes")?;
            }
            py.import("numpy")?.call_method1("dtype", (dtype.name(),)).map(Bound::unbind)
        });
        Ok(object?.bind(py))
    }

    #[inline]
    fn empty<'py>(&self, dtype: &Bound<'py, PyAny>, shape: &[i64]) -> PyResult<Bound<'py, PyAny>> {
        let (py, class) = (dtype.py(), self.array_type.as_ptr().cast());
        let (rank, shape) = (shape.len() as i32, shape.as_ptr().cast());
        let dtype = dtype.clone().into_ptr();
        // SAFETY: null strides and data ask for a fresh row-major array, as a new reference or null.
        unsafe {
            let array =
                (self.api.new_array)(class, dtype, rank, shape, null(), null_mut(), 0, null_mut());
            Bound::from_owned_ptr_or_err(py, array)
        }
    }

    /// Sets this thread's allocator, and returns the one before.
    fn set_allocator<'py>(&self, allocator: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        // SAFETY: the object is a handler's capsule, and the result is a new reference or null.
        unsafe {
            Bound::from_owned_ptr_or_err(
                allocator.py(),
                (self.api.set_allocator)(allocator.as_ptr()),
            )
        }
    }
}

fn needs_ml_dtypes(dtype: DType) -> bool {
    dtype == DType::BFloat16 || dtype.is_float8()
}

#[cold]
fn refuse_dtype(call: &Call, dtype: &Bound<'_, PyAny>) -> PyResult<DType> {
    if dtype.getattr("isnative")?.is_truthy()? {
        return Err(unsupported_dtype(call, dtype));
    }
    let problem = format!("is {dtype}, whose bytes are swapped: convert it with .astype() first");
    Err(raise(call.refuse(ErrorKind::Type, problem)))
}

#[cold]
fn no_ml_dtypes(py: Python<'_>, op: &Op, dtype: DType, cause: PyErr) -> PyErr {
    let message = format!("a {} result in NumPy needs the package ml_dtypes", dtype.name());
    let error = raise(match dtype.is_float8() {
        true => op.error(ErrorKind::Type, format!("{message}, since NumPy itself has no fp8")),
        false => op.error(ErrorKind::Import, message),
    });
    error.set_cause(py, Some(cause));
    error
}

/// The Python number that a NumPy scalar holds, unless it is no scalar, or not a real number.
#[cold]
pub fn real_scalar<'py>(object: &Bound<'py, PyAny>) -> PyResult<Option<Bound<'py, PyAny>>> {
    if !descends_from(object, "numpy", "generic")? {
        return Ok(None);
    }
    match object.getattr("dtype")?.getattr("kind")?.extract()? {
        // `item` leaves a long double as it is.
        'f' => Ok(Some(PyFloat::new(object.py(), object.extract()?).into_any())),
        // A time's `item` can be an int.
        'm' | 'M' => Ok(None),
        _ => object.call_method0("item").map(Some),
    }
}
