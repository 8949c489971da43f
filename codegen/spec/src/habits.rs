//! What other libraries call things, for hints.

use opsmith_signature::DType;

/// How to write what NumPy, PyTorch or Python call `name`.
pub fn equivalent(name: &str) -> Option<&'static str> {
    Some(match name {
        "pow" | "power" | "square" => "write a power with `**`",
        "exp2" => "write `2.0 ** x`",
        "ln" => "the natural logarithm is `log`",
        "log10" => "write `log(x) / log(10)`",
        "where" | "select" => "write `a if condition else b`",
        "relu" => "write `max(x, 0)`",
        "silu" | "swish" => "write `x * sigmoid(x)`",
        "gelu" => "write `0.5 * x * (1 + erf(x / sqrt(2)))`",
        "softmax" => "write `exp(x[i] - logsumexp(x[j] for j in range(n)))`",
        "dot" | "matmul" | "einsum" => {
            "write the contraction out: `sum(a[i, k] * b[k, j] for k in range(n))`"
        }
        "maximum" | "fmax" => "write `max(a, b)`",
        "minimum" | "fmin" => "write `min(a, b)`",
        "clip" => "write `clamp(x, low, high)`",
        "arctan" => "write `atan(x)`",
        "arctan2" => "write `atan2(y, x)`",
        "sinh" | "cosh" => "write it with `exp` or `expm1`",
        "asin" | "acos" => "write it with `atan2` and `sqrt`",
        "detach" => "write `stop_gradient(x)`",
        "bool" => "compare the value, as in `x != 0`",
        "isfinite" => "write `abs(x) < inf`",
        "T" | "to" | "astype" | "float16" | "bfloat16" | "float32" | "float64" => {
            "to round to a dtype, write `cast(x, T)`; to make an int a float, write `float(x)`"
        }
        "rand" | "random" => "write `uniform(seed, counter)`",
        "len" => "use the size's name from the argument's type",
        "range" => "a `range` goes after `for ... in`",
        _ => return None,
    })
}

/// Our name for the dtype that other libraries call `name`.
pub fn usual_dtype(name: &str) -> Option<&'static str> {
    let bare = name.rsplit('.').next()?.to_lowercase();
    Some(match bare.as_str() {
        "f16" | "fp16" | "half" => "float16",
        "bf16" => "bfloat16",
        "f32" | "fp32" | "single" | "float" => "float32",
        "f64" | "fp64" | "double" => "float64",
        "fp8" | "float8" | "float8_e4m3" | "e4m3" => "float8_e4m3fn",
        "e5m2" => "float8_e5m2",
        "i8" => "int8",
        "u8" | "byte" => "uint8",
        "i16" | "short" => "int16",
        "i32" => "int32",
        "i64" | "long" | "int" => "int64",
        "tensor" | "array" | "ndarray" => "T",
        other => DType::from_name(other)?.name(),
    })
}
