//! Windows in every layout, against a model on a copy of the bytes. The tensor lies against a page that faults.

use std::any::type_name;

use fastrand::Rng;
use opsmith_kernel::abi::DType;
use opsmith_kernel::simd::{Lanes, Vector};
use opsmith_kernel::view::{Any, ReadWindow, View, WriteWindow};

use crate::elements::{bits, decode, encode, is_float};
use crate::guarded::Guarded;
use crate::lanes::{floats, same};

#[derive(Debug)]
struct Case {
    dtype: DType,
    rows: i64,
    length: i64,
    /// Of rows, then of columns, in bytes.
    strides: [i64; 2],
    /// The columns that the loop visits, in order.
    walk: Vec<i64>,
}

/// Gives the lanes loaded from each column of the walk, and then stores `stored` to a float dtype.
type Runner = unsafe fn(&Case, *mut u8) -> Vec<Vec<f64>>;

#[test]
fn windows_match_the_model() {
    fn check<V: Vector>() {
        exercise(type_name::<V>(), V::LANES, V::DOUBLE, run::<V>);
    }
    on_each_vector!(check());
}

unsafe fn run<V: Vector>(case: &Case, data: *mut u8) -> Vec<Vec<f64>> {
    // No subscript starts at zero but the last, so that every stride is tested.
    let [row_stride, column_stride] = case.strides;
    let origin = data.wrapping_offset(-(5 * row_stride + 3 * 1001) as isize);
    let view = View::<Any, 3>::new(origin, case.dtype, [row_stride, 1001, column_stride]);
    let lanes = Lanes::below::<V>(case.rows);
    let (mut reader, mut writer) = (ReadWindow::<V>::new(), WriteWindow::<V>::new());
    let mut loaded = Vec::new();
    // SAFETY: the caller has put the tensor inside its memory, and the walk goes one way.
    unsafe {
        for &column in &case.walk {
            let x = reader.load(&view, [5, 3, column], 0, case.length, lanes);
            loaded.push((0..V::COUNT).map(|k| x.get(k)).collect());
        }
        for &column in case.walk.iter().filter(|_| is_float(case.dtype)) {
            writer.store(&view, [5, 3, column], 0, lanes, floats(|k| stored(k as i64, column)));
        }
        writer.flush(&view, 0, lanes);
    }
    loaded
}

fn stored(row: i64, column: i64) -> f64 {
    (row * 101 + column) as f64 / 4.0
}

fn exercise(name: &str, count: i64, double: bool, runner: Runner) {
    let mut rng = Rng::with_seed(7);
    let mut memory = Guarded::new();
    for length in (1..=70).cycle().take(70 * 12) {
        let case = random_case(&mut rng, count, length);
        let (dtype, [row_stride, column_stride]) = (case.dtype, case.strides);
        let reach = [(case.rows - 1) * row_stride, (length - 1) * column_stride];
        let origin = -reach[0].min(0) - reach[1].min(0);
        let bytes =
            memory.edge(rng.bool(), (reach[0].abs() + reach[1].abs()) as usize + dtype.bytes());
        rng.fill(bytes);
        let mut wanted = bytes.to_vec();
        // SAFETY: the bytes span the tensor, whose first element is at `origin`.
        let loaded = unsafe { runner(&case, bytes.as_mut_ptr().offset(origin as isize)) };

        for (&column, lanes) in case.walk.iter().zip(loaded) {
            for row in 0..case.rows {
                let offset = origin + row * row_stride + column * column_stride;
                let element = &mut wanted[offset as usize..][..dtype.bytes()];
                let (got, value) = (lanes[row as usize], decode(dtype, bits(element), double));
                assert!(same(got, value), "{name} at {row}, {column}: {case:?}");
                if is_float(dtype) {
                    let written = encode(dtype, stored(row, column)).to_le_bytes();
                    element.copy_from_slice(&written[..dtype.bytes()]);
                }
            }
            assert!(lanes[case.rows as usize..].iter().all(|&x| same(x, 0.0)), "{name}: {case:?}");
        }
        assert!(*bytes == wanted, "{name}: {case:?}");
    }
}

fn random_case(rng: &mut Rng, count: i64, length: i64) -> Case {
    use DType::*;
    let floats = [Float16, BFloat16, Float32, Float64];
    let dtypes =
        if rng.u8(..4) > 0 { &floats[..] } else { &[Bool, Int8, UInt8, Int16, Int32, Int64] };
    let dtype = dtypes[rng.usize(..dtypes.len())];
    let rows = if rng.bool() { count } else { rng.i64(1..=count) };

    let inner = [1, 1, 1, -1, 2][rng.usize(..5)] * dtype.bytes() as i64;
    let transposed = rng.u8(..4) == 0;
    let outer = inner.abs() * if transposed { rows } else { length } + rng.i64(0..4);
    let outer = if rng.bool() { outer } else { -outer };
    let strides = if transposed { [inner, outer] } else { [outer, inner] };

    let start = if rng.bool() { 0 } else { rng.i64(0..length) };
    let mut walk = Vec::from_iter(start..if rng.bool() { length } else { rng.i64(start..=length) });
    if rng.bool() {
        walk.reverse();
    }
    Case { dtype, rows, length, strides, walk }
}
