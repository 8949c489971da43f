//! Calls an elementwise prim on each dense row of its tensors, without the stage driver.

use opsmith_core::settings;
use opsmith_rows::{Entry, Row, RowKernel, SLOTS, VECTOR_BYTES};
use opsmith_signature::DType;
use smallvec::SmallVec;

use super::Args;
use crate::tensor::Dims;
use crate::walk::Walk;
use crate::{Number, Tensor, Value};

/// With more rows than this, of fewer elements than that, the driver gains by running across them.
const MOST_SHORT_ROWS: i64 = 64;
const SHORT_ROW: i64 = 8;

pub(crate) struct RowCall {
    entry: Entry,
    walk: Walk<SLOTS>,
    /// Of the compute type, in bytes.
    width: i64,
    /// Those that are None here run along the row.
    repeated: [Option<Repeated>; SLOTS],
    /// The slots of the tensors, the last of which is the result.
    tensors: SmallVec<[u8; SLOTS]>,
    /// Whether a tensor is among the repeated arguments.
    repeats_tensor: bool,
}

/// An argument that has one value in each row.
struct Repeated {
    dtype: DType,
    vector: Box<Vector>,
}

#[repr(align(64))]
struct Vector([u64; VECTOR_BYTES / 8]);

impl RowCall {
    /// The op must accept `args` and give `result`. None if only the driver can run it on these.
    pub fn new(kernel: &RowKernel, compute: DType, args: &Args, result: &Tensor) -> Option<Self> {
        let in_float64 = compute == DType::Float64;
        let entry = kernel.entry(settings::isa(), in_float64).filter(|_| result.count() > 0)?;
        let dtype = |slot| DType::ALL[kernel.dtype(slot, in_float64) as usize];
        let tensor = |slot: usize| match args.get(slot) {
            Some(Value::Tensor(tensor)) => Some(tensor),
            Some(_) => None,
            None => Some(result).filter(|_| slot == args.len()),
        };
        let strides: [Dims; SLOTS] = std::array::from_fn(|slot| {
            let mut strides = Dims::from_elem(0, result.shape.len());
            let axes = tensor(slot).into_iter().flat_map(|tensor| tensor.axes().rev());
            for (stride, (length, step)) in strides.iter_mut().rev().zip(axes) {
                *stride = if length == 1 { 0 } else { step };
            }
            strides
        });
        let walk = Walk::new(&result.shape, strides.each_ref().map(|it| &it[..]));
        if walk.length < SHORT_ROW && result.count() / walk.length > MOST_SHORT_ROWS {
            return None;
        }

        let (repeated, tensors) = Default::default();
        let width = compute.bytes() as i64;
        let mut call = Self { entry, walk, width, repeated, tensors, repeats_tensor: false };
        for slot in 0..=args.len() {
            let (dtype, step) = (dtype(slot), call.walk.steps[slot]);
            if let Some(tensor) = tensor(slot) {
                call.tensors.push(slot as u8);
                if tensor.dtype != dtype || (step != 0 && step != dtype.bytes() as i64) {
                    return None;
                }
                if step != 0 || call.walk.length == 1 {
                    continue;
                }
                call.repeats_tensor = true;
            }
            call.repeated[slot] = Some(Repeated { dtype, vector: Box::new(Vector([0; _])) });
        }
        call.set_numbers(args);
        Some(call)
    }

    /// Each number must have the type of the one that the call was made for.
    #[inline]
    pub fn set_numbers(&mut self, args: &Args) {
        for (repeated, arg) in self.repeated.iter_mut().zip(args) {
            let (Some(repeated), &&Value::Number(number)) = (repeated, arg) else { continue };
            repeated.fill(match (repeated.dtype, number) {
                (DType::Float32, _) => (number.to_float() as f32).to_bits().into(),
                (DType::Float64, _) => number.to_float().to_bits(),
                (_, Number::Int(value)) => value as u64,
                _ => number.is_true().into(),
            });
        }
    }

    /// # Safety
    /// There must be a pointer for each tensor argument and then for the result, to memory with the
    /// layout that the call was made for. The result's must be writable, and apart from the others.
    /// `ahead` is memory to prefetch meanwhile, and may be any address.
    #[inline]
    pub unsafe fn launch(&mut self, tensors: impl Iterator<Item = *mut u8>, ahead: *mut u8) {
        let (length, steps) = (self.walk.length, self.walk.steps);
        let mut row = Row { data: [std::ptr::null_mut(); SLOTS], steps, length, ahead };
        for (&slot, data) in self.tensors.iter().zip(tensors) {
            row.data[usize::from(slot)] = data;
        }
        let firsts = row.data;
        self.walk.rows(|offsets| {
            for (slot, repeated) in self.repeated.iter_mut().enumerate() {
                row.data[slot] = firsts[slot].wrapping_offset(offsets[slot] as isize);
                let Some(repeated) = repeated else { continue };
                if self.repeats_tensor && self.tensors.contains(&(slot as u8)) {
                    // SAFETY: the walk keeps to the tensor's elements.
                    repeated.fill(unsafe { bits(row.data[slot], repeated.dtype) });
                }
                row.data[slot] = repeated.vector.0.as_mut_ptr().cast();
            }
            // SAFETY: each slot has the entry's dtype, and holds the row or a whole vector.
            unsafe { (self.entry)(&row) };
            row.ahead = row.ahead.wrapping_offset((length * self.width) as isize);
        });
    }
}

impl Repeated {
    /// Takes the bits of one element.
    #[inline]
    fn fill(&mut self, bits: u64) {
        let word = match self.dtype.bytes() {
            1 => bits * 0x0101_0101_0101_0101,
            4 => bits * 0x1_0000_0001,
            _ => bits,
        };
        if self.vector.0[0] != word {
            self.vector.0.fill(word);
        }
    }
}

/// # Safety
/// An element of `dtype` must be readable there. That is bool, int64, float32 or float64.
#[inline]
unsafe fn bits(data: *const u8, dtype: DType) -> u64 {
    // SAFETY: the caller's promise.
    unsafe {
        match dtype.bytes() {
            1 => data.read().into(),
            4 => data.cast::<u32>().read_unaligned().into(),
            _ => data.cast::<u64>().read_unaligned(),
        }
    }
}
