//! The interpreter judges everything else, so it is judged by answers worked out from the language's rules.

use opsmith_reference::{Array, Data, Error, Fault, Value, explore, numeric_gradient, run};
use opsmith_signature::{ArgId, DType};
use opsmith_spec::model::Op;
use opsmith_spec::{Source, check, render};

const INF: f64 = f64::INFINITY;

/// An op from its arguments and returns, each separated by `;`, and its formula.
fn op(args: &str, returns: &str, formula: &str) -> Op {
    let (args, returns) = (args.replace("; ", "\n  "), returns.replace("; ", "\n  "));
    let formula = formula.replace("; ", "\n  ");
    let text = format!("op: f\nargs:\n  {args}\nreturns:\n  {returns}\nformula: |\n  {formula}\n");
    let sources = [Source { path: "f.yaml".into(), text }];
    check(&sources)
        .unwrap_or_else(|errors| panic!("{}", render(&errors, &sources, false)))
        .remove(0)
}

fn floats(values: &[f64]) -> Value {
    Array::float64(&[values.len()], values.to_vec()).into()
}

fn ints(values: &[i64]) -> Value {
    Array::int64(&[values.len()], values.to_vec()).into()
}

fn first(op: &Op, args: &[Value]) -> Array {
    run(op, args).unwrap().remove(0).unwrap()
}

fn int_row(formula: &str, x: &[i64]) -> Result<Vec<i64>, Error> {
    let results = run(&op("x: int64[n]", "y: int64[n]", formula), &[ints(x)])?;
    Ok(results[0].as_ref().unwrap().ints().to_vec())
}

/// Reduces `x` to a float, as text, so that NaN equals itself.
fn reduced(expression: &str, x: &[f64]) -> String {
    let op = op("x: T[n]", "y: T[()]", &format!("y = 1.0 * {expression}"));
    first(&op, &[floats(x)]).floats()[0].to_string()
}

#[test]
fn batches_broadcast_and_sums_add_over_them() {
    let op = op(
        "a: T[..., n]; b: T[..., n]",
        "y: T[..., n]; total: T[()]; back: like(b)",
        "y[i] = a[i] * b[i]; total += y[i]; back[i] += a[i]",
    );
    let a = Array::float64(&[2, 1, 1], vec![1.0, 2.0]);
    let b = Array::float64(&[3, 1], vec![1.0, 10.0, 100.0]);
    let results: Vec<_> = run(&op, &[a.into(), b.into()]).unwrap().into_iter().flatten().collect();
    assert_eq!(results[0].shape, [2, 3, 1]);
    assert_eq!(results[0].floats(), [1.0, 10.0, 100.0, 2.0, 20.0, 200.0]);
    assert_eq!(results[1].floats(), [333.0]);
    assert_eq!((&results[2].shape[..], results[2].floats()), (&[3, 1][..], &[3.0; 3][..]));
}

#[test]
fn sizes_are_solved_and_checked() {
    let op = op("x: T[2 * h + 1]", "y: T[h]", "y[i] = x[h + i]");
    assert_eq!(first(&op, &[floats(&[1.0, 2.0, 3.0, 4.0, 5.0])]).floats(), [3.0, 4.0]);
    assert!(matches!(run(&op, &[floats(&[1.0, 2.0])]), Err(Error::Call(_))));
}

#[test]
fn locals_are_lazy_but_scatters_are_whole() {
    let outside = |tensor: &str| Fault::Index { tensor: tensor.into(), axis: 0, value: 7, size: 2 };
    let gather = "v[i] = x[x[i]]; y[i] = v[i] if x[i] < LIMIT else -1";
    assert_eq!(int_row(&gather.replace("LIMIT", "n"), &[1, 7]), Ok(vec![7, -1]));
    assert_eq!(int_row(&gather.replace("LIMIT", "9"), &[1, 7]), Err(Error::Fault(outside("x"))));
    let unread = "v: int[n]; v[x[i]] += 1; y[i] = x[i]";
    assert_eq!(int_row(unread, &[1, 7]), Err(Error::Fault(outside("v"))));
}

#[test]
fn integers_wrap_round_down_and_saturate() {
    assert_eq!(int_row("y[i] = x[i] // -2", &[7, -7]), Ok(vec![-4, 3]));
    assert_eq!(int_row("y[i] = x[i] % -2", &[7, -6]), Ok(vec![-1, 0]));
    assert_eq!(int_row("y[i] = x[i] // -1", &[i64::MIN]), Ok(vec![i64::MIN]));
    assert_eq!(int_row("y[i] = 2 ** x[i]", &[0, 63, 64]), Ok(vec![1, i64::MIN, 0]));
    assert_eq!(int_row("y[i] = 2 ** x[i]", &[-3]), Err(Error::Fault(Fault::NegativeExponent(-3))));
    assert_eq!(int_row("y[i] = 1 % x[i]", &[0]), Err(Error::Fault(Fault::ZeroDivision)));
    let narrow = op("x: T[n]", "y: int8[n]", "y[i] = int(x[i])");
    assert_eq!(
        first(&narrow, &[floats(&[-1.9, 300.0, -INF, f64::NAN])]).ints(),
        [-1, 127, -128, 0]
    );
}

#[test]
fn reductions_handle_no_terms_and_nan() {
    let names = ["sum", "prod", "max", "min", "mean", "logsumexp", "argmax", "argmin"];
    let all =
        |x: &[f64]| names.map(|name| reduced(&format!("{name}(x[i] for i in range(1, n))"), x));
    assert_eq!(all(&[5.0]), ["0", "1", "-inf", "inf", "NaN", "-inf", "-1", "-1"]);
    let nan = ["NaN", "NaN", "NaN", "NaN", "NaN", "NaN", "2", "2"];
    assert_eq!(all(&[5.0, 1.0, f64::NAN, f64::NAN]), nan);
    assert_eq!(all(&[5.0, -INF, -INF]), ["-inf", "inf", "-inf", "-inf", "-inf", "-inf", "1", "1"]);
    assert_eq!(reduced("mean(x[i] for i in range(n) if x[i] > 0)", &[1.0, -9.0, 2.0]), "1.5");
    assert_eq!(reduced("sum(chain(x[i], inf) for i in range(n))", &[0.0]), "0");
}

#[test]
fn recurrences_run_in_their_direction() {
    let formula = "y[i] = x[i] + (10 * y[i + 1] if i < n - 1 else 0)";
    assert_eq!(int_row(formula, &[1, 2, 3]), Ok(vec![321, 32, 3]));
}

#[test]
fn bounds_cover_float32_and_give_up_only_at_close_calls() {
    let op = op("x: T[n]", "y: T[n]", "y[i] = x[i] * 0.1 + 1 if x[i] * 0.1 < 0.3 else 0");
    let x = Array::new(DType::Float32, &[3], Data::Float(vec![1.5, 3.0, 4.0]));
    let outcome = explore(&op, &[x.into()], u64::MAX).unwrap();
    let y = outcome.returns[0].as_ref().unwrap();
    let distance = (f64::from(1.5f32 * 0.1 + 1.0) - y.floats()[0]).abs();
    assert!(0.0 < distance && distance <= y.error[0] && y.error[0] < 2e-7);
    assert_eq!(y.error[1..], [INF, 0.0]);
}

#[test]
fn differences_follow_the_rules_at_kinks() {
    let formula =
        "y = max(x[0], x[1]) + abs(x[2]) + clamp(x[3], 0, 1) + x[4] * stop_gradient(x[4])";
    let op = op("x: T[5]", "y: T[()]", formula);
    let (args, upstream) = ([floats(&[2.0, 2.0, 0.0, 1.0, 3.0])], Array::float64(&[], vec![1.0]));
    let slopes = numeric_gradient(&op, &args, &[Some(upstream)], ArgId(0)).unwrap();
    for (slope, expected) in slopes.into_iter().zip([0.5, 0.5, 0.0, 1.0, 3.0]) {
        let slope = slope.unwrap();
        assert!((slope.value - expected).abs() <= slope.error && slope.error < 1e-8, "{slope:?}");
    }
}
