//! The two kernels that serve every op: a copy that can also convert and add up, and an upload.

use super::geometry::{FOLD_BYTES, Geometry, Spread};
use super::{ELEMENTS, GROUP, MATHS, Outcome, Queue, Source, View};
use crate::abi::DType;

static TRANSFER: &str = include_str!("device/transfer.cu");
static UPLOAD: &str = include_str!("device/upload.cu");

/// A tensor's axes, the batch axes that it lacks, and one for the parts of a sum.
const MOST_AXES: usize = 66;
const UPLOADED_WORDS: usize = 128;

/// The programs behind [`Queue::transfer`] and [`Queue::upload`].
pub fn support_programs() -> [Source; 2] {
    [transfer_source(), upload_source()]
}

fn transfer_source() -> Source {
    let text = format!("#define OPSMITH_AXES {MOST_AXES}\n{ELEMENTS}{MATHS}{GROUP}{TRANSFER}");
    Source { entry: "opsmith_transfer".to_owned(), text }
}

fn upload_source() -> Source {
    let text = format!("#define OPSMITH_WORDS {UPLOADED_WORDS}\n{UPLOAD}");
    Source { entry: "opsmith_upload".to_owned(), text }
}

/// A length, and its strides in the source and in the target.
type Axis = [i64; 3];

impl Queue<'_> {
    /// Puts bytes from the host in fresh memory on the device.
    pub fn upload(&self, bytes: &[u8]) -> Outcome<u64> {
        let address = self.allocate(bytes.len().next_multiple_of(8))?;
        for (number, chunk) in bytes.chunks(8 * UPLOADED_WORDS).enumerate() {
            let mut words = [0; 1 + UPLOADED_WORDS];
            words[0] = address + (8 * UPLOADED_WORDS * number) as u64;
            for (word, part) in words[1..].iter_mut().zip(chunk.chunks(8)) {
                *word = part.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte));
            }
            let function = self.function(&[(&raw const UPLOAD).addr() as u64], upload_source)?;
            self.launch(function, 1, [chunk.len().div_ceil(8) as u64, 1], 0, &words)?;
        }
        Ok(address)
    }

    /// Copies and converts the elements of `shape`. It adds up along each axis where `target` has a
    /// length of 1 and `shape` does not. Floats are added in float64, in an order that is always the same.
    pub fn transfer(&self, shape: &[i64], from: &View, target: &[i64], to: &View) -> Outcome {
        let axes = |is_kept: bool| {
            let chosen = (0..shape.len()).filter(|&axis| (shape[axis] == target[axis]) == is_kept);
            merged(chosen.map(|axis| [shape[axis], from.strides[axis], to.strides[axis]]))
        };
        let (kept, summed) = (axes(true), axes(false));
        let (points, terms) = (elements(&kept), elements(&summed));
        if points == 0 {
            return Ok(());
        }
        let is_dense =
            |axes: &[Axis]| axes.first().is_some_and(|it| it[1] == from.dtype.bytes() as i64);
        let spread =
            Spread { points, length: terms, width: 1, prefers_single_threads: is_dense(&kept) };
        let geometry = Geometry::of(self, spread, !summed.is_empty());
        if geometry.parts == 1 {
            return self.add_up(geometry, from, to, [&kept, &summed], 0);
        }
        let is_float = from.dtype.is_float();
        let dtype = if is_float { DType::Float64 } else { DType::Int64 };
        let (partials, _) = View::scratch(self, &[geometry.parts as i64, points as i64], dtype)?;
        let (mut into, mut out_of, mut stride) = (kept.clone(), kept, 8);
        for (into, out_of) in into.iter_mut().zip(&mut out_of) {
            (into[2], out_of[1]) = (stride, stride);
            stride *= into[0];
        }
        self.add_up(geometry, from, &partials, [&into, &summed], stride)?;
        let parts = [[geometry.parts as i64, stride, 0]];
        self.add_up(geometry.finishing(self), &partials, to, [&out_of, &parts], 0)
    }

    fn add_up(
        &self,
        geometry: Geometry,
        from: &View,
        to: &View,
        [kept, summed]: [&[Axis]; 2],
        part_stride: i64,
    ) -> Outcome {
        let mut words = vec![from.address, to.address, from.dtype as u64, to.dtype as u64];
        words.extend([geometry.points, elements(summed), geometry.parts, part_stride as u64]);
        words.extend([kept.len() as u64, summed.len() as u64]);
        let length = words.len() + 3 * MOST_AXES;
        words.extend(kept.iter().chain(summed).flatten().map(|&word| word as u64));
        words.resize(length, 0);
        let function = self.function(&[(&raw const TRANSFER).addr() as u64], transfer_source)?;
        self.launch(function, geometry.blocks(self), geometry.threads(), FOLD_BYTES, &words)
    }
}

/// Innermost first, without axes of one element, and with neighbours joined where the strides allow.
fn merged(axes: impl DoubleEndedIterator<Item = Axis>) -> Vec<Axis> {
    let mut merged: Vec<Axis> = Vec::new();
    for [length, from, to] in axes.rev().filter(|axis| axis[0] != 1) {
        match merged.last_mut() {
            Some(inner) if [1, 2].map(|at| inner[at].wrapping_mul(inner[0])) == [from, to] => {
                inner[0] *= length;
            }
            _ => merged.push([length, from, to]),
        }
    }
    merged
}

fn elements(axes: &[Axis]) -> u64 {
    axes.iter().fold(1, |count, axis| count.saturating_mul(axis[0] as u64))
}
