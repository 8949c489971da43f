//! The interpreter judges everything else, so it is judged by answers worked out from the language's rules.

use opsmith_reference::{
    Array, Data, Error, Fault, Value, explore, numeric_gradient, round_to, run,
};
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
fn a_joint_runs_its_statements_in_turn() {
    let formula = "for t in range(n):; \
        \x20   a[t] = x[t] + (y[t - 1] if t > 0 else 0); \
        \x20   y[t] = 10 * a[t]";
    assert_eq!(int_row(formula, &[1, 2, 3]), Ok(vec![10, 120, 1230]));
    let down = formula.replace("range(n)", "reversed(range(n))");
    let down = down.replace("t - 1] if t > 0", "t + 1] if t < n - 1");
    assert_eq!(int_row(&down, &[1, 2, 3]), Ok(vec![3210, 320, 30]));
}

#[test]
fn a_recurrence_reads_itself_at_a_reductions_index() {
    assert_eq!(int_row("y[i] = x[i] + sum(y[k] for k in range(i))", &[1; 4]), Ok(vec![1, 2, 4, 8]));
    let down = "y[i] = x[i] + sum(y[k - 1] for k in range(i + 2, n + 1))";
    assert_eq!(int_row(down, &[1; 4]), Ok(vec![8, 4, 2, 1]));
}

#[test]
fn a_scattered_extreme_starts_from_no_terms() {
    let last = "y[x[r]] = max(y[x[r]], r)";
    assert_eq!(int_row(last, &[2, 0, 2]), Ok(vec![1, i64::MIN, 2]));
    let op = op("x: T[n]; at: I[n]", "y: T[3]", "y[at[r]] = min(y[at[r]], x[r])");
    let y = first(&op, &[floats(&[4.0, f64::NAN, 3.0, 1.0]), ints(&[0, 2, 0, 2])]);
    assert_eq!(format!("{:?}", y.floats()), "[3.0, inf, NaN]");
}

#[test]
fn a_named_value_is_lazy() {
    let formula = "y[i] = sum(v * v if x[k] < n else 0 for k in range(i + 1) for v in [x[x[k]]])";
    assert_eq!(int_row(formula, &[1, 7]), Ok(vec![49, 49]));
}

#[test]
fn a_grouped_axis_is_row_major_in_its_parts() {
    let op = op("x: T[(a, 2)]", "y: T[(2, a)]", "y[j, i] = x[i, j]");
    let y = first(&op, &[floats(&[0.0, 1.0, 2.0, 3.0, 4.0, 5.0])]);
    assert_eq!((&y.shape[..], y.floats()), (&[6][..], &[0.0, 2.0, 4.0, 1.0, 3.0, 5.0][..]));
    assert!(matches!(run(&op, &[floats(&[0.0; 3])]), Err(Error::Call(_))));
}

#[test]
fn a_return_that_is_none_raises_nothing() {
    let op = op("x: I[n]; flag: bool", "y: I[n] if flag else None", "y[i] = x[x[i]]");
    assert_eq!(run(&op, &[ints(&[7]), Value::Bool(false)]), Ok(vec![None]));
    assert!(matches!(run(&op, &[ints(&[7]), Value::Bool(true)]), Err(Error::Fault(_))));
}

#[test]
fn a_long_shift_leaves_only_the_sign() {
    let counts = [0, 2, 63, 64, -1];
    assert_eq!(int_row("y[i] = 5 << x[i]", &counts), Ok(vec![5, 20, i64::MIN, 0, 0]));
    assert_eq!(int_row("y[i] = 5 >> x[i]", &counts), Ok(vec![5, 1, 0, 0, 0]));
    assert_eq!(int_row("y[i] = -5 >> x[i]", &counts), Ok(vec![-5, -2, -1, -1, -1]));
    assert_eq!(int_row("y[i] = ~x[i] & 12 | x[i] ^ 1", &[6, -1]), Ok(vec![15, -2]));
}

#[test]
fn uniform_gives_the_published_words_across_a_batch() {
    let op = op("x: T[..., n]", "y: T[..., n]", "y[i] = uniform(0, batch_index * n + i)");
    let words: [u32; 4] = [0x6627_e8d5, 0xe169_c58d, 0xbc57_ac4c, 0x9b00_dbd8];
    let expected = words.map(|word| f64::from(word >> 8) / 16_777_216.0);
    for shape in [&[4][..], &[2, 2], &[2, 2, 1]] {
        assert_eq!(first(&op, &[Array::float64(shape, vec![0.0; 4]).into()]).floats(), expected);
    }
}

#[test]
fn every_8_bit_float_is_kept_and_ties_go_to_the_even_code() {
    // With the bits of the fraction, the bias, and the last finite code.
    let formats = [(DType::Float8E4M3Fn, 3, 7, 0x7e), (DType::Float8E5M2, 2, 15, 0x7b)];
    for ((dtype, bits, bias, last), largest) in formats.into_iter().zip([448.0, 57344.0]) {
        let value = |code: i32| {
            let (exponent, fraction) = (code >> bits, code % (1 << bits));
            let whole = fraction + (i32::from(exponent > 0) << bits);
            f64::from(whole) * 2f64.powi(exponent.max(1) - bias - bits)
        };
        for (code, sign) in (0..last).flat_map(|code| [(code, 1.0), (code, -1.0)]) {
            let (low, high) = (value(code), value(code + 1));
            let middle = (low + high) / 2.0;
            let rounded = [low, middle.next_down(), middle, middle.next_up(), high];
            let expected = [low, low, value(code + code % 2), high, high];
            assert_eq!(rounded.map(|x| round_to(dtype, sign * x)), expected.map(|x| sign * x));
        }
        assert_eq!([value(last), round_to(dtype, 1e9), -round_to(dtype, -INF)], [largest; 3]);
        assert!(round_to(dtype, f64::NAN).is_nan());
    }
}

#[test]
fn a_cast_rounds_once_to_the_nearest() {
    let cast = |dtype: &str, x: &[f64]| {
        let op = op("x: T[n]", "y: T[n]", &format!("y[i] = cast(x[i], {dtype})"));
        first(&op, &[floats(x)]).floats().to_vec()
    };
    // By way of float32, the second would be a tie too.
    let (tie, above) = (1.0 + 1.0 / 256.0, 1.0 + 1.0 / 256.0 + 1e-12);
    assert_eq!(cast("bfloat16", &[tie, above]), [1.0, 1.0 + 1.0 / 128.0]);
    assert_eq!(cast("float16", &[65519.0, 65520.0]), [65504.0, INF]);
    assert_eq!(cast("int8", &[2.5, -3.5, 300.0, f64::NAN]), [2.0, -4.0, 127.0, 0.0]);
    assert_eq!(int_row("y[i] = cast(x[i], uint8)", &[-1, 256]), Ok(vec![0, 255]));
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
