//! Returns that add up over the batch. Each part of the batch has a sum of its own, in float64 or int64,
//! and these are added in order. The shapes fix the parts, so the threads cannot change the bits.

use opsmith_kernel::abi::{DType, Fault};
use opsmith_kernel::driver::Arena;
use opsmith_kernel::strided::{Strided, count};

use crate::batch::Batch;
use crate::convert::{read_float, read_int};
use crate::kernel::tensor;
use crate::lane::{Lane, Layout, Route};
use crate::launch::Setup;
use crate::walk::{Line, walk};

const MOST_PARTS: usize = 64;
/// The most memory that a return's partial sums take, if there are several.
const MOST_BYTES: usize = 64 << 20;
/// The least work that is worth a part, in elements.
const PART_ELEMENTS: usize = 512;
const WIDTH: usize = size_of::<f64>();

pub struct Sum<'a> {
    pub position: usize,
    result: Layout<'a>,
    /// The first part's sum. The others follow it.
    first: Layout<'a>,
    pub bytes: usize,
}

/// Into how many parts the batch is cut. None if no return is a sum.
///
/// # Safety
/// The lanes must be those of the setup's call.
#[inline]
pub unsafe fn parts(setup: &Setup, batch: &Batch, lanes: &[Lane], work: usize) -> Option<usize> {
    let limits = lanes.iter().filter(|lane| lane.route == Route::Summed).map(|lane| {
        // SAFETY: the caller's promise.
        let result = unsafe { result(setup, lane) };
        let bytes = count(result.shape).saturating_mul(WIDTH).max(1);
        // A part that adds few rows to each element would spend its time on its zeros.
        (batch.rows / result.rows().max(1) / 2).min(MOST_BYTES / bytes)
    });
    Some(limits.min()?.min(work / PART_ELEMENTS).min(batch.most_parts()).clamp(1, MOST_PARTS))
}

unsafe fn result<'a>(setup: &Setup<'a, '_>, lane: &Lane) -> Layout<'a> {
    // SAFETY: a summed lane is a return of the call, and is present.
    unsafe {
        let value = setup.job.kernel.ports.value(setup.job.call, lane.position);
        Layout::new(tensor(value).expect("a sum is wanted"), lane.shape.len())
    }
}

impl<'a> Sum<'a> {
    /// Turns the lane from the return to its first partial sum, which has the same row-major layout.
    ///
    /// # Safety
    /// As for [`parts`].
    pub unsafe fn new(
        setup: &Setup<'a, '_>,
        lane: &mut Lane<'a>,
        parts: usize,
    ) -> Result<Self, Fault> {
        let arena: &Arena = setup.arena;
        // SAFETY: the caller's promise.
        let result = unsafe { result(setup, lane) };
        let wide = if lane.taken.is_float() { DType::Float64 } else { DType::Int64 };
        let (mut first, bytes) = result.packed(arena, wide)?;
        first.data = arena.bytes(bytes.saturating_mul(parts))?;
        let scale = (WIDTH / result.dtype.bytes()) as i64;
        lane.steps.iter_mut().for_each(|step| *step *= scale);
        (lane.data, lane.strides, lane.stored) = (first.data, first.core().1, wide);
        Ok(Self { position: lane.position, result, first, bytes })
    }

    /// # Safety
    /// `part` must be one of the sum's, and no other thread may be using it.
    pub unsafe fn clear(&self, part: usize) {
        // SAFETY: the caller's promise.
        unsafe { self.first.data.add(part * self.bytes).write_bytes(0, self.bytes) }
    }

    /// # Safety
    /// All `parts` must have been cleared, and be finished.
    pub unsafe fn finish(&self, parts: usize) {
        let Layout { shape, data, dtype, strides, .. } = self.first;
        // SAFETY: the parts are apart from each other and from the return, and all have its shape.
        unsafe {
            for part in 1..parts {
                let from = Strided { data: data.add(part * self.bytes), strides };
                add(shape, from, dtype, self.first.into());
            }
            self.first.copy_to(self.result);
        }
    }
}

/// Adds to sums in float64, or in int64 if `dtype` is no float.
///
/// # Safety
/// Every element of `shape` must be aligned, readable in `from` and writable in `to`.
pub unsafe fn add(shape: &[i64], from: Strided, dtype: DType, to: Strided) {
    // SAFETY: the lines are parts of the two tensors.
    walk(shape, from, to, &|count, from, to| unsafe {
        match dtype {
            DType::Float32 => add_line::<f32>(count, from, to),
            DType::Float64 => add_line::<f64>(count, from, to),
            _ if dtype.is_float() => {
                (0..count).for_each(|at| *to.at::<f64>(at) += read_float(from.at(at), dtype));
            }
            _ => (0..count).for_each(|at| {
                let sum = &mut *to.at::<i64>(at);
                *sum = sum.wrapping_add(read_int(from.at(at), dtype));
            }),
        }
    });
}

unsafe fn add_line<T: Copy + Into<f64>>(count: usize, from: Line, to: Line) {
    // SAFETY: the caller's lines have `count` elements, of `T` and of `f64`.
    unsafe {
        if from.step != size_of::<T>() as i64 || ![0, WIDTH as i64].contains(&to.step) {
            return (0..count).for_each(|at| *to.at::<f64>(at) += (*from.at::<T>(at)).into());
        }
        let terms = core::slice::from_raw_parts(from.at::<T>(0), count);
        if to.step != 0 {
            let sums = core::slice::from_raw_parts_mut(to.at::<f64>(0), count);
            return sums.iter_mut().zip(terms).for_each(|(sum, &term)| *sum += term.into());
        }
        // Separate sums do not wait for each other.
        let mut sums = [0.0; 16];
        for chunk in terms.chunks(sums.len()) {
            sums.iter_mut().zip(chunk).for_each(|(sum, &term)| *sum += term.into());
        }
        *to.at::<f64>(0) += sums.iter().sum::<f64>();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::float8::{to_e4m3, to_e5m2};

    #[test]
    fn eight_bit_floats_add_up_as_floats() {
        let terms = [1.5, -0.25, 6.0];
        for (dtype, mut codes) in
            [(DType::Float8E4M3Fn, terms.map(to_e4m3)), (DType::Float8E5M2, terms.map(to_e5m2))]
        {
            let mut sum = 1.0_f64;
            let from = Strided { data: codes.as_mut_ptr(), strides: &[1] };
            let to = Strided { data: (&raw mut sum).cast(), strides: &[0] };
            // SAFETY: there are three codes, and each goes to the one sum.
            unsafe { add(&[3], from, dtype, to) };
            assert_eq!(sum, 8.25);
        }
    }
}
