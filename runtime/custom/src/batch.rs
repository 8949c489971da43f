//! The batch axes, merged where every tensor allows it, and the blocks that they are cut into.

use core::ops::Range;

use opsmith_kernel::driver::share;

use crate::lane::Lane;

/// A last axis that is shorter makes too small a block, so several of its lines make one.
const SHORT_LINE: i64 = 64;

pub struct Batch<'a> {
    /// At least two axes. The last is a *line*.
    shape: &'a [i64],
    pub rows: usize,
    /// Whether a block may hold several lines, which are then whole.
    pub stacks_lines: bool,
}

/// The rows of one block: `lines` runs of `length` rows, from the row-major position `start`.
#[derive(Clone, Copy, PartialEq)]
pub struct Patch {
    pub start: usize,
    pub lines: usize,
    pub length: usize,
}

impl<'a> Batch<'a> {
    /// `shape` and the lanes' steps start with two axes of length 1, and are merged in place.
    #[inline]
    pub fn merge(shape: &'a mut [i64], lanes: &mut [Lane]) -> Self {
        // The merged axes gather at the end, from `first` on.
        let last = shape.len() - 1;
        let mut first = last;
        for axis in (2..last).rev() {
            let (length, inner) = (shape[axis], shape[first]);
            let continues = |lane: &Lane| lane.steps[axis] == lane.steps[first].wrapping_mul(inner);
            if length == 1 || (inner != 1 && lanes.iter().all(continues)) {
                shape[first] *= length;
                continue;
            }
            first -= usize::from(inner != 1);
            shape[first] = length;
            lanes.iter_mut().for_each(|lane| lane.steps[first] = lane.steps[axis]);
        }
        if first == last {
            first -= 1;
            shape[first] = 1;
        }
        for lane in lanes.iter_mut() {
            lane.steps = &mut core::mem::take(&mut lane.steps)[first..];
        }
        let shape = &shape[first..];
        let mut batch =
            Self { shape, rows: shape.iter().product::<i64>() as usize, stacks_lines: false };
        batch.stacks_lines = batch.line() < SHORT_LINE as usize
            && batch.rows > batch.line()
            && lanes.iter().all(|lane| lane.can_stack(&batch));
        batch
    }

    #[inline]
    pub fn line(&self) -> usize {
        self.shape[self.shape.len() - 1] as usize
    }

    /// Whether one step leads from each row of a block to the next.
    #[inline]
    pub fn is_even(&self, steps: &[i64], stacks_lines: bool) -> bool {
        let &[.., outer, inner] = steps else { unreachable!("a batch has two axes") };
        !stacks_lines || outer == inner.wrapping_mul(self.line() as i64)
    }

    /// How many parts the rows can be cut into.
    #[inline]
    pub fn most_parts(&self) -> usize {
        if self.stacks_lines { self.rows / self.line() } else { self.rows }
    }

    /// The rows of one of `parts` nearly equal parts.
    #[inline]
    pub fn part(&self, parts: usize, part: usize) -> Range<usize> {
        if parts == 1 {
            return 0..self.rows;
        }
        let unit = if self.stacks_lines { self.line() } else { 1 };
        let units = share(self.most_parts(), parts, part);
        units.start * unit..units.end * unit
    }

    /// The first block of `rows`. It has at most `most` rows, or one line if lines are stacked.
    #[inline]
    pub fn patch(&self, rows: &Range<usize>, most: usize) -> Patch {
        let (start, line) = (rows.start, self.line());
        if !self.stacks_lines {
            let left_in_line = line - if start < line { start } else { start % line };
            return Patch { start, lines: 1, length: rows.len().min(most).min(left_in_line) };
        }
        let stacked = self.shape[self.shape.len() - 2] as usize;
        let lines = (rows.len().min(most) / line).clamp(1, stacked - start / line % stacked);
        Patch { start, lines, length: line }
    }

    /// The offset of a row, in the unit of `steps`.
    #[inline]
    pub fn offset(&self, steps: &[i64], row: usize) -> isize {
        let (mut rest, mut offset) = (row as i64, 0);
        for (&length, &step) in self.shape.iter().zip(steps).rev() {
            if rest < length {
                return (offset + rest * step) as isize;
            }
            offset += rest % length * step;
            rest /= length;
        }
        offset as isize
    }
}

impl Patch {
    #[inline]
    pub fn rows(self) -> usize {
        self.lines * self.length
    }
}
