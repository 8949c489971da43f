//! Copies between any two layouts and dtypes.

use opsmith_signature::DType;

use crate::element::{Element, with_element};
use crate::walk::Walk;

/// A copy that can be repeated at other places.
pub(crate) struct Copier {
    walk: Walk<2>,
    row: Row,
}

/// Takes the destination, the source, their steps and a length.
type Row = unsafe fn(*mut u8, *const u8, [i64; 2], i64);

impl Copier {
    /// Each side is a dtype and strides.
    pub fn new(shape: &[i64], to: (DType, &[i64]), from: (DType, &[i64])) -> Self {
        let row: Row = match to.0.bytes() {
            _ if to.0 != from.0 => {
                with_element!(to.0, To => with_element!(from.0, From => converted::<To, From>))
            }
            1 => converted::<u8, u8>,
            2 => converted::<i16, i16>,
            4 => converted::<i32, i32>,
            _ => converted::<i64, i64>,
        };
        Self { walk: Walk::new(shape, [to.1, from.1]), row }
    }

    /// # Safety
    /// Each pointer must be to the first element of a tensor with its side's layout. The
    /// destination must be writable, and apart from the source.
    #[inline]
    pub unsafe fn run(&self, to: *mut u8, from: *const u8) {
        let Walk { length, steps, .. } = self.walk;
        self.walk.rows(|[a, b]| {
            let (to, from) = (to.wrapping_offset(a as isize), from.wrapping_offset(b as isize));
            // SAFETY: the walk keeps to the elements that the caller vouches for.
            unsafe { (self.row)(to, from, steps, length) }
        });
    }
}

unsafe fn converted<To: Element, From: Element>(
    to: *mut u8,
    from: *const u8,
    steps: [i64; 2],
    length: i64,
) {
    let copy = |[to_step, from_step]: [i64; 2]| {
        for position in 0..length {
            // SAFETY: both rows have `length` elements at these steps.
            unsafe {
                let value = From::read(from.offset((position * from_step) as isize)).convert();
                to.offset((position * to_step) as isize).cast::<To>().write_unaligned(value);
            }
        }
    };
    // Constant steps let the compiler use vectors.
    let dense = [size_of::<To>() as i64, size_of::<From>() as i64];
    if steps == dense {
        copy(dense);
    } else if To::DTYPE == From::DTYPE && steps == [dense[0], 0] {
        copy([dense[0], 0]);
    } else {
        copy(steps);
    }
}
