//! Inputs that reach every range and every edge of a float function.

use std::f64::consts::{FRAC_PI_2, LN_2};

use fastrand::Rng;

use crate::lanes::round_to;

pub fn count() -> usize {
    if std::env::var_os("OPSMITH_FULL").is_some() { 1 << 19 } else { 1 << 12 }
}

/// Zeros, infinities, NaN, the ends of each range, and small exact numbers, with both signs.
pub fn edges(double: bool) -> Vec<f64> {
    let limits = if double {
        [5e-324, f64::MIN_POSITIVE, f64::MAX, 1.0 + f64::EPSILON, 1.0 - f64::EPSILON / 2.0]
    } else {
        [1e-45, f32::MIN_POSITIVE, f32::MAX, 1.0 + f32::EPSILON, 1.0 - f32::EPSILON / 2.0]
            .map(f64::from)
    };
    let common =
        [0.0, 0.25, 0.5, 1.0, 1.5, 2.0, 2.5, 3.0, 4.0, 7.0, 1e-20, 1e20, f64::INFINITY, f64::NAN];
    let odd_and_large = [23, 24, 31, 52, 53, 63].map(|k| 2f64.powi(k) + 1.0);
    let magnitudes = limits.into_iter().chain(common).chain(odd_and_large);
    magnitudes.flat_map(|x| [x, -x]).map(|x| round_to(double, x)).collect()
}

pub fn singles(double: bool) -> Vec<(f64, f64)> {
    let mut rng = Rng::with_seed(1);
    let mut values = edges(double);
    // Where results overflow or turn subnormal, and where methods change.
    let exponents = [24.0, 53.0, 126.0, 127.0, 128.0, 149.0, 1022.0, 1023.0, 1024.0, 1074.0];
    let seams = [0.75, 1.0, 1.5, 4.0, 10.1, 20.0, 27.3, 40.0, 8192.0, 1_048_576.0, 1e12];
    for centre in exponents.map(|k| k * LN_2).into_iter().chain(seams) {
        values.extend((-8..=8).map(|steps| nudge(double, centre, steps)).flat_map(|x| [x, -x]));
    }
    for k in 0..count() {
        values.push(any_bits(double, &mut rng));
        values.extend([1.0, 4.0, 30.0, 750.0].map(|span| signed(&mut rng) * span));
        values.push(signed(&mut rng) * (rng.f64() * 70.0 - 28.0).exp2());
        values.push(1.0 + signed(&mut rng) * (rng.f64() * -30.0).exp2());
        values.push(k as f64 * FRAC_PI_2);
        values.push((rng.f64() * 42.0).exp2().round() * FRAC_PI_2);
    }
    values.into_iter().map(|x| (round_to(double, x), 0.0)).collect()
}

pub fn pairs(double: bool) -> Vec<(f64, f64)> {
    let mut rng = Rng::with_seed(2);
    let edges = edges(double);
    let mut pairs: Vec<_> =
        edges.iter().flat_map(|&a| edges.iter().map(move |&b| (a, b))).collect();
    let widest_exponent = if double { 1080.0 } else { 155.0 };
    // Each kind comes in a run, so that whole vectors take the quick paths.
    for kind in 0..7 {
        pairs.extend((0..count()).map(|_| {
            let (a, b) = (signed(&mut rng), signed(&mut rng));
            let with_finite_power = |x: f64| (x, b * widest_exponent / x.log2());
            match kind {
                0 => (any_bits(double, &mut rng), any_bits(double, &mut rng)),
                1 => (a * 10.0, b * 10.0),
                2 => (a * 100.0, (b * 20.0).round()),
                3 => ((a * 1e4).round() * round_to(double, b), b),
                4 => with_finite_power(any_bits(double, &mut rng).abs()),
                5 => with_finite_power(a.exp2()),
                _ => with_finite_power(1.0 + a * (rng.f64() * -40.0).exp2()),
            }
        }));
    }
    pairs.into_iter().map(|(a, b)| (round_to(double, a), round_to(double, b))).collect()
}

pub fn any_bits(double: bool, rng: &mut Rng) -> f64 {
    if double { f64::from_bits(rng.u64(..)) } else { f32::from_bits(rng.u32(..)).into() }
}

/// Small values, those near each width's limits, and any at all.
pub fn integer(rng: &mut Rng) -> i64 {
    let near = |centre: i64, rng: &mut Rng| centre.wrapping_add(rng.i64(-2..=2));
    match rng.u8(0..4) {
        0 => rng.i64(-9..=9),
        1 => near(1 << [7, 8, 15, 24, 31, 32, 63][rng.usize(0..7)], rng),
        2 => near(-1 << [7, 8, 15, 24, 31, 32, 63][rng.usize(0..7)], rng),
        _ => rng.i64(..) >> rng.u8(0..64),
    }
}

/// The float that is `steps` floats further from zero.
pub fn nudge(double: bool, x: f64, steps: i32) -> f64 {
    if double {
        f64::from_bits(x.to_bits().wrapping_add_signed(steps.into()))
    } else {
        f32::from_bits((x as f32).to_bits().wrapping_add_signed(steps)).into()
    }
}

fn signed(rng: &mut Rng) -> f64 {
    rng.f64() * 2.0 - 1.0
}
