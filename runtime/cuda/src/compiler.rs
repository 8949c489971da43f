//! NVRTC. `cudarc` would load whichever one the system finds first, so this calls a chosen file itself.

use std::ffi::{CString, c_char, c_int};
use std::path::{Path, PathBuf};
use std::ptr::{null, null_mut};
use std::{panic, thread};

use cudarc::nvrtc::sys::nvrtcProgram as Handle;
use libloading::Library;
use opsmith_core::Result;

use crate::{Architecture, Program, Version, cubins, failure};

/// The options that bear on the code. Only a formula's lowering may decide what is fused.
pub(crate) const OPTIONS: [&str; 2] = ["--std=c++17", "--fmad=false"];

/// Those that save time, with the release that brought each. NVRTC's own cache would start the driver.
const LATER_OPTIONS: [(Version, &str); 2] = [((12, 4), "--minimal"), ((12, 9), "--no-cache")];

/// NVRTC recurses deeply. Left alone, it raises the whole process's limit on stacks, which helps only the
/// main thread, and frameworks call from others. So it gets a thread with this much.
const STACK_BYTES: usize = 128 << 20;

type Texts = *const *const c_char;
type GetSize = unsafe extern "C" fn(Handle, *mut usize) -> c_int;
type GetBytes = unsafe extern "C" fn(Handle, *mut u8) -> c_int;

/// A loaded NVRTC. It needs no driver and no GPU.
pub struct Compiler {
    /// A bare name if the system's loader found it.
    pub path: PathBuf,
    pub version: Version,
    /// What it can compile for, in ascending order.
    pub architectures: Vec<Architecture>,
    create: unsafe extern "C" fn(
        *mut Handle,
        *const c_char,
        *const c_char,
        c_int,
        Texts,
        Texts,
    ) -> c_int,
    compile: unsafe extern "C" fn(Handle, c_int, Texts) -> c_int,
    destroy: unsafe extern "C" fn(*mut Handle) -> c_int,
    log: (GetSize, GetBytes),
    cubin: (GetSize, GetBytes),
}

pub struct Compiled {
    pub cubin: Vec<u8>,
    /// Warnings, and the assembler's count of registers and spills.
    pub log: String,
    pub(crate) file_name: String,
}

impl Compiler {
    /// Loads a file, for good. The error says only what is wrong with it.
    pub(crate) fn open(path: &Path) -> std::result::Result<Self, String> {
        // SAFETY: the file is NVIDIA's or the user's choice, and these are the types in `nvrtc.h`.
        unsafe { Self::open_trusted(path) }.map_err(|error| {
            std::error::Error::source(&error).map_or(error.to_string(), ToString::to_string)
        })
    }

    unsafe fn open_trusted(path: &Path) -> std::result::Result<Self, libloading::Error> {
        type GetInts = unsafe extern "C" fn(*mut u32) -> c_int;
        type GetVersion = unsafe extern "C" fn(*mut u32, *mut u32) -> c_int;
        // SAFETY: the caller vouches for the file, and each function writes to a local of the right size.
        unsafe {
            let library: &Library = Box::leak(Box::new(Library::new(path.as_os_str())?));
            let (mut version, mut count) = ((0, 0), 0);
            library.get::<GetVersion>("nvrtcVersion")?(&mut version.0, &mut version.1);
            library.get::<GetInts>("nvrtcGetNumSupportedArchs")?(&mut count);
            let mut architectures = vec![0; count as usize];
            library.get::<GetInts>("nvrtcGetSupportedArchs")?(architectures.as_mut_ptr());
            architectures.sort_unstable();

            // NVRTC asks for this file by name, and the loader does not look in a wheel's folder.
            let builtins = format!("libnvrtc-builtins.so.{}.{}", version.0, version.1);
            std::mem::forget(Library::new(path.with_file_name(builtins).as_os_str()));
            Ok(Self {
                path: path.to_owned(),
                version,
                architectures,
                create: *library.get("nvrtcCreateProgram")?,
                compile: *library.get("nvrtcCompileProgram")?,
                destroy: *library.get("nvrtcDestroyProgram")?,
                log: (*library.get("nvrtcGetProgramLogSize")?, *library.get("nvrtcGetProgramLog")?),
                cubin: (*library.get("nvrtcGetCUBINSize")?, *library.get("nvrtcGetCUBIN")?),
            })
        }
    }

    /// The newest architecture that it knows whose cubins run on `device`.
    pub(crate) fn target_for(&self, device: Architecture) -> Option<Architecture> {
        self.architectures
            .iter()
            .copied()
            .rfind(|&known| known <= device && known / 10 == device / 10)
    }

    /// Compiles to a cubin, since a driver cannot read the PTX of a newer NVRTC. The error has the log.
    pub fn compile(&self, program: &Program, device: Architecture) -> Result<Compiled> {
        thread::scope(|scope| {
            let builder =
                thread::Builder::new().name("opsmith-nvrtc".into()).stack_size(STACK_BYTES);
            let worker = builder.spawn_scoped(scope, || self.compile_here(program, device));
            let worker = worker.map_err(|error| failure(format!("cannot start NVRTC: {error}")))?;
            worker.join().unwrap_or_else(|payload| panic::resume_unwind(payload))
        })
    }

    fn compile_here(&self, program: &Program, device: Architecture) -> Result<Compiled> {
        let (entry, (major, minor)) = (&program.entry, self.version);
        let refuse = |why: &str| {
            failure(format!("NVRTC {major}.{minor} cannot compile {entry} for sm_{device}: {why}"))
        };
        let architecture =
            self.target_for(device).ok_or_else(|| refuse("it lacks that architecture"))?;
        let text = |text: &str| CString::new(text).map_err(|_| refuse("the text holds a NUL"));
        let (source, name) = (text(&program.source)?, text(&format!("{entry}.cu"))?);
        let target = format!("--gpu-architecture=sm_{architecture}");
        let later = LATER_OPTIONS.iter().filter(|it| self.version >= it.0).map(|it| it.1);
        let others = [&*target, "--ptxas-options=--verbose", "--modify-stack-limit=false"];
        let options = OPTIONS.into_iter().chain(others).chain(later);
        let options: Vec<_> = options.map(text).collect::<Result<_>>()?;
        let pointers: Vec<_> = options.iter().map(|option| option.as_ptr()).collect();

        let mut handle = null_mut();
        // SAFETY: the texts outlive the handle, which is used only until it is destroyed.
        let (status, log, cubin) = unsafe {
            if (self.create)(&mut handle, source.as_ptr(), name.as_ptr(), 0, null(), null()) != 0 {
                return Err(refuse("it is out of memory"));
            }
            let status = (self.compile)(handle, pointers.len() as c_int, pointers.as_ptr());
            let (log, cubin) = (output(handle, self.log), output(handle, self.cubin));
            (self.destroy)(&mut handle);
            (status, log, cubin)
        };
        let log = String::from_utf8_lossy(&log).trim_end_matches(['\0', '\n']).to_owned();
        if status != 0 || cubin.is_empty() {
            return Err(refuse(&format!("error {status}\n{log}")));
        }
        let file_name = cubins::file_name(&program.digest(), architecture, major);
        Ok(Compiled { cubin, log, file_name })
    }
}

/// It is empty if there is none.
///
/// # Safety
///
/// `handle` must be live, and the functions must be a pair of its library.
unsafe fn output(handle: Handle, (get_size, get_bytes): (GetSize, GetBytes)) -> Vec<u8> {
    let mut size = 0;
    // SAFETY: the caller's promise.
    unsafe { get_size(handle, &mut size) };
    let mut bytes = vec![0; size];
    // SAFETY: the buffer has the size that was asked for.
    if size > 0 && unsafe { get_bytes(handle, bytes.as_mut_ptr()) } != 0 {
        bytes.clear();
    }
    bytes
}
