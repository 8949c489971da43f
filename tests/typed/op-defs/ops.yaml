# Most are hand-written, since those compile fastest. The typed functions are the same for both kinds.
- op: shift
  args:
    x: T[..., n]
    bias: T[n] | None = None
    mode: Literal["add", "take away"] = "add"
    scale: float = 0.5
  returns:
    y: T[..., n]
    total: float[...]
  inplace: {y: x}
  kernel: {cpu: rust}
  backward: _shift_backward

- op: _shift_backward
  args:
    x: T[..., n]
    bias: T[n] | None
    mode: Literal["add", "take away"]
    scale: float
    grad_y: T[..., n]
    grad_total: float[...] | None
  returns: {grad_x: like(x), grad_bias: like(bias)}
  kernel: {cpu: rust}

- op: gather
  dtypes: {T: [float32]}
  args: {table: "T[n]", ids: "I[...]"}
  returns: {out: "T[...]"}
  formula: out = table[ids]

- op: grow
  args: {x: "T[...]"}
  returns: {y: "T[...]"}
  kernel: {cpu: csrc/grow.cc}
  backward: _grow_backward

- op: _grow_backward
  args: {x: "T[...]", y: "T[...]", grad_y: "T[...]"}
  returns: {grad_x: like(x)}
  kernel: {cpu: rust}

- op: positives
  args: {x: "T[n]", most: "int | None = None"}
  returns: {values: "T[k <= n]", is_positive: "bool[n]"}
  kernel: {cpu: rust}

- op: narrow
  dtypes: {Q: [float8_e4m3fn, float8_e5m2]}
  args: {x: "float32[(pairs, 2)]", sum: "float32[pairs] | None", to: "dtype[Q] = float8_e5m2"}
  returns:
    q: Q[(pairs, 2)]
    new_sum: float32[pairs] if sum is not None else None
  inplace: {new_sum: sum}
  kernel: {cpu: rust}

# It has a second kernel for short rows, in a module of its own.
- op: energy
  dtypes: {T: [float32]}
  args: {x: "T[..., n]"}
  returns: {total: "T[...]"}
  formula: total = sum(x[i] ** 2 for i in range(n))
  grad_order: 0
