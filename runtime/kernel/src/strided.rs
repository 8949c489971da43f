//! Copies between layouts of one shape and dtype.

/// Where a tensor's first element is, and its strides in bytes.
#[derive(Clone, Copy)]
pub struct Strided<'a> {
    pub data: *mut u8,
    pub strides: &'a [i64],
}

/// Copies elements of `width` bytes.
///
/// # Safety
/// Every element of `shape` must be readable in `from` and writable in `to`, and the two must be apart.
pub unsafe fn copy(shape: &[i64], width: usize, from: Strided, to: Strided) {
    if shape.contains(&0) {
        return;
    }
    // Inner axes that are dense on both sides make one wider element.
    let (mut rank, mut width) = (shape.len(), width);
    while let Some(last) = rank.checked_sub(1)
        && (shape[last] == 1 || [from.strides[last], to.strides[last]] == [width as i64; 2])
    {
        (rank, width) = (last, width * shape[last] as usize);
    }
    // SAFETY: the caller's promise.
    unsafe { copy_runs(&shape[..rank], width, from, to) }
}

/// The same, with one more axis before those of `shape`.
///
/// # Safety
/// As for [`copy`].
pub(crate) unsafe fn copy_rows(rows: i64, shape: &[i64], width: usize, from: Strided, to: Strided) {
    let mut room = [rows; 8];
    // SAFETY: the caller's promise.
    unsafe {
        match room.get_mut(..=shape.len()) {
            Some(whole) => {
                whole[1..].copy_from_slice(shape);
                copy(whole, width, from, to);
            }
            None => (0..rows).for_each(|row| copy(shape, width, from.at(row), to.at(row))),
        }
    }
}

unsafe fn copy_runs(shape: &[i64], width: usize, from: Strided, to: Strided) {
    // SAFETY: each branch visits only elements of the shape.
    unsafe {
        match (shape, width) {
            ([], _) => to.data.copy_from_nonoverlapping(from.data, width),
            (&[length], 1) => copy_line::<u8>(length, from, to),
            (&[length], 2) => copy_line::<u16>(length, from, to),
            (&[length], 4) => copy_line::<u32>(length, from, to),
            (&[length], 8) => copy_line::<u64>(length, from, to),
            ([length, inner @ ..], _) => {
                (0..*length).for_each(|at| copy_runs(inner, width, from.at(at), to.at(at)));
            }
        }
    }
}

unsafe fn copy_line<T: Copy>(length: i64, from: Strided, to: Strided) {
    if from.strides[0] == 0 && to.strides[0] == size_of::<T>() as i64 {
        // SAFETY: the line is not empty, and its elements in the target are adjacent.
        return unsafe {
            let value = from.data.cast::<T>().read_unaligned();
            (0..length as usize).for_each(|at| to.data.cast::<T>().add(at).write_unaligned(value));
        };
    }
    for at in 0..length {
        let (from, to) = (from.at(at).data.cast::<T>(), to.at(at).data.cast::<T>());
        // SAFETY: both are elements of the line.
        unsafe { to.write_unaligned(from.read_unaligned()) };
    }
}

/// Fills in the strides of a row-major tensor, and gives its size in bytes, which saturates.
pub fn row_major(shape: &[i64], width: usize, strides: &mut [i64]) -> usize {
    let axes = strides.iter_mut().zip(shape).rev();
    axes.fold(width as i64, |bytes, (stride, &length)| {
        *stride = bytes;
        bytes.saturating_mul(length)
    }) as usize
}

/// The elements of a shape, which saturate.
#[inline]
pub fn count(shape: &[i64]) -> usize {
    shape.iter().fold(1, |count, &length| count.saturating_mul(length as usize))
}

impl Strided<'_> {
    #[inline(always)]
    fn at(self, index: i64) -> Self {
        let data = self.data.wrapping_offset((index * self.strides[0]) as isize);
        Self { data, strides: &self.strides[1..] }
    }
}
