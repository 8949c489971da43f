//! Visits the elements of several tensors of one shape together, in row-major order.

use smallvec::SmallVec;

use crate::tensor::Dims;

pub(crate) struct Walk<const N: usize> {
    /// The lengths and strides of the merged axes, apart from the innermost.
    outer: SmallVec<[(i64, [i64; N]); 3]>,
    /// Of a row.
    pub length: i64,
    pub steps: [i64; N],
}

impl<const N: usize> Walk<N> {
    #[inline]
    pub fn new(shape: &[i64], strides: [&[i64]; N]) -> Self {
        let mut walk = Self { outer: SmallVec::new(), length: 1, steps: [0; N] };
        if shape.contains(&0) {
            return Self { length: 0, ..walk };
        }
        for (axis, &length) in shape.iter().enumerate().filter(|axis| *axis.1 != 1) {
            let steps = strides.map(|strides| strides[axis]);
            if walk.length > 1 && (0..N).any(|k| steps[k].wrapping_mul(length) != walk.steps[k]) {
                walk.outer.push((std::mem::replace(&mut walk.length, 1), walk.steps));
            }
            (walk.length, walk.steps) = (walk.length * length, steps);
        }
        walk
    }

    /// Gives the offsets of each row's first elements.
    #[inline]
    pub fn rows(&self, mut visit: impl FnMut([i64; N])) {
        if self.outer.is_empty() {
            return visit([0; N]);
        }
        let mut place = Dims::from_elem(0, self.outer.len());
        let mut offsets = [0; N];
        'rows: loop {
            visit(offsets);
            for (position, (length, steps)) in place.iter_mut().zip(&self.outer).rev() {
                let moved = if *position + 1 < *length { 1 } else { -*position };
                *position += moved;
                (0..N).for_each(|k| offsets[k] += moved * steps[k]);
                if moved == 1 {
                    continue 'rows;
                }
            }
            return;
        }
    }

    #[inline]
    pub fn elements(&self, mut visit: impl FnMut([i64; N])) {
        self.rows(|first| {
            for position in 0..self.length {
                visit(std::array::from_fn(|k| first[k] + position * self.steps[k]));
            }
        });
    }
}
