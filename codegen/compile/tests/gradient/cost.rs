//! A gradient does work in proportion to its op, and is about as long.

use opsmith_reference::{Array, Data, Value, explore};
use opsmith_signature::{DType, SizeId};
use opsmith_spec::model::{Definition, Expr, ExprKind, Local, Op, Prim};
use opsmith_spec::print;

use crate::library::{Library, checked};

/// How many expression nodes the first and second derivatives evaluate, for `x` of length `n`.
fn steps(library: &Library, n: usize) -> [u64; 2] {
    let row = || Array::float64(&[n], (0..n).map(|i| (i as f64).sin()).collect());
    let (mut op, mut args) = (&library.ops[0], vec![Value::from(row())]);
    [(); 2].map(|()| {
        (op, args) = library.gradient_call(op, &args, &[Some(row())]).unwrap();
        // The interpreter also counts each element of a local, though a lazy one need not be stored.
        let is_lazy_matrix = |local: &&Local| {
            matches!(local.definition, Definition::Assign { .. })
                && local.shape.iter().filter(|axis| matches!(*axis.kind, ExprKind::Size(_))).count()
                    == 2
        };
        let matrices = op.formula.as_ref().unwrap().locals.iter().filter(is_lazy_matrix).count();
        explore(op, &args, u64::MAX).unwrap().observed.steps - (matrices * n * n) as u64
    })
}

#[test]
fn a_linear_op_has_linear_gradients() {
    let formulas = [
        "y[i] = exp(x[i]) / sum(exp(x[j]) for j in range(n))",
        "t = prod(x[i] + 1 for i in range(n)) + max(x[i] for i in range(n))\ny[i] = t * x[i]",
        "s[i, j] = x[i] * x[j]\ny[i] = sum(sin(s[i, j]) for j in range(max(i - 3, 0), i + 1))",
        "s[i, j] = x[i] * x[j]\ny[i] = s[i, i] * s[i, int(abs(x[i]) * 9)]",
        "e[i] = exp(x[i])\ny[i] = sum(e[i + k] ** 2 for k in range(3) if i + k < n)",
        "h: float[3, n]\nh[t, j] = x[j] if t == 0 else h[t - 1, (j + 1) % n] * h[t - 1, j // 2]\ny[i] = h[2, i]",
        "h: float[3, n]\nh[t, j] = x[j] if t == 0 else sin(h[t - 1, j % 4])\ny[i] = h[2, i]",
        "h: float[3, n]\nh[t, j] = x[j] if t == 0 else h[t - 1, max(j - 1, 0)] * h[t - 1, 0]\ny[i] = h[2, i]",
        "h: float[3, n]\nh[t, j] = x[j] if t == 0 else sum(sin(h[t - 1, k]) for k in range(max(j - 2, 0), j + 1))\ny[i] = h[2, i]",
        "top: float[n]\nat[i] = int(abs(x[i]) * (n - 1))\ntop[at[i]] = max(top[at[i]], x[i])\ny[i] = exp(x[i] - top[at[i]])",
        "y[i] = x[i] + sum(x[k] * y[i - k] for k in range(1, min(4, i + 1))) / 4",
        "y[i] = x[i] + sum(x[i - k] * y[k] for k in range(max(i - 3, 0), i)) / 4",
        "y[i] = x[i] + sum(sin(y[k - 1]) for k in range(i + 2, min(i + 5, n + 1)))",
        "for t in range(n):\n    a[t] = x[t] * (y[t - 1] if t > 0 else 1)\n    y[t] = tanh(a[t])",
        "y[i] = sum(u * u for k in range(3) for at in [i + k] if at < n for u in [sin(x[at])])",
    ];
    for formula in formulas {
        let library = Library::of_formula(r#"x: "T[n]""#, "T[n]", formula);
        for (small, large) in steps(&library, 40).into_iter().zip(steps(&library, 160)) {
            assert!(large < 5 * small, "{small} then {large} steps for\n{formula}");
        }
    }
}

#[test]
fn pairwise_ops_scatter_into_their_returns_only() {
    let library = Library::new(concat!(
        include_str!("../../../../op-defs/points.yaml"),
        include_str!("../../../../op-defs/vision.yaml")
    ));
    for name in ["_gaussian_sum_grad", "_box_iou_grad"] {
        let op = library.ops.iter().find(|op| op.signature.name == name).unwrap();
        for local in &op.formula.as_ref().unwrap().locals {
            let is_scatter = matches!(local.definition, Definition::Scatter { .. });
            assert_eq!(is_scatter, local.returned.is_some(), "{} of {name}", local.name);
        }
    }
}

#[test]
fn dropout_draws_its_mask_again() {
    let formula = "keep: bool[n]\n\
                   keep[i] = uniform(seed, batch_index * n + i) >= p\n\
                   y[i] = x[i] / (1 - p) if keep[i] else 0";
    let library =
        Library::of_formula(r#"x: "T[..., n]", p: float, seed: int"#, "T[..., n]", formula);
    let gradient = &library.ops[1];
    let args: Vec<_> = gradient.signature.args.iter().map(|arg| arg.name.as_str()).collect();
    assert_eq!(args, ["x", "p", "seed", "grad_y"]);
    assert!(gradient.signature.reads_batch_index);
    for local in &gradient.formula.as_ref().unwrap().locals {
        let is_lazy = matches!(local.definition, Definition::Assign { .. });
        assert!(is_lazy || local.returned.is_some(), "{} is stored", local.name);
    }
}

#[test]
fn groups_are_summed_where_they_could_be_scattered() {
    let library = Library::new(include_str!("specs/groups.yaml"));
    for name in ["_upsampled_grad", "_grouped_scale_grad"] {
        let op = library.ops.iter().find(|op| op.signature.name == name).unwrap();
        for local in &op.formula.as_ref().unwrap().locals {
            let Definition::Scatter { updates, .. } = &local.definition else { continue };
            assert!(local.returned.is_some(), "{} of {name}", local.name);
            let divides = |at: &Expr| matches!(*at.kind, ExprKind::Apply(Prim::FloorDiv, _));
            assert!(!updates.iter().flat_map(|update| &update.subscripts).any(divides), "{name}");
        }
    }
}

#[test]
fn long_and_deep_formulas_give_gradients_in_proportion() {
    let deep =
        |depth: usize| format!("y[i] = {}x[i]{}", "sin(x[i] * ".repeat(depth), ")".repeat(depth));
    let long = |count: usize| {
        let step = |k| format!("v{}[i] = v{k}[i] * v{k}[max(i - 1, 0)] + v{k}[0]\n", k + 1);
        format!("v0[i] = x[i]\n{}y[i] = v{count}[i]", (0..count).map(step).collect::<String>())
    };
    let printed_length = |formula: String| {
        let library = Library::of_formula(r#"x: "T[n]""#, "T[n]", &formula);
        let texts = library.ops[1..].iter().map(|op: &Op| print::op(op));
        texts.inspect(|text| drop(checked(text))).map(|text| text.len()).sum::<usize>()
    };
    for formula in [&deep as &dyn Fn(usize) -> String, &long] {
        let (small, large) = (printed_length(formula(15)), printed_length(formula(60)));
        assert!(large < 6 * small, "{small} then {large} bytes for\n{}", formula(2));
    }
}

const TABLE_ARGS: &str = r#"w: "T[v, n]", q: "I[..., n]""#;

/// How many expression nodes both derivatives evaluate, for two bags of 3 ids and `v` rows of 3.
fn lookup_steps(library: &Library, v: usize) -> [u64; 2] {
    let floats = |shape: &[usize]| {
        Array::float64(shape, (0..shape.iter().product()).map(|i| (i as f64).sin()).collect())
    };
    let ids = Array::new(DType::Int64, &[2, 3], Data::Int(vec![0, 5, 2, 2, 7, 1]));
    let (mut op, mut args) = (&library.ops[0], vec![floats(&[v, 3]).into(), ids.into()]);
    [[2, 3], [v, 3]].map(|shape| {
        (op, args) = library.gradient_call(op, &args, &[Some(floats(&shape))]).unwrap();
        let length = |axis: &Expr| match *axis.kind {
            ExprKind::Size(SizeId(0)) => v,
            _ => 3,
        };
        // The interpreter counts these elements for each bag, though a kernel need not touch them.
        let locals = op.formula.as_ref().unwrap().locals.iter().filter(|local| {
            local.returned.is_some() || matches!(local.definition, Definition::Assign { .. })
        });
        let elements = locals.map(|local| local.shape.iter().map(length).product::<usize>());
        explore(op, &args, u64::MAX).unwrap().observed.steps - 2 * elements.sum::<usize>() as u64
    })
}

#[test]
fn a_batched_lookup_costs_the_same_in_any_table() {
    let formulas = [
        "s[r] = rsqrt(sum(w[r, j] ** 2 for j in range(n)))\ny[j] = sum(w[q[a], j] * s[q[a]] for a in range(n))",
        "e[r, j] = tanh(w[r, j])\ny[j] = sum(e[q[a], j] for a in range(n) if q[a] >= 0)",
        "e[r, j] = tanh(w[r, j])\nf[r, k] = e[r, k] / sum(exp(e[r, j]) for j in range(n))\ny[j] = f[q[j], j] * f[q[0], j]",
        "e[r] = exp(w[r, 0])\nat[a] = q[a] + 1\ny[a] = sum(e[at[a] + t] for t in range(2))",
    ];
    for formula in formulas {
        let library = Library::of_formula(TABLE_ARGS, "T[..., n]", formula);
        assert_eq!(lookup_steps(&library, 10), lookup_steps(&library, 100), "{formula}");
    }
}

#[test]
fn layers_of_lookups_give_gradients_in_proportion() {
    let layers = [
        "sin(PREVIOUS[r]) * PREVIOUS[r] + PREVIOUS[r]",
        "PREVIOUS[(2 * r) % v] * PREVIOUS[(3 * r + 1) % v]",
        "sin(PREVIOUS[(r * r + r) % v])",
        "sin(sum(PREVIOUS[(r + t) % v] for t in range(3)))",
    ];
    for layer in layers {
        let cost = |count: usize| {
            let step =
                |k| format!("e{}[r] = {}\n", k + 1, layer.replace("PREVIOUS", &format!("e{k}")));
            let steps: String = (0..count).map(step).collect();
            let formula = format!("e0[r] = w[r, 0]\n{steps}y[a] = e{count}[q[a]]");
            let declared: String = (0..=count).map(|k| format!("e{k}: float[v]\n")).collect();
            let library = Library::of_formula(TABLE_ARGS, "T[..., n]", &(declared + &formula));
            let length = library.ops[1..].iter().map(|op| print::op(op).len() as u64).sum();
            [length, lookup_steps(&library, 10)[1]]
        };
        for (small, large) in cost(8).into_iter().zip(cost(24)) {
            assert!(large < 5 * small, "{small} then {large} for layers of {layer}");
        }
    }
}
