//! Measures each function against `libm` in `f64`. With `--nocapture` it prints the table of
//! `docs/maths.md`.

use opsmith_kernel::real;

use crate::lanes::{Variant, function, round_to, same, variants};
use crate::samples::{pairs, singles};

/// The language promises 8. The rest is a margin for inputs that were not tried.
const ALLOWED_ULP: f64 = 5.0;

macro_rules! measured {
    ($($name:ident($a:ident $(, $b:ident)?) = $reference:expr;)*) => {$(
        #[test]
        fn $name() {
            function!(Tested, |$a, _second| {
                $(let $b = _second;)?
                real::$name($a $(, $b)?)
            });
            let reference = |$a: f64, _second: f64| {
                $(let $b = _second;)?
                $reference
            };
            let inputs = if stringify!($($b)?).is_empty() { singles } else { pairs };
            measure(stringify!($name), &variants::<Tested>(), inputs, reference);
        }
    )*};
}

measured! {
    rsqrt(x) = 1.0 / x.sqrt();
    exp(x) = libm::exp(x);
    expm1(x) = libm::expm1(x);
    log(x) = libm::log(x);
    log2(x) = libm::log2(x);
    log1p(x) = libm::log1p(x);
    sin(x) = libm::sin(x);
    cos(x) = libm::cos(x);
    tan(x) = libm::tan(x);
    tanh(x) = libm::tanh(x);
    atan(x) = libm::atan(x);
    atan2(y, x) = libm::atan2(y, x);
    erf(x) = libm::erf(x);
    erfc(x) = libm::erfc(x);
    sigmoid(x) = libm::exp(if x > 0.0 { 0.0 } else { x }) / (1.0 + libm::exp(-x.abs()));
    softplus(x) = log_add_exp(x, 0.0);
    logaddexp(a, b) = log_add_exp(a, b);
    pow(x, y) = x.powf(y);
}

fn log_add_exp(a: f64, b: f64) -> f64 {
    let gap = if a == b { 0.0 } else { (a - b).abs() };
    a.max(b) + libm::log1p(libm::exp(-gap))
}

fn measure(
    name: &str,
    variants: &[Variant],
    inputs: fn(bool) -> Vec<(f64, f64)>,
    reference: fn(f64, f64) -> f64,
) {
    let mut row = format!("| `{name}` |");
    let mut failures = Vec::new();
    for double in [false, true] {
        let inputs = inputs(double);
        let wanted: Vec<_> = inputs.iter().map(|&(a, b)| reference(a, b)).collect();
        let mut columns = [None; 3];
        for variant in variants.iter().filter(|variant| variant.double == double) {
            let results = variant.evaluate(&inputs);
            let error_at = |k: usize| {
                let (a, b) = inputs[k];
                let least_scale = if name == "logaddexp" { a.max(b).abs().max(1.0) } else { 0.0 };
                error(double, results[k], wanted[k], least_scale)
            };
            let errors = (0..inputs.len()).map(|k| (error_at(k), k));
            let (worst, k) = errors.max_by(|a, b| a.0.total_cmp(&b.0)).unwrap();
            if worst > ALLOWED_ULP {
                let (name, input, got, wanted) = (variant.name, inputs[k], results[k], wanted[k]);
                failures
                    .push(format!("{name} at {input:?}: {got:e}, not {wanted:e} ({worst} ulp)"));
            }
            columns[usize::from(!variant.avx512) + usize::from(!variant.fused)] = Some(worst);
        }
        row.extend(columns.map(|worst| worst.map_or(" - |".into(), |ulp| format!(" {ulp:.1} |"))));
    }
    println!("{row}");
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

/// In ulp. A wrong zero, sign, infinity or NaN is infinitely wrong.
fn error(double: bool, got: f64, wanted: f64, least_scale: f64) -> f64 {
    let (smallest, epsilon) = if double {
        (f64::MIN_POSITIVE, f64::EPSILON)
    } else {
        (f32::MIN_POSITIVE.into(), f32::EPSILON.into())
    };
    if wanted.abs() < smallest && same(got, 0f64.copysign(wanted)) {
        return 0.0;
    }
    let rounded = round_to(double, wanted);
    if !got.is_finite()
        || !rounded.is_finite()
        || ((got == 0.0 || wanted == 0.0) && least_scale == 0.0)
    {
        return if same(got, rounded) { 0.0 } else { f64::INFINITY };
    }
    let scale = wanted.abs().max(least_scale).max(smallest);
    (got - wanted).abs() / (libm::scalbn(1.0, libm::ilogb(scale)) * epsilon)
}
