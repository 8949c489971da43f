//! A second way into the generated code of an elementwise op: on one dense row, with nothing to set up.
//!
//! The stage driver takes longer to start than such an op takes on all that the first-level cache
//! holds. A graph's executor calls its prims on less than that.

use opsmith_kernel::abi::{DType, Isa};
use opsmith_kernel::driver::{Body, Kernel, Outcome};
use opsmith_kernel::simd::{Lanes, Vector};
use opsmith_kernel::view::{self, Access, Element, View};

/// The most arguments and returns that an op may have together.
pub const SLOTS: usize = 4;
/// The size of the widest vector.
pub const VECTOR_BYTES: usize = 256;

/// What generated code sees of a call. It stands in for the driver's frame.
pub struct Row {
    /// The arguments, and then the return.
    pub data: [*mut u8; SLOTS],
    /// The size of an element. Or 0, for an argument that is one value, which fills [`VECTOR_BYTES`].
    pub steps: [i64; SLOTS],
    pub length: i64,
    /// The kernel prefetches as many floats from here on as the row has elements. Any address is safe.
    pub ahead: *mut u8,
}

/// The elements of one slot.
pub struct Elements<A: Access> {
    view: View<A, 2>,
    /// Only the first slot prefetches.
    ahead: Option<*mut u8>,
}

/// The code of an op's one stage, which cannot fail.
pub trait RowBody: Body {
    /// # Safety
    /// As for an [`Entry`], and the CPU must be able to run `V`.
    unsafe fn run_row<V: Vector, S: Access>(frame: &Row) -> Outcome;
}

/// # Safety
/// Each slot must hold the row, in the dtype of [`RowKernel::dtype`]. The return must be writable, and
/// apart from the arguments.
pub type Entry = unsafe fn(&Row);

pub struct RowKernel {
    kernel: &'static Kernel,
    /// By instruction set, for float32 and for float64.
    entries: [[Option<Entry>; 2]; 3],
}

impl RowKernel {
    pub const fn of<B: RowBody>(kernel: &'static Kernel) -> Self {
        #[cfg(target_arch = "x86_64")]
        return Self { kernel, entries: x86::entries::<B>() };
        #[cfg(not(target_arch = "x86_64"))]
        Self { kernel, entries: [[None; 2]; 3] }
    }

    /// None where the driver must run the op.
    pub fn entry(&self, isa: Isa, in_float64: bool) -> Option<Entry> {
        self.entries[isa as usize][usize::from(in_float64)]
    }

    pub fn dtype(&self, slot: usize, in_float64: bool) -> DType {
        let need = self.kernel.stages[0].needs.iter().find(|need| need.slot == slot);
        let compute = if in_float64 { DType::Float64 } else { DType::Float32 };
        need.and_then(|need| need.dtype).unwrap_or(compute)
    }
}

impl Row {
    #[inline(always)]
    pub fn rows(&self) -> i64 {
        self.length
    }

    #[inline(always)]
    pub fn rows_view<A: Access, const RANK: usize>(&self, slot: usize) -> Elements<A> {
        let view = View::new(self.data[slot], A::Element::DTYPE, [self.steps[slot], 0]);
        Elements { view, ahead: (slot == 0).then_some(self.ahead) }
    }
}

impl<A: Access> Elements<A> {
    #[inline(always)]
    pub fn row(&self, [first]: [i64; 1], _axis: usize, lanes: Lanes) -> view::Row<A> {
        self.view.row([first, 0], 1, lanes)
    }

    #[inline(always)]
    pub fn prefetch<V: Vector>(&self, [first]: [i64; 1], _distance: i64) {
        if let Some(ahead) = self.ahead {
            let dtype = <V::Storage as Access>::Element::DTYPE;
            View::<V::Storage, 1>::new(ahead, dtype, [dtype.bytes() as i64])
                .prefetch::<V>([first], 0);
        }
    }
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use opsmith_kernel::simd::{Vector, avx2, avx512};
    use opsmith_kernel::view::{Access, Dense, F32, F64};

    use crate::{Entry, Row, RowBody};

    pub const fn entries<B: RowBody>() -> [[Option<Entry>; 2]; 3] {
        /// An entry that a constant does not keep is never compiled.
        const fn keep(wanted: bool, entry: Entry) -> Option<Entry> {
            if wanted { Some(entry) } else { None }
        }
        [
            [None, None],
            [
                keep(true, with_avx2::<B, avx2::F32s, Dense<F32>>),
                keep(B::USES_FLOAT64, with_avx2::<B, avx2::F64s, Dense<F64>>),
            ],
            [
                keep(true, with_avx512::<B, avx512::F32s, Dense<F32>>),
                keep(B::USES_FLOAT64, with_avx512::<B, avx512::F64s, Dense<F64>>),
            ],
        ]
    }

    #[target_feature(enable = "avx2,fma,f16c,bmi1,bmi2")]
    unsafe fn with_avx2<B: RowBody, V: Vector, S: Access>(row: &Row) {
        // SAFETY: the caller vouches for the row, and has asked for this instruction set.
        let _ = unsafe { B::run_row::<V, S>(row) };
    }

    #[target_feature(enable = "avx512f,avx512dq,avx512bw,avx512vl,avx2,fma,f16c,bmi1,bmi2")]
    unsafe fn with_avx512<B: RowBody, V: Vector, S: Access>(row: &Row) {
        // SAFETY: as above.
        let _ = unsafe { B::run_row::<V, S>(row) };
    }
}
