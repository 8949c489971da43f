//! Both derivatives of every op in `specs/` and in the standard library, against finite differences.

use std::fs;
use std::path::Path;

use opsmith_reference::{Array, Value, directional_derivative, explore, run};
use opsmith_spec::model::Op;
use opsmith_spec::print;

use crate::calls::Calls;
use crate::library::{Library, checked};

#[test]
fn standard_ops() {
    check_folder("../../op-defs");
}

#[test]
fn awkward_ops() {
    check_folder("tests/gradient/specs");
}

fn check_folder(folder: &str) {
    let files = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join(folder)).unwrap();
    let paths = files.map(|file| file.unwrap().path()).filter(|path| path.is_file());
    let texts: Vec<String> = paths.map(|path| fs::read_to_string(path).unwrap()).collect();
    let library = Library::new(&texts.join("\n"));
    let wanted = if std::env::var_os("OPSMITH_FULL").is_some() { 400 } else { 30 };
    let ops =
        library.ops.iter().filter(|op| op.signature.is_exported() && op.signature.grad_order > 0);
    for op in ops {
        let first = library.gradient_of(op).expect("a first derivative");
        let second = library.gradient_of(first).expect("a second derivative");
        let printed = [first, second].map(|op| checked(&print::op(op)).remove(0));
        let compared = (0..wanted * 30).filter(|seed| check_call(&library, op, &printed, *seed));
        let count = compared.take(wanted as usize).count();
        assert_eq!(count, wanted as usize, "too few calls of {} have a slope", op.signature.name);
    }
}

/// Whether the call was valid, and had a slope other than zero to compare.
fn check_call(library: &Library, op: &Op, printed: &[Op; 2], seed: u64) -> bool {
    let mut calls = Calls::new(seed);
    let Some(mut args) = calls.arguments(&op.signature) else { return false };
    let Ok(mut returns) = run(op, &args) else { return false };
    let (mut op, mut has_slope) = (op, false);
    for printed in printed {
        let upstream = calls.upstream(&returns);
        let (gradient, gradient_args) = library.gradient_call(op, &args, &upstream).unwrap();
        let context = || format!("seed {seed}, {gradient_args:?}\n{}", print::op(gradient));
        let outcome = explore(gradient, &gradient_args, u64::MAX).unwrap();
        assert!(outcome.observed.faults.is_empty(), "{:?}, {}", outcome.observed, context());
        let again = run(printed, &gradient_args).unwrap();
        assert_eq!(values(&again), values(&outcome.returns), "printing changed {}", context());
        let inputs = &op.signature.gradient.as_ref().unwrap().returns;
        for (arg, found) in inputs.iter().zip(&outcome.returns) {
            assert_eq!(found.is_none(), args[arg.0] == Value::None, "{}", context());
            let Some(found) = found else { continue };
            let direction = calls.floats(found.len());
            let slope = directional_derivative(op, &args, &upstream, *arg, &direction).unwrap();
            let Some(expected) = slope else { continue };
            let actual: f64 = found.floats().iter().zip(&direction).map(|(g, d)| g * d).sum();
            // A difference cannot see zero times infinity.
            if !actual.is_finite() && explore(op, &args, u64::MAX).unwrap().observed.singular {
                continue;
            }
            let rounding = 1e-11 * found.floats().iter().map(|g| g.abs()).sum::<f64>().max(1.0);
            let is_close = (actual - expected.value).abs() <= expected.error + rounding;
            assert!(is_close, "{arg:?}: {actual}, not {expected:?}, {}", context());
            has_slope |= actual != 0.0;
        }
        (op, args, returns) = (gradient, gradient_args, outcome.returns);
    }
    has_slope
}

/// The elements as text, in which NaN equals NaN and the sign of zero does not count.
fn values(returns: &[Option<Array>]) -> String {
    let elements = |array: &Array| array.floats().iter().map(|x| x + 0.0).collect::<Vec<_>>();
    format!("{:?}", returns.iter().map(|array| array.as_ref().map(elements)).collect::<Vec<_>>())
}
