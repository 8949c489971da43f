//! Integer lanes against `i128` arithmetic, and the sets of lanes that loops use.

use std::any::type_name;

use fastrand::Rng;
use opsmith_kernel::abi::DType;
use opsmith_kernel::simd::{Integer, Lanes, Mask, Real, Vector, vectors};
use opsmith_kernel::{int, real};

use crate::lanes::{floats, ints, lanes_of};
use crate::samples::{edges, integer};

#[test]
fn arithmetic_wraps() {
    fn on_vector<V: Vector>() {
        check::<V::Int>();
    }
    check::<i64>();
    on_each_vector!(on_vector());
}

fn check<I: Integer>() {
    let mut rng = Rng::with_seed(3);
    for _ in 0..300 {
        let (a, b) = (ints::<I>(|_| integer(&mut rng)), ints::<I>(|_| integer(&mut rng)));
        let size = integer(&mut rng);
        let flags = |mask| int::select(mask, I::splat(1), I::splat(0));
        let agrees = |name: &str, got: I, reference: &dyn Fn(i128, i128) -> Option<i128>| {
            for ((&got, &a), &b) in got.as_slice().iter().zip(a.as_slice()).zip(b.as_slice()) {
                let wanted = reference(a.into(), b.into()).map_or(got, |wide| wide as i64);
                assert_eq!(got, wanted, "{name}({a}, {b}) in {}", type_name::<I>());
            }
        };
        let quotient = |a: i128, b: i128| (a * b.signum()).checked_div_euclid(b.abs());
        agrees("add", int::add(a, b), &|a, b| Some(a + b));
        agrees("sub", int::sub(a, b), &|a, b| Some(a - b));
        agrees("mul", int::mul(a, b), &|a, b| Some(a * b));
        agrees("neg", int::neg(a), &|a, _| Some(-a));
        agrees("abs", int::abs(a), &|a, _| Some(a.abs()));
        agrees("sign", int::sign(a), &|a, _| Some(a.signum()));
        agrees("min", int::min(a, b), &|a, b| Some(a.min(b)));
        agrees("max", int::max(a, b), &|a, b| Some(a.max(b)));
        agrees("floor_div", int::floor_div(a, b), &quotient);
        agrees("floor_mod", int::floor_mod(a, b), &|a, b| Some(a - quotient(a, b)? * b));
        agrees("pow", int::pow(a, b), &|a, b| Some(a.wrapping_pow(b.try_into().ok()?)));
        agrees("bit_and", int::bit_and(a, b), &|a, b| Some(a & b));
        agrees("bit_or", int::bit_or(a, b), &|a, b| Some(a | b));
        agrees("bit_xor", int::bit_xor(a, b), &|a, b| Some(a ^ b));
        let count = |b| if (0..64).contains(&b) { b } else { 64 };
        agrees("shift_left", int::shift_left(a, b), &|a, b| Some(a << count(b)));
        agrees("shift_right", int::shift_right(a, b), &|a, b| Some(a >> count(b)));
        agrees("cast", int::cast(a, DType::UInt8), &|a, _| Some(a.clamp(0, 255)));
        agrees("cast", int::cast(a, DType::Int16), &|a, _| Some(a.clamp(-32768, 32767)));
        agrees("cast", int::cast(a, DType::Int64), &|a, _| Some(a));
        agrees("lt", flags(int::lt(a, b)), &|a, b| Some((a < b).into()));
        agrees("le", flags(int::le(a, b)), &|a, b| Some((a <= b).into()));
        agrees("gt", flags(int::gt(a, b)), &|a, b| Some((a > b).into()));
        agrees("ge", flags(int::ge(a, b)), &|a, b| Some((a >= b).into()));
        agrees("eq", flags(int::eq(a, b)), &|a, b| Some((a == b).into()));
        agrees("ne", flags(int::ne(a, b)), &|a, b| Some((a != b).into()));
        let outside = |a, _| Some((!(0..size.into()).contains(&a)).into());
        agrees("outside", flags(int::outside(a, size)), &outside);
    }
}

#[test]
fn conversions_round_once_and_saturate() {
    fn check<V: Vector>() {
        let mut rng = Rng::with_seed(4);
        let edges = edges(V::DOUBLE);
        for round in 0..300 {
            // Odd rounds fit in 32 bits, which some instruction sets convert another way.
            let shift = round % 2 * 33;
            let whole = ints::<V::Int>(|_| integer(&mut rng) >> shift);
            let rounded = real::from_int::<V>(whole);
            let x: V = floats(|k| {
                if shift == 0 && rng.bool() {
                    edges[rng.usize(..edges.len())]
                } else {
                    rounded.get(k) * 0.7
                }
            });
            let (start, step) = (integer(&mut rng), integer(&mut rng));
            let convert = |x: i64| if V::DOUBLE { x as f64 } else { (x as f32).into() };
            for k in 0..V::COUNT {
                assert_eq!(rounded.get(k), convert(V::int_lane(whole, k)));
                assert_eq!(V::int_lane(real::to_int(x), k), x.get(k) as i64);
                assert_eq!(
                    V::int_lane(V::ramp(start, step), k),
                    start.wrapping_add(step.wrapping_mul(k as i64))
                );
                assert_eq!(
                    V::ramp_real(start).lane(k).get(0),
                    convert(start.wrapping_add(k as i64))
                );
            }
        }
    }
    on_each_vector!(check());
}

#[test]
fn loops_visit_each_index_once() {
    fn check<V: Vector>() {
        let ranges =
            [(0, 0), (5, -5), (-3, 70), (0, 64), (i64::MAX - 40, i64::MAX), (i64::MAX, i64::MIN)];
        for (start, stop) in ranges {
            let mut visited = Vec::new();
            for (first, mut lanes) in vectors::<V>(start, stop) {
                while lanes.any() {
                    visited.push(first + lanes.first() as i64);
                    lanes = lanes.without(lanes_of::<V>(1 << lanes.first()));
                }
            }
            assert_eq!(visited, Vec::from_iter(start..stop));
        }
        assert!(!Lanes::below::<V>(i64::MIN).any());
        assert_eq!(Lanes::below::<V>(i64::MAX), Lanes::all::<V>());
    }
    on_each_vector!(check());
}

#[test]
fn masks_are_sets_of_lanes() {
    fn check<V: Vector>() {
        for k in 0..V::COUNT {
            let one = lanes_of::<V>(1 << k);
            let mask = V::mask(one);
            assert_eq!((one.first(), V::lanes(mask)), (k, one));
            assert_eq!(V::lanes(!mask), Lanes::all::<V>().without(one));
            assert!(mask.any() && !(!mask).all() && (mask | !mask).all() && !(mask ^ mask).any());
        }
    }
    on_each_vector!(check());
}
