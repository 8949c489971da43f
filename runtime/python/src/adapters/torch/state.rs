//! What PyTorch is doing on this thread, read from its libraries. Asking through Python would cost
//! a third of a small call, so that serves only where a symbol is missing or does not behave.

use std::cell::Cell;
use std::ptr::null;

use pyo3::prelude::*;
use pyo3::types::PyCFunction;

use super::symbols::symbol;
use crate::values::is_true;

#[derive(Clone, Copy, PartialEq)]
pub enum State {
    Plain,
    /// Autograd records calls on tensors that require gradients.
    Recording,
    /// A tracer, a transform, a mode or the profiler must see each operator.
    Watched,
}

pub struct Probes {
    native: Option<Native>,
    is_watched: Py<PyAny>,
    is_recording: Py<PyAny>,
}

impl Probes {
    /// `half` is `opsmith._torch.state`.
    pub fn find(half: &Bound<'_, PyModule>) -> PyResult<Self> {
        Ok(Self {
            native: Native::find(half)?,
            is_watched: half.getattr("is_watched")?.unbind(),
            is_recording: half.getattr("is_recording")?.unbind(),
        })
    }

    #[inline(always)]
    pub fn state(&self, py: Python<'_>, natively: bool) -> PyResult<State> {
        match &self.native {
            Some(native) if natively => Ok(native.state()),
            _ => self.ask_python(py),
        }
    }

    #[inline(never)]
    fn ask_python(&self, py: Python<'_>) -> PyResult<State> {
        Ok(if is_true(&self.is_watched.bind(py).call0()?)? {
            State::Watched
        } else if is_true(&self.is_recording.bind(py).call0()?)? {
            State::Recording
        } else {
            State::Plain
        })
    }

    /// None if only Python can tell.
    pub fn has_dual_level(&self) -> Option<bool> {
        self.native.as_ref().map(|native| (native.has_dual_level)())
    }
}

/// A C++ function that only reads a flag.
type Flag = extern "C" fn() -> bool;

struct Native {
    has_function_mode: Flag,
    /// Those of `RecordFunction`, by which the profiler works.
    has_callbacks: Flag,
    has_dual_level: Flag,
    is_grad_enabled: Flag,
    inference_key: u64,
    autograd_key: u64,
}

impl Native {
    fn find(half: &Bound<'_, PyModule>) -> PyResult<Option<Self>> {
        let inference_key = half.getattr("INFERENCE_KEY")?.extract()?;
        let autograd_key = half.getattr("AUTOGRAD_KEY")?.extract()?;
        // SAFETY: each is a function with no arguments, as its mangled name says, and gives a bool.
        let flag = |name| unsafe { symbol::<Flag>(name) };
        let found = (|| {
            find_keys()?;
            Some(Self {
                has_function_mode: flag("_ZN2at4impl27torch_function_mode_enabledEv")?,
                has_callbacks: flag("_ZN2at12hasCallbacksEv")?,
                has_dual_level: flag("_ZN5torch8autograd14ForwardADLevel13has_any_levelEv")?,
                is_grad_enabled: flag("_ZN3c108GradMode10is_enabledEv")?,
                inference_key,
                autograd_key,
            })
        })();
        let read = PyCFunction::new_closure(half.py(), None, None, |_, _| PyResult::Ok(keys()))?;
        let is_sound = found.is_some() && half.call_method1("check_keys", (read,))?.is_truthy()?;
        Ok(found.filter(|_| is_sound))
    }

    #[inline(always)]
    fn state(&self) -> State {
        let [included, excluded] = keys();
        if included & !self.inference_key != 0
            || (self.has_function_mode)()
            || (self.has_callbacks)()
            || (self.has_dual_level)()
        {
            State::Watched
        } else if excluded & self.autograd_key == 0 && (self.is_grad_enabled)() {
            State::Recording
        } else {
            State::Plain
        }
    }
}

/// The dispatch keys that this thread includes and excludes, where they differ from the defaults.
#[inline(always)]
fn keys() -> [u64; 2] {
    thread_local!(static KEYS: Cell<*const [u64; 2]> = const { Cell::new(null()) });
    let mut keys = KEYS.get();
    if keys.is_null() {
        keys = find_keys().expect("the symbol was there before");
        KEYS.set(keys);
    }
    // SAFETY: it is this thread's copy of two words, which lives as long as the thread.
    unsafe { keys.read() }
}

/// For a thread-local variable, the loader gives the address of the caller's copy.
#[cold]
fn find_keys() -> Option<*const [u64; 2]> {
    cfg!(target_os = "linux").then_some(())?;
    // SAFETY: this is a variable of that layout, which `check_keys` confirms.
    unsafe { symbol("_ZN3c104impl26raw_local_dispatch_key_setE") }
}
