//! Runs CUDA calls on the host, through the stand-in for the driver and NVRTC in `driver/`.
//! It shows a kernel's logic, and is no evidence of a run on a GPU.

use std::ffi::{CStr, c_char, c_int};
use std::ops::Range;
use std::path::Path;
use std::process::Command;
use std::sync::{LazyLock, Mutex, PoisonError};

use libloading::Library;
use opsmith_core::{BoundCall, ResultType};
use opsmith_cuda::{Lender, Target, settings};

/// A device has one report, so calls take turns.
static DRIVER: LazyLock<Mutex<Library>> = LazyLock::new(|| Mutex::new(load()));

#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    /// 0 has two multiprocessors, and 1 has five.
    pub device: u32,
    /// Runs blocks, warps and lanes from the last to the first.
    pub reversed: bool,
    pub deterministic: bool,
}

/// Runs a call to its end. `regions` are the bytes that count as the device's: a kernel that touches any
/// others is caught. They must not overlap.
///
/// The outer error is what the stand-in caught, and the inner one is what the call raised.
///
/// # Safety
///
/// The regions must be writable, and the call must be as for [`BoundCall::run`].
pub unsafe fn run(
    call: &BoundCall,
    memory: &[*mut u8],
    regions: &[Range<*mut u8>],
    options: Options,
) -> Result<opsmith_core::Result<()>, String> {
    let driver = DRIVER.lock().unwrap_or_else(PoisonError::into_inner);
    let mut lent = Lent { driver: &driver, device: options.device, starts: vec![], owned: vec![] };
    for region in regions.iter().filter(|region| !region.is_empty()) {
        lent.add(region.start, region.end.addr() - region.start.addr());
    }
    let Options { device, reversed, deterministic } = options;
    let target = Target { device, deterministic, ..Target::default() };
    // SAFETY: these are the stand-in's types, and the memory lasts until the wait is over.
    unsafe {
        function::<extern "C" fn(bool)>(&driver, "stand_in_set_reversed")(reversed);
        let outcome = opsmith_cuda::run(call, memory, &target, &mut lent);
        // A call that fails may have queued work.
        let outcome = outcome.and(opsmith_cuda::synchronize());
        let failure =
            function::<extern "C" fn() -> *const c_char>(&driver, "stand_in_take_failure")();
        if failure.is_null() {
            Ok(outcome)
        } else {
            Err(CStr::from_ptr(failure).to_string_lossy().into())
        }
    }
}

fn load() -> Library {
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("build");
    let output = Command::new(script).output().expect("the stand-in's build starts");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let path = Path::new(str::from_utf8(&output.stdout).expect("a path").trim_end());
    settings::set_compiler(Some(path.to_owned()));
    settings::set_cache(Some(path.with_file_name("cubins")));
    settings::set_sync(true);
    // SAFETY: it was just built from this repository. Once it is loaded, opsmith finds it by its soname.
    unsafe { Library::new(path.as_os_str()) }.expect("the stand-in loads")
}

/// # Safety
///
/// `F` must be the function's type.
unsafe fn function<F: Copy>(driver: &Library, name: &str) -> F {
    // SAFETY: the caller's promise, and the library stays loaded.
    *unsafe { driver.get::<F>(name) }.expect("the stand-in has the function")
}

/// Memory that counts as a device's until this is dropped.
struct Lent<'a> {
    driver: &'a Library,
    device: u32,
    starts: Vec<*mut u8>,
    owned: Vec<Vec<u128>>,
}

impl Lent<'_> {
    fn add(&mut self, start: *mut u8, bytes: usize) {
        // SAFETY: that is its type.
        let lend = unsafe {
            function::<extern "C" fn(*mut u8, usize, c_int)>(self.driver, "stand_in_lend")
        };
        lend(start, bytes, self.device as c_int);
        self.starts.push(start);
    }
}

impl Lender for Lent<'_> {
    /// It reads as NaN or -1.
    fn scratch(&mut self, bytes: usize) -> Option<u64> {
        let (mut words, count) = (Vec::new(), bytes.div_ceil(size_of::<u128>()));
        words.try_reserve_exact(count).ok()?;
        words.resize(count, u128::MAX);
        let start = words.as_mut_ptr().cast();
        self.owned.push(words);
        self.add(start, bytes);
        Some(start.expose_provenance() as u64)
    }

    fn found(&mut self, _: usize, ty: ResultType) -> Option<u64> {
        self.scratch(ty.bytes().max(1))
    }
}

impl Drop for Lent<'_> {
    fn drop(&mut self) {
        // SAFETY: that is its type.
        let withdraw =
            unsafe { function::<extern "C" fn(*mut u8)>(self.driver, "stand_in_withdraw") };
        self.starts.iter().for_each(|&start| withdraw(start));
    }
}
