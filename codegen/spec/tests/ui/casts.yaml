- op: f
  args: {x: "T[n]"}
  returns: {y: "int8[n]"}
  formula: |
    a = cast(x[0])
    b = cast(x[0], dtype=T)
    c = cast(x[0], Q)
    d = cast(x[0], bfloat61)
    e = cast(x[0], bool)
    g = cast(x[0], x[1])
    h = cast(T, x)
    y[i] = cast(x[i], int8)

- op: _rounded
  args: {x: "T[...]"}
  returns: {y: "T[...]"}
  formula: y = cast(2 * x, T)

- op: caller
  args: {x: "T[...]"}
  returns: {y: "T[...]"}
  formula: y = _rounded(x + 1)

- op: to_an_optional_dtype
  dtypes: {Q: [float16, bfloat16]}
  args: {x: "T[...]", through: "dtype[Q] | None = None"}
  returns: {y: "T[...]"}
  formula: |
    guarded = x if through is None else cast(x, through)
    y = guarded + cast(x, through)
