# Scalars

- op: axpy
  args: {x: "T[...]", y: "T[...]", a: float = 2.0}
  returns: {out: "T[...]"}
  formula: out = a * x + y
  kernel: {cpu: rust, cuda: csrc/kernels.cu}

- op: cube_root
  doc: Newton's method, with a formula as its derivative.
  args: {x: "T[...]", steps: int = 60}
  returns: {root: "T[...]"}
  kernel: {cpu: rust}
  backward: _cube_root_grad

- op: _cube_root_grad
  args: {x: "T[...]", root: "T[...]", grad_root: "T[...]"}
  returns: {grad_x: like(x)}
  formula: grad_x += grad_root / (3 * root * root)

- op: divide
  args: {a: "I[...]", b: "I[...]"}
  returns: {quotient: "I[...]", remainder: "I[...]", is_exact: "bool[...]"}
  kernel: {cpu: rust, cuda: csrc/kernels.cu}

- op: pick
  args:
    x: T[...]
    keep: bool[...] | None = None
    other: float | None = None
    negate: bool = False
    mode: Literal["plain", "squäre\"d"] = "plain"
  returns: {y: "T[...]"}
  kernel: {cpu: rust, cuda: csrc/kernels.cu}

- op: widths
  doc: The bytes of the type that the kernel has for each argument.
  dtypes: {W: [float32, bfloat16]}
  args: {x: "T[...]", w: "W[...]", ids: "I[...]"}
  returns: {of_x: "int64[...]", of_w: "int64[...]", of_ids: "int64[...]"}
  kernel: {cpu: rust}

- op: half_step
  args: {x: "T[...]"}
  returns: {y: "T[...]", width: "uint8[...]"}
  kernel: {cpu: rust}

- op: half_square
  dtypes: &halves {T: [float16, bfloat16]}
  args: {x: "T[...]"}
  returns: {y: "T[...]"}
  kernel: {cpu: rust}
  backward: _half_square_grad

- op: _half_square_grad
  dtypes: *halves
  args: {x: "T[...]", grad_y: "T[...]"}
  returns: {grad_x: like(x)}
  kernel: {cpu: rust}

# Rows

- op: scale_rows
  args: {x: "T[..., n]", w: "T[..., n]", bias: "T[n] | None = None"}
  returns: {y: "T[..., n]"}
  kernel: {cpu: rust, cuda: csrc/kernels.cu}
  backward: _scale_rows_grad

- op: _scale_rows_grad
  args: {x: "T[..., n]", w: "T[..., n]", bias: "T[n] | None", grad_y: "T[..., n]"}
  returns: {grad_x: like(x), grad_w: like(w), grad_bias: like(bias)}
  kernel: {cpu: rust, cuda: csrc/kernels.cu}

- op: transpose
  args: {x: "T[..., rows, columns]"}
  returns: {y: "T[..., columns, rows]"}
  kernel: {cpu: rust}

- op: totals
  args: {x: "T[..., n]"}
  returns: {of_row: "float[...]", of_column: "T[n]", positives: "int32[()]"}
  kernel: {cpu: rust, cuda: csrc/kernels.cu}

- op: product
  args: {a: "T[...]", b: "T[...]"}
  returns: {y: "T[...]"}
  kernel: {cpu: rust, cuda: csrc/kernels.cu}
  backward: _product_grad

- op: _product_grad
  args: {a: "T[...]", b: "T[...]", grad_y: "T[...]"}
  returns: {grad_a: like(a), grad_b: like(b)}
  kernel: {cpu: rust, cuda: csrc/kernels.cu}

- op: untouched_result
  args: {x: "T[..., n]"}
  returns: {y: "T[..., n]", z: "T[...]"}
  kernel: {cpu: rust, cuda: csrc/kernels.cu}

- op: type
  args: {fn: "T[..., σ]", self: int}
  returns: {impl: "T[...]"}
  kernel: {cpu: rust}

# Sizes from data

- op: above
  args: {x: "T[n]", threshold: float}
  returns: {values: "T[k <= n]", places: "int64[k]"}
  kernel: {cpu: rust, cuda: csrc/kernels.cu}
  backward: _above_grad

- op: _above_grad
  args: {x: "T[n]", places: "int64[k]", grad_values: "T[k]"}
  returns: {grad_x: like(x)}
  formula: grad_x[places[i]] += grad_values[i]

- op: positive_places
  args: {x: "T[n]"}
  returns: {places: "int64[k <= n]"}
  kernel: {cpu: rust}

- op: close_pairs
  doc: Its bound may be far too large to allocate.
  args: {x: "T[n]", radius: float}
  returns: {pairs: "int64[k <= n * n, 2]", count: "int64[()]"}
  kernel: {cpu: rust}

- op: any_sizes
  args: {x: "T[n]", first: int, second: int}
  returns: {a: "T[k <= n]", b: "T[k, 2]"}
  kernel: {cpu: rust}

# Flags

- op: append
  args: {cache: "T[slots, d]", rows: "T[n, d]", at: "I[n]"}
  returns: {out: "T[slots, d]"}
  inplace: {out: cache}
  kernel: {cpu: rust, cuda: csrc/kernels.cu}

- op: accumulate
  doc: Each batch element updates the one table.
  args: {table: "T[slots]", calls: "int64[()]", value: "T[...]", slot: "I[...]"}
  returns: {new_table: "T[slots]", new_calls: "int64[()]"}
  inplace: {new_table: table, new_calls: calls}
  kernel: {cpu: rust, cuda: csrc/kernels.cu}

- op: decay
  args: {x: "T[...]", rate: "T[...]"}
  returns: {y: "T[...]"}
  formula: y = x * rate
  inplace: {y: x}
  kernel: {cpu: rust, cuda: csrc/kernels.cu}

- op: inspect
  doc: What the kernel sees of two arguments, of which only one is transformed.
  args: {raw: "T[..., a, b]", plain: "T[..., a, b]"}
  returns: {total: "T[...]", of_raw: "int64[..., 3]", of_plain: "int64[..., 3]"}
  skip_transform: [raw]
  kernel: {cpu: rust, cuda: csrc/kernels.cu}

- op: stamp
  args: {x: "T[n]"}
  returns: {y: "T[n]", address: "int64[()]"}
  inplace: {y: x}
  skip_transform: [x]
  kernel: {cpu: rust, cuda: csrc/kernels.cu}

- op: ticket
  doc: The next number from a counter, for each element.
  args: {x: "T[...]"}
  returns: {number: "T[...]"}
  unified: false
  kernel: {cpu: rust, cuda: csrc/kernels.cu}

- op: thread_of
  args: {x: "T[...]", micros: int}
  returns: {thread: "int64[...]"}
  kernel: {cpu: rust}

# Failures

- op: fragile
  args:
    x: T[...]
    how: Literal["error", "value", "index", "parse", "panic", "panic_any"] = "error"
  returns: {y: "T[...]"}
  kernel: {cpu: rust, cuda: csrc/kernels.cu}

- op: wrong_length
  args: {x: "T[..., n]"}
  returns: {y: "T[..., n]"}
  kernel: {cpu: rust}

- op: only_cuda
  args: {x: "T[...]"}
  returns: {y: "T[...]"}
  kernel: {cuda: csrc/kernels.cu}

# Returns that may be None, fp8, dtype attributes and split axes

- op: store
  dtypes: {C: [float16, float8_e5m2, float8_e4m3fn]}
  args: {cache: "C[n]", mirror: "C[n] | None", x: "float32[n]", reports: bool}
  returns:
    out: C[n]
    mirrored: C[n] if mirror is not None else None
    old: float32[n] if reports else None
  inplace: {out: cache, mirrored: mirror}
  kernel: {cpu: rust, cuda: csrc/kernels.cu}

- op: shrink
  dtypes: {T: [float32, float8_e4m3fn], Q: [float8_e4m3fn, float8_e5m2]}
  args: {x: "T[..., (groups, per)]", per: int, to: "dtype[Q]", counts: bool = False}
  returns:
    q: Q[..., (groups, per)]
    count: int64[...] if counts else None
  requires: per > 0
  grad_order: 0
  formula: |
    q[g, i] = x[g, i] / (g + 1) * (2 if to == "float8_e5m2" else 1)
    count = groups
  kernel: {cpu: rust, cuda: csrc/kernels.cu}
