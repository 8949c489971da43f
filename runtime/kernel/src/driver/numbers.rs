//! The driver's own arithmetic on partial results. The loops are plain, for the compiler to vectorise.

use core::ops::Range;
use core::slice;

use super::Fold;
use super::arena::Arena;
use super::variants::Job;
use crate::abi::{DType, Fault};
use crate::simd::{Vector, vectors};
use crate::view::{Any, Dense, F32, View};

/// Estimated cycles to clear one byte of a partial result, and to add it to another later.
pub(super) const WORK_PER_BYTE: f64 = 0.15 * super::launch::SCALE;
/// The most elements that one job combines.
pub(super) const BLOCK: usize = 1024;

/// One array for each part.
#[derive(Clone, Copy)]
pub(super) struct Partials {
    pub data: *mut u8,
    pub dtype: DType,
    part_bytes: usize,
}

impl Partials {
    pub fn without_memory(dtype: DType) -> Self {
        Self { data: core::ptr::null_mut(), dtype, part_bytes: 0 }
    }

    pub fn allocate(&mut self, arena: &Arena, parts: usize, elements: usize) -> Result<(), Fault> {
        self.part_bytes = (elements * self.dtype.bytes()).next_multiple_of(64);
        self.data = arena.bytes(self.part_bytes.saturating_mul(parts))?;
        Ok(())
    }

    pub fn part(&self, part: usize) -> *mut u8 {
        self.data.wrapping_add(part * self.part_bytes)
    }

    /// # Safety
    /// If there is memory, the part must have this many elements, and nobody else may be using it.
    pub unsafe fn clear(&self, part: usize, elements: usize) {
        if !self.data.is_null() {
            // SAFETY: the caller's promise.
            unsafe { self.part(part).write_bytes(0, elements * self.dtype.bytes()) };
        }
    }
}

trait Number: Copy + PartialOrd + Default {
    /// The type that long sums of it are kept in.
    type Wide: Number + From<Self>;
    fn plus(self, other: Self) -> Self;
    fn times(self, other: Self) -> Self;
}

macro_rules! number {
    ($type:ty, $wide:ty, $plus:path, $times:path) => {
        impl Number for $type {
            type Wide = $wide;

            #[inline(always)]
            fn plus(self, other: Self) -> Self {
                $plus(self, other)
            }

            #[inline(always)]
            fn times(self, other: Self) -> Self {
                $times(self, other)
            }
        }
    };
}

number!(f32, f64, core::ops::Add::add, core::ops::Mul::mul);
number!(f64, f64, core::ops::Add::add, core::ops::Mul::mul);
number!(i64, i64, i64::wrapping_add, i64::wrapping_mul);

/// Calls a method that is generic over the number type of a dtype.
macro_rules! for_dtype {
    ($dtype:expr, $receiver:ident.$method:ident()) => {
        match $dtype {
            DType::Float32 => $receiver.$method::<f32>(),
            DType::Float64 => $receiver.$method::<f64>(),
            _ => $receiver.$method::<i64>(),
        }
    };
}

/// Gives each element the value from which a scatter starts.
///
/// # Safety
/// `data` must be an aligned array of `dtype` with this many bytes, which nobody else is using.
pub(super) unsafe fn start_fold(data: *mut u8, bytes: usize, dtype: DType, fold: Fold) {
    let (float, int) = match fold {
        Fold::Max => (f32::NEG_INFINITY, i64::MIN),
        Fold::Min => (f32::INFINITY, i64::MAX),
        // SAFETY: the caller's promise.
        Fold::Sum | Fold::Prod => return unsafe { data.write_bytes(0, bytes) },
    };
    let elements = 0..bytes / dtype.bytes();
    // SAFETY: the caller's promise.
    unsafe {
        match dtype {
            DType::Float32 => elements.for_each(|at| data.cast::<f32>().add(at).write(float)),
            DType::Float64 => {
                elements.for_each(|at| data.cast::<f64>().add(at).write(float.into()))
            }
            _ => elements.for_each(|at| data.cast::<i64>().add(at).write(int)),
        }
    }
}

/// Folds some elements of `copy` into `target`. Both are aligned arrays of `dtype`.
pub(super) struct FoldInto {
    pub target: *mut u8,
    pub copy: *mut u8,
    pub dtype: DType,
    pub fold: Fold,
    pub elements: Range<usize>,
}

impl Job for FoldInto {
    #[inline(always)]
    unsafe fn run<V: Vector>(self) {
        // SAFETY: the job's conditions.
        unsafe { for_dtype!(self.dtype, self.fold_as()) }
    }
}

impl FoldInto {
    #[inline(always)]
    unsafe fn fold_as<T: Number>(self) {
        let (first, count) = (self.elements.start, self.elements.len());
        // SAFETY: the job's conditions.
        let pairs = unsafe {
            let target = slice::from_raw_parts_mut(self.target.cast::<T>().add(first), count);
            target.iter_mut().zip(slice::from_raw_parts(self.copy.cast::<T>().add(first), count))
        };
        let is_nan = |value: T| value.partial_cmp(&value).is_none();
        let best = |wins: bool, new: T, old: T| if wins | is_nan(new) { new } else { old };
        // A loop for each, since the compiler would keep the choice inside one, and use no vectors.
        match self.fold {
            Fold::Sum => pairs.for_each(|(old, &new)| *old = old.plus(new)),
            Fold::Prod => pairs.for_each(|(old, &new)| *old = old.times(new)),
            Fold::Max => pairs.for_each(|(old, &new)| *old = best(new > *old, new, *old)),
            Fold::Min => pairs.for_each(|(old, &new)| *old = best(new < *old, new, *old)),
        }
    }
}

/// Adds adjacent rows of `dtype` to rows of its wide type, which are `target_stride` elements apart.
pub(super) struct AddRows {
    pub target: *mut u8,
    pub source: *mut u8,
    pub dtype: DType,
    pub rows: usize,
    pub row_elements: usize,
    pub target_stride: usize,
}

impl Job for AddRows {
    #[inline(always)]
    unsafe fn run<V: Vector>(self) {
        // SAFETY: the job's conditions.
        unsafe { for_dtype!(self.dtype, self.add_as()) }
    }
}

impl AddRows {
    #[inline(always)]
    unsafe fn add_as<T: Number>(self) {
        let count = self.rows * self.row_elements;
        if count == 0 {
            return;
        }
        // SAFETY: the job's conditions.
        let (source, target) = unsafe {
            let reach = (self.rows - 1) * self.target_stride + self.row_elements;
            let target = slice::from_raw_parts_mut(self.target.cast::<T::Wide>(), reach);
            (slice::from_raw_parts(self.source.cast::<T>(), count), target)
        };
        if self.target_stride == self.row_elements {
            add_widened(target, source);
        } else if target.len() == 1 {
            // One running sum would wait on every add.
            let mut sums = [T::Wide::default(); 32];
            for chunk in source.chunks(sums.len()) {
                add_widened(&mut sums, chunk);
            }
            target[0] = sums.into_iter().fold(target[0], Number::plus);
        } else {
            for (row, values) in source.chunks_exact(self.row_elements).enumerate() {
                add_widened(&mut target[row * self.target_stride..], values);
            }
        }
    }
}

#[inline(always)]
fn add_widened<T: Number>(target: &mut [T::Wide], source: &[T]) {
    for (sum, &value) in target.iter_mut().zip(source) {
        *sum = sum.plus(value.into());
    }
}

/// Writes at most [`BLOCK`] elements of a return: the sum of every part of the sources that have memory.
pub(super) struct Combine {
    pub output: *mut u8,
    pub dtype: DType,
    /// The wide partial sums, and the running ones.
    pub sources: [Partials; 2],
    pub parts: usize,
    pub elements: Range<usize>,
}

impl Job for Combine {
    #[inline(always)]
    unsafe fn run<V: Vector>(self) {
        let (first, count) = (self.elements.start as i64, self.elements.len());
        let output = View::<Any, 1>::new(self.output, self.dtype, [self.dtype.bytes() as i64]);
        // SAFETY: the job's conditions. Each buffer here has at least `count` elements.
        unsafe {
            match self.sources[1].dtype {
                DType::Float32 => {
                    let mut narrow = [0.0_f32; BLOCK];
                    for (narrow, &sum) in narrow.iter_mut().zip(&self.sums::<f32>()[..count]) {
                        *narrow = sum as f32;
                    }
                    let sums =
                        View::<Dense<F32>, 1>::new(narrow.as_mut_ptr().cast(), DType::Float32, [4]);
                    for (index, lanes) in vectors::<V>(0, count as i64) {
                        output
                            .row([first + index], 0, lanes)
                            .store(sums.row([index], 0, lanes).load::<V>());
                    }
                }
                DType::Float64 => {
                    for (index, &sum) in (first..).zip(&self.sums::<f64>()[..count]) {
                        output.at([index]).store(sum);
                    }
                }
                _ => {
                    for (index, &sum) in (first..).zip(&self.sums::<i64>()[..count]) {
                        output.at([index]).store_int::<f64>(sum);
                    }
                }
            }
        }
    }
}

impl Combine {
    #[inline(always)]
    unsafe fn sums<T: Number>(&self) -> [T::Wide; BLOCK]
    where
        T::Wide: Number<Wide = T::Wide>,
    {
        let mut sums = [T::Wide::default(); BLOCK];
        let [wide, running] = self.sources;
        for part in 0..self.parts {
            // SAFETY: the job's conditions.
            unsafe {
                add_widened(&mut sums, self.block::<T::Wide>(wide, part));
                add_widened(&mut sums, self.block::<T>(running, part));
            }
        }
        sums
    }

    #[inline(always)]
    unsafe fn block<T>(&self, source: Partials, part: usize) -> &[T] {
        if source.data.is_null() {
            return &[];
        }
        // SAFETY: each part holds all the return's elements.
        unsafe {
            slice::from_raw_parts(
                source.part(part).cast::<T>().add(self.elements.start),
                self.elements.len(),
            )
        }
    }
}
