//! Weak tensors: numbers and nested lists, which take no part in promotion.

use opsmith_signature::{DType, Element};
use smallvec::SmallVec;

use super::{Call, Storage, Value};
use crate::{ErrorKind, Result};

/// An element of a weak tensor.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    Bool(bool),
    Int(i64),
    /// An integer outside int64, rounded.
    HugeInt(f64),
    Float(f64),
}

impl Call<'_> {
    /// Adds a weak tensor. `numbers` are its elements, in row-major order.
    pub fn push_weak(&mut self, shape: &[i64], numbers: &[Number]) -> Result<()> {
        let Some(ty) = self.next_arg()?.tensor() else { return Err(self.refuse_type("a tensor")) };
        let count = shape.iter().try_fold(1i64, |count, &length| count.checked_mul(length));
        assert_eq!(count, Some(numbers.len() as i64), "the shape must count the numbers");

        let dtype = match ty.element {
            element if self.op.signature.is_float(element) => DType::Float64,
            Element::Fixed(DType::Bool) => DType::Bool,
            _ => DType::Int64,
        };
        let start = self.weak_words.len();
        if dtype == DType::Bool {
            self.push_bools(numbers)?;
        } else {
            for &number in numbers {
                let word = match dtype {
                    DType::Float64 => number.to_float().to_bits(),
                    _ => self.integer(ty.element, number)? as u64,
                };
                self.weak_words.push(word);
            }
        }

        let mut axes: SmallVec<[(i64, i64); 4]> = shape.iter().map(|&length| (length, 0)).collect();
        let mut next_stride = dtype.bytes() as i64;
        for (length, stride) in axes.iter_mut().rev() {
            *stride = next_stride;
            next_stride = next_stride.saturating_mul(*length);
        }
        self.push_tensor(Storage::Weak(start), dtype, axes.iter().copied())
    }

    /// Eight to a word, since a launcher uploads a weak tensor as one run of bytes.
    fn push_bools(&mut self, numbers: &[Number]) -> Result<()> {
        for numbers in numbers.chunks(size_of::<u64>()) {
            let mut bytes = [0; size_of::<u64>()];
            for (byte, &number) in bytes.iter_mut().zip(numbers) {
                let Number::Bool(value) = number else {
                    return Err(self.refuse(ErrorKind::Type, "must hold bools, not numbers"));
                };
                *byte = value.into();
            }
            self.weak_words.push(u64::from_ne_bytes(bytes));
        }
        Ok(())
    }

    fn integer(&self, element: Element, number: Number) -> Result<i64> {
        let dtype = if let Element::Fixed(dtype) = element { dtype } else { DType::Int64 };
        let too_wide = |shown: String| {
            let problem = format!("holds {shown}, which does not fit in {}", dtype.name());
            Err(self.refuse(ErrorKind::Value, problem))
        };
        match number {
            Number::Bool(value) => Ok(value.into()),
            Number::Int(value) if holds(dtype, value) => Ok(value),
            Number::Int(value) => too_wide(value.to_string()),
            Number::HugeInt(value) => too_wide(format!("{value:e}")),
            Number::Float(value) => {
                let problem = format!("must hold integers, not the float {value:?}");
                Err(self.refuse(ErrorKind::Type, problem))
            }
        }
    }

    /// Packs weak floats as float32 if that is the compute type, since kernels read it fastest.
    #[inline]
    pub(super) fn narrow_weak_floats(&mut self) {
        if self.weak_words.is_empty() || self.compute != DType::Float32 {
            return;
        }
        for value in &mut self.args {
            let Value::Tensor(Storage::Weak(start), layout) = value else { continue };
            if layout.dtype != DType::Float64 {
                continue;
            }
            let rank = layout.rank as usize;
            let (shape, strides) = self.layouts[layout.start as usize..].split_at_mut(rank);
            let words = &mut self.weak_words[*start..][..shape.iter().product::<i64>() as usize];
            for position in 0..words.len() {
                let narrow = f64::from_bits(words[position]) as f32;
                let mut pair = words[position / 2].to_ne_bytes();
                pair[position % 2 * 4..][..4].copy_from_slice(&narrow.to_ne_bytes());
                words[position / 2] = u64::from_ne_bytes(pair);
            }
            strides[..rank].iter_mut().for_each(|stride| *stride /= 2);
            layout.dtype = DType::Float32;
        }
    }
}

impl Number {
    pub fn to_float(self) -> f64 {
        match self {
            Self::Bool(value) => value.into(),
            Self::Int(value) => value as f64,
            Self::HugeInt(value) | Self::Float(value) => value,
        }
    }
}

fn holds(dtype: DType, value: i64) -> bool {
    match dtype {
        DType::Int8 => i8::try_from(value).is_ok(),
        DType::UInt8 => u8::try_from(value).is_ok(),
        DType::Int16 => i16::try_from(value).is_ok(),
        DType::Int32 => i32::try_from(value).is_ok(),
        _ => true,
    }
}
