use opsmith_core::ErrorKind::Value;
use opsmith_core::Op;
use opsmith_signature::{DType, MAX_SIZE};

use crate::support::Arg::{self, Absent, Float, Int};
use crate::support::{bind, f32s, op, refused, shape};

/// An op whose one result has the given axes. Its formula is of no interest.
fn shaped(args: &str, axes: &str, requires: &str) -> &'static Op {
    op(&format!(
        "args: {{{args}}}
         returns: {{y: 'T[{axes}]'}}
         requires: [{requires}]
         formula: y[i] = 0"
    ))
}

#[test]
fn batch_axes_broadcast() {
    let op = shaped("a: 'T[..., n]', b: 'T[...]', c: 'T[...]'", "..., n", "");
    assert_eq!(shape(op, &[f32s(&[5]), f32s(&[]), f32s(&[])]), [5]);
    assert_eq!(shape(op, &[f32s(&[3, 1, 5]), f32s(&[4]), f32s(&[2, 1, 1])]), [2, 3, 4, 5]);
    assert_eq!(shape(op, &[f32s(&[1, 5]), f32s(&[0]), f32s(&[2, 1])]), [2, 0, 5]);
    let message = "the batch axes of c, (7, 3), do not broadcast with those of b, (4,)";
    refused(op, &[f32s(&[1, 5]), f32s(&[4]), f32s(&[7, 3])], Value, message);
}

#[test]
fn core_axes_never_broadcast() {
    let op = shaped("x: 'T[..., n]', weight: 'T[n]'", "..., n", "");
    let message = "weight has 512 elements on axis 0, but n is 768 (from x, axis 2)";
    refused(op, &[f32s(&[2, 3, 768]), f32s(&[512])], Value, message);
    let message = "weight has 1 element on axis 0, but n is 8 (from x, axis 0)";
    refused(op, &[f32s(&[8]), f32s(&[1])], Value, message);
}

#[test]
fn ranks_are_checked() {
    let op = shaped("x: 'T[..., 2 * (h + 1)]', boxes: 'T[h, 4]'", "..., h", "");
    let message = "x has shape (), but must have at least 1 axis: [..., 2 * (h + 1)]";
    refused(op, &[f32s(&[]), f32s(&[1, 4])], Value, message);
    let message = "boxes has shape (1, 1, 4), but must have 2 axes: [h, 4]";
    refused(op, &[f32s(&[4]), f32s(&[1, 1, 4])], Value, message);
    let message = "boxes has 3 elements on axis 1, but must have 4";
    refused(op, &[f32s(&[4]), f32s(&[1, 3])], Value, message);
    refused(op, &[f32s(&[1; 33]), f32s(&[1, 4])], Value, "x has 33 axes, but the limit is 32");

    let growing = shaped("x: 'T[...]'", "..., 2", "");
    refused(growing, &[f32s(&[1; 32])], Value, "y would have 33 axes, but the limit is 32");
}

#[test]
fn sizes_are_exact() {
    let op = shaped("x: 'T[2 * h + 4]'", "h", "");
    assert_eq!(shape(op, &[f32s(&[10])]), [3]);
    assert_eq!(shape(op, &[f32s(&[4])]), [0]);
    let message = "x has 7 elements on axis 0, which is not 2 * h + 4 for any whole h";
    refused(op, &[f32s(&[7])], Value, message);
    let message = "x has 2 elements on axis 0, which is 2 * h + 4 only if h is negative";
    refused(op, &[f32s(&[2])], Value, message);
}

#[test]
fn a_zero_factor_leaves_the_size_to_another_axis() {
    let alone = shaped("x: 'T[groups * per]', groups: int", "per", "");
    assert_eq!(shape(alone, &[f32s(&[12]), Int(3)]), [4]);
    let message = "x has 0 elements on axis 0, for groups * per, which leaves per with no single \
                   value, since groups is 0";
    refused(alone, &[f32s(&[0]), Int(0)], Value, message);

    let helped = shaped("x: 'T[groups * per]', groups: int, z: 'T[per + 1]'", "per", "");
    assert_eq!(shape(helped, &[f32s(&[0]), Int(0), f32s(&[6])]), [5]);
    let message = "x has 1 element on axis 0, but groups * per is 0, since groups is 0 and per is \
                   5 (from z, axis 0)";
    refused(helped, &[f32s(&[1]), Int(0), f32s(&[6])], Value, message);
}

#[test]
fn axes_round_down_as_in_python() {
    let quotient = shaped("x: 'T[()]', a: int, b: int", "a // b + 10", "");
    let remainder = shaped("x: 'T[()]', a: int, b: int", "a % b + 10", "");
    for (a, b, expected) in [(7, 2, (3, 1)), (-7, 2, (-4, 1)), (7, -2, (-4, -1)), (-8, -2, (4, 0))]
    {
        let args = [f32s(&[]), Int(a), Int(b)];
        assert_eq!((shape(quotient, &args)[0] - 10, shape(remainder, &args)[0] - 10), expected);
    }
}

#[test]
fn an_impossible_result_is_refused() {
    let op = shaped("x: 'T[...]', a: int, b: int", "..., a * a // b", "");
    for (a, b, problem) in [
        (3, -1, "is negative"),
        (3, 0, "divides by zero"),
        (1 << 32, 1, "overflows"),
        (1 << 25, 1, "is above the limit of 281474976710656"),
    ] {
        let message = format!(
            "y has an axis of length a * a // b, which {problem}, since a is {a} and b is {b}"
        );
        refused(op, &[f32s(&[]), Int(a), Int(b)], Value, &message);
    }
    let message = "y would have shape (1048576, 281474976710656), whose size overflows";
    refused(op, &[f32s(&[1 << 20]), Int(1 << 24), Int(1)], Value, message);
}

#[test]
fn huge_views_are_refused() {
    let op = shaped("a: 'T[..., n]', b: 'T[...]'", "..., 1", "");
    assert_eq!(shape(op, &[f32s(&[MAX_SIZE]), f32s(&[])]), [1]);
    for (a, b) in
        [([1, MAX_SIZE + 1], [1, 1]), ([1 << 40, 1], [1 << 40, 1]), ([1 << 40, 1], [1 << 9, 1])]
    {
        let error = bind(op, &[f32s(&a), f32s(&b)]).unwrap_err();
        assert!(error.to_string().contains("the limit is 281474976710656"), "{error}");
    }
}

#[test]
fn a_condition_is_checked_before_the_axes_that_rely_on_it() {
    let args = "x: 'T[n]', size: int, stride: int";
    let op = shaped(args, "(n - size) // stride + 1", "stride > 0, 0 < size <= n");
    assert_eq!(shape(op, &[f32s(&[10]), Int(4), Int(3)]), [3]);
    refused(op, &[f32s(&[10]), Int(4), Int(0)], Value, "requires stride > 0, but stride is 0");
    let message = "requires 0 < size <= n, but size is 11 and n is 10 (from x, axis 0)";
    refused(op, &[f32s(&[10]), Int(11), Int(1)], Value, message);

    let solved = shaped("x: 'T[groups * per]', groups: int", "per", "groups > 0");
    refused(solved, &[f32s(&[7]), Int(-2)], Value, "requires groups > 0, but groups is -2");
}

#[test]
fn conditions_are_lazy_and_know_floats() {
    let op = shaped("x: 'T[n]', p: 'float | None = None'", "n", "p is None or 0 <= p < n / 2");
    for (p, holds) in
        [(Absent, true), (Float(1.25), true), (Float(1.5), false), (Float(f64::NAN), false)]
    {
        assert_eq!(bind(op, &[f32s(&[3]), p]).is_ok(), holds);
    }
}

#[test]
fn like_results_and_sums_over_the_batch_keep_their_own_shapes() {
    let op = op("args: {x: 'T[..., n]', z: 'T[..., m] | None = None'}
                 returns: {total: 'T[n]', same: like(x), maybe: like(z)}
                 formula: \"total[i] += x[i]\\nsame[i] += x[i]\\nif z is not None:\\n  maybe[j] += z[j]\"");
    let x = Arg::Array(DType::Float16, &[1, 3]);
    let expected =
        [(DType::Float32, vec![3]), (DType::Float16, vec![1, 3]), (DType::Float32, vec![4, 2])];
    assert_eq!(bind(op, &[x, f32s(&[4, 2])]).unwrap().1, expected.map(Some));
    assert_eq!(bind(op, &[x, Absent]).unwrap().1[2], None);
}
