# Between them, these ops use each key of a formula's spec, and each part of a signature.
- op: norm
  doc: Scales each row by its root mean square.
  args:
    x: T[..., n]
    weight: W[n] | None = None
    eps: float = 1e-6
  dtypes:
    W: [float32, float64]
  returns:
    y: T[..., n]
  requires: eps >= 0
  inplace: {y: x}
  formula: |
    rstd = rsqrt(mean(_square(x[i]) for i in range(n)) + eps)
    y[i] = x[i] * rstd * (weight[i] if weight is not None else 1)

- op: _square
  args: {x: "T[...]"}
  returns: {y: "T[...]"}
  formula: y = x * x
  grad_order: 2

- op: halve
  args: {x: "T[...]"}
  returns: {y: "T[...]"}
  formula: y = round(x / 2)
  backward: _straight_through

- op: _straight_through
  args: {x: "T[...]", grad_y: "T[...]"}
  returns: {grad_x: like(x)}
  formula: grad_x += grad_y / 2
  grad_order: 0

- op: pool
  args:
    x: T[rows]
    ids: I[rows]
    count: int
    extra: Literal["max", "none"] = "max"
  returns:
    total: T[count]
    largest: T[count] if extra == "max" else None
  skip_transform: [ids]
  grad_order: 0
  formula: |
    total[ids[r]] += x[r]
    largest[ids[r]] = max(largest[ids[r]], x[r])

- op: decay
  args: {x: "T[..., steps + 1]", rate: float = 0.5}
  returns: {h: "T[..., steps]"}
  grad_order: 0
  unified: false
  formula: h[t] = x[t + 1] + rate * (h[t - 1] if t > 0 else x[0])

- op: quantize
  args:
    x: T[..., (groups, per)]
    per: int
    out_dtype: dtype[Q] = "float16"
    shift: bool = False
  dtypes:
    Q: [float16, float8_e4m3fn]
  returns:
    q: Q[..., (groups, per)]
  grad_order: 0
  formula: |
    top[g] = max(abs(x[g, k]) for k in range(per))
    q[g, k] = round(8 * x[g, k] / top[g]) + (batch_index & 3 if shift else 0)
