//! What each operation gives, by the kind of its operands. All tapes share it.

use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hasher};
use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use pyo3::prelude::*;
use pyo3::types::{PyTuple, PyType};

use super::key::Key;

const MOST_ENTRIES: usize = 1 << 14;

pub type Map<K, V> = HashMap<K, V, BuildHasherDefault<WordHasher>>;

/// One operation on one kind of operands.
#[pyclass(frozen, subclass, module = "opsmith._native")]
pub struct Step {
    pub id: i64,
    /// Whether each new value is an array, and its form.
    pub results: Vec<(bool, Py<PyAny>)>,
    /// Whether the operation may wait, and gives just its one new value, an operand, or None.
    pub is_simple: bool,
    /// The position of the operand that it gives.
    pub gives: Option<usize>,
}

#[pymethods]
impl Step {
    #[new]
    fn new(results: Vec<(bool, Py<PyAny>)>, is_simple: bool, gives: Option<usize>) -> Self {
        static COUNT: AtomicI64 = AtomicI64::new(0);
        Self { id: COUNT.fetch_add(1, Ordering::Relaxed), results, is_simple, gives }
    }
}

#[pyclass(frozen, module = "opsmith._native")]
pub struct Memo {
    entries: Mutex<Map<Box<[i64]>, Entry>>,
    /// The classes whose instances are part of a key, by their address.
    pub constants: Py<PyTuple>,
    /// The class of NumPy's scalars.
    pub scalar: Py<PyType>,
    /// Gives an object that stands for NumPy's present way with floating-point errors.
    pub error_state: Py<PyAny>,
    pub default_error_state: Py<PyAny>,
}

struct Entry {
    answer: Answer,
    /// All whose address is in the key.
    _held: Vec<Py<PyAny>>,
}

enum Answer {
    /// It depends on the values of the numbers at these positions among the operands.
    Depends(Vec<usize>),
    /// A [`Step`], a `Direct`, or a function that makes the call in its place.
    Is(Py<PyAny>),
}

#[pymethods]
impl Memo {
    #[new]
    fn new(
        constants: Py<PyTuple>,
        scalar: Py<PyType>,
        error_state: Py<PyAny>,
        default_error_state: Py<PyAny>,
    ) -> Self {
        Self { entries: Mutex::default(), constants, scalar, error_state, default_error_state }
    }

    fn __len__(&self) -> usize {
        self.entries().len()
    }
}

impl Memo {
    /// No Python code may run while this is held.
    fn entries(&self) -> MutexGuard<'_, Map<Box<[i64]>, Entry>> {
        self.entries.lock().unwrap_or_else(PoisonError::into_inner)
    }

    #[inline]
    pub fn find<'py>(&self, py: Python<'py>, key: &mut Key<'_, 'py>) -> Option<Bound<'py, PyAny>> {
        let (entries, length) = (self.entries(), key.words.len());
        while let Some(entry) = entries.get(&key.words[..]) {
            match &entry.answer {
                Answer::Depends(positions) => key.add_values(positions),
                Answer::Is(found) => return Some(found.bind(py).clone()),
            }
        }
        key.words.truncate(length);
        None
    }

    /// `levels` are the positions of the numbers that the answer depends on.
    pub fn keep(&self, key: &mut Key<'_, '_>, levels: Vec<Vec<usize>>, found: &Bound<'_, PyAny>) {
        let mut entries = self.entries();
        let evicted = (entries.len() >= MOST_ENTRIES).then(|| std::mem::take(&mut *entries));
        let mut replaced = Vec::new();
        let mut insert = |key: &Key<'_, '_>, answer| {
            let _held = key.held.iter().map(|object| object.clone().unbind()).collect();
            replaced.push(entries.insert(key.words[..].into(), Entry { answer, _held }));
        };
        for positions in levels.into_iter().filter(|positions| !positions.is_empty()) {
            insert(key, Answer::Depends(positions.clone()));
            key.add_values(&positions);
        }
        insert(key, Answer::Is(found.clone().unbind()));
        // Freeing an object may run Python code.
        drop(entries);
        drop((evicted, replaced));
    }
}

/// Quick for a few words that nobody chooses to collide.
#[derive(Default)]
pub struct WordHasher(u64);

impl Hasher for WordHasher {
    #[inline]
    fn write(&mut self, bytes: &[u8]) {
        for chunk in bytes.chunks(8) {
            let word = chunk.try_into().map_or(chunk[0].into(), u64::from_ne_bytes);
            self.0 = (self.0 ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(26);
        }
    }

    #[inline]
    fn finish(&self) -> u64 {
        self.0
    }
}
