//! The gradients that the language fixes where a difference says nothing: ties, zeros, infinities, NaN.

use opsmith_reference::{Array, Data, Value, run};
use opsmith_signature::DType;

use crate::library::Library;

const INF: f64 = f64::INFINITY;
const NAN: f64 = f64::NAN;

fn row(values: &[f64]) -> Array {
    Array::float64(&[values.len()], values.to_vec())
}

/// The gradient of a scalar formula in `x: T[n]`, and its own gradient along `direction`.
fn derivatives(formula: &str, x: &[f64], upstream: f64, direction: &[f64]) -> [Vec<f64>; 2] {
    let library = Library::of_formula(r#"x: "T[n]""#, "T[()]", formula);
    let (mut op, mut args) = (&library.ops[0], vec![Value::from(row(x))]);
    [Array::float64(&[], vec![upstream]), row(direction)].map(|upstream| {
        (op, args) = library.gradient_call(op, &args, &[Some(upstream)]).unwrap();
        run(op, &args).unwrap()[0].as_ref().unwrap().floats().to_vec()
    })
}

#[track_caller]
fn assert_same(actual: &[f64], expected: &[f64]) {
    let same = |(a, e): (&f64, &f64)| {
        a == e || (a.is_nan() && e.is_nan()) || (e.is_finite() && (a - e).abs() <= 1e-14 * e.abs())
    };
    let is_same = actual.len() == expected.len() && actual.iter().zip(expected).all(same);
    assert!(is_same, "{actual:?}, not {expected:?}");
}

#[track_caller]
fn assert_gradient(formula: &str, x: &[f64], expected: &[f64]) {
    assert_same(&derivatives(formula, x, 1.0, x)[0], expected);
}

#[track_caller]
fn assert_curvature(formula: &str, x: &[f64], direction: &[f64], expected: &[f64]) {
    assert_same(&derivatives(formula, x, 1.0, direction)[1], expected);
}

#[test]
fn a_branch_not_taken_adds_nothing() {
    assert_gradient(
        "y = sum(sqrt(x[i]) if x[i] > 0 else x[i] for i in range(n))",
        &[-1.0, -4.0],
        &[1.0; 2],
    );
    let norm = "r = sqrt(sum(x[i] ** 2 for i in range(n)))\ny = r if r > 0.5 else 1";
    assert_gradient(norm, &[3.0, 4.0], &[0.6, 0.8]);
    assert_gradient(norm, &[0.0, 0.0], &[0.0, 0.0]);
    let masked = "p[i] = tanh(x[i]) * x[0]\ny = sum(p[i] for i in range(1, n) if not isnan(x[i]))";
    assert_gradient(masked, &[2.0, NAN, 0.0], &[0.0, 0.0, 2.0]);
    assert_gradient(
        "a = x[0] * 2\ny = sqrt(sum(a * x[i] for i in range(n) if x[i] > 9))",
        &[1.0; 2],
        &[0.0; 2],
    );
}

#[test]
fn a_zero_gradient_beats_any_slope() {
    assert_gradient("y = x[0] * sqrt(x[1])", &[0.0, 0.0], &[0.0, 0.0]);
    let wild = "y = x[0] * x[1] + log(x[2]) + x[2] / x[2] + max(x[0], x[1]) + prod(x[i] for i in range(n))";
    assert_same(&derivatives(wild, &[INF, NAN, 0.0], 0.0, &[0.0; 3])[0], &[0.0; 3]);
}

#[test]
fn a_loser_gets_nothing_of_an_infinite_gradient() {
    assert_gradient("y = sqrt(max(x[0], 0)) + sqrt(clamp(x[1], 0, 1))", &[-1.0, -1.0], &[0.0, 0.0]);
    assert_gradient("y = sqrt(max(x[i] for i in range(n)))", &[-1.0, 0.0], &[0.0, INF]);
}

#[test]
fn ties_share_evenly_and_a_nan_result_gives_nan() {
    for formula in
        ["y = max(x[i] * 1 for i in range(n))", "y = -min(-x[0], -x[1], -x[2])", "y = max(y, x[i])"]
    {
        assert_gradient(formula, &[2.0, 1.0, 2.0], &[0.5, 0.0, 0.5]);
        assert_gradient(formula, &[-INF; 3], &[1.0 / 3.0; 3]);
        assert_gradient(formula, &[2.0, NAN, 1.0], &[NAN; 3]);
    }
    assert_gradient("y = min(x[0], x[1])", &[INF, INF], &[0.5, 0.5]);
    assert_gradient("y = max(x[0], x[1])", &[1.0, NAN], &[NAN, NAN]);
}

#[test]
fn each_element_of_a_scatter_has_its_own_winners() {
    let formula = "low: float[3]
for i in range(n):
    low[i % 2] = min(low[i % 2], x[i] ** 2)
y = low[0] + 10 * low[1]";
    let x = [1.0, 3.0, -1.0, 2.0, 5.0];
    assert_gradient(formula, &x, &[1.0, 0.0, -1.0, 40.0, 0.0]);
    assert_curvature(formula, &x, &[1.0; 5], &[1.0, 0.0, 1.0, 20.0, 0.0]);
    assert_gradient(formula, &[1.0, NAN, 2.0, 2.0], &[2.0, NAN, 0.0, NAN]);
}

#[test]
fn a_cast_has_slope_one_and_passes_on_its_rounded_value() {
    let formula = "y = sum(cast(x[i], float8_e4m3fn) ** 2 for i in range(n))";
    assert_gradient(formula, &[1.1, 1000.0], &[2.25, 896.0]);
    assert_curvature(formula, &[1.1, 1000.0], &[1.0; 2], &[2.0; 2]);
}

#[test]
fn an_impossible_path_has_slope_zero() {
    let paths = [-INF, -INF, 0.0];
    assert_gradient("y = logaddexp(logaddexp(x[0], x[1]), x[2])", &paths, &[0.0, 0.0, 1.0]);
    assert_curvature("y = logaddexp(logaddexp(x[0], x[1]), x[2])", &paths, &[1.0; 3], &[0.0; 3]);
    let total = "y = logsumexp(x[i] for i in range(n))";
    assert_gradient(total, &paths, &[0.0, 0.0, 1.0]);
    assert_gradient(total, &[-INF; 2], &[0.0; 2]);
    assert_curvature(total, &[-INF; 2], &[1.0, 2.0], &[0.0; 2]);
    assert_curvature(total, &[-INF, 0.0, 0.0], &[5.0, 1.0, 0.0], &[0.0, 0.25, -0.25]);
}

#[test]
fn kinks_have_their_stated_slopes() {
    assert_gradient("y = abs(x[0]) + x[1] ** 0 + x[2] ** (n - 3)", &[0.0; 3], &[0.0; 3]);
    assert_gradient("y = x[0] ** x[1]", &[0.0, 0.0], &[0.0, 0.0]);
    assert_gradient("y = x[0] ** x[1]", &[0.0, 2.0], &[0.0, 0.0]);
    assert_gradient("y = x[0] ** x[1]", &[0.0, 1.0], &[1.0, 0.0]);
    let clamp = "y = clamp(x[0], x[1], x[2])";
    assert_gradient(clamp, &[1.0, 1.0, 2.0], &[1.0, 0.0, 0.0]);
    assert_gradient(clamp, &[2.0, 1.0, 2.0], &[1.0, 0.0, 0.0]);
    assert_gradient(clamp, &[0.0, 1.0, 2.0], &[0.0, 1.0, 0.0]);
    assert_gradient(clamp, &[0.0, 3.0, 2.0], &[0.0, 0.0, 1.0]);
}

#[test]
fn a_product_with_zeros_has_both_derivatives() {
    let product = "y = prod(x[i] for i in range(n))";
    let along = [1.0, 10.0, 100.0];
    assert_gradient(product, &[2.0, 0.0, 3.0], &[0.0, 6.0, 0.0]);
    assert_gradient(product, &[0.0, 0.0, 3.0], &[0.0; 3]);
    assert_curvature(product, &[2.0, 0.0, 3.0], &along, &[30.0, 203.0, 20.0]);
    assert_curvature(product, &[0.0, 0.0, 3.0], &along, &[30.0, 3.0, 0.0]);
    assert_curvature(product, &[0.0; 3], &along, &[0.0; 3]);
}

#[test]
fn a_second_derivative_survives_a_zero_first_one() {
    assert_curvature("y = x[0] ** 3", &[2.0], &[1.0], &[12.0]);
    assert_curvature("y = sin(x[0]) ** 2", &[0.0], &[1.0], &[2.0]);
    assert_curvature(
        "s = sin(x[int(x[1])])\ny = s ** 2 if x[1] < n else 0",
        &[0.0; 2],
        &[1.0; 2],
        &[2.0, 0.0],
    );
}

#[test]
fn tails_keep_their_digits() {
    let tiny = (-40.0_f64).exp();
    assert_gradient("y = sigmoid(x[0]) + sigmoid(x[1])", &[40.0, -40.0], &[tiny; 2]);
    assert_gradient("y = tanh(x[0]) + tanh(x[1])", &[20.0, -20.0], &[4.0 * tiny; 2]);
    assert_gradient("y = softplus(x[0]) + expm1(x[1])", &[-40.0; 2], &[tiny; 2]);
    assert_gradient(
        "y = tanh(x[0]) + sigmoid(x[1]) + softplus(x[2])",
        &[INF, -INF, INF],
        &[0.0, 0.0, 1.0],
    );
    assert_gradient(
        "y = logsumexp(x[i] for i in range(n)) + logaddexp(x[0], x[1])",
        &[1e30; 2],
        &[1.0; 2],
    );
    assert_gradient("y = atan2(x[0], x[1])", &[1e-200; 2], &[5e199, -5e199]);
}

#[test]
fn a_window_with_no_limit_does_not_wrap() {
    let formula = "h: float[2, n]
h[t, j] = sum(h[t - 1, k] for k in range(max(j - width, 0), j + 1)) if t > 0 else x[j]
y[j] = h[1, j]";
    let library = Library::of_formula(r#"x: "T[n]", width: int"#, "T[n]", formula);
    let args = [row(&[0.0; 3]).into(), Value::Int(i64::MAX)];
    let (op, args) =
        library.gradient_call(&library.ops[0], &args, &[Some(row(&[1.0; 3]))]).unwrap();
    assert_same(run(op, &args).unwrap()[0].as_ref().unwrap().floats(), &[3.0, 2.0, 1.0]);
}

/// The gradient of an op's first argument.
fn first_gradient(library: &Library, name: &str, args: &[Value], upstream: &[f64]) -> Vec<f64> {
    let op = library.ops.iter().find(|op| op.signature.name == name).unwrap();
    let (op, args) = library.gradient_call(op, args, &[Some(row(upstream))]).unwrap();
    run(op, &args).unwrap()[0].as_ref().unwrap().floats().to_vec()
}

#[test]
fn each_row_follows_its_own_upstream_gradient() {
    let library = Library::new(include_str!("../../../../op-defs/losses.yaml"));
    let logits = Array::float64(&[3, 2], vec![0.0; 6]);
    let targets = Array::new(DType::Int64, &[3], Data::Int(vec![-100, 0, 1]));
    let args = [logits.into(), targets.into(), Value::Int(-100), Value::Float(0.0), Value::None];
    let gradient = first_gradient(&library, "cross_entropy", &args, &[3.0, 1.0, 2.0]);
    assert_same(&gradient, &[0.0, 0.0, -0.5, 0.5, 1.0, -1.0]);
}

#[test]
fn a_stencil_loses_no_update() {
    let formula =
        "y[i] = (x[i - 1] if i > 0 else 0) + 2 * x[i] + 4 * (x[i + 1] if i + 1 < n else 0)";
    let library = Library::of_formula(r#"x: "T[n]""#, "T[n]", formula);
    let gradient = first_gradient(&library, "f", &[row(&[0.0; 5]).into()], &[1.0; 5]);
    assert_same(&gradient, &[3.0, 7.0, 7.0, 7.0, 6.0]);
}

#[test]
fn an_infinite_factor_of_an_empty_sum_adds_nothing() {
    let formula = "a = x[0] * 2\ny = sqrt(sum(a * x[i] for i in range(1, n)))";
    assert_gradient(formula, &[1.0], &[0.0]);
}
