# The further forms that change how an op is called.

- op: center
  dtypes: {T: [float32, float64]}
  args: {x: "T[..., n]", shift: "T[..., n]", moves: bool, top: int = 0}
  returns:
    y: T[..., n]
    moved: T[..., n] if moves else None
    head: T[..., top] if top > 0 else None
  requires: top <= n
  inplace: {y: x, moved: shift}
  formula: |
    y[i] = x[i] - shift[i]
    moved[i] = 2 * shift[i]
    head[i] = x[i] ** 2

- op: maybe
  dtypes: {T: [float32]}
  args: {x: "T[...]", scale: "float | None = None"}
  returns: {y: "T[...] if scale is not None else None"}
  formula: y = x * scale

- op: convert
  dtypes:
    S: [float32, float64, float8_e4m3fn, float8_e5m2]
    Q: [float32, bfloat16, float8_e4m3fn, float8_e5m2]
  args: {x: "S[...]", to: "dtype[Q] = float32"}
  returns: {y: "Q[...]"}
  formula: y = x

- op: rounded_square
  dtypes: {T: [float32], Q: [bfloat16, float16, float8_e5m2]}
  args: {x: "T[...]", through: "dtype[Q]"}
  returns: {y: "T[...]"}
  grad_order: 2
  formula: y = cast(x, through) ** 2

- op: noise
  args: {counter: "int64[...]", seed: int}
  returns: {u: "float64[...]"}
  formula: u = uniform(seed, counter)

- op: numbered
  dtypes: {T: [float64]}
  args: {x: "T[..., n]", weight: "T[n]"}
  returns: {y: "T[..., n]"}
  formula: y[i] = x[i] * weight[i] * batch_index
