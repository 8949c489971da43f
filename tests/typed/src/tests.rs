use opsmith::call::{ErrorKind, Result};
use opsmith::prelude::*;

use crate::names;
use crate::ops::{self, shift::Mode};

fn refusal<T>(outcome: Result<T>) -> (ErrorKind, String) {
    let error = outcome.err().expect("the call fails");
    (error.kind(), error.to_string())
}

#[test]
fn optional_arguments_literals_and_defaults_reach_the_kernel() -> Result<()> {
    let (x, bias) = (array![[1.0f32, 2.0], [3.0, 4.0]], array![2.0, 4.0]);
    let results = ops::shift(&x, Some(bias.view()), ops::shift::MODE, ops::shift::SCALE)?;
    assert_eq!(results.y, array![[2.0, 4.0], [4.0, 6.0]].into_dyn());
    assert_eq!(results.total, array![6.0f32, 10.0].into_dyn());
    let by_variant = ops::shift(&x, Some(bias.view()), Mode::TakeAway, 1.0)?;
    assert_eq!(by_variant.y, (&x - &bias).into_dyn());
    assert_eq!(ops::shift(&x, Some(bias.view()), "take away", 1.0)?, by_variant);
    assert_eq!(ops::shift(&x, None, Mode::Add, 1.0)?.y, x.into_dyn());
    Ok(())
}

#[test]
fn each_dtype_gives_its_own_and_float_is_the_compute_type() -> Result<()> {
    let halves = ops::shift([1.5, 2.0].map(bf16::from_f32), None, Mode::Add, 0.0)?;
    let (y, total): (ArrayD<bf16>, ArrayD<f32>) = (halves.y, halves.total);
    assert_eq!((y[0], total[[]]), (bf16::from_f32(1.5), 3.5));
    let total: ArrayD<f64> = ops::shift([1.0, 1e-12], None, Mode::Add, 0.0)?.total;
    assert_eq!(total[[]], 1.0 + 1e-12);

    fn generic<T: Float>(x: T) -> Result<T> {
        Ok(ops::grow(opsmith::ndarray::aview0(&x))?[[]])
    }
    assert_eq!((generic(f16::ZERO)?, generic(0.0f64)?), (f16::ONE, 1.0));
    Ok(())
}

#[test]
fn a_dtype_attribute_is_a_type_parameter_and_a_pair_may_be_absent() -> Result<()> {
    let x = array![1.1f32, 1000.0];
    let results = ops::narrow::<f8e4m3fn>(&x, None)?;
    assert_eq!((results.q.mapv(f8e4m3fn::to_f32), results.new_sum), (array![1.125, 448.0], None));

    let mut sum = array![1.0];
    let q: Array1<f8e5m2> = ops::narrow_(&x, Some(sum.view_mut()))?;
    assert_eq!((q.mapv(f8e5m2::to_f32), sum), (array![1.0, 1024.0], array![1002.1]));
    assert_eq!(ops::narrow_::<f8e5m2>(&x, None)?, q);
    Ok(())
}

#[test]
fn a_formula_runs_on_many_short_rows() -> Result<()> {
    let x = Array2::from_shape_fn((100, 3), |(row, column)| (row + column) as f32);
    assert_eq!(ops::energy(&x)?, (&x * &x).sum_axis(Axis(1)).into_dyn());
    Ok(())
}

#[test]
fn views_may_have_any_strides() -> Result<()> {
    let table = array![10.0f32, 20.0, 30.0, 40.0];
    let ids = array![[0, 1, 2], [3, 2, 1]];
    let row = ids.row(0);
    let views = [
        ids.t(),
        ids.slice(s![..;-1, ..;2]),
        row.broadcast((4, 3)).unwrap(),
        ids.slice(s![..0, ..]),
    ];
    for ids in views {
        let expected = ids.mapv(|id: i32| table[3 - id as usize]).into_dyn();
        assert_eq!(ops::gather(table.slice(s![..;-1]), ids)?, expected);
    }
    // A result has dynamic dimensions, and can still be passed for `T[n]`.
    assert_eq!(ops::gather(ops::gather(&table, vec![3, 0])?, 0i64)?[[]], 40.0);
    Ok(())
}

#[test]
fn threads_share_a_large_call() -> Result<()> {
    opsmith::call::set_num_threads(3)?;
    assert_eq!(opsmith::call::num_threads()?, 3);
    let (table, ids) = ([0.0f32, 1.0, 2.0], Array1::from_shape_fn(300_000, |at| at as i64 % 3));
    let expected = ids.mapv(|id| id as f32).into_dyn();
    std::thread::scope(|scope| {
        for _ in 0..2 {
            scope.spawn(|| assert_eq!(ops::gather(table, &ids).unwrap(), expected));
        }
    });
    assert_eq!(refusal(opsmith::call::set_num_threads(0)).0, ErrorKind::Value);
    Ok(())
}

#[test]
fn the_in_place_function_writes_through_a_view() -> Result<()> {
    let (mut x, bias) = (array![[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]], array![10.0, 20.0]);
    let total = ops::shift_(x.slice_mut(s![.., ..;-2]), Some(bias.view()), Mode::Add, 1.0)?;
    assert_eq!(x, array![[21.0, 2.0, 13.0], [24.0, 5.0, 16.0]]);
    assert_eq!(total, array![34.0, 40.0].into_dyn());

    let before = x.clone();
    assert_eq!(refusal(ops::shift_(&mut x, Some(bias.view()), Mode::Add, 1.0)).0, ErrorKind::Value);
    assert_eq!(x, before);
    Ok(())
}

#[test]
fn a_found_size_cuts_its_result() -> Result<()> {
    let found = ops::positives([-1.0f32, 2.0, 0.0, 3.0], None)?;
    assert_eq!(found.values, array![2.0, 3.0]);
    assert_eq!(found.is_positive, array![false, true, false, true]);
    assert_eq!(ops::positives([-1.0], Some(0))?.values.len(), 0);
    Ok(())
}

#[test]
fn gradients_have_their_arguments_shapes() -> Result<()> {
    let table = ops::gather::gradient([0.0f32; 3], [2, 0, 2], [1.0, 2.0, 4.0])?.table;
    assert_eq!(table, array![2.0, 0.0, 5.0]);
    // This one's backward op reads the result.
    assert_eq!(
        ops::grow::gradient([0.0, 1.0], [3.0, 2.0])?.x,
        array![3.0, 2.0 * 1f64.exp()].into_dyn()
    );

    let (x, bias, grad_total) =
        (Array2::<f32>::zeros((2, 3)), Array1::zeros(3), array![1.0, 2.0].into_dyn());
    let gradients = ops::shift::gradient(
        &x,
        Some(bias.view()),
        Mode::TakeAway,
        2.0,
        None,
        Some(grad_total.view()),
    )?;
    assert_eq!(gradients.x, array![[1.0, 1.0, 1.0], [2.0, 2.0, 2.0]].into_dyn());
    assert_eq!(gradients.bias, Some(array![-6.0, -6.0, -6.0]));
    assert_eq!(ops::shift::gradient(&x, None, Mode::Add, 2.0, None, None)?.bias, None);
    Ok(())
}

#[test]
fn every_error_is_returned_and_names_the_op() {
    let table = array![1.0f32, 2.0];
    let refusals = [
        (refusal(ops::gather(&table, 2)), ErrorKind::Index, "gather: index 2 is out of range"),
        (refusal(ops::gather(ArrayD::zeros(vec![2, 2]), 0)), ErrorKind::Value, "gather: table"),
        (refusal(ops::shift(&table, None, "minus", 1.0)), ErrorKind::Value, "shift: mode must be"),
        (refusal(ops::grow::gradient(&table, 1.0)), ErrorKind::Value, "grow: grad_y has shape []"),
        (refusal(ops::positives(&table, Some(1))), ErrorKind::Runtime, "positives: there are 2"),
        (
            refusal(ops::positives([f32::NAN], None)),
            ErrorKind::Runtime,
            "positives: the kernel panicked",
        ),
    ];
    for ((kind, message), expected, start) in refusals {
        assert!(kind == expected && message.starts_with(start), "{kind:?}: {message}");
    }
}

#[test]
fn names_that_rust_has_a_use_for_are_escaped() {
    use names::r#type::Gen;
    assert_eq!(
        [Gen::Is, Gen::Is1, Gen::AB_, Gen::None, Gen::Self_].map(Gen::as_str),
        ["", "1", "a-b", "None", "Self"]
    );
    assert_eq!((names::r#type::GEN, names::r#type::CAFÉ), (Some(Gen::Is1), f64::NEG_INFINITY));
    let outcome = names::r#type([1f32], [1i8], [1f64], [1f64], 0, 0.0, None);
    assert!(refusal(outcome).1.starts_with("type: "));
    assert!(refusal(names::f64_(true)).1.starts_with("f64: "));
}
