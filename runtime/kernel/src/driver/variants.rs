//! Compiles a stage for each instruction set and storage type, and picks one for a call.

use super::frame::Slot;
use super::{Frame, Need, Outcome};
use crate::abi::{Call, DType, Fault, FaultKind, Isa};
use crate::simd::{Vector, portable};
#[cfg(target_arch = "x86_64")]
use crate::simd::{avx2, avx512};
use crate::view::{Access, Any};
#[cfg(target_arch = "x86_64")]
use crate::view::{BF16, Dense, F16, F32};

/// The code of one stage.
pub trait Body {
    /// The storage types that deserve a variant of their own.
    const DENSE: &'static [DType];
    const USES_FLOAT64: bool;
    /// Whether it ever runs without x86 vectors.
    const IS_PORTABLE: bool = true;

    /// # Safety
    /// The frame must describe a bound call of this stage's op, and the CPU must be able to run `V`.
    unsafe fn run<V: Vector, S: Access>(frame: &Frame) -> Outcome;
}

pub(super) type Entry = unsafe fn(&Frame) -> Outcome;

/// The compiled forms of one stage, by instruction set.
pub struct Variants([Level; 3]);

struct Level {
    float32: Option<Entry>,
    float64: Option<Entry>,
    dense: [Option<Entry>; 3],
}

const DENSE_DTYPES: [DType; 3] = [DType::Float32, DType::BFloat16, DType::Float16];

/// The instruction set that the compiler was told it may use everywhere.
const HOST: Isa = if cfg!(target_feature = "avx512f") {
    Isa::Avx512
} else if cfg!(target_feature = "avx2") {
    Isa::Avx2
} else {
    Isa::Portable
};

const fn is_built(isa: Isa) -> bool {
    !cfg!(feature = "host-only") || isa as u32 == HOST as u32
}

/// An entry that a constant does not keep is never compiled.
const fn entry_if(wanted: bool, entry: Entry) -> Option<Entry> {
    if wanted { Some(entry) } else { None }
}

#[cfg(target_arch = "x86_64")]
macro_rules! x86_level {
    ($isa:expr, $entry:ident, $vectors:ident) => {{
        let built = is_built($isa);
        Level {
            float32: entry_if(built, $entry::<B, $vectors::F32s, Any>),
            float64: entry_if(built && B::USES_FLOAT64, $entry::<B, $vectors::F64s, Any>),
            dense: [
                entry_if(built && is_dense::<B>(0), $entry::<B, $vectors::F32s, Dense<F32>>),
                entry_if(built && is_dense::<B>(1), $entry::<B, $vectors::F32s, Dense<BF16>>),
                entry_if(built && is_dense::<B>(2), $entry::<B, $vectors::F32s, Dense<F16>>),
            ],
        }
    }};
}

impl Variants {
    pub const fn of<B: Body>() -> Self {
        let built = is_built(Isa::Portable) && B::IS_PORTABLE;
        let baseline = Level {
            float32: entry_if(built, B::run::<portable::F32s, Any>),
            float64: entry_if(built && B::USES_FLOAT64, B::run::<portable::F64s, Any>),
            dense: [None; 3],
        };
        #[cfg(target_arch = "x86_64")]
        return Self([
            baseline,
            x86_level!(Isa::Avx2, with_avx2, avx2),
            x86_level!(Isa::Avx512, with_avx512, avx512),
        ]);
        #[cfg(not(target_arch = "x86_64"))]
        {
            const NONE: Level = Level { float32: None, float64: None, dense: [None; 3] };
            Self([baseline, NONE, NONE])
        }
    }

    #[inline]
    pub(super) fn pick(&self, call: &Call, needs: &[Need], slots: &[Slot]) -> Result<Entry, Fault> {
        let isa = usable_isa(call.isa);
        let level = &self.0[isa as usize];
        let entry = if call.compute == DType::Float64 {
            level.float64
        } else {
            dense_variant(needs, slots).and_then(|index| level.dense[index]).or(level.float32)
        };
        entry.filter(|_| isa <= call.isa).ok_or(Fault::new(FaultKind::UnsupportedIsa))
    }
}

#[inline]
pub(super) fn usable_isa(allowed: Isa) -> Isa {
    if cfg!(feature = "host-only") { HOST } else { allowed }
}

#[inline]
fn dense_variant(needs: &[Need], slots: &[Slot]) -> Option<usize> {
    let mut storage = None;
    for need in needs {
        let slot = &slots[need.slot];
        if slot.strides.is_null() {
            continue;
        }
        let dtype = need.dtype.unwrap_or_else(|| *storage.get_or_insert(slot.dtype));
        if slot.dtype != dtype || (need.dense && !slot.dense) {
            return None;
        }
    }
    DENSE_DTYPES.iter().position(|&dtype| dtype == storage.unwrap_or(DType::Float32))
}

#[cfg(target_arch = "x86_64")]
const fn is_dense<B: Body>(index: usize) -> bool {
    let mut rest = B::DENSE;
    while let [dtype, others @ ..] = rest {
        if *dtype as u32 == DENSE_DTYPES[index] as u32 {
            return true;
        }
        rest = others;
    }
    false
}

/// Work of the driver's own that gains from wide vectors.
pub(super) trait Job {
    /// # Safety
    /// The job's own conditions hold, and the CPU can run `V`.
    unsafe fn run<V: Vector>(self);
}

/// # Safety
/// The job's own conditions hold, and the CPU can run `isa`.
pub(super) unsafe fn run_job(isa: Isa, job: impl Job) {
    // SAFETY: the caller's promise.
    unsafe {
        match usable_isa(isa) {
            #[cfg(target_arch = "x86_64")]
            Isa::Avx512 => job_with_avx512(job),
            #[cfg(target_arch = "x86_64")]
            Isa::Avx2 => job_with_avx2(job),
            _ => job.run::<portable::F32s>(),
        }
    }
}

macro_rules! x86_entries {
    ($features:literal, $stage:ident, $job:ident, $vectors:ident) => {
        #[cfg(target_arch = "x86_64")]
        #[target_feature(enable = $features)]
        unsafe fn $stage<B: Body, V: Vector, S: Access>(frame: &Frame) -> Outcome {
            // SAFETY: `pick` gives this entry only for a CPU and slots that suit it.
            unsafe { B::run::<V, S>(frame) }
        }

        #[cfg(target_arch = "x86_64")]
        #[target_feature(enable = $features)]
        unsafe fn $job(job: impl Job) {
            // SAFETY: the promise made to `run_job`.
            unsafe { job.run::<$vectors::F32s>() }
        }
    };
}

x86_entries!("avx2,fma,f16c,bmi1,bmi2,popcnt", with_avx2, job_with_avx2, avx2);
x86_entries!(
    "avx512f,avx512dq,avx512bw,avx512vl,avx2,fma,f16c,bmi1,bmi2,popcnt",
    with_avx512,
    job_with_avx512,
    avx512
);
