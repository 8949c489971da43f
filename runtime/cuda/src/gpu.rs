//! What the process keeps for one device: its primary context, its report and its loaded functions.

use std::collections::HashMap;
use std::ffi::CString;
use std::path::Path;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock};

use cudarc::driver::sys::{self, CUfunction_attribute as Attribute};
use opsmith_core::Result;

use crate::driver::call;
use crate::report::PinnedReport;
use crate::{Compiler, Driver, Program, Properties, cubins, failure, lock};

/// Before it, groups of threads that share a warp cannot shuffle apart.
const OLDEST_ARCHITECTURE: u32 = 70;

static GPUS: OnceLock<Box<[OnceLock<Gpu>]>> = OnceLock::new();

pub(crate) struct Gpu {
    pub ordinal: u32,
    pub driver: &'static Driver,
    pub properties: Properties,
    pub report: PinnedReport,
    context: sys::CUcontext,
    process: u32,
    /// By their programs' digests. They are never unloaded, since a captured graph may hold them.
    functions: Mutex<HashMap<String, &'static Function>>,
}

pub(crate) struct Function {
    pub handle: sys::CUfunction,
    /// The dynamic shared memory that a launch may ask for, so far.
    shared_bytes: AtomicU32,
}

/// Keeps a device's context current, and then brings the caller's back.
pub(crate) struct Entered {
    has_pushed: bool,
}

/// Why a program has no function.
pub(crate) enum Unloaded {
    NoCompiler(opsmith_core::Error),
    Failed(opsmith_core::Error),
}

// SAFETY: the driver's handles may be used from any thread.
unsafe impl Send for Gpu {}
// SAFETY: as above.
unsafe impl Sync for Gpu {}
// SAFETY: as above.
unsafe impl Sync for Function {}

impl Gpu {
    #[inline]
    pub fn get(ordinal: u32) -> Result<&'static Self> {
        let known = GPUS.get().and_then(|gpus| gpus.get(ordinal as usize)?.get());
        match known {
            Some(gpu) if gpu.is_inherited() => Err(failure(
                "CUDA cannot be used in a process that was forked after its first use: start the \
                 process with `spawn`"
                    .to_owned(),
            )),
            Some(gpu) => Ok(gpu),
            None => Self::open(ordinal),
        }
    }

    /// The devices that calls have used.
    pub fn used() -> impl Iterator<Item = &'static Self> {
        GPUS.get().into_iter().flatten().filter_map(OnceLock::get).filter(|gpu| !gpu.is_inherited())
    }

    /// A forked child has neither the context nor the report's memory.
    #[inline]
    fn is_inherited(&self) -> bool {
        opsmith_core::has_forked() && self.process != std::process::id()
    }

    #[cold]
    fn open(ordinal: u32) -> Result<&'static Self> {
        opsmith_core::watch_for_fork();
        let driver = Driver::get()?;
        let (device, properties) = (driver.device(ordinal)?, driver.properties(ordinal)?);
        if properties.architecture < OLDEST_ARCHITECTURE {
            let found = properties.architecture;
            return Err(failure(format!(
                "cuda:{ordinal} is sm_{found}, but opsmith needs sm_{OLDEST_ARCHITECTURE} or later"
            )));
        }
        let mut context = null_mut();
        let report = driver.outside_capture(|| {
            // SAFETY: it writes to a local. The context is never released.
            unsafe { call!(cuDevicePrimaryCtxRetain(&mut context, device)) }?;
            let _entered = Entered::new(context)?;
            PinnedReport::new()
        })?;
        let gpus = GPUS.get_or_init(|| (0..driver.device_count).map(|_| OnceLock::new()).collect());
        let (process, functions) = (std::process::id(), Mutex::default());
        let gpu = Self { ordinal, driver, properties, report, context, process, functions };
        Ok(gpus[ordinal as usize].get_or_init(|| gpu))
    }

    #[inline]
    pub fn enter(&self) -> Result<Entered> {
        Entered::new(self.context)
    }

    /// Takes a program's cubin from `carried`, from the cache, or from NVRTC. The context must be current.
    pub fn function(
        &self,
        program: &Program,
        carried: Option<&Path>,
    ) -> std::result::Result<&'static Function, Unloaded> {
        let digest = program.digest();
        if let Some(function) = lock(&self.functions).get(&digest) {
            return Ok(function);
        }
        let (architecture, cuda) = (self.properties.architecture, self.driver.version.0);
        let cache = cubins::private_cache();
        let folders: Vec<_> = carried.into_iter().chain(cache.as_deref()).collect();
        let stored = cubins::find(&folders, &digest, architecture, cuda)
            .find_map(|cubin| self.load(&cubin, &program.entry).ok());
        let function = match stored {
            Some(function) => function,
            None => {
                let compiler =
                    Compiler::find(architecture, Some(cuda)).map_err(Unloaded::NoCompiler)?;
                let compiled = compiler.compile(program, architecture).map_err(Unloaded::Failed)?;
                // A cache that cannot be written only costs time.
                _ = cache.as_deref().map(|folder| compiled.save(folder));
                self.load(&compiled.cubin, &program.entry).map_err(Unloaded::Failed)?
            }
        };
        Ok(lock(&self.functions).entry(digest).or_insert_with(|| Box::leak(Box::new(function))))
    }

    fn load(&self, cubin: &[u8], entry: &str) -> Result<Function> {
        let name = CString::new(entry).map_err(|_| failure(format!("{entry:?} is no name")))?;
        let (mut module, mut handle, mut shared_bytes) = (null_mut(), null_mut(), 0);
        // SAFETY: the cubin is whole, as NVRTC gave it or by its checksum. The rest are locals.
        self.driver.outside_capture(|| unsafe {
            call!(cuModuleLoadData(&mut module, cubin.as_ptr().cast()))?;
            call!(cuModuleGetFunction(&mut handle, module, name.as_ptr()))?;
            call!(cuFuncGetAttribute(&mut shared_bytes, MOST_DYNAMIC_SHARED, handle))
        })?;
        Ok(Function { handle, shared_bytes: AtomicU32::new(shared_bytes as u32) })
    }

    /// Lets a function's launches have `bytes` of dynamic shared memory.
    #[inline]
    pub fn allow_shared(&self, function: &Function, bytes: u32) -> Result<()> {
        if bytes <= function.shared_bytes.load(Relaxed) { Ok(()) } else { self.opt_in(function) }
    }

    /// It asks for all there is, so that no thread can lower what another relies on.
    #[cold]
    fn opt_in(&self, function: &Function) -> Result<()> {
        self.driver.outside_capture(|| {
            let (attribute, mut fixed) = (Attribute::CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, 0);
            // SAFETY: the function is loaded, and this writes to a local.
            unsafe { call!(cuFuncGetAttribute(&mut fixed, attribute, function.handle)) }?;
            let most = self.properties.shared_bytes as i32 - fixed;
            // SAFETY: the function is loaded.
            unsafe { call!(cuFuncSetAttribute(function.handle, MOST_DYNAMIC_SHARED, most)) }?;
            function.shared_bytes.store(most as u32, Relaxed);
            Ok(())
        })
    }
}

const MOST_DYNAMIC_SHARED: Attribute = Attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;

impl Entered {
    #[inline]
    fn new(context: sys::CUcontext) -> Result<Self> {
        let mut current = null_mut();
        // SAFETY: it writes to a local.
        unsafe { call!(cuCtxGetCurrent(&mut current)) }?;
        if current != context {
            // SAFETY: the context is retained.
            unsafe { call!(cuCtxPushCurrent_v2(context)) }?;
        }
        Ok(Self { has_pushed: current != context })
    }
}

impl Drop for Entered {
    #[inline]
    fn drop(&mut self) {
        if self.has_pushed {
            // SAFETY: it pops what `new` pushed, which cannot fail.
            _ = unsafe { call!(cuCtxPopCurrent_v2(&mut null_mut())) };
        }
    }
}
