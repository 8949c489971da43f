//! What the checked op holds that its printed form does not show.

mod support;

use opsmith_signature::{ArgId, GradientSource, ReturnId};
use opsmith_spec::model::{Definition, Direction, Expr, ExprKind, LocalId, Op, Tensor};
use opsmith_spec::print;
use support::canonical::canonical;
use support::{checked, source};

fn op(args: &str, returns: &str, formula: &str) -> Op {
    checked(&source(&format!(
        "op: f\nargs: {{{args}}}\nreturns: {{{returns}}}\nformula: {formula}"
    )))
    .remove(0)
}

fn plan(args: &str) -> Vec<String> {
    let signature = op(args, "y: 'T[()]'", "y += 0").signature;
    let steps = signature.solve.iter().map(|step| {
        let [scale, offset] = [&step.scale, &step.offset].map(|rule| print::rule(&signature, rule));
        let (arg, size) = (&signature.args[step.arg.0].name, &signature.sizes[step.size.0]);
        format!("{arg}.{} = ({scale}) * {size} + ({offset})", step.axis)
    });
    steps.collect()
}

#[test]
fn sizes_come_from_the_first_linear_axis() {
    assert_eq!(plan("x: 'T[..., 3, 2 * (h + 1)]', w: 'T[h]'"), ["x.1 = (2) * h + (2)"]);
    assert_eq!(plan("x: 'T[k - n]', k: int"), ["x.0 = (-1) * n + (k)"]);
    assert_eq!(
        plan("x: 'T[n // 2 + m]', w: 'T[n]'"),
        ["w.0 = (1) * n + (0)", "x.0 = (1) * m + (n // 2)"]
    );
}

#[test]
fn a_scale_that_may_be_zero_is_the_last_resort() {
    assert_eq!(
        plan("x: 'T[g * p]', a: 'T[g]', b: 'T[p]'"),
        ["a.0 = (1) * g + (0)", "b.0 = (1) * p + (0)"]
    );
    assert_eq!(plan("x: 'T[g * p]', g: int"), ["x.0 = (g) * p + (0)"]);
}

#[test]
fn each_optional_argument_fixes_what_the_required_ones_leave() {
    assert_eq!(
        plan("a: 'T[n, m] | None', b: 'T[m + n] | None', x: 'T[n]'"),
        ["x.0 = (1) * n + (0)", "a.1 = (1) * m + (0)", "b.0 = (1) * m + (n)"]
    );
}

#[test]
fn only_the_first_differing_subscript_gets_a_direction() {
    let formula = "y[a, b, c] = y[a + 1, 0, c - 1] + y[a, b, c - 2]";
    let op = op("x: 'T[n]'", "y: 'T[n, n, n]'", formula);
    let Definition::Recurrence { directions, .. } = &op.formula.unwrap().locals[0].definition
    else {
        panic!()
    };
    assert_eq!(directions, &[Some(Direction::Descending), None, Some(Direction::Ascending)]);
}

#[test]
fn a_scatter_stands_after_all_that_it_reads() {
    let formula = op("x: 'T[n]'", "y: 'T[()]'", "y += x[i]; t = x[0]; y += t").formula.unwrap();
    let [t, y] = &formula.locals[..] else { panic!() };
    let Definition::Scatter { updates, .. } = &y.definition else { panic!() };
    assert_eq!((t.returned, y.returned), (None, Some(ReturnId(0))));
    assert!(matches!(*updates[1].value.kind, ExprKind::Read(Tensor::Local(LocalId(0)), _)));
}

#[test]
fn a_backward_op_is_linked_by_name() {
    let ops = checked(&source(include_str!("pass/backward.yaml")));
    let gradient = ops[0].signature.gradient.clone().unwrap();
    let (arg, y) = (|at| GradientSource::Arg(ArgId(at)), ReturnId(0));
    assert_eq!(gradient.op, "_solve_grad");
    assert_eq!(
        gradient.args,
        [GradientSource::Upstream(y), arg(3), GradientSource::Return(y), arg(0), arg(1)]
    );
    assert_eq!(gradient.returns, [ArgId(1), ArgId(0)]);
}

#[test]
fn an_inlined_argument_is_named_and_shared() {
    let ops = checked(&source(
        "- {op: square, args: &a {x: 'T[...]'}, returns: &r {y: 'T[...]'}, formula: y = x * x}\n\
         - {op: f, args: *a, returns: *r, formula: y = square(x + 1)}",
    ));
    let Definition::Assign { value, .. } = &ops[1].formula.as_ref().unwrap().locals[0].definition
    else {
        panic!()
    };
    let is_named = |expr: &Expr| matches!(*expr.kind, ExprKind::Named(..));
    let [left, right] = value.children()[0].children()[..] else { panic!() };
    assert!(is_named(value) && is_named(left) && std::sync::Arc::ptr_eq(&left.kind, &right.kind));
}

#[test]
fn names_that_clash_are_printed_apart() {
    let formula =
        "a[i, j] = x[i] * sum(x[k] for k in range(j)) * x[j]; b = a[0, 0] + inf; y += a[i, j] * b";
    let original = op("x: 'T[n]'", "y: 'T[()]'", formula);
    for name in ["x", "n", "y", "inf", "if", "", "t"] {
        let mut renamed = original.clone();
        let formula = renamed.formula.as_mut().unwrap();
        formula.index_names.fill(name.to_owned());
        formula.locals.iter_mut().for_each(|local| local.name = name.to_owned());
        let text = print::op(&renamed);
        assert_eq!(canonical(&checked(&source(&text))[0]), canonical(&original), "{text}");
    }
}

#[test]
fn floats_print_to_the_same_bits() {
    for value in [0.1 + 0.2, -0.0, 1e16, 5e-324, f64::MAX, f64::NEG_INFINITY] {
        let original = op("", "y: 'T[()]'", &format!("y = {value:e}"));
        let formula = checked(&source(&print::op(&original))).remove(0).formula.unwrap();
        let Definition::Assign { value: read, .. } = &formula.locals[0].definition else {
            panic!()
        };
        assert!(matches!(*read.kind, ExprKind::Float(it) if it.to_bits() == f64::to_bits(value)));
    }
}

#[test]
fn a_callees_axes_are_spelt_as_the_equal_ones_before_them() {
    let ops = checked(&source(
        r#"
- op: f
  args: {x: "T[n]"}
  returns: {y: "T[()]"}
  formula: y = sum(_square(x[j]) for j in range(1, 3))
- op: _square
  args: {x: "T[...]"}
  returns: {y: "T[...]"}
  formula: "h: float[2]; h[t] = x * (h[t - 1] if t > 0 else 1); y = h[1]"
"#,
    ));
    let f = ops.iter().find(|op| op.signature.name == "f").expect("it is defined");
    assert_eq!(canonical(&checked(&source(&print::op(f)))[0]), canonical(f));
}
