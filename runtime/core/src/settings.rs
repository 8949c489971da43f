//! Settings for the whole process: the number of threads, and the instruction set.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use opsmith_kernel::abi::Isa;

use crate::error::list;
use crate::{Error, ErrorKind, Result};

const MAX_THREADS: usize = 4096;
const ISAS: [(Isa, &str); 3] =
    [(Isa::Portable, "portable"), (Isa::Avx2, "avx2"), (Isa::Avx512, "avx512")];

// In each of these, 0 means not set. They take no lock, which a `fork` could leave held.
static CHOSEN_THREADS: AtomicUsize = AtomicUsize::new(0);
static USABLE_CORES: AtomicUsize = AtomicUsize::new(0);
/// How many of [`ISAS`] are allowed.
static ISA_COUNT: AtomicUsize = AtomicUsize::new(0);

/// Applies `OPSMITH_NUM_THREADS` and `OPSMITH_MAX_ISA`. An empty variable counts as unset.
pub fn read_environment() -> Result<()> {
    let read = |name| {
        let value = std::env::var_os(name)?.to_string_lossy().trim().to_owned();
        (!value.is_empty()).then_some(value)
    };
    if let Some(value) = read("OPSMITH_NUM_THREADS") {
        set_threads(value.parse().unwrap_or(0))
            .map_err(|error| invalid(format!("OPSMITH_NUM_THREADS is {value:?}, but {error}")))?;
    }
    if let Some(value) = read("OPSMITH_MAX_ISA") {
        set_max_isa(&value)
            .map_err(|error| invalid(format!("OPSMITH_MAX_ISA is {value:?}, but {error}")))?;
    }
    Ok(())
}

/// The most threads that a call uses.
pub fn threads() -> usize {
    chosen_threads().unwrap_or_else(usable_cores)
}

/// The number of threads, if the user chose one.
pub fn chosen_threads() -> Option<usize> {
    Some(CHOSEN_THREADS.load(Relaxed)).filter(|&count| count > 0)
}

pub fn set_threads(count: usize) -> Result<()> {
    if !(1..=MAX_THREADS).contains(&count) {
        let message = format!("the number of threads must be an integer from 1 to {MAX_THREADS}");
        return Err(invalid(message));
    }
    CHOSEN_THREADS.store(count, Relaxed);
    Ok(())
}

/// The cores left by the process's affinity mask and its cgroup's quota.
fn usable_cores() -> usize {
    if USABLE_CORES.load(Relaxed) == 0 {
        USABLE_CORES.store(std::thread::available_parallelism().map_or(1, usize::from), Relaxed);
    }
    USABLE_CORES.load(Relaxed)
}

/// The size of the last-level cache, within the bounds of what one process can count on.
#[inline]
pub(crate) fn cache_bytes() -> usize {
    static BYTES: AtomicUsize = AtomicUsize::new(0);
    if BYTES.load(Relaxed) == 0 {
        #[cfg(all(target_os = "linux", target_env = "gnu"))]
        // SAFETY: it only reads a setting.
        let reported = usize::try_from(unsafe { libc::sysconf(libc::_SC_LEVEL3_CACHE_SIZE) }).ok();
        #[cfg(not(all(target_os = "linux", target_env = "gnu")))]
        let reported = None;
        let bytes: usize = reported.filter(|&bytes| bytes > 0).unwrap_or(32 << 20);
        BYTES.store(bytes.clamp(8 << 20, 64 << 20), Relaxed);
    }
    BYTES.load(Relaxed)
}

/// The best instruction set that this CPU has and the cap allows.
#[inline]
pub fn isa() -> Isa {
    ISAS[isa_count() - 1].0
}

pub fn isa_name() -> &'static str {
    ISAS[isa_count() - 1].1
}

/// Caps the instruction set. A cap above what the CPU has changes nothing.
pub fn set_max_isa(name: &str) -> Result<()> {
    let Some(position) = ISAS.iter().position(|(_, known)| known.eq_ignore_ascii_case(name)) else {
        let names = list(ISAS.map(|(_, name)| name), "or");
        return Err(invalid(format!("the instruction set must be {names}")));
    };
    ISA_COUNT.store(position.min(detect_isa() as usize) + 1, Relaxed);
    Ok(())
}

#[inline]
fn isa_count() -> usize {
    if ISA_COUNT.load(Relaxed) == 0 {
        // Failure means that another thread has set it.
        let _ = ISA_COUNT.compare_exchange(0, detect_isa() as usize + 1, Relaxed, Relaxed);
    }
    ISA_COUNT.load(Relaxed)
}

#[cold]
fn detect_isa() -> Isa {
    #[cfg(target_arch = "x86_64")]
    {
        use std::arch::is_x86_feature_detected as has;
        let has_bits = has!("bmi1") && has!("bmi2") && has!("popcnt");
        if has!("avx2") && has!("fma") && has!("f16c") && has_bits {
            let wide = has!("avx512f") && has!("avx512dq") && has!("avx512bw") && has!("avx512vl");
            return if wide { Isa::Avx512 } else { Isa::Avx2 };
        }
    }
    Isa::Portable
}

fn invalid(message: String) -> Error {
    Error::new(ErrorKind::Value, message)
}
