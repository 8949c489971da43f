use opsmith_core::ErrorKind::{Type, Value};
use opsmith_core::{Number, Op};
use opsmith_signature::DType::{self, *};

use crate::support::Arg::{self, Absent, Weak};
use crate::support::{bind, call, op, refused, results};

const TWO: Arg = Weak(Number::Int(2));
const HALF: Arg = Weak(Number::Float(0.5));

fn of(dtype: DType) -> Arg<'static> {
    Arg::Array(dtype, &[])
}

fn add(a: &str, b: &str, result: &str, extra: &str) -> &'static Op {
    op(&format!(
        "args: {{a: '{a}[...]', b: '{b}[...]'}}
         returns: {{y: '{result}[...]'}}
         formula: y = a + b
         {extra}"
    ))
}

/// The compute type, and the first result's dtype.
#[track_caller]
fn dtypes(op: &Op, args: &[Arg]) -> (DType, DType) {
    let (compute, mut results) = bind(op, args).unwrap();
    (compute, results.remove(0).unwrap().0)
}

#[test]
fn a_type_variable_promotes_as_in_pytorch() {
    let floats = add("T", "T", "T", "");
    let integers = add("I", "I", "I", "dtypes: {I: [int8, uint8, int16, int32, int64]}");
    for (op, a, b, expected) in [
        (floats, Float16, BFloat16, (Float32, Float32)),
        (floats, BFloat16, BFloat16, (Float32, BFloat16)),
        (floats, BFloat16, Float32, (Float32, Float32)),
        (floats, Float16, Float64, (Float64, Float64)),
        (floats, Int64, Float16, (Float32, Float16)),
        (floats, Bool, BFloat16, (Float32, BFloat16)),
        (integers, Int8, UInt8, (Float32, Int16)),
        (integers, Bool, UInt8, (Float32, UInt8)),
        (integers, UInt8, Int32, (Float32, Int32)),
    ] {
        assert_eq!(dtypes(op, &[of(a), of(b)]), expected);
        assert_eq!(dtypes(op, &[of(b), of(a)]), expected);
    }
}

#[test]
fn the_promoted_dtype_must_be_one_of_the_variables() {
    let op = add("T", "T", "T", "dtypes: {T: [float16, bfloat16]}");
    let allowed = "but T must be float16 or bfloat16";
    let mixed = format!("a is float16 and b is bfloat16, which promote to float32, {allowed}");
    refused(op, &[of(Float16), of(BFloat16)], Type, &mixed);
    refused(op, &[of(Int32), HALF], Type, &format!("a is int32, {allowed}"));
}

#[test]
fn a_fixed_dtype_takes_what_widens_without_loss() {
    let table: [(DType, &[DType]); 7] = [
        (Bool, &[Bool]),
        (Int8, &[Bool, Int8]),
        (UInt8, &[Bool, UInt8]),
        (Int32, &[Bool, Int8, UInt8, Int16, Int32]),
        (BFloat16, &[Bool, Int8, UInt8, BFloat16, Float8E4M3Fn, Float8E5M2]),
        (
            Float32,
            &[Bool, Int8, UInt8, Int16, Float16, BFloat16, Float32, Float8E4M3Fn, Float8E5M2],
        ),
        (
            Float64,
            &[
                Bool,
                Int8,
                UInt8,
                Int16,
                Int32,
                Float16,
                BFloat16,
                Float32,
                Float64,
                Float8E4M3Fn,
                Float8E5M2,
            ],
        ),
    ];
    for (fixed, expected) in table {
        let op = add(fixed.name(), "T", "T", "");
        let accepted = DType::ALL.into_iter().filter(|&dtype| bind(op, &[of(dtype), HALF]).is_ok());
        assert_eq!(accepted.collect::<Vec<_>>(), expected, "{fixed:?}");
    }
    let message = "a is float64, but must be float32, or a dtype that widens to it without loss";
    refused(add("float32", "T", "T", ""), &[of(Float64), HALF], Type, message);
}

#[test]
fn any_float64_tensor_widens_the_compute_type() {
    let narrow = [of(Float32), of(Float16)];
    assert_eq!(dtypes(add("T", "T", "float", ""), &narrow), (Float32, Float32));
    assert_eq!(dtypes(add("T", "T", "float64", ""), &narrow), (Float64, Float64));
    assert_eq!(dtypes(add("float64", "T", "T", ""), &narrow), (Float64, Float16));
    assert_eq!(
        dtypes(add("float", "T", "float", ""), &[of(Float64), of(Float16)]),
        (Float64, Float64)
    );

    let optional = op("args: {a: 'T[()]', b: 'float64[()] | None = None'}
                       returns: {y: 'T[()]'}
                       formula: y = a if b is None else b");
    assert_eq!(dtypes(optional, &[of(Float32), Absent]), (Float32, Float32));
}

#[test]
fn numbers_take_no_part_in_promotion() {
    assert_eq!(dtypes(add("T", "T", "T", ""), &[of(Float16), HALF]), (Float32, Float16));
    assert_eq!(dtypes(add("T", "T", "T", ""), &[TWO, TWO]), (Float64, Float64));
    assert_eq!(dtypes(add("I", "I", "I", ""), &[of(Int32), TWO]).1, Int32);
    assert_eq!(dtypes(add("I", "I", "I", ""), &[TWO, TWO]).1, Int64);
    let no_float64 = add("T", "T", "T", "dtypes: {T: [bfloat16, float32]}");
    assert_eq!(dtypes(no_float64, &[HALF, HALF]), (Float32, BFloat16));
}

#[test]
fn a_number_must_fit_an_integer_tensor() {
    let op = add("uint8", "I", "I", "");
    refused(op, &[TWO, HALF], Type, "b must hold integers, not the float 0.5");
    refused(op, &[Weak(Number::Int(-1)), TWO], Value, "a holds -1, which does not fit in uint8");
    let huge = Weak(Number::HugeInt(1e30));
    refused(op, &[TWO, huge], Value, "b holds 1e30, which does not fit in int64");
    refused(add("bool", "I", "I", ""), &[TWO, TWO], Type, "a must hold bools, not numbers");
}

#[test]
fn skip_transform_forbids_a_cast() {
    let op = add("T", "T", "T", "skip_transform: [a]");
    assert_eq!(dtypes(op, &[of(Float32), of(Float16)]).1, Float32);
    let message = "a is float16, but must be float32, since skip_transform forbids a cast";
    refused(op, &[of(Float16), of(Float32)], Type, message);
}

#[test]
fn a_gradient_call_inherits_its_compute_type_and_skips_unwanted_results() {
    let op = op("args: {a: 'T[...]', b: 'T[...]'}
                 returns: {grad_a: like(a), grad_b: like(b)}
                 formula: \"grad_a += b\\ngrad_b += a\"");
    let mut call = call(op, &[Arg::Array(BFloat16, &[4, 1]), Arg::Array(Int8, &[3])]).unwrap();
    let bound = call.bind_gradient(Float64, &[true, false]).unwrap();
    assert_eq!(bound.compute(), Float64);
    assert_eq!(results(&bound), [Some((BFloat16, vec![4, 1])), None]);
}

#[test]
fn each_argument_must_be_of_its_kind() {
    let op = op(r#"args: {x: 'T[...]', mode: 'Literal["a", "b"]', by: 'float | None = None'}
                   returns: {y: 'T[...]'}
                   formula: y = x"#);
    let mode = Arg::Text("b");
    assert!(bind(op, &[HALF, mode, Absent]).is_ok());
    refused(op, &[Absent, mode, Absent], Type, "x must be a tensor, not None");
    refused(op, &[HALF, Arg::Text("c"), Absent], Value, r#"mode must be "a" or "b", not "c""#);
    refused(op, &[HALF, mode, of(Float32)], Type, "by must be a float or None, not a tensor");
    refused(op, &[HALF], Type, "takes 3 arguments, but got 1");
}
