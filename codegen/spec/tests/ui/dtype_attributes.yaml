- op: types
  dtypes:
    Q: [float8_e4m3fn, float8_e5m2]
    R: [int8, uint8]
  args:
    x: T[n]
    small: fp8[n]
    bare: dtype
    fixed: dtype[float32]
    unknown: dtype[P]
    two: dtype[Q, R]
    of_a_tensor: dtype[T]
    first: dtype[Q]
    second: dtype[Q]
    outside: dtype[R] = "int16"
  returns:
    y: Q[n]
    kind: dtype[Q]
  kernel: {cpu: rust}

- op: reads
  dtypes:
    Q: [float8_e4m3fn, float8_e5m2]
  args: {x: "T[n]", out_dtype: "dtype[Q]"}
  returns: {y: "Q[n]", z: "T[out_dtype]"}
  formula: |
    a = out_dtype + 1
    b = out_dtype == "int8"
    y[i] = x[i]
