//! Whether strided tensors share memory. The answer is exact, since slices of one buffer interleave.

use std::cmp::Reverse;

use smallvec::SmallVec;

/// Past this many steps a search gives up, and the answer is that they overlap. Only strides that
/// do not nest, which slicing never gives, can take so long.
const MOST_STEPS: u32 = 1 << 24;

/// A positive stride, and the highest index that goes with it.
type Axis = (i128, i128);

/// The bytes of a tensor that has elements.
pub(super) struct Footprint {
    lowest: i128,
    width: i128,
    /// Longest stride first. Axes of length 1 are left out.
    axes: SmallVec<[Axis; 8]>,
}

impl Footprint {
    pub fn new(address: usize, width: usize, shape: &[i64], strides: &[i64]) -> Option<Self> {
        let mut own = Self { lowest: address as i128, width: width as i128, axes: SmallVec::new() };
        for (&length, &stride) in shape.iter().zip(strides).filter(|axis| *axis.0 != 1) {
            let (stride, last) = (i128::from(stride), i128::from(length) - 1);
            own.lowest += stride.min(0) * last;
            own.axes.push((stride.abs(), last));
        }
        own.axes.sort_unstable_by_key(|axis| Reverse(axis.0));
        (!shape.contains(&0)).then_some(own)
    }

    /// An element of each is at `lowest` plus a sum of strides. Counting the other's indices from
    /// their ends makes the distance between them one sum of strides.
    pub fn overlaps(&self, other: &Self) -> bool {
        let distance = other.lowest + span(&other.axes) - self.lowest;
        let (low, high) = (distance - self.width + 1, distance + other.width - 1);
        if high < 0 || low > span(&self.axes) + span(&other.axes) {
            return false;
        }
        has_sum(self.axes.iter().chain(&other.axes).copied(), low, high)
    }

    /// Two elements differ first on some axis, and then by any amount, either way, on those inside it.
    pub fn overlaps_itself(&self) -> bool {
        self.axes.iter().enumerate().any(|(position, &(stride, last))| {
            let inner = &self.axes[position + 1..];
            let (low, high) =
                (span(inner) - stride - self.width + 1, span(inner) - stride + self.width - 1);
            let differences = inner.iter().map(|&(stride, last)| (stride, 2 * last));
            high >= 0 && has_sum(differences.chain([(stride, last - 1)]), low, high)
        })
    }
}

fn span(axes: &[Axis]) -> i128 {
    axes.iter().map(|(stride, last)| stride * last).sum()
}

/// Whether some indices give an offset in `low..=high`.
fn has_sum(axes: impl Iterator<Item = Axis>, low: i128, high: i128) -> bool {
    let mut sorted: Vec<Axis> = axes.filter(|&(stride, last)| stride * last > 0).collect();
    sorted.sort_unstable();
    // An axis whose steps leave no gap after a finer one only lengthens that one.
    let mut merged: Vec<Axis> = Vec::new();
    for (stride, last) in sorted {
        match merged.last_mut() {
            Some(fine) if stride % fine.0 == 0 && stride / fine.0 <= fine.1 + 1 => {
                fine.1 += stride / fine.0 * last;
            }
            _ => merged.push((stride, last)),
        }
    }
    search(&merged, low, high, &mut { MOST_STEPS })
}

fn search(axes: &[Axis], low: i128, high: i128, steps: &mut u32) -> bool {
    let Some((&(stride, last), finer)) = axes.split_last() else { return low <= 0 && 0 <= high };
    let unit = axes.iter().fold(0, |unit, axis| common_divisor(unit, axis.0));
    if high.div_euclid(unit) * unit < low {
        return false;
    }
    let first = (low - span(finer) + stride - 1).div_euclid(stride).max(0);
    (first..=high.div_euclid(stride).min(last)).any(|index| {
        *steps = steps.saturating_sub(1);
        *steps == 0 || search(finer, low - index * stride, high - index * stride, steps)
    })
}

fn common_divisor(a: i128, b: i128) -> i128 {
    if b == 0 { a } else { common_divisor(b, a % b) }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    /// A small tensor at random, and the address of each of its bytes.
    fn sample(next: &mut impl FnMut(i64) -> i64) -> (Option<Footprint>, Vec<i64>) {
        let (address, width, rank) = (1000 + next(24), 1 << next(3), next(4));
        let shape: Vec<_> = (0..rank).map(|_| next(5)).collect();
        let strides: Vec<_> =
            (0..rank).map(|_| (next(25) - 12) * [1, width][next(2) as usize]).collect();
        let mut bytes: Vec<_> = (address..address + width).collect();
        for (&length, &stride) in shape.iter().zip(&strides) {
            let shifted = |index| bytes.iter().map(move |byte| byte + index * stride);
            bytes = (0..length).flat_map(shifted).collect();
        }
        (Footprint::new(address as usize, width as usize, &shape, &strides), bytes)
    }

    #[test]
    fn agrees_with_listing_every_byte() {
        let mut state = 1_u64;
        let mut next = |bound: i64| {
            state = state.wrapping_mul(6364136223846793005).wrapping_add(1);
            (state >> 33) as i64 % bound
        };
        for _ in 0..20_000 {
            let ((a, bytes), (b, others)) = (sample(&mut next), sample(&mut next));
            let distinct: HashSet<_> = bytes.iter().collect();
            let repeats = a.as_ref().is_some_and(Footprint::overlaps_itself);
            assert_eq!(repeats, distinct.len() < bytes.len(), "{bytes:?}");
            let shared = a.zip(b).is_some_and(|(a, b)| a.overlaps(&b));
            assert_eq!(shared, others.iter().any(|byte| distinct.contains(byte)));
        }
    }

    #[test]
    fn large_slices_of_one_buffer_are_apart() {
        let slice =
            |start| Footprint::new(start, 4, &[1 << 30, 32, 128], &[49152, 512, 4]).unwrap();
        assert!(!slice(0).overlaps(&slice(16384)));
        assert!(slice(0).overlaps(&slice(16380)));
    }
}
