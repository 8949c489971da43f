//! Puts arrays into memory with all manner of strides, and reads results back.

use std::ops::Range;

use fastrand::Rng;
use half::{bf16, f16};
use opsmith_reference::{Array, Data, round_to};
use opsmith_signature::DType;

use crate::valgrind::Fence;

/// The bytes on each side of a tensor that a kernel must leave alone.
const MARGIN: usize = 256;

/// A tensor in memory, with margins.
#[derive(Clone, PartialEq)]
pub struct Buffer {
    memory: Vec<Line>,
    /// The bytes between the margins.
    extent: Range<usize>,
    /// The bytes from the lowest element to the end of the highest.
    elements: Range<usize>,
    /// Where the first element is.
    pub start: usize,
    /// In bytes.
    pub strides: Vec<i64>,
}

#[derive(Clone, Copy, PartialEq)]
#[repr(C, align(64))]
struct Line([u8; 64]);

impl Buffer {
    /// Lays out an argument. The gaps read as NaN or -1, so that a stray read shows.
    pub fn holding(array: &Array, dense: bool, rng: &mut Rng) -> Self {
        let (width, shape, elements) = (array.dtype.bytes(), &array.shape, encode(array));
        let mut sometimes = |one_in: u8| !dense && rng.u8(..one_in) == 0;
        let (permute, offset, unaligned) = (sometimes(3), sometimes(2), sometimes(4));
        let choices: Vec<_> = shape.iter().map(|_| [5, 6, 5, 1].map(&mut sometimes)).collect();
        let mut order: Vec<_> = (0..shape.len()).collect();
        if permute {
            rng.shuffle(&mut order);
        }
        let mut strides = vec![0; shape.len()];
        let mut start = MARGIN + if offset { width } else { 0 } + usize::from(unaligned);
        let (before, mut span) = (start, width);
        for &axis in order.iter().rev() {
            let [reverse, skip, pad, share] = choices[axis];
            if share && is_constant_along(&elements, shape, axis) {
                continue;
            }
            let stride = if skip { 2 * span } else { span } + usize::from(pad && unaligned);
            strides[axis] = if reverse { -(stride as i64) } else { stride as i64 };
            start += if reverse { stride * shape[axis].saturating_sub(1) } else { 0 };
            span = stride * (shape[axis].max(1) + usize::from(pad));
        }
        let mut buffer = Self::filled(before..before + span, 0xff, start, strides);
        let reach = (shape.iter().zip(&buffer.strides))
            .map(|(length, stride)| length.saturating_sub(1) * stride.unsigned_abs() as usize);
        let used = if array.is_empty() { 0 } else { reach.sum::<usize>() + width };
        buffer.elements = before..before + used;
        buffer.store(shape, elements.iter().map(|element| &element[..width]));
        buffer
    }

    /// Writes the bytes of each element, which come in row-major order.
    pub fn store<'a>(&mut self, shape: &[usize], elements: impl Iterator<Item = &'a [u8]>) {
        for (at, element) in elements.enumerate() {
            let place = self.place(shape, at);
            self.bytes_mut()[place..][..element.len()].copy_from_slice(element);
        }
    }

    /// The bytes of each element, in row-major order.
    pub fn load(&mut self, shape: &[usize], width: usize) -> Vec<u8> {
        let mut bytes = Vec::new();
        for at in 0..shape.iter().product() {
            let place = self.place(shape, at);
            bytes.extend_from_slice(&self.bytes_mut()[place..][..width]);
        }
        bytes
    }

    fn place(&self, shape: &[usize], position: usize) -> usize {
        let (mut place, mut rest) = (self.start as i64, position);
        for (&length, stride) in shape.iter().zip(&self.strides).rev() {
            place += (rest % length) as i64 * stride;
            rest /= length;
        }
        place as usize
    }

    /// Memory for a result, full of `garbage`, and `offset` bytes off a cache line.
    pub fn for_result(bytes: usize, offset: usize, garbage: u8) -> Self {
        let start = MARGIN + offset;
        Self::filled(start..start + bytes, garbage, start, Vec::new())
    }

    fn filled(extent: Range<usize>, byte: u8, start: usize, strides: Vec<i64>) -> Self {
        let memory = vec![Line([byte; 64]); (extent.end + MARGIN).div_ceil(64)];
        Self { memory, elements: extent.clone(), extent, start, strides }
    }

    /// All that a kernel may touch.
    pub fn region(&mut self) -> Range<*mut u8> {
        let base = self.memory.as_mut_ptr().cast::<u8>();
        base.wrapping_add(self.extent.start)..base.wrapping_add(self.extent.end)
    }

    /// Has valgrind report any access before the lowest element or after the highest.
    pub fn fences(&self) -> [Fence; 2] {
        let Range { start, end } = self.memory.as_ptr_range();
        let (start, end) = (start.addr(), end.addr());
        [start..start + self.elements.start, start + self.elements.end..end].map(Fence::new)
    }

    pub fn data(&mut self) -> *mut u8 {
        self.memory.as_mut_ptr().cast::<u8>().wrapping_add(self.start)
    }

    /// The bytes of a result, or None if those around it are no longer `garbage`.
    pub fn result(&mut self, bytes: usize, garbage: u8) -> Option<Vec<u8>> {
        let start = self.start;
        let (before, rest) = self.bytes_mut().split_at(start);
        let (result, after) = rest.split_at(bytes);
        before.iter().chain(after).all(|&byte| byte == garbage).then(|| result.to_vec())
    }

    fn bytes_mut(&mut self) -> &mut [u8] {
        let len = size_of_val(self.memory.as_slice());
        // SAFETY: lines are plain bytes with no padding, and the slice borrows them.
        unsafe { std::slice::from_raw_parts_mut(self.memory.as_mut_ptr().cast(), len) }
    }
}

/// The nearest value that `dtype` holds.
pub fn rounded(value: f64, dtype: DType) -> f64 {
    decode_float(encode_float(value, dtype), dtype)
}

pub fn decode(bytes: &[u8], dtype: DType, shape: &[usize]) -> Array {
    let words = bytes.chunks(dtype.bytes()).map(|element| {
        element.iter().rev().fold(0, |word: u64, &byte| word << 8 | u64::from(byte))
    });
    let unused = if dtype == DType::UInt8 { 0 } else { 64 - 8 * dtype.bytes() };
    let data = match dtype.is_float() {
        true => Data::Float(words.map(|word| decode_float(word, dtype)).collect()),
        false => Data::Int(words.map(|word| (word << unused) as i64 >> unused).collect()),
    };
    Array::new(dtype, shape, data)
}

/// Each element's bytes, lowest first.
fn encode(array: &Array) -> Vec<[u8; 8]> {
    match &array.data {
        Data::Int(values) => values.iter().map(|value| value.to_le_bytes()).collect(),
        Data::Float(values) => {
            values.iter().map(|&value| encode_float(value, array.dtype).to_le_bytes()).collect()
        }
    }
}

fn encode_float(value: f64, dtype: DType) -> u64 {
    match dtype {
        DType::Float16 => f16::from_f64(value).to_bits().into(),
        DType::BFloat16 => bf16::from_f64(value).to_bits().into(),
        DType::Float32 => (value as f32).to_bits().into(),
        _ if dtype.is_float8() => encode_float8(value, dtype),
        _ => value.to_bits(),
    }
}

fn decode_float(bits: u64, dtype: DType) -> f64 {
    match dtype {
        DType::Float16 => f16::from_bits(bits as u16).into(),
        DType::BFloat16 => bf16::from_bits(bits as u16).into(),
        DType::Float32 => f32::from_bits(bits as u32).into(),
        // These are the upper byte of a float16.
        DType::Float8E5M2 => f16::from_bits((bits as u16) << 8).into(),
        DType::Float8E4M3Fn if bits & 0x7f == 0x7f => f64::NAN,
        // Placed in a float16, whose exponent has a bias of 15 and not 7.
        DType::Float8E4M3Fn => {
            256.0 * f64::from(f16::from_bits(((bits & 0x80) << 8 | (bits & 0x7f) << 7) as u16))
        }
        _ => f64::from_bits(bits),
    }
}

/// An infinity stays one where the dtype has it, since an argument may hold what no write gives.
fn encode_float8(value: f64, dtype: DType) -> u64 {
    if value.is_nan() {
        return 0x7f;
    }
    let is_kept = value.is_infinite() && dtype == DType::Float8E5M2;
    let size = if is_kept { f64::INFINITY } else { round_to(dtype, value.abs()) };
    let codes: [u64; 127] = std::array::from_fn(|code| code as u64);
    let code = codes.partition_point(|code| decode_float(*code, dtype) < size);
    code as u64 | u64::from(value.is_sign_negative()) << 7
}

fn is_constant_along(elements: &[[u8; 8]], shape: &[usize], axis: usize) -> bool {
    let stride: usize = shape[axis + 1..].iter().product();
    let is_first = |at: usize| (at / stride).is_multiple_of(shape[axis]);
    (0..elements.len()).all(|at| is_first(at) || elements[at] == elements[at - stride])
}
