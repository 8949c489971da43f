//! Sums, folds across lanes, and division by a fixed value.

use opsmith_kernel::simd::{Lanes, Real, Scalar, Vector, portable};
use opsmith_kernel::{Divisor, Sum};

use crate::lanes::{floats, ints, round_to, same};
use crate::samples::edges;

#[test]
fn a_hundred_million_terms_keep_their_accuracy() {
    let term = portable::F32::constant(0.1);
    let mut sum = Sum::new();
    (0..100_000_000).for_each(|_| sum.add(term));
    assert!((sum.total().to_f64() / (term.to_f64() * 1e8) - 1.0).abs() < 2e-6);
}

#[test]
fn sums_keep_infinities_and_skip_masked_terms() {
    fn check<V: Vector>() {
        let first = [f64::INFINITY, f64::NEG_INFINITY, f64::NAN, 1.0];
        let mut sum = Sum::<V>::new();
        sum.add(floats(|k| first[k % 4]));
        let (none, all) = (V::mask(Lanes::below::<V>(0)), V::mask(Lanes::all::<V>()));
        let (two, nan) = (V::constant(2.0), V::constant(f64::NAN));
        for _ in 0..100 {
            sum.add_product(two, two);
            sum.add_where(all, two);
            sum.add_product_where(all, two, two);
            sum.add_where(none, nan);
            sum.add_product_where(none, nan, two);
        }
        assert!((0..V::COUNT).all(|k| same(sum.total().get(k), first[k % 4] + 1000.0)));
    }
    on_each_vector!(check());
}

#[test]
fn folds_see_every_lane() {
    fn check<V: Vector>() {
        let others = V::LANES - 1;
        for lane in 0..V::COUNT {
            for value in [-3, 5] {
                let whole = ints::<V::Int>(|k| if k == lane { value } else { 1 });
                let x = V::from_integer(whole);
                let wanted = [others + value, value, value.max(1), value.min(1)];
                let folds = [V::reduce_sum, V::reduce_prod, V::reduce_max, V::reduce_min];
                assert_eq!(folds.map(|fold| fold(x).to_f64()), wanted.map(|x| x as f64));
                let folds =
                    [V::reduce_int_sum, V::reduce_int_prod, V::reduce_int_max, V::reduce_int_min];
                assert_eq!(folds.map(|fold| fold(whole)), wanted);
            }
            let x: V = floats(|k| if k == lane { f64::NAN } else { k as f64 });
            assert!(x.reduce_max().to_f64().is_nan() && x.reduce_min().to_f64().is_nan());
        }
    }
    on_each_vector!(check());
}

#[test]
fn only_normal_reciprocals_are_used() {
    fn check<V: Vector>() {
        let edges = edges(V::DOUBLE);
        let is_normal = |x: f64| if V::DOUBLE { x.is_normal() } else { (x as f32).is_normal() };
        for (&x, &divisor) in edges.iter().flat_map(|x| edges.iter().map(move |y| (x, y))) {
            let reciprocal = round_to(V::DOUBLE, 1.0 / divisor);
            let exact = if is_normal(divisor) && is_normal(reciprocal) {
                x * reciprocal
            } else {
                x / divisor
            };
            let alone = Divisor::<V>::splat(Divisor::new(V::Scalar::constant(divisor)));
            let beside_zeros = Divisor::<V>::new(floats(|k| if k == 1 { divisor } else { 0.0 }));
            for got in [alone, beside_zeros].map(|divisor| divisor.divide(V::constant(x)).get(1)) {
                assert!(same(got, round_to(V::DOUBLE, exact)), "{x:e} / {divisor:e} gave {got:e}");
            }
        }
    }
    on_each_vector!(check());
}
