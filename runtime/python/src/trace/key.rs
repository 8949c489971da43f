//! Splits a call into its operands, and a key that says all else about it.
//!
//! `opsmith.jit._lazy.calls` finds the same operands, in the same order.

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyFloat, PyInt, PyList, PySlice, PyTuple};
use smallvec::SmallVec;

use super::{Lazy, Memo, Tape};
use crate::adapters::numpy::NumPy;

/// Stops at a list that holds itself.
const MOST_DEPTH: usize = 16;

/// These start at 2, since 0 and 1 are equal to the constants `False` and `True`.
#[derive(Clone, Copy)]
enum Tag {
    Int = 2,
    Float,
    Scalar,
    Tuple,
    List,
    Slice,
}

pub struct Operand<'py> {
    /// As the caller gave it.
    pub given: Bound<'py, PyAny>,
    pub source: Source<'py>,
}

pub enum Source<'py> {
    Pending {
        slot: i64,
    },
    /// A Python number or a NumPy scalar.
    Immutable(Bound<'py, PyAny>),
    Array {
        array: Bound<'py, PyAny>,
        form: Bound<'py, PyBytes>,
        bytes: usize,
    },
}

pub struct Key<'a, 'py> {
    pub parts: SmallVec<[Bound<'py, PyAny>; 12]>,
    pub operands: SmallVec<[Operand<'py>; 4]>,
    tape: &'a Bound<'py, Tape>,
    memo: &'a Memo,
    batch: u64,
}

impl<'a, 'py> Key<'a, 'py> {
    pub fn new(tape: &'a Bound<'py, Tape>, memo: &'a Memo, batch: u64) -> Self {
        Self { parts: SmallVec::new(), operands: SmallVec::new(), tape, memo, batch }
    }

    /// False if the call holds something that this tape cannot take.
    pub fn add_call(
        &mut self,
        function: &Bound<'py, PyAny>,
        args: &Bound<'py, PyTuple>,
        kwargs: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<bool> {
        self.parts.push(function.clone());
        if !self.add_items(args.iter(), 0)? {
            return Ok(false);
        }
        for (name, value) in kwargs.into_iter().flat_map(|kwargs| kwargs.iter()) {
            self.parts.push(name);
            if !self.add(value, 0)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn add(&mut self, given: Bound<'py, PyAny>, depth: usize) -> PyResult<bool> {
        let py = given.py();
        let mut value = given.clone();
        if let Ok(lazy) = given.cast::<Lazy>() {
            let lazy = lazy.borrow();
            match (&lazy.real, &lazy.form) {
                _ if !lazy.tape.is(self.tape) => return Ok(false),
                (Some(real), _) => value = real.bind(py).clone(),
                (None, Some(form)) if lazy.batch == self.batch => {
                    self.parts.push(form.bind(py).clone());
                    let source = Source::Pending { slot: lazy.slot };
                    self.operands.push(Operand { given: value, source });
                    return Ok(true);
                }
                _ => return Ok(false),
            }
        }
        let numpy = NumPy::get(py)?;
        let source = if numpy.is_plain_array(&value) {
            let Some((form, bytes)) = numpy.form(&value)? else { return Ok(false) };
            self.parts.push(form.clone().into_any());
            Source::Array { array: value, form, bytes }
        } else if value.is_exact_instance_of::<PyFloat>() {
            self.add_number(Tag::Float as usize)?;
            Source::Immutable(value)
        } else if value.is_exact_instance_of::<PyInt>() {
            if value.extract::<i64>().is_err() {
                return Ok(false);
            }
            self.add_number(Tag::Int as usize)?;
            Source::Immutable(value)
        } else if value.get_type().is_subclass(self.memo.scalar.bind(py))? {
            self.add_number(Tag::Scalar as usize)?;
            self.parts.push(value.get_type().into_any());
            Source::Immutable(value)
        } else {
            return self.add_other(value, depth + 1);
        };
        self.operands.push(Operand { given, source });
        Ok(true)
    }

    fn add_other(&mut self, value: Bound<'py, PyAny>, depth: usize) -> PyResult<bool> {
        let py = value.py();
        if depth > MOST_DEPTH {
            Ok(false)
        } else if let Ok(tuple) = value.cast::<PyTuple>() {
            self.add_number(Tag::Tuple as usize)?;
            self.add_items(tuple.iter(), depth)
        } else if let Ok(list) = value.cast::<PyList>() {
            self.add_number(Tag::List as usize)?;
            self.add_items(list.iter(), depth)
        } else if value.is_exact_instance_of::<PySlice>() {
            self.add_number(Tag::Slice as usize)?;
            let start = value.getattr(pyo3::intern!(py, "start"))?;
            let stop = value.getattr(pyo3::intern!(py, "stop"))?;
            let step = value.getattr(pyo3::intern!(py, "step"))?;
            self.add_items([start, stop, step].into_iter(), depth)
        } else if value.is_none() || value.get_type().is_subclass(self.memo.constants.bind(py))? {
            self.parts.push(value);
            Ok(true)
        } else {
            Ok(false)
        }
    }

    fn add_items(
        &mut self,
        items: impl ExactSizeIterator<Item = Bound<'py, PyAny>>,
        depth: usize,
    ) -> PyResult<bool> {
        self.add_number(items.len())?;
        for item in items {
            if !self.add(item, depth)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn add_number(&mut self, number: usize) -> PyResult<()> {
        self.parts.push(number.into_bound_py_any(self.tape.py())?);
        Ok(())
    }
}
