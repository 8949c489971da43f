//! Visits two tensors of one shape together, a line at a time.

use opsmith_kernel::strided::Strided;

/// A tensor's limit, and the two axes of a block.
pub const MOST_AXES: usize = 34;

/// Elements at even steps, which are in bytes.
#[derive(Clone, Copy)]
pub struct Line {
    pub data: *mut u8,
    pub step: i64,
}

/// Works on this many elements, from the first line to the second.
pub type Visit<'a> = dyn Fn(usize, Line, Line) + 'a;

#[derive(Clone, Copy, Default)]
struct Axis {
    length: i64,
    from: i64,
    to: i64,
}

/// The lines are as long as the strides allow, and come in row-major order.
pub fn walk(shape: &[i64], from: Strided, to: Strided, visit: &Visit) {
    let (mut axes, mut rank) = ([Axis::default(); MOST_AXES], 0);
    for ((&length, &from), &to) in shape.iter().zip(from.strides).zip(to.strides) {
        match (length, axes[..rank].last_mut()) {
            (0, _) => return,
            (1, _) => {}
            (_, Some(outer))
                if [outer.from, outer.to] == [from, to].map(|step| step.wrapping_mul(length)) =>
            {
                *outer = Axis { length: outer.length * length, from, to };
            }
            _ => {
                axes[rank] = Axis { length, from, to };
                rank += 1;
            }
        }
    }
    descend(&axes[..rank], from.data, to.data, visit);
}

fn descend(axes: &[Axis], from: *mut u8, to: *mut u8, visit: &Visit) {
    let Some((axis, inner)) = axes.split_first() else {
        return visit(1, Line { data: from, step: 0 }, Line { data: to, step: 0 });
    };
    let (from, to) = (Line { data: from, step: axis.from }, Line { data: to, step: axis.to });
    if inner.is_empty() {
        return visit(axis.length as usize, from, to);
    }
    for index in 0..axis.length as usize {
        descend(inner, from.at(index), to.at(index), visit);
    }
}

impl Line {
    #[inline(always)]
    pub fn at<T>(self, index: usize) -> *mut T {
        self.data.wrapping_offset((index as i64 * self.step) as isize).cast()
    }
}
