//! Reads what the C structs of a framework point to.

use opsmith_signature::DType;
use smallvec::SmallVec;

/// A length and a stride in bytes, for each axis.
pub type Axes = SmallVec<[(i64, i64); 8]>;

/// C may give a null pointer for no items, which a slice cannot have.
///
/// # Safety
///
/// Unless `count` is 0, `first` must point at that many items, which outlive the result.
#[inline]
pub unsafe fn items<'a, T>(first: *const T, count: usize) -> &'a [T] {
    // SAFETY: the caller vouches for them.
    if count == 0 { &[] } else { unsafe { std::slice::from_raw_parts(first, count) } }
}

pub fn row_major(shape: &[i64], dtype: DType) -> Axes {
    let mut axes: Axes = shape.iter().map(|&length| (length, 0)).collect();
    axes.iter_mut().rfold(dtype.bytes() as i64, |next, (length, stride)| {
        *stride = next;
        next.saturating_mul((*length).max(1))
    });
    axes
}
