//! The device that a call was lent, as safe functions.

use core::ffi::c_void;
use std::collections::HashMap;
use std::sync::{LazyLock, PoisonError, RwLock};

use super::Outcome;
use crate::abi::cuda::{Device, Launch, Program, Residence};
use crate::abi::{Fault, FaultKind, Text};

/// Enough threads to keep one multiprocessor busy while it waits for memory.
const THREADS_TO_FILL: u64 = 2048;
/// Past this many blocks for each multiprocessor, a kernel's threads loop instead.
const MOST_BLOCKS: u64 = 1024;

/// By a device's id and a program's key. None stands for a program that could not be compiled.
type Functions = HashMap<Vec<u64>, Option<Function>>;
static FUNCTIONS: LazyLock<RwLock<Functions>> = LazyLock::new(RwLock::default);

pub struct Queue<'a>(&'a Device);

/// A loaded kernel.
#[derive(Clone, Copy)]
pub struct Function(usize);

/// A program's text, and the name of its kernel.
pub struct Source {
    pub entry: String,
    pub text: String,
}

impl Source {
    /// It is valid as long as `self` is.
    pub fn program(&self) -> Program {
        let [entry, source] =
            [&self.entry, &self.text].map(|text| Text { data: text.as_ptr(), len: text.len() });
        Program { struct_size: size_of::<Program>(), entry, source }
    }
}

impl<'a> Queue<'a> {
    /// # Safety
    ///
    /// The device must keep to the ABI. Whatever is launched must stay within the memory that it is given.
    pub unsafe fn new(device: &'a Device) -> Self {
        Self(device)
    }

    pub fn device(&self) -> &'a Device {
        self.0
    }

    /// # Safety
    ///
    /// The call must have that argument.
    pub unsafe fn residence(&self, arg: usize) -> Residence {
        // SAFETY: there is one for each argument.
        unsafe { *self.0.on_host.add(arg) }
    }

    /// How many threads keep the whole device busy.
    pub fn threads_to_fill(&self) -> u64 {
        u64::from(self.0.multiprocessors) * THREADS_TO_FILL
    }

    pub fn most_blocks(&self) -> u64 {
        u64::from(self.0.multiprocessors) * MOST_BLOCKS
    }

    /// Gives 0 for no bytes.
    pub fn allocate(&self, bytes: usize) -> Outcome<u64> {
        if bytes == 0 {
            return Ok(0);
        }
        if bytes >= i64::MAX as usize {
            return Err(Fault { size: i64::MAX, ..Fault::new(FaultKind::OutOfMemory) });
        }
        // SAFETY: the promise of `new`.
        let address = unsafe { (self.0.allocate)(self.0.context, bytes) };
        succeeded(address != 0).map(|()| address)
    }

    pub fn zero(&self, address: u64, bytes: usize) -> Outcome {
        // SAFETY: the promise of `new`.
        succeeded(bytes == 0 || unsafe { (self.0.zero)(self.0.context, address, bytes) })
    }

    /// Waits for the stream.
    pub fn read(&self, to: &mut [u8], from: u64) -> Outcome {
        // SAFETY: the promise of `new`, and `to` has that many bytes.
        succeeded(unsafe { (self.0.read)(self.0.context, to.as_mut_ptr(), from, to.len()) })
    }

    /// A program's kernel. `key` must tell it from all others of this library: it starts with a static's address.
    pub fn function(&self, key: &[u64], source: impl FnOnce() -> Source) -> Outcome<Function> {
        self.find(key, false, source)?.ok_or(Fault::new(FaultKind::Device))
    }

    /// The same, but None if there is neither a cubin of it nor a compiler.
    pub fn optional_function(
        &self,
        key: &[u64],
        source: impl FnOnce() -> Source,
    ) -> Outcome<Option<Function>> {
        self.find(key, true, source)
    }

    fn find(
        &self,
        key: &[u64],
        is_optional: bool,
        source: impl FnOnce() -> Source,
    ) -> Outcome<Option<Function>> {
        let key = [&[self.0.id], key].concat();
        let known = FUNCTIONS.read().unwrap_or_else(PoisonError::into_inner).get(&key).copied();
        if let Some(function) = known.filter(|function| is_optional || function.is_some()) {
            return Ok(function);
        }
        let (source, mut unavailable) = (source(), false);
        // SAFETY: the promise of `new`, and the program outlives the call.
        let loaded = unsafe {
            (self.0.load)(self.0.context, &source.program(), is_optional, &mut unavailable)
        };
        succeeded(!loaded.is_null() || (is_optional && unavailable))?;
        let function = (!loaded.is_null()).then(|| Function(loaded.expose_provenance()));
        FUNCTIONS.write().unwrap_or_else(PoisonError::into_inner).insert(key, function);
        Ok(function)
    }

    pub fn launch(
        &self,
        function: Function,
        blocks: u64,
        threads: [u64; 2],
        shared_bytes: usize,
        words: &[u64],
    ) -> Outcome {
        let launch = Launch {
            struct_size: size_of::<Launch>(),
            function: core::ptr::with_exposed_provenance_mut::<c_void>(function.0),
            blocks: u32::try_from(blocks).expect("a launch has few enough blocks"),
            threads: threads.map(|count| count as u32),
            shared_bytes: shared_bytes as u32,
            words: words.as_ptr(),
            word_count: words.len(),
        };
        // SAFETY: the promise of `new`.
        succeeded(unsafe { (self.0.launch)(self.0.context, &launch) })
    }
}

fn succeeded(did: bool) -> Outcome {
    if did { Ok(()) } else { Err(Fault::new(FaultKind::Device)) }
}
