//! Puts real values in place of lazy ones in plain containers. Python does the harder cases.

use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyTuple};

use super::lazy::Lazy;
use super::tape::Tape;

/// Also bounds the depth, and stops at a container that holds itself.
const MOST_VALUES: usize = 256;

pub struct Realizer<'a, 'py> {
    tape: &'a Bound<'py, Tape>,
    visits: usize,
}

impl<'a, 'py> Realizer<'a, 'py> {
    pub fn new(tape: &'a Bound<'py, Tape>) -> Self {
        Self { tape, visits: 0 }
    }

    /// What replaces the value, if anything. A list or a dict is changed in place.
    pub fn visit(&mut self, value: &Bound<'py, PyAny>) -> PyResult<Option<Bound<'py, PyAny>>> {
        let py = value.py();
        if let Some(lazy) = Lazy::of(value) {
            let real = lazy.real.get().filter(|_| lazy.tape.is(self.tape));
            return Ok(real.map(|real| real.bind(py).clone()));
        }
        if let Ok(tuple) = value.cast::<PyTuple>() {
            return self.visit_tuple(tuple);
        } else if let Ok(list) = value.cast_exact::<PyList>()
            && self.may_visit(list.len())
        {
            for (position, item) in list.iter().enumerate() {
                self.visit(&item)?.map_or(Ok(()), |real| list.set_item(position, real))?;
            }
        } else if let Ok(dict) = value.cast_exact::<PyDict>()
            && self.may_visit(dict.len())
        {
            for (key, item) in dict.iter().collect::<Vec<_>>() {
                self.visit(&item)?.map_or(Ok(()), |real| dict.set_item(key, real))?;
            }
        }
        Ok(None)
    }

    fn visit_tuple(&mut self, tuple: &Bound<'py, PyTuple>) -> PyResult<Option<Bound<'py, PyAny>>> {
        let (py, is_plain) = (tuple.py(), tuple.is_exact_instance_of::<PyTuple>());
        let is_known = is_plain || tuple.get_type().hasattr(intern!(py, "_fields"))?;
        if !is_known || !self.may_visit(tuple.len()) {
            return Ok(None);
        }
        let (mut items, mut has_changed) = (Vec::with_capacity(tuple.len()), false);
        for item in tuple {
            let real = self.visit(&item)?;
            has_changed |= real.is_some();
            items.push(real.unwrap_or(item));
        }
        match (has_changed, PyTuple::new(py, items)?) {
            (false, _) => Ok(None),
            (true, items) if is_plain => Ok(Some(items.into_any())),
            (true, items) => {
                let new = py.get_type::<PyTuple>().getattr(intern!(py, "__new__"))?;
                new.call1((tuple.get_type(), items)).map(Some)
            }
        }
    }

    fn may_visit(&mut self, count: usize) -> bool {
        let fits = self.visits + count <= MOST_VALUES;
        self.visits += if fits { count } else { 0 };
        fits
    }
}
