//! Results that must be right to the last bit.

use std::f64::consts::{FRAC_PI_2, PI};

use opsmith_kernel::real::*;
use opsmith_kernel::simd::Function;

use crate::lanes::{function, round_to, same, variants};
use crate::samples::pairs;

const INFINITY: f64 = f64::INFINITY;

macro_rules! exact {
    ($($name:ident: |$a:pat_param, $b:pat_param| $tested:expr => $reference:expr;)*) => {$(
        #[test]
        fn $name() {
            function!(Tested, |$a, $b| $tested);
            agrees::<Tested>(pairs, |$a, $b| $reference);
        }
    )*};
}

exact! {
    minimum: |a, b| min(a, b) => if b < a || b.is_nan() { b } else { a };
    maximum: |a, b| max(a, b) => if b > a || b.is_nan() { b } else { a };
    negated_magnitude: |a, _| -abs(a) => -a.abs();
    signs: |a, _| sign(a) => if a == 0.0 { 0.0 } else { a.signum() };
    square_root: |a, _| sqrt(a) => a.sqrt();
    floors: |a, _| floor(a) => a.floor();
    ceilings: |a, _| ceil(a) => a.ceil();
    rounds: |a, _| round(a) => a.round_ties_even();
    chains: |a, b| chain(a, b) => if a == 0.0 { 0.0 } else { a * b };
    truncates: |a, _| from_int::<R>(to_int(a)) => a as i64 as f64;
    orders: |a, b| select(lt(a, b), a, select(ge(a, b), b, -a)) =>
        if a < b { a } else if a >= b { b } else { -a };
    equates: |a, b| select(ne(a, b) & !is_inf(a) | is_nan(b), a, -a) =>
        if a != b && !a.is_infinite() || b.is_nan() { a } else { -a };
    quotients: |a, b| floor_div(a, b) => python_divmod(a, b).0;
    remainders: |a, b| floor_mod(a, b) => python_divmod(a, b).1;
}

fn python_divmod(a: f64, b: f64) -> (f64, f64) {
    let rest = libm::fmod(a, b);
    if b == 0.0 || rest.is_nan() {
        return (if b == 0.0 { a / b } else { rest }, rest);
    }
    let borrow = rest != 0.0 && rest.signum() != b.signum();
    let quotient = libm::rint((a - rest) / b) - f64::from(borrow);
    let rest = if borrow { rest + b } else { rest };
    (
        if quotient == 0.0 { 0.0 * (a / b) } else { quotient },
        if rest == 0.0 { 0f64.copysign(b) } else { rest },
    )
}

#[test]
fn powers_of_two() {
    fn exponents(double: bool) -> impl Iterator<Item = i32> {
        if double { -1074..1024 } else { -149..128 }
    }
    function!(Logarithm, |x, _| log2(x));
    function!(Power, |x, y| pow(x, y));
    agrees::<Logarithm>(
        |double| exponents(double).map(|k| (libm::scalbn(1.0, k), k.into())).collect(),
        |_, k| k,
    );
    agrees::<Power>(
        |double| exponents(double).map(|k| (2.0, k.into())).collect(),
        |_, k| libm::scalbn(1.0, k as i32),
    );
}

#[test]
fn values_at_zero_and_infinity() {
    macro_rules! gives {
        ($($function:ident: $($x:expr => $wanted:expr),*;)*) => {$({
            function!(Tested, |x, _| $function(x));
            agrees::<Tested>(|_| vec![$(($x, $wanted)),*], |_, wanted| wanted);
        })*};
    }
    function!(Angle, |y, x| atan2(y, x));
    agrees::<Angle>(|_| vec![(0.0, -0.0), (-0.0, -1.0), (-1.0, -INFINITY)], |y, _| PI.copysign(y));
    gives! {
        exp: 0.0 => 1.0, -0.0 => 1.0;
        expm1: -INFINITY => -1.0;
        cos: 0.0 => 1.0;
        tanh: INFINITY => 1.0, -INFINITY => -1.0, 20.0 => 1.0;
        atan: INFINITY => FRAC_PI_2;
        erf: INFINITY => 1.0, -INFINITY => -1.0, 6.0 => 1.0;
        erfc: 0.0 => 1.0, -INFINITY => 2.0, INFINITY => 0.0;
        sigmoid: 0.0 => 0.5, INFINITY => 1.0, -INFINITY => 0.0;
        rsqrt: 1.0 => 1.0, 4.0 => 0.5;
    }
}

fn agrees<F: Function>(inputs: fn(bool) -> Vec<(f64, f64)>, reference: fn(f64, f64) -> f64) {
    for variant in variants::<F>() {
        let inputs = inputs(variant.double);
        for (got, (a, b)) in variant.evaluate(&inputs).into_iter().zip(inputs) {
            let wanted = round_to(variant.double, reference(a, b));
            assert!(same(got, wanted), "{} at {a:e}, {b:e}: {got:e}, not {wanted:e}", variant.name);
        }
    }
}
