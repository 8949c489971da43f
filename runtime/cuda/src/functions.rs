//! The driver's functions.
//!
//! `cudarc` would load `libcuda.so` first. That name is for linkers, and may be a toolkit's stub, or not the
//! driver that the frameworks use. Its statuses are also an enum, which a newer driver can outgrow.

use std::ffi::{c_char, c_int, c_uint, c_void};
use std::sync::OnceLock;

use cudarc::driver::sys::{
    self, CUcontext, CUdevice, CUdevice_attribute, CUdeviceptr, CUfunction, CUfunction_attribute,
    CUmodule, CUstream, CUstreamCaptureMode, CUstreamCaptureStatus,
};
use libloading::os::unix::{Library, RTLD_NOW};

/// A `CUresult`.
pub(crate) type Status = c_uint;

pub(crate) enum Missing {
    Library,
    Function(&'static str),
}

static FUNCTIONS: OnceLock<Functions> = OnceLock::new();

pub(crate) fn load() -> Result<(), Missing> {
    // SAFETY: it is the system's driver, which is trusted, or one that the process has loaded itself.
    let library = unsafe {
        Library::open(Some("libcuda.so"), RTLD_NOW | libc::RTLD_NOLOAD)
            .or_else(|_| Library::open(Some("libcuda.so.1"), RTLD_NOW))
    };
    let found = Functions::find(Box::leak(Box::new(library.map_err(|_| Missing::Library)?)))?;
    FUNCTIONS.get_or_init(|| found);
    Ok(())
}

/// Only for those who hold a [`crate::Driver`].
#[inline]
pub(crate) fn loaded() -> &'static Functions {
    FUNCTIONS.get().expect("the driver is loaded")
}

/// # Safety
///
/// `F` must be the type of a pointer to that function.
unsafe fn symbol<F: Copy>(library: &'static Library, name: &'static str) -> Result<F, Missing> {
    // SAFETY: the caller vouches for the type, and the library stays loaded.
    unsafe { library.get::<F>(name) }.map(|symbol| *symbol).map_err(|_| Missing::Function(name))
}

macro_rules! functions {
    ($($name:ident($($parameter:ty),*);)*) => {
        #[allow(non_snake_case)]
        pub(crate) struct Functions {
            $(pub $name: unsafe extern "C" fn($($parameter),*) -> Status,)*
            pub cuGetErrorString: unsafe extern "C" fn(Status, *mut *const c_char) -> Status,
        }

        $(const _: unsafe fn($($parameter),*) -> sys::CUresult = sys::$name;)*

        impl Functions {
            fn find(library: &'static Library) -> Result<Self, Missing> {
                // SAFETY: these are the types in `cuda.h`. The constants above compare them with `cudarc`'s.
                unsafe {
                    Ok(Self {
                        $($name: symbol(library, stringify!($name))?,)*
                        cuGetErrorString: symbol(library, "cuGetErrorString")?,
                    })
                }
            }
        }
    };
}

functions! {
    cuCtxGetCurrent(*mut CUcontext);
    cuCtxPopCurrent_v2(*mut CUcontext);
    cuCtxPushCurrent_v2(CUcontext);
    cuCtxSynchronize();
    cuDeviceGet(*mut CUdevice, c_int);
    cuDeviceGetAttribute(*mut c_int, CUdevice_attribute, CUdevice);
    cuDeviceGetCount(*mut c_int);
    cuDeviceGetName(*mut c_char, c_int, CUdevice);
    cuDevicePrimaryCtxRetain(*mut CUcontext, CUdevice);
    cuDriverGetVersion(*mut c_int);
    cuFuncGetAttribute(*mut c_int, CUfunction_attribute, CUfunction);
    cuFuncSetAttribute(CUfunction, CUfunction_attribute, c_int);
    cuInit(c_uint);
    cuLaunchKernel(
        CUfunction, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, CUstream,
        *mut *mut c_void, *mut *mut c_void
    );
    cuMemHostAlloc(*mut *mut c_void, usize, c_uint);
    cuMemHostGetDevicePointer_v2(*mut CUdeviceptr, *mut c_void, c_uint);
    cuMemcpyDtoHAsync_v2(*mut c_void, CUdeviceptr, usize, CUstream);
    cuMemsetD8Async(CUdeviceptr, u8, usize, CUstream);
    cuModuleGetFunction(*mut CUfunction, CUmodule, *const c_char);
    cuModuleLoadData(*mut CUmodule, *const c_void);
    cuStreamIsCapturing(CUstream, *mut CUstreamCaptureStatus);
    cuStreamSynchronize(CUstream);
    cuThreadExchangeStreamCaptureMode(*mut CUstreamCaptureMode);
}
