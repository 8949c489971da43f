//! Every 8-bit float and every tie between two of them, and `cast` against what a store gives.

use std::any::type_name;

use fastrand::Rng;
use opsmith_kernel::abi::DType;
use opsmith_kernel::real;
use opsmith_kernel::simd::{Lanes, Real, Vector};
use opsmith_kernel::view::{Any, View};

use crate::lanes::{floats, same};
use crate::samples::{edges, nudge};

/// Each format, with the code of its largest number.
const FORMATS: [(DType, u8); 2] = [(DType::Float8E4M3Fn, 0x7e), (DType::Float8E5M2, 0x7b)];

#[test]
fn every_code_loads_as_its_value() {
    fn check<V: Vector>(dtype: DType) {
        let mut codes = Vec::from_iter(0..=u8::MAX);
        let view = View::<Any, 1>::new(codes.as_mut_ptr(), dtype, [1]);
        for code in 0..=u8::MAX {
            let lane = usize::from(code) % V::COUNT;
            // SAFETY: the codes are a whole number of vectors.
            let (row, single) = unsafe {
                let row = view.row([i64::from(code) - lane as i64], 0, Lanes::all::<V>());
                (row.load::<V>(), view.at([code.into()]).load::<V::Scalar>())
            };
            let wanted = value(dtype, code);
            let is_right = same(row.get(lane), wanted) && same(single.get(0), wanted);
            assert!(is_right, "{code:x} of {dtype:?} in {}", type_name::<V>());
        }
    }
    for (dtype, _) in FORMATS {
        on_each_vector!(check(dtype));
    }
}

#[test]
fn stores_round_to_nearest_even_and_saturate() {
    fn check<V: Vector>(dtype: DType, last: u8) {
        let mut cases = vec![(1e30, last), (f64::INFINITY, last), (value(dtype, last) * 1.1, last)];
        for low in 0..last {
            let tie = (value(dtype, low) + value(dtype, low + 1)) / 2.0;
            cases.extend([
                (value(dtype, low), low),
                (nudge(V::DOUBLE, tie, -1), low),
                (tie, low + low % 2),
                (nudge(V::DOUBLE, tie, 1), low + 1),
            ]);
        }
        for (x, code) in cases.into_iter().flat_map(|(x, code)| [(x, code), (-x, code | 0x80)]) {
            assert_eq!(stored::<V>(dtype, x), [code; 2], "{x:e} in {}", type_name::<V>());
        }
        assert!(stored::<V>(dtype, f64::NAN).iter().all(|&code| value(dtype, code).is_nan()));
    }
    for (dtype, last) in FORMATS {
        on_each_vector!(check(dtype, last));
    }
}

#[test]
fn a_cast_gives_what_a_store_would_load() {
    fn check<V: Vector>(dtype: DType) {
        let mut rng = Rng::with_seed(5);
        let mut inputs = edges(V::DOUBLE);
        // With few bits, many of these are ties.
        inputs.extend((0..3000).map(|_| {
            let (bits, scale) = (rng.u32(1..28), 2_f64.powi(rng.i32(-160..130) / rng.i32(1..8)));
            let near = f64::from(rng.i32(-(1 << bits)..1 << bits)) / f64::from(1 << bits) * scale;
            nudge(V::DOUBLE, near, rng.i8(-1..=1).into())
        }));
        let mut memory = [0_u64; 32];
        let view = View::<Any, 1>::new(memory.as_mut_ptr().cast(), dtype, [dtype.bytes() as i64]);
        for chunk in inputs.chunks(V::COUNT) {
            let (x, row) =
                (floats::<V>(|k| chunk[k % chunk.len()]), view.row([0], 0, Lanes::all::<V>()));
            // SAFETY: the memory holds the longest vector.
            let wanted = unsafe {
                row.store(x);
                row.load::<V>()
            };
            let got = real::cast(x, dtype);
            for k in 0..V::COUNT {
                let results = [got.get(k), real::cast(x.lane(k), dtype).get(0)];
                let is_right = results.into_iter().all(|got| same(got, wanted.get(k)));
                assert!(is_right, "{:e} to {dtype:?} in {}", x.get(k), type_name::<V>());
            }
        }
    }
    use DType::*;
    for dtype in [Float8E4M3Fn, Float8E5M2, Float16, BFloat16, Float32, Float64] {
        on_each_vector!(check(dtype));
    }
}

/// The codes that a vector and its scalar store.
fn stored<V: Vector>(dtype: DType, x: f64) -> [u8; 2] {
    let (mut codes, x) = ([0; 33], V::constant(x));
    let view = View::<Any, 1>::new(codes.as_mut_ptr(), dtype, [1]);
    // SAFETY: there is room for the longest vector, and one element after it.
    unsafe {
        view.row([0], 0, Lanes::all::<V>()).store(x);
        view.at([32]).store(x.lane(0));
    }
    [codes[V::COUNT - 1], codes[32]]
}

fn value(dtype: DType, code: u8) -> f64 {
    if dtype == DType::Float8E5M2 {
        return half::f16::from_bits(u16::from(code) << 8).into();
    }
    let (exponent, fraction) = (i32::from(code >> 3 & 15), f64::from(code & 7) / 8.0);
    let magnitude = match exponent {
        _ if code & 0x7f == 0x7f => f64::NAN,
        0 => fraction / 64.0,
        _ => (1.0 + fraction) * 2_f64.powi(exponent - 7),
    };
    if code < 0x80 { magnitude } else { -magnitude }
}
