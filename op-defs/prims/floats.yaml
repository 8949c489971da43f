# The elementwise nodes of a graph on floats, under NumPy's names.

- op: negative
  args: {x: "T[...]"}
  returns: {y: "T[...]"}
  dtypes: &floats {T: [float32, float64, float16]}
  grad_order: 0
  formula: y = -x

- op: absolute
  args: {x: "T[...]"}
  returns: {y: "T[...]"}
  dtypes: *floats
  grad_order: 0
  formula: y = abs(x)

- op: sign
  args: {x: "T[...]"}
  returns: {y: "T[...]"}
  dtypes: *floats
  grad_order: 0
  formula: y = sign(x)

- op: sqrt
  args: {x: "T[...]"}
  returns: {y: "T[...]"}
  dtypes: *floats
  grad_order: 0
  formula: y = sqrt(x)

- op: exp
  args: {x: "T[...]"}
  returns: {y: "T[...]"}
  dtypes: *floats
  grad_order: 0
  formula: |
    # `exp` alone gives 0 where NumPy gives a subnormal number. The factor is exp(-64).
    tiny = x < -80
    y = exp(x + 64 if tiny else x) * (1.603810890548638e-28 if tiny else 1)

- op: expm1
  args: {x: "T[...]"}
  returns: {y: "T[...]"}
  dtypes: *floats
  grad_order: 0
  formula: y = expm1(x)

- op: log
  args: {x: "T[...]"}
  returns: {y: "T[...]"}
  dtypes: *floats
  grad_order: 0
  formula: y = log(x)

- op: log2
  args: {x: "T[...]"}
  returns: {y: "T[...]"}
  dtypes: *floats
  grad_order: 0
  formula: y = log2(x)

- op: log1p
  args: {x: "T[...]"}
  returns: {y: "T[...]"}
  dtypes: *floats
  grad_order: 0
  formula: y = log1p(x)

- op: sin
  args: {x: "T[...]"}
  returns: {y: "T[...]"}
  dtypes: *floats
  grad_order: 0
  formula: y = sin(x)

- op: cos
  args: {x: "T[...]"}
  returns: {y: "T[...]"}
  dtypes: *floats
  grad_order: 0
  formula: y = cos(x)

- op: tan
  args: {x: "T[...]"}
  returns: {y: "T[...]"}
  dtypes: *floats
  grad_order: 0
  formula: y = tan(x)

- op: tanh
  args: {x: "T[...]"}
  returns: {y: "T[...]"}
  dtypes: *floats
  grad_order: 0
  formula: y = tanh(x)

- op: arctan
  args: {x: "T[...]"}
  returns: {y: "T[...]"}
  dtypes: *floats
  grad_order: 0
  formula: y = atan(x)

- op: floor
  args: {x: "T[...]"}
  returns: {y: "T[...]"}
  dtypes: *floats
  grad_order: 0
  formula: y = floor(x)

- op: ceil
  args: {x: "T[...]"}
  returns: {y: "T[...]"}
  dtypes: *floats
  grad_order: 0
  formula: y = ceil(x)

- op: rint
  args: {x: "T[...]"}
  returns: {y: "T[...]"}
  dtypes: *floats
  grad_order: 0
  formula: y = round(x)

- op: trunc
  args: {x: "T[...]"}
  returns: {y: "T[...]"}
  dtypes: *floats
  grad_order: 0
  formula: y = ceil(x) if x < 0 else floor(x)

- op: add
  args: {a: "T[...]", b: "T[...]"}
  returns: {y: "T[...]"}
  dtypes: *floats
  grad_order: 0
  formula: y = a + b

- op: subtract
  args: {a: "T[...]", b: "T[...]"}
  returns: {y: "T[...]"}
  dtypes: *floats
  grad_order: 0
  formula: y = a - b

- op: multiply
  args: {a: "T[...]", b: "T[...]"}
  returns: {y: "T[...]"}
  dtypes: *floats
  grad_order: 0
  formula: y = a * b

- op: divide
  args: {a: "T[...]", b: "T[...]"}
  returns: {y: "T[...]"}
  dtypes: *floats
  grad_order: 0
  formula: y = a / b

- op: floor_divide
  args: {a: "T[...]", b: "T[...]"}
  returns: {y: "T[...]"}
  dtypes: *floats
  grad_order: 0
  formula: y = a // b

- op: remainder
  args: {a: "T[...]", b: "T[...]"}
  returns: {y: "T[...]"}
  dtypes: *floats
  grad_order: 0
  formula: y = a % b

- op: power
  args: {a: "T[...]", b: "T[...]"}
  returns: {y: "T[...]"}
  dtypes: *floats
  grad_order: 0
  formula: y = a ** b

- op: minimum
  args: {a: "T[...]", b: "T[...]"}
  returns: {y: "T[...]"}
  dtypes: *floats
  grad_order: 0
  formula: y = min(a, b)

- op: maximum
  args: {a: "T[...]", b: "T[...]"}
  returns: {y: "T[...]"}
  dtypes: *floats
  grad_order: 0
  formula: y = max(a, b)

- op: arctan2
  args: {a: "T[...]", b: "T[...]"}
  returns: {y: "T[...]"}
  dtypes: *floats
  grad_order: 0
  formula: y = atan2(a, b)

- op: logaddexp
  args: {a: "T[...]", b: "T[...]"}
  returns: {y: "T[...]"}
  dtypes: *floats
  grad_order: 0
  formula: y = logaddexp(a, b)

- op: less
  args: {a: "T[...]", b: "T[...]"}
  returns: {y: "bool[...]"}
  dtypes: *floats
  grad_order: 0
  formula: y = a < b

- op: less_equal
  args: {a: "T[...]", b: "T[...]"}
  returns: {y: "bool[...]"}
  dtypes: *floats
  grad_order: 0
  formula: y = a <= b

- op: equal
  args: {a: "T[...]", b: "T[...]"}
  returns: {y: "bool[...]"}
  dtypes: *floats
  grad_order: 0
  formula: y = a == b

- op: not_equal
  args: {a: "T[...]", b: "T[...]"}
  returns: {y: "bool[...]"}
  dtypes: *floats
  grad_order: 0
  formula: y = a != b

- op: isnan
  args: {x: "T[...]"}
  returns: {y: "bool[...]"}
  dtypes: *floats
  grad_order: 0
  formula: y = isnan(x)

- op: isinf
  args: {x: "T[...]"}
  returns: {y: "bool[...]"}
  dtypes: *floats
  grad_order: 0
  formula: y = isinf(x)

- op: isfinite
  args: {x: "T[...]"}
  returns: {y: "bool[...]"}
  dtypes: *floats
  grad_order: 0
  formula: y = abs(x) < inf

- op: where
  args: {c: "bool[...]", a: "T[...]", b: "T[...]"}
  returns: {y: "T[...]"}
  dtypes: *floats
  grad_order: 0
  formula: y = a if c else b
