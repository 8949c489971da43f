//! Splits a call into its operands, and a key that says all else about it.
//!
//! `opsmith.jit._lazy.calls` finds the same operands, in the same order.

use opsmith_graph::Tensor;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyFloat, PyInt, PyList, PySlice, PyString, PyTuple};
use smallvec::SmallVec;

use super::lazy::Lazy;
use super::memo::Memo;
use super::tape::Tape;
use crate::adapters::numpy::NumPy;

/// Stops at a list that holds itself.
const MOST_DEPTH: usize = 16;

/// Starts each part of a key, so that no two calls share one by chance.
enum Tag {
    Function,
    Pending,
    Array,
    Scalar,
    Int,
    Float,
    Tuple,
    List,
    Slice,
    Text,
    Constant,
    Values,
}

pub struct Operand<'py> {
    /// As the caller gave it.
    pub given: Bound<'py, PyAny>,
    pub source: Source<'py>,
}

pub enum Source<'py> {
    Pending { slot: i64 },
    Number { bits: i64 },
    Scalar(Bound<'py, PyAny>),
    Array(Bound<'py, PyAny>),
}

pub struct Key<'a, 'py> {
    pub words: SmallVec<[i64; 32]>,
    pub held: SmallVec<[Bound<'py, PyAny>; 8]>,
    pub operands: SmallVec<[Operand<'py>; 4]>,
    tape: &'a Bound<'py, Tape>,
    memo: &'a Memo,
    batch: u64,
}

impl<'a, 'py> Key<'a, 'py> {
    #[inline]
    pub fn new(tape: &'a Bound<'py, Tape>, memo: &'a Memo, batch: u64) -> Self {
        let (words, held, operands) = Default::default();
        Self { words, held, operands, tape, memo, batch }
    }

    /// False if the call holds something that this tape cannot take.
    #[inline]
    pub fn add_call(
        &mut self,
        function: &Bound<'py, PyAny>,
        args: &[Bound<'py, PyAny>],
        kwargs: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<bool> {
        self.add_address(Tag::Function, function.clone());
        if !self.add_items(Tag::Tuple, args.iter().cloned(), 0)? {
            return Ok(false);
        }
        for (name, value) in kwargs.into_iter().flat_map(|kwargs| kwargs.iter()) {
            if !self.add(name, 0)? || !self.add(value, 0)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    pub fn add_values(&mut self, positions: &[usize]) {
        self.words.push(Tag::Values as i64);
        for operand in positions.iter().filter_map(|&position| self.operands.get(position)) {
            if let Source::Number { bits } = operand.source {
                self.words.push(bits);
            }
        }
    }

    fn add(&mut self, given: Bound<'py, PyAny>, depth: usize) -> PyResult<bool> {
        let (py, mut value) = (given.py(), &given);
        if let Some(lazy) = Lazy::of(&given) {
            match (lazy.real.get(), &lazy.origin) {
                _ if !lazy.tape.is(self.tape) => return Ok(false),
                (Some(real), _) => value = real.bind(py),
                (None, Some(origin)) if origin.batch == self.batch => {
                    self.add_address(Tag::Pending, origin.form.bind(py).clone());
                    let source = Source::Pending { slot: origin.slot };
                    self.operands.push(Operand { given, source });
                    return Ok(true);
                }
                _ => return Ok(false),
            }
        }
        let numpy = NumPy::get(py)?;
        let source = if numpy.is_plain_array(value) {
            let Some(tensor) = numpy.borrow(value)? else {
                return Ok(false);
            };
            self.add_array(numpy, value, &tensor);
            Source::Array(value.clone())
        } else if let Ok(float) = value.cast_exact::<PyFloat>() {
            self.words.push(Tag::Float as i64);
            Source::Number { bits: float.value().to_bits() as i64 }
        } else if value.is_exact_instance_of::<PyInt>() {
            let Ok(bits) = value.extract() else {
                return Ok(false);
            };
            self.words.push(Tag::Int as i64);
            Source::Number { bits }
        } else if value.get_type().is_subclass(self.memo.scalar.bind(py))? {
            self.add_address(Tag::Scalar, value.get_type().into_any());
            Source::Scalar(value.clone())
        } else {
            return self.add_other(value, depth + 1);
        };
        self.operands.push(Operand { given, source });
        Ok(true)
    }

    fn add_array(&mut self, numpy: &NumPy, array: &Bound<'py, PyAny>, tensor: &Tensor) {
        let (rank, is_writable) = (tensor.shape().len() as i64, numpy.is_writable_array(array));
        self.words.extend([Tag::Array as i64, tensor.dtype() as i64, is_writable.into(), rank]);
        self.words.extend_from_slice(tensor.shape());
        self.words.extend_from_slice(tensor.strides());
    }

    fn add_other(&mut self, value: &Bound<'py, PyAny>, depth: usize) -> PyResult<bool> {
        let py = value.py();
        if depth > MOST_DEPTH {
            Ok(false)
        } else if let Ok(tuple) = value.cast::<PyTuple>() {
            self.add_items(Tag::Tuple, tuple.iter(), depth)
        } else if let Ok(list) = value.cast::<PyList>() {
            self.add_items(Tag::List, list.iter(), depth)
        } else if value.is_exact_instance_of::<PySlice>() {
            let start = value.getattr(intern!(py, "start"))?;
            let stop = value.getattr(intern!(py, "stop"))?;
            let step = value.getattr(intern!(py, "step"))?;
            self.add_items(Tag::Slice, [start, stop, step].into_iter(), depth)
        } else if let Ok(Ok(text)) = value.cast_exact::<PyString>().map(|text| text.to_str()) {
            self.words.extend([Tag::Text as i64, text.len() as i64]);
            self.words.extend(text.bytes().map(i64::from));
            Ok(true)
        } else if value.is_none() || value.get_type().is_subclass(self.memo.constants.bind(py))? {
            self.add_address(Tag::Constant, value.clone());
            Ok(true)
        } else {
            Ok(false)
        }
    }

    #[inline]
    fn add_items(
        &mut self,
        tag: Tag,
        items: impl ExactSizeIterator<Item = Bound<'py, PyAny>>,
        depth: usize,
    ) -> PyResult<bool> {
        self.words.extend([tag as i64, items.len() as i64]);
        for item in items {
            if !self.add(item, depth)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    #[inline]
    fn add_address(&mut self, tag: Tag, object: Bound<'py, PyAny>) {
        self.words.extend([tag as i64, object.as_ptr().addr() as i64]);
        self.held.push(object);
    }
}
