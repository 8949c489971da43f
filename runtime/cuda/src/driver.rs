//! Starts the driver, and asks it about its devices. A [`Driver`] is the proof that its functions are loaded.

use std::ffi::CStr;
use std::sync::OnceLock;

use cudarc::driver::sys::{self, CUdevice_attribute as Attribute, CUresult, CUstreamCaptureMode};
use opsmith_core::{Error, ErrorKind, Result};

use crate::functions::{self, Missing, Status};
use crate::{Architecture, OLDEST_CUDA, Version, failure};

/// Calls a function of the driver, and gives a [`Result`] whose error names it.
macro_rules! call {
    ($name:ident($($argument:expr),* $(,)?)) => {
        $crate::driver::check(stringify!($name), ($crate::functions::loaded().$name)($($argument),*))
    };
}
pub(crate) use call;

/// The loaded and initialised driver.
pub struct Driver {
    /// The newest CUDA that it supports.
    pub version: Version,
    pub device_count: u32,
}

#[derive(Clone, Debug)]
pub struct Properties {
    pub name: String,
    pub architecture: Architecture,
    pub multiprocessors: u32,
    /// The most that a block can opt in to.
    pub shared_bytes: u32,
}

impl Driver {
    /// The error says what is missing.
    pub fn get() -> Result<&'static Self> {
        static DRIVER: OnceLock<Driver> = OnceLock::new();
        match DRIVER.get() {
            Some(driver) => Ok(driver),
            None => Self::load().map(|driver| DRIVER.get_or_init(|| driver)),
        }
    }

    fn load() -> Result<Self> {
        let outdated = |problem: String| {
            failure(format!(
                "the CUDA driver {problem}: install one for CUDA {OLDEST_CUDA} or later"
            ))
        };
        functions::load().map_err(|missing| {
            match missing {
            Missing::Library => failure(
                "no CUDA driver was found: libcuda.so.1 cannot be loaded. Install NVIDIA's driver, \
                 or in a container give it access to the GPU"
                    .to_owned(),
            ),
            Missing::Function(name) => outdated(format!("has no function {name}")),
        }
        })?;
        let (mut version, mut count) = (0, 0);
        // SAFETY: the functions exist, and write to these locals.
        unsafe {
            call!(cuDriverGetVersion(&mut version))?;
            call!(cuInit(0))?;
            call!(cuDeviceGetCount(&mut count))?;
        }
        let (major, minor) = (version as u32 / 1000, version as u32 % 1000 / 10);
        if major < OLDEST_CUDA {
            return Err(outdated(format!("supports only CUDA {major}.{minor}")));
        }
        Ok(Self { version: (major, minor), device_count: count as u32 })
    }

    /// It makes no context.
    pub fn properties(&self, ordinal: u32) -> Result<Properties> {
        let device = self.device(ordinal)?;
        let attribute = |attribute| {
            let mut value = 0;
            // SAFETY: it writes to a local.
            unsafe { call!(cuDeviceGetAttribute(&mut value, attribute, device)) }
                .map(|()| value as u32)
        };
        let mut name = [0_u8; 256];
        // SAFETY: the buffer is longer than it is said to be.
        unsafe { call!(cuDeviceGetName(name.as_mut_ptr().cast(), name.len() as i32 - 1, device)) }?;
        Ok(Properties {
            name: CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into(),
            architecture: 10 * attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?
                + attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?,
            multiprocessors: attribute(Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
            shared_bytes: attribute(
                Attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN,
            )?,
        })
    }

    pub(crate) fn device(&self, ordinal: u32) -> Result<sys::CUdevice> {
        if ordinal >= self.device_count {
            let count = self.device_count;
            return Err(failure(format!(
                "there is no cuda:{ordinal}: the driver counts {count} devices"
            )));
        }
        let mut device = 0;
        // SAFETY: it writes to a local.
        unsafe { call!(cuDeviceGet(&mut device, ordinal as i32)) }.map(|()| device)
    }

    /// Does work that is no part of any stream's, and that a capture on any thread would forbid.
    pub(crate) fn outside_capture<R>(&self, work: impl FnOnce() -> Result<R>) -> Result<R> {
        let mut mode = CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED;
        // SAFETY: it swaps a local with a setting of this thread.
        let mut swap = || unsafe { call!(cuThreadExchangeStreamCaptureMode(&mut mode)) };
        swap()?;
        let outcome = work();
        swap().and(outcome)
    }
}

#[inline]
pub(crate) fn check(function: &str, status: Status) -> Result<()> {
    if status == CUresult::CUDA_SUCCESS as Status { Ok(()) } else { Err(explain(function, status)) }
}

#[cold]
fn explain(function: &str, status: Status) -> Error {
    let mut text = std::ptr::null();
    // SAFETY: a status comes from a driver that has this function, which gives a C string or nothing.
    let text = unsafe {
        (functions::loaded().cuGetErrorString)(status, &mut text);
        if text.is_null() { c"unknown error" } else { CStr::from_ptr(text) }.to_string_lossy()
    };
    let is_memory = status == CUresult::CUDA_ERROR_OUT_OF_MEMORY as Status;
    let kind = if is_memory { ErrorKind::Memory } else { ErrorKind::Runtime };
    Error::new(kind, format!("{function} failed with CUDA error {status}: {text}"))
}
